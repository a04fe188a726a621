"""The layers, groups and metrics that `compare_layers` is given."""

from collections.abc import Hashable, Mapping
from difflib import get_close_matches
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..._arguments import check_choice, check_integer, check_number
from ..._compute.parallel import Workers
from ..._compute.slices import even_slices
from ..._core.pairwise import labelled
from ..._data.arrays import check_finite
from ..._data.groups import read_groups
from ..._data.row_index import check_same_labels, row_labels
from ..._messages import listed
from .._function import as_distance
from .._input import read_matrix
from .._metrics.cka import CKADistance
from .._metrics.gulp import GULPDistance
from .._metrics.rowwise import RowwiseDistance
from .nearest import nearest_layers

# A metric that holds an array, such as a probe's target, prints all of it.
_LONGEST_NAME = 100


class LayerPair(NamedTuple):
    """A layer of each model, as the user gave them, and the group of each row."""

    name: Hashable
    other_name: Hashable
    X: Any
    Y: Any
    groups: list[Any] | None


def read_layers(layers: Any, name: str) -> dict[Hashable, Any]:
    """One model's activations by layer. Those of a list are numbered."""
    if not isinstance(layers, Mapping | list | tuple):
        raise TypeError(
            f"{name} must be a dict from each layer's name to its activations, as "
            f"extract_activations returns; got {type(layers).__name__}. For a single "
            f"layer, pass {{'name': {name}}}."
        )
    if not layers:
        raise ValueError(f"{name} is empty. Pass the activations of some layers.")
    return dict(labelled(layers))


def match_layers(
    X: dict[Any, Any], Y: dict[Any, Any], pairs: Any, workers: Workers
) -> dict[Any, Any]:
    """The layer of Y for each layer of X that has one."""
    if isinstance(pairs, str):
        check_choice(pairs, "pairs", ["nearest"])
        n_rows = [
            _count_finite_rows(layer, f"{side}[{name!r}]")
            for side, layers in (("X", X), ("Y", Y))
            for name, layer in layers.items()
        ]
        return nearest_layers(X, Y, n_rows, workers)
    if pairs is None:
        if shared := {name: name for name in X if name in Y}:
            return shared
        if wrapped := _match_wrapped(X, Y):
            return wrapped
        raise ValueError(
            f"X and Y have no layer name in common: X has {listed(list(X), 3)} and Y "
            f"has {listed(list(Y), 3)}. Say which go together with pairs={{name in X: "
            "name in Y}, or match them in order by distance with pairs='nearest'."
        )
    try:
        given = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
        matched = dict(given)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "pairs must be a dict from layers of X to layers of Y, or a list of such "
            f"pairs; got {pairs!r:.80}."
        ) from error
    if not matched:
        raise ValueError("pairs is empty. Pass None to match the layers by name.")
    if len(matched) < len(given):
        raise ValueError(
            "pairs has a layer of X more than once. To compare each layer with several "
            "others, use PairwiseRepresentationDistance."
        )
    for name, other_name in matched.items():
        check_known(name, X, "pairs", "X")
        check_known(other_name, Y, "pairs", "Y")
    return matched


def wrapper_prefix(name: Any, other_name: Any) -> str | None:
    """The modules that one name has before the other, such as "bert." or "module."."""
    short, long = sorted([str(name), str(other_name)], key=len)
    return long.removesuffix(short) if long.endswith(f".{short}") else None


def _match_wrapped(X: dict[Any, Any], Y: dict[Any, Any]) -> dict[Any, Any]:
    """The names that differ by a prefix, if only one prefix on one side pairs any."""
    by_prefix: dict[tuple[str, bool], dict[Any, Any]] = {}
    for name, other_name in product(X, Y):
        if prefix := wrapper_prefix(name, other_name):
            is_in_X = len(str(name)) > len(str(other_name))
            by_prefix.setdefault((prefix, is_in_X), {})[name] = other_name
    return next(iter(by_prefix.values())) if len(by_prefix) == 1 else {}


def check_known(name: Any, layers: Mapping[Any, Any], argument: str, of: str) -> None:
    """Refuse a name that is not among the layers, and suggest some that are."""
    if name not in layers:
        by_text = {str(layer): layer for layer in layers}
        nearest = get_close_matches(str(name), by_text, cutoff=0)
        raise ValueError(
            f"{argument} names {name!r}, which is not a layer of {of}. The nearest "
            f"names are {listed([by_text[text] for text in nearest])}."
        )


