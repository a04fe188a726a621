"""The reference and a batch, as the permutation test takes them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.columns import NUMBERS
from ..._data.pool import Pool
from ..._typing import Array
from .._comparison.clocks import running_bins, tells_the_time
from .._comparison.column import ColumnComparison, compare_column, compare_numbers
from .._comparison.table import TableComparison, compare_table
from .._input.identifiers import Identifier, with_stand_in
from .._input.rows import Rows, pool_of
from .copies import has_copies, independent_but_for, independent_rows


@dataclass(frozen=True, eq=False)
class Samples:
    """Each form is made when it is first needed."""

    reference: Rows
    batch: Rows
    clock_runs: dict[int, int]  # as in `Schema.clocks`
    identifiers: dict[int, Identifier]
    memo: dict[Any, Any]  # for `compare_table`

    @cached_property
    def pool(self) -> Pool:
        """All rows. A clock that the batch continues is constant but for its faults."""
        if not self._stopped_clocks:
            return self._as_given
        table = self._as_given.rows
        table = replace(table, values=table.values.copy(order="F"))
        for j, (times, running) in self._stopped_clocks.items():
            is_running = np.isin(times, running)
            if j in table.levels:
                table = with_stand_in(table, j, is_running)
            else:
                table.values[is_running, j] = running[:1]
        return replace(self._as_given, rows=table)

    @property
    def clocks(self) -> tuple[Hashable, ...]:
        """The names of those clocks."""
        return tuple(self._as_given.rows.labels[j] for j in self._stopped_clocks)

    @cached_property
    def columns(self) -> list[ColumnComparison]:
        """Those of `pool`, in which only the clocks differ from what was given."""
        return [
            compare_column(self.pool, j) if j in self._stopped_clocks else column
            for j, column in enumerate(self._columns_as_given)
        ]

    @cached_property
    def comparison(self) -> TableComparison:
        """The distances, over all rows."""
        return compare_table(self.pool, self.memo, self.columns)

    @cached_property
    def independent(self) -> Pool:
        """The rows for a p-value, of which none is in both samples."""
        if self._is_independent.all():
            return self.pool
        tables = (rows.table for rows in self.rows(are_independent=True))
        return Pool.of(
            self.pool.rows.take(np.flatnonzero(self._is_independent)), *tables
        )

    def rows(self, are_independent: bool = False) -> tuple[Rows, Rows]:
        """For a divergence, the rows of `pool` or of `independent`."""
        both = [self.reference, self.batch]
        if self.reference.table is None:
            return self.reference, self.batch
        for i, side in enumerate(self.pool.sides):
            if self._stopped_clocks:
                table = replace(self.pool.rows.take(side), name=self.pool.names[i])
                both[i] = replace(both[i], table=table)
            if are_independent and not self._is_independent[side].all():
                both[i] = both[i].take(np.flatnonzero(self._is_independent[side]))
        return both[0], both[1]

    @cached_property
    def _as_given(self) -> Pool:
        return pool_of(self.reference, self.batch)

    @cached_property
    def _columns_as_given(self) -> list[ColumnComparison]:
        pool = self._as_given
        return [compare_column(pool, j) for j in range(pool.rows.width)]

    @cached_property
    def _is_independent(self) -> Array:
        pool = self._as_given
        is_kept = np.ones(len(pool.is_batch), dtype=bool)
        # A copied row has a known value in every column.
        if all(one.counts.min(axis=0).any() for one in self._columns_as_given):
            is_kept = independent_rows(pool)
        columns = enumerate(self._columns_as_given)
        copied = [j for j, column in columns if has_copies(column.counts[:, :-1])]
        return (
            independent_but_for(pool, is_kept, copied) if len(copied) > 1 else is_kept
        )

    @cached_property
    def _stopped_clocks(self) -> dict[int, tuple[Array, Array]]:
        """For each, the times of all rows, and those that only tell the time."""
        stopped = {}
        for j in self.clock_runs if self.batch.table else ():
            times, clock = self._clock(j)
            if tells_the_time(clock):
                is_running = running_bins(clock, self.clock_runs[j])
                stopped[j] = times, clock.spans[0][0, is_running]
        return stopped

    def _clock(self, j: int) -> tuple[Array, ColumnComparison]:
        table, n = self._as_given.rows, len(self.reference)
        if (identifier := self.identifiers.get(j)) is None:
            return table.values[:, j], self._columns_as_given[j]
        times = table.column(j).looked_up(identifier.times(table, j, n))
        return times, compare_numbers(j, NUMBERS, times[:n], times[n:])
