"""Paired rows of two representations, summarised in memory that does not grow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..._compute.slices import even_slices
from ..._data.arrays import as_numbers, check_finite, dense
from ..._data.precision import rounding_unit
from ..._data.row_index import row_labels
from ..._state import Stored
from ..._typing import Array
from .._input import constant_error, read_matrix
from .._moments.covariance import RESOLVED
from .._moments.moments import Moments
from .._target import check_target_rows

# So many rows are kept beside the moments, since leave-one-out needs rows.
KEPT_ROWS = 4096
_BLOCK_ENTRIES = 2**20
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Batch(NamedTuple):
    """Rows of the source and the target, as given: not yet checked for NaN."""

    source: Any
    target: Any  # always a matrix
    is_vector: bool  # whether y was 1-D
    eps: tuple[float, float]  # the rounding unit of each side's dtype

    def blocks(self, least_rows: int = 1) -> Iterator[tuple[Array, Array]]:
        """Finite, dense blocks of both sides in float64. Never write to them."""
        width = self.source.shape[1] + self.target.shape[1]
        for rows in row_blocks(self.source.shape[0], width, least_rows):
            yield read_block(self.source, rows, "X"), read_block(self.target, rows, "y")


def read_batch(X: Any, y: Any) -> Batch:
    """Two representations of the same inputs, neither of them copied."""
    if y is None:
        raise ValueError(
            "An alignment requires y to be passed, but the target y is None. Pass the "
            "other model's representation of the rows in X."
        )
    source, target = read_matrix(X, "X"), as_numbers(y, "y")
    has_shape = hasattr(y, "shape")  # and so perhaps an index
    check_target_rows(y if has_shape else target, source.shape[0], row_labels(X))
    eps = rounding_unit(X, source), rounding_unit(y, target)
    is_vector = target.ndim == 1
    return Batch(source, target.reshape(-1, 1) if is_vector else target, is_vector, eps)


def row_blocks(n_rows: int, width: int, least_rows: int = 1) -> list[slice]:
    """Slices of rows that take a few megabytes each."""
    return even_slices(n_rows, max(_BLOCK_ENTRIES // width, least_rows))


def read_block(values: Any, rows: slice, name: str) -> Array:
    """Some rows, dense and in float64, if they are finite."""
    block = np.asarray(dense(values[rows]), dtype=np.float64)
    check_finite(block, name, rows.start)
    return block


@dataclass(frozen=True, eq=False)
class PairedRows(Stored):
    """All rows seen while they are few, and then their moments with a sample of them.

    Each row is the source's columns followed by the target's. Nothing here depends on
    how the rows were cut into batches, but for rounding.
    """

    source_width: int
    eps: tuple[float, float]
    rows: Array
    positions: Array  # of `rows` among all that were seen
    moments: Moments | None = None  # None as long as `rows` holds them all

    @classmethod
    def empty(cls, batch: Batch) -> Self:
        """With the columns of `batch`, and no rows yet."""
        width = batch.source.shape[1] + batch.target.shape[1]
        rows, positions = np.empty((0, width)), np.empty(0, dtype=np.int64)
        return cls(batch.source.shape[1], batch.eps, rows, positions)

    @property
    def n_rows(self) -> int:
        """The rows seen so far."""
        return len(self.rows) if self.moments is None else self.moments.n_rows

    @property
    def width(self) -> int:
        """The columns of both sides together."""
        return self.rows.shape[1]

    def with_batch(self, batch: Batch) -> Self:
        """With more rows."""
        eps = max(self.eps[0], batch.eps[0]), max(self.eps[1], batch.eps[1])
        pairs = replace(self, eps=eps)
        # Merging moments costs width² however short the block.
        for source, target in batch.blocks(min(2 * self.width, KEPT_ROWS)):
            for name, block in ("X", source), ("y", target):
                if np.abs(block).max() > 1e140:
                    raise ValueError(f"{name} is too large to square. Scale it down.")
            pairs = pairs._with_rows(np.hstack([source, target]))
        return pairs

    def _with_rows(self, block: Array) -> Self:
        rows = np.vstack([self.rows, block])
        positions = np.append(self.positions, self.n_rows + np.arange(len(block)))
        if self.moments is not None:
            moments = self.moments.merged(Moments.of([block]))
        elif len(rows) > max(KEPT_ROWS, self.width):  # the moments are now smaller
            moments = Moments.of([rows])
        else:
            return replace(self, rows=rows, positions=positions)
        # Multiples of an irrational number spread the sample evenly over the stream,
        # and keep it out of step with any period in the rows.
        kept = np.sort(np.argsort(positions * _GOLDEN_RATIO % 1)[:KEPT_ROWS])
        return replace(
            self, rows=rows[kept], positions=positions[kept], moments=moments
        )


class SourceAxes(NamedTuple):
    """The SVD of the centred source, U diag(values) rightᵀ, and UᵀY in place of U."""

    values: Array
    right: Array
    projected_target: Array


class CenteredPairs:
    """What a map is fitted from. Every sum is over all rows, and after centring."""

    def __init__(self, pairs: PairedRows) -> None:
        if pairs.n_rows < 2:
            raise ValueError(
                "X has 1 sample. A map is fitted on many inputs: pass a row for each."
            )
        self.n_rows, self._moments = pairs.n_rows, pairs.moments
        self._x, self._y = slice(pairs.source_width), slice(pairs.source_width, None)
        # Subtracting a real row first leaves a constant column at exactly 0.
        if pairs.moments is None:
            origin = pairs.rows[0]
            centered = pairs.rows - origin
            shift = centered.mean(axis=0)
            centered -= shift
            squares = np.einsum("ij,ij->j", centered, centered)
        else:
            origin, shift = pairs.moments.origin, pairs.moments.shift
            centered = pairs.rows - origin - shift
            squares = pairs.moments.scatter.diagonal()

        sides = [pairs.source_width]
        self.source_rows, self.target_rows = np.split(centered, sides, axis=1)
        self.source_mean, self.target_mean = np.split(origin + shift, sides)
        self.source_squares, self.target_squares = np.split(squares, sides)
        self.source_varies = self._varying(
            self.source_squares, self.source_mean, pairs.eps[0], "X"
        )
        self.target_varies = self._varying(
            self.target_squares, self.target_mean, pairs.eps[1], "y"
        )

    def _varying(self, squares: Array, mean: Array, eps: float, name: str) -> Array:
        """The columns that vary by more than their rounding. There must be one."""
        if 0 < np.abs(mean).max() < 1e-140 and squares.sum() < 1e-280:
            raise ValueError(f"{name} is too small to square. Scale it up.")
        varies = np.sqrt(squares / self.n_rows) > eps * np.abs(mean)
        if not varies.any():
            raise constant_error(name, is_exact=not squares.any())
        return np.flatnonzero(varies)

    def cross_products(self) -> Array:
        """XᵀY."""
        if self._moments is None:
            return self.source_rows.T @ self.target_rows
        return self._moments.scatter[self._x, self._y]

    def axes(self, scales: Array) -> SourceAxes:
        """The principal axes of the scaled source, at the cost of its shorter side."""
        if self._moments is None:
            scaled = self.source_rows * scales
            left, values, right = np.linalg.svd(scaled, full_matrices=False)
            kept = values > RESOLVED * values[0]
            projected = left[:, kept].T @ self.target_rows
            return SourceAxes(values[kept], right[kept].T, projected)
        scatter = self._moments.scatter[self._x, self._x] * np.outer(scales, scales)
        squares, right = np.linalg.eigh(scatter)
        kept = squares > RESOLVED**2 * squares[-1]
        values, right = np.sqrt(squares[kept]), right[:, kept]
        cross = scales[:, np.newaxis] * self.cross_products()
        return SourceAxes(values, right, (right / values).T @ cross)
