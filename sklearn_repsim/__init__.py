"""Distances between learned representations, as scikit-learn estimators."""

from .compose import PreprocessedDistance
from .representation import (
    CCADistance,
    CKADistance,
    GULPDistance,
    GULPDistanceCV,
    KernelGULPDistance,
    MutualNeighborsDistance,
    PairwiseRepresentationDistance,
    ProcrustesDistance,
    PWCCADistance,
    RSADistance,
    SVCCADistance,
)
from .scoring import neg_distance_scorer

__version__ = "0.1.0"

__all__ = [
    "CCADistance",
    "CKADistance",
    "GULPDistance",
    "GULPDistanceCV",
    "KernelGULPDistance",
    "MutualNeighborsDistance",
    "PWCCADistance",
    "PairwiseRepresentationDistance",
    "PreprocessedDistance",
    "ProcrustesDistance",
    "RSADistance",
    "SVCCADistance",
    "neg_distance_scorer",
]
