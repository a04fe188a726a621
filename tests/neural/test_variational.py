import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sklearn_repsim import Mixture, VariationalDivergence
from tests.cases import distance
from tests.sample_cases import BRIEF, KINDS, UNIT_SHIFT, shifted


def divergence(kind="tv", **options):
    return VariationalDivergence(kind, n_folds=2, random_state=0, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_shift_matches_its_closed_form(kind, rng):
    found = distance(divergence(kind), *shifted(rng, 8000, 4000, 5))
    assert found == pytest.approx(UNIT_SHIFT[kind], abs=0.07 if kind == "kl" else 0.03)


def test_kl_is_of_the_batch_from_the_reference(rng):
    wide, narrow = rng.normal(0, 2, (4000, 1)), rng.normal(0, 1, (4000, 1))
    expected = np.log(2) + 1 / 8 - 1 / 2  # and 0.81 the other way
    assert distance(divergence("kl"), wide, narrow) == pytest.approx(expected, abs=0.05)


def test_equal_distributions_are_near_0_in_many_dimensions(rng):
    assert distance(divergence("js"), *shifted(rng, 500, 500, 100, size=0)) < 0.01


def test_separated_samples_are_near_1_and_kl_warns(rng):
    samples = shifted(rng, 500, 500, 2, size=20)
    assert distance(divergence("js"), *samples) > 0.95
    with pytest.warns(UserWarning, match="samples are separated"):
        distance(divergence("kl"), *samples)


def test_each_row_gets_its_density_ratio(rng):
    X, Y = shifted(rng, 4000, 2000, 1)
    result = divergence().fit(X).compare(Y)
    for rows, ratio in (X, result.reference_ratio), (Y, result.batch_ratio):
        assert np.median(abs(np.log(ratio) - (rows[:, 0] - 0.5))) < 0.1


@pytest.mark.parametrize(
    ("conjugate", "truth"),
    [
        (lambda t: np.exp(t - 1), 0.125),  # KL
        (lambda t: np.where(t < 0, -1 - np.log(-t), np.inf), 0.125),  # reverse KL
        (lambda t: t + t**2 / 4, np.expm1(0.25)),  # Pearson's χ²
        (lambda t: np.where(abs(t) <= 0.5, t, np.inf), 2 * stats.norm.cdf(0.25) - 1),
    ],
)
def test_a_users_own_f_matches_its_closed_form(conjugate, truth, rng):
    found = distance(divergence(conjugate), *shifted(rng, 20_000, 20_000, 1, size=0.5))
    assert found == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (np.sin, "convex function"),
        (np.exp, r"f\(1\) = 0"),
        (float, "NumPy array"),
        (np.positive, "linear without end"),
    ],
)
def test_a_function_that_is_no_conjugate_is_refused(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        divergence(function).fit(np.eye(3))


def grouped(rng, n, shares, means):
    group = rng.choice(len(shares), n, p=shares)
    return pd.DataFrame({"group": group, "x": rng.normal(np.take(means, group))})


def true_tv(p, q, means):
    x = np.linspace(-10, 10, 2001)[:, None]
    return abs(p * stats.norm.pdf(x) - q * stats.norm.pdf(x - means)).sum() * 0.01 / 2


def test_the_hybrid_sees_shares_and_numbers_within_groups(rng):
    p, q, means = [0.5, 0.3, 0.2, 0], [0.3, 0.3, 0.3, 0.1], [1, -1, 0, 0]
    X, Y = grouped(rng, 6000, p, [0] * 4), grouped(rng, 3000, q, means)
    found = distance(divergence(categorical_columns=["group"]), X, Y)
    assert found == pytest.approx(true_tv(p, q, np.array(means)), abs=0.03)
    by_dtype = (frame.astype({"group": "category"}) for frame in (X, Y))
    assert distance(divergence(), *by_dtype) == found
    with pytest.warns(UserWarning, match="KL is infinite"):
        assert distance(divergence("kl", categorical_columns=[0]), X, Y) == np.inf


def test_many_rare_groups_add_no_divergence(rng):
    X, Y = (grouped(rng, n, [0.001] * 1000, [0] * 1000) for n in (2000, 1000))
    assert distance(divergence("kl", categorical_columns=[0]), X, Y) < 0.01


def test_true_group_weights_undo_stratified_sampling(rng):
    X, Y = (grouped(rng, 4000, [0.5, 0.5], means) for means in ([0, 0], [0, 2]))
    true = (Mixture.from_groups(f, f.group, {0: 0.8, 1: 0.2}) for f in (X, Y))
    found = distance(divergence(categorical_columns=[0]), *true)
    assert found == pytest.approx(0.2 * (2 * stats.norm.cdf(1) - 1), abs=0.03)


def test_too_few_rows_to_cross_fit_are_an_error(rng):
    metric = VariationalDivergence(**BRIEF)
    assert 0 <= distance(metric, *shifted(rng, 10, 10, 2)) <= 1
    with pytest.raises(ValueError, match="cross-fitting needs at least 10"):
        distance(metric, *shifted(rng, 100, 9, 2))
