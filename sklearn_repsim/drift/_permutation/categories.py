"""The evidence that a column of categories or of free text has changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.arrays import dense
from ..._typing import Array
from .._comparison import descriptions
from .._input.free_text import TextContent
from .evidence import (
    ColumnEvidence,
    RunningMixture,
    Statistic,
    chi2_log_bayes_factor,
    feature_chunks,
    hypergeometric_deviance,
    join_statistics,
    log_mean_exp,
    mixture,
    satterthwaite_log_bayes_factor,
)
from .numbers import MISSING, NumberColumns
from .relabellings import Relabellings

CATEGORY_STATISTICS = (
    SHARES := Statistic(descriptions.SHARES, 0.63, "the categories have other shares"),
    NEW := Statistic(
        descriptions.NEW, 0.25, "there are categories that were not before"
    ),
    MISSING,
)

_MOST_DENSE_SETS = 256
_RARE_SIZES = np.array([1, 2, 4, 16])
_EVIDENCE_IF_IN_BOTH = -5


class _Sets:
    """Sets of rows, as a 0/1 matrix of shape (codes, sets) and the code of each row."""

    def __init__(self, members: Any, codes: Array, sizes: Array) -> None:
        self._totals, self._codes = sizes @ members, codes
        if members.shape[1] <= _MOST_DENSE_SETS and members.shape[0] <= 2**14:
            self._members = np.ascontiguousarray(dense(members), dtype=np.uint8)
        else:
            self._members = sparse.csr_array(members, dtype=np.uint8)

    def counted(self, labels: Relabellings) -> Iterator[tuple[Array, Array, Array]]:
        """The marked rows, all rows and deviances of a few sets at a time."""
        for chunk in feature_chunks(len(self._totals), labels):
            some, totals = self._members[:, chunk], self._totals[chunk]
            sums = labels.sums(lambda rows, some=some: some[self._codes[rows]])  # type: ignore[misc]
            yield sums, totals, hypergeometric_deviance(sums, totals, labels)


def many_or_one(total: Array, one: RunningMixture) -> Array:
    """The evidence that many counts have changed a little, or one has changed much."""
    many = satterthwaite_log_bayes_factor(total)
    return mixture((0.6, many), (0.4, one.evidence)) if one.weight else many


class CategoryColumn:
    """A column of codes or NaN, whose first rows are relabelled."""

    def __init__(self, values: Array, n_relabelled: int) -> None:
        known = values[~np.isnan(values)].astype(np.intp)
        sizes = np.append(np.bincount(known), len(values) - len(known))
        levels = np.append(np.arange(len(sizes) - 1), np.nan)[sizes > 0]
        codes, sizes = levels.searchsorted(values[:n_relabelled]), sizes[sizes > 0]
        is_known = ~np.isnan(levels)
        # Many new categories of a row or two each show only when counted together.
        pooled = np.vstack(
            [is_known & (sizes <= _RARE_SIZES[:, np.newaxis]), ~is_known]
        )
        repeated = np.flatnonzero(is_known & (sizes > 1))
        entries = np.ones(len(repeated), bool), repeated, np.arange(len(repeated) + 1)
        each = sparse.csc_array(entries, shape=(len(sizes), len(repeated)))
        self._pooled, self._each = (_Sets(x, codes, sizes) for x in (pooled.T, each))
        self._n_rows = len(values)

    def evidence(self, labels: Relabellings) -> ColumnEvidence:
        """That of its counts."""
        labels = labels.among(self._n_rows)
        [(*_, deviances)] = self._pooled.counted(labels)
        rare, missing = deviances[:-1], deviances[-1]
        total, one_level, one_new = rare[0].copy(), RunningMixture(), RunningMixture()
        for sums, totals, deviances in self._each.counted(labels):
            total += deviances.sum(axis=0)
            one_level.add(chi2_log_bayes_factor(deviances))
            one_new.add(*_all_in_batch(sums, totals.astype(np.intp), labels))

        new = one_new.evidence if one_new.weight else np.zeros_like(total)
        many_new = log_mean_exp(chi2_log_bayes_factor(rare))
        parts = {
            SHARES: many_or_one(total, one_level),
            NEW: mixture((0.7, new), (0.3, many_new)),
            MISSING: chi2_log_bayes_factor(missing),
        }
        # Scaled to vary as one deviance does, so that no column drowns the others.
        shift = total * np.float32(2**0.5 / max(np.sort(total)[:-1].std(), 2**0.5))
        return join_statistics(parts, shift, np.zeros_like(shift))


def _all_in_batch(
    sums: Array, sizes: Array, labels: Relabellings
) -> tuple[Array, Array]:
    """The evidence that a category has all of its rows in the batch, and its weight."""
    n_batch = labels.n_marked if labels.marks_batch else labels.n_rows - labels.n_marked
    sums, sizes = sums[sizes <= n_batch], sizes[sizes <= n_batch]
    marked = sizes if labels.marks_batch else np.zeros_like(sizes)
    if_so = -labels.log_chance(marked, sizes)[:, np.newaxis]
    evidence = np.where(sums == marked[:, np.newaxis], if_so, _EVIDENCE_IF_IN_BOTH)
    return evidence, 1 / sizes


TEXT_STATISTICS = (
    LENGTH := Statistic(descriptions.LENGTH, 0.3, "the texts are longer or shorter"),
    WORDS := Statistic(
        descriptions.WORDS, 0.45, "words occur in more or fewer of the texts"
    ),
    CHARACTERS := Statistic(
        descriptions.CHARACTERS, 0.25, "characters occur in more or fewer of the texts"
    ),
)

_LARGEST_CONTENT_WEIGHT = 0.8


class TextColumn(CategoryColumn):
    """One with a `single_share` of rows whose text no other row has."""

    def __init__(
        self, values: Array, n_relabelled: int, levels: Array, single_share: float
    ) -> None:
        super().__init__(values, n_relabelled)
        content = TextContent(values[:n_relabelled], levels)
        sizes = np.bincount(content.codes, minlength=content.words.in_text.shape[1])
        self._lengths = NumberColumns.of_values([content.lengths])
        self._tokens = {
            WORDS: _Sets(content.words.in_text.T, content.codes, sizes),
            CHARACTERS: _Sets(content.characters.in_text.T, content.codes, sizes),
        }
        self._weight = min(single_share, _LARGEST_CONTENT_WEIGHT)

    def evidence(self, labels: Relabellings) -> ColumnEvidence:
        """That of its counts, joined with that of its content."""
        column, weight = super().evidence(labels), self._weight
        [length] = self._lengths.evidence(labels)
        parts = {LENGTH: length.evidence}
        for statistic, sets in self._tokens.items():
            total, one_token = np.zeros(len(labels), np.float32), RunningMixture()
            for *_, deviances in sets.counted(labels):
                total += deviances.sum(axis=0)
                one_token.add(chi2_log_bayes_factor(deviances))
            parts[statistic] = many_or_one(total, one_token)
        text = join_statistics(parts, column.shift_deviance, column.spread_deviance)
        return text._replace(
            evidence=mixture((weight, text.evidence), (1 - weight, column.evidence)),
            observed=column.observed | text.observed,
        )
