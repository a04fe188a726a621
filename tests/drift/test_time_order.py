"""With no arguments: references in time order, clocks, and rows that are copies."""

import numpy as np
import pandas as pd
import pytest

from sklearn_repsim import DriftDetector, EnergyDistance, HistogramDriftDetector
from tests.drift.checks import assert_uniform, run
from tests.drift.contract import CONTAINERS, LAZY, WATCHERS, Watcher, make

DETECTORS = pytest.mark.parametrize("name", WATCHERS[:3])


def table(values):
    return pd.DataFrame(values, columns=list("uvw"))


def seasons(rng, count, spread=0.3, n_rows=200):
    means = rng.normal(0, spread, (count, 3)).repeat(n_rows, axis=0)
    return table(rng.normal(means))


@DETECTORS
def test_a_reference_in_time_order_is_calibrated_on_its_stretches(name, rng):
    rows = seasons(rng, 32)
    watcher, plain = (Watcher(name, rows[:4800], time_order=o) for o in ("auto", False))
    assert (watcher.detector.calibration_, plain.detector.calibration_) == (
        "time order",
        None,
    )
    later = [rows[start : start + 200] for start in range(4800, 6400, 200)]
    assert sum(bool(watcher.blame(one)) for one in later) <= 1
    assert sum(bool(plain.blame(one)) for one in later) >= 3
    assert watcher.blame(later[0].assign(v=0.5))[0] == "v"


def test_the_result_says_which_reading_was_taken(rng):
    rows = seasons(rng, 12)
    assert "200 rows against 2,400 in time order" in repr(run(rows, seasons(rng, 1)))
    for groups, expected in (None, None), (rows.index % 9, "groups"):
        shuffled = make("HistogramDriftDetector").fit(
            rows.sample(frac=1, random_state=0), groups=groups
        )
        assert shuffled.test(rows[:99]).calibration == expected


def reading(X, y=None, **options):
    return HistogramDriftDetector(**options).fit(X, y).calibration_


def test_sorted_and_independent_rows_are_not_in_time_order(rng):
    rows, clusters = table(rng.normal(size=(2400, 3))), seasons(rng, 6, 2, 400)
    assert [reading(X) for X in (rows, rows.sort_values("u"), clusters)] == [None] * 3
    faint, classes = seasons(rng, 6, 0.3, 400), np.repeat([3, 0, 5, 1, 2, 4], 400)
    assert reading(faint) == "time order"
    assert reading(faint, classes) is None
    assert reading(faint.assign(shop=classes.astype(str))) is None


@pytest.mark.parametrize("n_clusters", [2, 5])
def test_rows_sorted_by_a_faint_cluster_are_not_in_time_order(n_clusters, rng):
    X = rng.normal(size=(2400, 9))
    clusters = X[:, :n_clusters].argmax(axis=1)  # most columns have no part in it
    X[:, 0] *= 1e300
    assert reading(X[np.argsort(clusters, kind="stable")]) is None


def test_one_jump_among_many_small_ones_is_still_time_order(rng):
    rows = seasons(rng, 24, 0.3).assign(x=np.repeat([0, 9], 2400) + rng.random(4800))
    assert reading(rows) == "time order"


def test_times_tell_large_seasons_from_sorted_classes(rng):
    rows, times = (
        seasons(rng, 24, 2, 100),
        pd.date_range("2021", periods=2400, freq="h"),
    )
    assert reading(rows) is None
    assert reading(rows.set_axis(times)) == "time order"
    assert reading(rows.assign(at=times, month=times.month)) == "time order"
    assert reading(rows.assign(born=times, age=-np.arange(2400) / 7)) is None
    assert reading(rows, time_order=True) == "time order"


@DETECTORS
def test_time_order_is_refused_where_it_cannot_be_used(name, rng):
    rows = seasons(rng, 2)
    with pytest.raises(ValueError, match="Leave groups out"):
        make(name, time_order=True).fit(rows, groups=rows.index % 9)
    with pytest.raises(ValueError, match="needs 8 stretches"):
        make(name, time_order=True).fit(rows[:239])
    with pytest.raises(TypeError, match="time_order must be"):
        make(name, time_order="yes").fit(rows)


