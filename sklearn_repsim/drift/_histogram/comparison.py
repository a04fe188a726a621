"""The counts of a batch or a period beside those of the reference."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._data.columns import TEXT
from ..._typing import Array
from ...divergence._formulas import between_counts
from .._calibration.calibration import Calibration
from .._calibration.scores import UsualValues, is_usual_level
from .._comparison.column import (
    ANOTHER_CHARACTER,
    ColumnComparison,
    TextComparison,
    TokenCounts,
)
from .._comparison.table import TableComparison
from .._input.identifiers import MOST_GROWTH, STAND_IN
from .category_bins import LENGTH_EDGES, CategoryBins
from .counts import ColumnCounts
from .histograms import ColumnHistogram, Histograms

_PSI_BINS, _PSI_SMOOTHING = 10, 0.5
_LEAST_UNNAMED_SHARE = 0.5  # of texts, for their lengths to say more than their names
_STUCK_RATIO = 3  # times the share of an identifier's bucket in the reference


def compare_counts(
    column: ColumnHistogram, reference: ColumnCounts, batch: ColumnCounts
) -> ColumnComparison:
    """Two samples in the bins of a column."""
    name, kind, bins = column.name, column.kind, column.bins
    counts = np.array([reference.total, batch.total])
    if bins is None:  # the reference has no value, so nothing is known of the batch's
        return ColumnComparison(name, TEXT, counts, levels=np.arange(1), names={})
    if not isinstance(bins, CategoryBins):
        spans = bins.spans(*reference.range), bins.spans(*batch.range)
        return ColumnComparison(name, kind, counts, *np.swapaxes(spans, 0, 1))
    merged, names = (
        bins.comparable(*counts),
        bins.names_of_bins(counts, batch.new_names),
    )
    unnamed = merged[:, len(bins.names) : -1].sum() / max(1, merged[:, :-1].sum())
    text = None
    if bins.is_text and (bins.counts_ends or unnamed > _LEAST_UNNAMED_SHARE):
        text = _compare_content(bins, reference, batch)
    return ColumnComparison(
        name,
        kind,
        bins.merging_late_names(counts),
        levels=np.arange(len(bins) - 1),
        names={k: one if bins.is_text else float(one) for k, one in names.items()},
        merged=merged,
        text=text,
    )


def _compare_content(bins: CategoryBins, *sides: ColumnCounts) -> TextComparison:
    counts = np.array([[*one.lengths.sum(axis=0), one.total[-1]] for one in sides])
    lows = np.array([np.append(0, LENGTH_EDGES)] * 2, np.float64)
    highs = np.array([np.append(LENGTH_EDGES - 1, LENGTH_EDGES[-1])] * 2, np.float64)
    names = [*bins.tokens, ANOTHER_CHARACTER][: bins.n_tokens]
    found = np.array([one.tokens.sum(axis=0) for one in sides])
    n_words = sum(len(token) > 1 for token in bins.tokens)
    words, characters = (
        TokenCounts(names[part], found[:, part], counts.sum(axis=1))
        for part in (slice(n_words), slice(n_words, None))
    )
    return TextComparison(
        ColumnComparison("", "", counts, lows, highs), words, characters
    )


def stopped_identifier(column: ColumnComparison, longest_run: int) -> ColumnComparison:
    """With three categories: running, malformed and stuck."""
    (before, after), known = column.counts[:, :-1], column.counts[:, :-1].sum(axis=1)
    usual = np.maximum(before, np.median(before[before > 0])) / known[0]
    is_stuck = after > longest_run + _STUCK_RATIO * usual * known[1]
    stuck, malformed = column.counts[:, :-1] @ is_stuck, np.zeros(2, np.int64)
    if (text := column.text) is not None:
        lengths, (lows, highs) = text.lengths.counts[:, :-1], text.lengths.spans
        seen = np.flatnonzero(lengths[0])
        is_odd = lows[0] > highs[0, seen[-1]] + MOST_GROWTH
        is_odd[: seen[0]] = True
        of_others = text.characters.counts[:, -1:].sum(axis=1)
        malformed = np.maximum(lengths @ is_odd, of_others)
    stuck = np.maximum(stuck - malformed, 0)  # a placeholder is both
    counts = np.c_[known - malformed - stuck, malformed, stuck, column.counts[:, -1]]
    names = dict(enumerate([STAND_IN, "a malformed identifier", "a stuck identifier"]))
    return ColumnComparison(
        column.name, TEXT, counts, levels=np.arange(3), names=names, merged=counts
    )


def calibrate(
    histograms: Histograms, usable: Array, clocks: dict[int, int]
) -> Calibration:
    """By holding each usable period against the others. It is not stored."""
    columns = histograms.columns
    identifiers = {j: run for j, run in clocks.items() if columns[j].kind == TEXT}
    shuffled = (
        _shuffled(one) if j in clocks and j not in identifiers else one
        for j, one in enumerate(columns)
    )
    histograms = replace(histograms, columns=tuple(shuffled))
    ranges, levels = {}, {}
    for j, column in enumerate(histograms.columns):
        if j in identifiers:
            levels[j] = np.arange(1)
        elif isinstance(column.bins, CategoryBins):
            counts = column.bins.merging_late_names(column.counts.bins[usable])
            levels[j] = np.flatnonzero(is_usual_level(counts)[:-1])
        elif column.bins is not None:
            ranges[j] = column.usual_range
    periods = _periods(histograms, usable, identifiers)
    return Calibration.of(UsualValues(ranges, levels), periods)


def _shuffled(clock: ColumnHistogram) -> ColumnHistogram:
    """As `with_shuffled_clocks` leaves it: every period has values from all times."""
    bins, known = clock.counts.bins.copy(), clock.counts.total[:-1]
    rng = np.random.default_rng(0)
    bins[:, :-1] = rng.multinomial(
        bins[:, :-1].sum(axis=1), known / max(1, known.sum())
    )
    extremes = np.tile(clock.counts.range, (len(bins), 1))
    return replace(clock, counts=replace(clock.counts, bins=bins, extremes=extremes))


def _periods(
    histograms: Histograms, usable: Array, identifiers: dict[int, int]
) -> Iterator[TableComparison]:
    for i in usable:
        columns = [
            compare_counts(x, *x.counts.split_off(i)) for x in histograms.columns
        ]
        for j, longest_run in identifiers.items():
            columns[j] = stopped_identifier(columns[j], longest_run)
        yield TableComparison(columns)


def population_stability_index(column: ColumnComparison) -> float:
    """On the reference's deciles or levels, and missing values."""
    known = column.counts[:, :-1]
    if column.merged is not None:
        known = column.merged[:, :-1]
        expected = known.sum(axis=0) / max(1, known.sum()) * known.sum(axis=1).min()
        is_own = expected >= 1  # the others would add mostly smoothing
        rest = known[:, ~is_own].sum(axis=1)
        groups = np.c_[known[:, is_own], rest]
    else:
        middles = (np.cumsum(known[0]) - known[0] / 2) / max(1, known[0].sum())
        deciles = np.minimum(_PSI_BINS * middles, _PSI_BINS - 1).astype(np.intp)
        if np.count_nonzero(known[0]) <= _PSI_BINS:  # few values keep their bins
            deciles = np.arange(known.shape[1])
        groups = np.array([np.bincount(deciles, side) for side in known])
    groups = np.c_[groups, column.counts[:, -1]]
    groups = groups[:, groups.any(axis=0)]
    smoothing = 0.0 if groups.all() else _PSI_SMOOTHING
    return float(between_counts(groups[0], groups[1], "psi", smoothing))
