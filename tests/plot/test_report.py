import pickle
import re
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from html.parser import HTMLParser
from itertools import chain
from xml.etree import ElementTree

import matplotlib
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_repsim import (
    DriftDetector,
    DriftMonitor,
    GuardedEstimator,
    GULPDistance,
    HistogramDriftDetector,
)
from sklearn_repsim.plot import DriftReport
from tests.sample_cases import customers, to_polars


class Page(HTMLParser):
    """A report's tags, its text, and the text within its pictures."""

    def __init__(self, report):
        super().__init__()
        self.tags, self.attributes, self.pictures, self.of_tag = [], [], [], {}
        self.feed(report.html())
        self.text = " ".join(" ".join(chain(*self.of_tag.values())).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "img":
            svg = ElementTree.fromstring(
                b64decode(dict(attributes)["src"].split(",")[1])
            )
            labels = svg.iter("{http://www.w3.org/2000/svg}text")
            self.pictures.append(" ".join("".join(one.itertext()) for one in labels))

    def handle_data(self, data):
        if self.tags and self.tags[-1] != "style" and data.strip():
            self.of_tag.setdefault(self.tags[-1], []).append(data)


def detector(**params):
    return DriftDetector(n_permutations=99, on_drift="raise", random_state=0, **params)


def guard(model, **params):
    return GuardedEstimator(model, detector=detector(**params), random_state=0)


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["useless", "useful"])
    y = X.useful + rng.normal(size=400) / 2 > 0
    return guard(LogisticRegression()).fit(X, y), X, y


@pytest.mark.parametrize("convert", [pd.DataFrame, to_polars])
def test_the_columns_are_ranked_and_the_segment_and_its_rows_are_given(rng, convert):
    reference = customers(rng, 300)
    batch = reference.assign(age=reference.age + 6)
    batch.loc[:149, "plan"] = "trial"
    report = DriftReport(detector().fit(reference), convert(batch), show_values=True)
    assert report.verdict == str(report) == "The batch has drifted in “plan” and “age”."
    page = Page(report)
    assert page.of_tag["h3"] == ["plan", "age"]
    assert "0% → 50%" in page.pictures[0]
    assert page.of_tag["code"][0] == "plan = 'trial'"
    assert page.of_tag["td"].count("trial") == 5


def test_a_detector_of_counts_reports_on_a_summary_with_the_psi_and_no_rows(rng):
    reference = customers(rng, 300)
    fitted = HistogramDriftDetector(on_drift="raise").fit(reference)
    batch = reference.assign(plan="trial")
    report = DriftReport(fitted, fitted.summarize(batch))
    assert report.result == fitted.test(batch)
    page = Page(report)
    assert page.of_tag["h3"] == ["plan"]
    assert "PSI" in page.of_tag["th"]
    assert "Which rows" not in page.of_tag["h2"]


def test_a_guards_history_alone_gives_its_latest_score_or_its_failure(labelled):
    fitted, X, y = labelled
    monitor = DriftMonitor(copy(fitted).set_params(on_drift="ignore"))
    [result] = monitor.update(X.assign(useful=0.0))
    history = monitor.add_labels(0, y).history_
    report = DriftReport(fitted, history=history)
    assert Page(report).of_tag["strong"] == ["Harmful drift"]
    assert f"estimated at {result.score:.3g}" in report.verdict
    realised = history["realized_score"][0]
    assert report.verdict.endswith(f"On the true labels it is {realised:.3g}.")
    monitor.update(X.assign(useful=np.nan))
    assert DriftReport(monitor).verdict.endswith("The model fails on it.")


def test_a_sound_batch_and_an_untested_one_are_told_apart(rng):
    reference = customers(rng, 60)
    fitted = detector().fit(reference)
    sound = Page(DriftReport(fitted, reference, max_panels=1))
    assert sound.of_tag["strong"] == ["No drift"]
    assert len(sound.pictures) == 1
    for count in 0, 2:
        report = DriftReport(fitted, reference[:count])
        assert report.verdict.startswith(
            f"The batch was not tested: the batch has {count}"
        )
        assert Page(report).of_tag["strong"] == ["Not tested"]
        assert "no drift" not in Page(report).text.lower()


