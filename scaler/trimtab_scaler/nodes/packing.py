"""Placing waiting pods on nodes, first fit, largest first. Pods that are alike are placed as one batch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from trimtab_core.kube.pods import Amounts, effective_requests
from trimtab_scaler.nodes.fit import Room, why_unwelcome
from trimtab_scaler.nodes.objects import PlacedPod, PlacementSpec


@dataclass(frozen=True, slots=True)
class Batch:
    spec: PlacementSpec
    requests: Amounts
    pods: Sequence[PlacedPod]


@dataclass(frozen=True, slots=True)
class Packing:
    used: dict[int, Room]
    """The rooms that took pods, by position, with what is left in each."""
    left: list[Batch]


def batches(pods: Iterable[PlacedPod]) -> list[Batch]:
    alike: dict[object, list[PlacedPod]] = {}
    for pod in pods:
        spec = pod.spec
        requests = frozenset(effective_requests(spec).items())
        alike.setdefault(
            (requests, frozenset(spec.node_selector.items()), spec.affinity, spec.tolerations), []
        ).append(pod)
    found = [Batch(group[0].spec, effective_requests(group[0].spec), group) for group in alike.values()]
    return sorted(found, key=lambda b: (b.requests.get("cpu", 0), b.requests.get("memory", 0)), reverse=True)


def pack(waiting: Sequence[Batch], rooms: Sequence[Room]) -> Packing:
    packing = Packing({}, [])
    for batch in waiting:
        left = len(batch.pods)
        for position, original in enumerate(rooms):
            room = packing.used.get(position, original)
            taken = min(left, *(room.free.get(name, 0) // amount for name, amount in batch.requests.items()))
            if taken > 0 and why_unwelcome(batch.spec, room) is None:
                packing.used[position] = occupy(room, batch.requests, taken)
                left -= taken
                if not left:
                    break
        if left:
            packing.left.append(replace(batch, pods=batch.pods[-left:]))
    return packing


def occupy(room: Room, requests: Amounts, pods: int = 1) -> Room:
    return replace(room, free={name: free - pods * requests.get(name, 0) for name, free in room.free.items()})


def pod_count(waiting: Iterable[Batch]) -> int:
    return sum(len(batch.pods) for batch in waiting)
