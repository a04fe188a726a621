"""One fitted object of each kind, and what it answers.

``python -m tests.formats.fitted`` writes the files of a new format. Those of a released
format are never written again.
"""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from torch import nn

import sklearn_repsim as rs
from sklearn_repsim._state import FORMAT
from tests.cases import DEFAULTS
from tests.sample_cases import SAMPLE_METRICS, WRAPPERS

# RandomState gives the same numbers in every release of NumPy.
X, Y, Z = np.random.RandomState(0).normal(size=(3, 48, 3))
Y = Y + 2 * X + 1
TABLE, BATCH = (
    pd.DataFrame(
        {
            "x": np.where(v[:, 0] > 2, np.nan, v[:, 1]),
            "plan": np.where(v[:, 2] > 0, "a", "b"),
        }
    )
    for v in (X, Y)
)
BRIEF = {"n_permutations": 99, "on_drift": "ignore", "random_state": 0}


def build():
    metrics = [
        *DEFAULTS,
        *(one for one in SAMPLE_METRICS if one not in WRAPPERS),
        # Other packages' estimators here must be ones whose state seldom changes.
        rs.ClassifierDivergence(GaussianNB(), n_folds=2, random_state=0),
        rs.PreprocessedDistance(rs.EnergyDistance(), StandardScaler()),
        rs.PreprocessedDistance(rs.CKADistance(), StandardScaler()),
    ]
    fitted = {f"{type(m).__name__}-{i}": clone(m).fit(X) for i, m in enumerate(metrics)}
    periods = rs.DriftDetector(significance=0.2, **BRIEF)
    monitor = rs.DriftMonitor(rs.DriftDetector(**BRIEF), window_size=30, step=20)
    monitor.fit(TABLE).update(BATCH, time=1)
    models = {"x": X, "z": Z}
    return fitted | {
        "GULPDistance-probe": rs.GULPDistance().fit(X, X[:, 0] > 0),
        "GULPDistanceCV": rs.GULPDistanceCV([0.01]).fit(X, X[:, 0] > 0),
        "HistogramDivergence-table": rs.HistogramDivergence(combine="max").fit(TABLE),
        "EnergyDistance-mixture": rs.EnergyDistance().fit(rs.Mixture([X, Z], [3, 1])),
        "PairwiseRepresentationDistance": rs.PairwiseRepresentationDistance().fit(
            models
        ),
        "PairwiseSampleDistance": rs.PairwiseSampleDistance().fit(models),
        "GULPSketch": rs.GULPSketch(sketch_size=2, random_state=0).fit(models),
        "IncrementalRepresentationDistance": rs.IncrementalRepresentationDistance()
        .fit([np.tile(X, (6, 1)), np.tile(Y, (6, 1))])
        .partial_fit([X, Z]),
        "ActivationExtractor": rs.ActivationExtractor(nn.Tanh()).fit(X),
        "DriftDetector-table": periods.fit(TABLE, groups=np.arange(48) % 6),
        "DriftDetector-mmd": rs.DriftDetector(
            rs.MaximumMeanDiscrepancy(), preprocessor=PCA(2), **BRIEF
        ).fit(X),
        "DriftDetector-gulp": rs.DriftDetector(rs.GULPDistance(), min_distance=0.1).fit(
            X
        ),
        "DriftMonitor": monitor,
        "DriftResult": periods.test(BATCH),
    }


def answers(name, one):
    """Numbers that depend on all of its state. A stream or a monitor moves on."""
    batch = BATCH if name.endswith("table") else Y
    if name == "DriftResult":
        found = [one.pvalue, one.distance, *(c.distance for c in one.columns)]
    elif name == "DriftMonitor":
        one.update(BATCH)
        found = one.history_[["start", "alarm", "distance"]].to_numpy(float)
    elif name == "IncrementalRepresentationDistance":
        found = one.partial_fit([Z, Y]).distances_
    elif name == "ActivationExtractor":
        found = one.transform(Y[:2])
    elif not hasattr(one, "distance"):
        found = one.transform([Y])
    elif name.startswith("DriftDetector"):
        rows = one.decision_function(batch[:3]) if hasattr(one, "predict") else []
        found = [one.distance(batch), one.test(batch).drift, *rows]
    elif name.endswith(("probe", "CV")):
        found = [one.distance(batch), one.score(Z, Z[:, 0] > 0)]
    else:
        found = [one.distance(batch)]
    return np.ravel(found).astype(float).tolist()


if __name__ == "__main__":
    folder = Path(__file__).with_name(str(FORMAT))
    folder.mkdir()
    expected = {}
    for name, one in build().items():
        joblib.dump(one, folder / f"{name}.joblib", compress=True)
        expected[name] = answers(name, one)
    (folder / "answers.json").write_text(json.dumps(expected, indent=1) + "\n")
