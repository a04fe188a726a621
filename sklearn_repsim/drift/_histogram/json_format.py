"""A fitted detector's state as JSON, which doc/drift_methods.md describes."""

from typing import Any

import numpy as np

from ..._data.columns import (
    BOOLEANS,
    DATES,
    DURATIONS,
    NOTHING,
    NUMBERS,
    TEXT,
    SampleColumns,
)
from .._input.schema import Schema
from .._verdict import check_min_distance
from .assessment import HistogramTest
from .category_bins import CategoryBins
from .histograms import ColumnHistogram, Histograms
from .json_values import (
    counts_from_json,
    counts_to_json,
    label_from_json,
    label_to_json,
    list_of,
    require,
    typed,
)
from .migration import upgrade_document
from .number_bins import NumberBins

# The words of the format, which stay whatever the messages call these types.
_KIND_OF_TYPE = {
    "number": NUMBERS,
    "boolean": BOOLEANS,
    "text": TEXT,
    "date": DATES,
    "duration": DURATIONS,
    "unknown": NOTHING,
}
_TYPE_OF_KIND = {kind: name for name, kind in _KIND_OF_TYPE.items()}


def state_to_json(test: HistogramTest) -> dict[str, Any]:
    """Everything that a fit has settled."""
    histograms, periods = test.histograms, test.histograms.periods
    return {
        "significance": float(test.significance),
        "min_distance": np.asarray(test.min_distance).tolist(),
        "alarm_on_extremes": "auto"
        if test.alarm_on_extremes == "auto"
        else bool(test.alarm_on_extremes),
        "min_frequency": int(histograms.min_frequency),
        "key": f"{histograms.key:x}",  # as text, since many parsers round large numbers
        "input": _schema_to_json(test.schema),
        "periods": None if periods is None else list(map(label_to_json, periods)),
        "stretch_length": histograms.stretch_length,
        "columns": list(map(_column_to_json, histograms.columns)),
    }


def state_from_json(document: Any) -> HistogramTest:
    """The inverse of `state_to_json`, with every value checked."""
    if document["version"] == 1:
        upgrade_document(document)
    periods = typed(document["periods"], list, None)
    if periods is not None:
        periods = tuple(map(label_from_json, periods))
        require(periods, "periods is empty")
    key = int(typed(document["key"], str), 16)
    require(0 <= key < 2**64, "key is out of range")
    unnamed = CategoryBins(key, typed(document["min_frequency"], int), is_text=False)
    columns = tuple(
        _column_from_json(one, unnamed, len(periods or [0]))
        for one in list_of(document["columns"], dict)
    )
    require(columns, "columns is empty")
    length = typed(document["stretch_length"], int, None)
    is_regular = length is None or periods == tuple(
        length * i for i in range(len(periods or [0, 0]))
    )
    require(is_regular, "stretch_length does not fit the periods")
    histograms = Histograms(columns, key, unnamed.min_frequency, periods, length)
    sizes = [column.counts.bins.sum(axis=1) for column in columns]
    require((sizes == sizes[0]).all(), "the columns have different numbers of rows")
    require(sizes[0].any(), "there are no rows")
    least = typed(document["min_distance"], float, int, list)
    each = list_of(least, float, int) if isinstance(least, list) else [least]
    check_min_distance(dict(enumerate(each)), is_share=True)
    require(
        np.ndim(least) == 0 or len(each) == len(columns), "min_distance does not fit"
    )
    return HistogramTest(
        _schema_from_json(typed(document["input"], dict), histograms),
        histograms,
        typed(document["significance"], float),
        np.array(least, dtype=np.float64) if np.ndim(least) else least,
        typed(document["alarm_on_extremes"], bool, str),
    )


def _schema_to_json(schema: Schema) -> dict[str, Any]:
    header = schema.header
    names = None if header is None else header.names
    mask = schema.categorical
    return {
        "width": None if header is None else int(header.width),
        "names": None if names is None else list(map(label_to_json, names)),
        "tested": schema.kept,
        "categorical": None if mask is None else mask.tolist(),
        "period_column": schema.period_column,
        "blank_share": schema.blank_share,
        "date_forms": list(schema.date_forms.items()),
        "clocks": list(schema.clocks.items()),
    }


