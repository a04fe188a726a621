"""Distances that train a network. Nothing else in the package imports torch."""

from ._net import CriticNet
from ._variational import VariationalDivergence
from ._wasserstein import NeuralWassersteinDistance

__all__ = ["CriticNet", "NeuralWassersteinDistance", "VariationalDivergence"]
