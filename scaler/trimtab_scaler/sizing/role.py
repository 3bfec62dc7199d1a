"""The sizing role: a pass for each Sizer, while this process leads."""

import asyncio
from dataclasses import dataclass

from trimtab_core.kube.objects import Key
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.runtime import Leadership, Runtime
from trimtab_core.serving import background
from trimtab_scaler.resources.sizer import SizerStatus
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.observer import Caches


@dataclass(frozen=True, slots=True)
class SizingOptions:
    period_seconds: float
    refresh_seconds: float
    history_budget: float


class SizingRole:
    def __init__(self, runtime: Runtime, prometheus: PrometheusClient, options: SizingOptions) -> None:
        self.caches = Caches(runtime.kube, runtime.clock)
        self._leadership = Leadership(runtime, "sizing")
        self._prometheus = prometheus
        self._options = options
        self._latest: dict[Key, tuple[Stored, SizerStatus]] = {}

    def latest(self) -> list[tuple[Stored, SizerStatus]]:
        """Each Sizer's last decision. A standby has none."""
        return list(self._latest.values())

    def unready_reason(self) -> str | None:
        return self.caches.unready_reason()

    async def run(self) -> None:
        async with background(self.caches.run()):
            await self.caches.wait_listed()
            await self._leadership.run(self._lead)

    async def _lead(self) -> None:
        await asyncio.Future()
