"""GULP for kernel ridge probes."""

from dataclasses import replace

import numpy as np

from ..._compute.limits import check_max_memory, check_memory
from .._capabilities import Capabilities
from .._gram.kernels import Dense, Kernel
from .._gram.radial import check_kernel, whole_rbf_kernel
from .._input import Representation
from .._moments.covariance import Covariance, LinearMap
from .._ridge.hat import hat_feature_map, hat_kernel, hat_matrix
from .gulp import HatDistance, check_lam


class KernelGULPDistance(HatDistance):
    """GULP between the kernel feature maps of two representations.

    It bounds how far kernel ridge probes can disagree (appendix A.4 of [1]_). The
    kernel matrix is centred and scaled as the features are in
    :class:`GULPDistance`, which this equals for a linear kernel. With the RBF kernel
    a representation takes n² memory and n³ time. On n rows the distance is at most
    √(n − 1).

    Parameters
    ----------
    lam : float, default=1e-2
        The probes' ridge penalty λ. It must be above 0 for the RBF kernel.
    kernel : {"rbf", "linear"}, default="rbf"
        The probes' kernel.
    bandwidth : float, default=None
        The width σ of the RBF kernel exp(−d² / 2σ²), as a multiple of the median
        distance between rows. None means 1.
    squared : bool, default=False
        Return d² in place of d.
    relative : bool, default=False
        Divide by the chance level, as in :class:`GULPDistance`.
    max_memory_gb : float, default=8
        Rows that would need more than this are refused. The RBF kernel takes about
        40 n² bytes, so the default allows 14,000 rows.

    Attributes
    ----------
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    GULPDistance : For linear probes, at a cost that is linear in the rows.
    CKADistance : The cosine between the kernels themselves.

    Notes
    -----
    With K the doubly centred kernel matrix, divided by its trace::

        H = K (K + λI)⁻¹
        d = ‖Hx − Hy‖ in the Frobenius norm

    References
    ----------
    .. [1] Boix-Adserà, Lawrence, Stepaniants and Rigollet, "GULP: a prediction-based
       metric between representations", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import KernelGULPDistance
    >>> pixels = load_digits().data
    >>> round(KernelGULPDistance().fit(pixels[:, :32]).distance(pixels[:, 32:]), 3)
    3.861
    """

    def __init__(
        self,
        lam: float = 1e-2,
        *,
        kernel: str = "rbf",
        bandwidth: float | None = None,
        squared: bool = False,
        relative: bool = False,
        max_memory_gb: float = 8,
    ) -> None:
        self.lam = lam
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.squared = squared
        self.relative = relative
        self.max_memory_gb = max_memory_gb

    def _check_params(self) -> None:
        check_max_memory(self.max_memory_gb)
        check_lam(self.lam)
        check_kernel(self.kernel, self.bandwidth, ("linear", "rbf"))
        super()._check_params()
        if self.lam == 0 and self.kernel == "rbf":
            raise ValueError(
                "lam must be above 0 with kernel='rbf'. Unpenalised probes fit any "
                "target exactly, so every distance would be 0."
            )

    def _prepare(self, data: Representation) -> Kernel:
        if self.kernel == "linear":
            return hat_kernel(data, float(self.lam), None)
        work, instead = f"Kernel GULP on {data.n_rows} rows", "GULPDistance"
        check_memory(40 * data.n_rows**2, self.max_memory_gb, work, instead)
        gram = whole_rbf_kernel(data, self.bandwidth)
        gram /= float(gram.diagonal().sum())
        return Dense(hat_matrix(gram, float(self.lam)))

    def _capabilities(self) -> Capabilities:
        is_linear = self.kernel == "linear"
        return replace(
            super()._capabilities(), linear=is_linear, from_moments=is_linear
        )

    def _feature_map(self, covariance: Covariance) -> LinearMap:
        return hat_feature_map(covariance, float(self.lam), None)

    def _prepared_size(self, data: Representation) -> float:
        if self.kernel == "linear":
            return super()._prepared_size(data)
        return data.n_rows**2 * np.dtype(data.dtype).itemsize
