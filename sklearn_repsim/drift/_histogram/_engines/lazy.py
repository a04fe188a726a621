"""Queries that polars, DuckDB and Spark run, written in narwhals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ...._data.columns import TEXT, Column, SampleColumns, read_column
from ...._data.containers import series_values
from ...._data.tables import Table, table_of_columns
from ...._typing import Array
from ..._input.rows import is_sampled, sampling_step
from .dialects import ROW, Dialect
from .in_memory import ArrayQueries, tally_of_table
from .queries import (
    ACCENT_MARK,
    ACCENTED,
    LOG_OF_INFINITY,
    LOG_OFFSET,
    PART,
    SMALLEST_MAGNITUDE,
    STEPS_IN_RANGE,
    STEPS_PER_LOG_UNIT,
    WHOLE,
    Content,
    Source,
    Stretches,
    Tally,
    TextFeatures,
    count_periods,
    vectors_error,
)


@dataclass(frozen=True, eq=False)
class LazyQueries:
    """`ColumnQueries` on a lazy frame with a `value` and perhaps a `period`."""

    frame: Any
    name: Any
    plain_kind: str | None  # None if the values must be fetched to be read
    code_of_period: dict[Any, int] | None

    @property
    def kind(self) -> str:
        return self.plain_kind or self._distinct.kind

    @property
    def is_categorical(self) -> bool:
        return self.kind == TEXT

    def has_values(self) -> bool:
        rows = self.frame.filter(~_is_missing("value", self.plain_kind))
        return bool(rows.head(1).select(nw.len()).collect().item())

    def by_step(self, within: tuple[float, float] | None, by_period: bool) -> Tally:
        if self._numbers is None:
            return self._distinct.by_step(within, by_period)
        value = nw.col("value")
        if within is None:
            rows, logs = self._numbers, value.abs().clip(SMALLEST_MAGNITUDE).log()
            logs = logs.clip(upper_bound=LOG_OF_INFINITY)
            sign = (value > 0).cast(nw.Int32) - (value < 0).cast(nw.Int32)
            steps = sign * ((logs * STEPS_PER_LOG_UNIT).floor() + LOG_OFFSET)
        else:
            low, high = within
            rows = self._numbers.filter(value >= low, value <= high)
            steps = ((value - low) / (high - low) * STEPS_IN_RANGE).floor()
        return self._tally_numbers(rows, steps, self._period if by_period else [])

    def by_bin(self, edges: Array) -> Tally:
        if self._numbers is None:
            return self._distinct.by_bin(edges)
        bins = _binary_search(edges.tolist(), 0, len(edges))
        return self._tally_numbers(self._numbers, bins, self._period)

    def by_level(self) -> Tally:
        return self._distinct.by_level()

    def by_content(self, features: TextFeatures) -> Content:
        if self.plain_kind != TEXT:
            return self._distinct.by_content(features)
        value, text = nw.col("value"), nw.col("text")
        folded = value.str.replace_all(ACCENTED, ACCENT_MARK)
        rows = self.frame.drop_nulls("value")
        rows = rows.with_columns(text=folded if features.folds_accents else value)
        middle = text.str.tail(2 + features.offset).str.head(2)
        key = nw.concat_str(nw.lit(PART), text.str.head(1), middle)
        if features.whole:
            whole = nw.concat_str(nw.lit(WHOLE), value)
            key = nw.when(value.is_in(features.whole)).then(whole).otherwise(key)
        texts = replace(self, frame=rows)
        lengths = texts._counted(text.str.len_chars()).by_level()
        return Content(
            texts._counted(key).by_level(),
            lengths._replace(keys=lengths.keys.astype(np.intp)),
            texts._search(features.patterns),
        )

    def _search(self, patterns: Sequence[str]) -> Tally:
        if not patterns:
            return tally_of_table(np.empty(0), np.empty(0, np.intp))
        text = nw.col("text").str
        has = {
            f"p{k}": text.contains(one).cast(nw.Int64) for k, one in enumerate(patterns)
        }
        rows = self.frame.with_columns(text=text.replace_all("[0-9]", "0"))
        rows, sums = rows.select(*self._period, **has), nw.col(*has).sum()
        found = rows.group_by("period").agg(sums) if self._period else rows.select(sums)
        found = found.with_columns(nw.col(*has).cast(nw.Int64)).collect()
        counts = found.select(*has).to_numpy()
        return tally_of_table(counts, self._period_codes(found))

    @property
    def _period(self) -> list[str]:
        return [] if self.code_of_period is None else ["period"]

    @cached_property
    def _numbers(self) -> Any:
        """The rows that have a value, if that is a float; otherwise None."""
        if self.plain_kind in (TEXT, None):
            return None
        return self.frame.filter(~nw.col("value").is_nan())

    @cached_property
    def _distinct(self) -> ArrayQueries:
        return self._counted(nw.col("value"))

    def _counted(self, key: Any) -> ArrayQueries:
        """The distinct values of an expression, each weighted by its rows."""
        keys = self.frame.with_columns(value=key)
        groups = keys.group_by("value", *self._period).agg(n=nw.len()).collect()
        column = _read(groups["value"], self.name)
        counts = groups["n"].to_numpy().astype(np.int64)
        return ArrayQueries(column, self._period_codes(groups), counts)

    def _tally_numbers(self, rows: Any, key: Any, period: list[str]) -> Tally:
        value = nw.col("value")
        groups = (
            rows.with_columns(key=key.cast(nw.Int32))
            .group_by("key", *period)
            .agg(n=nw.len(), lowest=value.min(), highest=value.max())
            .collect()
        )
        keys, counts = (groups[one].to_numpy().astype(np.int64) for one in ("key", "n"))
        extremes = (groups[one].to_numpy() for one in ("lowest", "highest"))
        return Tally(self._period_codes(groups), keys, counts, *extremes)

    def _period_codes(self, groups: Any) -> Array:
        if self.code_of_period is None or "period" not in groups.columns:
            return np.zeros(len(groups), np.intp)
        labels = groups["period"].to_list()
        return np.array([self.code_of_period[label] for label in labels], np.intp)


def _binary_search(edges: list[float], start: int, stop: int) -> Any:
    """How many edges a value reaches, given that it is from `start` to `stop`."""
    if start == stop:
        return nw.lit(start, nw.Int32)
    middle = (start + stop) // 2
    return (
        nw.when(nw.col("value") >= edges[middle])
        .then(_binary_search(edges, middle + 1, stop))
        .otherwise(_binary_search(edges, start, middle))
    )


def _is_missing(name: str, kind: str | None) -> Any:
    value = nw.col(name)
    return value.is_null() if kind in (TEXT, None) else value.is_null() | value.is_nan()


def _read(series: Any, name: Any) -> Column:
    return read_column(series_values(series), f"column {name!r} of X")


@dataclass(frozen=True, eq=False)
class EngineRows:
    """`LazyRows` of polars, DuckDB or Spark."""

    dialect: Dialect
    drops_blank: bool = False

    @property
    def header(self) -> SampleColumns:
        return SampleColumns("X", len(self.dialect.names), self.dialect.names)

    @cached_property
    def n_rows(self) -> int:
        return _count(self._frame())

    def reordered(self, positions: Sequence[int]) -> Any:
        return self.dialect.reordered(positions)

    def count_blank(self) -> int:
        # The first column nearly always settles it, so the others are not read.
        first = _is_missing("c0", self._kinds[0])
        return _count(self._frame().filter(first)) and _count(
            self._frame().filter(self._is_blank)
        )

    def without_blank(self) -> "EngineRows":
        return replace(self, drops_blank=True)

    def sample(self, positions: Sequence[int]) -> Table:
        names, step = [f"c{j}" for j in positions], sampling_step(self.n_rows)
        numbered = self.dialect.numbered(self._frame().select(names))
        rows = numbered.filter(is_sampled(nw.col(ROW), step)).collect().sort(ROW)
        columns = []
        for j, name in zip(positions, names, strict=True):
            if isinstance(rows.schema[name], nw.List | nw.Array):
                raise vectors_error(self.dialect.names[j])
            column = _read(rows[name], self.dialect.names[j])
            columns.append(column._replace(kind=self._kinds[j] or column.kind))
        return table_of_columns(columns, "X")

    def source(
        self, positions: Sequence[int], periods: int | Stretches | None
    ) -> Source:
        labels: Any = None
        frame, sizes = self._frame(), np.array([self.n_rows], np.int64)
        if isinstance(periods, Stretches):
            numbered = nw.col(ROW).cast(nw.Int64) + periods.n_earlier
            starts = numbered - numbered % periods.length
            frame = self.dialect.numbered(frame).with_columns(period=starts)
            labels, sizes = periods.of(self.n_rows)
        elif periods is not None:
            frame = self._frame(periods)
            groups = frame.group_by("period").agg(n=nw.len()).collect()
            labels, sizes = count_periods(groups["period"], groups["n"])
        period = [] if labels is None else ["period"]
        code_of_period = labels and {label: code for code, label in enumerate(labels)}
        columns = [
            LazyQueries(
                frame.select(*period, value=nw.col(f"c{j}")),
                self.dialect.names[j],
                self._kinds[j],
                code_of_period,
            )
            for j in positions
        ]
        return Source(columns, sizes, cache(lambda: self.sample(positions)), labels)

    @cached_property
    def _kinds(self) -> list[str | None]:
        return [self.dialect.plain(j)[0] for j in range(len(self.dialect.names))]

    @property
    def _is_blank(self) -> Any:
        missing = (_is_missing(f"c{j}", kind) for j, kind in enumerate(self._kinds))
        return nw.all_horizontal(*missing, ignore_nulls=False)

    def _frame(self, periods: int | None = None) -> Any:
        """All columns as c0, c1 and so on. An engine reads only those that are used."""
        plain = {f"c{j}": self.dialect.plain(j)[1] for j in range(len(self._kinds))}
        if periods is not None:
            plain["period"] = self.dialect.as_it_is(periods)
        frame = self.dialect.select(plain)
        return frame.filter(~self._is_blank) if self.drops_blank else frame


def _count(frame: Any) -> int:
    return int(frame.select(nw.len()).collect().item())
