"""`summary.json`: what a run or a study found, and which stages it rests on.

Changes are relative, so -0.3 is a fall of 30%. A figure that is undefined is None, and never NaN.
"""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from itertools import product
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AliasChoices, AliasPath, Field, JsonValue, PositiveInt, model_serializer, model_validator
from pydantic_core import from_json

from greentilt.errors import InputError
from greentilt.store.locations import Location
from greentilt.store.migrations import FORMAT, migrate

SUMMARY = "summary.json"

Counts = dict[str, int]
BeforeAndAfter = Annotated[list[float], Field(min_length=2, max_length=2)]


def change_column(measure: str) -> str:
    """The name of the column that holds a measure's change from the baseline."""
    return "kg_change" if measure == "kg_co2e" else f"{measure}_change"


class Record(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    """A summary or a part of one. Build it from keyword arguments, and change it with `model_copy(update=...)`."""

    def to_json(self) -> dict[str, Any]:
        """The record as `summary.json` holds it."""
        return self.model_dump(mode="json")


class Measured(Record, extra="allow"):
    """A record with further keys that are named after the run's measures, such as `ndcg` or `kg_co2e`."""

    __pydantic_extra__: dict[str, float | None]

    def level(self, measure: str) -> float | None:
        """The measure's value in its own unit, or None if it is unknown."""
        return self.__pydantic_extra__.get(measure)


class Figures(Measured):
    """The level and the change of each measure on test, each with its `_se`, `_low` and `_high` (95%).

    Attributes:
        users: The users measured.
        hits: The lists that hold a held-out item.
    """

    users: int
    hits: int

    def change(self, measure: str) -> float | None:
        """The measure's change from the baseline."""
        return self.level(change_column(measure))

    def interval(self, measure: str) -> tuple[float | None, float | None]:
        """The low and the high end of the change's 95% interval."""
        return self.level(f"{change_column(measure)}_low"), self.level(f"{change_column(measure)}_high")

    @model_serializer(mode="wrap")
    def _in_column_order(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        places = {"catalog": -1, "users": 1, "hits": 2, "goal_met": 3}
        return dict(sorted(dump(self).items(), key=lambda column: places.get(column[0], 0)))


class ResultRow(Figures):
    """One backbone under one method or variant, at the setting that validation chose. The baseline has no setting."""

    backbone: str
    method: str
    setting: float | None
    goal_met: bool


class StudyRow(ResultRow):
    """A result of one catalog in a study."""

    catalog: str


class UserGroup(Figures):
    """The decision's figures among the `light` or the `heavy` users, and the range of their numbers of events."""

    group: str
    fewest_events: int
    most_events: int


class CutoffRow(Figures):
    """A method's figures on the first `k` items of its lists."""

    backbone: str
    method: str
    k: int


class ReductionRow(Record):
    """The objective's `change` at the chosen setting, beside the best change that keeps the budget on test itself.

    `ndcg` is the baseline's.
    """

    backbone: str
    method: str
    setting: float | None
    ndcg: float | None
    change: float | None
    ndcg_change: float | None
    hindsight_change: float | None


class PaperFigures(Record):
    """The rows behind `tables.md`, with the methods and list lengths that `tables.*` asked for."""

    compare: list[str]
    ablation: list[str]
    lengths: list[int]
    cutoffs: list[CutoffRow]
    reduction: list[ReductionRow]


class EstimatorRow(Record):
    """An estimator's leave-one-out errors in kg on `n` products, and its number of unusable LLM replies."""

    estimator: str
    n: int
    rmse: float | None
    mae: float | None
    median_ae: float | None
    spearman: float | None
    median_factor: float | None
    coverage: float | None
    rmse_uncapped: float | None
    mae_uncapped: float | None
    fallbacks: int


class DataCounts(Record):
    """What the run's data held.

    Attributes:
        events: By split.
        dropped: Events, by cause.
        without_history: The share of test users without history, or without candidates in a sweep.
        unknown_values: By indicator, the items that have no value.
        tables: By table, its `rows` and the rows dropped or changed, by cause.
        ordered_by_time: None where no interactions were read.
        guest_baskets: The orders without a customer.
        decisions: What was decided from the log, as sentences.
    """

    users: int
    items: int
    events: Counts
    dropped: Counts
    without_history: float
    items_not_in_catalog: int
    unknown_values: Counts
    tables: dict[str, Counts]
    ordered_by_time: bool | None
    guest_baskets: int
    decisions: list[str]


class ListCounts(Record):
    """The lists written, and those of them that fell back on popular items."""

    users: int
    fallback_users: int


class Unknown(Record):
    """How many of the run's users and items an imported model has never met."""

    users: int
    items: int


class Imported(Record):
    """A RecBole checkpoint that was used in place of training."""

    backbone: str
    unknown: Unknown


class ItemFootprint(Record, extra="allow"):
    """A row of `footprints.parquet`. The columns that are not named here are kept too."""

    item_id: str
    title: str
    kg_expected: float
    kg_low: float
    kg_high: float
    source: str
    evidence: str


class HeavyItem(ItemFootprint):
    """An item with its part of the footprint shown, before and after, as shares of the baseline's total."""

    share_before: float
    share_after: float


class ItemToMeasure(ItemFootprint):
    """An item with the share by which measuring it, and all above it, narrows the footprints' part of the interval."""

    narrowing: float


class LifeCycleSplit(Record):
    """A figure's parts: `making` with transport and disposal, `use`, and the footprints that are `unsplit`."""

    making: float
    use: float
    unsplit: float


class FootprintFacts(Record):
    """Where the footprints come from, and which of them matter.

    Attributes:
        sources: Items, by the source of their footprint.
        llm_fallbacks: LLM replies that were not used, by cause.
        estimated_share: The share of the footprint shown that is not measured.
        shrinks_errors: False if any estimate comes from an estimator that does not allow for its own errors.
        life_cycle: The shares in the footprint of one unit of every item. None if no footprint has parts.
        life_cycle_change: The parts of the decision's `kg_change`.
    """

    sources: dict[str, PositiveInt]
    llm_fallbacks: Counts
    estimated_share: float | None
    heaviest: list[HeavyItem]
    worth_measuring: list[ItemToMeasure]
    shrinks_errors: bool
    life_cycle: LifeCycleSplit | None
    life_cycle_change: LifeCycleSplit | None


class SavingSplit(Record):
    """The two parts of the change in footprint: other items `within` a category, and another `mix` of categories."""

    within: float
    mix: float


class BackTest(Record):
    """The change that estimates `claimed` among the `hidden` measured items, its interval, and the `true` change.

    These four are None where the lists show no hidden item. Those items fill `measured_share` of the baseline's lists.
    """

    hidden: int
    measured_share: float
    claimed: float | None
    low: float | None
    high: float | None
    true: float | None


class SideEffects(Record):
    """What else the decision changes. `lists_changed` and `items_replaced` are shares."""

    coverage: BeforeAndAfter
    gini: BeforeAndAfter
    mean_price: BeforeAndAfter | None
    lists_changed: float
    items_replaced: float


class ExampleItem(Measured):
    """An item of the example, with a further key for each measure that is known of it."""

    item_id: str
    title: str
    category: str
    held_out: bool


class ExampleStep(Record):
    """The example's list at one setting, as positions in its items."""

    setting: float
    list: list[pydantic.NonNegativeInt]


class Example(Record):
    """One test user's list at many settings, from the baseline up."""

    items: list[ExampleItem]
    steps: list[ExampleStep]


class Tuning(Record):
    """A search: the winner's values by dotted name, the names searched, trials by status, and the logs' folder."""

    winner: dict[str, JsonValue]
    space: list[str]
    trials: int
    statuses: Counts
    tensorboard: str


class StoredPolicy(Record):
    """How one backbone and method make lists: the model's stage, the frozen re-ranker, and the chosen setting."""

    model: str | None
    rule: dict[str, JsonValue] | None
    setting: float | None


class StageNames(Record):
    """The folders under `stages/` that the outputs come from. `models` and `faiss` are by backbone."""

    data: str
    catalog: str | None
    footprints: str | None
    models: dict[str, str | None]
    faiss: dict[str, str]
    all: list[str]


class MethodWords(Record):
    """What the report calls a method.

    Attributes:
        label: Its name in a sentence or a legend, such as "utility rule".
        setting_name: What its setting is called, such as "price".
        setting_phrase: A setting in a sentence, with `{}` for the number, such as "a price of {}".
        meaning: What it ranks by, in a few words.
    """

    label: str
    setting_name: str
    setting_phrase: str
    meaning: str


def _in_choice(name: str) -> AliasChoices:
    """A variant's settings are recorded as the user wrote them: with dotted names, or nested."""
    return AliasChoices(f"choice.{name}", AliasPath("choice", name))


class RecordedVariant(Record, extra="ignore"):
    """A variant's method and its own goal. `model_fields_set` tells a target of None from one that is not given."""

    method: str
    rule: str | None = Field(None, validation_alias=_in_choice("rule"))
    budget: float | None = Field(None, validation_alias=_in_choice("budget"))
    target: float | None = Field(None, validation_alias=_in_choice("target"))


class RecordedRerank(Record, extra="ignore"):
    """The settings under `rerank` that the report reads. Format 1 had neither."""

    like_for_like: bool = False
    scaling: str = "min-max"


class RecordedConfig(Record, extra="ignore"):
    """The run's settings as plain values, which open without any user's part.

    Build it as `RecordedConfig(**config.model_dump(mode="json"))`. `tree` holds them all, and is what is written. The
    other fields are typed views of the few that the report reads.
    """

    tree: dict[str, JsonValue]
    label: str
    rerank: RecordedRerank
    variants: dict[str, RecordedVariant] = {}
    margin: float = Field(validation_alias=AliasPath("choice", "margin"))
    tune_space: dict[str, JsonValue] = Field({}, validation_alias=AliasPath("tune", "space"))

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings | {"tree": settings})

    def section(self, name: str) -> dict[str, JsonValue]:
        """A group of settings, such as `data`. It is empty if the run did not record it."""
        group = self.tree.get(name)
        return group if isinstance(group, dict) else {}

    @model_serializer
    def _whole(self) -> dict[str, JsonValue]:
        return self.tree


class _Worded(Record):
    sentence: str = ""
    cautions: list[str] = []


class _Document(_Worded):
    format: int = FORMAT
    greentilt: str = Field(default_factory=lambda: version("greentilt"))
    inputs: list[str]
    outputs: list[str] = []
    estimators: list[EstimatorRow] = []


class Findings(_Worded):
    """What one catalog's run decided. A run's summary holds this, and a study's holds it for each catalog.

    Attributes:
        sentence: The decision in words. `report.wording.with_wording` fills it, and `cautions`.
        budget: The share of NDCG that may be lost.
        target: The share of the objective to cut, in place of the budget.
        objective: The measure to lower.
        indicators: Whether lower or higher is better, by name.
        decision: The result that the lists come from.
        preferred: Each backbone's best method on validation.
        methods: The words for each re-ranker used, also by a variant, under the name that the variant gives.
        backbones: The label of each backbone with a model.
    """

    k: int
    budget: float
    target: float | None
    objective: str
    indicators: dict[str, Literal["lower", "higher"]]
    decision: ResultRow
    preferred: dict[str, str]
    methods: dict[str, MethodWords]
    backbones: dict[str, str]
    data: DataCounts
    back_test: BackTest | None
    paper_figures: PaperFigures | None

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


def read_summary(folder: Location) -> Summary:
    """The summary of the finished run or study in a folder, migrated if it has an older format.

    Raises:
        InputError: The file is missing, damaged or of a newer format. The message is one line.
    """
    file = folder / SUMMARY
    if not file.is_file():
        raise InputError(f"{folder} has no {SUMMARY}. Give the --out folder of a finished run, train or sweep.")
    try:
        content = from_json(file.read_bytes(), allow_inf_nan=False)
        if content["format"] <= FORMAT:
            return _validated(migrate(content))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        remedy = "Move it away and repeat the command that made the folder, or use another folder."
        raise InputError(f"{file} is damaged, or not greentilt's. {remedy}") from error
    raise InputError(f"{file} has format {content['format']}; this release reads {FORMAT}. Upgrade greentilt.")


def _validated(content: dict[str, Any]) -> Summary:
    """In a file no value is converted, and no key is left to its default."""
    model = StudySummary if "catalogs" in content else RunSummary
    if content["format"] != FORMAT or content.keys() != model.model_fields.keys():
        raise ValueError("these are not the keys of a summary")
    return model.model_validate(content, strict=True)
