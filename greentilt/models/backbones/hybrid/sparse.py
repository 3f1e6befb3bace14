"""Sparse matrices that are cut to the best entries of each row, so that their size follows the items."""

import numba
import numpy as np
from scipy.sparse import csr_array, eye_array

type Parts = tuple[np.ndarray, np.ndarray, np.ndarray]
PART_NAMES = "offsets", "columns", "values"
LOW_WORD = 0xFFFFFFFF


def best_of_rows(matrix: csr_array, keep: int) -> csr_array:
    """The `keep` largest entries of each row. Ties go to the lower column."""
    n_rows = matrix.shape[0]
    return best_of_product(eye_array(n_rows, format="csr"), matrix, keep, np.full(n_rows, -1))


def best_of_product(left: csr_array, right: csr_array, keep: int, own_columns: np.ndarray) -> csr_array:
    """`best_of_rows(left @ right, keep)` for positive entries, without ever holding the whole product.

    `own_columns` gives a column for each row that is left out of it, since an item is no neighbour of itself.
    """
    most = np.cumulative_sum(np.diff(right.indptr)[left.indices], dtype=np.int64, include_initial=True)[left.indptr]
    offsets, room = np.zeros(left.shape[0] + 1, np.int64), int(np.minimum(np.diff(most), keep).sum())
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    _best_of_product(parts(left), parts(right), right.shape[1], own_columns, keep, (offsets, columns, values))
    return csr_array((values[: offsets[-1]], columns[: offsets[-1]], offsets), (left.shape[0], right.shape[1]))


def parts(matrix: csr_array) -> Parts:
    """The offsets, columns and values, always of the same types, so that a kernel is compiled once."""
    kinds = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float32)
    offsets, columns, values = (np.require(array, kind, ["C", "W"]) for array, kind in kinds)
    return offsets, columns, values


@numba.njit(cache=True, nogil=True)
def move_best_to_front(columns: np.ndarray, values: np.ndarray, keep: int) -> int:
    """Reorder `columns` so that those with the `keep` largest `values[column]` come first, and return their number.

    The values are float32 and not negative, so their bits sort as they do. Ties go to the lower column. This is
    quickselect, with a partition that has no branch to mispredict.
    """
    if len(columns) <= keep:
        return len(columns)
    bits, keys = values.view(np.int32), np.empty(len(columns), np.int64)
    for place, column in enumerate(columns):
        keys[place] = np.int64(bits[column]) << 32 | (LOW_WORD - column)
    low, high = 0, len(keys)
    while low < keep < high:
        middle = (low + high) // 2
        pivot, keys[middle] = keys[middle], keys[high - 1]
        larger = low
        for place in range(low, high - 1):
            key = keys[place]
            keys[place], keys[larger] = keys[larger], key
            larger += key > pivot
        keys[high - 1], keys[larger] = keys[larger], pivot
        low, high = (larger + 1, high) if larger < keep else (low, larger)
    for place, key in enumerate(keys):
        columns[place] = LOW_WORD - (key & LOW_WORD)
    return keep


@numba.njit(cache=True, nogil=True)
def _best_of_product(left: Parts, right: Parts, width: int, own_columns: np.ndarray, keep: int, out: Parts) -> None:
    (left_offsets, middles, left_values), (right_offsets, right_columns, right_values) = left, right
    offsets, columns, values = out
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(len(own_columns)):
        count = 0
        for step in range(left_offsets[row], left_offsets[row + 1]):
            weight, own = left_values[step], own_columns[row]
            for entry in range(right_offsets[middles[step]], right_offsets[middles[step] + 1]):
                column = np.uint32(right_columns[entry])  # unsigned, to spare numba's check for a negative index
                value = weight * right_values[entry] * np.float32(column != own)
                touched[count] = column
                count += (sums[column] == 0) & (value > 0)
                sums[column] += value
        offsets[row + 1] = offsets[row] + move_best_to_front(touched[:count], sums, keep)
        for place in range(offsets[row + 1] - offsets[row]):
            columns[offsets[row] + place], values[offsets[row] + place] = touched[place], sums[touched[place]]
        for column in touched[:count]:
            sums[column] = 0
