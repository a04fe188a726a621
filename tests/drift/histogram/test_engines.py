"""Every engine gives the counts that NumPy does."""

from itertools import count

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client

from sklearn_repsim import DriftMonitor, HistogramDriftDetector
from sklearn_repsim.drift._histogram._engines.lazy import LazyQueries
from tests.drift.histogram.tables import orders

LAZY = {
    "polars lazy": lambda rows: pl.from_pandas(rows).lazy(),
    "duckdb": lambda rows: duckdb.from_arrow(pa.table(rows)),
    "dask": lambda rows: dd.from_pandas(rows, npartitions=2),
}
ENGINES = LAZY | {"polars": pl.from_pandas, "arrow": pa.table}


def every_type(rng, n, shift=0.0):
    times = pd.Timestamp("1999-12-01") + pd.to_timedelta(rng.integers(9, size=n), "D")
    rows = orders(rng, n, shift).assign(
        offset=1e9 + rng.integers(5, size=n) + shift,
        time=times + pd.Timedelta("13h 5min 1.5s"),
        zoned=times.tz_localize("Asia/Tokyo"),
        wait=pd.to_timedelta(rng.integers(5, size=n), "h"),
        note=[f"é {i}" for i in rng.integers(10**9, size=n)],
        grade=pd.Categorical(rng.choice(["a", "b", None], n)),
        empty=np.nan,
        week=rng.integers(8, size=n),
    )
    rows.loc[:1, "size"] = np.inf, -np.inf
    return rows.drop(columns="delay")


@pytest.mark.parametrize("convert", ENGINES.values(), ids=ENGINES)
def test_an_engine_gives_the_result_of_pandas(convert, rng):
    reference = every_type(rng, 600).sort_values("week", ignore_index=True)
    batch = every_type(rng, 200, shift=0.5)
    expected, found = (
        HistogramDriftDetector(categorical_columns=["items"]).fit(X, groups="week")
        for X in (reference, convert(reference))
    )
    assert found.period_distances_ == pytest.approx(expected.period_distances_)
    reordered = convert(batch[batch.columns[-2::-1]])
    assert found.summarize(reordered) == expected.summarize(batch)
    assert found.test(batch) == expected.test(batch)


@pytest.mark.parametrize("convert", LAZY.values(), ids=LAZY)
def test_lazy_frames_are_checked_like_others(convert, rng):
    rows = orders(rng, 300)[["gift", "plan"]]
    detector = HistogramDriftDetector().fit(rows)
    assert detector.test(convert(rows[:0])).status == "not tested"
    blank = rows.assign(plan=np.nan)
    assert detector.test(convert(blank)) == detector.test(blank)
    with pytest.raises(TypeError, match=r"'plan' holds text .* and numbers in X"):
        detector.test(convert(rows.assign(plan=1.0)))
    with pytest.raises(ValueError, match="lacks 'plan'"):
        detector.test(convert(rows[["gift"]]))
    with pytest.raises(ValueError, match="0 samples"):
        HistogramDriftDetector().fit(convert(rows[:0]))
    with pytest.raises(TypeError, match="groups must be the name of a column"):
        HistogramDriftDetector().fit(convert(rows), groups=np.arange(300) % 9)
    with pytest.raises(ValueError, match="groups has missing values"):
        HistogramDriftDetector().fit(convert(blank), groups="plan")
    passed_on = detector.transform(convert(rows[["plan", "gift"]]))
    assert type(passed_on) is type(convert(rows))
    assert detector.partial_fit(passed_on).n_samples_seen_ == 600


def test_free_text_is_recognised_across_small_partitions(rng):
    rows = every_type(rng, 300)[["note"]]
    expected, found = (
        HistogramDriftDetector().fit(X).summarize(rows)
        for X in (rows, dd.from_pandas(rows, npartitions=3))
    )
    assert found == expected


def test_rows_that_change_between_queries_are_refused():
    sizes = count(50, 50)
    rows = pl.LazyFrame({"x": [0.0]}).map_batches(
        lambda _: pl.DataFrame({"x": np.arange(next(sizes)) % 3.0}),
        predicate_pushdown=False,
    )
    with pytest.raises(ValueError, match="other rows when it was read again"):
        HistogramDriftDetector().fit(rows)


