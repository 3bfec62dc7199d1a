"""The Autoscaler: an `autoscaling/v2` HPA's spec and status, plus more."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from trimtab_core.kube.resources import Resource
from trimtab_core.mode import Mode
from trimtab_scaler.resources.fields import (
    GROUP,
    VERSION,
    Conditions,
    Message,
    PositiveCount,
    Quantity,
    Spec,
    Status,
)
from trimtab_scaler.resources.metrics import (
    Metric,
    MetricStatus,
    ObjectReference,
    ResourceSource,
    ResourceTarget,
)

AUTOSCALERS = Resource(GROUP, VERSION, "autoscalers", "Autoscaler")
MAX_METRICS = 32
MAX_DECISIONS = 10
MAX_RECENT_CHANGES = 64

_DEFAULT_METRIC = Metric(
    type="Resource",
    resource=ResourceSource(name="cpu", target=ResourceTarget(type="Utilization", average_utilization=80)),
)


class Policy(Spec):
    type: Literal["Pods", "Percent"]
    value: PositiveCount
    period_seconds: int = Field(ge=1, le=1800)


class DirectionRules(Spec):
    stabilization_window_seconds: int | None = Field(None, ge=0, le=3600)
    """Move only as far as every proposal in this window agrees. The default is 0 up and 300 down."""
    select_policy: Literal["Max", "Min", "Disabled"] | None = None
    """Which policy applies: by default the one that allows the biggest move."""
    policies: tuple[Policy, ...] | None = Field(None, min_length=1, max_length=16)
    """How far the count may move in a period."""
    tolerance: Quantity | None = None
    """The fraction by which a metric may miss its target before the count moves. The default is 0.1."""


class Behavior(Spec):
    scale_up: DirectionRules | None = None
    scale_down: DirectionRules | None = None


class AutoscalerSpec(Spec):
    """Scales one workload to the largest count that its metrics propose."""

    ordered = ("minReplicas", "maxReplicas")

    scale_target_ref: ObjectReference
    """The workload: any kind with a scale subresource, in the same namespace."""
    mode: Mode = Mode.ACTIVE
    min_replicas: PositiveCount = 1
    """The fewest replicas to keep."""
    max_replicas: PositiveCount
    """The most replicas to run."""
    metrics: tuple[Metric, ...] = Field((), max_length=MAX_METRICS)
    """Each proposes a count, and the largest wins. With none, CPU is held at 80% of its request."""
    behavior: Behavior | None = None
    """Windows and rate limits. As in the HPA, leaving it out differs from `{}`."""

    @property
    def effective_metrics(self) -> tuple[Metric, ...]:
        return self.metrics or (_DEFAULT_METRIC,)


class ProposalStatus(Status):
    name: str
    type: str
    value: str | None = None
    target: str
    replicas: int | None = None
    error: Message | None = None


class DecisionStatus(Status):
    time: datetime
    from_replicas: int
    to_replicas: int
    reason: Message


class ChangeStatus(Status):
    time: datetime
    from_replicas: int
    to_replicas: int


class AutoscalerStatus(Status):
    observed_generation: int | None = None
    reference: str | None = None
    """The workload, as Kind/name."""
    current_replicas: int | None = None
    desired_replicas: int | None = None
    """What trimtab decided, also in Observe mode."""
    state: str | None = None
    """In a word, what the Autoscaler is doing or what stops it. The conditions say more."""
    winner: str | None = None
    """The metric with the largest proposal."""
    summary: Message | None = None
    """Each metric's value against its target."""
    last_scale_time: datetime | None = None
    current_metrics: tuple[MetricStatus, ...] = Field((), max_length=MAX_METRICS)
    proposals: tuple[ProposalStatus, ...] = Field((), max_length=MAX_METRICS)
    """For each metric: its value, its target, and the count that it asks for or why it cannot."""
    decisions: tuple[DecisionStatus, ...] = Field((), max_length=MAX_DECISIONS)
    """The last few changes, oldest first, each with its reason."""
    recent_changes: tuple[ChangeStatus, ...] = Field((), max_length=MAX_RECENT_CHANGES)
    """The changes that rate limits still count, so that the limits hold across a restart."""
    conditions: Conditions = ()
