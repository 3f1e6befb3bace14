"""Whole runs, made of the four steps: of one catalog, of a search's winner, and of several catalogs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from greentilt.config.tree import Config
from greentilt.jobs.placement.parallel_runs import parallel_runs, run_side_by_side
from greentilt.jobs.tune.stage import tune
from greentilt.pipeline.decide import decide
from greentilt.pipeline.evaluate import evaluate, method_runner
from greentilt.pipeline.prepare import Inputs, prepare
from greentilt.pipeline.publish import publish, publish_study
from greentilt.progress import logger
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact
from greentilt.store.summary import EstimatorRow, RunSummary, StudySummary, Tuning


def run_catalog(
    inputs: Inputs, estimators: Sequence[EstimatorRow] = (), tuning: Artifact[Tuning] | None = None
) -> RunSummary:
    """Prepare, evaluate, decide and publish. `estimators` and `tuning` are published with the rest."""
    run = prepare(inputs)
    evaluations = [evaluate(run, name) for name in run.recommenders]
    return publish(run, evaluations, decide(run, evaluations), estimators, tuning)


def run_search(inputs: Inputs) -> RunSummary:
    """Search GRACE's settings for the config's one backbone, and then run with the winner."""
    run = prepare(inputs)
    (backbone,) = run.backbones
    tuning = tune(run.cache, method_runner(run, backbone).finetune_stage(), run.config.tune)
    return run_catalog(replace(inputs, config=inputs.config.with_overrides(tuning.facts.winner)), tuning=tuning)


def run_catalogs(
    catalogs: Mapping[str, Inputs], config: Config, out: Location, estimators: Sequence[EstimatorRow]
) -> StudySummary:
    """Run each catalog, and publish them together in `out` under the study's `config`.

    Where the cluster has room, the long stages are first built side by side, so that each run then finds them stored.
    """
    if parallel_runs(config.cluster, out) > 1:
        _build_ahead("Preparing the catalogs", catalogs, [(name, None) for name in catalogs], config, out)
        pairs = [(name, backbone) for name, inputs in catalogs.items() for backbone in prepare(inputs).backbones]
        _build_ahead("Running the backbones", catalogs, pairs, config, out)
    runs = {}
    for name, inputs in catalogs.items():
        logger.info(f"Catalog {name}")
        runs[name] = run_catalog(inputs)
    return publish_study(out, runs, config.label, estimators)


def _build_ahead(
    label: str, catalogs: Mapping[str, Inputs], pairs: Sequence[tuple[str, str | None]], config: Config, out: Location
) -> None:
    work = {
        f"{name}: {backbone or 'log and footprints'}": partial(_build, catalogs[name], backbone)
        for name, backbone in pairs
    }
    for (name, _), computed in zip(pairs, run_side_by_side(label, work, config.cluster, out).values(), strict=True):
        catalogs[name].cache.computed += computed


def _build(inputs: Inputs, backbone: str | None) -> list[str]:
    """Prepare a catalog, and evaluate a backbone on it if one is named. Returns the stages that were computed."""
    run = prepare(replace(inputs, cache=StageCache(inputs.cache.root)))
    if backbone:
        evaluate(run, backbone)
    return run.cache.computed
