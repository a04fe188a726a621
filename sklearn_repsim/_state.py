"""A fitted object's state: replaced whole or not at all, and stored with a version."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

FORMAT = 1

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic(fit: Method) -> Method:
    """Put the attributes back if `fit` fails or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(self.__dict__)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class Stored:
    """Pickles with the format's version ahead of the state.

    So a newer file is refused before any of its private classes is looked up.
    """

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return restore, (FORMAT, type(self)), self.__getstate__()


def restore(version: int, cls: Any) -> Any:
    """An object that awaits its state. Every stored file names this function."""
    if version > FORMAT:
        raise ValueError(
            f"This {cls.__name__} was stored in format {version}, and this release of "
            f"sklearn-repsim reads formats up to {FORMAT}. Upgrade sklearn-repsim."
        )
    return cls.__new__(cls)
