"""One run of a model on one batch, which pools the outputs of its layers."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..._typing import Array
from ._axes import (
    LAST,
    Axes,
    declared_batch_axis,
    declared_channel_axis,
    usual_channel_axis,
)
from ._feeding import batch_entries, map_tensors, may_hold_a_mask
from ._hooks import Hooks
from ._layers import enclosing
from ._models import named_arguments, uncompiled
from ._options import Options
from ._outputs import Activations, find_activations, tensors_in
from ._padding import Padding, attended
from ._pooling import (
    as_poolings,
    check_pooling_fits,
    is_sampled,
    pool_by_function,
    pool_tokens,
    pooling_label,
    takes_mask,
    token_rows,
)
from ._survey import Survey

_HALVES = torch.float16, torch.bfloat16


class Rows(NamedTuple):
    """One pooling of one layer, on one batch."""

    values: Array
    n_inputs: int
    pooling: Any
    # With pooling="tokens": each row's input, and its position within that input.
    positions: Array | None
    # With "token_mean": the same without the first token, if each input has a second.
    later_mean: Array | None = None
    module: nn.Module | None = None


class Recording(Survey):
    """A run that pools each layer's output as soon as it is there."""

    def __init__(
        self,
        options: Options,
        batch: Any,
        axes: Axes,
        lengths: Tensor | None,
        first_input: int,
    ) -> None:
        super().__init__(options, batch)
        self.axes, self.lengths, self.first_input = axes, lengths, first_input
        self.padding = Padding(uncompiled(options.model), options.pad_id, lengths, axes)
        # The first module that was given tensors, and a copy of its arguments.
        self.call: tuple[nn.Module, Any, Any] | None = None
        self._uses_padding = any(map(takes_mask, options.poolings))
        self.rows: dict[str, Rows] = {}
        # The layers that were pooled over all their tokens, with the number of those.
        self.unmasked: dict[str, int] = {}
        # The layers of padded inputs that no mask is known to fit.
        self.assumed: list[str] = []
        # A pooling that fails may have been given the wrong axes, which shows later.
        self.error: ValueError | None = None

    def _watch_padding(self, hooks: Hooks) -> None:
        model, padding = self.options.model, self.padding
        holders = enclosing(model, self.options.layers)
        hooks.before([model, *holders], self._keep_call)
        if not self._uses_padding:
            return
        padding.read_inputs(batch_entries(self.batch))
        hooks.before(holders, padding.enter)
        hooks.after(holders, padding.leave)
        if padding.mask is None:
            hooks.before(model.modules(), padding.note_call)
        convolutions = [one for one in model.modules() if isinstance(one, nn.Conv1d)]
        # Ahead of the hook that pools a convolution's own output.
        hooks.after(convolutions, padding.note_convolution, prepend=True)
        # What `forward` gives the model is not known yet.
        if self.options.forward is not None or padding.tracer.sources(self.batch):
            hooks.enter_context(padding.tracer)

    def _finish(self, *_: Any) -> None:
        # Only later modules may show that two inputs share their tokens.
        if self.first_input or not self.padding.has_other_inputs:
            super()._finish()

    def _keep_call(self, part: nn.Module, args: Any, kwargs: Any) -> None:
        if self.call is None and list(tensors_in([args, kwargs])):
            # A model may change its arguments.
            args, kwargs = map_tensors((args, kwargs), torch.clone)
            self.call = part, args, kwargs

    def _note_inputs(self, model: nn.Module, args: Any, kwargs: Any) -> Any:
        args, kwargs = super()._note_inputs(model, args, kwargs)
        if self._uses_padding:
            self.padding.read_inputs(named_arguments(model, args, kwargs))
        return args, kwargs

    def batch_axis(self, name: str) -> int:
        """The batch axis of a layer's output, as far as it is known."""
        if name in self.packed or len(self.shapes.outputs[name].shape) < 3:
            return 0
        declared = declared_batch_axis(self.layers[name].module)
        known = self.options.batch_axis, declared, self.axes.batch.get(name), 0
        return next(axis for axis in known if axis is not None)

    def _channel_axis(self, name: str, pooling: str, n_axes: int) -> int:
        """The axis of a layer's features, once the batch axis has been moved first."""
        layer, batch_axis = self.layers[name], self.batch_axis(name)
        given = self.options.channel_axis_of(layer)
        if given is not None:
            if not -n_axes <= given < n_axes or given % n_axes == batch_axis:
                raise ValueError(
                    f"channel_axis={given} cannot hold the features of layer {name!r}, "
                    f"which has {n_axes} axes and the batch on axis {batch_axis}."
                )
            given %= n_axes
            return given + 1 if given < batch_axis else given
        axis = declared_channel_axis(layer.module) or self.axes.channels.get(name)
        if name in self.packed:
            axis = LAST
        if pooling == "spatial_mean" and n_axes == 3:
            has_signals = any(
                "1d" in cls.__name__
                for part in self.options.model.modules()
                for cls in type(part).mro()
            )
            if axis == LAST or not has_signals:
                raise ValueError(
                    f"Layer {name!r} seems to give (n, tokens, d), which has no "
                    "spatial axes. Use 'token_mean', also for a vision transformer. If "
                    "the last axis is space or time, pass channel_axis=1."
                )
        return axis or usual_channel_axis(pooling, n_axes)

    def _pool_output(self, name: str, output: Any) -> None:
        poolings = self.options.pooling_of(self.layers[name])
        is_several = isinstance(poolings, list | tuple)
        for pooling in as_poolings(poolings):
            key = f"{name}:{pooling_label(pooling)}" if is_several else name
            try:
                rows = self._pooled(name, output, pooling)
                self.rows[key] = rows._replace(module=self.layers[name].module)
            except ValueError as error:
                self.error = self.error or error

    def _pooled(self, name: str, output: Any, pooling: Any) -> Rows:
        found = find_activations(output, self._inputs, is_pooled=pooling is not None)
        if callable(pooling):
            mask = self._any_mask(found)
            rows = pool_by_function(pooling, output, name, mask=mask, batch=self.batch)
            return Rows(_to_array(rows, found), len(rows), pooling, None)
        if found is None:
            raise TypeError(
                f"Layer {name!r} gives a {type(output).__name__}, from which no tensor "
                "of rows can be taken. Pass a function as pooling, or choose another "
                "layer."
            )
        values, positions, later_mean = found.values, None, None
        if name in self.packed and found.mask is not None:
            self._check_not_sorted(name, found.mask)
        if values.ndim <= 2:
            if pooling == "tokens":
                raise ValueError(
                    f"Layer {name!r} gives shape {tuple(values.shape)}, which has no "
                    "tokens. Leave it out, or give it another pooling in a dict."
                )
            rows = values.reshape(len(values), -1)
            return Rows(_to_array(rows, found), len(rows), None, None)
        if (batch_axis := self.batch_axis(name)) >= values.ndim:
            raise ValueError(f"batch_axis={batch_axis} is no axis of layer {name!r}.")
        values = values.movedim(batch_axis, 0)
        check_pooling_fits(pooling, tuple(values.shape), name)
        if pooling == "flatten":
            rows = values.flatten(1)
        else:
            channel_axis = self._channel_axis(name, pooling, values.ndim)
            tokens = values.movedim(channel_axis, -1).flatten(1, -2)
            mask = self._token_mask(name, found, tokens, pooling)
            if pooling == "tokens":
                rows, positions = token_rows(tokens, mask, self._is_kept)
                positions[:, 0] += self.first_input
            else:
                rows = pool_tokens(tokens, mask, pooling)
            if pooling == "token_mean" and self.options.skip_first_token is not False:
                later = mask & (mask.cumsum(dim=1) > 1)
                if later.any(dim=1).all():
                    later_mean = _to_array(pool_tokens(tokens, later, pooling), found)
        return Rows(_to_array(rows, found), len(values), pooling, positions, later_mean)

    def _check_not_sorted(self, name: str, mask: Tensor) -> None:
        """Refuse packed sequences that have the inputs' lengths in another order."""
        if self.padding.mask is None or self.padding.mask.ndim != 2:
            return
        own, given = (
            attended(m).sum(dim=1).tolist() for m in (mask, self.padding.mask)
        )
        if own != given and own == sorted(given, reverse=True):
            raise ValueError(
                f"The model sorts each batch by length before layer {name!r}, so its "
                "rows would not follow the inputs. Sort the inputs by falling length "
                "yourself, or let the model pack them with enforce_sorted=False."
            )

    def _any_mask(self, found: Activations | None) -> Tensor | None:
        """The mask for a user's function, which may need it in any shape."""
        if found is not None and found.mask is not None:
            return found.mask.to(found.values.device)
        masks = self.padding.candidates(None if found is None else found.values)
        if found is not None and found.values.ndim == 3:
            sizes = found.values.shape[1:]
            masks = [mask for mask in masks if mask.shape[-1] in sizes] or masks
        return masks[0] if masks else None

    def _token_mask(
        self, name: str, found: Activations, tokens: Tensor, pooling: str
    ) -> Tensor:
        """Which of (inputs, tokens) a pooling takes."""
        shape, mask = (tokens.shape[0], tokens.shape[1]), found.mask
        is_guess = False
        if mask is None and found.values.ndim == 3:
            mask, is_guess = self.padding.fitting_mask(found.values, shape, name)
            if mask is None and pooling != "spatial_mean":
                self._note_unmasked(name, pooling, shape[1])
        if found.values.ndim > 3 and self.options.lengths is not None:
            raise ValueError(
                f"Layer {name!r} has several spatial axes, so lengths cannot tell "
                "which of its positions are padding. Pass a function as its pooling."
            )
        if found.values.ndim > 3:
            masks = self.padding.candidates(found.values)
            is_guess = not all(attended(one).all() for one in masks)
        if is_guess and name not in self.assumed:
            self.assumed.append(name)
        if mask is None:
            mask = torch.ones(shape, dtype=torch.bool, device=tokens.device)
        mask = attended(mask).to(tokens.device)
        if pooling != "tokens" and not mask.any(dim=1).all():
            raise ValueError(
                "An attention mask hides all tokens of a row. Drop that input."
            )
        return mask

    def _note_unmasked(self, name: str, pooling: str, n_tokens: int) -> None:
        if self.padding.mask is None:
            if self.options.pad_id is not None:
                raise ValueError(
                    "pad_id was given, but the model has no input of integer ids with "
                    "shape (n, tokens). Pass lengths instead."
                )
            if self.options.forward is None and may_hold_a_mask(self.batch):
                raise ValueError(
                    "The second part of each batch looks like an attention mask, and "
                    "would be taken for targets. Put it in a dict as 'attention_mask'."
                )
        if pooling != "first_token":
            self.unmasked[name] = n_tokens

    def _is_kept(self, positions: Array) -> Array:
        if self.options.subsample is None:
            return np.ones(len(positions), dtype=bool)
        overall = positions + np.array([self.first_input, 0])
        return is_sampled(overall, self.options.subsample, self.options.seed)


def _to_array(rows: Tensor, found: Activations | None) -> Array:
    """A copy on the host, whose digits show the precision of the layer."""
    rows = rows.detach().to("cpu", copy=True)  # a later operation may be in place
    dtype = rows.dtype if found is None else found.values.dtype
    if dtype in _HALVES and rows.dtype in (torch.float32, torch.float64):
        # A function widened them. Only the digits are cut, since it may need the range.
        step = torch.finfo(dtype).eps / 2
        mantissas, exponents = rows.frexp()
        rows = torch.ldexp((mantissas / step).round() * step, exponents)
    if rows.is_floating_point() and rows.itemsize < 4 and rows.dtype != torch.float16:
        rows = rows.float()  # NumPy has no bfloat16
    return rows.contiguous().numpy()
