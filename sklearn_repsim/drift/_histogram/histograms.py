"""The histograms of a reference, which grow a chunk at a time."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from ..._data.columns import BOOLEANS, NOTHING, TEXT, common_type
from ..._data.row_index import in_utc
from ..._state import StoredFields
from ..._typing import Array
from .._calibration.periods import STRETCHES
from .._calibration.scores import usual_range
from .._comparison.extremes import extreme_limits
from .._input.free_text import single_share
from .._input.schema import Schema
from ._engines.queries import (
    ColumnQueries,
    Source,
    Stretches,
    TextFeatures,
    check_period_limit,
)
from .category_bins import CategoryBins
from .counts import ColumnCounts
from .number_bins import NumberBins

_SAMPLES = "the reference", "X"


@dataclass(frozen=True, eq=False)
class ColumnHistogram(StoredFields):
    """One column of the reference. Until it has a value, it has no bins."""

    name: Hashable
    kind: str
    bins: NumberBins | CategoryBins | None
    counts: ColumnCounts  # without bins: of all values, and of missing ones

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        state["kind"] = state.pop("holds")
        return state

    @classmethod
    def empty(cls, name: Hashable) -> Self:
        """With no rows, in no periods."""
        return cls(name, NOTHING, None, _no_values(np.zeros(0, np.int64), None))

    def count(self, source: Source, j: int) -> ColumnCounts:
        """A batch's values in these bins."""
        column, sizes = source.columns[j], source.sizes
        if self._common_type(column) is None or not sizes.any():
            return _no_values(sizes, self.bins)
        if isinstance(self.bins, CategoryBins):
            return self.bins.count(column, sizes, lambda: source.sample().column(j))
        if self.bins is not None:
            return self.bins.count(column, sizes)
        if column.kind == TEXT:
            tally = column.by_content(TextFeatures()).lengths
        else:
            tally = column.by_bin(np.zeros(1))
        return ColumnCounts.of(np.array([[tally.counts.sum()]]), sizes)

    def learn(
        self,
        source: Source,
        j: int,
        sizes: Array,
        unnamed: CategoryBins,
        schema: Schema,
    ) -> Self:
        """With more rows. A new categorical column starts from the `unnamed` bins."""
        column = source.columns[j]
        kind, bins, counts = self._common_type(column), self.bins, self.counts
        if kind is None or (bins is None and not column.has_values()):
            return replace(self, counts=counts + _no_values(sizes, bins))
        if bins is None:
            bins = NumberBins(np.empty(0))
            is_declared = schema.categorical is not None and schema.categorical[j]
            if is_declared or column.is_categorical:
                bins = replace(unnamed, is_text=kind == TEXT)
                if kind == TEXT and (
                    j in schema.clocks or single_share(source.sample(), j)
                ):
                    bins = bins.for_free_text(source.sample().column(j))
            counts = _no_values(counts.bins[:, -1], bins)
        if isinstance(bins, NumberBins):
            return type(self)(self.name, kind, *bins.learn(counts, column, sizes))
        learned = bins.learn(counts, column, sizes, lambda: source.sample().column(j))
        return type(self)(self.name, kind, *learned)

    def in_periods(self, positions: Array, n_periods: int) -> Self:
        """With its periods at these positions."""
        return replace(self, counts=self.counts.in_periods(positions, n_periods))

    def with_limits(self) -> Self:
        """With bins for values beyond the periods' usual range, and extreme ones."""
        if not isinstance(self.bins, NumberBins):
            return self
        limits = [*self.extreme_limits, *self.usual_range]
        return type(self)(
            self.name, self.kind, *self.bins.with_limits(self.counts, limits)
        )

    @cached_property
    def extreme_limits(self) -> tuple[float, float]:
        """Beyond which a finite number is extreme; NaN if none is."""
        if self.kind == BOOLEANS:
            return np.nan, np.nan
        below, above = extreme_limits(*np.array(self.counts.range)).tolist()
        return below, above

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        """The range that most periods stay within."""
        return usual_range(*self.counts.extremes.T)

    def _common_type(self, column: ColumnQueries) -> str | None:
        """What both hold, or None if `column` has only missing values to offer."""
        if column.kind == NOTHING:
            return None
        try:
            return common_type(self.kind, column.kind, repr(self.name), _SAMPLES)
        except TypeError:
            if column.has_values():
                raise
        return None


