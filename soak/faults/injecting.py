"""Running the schedule against the rig."""

import asyncio
import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from soak.faults.strike import Campaign, Episode, Missed, Strike
from soak.faults.table import FAULTS
from soak.rig import Rig
from soak.rig.chart import DEPLOYMENTS
from soak.schedule import Planned, Schedule
from trimtab.sandbox.admin import Manifest

_MARGIN = 1.05
_OVERTIME = 1.1
"""A run that is short of faults may take this much longer."""
_FIRST_GUESS = 0.75
"""Of the share of planned faults that take effect."""


async def inject(
    rig: Rig,
    episodes: list[Episode],
    seed: int,
    seconds: float,
    count: int,
    only: Collection[str] = (),
    recreatable: Sequence[Manifest] = (),
) -> None:
    """Aims at `count` faults that take effect in about `seconds`, and returns after a calm.

    A fault is in `episodes` from its start, and is taken out at its end if nothing met it.
    """
    campaign = Campaign(rig, episodes, recreatable)
    odds = {kind: fault.odds for kind, fault in FAULTS.items() if not only or kind in only}
    schedule = Schedule(odds, seed, rig.lease_seconds, len(DEPLOYMENTS))
    started, bursts, tried = time.monotonic(), 0, 0
    round_seconds, effective = schedule.burst_seconds + schedule.calm_seconds, _FIRST_GUESS
    while (spent := time.monotonic() - started) < seconds * _OVERTIME:
        if len(episodes) >= count and seconds - spent < round_seconds / 2:
            return
        # Whole rounds only, so that the last burst need not make up for one that never comes.
        rounds = max(1, math.floor((seconds - spent) / round_seconds * schedule.crowded_share()))
        wanted = (count * _MARGIN - len(episodes)) / rounds / effective
        burst = schedule.next_burst(max(1, math.ceil(wanted)))
        async with asyncio.TaskGroup() as strikes:
            for planned in burst:
                strikes.create_task(run_fault(campaign, planned))
        await asyncio.sleep(schedule.calm_seconds)
        bursts, tried = bursts + 1, tried + len(burst)
        round_seconds, effective = (time.monotonic() - started) / bursts, max(0.25, len(episodes) / tried)


async def run_fault(campaign: Campaign, planned: Planned) -> None:
    await asyncio.sleep(planned.at)
    strike = Strike(campaign, planned)
    try:
        with suppress(Missed):
            await FAULTS[planned.kind].run(strike)
    finally:
        strike.end()
