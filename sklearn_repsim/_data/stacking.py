"""Samples one below the other: as typed tables, or in the containers they came in.

The package's own estimators get a `Table` of floats. A user's estimator gets its rows
in their own container and dtypes, which is why there are two ways.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from .columns import (
    NOTHING,
    NUMBERS,
    TEXT,
    Column,
    common_type,
    match_columns,
    read_column,
)
from .containers import is_frame, is_series, series_values
from .samples import Sample
from .tables import Table, common_types, is_plain
from .tolerance import merge_equal


def stack_tables(
    reference: Table, batch: Table, owner: str, *, merges_equal: bool = True
) -> Table:
    """The rows of both, in float64, with the reference's columns and their types.

    With `merges_equal`, numbers that differ only by lost digits become one value. Turn
    it off to join two parts of one batch.
    """
    order, kinds = common_types(reference, batch, owner)
    pooled = replace(reference, kinds=kinds, levels={}, weights=None)
    both, n = (reference, batch), len(reference)
    if any(sparse.issparse(t.values) for t in both) and all(map(is_plain, both)):
        parts = [sparse.csr_array(table.values) for table in both]
        stacked = sparse.vstack(parts, "csr", np.float64)
        if merges_equal:
            _merge_stored_values(stacked, n)
        return replace(pooled, values=stacked)

    values = np.empty((n + len(batch), len(order)), order="F")
    for j, k in enumerate(order):
        sides = [reference.column(j), batch.column(k)]
        if kinds[j] == TEXT:
            pooled.levels[j], parts = _shared_levels(sides)
            values[:n, j], values[n:, j] = parts
            continue
        numbers = np.concatenate([side.decoded().astype(np.float64) for side in sides])
        if merges_equal and kinds[j] == NUMBERS:
            numbers = merge_equal(numbers, n)
        if j in reference.levels:
            numbers, _, pooled.levels[j] = Column(numbers, kinds[j]).as_categories()  # type: ignore[assignment]
        values[:, j] = numbers
    return replace(pooled, values=values)


def _merge_stored_values(stacked: Any, n_reference: int) -> None:
    """`merge_equal` in place on a CSR array, with all of its columns as one."""
    stacked.data[:] = merge_equal(stacked.data, stacked.indptr[n_reference])


def _shared_levels(sides: list[Column]) -> tuple[Array, list[Array]]:
    sides = [side.as_categories() for side in sides]
    own: list[Any] = [side.levels for side in sides]
    # "é" may be one character or two.
    joined = np.array([normalize("NFC", x) for part in own for x in part], dtype=object)
    # With an index, NumPy takes the stable sort, which is quick on sorted runs.
    levels, _, codes = np.unique(joined, return_index=True, return_inverse=True)
    maps = np.split(codes, [len(own[0])])
    return levels, [side.looked_up(new) for side, new in zip(sides, maps, strict=True)]


def with_equal_merged(rows: Any, n_reference: int) -> Any:
    """A result of `stack_rows`, with `merge_equal` applied to its float columns."""
    if is_series(rows):
        series = nw.from_native(rows, series_only=True)
        frame = with_equal_merged(
            series.alias("values").to_frame().to_native(), n_reference
        )
        return nw.from_native(frame)["values"].alias(series.name).to_native()
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype == np.float64:
        for column in rows.T:
            column[:] = merge_equal(column, n_reference)
    if sparse.issparse(rows) and rows.dtype == np.float64:
        _merge_stored_values(rows, n_reference)
    if not is_frame(rows):
        return rows
    frame, changed = nw.from_native(rows), []
    for series in frame.iter_columns():
        if series.dtype == nw.Float64:
            values = series_values(series)
            merged = merge_equal(values, n_reference)
            if len(at := np.flatnonzero((merged != values) & ~np.isnan(values))):
                changed.append(series.scatter(at.tolist(), merged[at]))
    return frame.with_columns(changed).to_native() if changed else rows


def stack_rows(samples: Sequence[Sample], owner: str) -> Any:
    """The rows of all samples, in one new container like the first."""
    first, parts = samples[0], [sample.rows for sample in samples]
    if all(map(is_series, parts)):
        columns = [nw.from_native(part, series_only=True) for part in parts]
        frames = [column.alias("values").to_frame() for column in columns]
        stacked = _stack_frames(frames, samples)["values"]
        return stacked.alias(columns[0].name).to_native()
    if any(map(is_frame, parts)) and len(set(map(type, parts))) > 1:
        kinds = [f"{s.name} is a {type(s.rows).__module__.partition('.')[0]} "
                 f"{type(s.rows).__name__}" for s in samples]  # fmt: skip
        raise TypeError(f"{owner} needs samples of one kind, but {', '.join(kinds)}.")
    for other in samples[1:]:
        if (ours := first.header()) and (theirs := other.header()):
            match_columns(ours, theirs, owner)
    if is_frame(first.rows):
        frames = [nw.from_native(part) for part in parts]
        frames = [frame.select(nw.col(frames[0].columns)) for frame in frames]
        return _stack_frames(frames, samples).to_native()
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
    if any(isinstance(part, np.ndarray) and part.ndim > 1 for part in parts):
        arrays = list(map(np.asarray, parts))
        # NumPy would turn numbers beside text into text.
        is_mixed = len({array.dtype.kind in "biuf" for array in arrays}) > 1
        return np.concatenate(arrays, dtype=object if is_mixed else None)
    return [row for part in parts for row in part]


def _stack_frames(frames: list[Any], samples: Sequence[Sample]) -> Any:
    schemas = [frame.schema for frame in frames]
    is_pandas = frames[0].implementation.is_pandas_like()
    casts, categorical = [], []
    for name, dtype in schemas[0].items():
        if all(schema[name] == dtype != nw.Object for schema in schemas):
            if dtype == nw.Categorical and is_pandas:
                categorical.append(name)  # pandas forgets that if the levels differ
            continue
        casts.append(nw.col([name]).cast(_common_dtype(name, frames, samples)))
        if dtype in (nw.Categorical, nw.Enum):
            categorical.append(name)
    if is_pandas:  # which casts by itself
        stacked = nw.from_native(_missing_alike(nw.concat(frames).to_native()))
    elif frames[0].implementation.is_pyarrow():  # with several layouts of each dtype
        tables = [frame.with_columns(casts).to_native() for frame in frames]
        concatenate = nw.get_native_namespace(frames[0]).concat_tables
        stacked = nw.from_native(concatenate(tables, promote_options="permissive"))
    else:
        stacked = nw.concat([frame.with_columns(casts) for frame in frames])
    return stacked.with_columns(nw.col([n]).cast(nw.Categorical) for n in categorical)


def _missing_alike(frame: Any) -> Any:
    """A pandas frame in which each column writes all missing values as its first.

    An encoder takes None and NaN for two categories, and would tell the samples apart.
    """
    frame = frame.reset_index(drop=True)
    for j in np.flatnonzero(frame.dtypes == np.dtype(object)):
        if len(missing := np.flatnonzero(frame.iloc[:, j].isna())):
            frame.iloc[missing, j] = frame.iat[missing[0], j]
    return frame


def _common_dtype(name: Any, frames: list[Any], samples: Sequence[Sample]) -> Any:
    columns = [frame.get_column(name) for frame in frames]
    try:
        types = [read_column(series_values(column), "").kind for column in columns]
    except TypeError:  # objects that only the user's estimator understands
        return columns[0].dtype
    filled = [i for i, kind in enumerate(types) if kind != NOTHING] or [0]
    first = filled[0]

    def join(kind: str, i: int) -> str:
        return common_type(
            kind, types[i], repr(name), (samples[first].name, samples[i].name)
        )

    if reduce(join, filled, NOTHING) == TEXT:
        return nw.String
    if all(columns[i].dtype.is_integer() for i in filled) and all(
        columns[i].dtype != nw.UInt64 for i in filled
    ):
        return nw.Int64
    is_numeric = any(columns[i].dtype.is_numeric() for i in filled)
    return nw.Float64 if is_numeric else columns[first].dtype
