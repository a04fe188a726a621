"""The evidence that two columns depend on each other in a new way."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..._compute.slices import upper_tiles
from ..._typing import Array
from .._comparison.variables import EXTREMENESS, RANK, Variable
from .evidence import chi2_log_bayes_factor, feature_chunks, poisson_deviance
from .relabellings import Relabellings

MOST_PAIRS = 1500
# The chance, without drift, that the labels have any say in which pairs are tested.
LABELLED_SCREEN_RISK = 1e-9

_TILE = 1024
_MOST_OPERATIONS = 2e10  # of a screen, unless that leaves fewer than _FEWEST_ROWS
_FEWEST_ROWS = 2048


class Pairs(NamedTuple):
    """Positions in a list of variables, and prior weights that sum to 1."""

    first: Array
    second: Array
    weights: Array


def screen_pairs(rows: Array, variables: list[Variable], is_batch: Array) -> Pairs:
    """The pairs to test, from centred variables given as (variables, shuffled rows).

    If there are too many, those are kept that are most dependent in the pooled rows.
    A relation that reverses cancels there, but that of the squares does not. Pairs
    whose relation has changed beyond any doubt are kept too.
    """
    if len(variables) < 2:
        return Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
    columns, kinds, _ = np.array(variables, dtype=np.intp).T
    is_plain = kinds != EXTREMENESS
    n_rows = max(_FEWEST_ROWS, int(_MOST_OPERATIONS / len(variables) ** 2))
    screened = rows[:, :n_rows]
    lengths, evident = _lengths(screened), 3 / np.sqrt(screened.shape[1])
    extra = _ExtraScreens(rows, is_batch, n_rows)

    first = second = np.empty(0, dtype=np.intp)
    strength = np.empty(0, dtype=np.float32)
    for a, b in upper_tiles(len(variables), _TILE):
        found = np.abs(screened[a] @ screened[b].T) / (lengths[a] * lengths[b].T)
        are_plain = np.outer(is_plain[a], is_plain[b])
        allowed = are_plain | (found > evident)
        allowed &= columns[a, np.newaxis] != columns[b]
        allowed = np.triu(allowed) if a == b else allowed
        if len(variables) > _TILE or np.count_nonzero(allowed) > MOST_PAIRS:
            found = np.maximum(found, extra.strength(a, b) * are_plain)
        i, j = np.nonzero(allowed)
        first, second = np.append(first, i + a.start), np.append(second, j + b.start)
        strength = np.append(strength, found[i, j])
        if len(strength) > MOST_PAIRS:
            kept = np.argpartition(-strength, MOST_PAIRS)[:MOST_PAIRS]
            first, second, strength = first[kept], second[kept], strength[kept]

    # Relations that exist can break, and any pair of columns can gain one.
    shares = np.where(kinds == RANK, 1, 1 / np.bincount(columns)[columns])
    anywhere = shares[first] * shares[second]
    existing = anywhere * (strength**2 + 1e-9)
    weights = (anywhere / anywhere.sum() + existing / existing.sum()) / 2
    in_order = columns[first] < columns[second]
    return Pairs(
        np.where(in_order, first, second), np.where(in_order, second, first), weights
    )


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.maximum(np.vecdot(rows, rows), 1e-9))[:, np.newaxis]


class _ExtraScreens:
    """Strengths from 0 to 1 for relations that the pooled correlation hides."""

    def __init__(self, rows: Array, is_batch: Array, n_rows: int) -> None:
        self._rows, self._n_rows = rows, n_rows
        self._sides = [np.flatnonzero(side)[:n_rows] for side in (is_batch, ~is_batch)]
        # By Hoeffding's inequality, which holds for sampling without replacement, the
        # means of a product of signs in the two samples differ by less than this.
        m, n = sorted(map(len, self._sides))
        n_tests = len(rows) ** 2
        radius = np.sqrt(2 * np.log(n_tests / LABELLED_SCREEN_RISK) / m)
        self._beyond_doubt = radius * (m + n) / n

    def strength(self, a: slice, b: slice) -> Array:
        """For a tile of pairs."""
        batch, reference = (self._concordance(a, b, side) for side in self._sides)
        is_changed = abs(batch - reference) > self._beyond_doubt
        return np.where(is_changed, 1, _inner_products(self._unit_squares, a, b))

    def _unit_squares(self, variables: slice) -> Array:
        squares = np.square(self._rows[variables, : self._n_rows])
        squares -= squares.mean(axis=1, keepdims=True)
        squares /= _lengths(squares)
        return squares

    def _concordance(self, a: slice, b: slice, side: Array) -> Array:
        def signs(variables: slice) -> Array:
            return np.sign(self._rows[variables].take(side, axis=1))

        return _inner_products(signs, a, b) / np.float32(len(side))


def _inner_products(features: Callable[[slice], Array], a: slice, b: slice) -> Array:
    left = features(a)
    right = left if a == b else features(b)
    return left @ right.T


def pair_evidence(
    rows: Array, pairs: Pairs, labels: Relabellings
) -> Iterator[tuple[Array, Array]]:
    """The evidence of pairs of centred variables and their weights, a few at a time."""
    for chunk in feature_chunks(len(pairs.weights), labels, each=2):
        gaps = _fisher_z_gaps(rows, pairs.first[chunk], pairs.second[chunk], labels)
        yield chi2_log_bayes_factor(_standard_deviances(gaps)), pairs.weights[chunk]


def _fisher_z_gaps(
    rows: Array, first: Array, second: Array, labels: Relabellings
) -> Array:
    """The difference between the samples in artanh of each pair's correlation."""
    used, positions = np.unique([first, second], return_inverse=True)
    first, second = positions.reshape(2, -1)
    totals = np.zeros(2 * len(used) + len(first))

    def moments(block: slice) -> Array:
        features = np.empty((len(totals), block.stop - block.start), dtype=np.float32)
        part, squares, products = np.split(features, [len(used), 2 * len(used)])
        part[:] = rows[used, block]
        np.square(part, out=squares)
        np.multiply(part[first], part[second], out=products)
        totals[:] += features.sum(axis=1)
        return features.T

    marked = labels.sums(moments)
    others = totals.astype(np.float32)[:, np.newaxis] - marked
    # A variable may be constant in one sample, so its variance there gets a floor.
    pooled_variance = totals[len(used) : 2 * len(used), np.newaxis] / labels.n_rows
    floor = (1e-3 * pooled_variance + 1e-9).astype(np.float32)

    def fisher_z(sums: Array, count: int) -> Array:
        means, squares, products = np.split(sums / count, [len(used), 2 * len(used)])
        inverse = (squares - means**2 + floor) ** -0.5
        products -= means[first] * means[second]
        products *= inverse[first]
        products *= inverse[second]
        return np.arctanh(np.clip(products, -0.999, 0.999, out=products), out=products)

    gaps = fisher_z(marked, labels.n_marked)
    gaps -= fisher_z(others, labels.n_rows - labels.n_marked)
    return gaps


def _standard_deviances(gaps: Array) -> Array:
    """Deviances by each row's own spread and tails, less its largest entry."""
    gaps -= gaps.mean(axis=1, keepdims=True)
    squares = gaps * gaps
    squares[np.arange(len(gaps)), squares.argmax(axis=1)] = 0
    variance = np.maximum(squares.mean(axis=1, keepdims=True), 1e-7)
    squares /= variance
    kurtosis = np.vecdot(squares, squares)[:, np.newaxis] / gaps.shape[1]
    jump_size = np.sqrt(np.maximum(kurtosis - 3.3, 0))
    return poisson_deviance(gaps / np.sqrt(variance), jump_size)
