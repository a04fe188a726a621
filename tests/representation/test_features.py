"""`transform` gives the features in which a metric is plain."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

from sklearn_repsim import (
    CCADistance,
    CKADistance,
    GULPDistance,
    KernelGULPDistance,
    MutualNeighborsDistance,
    ProcrustesDistance,
    PWCCADistance,
    RSADistance,
    SVCCADistance,
)
from tests.cases import layers, over
from tests.definitions import normalized

TRANSFORMERS = [
    GULPDistance(),
    CKADistance(),
    ProcrustesDistance(),
    CCADistance(),
    SVCCADistance(),
]


@pytest.mark.parametrize("width", [8, 70])
@pytest.mark.parametrize("lam", [1e-4, 2])
def test_gulp_whitens_new_rows_with_the_fitted_covariance(width, lam, rng):
    (X,) = layers(rng, 50, width)
    X[:40, 2] = 5
    Z = X - X[:40].mean(axis=0)
    Z /= np.sqrt((Z[:40] ** 2).sum(axis=1).mean())
    values, vectors = np.linalg.eigh(Z[:40].T @ Z[:40] / 40 + lam * np.eye(width))
    expected = Z @ vectors / np.sqrt(values) @ vectors.T
    assert np.allclose(GULPDistance(lam).fit(X[:40]).transform(X), expected)


def test_gulp_at_zero_whitens_the_range(halves):
    W = GULPDistance(0).fit_transform(halves[0])
    assert np.allclose(np.linalg.eigvalsh(W.T @ W / len(W)), [0] + [1] * 31)


@pytest.mark.parametrize(
    ("metric", "kept"), [(CCADistance(), 31), (SVCCADistance(0.9), 0.9)]
)
def test_cca_gives_whitened_principal_components(metric, kept, halves):
    X, n = halves[0], len(halves[0])
    expected = PCA(kept, whiten=True, svd_solver="full").fit_transform(X)
    assert np.allclose(metric.fit_transform(X), expected * np.sqrt(n / (n - 1)))


@over([CKADistance(), ProcrustesDistance()])
def test_cka_and_procrustes_centre_and_scale(metric, halves):
    assert np.allclose(metric.fit_transform(halves[0]), normalized(halves[0]))


@over(TRANSFORMERS)
def test_one_sparse_row_can_be_transformed(metric, halves):
    X = halves[0]
    expected = metric.fit_transform(X)[[3]]
    assert np.allclose(metric.transform(sparse.csr_array(X[[3]])), expected)


@over(
    [
        CKADistance("rbf"),
        KernelGULPDistance(),
        PWCCADistance(),
        RSADistance(),
        MutualNeighborsDistance(),
    ]
)
def test_other_metrics_have_no_features(metric):
    assert not hasattr(metric, "transform")
    assert not hasattr(metric, "fit_transform")


@pytest.mark.parametrize(
    ("cls", "columns"),
    [
        (GULPDistance, ["a", "b"]),
        (CKADistance, ["a", "b"]),
        (CCADistance, ["ccadistance0", "ccadistance1"]),
    ],
)
def test_set_output_labels_the_features(cls, columns, rng):
    X = pd.DataFrame(rng.normal(size=(9, 2)), columns=["a", "b"], index=range(1, 10))
    features = cls().set_output(transform="pandas").fit_transform(X)
    assert list(features.columns) == columns
    assert features.index.equals(X.index)
