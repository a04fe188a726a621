"""The check that padding changes no row: one input runs with it and without it."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._messages import listed, warn
from ..._typing import Array
from ._hooks import Hooks
from ._pooling import as_poolings, pooling_label
from ._recording import Recording, Rows
from ._replay import Replay, can_replay
from ._survey import Stop

_ROUNDING = 1e-4  # a relative change that the errors of float32 stay far below
_TWIN_SCALE = 1.2  # enough to move all steps of a quantisation that spans the batch
# The padding's effect must be this many times that of rounding and of other inputs.
_MARGIN = 4
_MOST_DRAWS = 8  # of that noise, which in a single logit may be small by chance
_SHORT = 3  # tokens; fewer may be too few for a model, or show nothing


class PaddingCheck:
    """Runs on the first padded batch, and whenever a layer's mask is a new guess."""

    def __init__(self) -> None:
        self._has_run = False
        self._passed: set[str] = set()

    def run(self, recording: Recording, stop: Stop | None) -> None:
        """Refuse rows that include padding, or that change with it."""
        padding, assumed = recording.padding, recording.assumed
        if padding.mask is None and padding.hidden_lengths:
            _check_hidden_tokens(recording.unmasked, padding.hidden_lengths)
        if assumed and padding.is_stray:
            warn(
                "The attention mask fits none of the model's inputs, so "
                f"{listed(assumed)} are pooled over all their positions. If they have "
                "padding, pass lengths, or a function of (output, mask) as pooling."
            )
            assumed = []
        is_due = not (self._has_run and self._passed.issuperset(assumed))
        if is_due and can_replay(recording):
            replay = Replay(recording)
            if replay.n_padded.any():
                self._has_run = True
                self._passed |= _passing_layers(replay, stop)
        if unchecked := [name for name in assumed if name not in self._passed]:
            raise ValueError(
                f"The mask does not fit the positions of {listed(unchecked)}, so their "
                "padding cannot be skipped. Pass a function of (output, mask) as "
                "pooling, or batches without padding."
            )


def _check_hidden_tokens(unmasked: dict[str, int], hidden_lengths: set[int]) -> None:
    """For a model that masks padding by itself, in a way that pooling cannot read."""
    certain = [name for name, length in unmasked.items() if length in hidden_lengths]
    message = (
        "A part of the model masks padding, but that mask does not reach "
        f"{listed(certain or list(unmasked))}, so pooling cannot skip it there. Pass "
        "pad_id or lengths, or put the mask in the batch as 'attention_mask'."
    )
    if certain:
        raise ValueError(message)
    if unmasked:  # their tokens may be others, such as an image's patches
        warn(message)


def _passing_layers(replay: Replay, stop: Stop | None) -> set[str]:
    """Those that could be compared with and without padding. A change is refused."""
    recording, poolings = replay.recording, {}
    # A model that is given no mask does not claim to ignore the padding.
    for name in recording.layers if replay.is_given_mask else recording.assumed:
        if own := _poolings(recording, name):
            poolings[recording.layers[name].name] = own
    layers = [one for one in recording.options.layers if one.name in poolings]
    changes: dict[str, Any] = {"layers": layers, "pooling": poolings, "subsample": None}
    run: Any = partial(replay.run, stop=stop, **changes)
    for index in _inputs_to_try(replay) if layers else []:
        padded, alone = (run([index], is_cut=is_cut) for is_cut in (False, True))
        errors = _errors(recording, padded, alone)
        large = {key: size for key, size in errors.items() if not size <= _ROUNDING}
        for seed in range(_MOST_DRAWS):
            if large:
                noise = _noise(replay, run, index, padded, seed)
                large = {k: v for k, v in large.items() if not v <= _MARGIN * noise[k]}
        if large:
            key = next(iter(large))
            raise _refusal(replay, index, _layer_of(key), large[key])
        if errors:
            return set(map(_layer_of, errors))
    return set()


def _inputs_to_try(replay: Replay) -> list[int]:
    """The one with the most padding, and in case that fails, that with the least."""
    counts, mask = replay.n_padded, replay.padding.mask
    padded = sorted(counts.nonzero()[:, 0].tolist(), key=lambda i: -int(counts[i]))
    width = 0 if mask is None else mask.shape[-1]
    padded = [i for i in padded if width - counts[i] >= _SHORT] or padded
    return list(dict.fromkeys(padded[:1] + padded[-1:]))


