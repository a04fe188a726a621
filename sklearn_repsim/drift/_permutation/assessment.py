"""The permutation test of a batch against the rows of a reference."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import numpy as np

from ..._data.encodings import level_codes
from ..._data.pool import Pool
from ..._typing import Array
from .._assessment import LEAST_ROWS, BatchTest
from .._calibration.calibration import CalibratedPValues, Calibration
from .._calibration.scores import UsualValues
from .._calibration.variation import FEWEST_PERIODS
from .._comparison.column import ColumnComparison, compare_column
from .._comparison.extremes import Extremes, find_extremes, limits_of_table
from .._comparison.table import TableComparison
from .._input.clocks import with_shuffled_clocks
from .._input.identifiers import Identifier, find_identifiers, with_stand_in
from .._input.rows import Rows, pool_of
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
from .blame import blame_pairs
from .calibration import calibrate, stretch_length_for, stretches_of
from .combine import Findings, default_test
from .divergence import DivergenceTest, reads_tables
from .explanation import FEWEST_ROWS, DriftExplanation, explain_pool
from .samples import Samples
from .tail_bound import tail_bound_pvalue

LEAST_LEVEL = 2e-5
_CLEAR_DISTANCE = 2.2  # which Kolmogorov's statistic passes one time in 10,000
TAIL_BOUND_SHARE = 0.05  # of a level that `n_permutations` cannot reach


@dataclass(frozen=True, eq=False)
class PermutationTest(BatchTest):
    """Tests whether batches are drawn like the reference."""

    schema: Schema
    reference: Rows
    divergence: DivergenceTest | None
    significance: float
    min_distance: float | Array
    n_permutations: int
    seed: int
    calibration: Calibration | None = None
    alarm_on_extremes: bool | str = False
    calibration_source: str | None = None
    members: tuple[Array, ...] = ()  # the positions of each period's rows

    @property
    def n_reference(self) -> int:
        return len(self.reference)

    @property
    def least_rows(self) -> int:
        own = 0 if self.divergence is None else self.divergence.metric._least_rows
        return max(LEAST_ROWS, own)

    def calibrated(self, members: list[Array]) -> Self:
        """With the periods that have these rows."""
        table = self._for_calibration.table
        usual = None if table is None else UsualValues.of(table, members)
        calibration = calibrate(
            self._for_calibration, members, usual, self.divergence, self.seed
        )
        compact = (
            rows.astype(np.min_scalar_type(self.n_reference)) for rows in members
        )
        return replace(self, calibration=calibration, members=tuple(compact))

    def _calibration_for(self, n_rows: int) -> Calibration | None:
        """A day differs from the whole more than a week does."""
        length = stretch_length_for(n_rows, self.members)
        if self.calibration is None or length is None:
            return self.calibration
        if (length := max(length, self.least_rows)) not in self._calibrations:
            runs = stretches_of(self.members, length, self.seed)
            usual, rows = self.calibration.usual, self._for_calibration
            self._calibrations[length] = (
                calibrate(rows, runs, usual, self.divergence, self.seed)
                if len(runs) >= FEWEST_PERIODS
                else self.calibration
            )
        return self._calibrations[length]

    @cached_property
    def _calibrations(self) -> dict[int, Calibration]:
        return {}

    @cached_property
    def _for_calibration(self) -> Rows:
        if (table := self.reference.table) is None:
            return self.reference
        rng = np.random.default_rng(self.seed)
        table = with_shuffled_clocks(table, self.schema.clocks, rng)
        for j, identifier in self._identifiers.items():
            codes = level_codes(table, j)
            is_running = np.bincount(codes)[codes] <= identifier.longest_run
            table = with_stand_in(table, j, is_running & (codes < len(table.levels[j])))
        return replace(self.reference, table=table)

    @cached_property
    def _identifiers(self) -> dict[int, Identifier]:
        table = self.reference.table
        return find_identifiers(table) if table and self.schema.clocks else {}

    def read(self, X: Any, *, is_stream: bool = False) -> Rows:
        rows = self.schema.read(X)
        filled = rows
        if rows.is_blank is not None and rows.is_blank.any():
            filled = rows.take(np.flatnonzero(~rows.is_blank))
        if self.divergence is not None and len(filled):
            self.divergence.check(filled)
        if self.divergence and len(rows) and not reads_tables(self.divergence.metric):
            # Refuse another kind of container before a monitor buffers it.
            self.reference.take(np.arange(1)).joined(rows.take(np.arange(1)))
        return rows

    def distance(self, batch: Rows) -> float:
        self._check_batch_size(len((samples := self._samples(batch)).batch))
        if self.divergence is None:
            return samples.comparison.distance
        return self.divergence.distance(*samples.rows(), self.seed)

    def compare_column(self, batch: Rows, j: int) -> ColumnComparison:
        return compare_column(self.pooled_rows(batch), j)

    def pooled_rows(self, batch: Rows) -> Pool:
        return pool_of(self.reference, self.schema.settled(batch))

    def explain(self, X: Any, show_values: ShowValues) -> DriftExplanation:
        batch = self.read(X)  # which keeps every row in its place
        if (fewest := min(len(batch), self.n_reference)) < FEWEST_ROWS:
            raise ValueError(
                f"An explanation needs {FEWEST_ROWS} rows in X and in the reference, "
                f"and one of them has {fewest}. Collect more."
            )
        pool = self._samples(batch, is_settled=True).pool
        rng = np.random.default_rng(self.seed)
        return explain_pool(pool, self.significance, show_values, rng)

    def check_windows(self, level: float | None) -> None:
        if self.calibration is not None:
            self.calibration.check_level(level)
        if level is not None and level < LEAST_LEVEL:
            raise ValueError(
                f"horizon asks for a p-value of {level:.2g} in each window, and a "
                f"permutation test reaches only {LEAST_LEVEL:.2g}. Shorten the "
                "horizon, or raise consecutive or significance."
            )

    def test(
        self, batch: Rows, level: float | None, show_values: ShowValues
    ) -> DriftResult:
        return self._test(self._samples(batch), level, show_values)

    def test_unless_usual(
        self, batch: Rows, show_values: ShowValues
    ) -> DriftResult | None:
        samples = self._samples(batch)
        if not any(self._extremes(samples, self.significance, False)):
            if self.why_untestable(n_rows := len(samples.batch), self.significance):
                return None
            calibration = None if self.divergence else self._calibration_for(n_rows)
            if calibration is not None:
                usual = calibration.pvalues(samples.comparison, self.significance)
                if usual.pvalue > self.significance:
                    return None
        return self._test(samples, None, show_values)

    def _test(
        self, samples: Samples, level: float | None, show_values: ShowValues
    ) -> DriftResult:
        result = replace(
            self.untested(len(samples.batch), level), clocks=samples.clocks
        )
        if not result.note:
            by = (
                self._by_default_test
                if self.divergence is None
                else self._by_divergence
            )
            result = by(result, samples, level is not None, show_values)
            result = with_blank_rows(result, samples.batch.n_blank)
        found = self._extremes(samples, result.significance, show_values)
        return with_extremes(result, found, self.alarm_on_extremes)

    def _samples(self, batch: Rows, *, is_settled: bool = False) -> Samples:
        batch = batch if is_settled else self.schema.settled(batch)
        clocks = self.schema.clocks, self._identifiers
        return Samples(self.reference, batch, *clocks, self._memo)

    def _extremes(
        self, samples: Samples, level: float, show_values: ShowValues
    ) -> list[Extremes | None]:
        """Most batches have none, which their ranges show without any comparison."""
        if self.reference.table is None or (table := samples.batch.table) is None:
            return []
        ends = np.array([np.fmin.reduce(table.values), np.fmax.reduce(table.values)])
        may_have = (ends[0] < self._limits[0]) | (ends[1] > self._limits[1])
        may_have |= np.isinf(ends).any(axis=0)
        may_have[list(table.levels)] = True  # whose values are positions in the levels
        may_have[list(self.reference.table.levels)] = False
        return [
            find_extremes(samples.columns[j], level / table.width, show_values)
            for j in np.flatnonzero(may_have)
        ]

    @cached_property
    def _limits(self) -> Array:
        assert self.reference.table is not None
        return limits_of_table(self.reference.table)

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        return {}

    def _needs_more_permutations(self, pvalue: float, level: float) -> bool:
        """Only a window that comes near a monitor's level is worth reaching it for."""
        resolution = 1 / (self.n_permutations + 1)
        return level < 4 * resolution and pvalue <= 10 * resolution

    def _findings(self, samples: Samples, count: int) -> Findings:
        pool = samples.independent
        n, m = map(len, pool.sides)
        scaled_distance = samples.comparison.distance * np.sqrt(n * m / (n + m))
        return default_test(
            pool,
            count,
            self.significance,
            np.random.default_rng(self.seed),
            tests_rows=self.divergence is None,
            may_be_sound=scaled_distance < _CLEAR_DISTANCE,
        )

    def _by_default_test(
        self,
        result: DriftResult,
        samples: Samples,
        is_strict: bool,
        show_values: ShowValues,
    ) -> DriftResult:
        pool, comparison = samples.independent, samples.comparison
        level = result.significance
        usual, periods, count = None, None, self.n_permutations
        if (calibration := self._calibration_for(result.n_batch)) is not None:
            usual = calibration.pvalues(comparison, level)
        if is_usual := usual is not None and usual.pvalue > level:
            # That settles the verdict, so the test only words the note.
            count = min(count, ceil(5 / level) - 1)
        findings = self._findings(samples, count)
        pvalue = findings.pvalue
        if is_strict and not is_usual and self._needs_more_permutations(pvalue, level):
            pvalue = tail_bound_pvalue(pool) / TAIL_BOUND_SHARE
            if pvalue > level:
                findings = self._findings(samples, ceil(4 / level))
                pvalue = min(pvalue, findings.pvalue / (1 - TAIL_BOUND_SHARE), 1)
        if usual is not None and calibration is not None:
            if not is_usual:
                own = np.array([column.pvalue for column in findings.columns])
                usual = usual.of_changed(own <= self.significance)
            periods = self._against(usual.pvalue, usual.severities.max(), calibration)

        suspects, least = _suspects(findings, comparison, usual), self.min_distance
        pairs: tuple[Any, ...] = ()
        if pvalue <= level and not is_usual:
            pairs = self._blamed_pairs(pool, findings, usual, least, show_values)
        if isinstance(least, np.ndarray):
            is_far = bool(pairs) or suspects.reach(self.significance, least)
        else:
            is_far = comparison.distance >= least
        result = decide(result, pvalue, comparison.distance, periods, least, is_far)
        result = explain_large_distance(result, comparison.distance)
        is_blamed = suspects.are_blamed(self.significance, least) & bool(result.drift)
        columns = column_records(
            comparison.columns, suspects, is_blamed, findings.kinds, show_values
        )
        result = replace(result, columns=columns, pairs=pairs if result.drift else ())
        return with_later_dates(result, comparison.columns)

    def _by_divergence(
        self,
        result: DriftResult,
        samples: Samples,
        is_strict: bool,
        show_values: ShowValues,
    ) -> DriftResult:
        assert self.divergence is not None
        level, periods = result.significance, None
        calibration = self._calibration_for(result.n_batch)
        test, arguments = self.divergence.test, samples.rows(are_independent=True)
        distance, pvalue = test(*arguments, self.n_permutations, self.seed)
        if sum(map(len, arguments)) < len(self.reference) + len(samples.batch):
            distance = self.divergence.distance(*samples.rows(), self.seed)
        if calibration is not None:
            judged = calibration.judge_distance(distance, level)
            periods = self._against(*judged, calibration)
        is_usual = periods is not None and periods.pvalue > level
        if is_strict and not is_usual and self._needs_more_permutations(pvalue, level):
            _, pvalue = test(*arguments, ceil(4 / level), self.seed)
        is_far = bool(distance >= self.min_distance)
        result = decide(result, pvalue, distance, periods, self.min_distance, is_far)
        if pvalue > level:
            result = result._with_note(self.divergence.note(*arguments))
        if samples.batch.table is None:
            is_share = not self.divergence.metric._has_units
            return explain_large_distance(result, distance if is_share else 0)

        # The default test says which columns to blame.
        pool, comparison = samples.independent, samples.comparison
        findings = self._findings(samples, self.n_permutations)
        usual = None if calibration is None else calibration.pvalues(comparison, level)
        suspects = _suspects(findings, comparison, usual)
        likeliest = int(suspects.pvalues.argmin())
        if pvalue > level and suspects.pvalues[likeliest] <= level / 10:
            result = result._with_note(
                f"The divergence may be blind here: {pool.rows.labels[likeliest]!r} "
                f"differs by itself, with p = {suspects.pvalues[likeliest]:.3g}. Try "
                "divergence=None."
            )
        result = explain_large_distance(result, comparison.distance)
        is_blamed = suspects.are_blamed(self.significance, 0) & bool(result.drift)
        columns = column_records(
            comparison.columns, suspects, is_blamed, findings.kinds, show_values
        )
        if not result.drift:
            return replace(result, columns=columns)
        pairs = self._blamed_pairs(pool, findings, usual, 0, show_values)
        return replace(result, columns=columns, pairs=pairs)

    def _against(
        self, pvalue: float, severity: float, calibration: Calibration
    ) -> AgainstPeriods:
        assert self.calibration is not None
        n_periods = len(self.calibration.distances)
        return AgainstPeriods(pvalue, severity, calibration, n_periods)

    def _blamed_pairs(
        self,
        pool: Pool,
        findings: Findings,
        usual: CalibratedPValues | None,
        least: Any,
        show_values: ShowValues,
    ) -> tuple[Any, ...]:
        pvalue = 0.0 if usual is None else usual.dependence
        return blame_pairs(
            pool, findings, self.significance, pvalue, least, show_values
        )


def _suspects(
    findings: Findings, comparison: TableComparison, usual: CalibratedPValues | None
) -> Suspects:
    pvalues, evidence = np.array(findings.columns).T
    return Suspects(pvalues, evidence, comparison.distances).among_periods(usual)
