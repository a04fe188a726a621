"""What the periods of a reference say of later batches, for any detector."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..._messages import listed, warn
from ..._state import StoredFields
from ..._typing import Array
from .._comparison.table import TableComparison, compare_table
from .._input.rows import Rows, pool_of
from .periods import period_splits
from .scores import UsualValues, by_column, variation_of_profiles
from .time_order import BY_GROUPS
from .variation import PeriodVariation


class CalibratedPValues(NamedTuple):
    """How a batch stands out from the reference's periods."""

    columns: Array  # p-values, adjusted for all columns
    dependence: float
    severities: Array  # of each column, and then of dependence; 1 is the threshold

    @property
    def pvalue(self) -> float:
        """The p-value of the whole batch."""
        return min(float(self.columns.min()), self.dependence)

    def of_changed(self, has_changed: Array) -> Self:
        """Without the columns that chance explains, however unlike the periods.

        Or one of those, and another that varies as usual, would make drift together.
        """
        return self._replace(
            columns=np.where(has_changed, self.columns, 1),
            severities=self.severities * np.append(has_changed, True),
        )


@dataclass(frozen=True, eq=False)
class Calibration(StoredFields):
    """The distance of each period from the others, and the scores of its columns."""

    distances: Array
    usual: UsualValues | None = None  # None if the rows have no columns
    variation: PeriodVariation | None = None  # of the columns' scores

    @classmethod
    def of(cls, usual: UsualValues, periods: Iterable[TableComparison]) -> Self:
        """From each period's comparison with the others."""
        profiles, sizes, distances = [], [], []
        for period in periods:
            profiles.append(usual.profile(period))
            sizes.append(period.columns[0].sizes[1])
            distances.append(period.distance)
        variation = variation_of_profiles(np.array(profiles), np.array(sizes))
        return cls(np.array(distances), usual, variation)

    @classmethod
    def of_rows(
        cls, reference: Rows, members: list[Array], usual: UsualValues, seed: int
    ) -> Self:
        """From the positions of each period's rows."""
        splits = period_splits(len(reference), members, np.random.default_rng(seed))
        pools = (pool_of(*map(reference.take, split)) for split in splits)
        return cls.of(usual, map(compare_table, pools))

    def pvalues(self, batch: TableComparison, level: float) -> CalibratedPValues:
        """P-values of a batch against the reference's periods."""
        assert self.usual is not None
        assert self.variation is not None
        profile, n_rows = self.usual.profile(batch), batch.columns[0].sizes[1]
        pvalues, severities = self.variation.departures(profile, n_rows, level)
        return CalibratedPValues(
            by_column(pvalues).min(axis=-1),
            float(pvalues[-1]),
            np.append(by_column(severities).max(axis=-1), severities[-1]),
        )

    def judge_distance(self, distance: float, level: float) -> tuple[float, float]:
        """The p-value and the severity of a divergence."""
        [pvalue], [severity] = self._of_distances.departures(np.r_[distance], 0, level)
        return float(pvalue), float(min(severity, 1e6))

    @cached_property
    def _of_distances(self) -> PeriodVariation:
        return PeriodVariation.of(np.c_[self.distances], None, False, False)

    @cached_property
    def bad_columns(self) -> Array:
        """Which columns of which periods were left out, as (periods, columns)."""
        if self.variation is None:
            return np.zeros((len(self.distances), 0), dtype=bool)
        return by_column(~self.variation.is_sound).max(axis=-1)

    @cached_property
    def _are_bad(self) -> Array:
        if self.variation is None:
            return ~self._of_distances.is_sound[:, 0]
        return self.bad_columns.max(axis=1)

    def bad_periods(
        self, labels: Sequence[Any], column_names: Sequence[Hashable]
    ) -> dict[Any, list[Any]]:
        """The label of each period that was left out, with the names of its columns."""
        return {
            labels[i]: [
                column_names[j] for j in np.flatnonzero(self.bad_columns[i]).tolist()
            ]
            for i in np.flatnonzero(self._are_bad).tolist()
        }

    def check_level(self, level: float | None) -> None:
        """Refuse a monitor's level that a rank among the periods cannot reach."""
        count = len(self.distances)
        uses_ranks = (self.variation or self._of_distances).uses_ranks
        if uses_ranks and level is not None and level < 1 / (count + 1):
            raise ValueError(
                f"horizon asks for a p-value of {level:.2g} in each window, and a rank "
                f"among {count} periods reaches only {1 / (count + 1):.2g}. Shorten "
                "the horizon, raise consecutive or significance, or fit again on "
                "eight periods or more."
            )

    @property
    def usual_distance(self) -> float:
        """The largest distance of a sound period."""
        sound = self.distances[~self._are_bad]
        return float(sound.max() if len(sound) else np.median(self.distances))


def warn_of_bad_periods(bad_periods: dict[Any, list[Any]], source: str | None) -> None:
    """Name the periods of `groups` that were left out, with their columns."""
    if not bad_periods or source != BY_GROUPS:
        return
    columns = list(dict.fromkeys(c for names in bad_periods.values() for c in names))
    where = f" in {listed(columns)}" if columns else ""
    # The repr of a date or a pandas Period is code, and hard to read.
    labels = [one if isinstance(one, Real) else str(one) for one in bad_periods]
    warn(
        f"The periods {listed(labels)} of the reference are far from the "
        f"others{where}. The calibration leaves that out, so a batch like them raises "
        "an alarm. See bad_periods_, and drop those rows if they are faulty. If they "
        "are the latest, and the change will stay, fit on the rows since it began."
    )
