"""
Distances, accuracy and foreign inputs
======================================

The GULP paper asks whether a representation that is further from the best one is also
less accurate (section 4.4 and appendix B.9), and whether models cluster alike on inputs
that they were never trained for (appendix B.6). Reduced size: the 117 hidden layers of
36 small networks on 4,000 images of digits, in place of 120 to 800 layers of BERT
models and of 37 ImageNet models.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from digit_zoo import (
    BASELINES,
    LAMS,
    accuracies,
    draw_digits,
    gulp_name,
    last_hidden,
    pairs,
    train_zoo,
)
from scipy.stats import spearmanr
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.linear_model import RidgeClassifier
from torch import nn

from sklearn_repsim import (
    GULPDistance,
    PairwiseRepresentationDistance,
    extract_activations,
    standard_deviation_ratio,
)
from sklearn_repsim.plot import DistanceMapDisplay

zoo, data = train_zoo(), draw_digits(4000, seed=1)
METRICS = BASELINES | {gulp_name(lam): GULPDistance(lam) for lam in LAMS}


def correlations(layers, scores):
    """How well the distance from the best layer ranks the others' lost accuracy."""
    best, found = np.argmax(scores), {}
    others = layers[:best] + layers[best + 1 :]
    lost = scores[best] - np.delete(scores, best)
    for name, metric in METRICS.items():
        pairwise = PairwiseRepresentationDistance(metric).fit([layers[best]])
        found[name] = spearmanr(pairwise.transform(others)[:, 0], lost).statistic
    return found


def every_layer(images):
    found = extract_activations(zoo, images, nn.ReLU)
    return [rows for layers in found.values() for rows in layers.values()]


# %%
# A linear probe on each hidden layer learns the digit, or the way the image was moved.
layers, train = every_layer(data.images), draw_digits(2000, seed=2, held_out=False)
train_layers, table = every_layer(train.images), {}
for task in "digits", "moves":
    scores = [
        RidgeClassifier().fit(old, getattr(train, task)).score(new, getattr(data, task))
        for old, new in zip(train_layers, layers, strict=True)
    ]
    table[f"probe of {task}"] = correlations(layers, np.array(scores))

# %%
# Out of distribution, the networks classify images with four times the noise. The
# distances, between their last hidden layers, see none of those images.
scores = accuracies(zoo, draw_digits(4000, seed=3, noise=0.4))
last = last_hidden(zoo, data.images)
table["noisy images"] = correlations(list(last.values()), scores)

table = pd.DataFrame(table)
print("Paper: GULP with a large λ is best at ranking probing accuracy. Out of")
print("distribution, a small λ, CCA, PWCCA and Procrustes lead in one test, and no")
print("distance does well in another.")
print("Here, Spearman's ρ with the accuracy lost:", table.round(2), sep="\n")
print(f"On noisy images, accuracy runs from {scores.min():.0%} to {scores.max():.0%}.")
figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, (task, values) in zip(axes, table.items(), strict=True):
    ax.barh(values.index[::-1], values.to_numpy()[::-1])
    ax.axvline(0, color="k", lw=0.8)
    ax.set(title=task, xlabel="Spearman's ρ", xlim=(-1, 1))
figure.savefig("distance_and_accuracy.png", dpi=120)

# %%
# Now feed the networks patches of a photograph, and pure noise.
photo = load_sample_image("china.jpg").mean(axis=2)[::4, ::4] / 255
patches = extract_patches_2d(photo, (8, 8), max_patches=4000, random_state=0)
inputs = {
    "digits": data.images,
    "photograph": patches.reshape(-1, 64),
    "uniform noise": np.random.default_rng(0).random((4000, 64)),
}
gulp = PairwiseRepresentationDistance(GULPDistance(lam=1e-2))
matrices = {name: gulp.fit_transform(last_hidden(zoo, X)) for name, X in inputs.items()}
depths = np.array([f"depth {spec.depth}" for spec in zoo])

print("\nPaper: at λ = 0.01 the clusters survive inputs of another kind. Here:")
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
    nearest = (matrix + np.diag([np.inf] * len(matrix))).argmin(axis=1)
    ratio = np.mean(list(standard_deviation_ratio(matrix, depths).values()))
    rho = spearmanr(pairs(matrix), pairs(matrices["digits"])).statistic
    print(
        f"  {name}: {np.sum(depths[nearest] == depths)} of 36 are nearest to their own "
        f"depth; depth ratio {ratio:.2f}; ρ with the distances on digits {rho:.2f}"
    )
    DistanceMapDisplay(matrix, families=depths).plot(ax, show_names=False)
    ax.set_title(name)
figure.savefig("clusters_on_other_inputs.png", dpi=100)
