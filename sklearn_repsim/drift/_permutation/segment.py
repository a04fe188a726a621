"""The segment of rows in which a batch differs most, as a short rule."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from ..._data.encodings import level_codes
from ..._data.pool import Pool
from ..._typing import Array
from .._comparison.wording import RARE, RARE_DIGITS, Wording, quoted
from .._input.free_text import TextContent, single_share
from .._privacy import ShowValues
from .combine import default_test

_MOST_SEARCHED_ROWS = 5000  # of each sample
_MOST_COLUMNS, _MOST_LEVELS = 12, 12
_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98])
_MOST_CONDITIONS = 3
# A further condition must add this share to the evidence, or it only fits noise.
_LEAST_GAIN = 0.2


class Condition(NamedTuple):
    """A statement on one column, and the pooled rows for which it holds."""

    text: str
    mask: Array


class Segment(NamedTuple):
    """A rule, and what the rows that had no part in finding it say of it."""

    rule: str
    mask: Array  # for every pooled row
    reference_share: float
    batch_share: float
    pvalue: float


def find_segment(
    pool: Pool, show_values: ShowValues, rng: np.random.Generator
) -> Segment | None:
    """Search half of each sample for a rule, and check it on the other rows."""
    halves = [np.array_split(rng.permutation(side), 2)[0] for side in pool.sides]
    searched = [half[:_MOST_SEARCHED_ROWS] for half in halves]
    conditions = [
        condition
        for j in _likeliest_columns(pool, searched, rng)
        for condition in _conditions(pool, j, searched, show_values)
    ]
    if not conditions:
        return None
    sides = [
        np.array([c.mask[rows] for c in conditions], np.float32) for rows in searched
    ]
    chosen = _best_conjunction(*sides)
    mask = np.logical_and.reduce([conditions[i].mask for i in chosen])

    reference, batch = (
        mask[np.setdiff1d(side, rows)]
        for side, rows in zip(pool.sides, searched, strict=True)
    )
    counts = [[np.sum(side), np.sum(~side)] for side in (reference, batch)]
    return Segment(
        " and ".join(conditions[i].text for i in sorted(chosen)),
        mask,
        float(reference.mean()),
        float(batch.mean()),
        float(stats.fisher_exact(counts).pvalue),
    )


def _likeliest_columns(
    pool: Pool, searched: list[Array], rng: np.random.Generator
) -> list[int]:
    if pool.rows.width <= _MOST_COLUMNS:
        return list(range(pool.rows.width))
    parts = [pool.rows.take(rows) for rows in searched]
    half = Pool.of(pool.rows.take(np.concatenate(searched)), *parts)
    findings = default_test(half, 99, 0.05, rng, tests_rows=False)
    evidence = np.array([suspect.evidence for suspect in findings.columns])
    for pair, suspect in findings.pairs.items():
        columns = [variable.column for variable in pair]
        evidence[columns] = np.maximum(evidence[columns], suspect.evidence)
    return sorted(np.argsort(-evidence)[:_MOST_COLUMNS].tolist())


def _conditions(
    pool: Pool, j: int, searched: list[Array], show_values: ShowValues
) -> Iterator[Condition]:
    """Those worth trying. Only the searched rows' labels have a say in that."""
    table, (reference, batch) = pool.rows, searched
    name, values = table.labels[j], table.values[:, j]
    # A rule that is not shown may use any value.
    wording = Wording.in_table(table, j, show_values or True)

    def equals(value: Any, code: float) -> Iterator[Condition]:
        text = wording.value(value, n_rows := np.count_nonzero(values == code))
        if wording.may_quote(n_rows) and text != RARE:
            yield Condition(f"{name} = {text}", values == code)

    if (is_missing := np.isnan(values)).any():
        yield Condition(f"{name} is missing", is_missing)
        yield Condition(f"{name} is not missing", ~is_missing)
    if j in table.levels:
        codes, size = level_codes(table, j), len(table.levels[j])
        p, q = (
            np.bincount(codes[r], minlength=size + 1)[:-1] / len(r) for r in searched
        )
        for k in np.argsort(-abs(np.sqrt(q) - np.sqrt(p)))[:_MOST_LEVELS]:
            yield from equals(table.levels[j][k], k)
        if single_share(table, j):
            found = _word_conditions(pool, j, searched)
            yield from (one for one in found if wording.may_quote(one.mask.sum()))
        return
    for rows in reference, batch:
        known = values[rows][~is_missing[rows]]
        distinct, counts = np.unique(known, return_counts=True)
        for value in distinct[np.argsort(-counts)[: min(2, np.sum(counts > 2))]]:
            yield from equals(value, value)
    both = values[np.concatenate(searched)]
    if len(finite := both[np.isfinite(both)]):
        ends = np.fmin.reduce(values[reference]), np.fmax.reduce(values[reference])
        cuts = np.append(np.quantile(finite, _QUANTILES, method="lower"), ends)
        most_digits = 17 if wording.may_quote(0) else RARE_DIGITS
        for cut in _readable(np.unique(cuts[np.isfinite(cuts)]), most_digits):
            text = wording.value(cut, np.inf)
            yield Condition(f"{name} < {text}", values < cut)
            yield Condition(f"{name} > {text}", values > cut)


