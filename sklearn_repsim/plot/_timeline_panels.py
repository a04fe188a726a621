"""The panels of a timeline: score, severity, distance, and a heatmap of the columns."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, NullLocator

from .._typing import Array
from ._canvas import COLOURS, GREY, MARKERS, as_label, as_labels
from ._timeline import Timeline

Legend = dict[str, Any]  # the artist of each label

_BAND = {"color": GREY, "alpha": 0.18, "linewidth": 0, "zorder": 0}
_LIMIT = {"color": "k", "linestyle": "--", "linewidth": 1, "zorder": 1}
_HEATMAP_COLOURS = colormaps["Blues"].with_extremes(bad="#E4E4E4")
_SCORE_RANGE = 20  # in tolerances, or in widths of the narrowest interval
_MOST_VECTOR_MARKS = 300  # beyond which a vector file holds the marks as one image


def panel_heights(timeline: Timeline, panels: Sequence[str]) -> list[float]:
    """A height in inches for each panel."""
    n_rows = min(len(timeline.column_names), timeline.max_columns)
    heights = {"score": 2.1, "severity": 1.8, "distance": 2.0}
    heights["columns"] = 0.6 + 0.2 * n_rows
    return [max(heights[name], 3.0 * (len(panels) == 1)) for name in panels]


def draw_panels(
    axes: dict[str, Any], timeline: Timeline, *, is_narrow: bool = False
) -> tuple[Any, dict[str, Legend]]:
    """Draw each named panel. Returns the line of distances, and each one's legend."""
    line, legends = None, {}
    for name, ax in axes.items():
        ax.xaxis.update_units(timeline.x)
        if name == "score":
            legends[name] = _draw_score(ax, timeline)
        elif name == "severity":
            legends[name] = _draw_severity(ax, timeline)
        elif name == "distance":
            line, legends[name] = _draw_distance(ax, timeline)
        else:
            _draw_heatmap(ax, timeline, is_narrow)
        order, edges = _cells(ax, timeline)
        for i in np.flatnonzero(
            np.diff(timeline.numbers("reference")[order], prepend=np.nan) > 0
        ):
            change = ax.axvline(edges[i], color="k", linestyle=":", linewidth=1)
            legends.get(name, {})["new reference"] = change
        if timeline.x.dtype.kind == "M":
            locator = AutoDateLocator(minticks=3, maxticks=6 if is_narrow else 10)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        elif timeline.x.dtype.kind == "i":
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    list(axes.values())[-1].set_xlabel(timeline.axis_name)
    return line, legends


def without_repeats(legends: dict[str, Legend], first: str) -> dict[str, Legend]:
    """The legends, with each label that others share kept only in that of `first`."""
    shared = legends.get(first, {})
    return {
        name: {
            label: artist
            for label, artist in legend.items()
            if name == first or label not in shared
        }
        for name, legend in legends.items()
    }


def _draw_score(ax: Any, timeline: Timeline) -> Legend:
    x, score, legend = timeline.x, timeline.numbers("score"), {}
    blue = COLOURS[1]
    style: dict[str, Any]
    [legend["estimated"]] = ax.plot(x, score, ".-", color=blue, linewidth=1.2)
    if timeline.has("score_low"):
        low, high = timeline.numbers("score_low"), timeline.numbers("score_high")
        legend["its interval"] = _band(
            ax, timeline, low, high, **_BAND | {"color": blue}
        )
    for label, name, style in (
        ("on the reference", "reference_score", {"color": GREY, "linewidth": 1}),
        ("tolerated fall", "least_score", _LIMIT),
    ):
        if timeline.has(name):
            edges, levels = _as_steps(ax, timeline, timeline.numbers(name))
            [legend[label]] = ax.plot(edges, levels, **style)
    realised, floor = timeline.numbers("realized_score"), _lowest_score_shown(timeline)
    verdicts, orange = timeline.verdicts("estimated_verdict"), {"color": COLOURS[0]}
    is_harmful, hollow = verdicts == "harmful", {"color": "w", "ec": COLOURS[0]}
    for label, style in (
        ("harmful", orange | {"marker": "v"}),
        ("unclear", hollow | {"marker": "D"}),
    ):
        is_chosen = (verdicts == label) & (score >= floor)
        is_by_other = ~np.isin(timeline.deciding_scores, ["", timeline.score_name])
        legend |= _mark(ax, label, x, score, is_chosen & ~is_by_other, **style)
        label, style = f"{label} by another score", style | {"alpha": 0.45}
        legend |= _mark(ax, label, x, score, is_chosen & is_by_other, **style)
    on_axis = orange | {"transform": ax.get_xaxis_transform(), "s": 80}
    for label, is_chosen, marker in (
        ("model fails", is_harmful & np.isnan(score), "X"),
        ("below the scale", np.fmin(score, realised) < floor, r"$\downarrow$"),
    ):
        at_bottom = np.zeros(len(x))
        legend |= _mark(ax, label, x, at_bottom, is_chosen, marker=marker, **on_axis)
    is_shown, is_confirmed = realised >= floor, timeline.flags("harmful")
    for label, is_chosen, style in (
        ("realised", ~is_confirmed, {"color": "k", "marker": "+"}),
        ("realised, harmful", is_confirmed, orange | {"marker": "P", "zorder": 4}),
    ):
        legend |= _mark(ax, label, x, realised, is_shown & is_chosen, **style)
    if timeline.has("realized_low"):
        low, high = timeline.numbers("realized_low"), timeline.numbers("realized_high")
        is_partial = ~np.isnan(low)
        legend["from some labels"] = ax.vlines(
            x[is_partial], low[is_partial], high[is_partial], color="k", linewidth=1
        )
    if ax.dataLim.ymin < floor:
        ax.set_ylim(floor, ax.dataLim.ymax + 0.05 * (ax.dataLim.ymax - floor))
    ax.set_ylabel(as_label(timeline.score_name, 26))
    return legend