def test_a_difference_below_min_distance_is_not_put_down_to_chance(rng):
    X = rng.normal(size=(300, 1))
    report = DriftReport(detector(min_distance=0.9).fit(X), X + 1, max_panels=0)
    assert "too little to count" in report.verdict


def test_a_guard_ranks_by_cost_and_the_verdict_names_it(labelled):
    fitted, X, _ = labelled
    batch = X.assign(useless=X.useless + 5, useful=0.0)
    report = DriftReport(fitted, batch)
    result, page = fitted.test(batch), Page(report)
    assert report.result == result
    distances = {column.name: column.distance for column in result.columns}
    assert distances["useless"] > distances["useful"]
    assert page.of_tag["h3"] == ["useful", "useless"]
    assert page.of_tag["strong"][0] == "Harmful drift"
    assert f"is estimated at {result.score:.3g}" in report.verdict
    assert f"“useful” costs {result.costs['useful']:.2g}" in report.verdict
    assert "{:.3g} to {:.3g}".format(*result.score_interval) in page.text


def test_harm_is_told_from_drift_and_labels_give_the_realized_score(labelled):
    fitted, X, y = labelled
    harmless = DriftReport(fitted, X.assign(useless=X.useless + 1), max_panels=0)
    assert Page(harmless).of_tag["strong"][0] == "Drift, but no sign of harm"
    flipped = DriftReport(fitted, X, ~y, max_panels=0)
    assert Page(flipped).of_tag["strong"][0] == "Harm to the model"
    assert f"is {np.mean(fitted.predict(X) == ~y):.3g}," in flipped.verdict


def test_an_unclear_batch_is_a_state_of_its_own(labelled):
    fitted, X, _ = labelled
    monitor, batch = DriftMonitor(copy(fitted).set_params(on_drift="ignore")), X.abs()
    monitor.update(batch)
    for report in DriftReport(monitor, batch, max_panels=0), DriftReport(monitor):
        assert Page(report).of_tag["strong"][0] == "Unclear whether there is harm"
        assert report.verdict.endswith("would settle it.")
        assert "harm in 0; 1 unclear" in Page(report).text


def test_the_worst_segments_are_listed_and_rare_ones_are_not_named(labelled):
    fitted, X, y = labelled
    names = np.where(X.useless > 0, "<b>east", "west")
    names[:3] = "secret"
    wrong_in_east = y ^ (X.useless > 0)
    page = Page(DriftReport(fitted, X, wrong_in_east, segments=names, max_panels=0))
    assert "The worst segments" in page.of_tag["h2"]
    assert page.of_tag["td"][0] == "<b>east"
    assert page.of_tag["td"].count("harmful") == 1
    assert "secret" not in page.text
    with pytest.raises(ValueError, match="segments needs a GuardedEstimator"):
        DriftReport(fitted.detector_, X, segments="useless", max_panels=0)


def test_a_large_segments_fall_is_listed_before_those_of_tiny_ones(labelled):
    fitted, X, y = labelled
    names = np.array(["large"] * len(X), object)
    names[:24] = np.arange(24) // 2
    is_wrong = (names != "large") | (np.arange(len(X)) % 3 == 0)
    page = Page(DriftReport(fitted, X, y ^ is_wrong, segments=names, max_panels=0))
    assert page.of_tag["td"][0] == "large"


def test_a_model_that_fails_is_reported_without_the_values_in_its_error():
    X, y = pd.DataFrame({"plan": ["free", "paid"] * 50}), [0, 1] * 50
    fitted = guard(make_pipeline(OneHotEncoder(), LogisticRegression())).fit(X, y)
    batch = pd.DataFrame({"plan": ["secret", "paid"] * 10})
    assert "secret" in DriftReport(fitted, batch, max_panels=0).result.note
    report = DriftReport(fitted, batch, show_values=False, max_panels=0)
    assert (
        "The model fails on it. The values in “plan” are new to it." in report.verdict
    )
    assert "secret" not in report.html()


