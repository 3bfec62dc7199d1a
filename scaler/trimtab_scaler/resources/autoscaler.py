"""The Autoscaler: an `autoscaling/v2` HPA's spec and status, plus more."""

from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from trimtab_core.kube.resources import Resource
from trimtab_core.mode import Mode
from trimtab_scaler.resources.fields import (
    GROUP,
    VERSION,
    Conditions,
    Count,
    Message,
    PositiveCount,
    Quantity,
    Spec,
    Status,
)
from trimtab_scaler.resources.forecast import (
    MAX_EXPECTED,
    ExpectedStatus,
    Forecast,
    ForecastStatus,
    TuningStatus,
)
from trimtab_scaler.resources.metrics import (
    Metric,
    MetricStatus,
    ObjectReference,
    ResourceSource,
    ResourceTarget,
)
from trimtab_scaler.resources.sources import Fallback, Query

AUTOSCALERS = Resource(GROUP, VERSION, "autoscalers", "Autoscaler")
REFRESH = "trimtab.dev/refresh"
"""When this annotation changes, the leader decides at once, and echoes it in `status.refreshed`."""
MAX_METRICS = 32
MAX_DECISIONS = 10
MAX_RECENT_CHANGES = 64

_DEFAULT_METRIC = Metric(
    type="Resource",
    resource=ResourceSource(name="cpu", target=ResourceTarget(type="Utilization", average_utilization=80)),
)


class Policy(Spec):
    type: Literal["Pods", "Percent"]
    """Whether `value` is a count or a percentage of the replicas."""
    value: PositiveCount
    """The most that the count may move in a period."""
    period_seconds: int = Field(ge=1, le=1800)
    """That period's length."""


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
    """For adding replicas."""
    scale_down: DirectionRules | None = None
    """For removing replicas."""


class AutoscalerSpec(Spec):
    """Scales one workload to the largest count that its metrics propose."""

    ordered = ("minReplicas", "maxReplicas")
    checks = (
        (
            "self.minReplicas > 0 || (has(self.metrics) && self.metrics.exists(m, "
            "!(m.type in ['Resource', 'ContainerResource', 'Pods']) && "
            "(!has(m.schedule) || (has(m.schedule.minReplicas) && m.schedule.minReplicas > 0))))",
            "with minReplicas: 0, nothing here could wake the workload. Add an Object, External, Prometheus, "
            "Alert or Proportional metric, or a Schedule with minReplicas",
        ),
        (
            "self.minReplicas > 0 || !has(self.behavior) || !has(self.behavior.scaleUp) || "
            "!has(self.behavior.scaleUp.selectPolicy) || self.behavior.scaleUp.selectPolicy != 'Disabled'",
            "with minReplicas: 0, behavior.scaleUp.selectPolicy: Disabled could never wake the workload",
        ),
        (
            "!has(self.forecast) || !has(self.metrics) || size(self.metrics) == 0 || self.metrics.exists(m, "
            "has(m.pods) || (has(m.resource) && m.resource.name == 'cpu') || "
            "(has(m.containerResource) && m.containerResource.name == 'cpu') || "
            "(has(m.prometheus) && m.prometheus.target.type != 'Value') || "
            "(has(m.object) && m.object.target.type != 'Value') || "
            "(has(m.external) && m.external.target.type != 'Value'))",
            "nothing here can be forecast. Add CPU, a Pods metric, or a total with an AverageValue or "
            "Capacity target, or remove `forecast`",
        ),
    )

    scale_target_ref: ObjectReference
    """The workload: any kind with a scale subresource, in the same namespace."""
    mode: Mode = Mode.ACTIVE
    min_replicas: Count = 1
    """The fewest replicas to keep. With 0, the workload sleeps when it is idle."""
    max_replicas: PositiveCount
    """The most replicas to run."""
    metrics: tuple[Metric, ...] = Field((), max_length=MAX_METRICS)
    """Each proposes a count, and the largest wins. With none, CPU is held at 80% of its request."""
    behavior: Behavior | None = None
    """Windows and rate limits. As in the HPA, leaving it out differs from `{}`."""

    idle_seconds: Count | None = None
    """With minReplicas: 0, how long every metric must be seen idle before the last replica goes. The default
    is 300."""
    fallback: Fallback | None = None
    """A floor for when a metric has been failing for `afterSeconds`."""
    max_replicas_from: Query | None = None
    """A ceiling from a query, such as a topic's partitions. On a failure, its last value stands."""
    surge_on_drain: bool | None = None
    """Before the nodes role evicts one of the workload's pods, add a replica and wait until it is ready."""
    forecast: Forecast | None = None
    """Also propose the count for the load that is expected when a pod started now would be ready."""

    @model_validator(mode="after")
    def _could_work(self) -> Self:
        up = self.behavior.scale_up if self.behavior else None
        stays_up = self.min_replicas > 0
        self.require(
            stays_up or any(m.can_wake for m in self.metrics),
            stays_up or not up or up.select_policy != "Disabled",
            # CEL sees only an External target's type. A forecast that this lets by is reported in status.
            self.forecast is None
            or any(
                m.external.target.type != "Value" if m.external else m.is_demand
                for m in self.effective_metrics
            ),
        )
        return self

    @cached_property
    def effective_metrics(self) -> tuple[Metric, ...]:
        return self.metrics or (_DEFAULT_METRIC,)

    @property
    def idle_time(self) -> int:
        return 300 if self.idle_seconds is None else self.idle_seconds

    def learns_from(self, metric: Metric) -> bool:
        return metric.max_unserved is not None or (self.forecast is not None and metric.is_demand)

    @cached_property
    def learned(self) -> tuple[int, ...]:
        """The positions of the metrics that are forecast or tuned."""
        return tuple(n for n, metric in enumerate(self.effective_metrics) if self.learns_from(metric))

    @cached_property
    def has_capacity(self) -> bool:
        return any(metric.max_unserved is not None for metric in self.metrics)

    @cached_property
    def has_schedule(self) -> bool:
        return any(metric.schedule for metric in self.metrics)

    @cached_property
    def needs_pods(self) -> bool:
        return any(metric.needs_pods for metric in self.effective_metrics)

    @cached_property
    def needs_selector(self) -> bool:
        return self.needs_pods or any(metric.is_hpas for metric in self.effective_metrics)


