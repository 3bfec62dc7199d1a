"""The one range splitter: a long range query, asked in pieces that Prometheus and the event loop can bear."""

import asyncio
import math
import re
from array import array
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

import msgspec

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.answers import Labels
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.replies import read_range_numbers, unusable

MAX_POINTS = 11_000
"""Prometheus refuses more for one series."""
_MIN_POINTS = 16
_MAX_TIMEOUTS = 4  # each is a long wait, and a server that hangs is no better for a smaller question
_PIECE_BYTES = 1 << 20  # a reply is scanned whole before its series are decoded one by one
_POINT_BYTES = 32
POINTS_A_TURN = 2000
"""Of the event loop: about a millisecond's work."""

# In the words of Prometheus, VictoriaMetrics, Mimir, Thanos and our own client.
_TOO_BIG = re.compile(
    r"too many (samples|points)|maximum resolution|maxSamplesPer|err-mimir-max-|exceeded \w+ limit"
    r"|time range exceeds the limit|answer is over"
)
_TOO_SLOW = re.compile(r"timed out|timeout|deadline exceeded|gave no answer|answered 504")

Progress = Callable[[float], None]
"""Is told the share that is done, from 0 to 1."""


class Grid(NamedTuple):
    """Times that are whole multiples of the step, so that any two readings agree and a query cache helps."""

    start: float
    step: float
    size: int

    @classmethod
    def within(cls, start: float, end: float, step: float) -> "Grid":
        """Both ends count."""
        if not step >= 0.001:
            raise TrimtabError("the step of a range query must be a millisecond or more")
        first, last = math.ceil(round(start / step, 4)), math.floor(round(end / step, 4))
        return cls(first * step, step, max(0, last - first + 1))

    def time(self, index: int) -> float:
        return self.start + index * self.step

    def before(self, time: float) -> int:
        """How many of the times are earlier."""
        return math.ceil(min(max((time - self.start) / self.step, 0), self.size))


class Series(NamedTuple):
    labels: Labels
    values: "array[float]"
    """One for each time of the grid, and NaN where there was none."""
    present: bytearray
    """1 where Prometheus gave a value, even a NaN."""

    @classmethod
    def blank(cls, labels: Labels, size: int) -> "Series":
        return cls(labels, array("d", [math.nan]) * size, bytearray(size))


class Range(NamedTuple):
    grid: Grid
    series: list[Series]


async def read_range(
    client: PrometheusClient,
    query: str,
    start: float,
    end: float,
    step: float,
    *,
    expected_series: int = 1,
    max_points: int = MAX_POINTS,
    progress: Progress | None = None,
) -> Range:
    """All of it, or a TrimtabError: a piece that is partial or has failed is never passed off as data."""
    grid = Grid.within(start, end, step)
    whole: dict[frozenset[tuple[str, str]], Series] = {}
    done = 0
    async for piece in read_pieces(
        client, query, grid, expected_series=expected_series, max_points=max_points
    ):
        place = slice(done, done + piece.grid.size)
        for number, (labels, values, present) in enumerate(piece.series, 1):
            key = frozenset(labels.items())
            if key not in whole:
                whole[key] = Series.blank(labels, grid.size)
            whole[key].values[place], whole[key].present[place] = values, present
            if number % 50 == 0:
                await asyncio.sleep(0)
        done = place.stop
        if progress:
            progress(done / grid.size)
    return Range(grid, list(whole.values()))


async def read_pieces(
    client: PrometheusClient,
    query: str,
    grid: Grid,
    *,
    expected_series: int = 1,
    max_points: int = MAX_POINTS,
) -> AsyncIterator[Range]:
    """Oldest first, for a caller that cannot hold everything. Pieces are sized for `expected_series`, or for
    the last reply if that was larger. Lower `max_points` for a query that reads far more than it gives."""
    most, timeouts, done = min(max_points, MAX_POINTS), 0, 0
    expected_bytes = _POINT_BYTES * max(1, expected_series)
    bytes_a_step = 16 * expected_bytes  # a small first piece, in case there are many more series
    while done < grid.size:
        size = min(most, grid.size - done, max(_MIN_POINTS, _PIECE_BYTES // bytes_a_step))
        piece = Grid(grid.time(done), grid.step, size)
        answer = await client.undecoded_range(query, piece.start, piece.time(size - 1), piece.step)
        if answer.problem:
            is_slow = _TOO_SLOW.search(answer.problem) is not None
            timeouts += is_slow
            if (
                size <= _MIN_POINTS
                or timeouts > _MAX_TIMEOUTS
                or not (is_slow or _TOO_BIG.search(answer.problem))
            ):
                raise TrimtabError(answer.problem)
            most = max(_MIN_POINTS, size // 2)
            continue
        bytes_a_step = max(expected_bytes, sum(map(len, answer.items)) // size)
        series = []
        for number, undecoded in enumerate(answer.items):
            if number % max(1, POINTS_A_TURN // size) == 0:
                await asyncio.sleep(0)
            try:
                series.append(await _decode(undecoded, piece))
            except (msgspec.DecodeError, ValueError) as error:
                raise TrimtabError(unusable(error).problem) from None
        await asyncio.sleep(0)
        yield Range(piece, series)
        done += size


async def _decode(undecoded: msgspec.Raw, grid: Grid) -> Series:
    labels, numbers = read_range_numbers(undecoded)
    _, values, present = series = Series.blank(labels, grid.size)
    start, step, size = grid
    for first in range(0, len(numbers), 2 * POINTS_A_TURN):
        if first:
            await asyncio.sleep(0)
        turn = numbers[first : first + 2 * POINTS_A_TURN]
        times, given = turn[::2], turn[1::2]
        low, high = round((times[0] - start) / step), round((times[-1] - start) / step) + 1
        if 0 <= low < high <= size and high - low == len(given):  # no gap
            values[low:high], present[low:high] = array("d", given), b"\1" * len(given)
            continue
        for time, value in zip(times, given, strict=True):
            index = round((time - start) / step)
            if 0 <= index < size:  # a cache may answer for a wider range
                values[index], present[index] = value, 1
    return series
