"""One column of any dtype as floats, and columns matched by name."""

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._messages import listed, warn
from .._state import Stored
from .._typing import Array

NUMBERS, BOOLEANS, TEXT = "numbers", "booleans", "text"
DATES, DURATIONS, NOTHING = "dates", "durations", "only missing values"

# In seconds. Databases write an infinite date as the largest that its type can hold.
_END_OF_TIME = 9e12

_CLASSES: dict[str, Any] = {  # the first match counts: a timedelta64 is also a Real
    BOOLEANS: bool | np.bool_,
    TEXT: str | bytes,
    DATES: dt.date | np.datetime64,
    DURATIONS: dt.timedelta | dt.time | np.timedelta64,
    NUMBERS: Real | Decimal,
}


class Column(NamedTuple):
    """Floats with NaN for missing values. With `levels`, they are positions in it."""

    values: Array
    kind: str
    levels: Array | None = None

    def as_categories(self) -> "Column":
        """With a level for each distinct value."""
        if self.levels is not None:
            return self
        levels = np.unique(self.values[~np.isnan(self.values)]).astype(np.float64)
        codes = np.searchsorted(levels, self.values)
        return Column(np.where(np.isnan(self.values), np.nan, codes), self.kind, levels)

    def decoded(self) -> Array:
        """The numbers themselves, also where they are held as categories."""
        return self.values if self.levels is None else self.looked_up(self.levels)

    def known_codes(self) -> Array:
        """The position in `levels` of each value that is not missing."""
        return self.values[~np.isnan(self.values)].astype(np.intp)

    def looked_up(self, replacements: Array) -> Array:
        """Each code replaced by its entry of `replacements`."""
        codes = np.nan_to_num(self.values, nan=len(replacements)).astype(np.intp)
        return np.append(replacements, np.nan)[codes]


def read_column(values: Array, where: str, is_categorical: bool = False) -> Column:
    """A 1-D array of any dtype. Dates and durations become seconds."""
    code = values.dtype.kind
    if code == "c":
        raise ValueError(f"Complex data not supported: split {where} into its parts.")
    if values.ndim > 1:  # polars' arrays and structs
        raise _unreadable(where, f"{values.shape[1]} values in a cell")
    if code in "biuf":
        column = Column(values.astype(np.float64), BOOLEANS if code == "b" else NUMBERS)
    elif code in "mM":
        column = Column(_seconds(values), DATES if code == "M" else DURATIONS)
    else:
        column = _read_objects(values.tolist(), where, is_categorical)
    if np.isnan(column.values).all():
        return Column(column.values, NOTHING)
    return column.as_categories() if is_categorical else column


def _seconds(values: Array) -> Array:
    if values.dtype.kind == "M":
        is_fine = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        unit = "us" if is_fine else "s"  # microseconds overflow for far dates
        ticks = values.astype(f"M8[{unit}]").view(f"m8[{unit}]")
        seconds = ticks / np.timedelta64(1, "s")
        return np.where(
            abs(seconds) > _END_OF_TIME, np.copysign(np.inf, seconds), seconds
        )
    return values / np.timedelta64(1, "s")


def _read_objects(cells: list[Any], where: str, is_categorical: bool) -> Column:
    try:
        distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    except TypeError as error:
        raise _unreadable(where, str(error)) from error
    one_of_each_type = {type(cell): cell for cell in reversed(distinct)}.values()
    examples = {_type_of_cell(cell): cell for cell in one_of_each_type}
    if None in examples and not is_categorical:
        raise _unreadable(where, type(examples[None]).__name__)
    if len({_comparable(kind or TEXT) for kind in examples}) > 1:
        # By position, since errors end up in logs.
        rows = {id(cell): i for i, cell in reversed(list(enumerate(cells)))}
        found = sorted((rows[id(cell)], kind) for kind, cell in examples.items())
        mix = " and ".join(f"{kind} (first in row {row})" for row, kind in found)
        raise TypeError(
            f"There are {mix} in {where}. Convert it to one type, and write missing "
            "values as None or NaN."
        )
    kind = NUMBERS if NUMBERS in examples else next(iter(examples), NOTHING) or TEXT
    levels = None
    if kind == TEXT:
        texts = np.fromiter(map(_as_text, distinct), dtype=object)
        levels, floats = np.unique(texts, return_inverse=True)
    else:
        floats = np.array([_as_float(cell) for cell in distinct])
    lookup = dict(zip(distinct, floats.tolist(), strict=True))
    values = np.array([lookup.get(cell, np.nan) for cell in cells], dtype=np.float64)
    return Column(values, kind, levels)


