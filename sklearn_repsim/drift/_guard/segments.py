"""The score of each segment of a batch, against that segment of the reference."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from ..._data.containers import take_columns
from ..._data.groups import read_labels
from ..._data.row_index import check_same_labels, row_labels
from ..._data.samples import Sample
from ..._data.tables import find_columns
from ..._typing import Array
from .assessment import GuardTest, has_changed, table_of
from .baseline import TAIL, Baseline, Estimate, gravest
from .labels import TAIL_TO_CLEAR, LabelledBatch
from .outputs import prediction_distance
from .readings import Readings
from .rows import GuardRows
from .strata import ExpectedErrors
from .targets import match_labels

_FIGURES = "reference_score", "score", "low", "high"
_MOST_SEGMENTS = 1000
_FEWEST_ROWS = 5  # of a segment in the reference, for it to have a score there
_LARGEST_FLOAT32 = 1e38


def score_segments(test: GuardTest, sample: Sample, by: Any, y: Any) -> dict[str, Any]:
    """The columns of a table with a row for each segment, the largest fall first."""
    rows = test.detector_test.read(sample, is_stream=True)
    batch = GuardRows(rows, test.outputs_of(sample), row_labels(sample.rows), None)
    names, ours, theirs = _segments(test, sample, batch, by)
    found = test.detector_test.test(rows, None, False)
    readings = test.readings(batch, found, segments=(ours, theirs))
    known = match_labels(y, len(batch), batch.index, test.classes, "X")
    records = []
    for code, name in enumerate(names):
        own = np.flatnonzero(theirs == code)
        baselines = [_within(one, test, ours == code) for one in test.baselines]
        estimates = _estimates(
            test, readings, baselines, own, known, has_changed(found), TAIL / len(names)
        )
        harmful = estimates[k := gravest(estimates)].harmful
        # The figures are those of the score that decides, if it has any.
        k = 0 if np.isnan(baselines[k].score) or estimates[k].score is None else k
        shown, reference = estimates[k], baselines[k].score
        figures = reference, shown.score, *(shown.interval or (shown.score,) * 2)
        harmful = None if np.isnan(reference) else harmful
        records.append((name, len(own), *figures, harmful, baselines[k].metric.name))
    falls = np.array([record[2:4] for record in records], float) @ [1, -1]
    columns = zip(*(records[i] for i in np.argsort(-falls, kind="stable")), strict=True)
    return {
        name: np.array(values, float) if name in _FIGURES else list(values)
        for name, values in zip(
            ("segment", "n_rows", *_FIGURES, "harmful", "scoring"), columns, strict=True
        )
    }


def _estimates(
    test: GuardTest,
    readings: Readings,
    baselines: list[Baseline],
    rows: Array,
    known: tuple[Array, Array],
    has_drifted: bool,
    tail: float,
) -> list[Estimate]:
    """Of each score in one segment."""
    outputs, estimates = readings.outputs.take(rows), []
    shift = prediction_distance(
        test.held_out.outputs, readings.outputs, test.imputer.n_classes
    )
    for one in baselines:
        scores = readings.scores(one.metric, rows)
        # A segment that the reference lacks gets its interval as the whole batch does.
        whole = replace(one, score=max(scores)) if np.isnan(one.score) else one
        estimate, harmful = whole.estimate(scores, len(rows), shift, has_drifted), None
        threshold = one.harm_threshold(len(rows), tail)
        # The number of segments guards against false alarms, and excuses no fault.
        to_clear = (
            one.harm_threshold(len(rows), TAIL_TO_CLEAR) if has_drifted else threshold
        )
        if min(scores) >= to_clear:
            harmful = False
        elif has_drifted and max(scores) < threshold:
            harmful = True
        estimates.append(replace(estimate, harmful=harmful))

    is_own = np.isin(known[0], rows)
    if not is_own.any():
        return estimates
    expected = ExpectedErrors.of(test.imputer.donors, outputs, readings.draws[:, rows])
    positions = rows.searchsorted(known[0][is_own])
    labelled = LabelledBatch(outputs, expected, test.seed, positions, known[1][is_own])
    return [
        labelled.estimate(one, prior, tail)
        for one, prior in zip(baselines, estimates, strict=True)
    ]


def _within(baseline: Baseline, test: GuardTest, is_own: Array) -> Baseline:
    """The baseline of some rows of the reference. Its score is NaN if they are few."""
    metric, held_out, score = baseline.metric, test.held_out, np.nan
    if (count := int(is_own.sum())) >= _FEWEST_ROWS:
        outputs = held_out.outputs.with_only(metric.methods).take(is_own)
        score = metric.defined_score(outputs, held_out.targets[is_own])
    tolerance = baseline.score - baseline.least_score
    if metric.best != 1 and baseline.score:
        tolerance *= abs(score / baseline.score)
    n_rows = baseline.n_rows if np.isnan(score) else count
    return replace(baseline, score=score, least_score=score - tolerance, n_rows=n_rows)


def _segments(
    test: GuardTest, sample: Sample, batch: GuardRows, by: Any
) -> tuple[list[Hashable], Array, Array]:
    """The batch's segments, and their codes in the reference and in the batch."""
    own = None
    if isinstance(by, str | int | np.integer):
        labels, own = (
            _column(sample, by),
            _column(test.held_out.sample, by, or_none=True),
        )
    else:
        labels = read_labels(by, "by")
        check_same_labels(batch.index, row_labels(by), ("X", "by"))
    if len(labels) != len(batch):
        raise ValueError(
            f"by has {len(labels)} values and X has {len(batch)} rows. Give the "
            "segment of each row, or the name of a column."
        )
    code_of = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    if len(code_of) > _MOST_SEGMENTS:
        raise ValueError(
            f"by makes {len(code_of)} segments, and the limit is {_MOST_SEGMENTS}. Put "
            "its values in bins, as with pandas.qcut."
        )
    theirs = np.array([code_of[label] for label in labels])
    if own is not None:
        return list(code_of), np.array([code_of.get(x, -1) for x in own]), theirs
    return list(code_of), _learned_segments(test, batch, theirs), theirs


def _column(sample: Sample, name: Hashable, or_none: bool = False) -> Any:
    header = sample.header()
    if (
        or_none
        and header
        and isinstance(name, str)
        and name not in (header.names or ())
    ):
        return None  # that of the periods
    if header is None:
        raise ValueError(f"by={name!r} names a column, and X has none. Pass an array.")
    return read_labels(
        take_columns(sample.rows, find_columns(header, [name], "by")), "by"
    )


def _learned_segments(test: GuardTest, batch: GuardRows, codes: Array) -> Array:
    """The reference's, by a tree that learns them from the batch's columns."""
    values = test.imputer.values_with(table_of(batch.detector_rows), ())
    ours, theirs = (
        np.column_stack([x, np.zeros(len(x))]).clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32)
        for x in values
    )
    tree = DecisionTreeClassifier(min_samples_leaf=_FEWEST_ROWS, random_state=0)
    totals = tree.fit(theirs, codes).predict_proba(ours).cumsum(axis=1)
    # Drawn, so that segments which no column tells apart share the reference fairly.
    uniforms = np.random.default_rng(test.seed).random((len(ours), 1))
    return (totals[:, :-1] <= uniforms).sum(axis=1)
