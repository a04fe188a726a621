"""A history of drift tests, checked and read for drawing."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._data.containers import is_frame
from .._messages import listed
from .._typing import Array
from ..drift import DriftMonitor
from ..drift._guard.result import verdict_in_words

_NEEDED = "status", "distance", "drifted_columns", "drifted_pairs"
_COLUMN_PREFIX = "distance_"


@dataclass(frozen=True, eq=False)
class Timeline:
    """A history. What an earlier release did not store in it reads as NaN."""

    frame: Any
    axis_name: str
    x: Array
    max_columns: int
    score_name: str
    # Of the columns of the score that is shown, unless it is the first.
    suffix: str = ""

    @classmethod
    def read(cls, history: Any, max_columns: int, score_name: str) -> Self:
        """From a monitor, or from a frame of either kind."""
        frame = _checked_frame(history)
        if isinstance(history, DriftMonitor) and score_name == "score":
            score_name = getattr(history.detector_._test, "scoring_name", score_name)
        timeline = cls(frame, *_positions(frame), max_columns, score_name)
        # Of several scores, show the one behind the latest harm, or else doubt.
        order = np.argsort(timeline.x, kind="stable")
        for verdict in "harmful", "unclear":
            if len(rows := order[timeline.verdicts()[order] == verdict]):
                return timeline.decided_at(rows[-1])
        return timeline

    def decided_at(self, row: int) -> Self:
        """Showing the score that gave a row's verdict."""
        name = self.deciding_scores[row]
        if f"score_{name}" in self.frame.columns:
            return replace(self, score_name=name, suffix=f"_{name}")
        return replace(self, score_name=name, suffix="") if name else self

    @property
    def deciding_scores(self) -> Array:
        """For each row, the name of that score, or "" if a guard has only one."""
        if "deciding_score" not in self.frame.columns:
            return np.full(len(self.x), "")
        return self.frame["deciding_score"].to_numpy()

    def numbers(self, name: str) -> Array:
        """A column as floats: of the score that is shown, if each score has one."""
        if name + self.suffix in self.frame.columns:
            name += self.suffix
        if name not in self.frame.columns:
            return np.full(len(self.x), np.nan)
        return self.frame[name].cast(nw.Float64).fill_null(np.nan).to_numpy()

    def flags(self, name: str) -> Array:
        """Where a column of booleans is true."""
        return self.numbers(name) == 1

    def has(self, name: str) -> bool:
        """Whether any row has a figure in a column."""
        return not np.isnan(self.numbers(name)).all()

    def verdicts(self, name: str = "verdict") -> Array:
        """A guard's in words, by any labels or as estimated. Empty without a guard."""
        if name in self.frame.columns:
            return self.frame[name].to_numpy()
        if "harmful" not in self.frame.columns:
            return np.full(len(self.x), "")
        harmful = [None if np.isnan(x) else bool(x) for x in self.numbers("harmful")]
        return np.array(
            list(map(verdict_in_words, harmful, self.status != "not tested"))
        )

    @property
    def status(self) -> Array:
        return self.frame["status"].to_numpy()

    @property
    def blamed_columns(self) -> list[list[str]]:
        """For each row, the columns that were blamed by themselves."""
        return [list(map(str, names)) for names in self.frame["drifted_columns"]]

    @property
    def blamed_pairs(self) -> list[list[list[str]]]:
        """For each row, the pairs that were blamed."""
        rows = self.frame["drifted_pairs"].to_list()
        return [[list(map(str, pair)) for pair in pairs] for pairs in rows]

    @property
    def column_names(self) -> list[str]:
        """The columns whose own distances the history has."""
        return [
            key.removeprefix(_COLUMN_PREFIX)
            for key in self.frame.columns
            if str(key).startswith(_COLUMN_PREFIX)
        ]

    @property
    def panels(self) -> list[str]:
        """The panels that there are figures for."""
        is_possible = {
            "score": self.has("score") or self.has("reference_score"),
            "severity": self.has("severity"),
            "distance": True,
            "columns": any(self.has(_COLUMN_PREFIX + n) for n in self.column_names),
        }
        return [name for name in is_possible if is_possible[name]]

    def heatmap(self) -> tuple[list[str], Array, Array]:
        """The columns of most concern, their distances, and where they are blamed."""
        names = self.column_names
        distances = np.array([self.numbers(_COLUMN_PREFIX + name) for name in names])
        blamed = [
            {*columns, *(name for pair in pairs for name in pair)}
            for columns, pairs in zip(
                self.blamed_columns, self.blamed_pairs, strict=True
            )
        ]
        times_blamed = Counter(name for row in blamed for name in row)
        largest = np.nan_to_num(distances).max(axis=1)
        order = np.lexsort([-largest, [-times_blamed[name] for name in names]])
        order = order[: self.max_columns]
        is_blamed = [[names[j] in row for row in blamed] for j in order]
        return [names[j] for j in order], distances[order], np.array(is_blamed)


def _checked_frame(history: Any) -> Any:
    if isinstance(history, DriftMonitor):
        history = history.history_
    columns = nw.from_native(history).columns if is_frame(history) else []
    if not (set(_NEEDED) <= set(columns) and {"period", "window"} & set(columns)):
        raise TypeError(
            "history must be the frame from drift_over_time, or a DriftMonitor or its "
            f"history_, with the columns {listed(_NEEDED)}."
        )
    if not len(history):
        raise ValueError("history has no rows. Give the monitor a full window first.")
    frame = nw.from_native(history)
    if isinstance(frame["drifted_columns"][0], str):
        raise TypeError(
            "history has text in 'drifted_columns', as a CSV file leaves it, and needs "
            "lists. Save it in a format that keeps them, such as Parquet."
        )
    return frame


def _positions(frame: Any) -> tuple[str, Array]:
    """The name of the horizontal axis, and the place of each row on it."""
    if "time" in frame.columns and not (times := frame["time"]).null_count():
        if times.dtype == nw.Datetime and times.dtype.time_zone is not None:
            times = times.dt.replace_time_zone(None)
        if times.dtype.is_numeric() or times.dtype in (nw.Datetime, nw.Date):
            return "time", times.to_numpy()
        if all(type(time) is date for time in times):  # which pandas keeps as objects
            return "time", np.array(times.to_list(), "M8[D]")
    axis = "period" if "period" in frame.columns else "window"
    return axis, frame[axis].to_numpy()
