"""One model's layers, batch after batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._typing import Array
from ._axes import Axes, declared_batch_axis
from ._axis_search import AxisSearch
from ._feeding import explaining_precision, fed_to, is_texts
from ._first_token import has_massive_first_token
from ._layers import enclosing
from ._models import explaining_meta_weights, uncompiled
from ._options import Options, checked_lengths
from ._outputs import batch_shape
from ._padding_check import PaddingCheck
from ._recording import Recording, Rows
from ._replay import Replay, can_replay
from ._sentences import is_sentence_transformer
from ._stopping import find_stop
from ._survey import Stop


class Capture:
    """Records a model on each batch, with the axes that it finds on the first."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.n_inputs = self.n_batches = 0  # so far
        self.has_massive_first_token = False  # looked for only if that is "auto"
        self._axes = Axes()
        self._stop: Stop | None = None
        self._padding_check = PaddingCheck()

    def rows(self, batch: Any, *, is_cut: bool) -> dict[str, Rows]:
        """Each layer's pooled output, in the order in which they ran.

        `is_cut` says that the batch is a slice of an array with a row for each input.
        """
        is_first = self.n_inputs == 0
        if self.n_batches < 2 and self._stop is None:
            self._stop = find_stop(self.options, batch, is_first=is_first)
        recording = self._record(batch, notes_layouts=is_first)
        if is_first and AxisSearch(recording, batch, is_cut=is_cut).settle():
            recording = self._record(batch)
        self._check_all_ran(recording)
        if recording.error is not None:
            raise recording.error
        self._check_order(recording)
        self._check_not_one_input(recording)
        n_inputs = self._count_inputs(recording)
        self._padding_check.run(recording, self._stop)
        is_open = self.options.skip_first_token == "auto" and self.options.spans_tokens
        if is_first and is_open and can_replay(recording):
            self.has_massive_first_token = has_massive_first_token(Replay(recording))
        self.n_inputs += n_inputs
        self.n_batches += 1
        return {k: v._replace(n_inputs=n_inputs) for k, v in recording.rows.items()}

    def _record(self, batch: Any, *, notes_layouts: bool = False) -> Recording:
        options, axes, start = self.options, self._axes, self.n_inputs
        return record(options, batch, axes, start, notes_layouts, self._stop)

    def _check_all_ran(self, recording: Recording) -> None:
        called = [layer.name for layer in recording.layers.values()]
        model = self.options.model
        for layer in self.options.layers:
            if layer.name in called or (called and not layer.is_named):
                continue
            around = {model, *enclosing(model, [layer])} - {layer.module}
            if any(isinstance(part, torch.jit.ScriptModule) for part in around):
                raise ValueError(
                    f"Layer {layer.name!r} is inside a scripted or traced module, and "
                    "TorchScript runs no hooks there. Pass the model as it was before "
                    "torch.jit, or take that module's own output."
                )
            raise ValueError(
                f"Layer {layer.name!r} is never called, so it has no output. If it is "
                f"a container, ask for its members: '{layer.path}.*'."
            )

    def _count_inputs(self, recording: Recording) -> int:
        """The size of the batch. Only a function may give another number of rows."""
        found = recording.rows
        counts = {k: v.n_inputs for k, v in found.items() if not callable(v.pooling)}
        n_inputs = found[next(iter(counts or found))].n_inputs
        sizes = {n_inputs}
        if (shape := recording.shapes.inputs) is not None:
            # A model may take the batch first and run the sequence first.
            axes = [declared_batch_axis(layer.module) for layer in self.options.layers]
            axes += [self._axes.inputs, self.options.batch_axis]
            sizes &= set(shape[: 1 + max(axis or 0 for axis in axes)])
            if not (counts or sizes):
                return shape[self._axes.inputs]
        for name, count in counts.items():
            if count not in sizes:
                raise ValueError(
                    f"Layer {name!r} gives {count} rows, and not one for each input of "
                    "the batch. Set batch_axis if the batch is not its first axis, or "
                    "pass a function as pooling."
                )
        return n_inputs

    def _check_not_one_input(self, recording: Recording) -> None:
        """Refuse a vector that a linear layer took for the features of one input."""
        shape = recording.shapes.inputs
        if shape is None or len(shape) != 1 or shape[0] == 1:
            return
        parts = self.options.model.modules()
        first = next((part for part in parts if list(part.parameters(False))), None)
        is_flat = all(len(one.shape) == 1 for one in recording.shapes.outputs.values())
        if is_flat and isinstance(first, nn.Linear) and first.in_features == shape[0]:
            raise ValueError(
                f"loader gave a batch of shape {tuple(shape)}, which is one input with "
                "no batch axis. Stack a list of rows into one array or tensor."
            )

    def _check_order(self, recording: Recording) -> None:
        """Refuse a `forward` that sorts the texts, as `encode` does by length."""
        model, texts = uncompiled(self.options.model), recording.batch
        if self.options.forward is None or self.n_inputs:
            return
        if not (is_sentence_transformer(model) and is_texts(texts)):
            return
        backwards = self._record(texts[::-1]).rows
        for name, rows in recording.rows.items():
            one, other = _by_input(rows), _by_input(backwards[name])
            if np.abs(one - other).sum() < np.abs(one - other[::-1]).sum():
                raise ValueError(
                    "forward reorders the texts, as a SentenceTransformer's `encode` "
                    "does, so the rows would not follow the inputs. Leave forward at "
                    "None, and the model reads the texts in their order."
                )


def record(
    options: Options,
    batch: Any,
    axes: Axes,
    first_input: int,
    notes_layouts: bool = False,
    stop: Stop | None = None,
) -> Recording:
    """Run a model on a batch as the loader gave it."""
    model = options.model
    batch = fed_to(model, batch, options.device)
    lengths = _lengths_in_batch(options.lengths, batch, axes.inputs, first_input)
    recording = Recording(options, batch, axes, lengths, first_input)
    with explaining_meta_weights(model), explaining_precision(model, batch):
        recording.run(notes_layouts=notes_layouts, stop=stop)
    return recording


def _lengths_in_batch(
    lengths: Any, batch: Any, input_axis: int, first_input: int
) -> Tensor | None:
    """The `lengths` of the inputs of a batch."""
    if lengths is None:
        return None
    if callable(lengths):
        lengths = lengths(batch)
    elif isinstance(lengths, str):
        entries = batch._asdict() if hasattr(batch, "_asdict") else batch
        if not isinstance(entries, Mapping) or lengths not in entries:
            raise ValueError(
                f"lengths={lengths!r} is no key of the batch. For a batch that is "
                "not a dict, pass a function, such as lambda batch: batch[1]."
            )
        lengths = entries[lengths]
    else:
        shape = batch_shape(batch)
        size = shape[min(input_axis, len(shape) - 1)]
        lengths = lengths[first_input : first_input + size]
        if len(lengths) == 0:
            raise ValueError("lengths has fewer entries than there are inputs.")
    return torch.from_numpy(checked_lengths(lengths))


def _by_input(rows: Rows) -> Array:
    """The pooled rows, or else the number of tokens of each input."""
    if rows.positions is None:
        return rows.values
    return np.bincount(rows.positions[:, 0], minlength=rows.n_inputs)
