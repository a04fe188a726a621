"""Each metric straight from its definition, sharing no code with the package."""

import numpy as np
from scipy import linalg, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA


def normalized(X):
    X = np.asarray(X, dtype=float)
    X = X - X.mean(axis=0)
    return X / np.sqrt((X**2).sum(axis=1).mean())


def centered(K):
    return K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()


def kernel_matrix(X, kernel="linear", bandwidth=None):
    X = normalized(X)
    if kernel == "linear":
        return X @ X.T
    squared = squareform(pdist(X, "sqeuclidean"))
    return np.exp(-squared / (2 * (bandwidth or 1) ** 2 * np.median(squared)))


def basis(X):
    return linalg.orth(normalized(X), rcond=1e-10)


def hat(X, lam, kernel="linear", bandwidth=None):
    if lam == 0:
        return basis(X) @ basis(X).T
    K = centered(kernel_matrix(X, kernel, bandwidth))
    K /= np.trace(K)
    return np.linalg.solve(K + lam * np.eye(len(K)), K)


def gulp(X, Y, lam=1e-2, squared=False, kernel="linear", bandwidth=None):
    gap = hat(X, lam, kernel, bandwidth) - hat(Y, lam, kernel, bandwidth)
    return np.linalg.norm(gap) ** (2 if squared else 1)


def hsic(K, L, debiased):
    if not debiased:
        return (centered(K) * centered(L)).sum()
    n = len(K)
    K, L = K - np.diag(np.diag(K)), L - np.diag(np.diag(L))
    sums = K.sum() * L.sum() / (n - 1) / (n - 2)
    return np.trace(K @ L) + sums - 2 * (K @ L).sum() / (n - 2)


def cka(X, Y, kernel="linear", bandwidth=None, debiased=False, angular=False):
    K, L = kernel_matrix(X, kernel, bandwidth), kernel_matrix(Y, kernel, bandwidth)
    cosine = hsic(K, L, debiased) / np.sqrt(hsic(K, K, debiased) * hsic(L, L, debiased))
    return np.arccos(min(cosine, 1)) if angular else 1 - cosine


def cca(X, Y, statistic="mean_squared"):
    correlations = np.cos(linalg.subspace_angles(basis(X), basis(Y)))
    return 1 - np.mean(correlations ** (1 if statistic == "mean" else 2))


def svcca(X, Y, variance=0.99):
    reduce = PCA(variance, svd_solver="full").fit_transform
    return cca(reduce(normalized(X)), reduce(normalized(Y)), "mean")


def pwcca(X, Y):
    left, correlations, _ = linalg.svd(basis(X).T @ basis(Y), full_matrices=False)
    weights = np.abs((basis(X) @ left).T @ normalized(X)).sum(axis=1)
    return 1 - weights @ correlations / weights.sum()


def procrustes(X, Y, squared=False, angular=False):
    width = max(X.shape[1], Y.shape[1])
    X, Y = (np.pad(normalized(A), [(0, 0), (0, width - A.shape[1])]) for A in (X, Y))
    rotation, nuclear_norm = linalg.orthogonal_procrustes(X, Y)
    value = np.linalg.norm(X @ rotation - Y) / np.sqrt(len(X))
    if angular:
        value = np.arccos(min(nuclear_norm / len(X), 1))
    return value**2 if squared else value


def rsa(X, Y, dissimilarity="sqeuclidean", method="pearson"):
    correlate = stats.pearsonr if method == "pearson" else stats.spearmanr
    return 1 - correlate(*(pdist(normalized(A), dissimilarity) for A in (X, Y)))[0]


def mutual_neighbors(X, Y, n_neighbors=10, dissimilarity="cosine"):
    def neighbors(A):
        distances = squareform(pdist(normalized(A), dissimilarity))
        np.fill_diagonal(distances, np.inf)
        return distances.argsort(axis=1, kind="stable")[:, :n_neighbors]

    pairs = zip(neighbors(X), neighbors(Y), strict=True)
    return 1 - np.mean([len(set(a) & set(b)) for a, b in pairs]) / n_neighbors


_BY_CLASS = {
    "GULPDistance": gulp,
    "KernelGULPDistance": gulp,
    "CKADistance": cka,
    "CCADistance": cca,
    "SVCCADistance": svcca,
    "PWCCADistance": pwcca,
    "ProcrustesDistance": procrustes,
    "RSADistance": rsa,
    "MutualNeighborsDistance": mutual_neighbors,
}


def by_definition(metric, X, Y):
    params = metric.get_params()
    params.pop("max_memory_gb", None)
    params.pop("rank_tol", None)
    params.pop("target_type", None)
    return _BY_CLASS[type(metric).__name__](X, Y, **params)
