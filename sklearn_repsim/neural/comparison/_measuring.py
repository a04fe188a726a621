"""Passes over the inputs, which keep a few numbers for each input."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ..._typing import Array
from ..activations._hooks import Hooks
from ._gradients import GradientEstimator
from ._inputs import Inputs
from ._outputs import (
    IncomparableError,
    Logits,
    Rows,
    Values,
    check_same_positions,
    output_rows,
    top_classes,
)
from ._running import Batch, Run, Runner
from ._swapping import Swapper


class OutputChanges(NamedTuple):
    """For each input, sums over its positions."""

    distances: Array
    flips: Array  # all 0 for values
    # Its most changed position, and the top class of each model there.
    predictions: Array


class Experiment:
    """Two models and their inputs."""

    def __init__(
        self,
        runners: Mapping[str, Runner],
        swapper: Swapper,
        inputs: Inputs,
        batch_size: int,
        outputs: str,
        verbose: bool,
    ) -> None:
        self.base, self.other = runners["base"], runners["other"]
        self.swapper, self._inputs, self._batch_size = swapper, inputs, batch_size
        self.outputs = outputs  # "auto" is settled by the first run
        self._verbose, self.ignores_padding = verbose, False
        # What `measure` finds. The sums of distances are divided by those of `sizes`.
        self.sizes, self.n_positions = np.empty(0), 0
        self.changes: OutputChanges | None = None
        self.why_no_changes: str | None = None

    def _batches(self, title: str) -> Iterator[Batch]:
        start = 0
        batches = self._inputs.batches(self._batch_size)
        for data in tqdm(batches, title, disable=not self._verbose):
            batch = Batch(data, start, self.base.count_inputs(data))
            start += batch.n_inputs
            yield batch

    def _read(self, run: Run, batch: Batch) -> Values:
        """The outputs of base."""
        if self.outputs == "auto":
            self.outputs = "logits" if run.is_named_logits else "values"
        rows = output_rows(run, batch, self.base.batch_axis, "base")
        self.ignores_padding |= rows.ignores_padding
        return Logits(rows) if self.outputs == "logits" else Values(rows)

    def estimate(self, n_draws: int, seed: int) -> dict[str, Array]:
        """Each layer's effect on each input, for those that the gradient reaches."""
        estimator = GradientEstimator(
            self.base, self.swapper, self._read, n_draws, seed
        )
        for batch in self._batches("Gradients"):
            estimator.add(batch)
            if estimator.is_blocked:
                break
        return estimator.effects()

    def measure(self, swaps: Sequence[Collection[str]]) -> list[Array]:
        """The effect on each input of each swap of some layers.

        The first call also compares the outputs of the two models.
        """
        is_first = not len(self.sizes)
        sizes, changes = [], []
        effects: list[list[Array]] = [[] for _ in swaps]
        for batch in self._batches("Swaps"):
            reference = self._read(self.base.run(batch), batch)
            for names, found in zip(swaps, effects, strict=True):
                found.append(self._swap(names, batch, reference))
            if is_first:
                sizes.append(reference.sizes)
                self.n_positions += len(reference.rows.inputs)
                changes.append(self._compare(batch, reference))
        if is_first:
            self.sizes = np.concatenate(sizes)
            if self.why_no_changes is None:
                parts = zip(*changes, strict=True)
                self.changes = OutputChanges(*map(np.concatenate, parts))
        return [np.concatenate(found) for found in effects]

    def _swap(self, names: Collection[str], batch: Batch, reference: Values) -> Array:
        if set(names) <= self.swapper.failures.keys():
            return np.zeros(batch.n_inputs)
        with Hooks() as hooks:
            self.swapper.swap(names, hooks)
            run = self.base.run(batch)
        if self.swapper.changed.isdisjoint(names):
            return np.zeros(batch.n_inputs)
        rows = output_rows(run, batch, self.base.batch_axis, "base")
        check_same_positions(reference.rows, rows)
        return rows.by_input(reference.distances(rows.values))

    def _compare(self, batch: Batch, reference: Values) -> OutputChanges | None:
        if self.why_no_changes is not None:
            return None
        try:
            run = self.other.run(batch)
            rows = output_rows(run, batch, self.other.batch_axis, "other")
            check_same_positions(reference.rows, rows)
        except IncomparableError as error:
            self.why_no_changes = str(error)
            return None
        distances = reference.distances(rows.values)
        before = after = np.full(len(distances), -1)
        if isinstance(reference, Logits):
            before, after = top_classes(reference.rows.values), top_classes(rows.values)
        predictions = np.column_stack([rows.tokens, before, after])
        return OutputChanges(
            rows.by_input(distances),
            rows.by_input(before != after),
            _at_largest(predictions, rows, distances, before != after),
        )


def _at_largest(table: Array, rows: Rows, distances: Array, flips: Array) -> Array:
    """For each input, the table's row at its furthest position, among any that flip."""
    order = np.lexsort([-distances, ~flips, rows.inputs])
    inputs, firsts = np.unique(rows.inputs[order], return_index=True)
    found = np.full((rows.n_inputs, table.shape[1]), -1)
    found[inputs] = table[order[firsts]]
    return found
