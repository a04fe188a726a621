"""The warning that one direction holds nearly all of a layer's variance."""

from collections.abc import Mapping

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..._messages import listed, warn
from ..._typing import Array

# The middle blocks of distilgpt2 are above this, and MiniLM and DistilBERT far below.
_DOMINANT_SHARE = 0.8
# With fewer rows or features than this, a large share is nothing unusual.
_MIN_SIZE = 20
SAMPLE_ROWS = 1024  # of a layer, from which its share is estimated


def leading_variance_share(rows: Array) -> float:
    """The share of the variance that the first principal component holds."""
    if not np.isfinite(rows).all():
        return 0.0
    centered = rows - rows.mean(axis=0, dtype=np.float64)
    if not (largest := np.abs(centered).max()):
        return 0.0
    centered /= largest
    _, [leading], _ = randomized_svd(
        centered, 1, n_oversamples=3, n_iter=3, random_state=0
    )
    return float(leading**2 / np.square(centered).sum())


def warn_if_dominated(samples: Mapping[str, Array], *, skips_first: bool) -> None:
    """Name the layers that most metrics would compare by a single direction."""
    shares = {
        name: leading_variance_share(rows)
        for name, rows in samples.items()
        if min(rows.shape) >= _MIN_SIZE
    }
    if not (names := [name for name in shares if shares[name] > _DOMINANT_SHARE]):
        return
    cure = (
        "If a few large units are the cause, give all units one scale with "
        "PreprocessedDistance(metric, StandardScaler())."
    )
    if not skips_first:
        cure += " If the first token is the cause, pass skip_first_token=True."
    warn(
        f"One direction holds up to {max(shares.values()):.0%} of the variance of "
        f"{listed(names)}, so CKA, RSA, Procrustes and GULP at its default lam will "
        f"see little else. {cure}"
    )
