"""The NodeGroup: one group of like machines at a cloud provider."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trimtab_core.kube.resources import Resource
from trimtab_core.mode import Mode
from trimtab_scaler.providers.protocol import CapacityType
from trimtab_scaler.resources.fields import (
    GROUP,
    VERSION,
    Conditions,
    Count,
    LabelKey,
    LabelValue,
    Message,
    Name,
    Quantity,
    Spec,
    Status,
)

NODE_GROUPS = Resource(GROUP, VERSION, "nodegroups", "NodeGroup", namespaced=False)
DISCOVERED = "trimtab.dev/discovered"
"""The label on a NodeGroup that trimtab made for a group that its provider found."""
KEPT = "RemovalAborted"
MAX_TRACKED_NODES = 1000
MAX_REMOVALS = 100
MAX_WAITING = 50
MAX_EXPECTED = 50
MAX_START_UPS = 10
MAX_TEMPLATE_ENTRIES = 256


class TaintSpec(Spec):
    key: LabelKey
    """The taint's key."""
    value: LabelValue = ""
    """Its value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """Its effect."""


class TemplateSpec(Spec):
    labels: dict[str, LabelValue] = Field({}, max_length=128)
    """Those of a new node."""
    taints: tuple[TaintSpec, ...] = Field((), max_length=64)
    """Those of a new node."""
    allocatable: dict[str, Quantity] = Field({}, max_length=64)
    """A new node's room for pods, by resource."""


class ScaleDown(Spec):
    """What is left out comes from Cluster Autoscaler's tags on the group, then from the settings."""

    utilization_threshold: float | None = Field(None, ge=0, le=1)
    """A node whose requests stay under this share is drained. With 0, only empty nodes go."""
    unneeded_seconds: Count | None = None
    """How long a node must be unneeded before it goes."""


class Consolidation(Spec):
    max_nodes: int = Field(1, ge=1, le=MAX_REMOVALS)
    """How many of the group's nodes may be merged or replaced at a time."""
    eviction_cost: float = Field(0.5, ge=0)
    """What each eviction must save, as a share of what the cluster's average pod costs to run."""


class Ahead(Spec):
    """Nodes for the replicas that Autoscalers expect, from their schedules and forecasts."""

    enabled: bool = True
    """With false, the group neither starts nor keeps a node for a pod that does not exist yet."""
    startup_seconds: int | None = Field(None, ge=0, le=1800)
    """From a launch until its nodes can take pods. The default is measured, and 240 until it has been."""


class NodeGroupSpec(Spec):
    """Grows one group of machines for pods that fit nowhere, and removes the nodes that are not needed."""

    checks = (
        (
            "!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize",
            "maxSize must be at least minSize",
        ),
        (
            "self.provider == oldSelf.provider && has(self.id) == has(oldSelf.id) && "
            "(!has(self.id) || self.id == oldSelf.id)",
            "provider and id cannot change, since the status tracks that group's machines. "
            "Make a new NodeGroup",
        ),
    )

    provider: Name
    """A provider that the service's settings name under `nodes.providers`."""
    id: str | None = Field(None, min_length=1, max_length=1024)
    """What the provider calls the group. The default is this object's name."""
    mode: Mode = Mode.ACTIVE
    min_size: Count | None = None
    """The fewest machines. A smaller group is grown to this. The default is the cloud's own bound, or 0."""
    max_size: Count | None = None
    """The most machines. The default is the cloud's own bound; with neither, the group does not grow."""
    priority: int | None = None
    """Of the groups that fit a pod, those with the highest priority grow first. The default comes from
    Cluster Autoscaler's priority ConfigMap, and is otherwise 0."""
    capacity_type: CapacityType | None = None
    """The default is what the provider says. A spot node is never replaced with another to save money."""
    price_per_hour: float | None = Field(None, ge=0.000001, le=1e9)
    """For one machine, in any one currency. Among groups of equal priority, the cheapest mix is bought."""
    template: TemplateSpec | None = None
    """Adds to what the provider says a new node will be like. A real, ready member outranks both."""
    scale_down: ScaleDown | None = None
    consolidation: Consolidation | None = None
    """Set it, even to `{}`, to let busy nodes be merged or replaced with cheaper ones."""
    ahead: Ahead | None = None

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        self.require(self.min_size is None or self.max_size is None or self.min_size <= self.max_size, True)
        return self


