"""The one tree of settings behind YAML, flags and Python."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

import pydantic
from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from greentilt.config.files import dotted, load_tree, overridden
from greentilt.config.paper_tables import TableSettings
from greentilt.data.indicators import CARBON_ALONE, KG, Indicator, check_indicators
from greentilt.data.settings import DataSettings, ReadSettings
from greentilt.errors import InputError
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.settings import GraceSettings
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.tune.settings import TuneSettings
from greentilt.models.names import check_backbone
from greentilt.models.settings import TrainSettings
from greentilt.pcf.settings import EstimateSettings
from greentilt.rerank.settings import Reranker, RerankSettings
from greentilt.settings import Settings

PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


Method = Literal[Reranker, "grace"]

DEFAULT_METHODS: tuple[Method, ...] = "linear", "utility"
VARYING = "method", "backbones", "grace", "rerank", "choice"  # what a variant may set


class CheckpointSettings(Settings):
    """A model that stock RecBole trained, used in place of training one."""

    file: PathText
    ids: PathText  # JSON: the dataset's field2id_token


class Config(Settings):
    label: str = ""  # heads the report

    interactions: PathText | None = None
    items: PathText | None = None
    reference: PathText | None = None
    candidates: PathText | None = None
    heldout: PathText | None = None
    checkpoint: CheckpointSettings | None = None

    backbones: tuple[str, ...] = ()  # none: the checkpoint's if there is one, else bpr
    methods: tuple[Method, ...] = DEFAULT_METHODS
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
    grace: GraceSettings = Field(default_factory=GraceSettings)
    tune: TuneSettings = Field(default_factory=TuneSettings)
    choice: ChoiceSettings = Field(default_factory=ChoiceSettings)
    tables: TableSettings = Field(default_factory=TableSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as error:
            # Without the values: one may be a key that was pasted in the wrong place.
            problems = [
                f"{'.'.join(map(str, e['loc'])) or 'settings'}: {e['msg'].removeprefix('Value error, ')}"
                for e in error.errors()
            ]
            raise InputError("\n".join(problems)) from None
        self.catalog_configs()
        self.variant_configs()

    @field_validator("backbones", "methods", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("backbones")
    @classmethod
    def _known_backbones(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(check_backbone, names)))

    @field_validator("methods")
    @classmethod
    def _each_method_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @field_validator("indicators")
    @classmethod
    def _sound_indicators(cls, indicators: dict[str, Indicator]) -> dict[str, Indicator]:
        return check_indicators(indicators)

    @model_validator(mode="after")
    def _like_for_like_has_a_pool(self) -> Self:
        if self.rerank.like_for_like and (others := {"folded", "grace"} & set(self.methods)):
            raise ValueError(f"rerank.like_for_like re-ranks a pool, and {min(others)} has none. Drop one")
        return self

    def catalog_configs(self) -> dict[str, Self]:
        for name, own in self.catalogs.items():
            if name in ("stages", "faiss") or "catalogs" in own:
                raise InputError(f"catalogs.{name}: a catalog holds no catalogs, and is not named stages or faiss.")
            if not re.fullmatch(r"\w[\w &-]*", name):
                raise InputError(f"catalogs: {name!r} names a folder. Use letters, digits, spaces and hyphens.")
        label = {name: {"label": f"{self.label}: {name}" if self.label else name} for name in self.catalogs}
        return {name: self._part("catalogs", name, label[name] | own) for name, own in self.catalogs.items()}

    def variant_configs(self) -> dict[str, Self]:
        configs = {}
        for name, own in self.variants.items():
            flat = dotted(own)
            fixed = [key for key in flat if key.split(".")[0] not in VARYING or key in ("rerank.k", "rerank.pool")]
            if (
                fixed
                or "method" not in flat
                or name.lower() in ("none", "control", "original")
                or name in get_args(Method)
            ):
                raise InputError(
                    f"variants.{name}: a variant has a name of its own and a `method`, and may set backbones, "
                    f"grace.*, choice.* and rerank.* but for k and pool{f', not {fixed[0]}' if fixed else ''}."
                )
            configs[name] = self._part("variants", name, {"methods": [flat.pop("method")], "catalogs": {}} | flat)
        return configs

    def variants_of(self, backbone: str) -> dict[str, Self]:
        configs = self.variant_configs().items()
        return {
            name: each for name, each in configs if "backbones" not in self.variants[name] or backbone in each.backbones
        }

    def _part(self, group: str, name: str, own: dict[str, Any]) -> Self:
        flat = dotted(own)
        afresh: dict[str, Any] = {"grace": {}} if "grace.preset" in flat else {}  # or what it inherits would win
        try:
            return self.with_overrides({group: {}} | afresh | flat)
        except InputError as error:
            raise InputError(f"{group}.{name}: {error}") from None

    @property
    def indicator_headers(self) -> dict[str, str]:
        """The header in the items table of each indicator but kg_co2e."""
        return {name: each.column or name for name, each in self.indicators.items() if name != KG}

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None) -> Self:
        """A YAML file's settings, under `overrides` with dotted names such as `choice.budget`."""
        return cls(**load_tree(path, overrides or {}))

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """These settings under `overrides` with dotted names."""
        return type(self)(**overridden(self.model_dump(exclude_unset=True), overrides))
