"""Warnings that point at the caller's line, and lists and tables in messages."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

_COLLECTED: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's `warn` messages, which `catch_warnings` cannot do safely."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Issue a warning from the first frame outside this package."""
    if (messages := _COLLECTED.get()) is not None:
        messages.append(str(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and _is_internal(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _is_internal(module: str) -> bool:
    # scikit-learn wraps `transform` and `fit_transform`, so its frames lie between.
    return module.partition(".")[0] in ("sklearn_repsim", "sklearn")


def listed(items: Sequence[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def html_row(tag: str, cells: Sequence[str], style: str = "") -> str:
    """A row of a table, in which the text of each cell stays text."""
    start = f'<{tag} style="{style}">' if style else f"<{tag}>"
    return f"<tr>{''.join(f'{start}{escape(cell)}</{tag}>' for cell in cells)}</tr>"
