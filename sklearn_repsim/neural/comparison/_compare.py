"""Two models' outputs, the layers that cause their difference, and those layers."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from torch import nn

from ..._arguments import check_choice, check_integer, draw_seed
from ..._data.groups import read_labels
from ..._messages import collected_warnings
from ..._typing import Array
from ...representation._layers.arguments import check_intervals, read_metrics
from ..activations._feeding import Slices, as_batches
from ..activations._hooks import HOOK_LOCK
from ..activations._models import as_module, evaluating, on_device
from ..activations._options import read_options
from ._effects import find_effects
from ._inputs import Inputs
from ._intervals import Ratios
from ._measuring import Experiment
from ._outputs import IncomparableError
from ._pairing import pair_layers
from ._representations import capture_layers, compare_captured, renumbered, row_groups
from ._result import ModelComparison
from ._running import Runner, no_rows
from ._summary import about_effects, about_outputs, notes
from ._swapping import Swapper

# By default, a batch gives this many activations, or a quarter as many as the weights.
_VALUES_IN_BATCH, _LARGEST_BATCH = 2**25, 256


def compare_models(
    base: Any,
    other: Any,
    inputs: Any,
    layers: Any = None,
    *,
    outputs: str = "auto",
    method: str = "auto",
    metrics: Any = None,
    pairs: Any = None,
    pooling: Any = None,
    forward: Any = None,
    batch_axis: int | None = None,
    channel_axis: Any = None,
    pad_id: Any = None,
    lengths: Any = None,
    skip_first_token: bool | str = "auto",
    subsample: float | None = None,
    groups: Any = None,
    confidence_level: float | None = 0.95,
    n_folds: int = 10,
    random_state: Any = 0,
    batch_size: int | None = None,
    device: Any = None,
    memmap_dir: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ModelComparison:
    """Measure how far a model's outputs moved, and which layers caused it.

    A layer's effect is the change in the outputs of `base` when that layer alone is
    taken from `other`. Both models run in evaluation mode, and are left as they were.

    Parameters
    ----------
    base, other : torch module, skorch net, MLPClassifier or MLPRegressor
        A model, and one to compare with it, such as its fine-tune or quantised copy.
    inputs : DataLoader, iterable of batches, array or dict of arrays
        As the `loader` of :func:`extract_activations`. Those of a DataLoader are
        numbered in the order of its dataset, even if it shuffles.
    layers : str, type or list of them, default=None
        Layers of `base`, as in :func:`extract_activations`. None means its repeated
        blocks, and `effects` then also has any other part that changed, such as a
        head. Of a scripted model it means the output. A dict with the keys "base" and
        "other" gives each model its own.
    outputs : {"auto", "logits", "values"}, default="auto"
        Logits are compared by KL divergence, and values by relative error. "auto"
        takes an output named `logits`, or that of an MLPClassifier, for logits.
    method : {"auto", "swap", "gradient"}, default="auto"
        "swap" measures each effect in a pass of its own. "gradient" estimates them all
        at once, which suits small changes. "auto" estimates them and swaps the leaders,
        or all if that refutes the estimates. Where gradients do not flow, all swap.
    metrics : estimator, callable, list or dict, default=None
        As in :func:`compare_layers`.
    pairs : dict or "nearest", default=None
        The layer of `other` for each layer of `base`. None pairs them by name, apart
        from a wrapper's prefix, or else in order. At unequal depths it is "nearest",
        as in :func:`compare_layers`, and no layer is swapped.
    pooling : str, callable, list or dict, default=None
        The rows on which the layers are compared, as in :func:`extract_activations`.
        None takes up to 4,096 random tokens or patches, or each input's mean where the
        models' tokens differ. The outputs and effects are never pooled.
    forward : callable, default=None
        As in :func:`extract_activations`. What it returns is the output to compare. A
        dict has the keys "base" and "other", here and for the next arguments.
    batch_axis, channel_axis, pad_id, lengths, skip_first_token, subsample
        As in :func:`extract_activations`.
    groups : array-like of shape (n_inputs,), default=None
        Labels of inputs that are not independent, such as the passages of a document.
    confidence_level : float or None, default=0.95
        The intervals' nominal coverage. None skips them.
    n_folds : int, default=10
        As in :func:`compare_layers`.
    random_state : int, RandomState or Generator, default=0
        Seeds the sample of tokens, the gradient's noise and the layers' intervals.
    batch_size : int, default=None
        Inputs in a batch, if they are not yet in batches. None chooses it from the size
        of the activations. Only one batch's logits are held at a time.
    device, memmap_dir
        As in :func:`extract_activations`.
    n_jobs : int, default=None
        As in :func:`compare_layers`.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    result : ModelComparison
        It prints a verdict. Models with another head, width or depth get the figures
        that are defined, and the reason for the rest.

    See Also
    --------
    compare_layers : Compares activations that you already have.
    sklearn_repsim.plot.ModelReport : The result as one HTML file.

    Notes
    -----
    Logits have their classes on the last axis, or on the second if they are images. A
    single logit is read as the log-odds of two classes.

    If a swap changes a layer's output by δ, its effect is about ½ E[(g · δ)²], where g
    is the gradient there of the log-probability of labels drawn from `base`. "gradient"
    puts random signs of the same covariance in the place of those labels [1]_.

    References
    ----------
    .. [1] Hutchinson, "A stochastic estimator of the trace of the influence matrix for
       Laplacian smoothing splines" (1989).

    Examples
    --------
    >>> from copy import deepcopy
    >>> import torch
    >>> from torch import nn
    >>> from sklearn_repsim import compare_models
    >>> base = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3))
    >>> other = deepcopy(base)
    >>> other[0].weight.data.round_(decimals=1)
    tensor(...)
    >>> compare_models(base, other, torch.randn(500, 8), outputs="logits")
    On 500 inputs, ... of the top predictions changed, and the KL divergence is ...
    Most of it comes from layer 0 (100%).
    ...
    """
    check_choice(outputs, "outputs", ["auto", "logits", "values"])
    check_choice(method, "method", ["auto", "swap", "gradient"])
    check_intervals(confidence_level, n_folds)
    if batch_size is not None:
        check_integer(batch_size, "batch_size", "≥ 1, or None", lambda size: size >= 1)
    metrics, seed = read_metrics(metrics), draw_seed(random_state)
    if outputs == "auto" and _predicts_one_class(base):
        outputs = "logits"
    models, source = {"base": base, "other": other}, Inputs(inputs)
    modules = {key: as_module(model) for key, model in models.items()}
    feeding = {
        "forward": forward,
        "batch_axis": batch_axis,
        "pad_id": pad_id,
        "lengths": lengths,
        "random_state": seed,
        "device": device,
    }

    with _borrowed(modules, device):
        runners = _runners(modules, source, feeding)
        called = {key: runner.trial.n_axes for key, runner in runners.items()}
        pairing = pair_layers(modules, called, layers, pairs)
        batch_size = batch_size or _batch_size(runners)
        options = {
            "pooling": pooling,
            "channel_axis": channel_axis,
            "skip_first_token": skip_first_token,
            "subsample": subsample,
            "batch_size": batch_size,
            "memmap_dir": memmap_dir,
            "verbose": verbose,
        }
        with collected_warnings() as caveats:  # on the layers' rows, and on no effect
            captured = capture_layers(
                models, runners, source.loader, pairing, feeding | options
            )
        swapper = Swapper(runners["base"], runners["other"], pairing.partners)
        experiment = Experiment(runners, swapper, source, batch_size, outputs, verbose)
        try:
            effects = find_effects(experiment, method, captured.count_inputs(), seed)
        except IncomparableError as error:
            raise ValueError(
                f"The outputs cannot be compared: {error}. Pass a forward that "
                "returns a tensor with a row for each input."
            ) from None

    numbers = source.numbers(len(experiment.sizes))
    codes = _group_codes(groups, len(numbers))
    captured = renumbered(captured, numbers)
    compared = compare_captured(
        captured,
        pairing.pairs,
        metrics=metrics,
        groups=row_groups(captured, codes, are_given=groups is not None),
        confidence_level=confidence_level,
        n_folds=n_folds,
        random_state=seed,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    ratios = Ratios(experiment.sizes, codes[numbers], confidence_level)
    return ModelComparison(
        outputs=experiment.outputs,
        **about_outputs(experiment, ratios, np.argsort(numbers)),
        **about_effects(effects, pairing, swapper.changed, ratios),
        layers=compared,
        positions=captured.positions.get("base", {}),
        n_inputs=len(numbers),
        n_positions=experiment.n_positions,
        confidence_level=confidence_level,
        notes=(*notes(experiment, pairing), *captured.notes, *dict.fromkeys(caveats)),
    )


def _predicts_one_class(model: Any) -> bool:
    """Whether it is an MLPClassifier, and not one of several labels at once."""
    if not isinstance(model, MLPClassifier) or not hasattr(model, "n_outputs_"):
        return False
    return model.out_activation_ == "softmax" or model.n_outputs_ == 1


@contextmanager
def _borrowed(modules: Mapping[str, nn.Module], device: Any) -> Iterator[None]:
    """Both models ready to run, since a layer of one runs within the other."""
    with HOOK_LOCK, torch.random.fork_rng([]), ExitStack() as stack:
        for model in modules["other"], modules["base"]:
            stack.enter_context(on_device(model, device))
            stack.enter_context(evaluating(model))
            for part in model.modules():
                # torch's encoder would hand its layers nested tensors.
                if isinstance(part, nn.TransformerEncoder) and part.use_nested_tensor:
                    stack.callback(setattr, part, "use_nested_tensor", True)
                    part.use_nested_tensor = False
        yield


def _runners(
    modules: Mapping[str, nn.Module], source: Inputs, feeding: dict[str, Any]
) -> dict[str, Runner]:
    """Each model after a trial on two inputs, or on the loader's own first batch."""
    unused = {"channel_axis": None, "skip_first_token": False, "subsample": None}
    options = read_options(modules, None, pooling=no_rows, **unused, **feeding)
    batches = as_batches(source.loader, 2)
    if (first := next(iter(batches), None)) is None:
        raise ValueError("inputs is empty. An iterator can be used only once.")
    is_cut = isinstance(batches, Slices)
    return {key: Runner(options[key,], first, is_cut=is_cut) for key in modules}


def _batch_size(runners: Mapping[str, Runner]) -> int:
    """For inputs that are cut into batches here, of which each trial had two."""
    n_values = max(runner.trial.n_values for runner in runners.values()) / 2
    n_weights = sum(one.numel() for one in runners["base"].model.parameters())
    size = max(_VALUES_IN_BATCH, n_weights / 4) / max(n_values, 1)
    return int(np.clip(size, 1, _LARGEST_BATCH))


def _group_codes(groups: Any, n_inputs: int) -> Array:
    if groups is None:
        return np.arange(n_inputs)
    if len(labels := read_labels(groups, "groups")) != n_inputs:
        raise ValueError(
            f"groups has {len(labels)} labels for {n_inputs} inputs. Give one each."
        )
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels])
