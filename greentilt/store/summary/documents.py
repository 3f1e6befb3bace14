"""The summary of a run, and that of a study."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from itertools import product
from typing import Literal, Self

from pydantic import Field, model_validator

from greentilt.store.migrations import FORMAT
from greentilt.store.row_names import bought
from greentilt.store.summary.counts import DataCounts, Imported, ListCounts, Money, Tuning
from greentilt.store.summary.footprints import (
    BackTest,
    CategoryMix,
    DominantItem,
    FootprintFacts,
    Review,
    SavingSplit,
)
from greentilt.store.summary.lists import Example, Exposure, Shoppers, SideEffects
from greentilt.store.summary.recipe import (
    MethodWords,
    RecordedConfig,
    StageNames,
    StoredPolicy,
)
from greentilt.store.summary.rows import (
    BudgetRow,
    CountedOn,
    EstimatorRow,
    Figures,
    PaperFigures,
    Record,
    ResultRow,
    StudyRow,
    UserGroup,
    change_column,
)


class _Worded(Record):
    sentence: str = ""
    cautions: list[str] = Field(default_factory=list)


class _Document(_Worded):
    format: int = FORMAT
    greentilt: str = Field(default_factory=lambda: version("greentilt"))
    inputs: list[str]
    outputs: list[str] = Field(default_factory=list)
    estimators: list[EstimatorRow] = Field(default_factory=list)


class Findings(_Worded):
    """What one catalog's run decided. A run's summary holds this, and a study's holds it for each catalog.

    Attributes:
        sentence: The decision in words. `report.wording.with_wording` fills it, and `cautions`.
        budget: The share of NDCG that may be lost.
        revenue_budget: The share of revenue that may be lost. None if there is no such limit.
        target: The share of the objective to cut, in place of the budget.
        objective: The measure to lower.
        counted_on: Whether the choice and the headline are about purchases, or about all that is shown.
        money: None where the items have neither prices nor margins.
        guard: What the decision's re-ranker keeps: `revenue`, each slot's `kind`, or `none`.
        budgets: The decision's method under other NDCG budgets.
        weaker: Where a budget failed on test, a weaker setting that keeps them all there.
        dominant: The items whose footprints could overturn the saving.
        indicators: Whether lower or higher is better, by name.
        decision: The result that the lists come from.
        preferred: Each backbone's best method on validation.
        methods: The words for each re-ranker used, also by a variant, under the name that the variant gives.
        backbones: The label of each backbone with a model.
    """

    k: int
    budget: float
    revenue_budget: float | None
    target: float | None
    objective: str
    counted_on: CountedOn
    money: Money | None
    indicators: dict[str, Literal["lower", "higher"]]
    decision: ResultRow
    guard: str | None
    budgets: list[BudgetRow]
    weaker: BudgetRow | None
    mix: CategoryMix | None
    dominant: list[DominantItem]
    preferred: dict[str, str]
    methods: dict[str, MethodWords]
    backbones: dict[str, str]
    data: DataCounts
    back_test: BackTest | None
    paper_figures: PaperFigures | None

    @property
    def saving_measure(self) -> str:
        """The measure that the headline is about."""
        return bought(self.objective) if self.counted_on == "purchases" else self.objective

    def require_columns(self, rows: Iterable[Figures]) -> None:
        """Raises `ValueError` unless these rows, the decision and the paper's rows have every measure's columns."""
        measures = {"ndcg", "hit", "kg_co2e", self.objective, *self.indicators}
        measures |= {"green_index"} if self.objective == "burden" else set()
        names = product([*measures, *map(change_column, measures)], ("", "_se", "_low", "_high"))
        columns = {name + suffix for name, suffix in names}
        for row in (self.decision, *rows, *(self.paper_figures.cutoffs if self.paper_figures else ())):
            if missing := columns - row.__pydantic_extra__.keys():
                raise ValueError(f"a row has no {min(missing)!r}")


class CatalogSummary(Findings):
    """One catalog of a study. `estimated_share` is that of its footprints."""

    estimated_share: float | None


class RunSummary(Findings, _Document):
    """The summary of one catalog's run. See `Findings` for the decision, and docs/reference.md for every key.

    Attributes:
        inputs: The absolute paths of the files that the run read.
        outputs: The files that it wrote beside the summary.
        results: A row for each backbone and method, on test.
        policies: By backbone and method.
    """

    results: list[ResultRow] = Field(min_length=1)
    split: SavingSplit | None
    side_effects: SideEffects | None
    user_groups: list[UserGroup]
    lists: ListCounts
    imported: Imported | None
    footprints: FootprintFacts | None
    tuning: Tuning | None
    example: Example | None
    shoppers: Shoppers | None
    exposure: Exposure | None
    review: Review | None
    config: RecordedConfig
    policies: dict[str, dict[str, StoredPolicy]]
    stages: StageNames

    def row(self, backbone: str, method: str) -> ResultRow | None:
        """The result of a backbone under a method, or None if the run has none."""
        return next((row for row in self.results if (row.backbone, row.method) == (backbone, method)), None)

    @property
    def estimated_share(self) -> float | None:
        """The share of the footprint shown that is not measured. None where no saving of carbon was worked out."""
        return self.footprints.estimated_share if self.footprints else None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.require_columns([*self.results, *self.user_groups])
        if self.example and any(at >= len(self.example.items) for step in self.example.steps for at in step.list):
            raise ValueError("the example lists an item that it does not hold")
        return self


class StudySummary(_Document):
    """The summary of several catalogs' runs. Each catalog's folder holds its whole summary."""

    label: str
    catalogs: dict[str, CatalogSummary] = Field(min_length=1)
    results: list[StudyRow]

    @classmethod
    def of(cls, runs: Mapping[str, RunSummary], label: str, estimators: Iterable[EstimatorRow] = ()) -> Self:
        """Join finished runs. `report.wording.with_wording` then adds the study's sentence and cautions.

        Args:
            runs: Each catalog's summary with its wording, by the catalog's name.
            label: Heads the report.
            estimators: The scores for the table of estimators.
        """
        catalogs = {name: CatalogSummary.model_validate(run, from_attributes=True) for name, run in runs.items()}
        results = [StudyRow(catalog=name, **row.to_json()) for name, run in runs.items() for row in run.results]
        inputs = list(dict.fromkeys(path for run in runs.values() for path in run.inputs))
        return cls(label=label, catalogs=catalogs, results=results, inputs=inputs, estimators=list(estimators))

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if {row.catalog for row in self.results} != self.catalogs.keys():
            raise ValueError("the results are not those of the catalogs")
        for name, run in self.catalogs.items():
            run.require_columns(row for row in self.results if row.catalog == name)
        return self


Summary = RunSummary | StudySummary
