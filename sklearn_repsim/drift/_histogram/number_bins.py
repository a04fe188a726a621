"""The bins of a column of numbers, booleans, dates or durations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..._data.tolerance import Tolerance
from ..._state import StoredFields
from ..._typing import Array
from .._comparison.descriptions import shortest_between
from ._engines.queries import ColumnQueries, Tally
from .counts import ColumnCounts, as_table
from .edges import LARGEST, edges_to_keep, narrow_groups, propose_edges

_FINITE = slice(1, -2)
_MOST_PERIODS_IN_ONE_PASS = 64  # since each has thousands of groups


@dataclass(frozen=True, eq=False)
class NumberBins(StoredFields):
    """In order: −∞, the bins below, between and above the edges, +∞, and missing."""

    edges: Array

    def __len__(self) -> int:
        return len(self.edges) + 4

    @property
    def bounds(self) -> Array:
        """The least value in each bin but that of missing values."""
        return np.concatenate([[-np.inf, -LARGEST], self.edges, [np.inf]])

    def spans(self, least: float, greatest: float) -> tuple[Array, Array]:
        """The values that a sample with these finite extremes may have in each bin."""
        lows, highs = self._spans.copy()
        if least <= greatest:
            first, last = self.bounds.searchsorted([least, greatest], "right") - 1
            is_single = lows == highs
            lows[first], highs[last] = least, greatest
            highs[first] = least if is_single[first] else highs[first]
            lows[last] = greatest if is_single[last] and first < last else lows[last]
        return lows, highs

    @cached_property
    def _spans(self) -> Array:
        """A bin with no more than the room for rounding stands for one value."""
        lows = self.bounds
        highs = np.r_[-np.inf, np.nextafter(lows[2:], -LARGEST), np.inf]
        lower, upper = self.edges[:-1], self.edges[1:]
        tolerance = Tolerance.of(self.edges)
        room = tolerance.relative * abs(lower) + tolerance.absolute
        for k in np.flatnonzero(upper / 2 - lower / 2 <= 1.01 * room):
            value = shortest_between(lower[k], upper[k])
            # Integers have less room, and are never one value with their neighbours.
            if not value.is_integer() or upper[k] - lower[k] < 1:
                lows[k + 2] = highs[k + 2] = value
        return np.array([lows, highs])

    def count(self, column: ColumnQueries, sizes: Array) -> ColumnCounts:
        """A column's values in these bins."""
        return self._counted(column.by_bin(self.bounds[1:]), sizes)

    def _counted(self, tally: Tally, sizes: Array) -> ColumnCounts:
        counts = ColumnCounts.of(
            as_table(tally, tally.keys, len(sizes), len(self) - 1), sizes
        )
        is_finite = np.isfinite(tally.lowest)
        periods = tally.periods[is_finite]
        np.fmin.at(counts.extremes[:, 0], periods, tally.lowest[is_finite])
        np.fmax.at(counts.extremes[:, 1], periods, tally.highest[is_finite])
        return counts

    def learn(
        self, earlier: ColumnCounts, column: ColumnQueries, sizes: Array
    ) -> tuple[Self, ColumnCounts]:
        """Bins that suit the earlier rows and these together, and the counts of all."""
        by_period = len(sizes) <= _MOST_PERIODS_IN_ONE_PASS
        groups = narrow_groups(column, by_period)
        finer = type(self)(np.union1d(self.edges, propose_edges(groups)))
        first, last = finer.bounds[1:].searchsorted(groups[-2:], "right")
        if by_period and (first == last).all():  # which saves reading the column again
            later = finer._counted(groups._replace(keys=first), sizes)
        else:
            later = finer.count(column, sizes)
        parents = self._parents(finer)
        old, new = earlier.total, np.bincount(parents, later.total)
        # Nothing says where in a bin its earlier rows lie. So it is split only if they
        # are fewer than the sampling noise of the new ones, as when there are none.
        is_split = (old <= np.sqrt(new))[parents]
        shares = np.where(is_split, later.total, 0)
        both = later + replace(earlier, bins=_shared_out(earlier.bins, parents, shares))
        is_known = np.isin(finer.edges, self.edges) | is_split[2:-2]
        bins, both = finer._merged(both, np.flatnonzero(is_known))
        return bins._merged(both, edges_to_keep(bins.edges, both.total[_FINITE]))

    def with_limits(
        self, counts: ColumnCounts, limits: list[float]
    ) -> tuple[Self, ColumnCounts]:
        """With an edge at each of the limits that lies beyond all of these."""
        if not len(self.edges):
            return self, counts
        below = [x for x in limits if -LARGEST < x < self.edges[0]]
        above = [
            np.nextafter(x, np.inf) for x in limits if self.edges[-1] < x < LARGEST
        ]
        finer = type(self)(np.unique([*below, *self.edges, *above]))
        parents = self._parents(finer)
        return finer, replace(
            counts, bins=_shared_out(counts.bins, parents, np.zeros(len(parents)))
        )

    def _parents(self, finer: Self) -> Array:
        """The bin of these in which each of the finer bins lies."""
        finite = np.append(0, self.edges.searchsorted(finer.edges, "right")) + 1
        return np.concatenate([[0], finite, [len(self) - 2, len(self) - 1]])

    def _merged(self, counts: ColumnCounts, kept: Array) -> tuple[Self, ColumnCounts]:
        starts = [0, 1, *(kept + 2), len(self) - 2, len(self) - 1]
        bins = np.add.reduceat(counts.bins, starts, axis=1)
        return type(self)(self.edges[kept]), replace(counts, bins=bins)


def _shared_out(counts: Array, parents: Array, shares: Array) -> Array:
    """Each bin's counts among its parts, by their shares, or else all in the first."""
    reached, totals = np.cumsum(shares), np.bincount(parents, shares)
    within = reached - (np.cumsum(totals) - totals)[parents]
    fractions = np.divide(
        within, totals[parents], out=np.ones(len(parents)), where=totals[parents] > 0
    )
    before = (np.cumsum(counts, axis=1) - counts)[:, parents]
    cumulative = before + np.round(counts[:, parents] * fractions).astype(np.int64)
    return np.diff(cumulative, axis=1, prepend=0)
