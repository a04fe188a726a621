"""One run of a model on one batch, under hooks that note shapes."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._axes import (
    FIRST,
    Layout,
    Output,
    Shapes,
    declared_batch_axis,
    declared_channel_axis,
)
from ._feeding import default_forward, is_texts, moved
from ._hooks import HOOK_LOCK, Hooks
from ._layers import Layer
from ._models import (
    evaluating,
    first_argument,
    input_device,
    named_arguments,
)
from ._options import Options
from ._outputs import find_activations, leading_shape, tensors_in
from ._pooling import as_poolings, takes_mask
from ._sentences import is_sentence_transformer, truncate_embedding


class Stop(NamedTuple):
    """The point at which a run ends: before or after the call of a module."""

    module: nn.Module
    is_before: bool


class _Finished(Exception):
    """Leaves the model, once all layers have run."""


class Survey:
    """A run that notes only shapes."""

    def __init__(self, options: Options, batch: Any) -> None:
        self.options, self.batch = options, batch
        self.shapes = Shapes((len(batch),) if is_texts(batch) else leading_shape(batch))
        self.layers: dict[str, Layer] = {}  # by the name of each call
        self.packed: set[str] = set()
        self._calls: Counter[str] = Counter()
        self._inputs = list(tensors_in(batch))

    def run(self, *, notes_layouts: bool = False, stop: Stop | None = None) -> None:
        """Run the model. `notes_layouts` watches the parts that show the axes."""
        model = self.options.model
        with HOOK_LOCK, evaluating(model), Hooks() as hooks:
            hooks.before(model, self._note_inputs)
            if is_sentence_transformer(model):
                hooks.after(model, truncate_embedding)
            for layer in self.options.layers:
                if not layer.is_input:
                    hooks.after(layer.module, partial(self._note_output, layer))
            if notes_layouts:
                self._watch_layouts(hooks)
            self._watch_padding(hooks)
            for layer in self.options.layers:
                if layer.is_input:  # once the masks that come with it have been read
                    hooks.before(layer.module, partial(self._note_input, layer))
            if stop is not None:
                add = hooks.before if stop.is_before else hooks.after
                add(stop.module, self._finish)
            with suppress(_Finished):
                (self.options.forward or default_forward)(model, self.batch)

    def _finish(self, *_: Any) -> None:
        if all(self._calls[layer.name] for layer in self.options.layers):
            raise _Finished

    def _watch_layouts(self, hooks: Hooks) -> None:
        parts = list(self.options.model.modules())
        for part in parts:
            if declared_batch_axis(part) == 1:
                hooks.before(part, self._note_sequence)
        axes = {part: declared_channel_axis(part) for part in parts}
        poolings = self.options.poolings
        is_named = any(isinstance(one, str) and takes_mask(one) for one in poolings)
        may_be_spatial = "spatial_mean" in poolings or "tokens" in poolings
        if may_be_spatial or (is_named and FIRST in axes.values()):
            for part, axis in axes.items():
                if axis is not None:
                    hooks.after(part, partial(self._note_layout, axis))

    def _watch_padding(self, hooks: Hooks) -> None:
        """Shapes do not depend on the padding."""

    def _note_inputs(self, model: nn.Module, args: Any, kwargs: Any) -> Any:
        device = input_device(model, self.options.device)
        places = {tensor.data.device for tensor in tensors_in([args, kwargs])}
        if device is not None and places and torch.device(device) not in places:
            # As when `forward` calls a tokenizer, whose tensors are on the CPU.
            args, kwargs = moved([args, kwargs], device, None)
        arguments = named_arguments(model, args, kwargs)
        self.shapes.inputs = leading_shape(arguments) or self.shapes.inputs
        self._inputs += tensors_in(arguments)
        return args, kwargs

    def _note_sequence(self, part: nn.Module, args: Any, kwargs: Any) -> None:
        first = next(tensors_in([args, kwargs]), None)
        if isinstance(first, Tensor) and first.ndim == 3:
            self.shapes.sequences.add(tuple(first.shape[:2]))

    def _note_layout(self, axis: int, part: nn.Module, args: Any, output: Any) -> None:
        read = () if isinstance(part, nn.Embedding) else args[:1]
        for tensor in [*tensors_in(read), *list(tensors_in(output))[:1]]:
            if isinstance(tensor, Tensor) and tensor.ndim > 2 and not tensor.is_nested:
                layout = Layout(tuple(tensor.shape), tensor.stride(), axis)
                self.shapes.layouts.append(layout)

    def _note_input(self, layer: Layer, module: Any, args: Any, kwargs: Any) -> None:
        self._note_output(layer, module, args, first_argument(module, args, kwargs))

    def _note_output(self, layer: Layer, module: Any, args: Any, output: Any) -> None:
        self._calls[layer.name] += 1
        count = self._calls[layer.name]
        name = layer.name if count == 1 else f"{layer.name}#{count}"
        self.layers[name] = layer
        poolings = as_poolings(self.options.pooling_of(layer))
        is_pooled = any(isinstance(one, str) for one in poolings)
        found = find_activations(output, self._inputs, is_pooled=is_pooled)
        if found is not None:
            self.shapes.outputs[name] = Output(
                tuple(found.values.shape),
                found.values.stride(),
                is_chosen=len(list(tensors_in(output))) > 1,
                previous=self.shapes.layouts[-1] if self.shapes.layouts else None,
            )
            if found.mask is not None:
                self.packed.add(name)
        self._pool_output(name, output)

    def _pool_output(self, name: str, output: Any) -> None:
        """A survey keeps no rows."""
