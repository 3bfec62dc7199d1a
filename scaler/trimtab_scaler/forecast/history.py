"""A demand's past from Prometheus, with a gap wherever it cannot be believed."""

import asyncio
import math
from array import array
from collections.abc import Sequence
from contextlib import suppress

from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.ranges import POINTS_A_TURN, Grid, Progress, Series, read_range
from trimtab_core.prometheus.scraping import LOOKBACK_SECONDS, ScrapeRecord, Stretch, failed_scrapes
from trimtab_scaler.forecast.dips import blank_outages, sudden_dips
from trimtab_scaler.replicas.demand import Demand

_UNKNOWN, _SCRAPING, _DOWN = range(3)
"""Prometheus at one time. Data from a time with no `up`, as when it was pushed, stands on its own."""
_ROUND_SECONDS = 60


class Archive:
    """One server's past. Keep one for each server, so that its outages are looked up once for everyone."""

    def __init__(self, client: PrometheusClient) -> None:
        self.client = client
        self.scrapes = ScrapeRecord(client)


async def read_demand(
    archive: Archive,
    demand: Demand,
    start: float,
    end: float,
    step: float = 60,
    *,
    progress: Progress | None = None,
) -> "array[float]":
    """The total at each time of `Grid.within(start, end, step)`, which are the multiples of the step.

    It is NaN in gaps, and for as long around one as a rate reads low. Raises TrimtabError.
    """
    wanted = Grid.within(start, end, step)
    if not wanted.size:
        return array("d")
    lead = math.ceil(demand.window_seconds / step)  # to see a gap that ended just before
    first, report = wanted.time(-lead), progress or (lambda _: None)
    try:
        grid, series = await read_range(
            archive.client, demand.query, first, end, step, progress=lambda share: report(share / 2)
        )
    except TrimtabError as error:
        raise TrimtabError(f"{error} (query: {shorten(' '.join(demand.query.split()), 500)})") from None
    total, failed = await _sum(series, grid.size), bytearray(grid.size)
    dips = sudden_dips(total.values, grid, demand.window_seconds)
    try:
        stretches = await archive.scrapes.stretches(first, end, lambda share: report(0.5 + share / 2))
        if _may_be_made_up(total, demand):
            failed = await failed_scrapes(archive.client, demand.query, grid)
        elif dips:
            with suppress(TrimtabError):  # the history is of use without it
                failed = await failed_scrapes(archive.client, demand.query, grid)
    except TrimtabError as error:
        raise TrimtabError(f"cannot tell when Prometheus was scraping: {error}") from None
    blank_outages(total.values, dips, failed)
    report(1.0)
    return (await _without_gaps(total, step, _states(grid, stretches), failed, demand))[lead:]


async def _sum(series: Sequence[Series], size: int) -> Series:
    total, *others = series or [Series.blank({}, size)]
    for other in others:
        for index, value in enumerate(other.values):
            if other.present[index]:
                total.values[index] = value + (total.values[index] if total.present[index] else 0.0)
                total.present[index] = 1
        await asyncio.sleep(0)
    return total


def _may_be_made_up(total: Series, demand: Demand) -> bool:
    return (demand.when_empty is not None and 0 in total.present) or (
        demand.needs_witness and 0 in total.values
    )


def _states(grid: Grid, stretches: Sequence[Stretch]) -> bytearray:
    states = bytearray([_UNKNOWN]) * grid.size

    def mark(state: int, after: float, until: float) -> None:
        first, stop = grid.before(after + 0.001), grid.before(until + 0.001)
        states[first:stop] = bytes([state]) * (stop - first)

    for start, end in stretches:
        mark(_SCRAPING, start, end)
        mark(_DOWN, start - _ROUND_SECONDS, start + _ROUND_SECONDS - 1)  # not every target is in yet
        mark(_DOWN, end, end + 2 * _ROUND_SECONDS + LOOKBACK_SECONDS)  # the last samples linger
    return states


async def _without_gaps(
    total: Series, step: float, states: bytearray, failed: bytearray, demand: Demand
) -> "array[float]":
    """NaN for each reading that cannot be believed."""
    readings = array("d", [math.nan]) * len(states)
    window, believed_from = math.ceil(demand.window_seconds / step), 0
    when_empty = math.nan if demand.when_empty is None else demand.when_empty
    needs_witness = demand.needs_witness
    for index, (value, is_present, state) in enumerate(zip(total.values, total.present, states, strict=True)):
        if not index % POINTS_A_TURN:
            await asyncio.sleep(0)
        if not is_present or (needs_witness and not value):
            is_witnessed = state == _SCRAPING and not failed[index]
            value = math.nan if not is_witnessed else value if is_present else when_empty
        if state != _DOWN and math.isfinite(value):
            if index >= believed_from:
                readings[index] = value if value > 0 else 0.0
            continue
        if state != _DOWN and index > believed_from:  # a rate fades before its series is gone
            faded = max(believed_from, index - window)
            readings[faded:index] = array("d", [math.nan]) * (index - faded)
        believed_from = index + 1 + window
    return readings
