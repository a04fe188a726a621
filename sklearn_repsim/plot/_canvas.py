"""Axes, colours and labels that all Displays share."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import matplotlib.pyplot as plt

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
MARKERS = "osD^vPX"
GREY = "#8C8C8C"


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    """The caller's axes, or those of a new figure with this size in inches."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def cut_in_middle(text: str, longest: int) -> str:
    """A text of at most `longest` letters that keeps both ends."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"


def as_label(value: Any, longest: int = 32) -> str:
    """A user's text on one line, cut in the middle, and never read as mathematics."""
    return cut_in_middle(" ".join(str(value).split()), longest).replace("$", r"\$")


def as_labels(values: Sequence[Any], longest: int = 32) -> list[str]:
    """Labels that are cut where they are alike, so that they still differ."""
    texts = list(map(str, values))
    if len(set(texts)) > 1 and max(map(len, texts)) > longest:
        start = _shared_start(texts)
        end = _shared_start([text[start:][::-1] for text in texts])
        texts = [f"…{text[start:]}" if start > 4 else text for text in texts]
        texts = [f"{text[:-end]}…" if end > 4 else text for text in texts]
    cuts = ([as_label(text, n * longest) for text in texts] for n in (1, 2, 3))
    distinct = (cut for cut in cuts if len(set(cut)) == len(set(texts)))
    return next(distinct, [as_label(text, longest) for text in texts])


def _shared_start(texts: list[str]) -> int:
    """The length of the whole words with which all texts start."""
    words = [re.findall(r"[\W_]*[^\W_]+", text) for text in texts]
    shared = takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))
    return sum(len(each[0]) for each in shared)


def side_legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> Any:
    """A legend to the right of the axes, where it hides nothing, if there is room."""
    if ax.figure.get_layout_engine() is None:  # the figure's edge would cut it off
        return ax.legend(handles, labels)
    return ax.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
