"""What the node decision takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from trimtab_scaler.nodes.objects import Node, PlacedPod, PlacementSpec
from trimtab_scaler.providers.protocol import GroupState
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import NodeGroupSpec

UNFILLED = "(no instance yet)"


@dataclass(frozen=True, slots=True)
class Timing:
    unneeded_seconds: float = 600
    provision_seconds: float = 900
    back_off_seconds: float = 300
    settle_seconds: float = 5
    """Between tainting a node and deleting it, for the scheduler to finish what it had begun."""


@dataclass(frozen=True, slots=True)
class Launch:
    token: str
    from_size: int
    count: int
    time: float
    accepted: bool = False


@dataclass(frozen=True, slots=True)
class GroupMemory:
    """All of it is saved in the NodeGroup's status before anything is done."""

    launch: Launch | None = None
    awaited_since: Mapping[str, float] = field(default_factory=dict)
    """For each instance that has no node yet, and for `UNFILLED`."""
    back_off_until: float | None = None
    back_off_reason: str | None = None
    unneeded_since: Mapping[str, float] = field(default_factory=dict)
    deleting: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    spec: NodeGroupSpec
    memory: GroupMemory
    cloud: GroupState | None
    """The provider's last good answer."""
    problem: Finding | None = None
    """Why the group must be left alone. Its nodes on their way still count."""


@dataclass(frozen=True)
class Cluster:
    nodes: Sequence[Node] = ()
    pods: Sequence[PlacedPod] = ()
    daemons: Sequence[PlacementSpec] = ()

    @cached_property
    def nodes_by_id(self) -> Mapping[str, Node]:
        return {node.spec.provider_id: node for node in self.nodes}

    @cached_property
    def occupied(self) -> frozenset[str]:
        """The nodes that pods run on, or have been promised."""
        pods = (pod for pod in self.pods if pod.needs_its_node)
        return frozenset(pod.spec.node_name or pod.status.nominated_node_name for pod in pods)


@dataclass(frozen=True, slots=True)
class GroupPlan:
    memory: GroupMemory
    findings: Sequence[Finding]
    target_size: int | None = None
    desired_size: int | None = None
    ready: int | None = None
    upcoming: int | None = None
    launch: Launch | None = None
    """To be sent, or sent again."""
    launch_reason: str = ""
    cancel: int = 0
    discard: Sequence[str] = ()
    """Instances that never became nodes."""
    mark: Sequence[Node] = ()
    unmark: Sequence[Node] = ()
    delete: Sequence[Node] = ()

    @property
    def acts(self) -> bool:
        return bool(self.launch or self.cancel or self.discard or self.mark or self.unmark or self.delete)


@dataclass(frozen=True, slots=True)
class Plan:
    groups: Mapping[str, GroupPlan]
    unmark: Sequence[Node] = ()
    """Nodes left tainted by a group that is gone."""
    unhelped: Sequence[tuple[PlacedPod, str]] = ()
    """Waiting pods that no growth will help, and why."""
