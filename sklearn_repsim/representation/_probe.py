"""The ridge probe whose penalty is GULP's λ."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

from .._linalg import Array, row_squares
from .._validation import (
    as_numbers,
    check_finite,
    check_same_labels,
    from_tensor,
    row_labels,
)
from .._warn import warn
from ._hat import hat_weights
from ._input import Representation
from ._spectrum import Spectrum

TARGET_TYPES = ("auto", "classes", "continuous")


@dataclass(frozen=True)
class Probe:
    """A fitted ridge regression on the normalised, varying columns."""

    coef: Array
    intercept: Array
    classes: Array | None

    def score(self, rows: Array, y: Any) -> float:
        """R² on held-out rows, with each output weighted by its variance."""
        predicted = rows @ self.coef + self.intercept
        if self.classes is None:
            target = _as_continuous(y)
            if target.shape[1] != predicted.shape[1]:
                raise ValueError(
                    f"y has {target.shape[1]} columns, but the probe was fitted on "
                    f"{predicted.shape[1]}. Pass the same target as to fit."
                )
        else:
            target = self._one_hot_held_out(y)
            unseen = target.shape[1] - predicted.shape[1]
            predicted = np.pad(predicted, [(0, 0), (0, unseen)])
        return float(r2_score(target, predicted, multioutput="variance_weighted"))

    def _one_hot_held_out(self, y: Any) -> Array:
        """Columns for the fitted classes, and then for any others."""
        assert self.classes is not None
        present, codes = _as_classes(y)
        column = {label: i for i, label in enumerate(self.classes.tolist())}
        columns = [column.setdefault(label, len(column)) for label in present.tolist()]
        unseen = list(column)[len(self.classes) :]
        if unseen or len(present) == 1:
            fault = (
                f"classes unseen in fit, such as {unseen[0]!r}"
                if unseen
                else "a single class"
            )
            warn(
                f"y holds {fault}, so this score says little about lam. A search gives "
                "this estimator unshuffled folds: pass cv=StratifiedKFold(shuffle=True)"
                ". If y is a quantity, set target_type='continuous'."
            )
        return _one_hot(np.array(columns)[codes], len(column))


def read_target(
    y: Any, data: Representation, target_type: str
) -> tuple[Array, Array | None]:
    """`y` as a float64 matrix, and its classes if it was one-hot encoded."""
    check_target_rows(y, data.n_rows, data.labels)
    if target_type == "continuous" or (target_type == "auto" and not _is_labels(y)):
        target = _as_continuous(y)
        if (target == target[0]).all():
            raise ValueError("y is constant, so a probe has nothing to predict.")
        return target, None
    classes, codes = _as_classes(y)
    if len(classes) == 1:
        raise ValueError(
            "y holds 1 class, so a probe has nothing to predict. In a search, pass "
            "cv=StratifiedKFold(shuffle=True)."
        )
    if target_type == "auto" and len(classes) > max(20, len(codes) / 2):
        warn(
            f"y is read as {len(classes)} classes on {len(codes)} rows. If it is a "
            "quantity, set target_type='continuous'; if not, target_type='classes'."
        )
    return _one_hot(codes, len(classes)), classes


def check_target_rows(y: Any, n_rows: int, labels: Array | None) -> None:
    """Refuse a target whose rows are not those of X."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    if len(shape) not in (1, 2):
        raise ValueError(
            f"y has shape {tuple(shape)}. Pass a value or a row of values for each "
            "input, pooled or flattened if it has more axes."
        )
    if shape[0] != n_rows:
        raise ValueError(
            f"X has {n_rows} rows and y has {shape[0]}. Pass one target for each row."
        )
    check_same_labels(labels, row_labels(y), ("X", "y"))


def fit_probe(
    spectrum: Spectrum,
    target: Array,
    classes: Array | None,
    lam: float,
    rank_tol: float | None,
) -> Probe:
    """Minimise the mean squared error plus λ‖β‖²."""
    intercept = target.mean(axis=0)
    gains = hat_weights(spectrum, lam, rank_tol) / (1 + lam) / spectrum.values
    projected = spectrum.left.T @ (target - intercept)
    return Probe(
        spectrum.right @ (gains[:, np.newaxis] * projected), intercept, classes
    )


def leave_one_out_scores(
    spectrum: Spectrum, target: Array, lams: Array, rank_tol: float | None
) -> Array:
    """The probe's leave-one-out R² at each λ > 0."""
    target = target - target.mean(axis=0)
    target /= np.abs(target).max()
    left, variances = spectrum.left, spectrum.values**2
    projected, squares = left.T @ target, left**2
    # What no λ can fit. It is kept apart, since for a row that the features single
    # out it is exactly 0, and rounding errors would swamp the rest at small λ.
    free_residuals = target - left @ projected
    free_slack = 1 - 1 / len(target) - squares.sum(axis=1)
    singled_out = free_slack < 1e-9
    free_residuals[singled_out], free_slack[singled_out] = 0, 0

    errors = np.empty(len(lams))
    for i, lam in enumerate(lams):
        kept = hat_weights(spectrum, lam, rank_tol) > 0
        shrinkage = np.where(kept, lam / (variances + lam), 1)
        residuals = free_residuals + left @ (shrinkage[:, np.newaxis] * projected)
        residuals /= (free_slack + squares @ shrinkage)[:, np.newaxis]
        errors[i] = row_squares(residuals).sum()
    return 1 - errors / row_squares(target).sum()


def _is_labels(y: Any) -> bool:
    if sparse.issparse(y):
        return False
    if nw.dependencies.is_into_series(y):
        # By the declared dtype: a missing value turns integers into floats below.
        dtype = nw.from_native(y, series_only=True).dtype
        if dtype.is_integer() or dtype == nw.Categorical:
            return True
    values = np.asarray(from_tensor(y))
    if values.ndim != 1:
        return False
    if values.dtype == object:
        return any(isinstance(value, str) for value in values) or all(
            isinstance(value, int | np.integer | np.bool_) for value in values
        )
    return values.dtype.kind in "biuUST"


def _as_continuous(y: Any) -> Array:
    values = as_numbers(y, "y")
    check_finite(values, "y")
    if sparse.issparse(values):
        values = values.toarray()
    return values.reshape(len(values), -1).astype(np.float64)


def _as_classes(y: Any) -> tuple[Array, Array]:
    """The distinct labels, and the position of each row's label among them."""
    labels = np.asarray(from_tensor(y))
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"y must hold one class label for each row, but has shape {labels.shape}. "
            "For a matrix of targets, fit with target_type='continuous'."
        )
    try:
        classes, codes = np.unique(labels, return_inverse=True)
        is_complete = (classes == classes).all()
    except TypeError:
        is_complete = False
    if not is_complete:
        raise ValueError(
            "y holds missing labels (NaN or None) or labels of mixed types. Drop those "
            "rows, or give them a label of the same type as the rest."
        )
    return classes, codes


def _one_hot(codes: Array, n_classes: int) -> Array:
    return (codes[:, np.newaxis] == np.arange(n_classes)).astype(np.float64)
