"""Identifiers as text that move on with the rows, as invoice numbers and UUIDv7 do."""

from dataclasses import dataclass, replace
from string import digits
from typing import Self

import numpy as np

from ..._data.columns import TEXT
from ..._data.tables import Table
from ..._state import Stored
from ..._typing import Array
from .clocks import RUN_MARGIN, is_varied, runs_with_rows
from .rows import sample_of, sampling_step

STAND_IN = "an identifier"  # for all that only move on
MOST_GROWTH = 2  # in characters, as when a counter passes 9,999


@dataclass(frozen=True)
class Identifier(Stored):
    """A text clock: how its values look, and the order in which they come."""

    is_sorted: bool  # or else random and of one length, with the rows of each together
    longest_run: int
    alphabet: str
    shortest: int
    longest: int

    @classmethod
    def of(cls, table: Table, j: int, step: int = 1) -> Self | None:
        """From one in `step` rows of a reference. None unless the column is one."""
        if table.kinds[j] != TEXT or j not in table.levels:
            return None
        codes = sample_of(table).column(j).known_codes()
        used, counts = np.unique(codes, return_counts=True)
        texts = table.levels[j][used].tolist()
        if not is_varied(codes) or 2 * sum(map(_may_be_one, texts)) < len(texts):
            return None
        shortest, longest = min(map(len, texts)), max(map(len, texts))
        is_sorted = runs_with_rows(_natural_ranks(table.levels[j])[codes])
        if not (is_sorted or (shortest == longest and _is_grouped(codes))):
            return None
        # Not the longest, which may be that of a placeholder such as "n/a".
        usual_run = np.quantile(counts, 0.98, method="lower")
        longest_run = int(RUN_MARGIN * usual_run * step * sampling_step(len(table)))
        alphabet = "".join(sorted(set(digits).union(*texts)))
        return cls(is_sorted, longest_run, alphabet, shortest, longest + MOST_GROWTH)

    def fits(self, text: str) -> bool:
        """Whether a value is well formed."""
        has_other_characters = bool(text.strip(self.alphabet))
        return self.shortest <= len(text) <= self.longest and not has_other_characters

    def times(self, pooled: Table, j: int, n_reference: int) -> Array:
        """A whole number for each level, or -1 for a new one of another form."""
        levels, codes = pooled.levels[j], pooled.column(j).known_codes()
        times = _natural_ranks(levels)
        if not self.is_sorted:
            used, firsts = np.unique(codes, return_index=True)
            times[used] = firsts
        is_new = np.ones(len(levels), dtype=bool)
        is_new[pooled.take(slice(n_reference)).column(j).known_codes()] = False
        is_new[is_new] = [not self.fits(text) for text in levels[is_new].tolist()]
        return np.where(is_new, -1, times)


def find_identifiers(table: Table, step: int = 1) -> dict[int, Identifier]:
    """By their columns."""
    return {j: one for j in table.levels if (one := Identifier.of(table, j, step))}


def with_stand_in(table: Table, j: int, rows: Array) -> Table:
    """With `STAND_IN` as the value of some rows, which changes `values` in place."""
    table.values[rows, j] = len(table.levels[j])
    levels = np.append(table.levels[j].astype(object), STAND_IN)
    return replace(table, levels=table.levels | {j: levels})


def _may_be_one(text: str) -> bool:
    """Whether it has a digit, and no more words than a date and a time."""
    return text.count(" ") <= 1 and not set(text).isdisjoint(digits)


def _natural_ranks(levels: Array) -> Array:
    """Of sorted texts, by their lengths first, so that "9" comes before "10"."""
    order = np.argsort(np.fromiter(map(len, levels), np.intp), kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def _is_grouped(codes: Array) -> bool:
    """Whether values repeat, nearly always in the next row, and are in no order."""
    n_repeats = len(codes) - len(np.unique(codes))
    steps = np.diff(codes)
    is_together = np.sum(steps == 0) >= 0.9 * n_repeats >= 0.05 * len(codes)
    return bool(is_together and steps.min() < 0 < steps.max())
