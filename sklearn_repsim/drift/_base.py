"""What every estimator that tests batches shares."""

from typing import Any, ClassVar

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.sample_distance import accept_anything
from .._data.containers import is_frame
from .._data.samples import Sample
from .._state import Stored
from ._assessment import BatchTest
from ._privacy import ShowValues, check_show_values, scrubbing_errors
from ._reaction import check_reaction, react
from ._result import DriftResult


class BatchTester(Stored, BaseEstimator):
    """An estimator that monitors, `drift_over_time` and the Displays can use.

    Its `fit` stores a `BatchTest` as `_test`, and never changes that in place.
    """

    _test: BatchTest
    on_drift: Any

    def _react_to(self, X: Any) -> None:
        """Test a batch, and act as `on_drift` says."""
        with scrubbing_errors(X, self._show_values):
            result = self._test.test_unless_usual(self._test.read(X), self._show_values)
        if result is not None and result._calls_for_action:
            react(self.on_drift, result)

    def _result_of(self, X: Any) -> DriftResult:
        with scrubbing_errors(X, self._show_values):
            return self._test.test(self._test.read(X), None, self._show_values)

    @property
    def _show_values(self) -> ShowValues:
        """As it is set now, since hiding values must not await a new fit."""
        check_show_values(self.show_values)
        return self.show_values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_test")


def passed_on(X: Any, aligned: Any) -> Any:
    """What the next step should get of `X`, given the result of `BatchTest.align`."""
    if not isinstance(aligned, Sample):
        return aligned
    return aligned.rows if is_frame(aligned.rows) or not hasattr(X, "shape") else X


def check_tester(estimator: Any, name: str) -> None:
    """Refuse an argument that cannot test batches."""
    if isinstance(estimator, BatchTester):
        return
    given, cure = repr(estimator), ""
    if isinstance(estimator, DriftResult):
        given, cure = "a result", " Pass what gave it, and the batch."
    elif isinstance(estimator, BaseEstimator):
        given = type(estimator).__name__
        if hasattr(estimator, "run_length"):
            cure = " That tests no batches: call its update, and read its alarms_."
        elif hasattr(estimator, "predict"):
            cure = " Wrap a model in a GuardedEstimator."
    raise TypeError(
        f"{name} must be a DriftDetector, a HistogramDriftDetector or a "
        f"GuardedEstimator, got {given}.{cure}"
    )


class _OutputContainer(OneToOneFeatureMixin, TransformerMixin, BatchTester):
    """Its `transform` only puts rows in the container that `set_output` asks for."""

    def transform(self, X: Any) -> Any:
        return X


class _PassThrough:
    """Passes on text, sparse rows and tensors as they are, whatever `set_output` says.

    scikit-learn wraps the methods of every TransformerMixin, which would put those in
    a frame or refuse them. This class is not one, so its methods are not wrapped.
    """

    def transform(self: Any, X: Any) -> Any:
        """Test a batch, act as `on_drift` says, and pass the batch on.

        A batch that is too small to test passes quietly. To watch those, collect them
        with a :class:`DriftMonitor`.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.

        Returns
        -------
        X : array-like of shape (n_batch_samples, n_features)
            The same values, with the columns in the order seen in `fit`.
        """
        check_is_fitted(self)
        check_reaction(self.on_drift)
        aligned = self._test.align(X)
        if self.on_drift != "ignore":
            self._react_to(aligned)
        return self._in_container(passed_on(X, aligned))

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and pass the reference on without a test.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The reference.
        y : array-like of shape (n_samples,), default=None
            As in `fit`.
        **fit_params : dict
            `groups`, as in `fit`.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The same values.
        """
        self.fit(X, y, **fit_params)
        return self._in_container(passed_on(X, self._test.align(X)))


class BaseDriftDetector(_PassThrough, _OutputContainer):
    """A detector, which is also a pipeline step that passes its rows on untouched."""

    # For Pipeline.score, as in BaseDistance.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    def test(self, X: Any) -> DriftResult:
        """Test a batch. This changes no state, and ignores `on_drift`.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch. Columns with names may come in any order.

        Returns
        -------
        result : DriftResult
            The verdict, and what changed. Fewer than 3 rows are "not tested".
        """
        check_is_fitted(self)
        return self._result_of(X)

    def distance(self, X: Any) -> float:
        """The effect size, on a scale that is the same for every batch.

        By default it is the largest share of the rows that has moved in any one column
        or pair of columns, from 0 to 1. With a `divergence`, it is in that one's units.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch, with enough rows to be tested.

        Returns
        -------
        distance : float
            Never negative; larger is further apart.
        """
        check_is_fitted(self)
        with scrubbing_errors(X, self._show_values):
            return self._test.distance(self._test.read(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the distance.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch.
        y : None
            Not used. Accepted so that a pipeline can pass it.

        Returns
        -------
        score : float
            Minus ``distance(X)``.
        """
        return -self.distance(X)

    @property
    def calibration_(self) -> str | None:
        """Where the reference's periods are from, if it has any."""
        check_is_fitted(self)
        return self._test.calibration_source

    def _in_container(self, rows: Any) -> Any:
        width = getattr(self, "n_features_in_", None)
        is_table = is_frame(rows) or isinstance(rows, np.ndarray)
        if not is_table or tuple(rows.shape[1:]) != (width,):
            return rows
        if is_frame(rows):
            # scikit-learn converts between libraries through NumPy, and loses dtypes.
            wanted = _OutputContainer.transform(self, np.empty((1, rows.shape[1])))
            frame = nw.from_native(rows)
            if is_frame(wanted) and type(wanted) is not type(rows):
                is_polars = nw.dependencies.is_polars_dataframe(wanted)
                rows = frame.to_polars() if is_polars else frame.to_pandas()
        return _OutputContainer.transform(self, rows)

    def __sklearn_tags__(self) -> Tags:
        tags = accept_anything(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64", "float32", "float16"]
        return tags
