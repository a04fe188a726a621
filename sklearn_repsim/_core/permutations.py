"""Random relabellings of two pooled samples, and p-values from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arguments import check_integer
from .._compute.slices import even_slices
from .._data.pool import Pool
from .._typing import Array

MOST_PERMUTATIONS = 1_000_000

# From a boolean array (labellings, rows), true for the batch's rows, to a value for
# each labelling. Larger values are stronger evidence of a difference.
Statistic = Callable[[Array], Array]


def random_marks(
    n_rows: int, n_marked: int, count: int, rng: np.random.Generator
) -> Array:
    """`count` random choices of rows, as (choices, rows) with one bit for each row."""

    def draw(size: int) -> Array:
        keys = rng.integers(2**32, size=(size, n_rows), dtype=np.uint32)
        bits = np.packbits(keys < np.partition(keys, n_marked)[:, [n_marked]], axis=1)
        for tied in np.flatnonzero(np.bitwise_count(bits).sum(axis=1) != n_marked):
            bits[tied] = draw(1)
        return bits

    chunks = even_slices(count, 2**18 // n_rows)
    return np.vstack([draw(chunk.stop - chunk.start) for chunk in chunks])


def permutation_statistics(
    statistic: Statistic, is_batch: Array, count: int, rng: np.random.Generator
) -> Array:
    """The statistic of the true labels, then those of `count` permutations of them.

    Permutations are drawn a block at a time, so memory does not grow with `count`.
    """
    values: list[Array] = []
    n_rows = len(is_batch)
    marks_batch = 2 * np.count_nonzero(is_batch) <= n_rows
    n_marked = int(np.count_nonzero(is_batch == marks_batch))
    # A block of 1,024 keeps the default of 999 permutations to one pass over the data.
    for block in even_slices(count, min(1024, 2**27 // n_rows)):
        bits = random_marks(n_rows, n_marked, block.stop - block.start, rng)
        labels = np.unpackbits(bits, axis=1, count=n_rows) == marks_batch
        values.append(statistic(labels if values else np.vstack([is_batch, labels])))
    return np.concatenate(values) if values else np.zeros(1)


def repeated_estimate(
    estimate: Callable[[Pool, np.random.Generator], float],
    pool: Pool,
    rng: np.random.Generator,
) -> Statistic:
    """The statistic that estimates anew for each labelling, always from one seed."""
    seed = rng.integers(2**63)

    def statistic(labels: Array) -> Array:
        splits = map(pool.relabelled, labels)
        return np.array([estimate(one, np.random.default_rng(seed)) for one in splits])

    return statistic


def check_n_permutations(n_permutations: Any) -> None:
    """Refuse a bad `n_permutations` argument."""
    check_integer(
        n_permutations,
        "n_permutations",
        f"from 1 to {MOST_PERMUTATIONS:,}",
        lambda count: 1 <= count <= MOST_PERMUTATIONS,
    )


def less_rounding(statistics: Array) -> Array:
    """Each value less the rounding error of its dtype, so that ties count as ties."""
    tolerance = 1e-5 if statistics.dtype == np.float32 else 1e-12
    return statistics * (1 - tolerance * np.sign(statistics))


def permutation_pvalue(statistics: Array) -> float:
    """The share of all labellings that reach the statistic of the first, true one."""
    if np.isnan(statistics).any():
        raise ValueError(
            "The test statistic is NaN, so there is no p-value. Check that the "
            "distance is defined for every split of these rows."
        )
    return float(np.mean(statistics >= less_rounding(statistics[0])))
