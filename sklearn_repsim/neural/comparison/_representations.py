"""The rows on which the layers of two models are compared."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._messages import collected_warnings
from ..._typing import Array
from ...representation import LayerComparison, LayerDistance, compare_layers
from ..activations import extract_activations, iter_activations
from ..activations._collecting import RowSample
from ..activations._options import Key
from ..activations._pooling import has_tokens
from ._pairing import Pairing
from ._running import Runner

# The default sample of a layer's tokens. Each has the same chance to be in it.
_MOST_TOKENS = 4096

ByModel = dict[str, dict[str, Array]]


class Captured(NamedTuple):
    """As `extract_activations` returns them, and what the user should know."""

    activations: ByModel
    positions: ByModel
    notes: tuple[str, ...] = ()

    def count_inputs(self) -> int:
        """Their number, but for any at the end that have no token among the rows."""
        positions = self.positions.get("base", {})
        return max(
            int(positions[name][:, 0].max(initial=0)) + 1
            if name in positions
            else len(rows)
            for name, rows in self.activations["base"].items()
        )


def capture_layers(
    models: Mapping[str, Any],
    runners: Mapping[str, Runner],
    loader: Any,
    pairing: Pairing,
    options: dict[str, Any],
) -> Captured:
    """Run both models. `options` are the arguments of `extract_activations`."""
    layers = None if pairing.is_whole else pairing.layers

    def poolings(choose: Callable[[int], str]) -> dict[str, Any]:
        """For each model, a pooling for each layer that has more than two axes."""
        found = {}
        for key, names in pairing.layers.items():
            n_axes = runners[key].trial.n_axes
            by_layer = {
                name: choose(n_axes[name]) for name in names if n_axes[name] > 2
            }
            kinds = {by_layer.get(name) for name in names}
            found[key] = kinds.pop() if len(kinds) == 1 else by_layer
        return found

    def extract(pooling: Any) -> Captured:
        settings = options | {
            "pooling": pooling,
            "return_positions": has_tokens(pooling),
        }
        found = extract_activations(models, loader, layers, **settings)
        activations, positions = found if has_tokens(pooling) else (found, {})
        return Captured(activations, positions, _on_first_token(activations))

    tokens = poolings(lambda n_axes: "tokens")
    if options["pooling"] is not None or not has_tokens(tokens):
        return extract(options["pooling"])
    if options["subsample"] is not None or options["memmap_dir"] is not None:
        return extract(tokens)
    settings: dict[str, Any] = options | {"pooling": tokens, "return_positions": True}
    del settings["memmap_dir"]
    batches: Any = iter_activations(models, loader, layers, **settings)
    with closing(batches):
        if sample := _sample_tokens(batches, pairing, options["random_state"]):
            return sample
    means = poolings(lambda n_axes: "token_mean" if n_axes == 3 else "spatial_mean")
    note = "The layers differ in their positions, so each input's mean is compared."
    captured = extract(means)
    return captured._replace(notes=(note, *captured.notes))


def _on_first_token(activations: Any) -> tuple[str, ...]:
    if not activations.skipped_first_token:
        return ()
    return ("The distances leave out each input's first token.",)


def _sample_tokens(
    batches: Iterator[tuple[ByModel, ByModel]], pairing: Pairing, seed: int
) -> Captured | None:
    """A sample of each layer's tokens, or None if they do not align between models."""
    # One seed, so all layers keep the same tokens.
    samples: dict[Key, RowSample] = defaultdict(lambda: RowSample(_MOST_TOKENS, seed))
    whole: dict[Key, list[Array]] = defaultdict(list)
    for activations, positions in batches:
        if not _align(positions, pairing):
            return None
        for key, layers in activations.items():
            for name, rows in layers.items():
                if name in positions.get(key, {}):
                    samples[key, name].add(rows, positions[key][name])
                else:
                    whole[key, name].append(rows)
    found = Captured({key: {} for key in activations}, {key: {} for key in activations})
    for key, layers in activations.items():
        for name in layers:
            if (key, name) in samples:
                rows, found.positions[key][name] = samples[key, name].arrays
            else:
                rows = np.concatenate(whole.pop((key, name)))
            found.activations[key][name] = rows
    n_tokens = max(sample.n_offered for sample in samples.values())
    share = f"a random {_MOST_TOKENS:,} of" if n_tokens > _MOST_TOKENS else "all"
    note = f"The layers are compared on {share} {n_tokens:,} tokens."
    return found._replace(notes=(note, *_on_first_token(activations)))


def _align(positions: ByModel, pairing: Pairing) -> bool:
    """Whether all layers that may be compared have the same tokens."""
    layers = pairing.layers
    pairs = [(one, other) for one in layers["base"] for other in layers["other"]]
    mine, theirs = positions.get("base", {}), positions.get("other", {})
    return all(
        np.array_equal(mine.get(one, ()), theirs.get(other, ()))
        for one, other in (pairing.pairs.items() if pairing.pairs else pairs)
    )


def compare_captured(
    captured: Captured, pairs: Mapping[str, str] | None, **options: Any
) -> LayerComparison:
    """`compare_layers`, with a blank for a layer that overflowed."""
    X, Y = (dict(captured.activations[key]) for key in ("base", "other"))
    broken_X, broken_Y = _blank_broken_layers(X), _blank_broken_layers(Y)
    with collected_warnings():  # which stay in the notes of its table
        result = compare_layers(X, Y, pairs=_row_pairs(captured, pairs), **options)
    distances = [
        LayerDistance(one.layer, one.metric, notes=("It holds NaN or infinity.",))
        if one.layer in broken_X or result.pairs[one.layer] in broken_Y
        else one
        for one in result.distances
    ]
    return replace(result, distances=tuple(distances))


def _blank_broken_layers(layers: dict[str, Array]) -> set[str]:
    broken = {name for name, rows in layers.items() if not np.isfinite(rows).all()}
    layers.update({name: np.zeros_like(layers[name]) for name in broken})
    return broken


def _row_pairs(captured: Captured, pairs: Mapping[str, str] | None) -> Any:
    """The `pairs` of `compare_layers`, whose names may end in a call or a pooling."""
    if pairs is None:
        return "nearest"
    found = {}
    for name, other in pairs.items():
        for key in captured.activations["base"]:
            ending = key.removeprefix(name)
            is_own = key.startswith(name) and ending[:1] in ("", "#", ":")
            if is_own and other + ending in captured.activations["other"]:
                found[key] = other + ending
    return found


def renumbered(captured: Captured, numbers: Array) -> Captured:
    """The rows in the order of the inputs' numbers, if they ran in another."""
    if np.array_equal(numbers, np.arange(len(numbers))):
        return captured
    for key, layers in captured.activations.items():
        positions = captured.positions.get(key, {})
        for name, rows in layers.items():
            if name in positions:
                positions[name][:, 0] = numbers[positions[name][:, 0]]
                order = np.argsort(positions[name][:, 0], kind="stable")
                layers[name], positions[name] = rows[order], positions[name][order]
            elif len(rows) == len(numbers):
                layers[name] = rows[np.argsort(numbers)]
    return captured


def row_groups(
    captured: Captured, groups: Array, *, are_given: bool
) -> dict[str, Array]:
    """For each layer of base whose rows are not independent, the group of each row."""
    positions = captured.positions.get("base", {})
    found = {name: groups[values[:, 0]] for name, values in positions.items()}
    for name, rows in captured.activations["base"].items():
        if are_given and name not in found and len(rows) == len(groups):
            found[name] = groups
    return found
