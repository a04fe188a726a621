"""Distances between two representations of the same inputs."""

from ._cca import CCADistance
from ._chance import chance_level, permutation_test
from ._cka import CKADistance
from ._gulp import GULPDistance
from ._gulp_cv import GULPDistanceCV
from ._incremental import IncrementalRepresentationDistance
from ._intervals import ConfidenceInterval, confidence_interval, difference_interval
from ._kernel_gulp import KernelGULPDistance
from ._neighbors import MutualNeighborsDistance
from ._pairwise import PairwiseRepresentationDistance
from ._procrustes import ProcrustesDistance
from ._pwcca import PWCCADistance
from ._rsa import RSADistance
from ._sketch import GULPSketch
from ._svcca import SVCCADistance

__all__ = [
    "CCADistance",
    "CKADistance",
    "ConfidenceInterval",
    "GULPDistance",
    "GULPDistanceCV",
    "GULPSketch",
    "IncrementalRepresentationDistance",
    "KernelGULPDistance",
    "MutualNeighborsDistance",
    "PWCCADistance",
    "PairwiseRepresentationDistance",
    "ProcrustesDistance",
    "RSADistance",
    "SVCCADistance",
    "chance_level",
    "confidence_interval",
    "difference_interval",
    "permutation_test",
]
