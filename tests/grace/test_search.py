import copy

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from greentilt.data.indicators import KG, Impacts
from greentilt.evaluation.choice import ChoiceSettings, choose, within_budget
from greentilt.grace.finetuner import Finetuner
from greentilt.grace.search import Search
from greentilt.grace.settings import GraceSettings
from greentilt.models.evaluator import ModelEvaluator
from greentilt.models.trained_ids import TrainedIds
from tests.fixtures.planted import fit, make_trainer, ring_log

LOG = ring_log(n_users=400)
IMPACTS = Impacts.of(pd.DataFrame({KG: np.random.default_rng(0).lognormal(size=LOG.n_items)}))
KNOWN = TrainedIds.of("bpr", LOG)
BUDGET, TARGET = ChoiceSettings(budget=0.1), ChoiceSettings(target=0.3)


@pytest.fixture(scope="module")
def trained():
    return fit(make_trainer("bpr", LOG, epochs=6))


def make_search(trained, choice, **settings):
    settings = GraceSettings(**{"steps": 4, "batch_size": 128, "first_slack": 0.5, "learning_rate": 0.5} | settings)
    finetuner = Finetuner(copy.deepcopy(trained), LOG, IMPACTS.greenness, settings, 0, True, KNOWN)
    return Search(finetuner, ModelEvaluator(trained, KNOWN, LOG, "validation", IMPACTS, 10, True), choice, KG)


def finish(search):
    while not search.finished:
        search.advance()
    return search


def test_the_choice_lies_at_the_edge_of_the_budget_and_can_be_replayed(trained):
    search = finish(make_search(trained, BUDGET))
    points, setting = search.points, search.points["setting"][search.best]
    assert search.best == choose(points, BUDGET) == len(points) - 3
    assert not within_budget(points, BUDGET)[search.best + 1]
    assert (np.diff(points["setting"]) > 0).all()
    assert setting % 4
    assert points["kg_change"][search.best] < -0.2

    replay = make_search(trained, BUDGET).finetuner
    while replay.setting < setting:
        replay.advance(until=setting)
    torch.testing.assert_close(replay.model.weights(), search.best_weights(), atol=0, rtol=0)


def test_a_target_is_only_just_reached(trained):
    search = finish(make_search(trained, TARGET))
    assert search.best == choose(search.points, TARGET)
    assert -0.34 < search.points["kg_change"][search.best] <= -0.3
    assert not search.finetuner.finished


def test_with_nothing_in_the_budget_the_original_is_kept(trained):
    search = finish(make_search(trained, ChoiceSettings(budget=0), learning_rate=100))
    assert search.best == 0
    torch.testing.assert_close(search.best_weights(), trained.weights(), atol=0, rtol=0)


def test_a_search_that_is_resumed_at_every_point_ends_the_same(trained):
    unbroken, search = finish(make_search(trained, BUDGET)), make_search(trained, BUDGET)
    while not search.finished:
        search.advance()
        stored = safetensors.torch.save(search.state())
        search = make_search(trained, BUDGET)
        search.restore(safetensors.torch.load(stored))
    pd.testing.assert_frame_equal(search.points, unbroken.points, check_exact=True)
    torch.testing.assert_close(search.best_weights(), unbroken.best_weights(), atol=0, rtol=0)


def test_the_papers_rule_keeps_the_most_accurate_checkpoint_and_ignores_the_budget(trained):
    search = finish(make_search(trained, ChoiceSettings(rule="ndcg", budget=0), checkpoints=4))
    assert search.points["setting"].tolist() == [0, 4, 8, 12, 16]
    assert search.best == search.points["ndcg"][1:].idxmax()
