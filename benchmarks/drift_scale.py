"""Time and memory of the default drift test on large samples, and of a guard.

    python benchmarks/drift_scale.py

The batches are sound. Most stop at an early look. The slowest shows the full test.
Memory is the peak that NumPy and Python allocate during the slowest batch's test.
A guarded request is held against the model's own `predict`.
"""

import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from drift_scenarios import customers
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

from sklearn_repsim import DriftDetector, DriftWarning, GuardedEstimator


def mixed(rng, n_rows):
    """40 numeric and 10 text columns."""
    parts = [customers(rng, n_rows).add_suffix(f"_{i}") for i in range(5)]
    return pd.concat(parts, axis=1)


def embeddings(rng, n_rows):
    mixing = np.random.default_rng(0).normal(size=(32, 768))
    rows = rng.normal(size=(n_rows, 32)) @ mixing + rng.normal(0, 3, (n_rows, 768))
    return rows.astype(np.float32)


def timed(function, argument):
    start = time.perf_counter()
    function(argument)
    return time.perf_counter() - start


def detectors(rng):
    print("reference  batch columns batches   fit s  median s  slowest s  peak MB")
    for draw, n_reference, n_batch, count in (
        (customers, 12_000, 50, 41),
        (customers, 300_000, 50, 21),
        (mixed, 100_000, 10_000, 7),
        (embeddings, 5000, 1000, 7),
    ):
        detector = DriftDetector(random_state=0)
        fit = timed(detector.fit, draw(rng, n_reference))
        batches = [draw(rng, n_batch) for _ in range(count)]
        seconds = [timed(detector.test, batch) for batch in batches]
        tracemalloc.start()
        detector.test(batches[np.argmax(seconds)])
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{n_reference:9,} {n_batch:6,} {detector.n_features_in_:7} {count:7} "
            f"{fit:7.2f} {np.median(seconds):9.3f} {max(seconds):10.2f} {peak:8.0f}"
        )


def labelled_customers(rng, n_rows, has_categories):
    rows = customers(rng, n_rows)
    y = rows["score"] + (rows["plan"] == "free") + rng.normal(size=n_rows) > 0.5
    categories = {name: rows[name].astype("category") for name in ("plan", "region")}
    return rows.assign(**categories) if has_categories else rows.iloc[:, :8], y


def guards(rng):
    print("\nA guarded predict of 50 rows against 12,000, in times the model's own")
    for has_categories in True, False:
        X, y = labelled_customers(rng, 22_000, has_categories)
        model = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
        model.fit(X[:5000], y[:5000])
        sound = [X[start : start + 50] for start in range(17_000, 22_000, 50)]
        broken = [batch.assign(score=0.0) for batch in sound[:20]]
        own = np.mean([timed(model.predict, batch) for batch in sound])
        print(f"{X.shape[1]} columns: the model takes {1000 * own:.1f} ms")
        for groups in None, np.arange(12_000) // 500:
            guard = GuardedEstimator(FrozenEstimator(model), random_state=0)
            guard.fit(X[5000:17_000], y[5000:17_000], groups).predict(broken[0])
            ratios = [
                np.mean([timed(guard.predict, batch) for batch in batches]) / own
                for batches in (sound, broken)
            ]
            periods = "without" if groups is None else "with"
            print("  {} periods: sound {:.1f}, stuck {:.1f}".format(periods, *ratios))


if __name__ == "__main__":
    warnings.simplefilter("ignore", DriftWarning)
    detectors(np.random.default_rng(1))
    guards(np.random.default_rng(2))
