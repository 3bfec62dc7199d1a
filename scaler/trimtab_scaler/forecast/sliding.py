"""The largest, smallest or mean value in a window that slides along axis 0."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.signedinteger[Any]]
_Number = TypeVar("_Number", bound=np.number[Any])


def sliding_max(values: NDArray[_Number], width: int) -> NDArray[_Number]:
    """Of each element and the `width - 1` before it, or as many as there are. NaN is passed over."""
    return _slide(np.fmax if values.dtype.kind == "f" else np.maximum, values, width)


def sliding_min(values: NDArray[_Number], width: int) -> NDArray[_Number]:
    """Of each element and the `width - 1` before it, or as many as there are. NaN is passed over."""
    return _slide(np.fmin if values.dtype.kind == "f" else np.minimum, values, width)


def _slide(pick: np.ufunc, values: NDArray[_Number], width: int) -> NDArray[_Number]:
    """Each pass doubles the width that is covered, so there are log2(width) of them."""
    width = min(width, len(values))
    if width <= 1:
        return values.copy()
    buffers = [np.empty(values.shape, values.dtype) for _ in range(2)]
    covered = 1
    while covered < width:
        shift, wider = min(covered, width - covered), buffers[0]
        wider[:shift] = values[:shift]
        pick(values[shift:], values[:-shift], out=wider[shift:])
        values, covered = wider, covered + shift
        buffers.reverse()
    return values


class RunningMax:
    """`sliding_max` for rows that come one at a time, with a width for each lane. No value is below 0.

    Time is cut into stretches of one width. A window is then the present stretch so far, which is a running
    maximum, and a tail of the one before, and all of a stretch's tails are worked out when it ends.
    """

    def __init__(self, widths: Counts, first: Counts) -> None:
        """`first` counts as part of the first row."""
        self._groups = [(int(width), _lanes_where(widths == width)) for width in np.unique(widths)]
        self._rows = np.zeros((self._groups[-1][0], len(first)), first.dtype)
        self._tails = np.zeros_like(self._rows)
        self._so_far = first.copy()
        self._step = 0

    def add(self, row: Counts) -> Counts:
        at = self._step % len(self._rows)
        self._rows[at] = row
        highest: Counts = np.maximum(np.maximum(self._so_far, row, out=self._so_far), self._tails[at])
        self._step += 1
        for width, lanes in self._groups:
            if self._step % width == 0:
                self._so_far[lanes] = 0
                if width > 1:
                    self._keep_tails(width, lanes)
        return highest

    def _keep_tails(self, width: int, lanes: slice | Counts) -> None:
        stretch = self._rows[self._cells(self._step - width + 1, width - 1, lanes)]
        self._tails[self._cells(self._step, width - 1, lanes)] = sliding_max(stretch[::-1], width)[::-1]
        self._tails[(self._step + width - 1) % len(self._tails), lanes] = 0

    def _cells(self, step: int, count: int, lanes: slice | Counts) -> tuple[slice | Counts, slice | Counts]:
        """Where those steps are in a ring."""
        first = step % len(self._rows)
        if first + count <= len(self._rows):
            return slice(first, first + count), lanes
        rows = np.arange(first, first + count) % len(self._rows)
        return rows if isinstance(lanes, slice) else rows[:, np.newaxis], lanes


def _lanes_where(is_chosen: NDArray[np.bool_]) -> slice | Counts:
    """A slice if they lie side by side, which is many times faster."""
    lanes = np.flatnonzero(is_chosen)
    return slice(lanes[0], lanes[-1] + 1) if lanes[-1] - lanes[0] + 1 == len(lanes) else lanes


class Means:
    """Of each row and those before it, with gaps left out. A mean of nothing is NaN, which numpy warns of."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        is_known = values == values
        self._totals = np.cumsum(np.where(is_known, values, 0), axis=0, dtype=np.float64)
        self._counts = np.cumsum(is_known, axis=0, dtype=np.int32)

    def over(self, width: int, last: int | None = None) -> NDArray[np.float32]:
        size = len(self._totals)
        first = size - (last or size)
        totals, counts = self._totals[first:].copy(), self._counts[first:].copy()
        if (whole := max(first, width)) < size:
            totals[whole - first :] -= self._totals[whole - width : size - width]
            counts[whole - first :] -= self._counts[whole - width : size - width]
        return (totals / counts).astype(np.float32)
