"""A CSV file of times and load, as people and their tools really save it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.replaying.cells import Column, is_blank, is_number
from trimtab.replaying.options import Options
from trimtab.replaying.trace_numbers import read_numbers
from trimtab.replaying.trace_times import is_clock, is_time, read_times
from trimtab_core.documents import DocumentError
from trimtab_core.documents.reading import read_text, source_name
from trimtab_core.errors import shorten

MAX_BYTES = 64 * 1024 * 1024
MAX_LINES = 1_500_000
_LONGER_STEP = "Export it with a longer step"
_MAX_COLUMNS = 1000
MAX_ROW_LENGTH = 1_000_000
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_OPENING_ROWS = 200
_DELIMITERS = "\t;|, "
_PLAIN = {full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    (0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000), ord(" ")
)
"""Full-width forms, and typographers' spaces. Unicode's NFKC would do, but can make text 18 times longer."""
_TIME_NAME = re.compile(r"(?i)time|date|epoch|^ts$|^ds$")
_LOAD_NAMES = ("value", "_value", "load")


class Trace(NamedTuple):
    source: str
    times: NDArray[np.float64]
    """Rising."""
    values: NDArray[np.float64]
    """NaN where one is blank."""
    notes: Sequence[str] = ()


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_trace(path: Path, options: Options) -> Trace:
    source, text = source_name(path), read_text(path, MAX_BYTES, _LONGER_STEP)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise DocumentError.at(source, None, f"a trace is limited to {MAX_LINES:,} lines. {_LONGER_STEP}")
    return _parse(text if text.isascii() else text.translate(_PLAIN), source, options)


def _parse(text: str, source: str, options: Options) -> Trace:
    # A space also parts every date from its time, so it must fit far better than the others to be believed.
    delimiter = max(_DELIMITERS, key=lambda each: _fit(text, each, source) / (4 if each == " " else 1))
    opening = list(islice(_rows(text, delimiter, source), _OPENING_ROWS))
    start = _first_data(opening)
    if start is None:
        found = (
            f"found {shorten(delimiter.join(opening[-1].cells), 60)!r}" if opening else "the file is empty"
        )
        message = f"expected rows of timestamp,value, such as 2026-01-05T08:00:00Z,120, but {found}"
        raise DocumentError.at(source, opening[-1].line if opening else None, message)
    model = opening[start].cells
    while start and _is_bad_data(opening[start - 1].cells, model):
        start -= 1
    header = opening[start - 1].cells if start and len(opening[start - 1].cells) > 1 else []
    time_at = _time_columns(header, model)
    width = len(header) or max(len(row.cells) for row in opening[start:])
    names = {at: header[at] if header else str(at + 1) for at in range(width) if at not in time_at}
    data = islice(_rows(text, delimiter, source), start, None)
    value_at = _value_column(names, data, options.column, source, opening[start].line)

    times, values = Column(source), Column(source)
    for line, cells in islice(_rows(text, delimiter, source), start, None):
        if cells == header:  # exports that were joined
            continue
        if len(cells) > width and (header and delimiter == ","):
            message = "this row has more fields than the header. Put quotes round a number that holds a comma"
            raise DocumentError.at(source, line, message)
        cells += [""] * (max(value_at, *time_at) + 1 - len(cells))
        times.add(line, " ".join([cells[at] for at in time_at]))
        values.add(line, cells[value_at])
    moments, notes = read_times(times, options.trace_zone, options.date_order)
    return _in_order(moments, read_numbers(values, delimiter, options.decimal), times, notes)


def _rows(text: str, delimiter: str, source: str) -> Iterator[_Row]:
    """Without empty rows, comments, and empty cells at the end, but for the value of a time that has none."""
    line, length = 1, 0

    def lines() -> Iterator[str]:
        """A row is measured before it is split, since its cells take far more memory than its text."""
        nonlocal length
        for found in _LINE.finditer(text):
            if (length := length + found.end() - found.start()) > MAX_ROW_LENGTH:
                message = f"this row is over {MAX_ROW_LENGTH:,} characters. Is a quote left open?"
                raise DocumentError.at(source, line, message)
            yield found[1] + "\n"

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip().strip("'\u200b\ufeff") for cell in row]
            while cells and not cells[-1] and not (len(cells) == 2 and is_time(cells[0])):
                cells.pop()
            if len(cells) > _MAX_COLUMNS:
                raise DocumentError.at(source, line, f"over {_MAX_COLUMNS} fields. Put each sample on a line")
            if cells and not cells[0].startswith(("#", "```")):
                yield _Row(line, cells)
            line, length = reader.line_num + 1, 0
    except csv.Error:
        raise DocumentError.at(source, line, "this is not a row of CSV. Is a quote left open?") from None


def _fit(text: str, delimiter: str, source: str) -> int:
    """How many of the first rows are data when they are split so."""
    try:
        return sum(
            _holds_data(row.cells)
            for row in islice(_rows(text[:1_000_000], delimiter, source), _OPENING_ROWS)
        )
    except DocumentError:
        return 0


def _first_data(rows: Sequence[_Row]) -> int | None:
    for at, row in enumerate(rows):
        below = rows[at + 1].cells if at + 1 < len(rows) else []
        is_title = not row.cells[-1] and not _holds_data(below)  # a date, padded by a spreadsheet
        if _holds_data(row.cells) and not is_title and not _heads_times(row.cells, below):
            return at
    return None


def _heads_times(cells: Sequence[str], below: Sequence[str]) -> bool:
    """A header can look like data, as `Time,200,500` does."""
    pairs = zip(cells, below, strict=False)
    return any(_TIME_NAME.search(name) and is_time(cell) for name, cell in pairs)


def _holds_data(cells: Sequence[str]) -> bool:
    """A time, and beside it what is meant for a value."""
    times = [at for at, cell in enumerate(cells) if is_time(cell)]
    values = [at for at, cell in enumerate(cells) if is_blank(cell) or re.match(r"[-+.,$]?\d", cell)]
    return any(time != value for time in times for value in values)


def _is_bad_data(cells: Sequence[str], model: Sequence[str]) -> bool:
    """Half of it is like the row of data that follows. In a header, though, a series may be named 200."""
    has_time = is_time(cells[0]) and is_time(model[0]) and abs(len(cells[0]) - len(model[0])) <= 2
    has_value = len(cells) == len(model) and is_number(cells[-1])
    return (has_time or has_value) and not any(map(_TIME_NAME.search, cells))


def _time_columns(header: Sequence[str], cells: Sequence[str]) -> tuple[int, ...]:
    """Two, if the date and the time of day are apart."""

    def likelihood(at: int) -> tuple[bool, ...]:
        is_named = at < len(header) and bool(_TIME_NAME.search(header[at]))
        return (
            not is_number(cells[at]),
            is_named and len(cells[at]) >= 9,
            len(cells[at]) >= 9 and at == 0,
            is_named,
        )

    at = max((at for at, cell in enumerate(cells) if is_time(cell)), key=likelihood)
    has_clock = at + 1 < len(cells) and is_clock(cells[at + 1]) and is_time(f"{cells[at]} {cells[at + 1]}")
    return (at, at + 1) if has_clock else (at,)


def _value_column(
    names: dict[int, str], rows: Iterable[_Row], wanted: str | None, source: str, line: int
) -> int:
    names = {at: name for at, name in names.items() if name} or names  # an index has no name
    if not names:
        raise DocumentError.at(source, line, "there are times here, but no values. Add a column of load")
    if wanted:
        choices = [at for at, name in names.items() if wanted in (name, str(at + 1))]
    else:
        choices = [at for at, name in names.items() if name.lower() in _LOAD_NAMES]
        choices = choices or _with_numbers(list(names), rows) or list(names)
    if len(choices) == 1:
        return choices[0]
    listed = shorten(", ".join(repr(name) for name in names.values()), 300)
    problem = f"no one column is named {wanted!r}" if wanted else "several columns could be the load"
    raise DocumentError.at(source, line, f"{problem}. Give --column with one of {listed}")


def _with_numbers(columns: list[int], rows: Iterable[_Row]) -> list[int]:
    """It reads on until it has two, since a series can begin anywhere, as a new pod's does."""
    if len(columns) < 2:
        return columns
    found: list[int] = []
    for _, cells in rows:
        found += [at for at in columns if at not in found and at < len(cells) and is_number(cells[at])]
        if len(found) > 1:
            break
    return found


def _in_order(
    times: NDArray[np.float64], values: NDArray[np.float64], written: Column, notes: Sequence[str]
) -> Trace:
    """A repeated row counts once, and a blank gives way to a value."""
    order = np.lexsort((values, times))
    times, values = times[order], values[order]
    repeats = np.append(False, times[1:] == times[:-1])
    clashes = np.flatnonzero(repeats & (values != np.roll(values, 1)) & ~np.isnan(values))
    if len(clashes):
        first, second = sorted(order[clashes[0] - 1 : clashes[0] + 1])
        raise written.fault(
            second,
            f"is also the time of line {written.lines[first]}, with another value. Sum several series "
            "into one, write times in full, or if the clocks went back, give --trace-zone",
        )
    return Trace(written.source, times[~repeats], values[~repeats], notes)
