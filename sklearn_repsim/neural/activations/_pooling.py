"""A layer's output as rows: one for each input, or one for each token."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._arguments import check_choice
from ..._typing import Array
from ._layers import read_selectors
from ._models import parameters_of
from ._outputs import dequantized

OVER_TOKENS = "token_mean", "first_token", "last_token"
OVER_POSITIONS = *OVER_TOKENS, "tokens", "spatial_mean"
_POOLINGS = *OVER_POSITIONS, "flatten"


def as_poolings(pooling: Any) -> list[Any]:
    """One pooling or several, as a list."""
    return list(pooling) if isinstance(pooling, list | tuple) else [pooling]


def each_pooling(pooling: Any) -> list[Any]:
    """All that a `pooling` argument holds, for whichever models and layers."""
    if isinstance(pooling, Mapping):
        return [one for own in pooling.values() for one in each_pooling(own)]
    return as_poolings(pooling)


def has_tokens(pooling: Any) -> bool:
    """Whether a `pooling` argument gives any layer a row for each token."""
    return any(
        isinstance(one, str) and one == "tokens" for one in each_pooling(pooling)
    )


def pooling_label(pooling: Any) -> str:
    """What follows a layer's name, if the layer has several poolings."""
    if callable(pooling):
        return getattr(pooling, "__name__", type(pooling).__name__)
    return str(pooling)


def check_pooling(pooling: Any) -> None:
    """Refuse a bad `pooling` argument."""
    if isinstance(pooling, Mapping):
        read_selectors(pooling, "The keys of pooling")
    for own in pooling.values() if isinstance(pooling, Mapping) else [pooling]:
        labels = list(map(pooling_label, as_poolings(own)))
        if not labels or len(set(labels)) < len(labels):
            raise ValueError(
                f"A list of poolings needs one or more with different names, got "
                f"{labels}. A function goes by its __name__."
            )
        for one in as_poolings(own):
            if not (one is None or callable(one)):
                check_choice(one, "pooling", _POOLINGS)


def takes_mask(pooling: Any) -> bool:
    """Whether padding would change the result."""
    if callable(pooling):
        return "mask" in _further_parameters(pooling)
    return pooling in OVER_POSITIONS


def _further_parameters(pooling: Callable[..., Any]) -> list[str]:
    """The names of those after the output."""
    function = pooling.forward if isinstance(pooling, nn.Module) else pooling
    try:
        return list(parameters_of(function))[1:]
    except ValueError:  # torch's built-in functions have no signature
        return []


def pool_by_function(
    pooling: Callable[..., Any], output: Any, name: str, **offered: Any
) -> Tensor:
    """The rows that a user's function makes of an output and the arguments it names."""
    wanted = {
        key: offered[key] for key in _further_parameters(pooling) if key in offered
    }
    rows = pooling(dequantized(output), **wanted)
    if not isinstance(rows, Tensor) or rows.ndim != 2:
        raise ValueError(
            f"pooling must return a tensor of shape (n, features), and for layer "
            f"{name!r} it gave {getattr(rows, 'shape', type(rows).__name__)}."
        )
    return dequantized(rows)


def check_pooling_fits(pooling: str | None, shape: tuple[int, ...], name: str) -> None:
    """Refuse a pooling that is meant for another number of axes."""
    if pooling is None or (pooling in OVER_TOKENS and len(shape) != 3):
        raise ValueError(
            f"Layer {name!r} gives shape {shape}, and pooling={pooling!r} does not "
            "make that one row for each input. For (n, tokens, d): 'token_mean', "
            "'first_token' or 'last_token'. For (n, C, H, W): 'spatial_mean'. For "
            "either: 'flatten', 'tokens' for a row for each position, or a function."
        )


def pool_tokens(tokens: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """One row for each input, from (inputs, tokens, features) and a boolean mask."""
    if pooling in ("first_token", "last_token"):
        counts = mask.cumsum(dim=1)
        wanted = 1 if pooling == "first_token" else counts[:, -1:]
        inputs = torch.arange(len(tokens), device=tokens.device)
        return tokens[inputs, (counts < wanted).sum(dim=1)]
    # Sums in half precision would overflow.
    wide = tokens.to(torch.promote_types(tokens.dtype, torch.float32))
    if not mask.all():
        wide = wide.masked_fill(~mask[:, :, None], 0)  # padding may hold NaN
    means = wide.sum(dim=1) / mask.sum(dim=1, keepdim=True)
    return means.to(tokens.dtype) if tokens.is_floating_point() else means


def token_rows(
    tokens: Tensor, mask: Tensor, select: Callable[[Array], Array]
) -> tuple[Tensor, Array]:
    """A row for each token that counts and that `select` keeps, and its position.

    A position is the input's index in the batch, and the token's among those of that
    input which are not padding. So it is the same for padding on either side.
    """
    counted = mask.numpy(force=True)
    inputs, columns = counted.nonzero()
    positions = np.column_stack([inputs, counted.cumsum(axis=1)[inputs, columns] - 1])
    kept = select(positions)
    return tokens[inputs[kept], columns[kept]], positions[kept]


def is_sampled(positions: Array, share: float, seed: int) -> Array:
    """Which tokens a subsample keeps. Only the seed and their positions decide."""
    draws = np.empty(len(positions))
    inputs, starts = np.unique(positions[:, 0], return_index=True)
    rows_by_input = np.split(np.arange(len(positions)), starts[1:])
    for index, rows in zip(inputs, rows_by_input, strict=False):
        rng, tokens = np.random.default_rng([seed, index]), positions[rows, 1]
        draws[rows] = rng.random(tokens[-1] + 1)[tokens]
    return draws < share
