"""Distances between the rows of one representation, and the Gaussian kernel."""

import numpy as np

from .._linalg import Array, even_slices, row_squares, upper_tiles
from .._validation import check_choice, check_number
from ._input import Representation
from ._kernels import Kernel
from ._normalize import normalize

_TILE = 384
_EVERYTHING = slice(None)
_EPS = float(np.finfo(np.float64).eps)


def unit_rows(features: Array) -> Array:
    """Normalised features with each row at norm 1, or 0 if it is zero to rounding."""
    norms = np.sqrt(row_squares(features))
    norms[norms < 1e-12 / np.sqrt(len(features))] = np.inf
    return features / norms[:, np.newaxis]


class RowDistances:
    """Squared Euclidean distances between rows."""

    def __init__(self, features: Array) -> None:
        self._rounding = (64 * _EPS) ** 2 * row_squares(features).mean()
        # An outlier drags the mean far from the other rows, but not the median.
        self.features = features - np.median(
            features[:: len(features) // 64 + 1], axis=0
        )
        self._squares = row_squares(self.features)

    def block(self, rows: slice = _EVERYTHING, columns: slice = _EVERYTHING) -> Array:
        """A block of the matrix. Equal rows are at exactly 0."""
        total = self._squares[rows, np.newaxis] + self._squares[columns]
        a, b = self.features[rows], self.features[columns]
        block = a @ b.T
        block *= -2
        block += total
        # That sum cancels for rows that nearly coincide, so subtract those directly.
        total *= 1e-5
        total += self._rounding
        i, j = np.nonzero(block < total)
        step = max(1, _TILE**2 // a.shape[1])
        for start in range(0, len(i), step):
            near = i[start : start + step], j[start : start + step]
            exact = row_squares(a[near[0]] - b[near[1]])
            block[near] = np.where(exact > self._rounding, exact, 0)
        return block

    def median(self) -> float:
        """The exact median of the whole matrix, which is never held."""
        n = len(self.features)
        ranks = np.array([(n * n - 1) // 2, n * n // 2])
        below, middle = self._between(*self._likely_range())
        if ranks[0] < below or ranks[1] >= below + len(middle):
            below, middle = self._between(-np.inf, np.inf)
        middle.partition(ranks - below)
        return float(middle[ranks - below].mean())

    def _likely_range(self) -> tuple[float, float]:
        """A range that misses the median about once in 10⁸ times."""
        n = len(self.features)
        if n <= _TILE:
            return -np.inf, np.inf
        # The sample decides only how much is held, never the result.
        draws = np.random.default_rng(0).integers(n, size=(40, 2, 128))
        sample = [row_squares(self.features[i] - self.features[j]) for i, j in draws]
        low, high = np.quantile(sample, [0.46, 0.54])
        return low * (1 - 1e-9), high * (1 + 1e-9)

    def _between(self, low: float, high: float) -> tuple[int, Array]:
        """How many entries are below `low`, and the entries from there to `high`."""
        below, middle = 0, []
        for rows, columns in upper_tiles(len(self.features), _TILE):
            block, copies = self.block(rows, columns), 1 if rows == columns else 2
            below += copies * int(np.count_nonzero(block < low))
            middle += copies * [block[(block >= low) & (block <= high)]]
        return below, np.concatenate(middle)


def _gamma(distances: RowDistances, name: str, bandwidth: float | None) -> float:
    median = distances.median()
    if median == 0:
        raise ValueError(
            f"Most pairs of rows in {name} are equal, so their median distance gives "
            "the RBF kernel no width. Drop repeated inputs, or use kernel='linear'."
        )
    return 0.5 / median / (bandwidth or 1.0) ** 2


def _rbf_less_one(squared_distances: Array, gamma: float) -> Array:
    # Centring removes the 1 anyway, and a wide kernel would lose its digits to it.
    squared_distances *= -gamma
    return np.expm1(squared_distances, out=squared_distances)


class CenteredRBF(Kernel):
    """The doubly centred Gaussian kernel, computed from the rows tile by tile."""

    def __init__(self, data: Representation, bandwidth: float | None) -> None:
        self._distances = RowDistances(normalize(data).features)
        super().__init__(self._distances.features)
        self._gamma = _gamma(self._distances, data.name, bandwidth)
        means = np.zeros(data.n_rows)
        for rows, columns in upper_tiles(data.n_rows, _TILE):
            block = _rbf_less_one(self._distances.block(rows, columns), self._gamma)
            means[rows] += block.sum(axis=1) / data.n_rows
            if rows != columns:
                means[columns] += block.sum(axis=0) / data.n_rows
        self._offsets = means - means.mean() / 2

    def tile(self, rows: slice, columns: slice, out: Array) -> None:
        block = _rbf_less_one(self._distances.block(rows, columns), self._gamma)
        block -= self._offsets[rows, np.newaxis]
        np.subtract(block, self._offsets[columns], out=out)

    def diagonal(self) -> Array:
        return -2 * self._offsets

    def whole(self) -> Array:
        """The n × n matrix."""
        n = len(self.values)
        matrix = np.empty((n, n))
        for rows in even_slices(n, _TILE):
            self.tile(rows, _EVERYTHING, matrix[rows])
        return matrix


def check_kernel(kernel: str, bandwidth: float | None) -> None:
    """Refuse bad `kernel` and `bandwidth` arguments."""
    check_choice(kernel, "kernel", ("linear", "rbf"))
    if bandwidth is None:
        return
    check_number(
        bandwidth, "bandwidth", "in [1e-6, 1e6], or None", lambda b: 1e-6 <= b <= 1e6
    )
    if kernel == "linear":
        raise ValueError(
            "bandwidth has no meaning for kernel='linear'. Leave it at None, or set "
            "kernel='rbf'."
        )
