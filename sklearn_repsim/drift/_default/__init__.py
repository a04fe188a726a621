"""The default two-sample test."""

from ._categories import NEW, SHARES
from ._combine import Findings, default_test
from ._evidence import pvalue
from ._numbers import LOCATION, MISSING, REPEATS, SHAPE, SPREAD, TAILS

__all__ = [
    "LOCATION",
    "MISSING",
    "NEW",
    "REPEATS",
    "SHAPE",
    "SHARES",
    "SPREAD",
    "TAILS",
    "Findings",
    "default_test",
    "pvalue",
]
