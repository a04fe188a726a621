"""Timestamps and counters, which move on by nature."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ..._data.columns import DATES, NUMBERS
from ..._data.tables import Table
from ..._typing import Array

_FEWEST_ROWS = 10
# Correlations with the rows' positions, which allow for late rows and wrong dates.
_LEAST_FOR_TIMES, _LEAST_FOR_COUNTS = 0.95, 0.99
_MOST_ROWS_PER_COUNT = 10  # in the mean, as the lines of an order share its number
_WIDEST_GAP = 2
RUN_MARGIN = 10  # times the reference's longest, beyond which a value is stuck


def find_clocks(sample: Table, step: int) -> dict[int, int]:
    """The columns of times or of counts, from one in `step` rows.

    Each comes with the most rows that may share one of its values.
    """
    clocks = {}
    for j in sample.numeric:
        values = sample.values[np.isfinite(sample.values[:, j]), j].astype(np.float64)
        if len(values) >= _FEWEST_ROWS and _is_clock(values, sample.kinds[j]):
            longest_run = np.unique(values, return_counts=True)[1].max()
            clocks[j] = int(RUN_MARGIN * longest_run * step)
    return clocks


def is_varied(values: Array) -> bool:
    """Whether they are enough, and few rows share each, as for a counter."""
    return _FEWEST_ROWS <= len(values) <= _MOST_ROWS_PER_COUNT * len(np.unique(values))


def runs_with_rows(times: Array) -> bool:
    """Whether they rise or fall with the rows, at any pace."""
    later, earlier = times[1:], times[:-1]
    is_sorted = (later >= earlier).all() or (later <= earlier).all()
    return bool(is_sorted) or _runs_evenly(rankdata(times), _LEAST_FOR_TIMES)


def _is_clock(values: Array, kind: str) -> bool:
    """Whether they run with the rows, up or down, as times or as counts do."""
    low, high = values.min(), values.max()
    if low == high or (kind != DATES and kind != NUMBERS):
        return False
    is_whole = (values == np.round(values)).all()
    is_timestamp = _is_offset(low, high) and low >= (1e7 if is_whole else 1e9)
    if kind == DATES or is_timestamp:
        return runs_with_rows(values)
    return is_whole and is_varied(values) and _runs_evenly(values, _LEAST_FOR_COUNTS)


def _runs_evenly(values: Array, least: float) -> bool:
    scaled = values / abs(values).max()
    return abs(np.corrcoef(scaled, np.arange(len(values)))[0, 1]) >= least


def _is_offset(first: float, last: float) -> bool:
    """Whether a range is far from 0, as for timestamps and not for prices."""
    return bool(last / 2 - first / 2 < first / 4)


def may_be_quantity(kind: str, first: float, last: float, n_rows: int) -> bool:
    """Whether a clock may as well be sorted prices. Only its pace then tells."""
    has_gaps = last - first > _WIDEST_GAP * n_rows
    return kind != DATES and has_gaps and not _is_offset(first, last)


def horizon(first: float, last: float) -> float:
    """The latest that a clock with this range can show. Beyond it lie wrong units."""
    first, last = float(first), float(last)
    if last >= 1e8:  # for seconds since 1970, half as many again are decades
        return last + max(100 * (last - first), last / 2)
    return last + 1e6 * (last - first)


def with_shuffled_clocks(
    table: Table, clocks: Collection[int], rng: np.random.Generator
) -> Table:
    """So that a clock tells no period from another, but for its missing values."""
    if not clocks:
        return table
    values = table.values.copy()
    for j in clocks:
        known = np.flatnonzero(np.isfinite(values[:, j]))
        values[known, j] = rng.permutation(values[known, j])
    return replace(table, values=values)
