"""Sums of features over the smaller sample, under each of many labellings."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache, reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from ..._core.permutations import random_marks
from ..._data.arrays import dense
from ..._typing import Array

# From a run of rows to their (rows, features): dense or sparse, and float32, or uint8
# if all are 0 or 1.
Features = Callable[[slice], Any]

_LABELS_AT_ONCE = 2**22
_MOST_ROWS_AT_ONCE = 2048
# Below both, adding up the marked rows is faster than a product with all of them.
_LARGEST_LISTED_SHARE, _MOST_LISTED_ROWS = 0.06, np.iinfo(np.uint8).max


class Relabellings:
    """The true labels, then `count` permutations of them.

    The rows of the smaller sample are the marked ones. The rows may come as several
    `layers` of one length, and those at one place in each are relabelled together.
    `is_batch` is then that of one layer.
    """

    def __init__(
        self, is_batch: Array, count: int, rng: np.random.Generator, layers: int = 1
    ) -> None:
        self.marks_batch = 2 * np.count_nonzero(is_batch) <= len(is_batch)
        marked = is_batch == self.marks_batch
        self._count, self._width, n_marked = count, len(marked), int(marked.sum())
        self._layer_starts = range(0, layers * self._width, self._width)
        self.n_rows, self.n_marked = layers * self._width, layers * n_marked
        self._lists = None
        if (
            layers == 1
            and n_marked <= min(_MOST_LISTED_ROWS, _LARGEST_LISTED_SHARE * self._width)
            and max(count, self._width // 8) <= _MOST_ROWS_AT_ONCE
        ):
            drawn = _random_lists(self._width, n_marked, count, rng)
            rows = np.append(np.flatnonzero(marked), drawn)
            starts = n_marked * np.arange(len(self) + 1)
            entries = np.ones(len(rows), np.uint8), rows, starts
            self._lists = sparse.csr_array(entries, shape=(len(self), self._width))
        else:
            bits = random_marks(self._width, n_marked, count, rng)
            self._bits = np.vstack([np.packbits(marked), bits])

    def __len__(self) -> int:
        return self._count + 1

    def among(self, n_rows: int) -> Self:
        """The same labels, with chances as if they were drawn from so many rows."""
        scaled = copy(self)
        scaled.n_rows = n_rows
        return scaled

    def sums(self, features: Features) -> Array:
        """Each feature's sum over the marked rows, as (features, labellings)."""
        if self._lists is not None:
            sums = dense(self._lists @ features(slice(0, self._width)))
            return np.ascontiguousarray(sums.T)
        step = int(np.clip(_LABELS_AT_ONCE // len(self), 8, _MOST_ROWS_AT_ONCE)) // 8

        def product(start: int) -> Array:
            first, stop = 8 * start, min(8 * (start + step), self._width)
            bits = self._bits[:, start : start + step]
            marks = np.unpackbits(bits, axis=1, count=stop - first).astype(np.float32)
            blocks = (features(slice(k + first, k + stop)) for k in self._layer_starts)
            return reduce(add, blocks).astype(np.float32, copy=False).T @ marks.T

        total = product(0)
        for start in range(step, self._bits.shape[1], step):
            total += product(start)
        return total

    def log_chance(self, marked: Array, totals: Array) -> Array:
        """The log probability that sets of `totals` rows have `marked` marked ones."""
        n, m, logs = self.n_rows, self.n_marked, _log_factorials(self.n_rows)
        fixed = logs[totals] + logs[n - totals] + logs[m] + logs[n - m] - logs[n]
        others = totals - marked
        return (
            fixed
            - logs[marked]
            - logs[m - marked]
            - logs[others]
            - logs[n - m - others]
        )


def _random_lists(
    n_rows: int, n_marked: int, count: int, rng: np.random.Generator
) -> Array:
    """`count` random choices of a few rows, as their positions."""
    lists = rng.integers(n_rows, size=(count, n_marked), dtype=np.int32)
    while True:
        lists.sort(axis=1)
        if not (is_repeat := lists[:, 1:] == lists[:, :-1]).any():
            return lists
        lists[:, 1:][is_repeat] = rng.integers(n_rows, size=is_repeat.sum())


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return gammaln(np.arange(1, n + 2))