def _lowest_score_shown(timeline: Timeline) -> float:
    """A limit, since one gross fault in a score such as R² would flatten the rest."""
    score, reference = timeline.numbers("score"), timeline.numbers("reference_score")
    widths = timeline.numbers("score_high") - timeline.numbers("score_low")
    if np.isnan(widths).all() or not timeline.has("least_score"):
        return -np.inf
    tolerance = np.nanmax(reference - timeline.numbers("least_score"))
    floor = np.nanmin(reference) - _SCORE_RANGE * max(tolerance, np.nanmin(widths))
    return floor if np.nanmedian(score) > floor else -np.inf


def _draw_severity(ax: Any, timeline: Timeline) -> Legend:
    severity = timeline.numbers("severity")
    top = 1.4 * max(1.5, np.max(severity, initial=0, where=np.isfinite(severity)))
    severity = severity.clip(max=top)
    # Linear up to the threshold and logarithmic above, so that one gross fault does
    # not press the threshold onto the floor.
    ax.set_yscale("symlog", linthresh=1, linscale=max(0.4, np.log10(top) / 2))
    ax.plot(timeline.x, severity, color=GREY, linewidth=1, zorder=1)
    legend = {"threshold of drift": ax.axhline(1, **_LIMIT)}
    if timeline.has("usual_distance"):  # and so a calibration on periods
        legend["usual variation"] = ax.axhspan(0, 1, **_BAND)
    legend |= _mark_verdicts(ax, timeline, severity)
    steps = (1, 2, 5) if top < 30 else (1,)
    ticks = [step * 10**power for power in range(9) for step in steps]
    ticks = [0, *(tick for tick in ticks if tick <= top)]
    ax.set_yticks(ticks, list(map(str, ticks)))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set(ylabel="severity", ylim=(0, top))
    return legend


def _draw_distance(ax: Any, timeline: Timeline) -> tuple[Any, Legend]:
    distance = timeline.numbers("distance")
    [line] = ax.plot(timeline.x, distance, color=GREY, linewidth=1, zorder=1)
    legend = _mark_verdicts(ax, timeline, distance)
    if timeline.has("usual_distance"):
        usual = timeline.numbers("usual_distance")
        legend["usual distance"] = _band(ax, timeline, 0 * usual, usual, **_BAND)
    ax.set(ylabel="distance", ylim=(0, None))
    return line, legend


def _mark_verdicts(ax: Any, timeline: Timeline, y: Array) -> Legend:
    """Mark each period by its verdict and its cause, and shade a monitor's alarms."""
    x, status, causes = timeline.x, timeline.status, _causes(timeline)
    legend = _mark(ax, "no drift", x, y, status == "no drift", color="w", ec=GREY)
    for i, (cause, _) in enumerate(Counter(filter(None, causes)).most_common()):
        style = {"color": COLOURS[i], "marker": MARKERS[i]}
        legend |= _mark(ax, cause, x, y, np.array(causes) == cause, **style)
    floor, is_untested = np.zeros(len(x)), status == "not tested"
    legend |= _mark(ax, "not tested", x, floor, is_untested, color=GREY, marker="x")
    if (is_alarm := timeline.flags("alarm")).any():
        height = np.where(is_alarm, 1, np.nan)
        shade = _BAND | {"color": COLOURS[0], "transform": ax.get_xaxis_transform()}
        legend["alarm"] = _band(ax, timeline, 0 * height, height, **shade)
    return legend


