"""Which tokens of a layer are padding, in one run of a model.

A model may have several sequences, such as a caption and an image's patches, or a
source and its translation. Each layer gets the mask of the one that it runs over.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ._axes import Axes
from ._models import named_arguments
from ._outputs import mask_of_lengths
from ._sources import SourceTracer

_IGNORED_LABEL = -100
_DECODER_INPUTS = "decoder_input_ids", "decoder_inputs_embeds", "tgt"
# The sources that are traced: the inputs that the model's mask describes, those of its
# decoder, and any others.
_MASKED, _DECODER, _OTHER = "masked", "decoder", "other"


def attended(mask: Tensor) -> Tensor:
    """A mask as booleans. An additive one is negative at the padding, or all 0."""
    is_additive = mask.is_floating_point() and bool((mask < 0).any() or not mask.any())
    return mask >= 0 if is_additive else mask != 0


def _find_mask(
    arguments: Mapping[Any, Any],
    shown: str = "attention_mask",
    hidden: str = "src_key_padding_mask",
) -> Tensor | None:
    if isinstance(padding := arguments.get(hidden), Tensor):
        return padding == 0
    mask = arguments.get(shown)
    return mask if isinstance(mask, Tensor) else None


def is_of_decoder(name: Any, has_decoder_labels: bool) -> bool:
    """Whether an argument belongs to the decoder's sequence."""
    is_labels = name == "labels" and has_decoder_labels
    return is_labels or str(name).startswith(("decoder_", "tgt"))


def _is_ids(value: Any) -> bool:
    is_matrix = isinstance(value, Tensor) and value.ndim == 2
    return is_matrix and not value.is_floating_point() and value.dtype != torch.bool


