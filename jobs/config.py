"""The one tree of settings behind YAML, flags and Python."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
import yaml
from pydantic import BeforeValidator, Field, field_validator

from grace.settings import GraceSettings
from greentilt_core.backbones.settings import TrainSettings, check_backbone
from greentilt_core.choice import ChoiceSettings
from greentilt_core.data_settings import DataSettings, ReadSettings
from greentilt_core.errors import InputError
from greentilt_core.indicators import CARBON_ALONE, KG, Indicator
from greentilt_core.settings import Settings
from jobs.cluster_settings import ClusterSettings
from jobs.tune_settings import TuneSettings
from pcf.settings import EstimateSettings
from rerank.settings import Method, RerankSettings

PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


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
    methods: tuple[Method, ...] = ("linear",)
    indicators: dict[str, Indicator] = CARBON_ALONE
    seed: int = Field(0, ge=0, lt=2**32)
    refit: bool = True  # ship a model that ignores histories only after training it again on every event

    read: ReadSettings = Field(default_factory=ReadSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    estimate: EstimateSettings = Field(default_factory=EstimateSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    rerank: RerankSettings = Field(default_factory=RerankSettings)
    grace: GraceSettings = Field(default_factory=GraceSettings)
    tune: TuneSettings = Field(default_factory=TuneSettings)
    choice: ChoiceSettings = Field(default_factory=ChoiceSettings)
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

    @field_validator("backbones", "methods", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("backbones")
    @classmethod
    def _known_backbones(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(check_backbone, names)))

    @property
    def indicator_headers(self) -> dict[str, str]:
        """The header in the items table of each indicator but kg_co2e."""
        return {name: each.column or name for name, each in self.indicators.items() if name != KG}

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None) -> Self:
        """A YAML file's settings, under `overrides` with dotted names such as `choice.budget`."""
        return cls(**_overridden({} if path is None else _read_yaml(path), overrides or {}))

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """These settings under `overrides` with dotted names."""
        return type(self)(**_overridden(self.model_dump(exclude_unset=True), overrides))


def _overridden(tree: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in overrides.items():
        # A key of tune.space is itself a dotted name.
        *parents, leaf = name.split(".", 2 if name.startswith("tune.space.") else -1)
        branch = tree
        for parent in parents:
            if not isinstance(branch.get(parent), dict):
                branch[parent] = {}
            branch = branch[parent]
        branch[leaf] = value
    return tree


def parse_override(text: str) -> tuple[str, Any]:
    """`choice.budget=0.02` as a name and a value. The value is read as it would be in the YAML file."""
    name, equals, value = text.partition("=")
    if not (equals and value):
        raise InputError(f"The setting {text!r} has no value. Write it as choice.budget=0.02.")
    try:
        return name, value if name == "label" else yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):  # a bare comma, or an impossible date
        return name, value


def _read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            tree = yaml.safe_load(file) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"The config {os.fspath(path)} cannot be read: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(f"The config {os.fspath(path)} must hold `name: value` lines.")
    return {str(name): value for name, value in tree.items() if value is not None}
