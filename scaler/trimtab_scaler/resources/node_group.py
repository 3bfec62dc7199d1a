"""The NodeGroup: one group of like machines at a cloud provider."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from trimtab_core.kube.resources import Resource
from trimtab_core.mode import Mode
from trimtab_scaler.resources.fields import (
    GROUP,
    VERSION,
    Conditions,
    Count,
    LabelKey,
    LabelValue,
    Name,
    Quantity,
    Spec,
    Status,
)

NODE_GROUPS = Resource(GROUP, VERSION, "nodegroups", "NodeGroup", namespaced=False)
MAX_TRACKED_NODES = 1000


class TaintSpec(Spec):
    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class TemplateSpec(Spec):
    labels: dict[str, LabelValue] = Field({}, max_length=128)
    taints: tuple[TaintSpec, ...] = Field((), max_length=64)
    allocatable: dict[str, Quantity] = Field({}, max_length=64)


class NodeGroupSpec(Spec):
    """Grows one group of machines for pods that fit nowhere, and removes its empty nodes."""

    ordered = ("minSize", "maxSize")

    provider: Name
    """A provider that the service's settings name under `nodes.providers`."""
    id: str | None = Field(None, min_length=1, max_length=1024)
    """What the provider calls the group. The default is this object's name."""
    mode: Mode = Mode.ACTIVE
    min_size: Count = 0
    """The fewest machines. A smaller group is grown to this."""
    max_size: Count
    """The most machines. A larger group is not grown, and loses only empty nodes."""
    priority: int = 0
    """Of the groups that fit a pod, those with the highest priority grow first."""
    template: TemplateSpec | None = None
    """Adds to what the provider says a new node will be like. A real, ready member outranks both."""


class LaunchStatus(Status):
    token: str
    from_size: int
    count: int
    time: datetime
    accepted: bool = False


class Since(Status):
    name: str
    since: datetime


class NodeGroupStatus(Status):
    observed_generation: int | None = None
    target_size: int | None = None
    """How many machines the provider has been asked for."""
    desired_size: int | None = None
    """What trimtab decided, also in Observe mode."""
    ready_nodes: int | None = None
    upcoming_nodes: int | None = None
    """Machines that were asked for and cannot take pods yet."""
    launch: LaunchStatus | None = None
    """A request to grow that the provider's listing does not show yet. It is saved before it is sent."""
    awaited_machines: tuple[Since, ...] = Field((), max_length=MAX_TRACKED_NODES)
    """Machines that have no node yet."""
    back_off_until: datetime | None = None
    back_off_reason: str | None = None
    unneeded_nodes: tuple[Since, ...] = Field((), max_length=MAX_TRACKED_NODES)
    deleting_nodes: tuple[str, ...] = Field((), max_length=MAX_TRACKED_NODES)
    """Nodes whose machines the provider has been, or is about to be, told to delete."""
    conditions: Conditions = ()
