"""What the node decision takes and gives. Its memory is each NodeGroup's status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.pods import Amounts
from trimtab_scaler.nodes.markers import Mark
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.providers.protocol import GroupState, Instance
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import LaunchStatus, NodeGroupSpec, NodeGroupStatus
from trimtab_scaler.resources.pause import Pause

READY = "Ready"
ABLE_TO_GROW = "AbleToGrow"
ABLE_TO_SHRINK = "AbleToShrink"


@dataclass(frozen=True, slots=True)
class Policy:
    unneeded_seconds: float = 600
    unready_seconds: float = 1200
    provision_seconds: float = 900
    back_off_seconds: float = 300
    drain_seconds: float = 600
    """How long a drain may go without a pod leaving."""
    settle_seconds: float = 5
    """Between tainting a node and emptying it, for the scheduler to finish what it had begun."""
    utilization_threshold: float = 0.5
    drain_patience: float = 18
    """The most times the unneeded time that a node with pods waits."""
    max_removals: int = 10
    max_drains: int = 3
    expendable_priority: int = -10
    """A pod below this brings no node, and need not fit elsewhere."""
    little_memory: int = 64 * 2**20 * 1000
    """A pod that requests less, in thousandths of a byte, is moved only if its use has been measured."""
    limits: Amounts = field(default_factory=dict)
    """On the whole cluster: `nodes`, and any allocatable resource."""

    @property
    def penalty_seconds(self) -> float:
        """How long a node is left alone after its drain has failed, perhaps with pods evicted for nothing."""
        return 3 * self.drain_seconds


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    spec: NodeGroupSpec
    status: NodeGroupStatus
    cloud: GroupState | None
    """The provider's last good answer."""
    problem: Finding | None = None
    """Why nothing can be asked of the provider. The group's nodes on their way still count."""
    pause: Pause | None = None
    rival: str | None = None
    """Says which other autoscaler manages the group. trimtab then only observes."""
    priority: int = 0
    """For when the spec gives none."""
    generation: int = 0

    @property
    def is_released(self) -> bool:
        return self.pause is not None and self.pause.released


@dataclass(frozen=True, slots=True)
class Evictions:
    node: Node
    pods: Sequence[PlacedPod]
    """To evict now, in order."""
    later: Sequence[PlacedPod]
    """The rest that must leave. If one of them cannot, none is evicted."""
    known: frozenset[str]
    """The UIDs of the node's pods. If it has others, the plan is out of date."""


@dataclass(frozen=True, slots=True)
class GroupPlan:
    status: NodeGroupStatus
    """Saved before anything is done."""
    launch: LaunchStatus | None = None
    """To be sent, or sent again."""
    launch_reason: str = ""
    cancel: int = 0
    discard: Sequence[Instance] = ()
    """Instances that never became nodes."""
    marks: Sequence[tuple[Node, Mark | None]] = ()
    evictions: Sequence[Evictions] = ()
    delete: Sequence[Node] = ()
    news: Sequence[tuple[str, str]] = ()
    """Reasons and messages, for events."""

    @property
    def calls_provider(self) -> bool:
        return bool(self.launch or self.cancel or self.discard or self.delete)

    @property
    def acts(self) -> bool:
        return bool(self.calls_provider or self.marks or self.evictions)


class Notice(NamedTuple):
    pod: Metadata
    message: str


@dataclass(frozen=True, slots=True)
class Plan:
    groups: Mapping[str, GroupPlan]
    unmark: Sequence[Node] = ()
    """Nodes left tainted by a group that is gone."""
    unhelped: Sequence[Notice] = ()
    """Waiting pods that no growth will help. Of very many, each pass names some."""
    helped: Mapping[str, Sequence[Metadata]] = field(default_factory=dict)
    """By group, some of the pods that its launch is for."""
    wants_memory: bool = False
    """Some node might be drained, so pods' measured memory should be kept fresh."""
