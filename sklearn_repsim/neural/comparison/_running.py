"""One run of a model on one batch, for its output and that output's padding."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._torch_modes import seeded
from ..activations._axes import Axes
from ..activations._axis_search import AxisSearch
from ..activations._capture import record
from ..activations._feeding import default_forward, fed_to
from ..activations._hooks import Hooks
from ..activations._layers import _INPUT
from ..activations._models import input_device, named_arguments
from ..activations._options import Options
from ..activations._outputs import batch_shape, find_activations, first_real, tensors_in
from ..activations._padding import Padding, attended


class Batch(NamedTuple):
    """A batch as the loader gave it, and its place among the inputs."""

    data: Any
    start: int
    n_inputs: int


class Run(NamedTuple):
    """What a model gave for a batch."""

    values: Tensor | None  # None if it gave no tensor
    is_named_logits: bool
    masks: list[Tensor]  # those that may describe the values, best first


@dataclass
class Trial:
    """What a run on the first inputs shows of a model's modules, by their names."""

    # The number of axes of each output and "name:input", in the order of the run.
    n_axes: dict[str, int] = field(default_factory=dict)
    # A sample of the first real-valued argument, for its dtype, device and scale.
    takes: dict[str, Tensor] = field(default_factory=dict)
    take_additive_mask: set[str] = field(default_factory=set)
    n_values: int = 0  # in the outputs of all innermost modules and of the model

    def before(self, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        """A module's pre-hook."""
        if found := find_activations([args, kwargs], [], is_pooled=True):
            self.n_axes.setdefault(name + _INPUT, found.values.ndim)
        if (first := first_real([args, kwargs])) is not None:
            self.takes.setdefault(name, first.flatten()[:1].clone())
        if len(args) + len(kwargs) > 1:
            mask = named_arguments(module, args, kwargs).get("attention_mask")
            if isinstance(mask, Tensor) and mask.is_floating_point() and mask.ndim > 2:
                self.take_additive_mask.add(name)

    def after(self, name: str, module: nn.Module, args: Any, output: Any) -> None:
        """A module's hook."""
        found = find_activations(output, [], is_pooled=True)
        self.n_axes.setdefault(name, 0 if found is None else found.values.ndim)
        if found is not None and not (name and list(module.children())):
            self.n_values += found.values.numel()


class Runner:
    """Runs a model as `extract_activations` does. It starts with a trial on a batch.

    `is_cut` says that the batches are slices of an array with a row for each input.
    """

    def __init__(self, options: Options, first: Any, *, is_cut: bool) -> None:
        self.model, self.batch_axis = options.model, options.batch_axis
        self._options, self._axes = options, Axes()
        self.trial = Trial()
        with Hooks() as hooks:
            for name, part in self.model.named_modules(remove_duplicate=False):
                hooks.before(part, partial(self.trial.before, name))
                hooks.after(part, partial(self.trial.after, name))
            recording = record(options, first, self._axes, 0, notes_layouts=True)
        AxisSearch(recording, first, is_cut=is_cut).settle()
        # The axis of a batch that runs over its inputs, which `forward` may move.
        self._input_axis = 0 if is_cut else self._axes.inputs
        if self._input_axis and options.forward is not None:
            self._input_axis = int(self._shape(first) == recording.shapes.inputs)

    def _shape(self, data: Any) -> tuple[int, ...]:
        return batch_shape(fed_to(self.model, data, None))

    def count_inputs(self, data: Any) -> int:
        """The size of a batch."""
        return self._shape(data)[self._input_axis]

    def run(self, batch: Batch, *, with_gradients: bool = False) -> Run:
        """The model's output, or what the user's `forward` returns."""
        options = self._options
        seen: dict[str, Any] = {}

        def note_output(model: nn.Module, args: Any, output: Any) -> None:
            seen["output"] = output

        def forward(model: nn.Module, data: Any) -> None:
            with torch.set_grad_enabled(with_gradients):
                seen["returned"] = (options.forward or default_forward)(model, data)

        is_plain = not with_gradients and options.forward is None
        recorded = options if is_plain else replace(options, forward=forward)
        device = torch.device(input_device(self.model, options.device) or "cpu")
        # A model that draws noise draws the same in each run, so that it cancels.
        seed = (options.seed + batch.start) % 2**63
        with Hooks() as hooks, seeded(seed, device):
            hooks.after(self.model, note_output)
            recording = record(recorded, batch.data, self._axes, batch.start)
        output, returned = seen.pop("output", None), seen.pop("returned", None)
        returned = output if returned is None else returned
        values = _logits_of(returned)
        is_named_logits = values is not None or returned is _logits_of(output)
        if values is None:
            given = list(tensors_in(recording.batch))
            found = find_activations(returned, given, is_pooled=False)
            if found is None:
                return Run(None, False, [])
            if found.mask is not None:
                return Run(found.values, is_named_logits, [found.mask])
            values = found.values
        return Run(values, is_named_logits, _masks(recording.padding, values))


def _masks(padding: Padding, values: Tensor) -> list[Tensor]:
    masks = padding.candidates(values)
    if values.ndim == 3:  # it may have virtual tokens, or have lost some padding
        with suppress(ValueError):
            shape = values.shape[0], values.shape[1]
            fitting, is_guess = padding.fitting_mask(values, shape, "output")
            masks = masks if fitting is None or is_guess else [fitting]
    return list(map(attended, masks))


def no_rows(output: Any, mask: Any) -> Tensor:
    """A pooling that has the padding followed, and keeps nothing."""
    return torch.empty(0, 0)


def _logits_of(output: Any) -> Tensor | None:
    get: Callable[..., Any] = getattr(output, "get", partial(getattr, output))
    logits = get("logits", None)
    return logits if isinstance(logits, Tensor) else None


def batch_axis_of(values: Tensor, n_inputs: int, given: int | None) -> int | None:
    """The axis that runs over the inputs, if there is one."""
    axes = range(max(1, values.ndim - 1))
    fitting = [axis for axis in axes if values.shape[axis] == n_inputs]
    return given if given in fitting else next(iter(fitting), None)
