"""What the simulation reads from a pod's spec. A workload's pods share one reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from trimtab_core.kube.objects import find_condition
from trimtab_core.kube.pods import Amounts, Container, Resources, effective_requests, parse_amounts
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec, SpreadConstraint, fingerprint

_ANY_ADDRESS = ("", "0.0.0.0")
_REMEMBERED = 20_000


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str

    def collides(self, other: "HostPort") -> bool:
        either_is_any = self.address in _ANY_ADDRESS or other.address in _ANY_ADDRESS
        return self[:2] == other[:2] and (either_is_any or self.address == other.address)


@dataclass(frozen=True, slots=True, eq=False)
class Traits:
    spec: PlacementSpec
    """That of any one of the pods. Its node and volumes may not be the others'."""
    requests: Amounts
    ports: tuple[HostPort, ...]
    spreads: tuple[SpreadConstraint, ...]
    label_keys: frozenset[str]
    """The labels of pods that its rules look at."""


_known: dict[bytes, Traits] = {}
_last_seen: dict[int, tuple[PlacedPod, Traits]] = {}
"""By `id`, which stays theirs while they are held here. Few pods change from one pass to the next."""


def traits_of_all(pods: Sequence[PlacedPod]) -> list[Traits]:
    if len(_known) >= _REMEMBERED:
        _known.clear()
        _last_seen.clear()
    found = [_last_seen.get(id(pod)) or (pod, _traits_of(pod)) for pod in pods]
    _last_seen.clear()
    _last_seen.update(zip(map(id, pods), found, strict=True))
    return [traits for _, traits in found]


def _traits_of(pod: PlacedPod) -> Traits:
    spec, affinity = pod.spec, pod.spec.affinity
    # Each of a DaemonSet's pods has an affinity for its own node, and none is ever placed.
    pinned = affinity.node_affinity.required is not None and pod.follows_its_node
    key = fingerprint(
        (
            spec.containers,
            spec.init_containers,
            spec.resources,
            spec.overhead,
            spec.node_selector,
            affinity.pod_anti_affinity if pinned else affinity,
            spec.tolerations,
            spec.topology_spread_constraints,
            spec.resource_claims,
            spec.host_network,
            spec.priority,
        )
    )
    traits = _known.get(key)
    if traits is None:
        traits = _known[key] = _read(spec)
    return traits


def _read(spec: PlacementSpec) -> Traits:
    running = (*spec.containers, *(c for c in spec.init_containers if c.is_sidecar))
    ports = tuple(
        HostPort(port.protocol, port.host_port or port.container_port, port.host_ip)
        for container in running
        for port in container.ports
        if port.host_port or spec.host_network
    )
    spreads = tuple(s for s in spec.topology_spread_constraints if s.when_unsatisfiable == "DoNotSchedule")
    terms = (*spec.affinity.pod_affinity.required, *spec.affinity.pod_anti_affinity.required)
    selectors = [term.label_selector for term in terms] + [spread.label_selector for spread in spreads]
    keys = {r.key for selector in selectors if selector for r in selector.selector().requirements}
    keys.update(key for spread in spreads for key in spread.match_label_keys)
    return Traits(spec, requests_of(spec), ports, spreads, frozenset(keys))


def booked_requests(pod: PlacedPod, traits: Traits) -> Amounts:
    """While a pod is resized in place, the scheduler books the larger of what it has and what it wants."""
    resized = {status.name: status for status in pod.status.all_container_statuses}
    if not resized:
        return traits.requests
    pending = find_condition(pod.status.conditions, "PodResizePending")
    is_infeasible = pending is not None and pending.reason == "Infeasible"

    def booked(container: Container) -> Container:
        if (status := resized.get(container.name)) is None:
            return container
        amounts = parse_amounts(status.resources.requests) | parse_amounts(status.allocated_resources)
        if not is_infeasible:
            amounts |= parse_amounts(container.resources.requests)
        return replace(container, resources=Resources({name: f"{milli}m" for name, milli in amounts.items()}))

    spec = pod.spec
    containers, init_containers = (
        tuple(map(booked, each)) for each in (spec.containers, spec.init_containers)
    )
    return requests_of(replace(spec, containers=containers, init_containers=init_containers))


def requests_of(spec: PlacementSpec) -> Amounts:
    """The scheduler rounds up all but CPU, so ten pods of 0.4Gi do not fit in 4Gi."""
    amounts = effective_requests(spec)
    return Counter({name: n if name == "cpu" else -(-n // 1000) * 1000 for name, n in amounts.items()})
