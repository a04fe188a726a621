"""The divergences from neighbours and from classifiers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_repsim import ClassifierDivergence, KNeighborsDivergence, count_divergence
from tests.cases import distance, global_state, over
from tests.sample_cases import KINDS, UNIT_SHIFT, customers, shifted, to_polars


def both(kind="tv"):
    classifier = ClassifierDivergence(LogisticRegression(), kind, random_state=0)
    return [KNeighborsDivergence(kind), classifier]


@over([metric for kind in KINDS for metric in both(kind)])
@pytest.mark.parametrize("sizes", [(4000, 4000), (8000, 1500), (1500, 8000)])
def test_a_shift_is_found_whatever_the_sizes(metric, sizes, rng):
    tolerance = 0.1 if metric.kind == "kl" else 0.04  # three standard errors
    found = distance(metric, *shifted(rng, *sizes, 2))
    assert found == pytest.approx(UNIT_SHIFT[metric.kind], abs=tolerance)


@over(both("js"))
def test_equal_distributions_are_near_0_and_separate_ones_near_1(metric, rng):
    assert distance(metric, *shifted(rng, 2000, 300, 10, size=0)) < 0.01
    assert distance(metric, *shifted(rng, 2000, 300, 10, size=30)) > 0.95


@over(both("kl"))
def test_kl_on_separated_samples_warns(metric, rng):
    with pytest.warns(UserWarning, match="samples are separated"):
        assert distance(metric, *shifted(rng, 200, 200, 2, size=30)) > 3


@over(both())
def test_too_few_rows_are_an_error(metric, rng):
    with pytest.raises(ValueError, match=r"Too few rows.*Y has 3"):
        distance(metric, *shifted(rng, 100, 3, 2))


def test_neighbours_on_tied_values_give_the_divergence_of_the_counts(rng):
    X, Y = rng.poisson(1, (5000, 1)), rng.poisson(2, (2000, 1))
    expected = count_divergence(*(np.bincount(v[:, 0], minlength=20) for v in (X, Y)))
    assert distance(KNeighborsDivergence(), X, Y) == pytest.approx(expected, abs=0.01)


def test_neighbours_ignore_the_units_of_columns(rng):
    X, Y = shifted(rng, 300, 300, 2)
    found = distance(KNeighborsDivergence(), X * [1e-6, 1e6], Y * [1e-6, 1e6])
    assert found == pytest.approx(distance(KNeighborsDivergence(), X, Y))


def test_more_neighbours_than_rows_are_refused(rng):
    with pytest.raises(ValueError, match="n_neighbors=40 takes in all"):
        distance(KNeighborsDivergence(n_neighbors=40), *shifted(rng, 20, 20, 2))


def test_the_cross_entropy_is_the_balanced_log_loss_in_bits(rng):
    X, Y = shifted(rng, 900, 100, 2)
    result = both("js")[1].fit(X).compare(Y)
    odds = np.append(result.reference_ratio, result.batch_ratio)
    labels, weights = np.repeat([0, 1], [900, 100]), np.repeat([1, 9], [900, 100])
    bits = log_loss(labels, odds / (1 + odds), sample_weight=weights) / np.log(2)
    assert result.cross_entropy == pytest.approx(bits)
    assert (
        result.distance == result.js == result.tv_lower_bound == pytest.approx(1 - bits)
    )
    assert len(result.estimators) == 5


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(5)])
def test_a_classifier_that_memorises_finds_nothing_in_noise(model, rng):
    metric = ClassifierDivergence(model, "js", random_state=0)
    samples, before = shifted(rng, 400, 400, 5, size=0), global_state()
    assert distance(metric, *samples) == distance(metric, *samples) < 0.01
    assert global_state() == before


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series])
def test_raw_text_goes_through_a_pipeline(wrap):
    reference = wrap(["on time", "well packed"] * 200)
    batch = wrap(["on time", "on time", "on time", "lost parcel"] * 50)
    model = make_pipeline(CountVectorizer(), LinearSVC())
    found = distance(ClassifierDivergence(model, random_state=0), reference, batch)
    assert found == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("convert", [pd.DataFrame, to_polars])
def test_frames_reach_the_classifier_as_frames(convert, rng):
    X, Y = customers(rng, 300), customers(rng, 200).assign(plan="new")
    columns = make_column_transformer((OneHotEncoder(), ["plan"]))
    metric = ClassifierDivergence(make_pipeline(columns, LogisticRegression()))
    assert distance(metric, convert(X), convert(Y[Y.columns[::-1]])) == pytest.approx(1)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression, None])
def test_the_estimator_must_be_a_classifier(model):
    with pytest.raises(TypeError, match="estimator must be a classifier"):
        ClassifierDivergence(model).fit(np.eye(3))


@pytest.mark.parametrize("missing", [None, pd.NA])
def test_the_spelling_of_missing_values_does_not_tell_samples_apart(missing):
    reference = pd.DataFrame({"plan": ["free", np.nan] * 50})
    batch = pd.DataFrame({"plan": ["free", missing] * 50}, dtype=object)
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    divergence = ClassifierDivergence(model, "js", random_state=0)
    assert distance(divergence, reference, batch) < 0.02
    assert batch.iat[1, 0] is missing
