"""Statistics that are a quadratic form in a kernel matrix, which is never held."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from .._linalg import Array, upper_tiles
from .._row_distances import TILE, row_distances
from .._samples import Pool, relabellings
from .._validation import check_flag
from ._base import GeometricDistance, in_safe_units


class KernelStatistic(GeometricDistance):
    """The root of wᵀKw, where w is the batch's distribution less the reference's."""

    squared: bool
    debiased: bool

    @abstractmethod
    def _kernel(
        self, pool: Pool, unit: float
    ) -> tuple[Callable[[Array], Array], float]:
        """A function of squared distances that is 0 at 0, and the unit of its values.

        It may overwrite its argument.
        """

    def _check_params(self) -> None:
        check_flag(self.squared, "squared")
        check_flag(self.debiased, "debiased")

    def _measure(self, pool: Pool, unit: float, rng: np.random.Generator) -> float:
        if self.debiased:
            pool.check_sizes(2, "debiased=True")
        kernel, scale = self._kernel(pool, unit)
        sides = np.column_stack([~pool.is_batch, pool.is_batch]) * pool.weights[:, None]
        distances, means = row_distances(pool.rows), np.zeros((2, 2))
        for rows, columns in upper_tiles(len(sides), TILE):
            part = (
                sides[rows].T @ kernel(distances.block(rows, columns)) @ sides[columns]
            )
            means += part if rows == columns else part + part.T
        within = means.diagonal()
        if self.debiased:  # the diagonal is 0, so only its weight has to be taken out
            within = within / (1 - (sides**2).sum(axis=0))
        value = within.sum() - 2 * means[0, 1]
        if value < 1e-14 * abs(means).sum():
            return 0.0
        return float(value * scale if self.squared else np.sqrt(value) * np.sqrt(scale))

    def _permuted(self, pool: Pool, count: int, rng: np.random.Generator) -> Array:
        pool, unit = in_safe_units(pool)
        kernel, _ = self._kernel(pool, unit)
        labels = relabellings(pool.is_batch, count, rng).T
        distances, share = row_distances(pool.rows), pool.is_batch.mean()
        values = np.zeros(count + 1)
        # All relabellings share one pass over the tiles.
        for rows, columns in upper_tiles(len(labels), 2 * TILE):
            product = kernel(distances.block(rows, columns)) @ (labels[columns] - share)
            part = np.einsum("ij,ij->j", labels[rows] - share, product)
            values += part if rows == columns else 2 * part
        return values
