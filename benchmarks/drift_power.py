"""False alarms, power, blame and time of the default drift test, beside two baselines.

    python benchmarks/drift_power.py [--repeats 300] [--seed 0] [--set stated real]

Every test is at level 0.05, and all three see the same draws.
"""

import argparse
import time
import zlib

import numpy as np
import pandas as pd
from drift_faults import FAULTS
from drift_scenarios import CHANGED, SCENARIOS
from joblib import Parallel, delayed
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from sklearn_repsim import DriftDetector

LEVEL = 0.05
SETS = {"stated": SCENARIOS, "real": FAULTS}


def per_column(reference, batch):
    """Kolmogorov-Smirnov on numbers and chi-square on categories, with Bonferroni."""
    pvalues = []
    for name, before in reference.items():
        if pd.api.types.is_numeric_dtype(before):
            pvalues.append(stats.ks_2samp(before.dropna(), batch[name].dropna()).pvalue)
        else:
            codes, _ = pd.factorize(pd.concat([before, batch[name]]))
            side = np.arange(len(codes)) >= len(before)
            counts = stats.contingency.crosstab(side, codes).count
            pvalues.append(stats.chi2_contingency(counts).pvalue)
    return min(1, len(pvalues) * min(pvalues))


def median_mmd(reference, batch, rng):
    """On standardised numbers and one-hot categories, with 199 permutations."""
    both = pd.concat([reference, batch])
    numbers = both.select_dtypes("number").columns
    both[numbers] = (both[numbers] - both[numbers].mean()) / both[numbers].std()
    squared = pdist(pd.get_dummies(both).fillna(0).to_numpy(float), "sqeuclidean")
    kernel = squareform(np.expm1(-squared / (2 * np.median(squared))))
    signs = np.repeat(
        [-1 / len(reference), 1 / len(batch)], [len(reference), len(batch)]
    )
    signs = np.vstack([signs, rng.permuted(np.tile(signs, (199, 1)), axis=1)])
    values = np.einsum("ij,ij->i", signs @ kernel, signs)
    return np.mean(values >= values[0])


def trial(name, seed):
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    reference, batch = (SCENARIOS | FAULTS)[name](rng)
    result = DriftDetector(random_state=seed).fit(reference).test(batch)
    others = per_column(reference, batch), median_mmd(reference, batch, rng)
    return [result.drift, *(p <= LEVEL for p in others)], result.drifted_columns[:1]


def report(names, seeds):
    print(f"\n{'':34}default  per column    MMD")
    powers, blamed = [], []
    for name in names:
        trials = Parallel(n_jobs=-1)(delayed(trial)(name, seed) for seed in seeds)
        rates = np.mean([alarms for alarms, _ in trials], axis=0)
        print(f"{name:34}{rates[0]:7.3f} {rates[1]:11.3f} {rates[2]:6.3f}", flush=True)
        if not name.startswith("null_"):
            powers.append(rates)
        if name in CHANGED:
            blamed += [first == [CHANGED[name]] for _, first in trials if first]
    for label, rates in ("mean", np.mean(powers, 0)), ("worst", np.min(powers, 0)):
        print(f"{label + ' power':34}{rates[0]:7.3f} {rates[1]:11.3f} {rates[2]:6.3f}")
    if blamed:
        print(f"First blamed column is right in {np.mean(blamed):.1%} of {len(blamed)}")


def timing():
    seconds = []
    for seed in range(30):
        reference, batch = SCENARIOS["one_mean"](np.random.default_rng(seed))
        marks = [time.perf_counter()]
        detector = DriftDetector(random_state=seed).fit(reference)
        marks.append(time.perf_counter())
        detector.test(batch)
        marks.append(time.perf_counter())
        per_column(reference, batch)
        seconds.append(np.diff([*marks, time.perf_counter()]))
    fit, test, baseline = 1000 * np.median(seconds, axis=0)
    print(
        f"\n1,000 against 200 rows × 10 columns: fit {fit:.0f} ms, test {test:.0f} ms, "
        f"per column {baseline:.1f} ms. One test takes {test / baseline:.1f}× as long."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the first repeat")
    parser.add_argument("--set", nargs="*", choices=list(SETS), default=list(SETS))
    arguments = parser.parse_args()
    timing()
    for chosen in arguments.set:
        report(SETS[chosen], range(arguments.seed, arguments.seed + arguments.repeats))
