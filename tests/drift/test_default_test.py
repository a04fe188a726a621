"""The default test keeps its level, sees each kind of change, and names it."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sklearn_repsim import DriftDetector
from sklearn_repsim.drift._permutation.categories import (
    CATEGORY_STATISTICS,
    TEXT_STATISTICS,
)
from sklearn_repsim.drift._permutation.combine import FAMILIES
from sklearn_repsim.drift._permutation.evidence import hypergeometric_deviance
from sklearn_repsim.drift._permutation.max_t import StepDownMaxT
from sklearn_repsim.drift._permutation.numbers import NUMBER_STATISTICS
from sklearn_repsim.drift._permutation.relabellings import Relabellings
from tests.cases import peak_bytes
from tests.drift.checks import assert_uniform, run
from tests.sample_cases import customers

NULLS = {
    "mixed": (customers, 60, 30),
    "large batch": (customers, 20, 300),
    "tiny batch": (customers, 300, 4),
    "ties": (lambda rng, n: rng.poisson([0.05, 0.5, 3], (n, 3)), 80, 40),
    "heavy tails": (lambda rng, n: rng.standard_cauchy((n, 3)), 50, 50),
    "rare levels": (lambda rng, n: rng.zipf(1.3, (n, 1)).astype(str), 100, 30),
}


@pytest.mark.filterwarnings("ignore:The dates in")
def test_false_alarms_and_false_blame_keep_the_level(rng):
    verdicts, blame = [], []
    for draw, n, m in NULLS.values():
        detectors = (
            DriftDetector(n_permutations=39, random_state=i) for i in range(120)
        )
        results = [one.fit(draw(rng, n)).test(draw(rng, m)) for one in detectors]
        verdicts.append([result.pvalue for result in results])
        blame.append([result.columns[0].pvalue for result in results])
    for pvalues in *verdicts, *blame, np.ravel(verdicts), np.ravel(blame):
        assert_uniform(pvalues)


def test_the_check_of_the_level_refuses_too_many_false_alarms():
    uniform = np.arange(1, 721) / 720
    assert_uniform(uniform)
    with pytest.raises(AssertionError):
        assert_uniform(np.where(uniform <= 0.085, 0.05, uniform))


def moved(batch, column, share, value, rng):
    return batch.assign(
        **{column: batch[column].mask(rng.random(len(batch)) < share, value)}
    )


@pytest.mark.parametrize(
    ("column", "change", "alter"),
    [
        ("age", "location", lambda t, _: t.assign(age=t.age + 6)),
        ("age", "spread", lambda t, _: t.assign(age=1.7 * t.age - 28)),
        ("age", "tails", lambda t, rng: moved(t, "age", 0.05, 100 * t.age, rng)),
        ("age", "repeated values", lambda t, _: t.assign(age=t.age.round())),
        ("income", "missing rate", lambda t, rng: moved(t, "income", 0.3, None, rng)),
        ("plan", "missing rate", lambda t, rng: moved(t, "plan", 0.1, None, rng)),
        ("plan", "new category", lambda t, rng: moved(t, "plan", 0.05, "trial", rng)),
        ("plan", "category shares", lambda t, rng: moved(t, "plan", 0.3, "pro", rng)),
        ("active", "location", lambda t, _: t.assign(active=~t.active)),
        (
            "joined",
            "location",
            lambda t, _: t.assign(joined=t.joined + pd.Timedelta(days=4)),
        ),
    ],
)
def test_the_column_and_its_change_are_named(column, change, alter, rng):
    result = run(customers(rng, 1000), alter(customers(rng, 300), rng))
    assert result.drift
    assert result.drifted_columns[0] == column
    assert result.columns[0].changes == (change,)
    assert f"{column}: {change}, distance" in repr(result)


def test_a_broken_relation_blames_the_pair(rng):
    reference, batch = customers(rng, 1000), customers(rng, 300)
    reference["spend"] = reference.age + rng.normal(0, 5, 1000)
    batch["spend"] = rng.permutation(batch.age + rng.normal(0, 5, 300))
    result = run(reference, batch)
    assert (result.drifted_columns, result.drifted_pairs) == ([], [("age", "spend")])
    # Sheppard's formula for the share of rows on the same side of both medians.
    assert result.distance == pytest.approx(np.arcsin(2 / 5**0.5) / np.pi, abs=0.06)


def test_a_column_that_moves_far_does_not_blame_its_pairs(rng):
    cov = [[1, 0.9], [0.9, 1]]
    reference, batch = rng.multivariate_normal([0, 0], cov, (2, 1000))
    result = run(reference, batch + np.array([3, 0]))
    assert (result.drifted_columns, result.drifted_pairs) == ([0], [])


def test_drift_that_no_column_or_pair_shows_is_found(rng):
    reference, batch = rng.normal(size=(2, 600, 3))
    batch[:, 2] = abs(batch[:, 2]) * np.sign(batch[:, 0] * batch[:, 1])
    assert run(reference, batch).pvalue == 0.001


def test_effects_are_the_ks_distance_and_total_variation(rng):
    reference, batch = customers(rng, 900), customers(rng, 400, shift=0.5)
    effects = {column.name: column.distance for column in run(reference, batch).columns}
    for name in "age", "visits":
        expected = stats.ks_2samp(reference[name], batch[name], method="asymp")
        assert effects[name] == pytest.approx(expected.statistic)
    p, q = (t.plan.value_counts(normalize=True) for t in (reference, batch))
    assert effects["plan"] == pytest.approx((p - q).abs().sum() / 2)


@given(st.integers(0, 10**6), st.floats(-250, 250))
def test_increasing_maps_of_a_column_change_nothing(seed, exponent):
    reference, batch = np.random.default_rng(seed).normal(size=(2, 40, 2))
    results = [
        run(f(reference), f(batch + 0.4), n_permutations=99)
        for f in (np.positive, lambda v: np.exp(v) * 10**exponent)
    ]
    assert len({(result.pvalue, result.distance) for result in results}) == 1


def test_the_least_pvalue_is_one_over_the_permutations_and_one(rng):
    reference = rng.normal(size=(100, 2))
    result = run(reference, reference + 100, n_permutations=49)
    assert (result.pvalue, result.distance) == (1 / 50, 1)


@pytest.mark.parametrize(("n_rows", "count"), [(6, 6000), (34, 2048)])
def test_relabellings_are_uniform_over_subsets(n_rows, count, rng):
    # Two of 34 rows are few enough to be kept as lists.
    is_batch, identity = np.arange(n_rows) < 2, np.eye(n_rows, dtype=np.uint8)
    draws = [
        Relabellings(is_batch, count, rng).sums(identity.__getitem__) for _ in range(3)
    ]
    assert all((one[:, 0] == is_batch).all() for one in draws)
    marks = np.hstack([one[:, 1:] for one in draws])
    subsets, counts = np.unique(marks.T, axis=0, return_counts=True)
    found = {tuple(np.flatnonzero(subset)) for subset in subsets}
    assert found == set(combinations(range(n_rows), 2))
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize("n_marked", [255, 256])
def test_counts_of_marked_rows_do_not_overflow(n_marked, rng):
    labels = Relabellings(np.arange(6000) < n_marked, 5, rng)
    features = np.column_stack([np.ones(6000), np.arange(6000) < n_marked])
    every, marked = labels.sums(features.astype(np.uint8).__getitem__)
    assert (every == n_marked).all()
    assert marked[0] == n_marked


def test_count_squares_follow_the_hypergeometric_law(rng):
    labels, counts = Relabellings(np.arange(50) < 12, 1, rng), np.arange(9)
    logs = stats.hypergeom(50, 12, 20).logpmf(counts)
    squares = hypergeometric_deviance(counts[np.newaxis], np.array([20]), labels)
    np.testing.assert_allclose(squares[0], 2 * (logs.max() - logs), atol=1e-5)


def test_adjusted_pvalues_are_those_of_the_step_down_rule(rng):
    statistics = rng.normal(size=(5, 200))
    statistics[:, 0] = [3, 0, 2.2, 1, 2.1]
    left, expected, floor = [0, 2, 4, 3, 1], np.empty(5), 0
    while left:
        floor = max(floor, np.mean(statistics[left].max(0) >= statistics[left[0], 0]))
        expected[left.pop(0)] = floor
    max_t = StepDownMaxT(200)
    max_t.add(statistics)
    np.testing.assert_allclose(max_t.pvalues(), expected)


@pytest.mark.parametrize("sizes", [(200_000, 200), (200, 200_000)])
def test_very_unequal_sizes_take_little_memory(sizes, rng):
    reference, batch = (rng.normal(size=(n, 3)) for n in sizes)
    detector = DriftDetector(random_state=0).fit(reference)
    assert peak_bytes(lambda: detector.test(batch)) < 150e6
    assert detector.test(batch + np.array([0, 1, 0])).drifted_columns[0] == 1


@pytest.mark.parametrize(("n_levels", "n_rows"), [(500, 100), (4, 6)])
def test_a_feed_that_sticks_on_a_rare_level_has_moved_its_rows(n_levels, n_rows):
    reference = np.tile(np.arange(n_levels), 40).astype(str)[:, np.newaxis]
    result = run(reference, [["1"]] * n_rows, min_distance=0.5)
    assert result.drift
    assert result.distance == pytest.approx(1 - 1 / n_levels)


def test_rare_levels_add_no_distance_by_chance(rng):
    reference, batch = (rng.integers(500, size=(n, 1)).astype(str) for n in (5000, 400))
    assert run(reference, batch).distance < 2 / 400**0.5  # the counts differ by 0.45


def test_another_unit_in_a_column_of_few_values_is_a_change_of_location(rng):
    miles = pd.DataFrame({"x": rng.choice(rng.uniform(100, 2000, 40), 4000)})
    [column] = run(miles[:3000], 1.6 * miles[3000:]).columns
    assert "location" in column.changes


def test_the_weights_of_each_kind_of_statistic_sum_to_one_and_are_documented():
    page = (Path(__file__).parents[2] / "doc/default_test.md").read_text("utf-8")
    for statistics in NUMBER_STATISTICS, CATEGORY_STATISTICS, TEXT_STATISTICS, FAMILIES:
        assert sum(one.weight for one in statistics) == pytest.approx(1)
        for one in statistics:
            assert f"| {one.name} | {one.weight:.2f} |" in page


def test_only_a_large_pvalue_comes_from_an_early_look(rng):
    detector = DriftDetector(random_state=0).fit(rng.normal(size=(3000, 1)))
    pvalues = np.array([detector.test(b).pvalue for b in rng.normal(size=(60, 30, 1))])
    is_in_fortieths = np.round(1000 * pvalues) % 25 == 0
    assert_uniform(pvalues)
    assert is_in_fortieths[pvalues > 0.5].mean() > 0.7
    assert is_in_fortieths[pvalues <= 0.3].mean() < 0.5
    assert detector.test(rng.normal(2, size=(30, 1))).pvalue == 0.001


def test_layers_are_relabelled_together(rng):
    labels = Relabellings(np.arange(12) < 4, 20, rng, layers=3)
    marks = labels.sums(np.eye(36, dtype=np.float32).__getitem__).reshape(3, 12, 21)
    assert (marks == marks[0]).all()
    assert (marks[0].sum(axis=0) == 4).all()
    assert marks[0, :, 0].tolist() == [1] * 4 + [0] * 8
    assert (labels.n_rows, labels.n_marked) == (36, 12)


def test_groups_of_rows_keep_the_level_and_rare_values(rng):
    def table(n):
        return pd.DataFrame({"x": rng.normal(size=n), "c": rng.choice(["a", "b"], n)})

    # A batch in its own order must not make groups of like rows.
    pvalues = [
        run(table(2003), table(2001).sort_values("x"), n_permutations=49).pvalue
        for _ in range(40)
    ]
    assert_uniform(np.array(pvalues))
    batch = table(2001)
    batch.loc[:11, "c"] = "new"
    assert run(table(8000), batch).drifted_columns == ["c"]


@pytest.mark.parametrize("rare", [9, "new"])
def test_rare_values_are_not_lost_where_few_rows_are_relabelled(rare, rng):
    """Three rows in 50 are striking against 12,000 rows, and less so against 2,000."""
    rows = pd.DataFrame(rng.normal(size=(12_050, 10)))
    if rare == "new":
        rows[3] = rng.choice(["a", "b", "c"], len(rows))
    reference, batch = rows[:12_000], rows[12_000:].copy()
    batch.iloc[:3, 3] = rare
    detector = DriftDetector(alarm_on_extremes=False, random_state=0).fit(reference)
    result = detector.test(batch)
    assert result.pvalue <= 0.005
    assert len(result.drifted_columns) == 1