class Padding:
    """Hooks that follow the masks through a model."""

    def __init__(
        self, model: nn.Module, pad_id: int | None, lengths: Any, axes: Axes
    ) -> None:
        self._model, self._pad_id, self._lengths = model, pad_id, lengths
        self._axes, self._input_axis = axes, axes.inputs
        self.tracer = SourceTracer()
        self.mask: Tensor | None = None  # of the model's inputs
        # The numbers of tokens in the masks with which any part was seen to hide some.
        self.hidden_lengths: set[int] = set()
        self._inputs: list[Tensor] = []
        self._decoder_inputs: list[Tensor] = []
        self._decoder_mask: Tensor | None = None
        self._labels: Tensor | None = None
        self._resampled: list[Tensor] = []  # the same padding at other lengths
        # For each part that is running, whether `mask` holds in it, and its own masks.
        self._scopes: list[tuple[bool, list[Tensor]]] = [(True, [])]

    def read_inputs(self, arguments: Mapping[Any, Any]) -> None:
        """Take the masks from the entries of a batch, or from the model's arguments."""
        tensors = {
            str(name): value
            for name, value in arguments.items()
            if isinstance(value, Tensor) and value.ndim > 1 and not value.is_nested
        }
        decoder_inputs = [tensors.pop(n) for n in _DECODER_INPUTS if n in tensors]
        labels = tensors.pop("labels", None)
        self._inputs = [v for name, v in tensors.items() if not name.endswith("mask")]
        if (mask := self._mask_of_inputs(arguments)) is not None:
            self.mask = mask
        self.hidden_lengths |= _hidden_lengths(arguments)
        if labels is not None and self._may_feed_a_decoder(labels):
            self._labels = labels
            decoder_inputs.append(labels)
        self._decoder_mask = self._mask_of_decoder(arguments, decoder_inputs)
        # One tensor may be given twice, as in model(ids, labels=ids).
        shared = set(map(id, self._inputs))
        self._decoder_inputs = [one for one in decoder_inputs if id(one) not in shared]
        self._mark_sources()

    @property
    def all_inputs(self) -> list[Tensor]:
        """Those with several axes, apart from masks."""
        return self._inputs + self._decoder_inputs

    @property
    def has_decoder_labels(self) -> bool:
        """Whether `labels` are the decoder's sequence."""
        return any(one is self._labels for one in self._decoder_inputs)

    @property
    def n_ids(self) -> int | None:
        """The number of tokens of each input, padding included, if they are ids."""
        ids = next(filter(_is_ids, self._inputs), None)
        return None if ids is None else ids.shape[1 - self._input_axis]

    def sequences(self) -> dict[bool, tuple[Tensor | None, list[Tensor]]]:
        """Each mask and the inputs that it describes, by whether of the decoder."""
        masked, others = self._split_inputs()
        return {
            False: (self.mask, masked + others if self._axes.aligns_inputs else masked),
            True: (self._decoder_mask, self._decoder_inputs),
        }

    def _may_feed_a_decoder(self, labels: Tensor) -> bool:
        """Whether labels are a sequence of their own, and not tags of the inputs."""
        if not _is_ids(labels):
            return False
        has_own_length = self.mask is None or labels.shape != self.mask.shape
        has_own_padding = bool((labels == _IGNORED_LABEL).any())
        has_decoder = any("decoder" in name for name, _ in self._model.named_modules())
        return has_own_length or has_own_padding or has_decoder

    def _mask_of_inputs(self, arguments: Mapping[Any, Any]) -> Tensor | None:
        if self._lengths is not None:
            return self._mask_of_lengths(self._lengths)
        if self._pad_id is not None:
            ids = next(filter(_is_ids, self._inputs), None)
            if ids is None:
                return None
            return (ids != self._pad_id).movedim(self._input_axis, 0)
        if (mask := _find_mask(arguments)) is not None:
            return mask
        lengths = arguments.get("lengths")
        if isinstance(lengths, Tensor) and lengths.ndim == 1 and self.mask is None:
            is_count = not lengths.is_floating_point()
            return self._mask_of_lengths(lengths) if is_count else None
        return None

    def _mask_of_lengths(self, lengths: Tensor) -> Tensor | None:
        longest = int(lengths.max())
        sizes = list(self._inputs[0].shape) if self._inputs else []
        if sizes:
            del sizes[self._input_axis]
        # Signals have their time last, and tokens first, so either size may be meant.
        if self._lengths is not None and longest > max(sizes, default=longest):
            raise ValueError(
                f"lengths has {longest}, which is longer than the model's input of "
                f"shape {tuple(self._inputs[0].shape)}. Count the tokens after any "
                "truncation."
            )
        sizes = [size for size in sizes if size >= longest] or [longest]
        first, *self._resampled = (mask_of_lengths(lengths, size) for size in sizes)
        return first

    def _mask_of_decoder(
        self, arguments: Mapping[Any, Any], inputs: list[Tensor]
    ) -> Tensor | None:
        mask = _find_mask(arguments, "decoder_attention_mask", "tgt_key_padding_mask")
        if mask is not None:
            return mask
        pad_id, config = self._pad_id, getattr(self._model, "config", None)
        if pad_id is None:
            pad_id = getattr(config, "pad_token_id", None)
            if pad_id == getattr(config, "eos_token_id", None):
                pad_id = None
        if self._labels is not None:
            counted = self._labels != _IGNORED_LABEL
            if pad_id is not None:  # labels may be padded like inputs
                counted &= self._labels != pad_id
        elif pad_id is not None and inputs and _is_ids(inputs[0]):
            counted = inputs[0].movedim(self._input_axis, 0) != pad_id
            counted[:, :1] = True  # a decoder may start from the pad id
        else:
            return None
        return up_to_last(counted)

    def _mark_sources(self) -> None:
        self.tracer.forget()
        (masked, others), decoder_inputs = self._split_inputs(), self._decoder_inputs
        if decoder_inputs or (masked and others):
            self.tracer.mark(masked or self._inputs, _MASKED)
            self.tracer.mark(others if masked else [], _OTHER)
            self.tracer.mark(decoder_inputs, _DECODER)

    def _split_inputs(self) -> tuple[list[Tensor], list[Tensor]]:
        """The inputs that the mask describes, and the others."""
        if self.mask is None or self.mask.ndim != 2:
            return [], self._inputs
        masked: list[Tensor] = []
        others: list[Tensor] = []
        for one in sorted(self._inputs, key=Tensor.is_floating_point):  # ids first
            axis = token_axis(one, self.mask, self._input_axis)
            is_masked = axis is not None
            if axis is not None and masked and one.is_floating_point():
                # More features of the same tokens were padded too, with one value.
                tokens = one.movedim((self._input_axis, axis), (0, 1))
                padding = tokens[~attended(self.mask).to(one.device)]
                is_masked = bool((padding == padding[:1]).all())
            (masked if is_masked else others).append(one)
        return masked, others

    @property
    def has_other_inputs(self) -> bool:
        """Whether the mask describes some inputs, and not all."""
        return all(self._split_inputs())

    @property
    def is_stray(self) -> bool:
        """Whether there is a mask that fits none of the inputs."""
        return self.mask is not None and not self._split_inputs()[0]

    def aligned_inputs(self) -> bool:
        """Whether this run joined another input to the masked one, token by token."""
        return self.mask is not None and any(
            shape == self.mask.shape
            and frozenset([_OTHER]) in operands
            and any(_MASKED in sources for sources in operands)
            for operands, shape in self.tracer.alignments
        )

    def note_call(self, part: nn.Module, args: Any, kwargs: Any) -> None:
        """Before any part, if no mask is known: see whether that part has one."""
        if (
            self.mask is None
            and not self.hidden_lengths
            and len(args) + len(kwargs) > 1
        ):
            self.hidden_lengths = _hidden_lengths(named_arguments(part, args, kwargs))

    def enter(self, part: nn.Module, args: Any, kwargs: Any) -> None:
        """Before a part that holds a layer."""
        arguments = named_arguments(part, args, kwargs)
        is_inherited, masks = self._scopes[-1]
        outer = [self.mask, *masks] if is_inherited else masks
        memory_mask = arguments.get("encoder_attention_mask")
        if memory_mask is not None and any(memory_mask is mask for mask in outer):
            is_inherited, masks = False, []  # a decoder, with tokens of its own
        if (own := _find_mask(arguments)) is not None and own.ndim == 2:
            masks = [*masks, own]
        self._scopes.append((is_inherited, masks))

    def leave(self, part: nn.Module, args: Any, output: Any) -> None:
        """After a part that holds a layer."""
        self._scopes.pop()

    def note_convolution(self, layer: nn.Conv1d, args: Any, output: Tensor) -> None:
        """After a 1-D convolution: give each input the length that it alone would."""
        if not args or (isinstance(layer.padding, str) and layer.padding == "same"):
            return
        known = [] if self.mask is None else [self.mask, *self._resampled]
        shape = len(args[0]), args[0].shape[-1]
        mask = next((attended(m) for m in reversed(known) if m.shape == shape), None)
        if mask is None or not torch.equal(mask, up_to_last(mask)):
            return
        padding = 0 if isinstance(layer.padding, str) else layer.padding[0]
        span = layer.dilation[0] * (layer.kernel_size[0] - 1) + 1
        lengths = (mask.sum(dim=1) + 2 * padding - span) // layer.stride[0] + 1
        self._resampled.append(mask_of_lengths(lengths, output.shape[-1]))

    def candidates(self, output: Any) -> list[Tensor]:
        """The masks that may describe an output of the running part, best first."""
        is_inherited, masks = self._scopes[-1]
        sources = self.tracer.sources(output)
        inner = [mask for mask in masks if mask is not self.mask]
        if _DECODER in sources:
            return inner if self._decoder_mask is None else [self._decoder_mask, *inner]
        if sources == {_OTHER}:
            fits = self.mask is not None and self.mask.shape == output.shape[:2]
            if not (self._axes.aligns_inputs and fits):
                return inner
        if self.mask is None or not (is_inherited or sources == {_MASKED}):
            return masks
        return [self.mask, *inner, *self._resampled]

    def fitting_mask(
        self, output: Any, shape: tuple[int, int], name: str
    ) -> tuple[Tensor | None, bool]:
        """The mask for an output of (inputs, tokens), and whether it is only a guess.

        None means that all tokens count.
        """
        masks = self.candidates(output)
        if (mask := self._after_virtual_tokens(output, masks, shape)) is not None:
            return mask, False
        if not masks:
            return None, False
        for mask in masks:
            if mask.shape == shape:
                return mask, False
        mask = masks[0]
        if mask.ndim == 2 and len(mask) == shape[0]:
            if attended(mask).all():
                return None, False
            # Some models drop trailing columns, such as those that hold only padding.
            longest = int(up_to_last(attended(mask)).sum(dim=1).max())
            if longest == shape[1]:
                return mask[:, :longest], False
            floats = [one for one in self._inputs if one.is_floating_point()]
            if self.is_stray and any(one.shape[:2] == shape for one in floats):
                return None, True
            if longest < shape[1] < mask.shape[1] and not self.is_stray:
                return mask[:, : shape[1]], True
        raise ValueError(
            f"Layer {name!r} gives {shape[0]} rows of {shape[1]} tokens, and the "
            f"attention mask has shape {tuple(mask.shape)}. Set batch_axis or "
            "channel_axis if those are not its inputs and tokens. If it adds or merges "
            "tokens, pass a function as pooling."
        )

    def _after_virtual_tokens(
        self, output: Any, masks: list[Tensor], shape: tuple[int, int]
    ) -> Tensor | None:
        """The mask of an output that starts with the model's own tokens, or None."""
        n_virtual, n_ids = self._axes.n_virtual, self.n_ids
        if not n_virtual or n_ids != shape[1] - n_virtual:
            return None
        if self.mask is not None and not any(mask is self.mask for mask in masks):
            return None
        if _DECODER in self.tracer.sources(output):
            return None
        fitting = (m[:, -n_ids:] for m in masks if m.shape[1:] in [(n_ids,), shape[1:]])
        own = attended(next(fitting, torch.ones(shape[0], n_ids)))
        return nn.functional.pad(own, (n_virtual, 0))


