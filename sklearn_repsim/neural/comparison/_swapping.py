"""Hooks with which a layer of one model stands in for that of another."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..activations._hooks import Hooks
from ..activations._outputs import dequantized, first_real, real_tensors
from ._running import Runner

# From a layer's name, a tensor that it gave and the partner's, to its new output.
Blend = Callable[[str, Tensor, Tensor], Tensor]


class Partner(NamedTuple):
    """A layer of base, and the layer of the other model that can take its place."""

    layer: nn.Module
    other: nn.Module
    takes: Tensor | None  # like the first real-valued argument of `other`


class Swapper:
    """Runs the partners of some layers on the arguments that those layers get."""

    def __init__(self, base: Runner, other: Runner, names: Mapping[str, str]) -> None:
        self.partners: dict[str, Partner] = {}
        self.changed: set[str] = set()  # those whose partner ever gave something else
        self.failures: dict[str, str] = {}  # why a layer cannot be swapped
        self._outputs: dict[str, list[Tensor]] = {}
        self.is_in_partner = False  # a partner may share modules, and so their hooks
        for name, other_name in names.items():
            self.partners[name] = Partner(
                base.model.get_submodule(name),
                other.model.get_submodule(other_name),
                other.trial.takes.get(other_name),
            )
            if base.model is other.model:
                self.failures[name] = "base and other are one model. Pass a deepcopy"
            elif (
                other_name in other.trial.take_additive_mask
                and name not in base.trial.take_additive_mask
            ):  # it would add booleans to its scores, or attend to later tokens
                self.failures[name] = (
                    "its partner takes another kind of attention mask. Load both "
                    "models with one attn_implementation"
                )

    def swap(
        self, names: Iterable[str], hooks: Hooks, blend: Blend | None = None
    ) -> None:
        """While `hooks` last, the layers give their partners' outputs, or a blend."""
        for name in names:
            layer = self.partners[name].layer
            hooks.before(layer, partial(self._before, name))
            hooks.after(layer, partial(self._after, name, blend))

    def _before(self, name: str, layer: nn.Module, args: Any, kwargs: Any) -> None:
        """The partner runs first and on copies, since a layer may change its arguments.

        One that writes to a cache of keys and values, for example, gets its own cache.
        """
        if self.is_in_partner or name in self.failures:
            return
        partner = self.partners[name]
        convert = partial(_as_argument, first_real([args, kwargs]), partner.takes)
        self.is_in_partner = True
        try:
            with torch.no_grad(), torch.random.fork_rng([]):
                args, kwargs = _deep_copy((args, kwargs), convert)
                self._outputs[name] = real_tensors(partner.other(*args, **kwargs))
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:  # a foreign layer may fail in any way
            cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
            self.failures[name] = f"its partner does not take its arguments ({cause})"
        finally:
            self.is_in_partner = False

    def _after(
        self, name: str, blend: Blend | None, layer: nn.Module, args: Any, output: Any
    ) -> Any:
        if self.is_in_partner or name in self.failures:
            return None
        mine, theirs = real_tensors(output), self._outputs.pop(name)
        if failure := _mismatch(mine, theirs):
            self.failures[name] = failure
            return None
        replacements = {}
        for own, other in zip(mine, theirs, strict=False):
            other = _like(other, own)
            if not torch.equal(own, other):
                self.changed.add(name)
                replacements[id(own)] = blend(name, own, other) if blend else other
        if not replacements:
            return None
        return _deep_copy(output, lambda tensor: replacements.get(id(tensor), tensor))


def _mismatch(mine: list[Tensor], theirs: list[Tensor]) -> str | None:
    if not (mine and theirs):
        return "it or its partner gives no floating-point tensor"
    for own, other in zip(mine, theirs, strict=False):  # either may add attentions
        if own.shape != other.shape:
            return (
                f"it gives shape {tuple(own.shape[1:])} for an input, and its partner "
                f"{tuple(other.shape[1:])}"
            )
    return None


def _as_argument(first: Tensor | None, takes: Tensor | None, tensor: Tensor) -> Tensor:
    """A copy of one of a layer's arguments, as its partner takes them."""
    if first is None or takes is None:
        return tensor.detach().clone()
    if tensor.dtype != first.dtype or (takes.is_quantized and tensor is not first):
        return tensor.detach().to(takes.device, copy=True)
    return _like(tensor.detach(), takes).clone()


def _like(tensor: Tensor, model: Tensor) -> Tensor:
    """A tensor with the dtype, the device and any quantisation of another."""
    tensor = dequantized(tensor).to(model.device)
    if model.is_quantized:
        scale, zero = model.q_scale(), model.q_zero_point()
        return torch.quantize_per_tensor(tensor.float(), scale, zero, model.dtype)
    if tensor.dtype != model.dtype:
        # An additive mask holds the lowest number of its dtype, which must stay finite.
        lowest = tensor == torch.finfo(tensor.dtype).min
        return tensor.to(model.dtype).masked_fill(lowest, torch.finfo(model.dtype).min)
    return tensor


class _TensorCopies(TorchFunctionMode):
    """While it is entered, `deepcopy` calls a function in place of copying a tensor."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._function = function

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__:
            return self._function(args[0])
        return function(*args, **kwargs or {})


def _deep_copy(value: Any, function: Callable[[Tensor], Tensor]) -> Any:
    """A copy of any object, with the function's result in the place of each tensor."""
    with _TensorCopies(function):
        return deepcopy(value)
