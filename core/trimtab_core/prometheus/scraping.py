"""When a Prometheus was at work, going by `up`, which it writes at every scrape."""

import asyncio
import math
from array import array
from itertools import groupby, pairwise
from typing import NamedTuple

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher, any_of
from trimtab_core.prometheus.ranges import Grid, Progress, Series, read_range
from trimtab_core.prometheus.rewriting import raw_selectors

LOOKBACK_SECONDS = 300
"""For this long after a sample, Prometheus still gives it as the present value."""
_STEP = 60
_LEAD_SECONDS = 6 * LOOKBACK_SECONDS  # enough to see the rhythm of the slowest scrapes
_WINDOW_SECONDS = 66  # a minute, and a scrape's jitter
# timestamp(up) would be more exact, but Prometheus 2.34 takes some eighty times as long over it.
_ACTIVITY = f"count(count_over_time(up[{_WINDOW_SECONDS}s])) or 0 * count(up)"
_POINTS_A_PIECE = 1440
_REMEMBER_TARGETS_SECONDS = 86_400
_MAX_INSTANCES = 2000


class Stretch(NamedTuple):
    """In which scraping surely went on. An end that was not seen is infinite."""

    start: float
    end: float


class ScrapeRecord:
    """The query reads every target, so keep one record for each server: it asks only for what it lacks."""

    def __init__(self, client: PrometheusClient) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._start = 0.0
        self._activity = array("d")
        """For each minute from the start, how many targets were scraped. 0 within the lookback, then NaN."""
        self._longest = 0
        self._stretches: list[Stretch] = []

    async def stretches(self, start: float, end: float, progress: Progress | None = None) -> list[Stretch]:
        """Those that reach into this time, or end shortly before it. None, for a server with no `up`."""
        wanted = Grid.within(start - _LEAD_SECONDS, end, _STEP)
        if not self._covers(wanted):
            async with self._lock:
                if not self._covers(wanted):
                    await self._extend(wanted, progress)
        return [each for each in self._stretches if each.end >= wanted.start and each.start <= end]

    @property
    def _known(self) -> Grid:
        return Grid(self._start, _STEP, len(self._activity))

    def _covers(self, wanted: Grid) -> bool:
        known = self._known
        return known.start <= wanted.start and wanted.time(wanted.size) <= known.time(known.size)

    async def _extend(self, wanted: Grid, progress: Progress | None) -> None:
        start, activity, last = self._start, self._activity, wanted.time(wanted.size - 1)
        if not activity or wanted.start > self._known.time(len(activity)):
            start, activity = wanted.start, array("d")
        if wanted.start < start:
            start, activity = wanted.start, await self._read(wanted.start, start - _STEP, progress) + activity
        if last >= start + len(activity) * _STEP:
            # The latest minutes are read again, since samples that are sent on to a store arrive late.
            activity = activity[: -LOOKBACK_SECONDS // _STEP]
            activity += await self._read(start + len(activity) * _STEP, last, progress)
        self._longest = max(self._longest, wanted.size)
        spare = min(max(0, len(activity) - 2 * self._longest), round((wanted.start - start) / _STEP))
        self._start, self._activity = start + spare * _STEP, activity[spare:]
        self._stretches = find_stretches(self._known, self._activity)

    async def _read(self, start: float, end: float, progress: Progress | None) -> "array[float]":
        grid, series = await read_range(
            self._client,
            _ACTIVITY,
            start,
            end,
            _STEP,
            max_points=_POINTS_A_PIECE,
            progress=progress,
        )
        return (series[0] if series else Series.blank({}, grid.size)).values


async def failed_scrapes(client: PrometheusClient, query: str, grid: Grid) -> bytearray:
    """1 for each time at which a target that has given the query's series could not be scraped."""
    try:
        selectors = raw_selectors(query)
    except ValueError:
        selectors = []
    targets: set[tuple[str, str]] = set()
    for selector in selectors:
        since = grid.start - _REMEMBER_TARGETS_SECONDS
        answer = await client.series(
            selector.text, since, lambda s: (s.get("job", ""), s.get("instance", ""))
        )
        if answer.problem:
            raise TrimtabError(answer.problem)
        targets.update(filter(all, answer.items))
    if not targets:
        return bytearray(grid.size)
    jobs, instances = (sorted(set(values)) for values in zip(*targets, strict=True))
    matchers = [Matcher("job", "=~", any_of(jobs))]
    if len(instances) <= _MAX_INSTANCES:
        matchers.append(Matcher("instance", "=~", any_of(instances)))
    failing = f"count(up{{{','.join(map(str, matchers))}}} == 0)"
    _, series = await read_range(client, failing, grid.start, grid.time(grid.size - 1), grid.step)
    return series[0].present if series else bytearray(grid.size)


def find_stretches(grid: Grid, activity: "array[float]") -> list[Stretch]:
    """A silent minute is a break, unless the server scrapes so seldom that such minutes keep coming."""
    recent = activity[-_POINTS_A_PIECE:]
    pauses = sum(before > 0 and after == 0 for before, after in pairwise(recent))
    is_slow = pauses >= max(3, len(recent) / 12)
    least, reach = (0, LOOKBACK_SECONDS) if is_slow else (1, _WINDOW_SECONDS)
    stretches, first = [], 0
    for is_scraping, minutes in groupby(count >= least for count in activity):
        stop = first + len(list(minutes))
        if is_scraping:
            start = grid.time(first) if first else -math.inf
            stretches.append(Stretch(start, grid.time(stop - 1) - reach if stop < grid.size else math.inf))
        first = stop
    return stretches
