"""Frames, series, arrays and lists of any library, handled alike."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, in spite of its name

from .._typing import Array


def is_frame(X: Any) -> bool:
    """Whether `X` is an eager frame of any library."""
    # Asking narwhals is slow, and reading a small request asks a dozen times.
    return type(X) is not np.ndarray and nw.dependencies.is_into_dataframe(X)


def is_series(X: Any) -> bool:
    """Whether `X` is a series of any library."""
    return type(X) is not np.ndarray and nw.dependencies.is_into_series(X)


def is_arrow(X: Any) -> bool:
    """Whether `X` is an Arrow table or one of its columns."""
    pyarrow = nw.dependencies.get_pyarrow()
    return pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.ChunkedArray)


def count_rows(rows: Any) -> int:
    """The number of rows of any container."""
    return rows.shape[0] if sparse.issparse(rows) else len(rows)


def take_rows(rows: Any, positions: Array) -> Any:
    """Rows of any container, by position."""
    return rows.take(positions) if is_arrow(rows) else _safe_indexing(rows, positions)


def take_columns(rows: Any, positions: Any) -> Any:
    """Columns of a frame, an array or a sparse array, by position, in a new one."""
    positions = list(map(int, positions))
    if is_arrow(rows):
        return rows.select(positions)
    return _safe_indexing(rows, positions, axis=1)


def with_column_reversed(rows: Any, position: int) -> Any:
    """A copy of a frame or an array, in which one column is upside down."""
    if is_frame(rows):
        frame = nw.from_native(rows)
        return frame.with_columns(frame[:, position][::-1]).to_native()
    changed = rows.copy()
    changed[:, position] = rows[::-1, position]
    return changed


def as_eager(X: Any) -> Any:
    """A frame or series in memory, in dtypes that its library can index and convert.

    Lazy frames are collected. Anything but a frame or a series is returned as it is.
    """
    if isinstance(X, np.ndarray | list):
        return X
    if nw.dependencies.is_pandas_like_dataframe(X):
        return _without_arrow_views(X)
    if nw.dependencies.is_pandas_series(X):
        return _plain_series(X) if _holds_arrow_views(X.dtype) else X
    if hasattr(type(X), "npartitions") and hasattr(type(X), "index"):
        return X.compute()  # a Dask frame or series, which narwhals is dropping
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.table(X)
    elif pyarrow and isinstance(X, pyarrow.Array):
        X = pyarrow.chunked_array([X])
    wrapped = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        return X
    X = wrapped.to_native()
    if nw.dependencies.is_pyarrow_table(X):
        return pyarrow.table(list(map(_arrow_column, X.columns)), X.column_names)
    if is_arrow(X):
        return _arrow_column(X)
    too_wide = nw.Int128, nw.UInt128  # for NumPy
    if isinstance(wrapped, nw.Series):
        return wrapped.cast(nw.Float64).to_native() if wrapped.dtype in too_wide else X
    names = [name for name, dtype in wrapped.schema.items() if dtype in too_wide]
    if names:
        return wrapped.with_columns(nw.col(names).cast(nw.Float64)).to_native()
    return X


def _arrow_column(column: Any) -> Any:
    """In a layout from which Arrow can take rows."""
    pyarrow = nw.dependencies.get_pyarrow()
    plain = {
        "string_view": pyarrow.large_string(),
        "binary_view": pyarrow.large_binary(),
    }
    dtype = column.type
    if pyarrow.types.is_run_end_encoded(dtype):
        return pyarrow.chunked_array([column.to_pylist()], dtype.value_type)
    if pyarrow.types.is_dictionary(dtype) and str(dtype.value_type) in plain:
        return column.cast(
            pyarrow.dictionary(dtype.index_type, plain[str(dtype.value_type)])
        )
    return column.cast(plain[str(dtype)]) if str(dtype) in plain else column


def _holds_arrow_views(dtype: Any) -> bool:
    return "_view" in str(getattr(dtype, "pyarrow_dtype", ""))


def _plain_series(series: Any) -> Any:
    values = as_eager(nw.dependencies.get_pyarrow().array(series))
    return type(series)(type(series.array)(values), series.index, name=series.name)


def _without_arrow_views(frame: Any) -> Any:
    """A pandas frame can hold Arrow's views, but not take their rows or cast them."""
    for j, dtype in enumerate(frame.dtypes):
        if _holds_arrow_views(dtype):
            frame = frame.copy(deep=False)
            frame.isetitem(j, _plain_series(frame.iloc[:, j]).array)
    return frame


def series_values(series: Any) -> Array:
    """A narwhals series as a NumPy array in which missing values stay missing."""
    native = series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):  # held by pandas
        native = as_eager(nw.dependencies.get_pyarrow().array(native))
    if not is_arrow(native):
        return series.to_numpy()
    if str(native.type) == "month_day_nano_interval":  # as DuckDB has durations
        parts = [one or (np.nan,) * 3 for one in native.to_pylist()]
        seconds = np.reshape(parts, (-1, 3)) @ [30 * 86_400, 86_400, 1e-9]
        return np.round(seconds * 1e6).astype("m8[us]")
    # Arrow would give the nulls of a dictionary one of its categories.
    return without_dictionary(native).to_numpy()


def without_dictionary(column: Any) -> Any:
    """An Arrow column with its values in place of any codes."""
    pyarrow = nw.dependencies.get_pyarrow()
    if not pyarrow.types.is_dictionary(column.type):
        return column
    chunks = [chunk.dictionary_decode() for chunk in column.chunks]
    return pyarrow.chunked_array(chunks, column.type.value_type)


def as_csr(rows: Any) -> Any:
    """A CSR array with 32-bit indices where they fit, as scikit-learn requires."""
    rows = sparse.csr_array(rows)
    if rows.indices.dtype != np.int32 and max(rows.nnz, *rows.shape) < 2**31:
        indices = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        rows = sparse.csr_array((rows.data, *indices), shape=rows.shape)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
