"""The distances between 37 ImageNet models that the GULP paper's authors published.

They are the results of Boix-Adserà, Lawrence, Stepaniants and Rigollet
(github.com/sgstepaniants/GULP), made symmetric. MIT licence, © 2023 George Stepaniants:
see data/gulp_imagenet.LICENSE.
"""

from pathlib import Path

import numpy as np

CREDIT = "Distances: Boix-Adserà, Lawrence, Stepaniants and Rigollet (2022)"


def load_imagenet_distances():
    """The models' names, and a matrix for each metric, in this library's units."""
    with np.load(Path(__file__).parent / "data" / "gulp_imagenet.npz") as data:
        # The file holds the squares of Procrustes and of GULP.
        matrices = {
            "CKA": data["one_minus_cka"],
            "Procrustes": np.sqrt(data["procrustes_squared"]),
        }
        for lam, squared in zip(data["lams"], data["gulp_squared"], strict=True):
            matrices[f"GULP {lam:g}"] = np.sqrt(squared)
        return data["names"].tolist(), matrices
