"""How far a model's outputs are from those of base, position by position."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._typing import Array
from ..activations._outputs import dequantized
from ._running import Batch, Run, batch_axis_of

_CHUNK = 2**19  # values that are worked on at a time
_LARGEST_EXPONENT = 80  # whose exponential is finite in float32


class Rows(NamedTuple):
    """An output as a row for each position that is not padding."""

    values: Tensor  # (positions, features or classes)
    inputs: Array  # the input of each row, within the batch
    tokens: Array  # its position within that input, padding aside
    n_inputs: int
    ignores_padding: bool  # whether there was a mask with padding that did not fit

    def by_input(self, values: Array) -> Array:
        """The sum over each input's rows."""
        return np.bincount(self.inputs, values, self.n_inputs)


class IncomparableError(Exception):
    """Why some outputs cannot be compared."""


def output_rows(run: Run, batch: Batch, batch_axis: int | None, name: str) -> Rows:
    """Lay an output out by position, and drop the padding."""
    if run.values is None:
        raise IncomparableError(f"{name} returns no tensor")
    values = dequantized(run.values)
    if (axis := batch_axis_of(values, batch.n_inputs, batch_axis)) is None:
        raise IncomparableError(
            f"{name} gives shape {tuple(values.shape)} for {batch.n_inputs} inputs"
        )
    values = values.movedim(axis, 0)
    masks = [mask for mask in run.masks if mask.ndim == 2 and values.ndim > 2]
    mask = next((mask for mask in masks if mask.shape == values.shape[:2]), None)
    if mask is None and values.ndim == 3:  # (n, channels, time)
        mask = next((mask for mask in masks if mask.shape == values.shape[::2]), None)
        values = values if mask is None else values.mT
    elif mask is None and values.ndim > 3:  # (n, channels, height, width)
        values = values.movedim(1, -1)
    values = values[:, None] if values.ndim == 1 else values
    values = values.reshape(len(values), -1, values.shape[-1])
    counted = np.ones(values.shape[:2], dtype=bool)
    if mask is not None:
        counted = mask.numpy(force=True).repeat(
            values.shape[1] // mask.shape[1], axis=1
        )
    inputs, columns = counted.nonzero()
    return Rows(
        values.flatten(0, 1) if counted.all() else values[inputs, columns],
        inputs,
        counted.cumsum(axis=1)[inputs, columns] - 1,
        batch.n_inputs,
        ignores_padding=mask is None and not all(one.all() for one in masks),
    )


def check_same_positions(rows: Rows, other: Rows) -> None:
    """Refuse outputs that have other classes, features or tokens."""
    if (width := rows.values.shape[1]) != other.values.shape[1]:
        raise IncomparableError(
            f"base gives {width:,} values for each position, and other gives "
            f"{other.values.shape[1]:,}"
        )
    if not np.array_equal(rows.inputs, other.inputs):
        raise IncomparableError(
            "the models give other numbers of positions for an input"
        )


def _chunks(values: Tensor) -> Iterator[Tensor]:
    """Some rows at a time, in at least single precision."""
    wide = torch.promote_types(values.dtype, torch.float32)
    for chunk in values.detach().split(max(1, _CHUNK // values.shape[1])):
        yield chunk.to(wide)


def _signs(like: Tensor, rng: np.random.Generator) -> Tensor:
    """Rademacher noise."""
    signs = rng.integers(2, size=tuple(like.shape), dtype=bool)
    return torch.from_numpy(signs).to(like).mul_(2).sub_(1)


class Values:
    """The outputs of base, from which others are at a squared Euclidean distance."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.sizes = rows.by_input(self._sizes())  # what the distances are divided by
        if not np.isfinite(self.sizes).all():
            raise ValueError(
                "base gives NaN or infinity outside of the padding, so there is "
                "nothing to compare with. Check its precision and the inputs."
            )

    def _sizes(self) -> Array:
        return self._distances(torch.zeros(()).expand_as(self.rows.values))

    def distances(self, other: Tensor) -> Array:
        """For each row. A row that holds NaN is infinitely far."""
        found = self._distances(other)
        return np.where(np.isnan(found), np.inf, found)

    def _distances(self, other: Tensor) -> Array:
        pairs = zip(_chunks(self.rows.values), _chunks(other), strict=True)
        found = [self._between(mine, theirs.to(mine)) for mine, theirs in pairs]
        return torch.cat(found).numpy(force=True).astype(np.float64)

    def _between(self, mine: Tensor, theirs: Tensor) -> Tensor:
        # In double precision, the squares of single precision stay in range.
        return (theirs - mine).cpu().double().square().sum(dim=1)

    def noise(self, rng: np.random.Generator) -> Tensor:
        """Noise v for which E[(v · d)²] is the distance of a small change d."""
        values = self.rows.values
        noise = torch.empty_like(values, requires_grad=False)
        start = 0
        for chunk in _chunks(values):
            noise[start : start + len(chunk)] = self._noise(chunk, rng)
            start += len(chunk)
        return noise

    def _noise(self, mine: Tensor, rng: np.random.Generator) -> Tensor:
        return _signs(mine, rng)


class Logits(Values):
    """The logits of base, from which others are at KL(base ‖ other)."""

    def _sizes(self) -> Array:
        largest = [chunk.amax(dim=1) for chunk in _chunks(self.rows.values)]
        return np.where(torch.cat(largest).isfinite().numpy(force=True), 1.0, np.nan)

    def _between(self, mine: Tensor, theirs: Tensor) -> Tensor:
        log_p = _by_class(mine).log_softmax(dim=1)
        log_ratio = _by_class(theirs).log_softmax(dim=1).sub_(log_p)
        p = log_p.exp_()
        if log_ratio.max() < _LARGEST_EXPONENT and log_ratio.min() > -torch.inf:
            # Σ p (q/p − 1) is 0. With it, each term is positive and rounding cancels.
            return log_ratio.expm1().sub_(log_ratio).mul_(p).sum(dim=1).clamp(min=0)
        return torch.where(p > 0, -p * log_ratio, 0).sum(dim=1).clamp(min=0)

    def _noise(self, mine: Tensor, rng: np.random.Generator) -> Tensor:
        # Its covariance is half the Fisher information, diag(p) − p pᵀ. So is that of
        # the score of a sampled label, but a rare label makes that far noisier.
        p = _by_class(mine).softmax(dim=1)
        noise = _signs(p, rng).mul_(p.sqrt())
        noise -= p * noise.sum(dim=1, keepdim=True)
        return noise[:, -mine.shape[1] :] / np.sqrt(2)


def _by_class(logits: Tensor) -> Tensor:
    """A single logit is the log-odds of the second of two classes."""
    return torch.cat([0 * logits, logits], dim=1) if logits.shape[1] == 1 else logits


def top_classes(logits: Tensor) -> Array:
    """The prediction for each row, or -1 if it holds NaN."""
    found = [_by_class(chunk).max(dim=1) for chunk in _chunks(logits)]
    classes = [one.indices.masked_fill(one.values.isnan(), -1) for one in found]
    return torch.cat(classes).numpy(force=True)
