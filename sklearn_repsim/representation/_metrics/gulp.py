"""The GULP distance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..._arguments import check_choice, check_flag, check_number
from ..._compute.linalg import sum_of_squares
from ..._compute.parallel import Workers
from ..._data.row_index import row_labels
from ..._state import atomic
from ..._typing import Array
from .._capabilities import Capabilities
from .._features import FeatureMixin, normalized_rows
from .._forced import check_prepared_forced
from .._gram.engine import inner_products
from .._gram.kernels import Kernel
from .._input import Representation, on_one_device
from .._moments.blocks import distances_in_blocks
from .._moments.covariance import Covariance, LinearMap
from .._ridge import chance
from .._ridge.explain import Difference, WorstTask
from .._ridge.folds import TOLERANCE, HatWithoutFold, hat_without_fold
from .._ridge.hat import (
    cuts_rank,
    degrees_of_freedom,
    hat_eigenvalues,
    hat_feature_map,
    hat_kernel,
)
from .._ridge.path import squared_chance_path, squared_paths
from .._ridge.probe import Probe, fit_probe
from .._schedule import (
    ONE_PAIR,
    distinct_pairs,
    prepare,
    prepare_reference,
    prepared_budget,
    reads_blocks,
)
from .._spectrum import PrincipalAxes, check_rank_tol, spectrum_of
from .._target import TARGET_TYPES, check_target_rows, read_target
from .gram_distance import GramDistance

# As a share of ‖A‖² + ‖B‖², the least squared chance level that float32 gives well.
_LEAST_CHANCE_IN_FLOAT32 = 1e-2


class _HatSummary(NamedTuple):
    """What the chance level needs of one side's covariance."""

    name: str
    n_rows: int
    squared_norm: float
    trace: float


