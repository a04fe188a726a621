"""The pictures of the reports, as SVG files within URLs."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from math import ceil
from threading import RLock

from matplotlib import style
from matplotlib.figure import Figure

from ..representation import LayerComparison
from ._findings import Panel
from ._layer_profile import PANELS_IN_A_ROW, LayerProfileDisplay
from ._timeline import Timeline
from ._timeline_panels import draw_panels, panel_heights, without_repeats

_LETTERS_IN_KEY = 6  # the width of a legend's mark and its margins
# Text stays text, which is small and lets the browser find fonts for any script. A
# fixed salt gives the same file for the same input.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "drift", "font.size": 9.5}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FONT_LIST = re.compile(r"(?<=[ :])'DejaVu Sans', [^;\"<>]*sans-serif")
# Styles and warning filters are global. Threads that overlapped would restore each
# other's, and leave ours in place.
_STYLE_LOCK = RLock()


def panel_image(panel: Panel) -> str:
    """A column or a pair, without a title or a legend."""
    with _own_style():
        figure = Figure(figsize=(4.1, 2.5), layout="constrained")
        panel.draw(figure.add_subplot())
        return _as_url(figure)


def timeline_image(timeline: Timeline, is_narrow: bool) -> str:
    """All panels of a timeline, with each legend above its panel."""
    heights = panel_heights(timeline, timeline.panels)
    width, n_letters = (4.3, 50) if is_narrow else (10, 120)
    with _own_style():
        figure = Figure(layout="constrained")
        grid = figure.subplots(
            len(heights), sharex=True, squeeze=False, height_ratios=heights
        )
        axes = dict(zip(timeline.panels, grid[:, 0], strict=True))
        _, legends = draw_panels(axes, timeline, is_narrow=is_narrow)
        n_lines = 0
        for name, entries in without_repeats(legends, "severity").items():
            if not entries:
                continue
            n_columns = n_letters // (max(map(len, entries)) + _LETTERS_IN_KEY) or 1
            n_lines += ceil(len(entries) / n_columns)
            axes[name].legend(
                entries.values(),
                entries,
                loc="lower right" if is_narrow else "lower left",
                bbox_to_anchor=(int(is_narrow), 1),
                ncols=n_columns,
                columnspacing=1,
                handletextpad=0.4,
                borderaxespad=0.1,
                frameon=False,
                fontsize="small",
            )
        figure.set_size_inches(width, sum(heights) + 0.17 * n_lines)
        return _as_url(figure)


def profile_image(layers: LayerComparison, *, is_narrow: bool) -> str:
    """Each layer's distance against depth, with a panel for each metric."""
    n_panels = len({one.metric for one in layers.distances})
    n_columns = 1 if is_narrow else min(n_panels, PANELS_IN_A_ROW)
    n_rows = ceil(n_panels / n_columns)
    with _own_style():
        size = (5, 2.6 * n_rows) if is_narrow else (11, 3.3 * n_rows)
        figure = Figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]
        LayerProfileDisplay(layers).plot(axes)
        return _as_url(figure)


@contextmanager
def _own_style() -> Iterator[None]:
    """Matplotlib's defaults for the time being, whatever style the user has set."""
    with _STYLE_LOCK, style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # Its fonts only measure the text. Those of the browser draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def _as_url(figure: Figure) -> str:
    """A figure as the source of an image. Call it within `_own_style`."""
    file = StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(file, format="svg", dpi=130, metadata=metadata)
    svg = file.getvalue()
    svg = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", svg[svg.index("<svg") :])
    svg = _FONT_LIST.sub("'DejaVu Sans', Verdana, sans-serif", svg)
    svg = re.sub(r"\n\s*", " ", svg)
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
