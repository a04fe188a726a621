"""
Watch a model's inputs, and find the feed that broke
====================================================

A classifier is trained on some of scikit-learn's breast cancer data. The rest arrives
in small batches, and halfway through, one instrument starts to read 15% too high.
The picture is saved as drift_columns.png.
"""

import warnings

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_repsim import DriftDetector, DriftMonitor, DriftWarning
from sklearn_repsim.plot import ColumnDriftDisplay

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_live, y_train, _ = train_test_split(X, y, test_size=320, random_state=0)
healthy, broken = X_live[:160], X_live[160:].copy()
broken["mean radius"] *= 1.15

# %%
# In a pipeline, the detector tests each batch and passes it on.
model = make_pipeline(
    DriftDetector(random_state=0), StandardScaler(), LogisticRegression()
).fit(X_train, y_train)
for name, batch in ("healthy", healthy), ("broken", broken):
    with warnings.catch_warnings(
        record=True, category=DriftWarning, action="always"
    ) as w:
        model.predict(batch)
    print(f"The {name} batch:", w[0].message if w else "no warning", end="\n\n")

# %%
# Batches of ten rows are too small to say much, so a monitor collects them.
detector = DriftDetector(on_drift="ignore", random_state=0)
monitor = DriftMonitor(detector, window_size=80, step=40, horizon=20).fit(X_train)
for rows in healthy, broken:
    for start in range(0, len(rows), 10):
        monitor.update(rows[start : start + 10])
print(monitor.history_[["start", "alarm", "distance", "pvalue"]].round(4))

display = ColumnDriftDisplay.from_estimator(model[0], broken)
display.figure_.savefig("drift_columns.png", dpi=120)
print("\nSaved drift_columns.png")
