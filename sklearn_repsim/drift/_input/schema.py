"""What a fit settles about the input, and the only way from a batch to its table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._data.arrays import dense, vector_column
from ..._data.columns import NOTHING, SampleColumns, common_type, match_columns
from ..._data.containers import is_frame, take_columns
from ..._data.samples import Sample
from ..._data.tables import Table, find_columns, read_table
from ..._state import StoredFields
from ..._typing import Array
from .clocks import find_clocks
from .file_faults import (
    check_date_spelling,
    date_forms,
    find_blank_rows,
    leaves_out_blank_rows,
)
from .identifiers import find_identifiers
from .preprocessing import SparseColumnBuckets, preprocess, with_dtypes
from .rows import Rows, read_rows, sample_of, sampling_step
from .unseen_words import UnseenWords

REFERENCE = "the reference"


@dataclass(frozen=True, eq=False)
class Schema(StoredFields):
    """The columns that a batch must have, and those that are tested.

    The two differ by the exclusions, and by any preprocessor.
    """

    owner: str  # the estimator that errors name
    header: SampleColumns | None  # of the input
    kept: list[int] | None = None  # the columns of the input that are not excluded
    period_column: Hashable | None = None  # the one that `groups` named
    blank_share: float | None = None  # as `stray_share` gives it
    preprocessor: Any = None
    dtypes: Any = None  # for a preprocessor, a frame like the reference with no rows
    unseen_words: UnseenWords | None = None
    buckets: SparseColumnBuckets | None = None
    gives_sample: bool = False  # whether a divergence needs the rows as they came

    # Of the columns that are tested.
    names: tuple[Hashable, ...] | None = None
    kinds: tuple[str, ...] = ()  # none if only the user's own estimator can read them
    categorical: Array | None = None  # a mask of those that were declared so
    date_forms: dict[int, tuple[str, ...]] = field(default_factory=dict)
    clocks: dict[int, int] = field(default_factory=dict)  # with their longest runs

    @classmethod
    def of(
        cls,
        owner: str,
        header: SampleColumns | None,
        groups: Any,
        exclude_columns: Any,
        categorical_columns: Any,
    ) -> Self:
        """As far as the header and the arguments settle it."""
        period_column = groups if isinstance(groups, str) else None
        if header is None:
            if period_column is not None:
                raise ValueError(f"groups={groups!r} names a column, and X has none.")
            if exclude_columns is not None or categorical_columns is not None:
                raise ValueError(
                    "exclude_columns and categorical_columns need X to have columns. "
                    "Pass a frame or a 2-D array."
                )
            return cls(owner, None)
        excluded = find_columns(header, exclude_columns, "exclude_columns")
        excluded += find_columns(header, period_column, "groups")
        kept = np.delete(np.arange(header.width), excluded)
        if not len(kept):
            raise ValueError("exclude_columns leaves no column of X to test.")
        declared = find_columns(header, categorical_columns, "categorical_columns")
        is_declared = np.isin(kept, declared)
        return cls(
            owner,
            replace(header, sample=REFERENCE),
            kept.tolist() if excluded else None,
            period_column,
            categorical=is_declared if is_declared.any() else None,
        )

    def describing(self, table: Table, step: int = 1) -> Self:
        """With what one in `step` rows of the reference say of its columns."""
        is_empty = np.isnan(np.fmax.reduce(table.values))
        kinds = (NOTHING if is_empty[j] else one for j, one in enumerate(table.kinds))
        clocks = find_clocks(sample_of(table), step * sampling_step(len(table)))
        clocks |= {j: x.longest_run for j, x in find_identifiers(table, step).items()}
        return replace(
            self,
            names=table.columns,
            kinds=tuple(kinds),
            date_forms=date_forms(table),
            # A sample has them as they came.
            clocks={} if self.gives_sample else dict(sorted(clocks.items())),
        )

    @property
    def labels(self) -> Sequence[Hashable]:
        """The names of the tested columns, or else their positions."""
        return (
            range(len(self.kinds))
            if self.names is None
            else self.names[: len(self.kinds)]
        )

    @property
    def input_names(self) -> Sequence[Hashable]:
        """The names of the columns that a batch must have, if they have names."""
        names = getattr(self.header, "names", None) or ()
        return [name for name in names if name != self.period_column]

    def match(self, own: SampleColumns) -> list[int]:
        """Where a batch has each column of the input. It may lack that of periods."""
        expected = self.header or SampleColumns(REFERENCE, 1, None)
        if self._lacks_periods(own):
            expected = SampleColumns(REFERENCE, expected.width - 1, self.input_names)
        return match_columns(expected, own, self.owner)

    def tested_positions(self, own: SampleColumns) -> Sequence[int]:
        """Where a batch has the tested columns, once it is in the order of `match`."""
        if self.kept is None:
            return range(own.width)
        if not self._lacks_periods(own):
            return self.kept
        assert self.header is not None
        [gap] = find_columns(self.header, [self.period_column], "groups")
        return [j - (j > gap) for j in self.kept]

    def _lacks_periods(self, own: SampleColumns) -> bool:
        name = self.period_column
        return name is not None and own.names is not None and name not in own.names

    def align(self, X: Any) -> Sample:
        """With the columns in the order of the fit. A frame is always a new object.

        A `Sample` is taken to be a result of this, so no batch is aligned twice.
        """
        if isinstance(X, Sample):
            return X
        sample = read_rows(X)
        if self.header is None:
            return sample
        if (own := sample.header()) is None:
            if self.header.width > 1 and len(sample):
                raise ValueError(
                    f"X has no columns, and the reference has {self.header.width}. "
                    "Pass a frame or a 2-D array: frame.iloc[[i]] for one row, or "
                    "pandas.DataFrame(records) for dicts."
                )
            return sample
        order = self.match(own)
        if not is_frame(sample.rows):
            return sample
        return replace(sample, rows=take_columns(sample.rows, order))

    def read(self, X: Any) -> Rows:
        """A batch, however few its rows. What needs a whole window awaits `settled`."""
        sample = self.align(X)
        if not len(sample):
            return Rows(None, None)
        is_blank = find_blank_rows(sample.rows)
        if self.preprocessor is None or self.blank_share is None or not is_blank.any():
            rows = self.typed(self.projected(sample))
        else:
            rows = self._around_blank_rows(sample, is_blank)
        if rows.table is not None:
            self.check_kinds(rows.table)
        return replace(rows, is_blank=is_blank)

    def settled(self, rows: Rows) -> Rows:
        """A whole window, checked, and without any stray blank rows."""
        if rows.is_blank is None:
            return rows
        if rows.table is not None:
            check_date_spelling(self.date_forms, rows.table)
        if leaves_out_blank_rows(rows.n_blank, len(rows), self.blank_share):
            return replace(rows.take(np.flatnonzero(~rows.is_blank)), is_blank=None)
        return rows

    def check_kinds(self, table: Table) -> None:
        """Refuse a column whose values cannot be compared with the reference's."""
        for j, (ours, theirs) in enumerate(zip(self.kinds, table.kinds, strict=True)):
            if ours != theirs and not np.isnan(table.values[:, j]).all():
                common_type(ours, theirs, repr(self.labels[j]), (REFERENCE, table.name))

    def selected(self, sample: Sample) -> Sample:
        """An aligned sample, less the excluded columns."""
        if self.kept is None or (own := sample.header()) is None:
            return sample
        rows = take_columns(sample.rows, self.tested_positions(own))
        return replace(sample, rows=rows)

    def projected(self, sample: Sample) -> Sample:
        """The tested columns of an aligned sample, in their own container."""
        sample = self.selected(sample)
        if self.preprocessor is None:
            return sample
        if type(sample.rows) is type(self.dtypes):
            sample = replace(sample, rows=with_dtypes(sample.rows, self.dtypes))
        output = preprocess(self.preprocessor, sample)
        if self.unseen_words is None:
            return output
        return self.unseen_words.added_to(output, sample)

    def typed(self, sample: Sample) -> Rows:
        """A result of `projected`, in the forms that the test needs."""
        table = self.table_of(sample) if self.kinds else None
        return Rows(table, sample if self.gives_sample else None)

    def table_of(self, sample: Sample) -> Table:
        """A result of `projected` as a dense table with the tested columns' names."""
        table, names = read_table(sample), self.names
        if self.buckets is not None:
            rows = sparse.csr_array(table.values, dtype=np.float32)
            table = read_table(Sample(sample.name, dense(rows @ self.buckets.matrix)))
            return replace(table, columns=self.buckets.names)
        has_vectors = table.width > 1 and vector_column(sample.rows) is not None
        if names is not None and len(names) == 1 and has_vectors:
            raise ValueError(
                f"The column {names[0]!r} of X has an array in each cell, and the "
                "reference has single values. Check how the batch was built."
            )
        if self.kinds and len(self.kinds) != table.width:
            ours = SampleColumns(REFERENCE, len(self.kinds), None)
            match_columns(ours, SampleColumns("X", table.width, None), self.owner)
        table = replace(table, values=dense(table.values), columns=names)
        return table.with_categories(self.categorical)

    def blank_table(self, n_rows: int) -> Table:
        """The tested columns, with only missing values."""
        nothing = np.full((n_rows, len(self.kinds)), np.nan)
        return Table("X", nothing, self.names, (NOTHING,) * len(self.kinds), {})

    def _around_blank_rows(self, sample: Sample, is_blank: Array) -> Rows:
        """A preprocessor may refuse blank rows, so its output is missing for them."""
        if is_blank.all() and not self.gives_sample:
            return Rows(self.blank_table(len(sample)), None)
        stand_ins = np.where(is_blank, is_blank.argmin(), np.arange(len(sample)))
        rows = self.typed(self.projected(sample.take(stand_ins)))
        if rows.table is None:
            return rows
        values = np.where(is_blank[:, np.newaxis], np.nan, rows.table.values)
        return replace(rows, table=replace(rows.table, values=values))
