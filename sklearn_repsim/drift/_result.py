"""The outcome of a drift test, and the ways to show it."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from html import escape
from math import isfinite, isnan
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._messages import html_row
from .._state import Stored

_LINES, _HTML_ROWS = 5, 30


@dataclass(frozen=True)
class ColumnDrift(Stored):
    """What a drift test found in one column: a record of `DriftResult.columns`.

    Attributes
    ----------
    name : str or int
        The column's name, or else its position.
    drift : bool
        Whether the column is blamed.
    distance : float
        The share of its rows that has moved, from 0 to 1.
    pvalue : float
        Adjusted for all columns and pairs.
    changes : tuple of str
        If it is blamed: "location", "spread", "shape", "tails", "repeated values",
        "missing rate", "new category" or "category shares"; or for free text, "text
        length", "words" or "characters".
    detail : str
        If it is blamed, figures that show those changes.
    psi : float or None
        The population stability index, from a detector that has bins.

    Examples
    --------
    >>> from sklearn_repsim import DriftDetector
    >>> result = DriftDetector().fit([["free"]] * 20).test([["paid"]] * 20)
    >>> result.columns[0].changes
    ('new category',)
    """

    name: Hashable
    drift: bool
    distance: float
    pvalue: float
    changes: tuple[str, ...] = ()
    detail: str = ""
    psi: float | None = None


@dataclass(frozen=True)
class PairDrift(Stored):
    """Two columns that are related in a new way: a record of `DriftResult.pairs`.

    Attributes
    ----------
    names : tuple
        The two columns.
    distance : float
        The change in the share of rows that are on the same side of both medians.
    pvalue : float
        Adjusted for all columns and pairs.
    detail : str
        The correlation in the reference and in the batch.
    changes : tuple of str
        Always ``("dependence",)``.

    Examples
    --------
    >>> from sklearn_repsim import DriftDetector
    >>> detector = DriftDetector().fit([[i, i] for i in range(10)] * 5)
    >>> detector.test([[i, 9 - i] for i in range(10)] * 5).pairs[0].detail
    'rank correlation 1.00 → -1.00'
    """

    names: tuple[Hashable, Hashable]
    distance: float
    pvalue: float
    detail: str
    changes: tuple[str, ...] = ("dependence",)


@dataclass(frozen=True)
class ExtremeValues(Stored):
    """A column's absurd values: a record of `DriftResult.extremes`.

    They are infinite, or lie beyond the reference's range by three times its width.

    Attributes
    ----------
    name : str or int
        The column's name, or else its position.
    n_rows : int
        How many rows have one.
    detail : str
        The farthest of them, and the reference's range.

    Examples
    --------
    >>> from sklearn_repsim import DriftDetector
    >>> DriftDetector().fit([[1], [2], [3]] * 9).test([[2], [-999]]).extremes[0].detail
    'as far as -999, where the reference has 1 to 3'
    """

    name: Hashable
    n_rows: int
    detail: str


@dataclass(frozen=True, repr=False)
class DriftResult(Stored):
    """What :meth:`DriftDetector.test` found.

    Attributes
    ----------
    drift : bool or None
        Whether the batch has drifted. None if it was not tested.
    pvalue : float
        Of the whole batch. NaN if it was not tested, and for a representation metric.
    distance : float
        The effect size, as :meth:`DriftDetector.distance` gives it. NaN if the batch
        was not tested.
    significance : float
        The level that `pvalue` was held against.
    n_reference, n_batch : int
        The rows that were compared.
    columns : tuple of ColumnDrift
        A record for every column, strongest evidence first.
    pairs : tuple of PairDrift
        A record for each blamed pair of columns.
    note : str
        Why the batch was not tested, why a difference was not called drift, or what
        else bears on the verdict.
    extremes : tuple of ExtremeValues
        The columns with infinities or values far outside the reference's range. They
        are listed whatever the verdict, since no test of ranks can find one such value.
    severity : float or None
        How unusual the batch is, as a multiple of the threshold: it drifts at 1 or
        more. None if it was not tested.
    usual_distance : float or None
        With a calibration, the largest distance among the reference's sound periods.
    approximate : bool
        Whether `significance` is below 1 / (P + 1) for a calibration on P periods. No
        level is exact there, and this one assumes bell-shaped variation.
    calibration : {"groups", "time order"} or None
        Where the reference's periods are from. None if its rows count as independent.
    clocks : tuple
        The timestamps, counters and identifiers that the batch continues. That they
        have moved on is no drift, but their missing and stuck values are tested.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_repsim import DriftDetector
    >>> reference = pd.DataFrame({"plan": ["free", "paid"] * 100})
    >>> batch = pd.DataFrame({"plan": ["free", "paid", "free", "paid", "trial"] * 10})
    >>> DriftDetector(random_state=0).fit(reference).test(batch)
    Drift: distance 0.2, p = 0.001, 50 rows against 200
      plan: new category, distance 0.2 (20% of rows are 'trial')
    """

    drift: bool | None
    pvalue: float
    distance: float
    significance: float
    n_reference: int
    n_batch: int
    columns: tuple[ColumnDrift, ...] = ()
    pairs: tuple[PairDrift, ...] = ()
    note: str = ""
    extremes: tuple[ExtremeValues, ...] = ()
    severity: float | None = None
    usual_distance: float | None = None
    approximate: bool = False
    calibration: str | None = None
    clocks: tuple[Hashable, ...] = ()

    @property
    def tested(self) -> bool:
        """Whether the batch had enough rows for a verdict."""
        return self.drift is not None

    @property
    def status(self) -> str:
        """The verdict in words: "drift", "no drift" or "not tested"."""
        return {True: "drift", False: "no drift", None: "not tested"}[self.drift]

    @property
    def drifted_columns(self) -> list[Hashable]:
        """The names of the columns that changed, strongest evidence first."""
        return [column.name for column in self.columns if column.drift]

    @property
    def drifted_pairs(self) -> list[tuple[Hashable, Hashable]]:
        """The names of the pairs whose dependence changed, strongest evidence first."""
        return [pair.names for pair in self.pairs]

    def to_dict(self) -> dict[str, Any]:
        """Everything in the result, as valid JSON.

        Returns
        -------
        result : dict
            With the attributes as keys. NaN and infinity become None.
        """
        derived = "tested", "status", "drifted_columns", "drifted_pairs"
        return _as_json(asdict(self) | {key: getattr(self, key) for key in derived})

    def to_frame(self, backend: str = "pandas") -> Any:
        """The table of `columns`.

        Parameters
        ----------
        backend : {"pandas", "polars"}, default="pandas"
            The library of the frame.

        Returns
        -------
        table : DataFrame
            A row for each column. Several changes are joined by commas.
        """
        table = {
            key: [getattr(column, key) for column in self.columns]
            for key in ColumnDrift.__annotations__
        }
        if not any(psi is not None for psi in table["psi"]):
            del table["psi"]
        table["changes"] = list(map(", ".join, table["changes"]))
        return nw.from_dict(table, backend=backend).to_native()  # type: ignore[arg-type]

    @property
    def _calls_for_action(self) -> bool:
        """Whether `on_drift` applies."""
        return bool(self.drift)

    def _history_fields(self) -> dict[str, Any]:
        """Further columns for a history."""
        return {}

    def _with_note(self, note: str) -> Self:
        return replace(self, note=f"{self.note} {note}".strip())

    def _headline(self) -> str:
        if not self.tested:
            return f"Not tested: {self.note}"
        figures = []
        if not isnan(self.distance):
            figures.append(f"distance {self.distance:.3g}")
        if not isnan(self.pvalue):
            figures.append(f"p = {self.pvalue:.3g}")
        rows = "row" if self.n_batch == 1 else "rows"
        figures.append(f"{self.n_batch:,} {rows} against {self.n_reference:,}")
        if self.calibration == "time order":
            figures[-1] += " in time order"
        return f"{self.status.capitalize()}: {', '.join(figures)}"

    def _blamed(self) -> list[tuple[str, ColumnDrift | PairDrift]]:
        columns = [(str(one.name), one) for one in self.columns if one.drift]
        return [
            *columns,
            *((" × ".join(map(str, one.names)), one) for one in self.pairs),
        ]

    def _remarks(self, left_out: int) -> list[str]:
        remarks = [f"and {left_out} more"] if left_out > 0 else []
        if self.drift and self.columns and not self._blamed():
            first = ", ".join(str(column.name) for column in self.columns[:3])
            remarks.append(f"No single column stands out. The likeliest: {first}")
        for one in self.extremes[:_LINES]:
            detail = f" ({one.detail})" if one.detail else ""
            remarks.append(f"{one.name}: extreme in {one.n_rows:,} row(s){detail}")
        if (more := len(self.extremes) - _LINES) > 0:
            remarks.append(f"and extreme values in {more} more columns")
        if self.tested and self.clocks:
            names = ", ".join(map(str, self.clocks))
            remarks.append(f"Clocks, whose moving on is no drift: {names}")
        if self.tested and self.note:
            remarks.append(self.note)
        return remarks

    def __repr__(self) -> str:
        blamed = self._blamed()
        lines = [
            f"{name}: {', '.join(one.changes)}, distance {one.distance:.2g}"
            + (f" ({one.detail})" if one.detail else "")
            for name, one in blamed[:_LINES]
        ]
        return "\n  ".join(
            [self._headline(), *lines, *self._remarks(len(blamed) - _LINES)]
        )

    def _repr_html_(self) -> str:
        quiet = [(str(one.name), one) for one in self.columns if not one.drift]
        records = [*self._blamed(), *quiet]
        rows = [html_row("th", ["column", "change", "distance", "p-value", "detail"])]
        for name, one in records[:_HTML_ROWS]:
            figures = f"{one.distance:.3f}", f"{one.pvalue:.3g}"
            rows.append(
                html_row("td", [name, ", ".join(one.changes), *figures, one.detail])
            )
        caption = "<br>".join(map(escape, [self._headline(), *self._remarks(0)]))
        if (left_out := len(records) - _HTML_ROWS) > 0:
            rows.append(html_row("td", [f"and {left_out} more", "", "", "", ""]))
        body = "".join(rows) if records else ""
        classes = "tex2jax_ignore mathjax_ignore"  # or notebooks typeset "$a$"
        return f'<table class="{classes}"><caption>{caption}</caption>{body}</table>'


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
