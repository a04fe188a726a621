"""Distance against depth, for two models."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter

from .._arguments import check_choice, check_flag
from .._messages import listed
from .._typing import Array
from ..representation._layers.compare import compare_layers
from ..representation._layers.result import LayerComparison, LayerDistance, layer_labels
from ._canvas import COLOURS, GREY, MARKERS, as_label, as_labels, side_legend

_MOST_TICKS, PANELS_IN_A_ROW = 26, 3
_FARTHEST_CHANCE = 2  # times the largest value, for a linear axis to reach it
_Pair = tuple[str, str]  # a layer's name in each model
# These tag the artists, and all but the first label them in the legend.
_PROFILE, _INTERVAL, _CHANCE, _BLANK = (
    "profile",
    "interval",
    "chance level",
    "undefined",
)


class LayerProfileDisplay:
    """Each layer's distance, with its interval and chance level, in a panel by metric.

    Parameters
    ----------
    result : LayerComparison
        What :func:`~sklearn_repsim.compare_layers` returned.
    name : str, default=None
        The curves' label, for drawing several comparisons on the same axes.

    Attributes
    ----------
    axes_ : dict
        The matplotlib Axes of each metric.
    ax_ : matplotlib Axes
        The first of them.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : dict
        For each metric, a list with the Line2D of the distances. Layers that are named
        "layer:pooling", as by a list of poolings, give a line for each pooling.

    Notes
    -----
    A cross on the axis marks a layer for which the metric is undefined.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import compare_layers
    >>> from sklearn_repsim.plot import LayerProfileDisplay
    >>> pixels = load_digits().data
    >>> before = {shift: pixels[:, :32] for shift in (0, 8, 16)}
    >>> after = {shift: pixels[:, shift : shift + 32] for shift in (0, 8, 16)}
    >>> display = LayerProfileDisplay(compare_layers(before, after)).plot()
    >>> list(display.axes_)
    ['relative GULP', 'debiased CKA', 'row-wise']
    """

    def __init__(self, result: LayerComparison, *, name: Any = None) -> None:
        self.result = result
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        Y: Any,
        *,
        name: Any = None,
        ax: Any = None,
        chance_level: bool = True,
        yscale: str = "linear",
        **kwargs: Any,
    ) -> Self:
        """Compare two models' layers, and plot the result.

        Parameters
        ----------
        estimator : estimator, callable, list, dict or None
            The `metrics` of :func:`~sklearn_repsim.compare_layers`.
        X, Y : dict
            Each model's activations, by layer.
        name : str, default=None
            The curves' label.
        ax, chance_level, yscale
            As in `plot`.
        **kwargs : dict
            Passed to :func:`~sklearn_repsim.compare_layers`.

        Returns
        -------
        display : LayerProfileDisplay
            With the comparison in `result`.
        """
        display = cls(compare_layers(X, Y, estimator, **kwargs), name=name)
        return display.plot(ax, chance_level=chance_level, yscale=yscale)

    def plot(
        self, ax: Any = None, *, chance_level: bool = True, yscale: str = "linear"
    ) -> Self:
        """Draw the profiles.

        Parameters
        ----------
        ax : matplotlib Axes, or a list or dict of them, default=None
            One for all metrics, or one for each. Pass another display's `axes_` to add
            curves to it. None makes a new figure.
        chance_level : bool, default=True
            Draw the distance between unrelated rows, as a dashed line. The axis fits
            the distances, so a level far above them is given in words.
        yscale : {"linear", "log"}, default="linear"
            "log" suits changes of many sizes. It hides a 0.

        Returns
        -------
        display : LayerProfileDisplay
            This display.
        """
        if not isinstance(self.result, LayerComparison):
            raise TypeError(
                "result must be what compare_layers returns, got "
                f"{type(self.result).__name__}. For two dicts of activations, use "
                "LayerProfileDisplay.from_estimator(None, X, Y)."
            )
        check_flag(chance_level, "chance_level")
        check_choice(yscale, "yscale", ["linear", "log"])
        places = _places(self.result.pairs)
        curves: dict[tuple[str, str], list[LayerDistance]] = {}
        for one in self.result.distances:
            curves.setdefault((one.metric, places[one.layer].pooling), []).append(one)
        metrics = list(dict.fromkeys(metric for metric, _ in curves))
        depths = list(dict.fromkeys(place.depth for place in places.values()))
        self.axes_ = _axes_by_metric(ax, metrics, depths)
        panels = list(dict.fromkeys(self.axes_.values()))
        is_shared = len(panels) < len(metrics)

        self.lines_: dict[str, list[Line2D]] = {metric: [] for metric in metrics}
        for (metric, pooling), records in curves.items():
            panel = self.axes_[metric]
            parts = self.name, metric if is_shared else None, pooling or None
            label = ", ".join(as_label(part) for part in parts if part is not None)
            x = _positions(panel, [places[one.layer].depth for one in records])
            self.lines_[metric].append(_draw(panel, x, records, label, chance_level))
            panel.set_title("" if is_shared else as_label(metric, 40), fontsize=11)
        for panel in panels:
            _finish(panel, yscale)
        self.ax_, self.figure_ = panels[0], panels[0].figure
        self.ax_.set_ylabel("distance")
        _add_legend(panels)
        return self


class _Place(NamedTuple):
    depth: _Pair
    pooling: str


def _places(pairs: dict[Hashable, Hashable]) -> dict[Hashable, _Place]:
    """Each layer's label on the axis, and its pooling if layers have several."""
    places = {}
    for name, other in pairs.items():
        layer, _, pooling = str(name).rpartition(":")
        other_layer, _, other_pooling = str(other).rpartition(":")
        if layer and other_layer and pooling == other_pooling:
            places[name] = _Place((layer, other_layer), pooling)
    depths = {place.depth for place in places.values()}
    if len(places) == len(pairs) and 1 < len(depths) < len(places):
        return places
    return {name: _Place((str(name), str(other)), "") for name, other in pairs.items()}


