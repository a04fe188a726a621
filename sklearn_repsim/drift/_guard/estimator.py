"""The guarded estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import config_context, get_config
from sklearn.base import MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._arguments import (
    check_integer,
    check_number,
    draw_seed,
    seeded_clone,
    with_default,
)
from ..._core.sample_distance import record_columns
from ..._data.containers import as_eager
from ..._data.row_index import row_labels
from ..._data.samples import Sample
from ..._data.tables import find_columns
from ..._state import atomic
from ..._typing import Array
from .._base import BaseDriftDetector, BatchTester
from .._calibration.periods import in_time_order, read_periods, stretches
from .._detector import DriftDetector
from .._input.rows import read_rows
from .._permutation.explanation import DriftExplanation
from .._privacy import ShowValues, scrubbing_errors
from .._reaction import check_reaction
from .._representation import RepresentationTest
from .assessment import GuardTest, without_periods
from .cross_fitting import names_for_groups
from .fitting import Reference, fit_baselines, fit_model
from .logged import logged_columns
from .metric import read_scoring
from .migration import guard_test_from_record
from .outputs import record_outputs
from .result import GuardResult
from .segments import score_segments
from .serving import in_fitted_order, serve
from .strata import choose_rows, stratify
from .targets import read_targets, realized_score


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda guard: hasattr(getattr(guard, "estimator_", guard.estimator), method)


def _detector_explains(guard: Any) -> bool:
    detector = getattr(guard, "detector_", guard.detector)
    return detector is None or hasattr(detector, "explain")


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


class GuardedEstimator(MetaEstimatorMixin, BatchTester):
    """A classifier or regressor that says when drift harms it, and which column does.

    It predicts as `estimator` does. It also tests each batch for drift, and estimates
    the score there without labels. A changed column may be real or broken, so labels
    are imputed under each reading that the data do not rule out. The drift is harmful
    if the score falls under all of them, and unclear if it falls under some. Nothing
    without labels can see a change in how the target follows from the features.

    Parameters
    ----------
    estimator : estimator
        An unfitted classifier or regressor of one target, or a pipeline that ends in
        one. To guard a fitted model, wrap it in a
        :class:`~sklearn.frozen.FrozenEstimator`, and give `fit` rows that it was not
        trained on. For one that is out of reach, use :class:`LoggedClassifier` or
        :class:`LoggedRegressor`.
    scoring : str, callable, list or dict, default=None
        A scikit-learn scorer or its name, so larger is better, or several. Harm in any
        is harm. None is R², or accuracy, with balanced accuracy beside it if one class
        has over 90% of the rows. A scorer may use only the model's outputs and the
        labels, and must not grow with the number of rows.
    tolerance : float, default=0.03
        The fall in the score that does no harm. It is absolute for a score whose best
        value is 1, such as accuracy or R². For any other, such as a loss, it is a share
        of the reference's score.
    detector : DriftDetector or HistogramDriftDetector, default=None
        A clone of it is fitted on the reference. None means ``DriftDetector()``. Its
        `on_drift` gives way to the guard's.
    cv : int, splitter or iterable, default=5
        The folds that give held-out scores. A number makes random ones, stratified for
        a classifier, or with periods, folds of whole periods. Rows that are in no test
        set are not scored. A frozen estimator needs no folds.
    on_drift : {"warn", "raise", "ignore"} or callable, default="warn"
        What `predict` and its kin do about harmful drift: issue a
        :class:`DriftWarning`, raise a :class:`DriftError`, not test at all, or call a
        function with the :class:`GuardResult`. Unless it is "ignore", an unclear batch
        gets a :class:`DriftWarning`. Only with "raise" is a batch refused that the
        model can answer and the detector cannot read. A change needs no new fit.
    random_state : int, RandomState or Generator, default=None
        Seeds the folds and the estimates, and the estimator and the detector if they
        have no seed. None leaves the estimator's seed alone. After a fit, one batch
        always gets the same result.

    Attributes
    ----------
    estimator_ : estimator
        The model that predicts: fitted on all rows, or the frozen one. Its fitted
        attributes, such as `coef_`, can also be read from the guard.
    detector_ : estimator
        The fitted detector.
    reference_score_ : float
        The held-out score on the reference; of several, the first.
    classes_ : ndarray of shape (n_classes,)
        The classes, if `estimator` is a classifier.
    calibration_ : str or None
        As in :class:`DriftDetector`.
    period_distances_ : ndarray of shape (n_periods,)
        With periods, as in :class:`DriftDetector`.
    bad_periods_ : dict
        With periods, as in :class:`DriftDetector`.
    n_features_in_ : int
        Number of columns seen in `fit`, if the rows have columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    DriftDetector : Tests batches without a model.
    DriftMonitor : Collects a stream's rows into windows, and takes late labels.

    Notes
    -----
    See :doc:`/guard` and :doc:`/guard_method`. A fitted guard holds up to 10,000 rows
    of the reference with their labels.

    References
    ----------
    .. [1] R. J. A. Little, "Missing-data adjustments in large surveys", Journal of
       Business & Economic Statistics, 1988. Predictive mean matching.
    .. [2] D. B. Rubin, "Multiple Imputation for Nonresponse in Surveys", Wiley, 1987.
    .. [3] T. Kanamori, S. Hido and M. Sugiyama, "A least-squares approach to direct
       importance estimation", Journal of Machine Learning Research, 2009.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_repsim import GuardedEstimator
    >>> X, y = load_iris(as_frame=True, return_X_y=True)
    >>> guard = GuardedEstimator(DecisionTreeClassifier(max_depth=2), random_state=0)
    >>> guard, batch = guard.fit(X[::2], y[::2]), X[1::2].copy()
    >>> batch["sepal width (cm)"] = 0
    >>> result = guard.test(batch)
    >>> result.drift, result.harmful
    (True, False)
    >>> batch["petal width (cm)"] *= 10
    >>> result = guard.test(batch)
    >>> result.harmful, list(result.costs)
    (True, ['petal width (cm)', 'sepal width (cm)'])
    """

    _test: GuardTest

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any = None,
        tolerance: float = 0.03,
        detector: Any = None,
        cv: Any = 5,
        on_drift: Any = "warn",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.tolerance = tolerance
        self.detector = detector
        self.cv = cv
        self.on_drift = on_drift
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of this guard, its estimator and its detector.

        Parameters
        ----------
        **params : dict
            Parameters. Any ``detector__<name>`` creates a :class:`DriftDetector` if
            `detector` is None.

        Returns
        -------
        self : object
            The guard.
        """
        params = with_default(self, params, "detector", DriftDetector)
        return super().set_params(**params)

    @atomic
    def fit(self, X: Any, y: Any, groups: Any = None, **fit_params: Any) -> Self:
        """Fit the model and the detector, and score the model on held-out rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The reference, which is also the training set unless the model is frozen.
        y : array-like of shape (n_samples,)
            The target.
        groups : array-like of shape (n_samples,) or str, default=None
            The period of each row, as in :meth:`DriftDetector.fit`. Intervals then
            allow for how the score varies between periods. A search in
            `estimator` gets them too, if its splitter needs them. A column that is
            named here does not reach the model.
        **fit_params : dict
            For the estimator's `fit`, such as `sample_weight`. Scores are not weighted.

        Returns
        -------
        self : object
            The fitted guard.
        """
        self._check_params()
        sample = read_rows(X)
        targets = read_targets(y, len(sample), row_labels(sample.rows))
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.detector_ = self._fit_detector(sample, targets, groups, rng)
        periods, is_sound = self._periods(sample, groups)
        given = {} if groups is None else {"groups": periods}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **fit_params, **given)
            fit_params = routed["estimator"]["fit"]
        elif given:
            names = names_for_groups(self.estimator)
            fit_params = dict.fromkeys(names, periods) | fit_params

        model, seed = clone(self.estimator), int(rng.integers(2**31))
        if self.random_state is not None:
            model = seeded_clone(model, seed)
        schema = self.detector_._test.schema
        reference = Reference(
            without_periods(sample, schema, model), y, targets, periods
        )
        held_out, classes = fit_model(model, reference, self.cv, fit_params, rng)
        metrics = read_scoring(self.scoring, classes, targets)
        held_out, baselines = fit_baselines(
            model, metrics, held_out, is_sound, self.tolerance, rng
        )
        self.estimator_, self.reference_score_ = model, baselines[0].score
        record_columns(self, sample)
        self._test = GuardTest(
            self.detector_._test, model, held_out, baselines, int(rng.integers(2**63))
        )
        self._test.imputer  # noqa: B018  # so that no request waits for it
        return self

    def test(self, X: Any, y: Any = None) -> GuardResult:
        """Test a batch, and score the model on it. This ignores `on_drift`.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch. Columns with names may come in any order.
        y : array-like, default=None
            True labels, whose fall is harmful with or without drift. Rows without one
            have None, NaN or -1, or are left out of a series, which is joined by index.
            The score is then an estimate for all rows. Which rows have labels may
            depend on the model's output, but not on anything else.

        Returns
        -------
        result : GuardResult
            The verdict, the score and the cost of each changed column. Fewer than 3
            rows are "not tested".
        """
        check_is_fitted(self)
        with scrubbing_errors(X, self._show_values):
            batch = self._test.read(X)
            if y is None:
                return self._test.test(batch, None, self._show_values)
            return self._test.test_with_labels(batch, y, None, self._show_values)

    def rows_to_label(self, X: Any, n: int) -> Array:
        """The rows of a batch whose labels would narrow its interval most.

        They are drawn at random, more often where the model's output is uncertain. So
        :meth:`test` needs no record of the choice, and a larger `n` only adds rows.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        n : int
            How many rows can be labelled.

        Returns
        -------
        positions : ndarray of shape (min(n, n_batch_samples),)
            In ascending order, as for ``X.iloc[positions]``.
        """
        check_is_fitted(self)
        check_integer(n, "n", "≥ 1", lambda count: count >= 1)
        with scrubbing_errors(X, self._show_values):
            if len(sample := self._test.align(X)) <= n:
                return np.arange(len(sample))
            strata = stratify(self._test.imputer.donors, self._test.outputs_of(sample))
        return choose_rows(*strata, n, np.random.default_rng(self._test.seed))

    def score_segments(self, X: Any, by: Any, y: Any = None) -> Any:
        """The score of each segment of a batch, against that segment of the reference.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        by : str, int or array-like of shape (n_batch_samples,)
            A column of `X`, or each row's segment. For an array, a decision tree learns
            the segments from the batch's columns, to find them in the reference.
        y : array-like, default=None
            Labels of some or all rows, as in :meth:`test`.

        Returns
        -------
        segments : DataFrame
            `segment`, `n_rows`, `reference_score`, `score`, the ends `low` and `high`
            of its 90% interval, `harmful`, which allows for the number of segments and
            is missing where it is unclear, and `scoring`, the score that decides. The
            largest fall comes first. A segment with under 5 rows in the reference has
            no `reference_score`, and is unclear. It is a polars frame if `X` is one,
            and otherwise a pandas frame.
        """
        check_is_fitted(self)
        with scrubbing_errors(X, self._show_values):
            if not len(sample := self._test.align(X)):
                raise ValueError("X has 0 samples, so it has no segments. Pass rows.")
            table = score_segments(self._test, sample, by, y)
        if nw.dependencies.is_polars_dataframe(sample.rows):
            frame = nw.from_dict(table, backend="polars")
            return frame.with_columns(nw.col("harmful").cast(nw.Boolean)).to_native()
        return (
            nw.from_dict(table, backend="pandas")
            .to_native()
            .astype({"harmful": "boolean"})
        )

    @available_if(_detector_explains)
    def explain(self, X: Any) -> DriftExplanation:
        """The segment in which a batch differs most, and the rows typical of that.

        It is :meth:`DriftDetector.explain`, so it describes the drift and not the harm.
        A :class:`HistogramDriftDetector` keeps no rows, and has no such method.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch, with at least ten rows.

        Returns
        -------
        explanation : DriftExplanation
            A short rule that held-out rows confirm, and positions of rows in `X`.
        """
        check_is_fitted(self)
        return self.detector_.explain(X)

    def predict(self, X: Any, **params: Any) -> Array:
        """Test a batch, act as `on_drift` says if it is harmful, and predict.

        A batch that is too small to test passes quietly. To watch those, collect them
        with a :class:`DriftMonitor`.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        **params : dict
            For the estimator's method.

        Returns
        -------
        y : ndarray of shape (n_batch_samples,)
            The estimator's predictions.
        """
        return self._guarded("predict", X, params)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Array:
        """Test a batch as `predict` does, and give the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        **params : dict
            For the estimator's method.

        Returns
        -------
        probabilities : ndarray of shape (n_batch_samples, n_classes)
            The estimator's.
        """
        return self._guarded("predict_proba", X, params)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """Test a batch as `predict` does, and give the log probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        **params : dict
            For the estimator's method.

        Returns
        -------
        log_probabilities : ndarray of shape (n_batch_samples, n_classes)
            The estimator's.
        """
        return self._guarded("predict_log_proba", X, params)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Array:
        """Test a batch as `predict` does, and give the decision values.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        **params : dict
            For the estimator's method.

        Returns
        -------
        values : ndarray of shape (n_batch_samples,) or (n_batch_samples, n_classes)
            The estimator's.
        """
        return self._guarded("decision_function", X, params)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The realised score, or the first of several, without a test for drift.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        y : array-like of shape (n_batch_samples,)
            Its true labels.
        sample_weight : array-like of shape (n_batch_samples,), default=None
            The weight of each row.

        Returns
        -------
        score : float
            Larger is better.
        """
        check_is_fitted(self)
        rows = in_fitted_order(self._test, as_eager(X))
        metric = self._test.baselines[0].metric
        if sample_weight is None and len(np.unique(y)) < metric.n_classes:
            # Some scorers, such as log loss, refuse labels that lack a class.
            outputs = record_outputs(
                self.estimator_, rows, metric.classes, metric.methods
            )
            targets = read_targets(y, len(outputs), None)
            if not np.isnan(score := realized_score(metric, outputs, targets)):
                return score
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        with config_context(enable_metadata_routing=False):
            return float(get_scorer(metric.scorer)(self.estimator_, rows, y, **weights))

    @property
    def classes_(self) -> Array:
        """The classes of a classifier."""
        return self.estimator_.classes_

    @property
    def calibration_(self) -> str | None:
        """Where the periods come from."""
        return self.detector_.calibration_

    @property
    def period_distances_(self) -> Array:
        """The distance of each period from the others."""
        return self.detector_.period_distances_

    @property
    def bad_periods_(self) -> dict[Any, list[Any]]:
        """The periods that are far from the others, each with its columns."""
        return self.detector_.bad_periods_

    def __getattr__(self, name: str) -> Any:
        model = vars(self).get("estimator_")
        if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
            return getattr(model, name)
        return object.__getattribute__(self, name)  # for its own error

    def get_metadata_routing(self) -> MetadataRouter:
        """How metadata reaches this guard and its estimator.

        Returns
        -------
        routing : MetadataRouter
            `groups` is the guard's own, and any other goes to the estimator's `fit`.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    @property
    def _show_values(self) -> ShowValues:
        detector = getattr(self, "detector_", None)
        fitted: Any = getattr(detector, "_show_values", "common")
        return fitted and getattr(self.detector, "_show_values", fitted)

    def _check_params(self) -> None:
        is_estimator = hasattr(self.estimator, "__sklearn_tags__")
        if isinstance(self.estimator, type) or not (
            is_estimator
            and (is_classifier(self.estimator) or is_regressor(self.estimator))
        ):
            raise TypeError(
                f"estimator must be a classifier or a regressor, got "
                f"{self.estimator!r}. For any other model, use a DriftDetector."
            )
        if not isinstance(self.detector, BaseDriftDetector | None):
            raise TypeError(
                "detector must be a DriftDetector, a HistogramDriftDetector or None, "
                f"got {self.detector!r}."
            )
        check_number(self.tolerance, "tolerance", "≥ 0", lambda value: value >= 0)
        check_reaction(self.on_drift)
        read_scoring(self.scoring, None, np.zeros(1))
        is_lost = _is_fitted(self.estimator) and not _is_fitted(clone(self.estimator))
        if is_lost and not logged_columns(self.estimator):
            raise ValueError(
                "estimator is already fitted, and fit would replace it. To guard it as "
                "it is, pass sklearn.frozen.FrozenEstimator(model), and rows that it "
                "has not seen. To train anew, pass sklearn.clone(model)."
            )

    def _fit_detector(
        self, sample: Sample, y: Array, groups: Any, rng: np.random.Generator
    ) -> Any:
        detector = DriftDetector() if self.detector is None else self.detector
        detector = seeded_clone(detector, int(rng.integers(2**31)))
        if (outputs := logged_columns(self.estimator)) and (header := sample.header()):
            excluded = find_columns(header, detector.exclude_columns, "exclude_columns")
            excluded += find_columns(header, outputs, "estimator")
            is_excluded = np.isin(np.arange(header.width), excluded)
            # A log of outputs alone has nothing else to watch.
            if is_excluded.sum() + isinstance(groups, str) < header.width:
                detector.set_params(exclude_columns=is_excluded)
        detector.fit(sample.rows, y, groups)
        if isinstance(detector._test, RepresentationTest):
            raise ValueError(
                "detector has a representation metric, which needs the same inputs "
                "each time. Give it a divergence between samples, or None."
            )
        return detector

    def _periods(
        self, sample: Sample, groups: Any
    ) -> tuple[Array | None, Array | None]:
        """Each row's period, counted in time, and for each period, if it is sound."""
        if groups is not None:
            codes, labels = in_time_order(read_periods(groups, sample))
        elif self.detector_.calibration_:
            codes, labels = stretches(len(sample))
        else:
            return None, None
        return codes, np.array([label not in self.bad_periods_ for label in labels])

    def _guarded(self, method: str, X: Any, params: dict[str, Any]) -> Any:
        check_is_fitted(self)
        check_reaction(self.on_drift)
        return serve(self._test, method, X, params, self.on_drift, self._show_values)

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "_test" in state:
            state["_test"] = guard_test_from_record(
                state["_test"],
                state["detector_"]._test,
                state["scoring"],
                state["tolerance"],
            )
        return state

    def __sklearn_tags__(self) -> Tags:
        tags, own = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type = own.estimator_type
        tags.classifier_tags, tags.regressor_tags = (
            own.classifier_tags,
            own.regressor_tags,
        )
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        tags.input_tags = own.input_tags
        tags.target_tags.required = True
        tags.target_tags.positive_only = own.target_tags.positive_only
        tags.non_deterministic = own.non_deterministic
        return tags
