"""Values and shares as a reader can search for them, as far as they may be quoted."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self
from unicodedata import is_normalized

import numpy as np

from ..._data.columns import BOOLEANS, DATES, DURATIONS, TEXT
from ..._data.encodings import level_codes
from ..._data.tables import Table
from ..._typing import Array
from .._privacy import ShowValues, may_quote
from .column import ANOTHER_CHARACTER, ColumnComparison

RARE = "a rare value"
RARE_DIGITS = 3

_MANY_LEVELS, _DOMINANT_SHARE = 300, 0.08
_LONGEST_VALUE = 30
_THOUSAND_DAYS = 1000 * 86_400


class Wording(NamedTuple):
    """Names the values of one column. Each comes with the rows that share it."""

    kind: str
    show_values: ShowValues
    extent: float = 0.0  # of its values
    dominant: Collection[Any] | None = None  # if only these levels may be quoted

    @classmethod
    def of(cls, column: ColumnComparison, show_values: ShowValues) -> Self:
        """That of a compared column."""
        values = column.levels
        if values is None:
            values = column.spans[0][0, column.counts[0, :-1] > 0]
        dominant = None
        if column.kind == TEXT and show_values == "common":
            dominant = _dominant(column.counts[:, :-1], column.level)
        return cls(column.kind, show_values, _extent(column.kind, values), dominant)

    @classmethod
    def in_table(cls, table: Table, j: int, show_values: ShowValues) -> Self:
        """That of a column of rows."""
        values = table.levels.get(j, table.values[:, j])
        kind, dominant = table.kinds[j], None
        if kind == TEXT and j in table.levels and show_values == "common":
            counts = np.bincount(level_codes(table, j), minlength=len(values) + 1)
            dominant = _dominant(counts[np.newaxis, :-1], values.__getitem__)
        return cls(kind, show_values, _extent(kind, values), dominant)

    def may_quote(self, n_rows: Any) -> bool:
        """Whether a value may be given exactly."""
        return may_quote(self.show_values, n_rows)

    def value(self, value: Any, n_rows: Any) -> str:
        """One value, with all the digits that a search for it needs."""
        if self.kind == TEXT:
            is_personal = self.dominant is not None and value not in self.dominant
            return quoted(value) if self.may_quote(n_rows) and not is_personal else RARE
        if self.kind in (DATES, BOOLEANS) or not self.may_quote(n_rows):
            return self.numbers([value], [n_rows])[0]
        value = float(value) + 0.0
        with np.errstate(over="ignore"):
            is_single = (
                np.float32(value) == np.float64(value) and not value.is_integer()
            )
        digits = str(np.float32(value) if is_single else value)
        return digits.removesuffix(".0") + self.unit

    def numbers(self, values: Sequence[float] | Array, n_rows: Any = 0) -> list[str]:
        """Several values, with enough digits to tell the common ones apart."""
        if self.kind == BOOLEANS:
            return [str(bool(value)) for value in values]
        is_common = list(map(self.may_quote, np.broadcast_to(n_rows, len(values))))
        if self.kind == DATES:
            return list(map(self._date, values, is_common))
        for digits in range(4, 18):
            if len({f"{value:.{digits}g}" for value in values}) == len(set(values)):
                break
        rounded = (
            float(f"{value + 0.0:.{digits if common else RARE_DIGITS}g}")
            for value, common in zip(values, is_common, strict=True)
        )
        # Nine digits keep numbers below a billion from scientific notation.
        return [f"{value:.{max(digits, 9)}g}{self.unit}" for value in rounded]

    def _date(self, seconds: float, is_common: bool) -> str:
        """Three digits of a date are its day, or its month among many years."""
        if np.isinf(seconds):
            return str(seconds)
        coarse = "D" if self.extent < _THOUSAND_DAYS else "M"
        date = np.array(seconds).astype("M8[s]")
        return str(np.datetime_as_string(date, unit="auto" if is_common else coarse))  # type: ignore[call-overload]

    @property
    def unit(self) -> str:
        """What follows a number."""
        return " s" if self.kind == DURATIONS else ""


def _dominant(counts: Array, level: Callable[[int], Any]) -> set[Any] | None:
    """Among very many levels, ten rows may be one customer's. None among fewer."""
    if np.count_nonzero(counts.any(axis=0)) <= _MANY_LEVELS:
        return None
    least = _DOMINANT_SHARE * counts.sum(axis=1, keepdims=True)
    is_dominant = (counts >= least.clip(1)).any(axis=0)
    return set(map(level, np.flatnonzero(is_dominant).tolist()))


def _extent(kind: str, values: Any) -> float:
    finite = values[np.isfinite(values)] if kind == DATES else ()
    return float(np.ptp(finite)) if len(finite) else 0.0


def quoted(text: str) -> str:
    """Text in quotes, cut if it is long."""
    if len(text) > _LONGEST_VALUE:
        text = text[: _LONGEST_VALUE - 1] + "…"
    # Decomposed accents look like the usual ones, and are another category.
    return repr(text) if is_normalized("NFC", text) else ascii(text)


def token_name(token: str) -> str:
    """A word or a character of free text."""
    return {"0": "a digit", ANOTHER_CHARACTER: token}.get(token) or quoted(token)


def percent(share: float, digits: int = 2) -> str:
    """A share, which reads 100% only if it is all."""
    while share < 1 and float(f"{100 * share:.{digits}g}") == 100:
        digits += 1
    return f"{float(f'{100 * share:.{digits}g}'):.15g}%"


def change_of_share(before: float, after: float) -> str:
    """Two shares, with enough digits to tell them apart."""
    for digits in range(2, 7):
        if before == after or percent(before, digits) != percent(after, digits):
            break
    return f"{percent(before, digits)} → {percent(after, digits)}"
