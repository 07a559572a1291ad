"""Sorting, grouping and joining on flat arrays, so that no loop runs over images."""

from collections.abc import Iterator

import numpy as np

_JOIN_CHUNK = 1 << 15  # pairs at a time: their boxes then stay in the processor's cache


def sort_key(*columns: np.ndarray) -> np.ndarray:
    """One integer a row, ordered as the rows' tuples are. Integer columns must not be negative."""
    key, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        digits = _dense_ranks(column) if column.dtype.kind == "f" else column
        base = int(digits.max(initial=0)) + 1
        if span * base >= 2**63:
            key, span = _dense_ranks(key), len(key)
        key, span = key * base + digits, span * base
    return key


def run_starts(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before it."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def place_in_run(values: np.ndarray) -> np.ndarray:
    """[7, 7, 7, 3, 3] -> [0, 1, 2, 0, 1]."""
    rows = np.arange(len(values))
    return rows - np.maximum.accumulate(rows * run_starts(values))


def earlier_equals(values: np.ndarray) -> np.ndarray:
    """[7, 3, 7, 3, 7] -> [0, 0, 1, 1, 2]."""
    order = _stable_order(values)
    counts = np.empty_like(order)
    counts[order] = place_in_run(values[order])
    return counts


def best_per_group(group_ids: np.ndarray, *costs: np.ndarray) -> np.ndarray:
    """The row of each group whose costs are least, compared in turn."""
    order = np.argsort(sort_key(group_ids, *costs))
    return order[run_starts(group_ids[order])]


def groups(values: np.ndarray) -> dict[int, np.ndarray]:
    """Each value, in rising order, with the rows that hold it."""
    order = _stable_order(values)
    starts = np.flatnonzero(run_starts(values[order]))
    return dict(zip(values[order[starts]].tolist(), np.split(order, starts)[1:], strict=True))


def join(keys: np.ndarray, sorted_keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every (i, j) with `keys[i] == sorted_keys[j]`, in order, in one or more chunks."""
    firsts = np.searchsorted(sorted_keys, keys, "left")
    counts = np.searchsorted(sorted_keys, keys, "right") - firsts
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _JOIN_CHUNK)) + 1
    for rows in np.split(np.arange(len(keys)), cuts):
        repeats = counts[rows]
        left = np.repeat(rows, repeats)
        shifts = firsts[rows] - (np.cumsum(repeats) - repeats)
        yield left, np.arange(len(left)) + np.repeat(shifts, repeats)


def _stable_order(values: np.ndarray) -> np.ndarray:
    # numpy's stable sort is not vectorised, so the default one gets keys without ties.
    return np.argsort(sort_key(values, np.arange(len(values))))


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
