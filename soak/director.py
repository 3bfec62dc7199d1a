"""What the cluster's users do during a soak: raise and lower the load, edit, sync and roll out."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial

from soak import scenario
from soak.record import Count, Reading, Record, Workload
from soak.scenario import NAMESPACE
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.manifests import knobs
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.resources import DEPLOYMENTS

_HIGH_SECONDS = (15, 25)
_LOW_SECONDS = (30, 45)
_SLOW_CHURN_SECONDS = 30.0


class Director:
    def __init__(self, sandbox: Sandbox, record: Record, seed: int) -> None:
        self._sandbox = sandbox
        self._admin = sandbox.admin
        self._record = record
        self._random = random.Random(seed)
        self._generations = itertools.count(1)

    async def make_waves(self) -> None:
        """The workloads rise and fall together, so that nodes do too. Some rise past their maximum."""
        for wave in itertools.count():
            for workload in scenario.WORKLOADS:
                await self.set_load(workload, self._random.randint(workload.most - 1, workload.most + 2))
            await _persistently(partial(self._admin.apply, scenario.cache_sizer(is_generous=wave % 2 == 0)))
            await asyncio.sleep(self._random.uniform(*_HIGH_SECONDS))
            await self._reset(scenario.FRONT)
            for workload in scenario.WORKLOADS:
                await self.set_load(workload, self._random.randint(1, workload.least + 3))
            await asyncio.sleep(self._random.uniform(*_LOW_SECONDS))

    async def set_load(self, workload: Workload, pods: int) -> None:
        """To a little under what that many pods serve, so that a healthy reading is on no edge."""
        load = (pods - 0.2) * workload.load_per_pod
        if workload is not scenario.WORKER:
            patch = knobs({"load": load})
            await _persistently(partial(self._admin.patch, "services", NAMESPACE, workload.name, patch))
            return
        for shard in range(scenario.SHARDS):
            share = load / scenario.SHARDS
            self._sandbox.exporter.set(scenario.GAUGE, share, namespace=NAMESPACE, shard=str(shard))
        self._record.loads.append(Reading(time.time(), workload.name, load))

    async def churn_slowly(self) -> None:
        while True:
            await asyncio.sleep(_SLOW_CHURN_SECONDS)
            await self._roll_out()

    async def churn_quickly(self) -> None:
        """Counts the pods that it has replaced."""
        while True:
            generation = await self._roll_out()
            while True:
                await asyncio.sleep(1)
                pods = self._sandbox.pods.lookup((NAMESPACE, "app", scenario.CHURN))
                if {pod.metadata.labels["generation"] for pod in pods} == {str(generation)}:
                    break
            self._record.churned_pods += scenario.CHURN_PODS

    async def _roll_out(self) -> int:
        generation = next(self._generations)
        await _persistently(partial(self._admin.apply, scenario.churn(generation)))
        return generation

    async def _reset(self, workload: Workload) -> None:
        """As a GitOps sync would, with `replicas` left in the manifest."""
        path = DEPLOYMENTS.path(NAMESPACE, workload.name, "scale")
        kube = self._admin.kube

        async def reset() -> None:
            request = Request("PATCH", path, {"spec": {"replicas": workload.least}})
            metadata = (await kube.send(request)).decode(Manifest)["metadata"]
            uid, version = metadata["uid"], int(metadata["resourceVersion"])
            count = Count(time.time(), workload.name, uid, version, workload.least, is_reset=True)
            self._record.counts.append(count)

        await _persistently(reset)


async def _persistently(action: Callable[[], Awaitable[None]]) -> None:
    """Rides out a restart of the API server, but not a refusal."""
    while True:
        try:
            return await action()
        except KubeError as error:
            if error.code in (400, 422):
                raise
            await asyncio.sleep(0.25)
