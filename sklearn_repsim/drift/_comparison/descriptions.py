"""How a blamed column or pair has changed, in words."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..._data.tables import Table
from ..._typing import Array
from .._privacy import ShowValues
from .column import ColumnComparison, TextComparison
from .variables import EXTREMENESS, IS_LEVEL, IS_MISSING, Variable
from .wording import RARE, Wording, change_of_share, percent, token_name

# The kinds of change, as `ColumnDrift.changes` gives them.
LOCATION, SPREAD, SHAPE, TAILS = "location", "spread", "shape", "tails"
REPEATS, MISSING = "repeated values", "missing rate"
SHARES, NEW = "category shares", "new category"
LENGTH, WORDS, CHARACTERS = "text length", "words", "characters"

_STRONG = 6.0
_MOST_NAMED = 3
_FEWEST_REPEATS = 3


def describe_column(
    column: ColumnComparison, evidence: dict[str, float], show_values: ShowValues
) -> tuple[tuple[str, ...], str]:
    """The kinds of change in a column, and a line of figures that shows them."""
    wording = Wording.of(column, show_values)
    words = (_Numbers if column.levels is None else _Categories)(column, wording)
    kinds = words.kinds(evidence)
    clauses = []
    for kind in kinds:
        if kind == MISSING:
            clauses.append(f"missing {change_of_share(*column.missing)}")
        else:
            clauses += words.clauses(kind)
    return kinds, "; ".join(dict.fromkeys(clauses)) if show_values else ""


def _plainest_kinds(evidence: dict[str, float]) -> tuple[str, ...]:
    """The simplest kinds that explain most of the evidence, since kinds overlap."""
    best = max(evidence, key=evidence.__getitem__)
    enough = min(evidence[best] / 2, evidence[best])
    smooth = max(LOCATION, SPREAD, key=lambda k: evidence.get(k, -np.inf))
    found = {k: evidence.get(k, -np.inf) for k in (smooth, NEW, MISSING)}
    # Missing values and new categories are evidence apart from the other values.
    thresholds = dict.fromkeys(found, min(enough, _STRONG))
    if best != MISSING:
        thresholds[smooth] = enough
    kinds = [kind for kind, value in found.items() if value >= thresholds[kind]]
    return tuple(kinds if max(found.values()) >= enough else [best, *kinds])


class _Numbers:
    """The figures of bins in order, over those that some row is in."""

    def __init__(self, column: ColumnComparison, wording: Wording) -> None:
        used = np.flatnonzero(column.counts[:, :-1].any(axis=0))
        self.wording, self.counts = wording, column.counts[:, used]
        self.lows, self.highs = (ends[:, used] for ends in column.spans)
        self.shares = self.counts / np.maximum(
            self.counts.sum(axis=1, keepdims=True), 1
        )
        self.gains = self.shares[1] - self.shares[0]

    def kinds(self, evidence: dict[str, float]) -> tuple[str, ...]:
        kinds = _plainest_kinds(evidence)
        if not self.counts.any(axis=1).all():
            return kinds
        k, moved = self.gains.argmax(), abs(self.gains).sum() / 2
        # One value that takes most of what has moved is stuck.
        is_stuck = self._is_one_value(1, k) and self.gains[k] > 0.8 * moved
        is_evident = evidence.get(REPEATS, 0) > max(evidence.values()) / 2
        if is_stuck and is_evident and np.count_nonzero(self.counts[0]) > 2:
            return _plainest_kinds({one: evidence[one] for one in (REPEATS, MISSING)})
        # Many rows that have moved, and not to one value, as when the unit changes.
        in_bulk = self._largest_gap > max(0.2, 3 * abs(self.gains).max())
        if kinds[0] in (REPEATS, TAILS) and in_bulk:
            bulk = LOCATION, SPREAD, MISSING
            return _plainest_kinds({one: evidence.get(one, -np.inf) for one in bulk})
        return kinds

    def clauses(self, kind: str) -> list[str]:
        return [self._clause(kind)]

    def _clause(self, kind: str) -> str:
        if not self.counts.any(axis=1).all():
            return "no values in one sample"
        if len(self.gains) <= 2:
            return self._share_of(-1 if self.counts[0, 0] else 0)
        most_moved = int(np.argmax(abs(self.gains) + 1e-9 * self.shares[1]))
        if kind == REPEATS and self.counts[:, most_moved].max() < _FEWEST_REPEATS:
            recurs = self.counts.sum(axis=0) > 1  # as when rows are sent twice
            return f"values that recur {change_of_share(*self.shares @ recurs)}"
        if kind == LOCATION and self._largest_gap > 0.05:
            (before, after), names = self._quantiles([0.5])
            if names[0] != names[1]:
                return f"median {names[0]} → {names[1]}"
            if before != after:  # in the digits that may not be shown
                change = f"{after - before:+.3g}{self.wording.unit}"
                return f"median {names[0]}, changed by {change}"
        if kind in (SPREAD, SHAPE):
            _, ends = self._quantiles([0.1, 0.9])
            if ends[:2] != ends[2:]:
                return "middle 80% from {} to {} → {} to {}".format(*ends)
        return (
            self._tails() if kind in (LOCATION, TAILS) else self._share_of(most_moved)
        )

    @property
    def _largest_gap(self) -> float:
        return abs(np.cumsum(self.gains)).max()

    def _is_one_value(self, side: int, k: int) -> bool:
        return self.lows[side, k] == self.highs[side, k]

    def _rows_that_share(self, side: int, k: int) -> int:
        """The value of one sample in a bin; 0 if it may have several."""
        is_same = (self.lows[:, k] == self.highs[side, k]) & (self.lows == self.highs)[
            :, k
        ]
        return self.counts[:, k] @ is_same * self._is_one_value(side, k)

    def _share_of(self, k: int) -> str:
        side = int(self.gains[k] > 0 or not self.counts[0, k])
        low, high = self.lows[side, k], self.highs[side, k]
        values = "values from {} to {}".format(*self.wording.numbers([low, high]))
        if low == high:
            values = (
                f"the value {self.wording.value(low, self._rows_that_share(side, k))}"
            )
            if self.counts[0, k] and not self._is_one_value(0, k):
                values += " at most"
        return f"{values} {change_of_share(*self.shares[:, k])}"

    def _quantiles(self, levels: list[float]) -> tuple[list[float], list[str]]:
        """Those of the reference and then of the batch, each to within its bin."""
        known = np.flatnonzero(self.counts[0])
        values, prefixes, n_rows = [], [], []
        for side, counts in enumerate(self.counts):
            for k in np.cumsum(counts).searchsorted(counts.sum() * np.array(levels)):
                low, high = self.lows[side, k], self.highs[side, k]
                prefix, value = "", shortest_between(low, high)
                # Bins beyond the reference's range are so wide that they give a bound.
                if low < high and k > known[-1]:
                    prefix, value = "at least ", low
                elif low < high and k < known[0]:
                    prefix, value = "at most ", high
                values.append(value)
                prefixes.append(prefix)
                n_rows.append(self._rows_that_share(side, k))
        names = self.wording.numbers(values, n_rows)
        return values, [
            prefix + name for prefix, name in zip(prefixes, names, strict=True)
        ]

    def _tails(self) -> str:
        """The share beyond the cut where it has changed most."""
        sizes = self.counts.sum(axis=1, keepdims=True)
        up_to = np.cumsum(self.counts, axis=1)[:, :-1]
        k = int(np.ptp(np.arcsin(np.sqrt(up_to / sizes)), axis=0).argmax())
        side = int(np.argmax(np.where(self.counts[:, k], self.highs[:, k], -np.inf)))
        [cut] = self.wording.numbers(
            [self.highs[side, k]], self._rows_that_share(side, k)
        )
        if 2 * up_to[0, k] < sizes[0, 0]:
            return f"up to {cut}: {change_of_share(*(up_to / sizes)[:, k])}"
        return f"above {cut}: {change_of_share(*((sizes - up_to) / sizes)[:, k])}"


def shortest_between(low: float, high: float) -> float:
    """The number of fewest digits near the middle of a range."""
    if low == high or low <= 0 <= high:
        return low if low == high else 0.0
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in rounded if low <= value < high), low)


class _Categories:
    """The figures of categories, and of the content of free text."""

    def __init__(self, column: ColumnComparison, wording: Wording) -> None:
        self.column, self.wording = column, wording
        self.before, self.after = column.counts
        self.p, self.q = column.counts / column.sizes[:, np.newaxis]
        gaps = (abs(self.q - self.p) + 1e-9 * self.q)[:-1]
        self.most_moved = int(gaps.argmax()) if len(gaps) else 0

    def kinds(self, evidence: dict[str, float]) -> tuple[str, ...]:
        if self.column.text is None:  # though it was, without the reference's copies
            evidence = evidence | dict.fromkeys((LENGTH, WORDS, CHARACTERS), -np.inf)
        of_levels = max(evidence.get(one, -np.inf) for one in (SHARES, NEW))
        if self.column.text is not None and self.column.level(self.most_moved) is None:
            # The buckets of free text are made from a few of its characters.
            of_characters = evidence.get(CHARACTERS, -np.inf)
            if (
                max(evidence.get(one, -np.inf) for one in (WORDS, LENGTH))
                < of_levels / 2
            ):
                of_characters = max(of_characters, of_levels)
            others = {SHARES: -np.inf, NEW: -np.inf, CHARACTERS: of_characters}
            return _plainest_kinds(evidence | others)
        if not _has_more_than_chance_unshared(self.after, self.before, least=0):
            # Rare levels that vanish also change how many rows are in rare levels.
            return _plainest_kinds(evidence | {SHARES: of_levels, NEW: -np.inf})
        k = self.most_moved
        if not self.before[k] and 2 * self.q[k] > self.column.distance:
            # One new level explains any change in the content.
            return _plainest_kinds({NEW: of_levels, MISSING: evidence[MISSING]})
        return _plainest_kinds(evidence)

    def clauses(self, kind: str) -> list[str]:
        if kind not in (NEW, SHARES):
            assert self.column.text is not None
            return [self._of_content(self.column.text, kind)]
        details, k = [], self.most_moved
        has_vanished = _has_more_than_chance_unshared(self.before, self.after, least=3)
        vanished = _unshared_share(self.before, self.after)
        if kind == NEW:
            share = percent(_unshared_share(self.after, self.before))
            details.append(
                f"{share} of rows are {self._unshared(self.after, self.before)}"
            )
        elif not has_vanished or self.q[k] > self.p[k] + vanished / 2:
            details.append(f"{self._name(k)} {change_of_share(self.p[k], self.q[k])}")
        if has_vanished:
            names = self._unshared(self.before, self.after)
            details.append(f"no row is {names}, which had {percent(vanished)}")
        return details

    def _name(self, k: int) -> str:
        if (level := self.column.level(k)) is None:
            return "some levels without a name"
        return self.wording.value(level, self.before[k] + self.after[k])

    def _unshared(self, ours: Array, theirs: Array) -> str:
        """The names of the commonest levels that only one sample has."""
        counts = ours[:-1] * (theirs[:-1] == 0)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        named = [k for k in order[:_MOST_NAMED] if self.column.level(k) is not None]
        names = [name for name in map(self._name, named) if name != RARE]
        n_others = len(order) - len(names)
        count = f"{n_others:,} " if self.column.is_exact else ""
        if not names:
            return RARE if count == "1 " else f"one of {count or 'some '}rare values"
        others = f" or {count}other{'' if count == '1 ' else 's'}" if n_others else ""
        return ", ".join(names) + others

    def _of_content(self, text: TextComparison, kind: str) -> str:
        tokens = text.words if kind == WORDS else text.characters
        before, after = tokens.shares
        gaps = np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))
        gaps[
            ~np.array(
                list(map(self.wording.may_quote, tokens.counts.sum(axis=0))), bool
            )
        ] = 0
        if kind == LENGTH:
            counts = text.lengths.counts[:, :-1]
            means = (counts * text.lengths.spans[0]).sum(axis=1) / counts.sum(
                axis=1
            ).clip(1)
            about = "" if text.lengths.is_exact else "about "
            return f"mean {LENGTH} {about}{means[0]:.1f} → {means[1]:.1f}"
        if abs(gaps).max(initial=0) < np.sqrt(
            np.sum(1 / tokens.sizes)
        ):  # two standard errors
            return f"the texts have other {kind}"
        # What has appeared says more than what has gone, so it comes first.
        largest = abs(gaps).max()
        chosen = [
            k for k in (gaps.argmax(), gaps.argmin()) if 2 * abs(gaps[k]) >= largest
        ]
        changes = {
            tokens.names[k]: change_of_share(before[k], after[k]) for k in chosen
        }
        return ", ".join(
            f"{token_name(name)} in {changes[name]} of rows" for name in changes
        )


def _unshared_share(ours: Array, theirs: Array) -> float:
    """One sample's share in the levels that the other lacks. The last is missing."""
    return ours[:-1] @ (theirs[:-1] == 0) / ours.sum()


