"""The plausible readings of a batch, each as labels that are imputed under it.

If a change is real, the labels follow from the model's outputs as on the reference. If
some values are broken, the labels follow from the row's other values.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ..._data.tables import Table
from ..._typing import Array
from .evidence import (
    MOST_CHANGED,
    Change,
    Damage,
    changed_columns,
    find_damage,
    judge_values,
)
from .imputation import stratified_uniforms
from .imputer import Imputer
from .metric import Metric
from .outputs import Outputs

_LEAST_DOUBT = 0.02  # as a share of the rows, for a reading of its own
_LEAST_MISMATCH = 0.25  # of outputs with the surrogate's, for the same
_CERTAIN = 0.99

Hidden = Mapping[int, Array]  # for some columns, each row's chance of being broken


class Reading(NamedTuple):
    """Arrays of (draws, rows)."""

    targets: Array
    donors: Array  # the row of the reference that stands in, or -1 if none does


class _Uniforms(NamedTuple):
    """For each draw and row, the random numbers of each choice."""

    real: Array  # of the donor under the first reading
    hidden: Array  # whether a value is broken
    source: Array  # of the row that lends sound values
    donor: Array  # of the donor under the second reading
    switch: Array  # whether that one is taken


class Readings:
    """Those of one batch. They share their random numbers, so they differ by cause."""

    def __init__(
        self,
        imputer: Imputer,
        batch: Table,
        outputs: Outputs,
        change: Change,
        rng: np.random.Generator,
        *,
        checks_outputs: bool = False,
        segments: tuple[Array, Array] | None = None,
    ) -> None:
        self.imputer, self.outputs, self._segments = imputer, outputs, segments
        changed = imputer.read if change.is_unlocated else change.columns
        self._reference, self._values = imputer.values_with(batch, changed)
        self._batch, self._change = batch, change
        self._cells = imputer.cells.cells_of(self._values)
        self._uniforms = _Uniforms(
            *(stratified_uniforms(len(outputs), rng) for _ in _Uniforms._fields)
        )
        self.damage, self._real_changes = self._find_damage(batch, change)
        least, most = self.damage.least, self.damage.most
        self._culprits = [j for j in least if least[j].max() > _CERTAIN]
        is_wide = batch.width > len(imputer.read) and most and not self._culprits
        is_diffuse = len(most) > MOST_CHANGED or is_wide

        doubtful = [j for j in most if (most[j] - least[j]).mean() > _LEAST_DOUBT]
        self.doubtful = [] if is_diffuse else doubtful
        self._brightest = self._darkest = self._reading(least)
        if any((most[j] > least[j]).any() for j in most):
            self._darkest = self._reading(most)
        self.plausible = [] if self.damage.is_certain else [self._brightest]
        if len(self.doubtful) > 1:
            self.plausible += [self._reading(least | {j: most[j]}) for j in doubtful]
        if self._darkest is not self._brightest or not self.plausible:
            self.plausible.append(self._darkest)

        self.unfamiliar_share: float | None = None
        is_unexplained = change.is_unlocated and (
            not most or batch.width > len(imputer.read)
        )
        if is_unexplained or is_diffuse or {*most} & {*imputer.texts}:
            self._add_guesses()
        if checks_outputs and batch.width:
            self._add_doubt_of_outputs()

    def _add_guesses(self) -> None:
        """A reading in which the unfamiliar rows get the labels of random ones."""
        imputer, is_unlike = self.imputer, np.ones(len(self.outputs), bool)
        if self._batch.width:  # or else any row may be
            is_unlike = imputer.novelty.unlike(
                self._batch, imputer.strata(self.outputs)
            )
            self.unfamiliar_share = float(is_unlike.mean())
        if is_unlike.any():
            known = imputer.held_out.targets
            guesses = known[(self._uniforms.donor * len(known)).astype(np.intp)]
            targets = np.where(is_unlike, guesses, self._darkest.targets)
            self.plausible.append(self._darkest._replace(targets=targets))

    def _add_doubt_of_outputs(self) -> None:
        """A reading for a log whose outputs do not follow from its rows."""
        reading = self._reading(self.damage.most, is_suspect=True)
        is_switched = (reading.donors >= 0) & (self._darkest.donors < 0)
        if is_switched.mean() > _LEAST_MISMATCH:
            self.plausible.append(reading)

    @property
    def draws(self) -> Array:
        """The imputed targets of all plausible readings, as (draws, rows)."""
        return np.vstack([one.targets for one in self.plausible])

    def scores(self, metric: Metric, rows: Array | slice = slice(None)) -> list[float]:
        """The score of some rows under each plausible reading."""
        outputs = self.outputs.take(rows)
        return [metric.pooled(outputs, one.targets[:, rows]) for one in self.plausible]

    def costs(self, metric: Metric) -> dict[int, float]:
        """Each changed column's part in the fall of the score."""
        least, most = self.damage.least, self.damage.most
        listed = self._culprits if len(most) > MOST_CHANGED else list(most)
        if not 0 < len(listed) <= MOST_CHANGED:
            return {}
        costs = dict.fromkeys(listed, 0.0)
        ends = [(most, self._darkest)]
        if self._brightest is not self._darkest and not self.damage.is_certain:
            ends.append((least, self._brightest))
        for hidden, reading in ends:
            if (reading.donors < 0).all():
                continue
            fall = self._mended_score(metric, reading)
            fall -= metric.pooled(self.outputs, reading.targets)
            hidden = {j: hidden[j] for j in listed if hidden[j].any()}
            for j, part in zip(hidden, self._parts(hidden), strict=True):
                costs[j] += part * fall / len(ends)
        for j in {*listed} & {*self._real_changes}:
            if (sound := 1 - (least[j] + most[j]).mean() / 2) > 0.1:
                rows = least[j] < 0.5
                costs[j] += sound * self._cost_of_new_mix(metric, j, rows)
        return {
            j: float(np.nan_to_num(cost))
            for j, cost in costs.items()
            if cost > 0 or j not in self._change.clocks
        }

    def _find_damage(self, batch: Table, change: Change) -> tuple[Damage, list[int]]:
        """By the positions of all columns, and those read whose shares have moved."""
        imputer, read = self.imputer, self.imputer.read
        periods = imputer.held_out.periods
        arguments = imputer.cells, self._reference, periods, self._values
        if change.is_unlocated:
            found = [read[k] for k in changed_columns(*arguments)]
            change = change._replace(columns=found or imputer.texts)

        def among_read(columns: Collection[int]) -> list[int]:
            return [read.index(j) for j in columns if j in read]

        pairs = list(map(among_read, change.pairs))
        clocks = among_read(change.clocks), among_read(change.ignored)
        columns = [j for j in change.columns if j not in change.ignored]
        own = Change(among_read(columns), pairs, *clocks)
        least, most, is_certain = find_damage(*arguments, own)
        # The columns that are not read may be broken as far as those that are.
        doubt = np.mean([most[k].mean() for k in own.columns] or [1.0])
        least, most = ({read[k]: x for k, x in one.items()} for one in (least, most))
        unread = sorted({*change.columns} - {*read})
        ours, theirs = imputer.coded(batch, unread)
        for k, j in enumerate(unread):
            is_level = j in imputer.table.levels
            least[j] = judge_values(ours[:, k], theirs[:, k], is_level).impossible
            most[j] = np.maximum(least[j], doubt)
        return Damage(least, most, is_certain), [read[k] for k in own.columns]

    def _reading(self, hidden: Hidden, is_suspect: bool = False) -> Reading:
        """With `is_suspect`, outputs are not trusted even where no value is hidden."""
        imputer, uniforms = self.imputer, self._uniforms
        visible = [
            k
            for k, j in enumerate(imputer.read)
            if np.mean(hidden.get(j, 0)) < 0.05 and j not in self._change.clocks
        ]
        weights = None
        if self._segments is None:
            weights = imputer.cells.density_ratio(visible, self._cells)
        real = imputer.donors.impute(
            self.outputs, uniforms.real, weights, self._segments
        )
        donors = np.full(real.shape, -1)
        is_hit = uniforms.hidden < np.max(
            [np.zeros(len(self.outputs)), *hidden.values()], 0
        )
        is_hit |= is_suspect
        if not is_hit.any():
            return Reading(real, donors)

        predicted, rows = self._mended_outputs(hidden, is_hit), is_hit.nonzero()[1]
        share = imputer.surrogate.unexplained_share(
            imputer.components(self.outputs)[rows],
            predicted,
            len(np.unique(rows)),
            self._unread_share(
                {j: x.mean() / is_hit.mean() for j, x in hidden.items()}
            ),
        )
        drawn = imputer.surrogate.donors(predicted, uniforms.donor[is_hit])
        donors[is_hit] = np.where(uniforms.switch[is_hit] < share, drawn, -1)
        targets = np.where(donors < 0, real, imputer.held_out.targets[donors])
        return Reading(targets, donors)

    def _unread_share(self, shares: Mapping[int, float]) -> float:
        """How much is broken of what the surrogate cannot learn from the columns."""
        imputer, width = self.imputer, self.imputer.table.width
        unread = {*imputer.texts, *({*range(width)} - {*imputer.read})}
        of_unread = sum(shares.get(j, 0) for j in unread) / max(len(unread), 1)
        # If most columns are broken, so is whatever it has missed in them.
        of_all = sum(shares.values()) / width
        return min(max(of_unread, 2 * of_all - 1), 1)

    def _mended_outputs(self, hidden: Hidden, is_hit: Array) -> Array:
        """The surrogate's for these draws, with sound values for the hidden ones."""
        imputer, (draws, rows) = self.imputer, is_hit.nonzero()
        chances = {k: hidden[j] for k, j in enumerate(imputer.read) if j in hidden}
        columns, values = [k for k in chances if chances[k].any()], self._values[rows]
        if columns:
            own, back = np.unique(rows, return_inverse=True)
            sources = imputer.surrogate.sound_values(
                columns, self._cells[own], self._uniforms.source[:, own]
            )[draws, back]
        for k in columns:
            is_hidden = self._uniforms.hidden[is_hit] < chances[k][rows]
            values[is_hidden, k] = imputer.values[sources[is_hidden], k]
            # "PAID " was "Paid". The outputs then show whether the model reads it so.
            known = imputer.respelled(self._batch, imputer.read[k])[rows]
            values[:, k] = np.where(known < 0, values[:, k], known)
        return imputer.surrogate.predict(values)

    def _mended_score(self, metric: Metric, reading: Reading) -> float:
        """If each row with a donor had the donor's output too."""
        both = self.outputs, self.imputer.held_out.outputs
        outputs = Outputs.concatenate([one.with_only(metric.methods) for one in both])
        n = len(self.outputs)
        rows = np.where(reading.donors < 0, np.arange(n), n + reading.donors)
        return metric.score(outputs.take(rows.ravel()), reading.targets.ravel())

    def _parts(self, hidden: Hidden) -> Array:
        """Shares that add up to 1, by how far each column moves the outputs."""
        if len(hidden) < 2:
            return np.ones(len(hidden))
        imputer, effects, leverages = self.imputer, [], []
        as_given, unseen = (
            imputer.surrogate.predict(self._values),
            imputer.surrogate.error,
        )
        for j, chances in hidden.items():
            is_hit, effect, reach = self._uniforms.hidden < chances, 0.0, 1.0
            if j not in imputer.read or j in imputer.texts:
                effect = unseen * chances.mean()
            elif is_hit.any():
                mended = self._mended_outputs({j: chances}, is_hit)
                gaps = mended - as_given[is_hit.nonzero()[1]]
                effect, k = (gaps**2).sum() / is_hit.size, imputer.read.index(j)
                if not imputer.cells.is_categorical[k]:
                    reach = _reach(imputer.values[:, k], self._values[:, k])
            effects.append(effect + 1e-300)
            leverages.append(
                effects[-1] + (effect + unseen * chances.mean()) * (reach - 1)
            )
        # Trees stop at the reference's range. A model that goes on does so where the
        # values are furthest out.
        beyond = ((imputer.components(self.outputs) - as_given) ** 2).sum(axis=1).mean()
        beyond = max(beyond - unseen, 0)
        parts = effects + beyond * (np.array(leverages) / sum(leverages))
        return parts / parts.sum()

    def _cost_of_new_mix(self, metric: Metric, j: int, rows: Array) -> float:
        """With the labels following the column, whose rows are more or less common."""
        cells, held_out = self.imputer.cells, self.imputer.held_out
        k = self.imputer.read.index(j)
        own = cells.cells[:, k]
        ends = np.cumsum(
            cells.shares(k, self._cells[rows, k])[own] / cells.shares(k)[own]
        )
        if not ends[-1]:
            return 0.0
        steps = (np.arange(2 * len(own)) + 0.5) / (2 * len(own))
        drawn = ends.searchsorted(steps * ends[-1])
        outputs = held_out.outputs.with_only(metric.methods)
        before = metric.score(outputs, held_out.targets)
        return before - metric.score(outputs.take(drawn), held_out.targets[drawn])


def _reach(reference: Array, batch: Array) -> float:
    """The batch's mean square in the reference's standard units, at least 1."""
    reference, batch = (x[~np.isnan(x)].clip(-1e30, 1e30) for x in (reference, batch))
    if not (len(reference) and len(batch) and reference.var()):
        return 1.0
    return max(np.mean((batch - reference.mean()) ** 2) / reference.var(), 1.0)
