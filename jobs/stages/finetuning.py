"""The stages that fine-tune a backbone with GRACE under Ray Train, and measure the same training without it."""

from functools import partial
from typing import Any

import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.indicators import Impacts
from greentilt.jobs.placement.train_runner import run_on_workers
from greentilt.jobs.stages.finetune_job import OUTCOME, POINTS, FinetuneJob, control_settings
from greentilt.models import folder as models
from greentilt.progress import logger
from greentilt.store.cache import WORK, Input, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

CONTROL_POINTS = f"control/{POINTS}"  # in a folder, so that it is no part of the fine-tuned model's content


def finetune_stage(
    store: StageCache,
    name: str,
    log: Artifact,
    model: Artifact,
    impacts: Impacts,
    config: Config,
    with_control: bool = False,
) -> Artifact:
    """A model folder with the checkpoint that `config.choice` picks on validation, and the points of all.

    `with_control` does the work of `control_stage` as well, which saves starting the workers again.
    """

    def build(folder: Location) -> dict:
        job = FinetuneJob(model.folder, log.folder, impacts, config)
        work = partial(job.finetune, folder, folder / CONTROL_POINTS if with_control else None)
        models.copy_description(model.folder, folder)
        run_on_workers(f"Fine-tuning {name}", folder, config.cluster, work)
        return (folder / WORK / OUTCOME).read_json() | {"workers": config.cluster.train_workers}

    settings, inputs = recipe(log, model, impacts, config)
    stage = store.stage(f"finetune-{name}", settings, inputs, build)
    if not stage.facts["chosen"]:
        logger.info(
            f"No checkpoint of {name} lowers {impacts.objective} within the NDCG budget on validation, so the original "
            "model is kept. Try `greentilt tune`, or a larger choice.budget."
        )
    return stage


def control_stage(
    store: StageCache, name: str, log: Artifact, model: Artifact, impacts: Impacts, config: Config, finetuned: Artifact
) -> Artifact:
    """The points of alpha 0 over as many checkpoints: what the extra training does by itself."""
    strengths = sorted(set((finetuned.folder / POINTS).read_frame()["setting"].tolist()))

    def build(folder: Location) -> dict:
        if (finetuned.folder / CONTROL_POINTS).is_file():
            (folder / POINTS).write_bytes((finetuned.folder / CONTROL_POINTS).read_bytes())
        else:
            work = partial(FinetuneJob(model.folder, log.folder, impacts, config).control, folder / POINTS, strengths)
            run_on_workers(f"Fine-tuning {name} with alpha 0", folder, config.cluster, work)
        return {"checkpoints": finetuned.facts["checkpoints"]}

    settings, inputs = recipe(log, model, impacts, config)
    settings |= {"grace": control_settings(config.grace), "choice": None, "strengths": strengths}
    return store.stage(f"control-{name}", settings, inputs, build)


def recipe(log: Artifact, model: Artifact, impacts: Impacts, config: Config) -> tuple[dict[str, Any], dict[str, Input]]:
    """The settings and inputs on which a fine-tune's result depends."""
    settings = {
        "grace": config.grace,
        "choice": config.choice,
        "seed": config.seed,
        "k": config.rerank.k,
        "mask_seen": config.data.mask_seen,
        "objective": impacts.objective,
    }
    greenness, measures = pd.DataFrame({"greenness": impacts.greenness}), pd.DataFrame(impacts.measures)
    return settings, {"log": log, "model": model, "greenness": greenness, "measures": measures}
