"""The service's side of the planner: it watches the cluster, and sends on what has changed."""

import asyncio
import pickle
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import Key, KubeObject, key_of
from trimtab_core.worker import Worker
from trimtab_scaler.nodes.kinds import KINDS
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.planner import Planner
from trimtab_scaler.nodes.state import Group, Plan, Policy

_CHUNK = 1000


class Mirror:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self.caches: list[WatchCache[Any]] = [
            WatchCache(kube, k.resource, k.shape, clock=clock) for k in KINDS
        ]
        self.nodes: WatchCache[Node] = self.caches[0]
        self.pods: WatchCache[PlacedPod] = self.caches[1]
        self._clock = clock
        self._worker = Worker(Planner)
        self._changed: list[set[Key]] = [set() for _ in KINDS]
        self._memory_sent: bytes | None = None
        for number, cache in enumerate(self.caches):
            cache.subscribe(partial(self._note, number))

    @property
    def served(self) -> list[WatchCache[Any]]:
        """The caches, without those of optional kinds that the cluster does not have."""
        return [
            cache
            for kind, cache in zip(KINDS, self.caches, strict=True)
            if not (kind.is_optional and cache.error and cache.error.code == 404)
        ]

    async def wait_listed(self) -> None:
        for kind, cache in zip(KINDS, self.caches, strict=True):
            await (cache.wait_tried() if kind.is_optional else cache.wait_listed())

    async def plan(self, groups: Sequence[Group], policy: Policy, memory_used: bytes | None) -> Plan:
        await self._catch_up()
        if memory_used is not self._memory_sent:
            await self._worker.call(Planner.measure, memory_used)
            self._memory_sent = memory_used
        sent = []
        for group in groups:
            sent.append(pickle.dumps(group))
            await asyncio.sleep(0)
        plan, pickled = await self._worker.call(
            Planner.plan, sent, policy, self._clock.now(), uuid.uuid4().hex
        )
        plans = {}
        for name, each in pickled.items():
            plans[name] = pickle.loads(each)
            await asyncio.sleep(0)
        return replace(plan, groups=plans)

    async def _catch_up(self) -> None:
        if not self._worker.is_running:
            await self._worker.call(Planner.warm_up)
            self._changed = [set(map(key_of, cache.values())) for cache in self.caches]
            self._memory_sent = None
        # Pods follow nodes. Were they the older, a node could look empty that is not.
        for number, cache in enumerate(self.caches):
            keys, self._changed[number] = list(self._changed[number]), set()
            for start in range(0, len(keys), _CHUNK):
                items = {key: cache.get(*key) for key in keys[start : start + _CHUNK]}
                changed = msgspec.msgpack.encode([item for item in items.values() if item is not None])
                await self._worker.call(
                    Planner.update, number, changed, [k for k, v in items.items() if v is None]
                )

    async def stop(self) -> None:
        await self._worker.stop()

    def _note(self, number: int, old: KubeObject | None, new: KubeObject | None) -> None:
        if self._worker.is_running and (item := new or old):
            self._changed[number].add(key_of(item))
