"""The edges of a numeric column's bins, chosen from counts alone.

With k edges there are k + 1 bins, and a value on an edge is in the bin above it.
"""

import numpy as np
from scipy.special import ndtri

from ..._data.tolerance import Tolerance
from ..._typing import Array
from ._engines.in_memory import grouped
from ._engines.queries import ColumnQueries, Tally

MOST_EDGES = 256
LARGEST = float(np.finfo(np.float64).max)

# A bin holds about 1% of the rows, and in the tails a sixth of a normal score.
_BINS_BY_SHARE, _BINS_PER_NORMAL_SCORE = 100, 6
_FEWEST_CROWDED_ROWS = 4
_MOST_ZOOMS, _MOST_RANGES_IN_ZOOM = 6, 8


def propose_edges(groups: Tally) -> Array:
    """Edges that suit a column's `narrow_groups`. Every engine gives the same."""
    _, _, counts, lowest, highest = _finite_in_order(groups)
    if not len(counts):
        return np.empty(0)
    tolerance = Tolerance.of(lowest, np.where(lowest == highest, 1, counts))
    below, above, _ = tolerance.class_bounds(lowest, highest, counts)
    edges = np.unique(np.clip([below, above], -LARGEST, LARGEST))
    in_bins = np.bincount(edges.searchsorted(lowest, "right"), counts, len(edges) + 1)
    return edges[edges_to_keep(edges, in_bins)]


def narrow_groups(column: ColumnQueries, by_period: bool) -> Tally:
    """The numbers in groups of one value or at most 1% of the rows, each with a key.

    A logarithmic grid suits most columns. Where it is crowded, as by a large offset or
    around a repeated value, an even grid is laid over that range, and so on.
    """
    groups = column.by_step(None, by_period)
    for _ in range(_MOST_ZOOMS):
        if not (ranges := _crowded_ranges(_finite_in_order(groups))):
            break
        for low, high in ranges:
            is_outside = (groups.highest < low) | (groups.lowest > high)
            outside = Tally(*(field[is_outside] for field in groups))
            inside = column.by_step((low, high), by_period)
            keys = inside.keys + groups.keys.max() + 1
            groups = Tally.joined([outside, inside._replace(keys=keys)])
    return groups


def _finite_in_order(groups: Tally) -> Tally:
    """Over all periods."""
    pooled = grouped(0 * groups.periods, *groups[1:])
    order = pooled.lowest.argsort()
    return Tally(*(field[order[np.isfinite(pooled.lowest[order])]] for field in pooled))


def _crowded_ranges(groups: Tally) -> list[tuple[float, float]]:
    """The fullest runs of crowded groups. Neighbours share one, to save queries."""
    most = max(groups.counts.sum() / _BINS_BY_SHARE, _FEWEST_CROWDED_ROWS)
    is_crowded = (groups.counts > most) & (groups.lowest < groups.highest)
    if not is_crowded.any():
        return []
    _, _, counts, lowest, highest = (field[is_crowded] for field in groups)
    widths = highest - lowest
    with np.errstate(over="ignore"):
        is_apart = lowest[1:] - highest[:-1] > 8 * np.minimum(widths[1:], widths[:-1])
    runs = np.split(np.arange(len(counts)), np.flatnonzero(is_apart) + 1)
    runs.sort(key=lambda run: -counts[run].sum())
    return [
        (float(lowest[run[0]]), float(highest[run[-1]]))
        for run in runs[:_MOST_RANGES_IN_ZOOM]
    ]


def edges_to_keep(edges: Array, counts: Array) -> Array:
    """The positions of at most `MOST_EDGES`, which leave no bin needlessly full.

    A value that fills a bin keeps one to itself. A wide gap stays an empty bin, in
    which a later chunk of the reference can still get bins of its own.
    """
    useful = np.flatnonzero((counts[:-1] > 0) | (counts[1:] > 0))
    if not len(useful):
        return useful
    n_rows, below = counts.sum(), np.cumsum(counts)[useful]
    scores = ndtri((below + 0.5) / (n_rows + 1))
    ranks = _BINS_BY_SHARE * below / n_rows + _BINS_PER_NORMAL_SCORE * scores
    while len(kept := _thinned(edges[useful] / 4, ranks)) > MOST_EDGES:
        ranks = ranks / 1.2
    return useful[kept]


def _thinned(edges: Array, ranks: Array) -> Array:
    """Merge neighbouring bins, as long as they span at most 1 in rank together."""
    farthest = ranks.searchsorted(ranks + 1, "right") - 1
    gaps = np.flatnonzero(np.diff(ranks) == 0)
    before = np.maximum(ranks.searchsorted(ranks[gaps] - 1, "right") - 1, 0)
    after = np.minimum(ranks.searchsorted(ranks[gaps] + 1), len(ranks) - 1)
    # A gap is wide if it is wider than the bins on its two sides are on average.
    wide = gaps[edges[gaps + 1] - edges[gaps] > (edges[after] - edges[before]) / 3]
    fixed = np.unique([*wide, *(wide + 1), len(edges) - 1])
    kept = [0]
    while (last := kept[-1]) < len(edges) - 1:
        next_fixed = fixed[fixed.searchsorted(last, "right")]
        kept.append(max(last + 1, min(farthest[last], next_fixed)))
    return np.array(kept)
