"""Queries on a Dask frame: its workers answer them for each partition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from operator import methodcaller
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ...._data.arrays import has_vector_cells
from ...._data.columns import (
    BOOLEANS,
    DATES,
    DURATIONS,
    NOTHING,
    NUMBERS,
    TEXT,
    Column,
    SampleColumns,
    common_type,
)
from ...._data.samples import read_sample
from ...._data.tables import Table, read_table
from ...._typing import Array
from ..._input.rows import is_sampled, sampling_step
from .in_memory import ArrayQueries
from .queries import (
    Content,
    Source,
    Stretches,
    Tally,
    TextFeatures,
    count_periods,
    vectors_error,
)

_PERIOD = "sklearn_repsim.period"
_KIND_OF_DTYPE = {"b": BOOLEANS, "M": DATES, "m": DURATIONS} | dict.fromkeys(
    "iuf", NUMBERS
)


@dataclass(frozen=True, eq=False)
class PartitionQueries:
    """`ColumnQueries` on a Dask frame of the column and perhaps then the periods."""

    frame: Any
    code_of_period: dict[Any, int] | None

    @cached_property
    def kind(self) -> str:
        if known := _KIND_OF_DTYPE.get(self.frame.dtypes.iloc[0].kind):
            return known
        name, sides = repr(self.frame.columns[0]), ("one partition of X", "another")
        return reduce(partial(common_type, column=name, names=sides), self._ask(_kind))

    @property
    def is_categorical(self) -> bool:
        return self.kind == TEXT or self.frame.dtypes.iloc[0].name == "category"

    def has_values(self) -> bool:
        return any(self._ask(methodcaller("has_values")))

    def by_step(self, within: tuple[float, float] | None, by_period: bool) -> Tally:
        return Tally.joined(self._ask(methodcaller("by_step", within, by_period)))

    def by_bin(self, edges: Array) -> Tally:
        return Tally.joined(self._ask(methodcaller("by_bin", edges)))

    def by_level(self) -> Tally:
        return Tally.joined(self._ask(methodcaller("by_level")))

    def by_content(self, features: TextFeatures) -> Content:
        parts = self._ask(methodcaller("by_content", features))
        return Content(*map(Tally.joined, zip(*parts, strict=True)))

    def _ask(self, query: Callable[[ArrayQueries], Any]) -> Sequence[Any]:
        return _on_partitions(partial(_answer, query, self.code_of_period), self.frame)


def _on_partitions(function: Callable[[Any], Any], frame: Any) -> Sequence[Any]:
    import dask  # here, since it is optional

    return dask.compute(*map(dask.delayed(function), frame.to_delayed()))


def _answer(
    query: Callable[[ArrayQueries], Any], code_of_period: Any, partition: Any
) -> Any:
    column, periods = Column(np.empty(0), NOTHING), np.zeros(len(partition), np.intp)
    if len(partition):
        column = read_table(read_sample(partition.iloc[:, :1], "X")).column(0)
    if code_of_period is not None:
        codes, labels = partition.iloc[:, 1].factorize()
        periods = np.array([code_of_period[one] for one in labels], np.intp)[codes]
    return query(ArrayQueries(column, periods))


def _sampled(partition: Any, first: int, step: int) -> Any:
    return partition[is_sampled(first + np.arange(len(partition)), step)]


def _kind(queries: ArrayQueries) -> str:
    return queries.kind


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """`LazyRows` of Dask."""

    frame: Any

    @property
    def header(self) -> SampleColumns:
        return SampleColumns("X", self.frame.shape[1], list(self.frame.columns))

    @cached_property
    def n_rows(self) -> int:
        return len(self.frame)

    def reordered(self, positions: Sequence[int]) -> Any:
        return self.frame[[self.frame.columns[j] for j in positions]]

    def count_blank(self) -> int:
        # The first column nearly always settles it, so the others are not read.
        if not self.frame[self.frame.columns[0]].isna().any().compute():
            return 0
        return self.n_rows - self.without_blank().n_rows

    def without_blank(self) -> "PartitionedRows":
        return PartitionedRows(self.frame.dropna(how="all"))

    def sample(self, positions: Sequence[int]) -> Table:
        import dask

        parts, step = self.reordered(positions).to_delayed(), sampling_step(self.n_rows)
        starts = np.cumsum([0, *dask.compute(*map(dask.delayed(len), parts))])
        firsts = zip(parts, starts.tolist(), strict=False)
        rows = dask.compute(*(dask.delayed(_sampled)(*one, step) for one in firsts))
        frame = nw.concat([nw.from_native(part) for part in rows if len(part)])
        for column in frame.iter_columns():
            if has_vector_cells(column.to_native()):
                raise vectors_error(column.name)
        return read_table(read_sample(frame.to_native(), "X"))

    def source(
        self, positions: Sequence[int], periods: int | Stretches | None
    ) -> Source:
        sample = cache(lambda: self.sample(positions))
        if periods is None:
            columns = [PartitionQueries(self.reordered([j]), None) for j in positions]
            return Source(columns, np.array([self.n_rows]), sample)
        frame = self.frame
        if isinstance(periods, Stretches):
            numbers = frame.assign(**{_PERIOD: 1})[_PERIOD].cumsum() + (
                periods.n_earlier - 1
            )
            frame = frame.assign(**{_PERIOD: numbers - numbers % periods.length})
            name = _PERIOD
            labels, sizes = periods.of(self.n_rows)
        else:
            name = frame.columns[periods]
            totals = frame[name].value_counts(dropna=False).compute()
            totals = totals[totals > 0]  # a categorical also lists what does not occur
            labels, sizes = count_periods(totals.index.tolist(), totals.tolist())
        codes = {label: code for code, label in enumerate(labels)}
        named = (frame[[frame.columns[j], name]] for j in positions)
        return Source(
            [PartitionQueries(one, codes) for one in named], sizes, sample, labels
        )


def is_partitioned(X: Any) -> bool:
    """Whether `X` is a Dask frame."""
    return hasattr(type(X), "npartitions") and getattr(X, "ndim", None) == 2