def up_to_last(mask: Tensor) -> Tensor:
    """True up to the last True of each row."""
    return mask.flip(1).cumsum(dim=1).flip(1) > 0


def token_axis(values: Tensor, mask: Tensor, batch_axis: int) -> int | None:
    """The axis of an input that runs over the tokens of a mask, if it has one."""
    axes = [1 - batch_axis, 2] if values.ndim == 3 else [1 - batch_axis]
    sizes = {axis: (values.shape[batch_axis], values.shape[axis]) for axis in axes}
    return next((axis for axis in axes if sizes[axis] == mask.shape), None)


def _hidden_lengths(arguments: Mapping[Any, Any]) -> set[int]:
    """The lengths of a module's masks that hide some token from all the others."""
    mask = _find_mask(arguments)
    if mask is not None and mask.ndim == 2:
        return set() if attended(mask).all() else {mask.shape[-1]}
    if mask is not None and mask.ndim == 4:
        # (n, heads, queries, keys). A causal mask shows each token to some query.
        hidden = mask < 0 if mask.is_floating_point() else mask == 0
        return {mask.shape[-1]} if hidden.all(dim=-2).any() else set()
    # Under these names, True may mean either a token or padding.
    return {
        mask.shape[-1]
        for name in ("mask", "pad_mask", "padding_mask", "key_padding_mask")
        if isinstance(mask := arguments.get(name), Tensor)
        and mask.ndim == 2
        and bool((mask != mask[:1, :1]).any())
        and not torch.equal(mask, mask.triu(1))
    }
