"""How a run was made: its settings, its policies and its stages."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field, JsonValue, model_serializer

from greentilt.store.summary.rows import Record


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
    variants: dict[str, RecordedVariant] = Field(default_factory=dict)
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