def test_a_monitor_takes_lazy_frames(rng):
    reference, batch = (pl.from_pandas(orders(rng, 300, s))[:, :2] for s in (0, 1))
    detector = HistogramDriftDetector(on_drift="ignore")
    expected = detector.fit(reference).test(batch)
    for size in None, 300:
        monitor = DriftMonitor(detector, window_size=size).fit(reference.lazy())
        assert monitor.update(batch.lazy()) == [expected]


def test_nan_and_null_are_both_missing():
    rows = pl.DataFrame({"x": [1.0, 2.0, None, None] * 20, "y": 0})
    detector = HistogramDriftDetector().fit(rows.lazy())
    with_nan = rows.fill_null(np.nan)
    for batch in with_nan, with_nan.lazy(), duckdb.from_arrow(with_nan.to_arrow()):
        assert detector.summarize(batch) == detector.summarize(rows)


def test_only_counts_reach_the_caller(monkeypatch, rng):
    n, collected, collect = 100_000, [], pl.LazyFrame.collect
    rows = pl.DataFrame({"x": rng.normal(size=n), "id": rng.permutation(n).astype(str)})

    def recording(frame, *args, **kwargs):
        collected.append(result := collect(frame, *args, **kwargs))
        return result

    monkeypatch.setattr(pl.LazyFrame, "collect", recording)
    assert HistogramDriftDetector().fit(rows.lazy()).distance(rows.lazy()) < 1e-3
    assert max(len(frame) for frame in collected) <= n / 10


@pytest.mark.parametrize(("n_periods", "n_passes"), [(64, 1), (65, 2)])
def test_a_fit_on_few_periods_bins_a_column_in_one_pass(
    n_periods, n_passes, monkeypatch, rng
):
    # So dense that neighbours are within rounding of each other.
    x, passes, tally = rng.uniform(1, 1.8, 200_000), [], LazyQueries._tally_numbers
    x[:2], week = (np.inf, -np.inf), rng.integers(n_periods, size=len(x))
    monkeypatch.setattr(
        LazyQueries, "_tally_numbers", lambda *args: passes.append(1) or tally(*args)
    )
    rows = pl.LazyFrame({"x": x, "week": week})
    detector = HistogramDriftDetector().fit(rows, groups="week")
    [column] = detector._test.histograms.columns
    expected = np.zeros_like(column.counts.bins)
    np.add.at(expected, (week, column.bins.bounds[1:].searchsorted(x, "right")), 1)
    assert (column.counts.bins == expected).all()
    assert len(passes) == n_passes


def test_dask_workers_count_their_own_partitions(rng):
    rows = orders(rng, 1000)[["size", "plan"]]
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with Client(processes=True, n_workers=1, threads_per_worker=1, **on_loopback):
        found = HistogramDriftDetector().fit(dd.from_pandas(rows, npartitions=3))
    assert found.summarize(rows) == HistogramDriftDetector().fit(rows).summarize(rows)


def test_nanoseconds_and_separate_accents_are_the_same_in_a_lazy_frame(rng):
    rows = pl.DataFrame(
        {
            "latency": pl.Series(rng.choice([1250, 2500], 1000)).cast(
                pl.Duration("ns")
            ),
            "note": [f"cafe\u0301 {i}" for i in range(1000)],
        }
    )
    detector = HistogramDriftDetector().fit(rows)
    assert detector.summarize(rows.lazy()) == detector.summarize(rows)


def test_a_stored_period_is_known_in_another_time_zone(rng):
    weeks = pd.date_range("2026", periods=10, freq="7D", tz="Europe/Paris")
    rows = pd.DataFrame({"size": rng.normal(size=1000), "week": weeks.repeat(100)})
    stored = HistogramDriftDetector().fit(rows, groups="week").to_json()
    later = rows.assign(week=rows["week"].dt.tz_convert("UTC"))
    detector = HistogramDriftDetector.from_json(stored).partial_fit(
        later, groups="week"
    )
    assert len(detector.period_distances_) == 10


def test_intervals_in_an_arrow_table_are_refused_by_name(rng):
    ages = pd.DataFrame({"age": pd.cut(rng.normal(size=100), [-9, 0, 9])})
    with pytest.raises(TypeError, match="column 'age'"):
        HistogramDriftDetector().fit(pa.table(ages))
