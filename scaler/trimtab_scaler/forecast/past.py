"""One server's history, as the learners share it."""

import asyncio
from array import array

from trimtab_core.budget import Budget
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_scaler.forecast.advice import STEP_SECONDS
from trimtab_scaler.forecast.history import Archive, read_demand
from trimtab_scaler.forecast.turns import Turns
from trimtab_scaler.replicas.demand import Demand

_LOADS = 2
_CATCH_UPS = 2


class Past:
    """Whole histories and missed minutes take turns at the budget, so that neither starves the other."""

    def __init__(self, client: PrometheusClient, budget: Budget) -> None:
        # One more slot is for the record of scrapes.
        self._archive = Archive(client.lane(_LOADS + _CATCH_UPS + 1, budget))
        self.loads = Turns(_LOADS)
        self.catch_ups = asyncio.Semaphore(_CATCH_UPS)

    async def read(self, demand: Demand, start: int, end: int) -> "array[float]":
        return await read_demand(self._archive, demand, start, end, STEP_SECONDS)

    async def was_scraping(self, time: float) -> bool:
        """One query answers for every workload."""
        stretches = await self._archive.scrapes.stretches(time, time)
        return any(stretch.start <= time <= stretch.end for stretch in stretches)
