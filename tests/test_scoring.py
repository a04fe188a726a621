import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_repsim import (
    CKADistance,
    GULPDistance,
    GULPDistanceCV,
    neg_distance_scorer,
)
from tests.cases import DEFAULTS, layers, over
from tests.definitions import by_definition, cka, gulp


@over(DEFAULTS)
def test_scorer_is_minus_the_distance_on_each_fold(metric, rng):
    X, Y = layers(rng, 120, 6, 9)
    expected = [-by_definition(metric, X[i], Y[i]) for _, i in KFold(3).split(X)]
    scores = cross_val_score(metric, X, Y, cv=3, scoring=neg_distance_scorer)
    assert scores == pytest.approx(expected)
    if not isinstance(metric, GULPDistance):
        assert cross_val_score(metric, X, Y, cv=3) == pytest.approx(expected)


def test_scorer_uses_the_chosen_lam(halves, digit):
    X, Y = (A[:200] for A in halves)
    cv = GULPDistanceCV().fit(halves[0], digit)
    assert neg_distance_scorer(cv, X, Y) == pytest.approx(-gulp(X, Y, cv.lam_))


def test_scorer_refuses_a_pipeline(halves):
    pipeline = make_pipeline(PCA(3), GULPDistance()).fit(halves[0])
    with pytest.raises(TypeError, match="use PreprocessedDistance"):
        neg_distance_scorer(pipeline, *halves)


def test_class_labels_are_one_hot_encoded(halves, digit):
    X = halves[0]
    fitted = CKADistance().fit(X)
    expected = pytest.approx(-cka(X, np.eye(10)[digit]))
    assert fitted.score(X, digit) == expected
    assert fitted.score(X, list(map(str, digit))) == expected
    assert fitted.score(X, digit * 1.0) == pytest.approx(-cka(X, digit[:, np.newaxis]))
