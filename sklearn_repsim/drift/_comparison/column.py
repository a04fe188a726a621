"""One column in the reference and in a batch, whichever detector has counted it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data.encodings import level_codes
from ..._data.pool import Pool
from ..._typing import Array
from .._input.free_text import pooled_content, single_share

LEAST_EXPECTED = 5
ANOTHER_CHARACTER = "another character"  # than those that are counted


class TokenCounts(NamedTuple):
    """How many rows of each sample have some words, or some characters."""

    names: list[str]
    counts: Array  # (2, tokens)
    sizes: Array  # the rows that were searched

    @property
    def shares(self) -> Array:
        """Of each sample's rows."""
        return self.counts / self.sizes[:, np.newaxis]


class TextComparison(NamedTuple):
    """The content of a column of free text."""

    lengths: "ColumnComparison"
    words: TokenCounts
    characters: TokenCounts


@dataclass(frozen=True, eq=False)
class ColumnComparison:
    """A column's bins, with the counts of the reference and of the batch.

    Raw rows are the finest binning: each distinct value has a bin.
    """

    name: Hashable
    kind: str
    counts: Array  # (2, bins + 1), of which the last is for missing values

    # For bins in order, as (2, bins): the values that each sample may have in each.
    lows: Array | None = None
    highs: Array | None = None

    # For categories.
    levels: Array | None = None  # what each bin is known by
    names: Mapping[int, Any] | None = None  # of some bins, if `levels` are no values
    merged: Array | None = None  # the counts in coarser bins, if those are the tested
    text: TextComparison | None = None

    @cached_property
    def sizes(self) -> Array:
        """The rows of each sample."""
        return self.counts.sum(axis=1)

    @property
    def missing(self) -> Array:
        """The share of missing values in each sample."""
        return self.counts[:, -1] / self.sizes

    @property
    def spans(self) -> tuple[Array, Array]:
        """`lows` and `highs`."""
        assert self.lows is not None
        assert self.highs is not None
        return self.lows, self.highs

    @property
    def is_exact(self) -> bool:
        """Whether these are raw rows, and not ranges or buckets."""
        return self.lows is self.highs and self.names is None

    def level(self, k: int) -> Any:
        """The category in a bin, or None if the bin has no name."""
        assert self.levels is not None
        return self.levels[k] if self.names is None else self.names.get(k)

    @cached_property
    def distance(self) -> float:
        """The share of the rows that has moved, from 0 to 1."""
        if self.levels is None:
            return _kolmogorov_smirnov(self.counts)
        counts = self.counts if self.merged is None else self.merged
        gaps = [total_variation(*counts.astype(np.float64))]
        if self.text is not None:
            gaps.append(self.text.lengths.distance)
            for tokens in self.text.words, self.text.characters:
                gaps.append(np.ptp(tokens.shares, axis=0).max(initial=0))
        return float(np.clip(max(gaps), 0, 1))


def compare_column(pool: Pool, j: int) -> ColumnComparison:
    """That of a pooled `Table`, whose reference rows come first."""
    table, n = pool.rows, np.count_nonzero(~pool.is_batch)
    name, kind = table.labels[j], table.kinds[j]
    if j not in table.levels:
        return compare_numbers(name, kind, *np.split(table.values[:, j], [n]))
    size = len(table.levels[j]) + 1
    sides = np.split(level_codes(table, j), [n])
    counts = np.array([np.bincount(side, minlength=size) for side in sides])
    text = compare_content(pool, j) if single_share(table, j) else None
    return ColumnComparison(name, kind, counts, levels=table.levels[j], text=text)


def compare_content(pool: Pool, j: int) -> TextComparison:
    """The lengths, words and characters of a column of text."""
    content, sides = pooled_content(pool, j)
    sizes = np.array(list(map(len, sides)))
    words, characters = (
        TokenCounts(one.names, np.array([content.counts(one, s) for s in sides]), sizes)
        for one in (content.words, content.characters)
    )
    lengths = compare_numbers("", "", *(content.lengths[side] for side in sides))
    return TextComparison(lengths, words, characters)


def compare_numbers(name: Hashable, kind: str, *sides: Array) -> ColumnComparison:
    """That of the reference's numbers and the batch's."""
    pooled = np.concatenate(sides)
    distinct, totals = np.unique(pooled[~np.isnan(pooled)], return_counts=True)
    totals = np.append(totals, len(pooled) - totals.sum())
    smaller = int(len(sides[1]) < len(sides[0]))
    own = np.bincount(distinct.searchsorted(sides[smaller]), minlength=len(totals))
    counts = np.array([totals - own, own] if smaller else [own, totals - own])
    values = np.broadcast_to(distinct, (2, len(distinct)))
    return ColumnComparison(name, kind, counts, values, values)


def _kolmogorov_smirnov(counts: Array) -> float:
    """At the edges of the bins, with missing values at the worse end."""
    before, after = (
        np.cumsum(counts[:, :-1], axis=1) / counts.sum(axis=1)[:, np.newaxis]
    )
    gaps = np.append(0, before - after)
    return float(min(1, max(abs(gaps).max(), abs(gaps - gaps[-1]).max())))


def total_variation(p: Array, q: Array) -> float:
    """Without the noise of levels that are too rare to compare.

    The counts end with the missing values.
    """
    n, m = p.sum(), q.sum()
    gaps, is_common = p / n - q / m, p + q >= LEAST_EXPECTED * (n + m) / min(n, m)
    is_common[-1] = True
    net = gaps[~is_common].sum()
    gained = _held_out_gain(p[~is_common], q[~is_common], n, m)
    total = (abs(gaps[is_common]).sum() + max(abs(net), 2 * gained + net)) / 2
    # Good-Turing: new levels are expected as often as the reference has single ones.
    unseen = q[:-1] @ (p[:-1] == 0) / m - np.count_nonzero(p[:-1] == 1) / n
    return max(total, unseen)


def _held_out_gain(p: Array, q: Array, n: int, m: int) -> float:
    """The batch's gain in the levels that grew, from counts among `n` and `m` rows.

    The other rows say whether a row's level grew, so chance alone gains nothing.
    """
    return q @ ((q - 1) * n > p * (m - 1)) / m - p @ (q * (n - 1) > (p - 1) * m) / n