class HatDistance(GramDistance):
    """The Frobenius distance between two hat matrices, prepared as (1 + λ) H."""

    lam: float
    squared: bool
    relative: bool

    def worst_task(self, Y: Any) -> WorstTask:
        """The target on which the two representations' probes disagree the most.

        Parameters
        ----------
        Y : array-like of shape (n_samples, n_other_features)
            Another representation of the inputs seen in `fit`, in the same order.

        Returns
        -------
        task : WorstTask
            The target, each probe's predictions, and the gap between those.
        """
        return self._difference(Y).worst_task(1 / (1 + self._metric.lam))

    def row_shares(self, Y: Any) -> Array:
        """Each input's share of the squared distance.

        It finds inputs whose activations changed while the rest did not. If the change
        is spread over all inputs, it mostly ranks the outliers of the fitted side. To
        tell, compare it with the shares against `Y` with its rows shuffled: a high
        rank correlation means that the shares say little about `Y`.

        Parameters
        ----------
        Y : array-like of shape (n_samples, n_other_features)
            Another representation of the inputs seen in `fit`, in the same order.

        Returns
        -------
        shares : ndarray of shape (n_samples,)
            The squared norm of each row of Hx − Hy, as a share of their sum. A large
            one marks an input on which probes can disagree. All are 0 for a copy.
        """
        return self._difference(Y).row_shares()

    def _difference(self, Y: Any) -> Difference:
        other = self._read_other(Y)
        inputs = [data.on_host().in_float64() for data in (self._reference, other)]
        kernels = [prepare(self._metric, data) for data in inputs]
        check_prepared_forced(self._metric._absolute(), inputs, kernels, ONE_PAIR)
        return Difference.of(kernels[0], kernels[1], max(data.eps for data in inputs))

    def _capabilities(self) -> Capabilities:
        return Capabilities(
            symmetric=True,
            zero_for_copies=True,
            smooth_power=1 if self.squared else 2,
            scale=float(self._from_squared_norm(np.ones(()), self.lam)),
            float32=True,
            exact_rank=self.lam == 0,
            exact_chance_level=True,
        )

    def _check_params(self) -> None:
        check_flag(self.squared, "squared")
        check_flag(self.relative, "relative")

    def _absolute(self) -> Self:
        """The same metric, not divided by its chance level."""
        return clone(self).set_params(relative=False) if self.relative else self

    def _squared_distances(
        self,
        inputs: list[Representation],
        prepared: list[Kernel],
        pairs: Array,
        workers: Workers,
    ) -> tuple[Array, Array]:
        squared, norms = super()._squared_distances(inputs, prepared, pairs, workers)
        if not self.relative:
            return squared, norms
        traces = np.array([kernel.trace() for kernel in prepared])
        levels = chance.squared_chance(norms, traces[pairs], inputs[0].n_rows)
        totals = norms.sum(axis=1)
        if inputs[0].dtype == np.float32:
            levels[levels < _LEAST_CHANCE_IN_FLOAT32 * totals] = np.nan
        for at in np.flatnonzero(levels < chance.CANCELLED * totals):
            i, j = pairs[at]
            levels[at] = chance.squared_chance_of_kernels(prepared[i], prepared[j])
            if levels[at] < chance.ROUNDING * totals[at]:
                raise chance.zero_chance_error(inputs[i].name, inputs[j].name, self.lam)
        return squared / levels, norms

    def _linear_map(self, covariance: Covariance) -> LinearMap:
        mapping = self._feature_map(covariance)
        mapped = mapping.apply(covariance.matrix, mapping)
        summary = _HatSummary(
            covariance.name, covariance.n_rows, sum_of_squares(mapped), mapped.trace()
        )
        return mapping._replace(summary=summary)

    def _from_cross_covariance(
        self, cross: Array, fitted: _HatSummary, other: _HatSummary
    ) -> float:
        norms = np.array([fitted.squared_norm, other.squared_norm])
        squared = np.maximum(norms.sum() - 2 * sum_of_squares(cross), 0)
        if self.relative:
            traces = np.array([fitted.trace, other.trace])
            level = chance.squared_chance(norms, traces, fitted.n_rows)
            if level < chance.CANCELLED * norms.sum():  # moments have no second form
                raise chance.zero_chance_error(fitted.name, other.name, self.lam)
            squared /= level
        return float(self._from_squared_norm(squared, self.lam))

    def _chance_level(self, inputs: list[Representation]) -> float:
        return 1.0 if self.relative else super()._chance_level(inputs)

    def _from_squared(self, squared: Array, squared_norms: Array) -> Array:
        return self._from_squared_norm(squared, self.lam)

    def _from_squared_norm(self, squared: Array, lam: Any) -> Array:
        """From ‖A − B‖², already divided by its chance level for `relative`."""
        distances = np.sqrt(squared) / (1 if self.relative else 1 + lam)
        return distances**2 if self.squared else distances

    def _effective_rank(self, prepared: Kernel) -> float | None:
        if self.relative and self.lam > 0:  # the chance level allows for the shapes
            return None
        return degrees_of_freedom(prepared.trace(), self.lam)

    def _effective_rank_of_axes(self, axes: PrincipalAxes) -> float | None:
        if self.relative and self.lam > 0:
            return None
        eigenvalues = hat_eigenvalues(axes, self.lam, getattr(self, "rank_tol", None))
        return degrees_of_freedom(eigenvalues.sum(), self.lam)


