from datetime import date
from io import StringIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from sklearn_repsim import DriftDetector, DriftMonitor
from sklearn_repsim.plot import ColumnDriftDisplay, DriftOverTimeDisplay
from tests.sample_cases import customers, to_polars


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("convert", [pd.DataFrame, to_polars])
def test_each_period_is_marked_by_its_verdict(convert, rng):
    reference = customers(rng, 60)
    days = {1: reference, 2: reference.assign(age=99), 4: reference.assign(plan="x")}
    rows = pd.concat(t.assign(day=pd.Timestamp(2024, 5, d)) for d, t in days.items())
    detector = DriftDetector(n_permutations=99).fit(reference)
    display = DriftOverTimeDisplay.from_estimator(detector, convert(rows), "day", "D")
    np.testing.assert_array_equal(display.line_.get_ydata(), [0, 1, np.nan, 1])
    assert legend(display) == ["no drift", "drift: age", "drift: plan", "not tested"]


def test_a_monitors_alarms_are_shaded_and_many_causes_are_folded(rng):
    reference = rng.normal(size=(40, 10))
    monitor = DriftMonitor(DriftDetector(on_drift="ignore")).fit(reference)
    with pytest.raises(ValueError, match="no rows"):
        DriftOverTimeDisplay(monitor.history_).plot()
    for shift in 9 * np.eye(10):
        monitor.update(reference + shift)
    _, ax = plt.subplots()
    display = DriftOverTimeDisplay(monitor.history_).plot(ax)
    assert display.ax_ is ax
    assert legend(display) == [
        "drift: others",
        *(f"drift: {j}" for j in range(6)),
        "alarm",
    ]


def test_bars_and_histograms_show_the_shares(rng):
    reference, batch = customers(rng, 400), customers(rng, 200, shift=1)
    batch.loc[:49, "plan"] = "trial"
    display = ColumnDriftDisplay.from_estimator(
        DriftDetector().fit(reference), batch, columns=["age", "plan"]
    )
    ages, plans = display.axes_
    for stairs, table in zip(ages.patches, (reference, batch), strict=True):
        shares, edges, _ = stairs.get_data()
        counts, _ = np.histogram(table.age.clip(edges[0], edges[-1]), edges)
        np.testing.assert_allclose(shares, counts / len(table))
    expected = batch.plan.value_counts(normalize=True).sort_index()
    assert [bar.get_width() for bar in plans.containers[1]] == expected.tolist()
    assert plans.get_yticklabels()[-1].get_text() == "'trial'"


def test_every_type_of_column_and_pair_is_drawn_with_its_text_as_text(rng):
    odd = r"$\bad{$"
    reference = customers(rng, 300).assign(**{odd: odd, "none": np.nan, "far": np.inf})
    reference["city"] = rng.integers(40, size=300).astype(str)
    reference["twin"] = reference.age
    batch = reference.assign(twin=80 - reference.age, **{odd: f"_{odd}"})
    detector = DriftDetector(random_state=0).fit(reference)
    blamed = ColumnDriftDisplay.from_estimator(detector, batch)
    assert "age × twin" in [ax.get_title().split("\n")[0] for ax in blamed.axes_]
    every = ColumnDriftDisplay.from_estimator(detector, batch, columns=list(batch))
    assert len(every.axes_) == batch.shape[1]
    for display in blamed, every:
        display.figure_.canvas.draw()  # which fails on text that is read as a formula


def test_too_few_rows_or_axes_are_refused(rng):
    detector, batch = DriftDetector().fit(customers(rng, 50)), customers(rng, 50)
    with pytest.raises(ValueError, match="not tested"):
        ColumnDriftDisplay.from_estimator(detector, batch[:2])
    with pytest.raises(ValueError, match="must hold 2"):
        ColumnDriftDisplay.from_estimator(detector, batch, columns=[0, 1], ax=plt.gca())


def days(count):
    return np.datetime64("2024-01-01") + np.arange(count).repeat(2)[:, np.newaxis]


def test_every_bin_holds_as_many_days():
    display = ColumnDriftDisplay.from_estimator(DriftDetector().fit(days(80)), days(80))
    shares = display.axes_[0].patches[0].get_data().values
    np.testing.assert_allclose(shares[:26], 3 / 80)


@pytest.mark.parametrize("placeholder", ["0001-01-01", "9999-12-31"])
def test_placeholder_dates_can_be_drawn(placeholder):
    batch = days(80)
    batch[::2] = placeholder
    display = ColumnDriftDisplay.from_estimator(DriftDetector().fit(days(80)), batch)
    display.figure_.canvas.draw()
    shares = display.axes_[0].patches[1].get_data().values
    assert shares[shares > 0].tolist() == [0.5, 0.5]


def test_plain_dates_label_a_history_and_one_from_a_csv_is_refused():
    monitor = DriftMonitor().fit(np.eye(9))
    monitor.update(np.eye(9), time=date(2024, 5, 1))
    display = DriftOverTimeDisplay(monitor.history_).plot()
    assert display.line_.get_xdata() == [np.datetime64("2024-05-01")]
    with pytest.raises(TypeError, match="as a CSV file leaves it"):
        DriftOverTimeDisplay(pd.read_csv(StringIO(monitor.history_.to_csv()))).plot()
