"""A guard without its model, and a batch segment by segment."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_absolute_error

from sklearn_repsim import (
    GuardedEstimator,
    HistogramDriftDetector,
    LoggedClassifier,
    LoggedRegressor,
)
from tests.drift.guard.shop import frozen_guard, orders

COUNTS = HistogramDriftDetector(min_distance=0.2)
STAND_INS = {
    "binary": LoggedClassifier("said", probability="yes"),
    "multiclass": LoggedClassifier(
        "said", probability={x: x for x in ("low", "mid", "high")}
    ),
    "regression": LoggedRegressor("said"),
}


@cache
def guard_of(task="binary", scoring=None):
    return frozen_guard(task, scoring=scoring, detector=COUNTS)


def log_of(X, task="binary"):
    model = guard_of(task).estimator_
    log = X.assign(said=model.predict(X))
    if task != "regression":
        log[model.classes_.tolist()] = model.predict_proba(X)
    return log.drop(columns="no", errors="ignore")


@cache
def logged_guard(task="binary"):
    X, y = orders(1500, 101, task)
    guard = GuardedEstimator(STAND_INS[task], detector=COUNTS, random_state=0)
    return guard.fit(log_of(X, task), y)


@pytest.mark.parametrize("task", STAND_INS)
def test_a_log_gives_what_the_model_would(task):
    X = orders(400, 1, task)[0].assign(price=1.0, tax=np.nan)
    expected, found = guard_of(task).test(X), logged_guard(task).test(log_of(X, task))
    assert (found.harmful, found.drifted_columns) == (True, ["price", "tax"])
    assert found.reference_score == pytest.approx(expected.reference_score)
    assert found.score_interval == pytest.approx(expected.score_interval, abs=0.01)
    assert found.costs == pytest.approx(expected.costs, abs=0.01)
    assert logged_guard(task).test(pl.from_pandas(log_of(X, task))) == found


def test_outputs_that_do_not_belong_to_their_rows_are_not_cleared():
    log = log_of(orders(400, 1)[0])
    assert logged_guard().test(log).harmful is False
    shifted = log.assign(said=np.roll(log["said"], 1), yes=np.roll(log["yes"], 1))
    assert logged_guard().test(shifted).verdict == "unclear"
    assert logged_guard().test(log.assign(yes=np.nan)).harmful is True


def test_a_log_may_lack_probabilities_or_features_and_have_excluded_columns():
    X, y = orders(600, 0)
    log = log_of(X).drop(columns="yes")
    detector = clone(COUNTS).set_params(exclude_columns=["fee"])
    guard = GuardedEstimator(LoggedClassifier("said"), detector=detector).fit(log, y)
    assert {one.name for one in guard.test(log).columns} == set(X) - {"fee"}
    assert guard.test(log_of(X.assign(price=9.0)).drop(columns="yes")).harmful
    guard.set_params(detector=COUNTS).fit(log[["said"]], y)
    assert guard.test(log[["said"]].assign(said="no")).harmful


@pytest.mark.parametrize(
    ("stand_in", "message"),
    [
        (LoggedClassifier("answer"), "no column of X"),
        (LoggedClassifier("plan"), "one of the classes"),
        (LoggedClassifier("said", probability="price"), "from 0 to 1"),
        (LoggedClassifier("said", probability="no"), "Give the column of 'yes'"),
        (LoggedClassifier("said", probability={"yes": "yes"}), "no column for 'no'"),
        (LoggedRegressor("plan"), "must hold numbers"),
    ],
)
def test_the_wrong_columns_of_a_log_are_refused(stand_in, message):
    X, y = orders(100, 0)
    with pytest.raises((TypeError, ValueError), match=message):
        stand_in.fit(log_of(X).eval("no = 1 - yes"), y)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_fault_in_one_segment_is_found_there(convert):
    guard, (X, y) = guard_of(), orders(1500, 1)
    X.loc[X["plan"] == "paid", "price"] = np.nan
    table = guard.score_segments(convert(X), "plan")
    assert type(table) is type(convert(X))
    assert (table["segment"][0], list(table["harmful"])) == (
        "paid",
        [True, False, False],
    )
    reference, labels = orders(1500, 101)
    for i, plan in enumerate(table["segment"]):
        ours, theirs = reference["plan"] == plan, X["plan"] == plan
        assert table["n_rows"][i] == theirs.sum()
        assert table["reference_score"][i] == guard.score(reference[ours], labels[ours])
        assert table["low"][i] < guard.score(X[theirs], y[theirs]) < table["high"][i]


def test_labels_give_each_segment_its_own_score():
    guard = guard_of("regression", "neg_mean_absolute_error")
    X, y = orders(900, 1, "regression")
    y = pd.Series(y + 2 * (X["plan"] == "team"))
    table = guard.score_segments(X, "plan", y).set_index("segment")
    for plan, rows in X.groupby("plan"):
        error = mean_absolute_error(y[rows.index], guard.estimator_.predict(rows))
        assert table["score"][plan] == pytest.approx(-error)
    assert list(table["harmful"]) == [True, False, False]
    some = guard.score_segments(X, "plan", y[:150]).set_index("segment")
    assert (some.index[0], some["harmful"]["team"]) == ("team", True)
    assert some["low"]["team"] < table["score"]["team"] < some["high"]["team"]


def test_a_segment_shows_the_score_that_decides():
    guard, (X, y) = frozen_guard(scoring=["accuracy", "neg_log_loss"]), orders(3000, 1)
    # Wrong labels where the model is surest cost little accuracy, and much log loss.
    is_sure = (X["plan"] == "team") & (X["price"] > 2.2)
    y = np.where(is_sure, "no", y)
    table = guard.score_segments(X, "plan", y).set_index("segment")
    rows = X["plan"] == "team"
    loss = log_loss(y[rows], guard.estimator_.predict_proba(X[rows]))
    assert list(table.loc["team", ["harmful", "scoring"]]) == [True, "neg_log_loss"]
    assert table["score"]["team"] == pytest.approx(-loss)


def test_a_segment_that_was_always_hard_is_not_harmed():
    X, y = orders(1500, 1)
    is_close = (
        2 * X["price"] + X["plan"].map({"free": -1.5, "paid": 0, "team": 1.5})
    ).abs() < 1
    table = guard_of().score_segments(X, is_close, y).set_index("segment")
    assert table["reference_score"][True] < guard_of().reference_score_ - 0.1
    assert not table["harmful"].any()


def test_many_sound_segments_raise_no_alarm(rng):
    X, y = orders(2000, 2)
    table = guard_of().score_segments(X, rng.integers(40, size=2000), y)
    assert (table["score"] < table["reference_score"] - 0.08).any()
    assert not table["harmful"].any()


def test_a_new_segment_is_unclear_and_missing_values_are_a_segment():
    X = orders(300, 1)[0]
    X.loc[:49, "plan"], X.loc[50:79, "plan"] = "trial", None
    last = guard_of().score_segments(X, "plan")[-2:]
    assert last["n_rows"].tolist() == [50, 30]
    assert last[["reference_score", "harmful"]].isna().all(axis=None)
    assert (last["low"] < last["score"]).all()


def test_bad_segments_are_refused():
    X = orders(1001, 1)[0]
    for by, message in (
        ("price", "limit is 1000"),
        ("city", "no column"),
        ([1], "1 values"),
    ):
        with pytest.raises(ValueError, match=message):
            guard_of().score_segments(X, by)
