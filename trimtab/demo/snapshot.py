"""The demo's cluster at one moment, read back from the API server as kubectl would."""

from collections import Counter
from dataclasses import dataclass

from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.applications import PREFIX
from trimtab.sandbox.cluster import Sandbox
from trimtab_core.quantities import approximate, parse_milli

NAMESPACE = "default"


@dataclass(frozen=True, slots=True)
class Reading:
    name: str
    value: str | None
    target: str
    proposal: int | None = None
    wins: bool = False


@dataclass(frozen=True, slots=True)
class Workload:
    name: str
    scaler: str
    load: int
    replicas: int
    ready: int
    pending: int
    readings: tuple[Reading, ...]


@dataclass(frozen=True, slots=True)
class Snapshot:
    workloads: tuple[Workload, ...]
    pods_by_node: dict[str, int]
    upcoming_nodes: int
    events: dict[str, str]
    """The scalers' own events, by a key that is new for each."""


async def take_snapshot(sandbox: Sandbox) -> Snapshot:
    admin = sandbox.admin
    hpa = await admin.get("horizontalpodautoscalers", NAMESPACE, "web")
    autoscaler = await admin.get("autoscalers", NAMESPACE, "checkout")
    group = await admin.get("nodegroups", "", "general")
    pods = Counter(pod.spec.node_name for pod in sandbox.pods.values())
    return Snapshot(
        (
            await _workload(sandbox, "web", "stock HPA", _hpa_readings(hpa)),
            await _workload(sandbox, "checkout", "Autoscaler", _autoscaler_readings(autoscaler)),
        ),
        {node["metadata"]["name"]: pods[node["metadata"]["name"]] for node in await admin.items("nodes")},
        group.get("status", {}).get("upcomingNodes", 0),
        _scaling_events(await admin.items("events", NAMESPACE)),
    )


async def _workload(sandbox: Sandbox, name: str, scaler: str, readings: tuple[Reading, ...]) -> Workload:
    service = await sandbox.admin.get("services", NAMESPACE, name)
    scale = await sandbox.admin.get("deployments", NAMESPACE, name, "scale")
    pods = [
        pod for pod in sandbox.pods.lookup((NAMESPACE, "app", name)) if not pod.metadata.deletion_timestamp
    ]
    return Workload(
        name,
        scaler,
        load=int(service["metadata"]["annotations"][f"{PREFIX}load"]),
        replicas=scale["spec"].get("replicas", 0),
        ready=sum(pod.is_ready for pod in pods),
        pending=sum(pod.is_unschedulable for pod in pods),
        readings=readings,
    )


def _hpa_readings(hpa: Manifest) -> tuple[Reading, ...]:
    (metric,) = hpa["status"].get("currentMetrics") or [{}]
    value = metric.get("pods", {}).get("current", {}).get("averageValue")
    target = hpa["spec"]["metrics"][0]["pods"]["target"]["averageValue"]
    return (Reading("qps", value and approximate(parse_milli(value)), target),)


def _autoscaler_readings(autoscaler: Manifest) -> tuple[Reading, ...]:
    status = autoscaler.get("status", {})
    return tuple(
        Reading(p["name"], p.get("value"), p["target"], p.get("replicas"), p["name"] == status.get("winner"))
        for p in status.get("proposals", ())
    )


def _scaling_events(events: list[Manifest]) -> dict[str, str]:
    return {
        event["metadata"]["resourceVersion"]: f"{event['involvedObject']['name']}: {event['message']}"
        for event in sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"]))
        if event["reason"] in ("SuccessfulRescale", "Growing", "RemovingNode")
    }
