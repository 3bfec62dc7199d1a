"""A trace's values. Whether a comma or a point marks decimals is settled for the column as a whole."""

import re

import numpy as np
from numpy.typing import NDArray

from trimtab.replaying.cells import Column, is_blank

MAX_VALUE = 1e15
_OTHER = {".": ",", ",": "."}
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{2,3}})*[{other}'\u2019\s]\d{{3}})([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_GROUPING = {mark: re.compile(rf"[{other}'\u2019\s]") for mark, other in _OTHER.items()}


def read_numbers(column: Column, delimiter: str, decimal: str | None) -> NDArray[np.float64]:
    mark = {"point": ".", "comma": ","}[decimal] if decimal else _decimal_mark(column, delimiter)
    values = np.full(len(column.cells), np.nan)
    for index, cell in enumerate(column.cells):
        if is_blank(cell):
            continue
        if (value := _number(cell, mark)) is None:
            raise column.fault(index, _why_not(cell, mark))
        if not 0 <= value <= MAX_VALUE:
            raise column.fault(
                index, f"is not a load from 0 to {MAX_VALUE:g}. Leave it blank if it is unknown"
            )
        values[index] = abs(value)
    return values


def _number(cell: str, mark: str) -> float | None:
    if cell.replace(mark, "", 1).isdecimal():
        return float(cell.replace(mark, "."))
    try:
        is_written = len(cell) <= 64 and _WRITTEN[mark].fullmatch(cell)
        return float(_GROUPING[mark].sub("", cell).replace(mark, ".")) if is_written else None
    except ValueError:
        return None


def _decimal_mark(column: Column, delimiter: str) -> str:
    """The first value that reads only one way decides."""
    doubtful = None
    for index, cell in enumerate(column.cells):
        if "," not in cell and "." not in cell:
            continue
        fitting = [mark for mark in _OTHER if _number(cell, mark) is not None]
        if len(fitting) == 1:
            return fitting[0]
        if fitting and doubtful is None:
            doubtful = index
    if doubtful is None or ("." in column.cells[doubtful] and delimiter != ";"):
        return "."
    readings = " or ".join(f"{_number(column.cells[doubtful], mark):g}" for mark in _OTHER)
    raise column.fault(doubtful, f"could be {readings}. Give --decimal point or --decimal comma")


def _why_not(cell: str, mark: str) -> str:
    if _number(cell, _OTHER[mark]) is not None:
        return f"does not have {mark!r} as its decimal mark, as the other values do. Write them all one way"
    if cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "is not a load. Leave it blank if it is unknown"
    return (
        "is not a plain number. Write digits, and leave out any unit: in Grafana, turn off 'Formatted data'"
    )
