import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from greentilt.grace.settings import GraceSettings
from greentilt.grace.shortlist import gumbel_noise, shortlists
from greentilt.grace.softrank import log_error_bound, soft_signals


def draw_scores(kind, count, seed):
    rng = np.random.default_rng(seed)
    scores = {
        "raw": rng.normal(size=count) * 2,
        "noisy": rng.normal(size=count) / count**0.5 + rng.gumbel(size=count),
        "flat": rng.normal(size=count) * 1e-3,
        "near-ties": rng.integers(6, size=count) + rng.random(count) * 1e-9,
        "plateau": np.r_[rng.random(12) + 0.2, rng.random(count - 12) * 1e-6],  # the tail is as heavy as it can be
    }[kind]
    return torch.tensor(scores, requires_grad=True), torch.from_numpy(rng.random(count))


def from_the_top(scores, values, items, top_n, tau):
    present = torch.ones(1, len(items), dtype=torch.bool)
    return soft_signals(scores[items][None], present, values[items][None, :, None], top_n, tau)[0, :, 0]


def errors(textbook, scores, values, items, top_n, tau):
    """The most by which any rank's signal, or the 1-norm of its gradient, differs from NeuralSort's."""
    differences = from_the_top(scores, values, items, top_n, tau) - textbook.neural_sort(scores, tau)[:top_n] @ values
    return max(max(each.abs().item(), textbook.gradient(each, [scores]).abs().sum().item()) for each in differences)


KINDS = st.sampled_from(["raw", "noisy", "flat", "near-ties", "plateau"])
TAUS = st.sampled_from([0.05, 0.9, 3.0, 30.0])


@given(KINDS, TAUS, st.integers(1, 12), st.integers(0, 100), st.integers(0, 99))
def test_any_cut_is_within_its_bound(textbook, kind, tau, top_n, further, seed):
    scores, values = draw_scores(kind, 120, seed)
    items = scores.argsort(descending=True)[: top_n + further]
    bound = log_error_bound(scores.detach()[items][None], 120, top_n, tau).exp().item()
    assert errors(textbook, scores, values, items, top_n, tau) <= bound + 1e-8


@pytest.mark.parametrize("kind", ["raw", "noisy", "flat", "near-ties", "plateau"])
@pytest.mark.parametrize(("tau", "top_n"), [(0.9, 10), (3.0, 1)])
def test_a_shortlist_gives_neural_sort_over_the_whole_catalog(textbook, kind, tau, top_n):
    scores, values = draw_scores(kind, 500, 0)
    ((_, listed),) = shortlists(scores.detach()[None], GraceSettings(tau=tau, top_n=top_n, tolerance=1e-6))
    items = torch.from_numpy(listed[0]).long()
    assert errors(textbook, scores, values, items[scores[items].argsort(descending=True)], top_n, tau) < 1e-6
    assert kind not in ("raw", "noisy") or len(items) < 150


def test_each_list_is_read_only_as_far_as_it_needs():
    scores = torch.stack([draw_scores(kind, 500, 0)[0].detach() for kind in ("flat", "noisy")])
    widths = {int(rows[0]): listed.shape[1] for rows, listed in shortlists(scores, GraceSettings(tau=0.9))}
    assert widths[1] < 100 < widths[0]


def test_a_low_temperature_gives_the_hard_ranking():
    scores, values = draw_scores("raw", 200, 0)
    items = scores.argsort(descending=True)
    torch.testing.assert_close(from_the_top(scores, values, items[:20], 10, 1e-5), values[items[:10]])


def test_each_row_of_the_noise_is_independent_gumbel():
    torch.manual_seed(0)
    noise = gumbel_noise(3, 20_000, torch.device("cpu")).numpy()
    assert scipy.stats.kstest(noise[1], scipy.stats.gumbel_r.cdf).pvalue > 0.01
    assert len(np.unique(noise[1])) > 19_900
    assert abs(np.corrcoef(noise[0], noise[1])[0, 1]) < 0.03
