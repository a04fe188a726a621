"""What every fitted detector holds, and all that monitors and Displays ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from math import comb
from typing import Any

import numpy as np

from .._data.pool import Pool
from .._state import StoredFields
from ._comparison.column import ColumnComparison
from ._input.schema import Schema
from ._privacy import ShowValues
from ._result import DriftResult

LEAST_ROWS = 3


class BatchTest(StoredFields, ABC):
    """A reference with all that is needed to judge a batch against it.

    A subclass is a frozen dataclass, whose fields are what is stored. For a monitor's
    windows, what `read` returns has the methods of `Rows`.
    """

    schema: Schema
    significance: float
    calibration_source: str | None = None  # as in `DriftResult.calibration`

    @property
    @abstractmethod
    def n_reference(self) -> int:
        """The rows that batches are compared with."""

    @property
    def least_rows(self) -> int:
        """The fewest rows that either sample may have."""
        return LEAST_ROWS

    @property
    def column_names(self) -> Sequence[Hashable]:
        """The columns that results have records of, in the reference's order."""
        return self.schema.labels

    @property
    def input_names(self) -> Sequence[Hashable]:
        """The names of the columns that a batch must have, if they have names."""
        return self.schema.input_names

    @abstractmethod
    def read(self, X: Any, *, is_stream: bool = False) -> Any:
        """A batch, checked however few its rows.

        Whatever depends on the other rows is left for `test` to settle. In a stream,
        the result must be rows that can be cut into windows.
        """

    @abstractmethod
    def distance(self, batch: Any) -> float:
        """The effect size of a result of `read`."""

    @abstractmethod
    def test(
        self, batch: Any, level: float | None, show_values: ShowValues
    ) -> DriftResult:
        """The verdict on a result of `read`, at a stricter level if a monitor asks."""

    def test_unless_usual(
        self, batch: Any, show_values: ShowValues
    ) -> DriftResult | None:
        """`test`, or None if less work shows that there is no drift and no extreme."""
        return self.test(batch, None, show_values)

    def test_with_labels(
        self, batch: Any, y: Any, level: float | None, show_values: ShowValues
    ) -> DriftResult:
        """The same, with the true labels of the rows."""
        raise ValueError(
            "y gives the realised score of a GuardedEstimator on X, so it needs both. "
            "Pass them, or leave y out."
        )

    def of_detector(self, batch: Any) -> tuple["BatchTest", Any]:
        """The test that compares the columns, and a result of `read` as it takes it."""
        return self, batch

    def compare_column(self, batch: Any, j: int) -> ColumnComparison:
        """One of the tested columns of a result of `read`, beside the reference's."""
        raise NotImplementedError

    def pooled_rows(self, batch: Any) -> Pool:
        """The rows of both. Only a test that has them can blame a pair of columns."""
        raise NotImplementedError

    def explain(self, X: Any, show_values: ShowValues) -> Any:
        """The `DriftExplanation` of a batch, if the estimator has an `explain`."""
        raise NotImplementedError

    def count_rows(self, batch: Any) -> int:
        """The rows in a result of `read`."""
        return len(batch)

    def align(self, X: Any) -> Any:
        """A batch with its columns in the order of the fit, which `read` takes too."""
        return self.schema.align(X)

    def check_windows(self, level: float | None) -> None:
        """Refuse to be cut into windows, or to be tested at a monitor's level."""

    def why_untestable(self, n_rows: int, level: float) -> str:
        """Why so many rows cannot be tested at this level, or "" if they can."""
        m, n = n_rows, self.n_reference
        if m < self.least_rows:
            return f"the batch has {m} row(s), and the test needs {self.least_rows}."
        if comb(n + m, min(n, m, 20)) * level < 1:
            return f"{m} rows against {n} are too few for a p-value of {level:g}."
        return ""

    def check_reference_size(self) -> None:
        """Refuse a reference with too few rows."""
        if self.n_reference < self.least_rows:
            raise ValueError(
                f"X leaves {self.n_reference} sample(s) as the reference, and the "
                f"test needs at least {self.least_rows}. Pass more rows."
            )

    def _check_batch_size(self, n_rows: int) -> None:
        if n_rows < self.least_rows:
            raise ValueError(
                f"X has {n_rows} row(s), and a distance needs at least "
                f"{self.least_rows}. Collect more, as DriftMonitor does."
            )

    def untested(self, n_rows: int, level: float | None, note: str = "") -> DriftResult:
        """A result without a verdict. By default its note is `why_untestable`."""
        level = level or self.significance
        note = note or self.why_untestable(n_rows, level)
        return DriftResult(
            None,
            np.nan,
            np.nan,
            level,
            self.n_reference,
            n_rows,
            note=note,
            calibration=self.calibration_source,
        )
