"""The tensor of activations within what a layer returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from ._sentences import EMBEDDING


class Activations(NamedTuple):
    """A layer's output as an ordinary tensor."""

    values: Tensor
    mask: Tensor | None  # the tokens that count, if it was packed or nested


def tensors_in(value: Any) -> Iterator[Any]:
    """The tensors and packed sequences in nested containers, without any scalars."""
    if isinstance(value, PackedSequence) or (isinstance(value, Tensor) and value.ndim):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)
    elif is_dataclass(value):
        yield from tensors_in([getattr(value, one.name) for one in fields(value)])


def plain_tensors(value: Any) -> list[Tensor]:
    """The same, with each packed sequence as the tensor of its values."""
    return [one if isinstance(one, Tensor) else one.data for one in tensors_in(value)]


def real_tensors(value: Any) -> list[Tensor]:
    """Those of `plain_tensors` that are floating-point or quantised."""
    return [
        one
        for one in plain_tensors(value)
        if one.is_floating_point() or one.is_quantized
    ]


def first_real(value: Any) -> Tensor | None:
    """The first of `real_tensors`."""
    return next(iter(real_tensors(value)), None)


def leading_shape(value: Any) -> tuple[int, ...] | None:
    """The shape of the first tensor. Of packed ones, (sequences, longest length)."""
    first = next(tensors_in(value), None)
    if isinstance(first, PackedSequence):
        return int(first.batch_sizes[0]), len(first.batch_sizes)
    if first is None:
        return None
    return (first.size(0),) if first.is_nested else tuple(first.shape)


def batch_shape(batch: Any) -> tuple[int, ...]:
    """The `leading_shape`, or the length of a batch without tensors, such as texts."""
    return leading_shape(batch) or (len(batch),)


def find_activations(
    output: Any, given: Sequence[Any], *, is_pooled: bool
) -> Activations | None:
    """The first floating-point tensor that is neither a loss nor one of `given`.

    Those are the inputs, which some models hand back beside their results.
    """
    if isinstance(output, Mapping):
        if EMBEDDING in output and not is_pooled:
            output = output[EMBEDDING]
        else:
            loss_last = sorted(output, key=lambda key: key == "loss")
            output = [output[key] for key in loss_last]
    candidates = list(tensors_in(output))
    candidates = [c for c in candidates if not any(c is g for g in given)] or candidates
    candidates = [c for c in candidates if real_tensors(c)] or candidates
    return _padded(candidates[0]) if candidates else None


def dequantized(value: Any) -> Any:
    """The numbers that a quantised tensor stands for. Anything else is kept."""
    is_quantized = isinstance(value, Tensor) and value.is_quantized
    return value.dequantize() if is_quantized else value


def _padded(values: Any) -> Activations:
    if isinstance(values, PackedSequence):
        padded, lengths = pad_packed_sequence(values, batch_first=True)
    elif values.is_nested:
        padded = values.to_padded_tensor(0.0)
        lengths = torch.tensor(list(map(len, values.unbind())), device="cpu")
    else:
        return Activations(dequantized(values), None)
    return Activations(padded, mask_of_lengths(lengths, padded.shape[1]))


def mask_of_lengths(lengths: Tensor, n_tokens: int) -> Tensor:
    """The mask of sequences that are padded on the right."""
    return torch.arange(n_tokens, device=lengths.device) < lengths[:, None]
