"""The activations of a model's layers, as arrays."""

from ._extract import extract_activations, iter_activations
from ._extractor import ActivationExtractor

__all__ = ["ActivationExtractor", "extract_activations", "iter_activations"]
