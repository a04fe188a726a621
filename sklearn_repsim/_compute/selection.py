"""The largest entries of a vector, and the smallest in each row of a matrix."""

from math import isqrt

import numpy as np
from array_api_compat import is_torch_array

from .._typing import Array
from .device import to_host


def largest_positive(values: Array, count: int) -> Array:
    """The positions of up to `count` values above 0, from the largest down."""
    order = np.argsort(-values, kind="stable")[:count]
    return order[values[order] > 0]


def smallest_in_rows(matrix: Array, count: int) -> tuple[Array, Array]:
    """The `count` smallest entries of each row and their columns, on the host.

    They are in no order, and which of equal entries are taken is not defined.
    """
    if is_torch_array(matrix):
        values, columns = matrix.topk(count, dim=1, largest=False, sorted=False)
        return to_host(values), to_host(columns)
    candidates = _candidate_columns(matrix, count)
    values = np.take_along_axis(matrix, candidates, axis=1)
    chosen = np.argpartition(values, count - 1, axis=1)[:, :count]
    return (
        np.take_along_axis(values, chosen, axis=1),
        np.take_along_axis(candidates, chosen, axis=1),
    )


def _candidate_columns(matrix: Array, count: int) -> Array:
    """For each row, a few columns among which its `count` smallest entries are.

    Those entries lie in the `count` groups of columns with the smallest minima, and
    minima take far less time than a partition of the whole row.
    """
    n_rows, width = matrix.shape
    group_size = isqrt(width // count)
    if group_size < 4:
        return np.broadcast_to(np.arange(width), matrix.shape)
    n_groups = width // group_size
    grouped = n_groups * group_size
    minima = matrix[:, :grouped].reshape(n_rows, group_size, n_groups).min(axis=1)
    groups = np.argpartition(minima, count - 1, axis=1)[:, :count]
    members = groups[:, :, np.newaxis] + np.arange(0, grouped, n_groups)
    others = np.broadcast_to(np.arange(grouped, width), (n_rows, width - grouped))
    return np.hstack([members.reshape(n_rows, -1), others])
