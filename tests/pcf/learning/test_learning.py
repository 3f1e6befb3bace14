from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

from greentilt.data.footprints import KG_COLUMNS
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.learning import learner, process, trust
from greentilt.pcf.learning.newton import minimise
from greentilt.pcf.learning.products import LeftOut
from greentilt.pcf.library.load import read_types

FOODS = read_types().query("department == 'groceries'")


def catalog(products, size, seed, factor=6.0, noise=0.3):
    """Foods whose true footprints are `factor` times the library's."""
    random = np.random.default_rng(seed)
    foods = FOODS.iloc[random.integers(len(FOODS), size=size)]
    cooks = random.choice(["Ada", "Bo", "Cy", "Dee", "Eli", "Flo", "Gus", "Hal"], size)
    return products(
        [f"{cook} {name}" for cook, name in zip(cooks, foods["name"], strict=True)],
        category="Grocery",
        brand=cooks,
        kg_co2e=factor * foods["kg_co2e"].to_numpy() * random.lognormal(0, noise, size),
    )


def coverage(found, true):
    return np.mean((found["kg_low"] <= true) & (true <= found["kg_high"]))


@pytest.fixture(scope="module")
def measured(library_only, products):
    return library_only._as_measured(catalog(products, 40, seed=0))


def test_the_evidence_is_a_normal_density_with_the_right_gradient(measured):
    parts = process._kernel_matrices(measured, 0.0)
    residual = measured.log_kg - measured.prior_mean
    first = process.DEFAULT_LOG_VARIANCES
    second = first + np.random.default_rng(0).normal(size=len(first))

    def oracle(point):
        normal = stats.multivariate_normal(cov=np.einsum("k,kij->ij", np.exp(point), parts))
        return -normal.logpdf(residual) - stats.norm.logpdf(point, first, process.PARAMETER_SD).sum()

    (before, *_), (after, gradient, _) = (process.negative_log_evidence(x, parts, residual) for x in (first, second))
    assert after - before == pytest.approx(oracle(second) - oracle(first), abs=1e-3)
    np.testing.assert_allclose(gradient, approx_fprime(second, oracle, 1e-6), atol=1e-3)


def test_leaving_a_group_out_equals_conditioning_on_the_rest(measured):
    log_kg = measured.log_kg
    variances = np.exp(process.DEFAULT_LOG_VARIANCES)
    groups = np.where(np.arange(len(measured)) < 10, np.arange(len(measured)), measured.brand)  # ten are alone
    mean, sd = process.ResidualProcess(measured, variances).predict(measured, LeftOut(groups, groups))
    joint = np.einsum("k,kij->ij", variances, process._kernel_matrices(measured, measured.prior_mean.mean()))
    for row in range(len(measured)):
        rest = groups != groups[row]
        weights = np.linalg.solve(joint[np.ix_(rest, rest)], joint[rest, row])
        assert mean[row] == pytest.approx(
            measured.prior_mean[row] + weights @ (log_kg - measured.prior_mean)[rest], abs=1e-4
        )
        assert sd[row] ** 2 == pytest.approx(joint[row, row] - weights @ joint[rest, row], abs=1e-4)


def test_newton_steps_find_the_minimum_of_a_bowl_within_its_bounds():
    curvature, centre = np.array([[200.0, 100.0], [100.0, 200.0]]), np.array([5.0, 0.0])

    def bowl(point):
        return (point - centre) @ curvature @ (point - centre) / 2, curvature @ (point - centre), curvature

    np.testing.assert_allclose(minimise(bowl, np.zeros(2), -9, 9, max_step=2), [5, 0], atol=1e-9)
    np.testing.assert_allclose(minimise(bowl, np.zeros(2), -9, 3, max_step=2), [3, 1])


def test_many_copies_with_huge_errors_keep_the_covariance_invertible(measured):
    copies = measured.take(np.arange(600) % 3)
    copies = replace(copies, log_kg=copies.prior_mean + np.resize([20, -10, 5], 600))
    mean, _ = process.ResidualProcess(copies, process.fit_variances(copies)).predict(copies)
    np.testing.assert_allclose(mean, copies.log_kg, atol=0.01)


