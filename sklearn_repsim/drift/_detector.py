"""The drift detector."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._arguments import check_number, draw_seed
from .._core.permutations import MOST_PERMUTATIONS, check_n_permutations
from .._core.sample_distance import record_columns
from .._core.user_divergence import is_function
from .._data.containers import as_eager, count_rows
from .._data.samples import Sample
from .._state import atomic
from .._typing import Array
from ..base import BaseDistance, check_metric
from ._base import BaseDriftDetector
from ._calibration.calibration import warn_of_bad_periods
from ._calibration.periods import Periods, members_of, usable_periods
from ._calibration.time_order import find_periods
from ._input.preprocessing import check_preprocessor
from ._input.reference import read_reference
from ._input.rows import read_rows
from ._migrations import migrate_drift_detector
from ._permutation.assessment import PermutationTest
from ._permutation.divergence import DivergenceTest, reads_tables
from ._permutation.explanation import DriftExplanation
from ._permutation.strangeness import some_rows, strangeness, without_later_times
from ._privacy import ShowValues, check_show_values, scrubbing_errors
from ._reaction import check_reaction
from ._representation import RepresentationTest
from ._verdict import check_alarm_on_extremes, check_min_distance, read_min_distance

_FITTED = (
    *("offset_", "period_distances_", "bad_periods_", "preprocessor_", "_anchors"),
    *("n_features_in_", "feature_names_in_"),
)
_USED_WITH_REPRESENTATIONS = "divergence", "on_drift", "min_distance", "random_state"


def _compares_samples(divergence: Any) -> bool:
    return not isinstance(divergence, BaseDistance) or divergence._compares_samples


def _scores_rows(detector: "DriftDetector") -> bool:
    if hasattr(detector, "_test"):  # as fitted, whatever `set_params` has done since
        return isinstance(detector._test, PermutationTest)
    return _compares_samples(detector.divergence)


class DriftDetector(OutlierMixin, BaseDriftDetector):
    r"""Test whether a batch is distributed like the reference, and say what changed.

    It takes frames and arrays with numbers, text, booleans, dates and missing values.
    In a pipeline it tests each batch and passes it on untouched. A batch that is drawn
    like the reference raises a false alarm with a chance of at most `significance`.

    Parameters
    ----------
    divergence : estimator or callable, default=None
        None is a permutation test that weighs many statistics of columns, pairs of
        columns and whole rows. Any distance between samples can replace it, or a
        function of two arrays. A representation metric compares activations on fixed
        inputs with `min_distance`.
    significance : float, default=0.05
        The level of each test.
    on_drift : {"warn", "raise", "ignore"} or callable, default="warn"
        What `transform` does about drift: issue a :class:`DriftWarning`, raise a
        :class:`DriftError`, not test at all, or call a function with the
        :class:`DriftResult`. A change needs no new fit.
    min_distance : float or dict, default=None
        The least distance that counts as drift, however small the p-value. A dict
        gives it for some columns, and leaves it at 0 for the others.
    preprocessor : estimator, default=None
        A transformer or a model, whose output is tested in place of the columns. A
        clone is fitted on half of the reference, and the other half is tested against.
        A :class:`~sklearn.frozen.FrozenEstimator` is used as it is, and must not have
        been trained on the reference.
    categorical_columns : list of str or int, or boolean mask, default=None
        Numeric columns that hold categories. Text and categorical dtypes always do.
    exclude_columns : list of str or int, or boolean mask, default=None
        Columns that are passed on but not tested.
    n_permutations : int, default=999
        Random relabellings, up to a million. The least p-value is
        1 / (n_permutations + 1).
    contamination : float, default=0.01
        The share of the reference's rows that `predict` calls strange.
    alarm_on_extremes : "auto" or bool, default="auto"
        Whether a single value can be drift, also in a batch of one row. With "auto",
        an infinity that the reference lacks is, and so is a value that no tail like
        the reference's would give. With True, all that the result lists in `extremes`
        are, and such alarms come on top of `significance`.
    time_order : "auto" or bool, default="auto"
        Whether the reference is in time order, if `fit` gets no `groups`. Its own
        stretches then serve as its periods. "auto" asks that they differ beyond chance,
        and not as in a sorted table. False takes the rows for independent.
    show_values : "common" or bool, default="common"
        What results, warnings, errors and reports may quote of the data. "common" is
        the values that at least ten rows share, and other numbers to three digits.
        Among over 300 texts, a value must also fill 8% of a sample.
        True is any value, and False is none. A change needs no new fit.
    random_state : int, RandomState or Generator, default=None
        Seeds the relabellings and any split. After a fit, one batch always gets the
        same result.

    Attributes
    ----------
    offset_ : float
        The value of `score_samples` below which a row is strange.
    calibration_ : {"groups", "time order"} or None
        Where the periods are from. None if the rows count as independent.
    period_distances_ : ndarray of shape (n_periods,)
        With periods, the distance of each period from the others, in the order in
        which they first occur. Periods with too few rows are left out.
    bad_periods_ : dict
        With periods, those that are far from the others, each with the columns
        in which it is. The calibration leaves those out.
        A stretch is known by the position of its first row.
    preprocessor_ : estimator
        With a `preprocessor`, its fitted clone.
    n_features_in_ : int
        Number of columns seen in `fit`, if the rows have columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    DriftMonitor : Collects a stream's rows into windows, and keeps a history.
    drift_over_time : Tests each period of a dated table.

    Notes
    -----
    The default test is described in full in :doc:`/default_test`. With T its statistic
    under the true labels, and T₁ … T_B under random relabellings of the pooled rows,

    .. math:: p = \frac{1 + \#\{b : T_b \ge T\}}{1 + B}.

    References
    ----------
    .. [1] SciPy, ``scipy.stats.permutation_test``, for the p-value.
    .. [2] Bioconductor, `mt.maxT <https://rdrr.io/bioc/multtest/man/mt.maxT.html>`_,
       for Westfall and Young's p-values of the columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_repsim import DriftDetector
    >>> wine = load_wine(as_frame=True).data
    >>> reference, batch = wine[::2], wine[1::2]
    >>> detector = DriftDetector(random_state=0).fit(reference)
    >>> detector.test(batch).drift
    False
    >>> detector.test(batch.assign(ash=batch["ash"] + 0.3)).drifted_columns
    ['ash']
    """

    def __init__(
        self,
        divergence: Any = None,
        *,
        significance: float = 0.05,
        on_drift: Any = "warn",
        min_distance: Any = None,
        preprocessor: Any = None,
        categorical_columns: Any = None,
        exclude_columns: Any = None,
        n_permutations: int = 999,
        contamination: float = 0.01,
        alarm_on_extremes: bool | str = "auto",
        time_order: bool | str = "auto",
        show_values: ShowValues = "common",
        random_state: Any = None,
    ) -> None:
        self.divergence = divergence
        self.significance = significance
        self.on_drift = on_drift
        self.min_distance = min_distance
        self.preprocessor = preprocessor
        self.categorical_columns = categorical_columns
        self.exclude_columns = exclude_columns
        self.n_permutations = n_permutations
        self.contamination = contamination
        self.alarm_on_extremes = alarm_on_extremes
        self.time_order = time_order
        self.show_values = show_values
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Keep a copy of the reference.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The reference. With a suitable `preprocessor` or `divergence`, any rows.
        y : array-like of shape (n_samples,), default=None
            A target for the `preprocessor`. If it is sorted, X is not in time order.
        groups : array-like of shape (n_samples,) or str, default=None
            The period of each row, such as its week. Or the name of that column in
            `X`, which is then not tested, and which batches may lack. A batch drifts
            only if it also differs more than the periods do from each other. That
            takes eight periods, or 1 / significance - 1 if that is fewer.

        Returns
        -------
        self : object
            The fitted detector.
        """
        self._check_params()
        for name in _FITTED:
            self.__dict__.pop(name, None)
        if _compares_samples(self.divergence):
            with scrubbing_errors(X, self.show_values):
                self._fit_samples(read_rows(X), y, groups)
        else:
            self._fit_representation(X, groups)
        return self

    @available_if(_scores_rows)
    def explain(self, X: Any) -> DriftExplanation:
        """The segment in which a batch differs most, and the rows typical of that.

        Call it on a batch that has drifted. For text and embeddings, whose columns
        say little, read the typical rows.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            The batch, with at least ten rows.

        Returns
        -------
        explanation : DriftExplanation
            A short rule that held-out rows confirm, and positions of rows in `X`.
        """
        with scrubbing_errors(X, self._show_values):
            return self._test_of_columns().explain(X, self._show_values)

    @available_if(_scores_rows)
    def score_samples(self, X: Any) -> Array:
        """How usual each row is: minus its mean distance to five reference rows.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            Any number of rows.

        Returns
        -------
        scores : ndarray of shape (n_batch_samples,)
            Lower is stranger. A row's score does not depend on the other rows.
        """
        with scrubbing_errors(X, self._show_values):
            table = (schema := self._test_of_columns().schema).read(X).table
        if table is None:
            return np.empty(0)
        table = without_later_times(table, self._anchors, schema.clocks)
        return -strangeness(self._anchors, table)

    @available_if(_scores_rows)
    def decision_function(self, X: Any) -> Array:
        """The same as `score_samples`, shifted so that strange rows are below 0.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            Any number of rows.

        Returns
        -------
        scores : ndarray of shape (n_batch_samples,)
            ``score_samples(X) - offset_``.
        """
        return self.score_samples(X) - self.offset_

    @available_if(_scores_rows)
    def predict(self, X: Any) -> Array:
        """Whether each row is usual.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            Any number of rows.

        Returns
        -------
        labels : ndarray of shape (n_batch_samples,)
            1 for a usual row, and -1 for a strange one.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @available_if(_scores_rows)
    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        """Fit, and say whether each row of the reference is usual.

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
        labels : ndarray of shape (n_samples,)
            1 for a usual row, and -1 for a strange one.
        """
        return self.fit(X, y, **fit_params).predict(X)

    def _test_of_columns(self) -> PermutationTest:
        check_is_fitted(self)
        if not (hasattr(self, "_anchors") and isinstance(self._test, PermutationTest)):
            raise TypeError(
                "Single rows can be scored only if they have columns of numbers, text "
                "or dates. Give the detector a preprocessor that makes some."
            )
        return self._test

    def _check_params(self) -> None:
        check_number(
            self.significance, "significance", "in (0, 1)", lambda a: 0 < a < 1
        )
        check_n_permutations(self.n_permutations)
        check_number(
            self.contamination, "contamination", "in (0, 0.5]", lambda c: 0 < c <= 0.5
        )
        check_reaction(self.on_drift)
        check_min_distance(self.min_distance, is_share=self.divergence is None)
        check_alarm_on_extremes(self.alarm_on_extremes)
        check_show_values(self.show_values)
        if self.divergence is not None and not is_function(self.divergence):
            check_metric(self.divergence, "divergence")
        if self.preprocessor is not None:
            check_preprocessor(self.preprocessor, self.categorical_columns)
        if 1 / (self.n_permutations + 1) > self.significance:
            enough = min(round(5 / self.significance) - 1, MOST_PERMUTATIONS)
            raise ValueError(
                f"significance={self.significance:g} cannot be reached with "
                f"n_permutations={self.n_permutations}, whose least p-value is "
                f"1/{self.n_permutations + 1}. Set n_permutations to "
                f"{enough}, or raise significance."
            )

    def _fit_samples(self, sample: Sample, y: Any, groups: Any) -> None:
        rng = np.random.default_rng(draw_seed(self.random_state))
        divergence = self.divergence
        needs_table = divergence is None or reads_tables(divergence)
        found = read_reference(self, sample, y, groups, rng, needs_table=needs_table)
        periods, source = find_periods(self.time_order, found, sample, y, groups)
        schema, reference, _ = found
        table = reference.table
        if table is None and self.alarm_on_extremes not in ("auto", False):
            raise ValueError(
                "alarm_on_extremes needs columns of numbers, and X has none. Give the "
                "detector a preprocessor that makes some, or leave it out."
            )
        test = PermutationTest(
            schema,
            reference,
            None if divergence is None else DivergenceTest.of(divergence, reference),
            self.significance,
            read_min_distance(
                self.min_distance, None if table is None else table.header()
            ),
            self.n_permutations,
            int(rng.integers(2**63)),
            alarm_on_extremes=self.alarm_on_extremes,
        )
        test.check_reference_size()
        if periods is not None and self.time_order == "auto" and groups is None:
            # A learned divergence may need more rows than a stretch has.
            periods = (
                periods
                if np.median(np.bincount(periods.codes)) >= test.least_rows
                else None
            )
        if periods is not None:
            test = self._calibrated(replace(test, calibration_source=source), periods)
        if schema.preprocessor is not None:
            self.preprocessor_ = schema.preprocessor
        if table is not None:
            self._anchors = some_rows(table, rng)
            scores = -strangeness(self._anchors, some_rows(table, rng))
            self.offset_ = float(np.quantile(scores, self.contamination))
        record_columns(self, sample)
        self._test = test

    def _calibrated(self, test: PermutationTest, periods: Periods) -> PermutationTest:
        usable = usable_periods(periods.codes, test.least_rows, self.significance)
        test = test.calibrated(members_of(periods.codes, usable))
        assert test.calibration is not None
        self.period_distances_ = test.calibration.distances
        labels = [periods.labels[code] for code in usable]
        self.bad_periods_ = test.calibration.bad_periods(labels, test.column_names)
        warn_of_bad_periods(self.bad_periods_, test.calibration_source)
        return test

    def _fit_representation(self, X: Any, groups: Any) -> None:
        name, defaults = type(self.divergence).__name__, DriftDetector().get_params()
        if not self.min_distance:
            raise ValueError(
                f"{name} compares representations and gives no p-value, so set "
                "min_distance to the distance above 0 that counts as drift."
            )
        unused = [
            key
            for key, default in defaults.items()
            if key not in _USED_WITH_REPRESENTATIONS
            and not np.array_equal(getattr(self, key), default)
        ]
        if groups is not None:
            unused.append("groups")
        if unused:
            raise ValueError(
                f"{unused[0]} has no meaning with {name}, which compares "
                "representations row by row. Leave it out."
            )
        metric = clone(self.divergence).fit(X)
        for attribute in "n_features_in_", "feature_names_in_":
            if hasattr(metric, attribute):
                setattr(self, attribute, getattr(metric, attribute))
        self._test = RepresentationTest(
            metric, count_rows(as_eager(X)), self.min_distance
        )

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrate_drift_detector(state, version)
