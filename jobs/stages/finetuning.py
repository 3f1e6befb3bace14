"""The stages that fine-tune a backbone with GRACE under Ray Train, and measure the same training without it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.inputs import OUTCOME, FineTuneInputs
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.train_runner import run_on_workers
from greentilt.models.checkpointing import Worker
from greentilt.models.folder import copy_description
from greentilt.store.cache import EXTRA, WORK
from greentilt.store.locations import Location
from greentilt.store.ownership import POINTS
from greentilt.store.stage import Artifact, Stage


@dataclass(frozen=True)
class FineTuneFacts:
    """What a fine-tune chose on validation."""

    setting: float  # the steps that the chosen model took
    chosen: int  # its place among the points; 0 means that the original model is kept
    checkpoints: int  # how many were trained


@dataclass(frozen=True, kw_only=True)
class FineTune(FineTuneInputs, Stage[FineTuneFacts]):
    """A model folder with the checkpoint that `choice` picks on validation, and the points of all checkpoints."""

    label = "finetune-{backbone.name}"

    cluster: ClusterSettings = field(compare=False)
    with_control: bool = field(default=False, compare=False)  # does `Control`'s work too, to start workers only once

    def build(self, folder: Location) -> FineTuneFacts:
        copy_description(self.model.folder, folder)
        run_on_workers(f"Fine-tuning {self.backbone.name}", folder, self.cluster, partial(self._work, folder))
        return FineTuneFacts(**(folder / WORK / OUTCOME).read_json())

    def _work(self, folder: Location, worker: Worker) -> None:
        from greentilt.grace import job

        settings = job.finetune(self, folder, worker)
        if self.with_control:
            job.control(self, settings, folder / EXTRA, worker)


@dataclass(frozen=True)
class Control(Stage[None]):
    """The points of a fine-tune without its green loss, which show what the extra training does by itself."""

    label = "control-{finetune.backbone.name}"

    finetune: FineTune  # with fixed values for the settings that a control does not read
    settings: list[float]  # where to measure
    made_earlier: Location = field(compare=False)  # the points, if the fine-tune was built `with_control`

    @classmethod
    def of(cls, finetune: FineTune, finetuned: Artifact) -> Self:
        """The control of `finetune`, at the settings of the points in its result `finetuned`."""
        settings = sorted(set((finetuned.folder / POINTS).read_frame()["setting"].tolist()))
        control = replace(finetune, grace=finetune.grace.as_control(), choice=ChoiceSettings())
        return cls(control, settings, finetuned.folder / EXTRA / POINTS)

    def build(self, folder: Location) -> None:
        if self.made_earlier.is_file():
            (folder / POINTS).write_bytes(self.made_earlier.read_bytes())
        else:
            label = f"Fine-tuning {self.finetune.backbone.name} with alpha 0"
            run_on_workers(label, folder, self.finetune.cluster, partial(self._work, folder))

    def _work(self, folder: Location, worker: Worker) -> None:
        from greentilt.grace import job

        job.control(self.finetune, self.settings, folder, worker)