def _has_more_than_chance_unshared(ours: Array, theirs: Array, least: int) -> bool:
    """Whether that share passes the Good-Turing estimate, by `least` of their rows.

    Rows fall in levels that a sample lacks about as often as it has single levels.
    """
    singles, n_rows = np.count_nonzero(theirs[:-1] == 1), theirs.sum()
    excess = _unshared_share(ours, theirs) - singles / n_rows
    noise = np.sqrt(singles / n_rows * (2 / n_rows + 1 / ours.sum()))
    return bool(excess > 2 * noise and excess * n_rows >= least)


def describe_pair(
    table: Table,
    pair: Sequence[Variable],
    before: float,
    after: float,
    show_values: ShowValues,
) -> str:
    """The correlation that changed."""
    if not show_values:
        return ""
    names = [_variable_name(table, variable, show_values) for variable in pair]
    subject = f"correlation of {names[0]} and {names[1]}"
    if names == [table.labels[variable.column] for variable in pair]:
        subject = "rank correlation"
    return f"{subject} {before:.2f} → {after:.2f}"


def _variable_name(
    table: Table, variable: Variable, show_values: ShowValues
) -> Hashable:
    name = table.labels[variable.column]
    if variable.kind == IS_LEVEL:
        j, _, code = variable
        n_rows = np.count_nonzero(table.values[:, j] == code)
        wording = Wording.in_table(table, j, show_values)
        return f"{name} = {wording.value(table.levels[j][code], n_rows)}"
    if variable.kind == IS_MISSING:
        return f"missing {name}"
    return f"extreme {name}" if variable.kind == EXTREMENESS else name
