"""The cluster's nodes, and the largest that a pod could be on."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from trimtab_core.kube.objects import Naming
from trimtab_core.kube.placement import PASSING_TAINTS, Taint
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.objects import SizedNode, SizedSpec

_MOST_ANSWERS = 1024


class Capacity(NamedTuple):
    cpu: int
    memory: int


class _Answer(NamedTuple):
    could_run: Callable[[SizedNode], bool]
    largest: frozenset[Capacity]


class Nodes:
    """Workloads are many and their ways to pick nodes are few. So each way walks the nodes once, and its
    answer stands until a change to a node could alter it."""

    def __init__(self, nodes: Iterable[SizedNode] = ()) -> None:
        self._known = {node.metadata.name: (node, capacity_of(node)) for node in nodes}
        self._answers: dict[bytes, _Answer] = {}

    def get(self, name: str) -> SizedNode | None:
        return self._known[name][0] if name in self._known else None

    def note_change(self, old: SizedNode | None, new: SizedNode | None) -> None:
        """For `WatchCache.subscribe`."""
        if old:
            del self._known[old.metadata.name]
        if new:
            self._known[new.metadata.name] = new, capacity_of(new)
        if old and new and _placement(old) == _placement(new):
            return
        self._answers = {
            key: answer
            for key, answer in self._answers.items()
            if not (old and capacity_of(old) in answer.largest and answer.could_run(old))
            and not (new and _would_add(capacity_of(new), answer.largest) and answer.could_run(new))
        }

    def largest_for(self, spec: SizedSpec) -> frozenset[Capacity]:
        """Those that no other has more of both CPU and memory than."""
        if (names := _named_by(spec)) is not None:
            return _largest(filter(None, map(self._known.get, names)), _node_filter(spec))
        key = msgspec.msgpack.encode((spec.node_selector, spec.affinity.node_affinity, spec.tolerations))
        if key not in self._answers:
            if len(self._answers) >= _MOST_ANSWERS:
                del self._answers[next(iter(self._answers))]
            could_run = _node_filter(spec)
            self._answers[key] = _Answer(could_run, _largest(self._known.values(), could_run))
        return self._answers[key].largest


def capacity_of(node: SizedNode) -> Capacity:
    allocatable = node.status.allocatable
    return Capacity(stored_milli(allocatable.get("cpu", "0")), stored_milli(allocatable.get("memory", "0")))


def _placement(node: SizedNode) -> object:
    return node.metadata.labels, node.spec.taints, node.status.allocatable


def _would_add(new: Capacity, largest: Iterable[Capacity]) -> bool:
    return not any(each.cpu >= new.cpu and each.memory >= new.memory for each in largest)


def _largest(
    nodes: Iterable[tuple[SizedNode, Capacity]], could_run: Callable[[SizedNode], bool]
) -> frozenset[Capacity]:
    kept: list[Capacity] = []
    for node, capacity in sorted(nodes, key=lambda pair: pair[1], reverse=True):
        if capacity.cpu and capacity.memory > (kept[-1].memory if kept else 0) and could_run(node):
            kept.append(capacity)
    return frozenset(kept)


def _named_by(spec: SizedSpec) -> list[str] | None:
    """The only nodes that it could be on, if it names them, as each pod of a DaemonSet does."""
    required = spec.affinity.node_affinity.required
    if required is None:
        return None
    names: list[str] = []
    for term in required.node_selector_terms:
        field = next((f for f in term.match_fields if (f.key, f.operator) == ("metadata.name", "In")), None)
        if field is None:
            return None
        names += field.values
    return names


def _node_filter(spec: SizedSpec) -> Callable[[SizedNode], bool]:
    required = spec.affinity.node_affinity.required
    terms = [
        (
            [each.requirement() for each in term.match_expressions],
            [each.requirement() for each in term.match_fields],
        )
        for term in (required.node_selector_terms if required else ())
        if term.match_expressions or term.match_fields
    ]

    def is_selected(node: Naming) -> bool:
        for on_labels, on_fields in terms:
            if all(each.matches(node.labels) for each in on_labels) and all(
                each.matches({"metadata.name": node.name}) for each in on_fields
            ):
                return True
        return required is None

    def is_tolerated(taint: Taint) -> bool:
        return (
            taint.effect == "PreferNoSchedule"
            or taint.key.startswith(PASSING_TAINTS)
            or any(toleration.tolerates(taint) for toleration in spec.tolerations)
        )

    return lambda node: (
        spec.node_selector.items() <= node.metadata.labels.items()
        and is_selected(node.metadata)
        and all(map(is_tolerated, node.spec.taints))
    )
