"""What every engine is asked of a column, and of the periods."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ...._data.columns import SampleColumns, is_missing
from ...._data.tables import Table
from ...._typing import Array
from ..._calibration.periods import check_all_have_periods

STEPS_PER_LOG_UNIT, STEPS_IN_RANGE = 256, 1024
SMALLEST_MAGNITUDE, LOG_OF_INFINITY = 1e-300, 800.0
LOG_OFFSET = 2.0**18  # so that the step of every magnitude is positive
# A Latin letter with an accent, whether that is one character or two.
ACCENTED, ACCENT_MARK = "[A-Za-z][\u0300-\u036f]+|[\u00c0-\u024f\u1e00-\u1eff]", "·"
WHOLE, PART = "=", "~"


class Tally(NamedTuple):
    """Rows with a value, grouped by period and key. A group may occur repeatedly."""

    periods: Array
    keys: Array
    counts: Array
    lowest: Array  # of the group's numbers; empty for text
    highest: Array

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The groups of all parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class TextFeatures(NamedTuple):
    """What is counted of free text. Its patterns mean the same to every engine."""

    whole: tuple[str, ...] = ()  # the texts that are counted as they are
    offset: int = 0  # of `stand_in`
    patterns: tuple[str, ...] = ()  # searched for, with all digits as "0"
    folds_accents: bool = False

    def folded(self, text: str) -> str:
        """With one mark for any accented letter, since no engine can compose them."""
        return re.sub(ACCENTED, ACCENT_MARK, text) if self.folds_accents else text

    def stand_in(self, text: str) -> str:
        """Its first character, and the two before its last `offset`."""
        text = self.folded(text)
        return text[:1] + text[-2 - self.offset :][:2]


class Content(NamedTuple):
    """The answer to `ColumnQueries.by_content`."""

    levels: Tally  # by `WHOLE` and the text, or by `PART` and its stand-in
    lengths: Tally
    patterns: Tally  # by their position


class ColumnQueries(Protocol):
    """One column in some engine. Dates and durations are numbers of seconds."""

    @property
    def kind(self) -> str:
        """The type of its values, as in a `Table`."""

    @property
    def is_categorical(self) -> bool:
        """Whether its dtype says that it holds categories."""

    def has_values(self) -> bool:
        """Whether any value is not missing."""

    def by_step(self, within: tuple[float, float] | None, by_period: bool) -> Tally:
        """Numbers by their step on a logarithmic grid, in which each infinity has one.

        With `within`, only those in that closed range, on an even grid.
        """

    def by_bin(self, edges: Array) -> Tally:
        """Numbers by how many of the edges they reach."""

    def by_level(self) -> Tally:
        """Values by their text."""

    def by_content(self, features: TextFeatures) -> Content:
        """Texts by a few features, since they are too many to be given one by one."""


class Stretches(NamedTuple):
    """Periods of equal length, each labelled by the number of rows before it."""

    n_earlier: int  # the rows of earlier chunks
    length: int

    def of(self, n_rows: int) -> tuple[list[int], Array]:
        """The labels of the stretches that the next rows are in, and their sizes."""
        first, end = (
            self.n_earlier // self.length * self.length,
            self.n_earlier + n_rows,
        )
        labels = list(range(first, end, self.length))
        return labels, np.diff([self.n_earlier, *labels[1:], end])


class LazyRows(Protocol):
    """Rows that an engine holds. Columns go by position, since names have rules."""

    @property
    def header(self) -> SampleColumns:
        """The columns."""

    @property
    def n_rows(self) -> int:
        """The number of rows."""

    def reordered(self, positions: Sequence[int]) -> Any:
        """The engine's own frame, with these columns."""

    def count_blank(self) -> int:
        """The rows without any value."""

    def without_blank(self) -> "LazyRows":
        """All other rows."""

    def sample(self, positions: Sequence[int]) -> Table:
        """Some columns of the rows for which `is_sampled` holds."""

    def source(
        self, positions: Sequence[int], periods: int | Stretches | None
    ) -> "Source":
        """Some columns, and any periods: those in a column, or stretches of rows."""


class Source(NamedTuple):
    """The columns to test, in the reference's order, and the periods of the rows."""

    columns: Sequence[ColumnQueries]
    sizes: Array  # the rows of each period; without `groups` there is one
    sample: Callable[[], Table]  # as `LazyRows.sample` gives it
    periods: list[Any] | None = None


MOST_PERIODS = 5000


def count_periods(
    labels: Iterable[Any], sizes: Iterable[int]
) -> tuple[list[Any], Array]:
    """The distinct labels and their rows, sorted, since lazy rows have no order."""
    totals: Counter[Any] = Counter()
    for label, size in zip(labels, sizes, strict=True):
        totals[label] += size
    check_all_have_periods(any(map(is_missing, totals)))
    check_period_limit(len(totals))
    ordered = sorted(totals)
    return ordered, np.array([totals[label] for label in ordered], np.int64)


def check_period_limit(count: int) -> None:
    """Refuse more periods than are worth a histogram each."""
    if count > MOST_PERIODS:
        raise ValueError(
            f"groups has {count:,} periods, and the limit is {MOST_PERIODS:,}, since "
            "each has histograms of its own. Use longer periods."
        )


def vectors_error(name: Any) -> TypeError:
    """The refusal of a lazy column with several values in each cell."""
    return TypeError(
        f"The column {name!r} of X has an array in each cell, which an engine cannot "
        "count. Give each entry a column of its own, or list it in exclude_columns."
    )