def _axes_by_metric(ax: Any, metrics: list[str], depths: list[_Pair]) -> dict[str, Any]:
    if ax is None:
        n_columns = min(len(metrics), PANELS_IN_A_ROW)
        n_rows = -(-len(metrics) // n_columns)
        width = 7.5 if n_columns == 1 else float(np.clip(0.22 * len(depths), 3.5, 5.5))
        height = 2.9 + 0.05 * max(map(len, _axis_labels(depths)[1]))
        size = width * n_columns, height * n_rows
        figure = plt.figure(figsize=size, layout="constrained")
        ax = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(len(metrics))]
    if isinstance(ax, Axes):
        return dict.fromkeys(metrics, ax)
    axes = [ax.get(m) for m in metrics] if isinstance(ax, dict) else list(np.ravel(ax))
    if len(axes) != len(metrics) or not all(isinstance(one, Axes) for one in axes):
        raise ValueError(
            f"ax must be one matplotlib Axes, or one for each of {listed(metrics)}."
        )
    return dict(zip(metrics, axes, strict=True))


def _axis_labels(depths: list[_Pair]) -> tuple[str, list[str]]:
    title, labels = layer_labels(depths)
    return as_label(title, 40), as_labels(labels, 24)


class _LayerFormatter(Formatter):
    """Ticks that name layers, and keep their places as more curves are added."""

    def __init__(self) -> None:
        self.places: dict[_Pair, int] = {}

    def __call__(self, x: float, pos: int | None = None) -> str:
        _, labels = _axis_labels(list(self.places))
        return labels[round(x)] if 0 <= round(x) < len(labels) else ""


def _positions(ax: Any, depths: list[_Pair]) -> Array:
    """Where the layers are on an axis that may hold those of earlier curves."""
    if not isinstance(ax.xaxis.get_major_formatter(), _LayerFormatter):
        ax.xaxis.set_major_formatter(_LayerFormatter())
    places = ax.xaxis.get_major_formatter().places
    # The same layer of the first model has one place, whatever wraps its partner.
    known = {_key(depth): place for depth, place in places.items()}
    for depth in depths:
        if _key(depth) not in known:
            known[_key(depth)] = places[depth] = len(places)
    return np.array([known[_key(depth)] for depth in depths])


def _key(depth: _Pair) -> str:
    return layer_labels([depth])[1][0]


