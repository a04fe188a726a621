"""Distances from moments, without the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._compute.linalg import sum_of_squares
from ..._compute.parallel import Workers
from ..._state import Stored
from ..._typing import Array
from .._forced import check_forced
from .._input import constant_error, rounding_scales
from .._spectrum import PrincipalAxes, rounding_noise, sum_error
from .moments import Moments

# A covariance holds a singular value only down to this fraction of its largest.
RESOLVED = 2e-7


@dataclass(frozen=True, eq=False)
class ColumnBlock(Stored, tag="Part"):
    """One representation among the columns of some `Moments`."""

    name: str
    width: int
    eps: float
    columns: tuple[Any, ...] | None = None  # a frame's names


class Covariance:
    """The covariance of one representation's varying columns, with a trace of 1."""

    def __init__(
        self, moments: Moments, number: int, columns: slice, part: ColumnBlock
    ) -> None:
        self._number, self._row_norms = number, moments.row_norms
        self.n_columns = part.width  # constant ones included
        self.name, self.n_rows, self.eps = part.name, moments.n_rows, part.eps
        variances = moments.scatter.diagonal()[columns]
        if not np.isfinite(variances.sum()):
            raise ValueError(
                f"{self.name} contains NaN or infinity, or values too large to square. "
                "Impute or rescale them, or drop their rows from every input."
            )
        if not (variances > 1e-290).any():
            raise constant_error(self.name, is_exact=True)
        self.columns = columns.start + np.flatnonzero(variances > 0)
        self.width = len(self.columns)
        self.norm = float(np.sqrt(variances.sum()))
        self.mean = (moments.origin + moments.shift)[self.columns] / self.norm
        self._offset = np.sqrt(self.n_rows * sum_of_squares(self.mean))
        scales = rounding_scales(self.mean)
        spreads = np.sqrt(variances[variances > 0] / self.n_rows) / self.norm
        with np.errstate(over="ignore"):
            spread = sum_of_squares(spreads / scales)
        if spread <= part.eps**2 * sum_of_squares(self.mean / scales):
            raise constant_error(self.name, is_exact=False)
        self.matrix = self.cross(self, moments)

    def cross(self, other: "Covariance", moments: Moments) -> Array:
        """The cross-covariance of the two, once both are scaled."""
        scatter = moments.scatter[np.ix_(self.columns, other.columns)]
        return scatter / self.norm / other.norm

    def diagonal_product(self, other: "Covariance") -> float:
        """The inner product of the diagonals of their linear kernels, of trace 1."""
        assert self._row_norms is not None
        product = self._row_norms.with_norms[self._number, other._number]
        return float(product / self.norm / other.norm)

    @cached_property
    def axes(self) -> PrincipalAxes:
        """The principal axes."""
        eigenvalues, vectors = np.linalg.eigh(self.matrix)
        count = np.count_nonzero(eigenvalues > RESOLVED**2 * eigenvalues[-1])
        shape = self.n_rows, self.width
        return PrincipalAxes(
            self.name,
            np.sqrt(eigenvalues[::-1][:count]),
            np.ascontiguousarray(vectors[:, ::-1][:, :count]),
            rounding_noise(shape, self._offset, self.eps),
            sum_error(self.n_rows, self.eps),
        )


class LinearMap(NamedTuple):
    """A linear map of a representation's columns to those that a metric compares."""

    matrix: Array | None  # None for the identity
    summary: Any = None  # anything else that the metric needs of this representation

    def apply(self, cross: Array, other: "LinearMap") -> Array:
        """The cross-covariance once this map and `other` are applied to its sides."""
        cross = cross if self.matrix is None else self.matrix.T @ cross
        return cross if other.matrix is None else cross @ other.matrix


def whitening(axes: PrincipalAxes, count: int) -> LinearMap:
    """The map to an orthonormal basis of the leading principal components."""
    return LinearMap(axes.right[:, :count] / axes.values[:count])


def distances_from_moments(
    metric: Any,
    moments: Moments,
    parts: Sequence[ColumnBlock],
    pairs: Array,
    workers: Workers,
) -> Array:
    """For each row (i, j) of `pairs`, the distance from part i, fitted, to part j."""
    edges = pairwise(accumulate((part.width for part in parts), initial=0))
    covariances = [
        Covariance(moments, number, slice(*edge), parts[number])
        for number, edge in enumerate(edges)
    ]
    maps = workers.map(metric._linear_map, covariances, "Preparing")

    def compare(pair: Array) -> float:
        i, j = pair
        if i == j:
            return 0.0
        cross = covariances[i].cross(covariances[j], moments)
        mapped = maps[i].apply(cross, maps[j])
        return metric._from_cross_covariance(mapped, maps[i].summary, maps[j].summary)

    distances = np.array(workers.map(compare, list(pairs), "Pairs"))
    check_forced(
        covariances,
        pairs[pairs[:, 0] != pairs[:, 1]],
        lambda i: metric._effective_rank_of_axes(covariances[i].axes),
        is_exact=metric._capabilities().exact_rank,
    )
    return distances
