"""The settings that a search varies, checked before any work. Nothing here imports torch or Optuna."""

import math
from typing import Any, Self

from greentilt.errors import InputError, did_you_mean
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.settings import GraceSettings
from greentilt.grace.tuning.settings import Range, TuneSettings, parse_range
from greentilt.models.settings import TrainSettings
from greentilt.settings import Settings, plain_errors

Values = dict[str, Any]  # one trial's settings, by dotted name
Space = dict[str, Range | list[Any]]  # each setting's range or choices, by dotted name

_INPUT_FILES = "interactions", "items", "reference", "candidates", "heldout", "checkpoint"
_DEFINE_THE_MEASURES = *_INPUT_FILES, "data", "read", "choice", "indicators", "estimate", "rerank.k"
_REFUSALS = {
    **dict.fromkeys(_DEFINE_THE_MEASURES, "it changes what trials are measured by, so they would not compare"),
    **dict.fromkeys(("backbones", "options"), "each backbone, with its options, has a search of its own"),
    "seed": "the best seed is luck, which does not carry over to test",
    "grace.preset": "it only fills in other settings",
}


class Searchable(Settings):
    """The groups of settings that a search may vary."""

    grace: GraceSettings
    train: TrainSettings

    def with_values(self, values: Values) -> Self:
        """A copy with these settings changed. Raises `InputError` if a name or a value is not allowed."""
        tree = self.model_dump()
        for name, value in values.items():
            tree = _with_value(tree, name, value)
        with plain_errors(tree):
            return self.model_validate(tree)

    def value_of(self, name: str) -> Any:
        """The setting with this dotted name, or None if it is not set."""
        value: Any = self.model_dump(mode="json")
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def checked_space(
    tune: TuneSettings, grace: GraceSettings, train: TrainSettings, choice: ChoiceSettings, imported: bool
) -> Space:
    """`tune.space` in order of name, with every bound and choice as its setting reads it.

    `grace`, `train` and `choice` are the config's own, and `imported` tells whether the model is from a checkpoint.

    Raises:
        InputError: A setting cannot be searched, or cannot take one of the values.
    """
    configured = Searchable(grace=grace, train=train)
    space: Space = {}
    for name, written in sorted(tune.space.items()):
        _refuse_unsearchable(name, configured, choice, imported)
        if isinstance(written, list):
            choices = [_as_read(configured, name, value) for value in written]
            space[name] = [value for place, value in enumerate(choices) if value not in choices[:place]]
        else:
            ends = parse_range(name, written)
            low, high = _as_read(configured, name, ends.low), _as_read(configured, name, ends.high)
            if not {type(low), type(high)} <= {int, float}:
                raise InputError(f"tune.space: {name} is not a number. List its choices, as in [{low}, {high}].")
            space[name] = Range(low, high, ends.log)
    return space


def contains(space: Space, values: Values) -> bool:
    """Whether these settings lie in the space. The config's own may not."""
    return all(values[name] in allowed for name, allowed in space.items())


def count_trials(space: Space, first: Values) -> float:
    """How many different trials there can be, when the first has the settings `first`."""
    combinations = math.prod(len(each) if isinstance(each, list) else each.size for each in space.values())
    return combinations if contains(space, first) else combinations + 1


def _refuse_unsearchable(name: str, configured: Searchable, choice: ChoiceSettings, imported: bool) -> None:
    group = name.partition(".")[0]
    if name in _REFUSALS or group in _REFUSALS:
        reason = _REFUSALS.get(name) or _REFUSALS[group]
    elif group not in Searchable.model_fields:
        known = [f"{section}.{key}" for section, settings in configured for key, _ in settings]
        raise InputError(f"tune.space: {name} is unknown, or has no effect on a fine-tune. {did_you_mean(name, known)}")
    elif name == group:
        reason = "it is a group of settings"
    elif group == "train" and imported:
        reason = "the model comes from checkpoint.file, and is not trained here"
    elif group == "train" and choice.target is not None:
        reason = "choice.target is a share of one backbone's footprint, and each trial would have another"
    else:
        return
    raise InputError(f"tune.space: {name} cannot be searched: {reason}. Search settings under grace or train.")


def _as_read(configured: Searchable, name: str, value: Any) -> Any:
    try:
        return configured.with_values({name: value}).value_of(name)
    except InputError as error:
        raise InputError(f"tune.space: {name} cannot be {value!r}. {error}") from error


def _with_value(tree: Any, name: str, value: Any) -> dict[str, Any]:
    key, _, rest = name.partition(".")
    tree = tree if isinstance(tree, dict) else {}
    return tree | {key: _with_value(tree.get(key), rest, value) if rest else value}
