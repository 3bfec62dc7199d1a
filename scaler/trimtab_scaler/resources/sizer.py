"""The Sizer, which right-sizes one workload."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from trimtab_core.documents.forms import form
from trimtab_core.kube.resources import Resource
from trimtab_core.quantities import parse_quantity, stored_milli
from trimtab_scaler.resources.fields import (
    GROUP,
    VERSION,
    Conditions,
    Memory,
    Message,
    PositiveQuantity,
    Spec,
    Status,
)
from trimtab_scaler.resources.metrics import ObjectReference

SIZERS = Resource(GROUP, VERSION, "sizers", "Sizer")
MAX_CONTAINERS = 64
MAX_CHANGES = 10
ANY_CONTAINER = "*"
MIN_HISTORY_SECONDS = 86_400
"""Less than a day's samples may have missed the daily peak."""

ResourceName = Literal["cpu", "memory"]
RESOURCE_NAMES: tuple[ResourceName, ...] = ("cpu", "memory")
QosWish = Literal["Guaranteed", "Burstable"]
FOR_REQUESTS, FOR_LIMITS = "Requests", "Limits"


class SizingMode(StrEnum):
    RECOMMEND = "Recommend"
    INITIAL = "Initial"
    IN_PLACE = "InPlace"


class Bound(Spec):
    # 512m is half a byte, and as a maximum it would kill every pod.
    checks = (
        (
            "!has(self.memory) || !isQuantity(self.memory) || "
            "!quantity(self.memory).isLessThan(quantity('1Mi'))",
            "memory must be at least 1Mi. Write a unit such as Mi or Gi",
        ),
    )

    cpu: PositiveQuantity | None = None
    """Such as 250m."""
    memory: Memory | None = None
    """Such as 512Mi."""

    def milli(self, resource: ResourceName) -> int | None:
        quantity = getattr(self, resource)
        if quantity is None:
            return None
        milli = stored_milli(str(quantity))
        return milli if resource == "cpu" else milli - milli % 1000

    @model_validator(mode="after")
    def _check_unit(self) -> Self:
        self.require(self.memory is None or parse_quantity(self.memory) >= 2**20)
        return self


class ContainerPolicy(Spec):
    checks = (
        (
            "!has(self.minAllowed) || !has(self.minAllowed.memory) || !isQuantity(self.minAllowed.memory) || "
            "!has(self.maxAllowed) || !has(self.maxAllowed.memory) || !isQuantity(self.maxAllowed.memory) || "
            "!quantity(self.maxAllowed.memory).isLessThan(quantity(self.minAllowed.memory))",
            "maxAllowed.memory must be at least minAllowed.memory",
        ),
    )

    name: Annotated[
        str,
        Field(max_length=63),
        *form(
            r"^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$",
            "a container's name",
            "Use lower-case letters, digits and -, or * alone for every container",
        ),
    ]
    """The container, or `*` for every one that has no entry of its own."""
    resources: tuple[ResourceName, ...] | None = Field(None, max_length=2)
    """The requests that may change. By default both, and with an empty list the container is left alone."""
    min_allowed: Bound = Bound()
    """The least that it may request."""
    max_allowed: Bound = Bound()
    """The most that it may request."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        self.require(self._is_ordered("memory"))
        if not self._is_ordered("cpu"):  # CEL cannot see a field that takes both 0.5 and 500m
            raise ValueError("maxAllowed.cpu must be at least minAllowed.cpu")
        return self

    def _is_ordered(self, resource: ResourceName) -> bool:
        least, most = self.min_allowed.milli(resource), self.max_allowed.milli(resource)
        return not (least and most and least > most)


_UNBOUNDED = ContainerPolicy(name=ANY_CONTAINER)


class SizerSpec(Spec):
    """Sets one workload's CPU and memory requests from its history."""

    target_ref: ObjectReference
    """The workload, in the same namespace."""
    mode: SizingMode = SizingMode.RECOMMEND
    """`Recommend` only reports. `Initial` sets the requests of new pods. `InPlace` also resizes running
    ones."""
    containers: tuple[ContainerPolicy, ...] = Field(
        (),
        max_length=MAX_CONTAINERS,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """Bounds for each container."""
    qos_class: QosWish | None = None
    """The class that pods should have. By default they keep theirs, but a new pod that asks for nothing
    becomes Burstable."""
    allow_eviction: bool = False
    """With `InPlace`, whether a pod that cannot be resized may be evicted, if its disruption budget
    agrees."""
    max_resizing: int = Field(2, ge=1, le=100)
    """How many pods may be resizing, or being replaced, at once."""

    @field_validator("containers")
    @classmethod
    def _check_names(cls, policies: tuple[ContainerPolicy, ...]) -> tuple[ContainerPolicy, ...]:
        names = [policy.name for policy in policies]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{twice} has two entries. Merge them")
        return policies

    def policy_for(self, container: str) -> ContainerPolicy:
        policies = {policy.name: policy for policy in self.containers}
        return policies.get(container) or policies.get(ANY_CONTAINER) or _UNBOUNDED


class Quantities(Status):
    cpu: str | None = None
    """In cores."""
    memory: str | None = None
    """In bytes."""


class ContainerSizeStatus(Status):
    name: str
    """The container."""
    present: Quantities = Quantities()
    """What its newest pod requests."""
    recommended: Quantities = Quantities()
    """What history calls for. A resource with too little history is absent."""
    target: Quantities = Quantities()
    """That, within `minAllowed` and `maxAllowed`. A request that is left alone is absent. A LimitRange, a
    quota or a node may hold a pod short of it."""
    history_seconds: int = 0
    """How much history backs it, without the gaps."""
    oom_killed_at: str | None = None
    """The most memory that it has been OOM-killed at. It is never offered that again."""
    note: Message = ""
    """Why `target` differs from `recommended`, and what holds a pod short of `target`."""


class SizeChange(Status):
    time: datetime
    """When."""
    action: str
    """`Recommended`, `Resized` or `Evicted`."""
    message: Message = ""
    """What, and why."""


class SizerStatus(Status):
    observed_generation: int | None = None
    """The generation of the spec that this was made from."""
    reference: str = ""
    """The workload, as Kind/name."""
    state: str = ""
    """In a word."""
    summary: Message = ""
    """In a sentence."""
    containers: tuple[ContainerSizeStatus, ...] = Field((), max_length=MAX_CONTAINERS)
    """For each container."""
    sized_for: str = ""
    """`Requests`, or with more headroom `Limits`, which a Guaranteed pod's requests also are."""
    qos_class: str = ""
    """The class of the newest pod."""
    target_qos_class: str = ""
    """The class of a pod that has the target requests."""
    pods: int = 0
    """The workload's live pods."""
    sized_pods: int = 0
    """Those that have the target requests."""
    changes: tuple[SizeChange, ...] = Field((), max_length=MAX_CHANGES)
    """The last few, newest last."""
    conditions: Conditions = ()
    """`Recommending` says whether there is enough history, `Applying` whether `target` is in force, and
    `Admitting` whether new pods seem to get it. With `InPlace`, `Progressing` is False while running pods
    cannot reach it."""
