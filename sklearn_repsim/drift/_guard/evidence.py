"""Which values of a batch must be broken, and which may be."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._typing import Array
from .cells import CellModel
from .relations import Relations, relations_of

MOST_CHANGED = 10  # columns, beyond which the rows have changed as a whole
_LEVEL = 0.001  # of the test for an excess, over all values of a column
_EXCESS_OF_VALUE, _EXCESS_OF_GAPS = 30, 2  # times the reference's share
_STUCK_SHARE = 0.98
_OTHER_UNITS = 3  # times smaller than any value
_FEWEST_IF_FAMILIAR = 10
_SPOILING_SHARE = 0.05  # of broken values, from which a column is no covariate
_MOST_DETACHED = 3  # columns that are found by their relations alone
_GAP, _NEW = -np.finfo(float).max, -1.0  # stand for missing values and rare levels


class Change(NamedTuple):
    """What a detector has found. Columns are given by position."""

    columns: Collection[int] = ()
    pairs: Sequence[Sequence[int]] = ()
    clocks: Collection[int] = ()
    ignored: Collection[int] = ()  # clocks that the model does not read
    is_unlocated: bool = False  # drift that no column is blamed for


class Damage(NamedTuple):
    """For some columns, each row's chance that its value there says nothing."""

    least: dict[int, Array]
    most: dict[int, Array]
    is_certain: bool = False  # that one column has its `most`, if not which


class Values(NamedTuple):
    """For each row, what the column alone says of its value."""

    impossible: Array  # the chance that a fault has made it
    is_familiar: Array  # although the reference has it too
    is_outside: Array  # of the reference's range


def find_damage(
    model: CellModel,
    reference: Array,
    periods: Array | None,
    batch: Array,
    change: Change,
) -> Damage:
    """Rule readings out, by impossible values and by the relations of the columns."""
    cells, columns = model.cells_of(batch), range(batch.shape[1])
    nothing = np.zeros(len(batch), bool)
    values = {j: Values(1.0 * nothing, nothing, nothing) for j in columns}
    for j in change.columns:
        values[j] = judge_values(reference[:, j], batch[:, j], model.is_categorical[j])
    is_usable = {j: (x.impossible < 0.5) | x.is_familiar for j, x in values.items()}
    spoiled = [j for j in columns if values[j].impossible.mean() > _SPOILING_SHARE]
    spoiled += change.clocks

    def relations(j: int, *others: int) -> Relations:
        rows = cells if is_usable[j].all() else cells[is_usable[j]]
        return relations_of(model, j, [*spoiled, *others], rows, periods)

    # A broken column also spoils the relations of its partners, so take the worst
    # out, and look again. Of two that have only each other, either may be at fault.
    found = {j: relations(j) for j in columns if j not in change.clocks}
    detached: dict[int, Relations] = {}
    rivals: list[int] = []
    for _ in range(_MOST_DETACHED):
        suspects = [j for j in found if j not in detached and found[j].kept.is_lost]
        if not suspects:
            break
        first, *rest = sorted(suspects, key=lambda j: found[j].kept.bound(1))
        culprits = [first]
        if rest and not relations(first, rest[0]).kept.is_lost:
            if relations(rest[0], first).kept.is_lost:
                culprits = [rest[0]]
            elif found[rest[0]].kept.value < found[first].kept.value + 0.25:
                culprits = [first, rest[0]]
                rivals += culprits
        detached |= {j: found[j] for j in culprits}
        spoiled += culprits
        found = {j: detached.get(j) or relations(j) for j in found}

    paired = {j for pair in change.pairs if not {*pair} & {*spoiled} for j in pair}
    # In an embedding, the many columns that move together vouch for the few in doubt.
    followed = [found[j].followed.value for j in change.columns if j in found]
    is_embedding = len(followed) > MOST_CHANGED and not model.is_categorical.any()
    is_joint = is_embedding and np.median(followed) > 0.5
    damage = Damage({}, {}, bool(rivals))
    for j in sorted({*change.columns, *paired, *detached} - {*change.clocks}):
        moved = 0.0
        if j in change.columns and is_usable[j].any():
            moved = _distance(model, j, cells[is_usable[j], j])
            if not is_usable[j].all() and moved < _usual_distance(
                model, j, periods, is_usable[j].sum()
            ):
                moved = 0.0  # the impossible values are all that has changed
        least, most = _broken_shares(found[j], moved, j in detached, j in paired)
        if is_joint and not least and j not in detached:
            most = 0.0
        impossible = values[j].impossible
        if _has_been_followed(found[j]):
            impossible = np.where(values[j].is_familiar, 0, impossible)
        damage.least[j] = np.maximum(impossible, 0 if j in rivals else least)
        damage.most[j] = np.maximum(np.maximum(impossible, most), values[j].is_outside)
    for j in {*change.clocks} - {*change.ignored}:
        damage.least[j], damage.most[j] = np.zeros(len(batch)), np.ones(len(batch))
    return damage


