"""A detector's verdict on a batch, with the harm to a model."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.containers import take_columns, with_column_reversed
from ..._data.row_index import row_labels
from ..._data.samples import Sample
from ..._data.tables import Table
from ..._typing import Array
from .._assessment import BatchTest
from .._input.rows import Rows
from .._input.schema import Schema
from .._privacy import ShowValues, scrubbed
from .._result import DriftResult
from .baseline import Baseline, Estimate, gravest
from .evidence import Change
from .held_out import HeldOut
from .imputer import Imputer
from .labels import LabelledBatch, OpenVerdict
from .logged import logged_columns
from .outputs import Outputs, prediction_distance, record_outputs
from .readings import Readings
from .result import GuardResult
from .rows import GuardRows
from .strata import ExpectedErrors

_SLIGHT_COST = 0.1  # of the tolerance, below which a column is not worth a check
_TRIED = 2000  # rows


@dataclass(frozen=True, eq=False)
class GuardTest(BatchTest, tag="GuardAssessment"):
    """Estimates a model's scores on the batches that a detector tests."""

    detector_test: BatchTest
    model: Any
    held_out: HeldOut
    baselines: tuple[Baseline, ...]
    seed: int

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        """The detector's, with errors in the guard's name."""
        return replace(self.detector_test.schema, owner="GuardedEstimator")

    @cached_property
    def imputer(self) -> Imputer:
        """It follows from the stored rows, so a pickle leaves it out."""
        table = table_of(self.schema.read(self.held_out.sample))
        return Imputer(self.held_out, table, self.baselines[0].metric.n_classes)

    @cached_property
    def ignored_clocks(self) -> list[int]:
        """Those that the model does not read, as far as that can be tried."""
        header, schema = self.held_out.sample.header(), self.schema
        if not header or schema.preprocessor is not None or logged_columns(self.model):
            return []
        sample = self.held_out.sample.take(np.arange(min(len(self.held_out), _TRIED)))
        ignored, positions = [], schema.tested_positions(header)
        with suppress(Exception):  # a user's model may raise anything
            n_classes = self.imputer.n_classes
            usual = self.outputs_of(sample).as_numbers(n_classes)
            for j in schema.clocks:
                rows = with_column_reversed(sample.rows, positions[j])
                found = self.outputs_of(replace(sample, rows=rows))
                if np.array_equal(found.as_numbers(n_classes), usual):
                    ignored.append(j)
        return ignored

    @property
    def significance(self) -> float:  # type: ignore[override]
        return self.detector_test.significance

    @property
    def n_reference(self) -> int:
        return self.detector_test.n_reference

    @property
    def scoring_name(self) -> str:
        """The name of the first score."""
        return self.baselines[0].metric.name

    @property
    def classes(self) -> Array | None:
        """Those of the model and of the reference, or None for a regressor."""
        return self.baselines[0].metric.classes

    def read(self, X: Any, *, is_stream: bool = False) -> GuardRows:
        sample = self.align(X)
        return self.scored(sample, self.detector_test.read(sample, is_stream=True))

    def scored(
        self, sample: Sample, detector_rows: Rows, error: Exception | None = None
    ) -> GuardRows:
        """An aligned sample, with the model's outputs or its error."""
        n, errors = len(sample), None
        outputs = self.held_out.outputs.take(np.zeros(n, np.intp))
        if n and error is None:
            try:
                outputs = self.outputs_of(sample)
            except Exception as raised:  # a user's model may raise anything
                error = raised
        if error is not None:
            first_line = str(error).partition("\n")[0].rstrip(".")
            text = f"{type(error).__name__}: {first_line}"
            both = np.array([text, scrubbed(text, sample, "common")], object)
            errors = np.tile(both, (n, 1))
        return GuardRows(detector_rows, outputs, row_labels(sample.rows), errors)

    def outputs_of(self, sample: Sample) -> Outputs:
        """The model's, on a copy of an aligned sample, since it may work in place."""
        rows = self.for_model(sample.take(np.arange(len(sample))))
        methods = list(self.held_out.outputs.class_scores)
        return record_outputs(self.model, rows, self.classes, methods)

    def for_model(self, sample: Sample) -> Any:
        """The rows of an aligned sample, as the model takes them."""
        return without_periods(sample, self.schema, self.model).rows

    def scores_like(self, other: Any) -> bool:
        """Whether another guard's test records the same outputs of the same model."""
        ours, theirs = (
            (
                logged_columns(one.model) or id(one.model),
                None if one.classes is None else one.classes.tolist(),
                list(one.held_out.outputs.class_scores),
            )
            for one in (self, other)
        )
        return ours == theirs

    def distance(self, batch: GuardRows) -> float:
        return self.detector_test.distance(batch.detector_rows)

    def check_windows(self, level: float | None) -> None:
        self.detector_test.check_windows(level)

    def why_untestable(self, n_rows: int, level: float) -> str:
        return self.detector_test.why_untestable(n_rows, level)

    def untested(self, n_rows: int, level: float | None, note: str = "") -> GuardResult:
        return self.extended(self.detector_test.untested(n_rows, level, note))

    def of_detector(self, batch: GuardRows) -> tuple[BatchTest, Any]:
        return self.detector_test, batch.detector_rows

    def test(
        self, batch: GuardRows, level: float | None, show_values: ShowValues
    ) -> GuardResult:
        found = self.detector_test.test(batch.detector_rows, level, show_values)
        return self.assess(batch, found, show_values)

    def test_with_labels(
        self, batch: GuardRows, y: Any, level: float | None, show_values: ShowValues
    ) -> GuardResult:
        result, verdict = self.open_verdict(batch, level, show_values)
        if verdict is None:
            return result
        return verdict.with_labels(y, "X").revised(level, show_values)

    def open_verdict(
        self, batch: GuardRows, level: float | None, show_values: ShowValues
    ) -> tuple[GuardResult, OpenVerdict | None]:
        """The result of `test`, and if the batch has a score, what labels revise."""
        found = self.detector_test.test(batch.detector_rows, level, show_values)
        if batch.has_failed.any() or not found.tested:
            return self.assess(batch, found, show_values), None
        readings = self.readings(batch, found)
        result, estimates = self._estimated(found, readings)
        expected = ExpectedErrors.of(self.imputer.donors, batch.outputs, readings.draws)
        rows = LabelledBatch(batch.outputs, expected, self.seed)
        return result, OpenVerdict(result, self.baselines, estimates, rows, batch.index)

    def assess(
        self, batch: GuardRows, found: DriftResult, show_values: ShowValues
    ) -> GuardResult:
        """The detector's result, with what the readings of the batch say."""
        if batch.has_failed.any():
            return self._with_failure(self.extended(found), batch, show_values)
        if not found.tested:
            return self.extended(found)
        return self._estimated(found, self.readings(batch, found))[0]

    def _estimated(
        self, found: DriftResult, readings: Readings
    ) -> tuple[GuardResult, tuple[Estimate, ...]]:
        result, outputs = self.extended(found), readings.outputs
        n_classes = self.imputer.n_classes
        shift = prediction_distance(self.held_out.outputs, outputs, n_classes)
        estimates = [
            one.estimate(
                readings.scores(one.metric), len(outputs), shift, has_changed(found)
            )
            for one in self.baselines
        ]
        deciding = self.baselines[gravest(estimates)]
        costs = readings.costs(deciding.metric)
        slight = _SLIGHT_COST * (deciding.score - deciding.least_score)
        doubtful = [j for j in readings.doubtful if costs.get(j, 0) > slight]
        result = replace(
            self._with_costs(result, costs),
            costs_in=deciding.metric.name,
            prediction_distance=shift,
            predicted_shares=self._predicted_shares(outputs.predictions),
            unfamiliar_share=readings.unfamiliar_share,
            doubtful_columns=[self.column_names[j] for j in doubtful],
        )
        return result._with_estimates(estimates), tuple(estimates)

    def readings(
        self, batch: GuardRows, found: DriftResult, **options: Any
    ) -> Readings:
        """Those that are plausible, given what the detector has found."""
        positions = {name: j for j, name in enumerate(self.column_names)}
        names = [*found.drifted_columns, *(one.name for one in found.extremes)]
        # An identifier as text is no quantity that a model could follow out of range.
        clocks = [positions[name] for name in found.clocks]
        change = Change(
            [positions[name] for name in dict.fromkeys(names)],
            [[positions[name] for name in pair] for pair in found.drifted_pairs],
            [j for j in clocks if j not in self.imputer.table.levels],
            [j for j in clocks if j in self.ignored_clocks],
            is_unlocated=bool(found.drift and not (names or found.pairs)),
        )
        table, rng = table_of(batch.detector_rows), np.random.default_rng(self.seed)
        options["checks_outputs"] = bool(logged_columns(self.model))
        return Readings(self.imputer, table, batch.outputs, change, rng, **options)

    def extended(self, found: DriftResult) -> GuardResult:
        """A detector's result as a guard's, with no word on the batch's score."""
        return GuardResult(
            **{one.name: getattr(found, one.name) for one in fields(DriftResult)},
            scoring=self.scoring_name,
            reference_score=self.baselines[0].score,
            least_score=self.baselines[0].least_score,
            costs_in=self.scoring_name,
            least_scores={one.metric.name: one.least_score for one in self.baselines},
            reference_scores={one.metric.name: one.score for one in self.baselines},
        )

    def _predicted_shares(self, predictions: Array) -> dict[Any, tuple[float, float]]:
        if self.classes is None:
            return {}
        old, new = (
            (np.bincount(one, minlength=len(self.classes)) / len(one)).tolist()
            for one in (self.held_out.outputs.predictions, predictions)
        )
        return dict(zip(self.classes.tolist(), zip(old, new, strict=True), strict=True))

    def _with_costs(
        self, result: GuardResult, by_position: dict[int, float]
    ) -> GuardResult:
        """The costliest column leads, since summaries and timelines name the first."""
        costs: dict[Hashable, float] = {
            self.column_names[j]: by_position[j]
            for j in sorted(by_position, key=lambda j: -by_position[j])
        }
        columns = sorted(
            result.columns,
            key=lambda one: -max(costs.get(one.name, 0), 0) if one.drift else 0,
        )
        return replace(result, costs=costs, columns=tuple(columns))

    def _with_failure(
        self, result: GuardResult, batch: GuardRows, show_values: ShowValues
    ) -> GuardResult:
        assert batch.errors is not None
        full, common = batch.errors[batch.has_failed][0]
        why = {True: full, "common": common, False: full.partition(":")[0]}[show_values]
        table = table_of(batch.detector_rows).take(batch.has_failed)
        suspects = self.imputer.columns_with_unseen_values(table)
        result = self._with_costs(result, dict.fromkeys(suspects, np.inf))
        return replace(result, harmful=True)._with_note(f"The model fails ({why}).")


def without_periods(sample: Sample, schema: Schema, model: Any) -> Sample:
    """Less the column that `groups` named, unless a frozen model was fitted on it."""
    name, names = schema.period_column, getattr(sample.header(), "names", None) or ()
    if name not in names or name in getattr(model, "feature_names_in_", ()):
        return sample
    others = [j for j, other in enumerate(names) if other != name]
    return replace(sample, rows=take_columns(sample.rows, others))


def has_changed(found: DriftResult) -> bool:
    """Whether the detector has found anything that could do harm."""
    return bool(found.drift or found.extremes)


def table_of(rows: Rows) -> Table:
    """One without columns, if only the user's own estimator can read the rows."""
    return rows.table or Table("X", np.empty((len(rows), 0)), None, (), {})
