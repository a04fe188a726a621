"""A model's activations as a transformer."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from ..._core.sample_distance import record_columns
from ..._data.containers import count_rows
from ..._data.samples import Sample, check_has_columns, read_sample
from ..._state import Stored, atomic
from ..._typing import Array
from ._extract import extract_activations
from ._pooling import each_pooling, has_tokens

_HEAD = 8  # rows, of which the longest shows whether the first token is massive


class ActivationExtractor(Stored, TransformerMixin, BaseEstimator):
    """Turn inputs into the activations of a model that is already trained.

    The model is never trained or copied: `fit` only notes the columns, and a clone
    shares the model. Several layers are put side by side.

    Parameters
    ----------
    model : torch module, skorch net, MLPClassifier or MLPRegressor
        A fitted model.
    layers : str, type or list of them, default=None
        Names, patterns or classes, as in :func:`extract_activations`. None means the
        model's output, or the hidden layers of an MLP.
    pooling : str, callable, list or dict, default=None
        As in :func:`extract_activations`, except for "tokens": a transformer gives one
        row for each input.
    forward : callable, default=None
        ``forward(model, batch)`` runs the model on a batch, such as a list of texts.
    batch_axis : int, default=None
        As in :func:`extract_activations`.
    channel_axis : int or dict, default=None
        As in :func:`extract_activations`.
    pad_id : int, default=None
        The token id of padding, for a model that takes no attention mask.
    lengths : str or callable, default=None
        The key of each input's number of tokens if `X` is a dict, or a function that
        finds those numbers for a batch.
    skip_first_token : bool or "auto", default="auto"
        Leave each input's first token out of "token_mean". "auto" does so if that token
        is massive in the rows of `fit`.
    batch_size : int, default=256
        Rows that go through the model at a time.
    device : str or torch.device, default=None
        Where to run. None leaves the model where it is.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    widths_ : dict
        The number of output columns of each layer, in their order.
    skipped_first_token_ : bool
        Whether the first token is left out.
    n_features_in_ : int
        Number of columns seen in `fit`, if the rows have columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Column names seen in `fit`, if they were all strings.

    See Also
    --------
    extract_activations : The same as a function, with an array for each layer.
    DriftDetector : Watches the output of this transformer for drift.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neural_network import MLPClassifier
    >>> from sklearn_repsim import ActivationExtractor
    >>> X, y = load_digits(return_X_y=True)
    >>> mlp = MLPClassifier((32, 16), tol=0.1, random_state=0).fit(X, y)
    >>> ActivationExtractor(mlp, "hidden_1").fit_transform(X).shape
    (1797, 16)
    """

    def __init__(
        self,
        model: Any,
        layers: Any = None,
        *,
        pooling: Any = None,
        forward: Any = None,
        batch_axis: int | None = None,
        channel_axis: Any = None,
        pad_id: int | None = None,
        lengths: Any = None,
        skip_first_token: bool | str = "auto",
        batch_size: int = 256,
        device: Any = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.layers = layers
        self.pooling = pooling
        self.forward = forward
        self.batch_axis = batch_axis
        self.channel_axis = channel_axis
        self.pad_id = pad_id
        self.lengths = lengths
        self.skip_first_token = skip_first_token
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        state = {"skip_first_token": False} | state
        if "widths_" in state:
            state["skipped_first_token_"] = state["skip_first_token"]
        return state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters of this transformer. Those of its model are not among them.

        Parameters
        ----------
        deep : bool, default=True
            Not used.

        Returns
        -------
        params : dict
            By name.
        """
        return super().get_params(deep=False)

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the arguments on the first rows, and note the columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...), dict of them, or list of str
            Inputs of the model.
        y : None
            Not used. Accepted so that a pipeline can pass it.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        self._check_params()
        X = _read_inputs(X)
        is_dict = isinstance(X, Mapping)
        head = {k: v[:_HEAD] for k, v in X.items()} if is_dict else X[:_HEAD]
        found = self._extract(head, verbose=False)
        if is_dict or isinstance(X, Tensor):
            for stale in "n_features_in_", "feature_names_in_":
                self.__dict__.pop(stale, None)
        else:
            record_columns(self, Sample("X", X))
        self.widths_ = _widths(found)
        self.skipped_first_token_ = found.skipped_first_token
        return self

    def transform(self, X: Any) -> Array:
        """The activations.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...), dict of them, or list of str
            Inputs of the model.

        Returns
        -------
        activations : ndarray of shape (n_samples, n_features_out)
            In the model's dtype, or in float32 for bfloat16.
        """
        self._check_params()
        X = _read_inputs(X)
        is_fitted = hasattr(self, "widths_")
        if is_fitted and len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, skip_check_array=True, reset=False)
        skips = self.skip_first_token
        if is_fitted and skips == "auto":
            skips = self.skipped_first_token_
        found = self._extract(X, skip_first_token=skips)
        if not is_fitted:  # pandas and polars output ask for the names next
            self._unfitted_widths = _widths(found)
        return np.concatenate(list(found.values()), axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the output's columns, such as "hidden_1_0".

        Parameters
        ----------
        input_features : array-like of str, default=None
            Not used, since no column of the output stands for one of the input.

        Returns
        -------
        names : ndarray of str objects
            Each layer's name, with the number of a unit.
        """
        check_is_fitted(self, ["widths_", "_unfitted_widths"], all_or_any=any)
        widths = self.widths_ if hasattr(self, "widths_") else self._unfitted_widths
        names = [f"{name}_{j}" for name in widths for j in range(widths[name])]
        return np.array(names, dtype=object)

    def _extract(self, X: Any, **changes: Any) -> Any:
        found = extract_activations(loader=X, **self.get_params() | changes)
        n_inputs = count_rows(next(iter(X.values())) if isinstance(X, Mapping) else X)
        for name, rows in found.items():
            if len(rows) != n_inputs and any(map(callable, each_pooling(self.pooling))):
                raise ValueError(
                    f"pooling gives {len(rows)} rows of {name!r}, and a transformer "
                    f"must give one for each of {n_inputs}. Use extract_activations."
                )
        return found

    def _check_params(self) -> None:
        """Refuse what only :func:`extract_activations` can do."""
        if isinstance(self.model, Mapping):
            raise TypeError("model must be one model. For several, use make_union.")
        if has_tokens(self.pooling):
            raise ValueError(
                "pooling='tokens' gives a row for each token, and a transformer must "
                "give one for each input. Use extract_activations."
            )
        lengths = self.lengths
        if not (lengths is None or callable(lengths) or isinstance(lengths, str)):
            raise TypeError(
                "lengths must be a key of X or a function of the batch, since each X "
                f"has its own; got {type(lengths).__name__}."
            )

    def __sklearn_clone__(self) -> Self:
        # A clone of a skorch net or an MLP would forget its training.
        params = self.get_params()
        for name in "layers", "pooling", "channel_axis":
            params[name] = copy(params[name])
        return type(self)(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _widths(activations: Mapping[str, Array]) -> dict[str, int]:
    return {name: rows.shape[1] for name, rows in activations.items()}


def _read_inputs(X: Any) -> Any:
    if isinstance(X, Mapping | Tensor) and not sparse.issparse(X):
        return X
    sample = read_sample(X, "X")
    if isinstance(rows := sample.rows, list) and not isinstance(rows[0], str):
        sample = read_sample(np.array(rows), "X")
    check_has_columns(sample)
    return sample.rows