def _no_values(sizes: Array, bins: NumberBins | CategoryBins | None) -> ColumnCounts:
    def zeros(width: int) -> Array:
        return np.zeros((len(sizes), width), np.int64)

    counts = ColumnCounts.of(zeros(1 if bins is None else len(bins) - 1), sizes)
    if not isinstance(bins, CategoryBins):
        return counts
    return replace(counts, lengths=zeros(bins.n_lengths), tokens=zeros(bins.n_tokens))


@dataclass(frozen=True, eq=False)
class Histograms(StoredFields):
    """All columns of the reference."""

    columns: tuple[ColumnHistogram, ...]
    key: int
    min_frequency: int
    periods: tuple[Any, ...] | None  # their labels, with `groups`
    stretch_length: int | None = None  # if the periods are stretches of rows

    @property
    def names(self) -> tuple[Hashable, ...]:
        """Those of the columns."""
        return tuple(column.name for column in self.columns)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Those of the columns. One is known from its first value on."""
        return tuple(column.kind for column in self.columns)

    @cached_property
    def sizes(self) -> Array:
        """The rows of each period."""
        return self.columns[0].counts.bins.sum(axis=1)

    def with_room_for(self, n_rows: int) -> Self:
        """With stretches so long that these further rows make at most twice as many."""
        merged, total = self, self.sizes.sum() + n_rows
        while merged.stretch_length and total > 2 * STRETCHES * merged.stretch_length:
            assert merged.periods is not None
            columns = (replace(c, counts=c.counts.in_pairs()) for c in merged.columns)
            merged = replace(
                merged,
                columns=tuple(columns),
                periods=merged.periods[::2],
                stretch_length=2 * merged.stretch_length,
            )
        return merged

    @property
    def next_stretches(self) -> Stretches | None:
        """The periods of further rows, unless `groups` gives those."""
        length = self.stretch_length
        return Stretches(int(self.sizes.sum()), length) if length else None

    def count(self, source: Source) -> tuple[ColumnCounts, ...]:
        """A batch in these bins."""
        return tuple(column.count(source, j) for j, column in enumerate(self.columns))

    def learn(self, source: Source, schema: Schema) -> Self:
        """With more rows."""
        periods, positions = _joined_periods(self.periods, source.periods)
        n_periods = len(periods or [0])
        check_period_limit(n_periods)
        unnamed = CategoryBins(self.key, self.min_frequency, is_text=False)
        sizes = np.pad(source.sizes, (0, n_periods - len(positions)))
        # While it learns, a column has the chunk's periods first, as the engine has.
        order = np.append(positions, np.setdiff1d(np.arange(n_periods), positions))
        earlier = np.argsort(order)[: len(self.sizes)]
        columns = []
        for j, column in enumerate(self.columns):
            column = column.in_periods(earlier, n_periods)
            column = column.learn(source, j, sizes, unnamed, schema)
            columns.append(column.in_periods(order, n_periods).with_limits())
        return replace(self, columns=tuple(columns), periods=periods)

    @cached_property
    def fingerprint(self) -> str:
        """The same for two references only if their counts can be compared."""
        digest = blake2b(digest_size=12)
        for column in self.columns:
            bins, layout = column.bins, []
            if isinstance(bins, NumberBins):
                layout = [edge.hex() for edge in bins.edges.tolist()]
            elif bins is not None:
                layout = [str(bins.key), str(bins.counts_ends), *bins.names]
                layout += (
                    [str(bins.offset), *bins.tokens]
                    if bins.offset or bins.tokens
                    else []
                )
            for text in str(column.name), str(len(layout)), *layout:
                digest.update(text.encode(errors="surrogatepass") + b"\0")
        return digest.hexdigest()


def _joined_periods(
    earlier: Sequence[Any] | None, later: Sequence[Any] | None
) -> tuple[tuple[Any, ...] | None, Array]:
    """The labels of both, and the position of each later one."""
    if earlier is None or later is None:
        return None, np.zeros(1, np.intp)
    labels, positions = list(earlier), []
    position_of = {label: i for i, label in enumerate(earlier)}
    # JSON has turned the labels that are not numbers, such as dates, into text.
    by_text = {in_utc(one): i for one, i in position_of.items() if isinstance(one, str)}
    for label in later:
        position = position_of.get(label, by_text.get(in_utc(str(label)), len(labels)))
        if position == len(labels):
            labels.append(label)
        positions.append(position)
    return tuple(labels), np.array(positions, np.intp)
