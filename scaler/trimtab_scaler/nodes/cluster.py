"""The cluster as one pass sees it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from trimtab_core.kube.objects import Key, Named
from trimtab_scaler.nodes.objects import Autoscaler, Controller, DisruptionBudget, Node, PlacedPod, Workload
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec
from trimtab_scaler.nodes.scheduling.volumes import Claim, CsiNode, PersistentVolume, Storage, StorageClass

Sizes = Mapping[str, Mapping[str, str]]
"""The requests of each container that changes."""


class Sizing(NamedTuple):
    """A Sizer that is in force."""

    since: float
    sizes: Callable[[PlacementSpec], Sizes]


@dataclass(frozen=True)
class Cluster:
    nodes: Sequence[Node] = ()
    pods: Sequence[PlacedPod] = ()
    daemon_sets: Sequence[Controller] = ()
    controllers: Sequence[Controller] = ()
    """The other kinds that make pods."""
    budgets: Sequence[DisruptionBudget] = ()
    autoscalers: Sequence[Autoscaler] = ()
    namespaces: Sequence[Named] = ()
    claims: Sequence[Claim] = ()
    volumes: Sequence[PersistentVolume] = ()
    storage_classes: Sequence[StorageClass] = ()
    csi_nodes: Sequence[CsiNode] = ()
    sizings: Mapping[Workload, Sizing] = field(default_factory=dict)
    memory_used: Mapping[Key, int] | None = None
    """Each pod's recent peak, in thousandths of a byte. None while it is not known."""

    @cached_property
    def nodes_by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def nodes_by_machine(self) -> Mapping[str, Node]:
        return {
            node.machine: node
            for node in sorted(self.nodes, key=lambda node: (node.is_ready, node.metadata.seniority))
        }

    @cached_property
    def shared_machines(self) -> frozenset[str]:
        """Those that several Nodes claim, as after a change of host name."""
        return frozenset(
            machine for machine, count in Counter(node.machine for node in self.nodes).items() if count > 1
        )

    @cached_property
    def controllers_by_uid(self) -> Mapping[str, Controller]:
        return {controller.metadata.uid: controller for controller in self.controllers}

    @cached_property
    def newest_pods(self) -> Mapping[str, PlacedPod]:
        """By their owner's uid, in the namespaces that have a Sizer."""
        namespaces = {namespace for namespace, _, _ in self.sizings}
        found: dict[str, tuple[datetime, PlacedPod]] = {}
        for pod in self.pods:
            if pod.metadata.namespace in namespaces and (created := pod.metadata.creation_timestamp):
                for owner in pod.metadata.owner_references:
                    if owner.uid not in found or created >= found[owner.uid][0]:
                        found[owner.uid] = created, pod
        return {uid: pod for uid, (_, pod) in found.items()}

    @cached_property
    def attach_limits(self) -> Mapping[str, Mapping[str, int]]:
        return {each.metadata.name: each.limits for each in self.csi_nodes}

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.claims, self.volumes, self.storage_classes, self.pods)

    def pods_on(self, node: str) -> Sequence[PlacedPod]:
        """Those that have not finished, with those that the scheduler has promised the node."""
        return self._by_node.get(node, ())

    def workloads_of(self, pod: PlacedPod) -> list[Workload]:
        """Its controller's own controller, such as a ReplicaSet's Deployment, and then its controller."""
        owner = pod.metadata.controller
        controller = self.controllers_by_uid.get(owner.uid) if owner else None
        owners = controller.metadata.controller if controller else None, owner
        return [(pod.metadata.namespace, each.kind, each.name) for each in owners if each]

    def maker_of(self, pod: PlacedPod) -> Controller | None:
        if (owner := pod.metadata.controller) is None:
            return None
        return self.controllers_by_uid.get(owner.uid) or self._daemon_sets_by_uid.get(owner.uid)

    def is_occupied(self, node: str) -> bool:
        return any(not pod.follows_its_node for pod in self.pods_on(node))

    @cached_property
    def _daemon_sets_by_uid(self) -> Mapping[str, Controller]:
        return {each.metadata.uid: each for each in self.daemon_sets}

    @cached_property
    def _by_node(self) -> Mapping[str, Sequence[PlacedPod]]:
        found = defaultdict(list)
        for pod in self.pods:
            if not pod.is_finished:
                found[pod.spec.node_name or pod.status.nominated_node_name].append(pod)
        return found
