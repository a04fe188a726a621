"""What `compare_models` returns."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

import numpy as np

from ..._arguments import check_integer
from ..._compute.selection import largest_positive
from ..._state import Stored
from ..._typing import Array
from ...representation import LayerComparison
from . import _verdict


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Stored):
    """The result of :func:`compare_models`. It prints its verdict.

    A figure that is not defined for the two models is None, and `notes` says why.

    Attributes
    ----------
    outputs : {"logits", "values"}
        How the models' outputs were read.
    kl_divergence, flip_rate : float or None
        For logits: the mean of KL(base ‖ other) in nats, and the share of top
        predictions that change, over all positions that are not padding.
    output_error : float or None
        For values: ‖other − base‖ / ‖base‖, over those positions.
    intervals : dict
        From the name of each of those figures to its interval over the inputs.
    effects : dict
        By layer, the largest first: `kl_divergence`, or the square of `output_error`,
        when that layer alone is taken from the other model.
    effect_intervals : dict
        From each layer to the interval of its effect.
    estimated : tuple of str
        The layers whose effect comes from the gradient, and not from a swap.
    layers : LayerComparison
        The distances between the layers' representations.
    positions : dict
        For each layer with a row for each token, the input and the token of each row
        in `layers`, as :func:`extract_activations` returns them.
    input_changes : ndarray of shape (n_inputs,) or None
        Each input's own `kl_divergence` or `output_error`.
    changed_predictions : ndarray of shape (n_inputs, 3) or None
        For logits: each input's most changed position, among those that flip if any
        does, and the top class there of base and of other.
    n_inputs, n_positions : int
        The number of inputs, and of their outputs' positions that are not padding.
    confidence_level : float or None
        That of the intervals.
    notes : tuple of str
        Why a figure is missing, on which rows the layers were compared, and any
        caveat on their distances.

    See Also
    --------
    sklearn_repsim.plot.ModelReport : All of it as one HTML file.

    Examples
    --------
    >>> from copy import deepcopy
    >>> import torch
    >>> from torch import nn
    >>> from sklearn_repsim import compare_models
    >>> base = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4, bias=False))
    >>> other = deepcopy(base)
    >>> other[1].weight.data *= 1.1
    >>> result = compare_models(base, other, torch.randn(500, 4))
    >>> round(result.output_error, 3), result.shares
    (0.1, {'1': 1.0, '0': 0.0})
    """

    outputs: str
    kl_divergence: float | None
    flip_rate: float | None
    output_error: float | None
    intervals: dict[str, tuple[float, float]]
    effects: dict[str, float]
    effect_intervals: dict[str, tuple[float, float]]
    estimated: tuple[str, ...]
    layers: LayerComparison
    positions: dict[str, Array]
    input_changes: Array | None
    changed_predictions: Array | None
    n_inputs: int
    n_positions: int
    confidence_level: float | None
    notes: tuple[str, ...]

    @property
    def shares(self) -> dict[str, float]:
        """Each effect as a share of their sum. Empty if that is 0 or infinite."""
        if not 0 < (total := self._sum_of_effects()) < np.inf:
            return {}
        return {name: effect / total for name, effect in self.effects.items()}

    @property
    def explained(self) -> float | None:
        """The sum of the effects, over the whole change of the outputs.

        It is near 1 if the layers act independently and hold all of the change.
        """
        error = self.output_error
        whole = self.kl_divergence if error is None else error**2
        if not (self.effects and whole and np.isfinite(whole)):
            return None
        return self._sum_of_effects() / whole

    @property
    def verdict(self) -> str:
        """How far the outputs moved, what caused it, and where the layers part."""
        return "\n".join(_verdict.sentences(self))

    def _sum_of_effects(self) -> float:
        return sum(self.effects[name] for name in _verdict.outermost(self.effects))

    def most_changed_inputs(self, n: int = 10) -> Array:
        """The inputs whose outputs changed most.

        Parameters
        ----------
        n : int, default=10
            How many to return at most. Inputs that did not change are never returned.

        Returns
        -------
        inputs : ndarray of int
            Their positions, from the largest of `input_changes` down.
        """
        check_integer(n, "n", "≥ 1", lambda count: count >= 1)
        if self.input_changes is None:
            raise ValueError(
                f"{self.notes[0]} To rank the inputs by a layer, use "
                "layers.most_changed_inputs."
            )
        return largest_positive(self.input_changes, n)

    def _paragraphs(self) -> list[str]:
        return [*_verdict.sentences(self), *_verdict.remarks(self)]

    def __repr__(self) -> str:
        options = {"break_long_words": False, "break_on_hyphens": False}
        return "\n".join(
            fill(text, 88, subsequent_indent="  ", **options)  # type: ignore[arg-type]
            for text in self._paragraphs()
        )

    def _repr_html_(self) -> str:
        body = "".join(f"<p>{escape(text)}</p>" for text in self._paragraphs())
        return f"<div>{body}{self.layers._repr_html_()}</div>"
