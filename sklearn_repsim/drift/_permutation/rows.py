"""The evidence that rows as wholes have changed, in time linear in their number."""

from typing import NamedTuple

import numpy as np

from ..._compute.slices import even_slices
from ..._typing import Array
from .evidence import (
    RunningMixture,
    chi2_log_bayes_factor,
    feature_chunks,
    hypergeometric_deviance,
    log_mean_exp,
    mixture,
    satterthwaite_log_bayes_factor,
)
from .numbers import NumberColumns
from .relabellings import Relabellings

_LANDMARKS = 256
_NEIGHBOURHOOD_SHARES = np.array([0.01, 0.04, 0.2])
_ROWS_FOR_RADII = 1024
_COMPONENTS = 4
_RIDGE = 0.02
_MOST_VARIABLES = 1024


class RowEvidence(NamedTuple):
    """What the variables show together under each labelling."""

    mean_shift: Array  # Hotelling's T², with a ridge
    summaries: Array  # principal components, and how unusual each row is
    neighbourhoods: Array  # local shares of the two samples


class _Landmarks:
    """The first few rows, which are a random choice since the rows are shuffled."""

    def __init__(self, rows: Array) -> None:
        squares = np.einsum("ij,ij->j", rows, rows)
        ones = np.ones_like(squares)
        # With these two more entries, one product gives the squared distances.
        self._rows = np.vstack([rows, squares, ones]).T
        parts = -2 * rows[:, :_LANDMARKS], ones[:_LANDMARKS], squares[:_LANDMARKS]
        self._points = np.vstack(parts)
        ordered = np.sort(self._points.T @ self._rows[:_ROWS_FOR_RADII].T)
        sizes = np.maximum(_NEIGHBOURHOOD_SHARES * ordered.shape[1], [4, 8, 16])
        ranks = np.minimum(sizes, ordered.shape[1] // 2).astype(np.intp)
        self._radii = np.ascontiguousarray(ordered[:, ranks].T) + np.float32(1e-3)

    def __len__(self) -> int:
        return self._points.shape[1]

    def isolation(self, block: slice) -> Array:
        """The mean log distance to the nearest three landmarks, other than itself."""
        squared = self._rows[block] @ self._points
        own = np.arange(block.start, min(block.stop, len(self)))
        squared[own - block.start, own] = np.inf
        rows, total = np.arange(len(squared)), np.zeros(len(squared), np.float32)
        for _ in range(3):  # far faster than a partition of each row
            nearest = rows, squared.argmin(axis=1)
            total += np.log(np.maximum(squared[nearest], 1e-3))
            squared[nearest] = np.inf
        return total / 3

    def ball_deviances(self, chosen: slice, labels: Relabellings) -> Array:
        """Of the counts in balls around some, as (sizes × landmarks, labellings)."""
        radii = self._radii[:, chosen]
        totals = np.zeros(radii.size, np.intp)

        def membership(block: slice) -> Array:
            squared = self._rows[block] @ self._points[:, chosen]
            inside = (squared[:, np.newaxis] <= radii).view(np.uint8)
            inside = inside.reshape(len(squared), -1)
            totals[:] += inside.sum(axis=0, dtype=np.uint16)
            return inside

        return hypergeometric_deviance(labels.sums(membership), totals, labels)


class WholeRows:
    """Centred variables, given as (variables, shuffled rows)."""

    def __init__(self, rows: Array) -> None:
        rows, n = _at_most_so_many_variables(rows), rows.shape[1]
        variances, axes = np.linalg.eigh((rows @ rows.T).astype(np.float64) / n)
        scales = np.sqrt(variances + _RIDGE * variances.mean())
        self._white = white = rows.T @ (axes / scales).astype(np.float32)
        self._landmarks = _Landmarks(rows)
        isolation = np.hstack(
            list(map(self._landmarks.isolation, even_slices(n, 4096)))
        )
        self._summaries = NumberColumns.of_values(
            [np.einsum("ij,ij->i", white, white), isolation, *white.T[-_COMPONENTS:]]
        )

    def evidence(self, labels: Relabellings) -> RowEvidence:
        """That of the variables together."""
        t_squared = np.zeros(len(labels), dtype=np.float32)
        for chunk in feature_chunks(self._white.shape[1], labels):
            shifts = labels.sums(self._white[:, chunk].__getitem__)
            t_squared += np.einsum("ij,ij->j", shifts, shifts)
        radius, isolation, *components = (
            summary.evidence for summary in self._summaries.evidence(labels)
        )
        summaries = [radius, isolation, log_mean_exp(np.array(components))]
        return RowEvidence(
            satterthwaite_log_bayes_factor(t_squared),
            log_mean_exp(np.array(summaries)),
            _neighbourhood_evidence(self._landmarks, labels),
        )


def _at_most_so_many_variables(rows: Array) -> Array:
    """With those past the limit added to the first ones, so that all still count."""
    if len(rows) <= _MOST_VARIABLES:
        return rows
    summed = np.zeros((_MOST_VARIABLES, rows.shape[1]), dtype=np.float32)
    for start in range(0, len(rows), _MOST_VARIABLES):
        part = rows[start : start + _MOST_VARIABLES]
        summed[: len(part)] += part
    return summed


def _neighbourhood_evidence(landmarks: _Landmarks, labels: Relabellings) -> Array:
    """Count both samples in balls of three sizes around each landmark.

    The sum over the balls of one size is an MMD with a bandwidth that follows the
    density, and the strongest ball finds a small cluster.
    """
    n_sizes, one_ball = len(_NEIGHBOURHOOD_SHARES), RunningMixture()
    total_of_size = np.zeros((n_sizes, len(labels)), dtype=np.float32)
    for chosen in feature_chunks(len(landmarks), labels, each=n_sizes):
        deviances = landmarks.ball_deviances(chosen, labels)
        one_ball.add(chi2_log_bayes_factor(deviances))
        total_of_size += deviances.reshape(n_sizes, -1, len(labels)).sum(axis=1)
    all_balls = np.array(list(map(satterthwaite_log_bayes_factor, total_of_size)))
    return mixture((0.5, one_ball.evidence), (0.5, log_mean_exp(all_balls)))
