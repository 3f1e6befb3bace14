"""What a worker does to fine-tune a stored model with GRACE. Ray Train's workers and Ray Tune's trials share it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.indicators import Impacts, change_column
from greentilt.data.log import Log, Part
from greentilt.data.stored_log import load_log
from greentilt.evaluation.frontier import with_pareto
from greentilt.grace.settings import GraceSettings
from greentilt.models import folder as models
from greentilt.models.checkpointing import Worker
from greentilt.store.locations import Location

if TYPE_CHECKING:
    from greentilt.grace.finetuner import Finetuner
    from greentilt.grace.search import Search
    from greentilt.models.base import Recommender
    from greentilt.models.evaluator import ModelEvaluator

POINTS = "points.parquet"
OUTCOME = "outcome.json"


@dataclass(frozen=True)
class FinetuneJob:
    original: Location  # a model's folder
    log_folder: Location
    impacts: Impacts
    config: Config

    @property
    def log(self) -> Log:
        return load_log(self.log_folder).log

    def model(self, device: str) -> "Recommender":
        return models.trained_model(self.original / models.VALIDATED, self.log, device)

    def judge(self, original: "Recommender", part: Part) -> "ModelEvaluator":
        from greentilt.models.evaluator import ModelEvaluator

        known, config = models.read_known(self.original, self.log), self.config
        return ModelEvaluator(original, known, self.log, part, self.impacts, config.rerank.k, config.data.mask_seen)

    def search(self, model: "Recommender") -> "Search":
        """It changes `model`, and sees nothing of the test split."""
        from greentilt.grace.search import Search

        judge = self.judge(model, "validation")
        finetuner = self._finetuner(model, self.log, self.config.grace)
        return Search(finetuner, judge, self.config.choice, self.impacts.objective)

    def finetune(self, folder: Location, control: Location | None, worker: Worker) -> None:
        """Leave the chosen weights and all points in `folder`, and the points of alpha 0 in `control`."""
        model = self.model(worker.device)
        judge, search = self.judge(model, "test"), self.search(model)
        test = self._follow("search", search, search.finetuner, _searching(search), {"test": judge}, worker)
        checkpoints, settings = search.finetuner.checkpoints_done, search.points["setting"].tolist()
        setting = settings[search.best]
        if worker.leads:
            models.write_tensors(folder / models.VALIDATED, search.best_weights())
            self._write_points(folder / POINTS, pd.concat([search.points.assign(split="validation"), test]))
            (worker.work / OUTCOME).write_json({"setting": setting, "chosen": search.best, "checkpoints": checkpoints})
        if (self.original / models.REFITTED).is_file():
            self._replay(folder, setting, worker)
        if control:
            self.control(control, settings, worker)

    def control(self, points: Location, settings: Sequence[float], worker: Worker) -> None:
        """The same training without the green loss, measured at the same settings."""
        model = self.model(worker.device)
        judges = {"validation": self.judge(model, "validation"), "test": self.judge(model, "test")}
        finetuner = self._finetuner(model, self.log, control_settings(self.config.grace))
        rows = self._follow("control", finetuner, finetuner, _visiting(finetuner, settings), judges, worker)
        if worker.leads:
            self._write_points(points, rows)

    def _replay(self, folder: Location, setting: float, worker: Worker) -> None:
        """No events are left to judge the refit by, so it takes the steps that validation chose."""
        log = self.log.unsplit()
        model = models.trained_model(self.original / models.REFITTED, log, worker.device)
        finetuner = self._finetuner(model, log, self.config.grace)
        worker.resume("refit.safetensors", finetuner)
        while finetuner.setting < setting:
            finetuner.advance(until=setting)
            if worker.is_due(finetuner):
                worker.store("refit.safetensors", finetuner, f"checkpoint {finetuner.checkpoints_done} of the refit")
        if worker.leads:
            models.write_tensors(folder / models.REFITTED, model.weights())

    def _finetuner(self, model: "Recommender", log: Log, settings: GraceSettings) -> "Finetuner":
        from greentilt.grace.finetuner import Finetuner

        known, config = models.read_known(self.original, log), self.config
        greenness = self.impacts.greenness
        return Finetuner(model, log, greenness, settings, config.seed, config.data.mask_seen, known, model.device)

    def _follow(
        self,
        name: str,
        loop: "Search | Finetuner",
        finetuner: "Finetuner",
        advances: Iterator[None],
        judges: Mapping[str, "ModelEvaluator"],
        worker: Worker,
    ) -> pd.DataFrame:
        """Restore `loop`, then go through `advances`. Returns every judge's point after each."""
        state, history = f"{name}.safetensors", worker.work / f"{name}.parquet"
        worker.resume(state, loop)
        if finetuner.checkpoints_done:  # the history is stored first, so it may be ahead
            rows = history.read_frame().loc[lambda stored: stored["setting"] <= finetuner.setting]
        else:
            rows = pd.concat(judge.untouched().assign(split=part) for part, judge in judges.items())
        for _ in advances:
            new = [each.point(finetuner.model, finetuner.setting).assign(split=part) for part, each in judges.items()]
            rows = pd.concat([rows, *new])
            if worker.is_due(loop):
                history.write_frame(rows)
                worker.store(state, loop, self._progress_line(loop, finetuner.checkpoints_done))
        return rows

    def _progress_line(self, loop: "Search | Finetuner", checkpoint: int) -> str:
        from greentilt.grace.search import Search

        if not isinstance(loop, Search):
            return f"checkpoint {checkpoint} with alpha 0"
        return f"checkpoint {checkpoint}, {describe_point(loop.points.iloc[-1].to_dict(), self.impacts.objective)}"

    def _write_points(self, file: Location, rows: pd.DataFrame) -> None:
        curves = (with_pareto(curve, self.impacts.objective) for _, curve in rows.groupby("split", sort=False))
        file.write_frame(pd.concat(curves))


def control_settings(settings: GraceSettings) -> GraceSettings:
    """Not every way to combine the gradients reads alpha, so the green loss is also left out."""
    return settings.model_copy(update={"alpha": 0.0, "green": "none", "combine": "projection"})


def describe_point(point: Mapping[str, float], objective: str) -> str:
    return f"{objective} {point[change_column(objective)]:+.1%} for NDCG {point['ndcg_change']:+.1%} on validation"


def _searching(search: "Search") -> Iterator[None]:
    while not search.finished:
        search.advance()
        yield


def _visiting(finetuner: "Finetuner", settings: Sequence[float]) -> Iterator[None]:
    for setting in settings:
        if setting > finetuner.setting:
            finetuner.advance(until=setting)
            yield
