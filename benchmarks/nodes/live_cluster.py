"""The groups, nodes and pods that the live benchmark puts on the API server."""

import random
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from benchmarks.etcd import for_each, plant
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.manifests import pod_template, workload
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import PODS

NAMESPACE = "default"
PODS_A_NODE = 30
_ZONE = "topology.kubernetes.io/zone"
_ZONES = ("a", "b", "c", "d")
_UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


class Group(NamedTuple):
    cores: int
    gib: int
    zone: str

    @property
    def name(self) -> str:
        return f"c{self.cores}-m{self.gib}-{self.zone}"

    @property
    def allocatable(self) -> dict[str, str]:
        return {"cpu": str(self.cores), "memory": f"{self.gib}Gi", "pods": "110"}

    @property
    def labels(self) -> dict[str, str]:
        return {_ZONE: self.zone, "pool": self.name}


GROUPS = [
    Group(cores, cores * ratio, zone) for zone, cores, ratio in product(_ZONES, (16, 32, 48, 64, 96), (4, 8))
]


class App(NamedTuple):
    name: str
    millicores: int
    mib: int
    zone: str = ""

    @property
    def template(self) -> Manifest:
        template = pod_template(self.name, nodeSelector={_ZONE: self.zone} if self.zone else {})
        requests = {"cpu": f"{self.millicores}m", "memory": f"{self.mib}Mi"}
        template["spec"]["containers"][0]["resources"]["requests"] = requests
        return template


class Placement(NamedTuple):
    app: App
    node: str = ""


def burst(pods: int, *, enlarged: int = 1) -> list[Placement]:
    """Pods of 300 workloads, a fifth of which are tied to a zone."""
    rng, apps = random.Random(1), []
    for number in range(300):
        millicores = enlarged * rng.choice((100, 200, 250, 500, 1000))
        zone = "" if number % 5 else rng.choice(_ZONES)
        apps.append(App(f"burst-{number}", millicores, millicores * rng.choice((1, 2, 4, 8)), zone))
    return [Placement(app) for app in rng.choices(apps, k=pods)]


def settled(count: int) -> tuple[dict[str, Group], list[Placement]]:
    """Nodes and their pods. Most are 70% full; one in eleven is 35% full, and so is weighed for removal."""
    nodes = {f"node-{number}": GROUPS[number % len(GROUPS)] for number in range(count)}
    pods = []
    for (number, (node, group)), slot in product(enumerate(nodes.items()), range(PODS_A_NODE)):
        kind, share = (slot % 3, 0.35) if number % 11 == 0 else (3 + slot % 27, 0.7)
        cpu, mib = (round(whole * share / PODS_A_NODE) for whole in (1000 * group.cores, 1024 * group.gib))
        pods.append(Placement(App(f"app-{group.cores}-{group.gib}-{kind}", cpu, mib), node))
    return nodes, pods


def covers(bought: Mapping[Group, int], pods: Sequence[Placement]) -> bool:
    """Whether the machines have the CPU, memory and slots for the pods, in all and in each zone."""
    for zone in ("", *_ZONES):
        groups = [group for group in Counter(bought).elements() if zone in ("", group.zone)]
        apps = [pod.app for pod in pods if zone in ("", pod.app.zone)]
        if (
            sum(app.millicores for app in apps) > 1000 * sum(group.cores for group in groups)
            or sum(app.mib for app in apps) > 1024 * sum(group.gib for group in groups)
            or len(apps) > 110 * len(groups)
        ):
            return False
    return True


async def create_pods(sandbox: Sandbox, pods: Sequence[Placement]) -> None:
    """Does the work of the controller manager and the scheduler, which must have been stopped."""
    kube, owners = sandbox.admin.kube, {}
    for app, count in Counter(pod.app for pod in pods).items():
        replica_set = workload(NAMESPACE, app.name, count, app.template, "ReplicaSet")
        reply = await kube.send(
            Request("POST", f"/apis/apps/v1/namespaces/{NAMESPACE}/replicasets", replica_set)
        )
        uid = reply.decode(Manifest)["metadata"]["uid"]
        owners[app] = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app.name, "uid": uid}

    async def create(numbered: tuple[int, Placement]) -> None:
        number, (app, node) = numbered
        pod, name = app.template, f"{app.name}-{number}"
        pod["metadata"] |= {"name": name, "ownerReferences": [owners[app] | {"controller": True}]}
        pod["spec"]["nodeName"] = node
        await kube.send(Request("POST", PODS.path(NAMESPACE), pod, timeout_seconds=120))
        if not node:
            path = PODS.path(NAMESPACE, name, "status")
            await kube.send(Request("PATCH", path, {"status": _UNSCHEDULABLE}, timeout_seconds=120))

    await for_each(enumerate(pods), create)
    await until(
        "the pods to start",
        lambda: all(pod.is_ready or pod.is_unschedulable for pod in sandbox.pods.values()),
        seconds=600,
    )


async def plant_pods(sandbox: Sandbox, pods: Sequence[Placement]) -> None:
    """Like `create_pods`, and far quicker: one pod of each workload is created, and then copied in etcd."""
    firsts = {pod.app: number for number, pod in reversed(list(enumerate(pods)))}
    await create_pods(sandbox, [pods[number] for number in firsts.values()])
    originals = {
        pod["metadata"]["labels"]["app"]: pod for pod in await sandbox.admin.items("pods", NAMESPACE)
    }

    def copy(number: int) -> Manifest:
        app, node = pods[number]
        original, name = originals[app.name], f"{app.name}-copy-{number}"
        metadata = original["metadata"] | {"name": name, "uid": str(uuid.uuid4()), "resourceVersion": ""}
        changes = {"metadata": metadata, "spec": original["spec"] | {"nodeName": node}}
        return {"apiVersion": "v1", "kind": "Pod"} | original | changes

    await plant(sandbox, (copy(number) for number, pod in enumerate(pods) if firsts[pod.app] != number))
    await until("every pod to be served", lambda: len(sandbox.pods.values()) == len(pods), seconds=600)
