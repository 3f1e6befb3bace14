"""The stages of `run`, `train` and `sweep`, in order."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from greentilt_core.backbones.settings import catalog_columns, is_sequential
from greentilt_core.errors import InputError
from greentilt_core.storage import Location
from greentilt_core.tables.read import Table
from jobs.candidates import backbone_candidates, own_candidates
from jobs.carbon import Carbon
from jobs.checkpoints import imported_stage
from jobs.config import Config
from jobs.footprints import catalog_footprints, footprints_stage
from jobs.lists import serve_lists
from jobs.logs import log_stage, read_item_ids
from jobs.results import OWN_SCORES, POPULAR, Evaluation, best_on_validation
from jobs.scorers import BackboneScorer, OwnScorer, Scorer
from jobs.store import Facts, RunStore, Stage
from jobs.sweeps import choice_stage, points_stage
from jobs.tasks import Tasks
from jobs.training import model_stage
from pcf.catalog import own_footprints, with_median
from rerank.settings import BACKBONE_POOL

DEFAULT_BACKBONE = "bpr"


@dataclass
class Pipeline:
    """One study's stages. Each method adds to the fields that the summary is then written from."""

    config: Config
    store: RunStore
    tables: dict[str, Table]
    evaluations: list[Evaluation] = field(default_factory=list)
    footprints: pd.DataFrame | None = None
    stored_footprints: Stage | None = None
    llm_fallbacks: dict[str, int] = field(default_factory=dict)
    uncatalogued: int = 0
    imported: Stage | None = None
    data: Stage = field(init=False)  # the log, or the user's scores; it holds the id maps
    item_ids: np.ndarray = field(init=False)
    shipped: Evaluation = field(init=False)
    lists: Stage = field(init=False)

    @property
    def tasks(self) -> Tasks:
        return Tasks(self.config.cluster, self.store.root)

    def run(self) -> None:
        config = self.config
        self._begin(log_stage(self.store, self.tables["interactions"].frame, config.data), "interactions")
        models = self._models()
        for name, model in [*models.items(), (POPULAR, None)]:
            scorer = backbone_scorer(name, self.data, model, config)
            # Popularity is asked the same questions as the first backbone, so that the two compare.
            per_event = bool(models) and is_sequential(next(iter(models)) if name == POPULAR else name)
            candidates = backbone_candidates(self.store, self.tasks, scorer, self.data, model, per_event)
            self._evaluate(scorer, model, candidates)
        self._ship([each for each in self.evaluations if each.model or POPULAR in config.backbones])

    def sweep(self) -> None:
        scores = own_candidates(self.store, self.tables["candidates"], self.tables["heldout"], self.config)
        self._begin(scores, "candidates")
        self._evaluate(OwnScorer(OWN_SCORES, scores.folder), None, scores)
        self._ship(self.evaluations)

    def _begin(self, data: Stage, joined_table: str) -> None:
        self.data, self.item_ids = data, read_item_ids(data.folder)
        items = self.tables["items"]
        self.uncatalogued = count_uncatalogued(self.item_ids, items, self.tables[joined_table])
        if self.config.methods or any("indicator" in catalog_columns(name) for name in self.config.backbones):
            self.footprints, self.llm_fallbacks = catalog_footprints(
                self.store, items, self.tables.get("reference"), self.config
            )
        elif items.frame["kg_co2e"].notna().any():
            self.footprints = with_median(own_footprints(items.frame))
        if self.footprints is not None:
            self.stored_footprints = footprints_stage(self.store, self.footprints)

    def _models(self) -> dict[str, Stage]:
        config, models = self.config, {}
        if "timestamp" not in self.tables["interactions"].frame and config.train.recency is None:
            config = config.model_copy(update={"train": config.train.model_copy(update={"recency": 0.0})})
        if config.checkpoint:
            self.imported = imported_stage(self.store, self.data, config.checkpoint)
            models[self.imported.facts["backbone"]] = self.imported
        for name in config.backbones or ([] if models else [DEFAULT_BACKBONE]):
            if name != POPULAR and name not in models:
                models[name] = model_stage(self.store, name, self.data, self._features(name), config)
        return models

    def _features(self, backbone: str) -> pd.DataFrame:
        """Only what this backbone reads, so that it is not trained again when the rest changes."""
        listed = self.tables["items"].frame.set_index("item_id").reindex(self.item_ids).reset_index(drop=True)
        features = listed.fillna({"category": "", "brand": ""})
        features["indicator"] = Carbon.of(self.footprints, self.item_ids).kg
        return features[list(catalog_columns(backbone))]

    def _evaluate(self, scorer: Scorer, model: Stage | None, candidates: Stage) -> None:
        config, name = self.config, scorer.name
        lambdas = config.rerank.grid() if config.methods else [0.0]
        carbon = Carbon.of(self.footprints, self.item_ids)
        points = points_stage(self.store, self.tasks, name, candidates, carbon, lambdas, config.rerank.k)
        choice = None
        if config.methods and self.footprints is not None:
            choice = choice_stage(
                self.store, self.tasks, name, candidates, points, self.footprints, self.item_ids, config
            )
        table = (points.folder / "points.parquet").read_frame()
        self.evaluations.append(Evaluation(scorer, model, candidates, table, choice))

    def _ship(self, eligible: list[Evaluation]) -> None:
        self.shipped = shipped = best_on_validation(eligible)
        k = self.config.rerank.k

        def build(folder: Location) -> Facts:
            lists = serve_lists(self.tasks, shipped.scorer, self.footprints, shipped.setting, k)
            (folder / "lists.parquet").write_frame(lists)
            first = lists[lists["rank"] == 1]
            return {"users": len(first), "fallback_users": int(first["fallback"].sum())}

        settings = {"lambda": shipped.setting, "k": k, "candidates": shipped.candidates.manifest["settings"]}
        inputs = {"data": self.data, "model": shipped.model, "footprints": self.footprints}
        self.lists = self.store.stage("lists", settings, inputs, build)


def backbone_scorer(name: str, log: Stage, model: Stage | None, config: Config) -> BackboneScorer:
    pool = config.rerank.pool or max(BACKBONE_POOL, config.rerank.k)
    return BackboneScorer(name, log.folder, model.folder if model else None, pool, config.data.mask_seen)


def count_uncatalogued(item_ids: np.ndarray, items: Table, other: Table) -> int:
    """How many of the items that `other` names the catalog lacks. It must have some."""
    missing = int((~pd.Index(item_ids, dtype="str").isin(items.frame["item_id"])).sum())
    if missing == len(item_ids):
        raise InputError(
            f"No item of {other.source} (such as {item_ids[0]!r}) is in {items.source} (such as "
            f"{items.frame['item_id'].iloc[0]!r}). Both must spell their ids alike, leading zeros included."
        )
    return missing
