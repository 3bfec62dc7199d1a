"""trimtab and Cluster Autoscaler behind one face, each with a simulated provider that answers at once."""

import json
import math
import re
import signal
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from benchmarks.etcd import for_each
from benchmarks.measuring import scrape
from benchmarks.nodes.live_cluster import Group
from trimtab.providers import InstanceState, NodeTemplate
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.install import start_service
from trimtab.sandbox.machines import Machine, MachineGroup
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.processes import LOOPBACK, Process
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import Request
from trimtab_core.kube.objects import Named
from trimtab_core.kube.resources import NODES
from trimtab_core.tasks import background

_MAX_SIZE = 1000
_SYSTEM = "kube-system"
_KWOK = "cluster-autoscaler.kwok.nodegroup/"
_STARTING = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/booting", "effect": "NoSchedule"}
_SCALE_UP = re.compile(r"^I(\d{4} [\d:.]+) .*\] Scale-up: setting group (\S+) size to (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Stage:
    sandbox: Sandbox
    groups: Sequence[Group]
    nodes: Mapping[str, Group] = field(default_factory=dict)
    machines_boot: bool = False
    """If not, new machines stay on their way for good."""


class Passes(NamedTuple):
    done: float
    seconds: float


class Scaler(ABC):
    process: Process
    started: float
    period: float
    _metrics_url: str
    _histogram: tuple[str, dict[str, str]]

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaves the cluster's pods for the next scaler."""
        async with self._serving():
            yield
        await self.stage.sandbox.admin.kube.send(Request("DELETE", NODES.path(), timeout_seconds=120))

    @abstractmethod
    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        yield

    @abstractmethod
    def calls(self) -> list[float]:
        """The Unix time of each request for machines, in order."""

    @abstractmethod
    def bought(self) -> Counter[Group]: ...

    def seconds_to_last_call(self) -> float:
        return self.calls()[-1] - self.started

    async def passes(self) -> Passes:
        name, labels = self._histogram
        return Passes(*[await scrape(self._metrics_url, f"{name}_{of}", **labels) for of in ("count", "sum")])

    async def more_passes(self, count: int) -> Passes:
        before = await until("its metrics", self.passes, self.process)

        async def enough() -> Passes | None:
            await Clock().sleep(0.4)  # scraping is work for the scaler too
            now = await self.passes()
            return now if now.done >= before.done + count else None

        found: Passes = await until(
            f"{count} passes of {self.process.name}", enough, self.process, seconds=600
        )
        return found


class Trimtab(Scaler):
    period = 2
    secure_port: int
    _histogram = "trimtab_reconcile_duration_seconds", {"controller": "nodes"}

    def __init__(self, stage: Stage, roles: Sequence[str] = ("nodes",)) -> None:
        super().__init__(stage)
        self._roles = roles
        boot_seconds = 0 if stage.machines_boot else math.inf
        self._groups = {
            group: MachineGroup(NodeTemplate(group.allocatable, group.labels), boot_seconds)
            for group in stage.groups
        }

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        sandbox, spec = self.stage.sandbox, {"provider": "sandbox", "maxSize": _MAX_SIZE}
        for group, machines in self._groups.items():
            sandbox.cloud.groups[group.name] = machines
            await sandbox.admin.apply(
                manifest("trimtab.dev/v1alpha1", "NodeGroup", "", group.name, spec=spec)
            )
        await for_each(self.stage.nodes, self._add_node)
        settings = {"nodes": {"providers": {"sandbox": {"url": sandbox.cloud_url}}}}
        service = await start_service(sandbox, "trimtab", self._roles, settings)
        self.process, self.started = service.process, time.time()
        self.secure_port, self._metrics_url = service.secure_port, service.probe_url
        yield
        if await scrape(self._metrics_url, "trimtab_reconcile_errors_total"):
            raise SystemExit(f"some of trimtab's passes failed:\n{self.process.log[-3000:]}")
        await self.process.stop()
        sandbox.cloud.groups.clear()

    async def _add_node(self, name: str) -> None:
        group, machine = self.stage.nodes[name], Machine(name, 0, state=InstanceState.RUNNING, joined=True)
        self._groups[group].machines.append(machine)
        await self.stage.sandbox.kubelet.add_node(name, group.allocatable, group.labels, (), machine.id)

    def calls(self) -> list[float]:
        return sorted(moment for machines in self._groups.values() for moment in machines.grown_at)

    def bought(self) -> Counter[Group]:
        return Counter({group: machines.bought for group, machines in self._groups.items()})


class _Call(NamedTuple):
    time: float
    group: Group
    machines: int


class ClusterAutoscaler(Scaler):
    """With its kwok provider, which makes Node objects from templates."""

    _histogram = "cluster_autoscaler_function_duration_seconds", {"function": "main"}

    def __init__(self, stage: Stage, binary: str, options: Mapping[str, str]) -> None:
        super().__init__(stage)
        self.period = float(options.get("scan-interval", "10s").removesuffix("s"))
        self._command = [binary, *flags(options)]
        self._arrivals: list[float] = []

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        sandbox = self.stage.sandbox
        await self._configure_provider()
        await for_each(self.stage.nodes, self._add_node)
        nodes = WatchCache(sandbox.admin.kube, NODES, Named, clock=Clock())
        async with background(nodes.run()):
            await nodes.wait_listed()
            nodes.subscribe(lambda old, _: None if old else self._arrivals.append(time.time()))
            address, kubeconfig = (
                f"{LOOPBACK}:{sandbox.processes.free_port()}",
                sandbox.control_plane.kubeconfig,
            )
            self.process = sandbox.processes.start(
                f"cluster-autoscaler-{time.time_ns()}",
                [
                    *self._command,
                    *flags({"cloud-provider": "kwok", "kubeconfig": kubeconfig, "address": address}),
                ],
                {"KWOK_PROVIDER_MODE": "local", "KUBECONFIG": str(kubeconfig), "POD_NAMESPACE": _SYSTEM},
            )
            self.started, self._metrics_url = time.time(), f"http://{address}"
            yield
        await self.process.stop(signal.SIGKILL)  # asked nicely, it deletes its nodes at five a second

    async def _configure_provider(self) -> None:
        config = {
            "apiVersion": "v1alpha1",
            "readNodesFrom": "configmap",
            "configmap": {"name": "kwok-provider-templates"},
            "nodegroups": {"fromNodeLabelKey": "pool"},
            "nodes": {"skipTaint": True},
        }
        taints = [] if self.stage.machines_boot else [_STARTING]
        nodes = [_kwok_node(group.name, group, taints) for group in self.stage.groups]
        templates = {"apiVersion": "v1", "kind": "List", "items": nodes}
        await self.stage.sandbox.admin.apply(
            *(
                manifest("v1", "ConfigMap", _SYSTEM, f"kwok-provider-{key}", data={key: json.dumps(value)})
                for key, value in (("config", config), ("templates", templates))
            )
        )

    async def _add_node(self, name: str) -> None:
        node = _kwok_node(name, self.stage.nodes[name], [])
        await self.stage.sandbox.admin.kube.send(Request("POST", NODES.path(), node))

    def _calls(self) -> list[_Call]:
        """From the line that it logs just before each."""
        groups, sizes = {group.name: group for group in self.stage.groups}, Counter(self.stage.nodes.values())
        calls = []
        for stamp, name, size in _SCALE_UP.findall(self.process.log):
            moment = datetime.strptime(f"{datetime.now().year}{stamp}", "%Y%m%d %H:%M:%S.%f").timestamp()
            calls.append(_Call(moment, groups[name], int(size) - sizes[groups[name]]))
            sizes[groups[name]] = int(size)
        return calls

    def calls(self) -> list[float]:
        return [call.time for call in self._calls()]

    def bought(self) -> Counter[Group]:
        return Counter(call.group for call in self._calls() for _ in range(call.machines))

    def seconds_to_last_call(self) -> float:
        """Less the time inside earlier calls, where kwok makes five nodes a second and the loop waits."""
        made, waited = 0, 0.0
        for call in self._calls()[:-1]:
            made += call.machines
            waited += self._arrivals[made - 1] - call.time
        return super().seconds_to_last_call() - waited


def _kwok_node(name: str, group: Group, taints: Sequence[Manifest]) -> Manifest:
    status = {
        "capacity": group.allocatable,
        "allocatable": group.allocatable,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    node = manifest(
        "v1", "Node", "", name, spec={"providerID": f"kwok:{name}", "taints": taints}, status=status
    )
    node["metadata"] |= {
        "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **group.labels},
        "annotations": {f"{_KWOK}name": group.name, f"{_KWOK}max-count": str(_MAX_SIZE)},
    }
    return node
