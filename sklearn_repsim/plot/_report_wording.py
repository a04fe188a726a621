"""The sentences of a report."""

import re
from collections.abc import Sequence
from math import isinf, isnan
from typing import Any, NamedTuple

import numpy as np

from .._messages import counted
from ._canvas import cut_in_middle
from ._findings import Inspection
from ._timeline import Timeline

_MOST_NAMED = 3
_WOULD_SETTLE = "for the rows from rows_to_label would settle it."
# One of these in a name would turn the rest of its sentence around.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Verdict(NamedTuple):
    """A plain sentence, with a heading and the name of its colour in the template."""

    heading: str
    sentence: str
    tone: str  # "bad", "warning", "good" or "unknown"


def shortened(value: Any, longest: int = 120) -> str:
    """A user's text, cut in the middle if it is long."""
    text = _DIRECTION_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", str(value))
    return cut_in_middle(text, longest)


def figure(value: float | None, digits: int = 3) -> str:
    """A number, or a dash if there is none."""
    if value is None or isnan(value):
        return "–"
    is_large = 10**digits <= abs(value) < 1e12
    return f"{value:,.0f}" if is_large else f"{value + 0.0:.{digits}g}"


def cost_in_words(cost: float | None) -> str:
    """A cost, which is infinite if the model fails on a column's values."""
    return "model fails" if cost is not None and isinf(cost) else figure(cost, 2)


def verdict_on_batch(inspection: Inspection) -> Verdict:
    """What a test found, and for a guard, what that does to the model."""
    result, harm = inspection.result, getattr(inspection.result, "verdict", None)
    if not result.tested and harm != "harmful":
        return Verdict(
            "Not tested", f"The batch was not tested: {result.note}", "unknown"
        )
    names = [one.title for one in inspection.findings if one.is_blamed]
    is_calibrated = result.usual_distance is not None
    if result.drift:
        sentence = f"The batch has drifted{_where(names)}."
    else:
        usual = "its periods usually do" if is_calibrated else "chance explains"
        sentence = f"The batch differs from the reference no more than {usual}."
        if "min_distance" in result.note:
            sentence = "The batch differs from the reference, but too little to count."
        elif isnan(result.pvalue):  # a representation metric, which has no test
            sentence = "The batch's distance from the reference is below min_distance."
    if harm is not None:
        sentence = f"{sentence if result.tested else ''} {_about_score(result)}".strip()
    name, cost = next(iter(inspection.costs.items()), (None, 0))
    if harm == "harmful" and isinf(cost):
        sentence += f" The values in {_quoted(name)} are new to it."
    elif harm == "harmful" and cost > 0:
        of = getattr(result, "costs_in", "")
        sentence += f" The change in {_quoted(name)} costs {figure(cost, 2)} in {of}."
    elif harm == "unclear":
        doubtful = getattr(result, "doubtful_columns", ())
        if doubtful:
            sentence += f" The change{_where(doubtful)} may be real, or a fault."
        labels = "More labels" if getattr(result, "n_labels", 0) else "Labels"
        sentence += f" {labels} {_WOULD_SETTLE}"
    return _verdict(bool(result.drift), harm, sentence)


def _about_score(result: Any) -> str:
    name = result.deciding_score
    if (score := result.scores.get(name)) is None:
        return "The model fails on it." if result.harmful else f"It has no {name}."
    verb = "is" if result.is_realized else "is estimated at"
    sentence = (
        f"The model's score ({name}) {verb} {figure(score)}, against "
        f"{figure(result.reference_scores[name])} on the reference"
    )
    if result.harmful:
        return f"{sentence}: a fall of more than is tolerated."
    if result.harmful is False and score < result.least_score:
        return f"{sentence}: a fall that may be chance or usual variation."
    return f"{sentence}."


def verdict_on_history(timeline: Timeline) -> Verdict:
    """What was found in the latest period or window."""
    last = int(np.argsort(timeline.x, kind="stable")[-1])
    subject, status = f"The latest {_unit(timeline)}", timeline.status[last]
    if status == "not tested":
        return Verdict("Not tested", f"{subject} was not tested.", "unknown")
    pairs = map(" × ".join, timeline.blamed_pairs[last])
    names = [*timeline.blamed_columns[last], *pairs]
    sentence = f"{subject} shows no drift."
    if status == "drift":
        sentence = f"{subject} has drifted{_where(names)}."
    harm, timeline = timeline.verdicts()[last] or None, timeline.decided_at(last)
    named = f" ({timeline.score_name})" * (timeline.score_name != "score")
    if isnan(score := timeline.numbers("score")[last]):
        sentence += " The model fails on it." * (harm == "harmful")
    else:
        sentence += (
            f" The model's score{named} is estimated at {figure(score)}, against "
            f"{figure(timeline.numbers('reference_score')[last])} on the reference."
        )
        if not isnan(realised := timeline.numbers("realized_score")[last]):
            is_partial = not isnan(timeline.numbers("realized_low")[last])
            source = (
                "some true labels it is about"
                if is_partial
                else "the true labels it is"
            )
            sentence += f" On {source} {figure(realised)}."
    if harm == "unclear":
        sentence += f" Labels {_WOULD_SETTLE}"
    return _verdict(status == "drift", harm, sentence)


def history_summary(timeline: Timeline) -> str:
    """How many periods or windows drifted, did harm, or were not tested."""
    count, n_drifted = len(timeline.x), np.sum(timeline.status == "drift")
    parts = [f"Drift in {n_drifted:,} of {counted(count, _unit(timeline))}"]
    if "harmful" in timeline.frame.columns:
        parts.append(f"harm in {timeline.flags('harmful').sum():,}")
    if n_unclear := np.sum(timeline.verdicts() == "unclear"):
        parts.append(f"{n_unclear:,} unclear")
    if "alarm" in timeline.frame.columns:
        parts.append(counted(timeline.flags("alarm").sum(), "alarm"))
    if n_untested := np.sum(timeline.status == "not tested"):
        parts.append(f"{n_untested:,} not tested")
    return f"{'; '.join(parts)}."


def _verdict(has_drifted: bool, harm: str | None, sentence: str) -> Verdict:
    if harm == "harmful":
        heading = "Harmful drift" if has_drifted else "Harm to the model"
        return Verdict(heading, sentence, "bad")
    if harm == "unclear":
        return Verdict("Unclear whether there is harm", sentence, "unknown")
    if not has_drifted:
        return Verdict("No drift", sentence, "good")
    if harm is None:
        return Verdict("Drift", sentence, "bad")
    return Verdict("Drift, but no sign of harm", sentence, "warning")


def _where(names: Sequence[str]) -> str:
    shown = [_quoted(name) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED:,} more")
    if len(shown) > 1:
        return f" in {', '.join(shown[:-1])} and {shown[-1]}"
    return f" in {shown[0]}" if shown else ""


def _quoted(name: Any) -> str:
    return f"“{shortened(name, 60)}”"


def _unit(timeline: Timeline) -> str:
    return "period" if "period" in timeline.frame.columns else "window"
