"""A comparison of two models in plain sentences."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..._messages import counted
from ...representation._layers.result import layers_that_moved

_MOST_NAMED = 3
# The sum of the effects is taken for the whole change if it is within this factor.
_ADDITIVE = 1.5


def sentences(result: Any) -> list[str]:
    """Those of a `ModelComparison`, one text for each question."""
    found = _on_outputs(result), _on_causes(result), _on_representations(result.layers)
    return [text for text in found if text]


def remarks(result: Any) -> list[str]:
    """What is printed below the verdict."""
    found = []
    notes = [note for note in result.notes if note != _on_outputs(result)]
    if result.input_changes is not None and result.input_changes.any():
        inputs = ", ".join(map(str, result.most_changed_inputs(5)))
        found.append(f"The inputs that changed most: {inputs}.")
        if result.intervals:
            level = f"{100 * result.confidence_level:g}%"
            notes.insert(0, f"In brackets are {level} intervals over the inputs.")
    return [*found, " ".join(notes)] if notes else found


def outermost(names: Collection[str]) -> list[str]:
    """The layers that are not within another, whose effect would include theirs."""

    def is_within_another(name: str) -> bool:
        return any(name[:i] in names for i, sign in enumerate(name) if sign == ".")

    return [name for name in names if not is_within_another(name)]


def _on_outputs(result: Any) -> str:
    def figure(name: str, show: Callable[[float], str], unit: str = "") -> str:
        text = show(getattr(result, name)) + unit
        if name in result.intervals:
            text += " [{}, {}]".format(*map(show, result.intervals[name]))
        return text

    if result.input_changes is None:
        return result.notes[0]
    inputs = counted(result.n_inputs, "input")
    if not result.input_changes.any():
        return f"The outputs are the same on {inputs}."
    if result.outputs == "values":
        text = f"On {inputs}, the outputs moved by {figure('output_error', _percent)}"
        text += " of their size."
    else:
        divergence = figure("kl_divergence", _number, " nats")
        text = (
            f"On {inputs}, {figure('flip_rate', _percent)} of the top predictions "
            f"changed, and the KL divergence is {divergence}."
        )
    if n_broken := int(np.isinf(result.input_changes).sum()):
        text += f" It is infinite for {counted(n_broken, 'input')}: look for NaN."
    return text


def _on_causes(result: Any) -> str | None:
    names = [name for name in outermost(result.effects) if result.effects[name] > 0]
    has_changed = result.input_changes is not None and result.input_changes.any()
    if not result.effects or (result.input_changes is not None and not has_changed):
        return None
    if not names:
        return "None of these layers changes the outputs of base by itself."
    if not (shares := result.shares):
        broken = [_layer(name) for name in names if np.isinf(result.effects[name])]
        return f"The effect is infinite for {_joined(broken[:_MOST_NAMED])}."
    n_needed = 1 + int(np.sum(np.cumsum([shares[name] for name in names]) <= 0.5))
    leaders = names[: min(max(n_needed, 2), _MOST_NAMED)]
    named = _joined([f"{_layer(name)} ({_percent(shares[name])})" for name in leaders])
    if (explained := result.explained) is None:
        caveat = "The layers' effects are those on the outputs of base."
    elif explained > _ADDITIVE:
        caveat = (
            f"The layers' effects add up to {_number(explained)} times the whole "
            "change, so they partly cancel."
        )
    elif explained < 1 / _ADDITIVE:
        caveat = (
            f"The layers' effects add up to only {_percent(explained)} of the whole "
            "change, so the rest arises between them or elsewhere."
        )
    elif n_needed > _MOST_NAMED:
        caveat = f"The cause is spread out: half of it takes {n_needed} layers."
    else:
        return f"Most of it comes from {named}."
    return f"{caveat} The largest shares go to {named}."


def _on_representations(layers: Any) -> str | None:
    """The first and the furthest layer that differ, by the first metric to see any."""
    known = [one for one in layers.distances if one.distance is not None]
    if not known:
        return None
    if not (moved := layers_that_moved(known)):
        are_all_known = {one.layer for one in known} == set(layers.pairs)
        return "The layers' representations are the same." if are_all_known else None
    first, furthest = next(iter(moved)), max(moved, key=moved.__getitem__)
    text = f"The representations part at {_layer(first.layer)}"
    if furthest != first:
        text += f", and are furthest apart at {_layer(furthest.layer)}"
    return f"{text}, where {furthest.metric} is {_number(moved[furthest])}."


def _layer(name: Any) -> str:
    """A name that is a bare number, as in a Sequential, would read as a figure."""
    return f"layer {name}" if str(name)[:1].isdigit() else str(name)


def _number(value: float) -> str:
    if not value or 9.95 <= value < 1e6:
        return f"{value:.0f}"
    return f"{value:#.2g}".removesuffix(".")


def _percent(share: float) -> str:
    return f"{_number(100 * share)}%"


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
