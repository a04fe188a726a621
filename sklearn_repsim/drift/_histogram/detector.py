"""The drift detector that keeps no rows."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._arguments import check_integer, check_number, draw_seed
from ..._data.columns import SampleColumns
from ..._state import atomic
from .._base import BaseDriftDetector
from .._calibration.calibration import warn_of_bad_periods
from .._calibration.periods import stretch_length
from .._calibration.time_order import BY_GROUPS, check_time_order
from .._migrations import with_new_default_of_show_values
from .._privacy import ShowValues, check_show_values
from .._reaction import check_reaction
from .._verdict import check_alarm_on_extremes, check_min_distance, read_min_distance
from .assessment import HistogramTest
from .histograms import ColumnHistogram, Histograms
from .json_format import state_from_json, state_to_json
from .json_values import dump, load, typed
from .migration import from_record
from .sources import first_chunk, later_chunk
from .summary import HistogramSummary

_FITTED = "n_features_in_", "feature_names_in_", "period_distances_", "bad_periods_"


class HistogramDriftDetector(BaseDriftDetector):
    """Test each column for drift, from counts alone.

    It keeps a histogram of each column and no rows, so its size and the time of a test
    do not grow with the reference. Besides frames and arrays, it takes polars lazy
    frames, DuckDB relations, and Dask and Spark dataframes, whose engines do the
    counting. It sees no relations between columns; :class:`DriftDetector` does.

    Wherever a method takes a batch, it also takes a :class:`HistogramSummary`. Results
    give each column's population stability index as `psi`.

    Parameters
    ----------
    significance : float, default=0.05
        The level of each test.
    on_drift : {"warn", "raise", "ignore"} or callable, default="warn"
        What `transform` does about drift, as in :class:`DriftDetector`.
    min_distance : float or dict, default=None
        The least distance that counts as drift, however small the p-value. A dict
        gives it for some columns, and leaves it at 0 for the others.
    categorical_columns : list of str or int, or boolean mask, default=None
        Numeric columns that hold categories. Text always does, and so does a
        categorical dtype.
    exclude_columns : list of str or int, or boolean mask, default=None
        Columns that are passed on but not tested.
    min_frequency : int, default=10
        The rows that a category needs for its name to be stored, in the detector or in
        a summary. Rarer ones are counted in buckets, by a hash of their names.
    alarm_on_extremes : "auto" or bool, default="auto"
        Whether a single value can be drift, as in :class:`DriftDetector`.
    time_order : "auto" or bool, default="auto"
        Whether the reference is in time order, as in :class:`DriftDetector`.
    show_values : "common" or bool, default="common"
        As in :class:`DriftDetector`. False also keeps names out of summaries.
    random_state : int, RandomState or Generator, default=None
        Gives the key of the hash. Nothing else is random, and None is a fixed key.

    Attributes
    ----------
    n_samples_seen_ : int
        The rows of the reference.
    calibration_ : {"groups", "time order"} or None
        Where the periods are from. None if the rows count as independent.
    period_distances_ : ndarray of shape (n_periods,)
        With periods, the distance of each period from the others, in the order in
        which they first occur; those of a lazy frame are sorted. Periods with too few
        rows are left out.
    bad_periods_ : dict
        With periods, those that are far from the others, each with the columns
        in which it is. The calibration leaves those out.
        A stretch is known by the position of its first row.
    n_features_in_ : int
        Number of columns seen in `fit`, if the rows have columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    DriftDetector : Keeps the rows, and also tests pairs of columns and whole rows.
    DriftMonitor : Collects a stream's rows into windows, and keeps a history.

    Notes
    -----
    The bins, the tests and what the counts reveal are described in :doc:`/production`
    and :doc:`/drift_methods`.

    References
    ----------
    .. [1] SciPy, ``scipy.stats.fisher_exact`` and
       ``scipy.stats.multivariate_hypergeom``, for the law of the counts.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_repsim import HistogramDriftDetector
    >>> wine = load_wine(as_frame=True).data
    >>> reference, batch = wine[::2], wine[1::2]
    >>> text = HistogramDriftDetector().fit(reference).to_json()
    >>> detector = HistogramDriftDetector.from_json(text)
    >>> detector.test(batch).drift
    False
    >>> detector.test(batch.assign(ash=batch["ash"] + 0.3)).drifted_columns
    ['ash']
    """

    _test: HistogramTest

    def __init__(
        self,
        *,
        significance: float = 0.05,
        on_drift: Any = "warn",
        min_distance: Any = None,
        categorical_columns: Any = None,
        exclude_columns: Any = None,
        min_frequency: int = 10,
        alarm_on_extremes: bool | str = "auto",
        time_order: bool | str = "auto",
        show_values: ShowValues = "common",
        random_state: Any = None,
    ) -> None:
        self.significance = significance
        self.on_drift = on_drift
        self.min_distance = min_distance
        self.categorical_columns = categorical_columns
        self.exclude_columns = exclude_columns
        self.min_frequency = min_frequency
        self.alarm_on_extremes = alarm_on_extremes
        self.time_order = time_order
        self.show_values = show_values
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Choose bins for the reference, and count it in them.

        Parameters
        ----------
        X : array-like or lazy frame of shape (n_samples, n_features)
            The reference. An engine runs a few queries for each column.
        y : array-like of shape (n_samples,), default=None
            If it is sorted, X is not in time order.
        groups : array-like of shape (n_samples,) or str, default=None
            The period of each row, or the name of that column, as in
            :meth:`DriftDetector.fit`. A lazy frame needs the name.

        Returns
        -------
        self : object
            The fitted detector.
        """
        test = self._first_chunk(X, y, groups)
        if test.why_incomplete:
            raise ValueError(test.why_incomplete)
        self._adopt(test)
        warn_of_bad_periods(getattr(self, "bad_periods_", {}), self.calibration_)
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Add a chunk to the reference. Chunks may come in any order, sorted too.

        The bins change, so earlier summaries no longer fit. Parameters count as they
        were at the first chunk, which also says whether the rows are in time order.
        Until the reference has enough rows and periods,
        batches are "not tested".

        Parameters
        ----------
        X : array-like or lazy frame of shape (n_chunk_samples, n_features)
            More rows of the reference.
        y : array-like of shape (n_samples,), default=None
            If it is sorted, X is not in time order.
        groups : array-like of shape (n_chunk_samples,) or str, default=None
            As in `fit`, for every chunk or for none. A period may span chunks.

        Returns
        -------
        self : object
            The fitted detector.
        """
        known = getattr(self, "bad_periods_", {})
        if hasattr(self, "_test"):
            self._adopt(self._later_chunk(X, groups))
        else:
            self._adopt(self._first_chunk(X, y, groups))
        bad = getattr(self, "bad_periods_", {})
        warn_of_bad_periods(
            {key: bad[key] for key in bad if key not in known}, self.calibration_
        )
        return self

    def summarize(self, X: Any) -> HistogramSummary:
        """Count some rows in the fitted bins.

        Parameters
        ----------
        X : array-like or lazy frame of shape (n_batch_samples, n_features)
            Any number of rows. A sum of summaries does not depend on how they were
            divided.

        Returns
        -------
        summary : HistogramSummary
            It can be added to others, sent as JSON, and tested.
        """
        check_is_fitted(self)
        return self._test.summarize(X, self._show_values)

    def to_json(self) -> str:
        """The fitted detector as text, with a format version.

        A function as `on_drift` cannot be stored, and is refused. Labels of periods
        that are not numbers, such as dates, become text.

        Returns
        -------
        text : str
            For :meth:`from_json`.
        """
        check_is_fitted(self)
        check_reaction(self.on_drift)
        if callable(self.on_drift):
            raise TypeError(
                "on_drift is a function, which JSON cannot hold. Set it to 'warn', and "
                "give the function to set_params after from_json."
            )
        shown = (
            self._show_values
            if self._show_values == "common"
            else bool(self.show_values)
        )
        settings = {"on_drift": self.on_drift, "show_values": shown}
        settings["time_order"] = (
            self.time_order if self.time_order == "auto" else bool(self.time_order)
        )
        return dump("HistogramDriftDetector", settings | state_to_json(self._test))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read a fitted detector. This runs no code from the text.

        Parameters
        ----------
        text : str or bytes
            From :meth:`to_json`, in this release or an earlier one.

        Returns
        -------
        detector : HistogramDriftDetector
            It gives the same results as the one that was written. Its parameters are
            those of the fit, with columns as lists and `random_state` as the key.
        """
        return load("HistogramDriftDetector", text, cls._of_document)

    @classmethod
    def _of_document(cls, document: Any) -> Self:
        test = state_from_json(document)
        schema, names = test.schema, test.histograms.names
        least: Any = test.min_distance
        if isinstance(least, np.ndarray):
            least = {k: d for k, d in zip(names, least.tolist(), strict=True) if d}
        categorical, excluded = [], []
        if schema.categorical is not None:
            categorical = [names[j] for j in np.flatnonzero(schema.categorical)]
        if schema.header is not None:
            untested = set(names) | {schema.period_column}
            every = schema.header.names or range(schema.header.width)
            excluded = [name for name in every if name not in untested]
        detector = cls(
            significance=test.significance,
            on_drift=typed(document["on_drift"], str),
            min_distance=least or None,
            categorical_columns=categorical or None,
            exclude_columns=excluded or None,
            min_frequency=test.histograms.min_frequency,
            alarm_on_extremes=test.alarm_on_extremes,
            time_order=typed(document["time_order"], bool, str),
            show_values=typed(document["show_values"], bool, str),
            random_state=test.histograms.key or None,
        )
        detector._check_params()
        detector._adopt(test)
        return detector

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "_test" in state:
            state["_test"] = from_record(state["_test"])
        return with_new_default_of_show_values(state)

    def _check_params(self) -> None:
        check_number(
            self.significance, "significance", "in (0, 1)", lambda a: 0 < a < 1
        )
        check_reaction(self.on_drift)
        check_min_distance(self.min_distance, is_share=True)
        check_integer(self.min_frequency, "min_frequency", "≥ 1", lambda n: n >= 1)
        check_alarm_on_extremes(self.alarm_on_extremes)
        check_time_order(self.time_order, None)
        check_show_values(self.show_values)

    def _first_chunk(self, X: Any, y: Any, groups: Any) -> HistogramTest:
        self._check_params()
        key = 0 if self.random_state is None else draw_seed(self.random_state) % 2**64
        schema, chunk, is_ordered = first_chunk(self, X, y, groups)
        tested = SampleColumns("the reference", len(schema.labels), schema.names)
        min_distance = read_min_distance(self.min_distance, tested)
        columns = tuple(map(ColumnHistogram.empty, schema.labels))
        periods = () if is_ordered or groups is not None else None
        length = stretch_length(chunk.n_rows) if is_ordered else None
        empty = Histograms(columns, key, self.min_frequency, periods, length)
        histograms = empty.learn(chunk.source(empty.next_stretches), schema)
        return HistogramTest(
            replace(schema, kinds=histograms.kinds),
            histograms,
            self.significance,
            min_distance,
            self.alarm_on_extremes,
        )

    def _later_chunk(self, X: Any, groups: Any) -> HistogramTest:
        test = self._test
        if (groups is None) != (test.calibration_source != BY_GROUPS):
            raise ValueError(
                "groups must be given for every chunk or for none, and the earlier "
                f"chunks had {'them' if groups is None else 'none'}. Call fit to start "
                "again."
            )
        chunk = later_chunk(test.schema, X, groups)
        earlier = test.histograms.with_room_for(chunk.n_rows)
        histograms = earlier.learn(chunk.source(earlier.next_stretches), test.schema)
        schema = replace(test.schema, kinds=histograms.kinds)
        return replace(test, schema=schema, histograms=histograms)

    def _adopt(self, test: HistogramTest) -> None:
        for name in _FITTED:
            self.__dict__.pop(name, None)
        if (header := test.schema.header) is not None:
            self.n_features_in_ = header.width
            if header.names and all(isinstance(name, str) for name in header.names):
                self.feature_names_in_ = np.array(header.names, dtype=object)
        if test.calibration is not None:
            self.period_distances_ = test.calibration.distances.copy()
            self.bad_periods_ = test.bad_periods
        self.n_samples_seen_ = test.n_reference
        self._test = test