class ProposalStatus(Status):
    name: str
    """The entry's name."""
    type: str
    """The entry's type."""
    source: Message | None = None
    """The rule and query, the request, the window or the parameters behind the proposal."""
    value: str | None = None
    """What was measured."""
    target: str | None = None
    """What the value is compared with."""
    replicas: int | None = None
    """The floor that it proposes."""
    ceiling: int | None = None
    """The ceiling that it proposes."""
    error: Message | None = None
    """Why it has no proposal."""
    note: Message | None = None
    """Anything else that bears on the proposal."""


class DecisionStatus(Status):
    time: datetime
    """When the count changed."""
    from_replicas: int
    """The count before."""
    to_replicas: int
    """The count after."""
    reason: Message
    """Why, in a sentence."""


class ChangeStatus(Status):
    time: datetime
    """When the count changed."""
    from_replicas: int
    """The count before."""
    to_replicas: int
    """The count after."""


class AlertStatus(Status):
    key: str
    """Which Alert metric this is."""
    base_replicas: int
    """What ran when the alert began."""
    since: datetime
    """When its latest addition was made."""
    steps: int = 1
    """How many additions it has made."""
    ended: datetime | None = None
    """When it stopped firing."""


class LoanStatus(Status):
    from_replicas: int
    """The count that the workload would have had."""
    to_replicas: int
    """The count with the spare replicas."""


class MemoryStatus(Status):
    """What a new leader needs in order to carry on."""

    asleep: bool = False
    """trimtab set the count to 0, and may wake it. Any other 0 is a person's pause."""
    writing: bool = False
    """The last of `recentChanges` is about to be made."""
    own_replicas: int | None = None
    """The count that trimtab last left the workload at."""
    idle_since: datetime | None = None
    """Since when every metric has been idle."""
    idle_seen_until: datetime | None = None
    """Until when that was seen. Time that nobody watched does not count."""
    failing_since: datetime | None = None
    """Since when a metric has been failing, for `fallback`."""
    max_replicas_from: int | None = None
    """That query's last result."""
    alerts: tuple[AlertStatus, ...] = Field((), max_length=MAX_METRICS)
    """The alerts that are firing or held."""
    surge: LoanStatus | None = None
    """What was added for a node's drain, and goes again after it."""


class AutoscalerStatus(Status):
    observed_generation: int | None = None
    """The generation of the spec that this was made from."""
    reference: str | None = None
    """The workload, as Kind/name."""
    current_replicas: int | None = None
    """The workload's count."""
    desired_replicas: int | None = None
    """What trimtab decided, also in Observe mode."""
    state: str | None = None
    """In a word, what the Autoscaler is doing or what stops it. The conditions say more."""
    winner: str | None = None
    """The metric with the largest proposal."""
    summary: Message | None = None
    """Each metric's value against its target."""
    explanation: tuple[Message, ...] = Field((), max_length=16)
    """What shaped the decision, a sentence each, in the order applied."""
    next_change_time: datetime | None = None
    """When a window, rate limit, hold, schedule or pause next lets the count move, if one is holding it."""
    observed_time: datetime | None = None
    """When the decision shown here was made. The leader decides more often than it writes."""
    refreshed: str | None = None
    """The value of the annotation trimtab.dev/refresh that this status answers."""
    memory: MemoryStatus = MemoryStatus()
    last_scale_time: datetime | None = None
    """When trimtab last changed the count."""
    current_metrics: tuple[MetricStatus, ...] = Field((), max_length=MAX_METRICS)
    """As in an HPA's status, for the five types that it has."""
    proposals: tuple[ProposalStatus, ...] = Field((), max_length=MAX_METRICS + 2)
    """For each metric, the forecast and a surge: its value, its target, and the count that it asks for or why
    it cannot."""
    forecast: tuple[ForecastStatus, ...] = Field((), max_length=MAX_METRICS)
    """For each metric that is forecast: what is expected, and the forecast's record."""
    tuning: tuple[TuningStatus, ...] = Field((), max_length=MAX_METRICS)
    """For each Capacity target: what trimtab chose."""
    expected: tuple[ExpectedStatus, ...] = Field((), max_length=MAX_EXPECTED)
    """The higher counts that the forecast and schedules call for in the next 30 minutes, soonest first. The
    nodes role prepares for them."""
    decisions: tuple[DecisionStatus, ...] = Field((), max_length=MAX_DECISIONS)
    """The last few changes, oldest first, each with its reason."""
    recent_changes: tuple[ChangeStatus, ...] = Field((), max_length=MAX_RECENT_CHANGES)
    """The changes that rate limits still count, so that the limits hold across a restart."""
    conditions: Conditions = ()
    """What is well and what is not, each with a reason and a message."""
