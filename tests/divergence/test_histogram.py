import numpy as np
import pandas as pd
import pytest

from sklearn_repsim import HistogramDivergence, count_divergence
from tests.cases import distance, peak_bytes
from tests.sample_cases import KINDS, UNIT_SHIFT, shifted


@pytest.mark.parametrize("kind", KINDS)
def test_given_edges_match_numpy(kind, rng):
    X, Y, edges = rng.random((900, 2)), rng.beta(2, 3, (500, 2)), np.linspace(0, 1, 5)
    p, q = (np.histogramdd(rows, [edges] * 2)[0] for rows in (X, Y))
    found = distance(HistogramDivergence(kind, bins=edges), X, Y)
    assert found == pytest.approx(count_divergence(p, q, kind=kind))


@pytest.mark.parametrize("kind", KINDS)
def test_default_bins_find_a_shift(kind, rng):
    found = distance(
        HistogramDivergence(kind, smoothing=0.5), *shifted(rng, 40_000, 9000, 1)
    )
    assert found == pytest.approx(UNIT_SHIFT[kind], abs=0.03)


def test_only_the_joint_form_sees_dependence():
    X, Y = [[0, 0], [1, 1]] * 20, [[0, 1], [1, 0]] * 20
    assert distance(HistogramDivergence(), X, Y) == 1
    assert distance(HistogramDivergence(combine="max"), X, Y) == 0


def test_columns_are_combined_by_mean_or_max():
    X = pd.DataFrame({"a": list("xxyy"), "b": list("xxxx")})
    Y = pd.DataFrame({"b": list("xxxz"), "a": list("yyyy")})
    assert HistogramDivergence().fit(X).column_distances(Y) == {"a": 0.5, "b": 0.25}
    assert distance(HistogramDivergence(combine="mean"), X, Y) == 0.375
    assert distance(HistogramDivergence(combine="max"), X, Y) == 0.5


def test_values_beyond_the_reference_have_bins_of_their_own():
    X = np.linspace(0, 1, 100)[:, None]
    assert distance(HistogramDivergence(bins=1), X, [[-1], [0], [1], [np.inf]]) == 0.5


def test_declared_categories_are_not_binned():
    X, Y = np.arange(0, 200, 2)[:, None], np.arange(1, 198, 2)[:, None]
    assert distance(HistogramDivergence(), X, Y) < 0.05
    assert distance(
        HistogramDivergence(categorical_columns=[0]), X, Y
    ) == pytest.approx(1)


def test_bins_may_differ_by_column(rng):
    X, Y = (pd.DataFrame(rng.random((50, 2)), columns=["a", "b"]) for _ in "XY")
    metric = HistogramDivergence(bins={"a": [0, 1], "b": [0, 0.5, 1]}).fit(X)
    gap = abs((X.b < 0.5).mean() - (Y.b < 0.5).mean())
    assert metric.column_distances(Y) == pytest.approx({"a": 0, "b": gap})


def test_kl_is_infinite_on_a_new_category_unless_smoothed():
    X, Y = [["a"]] * 3, [["a"], ["b"]]
    with pytest.warns(UserWarning, match="KL is infinite"):
        assert distance(HistogramDivergence("kl"), X, Y) == np.inf
    expected = (np.log(0.5 / 0.8) + np.log(0.5 / 0.2)) / 2
    assert distance(HistogramDivergence("kl", smoothing=1), X, Y) == pytest.approx(
        expected
    )


def test_only_the_cells_that_occur_are_stored(rng):
    X, Y = shifted(rng, 500, 500, 80)
    with pytest.warns(UserWarning, match="fall in 1000 cells"):
        peak = peak_bytes(lambda: distance(HistogramDivergence(bins=10), X, Y))
    assert peak < 10 * X.nbytes + 2**20


@pytest.mark.parametrize(
    "bad",
    [
        {"kind": "chi2"},
        {"bins": 0},
        {"bins": [1, 0]},
        {"bins": {"z": 3}},
        {"bins": {0: 3}, "categorical_columns": [0]},
        {"combine": "sum"},
        {"smoothing": -1},
        {"categorical_columns": ["z"]},
        {"categorical_columns": [True]},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        HistogramDivergence(**bad).fit(np.eye(3))