def _poolings(recording: Recording, name: str) -> list[Any]:
    """Those that skip padding. A function's tokens stand in for it."""
    given = as_poolings(recording.options.pooling_of(recording.layers[name]))
    output = recording.shapes.outputs.get(name)
    if output is None or len(output.shape) < 3:
        return [] if output is None else [None]
    named = [one for one in given if isinstance(one, str) and one != "flatten"]
    needs_tokens = any(map(callable, given)) and len(output.shape) == 3
    return list(dict.fromkeys(named + ["tokens"] * needs_tokens))


def _layer_of(key: str) -> str:
    return key.rpartition(":")[0]


def _is_asked(recording: Recording, key: str) -> bool:
    layer = recording.layers.get(_layer_of(key))
    given = [] if layer is None else as_poolings(recording.options.pooling_of(layer))
    return key.rpartition(":")[2] in map(pooling_label, given)


def _errors(
    recording: Recording, padded: dict[str, Rows], alone: dict[str, Rows]
) -> dict[str, float]:
    """How far the rows of one input differ, wherever they can be compared."""
    errors = {}
    for key in filter(alone.__contains__, padded):
        rows, expected = padded[key].values, alone[key].values
        if rows.shape[1] != expected.shape[1]:
            continue  # they hold a value for each position
        if len(rows) != len(expected):
            if _is_asked(recording, key):
                errors[key] = np.inf
        elif expected.size and np.isfinite(expected).all():
            errors[key] = _relative_error(rows, expected)
    return errors


def _relative_error(rows: Array, expected: Array) -> float:
    """The root mean square over the rows, so that a massive one hides no other."""
    rows, expected = rows.astype(np.float64), expected.astype(np.float64)
    errors = np.linalg.norm(rows - expected, axis=1)
    sizes = np.maximum(*(np.linalg.norm(one, axis=1) for one in (rows, expected)))
    return float(np.sqrt(np.mean((errors / np.where(sizes == 0, 1, sizes)) ** 2)))


def _noise(
    replay: Replay, run: Any, index: int, padded: dict[str, Rows], seed: int
) -> dict[str, float]:
    """What rounding, and another input beside it, change in the rows of one input.

    Dynamic quantisation takes its steps from the whole batch, padding included.
    """
    watch = partial(_disturb_outputs, replay.recording.options.model, seed)
    found = run([index, index], is_cut=False, watch=watch)
    noise = dict.fromkeys(padded, 0.0)
    for key in padded.keys() & found.keys():
        expected = padded[key].values
        if (own := found[key].values[: len(expected)]).shape == expected.shape:
            noise[key] = _relative_error(own, expected)
    return noise


def _disturb_outputs(model: nn.Module, seed: int, hooks: Hooks) -> None:
    """Round each innermost module's output anew, and enlarge that of a second input."""
    # A replay restores the generator. A model that draws noise gets other noise too.
    torch.default_generator.manual_seed(seed)

    def disturb(module: nn.Module, args: Any, output: Any) -> Any:
        is_real = isinstance(output, Tensor) and output.is_floating_point()
        if not is_real or output.is_nested:
            return None
        size = max(_ROUNDING, torch.finfo(output.dtype).eps / 2)
        changes = size * torch.randn(output.shape, device="cpu")
        if 2 in output.shape[:-1]:
            changes.select(output.shape.index(2), 1).fill_(_TWIN_SCALE - 1)
        return output + output * changes.to(output)

    innermost = [part for part in model.modules() if not list(part.children())]
    hooks.after(innermost, disturb, prepend=True)


def _refusal(replay: Replay, index: int, name: str, change: float) -> ValueError:
    recording = replay.recording
    if name in recording.assumed:
        cause = "No mask says which of that layer's positions are padding"
        cure = "Pass a function of (output, mask) as its pooling"
    elif name in recording.unmasked:
        cause = "The mask does not reach that layer"
        cure = "For a decoder, pass decoder_input_ids and decoder_attention_mask"
    elif replay.is_padded_on_the_left(index):
        cause = "The model may count left padding as positions"
        cure = "Pad on the right (padding_side='right'), or pass position_ids"
    else:
        cause = "The model does not keep the padding from the other tokens"
        cure = "Make it use its mask"
    size = f"differ by {change:.1%}" if np.isfinite(change) else "are not the same"
    return ValueError(
        f"Padding changes layer {name!r}: the rows of input "
        f"{recording.first_input + index} {size} when it runs without. {cause}. "
        f"{cure}. Batches without padding always work."
    )
