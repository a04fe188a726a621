import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_repsim import GULPSketch
from tests import definitions
from tests.cases import layers, rotated


@pytest.mark.parametrize("lam", [0, 1e-4, 1e-2, 10])
@pytest.mark.parametrize("width", [5, 70])
def test_a_sketch_is_the_projected_hat_matrix(lam, width, rng):
    [X] = layers(rng, 40, width)
    sides = np.random.RandomState(np.random.MT19937(3)).standard_normal((40, 16))
    expected = sides[:, :8].T @ definitions.hat(X, lam) @ sides[:, 8:] / 8
    sketch = GULPSketch(lam, sketch_size=8, random_state=3)
    for form in X, X + 1e5, X.astype(np.float32):
        np.testing.assert_allclose(
            sketch.fit_transform([form])[0], expected.ravel(), atol=1e-4
        )


def test_the_median_error_is_under_one_and_a_half_percent(rng):
    inputs = rng.normal(size=(400, 30))
    models = [np.maximum(inputs @ rng.normal(size=(30, 60)), 0) for _ in range(8)]
    exact = pdist([definitions.hat(X, 1e-2).ravel() for X in models])
    found = pdist(GULPSketch(n_jobs=2, random_state=0).fit_transform(models))
    assert np.median(abs(found / exact - 1)) < 0.015


def test_sketches_made_apart_search_a_zoo(rng):
    models, sketch = (
        layers(rng, 80, 4, 5, 6),
        GULPSketch(sketch_size=16, random_state=7),
    )
    apart = [clone(sketch).fit_transform({"one": X})[0] for X in models]
    np.testing.assert_array_equal(apart, sketch.fit_transform(models))
    search = make_pipeline(GULPSketch(), KNeighborsClassifier(1)).fit(
        models, list("abc")
    )
    copies = [rotated(rng, X) for X in models[::-1]]
    assert pickle.loads(pickle.dumps(search)).predict(copies).tolist() == list("cba")
    with pytest.raises(ValueError, match="has 40 rows"):
        sketch.transform([models[0][:40]])