def _broken_shares(
    relations: Relations, moved: float, is_detached: bool, is_paired: bool
) -> tuple[float, float]:
    """The least and the most of a column's rows that are broken, if `moved` have."""
    kept, followed = relations
    holds = kept.bound(-2) > 0.3
    least, most = 0.0, float(is_paired and not holds)
    if is_detached:
        least, most = np.clip([1 - kept.bound(1), 1 - kept.bound(-1)], 0, 1)
    if followed.bound(2) < 0.5:
        least = max(least, moved)
    if moved and not (_has_been_followed(relations) and (holds or kept.bound(1) > 1)):
        # Values that keep their relations may be shifted, but they are not noise.
        most = max(most, min(2 * moved, 1) if holds else 1)
    return least, max(least, most)


def _has_been_followed(relations: Relations) -> bool:
    return relations.followed.value > 0.5 and relations.followed.bound(-2) > 0


def judge_values(reference: Array, batch: Array, is_categorical: bool) -> Values:
    """Impossible are values far outside the range, and ones in great excess."""
    is_outside = is_far = np.zeros(len(batch), bool)
    if not is_categorical and not np.isnan(reference).all():
        low, high = np.nanmin(reference), np.nanmax(reference)
        is_outside = (batch < low) | (batch > high)
        is_far = (batch < low - (high - low)) | (batch > high + (high - low))
        if low > 0:  # smaller units stay within one width
            is_far |= batch < low / _OTHER_UNITS
    keys = np.nan_to_num(np.append(reference, batch), nan=_GAP)
    distinct, codes = np.unique(keys, return_inverse=True)
    if is_categorical:  # new levels are as common as those that were seen once
        seen = np.bincount(codes[: len(reference)], minlength=len(distinct))
        keys = np.where((seen[codes] <= 1) & (keys != _GAP), _NEW, keys)
        distinct, codes = np.unique(keys, return_inverse=True)
    n, own = len(reference), codes[len(reference) :]
    present, own, counts = np.unique(own, return_inverse=True, return_counts=True)
    seen = np.bincount(codes[:n], minlength=len(distinct))[present]
    old, new = (seen + 0.5) / (n + 1), counts / len(batch)

    is_gap = (distinct[present] == _GAP) | is_categorical & (distinct[present] == _NEW)
    chance = stats.binom.sf(counts - 1, len(batch), np.minimum((seen + 2) / n, 1))
    is_excess = new > np.where(is_gap, _EXCESS_OF_GAPS, _EXCESS_OF_VALUE) * old
    is_excess |= (new >= _STUCK_SHARE) & (old < 0.9)
    is_excess &= chance < _LEVEL / len(present)
    is_excess |= is_gap & (seen == 0)
    # Of the rows with such a value, some would have had it anyway.
    impossible = is_excess * np.where(seen, (1 - old / new) / (1 - old), 1).clip(0, 1)
    is_familiar = is_excess & ~is_gap & (seen >= _FEWEST_IF_FAMILIAR)
    return Values(np.maximum(impossible[own], is_far), is_familiar[own], is_outside)


def _distance(model: CellModel, j: int, cells: Array) -> float:
    """The total variation between these cells and the reference's."""
    return float(abs(model.shares(j, cells) - model.shares(j)).sum() / 2)


def _usual_distance(
    model: CellModel, j: int, periods: Array | None, n_rows: int
) -> float:
    """One that chance, or else the reference's periods, seldom exceed."""
    shares, cells = model.shares(j), model.cells[:, j]
    variances = shares * (1 - shares) * (1 / n_rows + 1 / len(cells))
    usual = 0.4 * np.sqrt(variances).sum() + np.sqrt(variances.sum())
    if periods is None:
        return usual
    found = [_distance(model, j, cells[periods == one]) for one in np.unique(periods)]
    return max(usual, np.quantile(found, 0.9))


def changed_columns(
    model: CellModel, reference: Array, periods: Array | None, batch: Array
) -> list[int]:
    """For a detector that names none of the model's columns."""
    cells = model.cells_of(batch)
    return [
        j
        for j, is_categorical in enumerate(model.is_categorical)
        if judge_values(reference[:, j], batch[:, j], is_categorical).impossible.any()
        or _distance(model, j, cells[:, j])
        > 1.5 * _usual_distance(model, j, periods, len(batch))
    ]
