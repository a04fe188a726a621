"""One representation, validated."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._linalg import Array, sum_of_squares
from .._validation import (
    as_numbers,
    check_finite,
    check_same_labels,
    dense,
    is_mapped,
    rounding_unit,
    row_labels,
)

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Representation:
    """A matrix with a row for each input, and what validation learned about it."""

    name: str
    values: Any  # ndarray or CSR array, in the caller's dtype; never written to
    labels: Array | None  # a frame's index
    mean: Array
    varying: Array  # which columns are not constant
    eps: float  # the rounding unit of the dtype that it arrived in
    dtype: type  # the least precision that large products may use
    memo: dict[Hashable, Any] | None = None

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        """The number of columns that vary."""
        return int(np.count_nonzero(self.varying))

    def stored(self) -> Self:
        """A copy that later changes to the caller's array cannot reach."""
        if is_mapped(self.values):
            return self
        is_sparse = sparse.issparse(self.values)
        values = self.values.copy() if is_sparse else self.values.copy(order="K")
        return replace(self, values=values)

    def in_float64(self) -> Self:
        """The same, for work that float32 would spoil."""
        return replace(self, dtype=np.float64)

    def with_memo(self) -> Self:
        """The same, remembering its decompositions."""
        return replace(self, memo={})

    def take(self, rows: Array, name: str) -> "Representation":
        """Some rows, validated anew."""
        taken = read_representation(self.values[rows], name)
        return replace(taken, eps=self.eps, dtype=self.dtype)

    def block(self, rows: Array | slice) -> Array:
        """Some rows as a dense array."""
        return dense(self.values[rows])

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """``compute()``, remembered under `key` if there is a memo."""
        if self.memo is None:
            return compute()
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]

    def fingerprint(self) -> Hashable:
        """A cheap key that equal representations share."""
        sample = dense(self.values[[self.n_rows // 2]]).tobytes()
        return sparse.issparse(self.values), self.values.shape, self.eps, sample

    def equals(self, other: Self) -> bool:
        """Whether one with the same fingerprint has the same values."""
        return not (self.values != other.values).max()

    def __getstate__(self) -> dict[str, Any]:
        # The memo can be rebuilt, and its layout is no part of the stored format.
        return {**vars(self), "memo": None if self.memo is None else {}}


def read_matrix(X: Any, name: str) -> Any:
    """`X` as a 2-D NumPy or CSR array, not yet checked for NaN."""
    values = as_numbers(X, name)
    if values.ndim > 2:
        raise ValueError(
            f"{name} has shape {values.shape}, and needs one row of features for each "
            "input. Pool it first. For (n, tokens, d): the mean over unmasked tokens, "
            "or the first token, A[:, 0]. For (n, C, H, W): the spatial mean, "
            "A.mean((2, 3)). For either: flatten, A.reshape(len(A), -1)."
        )
    if values.ndim < 2:
        raise ValueError(
            f"{name} has shape {values.shape}, and needs one row of features for each "
            "input. Reshape your data with .reshape(-1, 1) if it is a single unit."
        )
    return values


def read_representation(X: Any, name: str) -> Representation:
    """Validate a representation. The result may share memory with `X`."""
    values = read_matrix(X, name)
    eps = rounding_unit(X, values)
    if values.shape[0] < 2:
        raise ValueError(
            f"{name} has 1 sample. Representations are compared over many inputs: "
            "pass one row for each."
        )
    with np.errstate(invalid="ignore", over="ignore"):
        mean = _column_means(values)
    if not np.isfinite(mean).all():  # a NaN or an infinity anywhere reaches the mean
        check_finite(values, name)
    varying, first_row = _varying_columns(values)
    if not varying.any() or _varies_only_by_rounding(values, mean, varying, eps):
        raise constant_error(name, is_exact=not varying.any())
    mean[~varying] = first_row[~varying]
    dtype = np.float32 if eps > np.finfo(np.float64).eps else np.float64
    return Representation(name, values, row_labels(X), mean, varying, eps, dtype)


def constant_error(name: str, *, is_exact: bool) -> ValueError:
    """The refusal of a representation that does not vary."""
    if is_exact:
        return ValueError(
            f"{name} is constant: it gives every input the same values, so it has no "
            "distance to anything. Leave it out, or check the layer and its pooling."
        )
    return ValueError(
        f"{name} is constant up to rounding: its rows differ only in their last "
        "digit. Leave it out, or compute it in a more precise dtype."
    )


def check_paired(inputs: Sequence[Representation], metric: str) -> None:
    """Refuse representations whose rows cannot be the same inputs."""
    first = inputs[0]
    for other in inputs[1:]:
        if other.n_rows != first.n_rows:
            raise ValueError(
                f"{first.name} has {first.n_rows} rows and {other.name} has "
                f"{other.n_rows}. {metric} compares representations of the same "
                "inputs, row by row: run every model on the same inputs, in one order. "
                "To compare two samples, use a divergence such as "
                "MaximumMeanDiscrepancy."
            )
    indexed = [data for data in inputs if data.labels is not None]
    for other in indexed[1:]:
        names = indexed[0].name, other.name
        check_same_labels(indexed[0].labels, other.labels, names)


def check_enough_rows(data: Representation, least: int, needed_by: str) -> None:
    """Refuse a representation with fewer than `least` rows."""
    if data.n_rows < least:
        raise ValueError(
            f"{needed_by} needs at least {least} rows, and {data.name} has "
            f"{data.n_rows}. Use more inputs."
        )


def _column_means(values: Any) -> Array:
    n_rows = values.shape[0]
    if values.dtype == np.float64 or sparse.issparse(values):
        return np.full(n_rows, 1 / n_rows) @ values
    return values.mean(axis=0, dtype=np.float64)


def _varying_columns(values: Any) -> tuple[Array, Array]:
    """Which columns vary, and the first row."""
    if sparse.issparse(values):
        values = values.copy()  # `max` sorts the indices in place
        varying = values.max(axis=0).toarray() != values.min(axis=0).toarray()
        return varying.ravel(), values[[0]].toarray().ravel()
    # A few rows settle most columns, which spares a pass over the rest.
    varying = (values[1:32] != values[0]).any(axis=0)
    unsettled = np.flatnonzero(~varying)
    if len(unsettled):
        varying[unsettled] = (values[:, unsettled] != values[0, unsettled]).any(axis=0)
    return varying, values[0]


def _varies_only_by_rounding(
    values: Any, mean: Array, varying: Array, eps: float
) -> bool:
    """Whether the spread about the mean is at most `eps` times the mean."""
    mean = mean[varying]
    unit = np.abs(mean).max() or 1.0
    slack = values.shape[0] * eps**2 * sum_of_squares(mean / unit)
    step = 1 + 4096 // len(mean)
    for start in range(0, values.shape[0], step):  # nearly always ends at the first
        with np.errstate(over="ignore"):
            rows = dense(values[start : start + step])[:, varying] - mean
            slack -= sum_of_squares(rows / unit)
        if slack <= 0:
            return False
    return True
