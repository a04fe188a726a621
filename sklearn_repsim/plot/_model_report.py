"""A page about two models, for a notebook or a file."""

from collections.abc import Mapping
from math import isinf
from typing import Any

import numpy as np

from .._arguments import check_integer
from .._compute.selection import largest_positive
from ..representation._layers.result import LayerComparison, layers_that_moved
from ._html_report import HtmlReport, load_template
from ._report_images import profile_image
from ._report_wording import figure, shortened

_MOST_EFFECTS_IN_VIEW = 12


class ModelReport(HtmlReport):
    """A page that says how far a model's outputs moved, and which layers caused it.

    It gives the verdict, the layers' effects, the distances against depth, and the
    inputs that changed most. It shows in a notebook, and :meth:`write_html` saves it as
    one file, which has no scripts and needs no network.

    Parameters
    ----------
    result : ModelComparison or LayerComparison
        What :func:`~sklearn_repsim.compare_models` returned. That of
        :func:`~sklearn_repsim.compare_layers` has no outputs and no effects.
    inputs : sequence, default=None
        A text for each input, or for each row of a `LayerComparison`. Those that
        changed most are quoted. Without it, the page holds only their positions.
    class_names : sequence, dict or callable, default=None
        The name of a class from its index, such as ``model.config.id2label`` or
        ``tokenizer.decode``.
    title : str, default="Model report"
        The page's heading.
    max_inputs : int, default=10
        The most inputs that are listed.

    Attributes
    ----------
    verdict : str
        The verdict in plain words, as for a message that goes with the file.
    result : ModelComparison or LayerComparison
        As it was given.

    See Also
    --------
    LayerProfileDisplay : The distances against depth, as a matplotlib figure.

    Examples
    --------
    >>> from copy import deepcopy
    >>> import torch
    >>> from torch import nn
    >>> from sklearn_repsim import compare_models
    >>> from sklearn_repsim.plot import ModelReport
    >>> base = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4, bias=False))
    >>> other = deepcopy(base)
    >>> other[1].weight.data *= 1.1
    >>> print(ModelReport(compare_models(base, other, torch.randn(500, 4))))
    On 500 inputs, the outputs moved by 10% [10%, 10%] of their size.
    Most of it comes from layer 1 (100%).
    ...
    """

    def __init__(
        self,
        result: Any,
        *,
        inputs: Any = None,
        class_names: Any = None,
        title: str = "Model report",
        max_inputs: int = 10,
    ) -> None:
        filters = {"figure": figure, "percent": _percent, "short": shortened}
        template = load_template("model_report.html", filters)
        check_integer(max_inputs, "max_inputs", "≥ 0", lambda n: n >= 0)
        # A ModelComparison is known by its fields, since its package loads torch.
        layers = getattr(result, "layers", result)
        if not isinstance(layers, LayerComparison):
            raise TypeError(
                "result must be what compare_models or compare_layers returns, got "
                f"{type(result).__name__}."
            )
        sections = _about_layers(layers) if layers is result else _about_models(result)
        predictions = getattr(result, "changed_predictions", None)
        if class_names is not None and predictions is None:
            raise ValueError(
                "class_names names the top predictions, and result compares no logits. "
                "Leave it out."
            )
        self.result, self._title = result, str(title)
        self.verdict = sections["verdict"]
        self._body = template.render(
            title=self._title,
            layers=layers,
            wide=profile_image(layers, is_narrow=False),
            narrow=profile_image(layers, is_narrow=True),
            inputs=_changed_inputs(
                sections["changes"], inputs, predictions, class_names, max_inputs
            ),
            most_in_view=_MOST_EFFECTS_IN_VIEW,
            **sections,
        )


def _about_models(result: Any) -> dict[str, Any]:
    changes = result.input_changes
    if changes is None:
        heading, tone = "Compared in part", "unknown"
    elif not changes.any():
        heading, tone = "No change in the outputs", "good"
    elif np.isinf(changes).any():
        heading, tone = "Some outputs are broken", "bad"
    else:
        heading, tone = "The outputs changed", "warning"
    longest = max((one for one in result.effects.values() if not isinf(one)), default=0)
    shares = result.shares
    effects = [
        {
            "name": name,
            "effect": effect,
            "share": shares.get(name),
            "interval": result.effect_intervals.get(name),
            "is_estimated": name in result.estimated,
            "length": 1 if isinf(effect) else effect / longest,
        }
        for name, effect in result.effects.items()
        if effect > 0
    ]
    return {
        "result": result,
        "verdict": result.verdict,
        "heading": heading,
        "tone": tone,
        "effects": effects,
        "without_effect": [name for name, one in result.effects.items() if one == 0],
        "notes": [note for note in result.notes if note not in result.verdict],
        "changes": changes,
    }


def _about_layers(layers: LayerComparison) -> dict[str, Any]:
    """The layer that is furthest by the first metric that sees any change."""
    known = [one for one in layers.distances if one.distance is not None]
    if not (moved := layers_that_moved(layers.distances)):
        n_known = len({one.layer for one in known})
        verdict = f"Of {len(layers.pairs)} layers, {n_known} are at distance 0."
        heading, tone = "No change", "good"
        if n_known < len(layers.pairs):
            verdict += " No distance is defined for the others."
            heading, tone = "Compared in part", "unknown"
        return {"verdict": verdict, "heading": heading, "tone": tone, "changes": None}
    layer = max(moved, key=moved.__getitem__).layer
    figures = ", ".join(
        f"{one.metric} {figure(one.distance, 2)}" for one in known if one.layer == layer
    )
    return {
        "verdict": f"The models are furthest apart at layer {layer}: {figures}.",
        "heading": "The representations changed",
        "tone": "warning",
        "changes": layers.input_changes[layer],
        "furthest": layer,
    }


def _changed_inputs(
    changes: Any, texts: Any, predictions: Any, class_names: Any, most: int
) -> list[dict[str, Any]]:
    """The rows of the table of the inputs that changed most."""
    if changes is None:
        return []
    if texts is not None:
        if isinstance(texts, str | Mapping) or len(texts) != len(changes):
            raise ValueError(
                f"inputs must be a sequence with a text for each of the {len(changes)} "
                f"rows; got a {type(texts).__name__} of length {len(texts)}."
            )
        texts = list(texts)  # by position, whatever the index of a Series
    rows = []
    for index in largest_positive(changes, most):
        row = {"index": index, "change": changes[index]}
        if texts is not None:
            row["text"] = texts[index]
        if predictions is not None:
            row["position"], *classes = predictions[index].tolist()
            row["classes"] = [_class_name(one, class_names) for one in classes]
        rows.append(row)
    return rows


def _class_name(index: int, names: Any) -> str:
    if index < 0:
        return "NaN"
    if names is None:
        return str(index)
    try:
        return str(names(index) if callable(names) else names[index])
    except LookupError:
        raise ValueError(
            f"class_names has no name for class {index}. Give one for each logit."
        ) from None


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{figure(100 * share, 2)}%"