@pytest.mark.parametrize("where", ["report", "detector", "set after fit"])
@pytest.mark.parametrize("make", [detector, HistogramDriftDetector])
def test_hidden_values_are_in_neither_the_text_nor_the_pictures(rng, make, where):
    reference = pd.DataFrame(
        {"x": rng.normal(7770, 1, 200), "c": rng.choice(["secret a", "secret b"], 200)}
    )
    batch = reference.assign(
        c="secret c", x=reference.x.mask(reference.x > 7770, -8888)
    )
    fitted = make(show_values=where != "detector").fit(reference)
    if where == "report":
        shown = Page(DriftReport(fitted, batch))
        for part in shown.text, " ".join(shown.pictures):
            assert all(secret in part for secret in ("secret", "777", "8888"))
    if where == "set after fit":
        fitted.set_params(show_values=False)
    report = DriftReport(fitted, batch, show_values=where != "report")
    page = Page(report)
    assert len(page.pictures) == 2
    everything = " ".join([page.text, *page.pictures, repr(report.result)])
    assert not re.search("secret|777|776|8888", everything)
    assert b"secret" not in pickle.dumps(report)


def test_users_text_stays_text_and_the_file_needs_nothing_else(rng, tmp_path):
    name, value = '"><script>$\\x{$\x01</script>', "<img src=x>{{ 7*7 }}東京"
    reference = pd.DataFrame({name: ["a", "b"] * 30})
    batch = pd.DataFrame({name: [value] * 30})
    monitor = DriftMonitor(detector().set_params(on_drift="ignore")).fit(reference)
    monitor.update(batch)
    report = DriftReport(monitor, batch, title="</title><b>é", show_values=True)
    page = Page(report)
    assert not {"script", "b", "link", "a", "iframe"} & set(page.tags)
    assert page.of_tag["h3"] == [name]
    assert page.of_tag["title"] == page.of_tag["h1"] == ["</title><b>é"]
    assert value in page.of_tag["td"]
    assert "東京" in page.pictures[0]
    assert "$\\x{$" in page.pictures[1]
    # Without ids, several reports can share a notebook's page.
    assert not {"id", "href"} & {key for key, _ in page.attributes}
    assert all(v.startswith("data:") for key, v in page.attributes if key == "src")
    assert not re.search(r"https?:|url\(|@import", report.html())
    report.write_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report.html()
    assert report._repr_html_() in report.html()


def test_a_name_cannot_turn_the_verdict_around():
    reference = pd.DataFrame({"a\N{RIGHT-TO-LEFT OVERRIDE}b": ["x", "y"] * 4})
    batch = reference.map(str.upper)
    report = DriftReport(detector().fit(reference), batch, max_panels=0)
    assert report.verdict == "The batch has drifted in “a\N{REPLACEMENT CHARACTER}b”."


def test_the_users_style_and_figures_neither_matter_nor_change(rng):
    X = rng.normal(size=(9, 1))
    fitted = detector().fit(X)
    plain = DriftReport(fitted, X + 9).html()
    odd = {"text.usetex": True, "figure.facecolor": "k", "savefig.bbox": "tight"}
    with mpl.rc_context(odd):
        before = dict(mpl.rcParams)
        assert DriftReport(fitted, X + 9).html() == plain
        assert dict(mpl.rcParams) == before
    assert plt.get_fignums() == []


def test_a_monitor_gives_its_level_and_without_a_batch_its_latest_window(rng):
    X = rng.normal(size=(40, 2))
    monitor = DriftMonitor(detector().set_params(on_drift="ignore"), horizon=2).fit(X)
    with pytest.raises(ValueError, match="nothing to report"):
        DriftReport(monitor)
    assert DriftReport(monitor, X, max_panels=0).result.significance == 0.025
    for batch in X[:1], X, X + np.array([0, 9]):
        monitor.update(batch)
    report = DriftReport(monitor)
    assert report.result is None
    assert report.verdict == "The latest window has drifted in “1”."
    assert "Drift in 1 of 3 windows; 1 alarm; 1 not tested." in Page(report).text


