from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from sklearn_repsim import EnergyDistance, GULPDistance, GULPDistanceCV, chance_level
from sklearn_repsim.plot import (
    DendrogramDisplay,
    DistanceMapDisplay,
    DistanceMatrixDisplay,
    GULPPathDisplay,
)
from tests import definitions
from tests.cases import layers

DISPLAYS = [DistanceMatrixDisplay, DendrogramDisplay, DistanceMapDisplay]


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_a_heatmap_has_the_first_models_layers_as_rows(rng):
    a, b, c, d, e = layers(rng, 40, 3, 4, 5, 6, 7)
    display = DistanceMatrixDisplay.from_estimator(
        GULPDistance(), {"a": a, "b": b}, {"c": c, "d": d, "e": e}, mark_nearest=True
    )
    expected = np.array([[definitions.gulp(x, y) for y in (c, d, e)] for x in (a, b)])
    np.testing.assert_allclose(display.im_.get_array(), expected)
    assert texts(display.ax_.get_yticklabels()) == ["a", "b"]
    assert texts(display.ax_.get_xticklabels()) == ["c", "d", "e"]
    assert texts(display.ax_.texts) == [f"{value:.2f}" for value in expected.flat]
    marked = [patch.get_xy()[:4, 0].mean() for patch in display.ax_.patches]
    assert marked == pytest.approx(expected.argmin(axis=1))


@pytest.mark.parametrize("display", DISPLAYS)
@pytest.mark.parametrize("count", [2, 3, 100])
def test_long_names_stay_apart_and_stay_text(display, count, rng):
    names = [
        rf"checkpoints/experiment-2024/$\bad{{$-{i}/encoder.layer.output"
        for i in range(count)
    ]
    frame = pd.DataFrame(squareform(pdist(rng.normal(size=(count, 4)))), names, names)
    drawn = display(frame).plot()
    drawn.figure_.canvas.draw()
    labels = drawn.ax_.get_yticklabels() or [t for t in drawn.ax_.texts if t.get_text()]
    assert len(set(texts(labels))) == len(labels) > 0.5 * count
    boxes = [label.get_window_extent().padded(-1) for label in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_flat_matrix_is_mapped_exactly_and_families_share_a_colour(rng):
    true = pdist(1e-9 * rng.normal(size=(6, 2)))
    families = dict(zip("fedcba", "xxxyyz", strict=True))
    display = DistanceMapDisplay(
        squareform(true), names=list("abcdef"), families=families
    ).plot()
    np.testing.assert_allclose(pdist(display.embedding_), true, rtol=1e-5)
    colours = [line.get_color() for line in display.ax_.lines]
    assert pd.factorize(np.array(colours))[0].tolist() == [0, 1, 1, 2, 2, 2]
    assert texts(display.ax_.get_legend().get_texts()) == ["z", "y", "x"]


def test_the_tree_and_tsne_keep_clusters_together(rng):
    samples = [rng.normal(9 * (i % 2), 1, (20, 1)) for i in range(10)]
    tree = DendrogramDisplay.from_estimator(
        EnergyDistance(), samples, families=[0, 1] * 5
    )
    assert np.count_nonzero(np.diff(tree.order_ % 2)) == 1
    assert texts(tree.ax_.get_yticklabels()) == list(map(str, tree.order_))
    points = DistanceMapDisplay(tree.distances).plot(method="tsne").embedding_
    assert (squareform(pdist(points)).argsort()[:, 1] % 2).tolist() == [0, 1] * 5


def test_the_path_is_drawn_with_its_chance_level(halves, digit):
    (X, Y), lams = halves, [1e-3, 1]
    display = GULPPathDisplay.from_estimator(
        GULPDistanceCV().fit(X, digit), Y, lams[::-1], name="_a"
    )
    values = [GULPDistance(lam).fit(X).distance(Y) for lam in lams]
    levels = np.array([chance_level(GULPDistance(lam), X, Y) for lam in lams])
    assert display.line_.get_ydata() == pytest.approx(values)
    assert display.chance_level_.get_ydata() == pytest.approx(levels)
    legend = [text.strip() for text in texts(display.ax_.get_legend().get_texts())]
    assert legend == ["_a", "chance level", "λ = 0.001"]
    assert display.plot(relative=True).line_.get_ydata() == pytest.approx(
        values / levels
    )


def test_the_legend_lists_all_paths_before_their_chance_level():
    ax = None
    for name in "ab":
        display = GULPPathDisplay([1, 2], [2, 1], chance_levels=[3, 2], name=name)
        ax = display.plot(ax).ax_
    legend = [text.strip() for text in texts(ax.get_legend().get_texts())]
    assert legend == ["a", "b", "chance level"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: DendrogramDisplay([[0, 1], [2, 0]]).plot(), "symmetric"),
        (lambda: DistanceMatrixDisplay([[0, np.nan]]).plot(), "finite"),
        (lambda: DistanceMapDisplay(1 - np.eye(3), names=["a"]).plot(), "names has 1"),
        (
            lambda: DistanceMapDisplay(1 - np.eye(3), families=[1]).plot(),
            "families has 1",
        ),
        (lambda: DendrogramDisplay.from_estimator(np.eye(3), []), "constructor"),
        (lambda: GULPPathDisplay([1], [2]).plot(relative=True), "needs both"),
    ],
)
def test_bad_input_is_refused(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw()
