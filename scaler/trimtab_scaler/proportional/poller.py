"""The loop of `trimtab proportional`: read the ConfigMap, count the nodes, and scale the targets.

Only nodes are watched. cluster-proportional-autoscaler's RBAC allows no watch of the rest, so it is polled.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import ConfigMap, MetadataOnly
from trimtab_core.kube.resources import CONFIG_MAPS, NODES
from trimtab_core.kube.scale import Scales
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_core.runner import Runner, RunnerMetrics
from trimtab_core.selectors import Selector
from trimtab_core.tasks import background
from trimtab_scaler.proportional.config_map import parse_parameters
from trimtab_scaler.proportional.counting import CountedNode, measure
from trimtab_scaler.proportional.modes import describe, replicas_for
from trimtab_scaler.resources.sources import Ladder, Linear

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Target:
    api_version: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


@dataclass(frozen=True, slots=True)
class PollOptions:
    namespace: str
    config_map: str
    default_data: Mapping[str, str] | None
    """What to create the ConfigMap with, whenever it is absent."""
    targets: tuple[Target, ...]
    node_selector: Selector
    period_seconds: float
    max_failures: int
    """The failed polls in a row that end `run`. 0 means no limit."""


class Poller:
    def __init__(self, kube: KubeClient, clock: Clock, metrics: RunnerMetrics, options: PollOptions) -> None:
        self.fault: str | None = None
        """Why the last poll failed."""
        self._kube = kube
        self._options = options
        self._nodes = WatchCache(kube, NODES, CountedNode, clock=clock)
        # Each scale is read afresh, so no workload is ever watched.
        self._scales = Scales(kube, Discovery(kube, clock), LazyCaches(kube, clock, MetadataOnly))
        # There is no Lease. Nothing is remembered, so two copies agree.
        self._writer = Writer(kube, is_leading=lambda: True)
        self._runner: Runner[str] = Runner("proportional", self._reconcile, clock=clock, metrics=metrics)
        self._failures = 0
        self._gave_up = asyncio.Event()

    async def run(self) -> None:
        """Until cancelled, or until too many polls have failed."""
        async with background(self._nodes.run(), self._runner.run([self._options.config_map])):
            await self._gave_up.wait()
        raise TrimtabError(f"stopping at --max-sync-failures={self._failures}. The last poll: {self.fault}")

    async def _reconcile(self, _config_map: str) -> float:
        # A failure is not left to the runner's back-off, since the limit on failures counts whole periods.
        try:
            await self._poll()
        except Exception as error:
            self.fault, self._failures = str(error) or repr(error), self._failures + 1
            log.warning("poll failed", error=self.fault, exc_info=not isinstance(error, TrimtabError))
            if self._failures == self._options.max_failures:
                self._gave_up.set()
        else:
            if self.fault:
                log.info("polls work again")
            self.fault, self._failures = None, 0
        return self._options.period_seconds

    async def _poll(self) -> None:
        parameters = await self._read_parameters()
        await self._nodes.wait_tried()
        self._nodes.require_current()
        size = measure(self._nodes.values(), self._options.node_selector)
        replicas = replicas_for(parameters, size)
        rule, counted = describe(parameters, size)
        faults = []
        for target in self._options.targets:
            try:
                await self._scale(target, replicas, f"{counted}; {rule}")
            except TrimtabError as error:
                faults.append(f"cannot scale {target}: {error}")
        if faults:
            raise TrimtabError("; ".join(faults))

    async def _scale(self, target: Target, replicas: int, reason: str) -> None:
        scale = await self._scales.read(self._options.namespace, target.api_version, target.kind, target.name)
        if scale.replicas != replicas:
            await self._scales.write(self._writer, Mode.ACTIVE, scale, replicas)
            log.info("scaled", target=str(target), before=scale.replicas, after=replicas, reason=reason)

    async def _read_parameters(self) -> Linear | Ladder:
        options = self._options
        try:
            return parse_parameters(await self._read_data())
        except TrimtabError as error:
            raise TrimtabError(f"ConfigMap {options.namespace}/{options.config_map}: {error}") from None

    async def _read_data(self) -> Mapping[str, str]:
        path = CONFIG_MAPS.path(self._options.namespace, self._options.config_map)
        try:
            return (await self._kube.get(path, ConfigMap)).data
        except KubeError as error:
            if error.code != 404:
                raise
        await self._create_config_map()
        return (await self._kube.get(path, ConfigMap)).data

    async def _create_config_map(self) -> None:
        options = self._options
        if options.default_data is None:
            raise TrimtabError("not found. Create it, or pass --default-params")
        try:
            parse_parameters(options.default_data)
        except TrimtabError as error:
            # The ConfigMap is never updated, so a mistake in it would outlive the flag's correction.
            raise TrimtabError(f"not found, and --default-params cannot make it: {error}") from None
        body = {"metadata": {"name": options.config_map}, "data": options.default_data}
        try:
            await self._writer.change(Mode.ACTIVE, Request("POST", CONFIG_MAPS.path(options.namespace), body))
        except KubeError as error:
            if error.code != 409:  # someone else was quicker
                raise
        else:
            log.info("created the ConfigMap", namespace=options.namespace, name=options.config_map)
