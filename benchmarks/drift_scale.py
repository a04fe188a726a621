"""Time and memory of the default drift test on large samples.

    python benchmarks/drift_scale.py

Memory is the peak that NumPy and Python allocate during a fit and a test.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
from drift_scenarios import customers

from sklearn_repsim import DriftDetector


def mixed(rng, n_rows):
    """40 numeric and 10 text columns."""
    parts = [customers(rng, n_rows).add_suffix(f"_{i}") for i in range(5)]
    return pd.concat(parts, axis=1)


def embeddings(rng, n_rows):
    mixing = np.random.default_rng(0).normal(size=(32, 768))
    rows = rng.normal(size=(n_rows, 32)) @ mixing + rng.normal(0, 3, (n_rows, 768))
    return rows.astype(np.float32)


def run(reference, batch):
    start = time.perf_counter()
    detector = DriftDetector(random_state=0).fit(reference)
    fitted = time.perf_counter()
    detector.test(batch)
    return fitted - start, time.perf_counter() - fitted


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    print(f"{'reference':>9} {'batch':>6} columns   fit s  test s  peak MB  growth")
    for draw, largest in (mixed, (100_000, 10_000)), (embeddings, (5000, 1000)):
        totals = []
        for sizes in np.array(largest) // 10, largest:
            samples = [draw(rng, n) for n in sizes]
            fit, test = run(*samples)
            totals.append(fit + test)
            tracemalloc.start()
            run(*samples)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(
                f"{sizes[0]:9,} {sizes[1]:6,} {samples[0].shape[1]:7} {fit:7.2f} "
                f"{test:7.2f} {peak:8.0f} {totals[-1] / totals[0]:6.1f}×"
            )
