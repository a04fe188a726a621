"""
Which distance foretells how probes disagree?
=============================================

The GULP paper fits a probe to random labels on each model, and ranks the pairs of
models by how much their probes disagree on new inputs (section 4.1, and appendix B.10
for logistic probes). Reduced size: 36 small networks in place of 37 ImageNet models,
and distances from 5,000 images of digits in place of 10,000. As in the paper, probes
train on 5,000 images and predict 3,000, and the results are means over 10 trials.
"""

# %%
# The distances, the probes' training and their test each have rows of their own.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from digit_zoo import (
    LAMS,
    all_distances,
    draw_digits,
    gulp_name,
    last_hidden,
    pairs,
    train_zoo,
)
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge

N_TRAIN, N_TRIALS = 5000, 10
zoo = train_zoo()
distances = all_distances(last_hidden(zoo, draw_digits(5000, seed=1).images))


def split(layer):
    """Training and test rows, on the scale to which GULP's λ refers."""
    layer = layer.astype(float) - layer[:N_TRAIN].mean(axis=0)
    layer /= np.sqrt((layer[:N_TRAIN] ** 2).sum(axis=1).mean())
    return layer[:N_TRAIN], layer[N_TRAIN:]


images = draw_digits(N_TRAIN + 3000, seed=2).images
splits = [split(layer) for layer in last_hidden(zoo, images).values()]
targets = np.random.default_rng(0).normal(size=(N_TRAIN, N_TRIALS))


# %%
# Each probe minimises its mean loss plus λ‖β‖².
def ridge(train, test, lam):
    probe = Ridge(alpha=N_TRAIN * lam, fit_intercept=False)
    return probe.fit(train, targets).predict(test).T


def logistic(train, test, lam):
    probe = LogisticRegression(
        C=1 / (2 * N_TRAIN * lam), fit_intercept=False, solver="newton-cholesky"
    )
    return [probe.fit(train, y > 0).predict_proba(test)[:, 1] for y in targets.T]


def predictions(probe):
    """An array of shape (λ, trials, networks, test images)."""
    return np.array([np.stack([probe(*s, lam) for s in splits], 1) for lam in LAMS])


def correlations(trials):
    """Each distance's mean rank correlation with the probes' mean squared gap."""
    gaps = [pdist(trial, "sqeuclidean") for trial in trials]
    return {
        name: np.mean([spearmanr(pairs(matrix), gap).statistic for gap in gaps])
        for name, matrix in distances.items()
    }


# %%
# Logistic probes can disagree in their labels or in their probabilities. The paper
# speaks of accuracy, so the labels are the nearer match.
probabilities = predictions(logistic)
outputs = {
    "ridge probes": predictions(ridge),
    "logistic probes' labels": probabilities > 0.5,
    "logistic probes' probabilities": probabilities,
}
print("Paper: GULP at the probes' own λ ranks the pairs best for ridge probes, and has")
print("no edge for logistic ones. Here, Spearman's ρ for each λ of the probes:")
figure, axes = plt.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for ax, (title, output) in zip(axes, outputs.items(), strict=True):
    table = pd.DataFrame(map(correlations, output), [f"{lam:g}" for lam in LAMS]).T
    wins = (table.idxmax() == list(map(gulp_name, LAMS))).sum()
    print(f"\nFor {title}, GULP at the same λ is best {wins} times in 4.")
    print(table.round(2))
    for name, row in table.iterrows():
        ax.plot(row, "o-" if name.startswith("GULP") else "x--", label=name)
    ax.set(title=title, xlabel="λ of the probes")
axes[0].set_ylabel("Spearman's ρ with the disagreement")
axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
figure.savefig("probe_disagreement.png", dpi=100)
