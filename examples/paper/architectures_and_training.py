"""
Networks by architecture, and during training
=============================================

The GULP paper maps fully connected networks by their last hidden layer (section 4.2),
and follows independent runs through their training (section 4.3). Reduced size: 36
networks of depth 1 to 6 and width 32 to 128 on 5,000 images of digits, in place of 400
on MNIST; and 8 runs of 30 epochs, in place of 16 ResNets trained for 50 on CIFAR-10.
"""

# %%
# Does a network lie nearest to others of its kind? A standard deviation ratio above 1
# means that a group is tighter than the whole.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from digit_zoo import (
    WIDTHS,
    Spec,
    accuracies,
    all_distances,
    draw_digits,
    last_hidden,
    pairs,
    train_zoo,
    training,
)

from sklearn_repsim import GULPDistance, difference_interval, standard_deviation_ratio
from sklearn_repsim.plot import DistanceMapDisplay, DistanceMatrixDisplay

zoo, data = train_zoo(), draw_digits(5000, seed=1)
scores = accuracies(zoo, data)
print(f"The networks get {scores.min():.0%} to {scores.max():.0%} of new digits right.")
layers = last_hidden(zoo, data.images)
distances = all_distances(layers)
depths, widths, _ = np.array(list(zoo)).T
traits = {"depth": depths, "width": widths}


def clustering(matrix):
    nearest = (matrix + np.diag([np.inf] * len(matrix))).argmin(axis=1)
    found = {}
    for trait, groups in traits.items():
        ratios = standard_deviation_ratio(matrix, groups)
        found[f"nearest has its {trait}"] = np.mean(groups[nearest] == groups)
        found[f"{trait} ratio"] = np.mean(list(ratios.values()))
    return found


print("\nPaper: GULP groups networks by rank at λ = 1e-6, and by depth from 0.01 up.")
print("Here (by chance, 0.23 would share the depth and 0.31 the width):")
table = pd.DataFrame({name: clustering(one) for name, one in distances.items()})
print(table.T.round(2).to_string())

figure, axes = plt.subplots(2, 3, figsize=(13, 7), layout="constrained")
for row, (trait, groups) in zip(axes, traits.items(), strict=True):
    families = [f"{trait} {group}" for group in groups]
    for ax, name in zip(row, ("GULP 1e-06", "GULP 0.01", "GULP 1"), strict=True):
        ax.set_title(name)
        DistanceMapDisplay(distances[name], families=families).plot(
            ax, show_names=False
        )
figure.savefig("architecture_maps.png", dpi=100)

display = DistanceMatrixDisplay(distances["GULP 0.01"], names=list(map(str, zoo)))
display.plot().ax_.set_title("GULP at λ = 0.01; names are depth×width #seed")
display.figure_.savefig("architecture_matrix.png", dpi=100)

# %%
# Compare the seeds of one architecture. An interval tells whether one network's lead
# over another is more than the luck of these 5,000 images.
print("\nPaper: at λ = 0.01, networks of one depth are more alike when wider. Here:")
for width in WIDTHS:
    twins = (depths[:, None] == depths) & np.outer(widths == width, widths == width)
    mean = pairs(distances["GULP 0.01"])[pairs(twins)].mean()
    print(f"  width {width}: {mean:.2f} between seeds")

three = layers[Spec(4, 128, 0)], layers[Spec(4, 128, 1)], layers[Spec(6, 128, 0)]
gap = difference_interval(GULPDistance(), *three, random_state=0)
print(
    "From a network of depth 4, the distance to its twin minus that to one of depth 6 "
    f"is {gap.low:.2f} to {gap.high:.2f} (95% interval)."
)

# %%
# Train eight networks side by side, and measure all their pairs every other epoch.
specs, history = [Spec(4, 64, seed) for seed in range(8)], {}
runs = zip(*(training(spec, n_epochs=30) for spec in specs), strict=True)
for epoch, networks in enumerate(runs):
    if epoch < 2 or epoch % 2 == 0:
        now = last_hidden(dict(zip(specs, networks, strict=True)), data.images[:3000])
        history[epoch] = {k: pairs(v).mean() for k, v in all_distances(now).items()}
history = pd.DataFrame(history).T
history /= history.loc[0]

print("\nPaper: training draws runs steadily together under GULP with a large λ,")
print("and other distances hardly move. Here, as a share of the start, by epoch:")
print(history.loc[[1, 4, 10, 20, 30]].T.round(2))
figure, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
for name, curve in history.items():
    ax.plot(curve, "-" if name.startswith("GULP") else "--", label=name)
ax.set(xlabel="epoch", ylabel="mean distance between runs, as a share of the start")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
figure.savefig("distances_during_training.png", dpi=120)