def _mark(
    ax: Any, label: str, x: Array, y: Array, is_chosen: Array, **style: Any
) -> Legend:
    if not is_chosen.any():
        return {}
    style = {"s": 30 if len(x) < 80 else 12, "clip_on": False, "zorder": 3} | style
    is_long = len(x) > _MOST_VECTOR_MARKS
    marks = ax.scatter(x[is_chosen], y[is_chosen], rasterized=is_long, **style)
    return {label: marks}


def _causes(timeline: Timeline) -> list[str]:
    """A legend entry for each row with drift, and "" for the others."""
    causes = []
    for status, columns, pairs in zip(
        timeline.status, timeline.blamed_columns, timeline.blamed_pairs, strict=True
    ):
        names = columns[:1] or (pairs[0] if pairs else [])
        cause = " × ".join(names) or "no single column"
        causes.append(cause if status == "drift" else "")
    counts = Counter(filter(None, causes))
    n_named = len(COLOURS) if len(counts) <= len(COLOURS) else len(COLOURS) - 1
    named = [cause for cause, _ in counts.most_common(n_named)]
    labels = dict(zip(named, as_labels(named, 26), strict=True))
    return [cause and f"drift: {labels.get(cause, 'others')}" for cause in causes]


def _draw_heatmap(ax: Any, timeline: Timeline, is_narrow: bool) -> None:
    names, distances, is_blamed = timeline.heatmap()
    order, edges = _cells(ax, timeline)
    mesh = ax.pcolormesh(
        edges,
        np.arange(len(names) + 1) - 0.5,
        distances[:, order],
        cmap=_HEATMAP_COLOURS,
        vmin=0,
        vmax=max(0.1, np.nanmax(distances, initial=0)),
        rasterized=True,
    )
    rows, cells = np.nonzero(is_blamed[:, order])
    ax.scatter(
        (edges[cells] + edges[cells + 1]) / 2,
        rows,
        np.clip((300 if is_narrow else 900) / len(order), 2, 16),
        color=COLOURS[0],
        edgecolor="w",
        linewidth=0.4,
        rasterized=len(rows) > _MOST_VECTOR_MARKS,
    )
    labels = as_labels(names, 14 if is_narrow else 24)
    ax.set_yticks(range(len(names)), labels, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    n_columns = len(timeline.column_names)
    which = "each column" if len(names) == n_columns else f"{len(names)} of {n_columns}"
    ax.set_title(f"distance of {which} (dot: blamed)", loc="left", fontsize="small")
    scale = ax.inset_axes([1.02, 0, 0.03 if is_narrow else 0.02, 1])
    ax.figure.colorbar(mesh, cax=scale).ax.tick_params(labelsize="small")


def _cells(ax: Any, timeline: Timeline) -> tuple[Array, Array]:
    """The rows from left to right, and the edges of a cell around each.

    Windows with the same time share its cell in equal parts.
    """
    x = np.asarray(ax.convert_xunits(timeline.x), dtype=float)
    distinct, counts = np.unique(x, return_counts=True)
    half_width = np.median(np.diff(distinct)) / 2 if len(distinct) > 1 else 0.5
    midpoints = (distinct[:-1] + distinct[1:]) / 2
    edges = [distinct[0] - half_width, *midpoints, distinct[-1] + half_width]
    rows_before = np.append(0, np.cumsum(counts))
    order = np.argsort(x, kind="stable")
    return order, np.interp(np.arange(len(x) + 1), rows_before, edges)


def _as_steps(ax: Any, timeline: Timeline, values: Array) -> tuple[Array, Array]:
    """Points that hold each value across its cell, so that a lone one shows too."""
    order, edges = _cells(ax, timeline)
    return edges.repeat(2)[1:-1], values[order].repeat(2)


def _band(ax: Any, timeline: Timeline, low: Array, high: Array, **style: Any) -> Any:
    x, low = _as_steps(ax, timeline, low)
    _, high = _as_steps(ax, timeline, high)
    is_long = len(timeline.x) > _MOST_VECTOR_MARKS
    return ax.fill_between(x, low, high, rasterized=is_long, **style)
