"""A page about one batch and its history, for a notebook or a file."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._arguments import check_integer
from .._data.columns import is_missing
from .._messages import counted
from ..drift import DriftMonitor, DriftResult
from ..drift._base import check_tester
from ..drift._comparison.wording import change_of_share
from ..drift._guard.result import verdict_in_words
from ..drift._permutation.explanation import FEWEST_ROWS
from ..drift._privacy import HIDDEN, ShowValues, may_quote
from ._column_panels import SAMPLE_COLOURS
from ._findings import Inspection, what_to_show
from ._html_report import HtmlReport, load_template
from ._report_images import panel_image, timeline_image
from ._report_rows import quoted_rows
from ._report_wording import (
    cost_in_words,
    figure,
    history_summary,
    shortened,
    verdict_on_batch,
    verdict_on_history,
)
from ._timeline import Timeline

_MOST_TABLE_ROWS = 200
_MOST_HEATMAP_ROWS = 25
_N_QUOTED_ROWS, _N_SEGMENTS = 5, 10
_FILTERS = {
    "cost": cost_in_words,
    "counted": counted,
    "figure": figure,
    "short": shortened,
}


class DriftReport(HtmlReport):
    """A page that says whether a batch has drifted, what it costs, and where.

    It gives the verdict in a sentence, a guard's score, the columns ranked by cost or
    distance with their pictures, the rows that show the change, and the timeline. It
    shows in a notebook, and :meth:`write_html` saves it as one file, which has no
    scripts and needs no network. Making it changes no estimator and raises no alarm.

    Parameters
    ----------
    estimator : DriftDetector, HistogramDriftDetector, GuardedEstimator or DriftMonitor
        A fitted one. A monitor brings its history, and the level of its tests.
    X : array-like of shape (n_batch_samples, n_features), default=None
        The batch. Without one, the verdict is that of the history's latest row.
    y : array-like of shape (n_batch_samples,), default=None
        For a guard, the true labels of some or all of the batch's rows.
    history : DataFrame or DriftMonitor, default=None
        What the timeline shows, as in :class:`DriftOverTimeDisplay`.
    segments : str or array-like of shape (n_batch_samples,), default=None
        For a guard, a column by whose values to list the segments that fell most, as in
        :meth:`~sklearn_repsim.GuardedEstimator.score_segments`.
    title : str, default="Drift report"
        The page's heading.
    show_values : "common" or bool, default=None
        As in :class:`~sklearn_repsim.DriftDetector`, which None follows. Only True
        prints rows. False, here or on the detector, keeps all values out of the text
        and the pictures. Column names, shares, scores and the history's times remain,
        and so do the names that a preprocessor gives its columns.
    max_panels : int, default=12
        The most columns and pairs that get a picture. A table lists the others too.

    Attributes
    ----------
    verdict : str
        The verdict in plain words, as for a message that goes with the file.
    result : DriftResult or None
        The test of `X`.

    See Also
    --------
    ColumnDriftDisplay : The pictures of the columns, as a matplotlib figure.
    DriftOverTimeDisplay : The timeline, as a matplotlib figure.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_repsim import DriftDetector
    >>> from sklearn_repsim.plot import DriftReport
    >>> wine = load_wine(as_frame=True).data
    >>> detector = DriftDetector(random_state=0).fit(wine[::2])
    >>> report = DriftReport(detector, wine[1::2].assign(ash=wine["ash"] + 0.3))
    >>> report.verdict
    'The batch has drifted in “ash”.'
    """

    def __init__(
        self,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        history: Any = None,
        segments: Any = None,
        title: str = "Drift report",
        show_values: ShowValues | None = None,
        max_panels: int = 12,
    ) -> None:
        template = load_template("report.html", _FILTERS)
        check_integer(max_panels, "max_panels", "≥ 0", lambda n: n >= 0)
        level, given = None, estimator
        if isinstance(estimator, DriftMonitor):
            if history is None and len(own_history := estimator.history_):
                history = own_history
            estimator, level = estimator.detector_, estimator._current().rules.level
        _check_input(estimator, X, y, history)
        show_values = what_to_show(given, show_values)

        self.result: DriftResult | None = None
        sections: dict[str, Any] = {}
        if X is not None:
            inspection = Inspection.of(estimator, X, y, level, show_values=show_values)
            self.result = inspection.result
            sections["verdict"] = verdict_on_batch(inspection)
            sections |= _about_columns(inspection, max_panels)
            sections["where"] = _about_rows(estimator, inspection, X)
        if segments is not None:
            sections["segments"] = _about_segments(
                estimator, X, segments, y, show_values
            )
        if history is not None:
            score_name = getattr(estimator._test, "scoring_name", "score")
            timeline = Timeline.read(history, _MOST_HEATMAP_ROWS, score_name)
            sections.setdefault("verdict", verdict_on_history(timeline))
            sections["timeline"] = {
                "summary": history_summary(timeline),
                "panels": timeline.panels,
                "wide": timeline_image(timeline, is_narrow=False),
                "narrow": timeline_image(timeline, is_narrow=True),
            }
        self.verdict = sections["verdict"].sentence
        self._title = str(title)
        self._body = template.render(
            title=self._title,
            result=self.result,
            show_values=show_values,
            colours=SAMPLE_COLOURS,
            most_rows=_MOST_TABLE_ROWS,
            **sections,
        )


def _check_input(estimator: Any, X: Any, y: Any, history: Any) -> None:
    check_tester(estimator, "estimator")
    check_is_fitted(estimator)
    if X is None and history is None:
        raise ValueError(
            "There is nothing to report: X is None, and there is no history yet. Pass "
            "a batch as X, or a history."
        )
    if y is not None and X is None:
        raise ValueError(
            "y gives the realised score of a GuardedEstimator on X, so it needs both. "
            "Pass them, or leave y out."
        )


def _about_columns(inspection: Inspection, max_panels: int) -> dict[str, Any]:
    """The table of all findings, and the pictures of the first."""
    findings = inspection.findings
    drawn = inspection.worth_drawing()[:max_panels]
    return {
        "findings": findings,
        "pictures": [(one, panel_image(inspection.panel(one))) for one in drawn],
    }


def _about_segments(
    estimator: Any, X: Any, by: Any, y: Any, show_values: ShowValues
) -> dict[str, Any]:
    """The worst segments: first the harmed, then the unclear, each by its cost."""
    if X is None or not hasattr(estimator, "score_segments"):
        raise ValueError("segments needs a GuardedEstimator and a batch X. Pass both.")
    table = nw.from_native(estimator.score_segments(X, by, y))
    rows = table.rows(named=True)
    for row in rows:
        harmful = None if is_missing(row["harmful"]) else bool(row["harmful"])
        # By the fall alone, segments of a few rows would fill the list.
        fall = np.diff(np.array([row["score"], row["reference_score"]], float)).item()
        cost = row["n_rows"] * np.nan_to_num(fall)
        row["rank"] = [True, None, False].index(harmful), -cost
        row["verdict"] = verdict_in_words(harmful, is_tested=True)
        if is_missing(row["segment"]):
            row["segment"] = "(missing)"
        elif not may_quote(show_values, row["n_rows"]):
            row["segment"] = HIDDEN
    return {
        "name": by if isinstance(by, str) else getattr(by, "name", None) or "segment",
        "count": len(rows),
        "has_several_scores": len(estimator._test.baselines) > 1,
        "rows": sorted(rows, key=lambda row: row["rank"])[:_N_SEGMENTS],
    }


def _about_rows(
    estimator: Any, inspection: Inspection, X: Any
) -> dict[str, Any] | None:
    """The segment and the typical rows of a drift, from a detector that keeps rows."""
    result, show_values = inspection.result, inspection.show_values
    has_enough_rows = min(result.n_batch, result.n_reference) >= FEWEST_ROWS
    if not (result.drift and result.columns and has_enough_rows):
        return None
    if not hasattr(estimator, "explain"):
        return None
    explanation = inspection.test.explain(X, show_values)
    positions = explanation.typical_rows[:_N_QUOTED_ROWS]
    where: dict[str, Any] = {"positions": positions.tolist()}
    if explanation.reference_share is not None:
        shares = explanation.reference_share, explanation.batch_share
        where["shares"] = change_of_share(*shares)
    where["rule"] = explanation.rule
    if may_quote(show_values, 1):
        ranked = (name for one in inspection.findings for name in one.names)
        compared = list(dict.fromkeys(ranked))
        header, rows = quoted_rows(inspection.test.schema, X, positions, compared)
        where |= {"header": header, "rows": rows}
    return where
