"""A sandbox that is filled with workloads, their nodes and their history, and whose pods can be replaced."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import aiohttp

from benchmarks.etcd import for_each, plant
from benchmarks.fleet import PODS_EACH, Workload
from benchmarks.scale import objects
from benchmarks.sizing import tsdb
from trimtab.providers import InstanceState
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.exporter import Series, series
from trimtab.sandbox.machines import Machine, MachineGroup
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import PODS
from trimtab_scaler.sizing.admission_mark import SIZED

_HISTORY_HOURS = 28
_CHUNK_SAMPLES, _HISTORY_STEP = 120, 120
_CORES, _BYTES = 0.05, 80.0 * 2**20


class Cluster:
    """It plays the controller manager, the scheduler and the kubelets, which would take the cores."""

    def __init__(self, sandbox: Sandbox, workloads: Sequence[Workload]) -> None:
        self.sandbox = sandbox
        self.workloads = workloads
        self.pods = PODS_EACH * len(workloads)
        self.nodes = -(-self.pods // objects.PODS_A_NODE)
        self.replaced = 0
        self.missized = 0
        """New pods that admission should have sized and did not, or the other way round."""
        self._turns = itertools.count()
        self._counters: dict[Series, tuple[int, float]] = {}
        self._gauges: dict[Series, float] = {}
        sandbox.exporter.collectors.append(self._collect)

    async def fill(self) -> None:
        sandbox = self.sandbox
        places = [(each, serial) for each in self.workloads for serial in range(PODS_EACH)]
        for each, serial in places:
            self._start_counting(each, serial)
        namespaces = {each.namespace for each in self.workloads}
        await sandbox.admin.apply(*(manifest("v1", "Namespace", "", name) for name in namespaces))
        for name, template in objects.GROUPS.items():
            sandbox.cloud.groups[name] = MachineGroup(template, boot_seconds=float("inf"))
            await sandbox.admin.apply(objects.node_group(name))
        await for_each(range(self.nodes), self._add_node)
        await plant(sandbox, itertools.chain.from_iterable(map(objects.of_workload, self.workloads)))
        await plant(sandbox, (self._pod(*place) | objects.running() for place in places))
        await until("every pod to be served", lambda: len(sandbox.pods.values()) == self.pods, seconds=600)
        await until("a rate for every pod", self._has_every_rate, sandbox.prometheus.process, seconds=300)

    async def replace_a_pod(self) -> None:
        """The oldest, by one of a new name that passes through admission."""
        rounds, index = divmod(next(self._turns), len(self.workloads))
        each, send = self.workloads[index], self.sandbox.admin.kube.send
        old, new = rounds, rounds + PODS_EACH
        made = await send(Request("POST", PODS.path(each.namespace), self._pod(each, new)))
        is_sized = SIZED in made.decode(Manifest)["metadata"].get("annotations", {})
        self.missized += is_sized != objects.is_sized_on_creation(each)
        await send(
            Request("PATCH", PODS.path(each.namespace, each.pod_name(new), "status"), objects.running())
        )
        self._start_counting(each, new)
        await send(
            Request("DELETE", PODS.path(each.namespace, each.pod_name(old)), {"gracePeriodSeconds": 0})
        )
        del self._counters[_counter(each, old)], self._gauges[_gauge(each, old)]
        self.replaced += 1

    def _pod(self, each: Workload, serial: int) -> Manifest:
        """A workload's pods are on different nodes."""
        place = each.number * PODS_EACH + serial % PODS_EACH
        return objects.pod(each, serial, objects.node_name(place % self.nodes))

    async def _add_node(self, number: int) -> None:
        name, group = objects.node_name(number), self.sandbox.cloud.groups[objects.group_of(number)]
        group.machines.append(machine := Machine(name, 0, state=InstanceState.RUNNING, joined=True))
        template = group.template
        await self.sandbox.kubelet.add_node(name, template.allocatable, template.labels, (), machine.id)

    def _start_counting(self, each: Workload, serial: int) -> None:
        self._counters[_counter(each, serial)] = each.rate(serial), time.time()
        self._gauges[_gauge(each, serial)] = _BYTES

    def _collect(self) -> dict[Series, float]:
        now = time.time()
        return self._gauges | {
            key: round(rate * (now - since)) for key, (rate, since) in self._counters.items()
        }

    async def _has_every_rate(self) -> bool:
        await asyncio.sleep(1)
        query = {"query": "count(rate(http_requests_total[1m]))"}
        async with (
            aiohttp.ClientSession() as session,
            session.get(f"{self.sandbox.prometheus.url}/api/v1/query", params=query) as response,
        ):
            result = (await response.json())["data"]["result"]
        return bool(result) and int(result[0]["value"][1]) == self.pods


@asynccontextmanager
async def open_cluster(workload_count: int) -> AsyncIterator[Cluster]:
    workloads = [Workload(number) for number in range(workload_count)]
    async with open_sandbox({}) as sandbox:
        for bystander in ("kube-controller-manager", "kube-scheduler"):
            await sandbox.control_plane.running[bystander].stop()
        sandbox.kubelet.leaves_alone = lambda _: True
        await sandbox.prometheus.stop()
        storage = sandbox.processes.directory / "history"
        await asyncio.to_thread(_write_history, storage, workloads)
        prometheus = PrometheusServer(
            sandbox.processes,
            sandbox.binaries["prometheus"],
            sandbox.prometheus.target_ports,
            "15s",
            more_flags={"storage.tsdb.path": storage},
        )
        await prometheus.wait_ready()
        cluster = Cluster(replace(sandbox, prometheus=prometheus), workloads)
        await cluster.fill()
        yield cluster


def _counter(each: Workload, serial: int) -> Series:
    labels = {"namespace": each.namespace, "pod": each.pod_name(serial), "service": each.name}
    return series("http_requests_total", labels)


def _gauge(each: Workload, serial: int) -> Series:
    """A Sizer takes a pod without it for one that is not scraped."""
    labels = {"namespace": each.namespace, "pod": each.pod_name(serial), "container": "app"}
    return series("container_memory_working_set_bytes", labels)


def _write_history(storage: Path, workloads: Sequence[Workload]) -> None:
    """cAdvisor's series for every first pod, over a little more than the day that a Sizer needs."""
    seconds = _HISTORY_HOURS * 3600
    start, offsets = int(time.time()) - seconds, range(0, seconds, _HISTORY_STEP)
    runs = [offsets[first : first + _CHUNK_SAMPLES] for first in range(0, len(offsets), _CHUNK_SAMPLES)]

    def chunks(base: float, slope: float) -> list[tsdb.Chunk]:
        return [
            tsdb.chunk(1000 * (start + run[0]), 1000 * _HISTORY_STEP, [base + slope * at for at in run])
            for run in runs
        ]

    metrics = {
        "container_cpu_usage_seconds_total": chunks(0, _CORES),
        "container_memory_working_set_bytes": chunks(_BYTES, 0),
    }
    every = [
        ({"__name__": name, "namespace": each.namespace, "pod": pod, "container": "app"}, samples)
        for each in workloads
        for pod in each.rates
        for name, samples in metrics.items()
    ]
    tsdb.write_block(storage, 0, every)
