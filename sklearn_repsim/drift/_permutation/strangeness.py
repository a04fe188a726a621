"""How unlike the reference each row is."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..._compute.slices import even_slices
from ..._data.stacking import stack_tables
from ..._data.tables import Table
from ..._typing import Array
from .._input.features import as_points

MOST_ANCHORS = 5000
_NEIGHBOURS = 5
_ROWS_AT_ONCE = 20_000


def some_rows(table: Table, rng: np.random.Generator) -> Table:
    """All rows, or a random choice of as many as are worth searching."""
    if len(table) <= MOST_ANCHORS:
        return table
    return table.take(rng.choice(len(table), MOST_ANCHORS, replace=False))


def without_later_times(rows: Table, anchors: Table, clocks: Iterable[int]) -> Table:
    """With the anchors' median for a clock that has moved on, which is not strange."""
    values = rows.values.copy()
    for j in set(clocks) - anchors.levels.keys():
        known, times = anchors.values[:, j], values[:, j]
        times[(times > np.nanmax(known)) & np.isfinite(times)] = np.nanmedian(known)
    return replace(rows, values=values)


def strangeness(anchors: Table, rows: Table) -> Array:
    """Each row's mean distance to its nearest anchors."""
    parts = (rows.take(chunk) for chunk in even_slices(len(rows), _ROWS_AT_ONCE))
    return np.concatenate([[], *(_mean_distances(anchors, part) for part in parts)])


def _mean_distances(anchors: Table, rows: Table) -> Array:
    n = len(anchors)
    points = as_points(stack_tables(anchors, rows, "DriftDetector"), n)
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + 1, n), algorithm="brute")
    distances, _ = search.fit(points[:n]).kneighbors(points[n:])
    distances[distances < 1e-4] = 0
    # An anchor that found itself would look more usual than a new row.
    others = np.where(distances[:, :1] == 0, distances[:, 1:], distances[:, :-1])
    return others.mean(axis=1)