def is_missing(cell: Any) -> bool:
    """Whether `cell` is None, NaN, NaT or pandas' NA, which has no truth value."""
    same = cell == cell
    return cell is None or not (same is True or same is np.True_)


def _type_of_cell(cell: Any) -> str | None:
    return next(
        (key for key, kinds in _CLASSES.items() if isinstance(cell, kinds)), None
    )


def _as_text(cell: Any) -> str:
    return (
        cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    )


def _as_float(cell: Any) -> float:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(_seconds(np.array(cell)))
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date(1970, 1, 1), cell)
    elif isinstance(cell, dt.date) and not isinstance(cell, dt.datetime):
        cell = dt.datetime.combine(cell, dt.time())
    if isinstance(cell, dt.datetime):
        return (cell if cell.tzinfo else cell.replace(tzinfo=dt.UTC)).timestamp()
    return cell.total_seconds() if isinstance(cell, dt.timedelta) else float(cell)


def _unreadable(where: str, found: str) -> TypeError:
    return TypeError(
        "Each cell of the argument must be a string, a number, a boolean or a date, "
        f"and {where} has another object: {found}. Convert the column or drop it."
    )


def _comparable(kind: str) -> str:
    # One missing value turns a column of booleans into floats.
    return NUMBERS if kind == BOOLEANS else kind


def common_type(first: str, second: str, column: str, names: Sequence[str]) -> str:
    """What a column holds in two samples together, if they can be compared."""
    if NOTHING in (first, second):
        return second if first == NOTHING else first
    if _comparable(first) != _comparable(second):
        raise TypeError(
            f"Column {column} holds {first} in {names[0]} and {second} in {names[1]}. "
            "Convert it to one type. If it came from a file, check how decimal marks, "
            "dates and missing values were parsed."
        )
    return first if first == second else NUMBERS


@dataclass(frozen=True)
class SampleColumns(Stored, tag="Header"):
    """The columns of one sample."""

    sample: str
    width: int
    names: Sequence[Hashable] | None


def match_columns(first: SampleColumns, second: SampleColumns, owner: str) -> list[int]:
    """For each column of `first`, its position in `second`."""
    if first.names is not None and second.names is not None:
        return _match_names(first.names, second.names, first.sample, second.sample)
    if first.width != second.width:
        raise ValueError(
            f"{second.sample} has {second.width} features, but {owner} is expecting "
            f"{first.width} features as input, as in {first.sample}. Samples are "
            "compared on the same columns."
        )
    for named, other in (first, second), (second, first):
        if named.names is not None and any(isinstance(n, str) for n in named.names):
            warn(
                f"There are column names in {named.sample} and none in {other.sample}, "
                "so columns are matched by position. Pass both as frames or as arrays."
            )
    return list(range(first.width))


def _match_names(
    names: Sequence[Hashable], others: Sequence[Hashable], first: str, second: str
) -> list[int]:
    positions, known = {name: i for i, name in enumerate(others)}, set(names)
    missing = [name for name in names if name not in positions]
    extra = [name for name in others if name not in known]
    if not missing and not extra:
        return [positions[name] for name in names]
    faults = {"lacks": missing, "adds": extra}
    cure = "Give both the same columns, in any order."
    if {_simplified_name(name) for name in missing} & {
        _simplified_name(name) for name in extra
    }:
        cure = "Some names differ only in letter case, spaces or type: rename them."
    elif len(others) == 1 and all(str(name) in str(others[0]) for name in names):
        cure = "It looks like a file that was read with the wrong separator."
    elif len(missing) == len(names):
        del faults["adds"]  # which may be a person's row
        cure += " Was a file without a header read with one?"
    found = (f"{verb} {listed(some)}" for verb, some in faults.items() if some)
    raise ValueError(
        f"The columns of {second} differ from those of {first}: it "
        f"{', and '.join(found)}. {cure}"
    )


def _simplified_name(name: Hashable) -> str:
    return "".join(filter(str.isalnum, str(name))).lower()
