"""Queries on a column that is in memory."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from ...._data.columns import TEXT, Column
from ...._data.tables import Table
from ...._typing import Array
from ..._calibration.periods import Periods
from ..._input.rows import sample_of
from .queries import (
    LOG_OF_INFINITY,
    LOG_OFFSET,
    PART,
    SMALLEST_MAGNITUDE,
    STEPS_IN_RANGE,
    STEPS_PER_LOG_UNIT,
    WHOLE,
    Content,
    Source,
    Tally,
    TextFeatures,
)

_NO_NUMBERS = np.empty(0)


@dataclass(frozen=True, eq=False)
class ArrayQueries:
    """`ColumnQueries` with NumPy."""

    column: Column
    periods: Array
    weights: Array | None = None  # how many rows each entry stands for

    @property
    def kind(self) -> str:
        return self.column.kind

    @property
    def is_categorical(self) -> bool:
        return self.column.levels is not None

    def has_values(self) -> bool:
        return not np.isnan(self.column.values).all()

    def by_step(self, within: tuple[float, float] | None, by_period: bool) -> Tally:
        periods, values, weights = self._known(self.column.decoded())
        if within is None:
            logs = np.log(np.maximum(abs(values), SMALLEST_MAGNITUDE))
            steps = np.floor(np.minimum(logs, LOG_OF_INFINITY) * STEPS_PER_LOG_UNIT)
            steps = np.sign(values) * (steps + LOG_OFFSET)
        else:
            low, high = within
            part = np.flatnonzero((low <= values) & (values <= high))
            periods, values, weights = periods[part], values[part], weights[part]
            steps = np.floor((values - low) / (high - low) * STEPS_IN_RANGE)
        return grouped(periods * by_period, steps, weights, values, values)

    def by_bin(self, edges: Array) -> Tally:
        periods, values, weights = self._known(self.column.decoded())
        bins = edges.searchsorted(values, "right")
        return grouped(periods, bins, weights, values, values)

    def by_level(self) -> Tally:
        return self._by_text(_composed if self.column.kind == TEXT else _spelled_number)

    def _by_text(self, spell: Callable[[Any], str]) -> Tally:
        column = self.column.as_categories()
        periods, codes, weights = self._known(column.values)
        tally = grouped(periods, codes, weights, codes, codes)
        assert column.levels is not None
        levels = column.levels[tally.keys.astype(np.intp)].tolist()
        keys = np.fromiter(map(spell, levels), dtype=object, count=len(levels))
        return Tally(tally.periods, keys, tally.counts, _NO_NUMBERS, _NO_NUMBERS)

    def by_content(self, features: TextFeatures) -> Content:
        tally = self._by_text(str)
        whole, texts = set(features.whole), tally.keys.tolist()
        keys = [
            WHOLE + one if one in whole else PART + features.stand_in(one)
            for one in texts
        ]
        folded = list(map(features.folded, texts))
        searched, found = [re.sub("[0-9]", "0", text) for text in folded], []
        for pattern in map(re.compile, features.patterns):
            has_it = np.array(
                [pattern.search(text) is not None for text in searched], bool
            )
            found.append(np.bincount(tally.periods, tally.counts * has_it))
        return Content(
            _regrouped(tally, np.array(list(map(_composed, keys)), dtype=object)),
            _regrouped(tally, np.fromiter(map(len, folded), dtype=np.intp)),
            tally_of_table(
                np.transpose(found), np.arange(tally.periods.max(initial=-1) + 1)
            ),
        )

    def _known(self, values: Array) -> tuple[Array, Array, Array]:
        is_known = ~np.isnan(values)
        weights = np.ones(len(values), int) if self.weights is None else self.weights
        values = values[is_known].astype(np.float64, copy=False)
        return self.periods[is_known], values, weights[is_known]


def grouped(
    periods: Array, keys: Array, counts: Array, lowest: Array, highest: Array
) -> Tally:
    """With each pair of a period and a whole-number key once, in order."""
    keys = keys.astype(np.int64)
    least = keys.min(initial=0)
    span = keys.max(initial=0) - least + 1
    codes = periods * span + (keys - least)
    if (periods.max(initial=0) + 1) * span <= 4 * len(codes):
        pairs = np.arange(codes.max() + 1)  # which saves sorting many rows
    else:
        pairs, codes = np.unique(codes, return_inverse=True)
    totals = np.bincount(codes, counts, minlength=len(pairs)).astype(np.int64)
    low, high = np.full(len(pairs), np.inf), np.full(len(pairs), -np.inf)
    np.minimum.at(low, codes, lowest)
    np.maximum.at(high, codes, highest)
    fields = pairs // span, pairs % span + least, totals, low, high
    return Tally(*(field[totals > 0] for field in fields))


def tally_of_table(counts: Array, periods: Array) -> Tally:
    """From counts with a row for each of some periods, and a column for each key."""
    counts = np.reshape(counts, (len(periods), -1 if np.size(counts) else 0))
    rows, keys = np.nonzero(counts)
    found = counts[rows, keys].astype(np.int64)
    return Tally(periods[rows], keys, found, _NO_NUMBERS, _NO_NUMBERS)


def _regrouped(tally: Tally, keys: Array) -> Tally:
    distinct, codes = np.unique(keys, return_inverse=True)
    zeros = np.zeros(len(codes))
    periods, codes, counts, *_ = grouped(
        tally.periods, codes, tally.counts, zeros, zeros
    )
    return Tally(periods, distinct[codes], counts, _NO_NUMBERS, _NO_NUMBERS)


def _composed(text: str) -> str:
    return normalize("NFC", text)


def _spelled_number(value: float) -> str:
    """The same text for 3 and 3.0, and for 0.1 in single and in double precision."""
    if value.is_integer():
        return str(int(value))
    return str(np.float32(value)) if 1e-30 < abs(value) < 1e4 else repr(value)


def table_source(table: Table, periods: Periods | None = None) -> Source:
    """The columns of a table."""
    codes = np.zeros(len(table), np.intp) if periods is None else periods.codes
    labels = None if periods is None else periods.labels
    columns = [ArrayQueries(table.column(j), codes) for j in range(table.width)]
    sizes = np.bincount(codes, minlength=len(labels or [0]))
    return Source(columns, sizes, lambda: sample_of(table), labels)
