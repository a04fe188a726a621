"""The outcome of a drift test, and the ways to show it."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from html import escape
from math import isfinite
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._state import Stored

_LINES, _HTML_ROWS = 5, 30


@dataclass(frozen=True)
class ColumnDrift:
    """A row of `DriftResult.columns`."""

    name: Hashable
    drift: bool
    distance: float
    pvalue: float
    changes: tuple[str, ...] = ()
    detail: str = ""


@dataclass(frozen=True)
class PairDrift:
    """A row of `DriftResult.pairs`."""

    names: tuple[Hashable, Hashable]
    distance: float
    pvalue: float
    detail: str
    changes: tuple[str, ...] = ("dependence",)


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
    columns : tuple
        A record for every column, strongest evidence first, with the fields `name`,
        `drift`, `distance`, `pvalue` (adjusted for all columns and pairs), `changes`
        and `detail`. The last two are empty unless the column is blamed. A change is
        "location", "spread", "shape", "tails", "repeated values", "missing rate",
        "new category" or "category shares".
    pairs : tuple
        A record for each blamed pair of columns, with the fields `names`, `distance`,
        `pvalue`, `detail` and `changes`, which is ``("dependence",)``.
    note : str
        Why the batch was not tested, or why a difference was not called drift.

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
        table["changes"] = list(map(", ".join, table["changes"]))
        return nw.from_dict(table, backend=backend).to_native()  # type: ignore[arg-type]

    def _headline(self) -> str:
        if not self.tested:
            return f"Not tested: {self.note}"
        figures = [f"distance {self.distance:.3g}"]
        figures += [f"p = {self.pvalue:.3g}"] if isfinite(self.pvalue) else []
        figures += [f"{self.n_batch:,} rows against {self.n_reference:,}"]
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
        return [*remarks, self.note] if self.tested and self.note else remarks

    def __repr__(self) -> str:
        blamed = self._blamed()
        lines = [
            f"{name}: {', '.join(one.changes)}, distance {one.distance:.2g} "
            f"({one.detail})"
            for name, one in blamed[:_LINES]
        ]
        return "\n  ".join(
            [self._headline(), *lines, *self._remarks(len(blamed) - _LINES)]
        )

    def _repr_html_(self) -> str:
        quiet = [(str(one.name), one) for one in self.columns if not one.drift]
        records = [*self._blamed(), *quiet]
        rows = [_html_row("th", ["column", "change", "distance", "p-value", "detail"])]
        for name, one in records[:_HTML_ROWS]:
            figures = f"{one.distance:.3f}", f"{one.pvalue:.3g}"
            rows.append(
                _html_row("td", [name, ", ".join(one.changes), *figures, one.detail])
            )
        caption = "<br>".join(map(escape, [self._headline(), *self._remarks(0)]))
        if (left_out := len(records) - _HTML_ROWS) > 0:
            rows.append(_html_row("td", [f"and {left_out} more", "", "", "", ""]))
        body = "".join(rows) if records else ""
        classes = "tex2jax_ignore mathjax_ignore"  # or notebooks typeset "$a$"
        return f'<table class="{classes}"><caption>{caption}</caption>{body}</table>'


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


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
