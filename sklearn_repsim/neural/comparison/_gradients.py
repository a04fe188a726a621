"""The effects of all swaps, estimated from the gradient of the outputs.

If a swap adds δ to a layer's output, the model's output moves by about J δ. For noise
v with E[(v · d)²] = distance(d), one backward pass gives g = Jᵀ v at every layer, and
the swap's effect is about E[(g · δ)²]. That is Hutchinson's estimator of the
Gauss-Newton form, which for logits is half the Fisher information.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..._typing import Array
from ..activations._hooks import Hooks
from ..activations._outputs import real_tensors
from ._outputs import Values
from ._running import Batch, Run, Runner, batch_axis_of
from ._swapping import Swapper


class _Tap(NamedTuple):
    name: str
    weights: Tensor  # one for each position of a layer's output
    batch_axis: int


class GradientEstimator:
    """Estimates each layer's effect on each input, batch after batch."""

    def __init__(
        self,
        runner: Runner,
        swapper: Swapper,
        read: Callable[[Run, Batch], Values],
        n_draws: int,
        seed: int,
    ) -> None:
        self._runner, self._swapper, self._read = runner, swapper, read
        self._n_draws, self._rng = n_draws, np.random.default_rng(seed)
        # For each batch, the `_squares` of each layer, averaged over the draws.
        self._squares: list[dict[str, Array]] = []
        self._unreached: set[str] = set()
        self.is_blocked = False  # whether some module passes no gradient back

    def add(self, batch: Batch) -> None:
        """One forward pass with all partners, and a backward pass for each draw."""
        found = {name: np.zeros((2, batch.n_inputs)) for name in self._swapper.partners}
        self._squares.append(found)
        taps: list[_Tap] = []
        with Hooks() as hooks:
            hooks.after(self._runner.model.modules(), self._note_block)
            # Frozen weights save memory, and get the kernels that their partners get.
            for weights in self._runner.model.parameters():
                if weights.requires_grad and not weights.is_inference():
                    hooks.callback(weights.requires_grad_, True)
                    weights.requires_grad_(False)
            blend = partial(self._tapped, taps, batch.n_inputs)
            self._swapper.swap(found, hooks, blend)
            run = self._runner.run(batch, with_gradients=True)
        if self.is_blocked or not taps:
            return
        with torch.enable_grad():
            outputs = self._read(run, batch)
        for _ in range(self._n_draws):
            slopes = self._slopes(outputs, [tap.weights for tap in taps])
            by_layer = defaultdict(list)  # a layer may run twice, or give two tensors
            for tap, slope in zip(taps, slopes, strict=True):
                if slope is not None:
                    by_input = slope.movedim(tap.batch_axis, 0).reshape(
                        batch.n_inputs, -1
                    )
                    by_layer[tap.name].append(by_input.numpy(force=True))
            for name, parts in by_layer.items():
                found[name] += _squares(np.hstack(parts, dtype=float)) / self._n_draws

    def effects(self) -> dict[str, Array]:
        """Each layer's effect on each input, for those that the gradient reached."""
        if self.is_blocked:
            return {}
        unchanged, squares = {}, {}
        for name in self._swapper.partners:
            found = np.hstack([batch[name] for batch in self._squares])
            if name not in self._swapper.changed:
                unchanged[name] = found[0]
            # A slope of exactly 0 may be that of a step, such as a rounding.
            elif name not in self._unreached and 0 < found[0].sum() < np.inf:
                squares[name] = found
        return unchanged | _shrunk(squares, self._n_draws)

    def _tapped(
        self, taps: list[_Tap], n_inputs: int, name: str, own: Tensor, other: Tensor
    ) -> Tensor:
        """A layer's own output, plus δ at weights of 0, whose gradient is g · δ."""
        axis = batch_axis_of(own, n_inputs, self._runner.batch_axis)
        if axis is not None and not own.is_quantized and torch.is_grad_enabled():
            wide = torch.promote_types(own.dtype, torch.float32)
            change = other.to(wide) - own.detach().to(wide)
            if change.sum().isfinite():
                shape = (*own.shape[:-1], 1) if own.ndim > 1 else own.shape
                taps.append(
                    _Tap(name, change.new_zeros(shape, requires_grad=True), axis)
                )
                return own + (taps[-1].weights * change).to(own.dtype)
        self._unreached.add(name)
        return own

    def _slopes(self, outputs: Values, weights: list[Tensor]) -> list[Tensor | None]:
        """One draw of g · δ at each position. No parameter's `grad` is touched."""
        values, noise = outputs.rows.values, outputs.noise(self._rng)
        try:
            options = {"retain_graph": True, "allow_unused": True}
            return list(torch.autograd.grad(values, weights, noise, **options))
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError:  # some operation has no derivative, or overwrote a value
            self.is_blocked = True
            return [None] * len(weights)

    def _note_block(self, module: nn.Module, args: Any, output: Any) -> None:
        """See whether a module cuts its path, while a residual one keeps the graph."""
        given, made = real_tensors(args), real_tensors(output)
        if self._swapper.is_in_partner or not (given and made):
            return
        if (node := made[0].grad_fn) is not None:
            self.is_blocked |= "NotImplemented" in node.name()  # as for int8 kernels
        elif given[0].requires_grad and not any(one.requires_grad for one in made):
            # A module such as a rotary embedding reads only the shape of its argument.
            has_parameters = next(module.parameters(), None) is not None
            self.is_blocked |= has_parameters or made[0].shape == given[0].shape


def _squares(slopes: Array) -> Array:
    """From each position's g · δ, each input's square of the sum and sum of squares."""
    return np.stack([slopes.sum(axis=1) ** 2, (slopes**2).sum(axis=1)])


def _shrunk(squares: dict[str, Array], n_draws: int) -> dict[str, Array]:
    """Each layer's effect on each input, with less noise.

    The square of the sum is unbiased, but has one degree of freedom for each input. The
    sum of the squares has one for each position, but misses how the positions' changes
    add up or cancel. So the log of their ratio is shrunk to its median over the layers,
    as by James and Stein. A ratio that is far from it for its noise stays as it is.
    """
    if not squares:
        return {}
    whole, apart = np.stack(list(squares.values()), axis=1)
    ratios = np.log(whole.sum(axis=1) / apart.sum(axis=1))
    gaps = ratios - np.median(ratios)
    shares = apart / apart.sum(axis=1, keepdims=True)
    variances = 2 * (shares**2).sum(axis=1) / n_draws
    noise = 4 * variances  # a gap within two standard errors goes altogether
    factors = np.exp(-gaps * noise / np.maximum(gaps**2, noise))
    return dict(zip(squares, whole * factors[:, np.newaxis], strict=True))
