"""A user's rows as they come, and when they are ready to be compared."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._data.mixture import Mixture
from ..._data.pool import Pool
from ..._data.samples import Sample, check_has_columns, read_sample
from ..._data.stacking import stack_rows, stack_tables
from ..._data.tables import Table, common_types
from ..._state import Stored
from ..._typing import Array

# A schema has matched the columns before rows are stacked, so few errors name this.
OWNER = "The detector"
_SAMPLED_ROWS = 10_000


def read_rows(X: Any) -> Sample:
    """The argument `X` of any method. A list of rows becomes an array."""
    if isinstance(X, Mixture):
        raise TypeError(
            "X is a Mixture, and a permutation test cannot take weighted rows. Pass "
            "the rows themselves, or measure it with a divergence's distance()."
        )
    sample = read_sample(X, "X", allow_empty=True)
    rows = sample.rows
    if (
        isinstance(rows, list)
        and rows
        and isinstance(rows[0], list | tuple | np.ndarray)
    ):
        cells = np.array(rows, dtype=object)
        if cells.ndim > 1:
            is_numeric = all(isinstance(c, int | float | np.number) for c in cells.flat)
            sample = read_sample(np.array(rows) if is_numeric else cells, "X")
    if len(sample):
        check_has_columns(sample)
    return sample


def sampling_step(n_rows: int) -> int:
    """One in so many rows tells a reference's kind of table.

    An engine fetches just those, and so reads a table as it is read in memory.
    """
    return max(1, -(-n_rows // _SAMPLED_ROWS))


def is_sampled(positions: Any, step: int) -> Any:
    """For an array or an expression. Rows go in pairs, to show if neighbours agree."""
    return positions % (2 * step) < 2


def sample_of(table: Table) -> Table:
    """The rows for which `is_sampled` holds."""
    if (step := sampling_step(len(table))) == 1:
        return table
    return table.take(is_sampled(np.arange(len(table)), step))


def check_has_rows(n_rows: int) -> None:
    """Refuse an empty reference."""
    if not n_rows:
        raise ValueError("X has 0 samples, so it cannot be a reference. Pass rows.")


@dataclass(frozen=True, eq=False)
class Rows(Stored):
    """Rows as typed columns, as they came, or both."""

    table: Table | None  # if they have typed columns
    sample: Sample | None  # if the divergence needs them as they came
    is_blank: Array | None = None  # until a whole window settles which are stray

    def __len__(self) -> int:
        return len(self.table or self.sample or ())

    @property
    def n_blank(self) -> int:
        """The rows without any value."""
        return int(np.count_nonzero(self._blank_mask()))

    def take(self, positions: Array) -> Self:
        """A copy of some rows."""
        return type(self)(
            None if self.table is None else self.table.take(positions),
            None if self.sample is None else self.sample.take(positions),
            None if self.is_blank is None else self.is_blank[positions],
        )

    def compacted(self) -> Self:
        """Without what `take` keeps of other rows: their categories."""
        return replace(self, table=self.table and self.table.compacted())

    def check_joinable(self, later: Self) -> None:
        """Refuse rows whose columns hold other types than these do."""
        if self.table is not None and later.table is not None:
            common_types(self.table, later.table, OWNER)

    def joined(self, later: Self) -> Self:
        """These rows, and then those."""
        table, sample, is_blank = self.table, self.sample, None
        if table is not None and later.table is not None:
            table = stack_tables(table, later.table, OWNER, merges_equal=False)
        if sample is not None and later.sample is not None:
            sample = replace(sample, rows=stack_rows([sample, later.sample], OWNER))
        if self.is_blank is not None or later.is_blank is not None:
            is_blank = np.append(self._blank_mask(), later._blank_mask())
        return type(self)(table, sample, is_blank)

    def _blank_mask(self) -> Array:
        return np.zeros(len(self), bool) if self.is_blank is None else self.is_blank


def pool_of(reference: Rows, batch: Rows) -> Pool:
    """The tables of both as one."""
    assert reference.table is not None
    assert batch.table is not None
    table = stack_tables(reference.table, batch.table, OWNER)
    return Pool.of(table, reference.table, batch.table)
