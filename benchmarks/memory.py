"""Peak memory of all-pairs GULP beyond its inputs, as traced by `tracemalloc`."""

import tracemalloc

import numpy as np
from sklearn import config_context
from workload import relu_models

from sklearn_repsim import PairwiseRepresentationDistance

SIZE = 48, 2000, 384
MIB = 2**20


def peak_bytes(models, working_memory):
    with config_context(working_memory=working_memory):
        tracemalloc.start()
        PairwiseRepresentationDistance(n_jobs=-1).fit_transform(models)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


if __name__ == "__main__":
    print("{} × {} × {}".format(*SIZE))
    for dtype in np.float64, np.float32:
        models = relu_models(*SIZE, dtype)
        inputs = sum(X.nbytes for X in models)
        for working_memory in 1024, 32:
            peak = peak_bytes(models, working_memory)
            print(
                f"  {dtype.__name__}, working_memory={working_memory:<4}: one copy "
                f"({inputs / MIB:.0f} MiB) + {(peak - inputs) / MIB:.0f} MiB "
                f"= {peak / inputs:.2f}× the inputs"
            )
