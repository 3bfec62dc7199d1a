"""When a Prometheus was at work, going by `up`, which it writes at every scrape."""

import asyncio
import math
from array import array
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher, any_of
from trimtab_core.prometheus.ranges import Grid, Progress, Series, read_range
from trimtab_core.prometheus.rewriting import raw_selectors

LOOKBACK_SECONDS = 300
"""For this long after a sample, Prometheus still gives it as the present value."""
_STEP = 60
_LEAD_SECONDS = 3 * LOOKBACK_SECONDS  # enough to see the rhythm of the slowest scrapes
_JITTER = 1.1
_POINTS_A_PIECE = 1440
_REMEMBER_TARGETS_SECONDS = 86_400
_MAX_INSTANCES = 2000


class Stretch(NamedTuple):
    """Of scraping without a break. An end that was not seen is infinite."""

    start: float
    end: float


class ScrapeRecord:
    """The query reads every target, so keep one record for each server: it asks only for what it lacks."""

    def __init__(self, client: PrometheusClient) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._start = 0.0
        self._newest = array("d")
        """For each minute from the start, the time of the last scrape."""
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
        return Grid(self._start, _STEP, len(self._newest))

    def _covers(self, wanted: Grid) -> bool:
        known = self._known
        return known.start <= wanted.start and wanted.time(wanted.size) <= known.time(known.size)

    async def _extend(self, wanted: Grid, progress: Progress | None) -> None:
        start, newest, last = self._start, self._newest, wanted.time(wanted.size - 1)
        if not newest or wanted.start > self._known.time(len(newest)):
            start, newest = wanted.start, array("d")
        if wanted.start < start:
            start, newest = wanted.start, await self._read(wanted.start, start - _STEP, progress) + newest
        if last >= start + len(newest) * _STEP:
            # The latest minutes are read again, since samples that are sent on to a store arrive late.
            newest = newest[: -LOOKBACK_SECONDS // _STEP]
            newest += await self._read(start + len(newest) * _STEP, last, progress)
        self._longest = max(self._longest, wanted.size)
        spare = min(max(0, len(newest) - 2 * self._longest), round((wanted.start - start) / _STEP))
        self._start, self._newest = start + spare * _STEP, newest[spare:]
        self._stretches = find_stretches(self._known, self._newest)

    async def _read(self, start: float, end: float, progress: Progress | None) -> "array[float]":
        grid, series = await read_range(
            self._client,
            "max(timestamp(up))",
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


def find_stretches(grid: Grid, newest: "array[float]") -> list[Stretch]:
    """A silence of over a minute is a break, unless that is the server's rhythm."""
    sampled = newest[-1440:]
    rhythm = median_low([later - scrape for scrape, later in pairwise(sampled) if later > scrape] or [0])
    patience = max(_STEP, rhythm) * _JITTER
    stretches: list[Stretch] = []
    start: float | None = None
    time, last = grid.start, math.nan
    for scrape in newest:
        if time - scrape <= patience:
            if start is None:
                start = scrape if time > grid.start else -math.inf
            last = scrape
        elif start is not None:
            stretches.append(Stretch(start, last if math.isnan(scrape) else scrape))
            start = None
        time += grid.step
    return stretches if start is None else [*stretches, Stretch(start, math.inf)]
