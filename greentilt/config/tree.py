"""The one tree of settings behind YAML, flags and Python."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import Field, JsonValue, PrivateAttr, field_validator, model_validator

from greentilt.config.files import TABLES, dotted, load_tree, overridden
from greentilt.config.paper_tables import TableSettings
from greentilt.data.indicators import CARBON_ALONE, KG, Indicator, check_indicators
from greentilt.data.settings import DataSettings
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.settings import GraceSettings
from greentilt.grace.tuning.settings import TuneSettings
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.models.backbone import Backbone
from greentilt.models.imported import CheckpointSettings
from greentilt.models.settings import TrainSettings
from greentilt.pcf.estimator import Estimator
from greentilt.pcf.settings import EstimateSettings
from greentilt.registry import Part, is_dotted_path
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.settings import RuleSettings
from greentilt.rerank.settings import RerankSettings
from greentilt.settings import PathText, Settings, plain_errors
from greentilt.store.row_names import BASELINE, CONTROL, GRACE, PURCHASE, YARDSTICKS

DEFAULT_METHODS = (PURCHASE,)
YARDSTICK_METHODS = "linear", "utility"  # measured beside the default method, or beside GRACE
VARIANT_GROUPS = "method", "backbones", "grace", "rerank", "choice", "options"  # what a variant may set


@dataclass(frozen=True)
class _Origin:
    """The YAML files that a config was read from. Equal settings from different files are equal configs."""

    files: list[str] = field(default_factory=list, compare=False)


class Config(Settings):
    """Every setting of a study. docs/reference.md lists them.

    Give a group of settings as a dict, as in `Config(choice={"budget": 0.02})`.

    Raises:
        InputError: A setting is unknown, or its value is not allowed.
    """

    label: str = ""  # heads the report

    interactions: PathText | None = None
    items: PathText | None = None
    reference: PathText | None = None
    corrections: PathText | None = None
    candidates: PathText | None = None
    heldout: PathText | None = None
    checkpoint: CheckpointSettings | None = None

    backbones: tuple[str, ...] = ()  # none: the checkpoint's if there is one, else hybrid, or bpr if a method needs it
    methods: tuple[str, ...] = DEFAULT_METHODS
    indicators: dict[str, Indicator] = CARBON_ALONE
    seed: int = Field(0, ge=0, lt=2**32)
    refit: bool = True  # ship a model that ignores histories only after training it again on every event
    backtest: bool | None = None  # None: where `calibrated` estimates some footprints, and others are measured

    catalogs: dict[str, dict[str, Any]] = Field(default_factory=dict)  # by name, the settings in which each differs
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)  # more methods to measure, each with its settings

    options: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)  # by a part's name, its own settings

    read: ReadSettings = Field(default_factory=ReadSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    estimate: EstimateSettings = Field(default_factory=EstimateSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    rerank: RerankSettings = Field(default_factory=RerankSettings)
    rules: RuleSettings = Field(default_factory=RuleSettings)
    grace: GraceSettings = Field(default_factory=GraceSettings)
    tune: TuneSettings = Field(default_factory=TuneSettings)
    choice: ChoiceSettings = Field(default_factory=ChoiceSettings)
    tables: TableSettings = Field(default_factory=TableSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)

    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    def __init__(self, **settings: Any) -> None:
        with plain_errors(settings):
            super().__init__(**settings)
        self.catalog_configs()
        self.variant_configs()

    @field_validator("backbones", "methods", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("backbones")
    @classmethod
    def _known_backbones(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return _each_once(names, Backbone)

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return _each_once(names, Reranker)

    @field_validator("estimate", "tables")
    @classmethod
    def _known_estimators(cls, group: EstimateSettings | TableSettings) -> EstimateSettings | TableSettings:
        for name in group.estimators if isinstance(group, TableSettings) else [group.estimator]:
            Estimator.named(name)
        return group

    @field_validator("indicators")
    @classmethod
    def _sound_indicators(cls, indicators: dict[str, Indicator]) -> dict[str, Indicator]:
        return check_indicators(indicators)

    @model_validator(mode="after")
    def _like_for_like_has_a_pool(self) -> Self:
        for method in self.methods if self.rerank.like_for_like else ():
            if method == GRACE or Reranker.named(method).whole_catalog:
                raise ValueError(f"rerank.like_for_like re-ranks a pool, and {method} has none. Drop one")
        return self

    @model_validator(mode="after")
    def _rules_fit_the_lists(self) -> Self:
        if (slot := max(self.rules.pins, default=0)) > self.rerank.k:
            raise ValueError(f"rules.pins names slot {slot}, and a list has {self.rerank.k}. Raise rerank.k")
        for method in self.methods if self.rules.on_lists else ():
            if method == GRACE or Reranker.named(method).whole_catalog:
                rule = self.rules.on_lists[0]
                raise ValueError(f"rules.{rule} needs a re-ranker with a pool, which {method} is not. Drop one")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None) -> Self:
        """The settings of the YAML file at `path`, under `overrides` with dotted names such as `choice.budget`."""
        tree, files = load_tree(path, overrides or {})
        config = cls(**tree)
        config._origin = _Origin(files)
        return config

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """A copy of these settings under `overrides` with dotted names."""
        config = type(self)(**overridden(self.model_dump(exclude_unset=True), overrides))
        config._origin = self._origin
        return config

    @property
    def files(self) -> list[str]:
        """The paths of the files that these settings were read from, and of those that they name."""
        named = [getattr(self, table) for table in TABLES]
        named += [self.checkpoint.file, self.checkpoint.ids] if self.checkpoint else []
        named += [self.estimate.types] if isinstance(self.estimate.types, str) else []
        named += self.rules.tables.values()
        of_catalogs = [path for catalog in self.catalog_configs().values() for path in catalog.files]
        return [*self._origin.files, *filter(None, named), *of_catalogs]

    @property
    def split_settings(self) -> DataSettings:
        """`data`. Beside a checkpoint nothing is left to the data, since the split must be RecBole's."""
        as_recbole = {"mask_seen": True, "baskets": False} if self.checkpoint else {}
        return self.data.model_copy(
            update=as_recbole | self.data.model_dump(include=set(as_recbole), exclude_none=True)
        )

    @property
    def indicator_headers(self) -> dict[str, str]:
        """The header in the items table of each indicator but kg_co2e."""
        return {name: each.column or name for name, each in self.indicators.items() if name != KG}

    @property
    def method_names(self) -> list[str]:
        """The names of `methods`, also of those that are given by a dotted path."""
        return [method if method == GRACE else Reranker.named(method).name for method in self.methods]

    @property
    def methods_beside(self) -> tuple[str, ...]:
        """The re-rankers that a whole run measures only for comparison, beside a lone `purchase` or GRACE."""
        if self.methods == (GRACE,):
            return *DEFAULT_METHODS, *YARDSTICK_METHODS
        return YARDSTICK_METHODS if self.methods == DEFAULT_METHODS else ()

    def part[AnyPart: Part](self, kind: type[AnyPart], name: str) -> AnyPart:
        """The re-ranker, backbone or estimator with this name or dotted path, set up with its `options`."""
        part = kind.named(name)
        options = self.options.get(part.name, {})
        with plain_errors(options, f"options.{part.name}"):
            return part.configured(self.rerank, options) if issubclass(part, Reranker) else part(**options)

    def catalog_configs(self) -> dict[str, Self]:
        """The whole config of each of `catalogs`, by its name."""
        configs = {}
        for name, own in self.catalogs.items():
            if name in ("stages", "faiss") or "catalogs" in own:
                raise InputError(f"catalogs.{name}: a catalog holds no catalogs, and is not named stages or faiss.")
            if not re.fullmatch(r"\w[\w &-]*", name):
                raise InputError(f"catalogs: {name!r} names a folder. Use letters, digits, spaces and hyphens.")
            label = f"{self.label}: {name}" if self.label else name
            configs[name] = self._member("catalogs", name, {"label": label} | own)
        return configs

    def variant_configs(self, backbone: str | None = None) -> dict[str, Self]:
        """The whole config of each of `variants`, by its name. Given a backbone's name, only those that apply to it."""
        configs = {}
        for name, own in self.variants.items():
            flat = dotted(own)
            fixed = [
                key for key in flat if key.split(".")[0] not in VARIANT_GROUPS or key in ("rerank.k", "rerank.pool")
            ]
            name_is_taken = name in (*Reranker.names(), GRACE) or name.lower() in (BASELINE, CONTROL, "original")
            if fixed or name_is_taken or "method" not in flat:
                culprit = f", not {fixed[0]}" if fixed else ""
                raise InputError(
                    f"variants.{name}: a variant has a name of its own and a `method`, and may set backbones, "
                    f"options.*, grace.*, choice.* and rerank.* but for k and pool{culprit}."
                )
            config = self._member("variants", name, {"methods": [flat.pop("method")], "catalogs": {}} | flat)
            if backbone is None or "backbones" not in own or backbone in config.backbone_names:
                configs[name] = config
        return configs

    @property
    def backbone_names(self) -> list[str]:
        """The names of `backbones`, also of those that are given by a dotted path."""
        return [name if name in YARDSTICKS else Backbone.named(name).name for name in self.backbones]

    def _member(self, group: str, name: str, own: dict[str, Any]) -> Self:
        overrides: dict[str, Any] = {group: {}}
        if "grace.preset" in dotted(own):  # or the settings that it inherits would win over its preset
            overrides["grace"] = {}
        try:
            return self.with_overrides(overrides | dotted(own))
        except InputError as error:
            raise InputError(f"{group}.{name}: {error}") from None


def _each_once(names: tuple[str, ...], kind: type[Part]) -> tuple[str, ...]:
    """Parts of this kind or its other names, spelled as they spell themselves. A dotted path stays as it is."""
    spelled = {}
    for given in names:
        name = given.lower() if given.lower() in kind.other_names else kind.named(given).name
        spelled[name] = given if is_dotted_path(given) else name
    return tuple(spelled.values())
