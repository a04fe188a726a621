"""The evidence that a numeric column has changed, from the ranks of its values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Array
from .._comparison import descriptions
from .._comparison.variables import Ranks
from .evidence import (
    ColumnEvidence,
    Statistic,
    chi2_log_bayes_factor,
    feature_chunks,
    hypergeometric_deviance,
    log_mean_exp,
    mixture,
    poisson_deviance,
)
from .rank_cells import N_SMOOTH, CellColumn, RankCells, cut_into_cells
from .relabellings import Relabellings


@dataclass(frozen=True, eq=False)
class SmoothStatistic(Statistic):
    """A Neyman smooth test, on some of `RankCells.smooth_functions`."""

    functions: range


@dataclass(frozen=True, eq=False)
class CountStatistic(Statistic):
    """Fisher's exact test on each of some sets of cells, given as boolean rows."""

    sets: Callable[[RankCells], Array]


# The weights are priors, set by judgement of how often each fault occurs. They are
# explained in doc/default_test.md.
NUMBER_STATISTICS: tuple[SmoothStatistic | CountStatistic, ...] = (
    LOCATION := SmoothStatistic(
        descriptions.LOCATION, 0.45, "the values have moved up or down", range(1)
    ),
    SPREAD := SmoothStatistic(
        descriptions.SPREAD,
        0.17,
        "the values lie closer together or further apart",
        range(1, 2),
    ),
    SHAPE := SmoothStatistic(
        descriptions.SHAPE,
        0.06,
        "the distribution has another shape",
        range(2, N_SMOOTH),
    ),
    TAILS := CountStatistic(
        descriptions.TAILS,
        0.14,
        "more or fewer values are extreme",
        RankCells.tail_sets,
    ),
    REPEATS := CountStatistic(
        descriptions.REPEATS,
        0.06,
        "the feed sticks, rounds or imputes",
        RankCells.repeated_sets,
    ),
    MISSING := CountStatistic(
        descriptions.MISSING,
        0.12,
        "more or fewer values are missing",
        RankCells.missing_set,
    ),
)


_COUNTED = [one for one in NUMBER_STATISTICS if isinstance(one, CountStatistic)]


class NumberColumns:
    """Columns of numbers, with the features of all their cells in one table.

    A cell has its smooth functions, and then each statistic's sets. Empty sets without
    weight make those of all columns as many.
    """

    def __init__(self, columns: Sequence[CellColumn]) -> None:
        distinct = list(dict.fromkeys(column.cells for column in columns))
        sets = {one: list(map(one.sets, distinct)) for one in _COUNTED}
        self._set_rows, n_sets = {}, 0
        for one in _COUNTED:
            most = max(map(len, sets[one]))
            self._set_rows[one], n_sets = slice(n_sets, n_sets + most), n_sets + most

        sizes = np.concatenate([cells.sizes for cells in distinct])
        starts = np.cumsum([0, *(len(cells.sizes) for cells in distinct)])
        self._table = np.zeros((len(sizes), N_SMOOTH + n_sets), dtype=np.float32)
        smooth, members = self._table[:, :N_SMOOTH], self._table[:, N_SMOOTH:]
        weights = np.zeros((len(distinct), n_sets))
        for k, cells in enumerate(distinct):
            own = slice(starts[k], starts[k + 1])
            smooth[own] = cells.smooth_functions().T
            for one, rows in self._set_rows.items():
                used = slice(rows.start, rows.start + len(sets[one][k]))
                members[own, used] = sets[one][k].T
                weights[k, used] = 1 / len(sets[one][k])

        position = {cells: k for k, cells in enumerate(distinct)}
        shared = [position[column.cells] for column in columns]

        def totals(features: Array) -> Array:
            return np.add.reduceat(features * sizes[:, np.newaxis], starts[:-1])[shared]

        self._n_rows = int(distinct[0].sizes.sum())
        self._codes = np.array([column.codes for column in columns]).T
        self._starts, self._weights = starts[shared], weights[shared]
        self._set_sizes = totals(members)
        # A function that a few rows dominate has a long tail on their side.
        fourth_powers = np.square(smooth * smooth)
        sides = [totals(fourth_powers * (sign * smooth > 0)) for sign in (1, -1)]
        self._excess = np.sqrt(np.maximum(np.array(sides) - 1.5 / self._n_rows, 0))

    @classmethod
    def of_values(cls, values: Sequence[Array]) -> Self:
        """From arrays of numbers, with NaN for missing values."""
        return cls([cut_into_cells(Ranks(one)) for one in values])

    def evidence(self, labels: Relabellings) -> Iterator[ColumnEvidence]:
        """That of each column."""
        labels = labels.among(self._n_rows)
        for chunk in feature_chunks(len(self._starts), labels, self._table.shape[1]):
            yield from self._evidence(chunk, labels)

    def _evidence(self, chunk: slice, labels: Relabellings) -> Iterator[ColumnEvidence]:
        def features(rows: slice) -> Array:
            cells = self._codes[rows, chunk] + self._starts[chunk]
            return self._table.take(cells, axis=0).reshape(len(cells), -1)

        sums = labels.sums(features).reshape(-1, self._table.shape[1], len(labels))
        share = labels.n_marked / labels.n_rows
        spread = (share * (1 - share)) ** 0.5
        jump_sizes = self._excess[:, chunk, :, np.newaxis] * (1 - 2 * share) / spread
        z = sums[:, :N_SMOOTH] / np.float32(spread)
        smooth = poisson_deviance(z, np.where(z > 0, *jump_sizes.astype(np.float32)))
        counted = chi2_log_bayes_factor(
            hypergeometric_deviance(sums[:, N_SMOOTH:], self._set_sizes[chunk], labels)
        )
        parts: dict[Statistic, Array] = {}
        for one in NUMBER_STATISTICS:
            if isinstance(one, CountStatistic):
                rows = self._set_rows[one]
                parts[one] = log_mean_exp(counted[:, rows], self._weights[chunk, rows])
            else:
                total = smooth[:, one.functions.start : one.functions.stop].sum(axis=1)
                parts[one] = chi2_log_bayes_factor(total, len(one.functions))
        joined = mixture(*((one.weight, part) for one, part in parts.items()))
        for k, evidence in enumerate(joined):
            observed = {one.name: float(part[k, 0]) for one, part in parts.items()}
            yield ColumnEvidence(evidence, smooth[k, 0], smooth[k, 1], observed)
