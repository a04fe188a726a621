import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from sklearn_repsim import count_divergence, density_divergence, jensen_shannon
from tests.sample_cases import KINDS, UNIT_SHIFT

counts = st.lists(st.integers(0, 50), min_size=5, max_size=5).filter(any)


@given(counts, counts)
def test_counts_match_the_definitions(reference, batch):
    p, q = np.divide(reference, sum(reference)), np.divide(batch, sum(batch))
    found = {kind: count_divergence(reference, batch, kind=kind) for kind in KINDS}
    assert found["tv"] == pytest.approx(abs(p - q).sum() / 2)
    assert found["hellinger"] ** 2 == pytest.approx(1 - np.sqrt(p * q).sum(), abs=1e-12)
    assert found["js"] == pytest.approx(jensenshannon(p, q, base=2) ** 2, abs=1e-12)
    assert found["kl"] == pytest.approx(stats.entropy(q, p), abs=1e-12)
    assert found["js"] <= found["tv"] + 1e-12


@given(counts, counts, counts)
@pytest.mark.parametrize(("kind", "power"), [("tv", 1), ("hellinger", 1), ("js", 0.5)])
def test_the_triangle_inequality_holds(kind, power, a, b, c):
    def metric(p, q):
        return count_divergence(p, q, kind=kind) ** power

    assert metric(a, c) <= metric(a, b) + metric(b, c) + 1e-7


def test_labelled_counts_are_matched_by_label():
    reference = pd.Series(list("aab")).value_counts()
    batch = pd.Series(list("cbb")).value_counts()
    assert count_divergence(reference, batch) == pytest.approx(2 / 3)


def test_smoothing_adds_to_every_cell():
    found = count_divergence([3, 0], [1, 1], kind="kl", smoothing=1)
    assert found == pytest.approx(stats.entropy([2, 2], [4, 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_densities_match_the_closed_forms(kind, rng):
    found = density_divergence(stats.norm.pdf, stats.norm(1).pdf, kind=kind)
    assert found == pytest.approx(UNIT_SHIFT[kind], abs=1e-6)
    p, q = (stats.multivariate_normal(mean) for mean in ([0, 0], [0.6, 0.8]))
    found = density_divergence(p.pdf, q.pdf, kind=kind, support=[(-7, 7)] * 2)
    assert found == pytest.approx(UNIT_SHIFT[kind], abs=1e-4)
    p, q = (stats.multivariate_normal(np.full(25, mean)) for mean in (0, 0.2))
    samples = p.rvs(20_000, rng), q.rvs(20_000, rng)
    found = density_divergence(p.logpdf, q.logpdf, kind=kind, samples=samples, log=True)
    assert found == pytest.approx(UNIT_SHIFT[kind], abs=0.01)


def test_kl_is_of_the_batch_from_the_reference():
    narrow, wide = stats.uniform(0, 1).pdf, stats.uniform(0, 2).pdf
    options = {"kind": "kl", "support": (0, 2)}
    assert density_divergence(wide, narrow, **options) == pytest.approx(np.log(2))
    assert density_divergence(narrow, wide, **options) == np.inf


def test_a_density_that_quadrature_misses_is_an_error_and_not_0():
    with pytest.raises(ValueError, match="reference integrates to"):
        density_divergence(stats.norm(1e6).pdf, stats.norm(2e6).pdf)


@given(st.lists(counts, min_size=2, max_size=5))
def test_js_among_many_is_the_entropy_that_mixing_adds(rows):
    p = np.array(rows) / np.sum(rows, axis=1, keepdims=True)
    weights = np.arange(1, len(p) + 1)
    shares = weights / weights.sum()
    gain = stats.entropy(shares @ p, base=2) - shares @ stats.entropy(p.T, base=2)
    assert jensen_shannon(rows, weights=weights) == pytest.approx(gain, abs=1e-12)


def test_js_among_separate_densities_is_the_entropy_of_the_weights():
    densities = [stats.norm(mean, 0.1).pdf for mean in (-3, 0, 3)]
    found = jensen_shannon(densities, weights=[2, 1, 1], support=(-5, 5))
    assert found == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: count_divergence([1, -1], [1, 1]), "reference must hold finite"),
        (lambda: count_divergence([1, 1], [0, 0]), "batch must hold finite"),
        (lambda: count_divergence([1], [1, 1]), "differ in shape"),
        (lambda: count_divergence([1], [1], kind="chi2"), "kind must be"),
        (lambda: density_divergence([1], stats.norm.pdf), "must be a density"),
        (lambda: density_divergence(*[stats.norm.logpdf] * 2), "log=True"),
        (lambda: density_divergence(*[np.exp] * 2, support=(1, 0)), "support must"),
        (lambda: density_divergence(*[np.exp] * 2, samples=[[1]]), "samples must"),
        (lambda: jensen_shannon([[1, 2]]), "at least two"),
        (lambda: jensen_shannon([[1], [2]], log=True), "density functions only"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
