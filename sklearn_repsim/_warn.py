"""Warnings that point at the caller's line."""

import inspect
import warnings


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Issue a warning from the first frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _is_internal(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _is_internal(module: str) -> bool:
    # scikit-learn wraps `transform` and `fit_transform`, so its frames lie between.
    return module.partition(".")[0] in ("sklearn_repsim", "sklearn")
