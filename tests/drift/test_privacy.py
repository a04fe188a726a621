"""What results, warnings, errors and reports quote of the data."""

import pickle
import traceback
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder

from sklearn_repsim import (
    DriftDetector,
    DriftMonitor,
    HistogramDriftDetector,
    SequentialDriftDetector,
)
from sklearn_repsim.plot import DriftReport


def error_text(call, *arguments):
    with pytest.raises((TypeError, ValueError)) as caught:
        call(*arguments)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("show_values", "n_rows", "is_quoted"),
    [("common", 9, False), ("common", 10, True), (True, 1, True), (False, 10, False)],
)
def test_a_preprocessors_error_quotes_what_may_be_shown(show_values, n_rows, is_quoted):
    reference = pd.DataFrame({"owner": ["a", "b"] * 150})
    address = "@".join(["ann", "c.example"])  # so that no traceback has it as code
    batch = pd.DataFrame({"owner": [address] * n_rows + ["a"] * 5})
    options = {"preprocessor": OneHotEncoder(), "show_values": show_values}
    detector = DriftDetector(**options).fit(reference)
    stream = SequentialDriftDetector(100, **options).fit(reference)
    for call in (
        detector.test,
        detector.predict,
        DriftMonitor(detector).update,
        stream.update,
    ):
        text = error_text(call, batch)
        assert "unknown categories" in text
        assert (address in text) == is_quoted


def test_a_mixed_column_is_refused_by_position_and_by_name():
    detector = DriftDetector().fit(pd.DataFrame({"weight": [1.0, 2.0, 3.0]}))
    text = error_text(detector.test, pd.DataFrame({"weight": [1.5, 2.0, "weight"]}))
    assert (
        "numbers (first in row 0) and text (first in row 2) in column 'weight'" in text
    )


def test_show_values_is_checked_when_it_is_set_after_the_fit():
    detector = DriftDetector().fit([[1], [2], [3]]).set_params(show_values="rare")
    with pytest.raises(TypeError, match="show_values must be 'common', True or False"):
        detector.test([[1], [2], [3]])


BATCH_DETECTORS = pytest.mark.parametrize(
    "make", [DriftDetector, HistogramDriftDetector]
)


@BATCH_DETECTORS
@pytest.mark.parametrize("n_rows", [9, 10])
def test_a_value_is_quoted_exactly_from_ten_rows_on(make, n_rows):
    reference = pd.DataFrame({"plan": ["a", "b"] * 500, "sum": np.arange(1000) % 7})
    batch = reference[:60].astype({"sum": float})
    batch.iloc[:n_rows] = "ann@c.example", 87654.25
    detector = make(random_state=0).fit(reference)
    text = repr(detector.test(batch))
    assert ("c.example" in text) == (n_rows == 10)
    # Counts cannot tell that the rows in a wide bin share one value.
    is_exact = n_rows == 10 and make is DriftDetector
    assert ("87654.25" in text, "87700" in text) == (is_exact, not is_exact)
    shown = repr(detector.set_params(show_values=True).test(batch))
    assert ("c.example" in shown, "87654.25" in shown) == (True, True)
    assert "876" not in repr(detector.set_params(show_values=False).test(batch))


@BATCH_DETECTORS
def test_a_change_in_hidden_digits_is_given_as_a_difference(make, rng):
    reference, batch = rng.normal([[[5e6]], [[5e6 + 40]]], 30, (2, 301, 1))
    [column] = make().fit(reference).test(batch).columns
    median, change = column.detail.split(", changed by ")
    expected = pytest.approx(np.median(batch) - np.median(reference), abs=2)
    assert (median, float(change)) == ("median 5000000", expected)


def test_a_rare_date_is_given_by_its_month_among_many_years():
    born = np.datetime64("1960-03-14") + np.arange(101) * 100
    born = np.random.default_rng(0).permutation(born)
    reference, batch = (pd.DataFrame({"born": v}) for v in (born, born + 4000))
    detail = DriftDetector().fit(reference).test(batch).columns[0].detail
    assert detail == "median 1973-11 → 1984-11"


def test_a_report_prints_rows_only_on_request(rng):
    cards = [f"K-{i}-Z" for i in rng.integers(10**7, 10**8, 300)]
    rows = pd.DataFrame({"sum": rng.normal(size=300), "card": cards})
    detector, batch = DriftDetector().fit(rows[:200]), rows[200:].eval("sum = sum + 3")
    for show_values, is_printed in (None, False), (True, True):
        page = DriftReport(
            detector, batch, show_values=show_values, max_panels=0
        ).html()
        assert any(card in page for card in cards) == is_printed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_detector_with_the_old_default_gets_the_new_one():
    folder = Path(__file__).parents[1] / "formats" / "2"
    for name in "DriftDetector-scaled", "HistogramDriftDetector-table":
        assert joblib.load(folder / f"{name}.joblib").show_values == "common"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stream_detector_stores_no_text_and_no_word(rng):
    names = ["".join(row) for row in rng.choice(list("aeioubcdfg"), (200, 9))]
    rows = pd.DataFrame(
        {"note": [f"ask {name}" for name in names], "who": names[:20] * 10}
    )
    stored = pickle.dumps(SequentialDriftDetector(100).fit(rows))
    assert not any(name.encode() in stored for name in names)
    old = joblib.load(
        Path(__file__).parents[1] / "formats/2/SequentialDriftDetector-text.joblib"
    )
    assert b"parcel" not in pickle.dumps(old)


def test_a_first_row_that_was_read_as_the_header_is_not_quoted():
    reference = pd.DataFrame({"email": ["a@b.example"] * 20, "pay": range(20)})
    batch = reference.set_axis(["c@d.example", "53408"], axis=1)
    with pytest.raises(ValueError, match="without a header") as caught:
        DriftDetector().fit(reference).test(batch)
    assert "c@d" not in str(caught.value)


@pytest.mark.parametrize("make", [DriftDetector, HistogramDriftDetector])
@pytest.mark.parametrize(
    ("n_owners", "n_rows", "show_values", "is_quoted"),
    [
        (100, 30, "common", True),
        (2000, 30, "common", False),
        (2000, 40, "common", True),
        (2000, 30, True, True),
    ],
)
def test_ten_rows_among_very_many_levels_may_be_one_persons(
    make, n_owners, n_rows, show_values, is_quoted, rng
):
    reference, batch = (
        pd.DataFrame(
            {"owner": [f"{k}@c.example" for k in rng.integers(n_owners, size=n)]}
        )
        for n in (12_000, 500)
    )
    batch.loc[: n_rows - 1, "owner"] = "ann@c.example"
    detector = make(show_values=show_values, random_state=0).fit(reference)
    result = detector.test(batch)
    assert result.drifted_columns == ["owner"]
    assert ("ann@" in repr(result)) == is_quoted
    assert ("ann@" in DriftReport(detector, batch).html()) == is_quoted
