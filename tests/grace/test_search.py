import copy

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from greentilt.data.indicators import KG, Impacts
from greentilt.evaluation.choice import ChoiceSettings, choose, within_budget
from greentilt.grace.finetuner import Finetuner
from greentilt.grace.search import CheckpointSearch
from greentilt.grace.settings import GraceSettings
from greentilt.models.evaluator import ModelEvaluator
from greentilt.models.trained_ids import TrainedIds

AS_SHOWN = {"counted_on": "shown", "margin": 1.6}
BUDGET, TARGET = ChoiceSettings(budget=0.1, **AS_SHOWN), ChoiceSettings(target=0.3, **AS_SHOWN)


@pytest.fixture(scope="module")
def log(planted):
    return planted.ring_log(n_users=400)


@pytest.fixture(scope="module")
def trained(planted, log):
    return planted.fit(planted.make_trainer("bpr", log, epochs=6))


@pytest.fixture(scope="module")
def make_search(trained, log):
    impacts = Impacts.of(pd.DataFrame({KG: np.random.default_rng(0).lognormal(size=log.n_items)}))
    trained_ids = TrainedIds(np.ones(log.n_users, bool), np.ones(log.n_items, bool))
    evaluator = ModelEvaluator(trained, trained_ids, log, "validation", impacts, 10, mask_seen=True, per_event=False)

    def make(choice, **settings):
        settings = GraceSettings(**{"steps": 4, "batch_size": 128, "first_slack": 0.5, "learning_rate": 0.5} | settings)
        finetuner = Finetuner(copy.deepcopy(trained), log, impacts.greenness, settings, 0, True, trained_ids)
        return CheckpointSearch(finetuner, evaluator, choice, KG)

    return make


def finish(search):
    while not search.finished:
        search.advance()
    return search


def test_the_choice_lies_at_the_edge_of_the_budget_and_can_be_replayed(make_search):
    search = finish(make_search(BUDGET))
    points, setting = pd.DataFrame(search.points), search.points[search.best]["setting"]
    assert search.best == choose(points, BUDGET) == len(points) - 3
    assert not within_budget(points, BUDGET)[search.best + 1]
    assert (np.diff(points["setting"]) > 0).all()
    assert setting % 4
    assert points["kg_change"][search.best] < -0.2

    replay = make_search(BUDGET).finetuner
    while replay.setting < setting:
        replay.advance(until=setting)
    torch.testing.assert_close(replay.model.weights(), search.best_weights, atol=0, rtol=0)


def test_a_target_is_only_just_reached(make_search):
    search = finish(make_search(TARGET))
    assert search.best == choose(pd.DataFrame(search.points), TARGET)
    assert -0.34 < search.points[search.best]["kg_change"] <= -0.3
    assert not search.finetuner.finished


def test_a_target_is_counted_on_purchases_by_default(make_search):
    search = finish(make_search(ChoiceSettings(target=0.1)))
    earlier, chosen = search.points[search.best - 1 : search.best + 1]
    assert chosen["bought_kg_change"] <= -0.1 < earlier["bought_kg_change"]


def test_with_nothing_in_the_budget_the_original_is_kept(make_search, trained):
    search = finish(make_search(ChoiceSettings(budget=0), learning_rate=100))
    assert search.best == 0
    torch.testing.assert_close(search.best_weights, trained.weights(), atol=0, rtol=0)


def test_a_search_that_is_resumed_at_every_point_ends_the_same(make_search):
    unbroken, search = finish(make_search(BUDGET)), make_search(BUDGET)
    while not search.finished:
        search.advance()
        stored = safetensors.torch.save(search.state())
        search = make_search(BUDGET)
        search.restore(safetensors.torch.load(stored))
    assert pd.DataFrame(search.points).equals(pd.DataFrame(unbroken.points))
    torch.testing.assert_close(search.best_weights, unbroken.best_weights, atol=0, rtol=0)


def test_the_papers_rule_keeps_the_most_accurate_checkpoint_and_ignores_the_budget(make_search):
    search = finish(make_search(ChoiceSettings(rule="ndcg", budget=0), checkpoints=4))
    points = pd.DataFrame(search.points)
    assert points["setting"].tolist() == [0, 4, 8, 12, 16]
    assert search.best == points["ndcg"][1:].idxmax()
