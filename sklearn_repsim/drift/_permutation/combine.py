"""The default two-sample test: many statistics on one set of relabellings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..._core.permutations import permutation_pvalue
from ..._data.pool import Pool
from ..._data.tables import Table
from ..._typing import Array
from .._comparison.variables import (
    EXTREMENESS,
    Ranks,
    Variable,
    center,
    choose_variables,
    evaluate,
)
from .._input.free_text import single_share
from .categories import CategoryColumn, TextColumn
from .evidence import (
    ColumnEvidence,
    RunningMixture,
    Statistic,
    mixture,
    neg_log_pvalue,
    satterthwaite_log_bayes_factor,
)
from .max_t import StepDownMaxT
from .numbers import NumberColumns
from .pairs import Pairs, pair_evidence, screen_pairs
from .rank_cells import cut_into_cells
from .relabellings import Relabellings
from .rows import WholeRows

# How the level is shared out. A change in one column is by far the commonest fault.
FAMILIES = (
    ONE_COLUMN := Statistic("one column", 0.48, "some column has changed"),
    MANY_COLUMNS := Statistic("many columns", 0.18, "many have changed a little"),
    ONE_PAIR := Statistic("one pair", 0.14, "two columns are related in a new way"),
    SUMMARIES := Statistic("row summaries", 0.1, "rows are unusual as wholes"),
    NEIGHBOURHOODS := Statistic("neighbourhoods", 0.1, "rows gather in new places"),
)

_LEAST_EXPECTED = 4
# Past this many rows, and this multiple of the smaller sample, more add little power.
_ROWS_ALWAYS_USED, _LARGEST_RATIO = 20_000, 10
# Of those, this many are relabelled, or this multiple of the smaller sample.
_ROWS_ALWAYS_RELABELLED, _RELABELLED_RATIO = 2000, 40
# Large samples are relabelled in random groups of rows, of which the smaller has many.
_FEWEST_GROUPS, _LARGEST_GROUP = 500, 16
# The relabellings of each early look, and the p-value above which it ends the test.
_LOOKS = (39, 0.3), (199, 0.12)


class Suspect(NamedTuple):
    """A column or a pair of them, with its p-value adjusted for all the others."""

    pvalue: float
    evidence: float


class Findings(NamedTuple):
    """The outcome of the default test."""

    pvalue: float
    columns: list[Suspect]
    kinds: list[dict[str, float]]  # for each column, the evidence of each statistic
    pairs: dict[tuple[Variable, Variable], Suspect]


def default_test(
    pool: Pool,
    count: int,
    level: float,
    rng: np.random.Generator,
    *,
    tests_rows: bool = True,
    may_be_sound: bool = True,
) -> Findings:
    """Test a pooled `Table` with `count` relabellings, unless fewer settle it."""
    rows = _PooledRows.of(pool, rng, tests_rows)
    is_slow = len(pool.is_batch) > _ROWS_ALWAYS_RELABELLED
    for few, clearly_large in _LOOKS if is_slow and may_be_sound else ():
        # Most batches are sound. Stopping only on a large p-value keeps the level.
        if count <= 2 * few:
            break
        findings = _permutation_test(rows, few, rng)
        if findings.pvalue > clearly_large * max(1, level / 0.05):
            return findings
    return _permutation_test(rows, count, rng)


class _PooledRows(NamedTuple):
    """What every look at a batch shares.

    Only the first rows are relabelled: the smaller sample, and some of the
    other. The columns' ranks and counts come from all, so no rare value is lost.
    """

    is_batch: Array  # of the first rows
    layers: int
    width: int
    numbers: NumberColumns | None
    categories: dict[int, CategoryColumn]
    variables: list[Variable]
    values: Array  # of those in the first rows, centred
    pairs: Pairs
    whole_rows: WholeRows | None

    @classmethod
    def of(cls, pool: Pool, rng: np.random.Generator, tests_rows: bool) -> Self:
        smaller, larger = sorted(pool.sides, key=len)
        n_used = max(_ROWS_ALWAYS_USED, _LARGEST_RATIO * len(smaller))
        larger = rng.choice(larger, min(len(larger), n_used), replace=False)
        n_first = max(_ROWS_ALWAYS_RELABELLED, _RELABELLED_RATIO * len(smaller))
        layers = int(np.clip(len(smaller) // _FEWEST_GROUPS, 1, _LARGEST_GROUP))
        first = _in_layers(rng.permutation(smaller), larger[:n_first], layers, rng)
        order, n = np.append(first, larger[n_first:]), len(first)
        table = replace(pool.rows, values=pool.rows.values.T.take(order, axis=1).T)
        numbers, scores = [], {}
        for j in table.numeric:
            ranks = Ranks(table.values[:, j])
            column = cut_into_cells(ranks)
            numbers.append(column._replace(codes=column.codes[:n]))
            scores[j] = ranks.row_scores()[:n]
        relabelled, is_batch = table.take(slice(n)), pool.is_batch[first]
        variables = choose_variables(relabelled, _LEAST_EXPECTED * n / len(smaller))
        values = center(evaluate(relabelled.values, variables, scores))
        pairs, whole_rows = screen_pairs(values, variables, is_batch), None
        if tests_rows and len(pairs.weights):
            n_plain = sum(variable.kind != EXTREMENESS for variable in variables)
            whole_rows = WholeRows(values[:n_plain])
        return cls(
            is_batch,
            layers,
            table.width,
            NumberColumns(numbers) if numbers else None,
            {j: _category_column(table, j, n) for j in table.levels},
            variables,
            values,
            pairs,
            whole_rows,
        )

    def column_evidence(self, labels: Relabellings) -> Iterator[ColumnEvidence]:
        numbers = self.numbers.evidence(labels) if self.numbers else iter(())
        for j in range(self.width):
            column = self.categories.get(j)
            yield column.evidence(labels) if column else next(numbers)


def _category_column(table: Table, j: int, n_relabelled: int) -> CategoryColumn:
    if share := single_share(table, j):
        return TextColumn(table.values[:, j], n_relabelled, table.levels[j], share)
    return CategoryColumn(table.values[:, j], n_relabelled)


def _in_layers(
    smaller: Array, larger: Array, layers: int, rng: np.random.Generator
) -> Array:
    """Shuffled rows, in layers that have the same sample at the same place.

    Shuffled, even rounding errors that depend on a position ignore its label.
    """
    groups = [
        side[: len(side) // layers * layers].reshape(-1, layers)
        for side in (smaller, larger)
    ]
    return rng.permutation(np.vstack(groups)).T.ravel()


def _permutation_test(
    pooled: _PooledRows, count: int, rng: np.random.Generator
) -> Findings:
    is_batch, layers, width, _, _, variables, rows, pairs, whole_rows = pooled
    labels = Relabellings(is_batch[: len(is_batch) // layers], count, rng, layers)
    max_t = StepDownMaxT(len(labels))

    one_column, kinds = RunningMixture(), []
    shift_total, spread_total = np.zeros((2, len(labels)), dtype=np.float32)
    for column in pooled.column_evidence(labels):
        one_column.add(column.evidence[np.newaxis])
        max_t.add(column.evidence[np.newaxis])
        shift_total += column.shift_deviance
        spread_total += column.spread_deviance
        kinds.append(column.observed)
    families = {ONE_COLUMN: one_column.evidence}

    one_pair = RunningMixture()
    for evidence, weights in pair_evidence(rows, pairs, labels):
        one_pair.add(evidence, weights)
        prior_odds = weights * width * ONE_PAIR.weight / ONE_COLUMN.weight
        max_t.add(evidence + np.log(prior_odds, dtype=np.float32)[:, np.newaxis])
    if one_pair.weight:
        families[ONE_PAIR] = one_pair.evidence

    shifts = satterthwaite_log_bayes_factor(shift_total)
    spreads = satterthwaite_log_bayes_factor(spread_total)
    if whole_rows is not None:
        joint = whole_rows.evidence(labels)
        families[MANY_COLUMNS] = mixture(
            (0.55, shifts), (0.3, joint.mean_shift), (0.15, spreads)
        )
        families[SUMMARIES] = joint.summaries
        families[NEIGHBOURHOODS] = joint.neighbourhoods
    elif width > 1:
        families[MANY_COLUMNS] = mixture((0.8, shifts), (0.2, spreads))

    # The weighted harmonic mean of the families' p-values, calibrated as they are.
    combined = mixture(
        *((one.weight, neg_log_pvalue(evidence)) for one, evidence in families.items())
    )
    suspects = list(map(Suspect, max_t.pvalues().tolist(), max_t.observed))
    named_pairs = [
        (variables[i], variables[j])
        for i, j in zip(pairs.first, pairs.second, strict=True)
    ]
    return Findings(
        permutation_pvalue(combined),
        suspects[:width],
        kinds,
        dict(zip(named_pairs, suspects[width:], strict=True)),
    )
