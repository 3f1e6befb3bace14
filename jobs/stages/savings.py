"""The stages that look behind a chosen point, on test: how sure its saving is, and what else it changes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.catalog import Catalog, impacts_recipe
from greentilt.data.footprints import OWN
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.data.stored_log import load_log
from greentilt.evaluation.backtest import back_test
from greentilt.evaluation.decision import Curve, figures
from greentilt.evaluation.decomposition import split_saving
from greentilt.evaluation.effects import Paired, at_cutoff, by_activity, side_effects
from greentilt.evaluation.measuring import worth_measuring
from greentilt.evaluation.uncertainty import change_interval
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.stages.candidates import StoredCandidates, read_heldout
from greentilt.pipeline.example import example
from greentilt.serving.policy import Policy
from greentilt.store.cache import Input, StageCache
from greentilt.store.locations import Location
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.stage import Artifact

ITEMS_LISTED = 10


@dataclass(frozen=True)
class Savings:
    """Of one backbone's curves."""

    store: StageCache
    tasks: Tasks
    base: StoredCandidates
    impacts: Impacts
    footprints: pd.DataFrame | None  # a row per item of the run
    k: int
    seed: int

    def weighed(self, curve: Curve) -> Curve:
        """The curve with the interval of its saving, and the parts of it."""
        footprints, impacts = self.footprints, self.impacts
        if footprints is None:
            return curve
        sampling_error = float(curve.point("test")["kg_change_se"])

        def build(_: Location) -> dict:
            before, after = self.paired(curve).exposures(len(footprints))
            interval = None
            if np.isfinite(sampling_error):
                interval = change_interval(before, after, footprints, sampling_error, self.seed)
            grouped = (impacts.categories >= 0).any()
            weights = before * impacts.kg
            return {
                "kg_change_interval": interval,
                "split": split_saving(before, after, impacts.kg, impacts.categories) if grouped else None,
                "estimated_share": float(weights[footprints["source"] != OWN].sum() / (weights.sum() or 1)),
            }

        return replace(curve, saving=self.store.stage(*self._recipe("saving", curve), build))

    def effects(self, curve: Curve, catalog: Catalog, item_ids: np.ndarray) -> Artifact:
        described = catalog.describe(item_ids)

        def build(_: Location) -> dict:
            lists = self.paired(curve)
            facts = {
                "side_effects": side_effects(lists, described["price"].to_numpy()),
                "user_groups": self._user_groups(lists),
                "example": example(curve, lists, described, self.impacts, self.k),
            }
            return facts | ({} if self.footprints is None else self._items_to_check(lists, self.footprints))

        label, settings, inputs = self._recipe("effects", curve)
        return self.store.stage(label, settings, inputs | {"items": described, "points": curve.points}, build)

    def back_tested(self, curve: Curve, truth: pd.DataFrame) -> Artifact:
        """`curve` and `self.footprints` are those of a catalog whose measurements were hidden."""

        def build(_: Location) -> dict:
            point, exposures = curve.point("test"), self.paired(curve).exposures(len(truth))
            return back_test(*exposures, self.footprints, truth, float(point["kg_change_se"]), self.seed)

        label, settings, inputs = self._recipe("back-test", curve)
        return self.store.stage(label, settings, inputs | {"truth": truth}, build)

    def at_cutoffs(self, curve: Curve, cutoffs: list[int]) -> Artifact:
        def build(_: Location) -> dict:
            lists = self.paired(curve)
            points = {k: at_cutoff(lists, self.impacts, k) for k in cutoffs}
            return {
                side: [{"k": k} | figures(each.iloc[row], self.impacts.measures) for k, each in points.items()]
                for row, side in enumerate(("before", "after"))
            }

        label, settings, inputs = self._recipe("cutoffs", curve)
        return self.store.stage(label, settings | {"cutoffs": cutoffs}, inputs, build)

    def paired(self, curve: Curve) -> Paired:
        """The untouched and the chosen lists of every test query."""
        sources = self.base.candidates.folder, curve.ranked.candidates.folder
        work = partial(_pair_shard, *sources, curve.policy, self.impacts, self.k)
        shards = self.tasks.map(f"Weighing {curve.method} for {self.base.scorer.name}", work, self.base.shards)
        lists = (Ragged.join([getattr(shard, name) for shard in shards]) for name in ("targets", "before", "after"))
        return Paired(np.concatenate([shard.users for shard in shards]), *lists)

    def _recipe(self, kind: str, curve: Curve) -> tuple[str, dict[str, Any], dict[str, Input]]:
        settings = {"rule": curve.policy.rule, "setting": curve.setting, "k": self.k, "seed": self.seed}
        inputs = {"before": self.base.candidates, "after": curve.ranked.candidates, "footprints": self.footprints}
        return f"{kind}-{self.base.scorer.name}", settings, {**inputs, **impacts_recipe(self.impacts)}

    def _user_groups(self, lists: Paired) -> list[dict[str, Any]]:
        """None for the user's own scores, which come without histories."""
        if self.base.scorer.name == OWN_SCORES:
            return []
        log = load_log(self.base.scorer.folder).log
        groups = by_activity(lists, log.validation_end - log.offsets[:-1], self.impacts, self.k)
        names = "group", "fewest_events", "most_events"
        return [
            {name: row[name] for name in names} | figures(row, self.impacts.measures)
            for row in groups.to_dict("records")
        ]

    def _items_to_check(self, lists: Paired, footprints: pd.DataFrame) -> dict:
        before, after = lists.exposures(len(footprints))
        kg = self.impacts.kg
        total = before @ kg or 1
        shares = footprints.assign(share_before=before * kg / total, share_after=after * kg / total)
        return {
            "heaviest": shares[shares["share_before"] > 0].nlargest(ITEMS_LISTED, "share_before").to_dict("records"),
            "worth_measuring": worth_measuring(before, after, footprints, ITEMS_LISTED).to_dict("records"),
        }


def _pair_shard(
    untouched: Location, changed: Location, policy: Policy, impacts: Impacts, k: int, users: range
) -> Paired:
    heldout = read_heldout(untouched, "test", users)
    candidates = heldout.candidates if changed == untouched else read_heldout(changed, "test", users).candidates
    before, after = heldout.candidates.head(k), policy.lists(candidates, impacts, k)
    return Paired(heldout.users, heldout.targets, before.ranked, after.ranked)