def _schema_from_json(fields: Any, histograms: Histograms) -> Schema:
    width, names = typed(fields["width"], int, None), typed(fields["names"], list, None)
    kept, mask = fields["tested"], fields["categorical"]
    n_tested = len(histograms.columns)
    if kept is None:
        require(n_tested == (width or 1), "width does not fit the columns")
    else:
        is_within = all(0 <= i < width for i in list_of(kept, int))
        require(is_within and len(set(kept)) == n_tested, "tested does not fit")
    if names is not None:
        names = list(map(label_from_json, names))
        require(len(set(names)) == len(names) == width, "names does not fit width")
        tested = tuple(names[i] for i in kept or range(width))
        require(tested == histograms.names, "names does not fit the columns")
    if mask is not None:
        mask = np.array(list_of(mask, bool))
        require(len(mask) == n_tested, "categorical does not fit the columns")
    period_column = typed(fields["period_column"], str, None)
    is_untested = (
        period_column in (names or ()) and period_column not in histograms.names
    )
    require(period_column is None or is_untested, "period_column does not fit names")
    blank_share = typed(fields["blank_share"], float, None)
    require(0 <= (blank_share or 0) < 1, "blank_share is no share")
    date_forms = {
        range(n_tested)[j]: tuple(list_of(forms, str))
        for j, forms in list_of(fields["date_forms"], list)
    }
    require(all(date_forms.values()), "a column has no date_forms")
    return Schema(
        "HistogramDriftDetector",
        None if width is None else SampleColumns("the reference", width, names),
        kept,
        period_column,
        blank_share,
        names=histograms.names,
        kinds=histograms.kinds,
        categorical=mask,
        date_forms=date_forms,
        clocks={
            range(n_tested)[j]: typed(longest_run, int)
            for j, longest_run in list_of(fields["clocks"], list)
        },
    )


def _column_to_json(column: ColumnHistogram) -> dict[str, Any]:
    fields = {"name": label_to_json(column.name), "type": _TYPE_OF_KIND[column.kind]}
    if isinstance(bins := column.bins, NumberBins):
        fields["edges"] = bins.edges.tolist()
    elif bins is not None:
        fields["levels"] = bins.names
        fields["late_levels"] = [bins.names.index(name) for name in bins.late_names]
        fields["counts_ends"] = bins.counts_ends
        if bins.counts_ends:
            fields |= {"offset": bins.offset, "tokens": bins.tokens}
    return fields | counts_to_json(column.counts)


def _column_from_json(
    fields: Any, unnamed: CategoryBins, n_periods: int
) -> ColumnHistogram:
    name, word = label_from_json(fields["name"]), typed(fields["type"], str)
    require(word in _KIND_OF_TYPE, f"column {name!r} has an unknown type")
    kind, counts = _KIND_OF_TYPE[word], counts_from_json(fields, n_periods)
    bins: NumberBins | CategoryBins | None = None
    shape = 2, 0, 0
    if kind == TEXT or (kind != NOTHING and "levels" in fields):
        names = tuple(list_of(fields["levels"], str))
        require(len(set(names)) == len(names), f"column {name!r} repeats a level")
        require(
            kind == TEXT or not np.isnan(np.array(names, float)).any(),
            "a level is NaN",
        )
        bins = CategoryBins(
            unnamed.key,
            unnamed.min_frequency,
            kind == TEXT,
            typed(fields["counts_ends"], bool),
            names,
            tuple(names[i] for i in list_of(fields["late_levels"], int)),
            typed(fields.get("offset", 0), int),
            tuple(list_of(fields.get("tokens", []), str)),
        )
        require(bins.offset >= 0, "an offset is negative")
        shape = len(bins), bins.n_lengths, bins.n_tokens
    elif kind != NOTHING:
        bins = NumberBins(np.array(list_of(fields["edges"], float, int), np.float64))
        is_sorted = (bins.edges[:-1] < bins.edges[1:]).all()
        require(is_sorted, f"the edges of column {name!r} are out of order")
        has_finite = counts.bins[:, 1:-2].any(axis=1, keepdims=True)
        has_extremes = (has_finite != np.isnan(counts.extremes)).all()
        require(has_extremes, f"the extremes of column {name!r} do not fit its counts")
        shape = len(bins), 0, 0
    fits = shape == counts.widths
    require(fits, f"the counts of column {name!r} do not fit its bins")
    return ColumnHistogram(name, kind, bins, counts)
