"""Networks that are 1-Lipschitz whatever their weights, and their loss."""

from itertools import pairwise
from math import pi

import torch
from torch import Tensor, nn

from ._ratio_critic import GAIN, check_shape

_PIECES = 8


def _layers(sizes: list[int]) -> tuple[nn.ParameterList, nn.ParameterList]:
    weights = [torch.randn(a, b) / max(a, b) ** 0.5 for a, b in pairwise(sizes)]
    biases = [0.1 * torch.randn(size) for size in sizes[1:]]
    return nn.ParameterList(weights), nn.ParameterList(biases)


def _orthonormal(matrix: Tensor) -> Tensor:
    if len(matrix) < matrix.shape[1]:
        return _orthonormal(matrix.T).T
    basis, triangle = torch.linalg.qr(matrix)
    return basis * triangle.diagonal().sign()  # so that no column flips between steps


class EuclideanCritic(nn.Module):
    """A convex mix of a network, a direction, and plus or minus a distance.

    The network's orthonormal weights and absolute values keep the gradient's norm at
    1. The other parts are the exact critics for a shift and for a change of spread.
    """

    def __init__(self, n_features: int, width: int = 32, depth: int = 3) -> None:
        super().__init__()
        check_shape(width, depth)
        self.weights, self.biases = _layers([n_features] + [width] * depth)
        self.output = nn.Parameter(torch.randn(width) / width**0.5)
        self.direction = nn.Parameter(0.1 * torch.randn(n_features) / n_features**0.5)
        self.center = nn.Parameter(torch.zeros(n_features))
        self.mix = nn.Parameter(torch.zeros(4))

    def forward(self, X: Tensor) -> Tensor:
        hidden = X
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = torch.addmm(bias, hidden, _orthonormal(weight)).abs()
        radius = torch.linalg.vector_norm(X - self.center, dim=1)
        parts = [
            hidden @ nn.functional.normalize(self.output, dim=0),
            X @ nn.functional.normalize(self.direction, dim=0),
            radius,
            -radius,
        ]
        return torch.stack(parts, dim=1) @ torch.softmax(GAIN * self.mix, dim=0)


class L1Critic(nn.Module):
    """A broken line for each column, and a network for what they do together.

    No partial derivative exceeds 1: each column shares that between the two parts.
    The network's first weights are at most 1, and its later layers only take convex
    mixes, maxima and minima.
    """

    knots: Tensor

    def __init__(self, n_features: int, width: int = 32, depth: int = 3) -> None:
        super().__init__()
        check_shape(width, depth)
        self.slopes = nn.Parameter(torch.zeros(n_features, _PIECES))
        self.shares = nn.Parameter(torch.full((n_features,), pi / 4 / GAIN))
        self.first = nn.Parameter(torch.randn(n_features, 2 * width) / GAIN)
        self.biases = nn.Parameter(0.1 * torch.randn(depth, 2 * width))
        sizes = [2 * width] * (depth - 1) + [1]
        self.mixes = nn.ParameterList([torch.randn(2 * width, size) for size in sizes])
        self.register_buffer("knots", torch.zeros(n_features, _PIECES - 1))
        self.is_new = True

    def forward(self, X: Tensor) -> Tensor:
        if self.is_new and self.training:
            ranks = torch.arange(1, _PIECES) * len(X) // _PIECES
            self.knots.copy_(X.detach().sort(dim=0).values[ranks].T)
            self.is_new = False
        shares = torch.sin(GAIN * self.shares).square()
        hidden = X @ (torch.sin(GAIN * self.first) * shares[:, None])
        for bias, mix in zip(self.biases, self.mixes, strict=True):
            a, b = (hidden + GAIN * bias).chunk(2, dim=1)
            hidden = torch.cat([torch.maximum(a, b), torch.minimum(a, b)], dim=1)
            hidden = hidden @ torch.softmax(GAIN * mix, dim=0)
        return hidden[:, 0] + (1 - shares) @ self._lines(X.T.contiguous())

    def _lines(self, columns: Tensor) -> Tensor:
        slopes = torch.sin(GAIN * self.slopes)
        steps = torch.cumsum(-slopes.diff(dim=1) * self.knots, dim=1)
        intercepts = nn.functional.pad(steps, (1, 0))  # they join the pieces
        piece = torch.searchsorted(self.knots, columns.detach())
        return slopes.gather(1, piece) * columns + intercepts.gather(1, piece)


class MeanGapLoss(nn.Module):
    """Minus the batch's mean value less the reference's."""

    def forward(self, values: Tensor, weights: Tensor) -> Tensor:
        return values @ weights * (-2 / len(values))
