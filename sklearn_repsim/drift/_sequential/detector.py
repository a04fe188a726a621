"""The sequential drift detector."""

from collections.abc import Hashable
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._arguments import check_number, draw_seed
from ..._core.sample_distance import accept_anything, record_columns
from ..._messages import warn
from ..._state import Stored, atomic
from .._calibration.calibration import warn_of_bad_periods
from .._calibration.time_order import BY_GROUPS, find_periods
from .._input.clocks import with_shuffled_clocks
from .._input.file_faults import find_blank_rows
from .._input.identifiers import find_identifiers
from .._input.preprocessing import check_preprocessor
from .._input.reference import read_reference
from .._input.rows import Rows, check_has_rows, read_rows
from .._privacy import ShowValues, check_show_values, scrubbing_errors
from .._reaction import check_reaction, react
from .alarm import DriftAlarm
from .clocks import StreamClock, StreamIdentifier, with_clocks_stopped
from .migration import model_from_record
from .model import CusumModel
from .reference import some_rows, sound_periods
from .stream import Stream

_SHORTEST_RUN, _LONGEST_RUN = 100, 1e12
_LEAST_ROWS, _ADVISED_ROWS = 3, 100


class SequentialDriftDetector(Stored, BaseEstimator):
    r"""Watch a stream row by row, with a set mean time between false alarms.

    It needs no windows. It takes mixed tables and embeddings in requests of any size,
    and the alarms do not depend on how the rows were batched. One lasting change is
    one alarm. Its memory is constant, and it can be pickled at any time.

    Parameters
    ----------
    run_length : float, default=10_000
        The mean number of rows between false alarms, from 100 to 1e12. The rows that
        it takes to find a change grow with its logarithm.
    on_drift : {"warn", "raise", "ignore"} or callable, default="warn"
        What `update` does at each alarm besides returning it: issue a
        :class:`DriftWarning`, raise a :class:`DriftError`, nothing, or call a function
        with the :class:`DriftAlarm`. A change needs no new fit.
    preprocessor : estimator, default=None
        A transformer or a model, whose output is watched in place of the columns, as
        in :class:`DriftDetector`.
    categorical_columns : list of str or int, or boolean mask, default=None
        Numeric columns that hold categories. Text and categorical dtypes always do.
    exclude_columns : list of str or int, or boolean mask, default=None
        Columns that are not watched.
    time_order : "auto" or bool, default="auto"
        Whether the reference is in time order, as in :class:`DriftDetector`.
    show_values : "common" or bool, default="common"
        What the errors of a `preprocessor` may quote, as in :class:`DriftDetector`.
        Alarms quote no values.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation of the thresholds, and any split. `update` draws nothing.

    Attributes
    ----------
    alarm_ : bool
        True from an alarm until the stream is back to normal.
    drifted_columns_ : list of str or int
        The columns that differ now, including those which drifted after the alarm.
    alarms_ : list of DriftAlarm
        The latest 100 alarms. Those that are over have the row of their `recovery`.
    clocks_ : list of str or int
        The timestamps and counters that rise in the reference. That they move on is no
        drift, but their missing and stuck values are watched.
    n_samples_seen_ : int
        The rows of the stream so far.
    calibration_ : {"groups", "time order"} or None
        Where the periods are from. None if the rows count as independent.
    period_distances_ : ndarray of shape (n_periods,)
        With periods, as in :class:`DriftDetector`.
    bad_periods_ : dict
        With periods, those that are far from the others, each with the columns
        in which it is. Those values are left out.
        A stretch is known by the position of its first row.
    preprocessor_ : estimator
        With a `preprocessor`, its fitted clone.
    n_features_in_ : int
        Number of columns seen in `fit`, if the rows have columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    DriftMonitor : Tests a stream window by window, and gives p-values and distances.

    Notes
    -----
    The method is described in :doc:`/drift_methods`. For many features f of a row and
    a few θ each, it keeps the cumulative sum (CUSUM)

    .. math:: S_t = \max(0, S_{t-1} + \theta f(x_t) - \log E_p e^{\theta f}),

    where p is the reference, and raises an alarm when one reaches its threshold.

    References
    ----------
    .. [1] "Control Limits for an Adaptive Self-Starting Distribution-Free CUSUM Based
       on Sequential Ranks", Technologies 7(4), 2019, for CUSUM charts without a
       parametric law.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_repsim import SequentialDriftDetector
    >>> rng = np.random.default_rng(0)
    >>> detector = SequentialDriftDetector(on_drift="ignore", random_state=0)
    >>> detector = detector.fit(rng.normal(size=(2000, 3)))
    >>> detector.update(rng.normal(size=(500, 3)))
    []
    >>> [alarm] = detector.update(rng.normal([0, 1, 0], size=(500, 3)))
    >>> alarm.drifted_columns, 500 < alarm.row < 550
    ([1], True)
    """

    def __init__(
        self,
        run_length: float = 10_000,
        *,
        on_drift: Any = "warn",
        preprocessor: Any = None,
        categorical_columns: Any = None,
        exclude_columns: Any = None,
        time_order: bool | str = "auto",
        show_values: ShowValues = "common",
        random_state: Any = None,
    ) -> None:
        self.run_length = run_length
        self.on_drift = on_drift
        self.preprocessor = preprocessor
        self.categorical_columns = categorical_columns
        self.exclude_columns = exclude_columns
        self.time_order = time_order
        self.show_values = show_values
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the reference, and start a stream at row 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The reference. A few thousand rows are enough for faint changes.
        y : array-like of shape (n_samples,), default=None
            As in :meth:`DriftDetector.fit`.
        groups : array-like of shape (n_samples,) or str, default=None
            The period of each row, as in :meth:`DriftDetector.fit`, for eight periods
            or more. Only what is unusual for those then raises an alarm. Keep the
            rows of each in the order in which they came.

        Returns
        -------
        self : object
            The fitted detector.
        """
        self._stream = Stream(self._fit_model(X, y, groups))
        return self

    @atomic
    def adopt(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Take a new reference, and go on with the same stream.

        Unlike `fit`, this keeps the count of rows and `alarms_`. It ends any episode.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new reference, such as the rows since an alarm's `onset`.
        y : array-like of shape (n_samples,), default=None
            As in `fit`.
        groups : array-like of shape (n_samples,) or str, default=None
            As in `fit`.

        Returns
        -------
        self : object
            The detector.
        """
        check_is_fitted(self)
        was_calibrated = self.calibration_ is not None
        self._stream = self._stream.with_model(self._fit_model(X, y, groups))
        if was_calibrated and self.calibration_ is None:
            warn(
                "The detector was calibrated on periods, and the new reference has "
                "neither groups nor a time order, so it no longer will be. Pass groups."
            )
        return self

    def update(self, X: Any) -> list[DriftAlarm]:
        """Take the next rows of the stream.

        A call that is refused or interrupted changes nothing. `on_drift` is applied
        last, so the rows count and `alarms_` is complete even if it raises.

        Parameters
        ----------
        X : array-like of shape (n_batch_samples, n_features)
            Any number of rows. Columns with names may come in any order.

        Returns
        -------
        alarms : list of DriftAlarm
            Those that these rows raised, so mostly none.
        """
        check_is_fitted(self)
        check_reaction(self.on_drift)
        with scrubbing_errors(X, self.show_values):
            rows = self._stream.model.read(X)
        self._stream, alarms = self._stream.advanced(rows)
        for alarm in alarms:
            react(self.on_drift, alarm)
        return alarms

    @property
    def alarm_(self) -> bool:
        """Whether the stream is in an episode of drift."""
        check_is_fitted(self)
        return bool(self._stream.has_drifted.any())

    @property
    def drifted_columns_(self) -> list[Hashable]:
        """The columns that differ now."""
        check_is_fitted(self)
        return self._stream.drifted_columns()

    @property
    def alarms_(self) -> list[DriftAlarm]:
        """The latest alarms."""
        check_is_fitted(self)
        return deepcopy(list(self._stream.alarms))

    @property
    def clocks_(self) -> list[Hashable]:
        """The columns that move on by nature."""
        check_is_fitted(self)
        return [self._stream.model.names[clock.column] for clock in self._stream.clocks]

    @property
    def n_samples_seen_(self) -> int:
        """The rows of the stream so far."""
        check_is_fitted(self)
        return self._stream.n_rows

    def _check_params(self) -> None:
        check_number(
            self.run_length,
            "run_length",
            f"from {_SHORTEST_RUN} to {_LONGEST_RUN:g}",
            lambda rows: _SHORTEST_RUN <= rows <= _LONGEST_RUN,
        )
        check_reaction(self.on_drift)
        check_show_values(self.show_values)
        if self.preprocessor is not None:
            check_preprocessor(self.preprocessor, self.categorical_columns)

    def _fit_model(self, X: Any, y: Any, groups: Any) -> CusumModel:
        self._check_params()
        for name in "period_distances_", "bad_periods_", "preprocessor_":
            self.__dict__.pop(name, None)
        sample = read_rows(X)
        is_blank = find_blank_rows(sample.rows)
        check_has_rows(int(np.sum(~is_blank)))
        rng = np.random.default_rng(draw_seed(self.random_state))
        with scrubbing_errors(sample, self.show_values):
            found = read_reference(self, sample, y, groups, rng)
        periods, self.calibration_ = find_periods(
            self.time_order, found, sample, y, groups
        )
        schema, reference, used = found
        filled = np.flatnonzero(~is_blank[used])
        _check_size(len(filled))
        assert reference.table is not None
        codes = None if periods is None else periods.codes[filled]
        kept = filled[some_rows(len(filled), codes, rng)]
        table = reference.table.take(kept).compacted()
        table = replace(table, values=table.values.astype(np.float64, copy=False))
        runs = {j: run for j, run in schema.clocks.items() if j not in table.levels}
        clocks = [StreamClock.of(table, *one) for one in runs.items()]
        identifiers = [
            StreamIdentifier(j, identifier, draw_seed(rng))
            for j, identifier in find_identifiers(reference.table).items()
        ]
        _, table = with_clocks_stopped(identifiers, table, 0)
        table = with_shuffled_clocks(table, runs, rng)
        reference, members = Rows(table, None), None
        if periods is not None:
            reference, members, self.period_distances_, self.bad_periods_ = (
                sound_periods(
                    reference, periods._replace(codes=periods.codes[kept]), rng
                )
            )
            warn_of_bad_periods(self.bad_periods_, self.calibration_)
        if len(reference) < _ADVISED_ROWS:
            warn(
                f"X leaves {len(reference)} rows as the reference. With fewer than "
                f"{_ADVISED_ROWS}, only gross changes are found, and run_length may "
                "not hold. Pass more rows."
            )
        if schema.preprocessor is not None:
            self.preprocessor_ = schema.preprocessor
        record_columns(self, sample)
        blank_counts = int(is_blank.sum()), len(sample)
        # Blank rows have a chart of their own, so a preprocessor is always spared them.
        schema = replace(schema, blank_share=0.0)
        model = CusumModel.of(
            schema, reference, members, blank_counts, self.run_length, rng
        )
        return replace(model, clocks=(*clocks, *identifiers))

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "_stream" in state:
            state["_stream"].model = model_from_record(state["_stream"].model)
            state["calibration_"] = BY_GROUPS if "period_distances_" in state else None
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stream")

    def __sklearn_tags__(self) -> Tags:
        return accept_anything(super().__sklearn_tags__())


def _check_size(n_rows: int) -> None:
    if n_rows < _LEAST_ROWS:
        raise ValueError(
            f"X leaves {n_rows} sample(s) as the reference, and the test needs at "
            f"least {_LEAST_ROWS}. Pass more rows."
        )
