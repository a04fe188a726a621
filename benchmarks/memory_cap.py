"""All pairs on files four times the size of a memory cap, and the limits under it.

    python benchmarks/memory_cap.py

Linux only. The cap is on all the memory that the process allocates, Python and its
libraries included. It writes 2.4 GB of temporary files for each case.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn import config_context
from workload import baseline_pair, baseline_prepare, relu_models

import sklearn_repsim as rs

CAP = 600_000_000
SIZES = [(8, 600_000, 128), (400, 1000, 1536)]


def set_cap():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def all_pairs(paths):
    files = [np.load(path, mmap_mode="r") for path in paths]
    with config_context(working_memory=128):
        return rs.PairwiseRepresentationDistance().fit_transform(files)


def past_the_limits():
    X, messages = np.random.default_rng(0).normal(size=(100_000, 4)), []
    for metric in (
        rs.WassersteinDistance(),
        rs.RSADistance(method="spearman"),
        rs.KernelGULPDistance(),
        rs.CKADistance("rbf"),
    ):
        start = time.perf_counter()
        try:
            metric.fit(X).distance(X + 1)
        except ValueError as error:
            messages.append(f"After {time.perf_counter() - start:.2f} s: {error}")
    return messages


def capped(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn"), set_cap) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    print(*capped(past_the_limits), sep="\n")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            models = relu_models(*size, np.float32)
            paths = [Path(folder) / f"{i}.npy" for i in range(len(models))]
            for path, X in zip(paths, models, strict=True):
                np.save(path, X)
            start = time.perf_counter()
            found = capped(all_pairs, paths)[0, -1]
            seconds = time.perf_counter() - start
        expected = baseline_pair(*map(baseline_prepare, (models[0], models[-1])))
        ratio = sum(X.nbytes for X in models) / CAP
        print(
            "{} × {} × {}:".format(*size),
            f"{ratio:.1f}× the cap, {seconds:.0f} s,",
            f"error {abs(found / expected - 1):.0e}",
        )