def test_texts_are_explained_by_their_typical_rows(rng):
    words = ["room", "clean", "quiet", "staff", "pool", "view"]
    texts = [" ".join(rng.choice(words, 3)) for _ in range(200)]
    fitted = detector(preprocessor=CountVectorizer()).fit(texts[:100])
    batch = texts[100:160] + ["pool pool pool pool"] * 40
    page = Page(DriftReport(fitted, batch, max_panels=1, show_values=True))
    assert page.of_tag["td"].count("pool pool pool pool") == 5


def test_excluded_columns_are_not_quoted_even_behind_a_preprocessor(rng):
    reference = pd.DataFrame({"email": "secret", "x": rng.normal(size=30)})
    fitted = detector(exclude_columns=["email"], preprocessor=PCA()).fit(reference)
    report = DriftReport(
        fitted, reference.assign(x=4321.5), max_panels=0, show_values=True
    )
    assert Page(report).of_tag["td"].count("4321.5") == 5
    assert "secret" not in report.html()


def test_a_detector_of_representations_gets_a_verdict_without_columns(rng):
    X = rng.normal(size=(50, 3))
    fitted = DriftDetector(GULPDistance(), min_distance=0.1).fit(X)
    report = DriftReport(fitted, rng.normal(size=(50, 3)))
    assert report.verdict == "The batch has drifted."
    assert Page(report).pictures == []
    assert "chance" not in DriftReport(fitted, X).verdict


def test_fifty_columns_and_a_hundred_periods_stay_under_two_megabytes(rng):
    reference = pd.DataFrame(rng.normal(size=(30, 50))).add_prefix("column ")
    fitted = detector().set_params(on_drift="ignore").fit(reference)
    monitor = DriftMonitor(fitted)
    monitor.update(reference + 9)
    history = monitor.history_.iloc[[0] * 100].assign(window=range(100))
    history[[f"distance_{name}" for name in reference]] = rng.random((100, 50))
    report = DriftReport(fitted, reference + 9, history=history)
    assert len(Page(report).pictures) == 12 + 2
    assert "12 of 50" in Page(report).text
    assert len(report.html().encode()) < 2e6


def test_bad_arguments_are_refused(rng, monkeypatch):
    X = rng.normal(size=(9, 1))
    with pytest.raises(TypeError, match="estimator must be"):
        DriftReport(LogisticRegression(), X)
    with pytest.raises(NotFittedError):
        DriftReport(detector(), X)
    with pytest.raises(ValueError, match="needs both"):
        DriftReport(detector().fit(X), X, np.ones(9))
    with pytest.raises(TypeError, match="history must be"):
        DriftReport(detector().fit(X), history=X)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ModuleNotFoundError, match="pip install jinja2"):
        DriftReport(detector().fit(X), X)


def test_a_failed_write_leaves_the_old_file(rng, tmp_path, monkeypatch):
    X, path = rng.normal(size=(60, 2)), tmp_path / "report.html"
    report = DriftReport(DriftDetector().fit(X), X + 9, max_panels=0)
    path.write_text("yesterday")

    def fill_the_disk(file, content):
        file.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        report.write_html(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "yesterday")


def test_reports_in_threads_leave_matplotlibs_settings_alone(rng):
    X = rng.normal(size=(60, 2))
    detector = HistogramDriftDetector().fit(X)
    with matplotlib.rc_context({"font.size": 17}), ThreadPoolExecutor(4) as pool:
        before = dict(matplotlib.rcParams)
        pages = set(pool.map(lambda _: DriftReport(detector, X + 9).html(), range(6)))
        assert dict(matplotlib.rcParams) == before
    assert len(pages) == 1
