"""The axes of all of a model's layers, from its first batch and a few small runs."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ._axes import (
    Shapes,
    declared_batch_axis,
    declared_channel_axis,
    find_batch_axis,
    find_channel_axis,
    other_sizes,
    usual_channel_axis,
)
from ._feeding import fed_to, is_texts, resized, stretched
from ._hooks import Hooks, attempting
from ._outputs import batch_shape, tensors_in
from ._pooling import OVER_POSITIONS, as_poolings
from ._recording import Recording
from ._replay import Replay, can_replay
from ._sources import SourceTracer
from ._survey import Survey


class AxisSearch:
    """Fills in the `axes` of a recording, which assumed the usual ones.

    `is_cut` says that the batch is certain to have its inputs on the first axis.
    """

    def __init__(self, recording: Recording, batch: Any, *, is_cut: bool) -> None:
        self._recording, self._batch = recording, batch
        self._options, self._shapes = recording.options, recording.shapes
        self._is_cut = is_cut or is_texts(recording.batch)
        # Each extra run is made only if some layer is in doubt, and only once.
        self._with_size = cache(lambda size: self._survey(partial(resized, size=size)))
        self._with_double_size = cache(
            lambda: self._survey(lambda batch: stretched(resized(batch, 2)))
        )

    def settle(self) -> bool:
        """Find the axes, and say whether the batch must be recorded again."""
        axes, options = self._recording.axes, self._options
        axes.inputs = self._input_axis()
        axes.aligns_inputs = self._recording.padding.aligned_inputs()
        has_padding = options.pad_id is not None or options.lengths is not None
        is_revised = axes.aligns_inputs or (has_padding and axes.inputs != 0)
        for name in self._shapes.outputs:
            poolings = as_poolings(options.pooling_of(self._recording.layers[name]))
            if name not in self._recording.packed and not all(map(callable, poolings)):
                is_revised |= self._settle_batch_axis(name)
                is_revised |= self._settle_channel_axis(name, poolings)
        axes.n_virtual = self._count_virtual_tokens()
        return is_revised or axes.n_virtual > 0

    def _count_virtual_tokens(self) -> int:
        """The tokens that the model puts before the ids, as in prompt tuning.

        A single one is a class token, and counts as it does if a tokenizer adds it.
        """
        recording, n_ids = self._recording, self._recording.padding.n_ids
        if n_ids is None or not can_replay(recording):
            return 0
        shapes = [one.shape for one in self._shapes.outputs.values()]
        if not any(len(shape) == 3 and shape[1] > n_ids + 1 for shape in shapes):
            return 0
        replay, tracer = Replay(recording), SourceTracer()

        def mark(part: Any, args: Any, kwargs: Any) -> None:
            tracer.mark(tensors_in([args, kwargs]), "input")

        def trace(hooks: Hooks) -> None:
            hooks.before(replay.module, mark)
            hooks.enter_context(tracer)

        replay.run([0], is_cut=False, watch=trace, layers=[])
        counts = [k for k, length in tracer.prefixes if length == n_ids and k > 1]
        return max(counts, default=0)

    def _survey(self, change: Callable[[Any], Any]) -> Shapes:
        """The shapes on a changed batch, as far as the model gets with it."""
        model, survey = self._options.model, None
        with attempting():
            batch = change(fed_to(model, self._batch, self._options.device))
            survey = Survey(self._options, batch)
            survey.run(notes_layouts=True)
        return Shapes() if survey is None else survey.shapes

    def _input_axis(self) -> int:
        """The axis of the model's inputs that runs over the batch."""
        inputs, given = self._shapes.inputs, self._options.batch_axis
        if inputs is None or len(inputs) < 2 or given == 0:
            return 0
        if given is not None:
            return self._input_axis_given(given, *inputs[:2])
        return int(self._is_read_sequence_first(*inputs[:2]) or self._is_transposed())

    def _is_read_sequence_first(self, first: int, second: int) -> bool:
        """Whether a sequence-first layer of torch's gets the inputs as they are."""
        if (first, second) not in self._shapes.sequences:
            return False
        if first != second:
            return True
        other = self._with_size(other_sizes(first)[0])
        sizes = (other.inputs or (first, second))[:2]
        return sizes != (first, second) and sizes in other.sequences

    def _is_transposed(self) -> bool:
        """Whether `forward` moves the batch to the second axis of the inputs."""
        if not self._is_cut or self._options.forward is None:
            return False
        n_inputs = batch_shape(self._recording.batch)[0]
        if (self._shapes.inputs or ())[1:2] != (n_inputs,):
            return False
        size = other_sizes(n_inputs)[0]
        inputs = self._with_size(size).inputs or ()
        return inputs[1:2] == (size,) and inputs[0] != size

    def _input_axis_given(self, batch_axis: int, first: int, second: int) -> int:
        """The same, if the user has given the batch axis of the outputs."""
        outputs = self._shapes.outputs
        names = [name for name in outputs if len(outputs[name].shape) > batch_axis + 1]
        if not names:
            return 0
        if first != second:
            return int(outputs[names[0]].shape[batch_axis] == second)
        if self._options.pad_id is None:
            return 0  # the sizes are equal, and nothing else depends on the axis
        other = self._with_size(other_sizes(first)[0])
        if names[0] not in other.outputs or other.inputs is None:
            return 1
        return int(other.outputs[names[0]].shape[batch_axis] != other.inputs[0])

    def _settle_batch_axis(self, name: str) -> bool:
        layer, axes = self._recording.layers[name], self._recording.axes
        known = self._options.batch_axis, declared_batch_axis(layer.module)
        if known != (None, None):
            return False
        axis = None
        is_inner = layer.module is not self._options.model
        if is_inner and len(self._shapes.outputs[name].shape) == 3:
            # The parts of torch's own transformer layers follow their `batch_first`.
            named = dict(self._options.model.named_modules(remove_duplicate=False))
            parent = named[layer.path.rpartition(".")[0]]
            if type(parent).__module__.startswith("torch.nn."):
                axis = declared_batch_axis(parent)
        if axis is None:
            axis = find_batch_axis(name, self._shapes, axes.inputs, self._with_size)
        axes.batch[name] = axis
        return axis != 0

    def _settle_channel_axis(self, name: str, poolings: list[Any]) -> bool:
        layer = self._recording.layers[name]
        n_axes = len(self._shapes.outputs[name].shape)
        given = self._options.channel_axis_of(layer)
        known = given, declared_channel_axis(layer.module)
        assumed = [
            usual_channel_axis(pooling, n_axes)
            for pooling in poolings
            if pooling in OVER_POSITIONS
        ]
        if known != (None, None) or not assumed or n_axes < 3:
            return False
        if self._recording.batch_axis(name) != 0:
            return False
        axis = find_channel_axis(name, self._shapes, assumed[0], self._with_double_size)
        self._recording.axes.channels[name] = axis
        return set(assumed) != {axis}
