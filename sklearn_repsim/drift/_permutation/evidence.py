"""Statistics on common scales.

The last axis of every array runs over labellings, with the true one first. No function
here treats that first entry differently. So the scales need only be roughly right: they
decide the power, and never the level.

A *deviance* is about χ² with one degree of freedom when nothing has changed. *Evidence*
is a log Bayes factor, so pieces of it combine by a weighted mean of their exponentials.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._compute.slices import even_slices
from ..._core.permutations import less_rounding
from ..._typing import Array
from .relabellings import Relabellings


@dataclass(frozen=True, eq=False)
class Statistic:
    """A kind of change that a column can show."""

    name: str  # as `ColumnDrift.changes` gives it
    weight: float  # its prior probability, given that the column has changed
    description: str


class ColumnEvidence(NamedTuple):
    """What one column shows under each labelling."""

    evidence: Array
    shift_deviance: Array  # of its location or its shares, to be summed over columns
    spread_deviance: Array
    observed: dict[str, float]  # the evidence of each statistic, as truly labelled


def join_statistics(
    parts: dict[Statistic, Array], shift_deviance: Array, spread_deviance: Array
) -> ColumnEvidence:
    """A column's evidence, from that of each of its statistics."""
    return ColumnEvidence(
        mixture(*((one.weight, evidence) for one, evidence in parts.items())),
        shift_deviance,
        spread_deviance,
        {one.name: float(evidence[0]) for one, evidence in parts.items()},
    )


_SUMS_AT_ONCE = 2**22
_FEWEST_FEATURES_AT_ONCE, _MOST_FEATURES_AT_ONCE = 64, 4096


def feature_chunks(count: int, labels: Relabellings, each: int = 1) -> list[slice]:
    """Runs of `count` items, of `each` features, whose sums can be held at once.

    More relabellings make shorter runs, and never fewer statistics.
    """
    features = max(_FEWEST_FEATURES_AT_ONCE, _SUMS_AT_ONCE // len(labels))
    return even_slices(count, min(features, _MOST_FEATURES_AT_ONCE) // each)


def poisson_deviance(z: Array, jump_size: Any) -> Array:
    """The squares of standard scores whose tails are those of a Poisson count.

    `jump_size` is what one event adds to the score; 0 gives z² itself. This is the
    exponent in Bennett's inequality: 2 h(jz) / j², with h(x) = (1 + x) ln(1 + x) − x.
    """
    x = np.abs(z) * np.maximum(jump_size, 0.01, dtype=np.float32)
    return 2 * ((1 + x) * np.log1p(x) - x) / np.maximum(jump_size, 0.01) ** 2


def hypergeometric_deviance(sums: Array, totals: Array, labels: Relabellings) -> Array:
    """2 ln(P(likeliest count) / P(count)), for the marked rows in sets of rows."""
    marked, totals = sums.reshape(totals.size, -1), totals.astype(np.intp).ravel()
    # Few counts occur, so a table of their range is smaller than all of them.
    low, high = np.array([marked.min(axis=1), marked.max(axis=1)], np.intp)
    sizes = high - low + 1
    shifts = np.cumsum(sizes) - sizes - low
    counts = np.arange(sizes.sum()) - np.repeat(shifts, sizes)
    likeliest = (totals + 1) * (labels.n_marked + 1) // (labels.n_rows + 2)
    table = np.repeat(labels.log_chance(likeliest, totals), sizes)
    table -= labels.log_chance(counts, np.repeat(totals, sizes))
    positions = np.add(marked, shifts[:, np.newaxis], dtype=np.intp, casting="unsafe")
    return (2 * table).astype(np.float32).take(positions).reshape(sums.shape)


def chi2_log_bayes_factor(deviance: Array, degrees_of_freedom: Any = 1) -> Array:
    """The evidence in a χ² statistic, for changes just large enough to find."""
    signal = (6 + 3 * degrees_of_freedom**0.5) / degrees_of_freedom
    offset = np.float32(degrees_of_freedom * np.log1p(signal) / 2)
    return deviance * np.float32(signal / (2 + 2 * signal)) - offset


def satterthwaite_log_bayes_factor(total: Array) -> Array:
    """The evidence in a sum of dependent deviances, by a χ² with its two moments."""
    usual = np.sort(total)[:-1].astype(np.float64)  # drift must not widen the scale
    mean, variance = usual.mean(), usual.var()
    if not variance > (1e-5 * mean) ** 2:  # only rounding tells the labellings apart
        return np.zeros_like(total)
    scaled = total * np.float32(2 * mean / variance)
    return chi2_log_bayes_factor(scaled, 2 * mean**2 / variance)


def log_mean_exp(evidence: Array, weights: Any = None) -> Array:
    """The evidence that one of several changes holds: ln Σ weight · exp(evidence).

    The changes are the last axis of `weights`, and the last but one of `evidence`.
    """
    evidence = np.asarray(evidence, dtype=np.float32)
    if weights is None:
        weights = np.full(evidence.shape[-2], 1 / evidence.shape[-2])
    top = evidence.max(axis=-2, keepdims=True)
    shares = evidence - top
    # The floor keeps clear of subnormal numbers, which are slow.
    np.exp(np.maximum(shares, -50, out=shares), out=shares)
    means = np.asarray(weights, dtype=np.float32)[..., np.newaxis, :] @ shares
    return (top + np.log(means))[..., 0, :]


def mixture(*weighted: tuple[float, Array]) -> Array:
    """`log_mean_exp` of pairs of a prior weight and its evidence."""
    weights, evidence = zip(*weighted, strict=True)
    return log_mean_exp(np.array(evidence).swapaxes(0, -2), weights)


class RunningMixture:
    """`log_mean_exp` of evidence that arrives a few rows at a time."""

    def __init__(self) -> None:
        self._log_sum: Any = np.float32(-np.inf)
        self.weight = 0.0

    def add(self, evidence: Array, weights: Array | None = None) -> None:
        """Take in some rows, with weights in any unit."""
        if len(evidence):
            weights = np.ones(len(evidence)) if weights is None else weights
            self._log_sum = np.logaddexp(self._log_sum, log_mean_exp(evidence, weights))
            self.weight += weights.sum()

    @property
    def evidence(self) -> Array:
        """That of all rows so far, with their weights scaled to sum to 1."""
        return self._log_sum - np.float32(np.log(self.weight))


def neg_log_pvalue(statistic: Array) -> Array:
    """Minus the log of each entry's p-value among all of them.

    The largest also gets its lead over the next, or it could not tell overwhelming
    evidence from the best of the random relabellings.
    """
    ordered = np.sort(statistic)
    at_least = len(ordered) - np.searchsorted(ordered, less_rounding(statistic))
    values = np.log(len(ordered) / at_least)
    tail = ordered[-22:-1]
    if (scale := tail.mean() - tail[0]) > 0:
        values[at_least == 1] += (ordered[-1] - ordered[-2]) / scale
    return values.astype(np.float32)
