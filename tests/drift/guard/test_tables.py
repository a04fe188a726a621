"""Tables as users really bring them, with either detector behind the guard."""

import warnings
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_repsim import GuardedEstimator, HistogramDriftDetector
from tests.drift.guard.shop import frozen_guard, orders, pipeline, quick_detector

DETECTORS = {
    "rows": quick_detector(),
    "histograms": HistogramDriftDetector(min_distance=0.2),
}
with_each_detector = pytest.mark.parametrize("detector", DETECTORS)


@cache
def guard_with(detector, task="binary"):
    return frozen_guard(task, detector=DETECTORS[detector])


@with_each_detector
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_broken_column_is_named_in_any_order_of_columns(detector, container):
    guard, (X, y) = guard_with(detector), orders(1500, 1)
    X = X.assign(price=np.nan, tax=0.0)
    result = guard.test(container(X[X.columns[::-1]]))
    assert (result.harmful, list(result.costs)) == (True, ["price", "tax"])
    assert result.score == pytest.approx(guard.score(X, y), abs=0.05)


@with_each_detector
def test_wrong_columns_and_types_are_refused_by_name(detector):
    guard, X = copy(guard_with(detector)).set_params(on_drift="raise"), orders(50, 1)[0]
    for name, batch in {
        "fee": X.drop(columns="fee"),
        "extra": X.assign(extra=1.0),
        "price": X.astype({"price": str}),
        "plan": X.assign(plan=1.5),
    }.items():
        for method in guard.test, guard.predict:
            with pytest.raises((TypeError, ValueError), match=name):
                method(batch)


@with_each_detector
def test_a_column_of_text_may_be_all_missing(detector):
    guard, (X, y) = guard_with(detector), orders(600, 1)
    result = guard.test(X.assign(plan=None))
    assert (result.harmful, list(result.costs)) == (True, ["plan"])
    # The encoder treats a missing plan as it does any that it does not know.
    assert result.score == pytest.approx(guard.score(X.assign(plan="?"), y), abs=0.05)
    # It refuses a column of floats, which is how pandas reads an empty one.
    result = guard.test(X.assign(plan=np.nan))
    assert (result.harmful, result.score, list(result.costs)) == (True, None, ["plan"])


@with_each_detector
def test_integers_and_a_constant_may_become_floats_with_gaps(detector):
    def in_cents(X):
        return X.assign(price=(100 * X["price"]).round().astype(int), fee=0)

    (X, y), (batch, labels) = orders(600, 0), orders(600, 1)
    guard = GuardedEstimator(
        pipeline(), detector=DETECTORS[detector], cv=2, random_state=0
    ).fit(in_cents(X), y)
    batch = in_cents(batch).assign(fee=batch["fee"])
    batch["price"] = batch["price"].where(batch.index % 2 == 0)
    result = guard.test(batch)
    assert (result.harmful, list(result.costs)) == (True, ["price", "fee"])
    assert result.score == pytest.approx(guard.score(batch, labels), abs=0.05)


@with_each_detector
def test_a_clock_that_the_model_ignores_does_no_harm(detector):
    def dated(X, start):
        return X.assign(day=pd.date_range(start, periods=len(X), freq="h"))

    (X, y), batch = orders(300, 0), dated(orders(200, 1)[0], "2025")
    guard = GuardedEstimator(pipeline(), detector=DETECTORS[detector], cv=2)
    result = guard.set_params(random_state=0).fit(dated(X, "2024"), y).test(batch)
    assert (result.drift, result.harmful, list(result.clocks)) == (
        False,
        False,
        ["day"],
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.asarray])
@pytest.mark.parametrize("columns", [[0], [0, 1]])
def test_only_a_clock_that_the_model_reads_is_in_doubt(columns, convert, rng):
    # With so few events, a surrogate of the model finds meaning in any column.
    X = pd.DataFrame({"amount": rng.normal(size=3500), "number": np.arange(3500.0)})
    y = rng.random(3500) < 1 / (1 + np.exp(4 - 2 * X["amount"]))
    model = make_pipeline(
        make_column_transformer(("passthrough", columns)), LogisticRegression()
    )
    guard = GuardedEstimator(model, cv=2, random_state=0).fit(
        convert(X[:3000]), y[:3000]
    )
    assert guard._test.ignored_clocks == ([] if 1 in columns else [1])
    if 1 not in columns:
        result = guard.test(convert(X[3000:].assign(amount=0.0)))
        assert list(result.costs) == list(result.drifted_columns) != []


def test_a_reference_in_time_order_widens_the_interval_as_its_periods_would(rng):
    (X, y), periods = orders(2400, 0), np.arange(2400) // 100
    X["noise"] += rng.normal(size=24)[periods]
    is_flipped = rng.random(2400) < rng.uniform(0, 0.3, 24)[periods]
    y = np.where(is_flipped, np.where(y == "yes", "no", "yes"), y)
    guard, widths = frozen_guard(n=200, detector=HistogramDriftDetector()), {}
    for rows, groups in (
        (X.index, periods),
        (X.index, None),
        (rng.permutation(2400), None),
    ):
        guard.fit(X.iloc[rows], y[rows], groups)
        widths[guard.calibration_] = np.ptp(guard.test(X[::3]).score_interval)
    assert widths["time order"] == pytest.approx(widths["groups"], rel=0.15)
    assert widths["time order"] > 2 * widths[None]


def test_histograms_are_calibrated_on_the_periods():
    periods = np.arange(1500) // 150
    guard = frozen_guard(detector=HistogramDriftDetector(), groups=periods)
    assert (len(guard.period_distances_), guard.bad_periods_) == (10, {})
    assert guard.test(orders(150, 1)[0].assign(plan="team")).harmful


def test_a_bad_period_does_not_make_its_fault_usual():
    (X, y), periods = orders(3000, 0), np.arange(3000) // 250
    X.loc[periods == 4, "price"] = np.nan
    with pytest.warns(UserWarning, match="price"):
        guard = frozen_guard(n=200).fit(X, y, groups=periods)
    assert list(guard.bad_periods_) == [4]
    assert guard.test(orders(250, 1)[0].assign(price=np.nan)).harmful


def test_global_state_stays_as_it_was():
    state, filters = np.random.get_state()[1].copy(), list(warnings.filters)  # noqa: NPY002
    guard = GuardedEstimator(pipeline(), detector=quick_detector(), cv=2)
    guard.fit(*orders(200, 0)).test(orders(100, 1)[0].assign(price=0.0))
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert warnings.filters == filters


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    task=st.sampled_from(["multiclass", "regression"]),
    n_rows=st.integers(3, 200),
    share=st.floats(0, 1),
    value=st.sampled_from([np.nan, 0.0, -999.0, 1e20]),
)
def test_the_figures_of_a_result_agree_with_its_verdict(task, n_rows, share, value):
    X = orders(n_rows, 1)[0]
    X.loc[: int(share * n_rows), "price"] = value
    result = guard_with("histograms", task).test(X)
    low, high = result.score_interval
    assert low <= result.score <= high <= 1
    assert not result.harmful or result.score < result.least_score
    assert list(result.costs.values()) == sorted(result.costs.values(), reverse=True)
    assert 0 <= result.prediction_distance <= 1