class LaunchStatus(Status):
    token: str
    """It makes a repeat of the request harmless."""
    from_size: int
    """The group's target size before."""
    count: int
    """How many machines to add."""
    time: datetime
    """When it was decided."""
    accepted: bool = False
    """The provider has taken the request."""
    ahead: bool = False
    """It is for pods that do not exist yet."""


class TimedLaunchStatus(Status):
    since: datetime
    """When it was decided."""
    nodes: int
    """It is over when this many of the group's nodes can take pods."""


class StartUpStatus(Status):
    seconds: int | None = None
    """What four in five of the recent launches took at most."""
    recent_seconds: tuple[int, ...] = Field((), max_length=MAX_START_UPS)
    """What each took, oldest first."""
    timing: TimedLaunchStatus | None = None
    """The launch that is being timed."""


class ExpectedStatus(Status):
    namespace: str
    """The Autoscaler's namespace."""
    autoscaler: str
    """Its name."""
    time: datetime
    """When it expects the pods."""
    pods: int
    """How many of them this group has, or is getting, room for."""


class BackOffStatus(Status):
    reason: Message
    """What failed."""
    failed_at: datetime
    """When it did."""
    until: datetime
    """It is remembered after this, so that the next one lasts twice as long."""
    failures: int = 1
    """How many times in a row."""


class AwaitedStatus(Status):
    name: str
    """What the provider calls the machine."""
    since: datetime
    """When the wait began."""
    ordered: bool = False
    """It was seen to start, so it is not an old machine whose node goes by another name."""
    failed: bool = False
    """The group has been backed off for it, once."""


class RemovalCause(StrEnum):
    EMPTY = "Empty"
    UNDERUSED = "Underused"
    MERGE = "Merge"
    REPLACE = "Replace"

    @property
    def is_consolidation(self) -> bool:
        return self in (RemovalCause.MERGE, RemovalCause.REPLACE)


class RemovalPhase(StrEnum):
    REPLACING = "Replacing"
    """Waiting for the node that will take its pods."""
    DRAINING = "Draining"
    DELETING = "Deleting"
    """The provider has been, or is about to be, told to delete the machine."""


class SurgeStatus(Status):
    namespace: str
    """The Autoscaler's namespace."""
    autoscaler: str
    """Its name."""
    replicas: int
    """The floor that the Autoscaler is asked to keep while this entry stands."""


class RemovalStatus(Status):
    node: str
    """The node's name."""
    instance: str
    """What the provider calls its machine."""
    cause: RemovalCause
    """Why it goes."""
    phase: RemovalPhase
    """How far that has come."""
    started: datetime
    """When the removal began."""
    progressed: datetime
    """When the phase began, or a pod last left."""
    pods: int = 0
    """How many have yet to leave."""
    surges: tuple[SurgeStatus, ...] = Field((), max_length=1000)
    """The spare replicas that the drain asks for."""


class NodeStatus(Status):
    name: str
    """The node's name."""
    reason: str
    """In a word, why the node stays or goes."""
    message: Message = ""
    """The reason, in a sentence."""
    utilization: int | None = None
    """The larger of its CPU and memory requests, or its GPUs, in percent."""
    unneeded_since: datetime | None = None
    """Since when the cluster could do without it."""
    due_at: datetime | None = None
    """When it may go, if it stays unneeded."""
    kept_until: datetime | None = None
    """After a removal that failed, when the next may be tried."""


class WaitingStatus(Status):
    """Unschedulable pods that are alike, and what this group does for them."""

    namespace: str
    """The pods' namespace."""
    owner: str = ""
    """Their controller, as Kind/name."""
    examples: tuple[str, ...] = Field((), max_length=5)
    """A few of their names."""
    count: int
    """How many there are."""
    helped: bool = False
    """This group has, or is getting, room for some of them."""
    message: Message
    """What the group does for them, or why it cannot help."""


