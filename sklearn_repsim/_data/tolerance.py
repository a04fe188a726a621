"""Which numbers of a column are equal.

A rank test or a histogram would otherwise tell 1/7 from 0.1428571429.
"""

from typing import NamedTuple, Self

import numpy as np

from .._typing import Array

# Enough for float32, also as text, and for the ten decimals of pandas' JSON.
RELATIVE, ABSOLUTE = 2e-7, 1e-10

_LARGEST_SHARE_OF_SPREAD = 1e-3
_DOUBLE_NOISE = 1e-13
_MANY_VALUES = 1000
_BLOCK, _WIDE = 4, 100  # tolerances


class Tolerance(NamedTuple):
    """Two numbers are equal if they differ by at most `relative` · |x| + `absolute`.

    Distinct integers never are. The methods take finite values in rising order.
    """

    relative: float = RELATIVE
    absolute: float = ABSOLUTE

    @classmethod
    def of(cls, distinct: Array, weights: Array | None = None) -> Self:
        """The default, shrunk to a thousandth of the spread of a column's values.

        So a tiny unit or a huge offset hides no change. Each distinct value counts
        once, so that neither does a sentinel. An entry may stand for `weights` of them.
        """
        if not len(distinct):
            return cls()
        reached = (
            np.arange(1, len(distinct) + 1) if weights is None else weights.cumsum()
        )
        low, high = distinct[reached.searchsorted(reached[-1] * np.r_[0.25, 0.75])] / 2
        size = max(abs(low), abs(high))
        spread = high - low if high - low > _DOUBLE_NOISE * size else size
        if not (most := float(_LARGEST_SHARE_OF_SPREAD * spread)):
            return cls()
        # A tiny unit would not survive ten decimals, so only arithmetic can blur it.
        absolute = ABSOLUTE if most >= 10 * ABSOLUTE else _DOUBLE_NOISE * spread
        return cls(min(RELATIVE, most / size), max(absolute, np.finfo(float).tiny))

    def margins(self, values: Array) -> Array:
        """How far a number that equals each value may lie from it."""
        margins = self.relative * abs(values) + self.absolute
        return np.where(_is_integer(values), np.minimum(margins, 0.25), margins)

    def class_starts(self, distinct: Array, counts: Array) -> Array:
        """The position of the first value in each class of equal ones."""
        size = self.relative * abs(distinct) + self.absolute
        units = np.sign(distinct) * (np.log(size) - np.log(self.absolute))
        units /= self.relative
        is_start = np.diff(units, prepend=-np.inf) > 1
        if is_start.all():
            return np.arange(len(distinct))
        chain_starts = np.maximum.accumulate(np.where(is_start, units, -np.inf))
        if (units - chain_starts).max() > _BLOCK:
            is_start[_cuts_in_chains(units, counts)] = True
        integers = np.flatnonzero(_is_integer(distinct))
        is_start[integers[1:][np.diff(np.cumsum(is_start)[integers]) == 0]] = True
        return np.flatnonzero(is_start)

    def class_bounds(
        self, lowest: Array, highest: Array, counts: Array
    ) -> tuple[Array, Array, Array]:
        """For groups of values: the lower edges, upper edges and counts of classes.

        The edges leave room for rounding. Neighbours too near for that share an edge,
        which leaves the room to the denser, unless both are wide ranges.
        """
        starts = self.class_starts(lowest, counts)
        lowest, highest = lowest[starts], np.maximum.reduceat(highest, starts)
        counts = np.add.reduceat(counts, starts)
        with np.errstate(over="ignore"):
            below = lowest - self.margins(lowest)
            above = np.nextafter(highest + self.margins(highest), np.inf)
            density = counts / (above - below)
            is_wide = highest - lowest > _WIDE * (lowest - below)
        shared = np.where(density[:-1] >= density[1:], above[:-1], below[1:])
        shared = np.where(is_wide[:-1] & is_wide[1:], lowest[1:], shared)
        overlap = np.flatnonzero(above[:-1] > below[1:])
        above[overlap] = below[overlap + 1] = shared[overlap]
        return below, above, counts


def _is_integer(values: Array) -> Array:
    return (values == np.round(values)) & (abs(values) <= 2**53)


def _cuts_in_chains(units: Array, counts: Array) -> Array:
    """Dense values would all be equal, each to the next. So cut once in each block.

    The cut goes where it parts the fewest rows that are within a tolerance.
    """
    reached = np.append(0, np.cumsum(counts))
    below = reached[1:-1] - reached[units.searchsorted(units[1:] - 1)]
    above = reached[units.searchsorted(units[:-1] + 1, "right")] - reached[1:-1]
    blocks = units[:-1] // _BLOCK
    firsts = np.flatnonzero(np.diff(blocks, prepend=-np.inf))
    best = np.lexsort([np.minimum(below, above), blocks])[firsts]
    is_crossed = np.maximum.reduceat(units[:-1], firsts) - units[firsts] >= _BLOCK / 2
    return best[is_crossed] + 1


def merge_equal(values: Array, n_reference: int) -> Array:
    """With each class of equal numbers written as its commonest member.

    The first `n_reference` values set the tolerance. If no two need merging, this is
    `values` itself.
    """
    distinct, counts = _distinct_finite(values)
    with np.errstate(over="ignore"):
        is_near = np.diff(distinct) <= RELATIVE * abs(distinct[1:]) + ABSOLUTE
    if not is_near.any():
        return values
    # Among many distinct values, rounded copies cannot pass for the spread.
    is_varied = len(distinct) > _MANY_VALUES
    tolerance = Tolerance.of(
        distinct if is_varied else _distinct_finite(values[:n_reference])[0]
    )
    has_neighbour = np.append(is_near, False) | np.append(False, is_near)
    distinct, counts = distinct[has_neighbour], counts[has_neighbour]
    starts = tolerance.class_starts(distinct, counts)
    sizes = np.diff(starts, append=len(distinct))
    members = np.flatnonzero(np.repeat(sizes > 1, sizes))
    if not len(members):
        return values
    sizes = sizes[sizes > 1]
    classes = np.repeat(np.arange(len(sizes)), sizes)
    order = np.lexsort([-counts[members], classes])
    old = distinct[members]
    new = old[order[np.cumsum(sizes) - sizes]][classes]
    return _replaced(values, old[old != new], new[old != new])


def _replaced(values: Array, old: Array, new: Array) -> Array:
    """A copy with each of the sorted `old` numbers replaced by its `new` one."""
    # Few are old, and a table of hashes rules out the others faster than a search.
    n_bits = (32 * len(old)).bit_length()

    def hashes(numbers: Array) -> Array:
        bits = (numbers + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return (bits >> np.uint64(64 - n_bits)).view(np.int64)

    values, may_be_old = values.astype(np.float64), np.zeros(2**n_bits, dtype=bool)
    may_be_old[hashes(old)] = True
    rows = np.flatnonzero(may_be_old[hashes(values)])
    at = np.minimum(old.searchsorted(values[rows]), len(old) - 1)
    values[rows] = np.where(old[at] == values[rows], new[at], values[rows])
    return values


def _distinct_finite(values: Array) -> tuple[Array, Array]:
    finite = values[np.isfinite(values)].astype(np.float64, copy=False)
    return np.unique(finite, return_counts=True)