@pytest.mark.parametrize("container", LAZY)
def test_an_engine_cuts_the_stretches_of_rows_in_memory(container, rng):
    rows = seasons(rng, 9, 0.5, 80)[["u"]].assign(id=np.arange(720))
    ours, theirs = (
        HistogramDriftDetector(time_order=True)
        .fit(convert(rows[:500]))
        .partial_fit(convert(rows[500:]))
        for convert in (CONTAINERS["pandas"], LAZY[container])
    )
    assert theirs.to_json() == ours.to_json()
    assert HistogramDriftDetector.from_json(ours.to_json()).calibration_ == "time order"


def test_stretches_grow_with_the_chunks_and_stay_few(rng):
    rows, detector = (
        seasons(rng, 40),
        HistogramDriftDetector().partial_fit(seasons(rng, 6)),
    )
    for start in range(0, 8000, 1000):
        detector.partial_fit(rows[start : start + 1000])
    assert detector.n_samples_seen_ == 9200
    assert 24 <= len(detector.period_distances_) <= 48
    assert not detector.test(seasons(rng, 1)).drift


def test_a_day_is_held_against_days_and_a_month_against_months(rng):
    day = np.arange(98).repeat(40)
    rows = pd.DataFrame(
        {"weekday": day % 7, "load": rng.normal(rng.normal(size=98)[day], 0.3)}
    )
    early = rows[day < 84]
    weekly = make("DriftDetector").fit(early, groups=day[day < 84] // 7)
    assert sum(weekly.test(rows[day == one]).drift for one in range(84, 98)) <= 1
    assert weekly.test(rows[day == 90].assign(load=np.nan)).drifted_columns == ["load"]
    counts = HistogramDriftDetector().fit(early, groups=day[day < 84] // 7)
    assert "much shorter stretch" in counts.test(rows[day == 90]).note
    daily = make("DriftDetector").fit(early, groups=day[day < 84])
    assert (
        daily.test(rows[day >= 84]).usual_distance
        < daily.test(rows[day == 90]).usual_distance
    )


def events(rng, first, count):
    numbers = np.arange(first, first + count)
    times = pd.Timestamp("2025") + pd.to_timedelta(
        numbers * 600 + rng.integers(900, size=count), "s"
    )
    return table(rng.normal(size=(count, 3))).assign(
        id=3 * numbers, at=times, day=times.floor("D")
    )


@pytest.mark.parametrize("name", WATCHERS)
@pytest.mark.parametrize("time_order", [False, True])
def test_a_clock_may_move_on_but_not_stick_or_go_missing(name, time_order, rng):
    watcher = Watcher(name, events(rng, 0, 1500), time_order=time_order)
    for first, count in (1500, 300), (90_000, 100):
        assert watcher.blame(batch := events(rng, first, count)) == []
    assert watcher.blame(batch.assign(at=batch["at"][0]))[0] == "at"
    assert (
        watcher.blame(batch.assign(id=batch["id"].mask(batch.index % 2 > 0)))[0] == "id"
    )
    assert watcher.blame(batch.assign(u=batch["u"] + 2))[0] == "u"


def clocks_of_all_kinds(rng):
    """1,000 rows for the reference, and 200 later ones."""
    i = np.arange(1200)
    times = pd.Series(pd.date_range("2024", periods=len(i), freq="h", unit="s"))
    return table(rng.normal(size=(len(i), 3))).assign(
        at=times,
        shipped=times + pd.to_timedelta(rng.integers(1, 4, len(i)), "D"),
        epoch=times.astype("int64") + rng.random(len(i)),
        ymd=times.dt.strftime("%Y%m%d").astype(int),
        order=i // 3,
    )


@DETECTORS
def test_clocks_come_in_many_forms(name, rng):
    rows = clocks_of_all_kinds(rng)
    watcher = Watcher(name, rows[:1000])
    assert watcher.blame(rows[1000:]) == watcher.blame(rows[300:400]) == []
    assert Watcher(name, rows[999::-1]).blame(rows[:999:-1]) == []


@DETECTORS
def test_a_clock_cannot_show_just_any_later_time(name, rng):
    rows = clocks_of_all_kinds(rng)[["u", "at", "epoch"]]
    watcher, batch = Watcher(name, rows[:1000]), rows[1000:]
    assert watcher.blame(batch.assign(at=batch["at"] + pd.DateOffset(years=5))) == []
    assert "at" in watcher.blame(batch.assign(at=batch["at"] + pd.DateOffset(years=75)))
    assert "epoch" in watcher.blame(batch.assign(epoch=1000 * batch["epoch"]))


def uuid(rng, prefix=""):
    text = (prefix + rng.bytes(16).hex())[:32]
    return "-".join([text[:8], text[8:12], text[12:16], text[16:20], text[20:]])


IDENTIFIERS = {
    "a counter that gains a digit": lambda rng, i: [f"INV-{k + 9050}" for k in i],
    "one without padding": lambda rng, i: [f"user_{k}" for k in i],
    "three lines for each": lambda rng, i: [f"A{k // 3:06d}" for k in i],
    "UUIDv7": lambda rng, i: [uuid(rng, f"{17 * 10**11 + k * 10**7:012x}") for k in i],
    "random, with three lines": lambda rng, i: np.repeat(
        [uuid(rng) for _ in i[::3]], 3
    ),
}


@pytest.mark.parametrize("name", WATCHERS)
@pytest.mark.parametrize("spread", [0, 0.3])
@pytest.mark.parametrize("identifiers", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_an_identifier_may_move_on_but_not_break(identifiers, spread, name, rng):
    rows = seasons(rng, 24, spread, 50).assign(id=identifiers(rng, np.arange(1200)))
    watcher, batch = Watcher(name, rows[:900]), rows[1050:]
    assert watcher.detector.calibration_ == ("time order" if spread else None)
    assert watcher.blame(batch) == watcher.blame(rows[300:450]) == []
    blamed = watcher.blame(batch.assign(u=batch["u"] + 4))
    assert blamed[0] == "u"
    if name != "SequentialDriftDetector":
        assert (blamed, watcher.detector.test(batch).clocks) == (["u"], ("id",))
    ids, is_hit = batch["id"], batch.index % 2 > 0
    for broken in None, "n/a", ids.iloc[0], ids.str.swapcase(), ids.str[-3:]:
        assert watcher.blame(batch.assign(id=ids.mask(is_hit, broken)))[:1] == ["id"]


@DETECTORS
def test_a_rare_placeholder_does_not_excuse_a_flood_of_them(name, rng):
    rows = pd.DataFrame(
        {"id": [f"INV-{k}" for k in range(4300)], "u": rng.random(4300)}
    )
    rows.loc[::100, "id"] = "n/a"
    watcher, batch = Watcher(name, rows[:4000]), rows[4000:]
    assert list(watcher.schema.clocks) == [0]
    assert watcher.blame(batch) == []
    flooded = batch.assign(id=batch["id"].mask(batch.index % 4 == 0, "n/a"))
    assert watcher.blame(flooded)[:1] == ["id"]


def test_a_stream_finds_a_stuck_identifier_at_one_row_however_it_is_cut():
    ids = [f"A{2000 if k > 2000 and k % 5 == 0 else k}" for k in range(2300)]
    rows, found = pd.DataFrame({"id": ids}), []
    for size in 1, 7, 400:
        detector = make("SequentialDriftDetector").fit(rows[:1900])
        for start in range(1900, 2300, size):
            detector.update(rows[start : start + size])
        found.append([alarm.row for alarm in detector.alarms_])
    assert found[0] == found[1] == found[2]
    assert 150 <= found[0][0] < 200  # from the eleventh row with that value


@pytest.mark.parametrize("container", LAZY)
def test_an_engine_lets_identifiers_move_on(container):
    rows = pd.DataFrame({"id": [f"INV-{k // 2 + 9600}" for k in range(1000)]})
    detector = HistogramDriftDetector().fit(LAZY[container](rows[:700]))
    assert detector.to_json() == HistogramDriftDetector().fit(rows[:700]).to_json()
    result = detector.from_json(detector.to_json()).test(LAZY[container](rows[700:]))
    assert (result.clocks, result.drift) == (("id",), False)


def order_lines(rng, n_orders):
    """One to several lines for each order, of customers who come back."""
    shares = rng.lognormal(size=3000)
    orders = np.arange(n_orders).repeat(rng.geometric(0.45, n_orders))
    customers = rng.choice(3000, n_orders, p=shares / shares.sum())[orders]
    return pd.DataFrame(
        {
            "order": [f"ORD-{k}" for k in orders],
            "customer": [f"C{k:04d}" for k in customers],
            "amount": rng.lognormal(size=len(orders)),
        }
    )


def test_one_column_must_be_both_changed_and_unusual(rng):
    # Identifiers from all over the reference's range are no drift, but unlike those of
    # any period. The season's "u" differs from the reference, but as usual.
    rows = seasons(rng, 12, 0.5, 100).assign(id=[f"A{2 * k}" for k in range(1200)])
    batch = rows[:100].assign(id=[f"A{2 * k + 1}" for k in rng.permutation(1200)[:100]])
    batch[list("uvw")] += rng.normal(0, 0.01, (100, 3))
    result = run(rows, batch)
    assert (result.calibration, result.clocks) == ("time order", ())
    assert result.note.startswith("The batch differs, but no more")


@DETECTORS
def test_rows_in_clusters_are_calibrated_on_their_stretches(name, rng):
    rows = order_lines(rng, 4000)
    watcher = Watcher(name, rows[:6000])
    assert watcher.detector.calibration_ == "time order"
    batches = [rows[start : start + 250] for start in range(6000, 8000, 250)]
    assert sum(bool(watcher.blame(batch)) for batch in batches) <= 1
    assert watcher.blame(batches[0].assign(customer="C0001"))[:1] == ["customer"]
    assert watcher.blame(batches[0].eval("amount = 5 * amount"))[:1] == ["amount"]


@pytest.mark.parametrize("container", ["pandas", *LAZY])
def test_a_sample_of_a_long_reference_still_shows_clusters(container, rng):
    rows, convert = order_lines(rng, 20_000)[["customer"]], CONTAINERS[container]
    assert reading(convert(rows)) == "time order"
    assert reading(convert(rows.sample(frac=1, random_state=0))) is None


def test_many_small_groups_of_rows_are_clusters_unless_they_are_sorted(rng):
    names = rng.permutation([f"shop {'x' * (k % 9)} no {k}" for k in range(400)])
    rows = pd.DataFrame({"shop": names.repeat(4), "u": rng.normal(size=1600)})
    assert (reading(rows), reading(rows.sort_values("shop"))) == ("time order", None)


def test_no_result_quotes_an_identifier_that_moves_on(rng):
    rows = pd.DataFrame({"id": [f"INV-{k}" for k in range(600)]})
    result = run(rows[:500], pd.concat([rows[500:], rows[:50].assign(id="n/a")]))
    assert result.drifted_columns == ["id"]
    assert "INV-" not in repr(result)


@pytest.mark.parametrize(("rows_each", "clocks"), [(10, ("code",)), (11, ())])
def test_codes_of_many_rows_each_are_categories(rows_each, clocks):
    rows = pd.DataFrame({"code": [f"C{k // rows_each}" for k in range(1320)]})
    result = run(rows[:1100], rows[1100:], time_order=False)
    assert (result.clocks, result.drift) == (clocks, not clocks)


@pytest.mark.parametrize("form", ["{:04d} request {}", "{:d}@{}.example"])
def test_texts_that_are_no_identifiers_keep_their_content(form, rng):
    numbers = np.arange(600) if " " in form else rng.permutation(300).repeat(2)
    words = np.repeat(["stop", "post"], [500, 100])
    rows = pd.DataFrame({"text": list(map(form.format, numbers, words))})
    result = run(rows[:500], rows[500:], time_order=False)
    assert (result.clocks, result.drifted_columns) == ((), ["text"])


def test_a_table_that_is_only_sorted_by_a_code_keeps_that_column(rng):
    reference, batch = (
        pd.DataFrame({"code": [f"C{k:04d}" for k in rng.choice(codes, n)]})
        for codes, n in ((range(0, 400, 2), 1200), (range(400), 300))
    )
    assert run(reference.sort_values("code"), batch).drifted_columns == ["code"]


@DETECTORS
def test_sorted_prices_are_no_clock(name, rng):
    rows = table(rng.normal(size=(2200, 3))).assign(u=rng.integers(1e5, 5e5, 2200))
    watcher, batch = Watcher(name, rows[:2000].sort_values("u")), rows[2000:]
    assert watcher.blame(batch.assign(u=batch["u"] + 4e5)) == ["u"]


@pytest.mark.parametrize("make", [DriftDetector, HistogramDriftDetector])
def test_a_result_names_the_clocks_that_the_batch_continues(make, rng):
    detector, batch = (
        make(random_state=0).fit(events(rng, 0, 400)),
        events(rng, 400, 100),
    )
    assert detector.test(batch).clocks == ("id", "at", "day")
    assert "Clocks, whose moving on is no drift: id, at, day" in repr(
        detector.test(batch)
    )
    assert detector.distance(batch) < 0.2
    in_other_units = detector.test(batch.assign(id=1000 * batch["id"]))
    assert (in_other_units.drifted_columns[0], in_other_units.clocks) == (
        "id",
        ("at", "day"),
    )
    shuffled = make().fit(events(rng, 0, 400).sample(frac=1, random_state=0)[["at"]])
    assert "'at' are later than" in shuffled.test(batch[["at"]]).note


@DETECTORS
def test_a_table_that_is_only_sorted_by_a_date_keeps_that_column(name, rng):
    born = np.sort(np.datetime64("1940-01-01") + rng.integers(20_000, size=1500))
    watcher = Watcher(name, pd.DataFrame({"born": born}))
    assert watcher.blame(pd.DataFrame({"born": rng.choice(born, 300)})) == []
    assert watcher.blame(pd.DataFrame({"born": rng.choice(born[500:], 300)})) == [
        "born"
    ]


def test_later_rows_are_not_strange_for_their_clocks(rng):
    detector = DriftDetector(random_state=0).fit(events(rng, 0, 600))
    assert np.mean(detector.predict(events(rng, 9000, 200)) == -1) < 0.05


@pytest.mark.parametrize("n_levels", [None, 12, 2])
def test_slices_of_the_reference_keep_the_level(n_levels, rng):
    def pvalue():
        X = (
            rng.normal(size=(120, 2))
            if n_levels is None
            else rng.integers(n_levels, size=(120, 2))
        )
        return run(X, X[:40], n_permutations=39).pvalue

    assert_uniform([pvalue() for _ in range(60)])


@pytest.mark.parametrize("divergence", [None, EnergyDistance()])
def test_copies_are_no_drift_but_a_biased_or_stuck_feed_is(divergence, rng):
    rows = table(rng.normal(size=(900, 3)))
    if divergence is None:  # in its own units, a counter would drown the others
        rows["id"] = np.arange(900)
    X, new = rows[:600], rows[600:]
    test = DriftDetector(divergence, significance=0.01, random_state=0).fit(X).test
    for batch in (
        X[:100],
        X,
        X.sample(200, replace=True, random_state=0),
        pd.concat([X, new]),
    ):
        assert not test(batch).drift
    assert test(X[X["u"] > 0.5]).drifted_columns == ["u"]
    assert test(X[:150].eval("v = v + 1")).drifted_columns == ["v"]
    assert test(pd.concat([X[:4]] * 30)).drift


def test_a_table_of_categories_keeps_its_power(rng):
    reference, batch = (
        rng.choice(list("abc"), (1000, 2), p=p) for p in (None, [0.5, 0.25, 0.25])
    )
    assert sorted(run(reference, batch).drifted_columns) == [0, 1]
