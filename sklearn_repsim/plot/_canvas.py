"""Axes, colours and labels that all Displays share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
MARKERS = "osD^vPX"
GREY = "#8C8C8C"


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    """The caller's axes, or those of a new figure with this size in inches."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def as_label(value: Any, longest: int = 32) -> str:
    """A user's text on one line, cut in the middle, and never read as mathematics."""
    text = " ".join(str(value).split())
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def side_legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> Any:
    """A legend to the right of the axes, where it hides nothing."""
    return ax.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
