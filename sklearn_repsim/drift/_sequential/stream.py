"""The sums of a stream, and the episodes of drift that they show."""

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._state import Stored
from ..._typing import Array
from .._input.rows import Rows
from .alarm import DriftAlarm
from .clocks import with_clocks_stopped
from .model import CusumModel

MOST_ALARMS_KEPT = 100
_ROWS_BETWEEN_RECOVERIES = 10  # counted from the first row of the stream
# Within an episode, a further alarm needs this multiple of a chart's threshold, after
# a quiet stretch of this multiple of the rows in which the chart would have got there.
_FURTHER_EVIDENCE, _QUIET_STRETCH = 2, 6
# A faint change passes for normal now and then. So its end needs this multiple of the
# deepest dip that it has come back from, up to this multiple of the usual evidence.
_DIP_MARGIN, _MOST_RECOVERY = 3, 3


class Stream(Stored):
    """Takes one row at a time, so that batches can make no difference.

    A variable has *drifted* once one of its charts reaches its threshold. It recovers
    when the CUSUM of minus the increments has reached the threshold of recovery, in all
    charts of that feature and in any others that are high. An episode lasts while any
    variable has drifted.
    """

    def __init__(
        self, model: CusumModel, n_rows: int = 0, alarms: tuple[DriftAlarm, ...] = ()
    ) -> None:
        n_charts, n_variables = len(model.charts), len(model.columns_of)
        self.model = model
        self.n_rows = n_rows
        self.alarms = alarms
        self.clocks = model.clocks
        self.sums = np.zeros(n_charts, dtype=np.float32)
        self.recovery_sums = np.zeros(n_charts, dtype=np.float32)
        self.onsets = np.full(n_charts, n_rows)  # the row after each sum was last 0
        self.limits = model.thresholds.copy()  # current alarm thresholds
        self.shows_drift = np.zeros(n_charts, dtype=bool)  # its feature was the first
        self.raised_alarm = np.zeros(n_charts, dtype=bool)  # or its feature did
        self.deepest_dips = np.zeros(n_charts, dtype=np.float32)  # in recovery_sums
        self.past_dips = np.zeros(n_charts, dtype=np.float32)  # those that are over
        self.has_drifted = np.zeros(n_variables, dtype=bool)
        self.is_reported = np.zeros(n_variables, dtype=bool)  # as part of an alarm
        self.since = np.full(n_variables, n_rows)  # when it last drifted or recovered
        self.drift_onsets = np.full(n_variables, n_rows)

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        state["model"] = state.pop("scheme")
        return state | {"clocks": ()}

    def with_model(self, model: CusumModel) -> Self:
        """The same stream from here on against another reference."""
        return type(self)(model, self.n_rows, self._ended_alarms())

    def advanced(self, rows: Rows) -> tuple[Self, list[DriftAlarm]]:
        """A copy that has taken these rows, and the alarms that they raised."""
        later = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(later, name, value.copy())
        return later, later._take(self.model.bins(later._with_clocks_stopped(rows)))

    def _with_clocks_stopped(self, rows: Rows) -> Rows:
        if not self.clocks or rows.table is None:
            return rows
        self.clocks, table = with_clocks_stopped(self.clocks, rows.table, self.n_rows)
        return replace(rows, table=table)

    def drifted_columns(self) -> list[Hashable]:
        """The columns that have drifted, or else those that their relations blame."""
        drifted = np.flatnonzero(self.has_drifted)
        if not len(drifted):
            return []
        in_order = drifted[np.argsort(self.since[drifted], kind="stable")]
        columns = [self.model.columns_of[v] for v in in_order]
        names = [self.model.names[own[0]] for own in columns if len(own) == 1]
        return list(dict.fromkeys(names or self.alarms[-1].drifted_columns))

    def _take(self, bins: Array) -> list[DriftAlarm]:
        alarms, sums, zeros = [], self.sums, np.zeros_like(self.sums)
        is_in_episode = bool(self.has_drifted.any())
        for increments in self.model.charts.row_by_row(bins):
            sums += increments
            np.maximum(sums, zeros, out=sums)
            np.putmask(self.onsets, sums == zeros, self.n_rows + 1)
            if is_in_episode:
                self.recovery_sums -= increments
                np.maximum(self.recovery_sums, zeros, out=self.recovery_sums)
            if np.count_nonzero(sums >= self.limits):
                alarms += self._look_at(np.flatnonzero(sums >= self.limits))
                is_in_episode = True
            if is_in_episode and self.n_rows % _ROWS_BETWEEN_RECOVERIES == 0:
                is_in_episode = self._recover()
            self.n_rows += 1
        return alarms

    def _look_at(self, crossed: Array) -> list[DriftAlarm]:
        """Mark the variables of these charts, and raise an alarm if one is due."""
        variable = self.model.charts.variable
        progress = self.sums / self.model.thresholds
        crossed = crossed[np.argsort(-progress[crossed], kind="stable")]
        had_drifted = self.has_drifted[variable[crossed]]
        due = crossed
        if self.is_reported.any():
            # Only a rise that has gone on since its variable drifted is a new change.
            is_same_rise = self.onsets[crossed] <= self.since[variable[crossed]]
            due = crossed[had_drifted & is_same_rise]
        self.limits[crossed[had_drifted]] = np.inf
        for chart in crossed:
            if not self.has_drifted[variable[chart]]:
                self._mark(chart)
        return [self._alarm(due[0], progress)] if len(due) else []

    def _mark(self, chart: int) -> None:
        charts, v = self.model.charts, self.model.charts.variable[chart]
        own = slice(*charts.variable.searchsorted([v, v + 1]))
        last_alarm = self.alarms[-1].row if self.alarms else -1
        thresholds = self.model.thresholds[own]
        quiet_rows = self.onsets[own] - max(last_alarm, self.since[v])
        may_be_new = ~charts.is_faintest[own] & (
            quiet_rows * charts.divergence[own] >= _QUIET_STRETCH * thresholds
        )
        self.limits[own] = np.where(may_be_new, _FURTHER_EVIDENCE * thresholds, np.inf)
        self.recovery_sums[own] = self.deepest_dips[own] = self.past_dips[own] = 0
        self.raised_alarm[own] = False
        self.shows_drift[own] = charts.feature[own] == charts.feature[chart]
        self.has_drifted[v], self.since[v] = True, self.n_rows
        self.drift_onsets[v] = self.onsets[chart]
        self.is_reported[v] = self.onsets[chart] <= last_alarm

    def _alarm(self, chart: int, progress: Array) -> DriftAlarm:
        variable, feature = self.model.charts.variable, self.model.charts.feature
        onset = self.onsets[chart]
        if not self.is_reported.any():  # it may have begun within the last episode
            onset = min(onset, self.drift_onsets[variable[chart]])
        is_news = ~self.is_reported[variable]
        columns, change = self.model.blame(chart, progress * is_news)
        alarm = DriftAlarm(self.n_rows, int(onset), columns, change)
        self.alarms = (*self.alarms, alarm)[-MOST_ALARMS_KEPT:]
        self.is_reported[:] = self.has_drifted
        self.raised_alarm |= feature == feature[chart]
        self.limits[self.has_drifted[variable]] = np.inf
        return replace(alarm, drifted_columns=list(columns))

    def _recover(self) -> bool:
        """Release the variables that are back to normal, and say if any are left."""
        variable = self.model.charts.variable
        np.maximum(self.deepest_dips, self.recovery_sums, out=self.deepest_dips)
        np.copyto(self.past_dips, self.deepest_dips, where=self.recovery_sums < 1)
        has_recovered = self._has_recovered()
        if not has_recovered.any():
            return True
        restarted, was_reported = has_recovered, self.is_reported.any()
        self.has_drifted[has_recovered] = self.is_reported[has_recovered] = False
        self.since[has_recovered] = self.n_rows
        if was_reported and not self.is_reported.any():
            # What was reported is over. Whatever began later may now raise its alarm.
            restarted = has_recovered | self.has_drifted
        own = restarted[variable]
        self.sums[own], self.onsets[own] = 0, self.n_rows + 1
        self.limits[own] = self.model.thresholds[own]
        if not self.has_drifted.any():
            self.alarms = self._ended_alarms()
        return bool(self.has_drifted.any())

    def _has_recovered(self) -> Array:
        charts, least = self.model.charts, self.model.recovery_threshold
        has_recovered = self.has_drifted.copy()
        is_high = 2 * self.sums >= self.model.thresholds
        is_undecided = is_high & ~self.has_drifted[charts.variable]
        if (is_undecided & (self.onsets <= self.alarms[-1].row)).any():
            return np.zeros_like(has_recovered)  # these may be the same change
        needed = _DIP_MARGIN * self.past_dips * self.raised_alarm
        is_short = self.recovery_sums < needed.clip(least, _MOST_RECOVERY * least)
        has_recovered[charts.variable[is_short & (is_high | self.shows_drift)]] = False
        return has_recovered

    def _ended_alarms(self) -> tuple[DriftAlarm, ...]:
        return tuple(
            replace(one, recovery=self.n_rows) if one.recovery is None else one
            for one in self.alarms
        )
