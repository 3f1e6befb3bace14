"""Tune's Optuna searcher, told the trials' scores in a fixed order."""

import warnings
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from ray.tune.search.optuna import OptunaSearch

from greentilt.grace.tuning.outcomes import Outcome, Plan, best_outcome
from greentilt.grace.tuning.settings import Range, TuneSettings
from greentilt.grace.tuning.space import Space, Values, contains, count_trials

RANDOM_TRIALS = 4  # results that TPE gets before it trusts its model
MOST_REDRAWS = 1000


# ConcurrencyLimiter(batch=True) would fix the order too, but in each batch it idles until the slowest trial ends.
class OrderedOptunaSearch(OptunaSearch):
    """Proposes trial n from the scores of trials 0 to n - `tune.parallel`, whichever others have ended.

    So a search is the same on any cluster, and a repeated search asks for the trials whose outcomes are stored.
    Trial 0 has the settings `first`. At most `workers` trials run at once.
    """

    def __init__(self, space: Space, first: Values, settings: TuneSettings, seed: int, workers: int | None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.distributions = {name: _distribution(allowed) for name, allowed in space.items()}
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        super().__init__(self.distributions, metric="score", mode="min", sampler=sampler)
        self.space, self.first, self.settings, self.workers = space, first, settings, workers
        self.count = int(min(settings.trials, count_trials(space, first)))
        self.proposed: list[Values] = []
        self.running: dict[str, int] = {}  # the trials' numbers, by Tune's ids
        self.outcomes: dict[int, Outcome] = {}
        self.gave_up = False
        self._at_random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))

    def awaited(self) -> set[str]:
        """The ids of the running trials whose scores the next proposal needs."""
        newest_needed = len(self.proposed) - self.settings.parallel
        return {trial_id for trial_id, number in self.running.items() if number <= newest_needed}

    def suggest(self, trial_id: str) -> Any:
        number = len(self.proposed)
        if number == self.count or self.gave_up:
            return self.FINISHED
        if self.awaited() or len(self.running) == self.workers:
            return None
        known = [self.outcomes[earlier] for earlier in range(number - self.settings.parallel + 1)]
        if known:
            self._tell(len(known) - 1)
        values = self._ask(number) if number else self.first
        self.proposed.append(values)
        self.running[trial_id] = number
        best = best_outcome(known) if self.settings.stop_early else None
        shown = {name: value if isinstance(value, int | float) else str(value) for name, value in values.items()}
        return shown | {"plan": Plan(number, values, best.points[: best.chosen + 1] if best else None)}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Optuna learns only from final scores."""

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        number = self.running.pop(trial_id)
        if error:
            self.gave_up = True
        else:
            self.outcomes[number] = result["outcome"]

    def _ask(self, number: int) -> Values:
        values: Any = super().suggest(str(number))
        for _ in range(MOST_REDRAWS):
            values |= {name: each.rounded(values[name]) for name, each in self.space.items() if isinstance(each, Range)}
            if values not in self.proposed:  # a repeat would only give the same result again
                break
            values = self._at_random.ask(self.distributions).params
        return values

    def _tell(self, number: int) -> None:
        """Optuna's own proposal may have been rounded or redrawn, so what was really tried takes its place."""
        if number > 0:
            super().on_trial_complete(str(number), error=True)
        if contains(self.space, self.proposed[number]):
            self.add_evaluated_point(self.proposed[number], self.outcomes[number].score)


def _distribution(allowed: Range | list[Any]) -> BaseDistribution:
    if isinstance(allowed, list):
        with warnings.catch_warnings(action="ignore"):  # that a database, which is not used, cannot hold lists
            return CategoricalDistribution(allowed)
    if allowed.is_whole:
        return IntDistribution(int(allowed.low), int(allowed.high), log=allowed.log)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.log)