class LearntStatus(Status):
    """What a real node was like, for when the group is empty."""

    revision: str = ""
    """The template's revision that this holds for."""
    allocatable: dict[str, str] = {}
    """The node's room for pods, by resource."""
    attach_limits: dict[str, int] = {}
    """The most volumes, by CSI driver."""


class TaintStatus(Status):
    key: str
    """The taint's key."""
    effect: str
    """Its effect."""
    value: str = ""
    """Its value."""


class TemplateStatus(Status):
    allocatable: dict[str, str] = {}
    """A new node's room for pods, by resource."""
    labels: dict[str, str] = {}
    """Those of a new node."""
    taints: tuple[TaintStatus, ...] = Field((), max_length=MAX_TEMPLATE_ENTRIES)
    """Those of a new node."""
    zones: tuple[str, ...] = Field((), max_length=MAX_TEMPLATE_ENTRIES)
    """Where a new node may start."""
    revision: str = ""
    """It changes whenever new machines may differ from earlier ones."""


_PerNode = Field(max_length=MAX_TRACKED_NODES)


class NodeGroupStatus(Status):
    observed_generation: int | None = None
    """The generation of the spec that this was made from."""
    state: str | None = None
    """In a word, what the group is doing or what stops it. The conditions say more."""
    summary: Message | None = None
    """The same in a sentence. In Observe mode, what trimtab would do."""
    observed_time: datetime | None = None
    """When the decision shown here was made. The leader decides more often than it writes."""
    refreshed: str | None = None
    """The value of the annotation trimtab.dev/refresh that this status answers."""
    min_size: int | None = None
    """The bounds in force: the spec's, within the cloud's."""
    max_size: int | None = None
    """The upper of those bounds."""
    priority: int | None = None
    """The priority in force."""
    capacity_type: CapacityType | None = None
    """The capacity type in force."""
    target_size: int | None = None
    """How many machines the provider has been asked for."""
    desired_size: int | None = None
    """What trimtab decided, also in Observe mode."""
    ready_nodes: int | None = None
    """Members that can take pods."""
    upcoming_nodes: int | None = None
    """Machines that were asked for and cannot take pods yet."""
    launch: LaunchStatus | None = None
    """A request to grow that the provider's listing does not show yet. It is saved before it is sent."""
    awaited_machines: Annotated[tuple[AwaitedStatus, ...], _PerNode] = ()
    """Machines that have no node yet."""
    deleted_machines: Annotated[dict[str, datetime], _PerNode] = {}
    """Those that the provider still lists as live after it was told to delete them, and when it was."""
    abandoned_machines: int = 0
    """Places in the target size that were given up on, and that the provider has not withdrawn."""
    back_off: BackOffStatus | None = None
    """After a failure to grow, the group is left alone for a while."""
    ahead_back_off: BackOffStatus | None = None
    """After a launch for expected pods was refused. The group may still grow for real ones."""
    consolidation_back_off: BackOffStatus | None = None
    """After a consolidation that the scheduler undid."""
    removals: tuple[RemovalStatus, ...] = Field((), max_length=MAX_REMOVALS)
    """Nodes on their way out. Each step is saved before it is taken."""
    nodes: Annotated[tuple[NodeStatus, ...], _PerNode] = ()
    """Why each member stays or goes."""
    waiting: tuple[WaitingStatus, ...] = Field((), max_length=MAX_WAITING)
    """The cluster's unschedulable pods, oldest first."""
    expected: tuple[ExpectedStatus, ...] = Field((), max_length=MAX_EXPECTED)
    """Pods that do not exist yet, and that nodes are started or kept for, soonest first."""
    start_up: StartUpStatus | None = None
    """How long a launch takes to give nodes that can take pods."""
    template: TemplateStatus | None = None
    """What the provider last said a new node will be like."""
    learnt: LearntStatus | None = None
    conditions: Conditions = ()
    """What is well and what is not, each with a reason and a message."""
