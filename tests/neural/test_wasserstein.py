import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sklearn_repsim import CriticNet, NeuralWassersteinDistance, WassersteinDistance
from sklearn_repsim.neural._lipschitz_critic import EuclideanCritic, L1Critic
from tests.cases import distance
from tests.sample_cases import shifted

COSTS = pytest.mark.parametrize(("cost", "order"), [("euclidean", 2), ("l1", 1)])


def earth_mover(cost="euclidean", **options):
    return NeuralWassersteinDistance(cost, n_folds=2, random_state=0, **options)


def steepest(module, order, rows):
    """The largest slope between pairs of rows, near and far."""
    module, rows = module.double().eval(), torch.as_tensor(rows)
    values = module(rows.requires_grad_())
    [gradient] = torch.autograd.grad(values.sum(), rows)
    far = abs(values - values.roll(1)) / (rows - rows.roll(1, 0)).norm(order, dim=1)
    near = gradient.norm(2 if order == 2 else np.inf, dim=1)
    return torch.cat([far, near]).max().item()


@COSTS
def test_a_shift_is_its_length_in_the_units_of_the_data(cost, order, rng):
    X, Y = shifted(rng, 3000, 3000, 2, size=0)
    found = distance(earth_mover(cost), 10 * X, 10 * Y + [30, -40])
    assert found == pytest.approx(np.linalg.norm([30, 40], order), rel=0.03)


@COSTS
def test_a_change_of_spread_is_found_in_many_dimensions(cost, order, rng):
    X, Y = shifted(rng, 3000, 3000, 30, size=0)
    mean_norm = stats.chi(30).mean() if order == 2 else 30 * stats.chi(1).mean()
    assert distance(earth_mover(cost), X, 1.5 * Y) == pytest.approx(
        mean_norm / 2, rel=0.05
    )


@COSTS
def test_a_change_of_dependence_is_near_exact_transport(cost, order, rng):
    X, Y = shifted(rng, 1500, 1500, 2, size=0)
    Y[:, 1] = Y[:, 0]
    result = earth_mover(cost).fit(X).compare(Y)
    exact = distance(WassersteinDistance(cost), X, Y)
    assert 0.85 * exact < result.distance < 1.02 * exact
    gap = result.batch_values.mean() - result.reference_values.mean()
    assert gap == pytest.approx(result.distance)
    for net in result.nets:
        assert 0.9 < steepest(net.module_, order, 3 * X) <= 1 + 1e-6


@pytest.mark.parametrize(("critic", "order"), [(EuclideanCritic, 2), (L1Critic, 1)])
@given(st.integers(0, 2**31), st.integers(1, 12), st.integers(1, 3))
def test_any_weights_keep_the_lipschitz_bound(critic, order, seed, width, depth):
    rng = np.random.default_rng(seed)
    module, rows = critic(5, width, depth), rng.standard_normal((200, 5))
    with torch.no_grad():
        for weight in module.parameters():
            weight.copy_(torch.tensor(rng.normal(size=weight.shape)))
        module(torch.tensor(rows).float())
        getattr(module, "choice", torch.tensor(0)).fill_(seed % 4)
    assert steepest(module, order, rows) <= 1 + 1e-9


def test_equal_distributions_are_near_0_where_exact_transport_is_not(rng):
    samples = shifted(rng, 1000, 1000, 30, size=0)
    assert distance(earth_mover(), *samples) < 0.15
    assert distance(WassersteinDistance(), *samples) > 5


def test_a_module_that_is_too_steep_is_scaled_back(rng):
    net = CriticNet(torch.nn.Linear, module__in_features=2, module__out_features=1)
    with pytest.warns(UserWarning, match="not 1-Lipschitz|still improving"):
        found = distance(earth_mover(net=net), *shifted(rng, 1000, 1000, 2, size=5))
    assert found == pytest.approx(5, rel=0.05)
