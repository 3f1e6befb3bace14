"""From a method's name to its curve: the stages that each one needs, and the choice on validation."""

from dataclasses import dataclass, replace

import pandas as pd

from greentilt.config.tree import Config, Method
from greentilt.data.indicators import Impacts
from greentilt.evaluation.choice import choose
from greentilt.evaluation.decision import Curve
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.stages.candidates import StoredCandidates, backbone_candidates
from greentilt.jobs.stages.finetuning import control_stage, finetune_stage
from greentilt.jobs.stages.sweeps import points_stage
from greentilt.rerank.rule import Rule
from greentilt.rerank.settings import RerankSettings
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.cache import StageCache
from greentilt.store.row_names import BASELINE, CONTROL
from greentilt.store.stage import Artifact


@dataclass(frozen=True)
class Methods:
    """Applies methods to one backbone."""

    store: StageCache
    tasks: Tasks
    data: Artifact
    base: StoredCandidates
    impacts: Impacts
    config: Config
    with_control: bool = False  # whether `control` will be asked for

    def untouched(self) -> Curve:
        settings = RerankSettings(k=self.config.rerank.k, lambdas=(0.0,))
        points = points_stage(self.store, self.tasks, self.base, "linear", self.impacts, settings)
        return Curve(BASELINE, _points(points), None, self.base)

    def curve(self, method: Method) -> Curve:
        if method == "grace":
            return self._finetuned()
        ranked = self.base
        if method == "folded":
            ranked = self._ranked_again(ranked.model, pool=self.config.rerank.k, priced=self.impacts.cost)
        stage = points_stage(self.store, self.tasks, ranked, method, self.impacts, self.config.rerank)
        points, choice = _points(stage), self.config.choice
        validation = points[points["split"] == "validation"]
        setting = float(validation["setting"].iloc[choose(validation, choice, self.impacts.objective)])
        return Curve(method, points, setting, ranked, Rule(**stage.facts["rule"]), choice)

    def control(self, grace: Curve) -> Curve:
        """The same fine-tune without its green loss, stopped at the same checkpoint. Only its points are kept."""
        assert grace.ranked.model is not None
        points = _points(control_stage(*self._finetuning(), grace.ranked.model))
        return Curve(CONTROL, points, float(points["setting"][points["setting"] <= grace.setting].max()), self.base)

    def _finetuned(self) -> Curve:
        model = finetune_stage(*self._finetuning(), self.with_control)
        ranked, setting = self._ranked_again(model, model=model.folder), model.facts["setting"]
        return Curve("grace", _points(model), setting, ranked, None, self.config.choice)

    def _finetuning(self) -> tuple[StageCache, str, Artifact, Artifact, Impacts, Config]:
        assert self.base.model is not None
        return self.store, self.base.scorer.name, self.data, self.base.model, self.impacts, self.config

    def _ranked_again(self, stage: Artifact | None, /, **changes: object) -> StoredCandidates:
        """The same queries, answered by a changed scorer."""
        assert isinstance(self.base.scorer, BackboneScorer)
        scorer = replace(self.base.scorer, **changes)  # type: ignore[arg-type]
        per_event = (self.base.candidates.folder / "manifest.json").read_json()["settings"]["per_event"]
        return backbone_candidates(self.store, self.tasks, scorer, self.data, stage, per_event)


def _points(stage: Artifact) -> pd.DataFrame:
    return (stage.folder / "points.parquet").read_frame()
