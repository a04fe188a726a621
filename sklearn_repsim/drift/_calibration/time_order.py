"""Whether a reference without `groups` is in time order, sorted, or neither."""

from collections.abc import Collection
from math import ceil
from typing import Any

import numpy as np
from scipy.special import bdtrc, chdtrc

from ..._data.columns import DATES, read_column
from ..._data.encodings import level_codes
from ..._data.row_index import has_rising_times
from ..._data.samples import Sample
from ..._data.tables import Table
from ..._typing import Array
from .._input.reference import Reference
from .._input.rows import sample_of, sampling_step
from .clusters import is_sorted_by_cluster
from .periods import (
    Periods,
    check_all_have_periods,
    read_periods,
    stretch_length,
    stretches,
)
from .variation import FEWEST_PERIODS

BY_GROUPS, BY_TIME_ORDER = "groups", "time order"

_LEVEL = 1e-3
_N_BINS, _MOST_COLUMNS = 4, 100
# The median of Cramér's V² is under 0.05 on real streams, and over 0.15 on classes.
_LARGEST_USUAL_ASSOCIATION = 0.08
_LARGEST_SHARE_OF_SORTED = 0.95  # a rarer value may be at one end by chance


def check_time_order(time_order: Any, groups: Any) -> None:
    """Refuse a bad `time_order` argument."""
    if not (isinstance(time_order, bool | np.bool_) or time_order == "auto"):
        raise TypeError(
            f"time_order must be 'auto', True or False, got {time_order!r}."
        )
    if groups is not None and time_order not in ("auto", False):
        raise ValueError("time_order=True cuts periods of its own. Leave groups out.")


def is_in_time_order(
    time_order: bool | str,
    n_rows: int,
    sample: Table | None,
    clocks: Collection[int],
    X: Any = None,
    y: Any = None,
) -> bool:
    """Whether to take the `stretches` of a reference for its periods.

    They would cost power on independent rows, and blind the test on sorted ones. So
    they must differ beyond chance, or their rows come in clusters, and not as sorting
    makes them.
    """
    has_enough = ceil(n_rows / stretch_length(n_rows)) >= FEWEST_PERIODS
    if time_order != "auto":
        if time_order and not has_enough:
            raise ValueError(
                f"time_order=True needs {FEWEST_PERIODS} stretches of 30 rows, and X "
                f"has {n_rows} rows. Pass more, or pass groups."
            )
        return bool(time_order)
    if sample is None or not has_enough or _is_sorted_target(y):
        return False
    columns = [j for j in range(sample.width) if j not in clocks]
    columns = columns[:: -(-len(columns) // _MOST_COLUMNS) or 1]
    blocks = stretches(len(sample)).codes
    found = [
        test for j in columns if (test := _association(_binned(sample, j), blocks))
    ]
    pvalues = [pvalue * len(found) for pvalue, _ in found]
    pvalues += [_repeats_pvalue(sample.values[:, j]) * len(columns) for j in columns]
    if min(pvalues, default=1) > _LEVEL:
        return False
    if has_rising_times(X):
        return True
    n_values = [
        _sorted_values(sample.values[:, j], j in sample.levels) for j in columns
    ]
    if any(sample.kinds[j] == DATES for j in clocks):
        # A month or a year is sorted by the time. An age means a table sorted by birth.
        return max(n_values) <= blocks[-1]
    association = np.median([v_squared for _, v_squared in found] or [0])
    if any(n_values) or association > _LARGEST_USUAL_ASSOCIATION:
        return False
    return not is_sorted_by_cluster(sample, columns)


def _binned(sample: Table, j: int) -> Array:
    """Quartiles, or the commonest levels and all others; and missing values."""
    values = sample.values[:, j]
    is_missing = np.isnan(values)
    if j in sample.levels:
        codes = level_codes(sample, j)
        ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        bins = np.minimum(ranks[codes], _N_BINS - 1)
    elif is_missing.all():
        bins = np.zeros(len(values), np.intp)
    else:
        levels = np.arange(1, _N_BINS) / _N_BINS
        cuts = np.quantile(values[~is_missing], levels, method="lower")
        bins = cuts.searchsorted(values)
        if not bins[~is_missing].any():  # most are the largest value
            bins = (values < cuts[0]).astype(np.intp)
    return np.where(is_missing, _N_BINS, bins)


def _association(bins: Array, blocks: Array) -> tuple[float, float] | None:
    """The p-value of Pearson's χ² test, and Cramér's V², over bins with enough rows."""
    n_blocks = blocks[-1] + 1
    table = np.bincount(bins * n_blocks + blocks, minlength=(_N_BINS + 1) * n_blocks)
    table = table.reshape(-1, n_blocks)
    table = table[table.sum(axis=1) >= 2 * n_blocks]
    table = table[:, table.any(axis=0)]
    if min(table.shape) < 2:
        return None
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi2 = ((table - expected) ** 2 / expected).sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    v_squared = (chi2 - freedom) / table.sum() / (min(table.shape) - 1)
    return float(chdtrc(freedom, chi2)), float(v_squared)


def _repeats_pvalue(values: Array) -> float:
    """Of the rows that repeat the value before them, as the lines of an order do."""
    values = values[~np.isnan(values)]
    if (n := len(values)) < 2:
        return 1.0
    counts = np.unique(values, return_counts=True)[1]
    chance = counts @ (counts - 1) / (n * (n - 1))
    return float(bdtrc(np.sum(values[1:] == values[:-1]) - 1, n - 1, chance))


def _sorted_values(values: Array, is_categorical: bool) -> int:
    """The number of distinct values if the rows are sorted by them, and otherwise 0."""
    values = values[~np.isnan(values)]
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) < 2 or counts.max() > _LARGEST_SHARE_OF_SORTED * len(values):
        return 0
    earlier, later = values[:-1], values[1:]
    if len(counts) <= np.sqrt(len(values)):  # classes, in any order
        is_sorted = np.sum(earlier != later) < len(counts)
    elif is_categorical and len(counts) > len(values) / 2:
        is_sorted = False
    else:
        is_sorted = (earlier <= later).all() or (earlier >= later).all()
    return len(counts) * bool(is_sorted)


def _is_sorted_target(y: Any) -> bool:
    if y is None or (targets := np.asarray(y)).size != len(targets):
        return False
    try:
        column = read_column(targets.ravel()[:: sampling_step(len(targets))], "y")
    except (TypeError, ValueError):  # only a preprocessor may need to understand y
        return False
    return bool(_sorted_values(column.values, column.levels is not None))


def find_periods(
    time_order: bool | str, reference: Reference, sample: Sample, y: Any, groups: Any
) -> tuple[Periods | None, str | None]:
    """The period of each row of a reference, if they have any, and where it is from."""
    check_time_order(time_order, groups)
    schema, rows, used = reference
    if groups is not None:
        periods, source = read_periods(groups, sample), BY_GROUPS
    else:
        table = None if rows.table is None else sample_of(rows.table)
        if not is_in_time_order(
            time_order, len(sample), table, schema.clocks, sample.rows, y
        ):
            return None, None
        periods, source = stretches(len(sample)), BY_TIME_ORDER
    check_all_have_periods(bool((periods.codes[used] < 0).any()))
    return periods._replace(codes=periods.codes[used]), source
