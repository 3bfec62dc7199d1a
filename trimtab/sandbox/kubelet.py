"""The kubelet's part, simulated for every node at once. No container runs."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry

from trimtab.sandbox.resizing import PENDING, SimulatedPod, refusal
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import STRATEGIC_MERGE, KubeClient, KubeError, Request
from trimtab_core.kube.objects import Key, Slim, find_condition, key_of
from trimtab_core.kube.pods import Pod, parse_amounts
from trimtab_core.kube.resources import NODES, PODS
from trimtab_core.runner import Runner, RunnerMetrics
from trimtab_core.times import format_time

_DEFERRED_RETRY_SECONDS = 1.0


class _NodeStatus(Slim, frozen=True):
    allocatable: dict[str, str] = {}


class _Node(Slim, frozen=True):
    status: _NodeStatus = _NodeStatus()


class Kubelet:
    def __init__(
        self,
        kube: KubeClient,
        pods: WatchCache[SimulatedPod],
        startup_seconds: Callable[[Pod], float],
        clock: Clock,
    ) -> None:
        self._kube = kube.lane()
        self._pods = pods
        self._startup_seconds = startup_seconds
        self._clock = clock
        self.leaves_alone: Callable[[Pod], bool] = lambda _: False
        """Picks the pods that something else really runs."""
        self._bound_at: dict[str, float] = {}
        self._allocating = asyncio.Lock()
        self._runner: Runner[Key] = Runner(
            "kubelet", self._sync, clock=clock, metrics=RunnerMetrics(CollectorRegistry())
        )
        pods.subscribe(self._pod_changed)

    async def run(self) -> None:
        await self._runner.run(map(key_of, self._pods.values()))

    async def add_node(
        self,
        name: str,
        allocatable: Mapping[str, str],
        labels: Mapping[str, str] | None = None,
        taints: Sequence[object] = (),
        provider_id: str = "",
    ) -> None:
        resources = {"pods": "110", **allocatable}
        node = {
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})},
            },
            "spec": {"providerID": provider_id, "taints": taints},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [self._true("Ready")]},
        }
        await self._kube.send(Request("POST", NODES.path(), node))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or new.metadata.uid != old.metadata.uid):
            self._bound_at.pop(old.metadata.uid, None)
        if new and new.spec.node_name:
            self._bound_at.setdefault(new.metadata.uid, self._clock.monotonic())
            self._runner.wake(key_of(new))

    async def _sync(self, key: Key) -> float | None:
        pod = self._pods.get(*key)
        if pod is None or not pod.spec.node_name or self.leaves_alone(pod):
            return None
        if pod.metadata.deletion_timestamp:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
            await self._send(Request("DELETE", PODS.path(*key), options))
        elif pod.status.phase == "Pending":
            wait = self._bound_at[pod.metadata.uid] + self._startup_seconds(pod) - self._clock.monotonic()
            if wait > 0:
                return min(wait, 1.0)  # the delay may be changed meanwhile
            conditions = [self._true(name) for name in ("PodScheduled", "ContainersReady", "Ready")]
            now = format_time(self._clock.now())
            status = {"phase": "Running", "startTime": now, "conditions": conditions, **pod.statuses(now)}
            await self._send(Request("PATCH", PODS.path(*key, "status"), {"status": status}))
        elif not pod.is_finished and (pod.is_resized or find_condition(pod.status.conditions, PENDING)):
            async with self._allocating:
                return await self._resize(pod)
        return None

    async def _resize(self, pod: SimulatedPod) -> float | None:
        node = await self._kube.get(NODES.path(name=pod.spec.node_name), _Node)
        neighbours = (
            other
            for other in self._pods.values()
            if other.spec.node_name == pod.spec.node_name
            and key_of(other) != key_of(pod)
            and not other.is_finished
        )
        status: dict[str, Any]
        if refused := refusal(pod, neighbours, parse_amounts(node.status.allocatable)):
            reason, message = refused
            said = {"reason": reason, "message": message, "observedGeneration": pod.metadata.generation}
            known = find_condition(pod.status.conditions, PENDING)
            since = {"type": PENDING} if known and known.reason == reason else self._true(PENDING)
            status = {"conditions": [since | said]}
        else:
            status = {"conditions": [{"type": PENDING, "$patch": "delete"}]}
            status |= pod.statuses(format_time(self._clock.now()))
        patch = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": status}
        await self._send(
            Request("PATCH", PODS.path(*key_of(pod), "status"), patch, patch_type=STRATEGIC_MERGE)
        )
        return _DEFERRED_RETRY_SECONDS if refused and refused[0] == "Deferred" else None

    async def _send(self, request: Request) -> None:
        try:
            reply = await self._kube.send(request)
            if request.patch_type == STRATEGIC_MERGE:  # the next resize must see the room that this one took
                self._pods.wrote(reply.decode(SimulatedPod))
        except KubeError as error:
            if error.code not in (404, 409):  # the pod has gone, or been replaced
                raise

    def _true(self, name: str) -> dict[str, Any]:
        return {"type": name, "status": "True", "lastTransitionTime": format_time(self._clock.now())}
