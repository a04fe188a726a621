"""Results over time as a frame."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ._result import DriftResult


class Entry(NamedTuple):
    """What is kept of one result."""

    n_rows: int
    status: str
    drift: bool | None
    distance: float
    pvalue: float
    drifted_columns: list[Any]
    drifted_pairs: list[Any]

    @classmethod
    def of(cls, result: DriftResult) -> "Entry":
        """The entry of a result."""
        return cls(result.n_batch, *(getattr(result, key) for key in cls._fields[1:]))


def as_frame(leading: dict[str, Any], entries: list[Entry], backend: Any) -> Any:
    """A row for each entry, after the `leading` columns."""
    table: dict[str, Any] = {
        key: [getattr(entry, key) for entry in entries] for key in Entry._fields
    }
    table["n_rows"] = np.array(table["n_rows"], dtype=np.int64)
    for key in "distance", "pvalue":
        table[key] = np.array(table[key], dtype=np.float64)
    for key in "drifted_columns", "drifted_pairs":
        table[key] = list(map(list, table[key]))
    frame = nw.from_dict(leading | table, backend=backend)
    if frame.implementation.is_pandas_like():  # whose plain booleans cannot be missing
        return frame.to_native().astype({"drift": "boolean"})
    return frame.with_columns(nw.col("drift").cast(nw.Boolean)).to_native()