def _draw(
    ax: Any, x: Array, records: Sequence[LayerDistance], label: str, with_chance: bool
) -> Line2D:
    distance, low, high, chance = np.array(
        [(one.distance, one.low, one.high, one.chance_level) for one in records], float
    ).T
    count = sum(line.get_gid() == _PROFILE for line in ax.lines)
    colour, marker = COLOURS[count % len(COLOURS)], MARKERS[count % len(MARKERS)]
    # A leading "_" would hide the label.
    look: dict[str, Any] = {
        "color": colour,
        "label": label and f" {label}",
        "gid": _PROFILE,
    }
    [line] = ax.plot(x, distance, marker=marker, ms=3.5, **look)
    if (known := ~np.isnan(low)).any():
        look = {"color": colour, "alpha": 0.3, "lw": 6, "gid": _INTERVAL}
        ax.vlines(x[known], low[known], high[known], **look)
    if with_chance and not np.isnan(chance).all():
        look = {"color": colour, "ls": "--", "lw": 1, "marker": "_", "gid": _CHANCE}
        ax.plot(x, chance, **look)
    if len(blanks := x[np.isnan(distance)]):
        look = {"color": colour, "clip_on": False, "gid": _BLANK}
        look |= {"ls": "", "marker": "x", "transform": ax.get_xaxis_transform()}
        ax.add_artist(Line2D(blanks, 0 * blanks, **look))  # which leaves the limits
    return line


def _finish(ax: Any, yscale: str) -> None:
    """Scales and ticks that cover every curve in the panel."""
    title, labels = _axis_labels(list(ax.xaxis.get_major_formatter().places))
    count = len(labels)
    ax.set_xticks(range(0, count, (count - 1) // _MOST_TICKS + 1))
    ax.set(xlim=(-0.5, count - 0.5), xlabel=title)
    if max(map(len, labels)) * count > 30:
        turn = {"rotation": 45 if count <= 14 else 90, "rotation_mode": "anchor"}
        plt.setp(ax.get_xticklabels(), ha="right", va="center", fontsize=9, **turn)
    top = ax.dataLim.y1  # which is -inf without any values
    if yscale == "log" and top > 0:
        ax.set_yscale("log", nonpositive="clip")
        ax.set_ylim(ax.dataLim.minposy / 1.5, 1.5 * top)
    else:
        ax.set_yscale("linear")
        ax.set_ylim(0, _linear_top(ax))
    _name_hidden_chance(ax)
    ax.spines[["top", "right"]].set_visible(False)


def _heights(ax: Any, gid: str) -> Array:
    """The values that a panel's lines or bars of one kind have."""
    lines = [line.get_ydata() for line in ax.lines if line.get_gid() == gid]
    bars = [
        np.array(bar.get_segments())[:, 1, 1]
        for bar in ax.collections
        if bar.get_gid() == gid
    ]
    values = np.concatenate([[], *lines, *bars])
    return values[~np.isnan(values)]


def _linear_top(ax: Any) -> float:
    """Above the distances, and above the chance levels if those are near them."""
    top = np.append(_heights(ax, _PROFILE), _heights(ax, _INTERVAL)).max(initial=0)
    if (level := _heights(ax, _CHANCE).max(initial=top)) <= _FARTHEST_CHANCE * top:
        top = level
    return 1.15 * top if top > 0 else 1


def _name_hidden_chance(ax: Any) -> None:
    """Say where the chance levels lie that the axis does not reach."""
    for text in [text for text in ax.texts if text.get_gid() == _CHANCE]:
        text.remove()
    levels = _heights(ax, _CHANCE)
    if len(hidden := levels[levels > ax.get_ylim()[1]]):
        ends = dict.fromkeys(f"{level:.2g}" for level in (hidden.min(), hidden.max()))
        look = {"color": GREY, "fontsize": 9, "va": "top", "gid": _CHANCE}
        words = f"↑ {_CHANCE} {' to '.join(ends)}"
        ax.text(0.02, 1, words, transform=ax.transAxes, **look)


def _add_legend(panels: list[Any]) -> None:
    """One legend, beside the last panel of the first row."""
    lines = [line for panel in panels for line in panel.lines]
    entries = {
        line.get_label(): line
        for line in lines
        if line.get_gid() == _PROFILE and line.get_label().startswith(" ")
    }
    drawn = {line.get_gid() for line in lines}
    bars = (bar for panel in panels for bar in panel.collections)
    if any(bar.get_gid() == _INTERVAL for bar in bars):
        entries[f" {_INTERVAL}"] = Line2D([], [], color=GREY, alpha=0.4, lw=6)
    if any((_heights(ax, _CHANCE) <= ax.get_ylim()[1]).any() for ax in panels):
        entries[f" {_CHANCE}"] = Line2D([], [], color=GREY, ls="--", lw=1)
    if _BLANK in drawn:
        entries[f" {_BLANK}"] = Line2D([], [], color=GREY, ls="", marker="x")
    if entries:
        beside = panels[:PANELS_IN_A_ROW][-1]
        side_legend(beside, list(entries.values()), list(entries))
