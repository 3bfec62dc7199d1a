"""What the roles of one process share."""

import platform
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Protocol

from prometheus_client import CollectorRegistry, Gauge

from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.lease import Lease
from trimtab_core.kube.writer import Writer
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.reloading import Reloader
from trimtab_core.runner import RunnerMetrics
from trimtab_core.serving import Handler
from trimtab_core.serving.exposition import Exposition
from trimtab_core.tasks import background


class Role(Protocol):
    def unready_reason(self) -> str | None: ...

    async def run(self) -> None:
        """Work until cancelled."""


@dataclass(frozen=True, slots=True)
class Election:
    namespace: str
    identity: str
    lease_seconds: int


class Runtime:
    def __init__(
        self, kube: KubeClient, clock: Clock, registry: CollectorRegistry, election: Election
    ) -> None:
        self.kube = kube
        self.clock = clock
        self.registry = registry
        self.election = election
        self.discovery = Discovery(kube, clock)
        self.prometheus_metrics = PrometheusMetrics(registry)
        self.exposition = Exposition(registry)
        self.routes: dict[str, Handler] = {"/metrics": self.exposition.handle}
        """What roles serve on the plain HTTP port, beside the probes."""
        self.reloader = Reloader(clock, registry)
        self.runner_metrics = RunnerMetrics(registry)
        self.leader_gauge = Gauge(
            "trimtab_leader", "1 while this process holds the role's Lease.", ["role"], registry=registry
        )
        build = {"version": version("trimtab"), "python_version": platform.python_version()}
        Gauge("trimtab_build_info", "What is running.", list(build), registry=registry).labels(**build).set(1)


class Leadership:
    """A role's Lease, and the means of writing that depend on it."""

    def __init__(self, runtime: Runtime, role: str) -> None:
        election = runtime.election
        self._lease = Lease(
            runtime.kube,
            election.namespace,
            f"trimtab-{role}",
            identity=election.identity,
            seconds=election.lease_seconds,
            clock=runtime.clock,
        )
        self.writer = Writer(runtime.kube.lane(), self._lease.is_held)
        self.events = EventRecorder(self.writer, runtime.clock)
        runtime.leader_gauge.labels(role).set_function(self._lease.is_held)

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async with background(self.events.run()):
            await self._lease.run(lead)
