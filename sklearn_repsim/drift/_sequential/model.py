"""All that a fit settles: how rows are read, and the charts with their thresholds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._state import StoredFields
from ..._typing import Array
from .._assessment import LEAST_ROWS
from .._input.file_faults import check_date_spelling
from .._input.rows import Rows
from .._input.schema import Schema
from .bins import BLANK
from .charts import (
    ABSURD_THRESHOLD,
    Charts,
    absurd_value_charts,
    blank_row_charts,
    make_charts,
)
from .clocks import Clock
from .features import choose_features
from .thresholds import replayed_thresholds, simulated_thresholds
from .tilting import PeriodCounts
from .variables import Variables

_LEAST_RECOVERY_THRESHOLD = 5.0
_LEAST_BLANK_THRESHOLD = 10.5
_LARGEST_PERIOD_LEVEL = 0.05
# A column is blamed from this share of its threshold, or from the second if the alarm
# came from a relation that it is part of.
_BLAMED, _BLAMED_IN_RELATION = 0.8, 0.5
_N_LIKELIEST = 3
_RIVAL_CHANGE = 0.5  # of its threshold


@dataclass(frozen=True, eq=False)
class CusumModel(StoredFields):
    """The charts of a reference. The last variable says whether a row is blank."""

    schema: Schema
    variables: Variables
    charts: Charts
    thresholds: Array
    recovery_threshold: float
    clocks: tuple[Clock, ...] = ()  # at the start of a stream

    @classmethod
    def of(
        cls,
        schema: Schema,
        reference: Rows,
        members: list[Array] | None,
        blank_counts: tuple[int, int],
        run_length: float,
        rng: np.random.Generator,
    ) -> Self:
        """`members` has each period's rows, and `blank_counts` is (blank, all rows)."""
        assert reference.table is not None
        table, n = reference.table, len(reference)
        period_of_row, periods = np.arange(n), None
        for i, rows in enumerate(members or []):
            period_of_row[rows] = n + i
        variables, bins, derived = Variables.fit(table, period_of_row, run_length, rng)
        if members is not None:
            level = n / len(members) / run_length / table.width
            periods = PeriodCounts.of(bins, members, min(level, _LARGEST_PERIOD_LEVEL))
        features = choose_features(variables, bins, derived)
        charts = make_charts(features, bins, run_length, periods)
        if members is None:
            thresholds = simulated_thresholds(charts, bins, run_length, rng)
        else:
            thresholds = replayed_thresholds(charts, bins, members, run_length)
        # Estimates of what is new in a text have about twice the variance that the
        # bootstrap gives them, so they take the allowance for error a second time.
        is_text = np.isin(charts.variable, variables.of_free_text())
        thresholds *= 1 + is_text * np.minimum(thresholds / (n * charts.divergence), 1)
        blanks = blank_row_charts(bins.shape[1], *blank_counts)
        of_blanks = max(_LEAST_BLANK_THRESHOLD, np.log(run_length))
        absurd = absurd_value_charts(np.array(table.numeric, np.intp))
        parts = [charts, absurd, blanks]
        thresholds = np.r_[
            thresholds,
            np.full(len(absurd), ABSURD_THRESHOLD),
            np.full(len(blanks), of_blanks),
        ]
        order = np.argsort(np.hstack([one.variable for one in parts]), kind="stable")
        return cls(
            schema,
            variables,
            Charts.joined(parts),
            thresholds[order].astype(np.float32),
            max(_LEAST_RECOVERY_THRESHOLD, np.log(run_length) - 2),
        )

    @property
    def names(self) -> Sequence[Hashable]:
        """Those of the columns."""
        return self.schema.labels

    @cached_property
    def columns_of(self) -> list[tuple[int, ...]]:
        """For each variable, its columns if those are one or two."""
        return [columns for _, columns in self.variables.describe()] + [()]

    def read(self, X: Any) -> Rows:
        """Some rows of the stream, checked."""
        rows = self.schema.read(X)
        # A single odd value is only a new category.
        if rows.table is not None and len(rows) >= LEAST_ROWS:
            check_date_spelling(self.schema.date_forms, rows.table)
        return rows

    def bins(self, rows: Rows) -> Array:
        """The bins of a result of `read`."""
        bins = np.zeros((len(rows), len(self.columns_of)), dtype=np.uint8)
        if rows.table is not None:
            bins[:, :-1] = self.variables.bins(rows.table)
            bins[rows.is_blank] = BLANK
        return bins

    def blame(self, chart: int, progress: Array) -> tuple[list[Hashable], str]:
        """The columns and the change, given each sum as a share of its threshold."""
        variable = self.charts.variable[chart]
        if variable == len(self.columns_of) - 1:
            return list(self.names), self.charts.change[chart]
        column_of = np.array([c[0] if len(c) == 1 else -1 for c in self.columns_of])
        column_of = column_of[self.charts.variable]
        of_columns = np.zeros(len(self.names) + 1)
        np.maximum.at(of_columns, column_of, progress)
        ranked = np.argsort(-of_columns[:-1], kind="stable").tolist()
        own = self.columns_of[variable]
        suspects = [j for j in ranked if j in own or not own]
        blamed = [j for j in suspects if of_columns[j] >= _BLAMED_IN_RELATION]
        if len(own) != 1 and len(blamed) == 1 and of_columns[blamed[0]] >= _BLAMED:
            # A change in one column moves its relations too.
            chart = int(np.argmax(progress * (column_of == blamed[0])))
        chosen = set(blamed or suspects[:_N_LIKELIEST])
        columns = [j for j in ranked if j in chosen or of_columns[j] >= _BLAMED]
        return [self.names[j] for j in columns], self._change(chart, progress)

    def _change(self, chart: int, progress: Array) -> str:
        """Any change fills some bin, so that counts only if no other sum is high."""
        change, variable = self.charts.change, self.charts.variable
        if change[chart] == "repeated values":
            is_rival = (variable == variable[chart]) & (change != change[chart])
            if (progress * is_rival).max() >= _RIVAL_CHANGE:
                chart = int(np.argmax(progress * is_rival))
        return change[chart]
