"""Tests of whether a batch is distributed like a reference."""

from ._detector import DriftDetector
from ._monitor import DriftMonitor
from ._over_time import drift_over_time
from ._result import DriftResult

__all__ = ["DriftDetector", "DriftMonitor", "DriftResult", "drift_over_time"]
