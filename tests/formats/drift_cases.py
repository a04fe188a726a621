"""The detectors, monitors and results that users store, and what they answer."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import sklearn_repsim as rs
from tests.formats.inputs import (
    BATCH,
    PERIODS,
    TABLE,
    WIDE,
    X,
    Y,
    Z,
    batch_for,
    classifier,
    scaled,
    tickets,
)

KINDS = (
    "Drift",
    "ColumnDrift",
    "PairDrift",
    "Extreme",
    "Sequential",
    "HistogramDr",
    "HistogramSummary",
)


def detector(*divergence, **options):
    brief = {"n_permutations": 99, "on_drift": "ignore", "random_state": 0}
    return rs.DriftDetector(*divergence, **brief, **options)


def calibrated():
    return detector(significance=0.2).fit(TABLE, groups=PERIODS)


def monitor(fitted, batch, **options):
    started = rs.DriftMonitor(fitted, **options)
    started.update(batch, time=1)
    return started


def sequential():
    """Within an episode."""
    fitted = rs.SequentialDriftDetector(1000, on_drift="ignore", random_state=0)
    fitted.fit(np.random.RandomState(1).normal(size=(200, 3))).update(Y)
    return fitted


def sequential_of_text():
    fitted = rs.SequentialDriftDetector(
        1000, on_drift="ignore", categorical_columns=["rate"], random_state=0
    )
    fitted.fit(tickets(0, 400)).update(tickets(2, 50))
    return fitted


def invoices(first, stop):
    """With one number stuck from the 400th on."""
    return pd.DataFrame({"id": [f"INV-{min(k, 400)}" for k in range(first, stop)]})


def sequential_of_identifiers():
    """Five rows after the number has stuck."""
    fitted = rs.SequentialDriftDetector(1000, on_drift="ignore", random_state=0)
    fitted.fit(invoices(0, 300)).update(invoices(300, 405))
    return fitted


def histogram():
    return rs.HistogramDriftDetector(random_state=0).fit(TABLE, groups=PERIODS)


def histogram_of_text():
    fitted = rs.HistogramDriftDetector(on_drift="ignore", categorical_columns=["rate"])
    return fitted.fit(tickets(0, 400).assign(week=np.arange(400) // 50), groups="week")


def daily_monitor():
    started = rs.DriftMonitor(histogram_of_text(), window_size="1D")
    for seed, day in enumerate(["2024-03-01", "2024-03-03"], 2):
        started.update(tickets(seed, 40), time=day)
    return started


def reversed_pair():
    together, apart = (np.c_[X[:, 0], sign * X[:, 0] + Z[:, 0] / 9] for sign in (1, -1))
    return detector().fit(together).test(apart)


CASES = {
    "DriftDetector-calibrated-table": calibrated,
    "DriftDetector-gulp": lambda: rs.DriftDetector(
        rs.GULPDistance(), min_distance=0.1
    ).fit(X),
    "DriftDetector-mmd": lambda: detector(
        rs.MaximumMeanDiscrepancy(), preprocessor=PCA(2)
    ).fit(X),
    "DriftDetector-scaled": lambda: detector(scaled(classifier())).fit(X),
    "DriftDetector-wide": lambda: detector().fit(WIDE),
    "DriftError": lambda: rs.DriftError(reversed_pair()),
    "DriftMonitor-calibrated-table": lambda: monitor(calibrated(), BATCH, horizon=2),
    "DriftMonitor-classifier": lambda: monitor(
        detector(classifier()).fit(X), Y, window_size=45
    ),
    "DriftMonitor-gulp": lambda: monitor(
        rs.DriftDetector(rs.GULPDistance(), min_distance=9).fit(X), Z
    ),
    "DriftMonitor-protocol0-table": lambda: monitor(
        calibrated(), BATCH, window_size=30, step=20
    ),
    "ColumnDrift": lambda: calibrated().test(BATCH).columns[0],
    "PairDrift": lambda: reversed_pair().pairs[0],
    "ExtremeValues": lambda: detector().fit(X).test(1e9 * Y).extremes[0],
    "DriftExplanation": lambda: detector().fit(X).explain(Y),
    "DriftResult": lambda: calibrated().test(BATCH),
    "DriftResult-pairs": reversed_pair,
    "DriftDetector-four-periods-table": lambda: detector(significance=0.2).fit(
        TABLE, groups=PERIODS % 4
    ),
    "DriftDetector-calibrated-energy": lambda: detector(rs.EnergyDistance()).fit(
        X, groups=PERIODS
    ),
    "DriftMonitor-daily-text": daily_monitor,
    "SequentialDriftDetector": sequential,
    "SequentialDriftDetector-text": sequential_of_text,
    "SequentialDriftDetector-identifiers": sequential_of_identifiers,
    "DriftAlarm": lambda: sequential().alarms_[0],
    "HistogramDriftDetector-table": histogram,
    "HistogramDriftDetector-text": histogram_of_text,
    "HistogramSummary": lambda: histogram().summarize(BATCH),
}


def result_values(result):
    """The numbers in a result's fields."""
    if isinstance(result, rs.DriftResult):
        parts = *result.columns, *result.pairs
        return [result.pvalue, result.distance, *(part.distance for part in parts)]
    names = "distance", "pvalue", "n_rows", "row_scores", "row", "onset"
    found = [np.ravel(getattr(result, n))[:3] for n in names if hasattr(result, n)]
    return np.concatenate(found)


def detector_of(summary):
    """The detector in whose bins a summary was counted, of whichever format."""
    files = Path(__file__).parent.glob("*/HistogramDriftDetector-table.joblib")
    for fitted in histogram(), *map(joblib.load, files):
        if fitted.summarize(BATCH).fingerprint == summary.fingerprint:
            return fitted
    raise LookupError(summary.fingerprint)


def answers(name, one):
    kind, batch = name.partition("-")[0], batch_for(name)
    if kind == "DriftError":
        return result_values(one.result)
    if kind == "HistogramSummary":
        return result_values(detector_of(one).test(one + one))
    if kind == "HistogramDriftDetector":
        return result_values(one.test(batch))
    if kind == "DriftMonitor":
        for time in ["2024-03-03", "2024-03-04"] if "daily" in name else [None]:
            one.update(batch, time=time)
        return one.history_[["start", "alarm", "distance"]].fillna(-1).to_numpy(float)
    if kind == "DriftDetector":
        rows = one.decision_function(batch[:3]) if hasattr(one, "predict") else []
        return [one.distance(batch), one.test(batch).drift, *rows]
    if "identifiers" in name:
        return [alarm.row for alarm in one.update(invoices(405, 450))]
    if kind == "SequentialDriftDetector":
        for rows in (tickets(3, 300), batch) if "text" in name else (X, Z, X, Z, -Y):
            one.update(rows)
        return [one.n_samples_seen_, *(alarm.row for alarm in one.alarms_)]
    return result_values(one)
