"""What `compare_layers` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import narwhals.stable.v2 as nw

from ..._arguments import check_integer
from ..._compute.selection import largest_positive
from ..._messages import html_row, listed
from ..._state import Stored
from ..._typing import Array
from .arguments import check_known, wrapper_prefix

_NUMBERS = "distance", "low", "high", "chance_level"
_BLANK = "–"


@dataclass(frozen=True)
class LayerDistance(Stored):
    """One metric on one pair of layers, within a :class:`LayerComparison`.

    Attributes
    ----------
    layer : str
        The layer's name in X.
    metric : str
        The metric's name.
    distance : float or None
        As the metric's ``distance`` gives it. None where that is undefined.
    low, high : float or None
        The :func:`confidence_interval`. It is corrected for bias and `distance` is not,
        so with few rows it may lie beside `distance`.
    chance_level : float or None
        The distance between unrelated rows, as in :func:`chance_level`.
    notes : tuple of str
        Why a value is missing, and any warnings about those that are given.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_repsim import CKADistance, compare_layers
    >>> X = load_iris().data
    >>> [found] = compare_layers({"fc": X}, {"fc": 0 * X}, CKADistance()).distances
    >>> found.distance, found.notes
    (None, ('Y is constant: ...',))
    """

    layer: Hashable
    metric: str
    distance: float | None = None
    low: float | None = None
    high: float | None = None
    chance_level: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def at_chance(self) -> bool:
        """Whether the distance is within 5%, or its interval's reach, of chance."""
        if not self.distance or self.chance_level is None:
            return False
        reach = 0 if self.low is None or self.high is None else self.high - self.low
        return self.distance >= self.chance_level - max(
            self.chance_level / 20, reach / 2
        )


@dataclass(frozen=True, eq=False, repr=False)
class LayerComparison(Stored):
    """The result of :func:`compare_layers`. It prints as a table.

    Attributes
    ----------
    distances : tuple of LayerDistance
        One for each layer and metric, in the order of the layers.
    pairs : dict
        For each layer of X that was compared, the layer of Y.
    left_out : dict
        Under "X" and "Y", a list of that model's layers that were not compared.
    confidence_level : float or None
        That of the intervals.
    input_changes : dict
        For each layer, an array with the change of each row: 0 if it stayed, and
        about 1 if it moved by the usual distance of a row from the centre. A constant
        layer has None.
    unit_changes : dict
        The same for each column of Y, relative to the column's spread.
    same_units : dict
        For each layer, whether most units of Y correlate with the unit of X in their
        place. If so, the changes are the direct difference. If not, they are what a
        linear map from X, fitted on the other rows, fails to predict.

    See Also
    --------
    sklearn_repsim.plot.LayerProfileDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import compare_layers
    >>> pixels = load_digits().data
    >>> edited = pixels.copy()
    >>> edited[7] = pixels[0]
    >>> edited[:, 20] *= 2
    >>> result = compare_layers({"in": pixels}, {"in": edited}, confidence_level=None)
    >>> result.most_changed_inputs("in", 1), result.most_changed_units("in", 1)
    (array([7]), array([20]))
    """

    distances: tuple[LayerDistance, ...]
    pairs: dict[Hashable, Hashable]
    left_out: dict[str, list[Hashable]]
    confidence_level: float | None
    input_changes: dict[Hashable, Array | None]
    unit_changes: dict[Hashable, Array | None]
    same_units: dict[Hashable, bool | None]

    def most_changed_inputs(self, layer: Hashable, n: int = 10) -> Array:
        """The rows of a layer that moved most among the others.

        An outlier counts only if it moved, and a scale of the whole layer is no change.
        Where the units are not the same, nor is a rotation, and a move that a linear
        map predicts, as that of a whole class may be, counts for less than its length.

        Parameters
        ----------
        layer : str
            A layer's name in X.
        n : int, default=10
            How many to return at most. Rows that did not change are never returned.

        Returns
        -------
        rows : ndarray of int
            Their positions, from the largest of `input_changes` down.
        """
        return self._largest(self.input_changes, layer, n)

    def most_changed_units(self, layer: Hashable, n: int = 10) -> Array:
        """The columns of a layer of Y that changed most.

        Parameters
        ----------
        layer : str
            A layer's name in X.
        n : int, default=10
            How many to return at most. Units that did not change are never returned.

        Returns
        -------
        columns : ndarray of int
            Their positions in Y, from the largest of `unit_changes` down.
        """
        return self._largest(self.unit_changes, layer, n)

    def _largest(self, by_layer: dict[Any, Any], layer: Hashable, n: int) -> Array:
        check_known(layer, by_layer, "layer", "this comparison")
        check_integer(n, "n", "≥ 1", lambda count: count >= 1)
        if (changes := by_layer[layer]) is None:
            raise ValueError(
                f"Layer {layer!r} is constant in one of the models, so its changes "
                "cannot be ranked. Choose another layer."
            )
        return largest_positive(changes, n)

    def to_frame(self, backend: str = "pandas") -> Any:
        """The table of `distances`.

        Parameters
        ----------
        backend : {"pandas", "polars"}, default="pandas"
            The library of the frame.

        Returns
        -------
        table : DataFrame
            A row for each layer and metric, with `layer`, `metric`, `distance`, `low`,
            `high`, `chance_level` and `note`. Where paired layers differ in name,
            `other_layer` has those of Y.
        """
        layers = [one.layer for one in self.distances]
        table = {"layer": _of_one_type(layers)}
        if any(name != other for name, other in self.pairs.items()):
            table["other_layer"] = _of_one_type([self.pairs[name] for name in layers])
        table["metric"] = [one.metric for one in self.distances]
        for key in _NUMBERS:
            table[key] = [getattr(one, key) for one in self.distances]
        table["note"] = [" ".join(one.notes) for one in self.distances]
        frame = nw.from_dict(table, backend=backend)  # type: ignore[arg-type]
        return frame.with_columns(nw.col(*_NUMBERS).cast(nw.Float64)).to_native()

    def __repr__(self) -> str:
        rows, remarks = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines + remarks)

    def _repr_html_(self) -> str:
        (header, *rows), remarks = self._table()
        style = "text-align: left"
        body = html_row("th", header, style)
        body += "".join(html_row("td", row, style) for row in rows)
        below = "".join(f"<p>{escape(remark)}</p>" for remark in remarks)
        return f"<div><table>{body}</table>{below}</div>"

    def _table(self) -> tuple[list[list[str]], list[str]]:
        """A header and a row for each layer, and the lines that go below them."""
        metrics = dict.fromkeys(one.metric for one in self.distances)
        title, labels = layer_labels(list(self.pairs.items()))
        rows = {name: [label] for name, label in zip(self.pairs, labels, strict=True)}
        footnotes: dict[str, int] = {}
        for one in self.distances:
            marks = [
                footnotes.setdefault(first_sentence(note), len(footnotes) + 1)
                for note in one.notes
            ]
            rows[one.layer].append(" ".join([_cell(one), *(f"({m})" for m in marks)]))
        remarks = [f"({mark}) {text}" for text, mark in footnotes.items()]
        if any(one.at_chance for one in self.distances):
            remarks.insert(0, "At chance: about as far apart as with shuffled rows.")
        if any(one.low is not None for one in self.distances):
            level = f"{100 * (self.confidence_level or 0):g}%"
            remark = f"In brackets are {level} intervals."
            if any(map(_is_beside_its_interval, self.distances)):
                remark += " They correct the distances' bias, so some lie beside them."
            remarks.insert(0, remark)
        if any(self.left_out.values()):
            remarks.append(describe_left_out(self.left_out))
        return [[title, *metrics], *rows.values()], remarks