def _readable(cuts: Array, most_digits: int) -> list[float]:
    """With the fewest digits, but at least three, that keep them apart."""
    for digits in range(3, most_digits + 1):
        rounded = sorted({float(f"{cut:.{digits}g}") for cut in cuts})
        if len(rounded) == len(cuts):
            break
    return rounded


def _word_conditions(pool: Pool, j: int, searched: list[Array]) -> Iterator[Condition]:
    content = TextContent(pool.rows.values[:, j], pool.rows.levels[j])
    words, name = content.words, pool.rows.labels[j]
    p, q = (content.counts(words, rows) / len(rows) for rows in searched)
    for k in np.argsort(-abs(np.sqrt(q) - np.sqrt(p)))[:_MOST_LEVELS]:
        has_word = words.in_text[[k]].toarray()[0, content.codes] > 0
        yield Condition(f"{name} has the word {quoted(words.names[k])}", has_word)


def _best_conjunction(reference: Array, batch: Array) -> list[int]:
    """From each condition's 0/1 values in the rows of both samples.

    All pairs are tried, since a new relation shows in no condition by itself.
    """
    n, m = reference.shape[1], batch.shape[1]
    scores = _log_likelihood_ratio(reference @ reference.T, batch @ batch.T, n, m)
    chosen, best = [int(scores.diagonal().argmax())], scores.diagonal().max()
    chance = np.log(len(scores))  # what the best of so many gains from noise alone

    def is_gain(score: float) -> bool:
        return score > best + max(chance, _LEAST_GAIN * best)

    if is_gain(scores.max()):
        chosen, best = list(divmod(int(scores.argmax()), len(scores))), scores.max()
    while 1 < len(chosen) < _MOST_CONDITIONS:
        counts = (side @ side[chosen].prod(axis=0) for side in (reference, batch))
        further = _log_likelihood_ratio(next(counts), next(counts), n, m)
        if not is_gain(further.max()):
            break
        chosen, best = [*chosen, int(further.argmax())], further.max()
    return chosen


def _log_likelihood_ratio(a: Array, b: Array, n: int, m: int) -> Array:
    """Of the G-test for `a` of the reference's `n` rows against `b` of the batch's `m`.

    A segment and the rest of the rows score alike, so the one that grew gets a lead.
    """
    a, b = a.astype(np.float64), b.astype(np.float64)
    pooled = (a + b) / (n + m)
    ratio = sum(
        size * (rel_entr(count / size, pooled) + rel_entr(1 - count / size, 1 - pooled))
        for count, size in ((a, n), (b, m))
    )
    return ratio * np.where(b / m > a / n, 1.1, 1)
