"""The test of a batch's counts against the histograms of a reference."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.columns import TEXT
from ..._typing import Array
from .._assessment import LEAST_ROWS, BatchTest
from .._calibration.calibration import Calibration
from .._calibration.periods import check_period_count
from .._calibration.time_order import BY_GROUPS, BY_TIME_ORDER
from .._comparison.clocks import stopped, tells_the_time
from .._comparison.column import ColumnComparison
from .._comparison.extremes import find_extremes
from .._comparison.table import TableComparison
from .._input.file_faults import check_date_spelling, leaves_out_blank_rows
from .._input.rows import Rows
from .._input.schema import Schema
from .._privacy import ShowValues
from .._result import DriftResult
from .._verdict import (
    AgainstPeriods,
    Suspects,
    column_records,
    decide,
    explain_large_distance,
    with_blank_rows,
    with_extremes,
    with_later_dates,
)
from ._engines import lazy_rows
from ._engines.in_memory import table_source
from ._engines.queries import Source
from .column_tests import column_finding
from .comparison import (
    calibrate,
    compare_counts,
    population_stability_index,
    stopped_identifier,
)
from .histograms import Histograms
from .pvalues import holm
from .sources import check_lazy_batch, count_blank, tested_positions
from .summary import HistogramSummary

_LARGEST_RATIO = 3

Batch = Rows | HistogramSummary


@dataclass(frozen=True, eq=False)
class HistogramTest(BatchTest):
    """Tests whether each column of a batch is distributed as in the reference."""

    schema: Schema
    histograms: Histograms
    significance: float
    min_distance: float | Array
    alarm_on_extremes: bool | str

    @property
    def n_reference(self) -> int:
        return int(self.histograms.sizes.sum())

    @property
    def calibration_source(self) -> str | None:  # type: ignore[override]
        if self.histograms.periods is None:
            return None
        return BY_TIME_ORDER if self.histograms.stretch_length else BY_GROUPS

    @cached_property
    def why_incomplete(self) -> str:
        """What the reference still lacks, as it may after `partial_fit`."""
        try:
            self.check_reference_size()
            if self.histograms.periods is not None:
                check_period_count(len(self._usable), LEAST_ROWS, self.significance)
        except ValueError as error:
            return str(error)
        return ""

    @cached_property
    def calibration(self) -> Calibration | None:
        """With `groups`, once there are enough periods."""
        if self.histograms.periods is None or self.why_incomplete:
            return None
        return calibrate(self.histograms, self._usable, self.schema.clocks)

    @property
    def bad_periods(self) -> dict[Any, list[Any]]:
        """The periods that the calibration leaves out, with their columns."""
        assert self.calibration is not None
        assert self.histograms.periods is not None
        labels = [self.histograms.periods[i] for i in self._usable]
        return self.calibration.bad_periods(labels, self.column_names)

    @property
    def _usable(self) -> Array:
        return np.flatnonzero(self.histograms.sizes >= LEAST_ROWS)

    def read(self, X: Any, *, is_stream: bool = False) -> Batch:
        if isinstance(X, HistogramSummary):
            self._check_summary(X, is_stream)
            return X
        if is_stream or (lazy := lazy_rows(X)) is None:
            return self.schema.read(X)
        positions = tested_positions(self.schema, lazy)
        check_lazy_batch(self.schema, lazy, positions)
        return self._counted(lazy.source(positions, None), count_blank(lazy))

    def _check_summary(self, summary: HistogramSummary, is_stream: bool) -> None:
        if is_stream:
            raise TypeError(
                "X is a summary, which has no rows to cut into windows. Set the "
                "monitor's window_size=None, and add up the summaries of each window."
            )
        counts = tuple(column.counts for column in self.histograms.columns)
        own = HistogramSummary(0, self.histograms.fingerprint, counts)
        if summary._layout != own._layout:
            raise ValueError(
                "X is a summary in other bins than this detector's, as after a new fit "
                "or partial_fit. Summarize the rows again with this detector."
            )

    def summarize(self, X: Any, show_values: ShowValues) -> HistogramSummary:
        """The counts of all rows, without the names that must not leave."""
        summary = self._summary_of(self.read(X))
        least = self.histograms.min_frequency if show_values else np.inf
        columns = tuple(one.without_rare_names(least) for one in summary._columns)
        return replace(summary, _columns=columns)

    def _summary_of(self, batch: Batch) -> HistogramSummary:
        """The counts of all rows in a result of `read`."""
        if isinstance(batch, HistogramSummary):
            return batch
        table = batch.table or self.schema.blank_table(0)
        check_date_spelling(self.schema.date_forms, table)
        return self._counted(table_source(table), batch.n_blank)

    def summary_of(self, batch: Batch) -> HistogramSummary:
        """The same as a whole window, and so without any stray blank rows."""
        summary = self._summary_of(batch)
        counts = summary._n_blank, summary.n_rows
        if leaves_out_blank_rows(*counts, self.schema.blank_share):
            return summary._without_blank_rows()
        return summary

    def _counted(self, source: Source, n_blank: int) -> HistogramSummary:
        columns, fingerprint = (
            self.histograms.count(source),
            self.histograms.fingerprint,
        )
        return HistogramSummary(int(source.sizes[0]), fingerprint, columns, n_blank)

    def align(self, X: Any) -> Any:
        """A summary stays as it is, and a lazy frame stays lazy."""
        if isinstance(X, HistogramSummary):
            return X
        if (lazy := lazy_rows(X)) is None:
            return self.schema.align(X)
        order = self.schema.match(lazy.header)
        return X if order == sorted(order) else lazy.reordered(order)

    def why_untestable(self, n_rows: int, level: float) -> str:
        if self.why_incomplete:
            return f"the reference is not complete: {self.why_incomplete}"
        return super().why_untestable(n_rows, level)

    def check_windows(self, level: float | None) -> None:
        if self.calibration is not None:
            self.calibration.check_level(level)

    def distance(self, batch: Batch) -> float:
        self._check_batch_size(len(summary := self.summary_of(batch)))
        return self._compared(summary)[0].distance

    def compare_column(self, batch: Batch, j: int) -> ColumnComparison:
        column, counts = self.histograms.columns[j], self.summary_of(batch)._columns[j]
        return compare_counts(column, column.counts, counts)

    def test(
        self, batch: Batch, level: float | None, show_values: ShowValues
    ) -> DriftResult:
        summary = self.summary_of(batch)
        comparison, clocks = self._compared(summary)
        result = replace(self.untested(summary.n_rows, level), clocks=clocks)
        if not result.note:
            result = self._with_verdict(result, comparison, show_values)
            result = with_blank_rows(result, summary._n_blank)
        each = result.significance / len(comparison.columns)
        found = (
            find_extremes(column, each, show_values) for column in comparison.columns
        )
        return with_extremes(result, found, self.alarm_on_extremes)

    def _compared(
        self, summary: HistogramSummary
    ) -> tuple[TableComparison, tuple[Hashable, ...]]:
        """All columns, and the names of the clocks that the batch continues."""
        pairs = zip(self.histograms.columns, summary._columns, strict=True)
        columns = [compare_counts(one, one.counts, new) for one, new in pairs]
        clocks = []
        for j, longest_run in self.schema.clocks.items():
            if (is_text := columns[j].kind == TEXT) or tells_the_time(columns[j]):
                stop = stopped_identifier if is_text else stopped
                columns[j] = stop(columns[j], longest_run)
                clocks.append(columns[j].name)
        return TableComparison(columns), tuple(clocks)

    def _with_verdict(
        self, result: DriftResult, comparison: TableComparison, show_values: ShowValues
    ) -> DriftResult:
        findings = list(map(column_finding, comparison.columns))
        own = np.array([one.pvalue for one in findings])
        suspects = Suspects(holm(own), -np.log(own), comparison.distances)
        pvalue, level, periods = suspects.pvalues.min(), result.significance, None
        if (calibration := self.calibration) is not None:
            usual = calibration.pvalues(comparison, level)
            if usual.pvalue <= level:
                usual = usual.of_changed(suspects.pvalues <= self.significance)
            suspects = suspects.among_periods(usual)
            periods = AgainstPeriods(
                usual.pvalue,
                usual.severities.max(),
                calibration,
                len(calibration.distances),
            )
        distance, least = comparison.distance, self.min_distance
        if isinstance(least, np.ndarray):
            is_far = suspects.reach(self.significance, least)
        else:
            is_far = distance >= least
        result = decide(result, pvalue, distance, periods, least, is_far)
        result = explain_large_distance(result, distance)
        usual_size = np.median(self.histograms.sizes)
        if periods and result.drift and result.n_batch < usual_size / _LARGEST_RATIO:
            result = result._with_note(
                f"The periods have about {usual_size:,.0f} rows, and a much shorter "
                "stretch of time may differ more than they do."
            )

        is_blamed = suspects.are_blamed(self.significance, least) & bool(result.drift)
        evidence = [one.evidence for one in findings]
        records = column_records(
            comparison.columns, suspects, is_blamed, evidence, show_values
        )
        psi = {one.name: population_stability_index(one) for one in comparison.columns}
        columns = tuple(replace(one, psi=psi[one.name]) for one in records)
        return with_later_dates(replace(result, columns=columns), comparison.columns)
