"""The settings that a search varies, checked against the config, and the choice of the next ones to try."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import to_jsonable_python

from greentilt.config.files import TABLES
from greentilt.config.tree import Config
from greentilt.errors import InputError, did_you_mean
from greentilt.jobs.tune.settings import Range, parse_range

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Values = dict[str, Any]  # by dotted name
Space = dict[str, Range | list[Any]]

RANDOM_TRIALS = 4  # results that the searcher wants before it trusts its model

_SEARCHABLE = "grace", "train"
_YARDSTICK = "it changes what trials are measured by, so they would not compare"
_REFUSALS = {
    **dict.fromkeys(("data", "read", "choice", "indicators", "estimate", "rerank.k"), _YARDSTICK),
    **dict.fromkeys((*TABLES, "checkpoint"), _YARDSTICK),
    "seed": "the best seed is luck, which does not carry over to test",
    "backbones": "each backbone has a search of its own",
}


def checked_space(config: Config) -> Space:
    """`tune.space`, with every bound and choice as the config reads it. An InputError if one is not allowed."""
    space: Space = {}
    for name, values in config.tune.space.items():
        _refuse_unsearchable(name, config)
        if isinstance(values, list):
            choices = [_as_read(config, name, value) for value in values]
            space[name] = [choice for place, choice in enumerate(choices) if choice not in choices[:place]]
            continue
        written = parse_range(name, values)
        low, high = _as_read(config, name, written.low), _as_read(config, name, written.high)
        if not {type(low), type(high)} <= {int, float}:
            raise InputError(f"tune.space: {name} is not a number. List its choices, as in [{low}, {high}].")
        space[name] = Range(low, high, written.log)
    return space


def value_of(config: Config, name: str) -> Any:
    value = to_jsonable_python(config)
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def count_distinct(space: Space, first: Values) -> float:
    """How many different trials there can be. The first may lie outside the space."""
    sizes = (
        len(values) if isinstance(values, list) else values.high - values.low + 1 if values.is_whole else math.inf
        for values in space.values()
    )
    return math.prod(sizes) + (_params(space, first) is None)


def _refuse_unsearchable(name: str, config: Config) -> None:
    section, _, setting = name.partition(".")
    if section not in Config.model_fields:
        known = [f"{each}.{field}" for each in _SEARCHABLE for field in type(getattr(config, each)).model_fields]
        raise InputError(f"tune.space: unknown setting {name!r}. {did_you_mean(name, known)}")
    if section not in _SEARCHABLE:
        reason = _REFUSALS.get(name, _REFUSALS.get(section, "it has no effect on a fine-tune"))
    elif not setting:
        reason = "it is a group of settings"
    elif name == "grace.preset":
        reason = "it only fills in other settings"
    elif section == "train" and config.checkpoint:
        reason = "the model comes from checkpoint.file, and is not trained here"
    elif section == "train" and config.choice.target is not None:
        reason = "choice.target is a share of one backbone's footprint, and each trial would have another"
    else:
        return
    raise InputError(f"tune.space: {name} cannot be searched: {reason}. Search settings under grace or train.")


def _as_read(config: Config, name: str, value: Any) -> Any:
    try:
        return value_of(config.with_overrides({name: value}), name)
    except InputError as error:
        raise InputError(f"tune.space: {name} cannot be {value!r}. {error}") from error


def suggest(space: Space, scored: Sequence[tuple[Values, float]], running: Sequence[Values], seed: list[int]) -> Values:
    """What Optuna's TPE tries next, given results (lower is better). It keeps no state, so a search resumes exactly."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {name: _distribution(values) for name, values in space.items()}
    sampler_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=sampler_seed))
    for values, score in [*scored, *((values, None) for values in running)]:
        if (params := _params(space, values)) is not None:
            state = optuna.trial.TrialState.RUNNING if score is None else optuna.trial.TrialState.COMPLETE
            study.add_trial(
                optuna.trial.create_trial(state=state, value=score, params=params, distributions=distributions)
            )
    params = study.ask(distributions).params
    return {name: _value(space[name], params[name]) for name in space}


def _distribution(values: Range | list[Any]) -> "BaseDistribution":
    from optuna import distributions

    if isinstance(values, list):  # by position, since Optuna's choices cannot be lists
        return distributions.CategoricalDistribution(range(len(values)))
    if values.is_whole:
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)


def _value(values: Range | list[Any], param: Any) -> Any:
    if isinstance(values, list):
        return values[param]
    if isinstance(param, int):
        return param
    digits = 2 - math.floor(math.log10(min(values.high - values.low, abs(param) or 1)))  # three that matter
    return float(min(max(round(param, digits), values.low), values.high))


def _params(space: Space, values: Mapping[str, Any]) -> dict[str, Any] | None:
    """None outside the space, where the config's own settings may lie."""
    params: dict[str, Any] = {}
    for name, allowed in space.items():
        value = values[name]
        if isinstance(allowed, list) and value in allowed:
            params[name] = allowed.index(value)
        elif isinstance(allowed, Range) and isinstance(value, int | float) and allowed.low <= value <= allowed.high:
            params[name] = value
        else:
            return None
    return params