def read_pairs(
    X: dict[Any, Any], Y: dict[Any, Any], matched: dict[Any, Any], groups: Any
) -> list[LayerPair]:
    """The matched layers, once their values and rows are known to be sound.

    What a metric refuses after this is particular to that metric or to the layer's
    values, and so gives a blank.
    """
    if isinstance(groups, Mapping):
        for name in groups:
            check_known(name, X, "groups", "X")
    pairs = []
    for name, other_name in matched.items():
        first, second = X[name], Y[other_name]
        names = f"X[{name!r}]", f"Y[{other_name!r}]"
        n_rows, other_n_rows = map(_count_finite_rows, (first, second), names)
        if n_rows != other_n_rows:
            raise ValueError(
                f"{names[0]} has {n_rows} rows and {names[1]} has {other_n_rows}. "
                "Layers are compared row by row: run both models on the same inputs, "
                "in one order. A row for each token needs one tokenizer for both."
            )
        index, other_index = row_labels(first), row_labels(second)
        check_same_labels(index, other_index, names)
        index = other_index if index is None else index
        labels = _groups_of_layer(groups, name, n_rows, index)
        pairs.append(LayerPair(name, other_name, first, second, labels))
    return pairs


def _count_finite_rows(layer: Any, name: str) -> int:
    values = read_matrix(layer, name)
    for rows in even_slices(values.shape[0], 2**22 // values.shape[1]):
        check_finite(values[rows], name, rows.start)
    return values.shape[0]


def _groups_of_layer(groups: Any, name: Any, n_rows: int, index: Any) -> Any:
    is_by_layer = isinstance(groups, Mapping)
    own = groups.get(name) if is_by_layer else groups
    if own is None:
        return None
    if isinstance(own, np.ndarray) and own.shape[1:] == (2,) and own.dtype.kind == "i":
        own = own[:, 0]  # the positions of tokens, whose first column is the input
    try:
        return read_groups(own, n_rows, index)
    except ValueError as error:
        cure = "" if is_by_layer else " Layers whose rows differ need a dict by layer."
        raise ValueError(f"In layer {name!r}, {error}{cure}") from error


def check_intervals(confidence_level: Any, n_folds: Any) -> None:
    """Refuse bad arguments for the layers' intervals."""
    if confidence_level is not None:
        allowed = "in (0, 1), or None"
        check_number(confidence_level, "confidence_level", allowed, lambda c: 0 < c < 1)
    check_integer(n_folds, "n_folds", "≥ 2", lambda n: n >= 2)


def read_metrics(metrics: Any) -> dict[str, Any]:
    """Each metric under its name in the result."""
    if metrics is None:
        return {
            "relative GULP": GULPDistance(relative=True),
            "debiased CKA": CKADistance(),
            "row-wise": RowwiseDistance(kind="relative_error"),
        }
    if isinstance(metrics, Mapping):
        items = [(str(name), metric) for name, metric in metrics.items()]
    else:
        several = metrics if isinstance(metrics, list | tuple) else [metrics]
        items = [(metric_name(metric), metric) for metric in several]
    if any(isinstance(metric, str) for _, metric in items):
        raise TypeError(
            "metrics takes estimators or functions, such as CKADistance(), and not "
            f"their names; got {metrics!r}."
        )
    if not items:
        raise ValueError("metrics is empty. Pass None for the default ones.")
    named = {name: as_distance(metric) for name, metric in items}
    if len(named) < len(items):
        raise ValueError(
            f"The metrics' names must differ, and are {listed([n for n, _ in items])}. "
            "Pass a dict from a name to each metric."
        )
    for name, metric in named.items():
        if metric._compares_samples:
            raise TypeError(
                f"metrics has {name}, a distance between samples. Layers need one "
                "between representations, such as CKADistance()."
            )
    return named


def metric_name(metric: Any) -> str:
    """A function's name, or an estimator as it prints, on one line."""
    name = getattr(metric, "__name__", None) or " ".join(repr(metric).split())
    return name if len(name) <= _LONGEST_NAME else f"{type(metric).__name__}(…)"
