from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from greentilt.data.log import Queries, Ragged
from greentilt.grace import losses as losses_module
from greentilt.grace.gradients import tuned_parameters
from greentilt.grace.losses import ACCURACY, GREEN, Losses
from greentilt.grace.settings import GraceSettings
from greentilt.grace.shortlist import gumbel_noise

pytestmark = pytest.mark.filterwarnings("ignore:.*[sS]parse")
RAW = {"preset": "paper", "scores": "raw", "noise": 0}


class Case:
    """A float64 model and one batch, with what the textbook needs of them."""

    def __init__(self, planted, textbook, greenness_of, name, log=None, rankable=None, mask_seen=True, **settings):
        self.log = log = log or planted.random_log(n_users=12, n_items=130)
        self.textbook, self.greenness = textbook, greenness_of(log)
        self.settings = GraceSettings(**settings | {"tolerance": 1e-8})
        self.model = planted.scramble(planted.make_model(name, log), 0.5)
        self.model = self.model.double() if name != "NGCF" else self.model
        self.batch = batch = replace(self.model.batches(log, 14, np.random.default_rng(0))[0], mask_seen=mask_seen)
        rankable = np.ones(log.n_items, bool) if rankable is None else rankable
        self.parameters = tuned_parameters(self.model, log, batch, self.settings.tuned == "items")
        self.losses = Losses(self.model, self.parameters, log, self.greenness, self.settings, rankable)

        events = Ragged.from_spans(np.arange(len(log.items)), batch.first, batch.end)
        users, self.targets = batch.users[events.rows], log.items[events.items]
        self.shown = np.tile(rankable, (len(users), 1))
        for row, (user, place) in enumerate(zip(users, events.items, strict=True)):
            seen = log.items[log.offsets[user] : place if self.model.sequential else log.train_end[user]]
            if mask_seen:
                self.shown[row, seen[seen != log.items[place]] if self.settings.anchor == "events" else seen] = False
        self.queries = Queries(users, events.items, Ragged(np.arange(len(users) + 1), self.targets))

    def ours(self, draws=None, slack=0.0):
        torch.manual_seed(0)
        return self.losses.of(self.batch, np.zeros(len(self.targets)) if draws is None else draws, slack)

    def scores(self):
        return self.model.scores(self.log, self.queries).double()

    def assert_matches_textbook(self, tolerance=1e-6):
        values, gradients = self.ours()
        torch.manual_seed(0)
        noise = gumbel_noise(*self.shown.shape, torch.device("cpu")).double()
        expected = self.textbook.summed_losses(
            self.scores(), self.shown, self.targets, self.greenness, noise, self.settings
        )
        for loss in (ACCURACY, GREEN):
            wanted = self.textbook.gradient(expected[loss], self.parameters)
            assert values[loss].item() == pytest.approx(expected[loss].item(), abs=tolerance)
            assert wanted.norm() > 1e-5
            assert (gradients[loss] - wanted).norm() < tolerance * wanted.norm()


@pytest.fixture
def make_case(planted, textbook, greenness_of):
    return partial(Case, planted, textbook, greenness_of)


@pytest.fixture
def short_histories(planted):
    """Within the window, so that a query reads what the training example does."""
    return planted.random_log(n_users=12, n_items=130, longest=10)


@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf", "sasrec", "fdsa", "fearec", "grape", "GRU4Rec", "NGCF"])
@pytest.mark.parametrize("settings", [{"preset": "paper", "top_n": 12}, RAW], ids=["paper", "raw"])
def test_values_and_gradients_are_those_of_dense_neural_sort(make_case, short_histories, name, settings):
    make_case(name, short_histories, **settings).assert_matches_textbook(1e-3 if name == "NGCF" else 1e-6)


@pytest.mark.parametrize("settings", [{"noise": 0}, {"scores": "raw"}, RAW | {"top_n": 50, "tau": 5}])
def test_other_scalings_match_too(make_case, settings):
    make_case("bpr", **{"preset": "paper"} | settings).assert_matches_textbook()


def test_near_ties_match(make_case):
    case = make_case("bpr", **RAW)
    table = case.model.net.item_embedding.weight.data
    table[1:] = table[1:11].repeat(13, 1) + 1e-9 * table[1:]
    case.assert_matches_textbook()


def test_lists_shorter_than_top_n_match(planted, make_case):
    make_case(
        "sasrec", planted.make_log([[0, 1, 2, 3], [3, 2, 1, 4], [4, 0, 2]], held_out=0), **RAW
    ).assert_matches_textbook()


def test_unknown_items_stay_out_and_seen_ones_may_stay_in(make_case):
    make_case("bpr", rankable=np.arange(130) % 3 > 0, mask_seen=False, **RAW).assert_matches_textbook()


def test_the_size_of_the_pieces_changes_nothing(make_case, short_histories, monkeypatch):
    monkeypatch.setattr(losses_module, "_MOST_ROWS", 5)
    monkeypatch.setattr(losses_module, "_ENTRIES_AT_ONCE", 15_000)
    for name in ("sasrec", "neumf"):
        make_case(name, short_histories, preset="paper", noise=0).assert_matches_textbook()


def test_the_backward_pass_holds_nothing_of_queries_by_items(planted, make_case):
    case, shapes = make_case("bpr", planted.random_log(n_users=12, n_items=3000), preset="paper"), []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: shapes.append(saved.shape) or saved, lambda x: x):
        case.ours()
    assert shapes
    assert all(3000 not in shape or len(case.targets) not in shape for shape in shapes)


def test_the_distilled_anchor_is_cross_entropy_to_the_original_and_its_slack_is_unbiased(planted, textbook, make_case):
    case = make_case("bpr", planted.random_log(n_users=12, n_items=30), tuned="all")
    hidden = torch.from_numpy(~case.shown)
    probabilities = case.scores().detach().masked_fill(hidden, -torch.inf).softmax(1)
    assert case.ours()[1][ACCURACY].norm() < 1e-5
    planted.scramble(case.model)
    expected = -(probabilities * case.scores().masked_fill(hidden, -1e9).log_softmax(1)).sum()
    wanted = textbook.gradient(expected, case.parameters)
    values, gradients = case.ours()
    assert values[ACCURACY].item() == pytest.approx(expected.item(), rel=1e-5)
    assert (gradients[ACCURACY] - wanted).norm() < 1e-5 * wanted.norm()

    drawn = [case.ours(np.full(len(hidden), (draw + 0.5) / 100), 1.0)[1][ACCURACY] for draw in range(100)]
    assert (torch.stack(drawn).mean(0) - wanted).norm() < 0.05 * (drawn[0] - wanted).norm()


def test_the_backbone_anchor_is_its_training_loss(textbook, make_case):
    case = make_case("sasrec", preset="paper", anchor="backbone")
    wanted = textbook.gradient(case.model.loss(case.log, case.batch) * len(case.targets), case.parameters)
    torch.testing.assert_close(case.ours()[1][ACCURACY], wanted)


def test_the_hard_green_score_has_a_value_and_no_gradient(make_case):
    case = make_case("bpr", **RAW, green="hard")
    values, gradients = case.ours()
    top = case.scores().masked_fill(torch.from_numpy(~case.shown), -torch.inf).topk(10).indices
    assert values[GREEN].item() == pytest.approx(-case.greenness[top].mean(1).sum())
    assert not gradients[GREEN].any()
