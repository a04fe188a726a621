"""
GULP runs from CCA to CKA
=========================

Figure 2 of the GULP paper plots one distance against another, with a point for each
pair of models. Reduced size: 36 small networks on 5,000 images of digits, in place of
37 ImageNet models on 10,000 images.
"""

# %%
# Measure all 630 pairs. GULP is squared here, as in the paper's code.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from digit_zoo import BASELINES, Spec, draw_digits, last_hidden, pairs, train_zoo

from sklearn_repsim import GULPDistance, PairwiseRepresentationDistance
from sklearn_repsim.plot import GULPPathDisplay

layers = last_hidden(train_zoo(), draw_digits(5000, seed=1).images)
lams = [0, 1e-6, 1e-4, 1e-2, 1, 100]
pairwise = PairwiseRepresentationDistance(GULPDistance(squared=True)).fit(layers)
gulp = dict(zip(lams, map(pairs, pairwise.path(layers, lams)), strict=True))
others = {
    name: pairs(PairwiseRepresentationDistance(BASELINES[name]).fit_transform(layers))
    for name in ("CCA", "Procrustes", "CKA")
}

# %%
# CCA divides by the rank and GULP does not, so pairs of one width are shown apart too.
widths = np.array([spec.width for spec in layers])
both_wide = pairs(np.outer(widths == 128, widths == 128))
print("Paper: GULP goes with CCA when λ is small, and with CKA when it is large.")
print("It adds that unequal widths bend the first of these relations.")
for title, kept in ("all pairs", slice(None)), ("pairs of width 128", both_wide):
    table = {
        f"λ={lam:g}": {
            name: np.corrcoef(values[kept], other[kept])[0, 1]
            for name, other in others.items()
        }
        for lam, values in gulp.items()
    }
    print(f"\nHere, Pearson's r over {title}:", pd.DataFrame(table).round(2), sep="\n")

figure, axes = plt.subplots(2, 3, figsize=(10, 6), sharey="row", layout="constrained")
for row, name in zip(axes, ("CCA", "CKA"), strict=True):
    for ax, lam in zip(row, (0, 1e-2, 1), strict=True):
        for kept, label in (~both_wide, "other pairs"), (both_wide, "both 128 wide"):
            ax.plot(gulp[lam][kept], others[name][kept], ".", ms=4, label=label)
        ax.set_xlabel(f"squared GULP, λ = {lam:g}")
        ax.locator_params(axis="x", nbins=5)
    row[0].set_ylabel(f"{name} distance")
axes[1, 2].legend()
figure.savefig("between_cca_and_cka.png", dpi=120)

# %%
# For one pair, the whole path can be read against the distance between shuffled rows.
fitted, ax = GULPDistance().fit(layers[Spec(6, 128, 0)]), None
for other in Spec(6, 128, 1), Spec(2, 128, 0), Spec(1, 128, 0):
    ax = GULPPathDisplay.from_estimator(
        fitted, layers[other], name=f"to depth {other.depth}", ax=ax, relative=True
    ).ax_
ax.set_title("From a network of depth 6 to three others")
ax.figure.savefig("gulp_path.png", dpi=120)
