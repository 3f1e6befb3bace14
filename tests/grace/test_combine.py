import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim.adam import adam

from greentilt.grace.combine import gradnorm, mgda, project
from greentilt.grace.descent import Descent
from greentilt.grace.settings import GraceSettings

SEEDS, SCALES = st.integers(0, 999), st.sampled_from([0.01, 1.0, 100.0])


def pair(seed, scale=1.0):
    accuracy, green = torch.from_numpy(np.random.default_rng(seed).normal(size=(2, 8)))
    return accuracy, scale * green


@given(SEEDS, SCALES, st.floats(0, 1))
def test_the_green_part_is_orthogonal_and_capped(seed, scale, alpha):
    accuracy, green = pair(seed, scale)
    added = project(accuracy, green, alpha) - accuracy
    residual = green - accuracy * torch.linalg.lstsq(accuracy[:, None], green[:, None]).solution[0]
    assert abs(added @ accuracy) < 1e-7
    length = min(residual.norm(), alpha * accuracy.norm())
    torch.testing.assert_close(added, residual / residual.norm() * length, atol=1e-6, rtol=0)


def test_alpha_0_gives_the_accuracy_gradient():
    accuracy, green = pair(0)
    assert project(accuracy, green, 0).equal(accuracy)


@given(SEEDS, SCALES)
def test_mgda_is_the_shortest_mix(seed, scale):
    accuracy, green = pair(seed, scale)
    shares = torch.linspace(0, 1, 2001, dtype=torch.float64)[:, None]
    mixed = mgda(accuracy, green)
    assert mixed.norm() <= (shares * accuracy + (1 - shares) * green).norm(dim=1).min() + 1e-12
    assert min(mixed @ accuracy, mixed @ green) >= mixed @ mixed - 1e-9
    assert torch.linalg.lstsq(torch.stack([accuracy, green], 1), mixed[:, None]).solution.sum() == pytest.approx(1)


def test_gradnorm_leaves_its_own_loss_at_0():
    accuracy, green = torch.tensor([3.0, 0.0]), torch.tensor([0.0, 0.5])
    assert gradnorm(accuracy, green, torch.ones(2)).tolist() == pytest.approx([6 / 7, 6 / 7])  # weights 2/7 and 12/7
    lengths = gradnorm(accuracy, green, torch.tensor([1.0, 0.25]))
    assert lengths[0] / lengths[1] == pytest.approx(4**1.5)
    assert lengths[0] / 3 + lengths[1] / 0.5 == pytest.approx(2)


def test_no_gradient_gives_no_step():
    zero = torch.zeros(3)
    for update in (project(zero, zero, 1), mgda(zero, zero), gradnorm(zero, zero, torch.zeros(2))):
        descent = Descent(torch.ones(3), GraceSettings())
        descent.step(update, 1)
        assert descent.average.tolist() == [1, 1, 1]


@pytest.mark.parametrize(("name", "peer"), [("adam", adam), ("sgd", None)])
def test_undamped_steps_are_those_of_torch(name, peer):
    weights = torch.full((8,), 2.0, dtype=torch.float64)
    descent = Descent(weights.clone(), GraceSettings(optimizer=name, learning_rate=0.1, damping=0, averaging=0))
    state = [torch.zeros_like(weights)], [torch.zeros_like(weights)], [], [torch.zeros(())]
    for number, gradient in enumerate([*pair(0), *pair(1)], 1):
        descent.step(gradient, number)
        if peer:
            options = {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0, "eps": 0, "maximize": False}
            peer([weights], [gradient], *state, lr=0.1 * 2, **options)
        else:
            weights -= 0.1 * gradient
    torch.testing.assert_close(descent.average, weights)


def test_damping_ignores_weights_without_a_gradient():
    short, long = (Descent(torch.ones(size, dtype=torch.float64), GraceSettings()) for size in (8, 800))
    short.step(pair(0)[0], 1)
    long.step(torch.cat([pair(0)[0], torch.zeros(792)]), 1)
    torch.testing.assert_close(long.weights[:8], short.weights)
