"""The data, the baseline and the clock that the benchmarks share."""

import time

import numpy as np

LAM = 1e-2


def relu_models(n_models, n_rows, width, dtype=np.float64):
    """Hidden layers of random ReLU networks on one set of inputs."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((n_rows, 128)) / np.sqrt(np.arange(1, 129))
    return [
        np.maximum(inputs @ rng.standard_normal((128, width)), 0).astype(dtype)
        for _ in range(n_models)
    ]


def baseline_prepare(X):
    """What Proposition 1 needs of one model, in float64 NumPy."""
    X = X - X.mean(axis=0, dtype=np.float64)
    X /= np.sqrt(np.vdot(X, X) / len(X))
    covariance = X.T @ X / len(X)
    inverse = np.linalg.inv(covariance + LAM * np.eye(len(covariance)))
    smoother = inverse @ covariance
    return X, inverse, np.sum(smoother * smoother.T)


def baseline_pair(first, second):
    """Proposition 1 for two prepared models. Traces are elementwise sums."""
    (X, inverse_x, own_x), (Y, inverse_y, own_y) = first, second
    cross = X.T @ Y / len(X)
    inner = np.vdot(inverse_x @ cross, cross @ inverse_y)
    return np.sqrt(own_x + own_y - 2 * inner)


def median_seconds(functions, repeats):
    """The median time of each function. They take turns, so noise hits all alike."""
    times = np.empty((repeats, len(functions)))
    for repeat, which in np.ndindex(times.shape):
        start = time.perf_counter()
        functions[which]()
        times[repeat, which] = time.perf_counter() - start
    return np.median(times, axis=0)
