"""
Families of ImageNet models
===========================

Figure 6 of the GULP paper clusters 37 pretrained models by their last hidden layer on
10,000 images. The size is not reduced, and nothing is measured anew: the distances are
those published by the paper's authors, Boix-Adserà, Lawrence, Stepaniants and Rigollet
(github.com/sgstepaniants/GULP; MIT licence, © 2023 George Stepaniants).
"""

# %%
# The paper counts RegNets among the ResNets.
import numpy as np
import pandas as pd
from imagenet_distances import CREDIT, load_imagenet_distances

from sklearn_repsim import standard_deviation_ratio
from sklearn_repsim.plot import DendrogramDisplay, DistanceMapDisplay

FAMILIES = {
    "ResNet and RegNet": ("regnet", "resnet", "resnext", "wide_resnet"),
    "EfficientNet": "efficientnet",
    "ConvNeXt": "convnext",
    "MobileNet": "mobilenet",
}
names, distances = load_imagenet_distances()
families = [
    next((family for family, start in FAMILIES.items() if name.startswith(start)), None)
    for name in names
]
gulp = distances["GULP 0.01"]

# %%
print("Paper: models of one family lie together. Here, at λ = 0.01:")
nearest = (gulp + np.diag([np.inf] * len(gulp))).argmin(axis=1)
for kind in "regnet", "efficientnet", "convnext", "mobilenet":
    members = [i for i, name in enumerate(names) if name.startswith(kind)]
    count = sum(names[nearest[i]].startswith(kind) for i in members)
    print(f"  {count} of {len(members)} {kind} models are nearest to another {kind}")

print("\nPaper: GULP's families tighten as λ grows, and beat the baselines' at λ = 1.")
print("Here, standard deviation ratios (larger is tighter):")
ratios = {k: standard_deviation_ratio(v, families) for k, v in distances.items()}
print(pd.DataFrame(ratios).T.round(2).to_string())

# %%
tree = DendrogramDisplay(gulp, names=names, families=families).plot()
plane = DistanceMapDisplay(gulp, names=names, families=families).plot(method="tsne")
for display, file in (tree, "imagenet_tree.png"), (plane, "imagenet_map.png"):
    display.ax_.set_title(f"ImageNet models by GULP, λ = 0.01\n{CREDIT}", fontsize=10)
    display.figure_.savefig(file, dpi=120, bbox_inches="tight")
