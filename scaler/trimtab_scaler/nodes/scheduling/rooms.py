"""Nodes, real or planned, and which of them a pod's selectors and tolerations admit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from trimtab_core.kube.placement import NodeTerms, Taint
from trimtab_core.kube.pods import Amounts
from trimtab_core.selectors import Operator, Requirement
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec

HOSTNAME = "kubernetes.io/hostname"

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Filter = tuple[Flags, str]
"""Which rooms pass, and what is wrong with the others."""

_NAME = "the node's name"
"""Stands for the field, and can be no label's key."""


@dataclass(frozen=True, slots=True, eq=False)
class Room:
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Amounts
    residents: Sequence[PlacedPod] = ()
    """On a planned node, the DaemonSet and static pods that it will have."""
    name: str = ""


class RoomIndex:
    """Each question is answered for all rooms at once, and for each distinct label value once."""

    def __init__(self, rooms: Sequence[Room]) -> None:
        self._rooms = rooms
        self._columns: dict[str, tuple[Numbers, dict[str, int]]] = {}
        self._matching: dict[Requirement, Flags] = {}
        tainted = defaultdict(list)
        for number, room in enumerate(rooms):
            for taint in room.taints:
                if taint.effect != "PreferNoSchedule":
                    tainted[Taint(taint.key, taint.effect, taint.value)].append(number)
        self._without = {taint: ~np.isin(np.arange(len(rooms)), found) for taint, found in tainted.items()}

    def domains(self, key: str) -> Numbers:
        """For each room, a number for its value of the label: from 1, or 0 if it has none."""
        return self._column(key)[0]

    def passing(self, filters: Iterable[Filter]) -> Flags:
        passed = np.ones(len(self._rooms), np.bool_)
        for flags, _ in filters:
            passed &= flags
        return passed

    def selecting(self, spec: PlacementSpec) -> list[Filter]:
        filters = [
            (self._matches(Requirement(key, Operator.IN, (value,))), f"lacks the label {key}={value}")
            for key, value in spec.node_selector.items()
        ]
        if required := spec.affinity.node_affinity.required:
            filters.append((self.satisfying(required), "does not match the pod's node affinity"))
        return filters

    def tolerating(self, spec: PlacementSpec) -> list[Filter]:
        return [
            (rest, f"has the taint {t.key}") for t, rest in self._without.items() if not spec.tolerates(t)
        ]

    def satisfying(self, terms: NodeTerms) -> Flags:
        passed = np.zeros(len(self._rooms), np.bool_)
        for term in terms.node_selector_terms:
            requirements = [each.requirement() for each in term.match_expressions]
            requirements += [replace(each.requirement(), key=_NAME) for each in term.match_fields]
            if requirements:  # an empty term matches nothing
                passed |= self.passing((self._matches(each), "") for each in requirements)
        return passed

    def _matches(self, requirement: Requirement) -> Flags:
        if requirement not in self._matching:
            key = requirement.key
            codes, values = self._column(key)
            verdicts = np.zeros(len(values) + 1, np.bool_)
            if requirement.operator is Operator.IN:
                verdicts[[values[value] for value in requirement.values if value in values]] = True
            else:
                verdicts[:] = [requirement.matches({}), *(requirement.matches({key: v}) for v in values)]
            self._matching[requirement] = verdicts[codes]
        return self._matching[requirement]

    def _column(self, key: str) -> tuple[Numbers, dict[str, int]]:
        if key not in self._columns:
            values: dict[str, int] = {}
            found = (room.name if key == _NAME else room.labels.get(key) for room in self._rooms)
            codes = [0 if value is None else values.setdefault(value, len(values) + 1) for value in found]
            self._columns[key] = np.array(codes, np.int64), values
        return self._columns[key]