def test_the_gradient_of_trust_is_right(measured):
    log_kg = measured.log_kg
    rows = np.random.default_rng(0).integers(-1, len(measured), (len(measured), 4))
    around = trust.neighbourhood(measured, measured, rows, log_kg + 0.3, np.full(len(rows), 0.7))

    def oracle(point):
        mixture = trust.trusted_mixture(point, around)
        density = (mixture.weight * stats.norm.pdf(log_kg[:, None], mixture.mean, mixture.sd)).sum(axis=1)
        return -np.log(density).sum() - stats.norm.logpdf(point, trust.DEFAULT_TRUST, trust.PARAMETER_SD).sum()

    point = trust.DEFAULT_TRUST + 0.1 * np.random.default_rng(1).normal(size=len(trust.DEFAULT_TRUST))
    _, gradient, _ = trust.negative_log_posterior(point, around, log_kg)
    np.testing.assert_allclose(gradient, approx_fprime(point, oracle, 1e-7), atol=1e-3)


def test_a_catalog_learns_its_own_scale_with_honest_intervals(library_only, sentence_encoder, products, pooled):
    items = pooled(catalog(products, 600, seed=1))
    noise = np.random.default_rng(0).lognormal(0, 0.3, len(items))
    items["kg_co2e"] = 6 * library_only.estimate(items)["kg_co2e"] * noise
    estimator = CalibratedEstimator(sentence_encoder, items[:200].assign(own=True))
    hidden = items[200:].reset_index(drop=True)
    found = estimator.estimate(hidden)
    error = np.median(np.abs(np.log(found["kg_co2e"] / hidden["kg_co2e"])))
    assert error < 0.3  # it is about 1.8 before learning
    assert 0.7 <= coverage(found, hidden["kg_co2e"]) <= 0.9
    assert (found["source"] == "learnt").mean() > 0.97
    alone = estimator.estimate(hidden.iloc[[7]])
    np.testing.assert_allclose(alone[KG_COLUMNS], found.loc[[7], KG_COLUMNS], rtol=1e-3)


def test_titles_that_say_nothing_true_are_not_believed(sentence_encoder, products):
    rows = catalog(products, 700, seed=3)
    rows["kg_co2e"] = np.random.default_rng(0).permutation(rows["kg_co2e"])
    found = CalibratedEstimator(sentence_encoder, rows[:300].assign(own=True)).estimate(rows[300:])
    assert np.log(found["kg_expected"]).std() < 0.25 * np.log(rows["kg_co2e"]).std()
    assert 0.7 <= coverage(found, rows["kg_co2e"][300:].to_numpy()) <= 0.9


def test_three_references_move_their_near_duplicates_and_nothing_else(library_only, sentence_encoder, products):
    titles = ["Acme Orbit 300 office chair, black", "Refined sugar", "Zorblax"]
    reference = products(titles, kg_co2e=[300.0, 600.0, 77.0], category="Plant", own=False)
    items = products(["Acme Orbit 300 office chair, grey", "zorblax", "Coffee mug", "Brown cane sugar 1 kg", ""])
    found = CalibratedEstimator(sentence_encoder, reference).estimate(items)
    np.testing.assert_allclose(found["kg_co2e"][:2], [300, 77], rtol=0.2)
    assert "Acme Orbit 300" in found["evidence"][0]
    np.testing.assert_allclose(found[KG_COLUMNS][2:], library_only.estimate(items)[KG_COLUMNS][2:], rtol=1e-3)


def test_odd_references_of_both_kinds_give_sound_numbers(sentence_encoder, products):
    reference = products(["", "Mug", "Mug", "Mug"], kg_co2e=[1e-300, 1e300, 2.0, 2.0], own=[False, True, True, True])
    numbers = CalibratedEstimator(sentence_encoder, reference).estimate(products(["", "Mug", "Sofa"]))[KG_COLUMNS]
    assert (np.isfinite(numbers) & (numbers > 0)).all(axis=None)


def test_a_large_reference_is_sampled_and_indexed_and_still_finds_duplicates(sentence_encoder, products, monkeypatch):
    monkeypatch.setattr(learner, "MAX_EXACT_SEARCH_ROWS", 100)
    monkeypatch.setattr(process, "MAX_ROWS", 100)
    monkeypatch.setattr(process, "MAX_FIT_ROWS", 100)
    reference = catalog(products, 2500, seed=4, noise=1.0).drop_duplicates("title").assign(own=False)
    found = CalibratedEstimator(sentence_encoder, reference).estimate(reference[:200])
    assert np.median(np.abs(np.log(found["kg_co2e"] / reference["kg_co2e"].to_numpy()[:200]))) < 0.1
