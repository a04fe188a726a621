"""Scorers for scikit-learn's model selection."""

from typing import Any

from .base import BaseDistance

__all__ = ["neg_distance_scorer"]


def neg_distance_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Minus the distance between held-out rows of two representations.

    Pass it as ``scoring=`` to see how a distance varies over folds. Do not choose
    GULP's `lam` with it: the distance tends to 0 as `lam` grows, so the largest
    value always wins.

    Parameters
    ----------
    estimator : estimator
        A fitted distance from this package.
    X : array-like of shape (n_samples, n_features)
        Rows of the representation that `estimator` was fitted on.
    y : array-like of shape (n_samples, n_other_features)
        The other representation of the same inputs.

    Returns
    -------
    score : float
        Minus the distance between `X` and `y`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_repsim import GULPDistance, neg_distance_scorer
    >>> pixels = load_digits().data
    >>> top, bottom = pixels[:, :32], pixels[:, 32:]
    >>> cross_val_score(
    ...     GULPDistance(), top, bottom, scoring=neg_distance_scorer, cv=3
    ... ).round(1)
    array([-3.7, -3.7, -3.6])
    """
    if not isinstance(estimator, BaseDistance):
        raise TypeError(
            "neg_distance_scorer needs a distance from sklearn_repsim as its "
            f"estimator, got {type(estimator).__name__}. To preprocess both "
            "representations, use PreprocessedDistance and not a Pipeline."
        )
    return -estimator._distance_between(X, y)