def layers_that_moved(distances: Sequence[LayerDistance]) -> dict[LayerDistance, float]:
    """The distances above 0, by the first metric that has any."""
    for metric in dict.fromkeys(one.metric for one in distances):
        own = [one for one in distances if one.metric == metric]
        if moved := {one: one.distance for one in own if one.distance}:
            return moved
    return {}


def layer_labels(pairs: Sequence[tuple[Hashable, Hashable]]) -> tuple[str, list[str]]:
    """A title that names the module that holds all the layers, and a label for each.

    A label has both names of a pair, unless they differ only by a wrapper's prefix.
    """
    parent, names = _split_parent([str(name) for name, _ in pairs])
    is_alike = [str(a) == str(b) or bool(wrapper_prefix(a, b)) for a, b in pairs]
    title = f"{parent}.*" if parent else "layer"
    if all(is_alike):
        return title, names
    other_parent, others = _split_parent([str(other) for _, other in pairs])
    if other_parent != parent:
        title += f" → {other_parent}.*" if other_parent else " → layer"
    return title, [f"{a} → {b}" for a, b in zip(names, others, strict=True)]


def _split_parent(names: list[str]) -> tuple[str, list[str]]:
    """The longest path that several names begin with, and the rest of each."""
    parent = names[0]
    while parent and not all(name.startswith(f"{parent}.") for name in names):
        parent = parent.rpartition(".")[0]
    if len(names) == 1 or not parent[:1].isidentifier():  # numbers have dots too
        return "", names
    return parent, [name.removeprefix(f"{parent}.") for name in names]


def first_sentence(note: str) -> str:
    """What a note says, without its details and advice."""
    return note.partition(". ")[0].removesuffix(".") + "."


def describe_left_out(left_out: dict[str, list[Hashable]]) -> str:
    """A sentence on the layers that have no partner."""
    sides = [f"{listed(names)} of {side}" for side, names in left_out.items() if names]
    return f"Left out: {'; '.join(sides)}."


def _is_beside_its_interval(one: LayerDistance) -> bool:
    """Whether the printed distance is outside the printed interval."""
    if one.distance is None or one.low is None or one.high is None:
        return False
    low, distance, high = (float(_number(v)) for v in (one.low, one.distance, one.high))
    return not low <= distance <= high


def _cell(one: LayerDistance) -> str:
    if one.distance is None:
        return _BLANK
    parts = [_number(one.distance)]
    if one.low is not None and one.high is not None:
        parts.append(f"[{_number(one.low)}, {_number(one.high)}]")
    return " ".join([*parts, "at chance"] if one.at_chance else parts)


def _number(value: float) -> str:
    """Three decimals, or two digits of a value that those would hide."""
    return f"{value:.3f}" if 0.01 <= value < 1000 else f"{value:.2g}"


def _of_one_type(names: list[Any]) -> list[Any]:
    """Names as a column of any frame can hold them."""
    return names if all(type(name) is int for name in names) else list(map(str, names))
