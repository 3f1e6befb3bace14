"""The third step of a run: pick what ships, look behind its saving, and make its lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from greentilt.evaluation.decision import most_accurate
from greentilt.jobs.stages.lists import ExportIndex, MakeLists
from greentilt.pipeline.effects import Effects, MeasureEffects
from greentilt.pipeline.evaluate import Evaluation, item_features
from greentilt.pipeline.paper_figures import paper_figures
from greentilt.pipeline.prepare import Prepared
from greentilt.pipeline.savings import RunBackTest
from greentilt.progress import logger
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.row_names import YARDSTICKS
from greentilt.store.stage import Artifact
from greentilt.store.summary import BackTest, ListCounts, PaperFigures


@dataclass(frozen=True)
class Decision:
    """What a run ships, and what is known of it.

    Attributes:
        shipped: The recommender whose preferred method makes the lists.
        lists: Their stage.
        effects: None if no method was applied.
        back_test: None if none was made.
        indexes: The stages of the faiss indexes, by backbone.
        paper_figures: The rows of the tables that the config asks for.
    """

    shipped: Evaluation
    lists: Artifact[ListCounts]
    effects: Effects | None
    back_test: BackTest | None
    indexes: dict[str, Artifact[None]]
    paper_figures: PaperFigures | None


def decide(run: Prepared, evaluations: Sequence[Evaluation]) -> Decision:
    """Ship the recommender that is most accurate on validation under its preferred method."""
    config, cache = run.config, run.cache
    # A yardstick ships only if the config names it.
    eligible = [each for each in evaluations if each.name not in YARDSTICKS or each.name in config.backbones]
    contenders = [each for each in eligible if each.preferred.setting is not None] or eligible
    best = most_accurate([each.preferred for each in contenders])
    shipped = next(each for each in contenders if each.preferred is best)
    effects, back_test, impacts = None, None, shipped.runner.run.impacts
    if best.setting is not None:
        item_ids, settings = impacts.item_ids, best.points["setting"].unique()
        items, footprints = run.catalog.describe(item_ids), run.catalog.footprints_of(item_ids)
        stage = MeasureEffects(shipped.runner.comparison(best), items, footprints, settings, config.choice.counted_on)
        effects = cache.get(stage).facts
        back_test = _back_test(run, shipped)
    lists = cache.get(MakeLists(best.policy, impacts, config.rerank.k, config.cluster))
    return Decision(shipped, lists, effects, back_test, _indexes(run, eligible), paper_figures(config, eligible))


def _back_test(run: Prepared, shipped: Evaluation) -> BackTest | None:
    """Apply the decision's method once more, to a catalog whose measured footprints are hidden and estimated."""
    item_ids, backbone = shipped.runner.run.impacts.item_ids, run.backbones.get(shipped.name)
    truth = run.catalog.footprints_of(item_ids)
    if truth is None or not run.wants_back_test:
        return None
    if backbone and backbone.has_gradients and "indicator" in item_features(run, backbone):
        logger.warning(f"No back-test: {backbone.name} was trained on the footprints that it would hide")
        return None
    estimates = run.estimation.with_measured_hidden()
    if estimates is None:
        if run.config.backtest:
            logger.warning("No back-test: too few items have both a measured footprint and a title")
        return None
    catalog = run.catalog.with_footprints(estimates)
    blind = replace(run, catalog=catalog, impacts=catalog.impacts(item_ids), with_baselines=False)
    runner = replace(shipped.runner, run=blind)
    result = runner.apply(shipped.preferred.method)
    stage = RunBackTest(
        runner.comparison(result), catalog.footprints_of(item_ids), truth, result.sampling_error, run.config.seed
    )
    return run.cache.get(stage).facts


def _indexes(run: Prepared, evaluations: Sequence[Evaluation]) -> dict[str, Artifact[None]]:
    """A price on cost over the whole catalog can be served by an inner-product search."""
    indexes = {}
    for evaluation in evaluations:
        for result in evaluation.results:
            scorer, reranker = result.policy.scorer, result.policy.reranker
            if (
                result.method in run.config.method_names
                and isinstance(reranker, LinearReranker)
                and reranker.whole_catalog
            ):
                assert isinstance(scorer, BackboneScorer)
                cost, users = reranker.item_costs(run.impacts), run.data.facts.users
                indexes[scorer.name] = run.cache.get(
                    ExportIndex(scorer, users, cost, result.setting or 0, run.config.cluster)
                )
    return indexes
