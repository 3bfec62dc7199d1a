"""A trace's times: Unix time in any unit, or dates. The order of day and month is the whole column's."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np
from numpy.typing import NDArray

from trimtab.replaying.cells import Column

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?P<offset>[-+]\d\d(?::?\d\d)?)?(?:(?<=\d)\s+\(?[a-z ]+\)?(?(offset)|(?!)))?"
)
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.\s?(?P<month>\d\d?)\.\s?(?P<year>\d{4}|\d\d)",
    r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/](?P<year>\d{4}|\d\d)",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ](?P<month>{_MONTH})[-/, ]+(?P<year>\d{{4}}|\d\d)",
    rf"(?P<month>{_MONTH})\s+(?P<day>\d\d?)(?:st|nd|rd|th)?,?\s+(?P<year>\d{{4}})",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_FORMS = [re.compile(rf"(?i){_WEEKDAY}{date}(?:(?:[t:,@\s]|at)+{_CLOCK})?") for date in _DATES]
_UNIX = re.compile(r"\d{1,20}([.,]\d{1,12})?([eE]\+?\d\d?)?|\d{1,3}([,.\s]\d{3}){3,6}")
_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(T\d{4}.{0,20}|[0-2]\d[0-5]\d([0-5]\d)?)")
_LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_SPREADSHEET_DAYS = (25_569, 80_000)
"""From 1970 on, as a spreadsheet counts."""
_A_YEAR = 365 * 86_400
_ELAPSED = (
    "The trace's times are small numbers, and are read as seconds since 1970. If they count rows, days, "
    "minutes or milliseconds, write Unix time or dates."
)
_NOT_A_TIME = "is not a time. Write Unix time, or a date such as 2026-01-05T08:00:00Z"


def is_time(cell: str) -> bool:
    return bool(_UNIX.fullmatch(cell) or _COMPACT.fullmatch(cell) or _fields(cell))


def is_clock(cell: str) -> bool:
    return re.fullmatch(f"(?i){_CLOCK}", cell) is not None


def read_times(
    column: Column, zone: tzinfo | None, order: str | None
) -> tuple[NDArray[np.float64], list[str]]:
    """In Unix time, with a note of what was assumed."""
    if _is_unix(column.cells[0]) and all(map(_is_unix, column.cells)):
        numbers = np.array([_unix_seconds(cell) for cell in column.cells])
        if not _is_spreadsheets(numbers):
            return _checked(numbers, column), [_ELAPSED] if numbers.min() < _A_YEAR else []
        dates = [
            datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400)) for days in numbers.tolist()
        ]
    else:
        order = order or _date_order(column)
        dates = [_date(column, index, order) for index in range(len(column.cells))]
    is_assumed = zone is None and any(date.tzinfo is None for date in dates)
    notes = ["The trace's times have no offset, and are read as UTC. If they are local, give --trace-zone."]
    return _checked(_placed(dates, zone or UTC), column), notes if is_assumed else []


def _is_unix(cell: str) -> bool:
    return bool(_UNIX.fullmatch(cell)) and not _COMPACT.fullmatch(cell)


def _unix_seconds(cell: str) -> float:
    """From milli-, micro- or nanoseconds too, which would be thousands of years away as seconds."""
    is_grouped = len(re.findall(r"[,.\s]", cell)) > 1
    number = float(re.sub(r"\D", "", cell) if is_grouped else cell.replace(",", "."))
    return number / (1 if number < 1e11 else 1e3 if number < 1e14 else 1e6 if number < 1e17 else 1e9)


def _is_spreadsheets(numbers: NDArray[np.float64]) -> bool:
    low, high = _SPREADSHEET_DAYS
    steps = np.diff(np.unique(numbers))
    return bool(len(steps) and low <= numbers.min() and numbers.max() <= high and np.median(steps) < 0.5)


def _checked(times: NDArray[np.float64], column: Column) -> NDArray[np.float64]:
    for index in np.flatnonzero((times < 0) | (times > _LATEST))[:1]:
        raise column.fault(int(index), "is not a time between 1970 and 2200")
    for index in np.flatnonzero(np.abs(times - np.median(times)) > 10 * _A_YEAR)[:1]:
        raise column.fault(int(index), "is over ten years from the other times. Mend or remove the row")
    return np.round(times, 3)


def _fields(cell: str) -> dict[str, str] | None:
    for form in _FORMS if len(cell) <= 100 else ():
        if match := form.fullmatch(cell):
            return match.groupdict("")
    return None


def _date_order(column: Column) -> str:
    doubtful = None
    for index, cell in enumerate(column.cells):
        if cell[:4].isdecimal():
            continue
        if match := _FORMS[2].fullmatch(cell):
            first, second = int(match["first"]), int(match["next"])
            if max(first, second) > 12:
                return "dmy" if first > 12 else "mdy"
            if first != second and doubtful is None:
                doubtful = index
    if doubtful is not None:
        raise column.fault(doubtful, "could have the day or the month first. Give --date-order dmy or mdy")
    return "dmy"


def _date(column: Column, index: int, order: str) -> datetime:
    cell = column.cells[index]
    if cell[4:5] == "-":
        with suppress(ValueError):  # the usual form, many times faster
            return datetime.fromisoformat(cell)
    try:
        if _COMPACT.fullmatch(cell):
            return datetime.fromisoformat(f"{cell[:8]}T{cell[8:].removeprefix('T')}")
        if _UNIX.fullmatch(cell):
            return datetime.fromtimestamp(_unix_seconds(cell), UTC)
        if fields := _fields(cell):
            return _assembled(fields, order)
    except (ValueError, OverflowError, OSError) as error:
        raise column.fault(index, f"is not a time: {error}") from None
    raise column.fault(index, _NOT_A_TIME)


def _assembled(fields: dict[str, str], order: str) -> datetime:
    if "first" in fields:
        day, month = (fields["first"], fields["next"])[:: 1 if order == "dmy" else -1]
    else:
        day, month = fields["day"], fields["month"]
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    if year < 100:
        year += 2000 if year < 70 else 1900
    if half := fields["half"]:
        hour = hour % 12 + 12 * (half[0] in "pP")
    zone = UTC if fields["utc"] else None
    if offset := fields["offset"].replace(":", ""):
        size = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:] or 0))
        zone = timezone(-size if offset[0] == "-" else size)
    number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
    seconds = timedelta(seconds=float(fields["second"].replace(",", ".") or 0))
    return datetime(year, number, int(day), hour, int(fields["minute"] or 0), tzinfo=zone) + seconds


def _placed(dates: list[datetime], zone: tzinfo) -> NDArray[np.float64]:
    """A time that the clocks repeat is the later one when it comes second, in the file's own direction."""
    is_backwards = dates[0].replace(tzinfo=None) > dates[-1].replace(tzinfo=None)
    times, previous = [], -np.inf
    for date in reversed(dates) if is_backwards else dates:
        time = (date if date.tzinfo else date.replace(tzinfo=zone)).timestamp()
        if time <= previous and date.tzinfo is None:
            time = max(time, date.replace(tzinfo=zone, fold=1).timestamp())
        times.append(previous := time)
    return np.array(times[::-1] if is_backwards else times)
