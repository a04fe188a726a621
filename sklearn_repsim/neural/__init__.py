"""What runs or trains a network. Nothing else in the package imports torch."""

from ._loss import GULPLoss
from ._net import CriticNet
from ._variational import VariationalDivergence
from ._wasserstein import NeuralWassersteinDistance
from .activations import ActivationExtractor, extract_activations, iter_activations

__all__ = [
    "ActivationExtractor",
    "CriticNet",
    "GULPLoss",
    "NeuralWassersteinDistance",
    "VariationalDivergence",
    "extract_activations",
    "iter_activations",
]
