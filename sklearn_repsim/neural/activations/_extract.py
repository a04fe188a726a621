"""The activations of one or more models over a loader."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..._arguments import check_flag, check_integer
from ..._messages import listed
from ..._typing import Array
from ._capture import Capture
from ._collecting import GrowingFile, RowSample, nested
from ._dominance import SAMPLE_ROWS, warn_if_dominated
from ._feeding import Slices, as_batches, expected_inputs
from ._first_token import without_first_token
from ._mlp import MLPS, check_columns
from ._models import on_device
from ._options import Key, Options, read_options
from ._order import reorders
from ._recording import Rows
from ._sharing import check_not_shared


def extract_activations(
    model: Any,
    loader: Any,
    layers: Any = None,
    *,
    pooling: Any = None,
    forward: Any = None,
    batch_axis: int | None = None,
    channel_axis: Any = None,
    pad_id: Any = None,
    lengths: Any = None,
    skip_first_token: bool | str = "auto",
    subsample: float | None = None,
    random_state: Any = 0,
    return_positions: bool = False,
    batch_size: int = 256,
    device: Any = None,
    memmap_dir: Any = None,
    verbose: bool = False,
) -> Any:
    """Run a model over a loader, and return one row of each layer for each input.

    The model runs in evaluation mode without gradients, and is left as it was.

    Parameters
    ----------
    model : torch module, skorch net, MLPClassifier, MLPRegressor, or a dict of them
        A fitted model. Those in a dict all see the same batches, so their rows align
        even if the loader shuffles. For a single model, it must keep its order.
    loader : DataLoader, iterable of batches, array or dict of arrays
        A batch is a tensor, a `PackedSequence`, a dict of the model's arguments, or
        (any of those, targets). A SentenceTransformer also takes a list of texts.
    layers : str, type or list of them, default=None
        Names from ``model.named_modules()``, patterns or classes. In a pattern, ``*``
        stays within one part of a name and ``**`` spans several. None means the
        model's output, or the hidden layers of an MLP. With several models, it may be
        a dict from their names. The second call of a module is named "name#2".
        "name:input" gives a module's first argument in place of its output.
    pooling : str, callable, list or dict, default=None
        What makes rows of an output with more than two axes: "token_mean",
        "first_token" or "last_token", which skip padding; "spatial_mean"; "flatten";
        or "tokens", for a row for each token or patch that is not padding. Of a tuple
        or a dict, these take the first floating-point tensor that is not an input. A
        function gets the whole output, and the mask and the batch if it has arguments
        `mask` and `batch`. It may give any number of rows. A list gives several from
        one pass, named as in "fc:token_mean". A dict gives each name, pattern or class
        its own, or else each of several models.
    forward : callable, default=None
        ``forward(model, batch)`` runs the model on any other kind of batch, such as
        raw text. Tensors that it passes to the model are moved to the model's device.
        With several models, it may be a dict from their names.
    batch_axis : int, default=None
        The axis of the outputs that runs over the batch. None finds it for each layer.
    channel_axis : int or dict, default=None
        The axis of the outputs that holds the features, such as -1 for (n, H, W, C).
        None finds it for each layer. A dict is read as for `pooling`.
    pad_id : int, default=None
        The token id of padding. It takes the place of an attention mask in pooling,
        and is not passed to the model. With several models, it may be a dict from
        their names.
    lengths : array-like of shape (n_inputs,), str or callable, default=None
        The number of tokens of each input, if the rest are padding. It may also be
        their key in a batch, or a function that takes them from a batch.
    skip_first_token : bool or "auto", default="auto"
        Leave each input's first token out of "token_mean" and "tokens". "auto" does so
        for all models if in any block of any of them it is ten times as large as the
        other tokens, as in GPT-2, where it would hide them.
    subsample : float, default=None
        With ``pooling="tokens"``, the probability with which each token is kept.
    random_state : int, RandomState or Generator, default=0
        Seeds `subsample`. One seed keeps the same tokens for every model, layer and
        batch size.
    return_positions : bool, default=False
        With ``pooling="tokens"``, also return where each row comes from.
    batch_size : int, default=256
        Rows in a batch, if `loader` is not yet in batches.
    device : str or torch.device, default=None
        Where to run. The model is moved there and back. None leaves it where it is.
    memmap_dir : path, default=None
        A folder in which to write a .npy file for each layer, and not hold the rows.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    activations : dict
        From each layer's name, in the order in which they ran, to an array of shape
        (n_rows, n_features). For a dict of models, from each name to such a dict. Its
        attribute `skipped_first_token` says whether that token was left out.
    positions : dict
        Only with `return_positions`. For each layer that is pooled by "tokens", an
        array of shape (n_rows, 2): the index of the row's input, and that of its token
        within the input, padding aside.

    See Also
    --------
    iter_activations : The same, a batch at a time.
    ActivationExtractor : The same, as a step of a pipeline.
    PairwiseRepresentationDistance : Compares all the layers that this returns.

    Notes
    -----
    A few inputs run again, to find the axes and to check that padding changes no row.
    Give both `batch_axis` and `channel_axis` if the model or `forward` keeps a state
    between calls. Each batch then runs just once, and to its end.

    Activations in bfloat16 come back as float32. The metrics tell their precision from
    the unused bits, which any copy keeps and arithmetic does not.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from sklearn_repsim import extract_activations
    >>> blocks = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 4, 3), nn.ReLU()
    >>> model = nn.Sequential(*blocks)
    >>> images = torch.rand(100, 1, 8, 8)
    >>> found = extract_activations(model, images, nn.ReLU, pooling="spatial_mean")
    >>> {name: rows.shape for name, rows in found.items()}
    {'1': (100, 8), '3': (100, 4)}
    """
    if not isinstance(model, Mapping) and reorders(loader):
        raise ValueError(
            "loader shuffles or reorders its rows, so they would not align with those "
            "of another call. Set shuffle=False and no sampler, taking any chosen rows "
            "with torch.utils.data.Subset, or pass all models together in a dict."
        )
    models = read_options(
        model,
        layers,
        pooling=pooling,
        forward=forward,
        batch_axis=batch_axis,
        channel_axis=channel_axis,
        pad_id=pad_id,
        lengths=lengths,
        skip_first_token=skip_first_token,
        subsample=subsample,
        random_state=random_state,
        device=device,
    )
    _check_run(model, models, loader, batch_size, return_positions)
    batches = _each_batch(models, as_batches(loader, batch_size), verbose)
    stores: dict[Key, Any] = {}
    positions: dict[Key, list[Array]] = defaultdict(list)
    with ExitStack() as undo, closing(batches):
        for found, skips_first in batches:  # noqa: B007
            for key, rows in found.items():
                if key not in stores and memmap_dir is not None:
                    stores[key] = GrowingFile(memmap_dir, key)
                    undo.callback(stores[key].path.unlink)
                stores.setdefault(key, []).append(rows.values)
                if return_positions and rows.positions is not None:
                    positions[key].append(rows.positions)
        undo.pop_all()
    finish: Any = np.concatenate if memmap_dir is None else GrowingFile.finished
    values = {key: finish(stores.pop(key)) for key in list(stores)}
    if not return_positions:
        return nested(values, skips_first)
    joined = {key: np.concatenate(parts) for key, parts in positions.items()}
    return nested(values, skips_first), nested(joined, False)


def iter_activations(
    model: Any,
    loader: Any,
    layers: Any = None,
    *,
    pooling: Any = None,
    forward: Any = None,
    batch_axis: int | None = None,
    channel_axis: Any = None,
    pad_id: Any = None,
    lengths: Any = None,
    skip_first_token: bool | str = "auto",
    subsample: float | None = None,
    random_state: Any = 0,
    return_positions: bool = False,
    batch_size: int = 256,
    device: Any = None,
    verbose: bool = False,
) -> Iterator[Any]:
    """The same as :func:`extract_activations`, a batch at a time.

    Parameters
    ----------
    model, loader, layers, pooling, forward, batch_axis, channel_axis, pad_id, lengths
        As in :func:`extract_activations`. The loader may shuffle.
    skip_first_token, subsample, random_state, return_positions
        As in :func:`extract_activations`.
    batch_size, device, verbose
        As in :func:`extract_activations`.

    Returns
    -------
    batches : iterator
        The activations of each batch, none of which is kept. With `return_positions`,
        pairs of those and their positions, whose inputs count from the first batch.

    See Also
    --------
    extract_activations : All batches together.
    IncrementalRepresentationDistance : Compares layers from these batches.

    Examples
    --------
    >>> import torch
    >>> from sklearn_repsim import iter_activations
    >>> batches = iter_activations(torch.nn.Linear(3, 2), torch.rand(300, 3))
    >>> [batch["output"].shape for batch in batches]
    [(256, 2), (44, 2)]
    """
    models = read_options(
        model,
        layers,
        pooling=pooling,
        forward=forward,
        batch_axis=batch_axis,
        channel_axis=channel_axis,
        pad_id=pad_id,
        lengths=lengths,
        skip_first_token=skip_first_token,
        subsample=subsample,
        random_state=random_state,
        device=device,
    )
    _check_run(model, models, loader, batch_size, return_positions)
    batches = _each_batch(models, as_batches(loader, batch_size), verbose)
    return (_as_result(*each, return_positions) for each in batches)


def _as_result(
    found: dict[Key, Rows], skips_first: bool, return_positions: bool
) -> Any:
    activations = nested({key: rows.values for key, rows in found.items()}, skips_first)
    if not return_positions:
        return activations
    positions = {k: v.positions for k, v in found.items() if v.positions is not None}
    return activations, nested(positions, False)


def _check_run(
    model: Any,
    models: dict[Key, Options],
    loader: Any,
    batch_size: int,
    return_positions: bool,
) -> None:
    check_integer(batch_size, "batch_size", "≥ 1", lambda size: size >= 1)
    check_flag(return_positions, "return_positions")
    if return_positions and not any("tokens" in m.poolings for m in models.values()):
        raise ValueError("return_positions needs pooling='tokens'.")
    if _given_lengths(models) is not None and reorders(loader):
        raise ValueError(
            "loader shuffles, so an array of lengths would not follow its inputs. Put "
            "them in the batches, and pass their key or a function as lengths."
        )
    for one in model.values() if isinstance(model, Mapping) else [model]:
        if isinstance(one, MLPS):
            check_columns(one, loader)


def _given_lengths(models: dict[Key, Options]) -> Array | None:
    lengths = next(iter(models.values())).lengths
    return lengths if isinstance(lengths, np.ndarray) else None


def _each_batch(
    models: dict[Key, Options], batches: Any, verbose: bool
) -> Generator[tuple[dict[Key, Rows], bool], None, None]:
    """The rows of each batch, and whether they leave out the first token."""
    captures = {key: Capture(options) for key, options in models.items()}
    samples: dict[str, RowSample] = defaultdict(lambda: RowSample(SAMPLE_ROWS, seed=0))
    no_rows: dict[Key, Array] = {}  # each layer's width and dtype
    n_inputs, is_cut = 0, isinstance(batches, Slices)
    with ExitStack() as stack:
        for options in models.values():
            stack.enter_context(on_device(options.model, options.device))
        with torch.random.fork_rng([]):  # a DataLoader draws a seed even in order
            iterator = iter(batches)
        total = length_hint(batches) or None
        bar = tqdm(iterator, "Batches", total=total, disable=not verbose)
        for batch in stack.enter_context(bar):
            by_model = {
                key: one.rows(batch, is_cut=is_cut) for key, one in captures.items()
            }
            if not no_rows:
                check_not_shared(models, by_model)
                skips_first = _settle_first_token(list(captures.values()))
            found = {
                (*key, name): without_first_token(rows) if skips_first else rows
                for key, layers in by_model.items()
                for name, rows in layers.items()
            }
            if not no_rows:
                no_rows = {key: rows.values[:0].copy() for key, rows in found.items()}
            _check_like_first_batch(found, no_rows)
            n_inputs += _count_inputs(found)
            for key, rows in found.items():
                if rows.pooling in ("token_mean", "tokens"):
                    samples[_label(key)].add(rows.values)
            yield found, skips_first
    if not no_rows:
        raise ValueError("loader gave no batches. An iterator can be used only once.")
    _check_all_inputs_ran(models, batches, n_inputs)
    sampled = {label: sample.arrays[0] for label, sample in samples.items()}
    warn_if_dominated(sampled, skips_first=skips_first)


def _settle_first_token(captures: list[Capture]) -> bool:
    """One choice for all models, so that their tokens align."""
    skips = any(
        one.options.skip_first_token is True or one.has_massive_first_token
        for one in captures
    )
    for one in captures:
        one.options = replace(one.options, skip_first_token=skips)
    return skips


def _check_like_first_batch(found: dict[Key, Rows], first: dict[Key, Array]) -> None:
    if odd := sorted(map(_label, found.keys() ^ first.keys())):
        raise ValueError(
            f"The layers {listed(odd)} run for some batches and not for others, so "
            "their rows cannot align. Leave them out."
        )
    for key, (rows, *_) in found.items():
        if rows.shape[1] != first[key].shape[1] or rows.dtype != first[key].dtype:
            raise ValueError(
                f"Layer {_label(key)!r} gives {first[key].shape[1]} features of "
                f"{first[key].dtype} for one batch and {rows.shape[1]} of {rows.dtype} "
                "for another. Pad all batches to one length, or use another pooling."
            )


def _count_inputs(found: dict[Key, Rows]) -> int:
    if len(counts := {rows.n_inputs for rows in found.values()}) > 1:
        raise ValueError(
            f"The models give {listed(sorted(counts))} rows for one batch. Check "
            "batch_axis and forward."
        )
    return counts.pop()


def _check_all_inputs_ran(
    models: dict[Key, Options], batches: Any, n_inputs: int
) -> None:
    has_forward = any(options.forward is not None for options in models.values())
    expected = expected_inputs(batches, has_forward=has_forward)
    if expected not in (None, n_inputs):
        raise ValueError(
            f"The layers gave {n_inputs} rows for {expected} inputs. Set batch_axis if "
            "the batch is not their first axis. A sequence-first model needs a list of "
            "batches, or a forward that transposes each."
        )
    lengths = _given_lengths(models)
    if lengths is not None and len(lengths) != n_inputs:
        raise ValueError(
            f"lengths has {len(lengths)} entries for {n_inputs} inputs. Give one each."
        )


def _label(key: Key) -> str:
    return "/".join(map(str, key))
