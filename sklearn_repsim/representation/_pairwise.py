"""All pairs of many representations."""

from .._pairwise import BasePairwiseDistance
from ._gulp import GULPDistance


class PairwiseRepresentationDistance(BasePairwiseDistance):
    """The matrix of distances between many representations of the same inputs.

    The samples of this transformer are whole representations, which may differ in
    width. For a symmetric metric the matrix is exactly symmetric with a zero
    diagonal, so estimators with ``metric="precomputed"`` can follow in a pipeline.

    The fitted estimator keeps a copy of each representation; memory maps are kept by
    reference. Each call of `transform` prepares them anew, so pass new models
    together.

    Parameters
    ----------
    metric : estimator, default=None
        A distance between representations. None means ``GULPDistance()``.
    n_jobs : int, default=None
        Threads over representations, tiles and pairs; -1 means one for each core.
        None leaves threading to BLAS, which is slower for many representations.
    verbose : bool or int, default=0
        Show progress bars.

    Attributes
    ----------
    names_ : ndarray of shape (n_representations,)
        The keys of a dict, the index of a Series, or else the positions.
    metric_ : estimator
        The clone of `metric` that is used.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import CKADistance, PairwiseRepresentationDistance
    >>> pixels = load_digits().data
    >>> views = {"top": pixels[:, :32], "bottom": pixels[:, 32:], "all": pixels}
    >>> pairwise = PairwiseRepresentationDistance(CKADistance())
    >>> pairwise.set_output(transform="pandas").fit_transform(views).round(2)
             top  bottom   all
    top     0.00    0.71  0.23
    bottom  0.71    0.00  0.17
    all     0.23    0.17  0.00
    """

    def _default_metric(self) -> GULPDistance:
        return GULPDistance()
