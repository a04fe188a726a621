"""The kernel and transport distances, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

from sklearn_repsim import (
    EnergyDistance,
    MaximumMeanDiscrepancy,
    SlicedWassersteinDistance,
    WassersteinDistance,
)
from tests.cases import distance, over, peak_bytes, rotated
from tests.sample_cases import EARTH_MOVER, ENERGY, MMD, TRANSPORT, shifted


def kernel_gap(kernel, X, Y, debiased):
    def within(rows):
        values = kernel(cdist(rows, rows))
        return (
            values[~np.eye(len(rows), dtype=bool)].mean() if debiased else values.mean()
        )

    return within(X) + within(Y) - 2 * kernel(cdist(X, Y)).mean()


@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize("gamma", [None, 0.7])
def test_mmd_matches_its_definition(debiased, gamma, rng):
    X, Y = shifted(rng, 700, 300, 4)
    used = gamma or 0.5 / np.median(pdist(np.vstack([X, Y])) ** 2)
    expected = kernel_gap(lambda d: np.exp(-used * d**2), X, Y, debiased)
    metric = MaximumMeanDiscrepancy(gamma, debiased=debiased)
    assert distance(metric, X, Y) == pytest.approx(expected**0.5, rel=1e-9)
    assert distance(metric.set_params(squared=True), X, Y) == pytest.approx(expected)


@pytest.mark.parametrize("debiased", [False, True])
def test_energy_matches_its_definition(debiased, rng):
    X, Y = shifted(rng, 700, 300, 4)
    found = distance(EnergyDistance(True, debiased=debiased), X, Y)
    assert found == pytest.approx(kernel_gap(np.negative, X, Y, debiased), rel=1e-9)


def test_one_column_matches_scipy(rng):
    X, Y = rng.poisson(3, (300, 1)), rng.normal(4, 2, (77, 1))
    earth_mover = pytest.approx(stats.wasserstein_distance(X[:, 0], Y[:, 0]))
    assert distance(WassersteinDistance(), X, Y) == earth_mover
    assert distance(SlicedWassersteinDistance(), X, Y) == earth_mover
    energy = stats.energy_distance(X[:, 0], Y[:, 0])
    assert distance(EnergyDistance(), X, Y) == pytest.approx(energy)


@pytest.mark.parametrize(("cost", "name"), [("euclidean",) * 2, ("l1", "cityblock")])
def test_transport_is_the_best_assignment(cost, name, rng):
    X, Y = shifted(rng, 80, 40, 3)
    costs = cdist(X, np.vstack([Y, Y]), name)
    expected = costs[linear_sum_assignment(costs)].mean()
    assert distance(WassersteinDistance(cost), X, Y) == pytest.approx(expected)


def test_a_sliced_shift_is_its_mean_projection(rng):
    X = rng.standard_normal((50, 3))  # in 3 dimensions, projections are uniform
    metric = SlicedWassersteinDistance(5000, random_state=0)
    assert distance(metric, X, X + np.array([0, 6, 8])) == pytest.approx(5, rel=0.03)


@over([MaximumMeanDiscrepancy(0.3), ENERGY, *TRANSPORT])
@given(st.integers(0, 2**32), st.lists(st.integers(1, 20), min_size=3, max_size=3))
def test_the_axioms_of_a_metric_hold(metric, seed, sizes):
    rng = np.random.default_rng(seed)
    a, b, c = (rng.normal(rng.normal(), size=(n, 2)) for n in sizes)
    assert distance(metric, a, rng.permutation(a)) == pytest.approx(0, abs=1e-12)
    assert distance(metric, a, b) == pytest.approx(distance(metric, b, a))
    assert (
        distance(metric, a, c) <= distance(metric, a, b) + distance(metric, b, c) + 1e-9
    )


@over([ENERGY, MMD, EARTH_MOVER])
def test_rotation_leaves_the_distance_unchanged(metric, rng):
    X, Y = shifted(rng, 30, 30, 4)
    turned = np.split(rotated(rng, np.vstack([X, Y])), 2)
    assert distance(metric, *turned) == pytest.approx(distance(metric, X, Y))


@over([ENERGY, MMD])
def test_the_kernel_matrix_is_never_held(metric, rng):
    X, Y = shifted(rng, 3500, 3500, 2)
    assert peak_bytes(lambda: distance(metric, X, Y)) < 8 * 7000**2 / 4


@pytest.mark.filterwarnings("ignore:numItermax")
def test_an_iteration_limit_is_an_error(rng):
    with pytest.raises(ValueError, match="Raise max_iter"):
        distance(WassersteinDistance(max_iter=3), *shifted(rng, 50, 50, 2))


def test_transport_past_the_limit_is_refused_at_once():
    rows = np.zeros((20_000, 2))
    with pytest.raises(ValueError, match=r"16 GB.*SlicedWassersteinDistance"):
        distance(WassersteinDistance(), rows, rows)


def test_relabellings_that_share_tiles_give_each_its_own_statistic(rng):
    X, Y = rng.normal(size=(1100, 2)), rng.normal(size=(300, 2))
    metric = EnergyDistance(squared=True).fit(X)
    pool, _ = metric._pool_with(Y)
    rows = np.vstack([X, Y])
    labels = np.array([pool.is_batch, *(rng.permutation(pool.is_batch) for _ in "abc")])
    found = metric._test_statistic(pool, rng)(labels)
    expected = np.array(
        [
            2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean()
            for a, b in ((rows[~side], rows[side]) for side in labels.astype(bool))
        ]
    )
    np.testing.assert_allclose(found / found[0], expected / expected[0], rtol=1e-6)