class BaseGULP(FeatureMixin, HatDistance):
    """The methods of a fitted linear GULP, whether its λ was given or chosen."""

    rank_tol: float | None
    target_type: str
    _probe: Probe | None

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the distance to `X` or, given `y`, the probe's held-out R².

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Without `y`, the other representation, as for `distance`. With `y`,
            held-out rows of the fitted representation.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            The probe's target for those rows.

        Returns
        -------
        score : float
            ``-distance(X)``, or R² with each output weighted by its variance.
        """
        if y is None:
            return -self.distance(X)
        rows = normalized_rows(self._read_rows(X), self._reference)
        if self._probe is None:
            raise ValueError(
                "score(X, y) is the held-out R² of a probe, and fit was given no y to "
                "train one on. Call fit(X, y) first, or use neg_distance_scorer for "
                "minus the distance between X and y."
            )
        check_target_rows(y, len(rows), row_labels(X))
        return self._probe.score(rows[:, self._reference.varying], y)

    def path(self, Y: Any, lams: Any) -> Array:
        """The distance at each of many λ, from one decomposition of each side.

        Parameters
        ----------
        Y : array-like of shape (n_samples, n_other_features)
            Another representation of the inputs seen in `fit`, in the same order.
        lams : array-like of shape (n_lams,)
            Penalties, each at least 0, in any order.

        Returns
        -------
        distances : ndarray of shape (n_lams,)
            What `distance` gives with each penalty, so squared if `squared` is set.
        """
        check_is_fitted(self)
        lams = read_lams(lams, allow_zero=True)
        inputs = [self._reference, self._read_other(Y)]
        return self._metric._paths(inputs, ONE_PAIR, lams, Workers())[0]

    def _path_and_chance(self, Y: Any, lams: Array) -> tuple[Array, Array]:
        """`path`, and what `chance_level` gives at each λ."""
        metric = self._metric
        inputs = [self._reference, self._read_other(Y).with_memo()]
        [path] = metric._paths(inputs, ONE_PAIR, lams, Workers())
        if metric.relative:
            return path, np.ones(len(lams))
        levels = squared_chance_path(inputs[0], inputs[1], lams, metric.rank_tol)
        return path, metric._from_squared_norm(levels, lams)

    def ridge_cca(self, Y: Any, *, normalize: bool = False) -> float:
        """The ridge-CCA similarity: the inner product of which GULP is the distance.

        Parameters
        ----------
        Y : array-like of shape (n_samples, n_other_features)
            Another representation of the inputs seen in `fit`, in the same order.
        normalize : bool, default=False
            Return the cosine, in [0, 1], which tends to linear CKA as λ grows.

        Returns
        -------
        similarity : float
            tr((Σx + λI)⁻¹ Σxy (Σy + λI)⁻¹ Σyx). At λ = 0 this is the sum of the
            squared canonical correlations.
        """
        check_flag(normalize, "normalize")
        other = self._read_other(Y)
        metric, inputs = self._metric, on_one_device([self._reference, other])
        if inputs[0].dtype != inputs[1].dtype:
            inputs = [data.in_float64() for data in inputs]
        kernels = [prepare(metric, data) for data in inputs]
        products = inner_products(kernels, ONE_PAIR, Workers())
        check_prepared_forced(metric._absolute(), inputs, kernels, ONE_PAIR)
        inner = max(0.0, float(products.of_pairs[0]))
        if normalize:
            return min(1.0, inner / float(np.sqrt(products.squared_norms.prod())))
        return inner / float(1 + metric.lam) / float(1 + metric.lam)

    def _check_params(self) -> None:
        super()._check_params()
        check_choice(self.target_type, "target_type", TARGET_TYPES)
        check_rank_tol(self.rank_tol)

    def _prepare(self, data: Representation) -> Kernel:
        return hat_kernel(data, float(self.lam), self.rank_tol)

    def _capabilities(self) -> Capabilities:
        return replace(super()._capabilities(), linear=True, from_moments=True)

    def _feature_map(self, covariance: Covariance) -> LinearMap:
        return hat_feature_map(covariance, float(self.lam), self.rank_tol)

    def _paths(
        self, inputs: list[Representation], pairs: Array, lams: Array, workers: Workers
    ) -> Array:
        """What `_distances` gives at each λ, as (pairs, λ)."""
        if self._overrides_distance():
            raise TypeError(
                f"{type(self).__name__} has its own `distance`, which a path cannot "
                "follow. Fit it at each lam, or use GULPDistance."
            )
        self._check_comparable(inputs)
        inputs = on_one_device(inputs)
        pairs, positions = distinct_pairs(inputs, pairs, self._capabilities())
        if reads_blocks(self, inputs, workers):
            each = [clone(self).set_params(lam=lam) for lam in lams.tolist()]
            return distances_in_blocks(each, inputs, pairs, workers)[positions]
        paths, differ = np.zeros((len(pairs), len(lams))), pairs[:, 0] != pairs[:, 1]
        budget = prepared_budget(inputs, workers)
        paths[differ] = squared_paths(
            inputs,
            pairs[differ],
            lams,
            self.rank_tol,
            budget,
            workers,
            relative=self.relative,
        )
        return self._from_squared_norm(paths, lams)[positions]

    def _without_folds(
        self,
        inputs: Sequence[Representation],
        pairs: Array,
        folds: list[Array],
        workers: Workers,
    ) -> Array:
        is_low_rank = max(map(len, folds)) <= max(data.width for data in inputs)
        if (
            not is_low_rank
            or cuts_rank(self.lam, self.rank_tol)
            or reads_blocks(self, inputs, workers)
        ):
            return super()._without_folds(inputs, pairs, folds, workers)
        threads = replace(workers.in_process(), verbose=False)
        spectra = threads.map(spectrum_of, inputs, "Preparing")
        overlaps = [spectra[i].left.T @ spectra[j].left for i, j in pairs]

        def without(fold: Array) -> list[float]:
            hats = [hat_without_fold(one, fold, float(self.lam)) for one in spectra]
            n_rows = inputs[0].n_rows - len(fold)
            return [
                self._between_hats(hats[i], hats[j], overlap, n_rows)
                for (i, j), overlap in zip(pairs, overlaps, strict=True)
            ]

        return np.array(workers.map(without, folds, "Folds"))

    def _between_hats(
        self,
        first: HatWithoutFold | None,
        second: HatWithoutFold | None,
        overlap: Array,
        n_rows: int,
    ) -> float:
        """The distance without a fold, or NaN if it would have too few digits."""
        if first is None or second is None:
            return np.nan
        norms = np.array([first.squared_norm, second.squared_norm])
        least = max(first.error, second.error) / TOLERANCE * norms.sum()
        squared = norms.sum() - 2 * first.inner(second, overlap)
        if squared < least:
            return np.nan
        if self.relative:
            traces = np.array([first.trace, second.trace])
            level = chance.squared_chance(norms, traces, n_rows)
            squared = squared / level if level >= least else np.nan
        return float(self._from_squared_norm(squared, self.lam))

    def _whiten_rows(self, rows: Array, reference: Representation) -> Array:
        spectrum = spectrum_of(reference)
        gains = (spectrum.values**2 + self.lam) ** -0.5
        if cuts_rank(self.lam, self.rank_tol):
            gains[spectrum.rank(self.rank_tol) :] = outside = 0.0
        else:
            outside = self.lam**-0.5  # the gain where the reference never varied
        inside = rows[:, reference.varying] @ spectrum.right
        rows *= outside
        rows[:, reference.varying] += (inside * (gains - outside)) @ spectrum.right.T
        return rows

    def _has_probe(self) -> bool:
        return True


class GULPDistance(BaseGULP):
    """GULP: a bound on how far ridge probes on two representations can disagree.

    Each representation is centred, and scaled so that its mean squared row norm is
    1. With H the hat matrix of ridge regression on it, the distance is ‖Hx − Hy‖ in
    the Frobenius norm (Proposition 1 of [1]_). For any target of mean square at most
    1, the root mean square gap between the two probes' predictions is no larger.

    It is a metric, at most √(rank X + rank Y), and ignores rotation, translation and
    overall scale. `transform` gives the ridge-whitened features X (Σ + λI)^(-1/2).

    Parameters
    ----------
    lam : float, default=1e-2
        The probes' ridge penalty λ, at least 0. Directions that hold less than about
        this share of the variance count for little. 0 projects onto the numerical
        range, as CCA does.
    squared : bool, default=False
        Return d², as the paper's code does. The triangle inequality holds for d.
    relative : bool, default=False
        Divide by :func:`chance_level`, which gives 0 for a copy and about 1 for
        unrelated representations, whatever their shapes. That is easier to read, but
        is no metric and no bound. It is refused where the chance level is 0, as at
        ``lam=0`` with more columns than rows.
    target_type : {"auto", "classes", "continuous"}, default="auto"
        How `fit` reads `y`. "auto" takes integer, boolean, string and categorical
        1-D targets for class labels, which are one-hot encoded.
    rank_tol : float, default=None
        Drop directions whose singular value is at most this fraction of the largest.
        None drops none, except at ``lam=0``: there it drops those that rounding in
        the input's dtype explains.

    Attributes
    ----------
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    GULPDistanceCV : Chooses the λ that suits a task.
    KernelGULPDistance : The same for kernel ridge probes.
    PairwiseRepresentationDistance : All pairs of many representations.

    Notes
    -----
    For normalised X with n rows, and Σx = XᵀX / n::

        Hx = X (Σx + λI)⁻¹ Xᵀ / n
        d² = ‖Hx − Hy‖² = tr Hx² + tr Hy² − 2 tr Hx Hy
        chance level² = tr Hx² + tr Hy² − 2 tr Hx tr Hy / (n − 1)

    References
    ----------
    .. [1] Boix-Adserà, Lawrence, Stepaniants and Rigollet, "GULP: a prediction-based
       metric between representations", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import GULPDistance
    >>> pixels = load_digits().data
    >>> top, bottom = pixels[:, :32], pixels[:, 32:]
    >>> gulp = GULPDistance(lam=1e-2).fit(top)
    >>> round(gulp.distance(bottom), 3)
    3.83
    >>> gulp.path(bottom, [1e-4, 1e-2, 1]).round(3)
    array([6.276, 3.83 , 0.348])
    >>> round(GULPDistance(relative=True).fit(top).distance(bottom), 3)
    0.847
    """

    def __init__(
        self,
        lam: float = 1e-2,
        *,
        squared: bool = False,
        relative: bool = False,
        target_type: str = "auto",
        rank_tol: float | None = None,
    ) -> None:
        self.lam = lam
        self.squared = squared
        self.relative = relative
        self.target_type = target_type
        self.rank_tol = rank_tol

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of a representation and, given `y`, fit a ridge probe on it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            One row of activations for each input. A memory map is kept by reference.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            A task's target, or the other representation. It changes no distance: it
            lets a search judge `lam` by ``score(X_test, y_test)``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        reference = self._read_reference(X)
        metric, probe = clone(self), None
        if y is None:
            prepare_reference(metric, reference)
        else:
            target, classes = read_target(y, reference, self.target_type)
            spectrum = spectrum_of(reference)
            probe = fit_probe(spectrum, target, classes, self.lam, self.rank_tol)
        self._store_fit(X, metric, reference)
        self._probe = probe
        return self

    def _check_params(self) -> None:
        check_lam(self.lam)
        super()._check_params()


def check_lam(lam: float) -> None:
    """Refuse a bad `lam` argument."""
    check_number(lam, "lam", "≥ 0", lambda value: value >= 0)


def read_lams(lams: Any, *, allow_zero: bool) -> Array:
    """A grid of penalties as a new float64 array."""
    message = (
        "lams must be a non-empty list of finite numbers "
        f"{'≥' if allow_zero else '>'} 0, such as np.logspace(-6, 1, 8); got {{!r}}."
    )
    try:
        grid = np.array(lams, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(message.format(lams)) from error
    is_valid = np.isfinite(grid) & (grid >= 0 if allow_zero else grid > 0)
    if grid.ndim != 1 or not len(grid) or not is_valid.all():
        raise ValueError(message.format(lams))
    return grid
