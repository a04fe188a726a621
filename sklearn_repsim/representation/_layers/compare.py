"""Every metric on every pair of layers, in one call."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ..._arguments import draw_seed, seeded_clone
from ..._compute.parallel import Workers, make_workers
from ..._messages import collected_warnings, listed, warn
from .._inference.arguments import read_as_given
from .._inference.chance import level_of_inputs
from .._inference.intervals import interval_of_inputs
from .._input import Representation, read_representation
from .._schedule import ONE_PAIR
from .arguments import (
    LayerPair,
    check_intervals,
    match_layers,
    read_layers,
    read_metrics,
    read_pairs,
)
from .changes import Changes, measure_changes
from .result import LayerComparison, LayerDistance, describe_left_out, first_sentence


def compare_layers(
    X: Any,
    Y: Any,
    metrics: Any = None,
    *,
    pairs: Any = None,
    groups: Any = None,
    confidence_level: float | None = 0.95,
    n_folds: int = 10,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> LayerComparison:
    """Measure how far each layer of one model is from that of another.

    Where a metric is undefined, as for a constant layer, its value is left blank with
    the reason. Rows that do not match, and values that are not finite, are errors.

    Parameters
    ----------
    X, Y : dict
        From each layer's name to its activations, of shape (n_samples, n_features), as
        :func:`extract_activations` returns them. The layers of a list are numbered.
        Paired layers need the same rows. The metrics are fitted on `X`.
    metrics : estimator, callable, list or dict, default=None
        Distances between representations. A dict's keys name them. None means three:

        - "relative GULP", ``GULPDistance(relative=True)``: do probes agree?
        - "debiased CKA", ``CKADistance()``: is the geometry the same?
        - "row-wise", ``RowwiseDistance(kind="relative_error")``: is one a drop-in
          replacement for the other? It needs equal widths.
    pairs : "nearest", dict or iterable of tuples, default=None
        The layer of `Y` for each layer of `X` to compare. None pairs equal names, and
        warns of any layers that are left out. If no names are equal, it allows for one
        prefix that a wrapper adds to a model's names, such as "bert." or "module.".
        "nearest" is for unequal depths, where equal names do not make partners. It
        gives each layer of the shallower model a partner of its own, in order, at the
        least sum of relative GULP.
    groups : array-like of shape (n_samples,) or dict, default=None
        Labels of rows that are not independent, such as the tokens of a sentence. A
        dict gives them by layer of `X`. Two columns of integers are read as the
        positions that :func:`extract_activations` returns, so the first is the group.
        Without them, neighbouring rows are left out together.
    confidence_level : float or None, default=0.95
        The intervals' nominal coverage. None skips them, which saves most of the time.
    n_folds : int, default=10
        Folds of the jackknife in :func:`confidence_interval`.
    random_state : int, RandomState or Generator, default=None
        Seeds the folds, the shuffles, and any metric that has no seed of its own.
    n_jobs : int, default=None
        Layers to compare at once. -1 uses all cores.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    result : LayerComparison
        The distances with their intervals and chance levels, and how much each input
        and each unit changed. Each kind of warning is issued once, with its layers.

    See Also
    --------
    sklearn_repsim.plot.LayerProfileDisplay : Draws the distances against depth.
    PairwiseRepresentationDistance : Every layer against every other.
    RepresentationAlignment : A map from one layer to the other.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_repsim import compare_layers
    >>> pixels = load_digits().data
    >>> before = {"first": pixels, "second": pixels[:, :32]}
    >>> after = {"first": pixels, "second": pixels[:, 16:48]}
    >>> compare_layers(before, after, confidence_level=None)
    layer   relative GULP  debiased CKA  row-wise
    first   0              0             0
    second  ...
    """
    workers, named = make_workers(n_jobs, verbose), read_metrics(metrics)
    check_intervals(confidence_level, n_folds)
    settings = _Settings(confidence_level, n_folds, draw_seed(random_state) % 2**32)
    X, Y = read_layers(X, "X"), read_layers(Y, "Y")
    matched = match_layers(X, Y, pairs, workers)
    layers = read_pairs(X, Y, matched, groups)
    left_out = {
        "X": [name for name in X if name not in matched],
        "Y": [name for name in Y if name not in matched.values()],
    }
    if pairs is None and any(left_out.values()):
        warn(
            f"Some layers have no partner of their name. {describe_left_out(left_out)} "
            "If the depths differ, pass pairs='nearest'. Or say which go together."
        )

    named = {name: seeded_clone(one, settings.seed) for name, one in named.items()}
    found = workers.map(partial(_compare_pair, named, settings), layers, "Layers")
    measurements = [one for of_layer, _ in found for one in of_layer]
    _warn_once_of_each_kind(measurements)
    changes = {name: one for name, (_, one) in zip(matched, found, strict=True)}
    return LayerComparison(
        distances=tuple(one.record for one in measurements),
        pairs=matched,
        left_out=left_out,
        confidence_level=confidence_level,
        input_changes={k: v.inputs if v else None for k, v in changes.items()},
        unit_changes={k: v.units if v else None for k, v in changes.items()},
        same_units={k: v.same_units if v else None for k, v in changes.items()},
    )


class _Settings(NamedTuple):
    confidence_level: float | None
    n_folds: int
    seed: int


class _Measurement(NamedTuple):
    record: LayerDistance
    warnings: list[str]


def _compare_pair(
    metrics: dict[str, Any], settings: _Settings, pair: LayerPair
) -> tuple[list[_Measurement], Changes | None]:
    measurements = [_measure(*item, pair, settings) for item in metrics.items()]
    try:
        inputs = read_representation(pair.X, "X"), read_representation(pair.Y, "Y")
    except ValueError:  # it is constant, since `read_pairs` has checked all else
        return measurements, None
    return measurements, measure_changes(*inputs)


def _measure(
    name: str, metric: Any, pair: LayerPair, settings: _Settings
) -> _Measurement:
    """As many of the distance, its chance level and its interval as are defined."""
    distance = level = low = high = None
    reasons = []
    with collected_warnings() as warnings:
        try:
            metric, inputs = read_as_given(metric, {"X": pair.X, "Y": pair.Y})
            if settings.confidence_level is not None:  # as the jackknife needs them
                inputs = [data.in_float64() for data in inputs]
            inputs = [data.with_memo() for data in inputs]  # to prepare each side once
            distance = float(metric._distances(inputs, ONE_PAIR, Workers())[0])
        except ValueError as error:
            blank = LayerDistance(pair.name, name, notes=(str(error),))
            return _Measurement(blank, [])
        try:
            level = level_of_inputs(metric, inputs, settings.seed)
        except ValueError as error:
            reasons.append(f"No chance level: {error}")
        try:
            low, high = _interval(metric, inputs, pair.groups, settings)
        except ValueError as error:
            reasons.append(f"No interval: {error}")
    # The chance level and each fold repeat the warnings of the distance.
    kinds: dict[str, str] = {}
    for message in warnings:
        kinds.setdefault(_kind(message), message)
    notes = (*reasons, *kinds.values())
    record = LayerDistance(pair.name, name, distance, low, high, level, notes)
    return _Measurement(record, list(kinds.values()))


def _interval(
    metric: Any, inputs: list[Representation], groups: Any, settings: _Settings
) -> tuple[float, float] | tuple[None, None]:
    if settings.confidence_level is None:
        return None, None
    if metric._capabilities().depends_on_n_rows:
        raise ValueError("This metric's meaning changes with the number of rows.")
    with collected_warnings() as warnings:
        interval = interval_of_inputs(
            metric,
            inputs,
            settings.confidence_level,
            settings.n_folds,
            groups,
            settings.seed,
            Workers(),
        )
    if interval.plug_in > 0:  # a frozen layer is at 0 on any rows, and needs no warning
        for message in warnings:
            warn(message)
    return interval.low, interval.high


def _kind(message: str) -> str:
    """A warning without the figures and details that vary from layer to layer."""
    return re.sub(
        r"\d+|\b[XY]\b( without some of its rows)?", "", first_sentence(message)
    )


def _warn_once_of_each_kind(measurements: Sequence[_Measurement]) -> None:
    examples: dict[str, str] = {}
    places: dict[str, dict[str, list[Any]]] = {}
    for record, warnings in measurements:
        for message in warnings:
            examples.setdefault(_kind(message), message)
            by_metric = places.setdefault(_kind(message), {})
            by_metric.setdefault(record.metric, []).append(record.layer)
    for kind, by_metric in places.items():
        where = [f"{name} in {listed(layers)}" for name, layers in by_metric.items()]
        warn(f"For {'; '.join(where)}: {examples[kind]}")
