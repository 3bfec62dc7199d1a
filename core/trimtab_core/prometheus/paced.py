"""A lane to Prometheus for long range queries, which then hold up nothing else."""

import asyncio

import msgspec

from trimtab_core.budget import Budget
from trimtab_core.prometheus.answers import Answer
from trimtab_core.prometheus.client import PrometheusClient


class PacedClient(PrometheusClient):
    """It has another client's connections, but its own slots, and fails over on its own."""

    def __init__(self, client: PrometheusClient, budget: Budget, slots: int) -> None:
        vars(self).update(vars(client))
        self._servers = list(client._servers)
        self._slots = asyncio.Semaphore(slots)
        self._budget = budget

    async def undecoded_range(self, query: str, start: float, end: float, step: float) -> Answer[msgspec.Raw]:
        await self._budget.take()
        return await super().undecoded_range(query, start, end, step)
