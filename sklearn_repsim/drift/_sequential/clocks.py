"""Timestamps, counters and identifiers in a stream, whose moving on is no drift."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..._data.columns import Column
from ..._data.tables import Table
from ..._state import Stored
from ..._typing import Array
from .._input.clocks import horizon, may_be_quantity
from .._input.identifiers import STAND_IN, Identifier
from .bins import keyed_hash

_N_QUANTILES, _FEW_VALUES = 500, 100
_STEP_MARGIN = 4
_ROWS_REMEMBERED = 1000


@dataclass(frozen=True, eq=False)
class StreamClock(Stored):
    """A clock of the reference, and the run of equal values that the stream is in."""

    column: int
    last: float  # of the reference
    horizon: float
    longest_step: float  # from one row to the next
    longest_run: int  # that is not stuck
    needs_pace: bool  # so that it may jump, but not twice in a row
    quantiles: Array
    value: float = np.nan
    run: int = 0
    kept_pace: bool = True

    @classmethod
    def of(cls, table: Table, column: int, longest_run: int) -> Self:
        """From the reference's rows, in their order."""
        known = table.values[np.isfinite(table.values[:, column]), column]
        levels = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
        # Between two values, so that no row's own is kept, unless there are few.
        method: Any = "midpoint" if len(np.unique(known)) > _FEW_VALUES else "nearest"
        quantiles = np.quantile(known, levels, method=method)
        step = _STEP_MARGIN * float(np.quantile(abs(np.diff(known)), 0.97))
        first, last = float(known.min()), float(known.max())
        limit = horizon(first, last)
        needs_pace = may_be_quantity(table.kinds[column], first, last, len(known))
        return cls(column, last, limit, step, longest_run, needs_pace, quantiles)

    def advanced(self, column: Column, first_row: int) -> tuple[Self, Column]:
        """The clock after some rows, and their values with the times replaced.

        Those are past the reference's end, or next to the row before. The stand-ins go
        evenly through the reference's values. Stuck and impossible values stay.
        """
        values = column.decoded().astype(np.float64)
        rows = np.arange(len(values))
        previous = np.append(self.value, values[:-1])
        is_first = values != previous
        runs = rows + 1 - np.maximum.accumulate(np.where(is_first, rows, -self.run))
        with np.errstate(invalid="ignore", over="ignore"):
            is_next = abs(values - previous) <= self.longest_step
        is_recent = values >= self.quantiles[0] - self.longest_step
        may_jump = np.append(self.kept_pace, is_next[:-1]) | (not self.needs_pace)
        is_time = ((values >= self.last) & may_jump) | (is_next & is_recent)
        is_time &= (values <= self.horizon) & (runs <= self.longest_run)
        # An irrational step of its own keeps each clock unrelated to the others.
        step = (self.column + 1 + np.sqrt((self.column + 1) ** 2 + 4)) / 2
        levels = (first_row + rows) * step % 1
        stand_ins = self.quantiles[(levels * _N_QUANTILES).astype(np.intp)]
        later = replace(
            self,
            value=float(values[-1]),
            run=int(runs[-1]),
            kept_pace=bool(is_next[-1]),
        )
        return later, Column(np.where(is_time, stand_ins, values), column.kind)


@dataclass(frozen=True, eq=False)
class StreamIdentifier(Stored):
    """A clock of text, and how often the stream has lately had each of its values."""

    column: int
    identifier: Identifier
    key: int
    counts: dict[int, int] = field(default_factory=dict)  # by their `keyed_hash`

    def advanced(self, column: Column, first_row: int) -> tuple[Self, Column]:
        """The same for identifiers. Stuck and malformed ones stay."""
        if column.levels is None:
            return self, column
        values, counts = column.values.astype(np.float64), Counter(self.counts)
        for i, code in enumerate(values.tolist()):
            if (first_row + i) % _ROWS_REMEMBERED == 0:
                counts.clear()
            if np.isnan(code):
                continue
            if self.identifier.fits(text := column.levels[int(code)]):
                hashed = keyed_hash(text, self.key)
                counts[hashed] += 1
                if counts[hashed] <= self.identifier.longest_run:
                    values[i] = len(column.levels)
        levels = np.append(column.levels.astype(object), STAND_IN)
        return replace(self, counts=dict(counts)), Column(values, column.kind, levels)


Clock = StreamClock | StreamIdentifier


def with_clocks_stopped(
    clocks: Sequence[Clock], table: Table, first_row: int
) -> tuple[tuple[Clock, ...], Table]:
    """The clocks after some rows of a stream, and those rows with stand-ins."""
    values, levels, later = table.values.astype(np.float64), dict(table.levels), []
    for clock in clocks:
        advanced, column = clock.advanced(table.column(j := clock.column), first_row)
        later.append(advanced)
        values[:, j] = column.values
        levels.pop(j, None)
        if column.levels is not None:
            levels[j] = column.levels
    return tuple(later), replace(table, values=values, levels=levels)
