"""The stages of a soak: a healthy start, the faults, a closing stretch of pod churn, and a quiet end."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

from soak import scenario
from soak.director import Director
from soak.faults import inject
from soak.observing.faults import breakdowns
from soak.observing.leftovers import leftovers
from soak.observing.memory import sample_memory
from soak.observing.observer import Observer
from soak.record import Finding, Margins, Record
from soak.rig import Rig, open_rig
from trimtab.sandbox.waiting import until
from trimtab_core.errors import TrimtabError
from trimtab_core.tasks import background

_START_SECONDS = 180
_STEADY_REQUESTS = 10
_TIDY_SECONDS = 200
"""A taint stays for 2 minutes on a node whose machine may have been told to end."""


class Soak:
    def __init__(self, rig: Rig, record: Record, seed: int) -> None:
        self.rig = rig
        self.observer = Observer(rig, record)
        self.director = Director(rig.sandbox, record, seed)
        self._record = record
        self._seed = seed

    def record(self) -> Record:
        self.observer.catch_up()
        return self._record

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        async with background(self.director.make_waves(), self.director.churn_slowly()):
            yield

    async def inject(self, seconds: float, count: int, only: Collection[str] = ()) -> None:
        episodes = self.observer.episodes
        await inject(self.rig, episodes, self._seed, seconds, count, only, scenario.recreatable())

    async def churn(self, seconds: float) -> None:
        """No member is killed meanwhile, so a leak has nothing to hide behind."""
        async with background(self.director.churn_quickly(), sample_memory(self.rig, self._record)):
            await asyncio.sleep(seconds)

    async def quieten(self) -> None:
        for workload in scenario.WORKLOADS:
            await self.director.set_load(workload, workload.least)

    async def finish(self, patience: float = _TIDY_SECONDS) -> None:
        """Waits until nothing is left lying about, and notes what still is."""
        found: list[str] = []

        async def is_tidy() -> bool:
            await asyncio.sleep(0.4)
            found[:] = await leftovers(self.rig.sandbox, scenario.MIN_SIZES)
            return not found

        with suppress(TrimtabError):
            await until("a tidy cluster", is_tidy, seconds=patience)
        self._record.leftovers = [Finding(time.time(), "invariant 4", evidence) for evidence in found]
        self._record.breakdowns = list(breakdowns(self.rig.members, time.time()))


@asynccontextmanager
async def open_soak(seed: int, margins: Margins, lease_seconds: int = 15) -> AsyncIterator[Soak]:
    """It is observed from the first, and yields once every role gives normal service."""
    record = Record(
        margins,
        workloads={workload.name: workload for workload in scenario.WORKLOADS},
        sized={scenario.CACHE.name: scenario.CACHE},
        budgets=scenario.BUDGETS,
        max_sizes=scenario.MAX_SIZES,
    )
    async with open_rig(scenario.SETTINGS, lease_seconds, scenario.PERIOD_SECONDS, scenario.past()) as rig:
        soak = Soak(rig, record, seed)
        scenario.add_groups(rig.sandbox)
        async with background(*soak.observer.watches()):
            await scenario.set_up(rig.sandbox)
            await soak.quieten()
            await rig.start()
            async with background(*soak.observer.probes()):
                await until("normal service", lambda: _is_served(soak.record()), seconds=_START_SECONDS)
                yield soak


def _is_served(record: Record) -> bool:
    """Several times running, since the aggregator may waver over an API that has just been registered."""
    roles = {role for roles in record.roles.values() for role in roles}
    passed = {probe.role for probe in record.probes if not probe.failure}
    requests = [probe for probe in record.probes if probe.role == "adapter"][-_STEADY_REQUESTS:]
    return roles <= passed and sum(not probe.failure for probe in requests) == _STEADY_REQUESTS
