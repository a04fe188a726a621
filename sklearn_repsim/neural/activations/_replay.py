"""Further runs on single inputs of a batch, with or without their padding.

They start from the arguments that the model got, so the user's `forward` is not run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ._feeding import map_tensors
from ._hooks import Hooks, attempting
from ._models import named_arguments, uncompiled
from ._options import Options
from ._outputs import leading_shape
from ._padding import Padding, attended, is_of_decoder, token_axis, up_to_last
from ._recording import Recording, Rows
from ._survey import Stop


def can_replay(recording: Recording) -> bool:
    """Whether the model was called, and may be called again."""
    return recording.call is not None and recording.options.may_run_again


class Replay:
    """The first call of a model in a recording, and the padding of its arguments."""

    def __init__(self, recording: Recording) -> None:
        assert recording.call is not None
        self.recording, self._axis = recording, recording.axes.inputs
        self.module, self._args, self._kwargs = recording.call
        arguments = named_arguments(*recording.call)
        model = uncompiled(recording.options.model)
        self.padding = Padding(model, None, None, recording.axes)
        self.padding.read_inputs(arguments)
        # Otherwise only the pooling knows of the padding, as from `pad_id`.
        self.is_given_mask = self.padding.mask is not None
        if not self.is_given_mask:
            self.padding.mask = recording.padding.mask
        shape = recording.shapes.inputs or leading_shape(arguments) or (1,)
        self.n_inputs = shape[min(self._axis, len(shape) - 1)]
        self._batch_axes = {id(one): self._axis for one in self.padding.all_inputs}
        # For each tensor that is padded, the axis of its tokens and those that count.
        self._spans = self._find_spans(arguments)
        # For each input, the most tokens that are cut from one of its arguments.
        self.n_padded = torch.zeros(self.n_inputs, dtype=torch.long, device="cpu")
        for _, span in self._spans.values():
            self.n_padded = self.n_padded.maximum((~span).sum(dim=1).cpu())

    def is_padded_on_the_left(self, index: int) -> bool:
        """Whether an input starts with padding."""
        return any(not span[index, 0] for _, span in self._spans.values())

    def run(
        self,
        inputs: Sequence[int],
        *,
        is_cut: bool,
        stop: Stop | None = None,
        watch: Callable[[Hooks], None] = lambda hooks: None,
        **changes: Any,
    ) -> dict[str, Rows]:
        """The rows of some inputs, as far as the model gets with them.

        `is_cut` removes the padding of the first. `watch` adds further hooks for the
        call of the model, and `changes` replace some of the options.
        """

        def select(tensor: Tensor) -> Tensor:
            batch_axis = self._batch_axes.get(id(tensor), 0)
            if tensor.ndim == 0 or tensor.shape[batch_axis] != self.n_inputs:
                return tensor.clone()
            chosen = torch.tensor(inputs, device=tensor.device)
            rows = tensor.index_select(batch_axis, chosen)
            if not (is_cut and id(tensor) in self._spans):
                return rows
            axis, span = self._spans[id(tensor)]
            columns = span[inputs[0]].nonzero()[:, 0]
            return rows.index_select(axis, columns.to(rows.device))

        def forward(model: Any, batch: Any) -> None:
            with Hooks() as hooks:
                watch(hooks)
                self.module(*args, **kwargs)

        source, recording = self.recording, None
        options: Options = replace(source.options, forward=forward, **changes)
        lengths = None if source.lengths is None else source.lengths[list(inputs)]
        with attempting():
            args, kwargs = map_tensors((self._args, self._kwargs), select)
            batch = named_arguments(self.module, args, kwargs)
            recording = Recording(options, batch, source.axes, lengths, 0)
            recording.run(stop=stop)
        return {} if recording is None else recording.rows

    def _find_spans(
        self, arguments: Mapping[str, Any]
    ) -> dict[int, tuple[int, Tensor]]:
        spans = {}
        for is_decoder, (mask, inputs) in self.padding.sequences().items():
            if mask is None or not inputs or mask.shape[:-1] != (self.n_inputs,):
                continue
            kept = attended(mask)
            companions = {
                name: one
                for name, one in arguments.items()
                if isinstance(one, Tensor)
                and one.shape == mask.shape
                and (str(name).endswith("mask") or name == "labels")
                and is_of_decoder(name, self.padding.has_decoder_labels) == is_decoder
            }
            n_masks = sum(name != "labels" for name in companions)
            if n_masks > 1 and len(inputs) > 1 and not _is_one_sequence(inputs, kept):
                continue
            # Tokens that are hidden between others keep their places.
            span = (kept.cumsum(1) > 0) & up_to_last(kept)
            for one in inputs:
                if (axis := token_axis(one, mask, self._axis)) is not None:
                    spans[id(one)] = axis, span
            spans |= {id(one): (1, span) for one in companions.values()}
        return spans


def _is_one_sequence(inputs: list[Tensor], kept: Tensor) -> bool:
    """Whether further ids are padded with the first, and are no text of their own."""
    further = [one for one in inputs[1:] if one.shape == kept.shape]
    return all(len(one[~kept.to(one.device)].unique()) <= 1 for one in further)
