"""An Autoscaler's metrics. The first five types are, field for field, an `autoscaling/v2` HPA's."""

from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field
from pydantic.alias_generators import to_snake

from trimtab_core.quantities import parse_milli
from trimtab_core.selectors import Selector
from trimtab_scaler.resources.fields import LabelSelector, Name, PositiveCount, PositiveQuantity, Spec, Status
from trimtab_scaler.resources.sources import AlertSource, PrometheusSource, ProportionalSource, ScheduleSource


class ObjectReference(Spec):
    api_version: str = Field("", max_length=317)
    """Only the group counts. Empty means whichever group has the kind."""
    kind: Name
    """Such as Deployment."""
    name: Name
    """The object's name."""


class MetricIdentifier(Spec):
    name: Name
    """As the metrics API calls it."""
    selector: LabelSelector | None = None
    """Narrows the series that make up the metric."""

    def series_selector(self) -> Selector:
        return self.selector.selector() if self.selector else Selector()


class Target(Spec):
    type: Literal["Utilization", "Value", "AverageValue"]
    """Which kind of target is given."""
    value: PositiveQuantity | None = None
    """The value to hold the metric at."""
    average_value: PositiveQuantity | None = None
    """The value for each pod."""
    average_utilization: PositiveCount | None = None
    """Usage as a percentage of the pods' requests."""


class ResourceTarget(Target):
    exactly_one_of = ("averageUtilization", "averageValue")
    only_with = {"referenceRequest": "averageUtilization"}

    reference_request: PositiveQuantity | None = None
    """What `averageUtilization` is a percentage of, for one pod or the one container, in place of its
    request. A Sizer may then change the request without moving the count."""


class PodsTarget(Target):
    average_value: PositiveQuantity
    """The value for each pod."""


class ObjectTarget(Target):
    needs = {"Value": "value", "AverageValue": "averageValue"}

    type: Literal["Value", "AverageValue"]
    """`Value` holds the metric at a level, and `AverageValue` shares it among the pods."""


class ExternalTarget(Target):
    exactly_one_of = ("value", "averageValue")


class ResourceSource(Spec):
    name: Literal["cpu", "memory"]
    """The resource."""
    target: ResourceTarget
    """The average use to hold the pods at."""


class ContainerResourceSource(ResourceSource):
    container: Name
    """The one container of each pod that counts."""


class PodsSource(Spec):
    metric: MetricIdentifier
    """A custom metric of each pod."""
    target: PodsTarget
    """The average to hold the pods at."""


class ObjectSource(Spec):
    described_object: ObjectReference
    """What the metric is about, in the same namespace."""
    metric: MetricIdentifier
    """A custom metric of that object."""
    target: ObjectTarget
    """What to hold it at."""


class ExternalSource(Spec):
    metric: MetricIdentifier
    """An external metric. Several series are summed."""
    target: ExternalTarget
    """What to hold it at."""


HpaSource = ResourceSource | PodsSource | ObjectSource | ExternalSource
Source = HpaSource | PrometheusSource | AlertSource | ScheduleSource | ProportionalSource
Totalled = ObjectSource | ExternalSource | PrometheusSource
"""A value for the workload as a whole."""
MetricType = Literal[
    "Resource",
    "ContainerResource",
    "Pods",
    "Object",
    "External",
    "Prometheus",
    "Alert",
    "Schedule",
    "Proportional",
]


def _is_shared(source: Totalled) -> bool:
    """A total that is shared among replicas. For an External metric the HPA goes by the field that is set."""
    if isinstance(source, ExternalSource):
        return source.target.average_value is not None
    return source.target.type != "Value"


class TotalTarget(NamedTuple):
    milli: int
    is_shared: bool
    """Among the replicas, as opposed to held at one value."""
    activation: int


class Metric(Spec):
    needs = {
        "Resource": "resource",
        "ContainerResource": "containerResource",
        "Pods": "pods",
        "Object": "object",
        "External": "external",
        "Prometheus": "prometheus",
        "Alert": "alert",
        "Schedule": "schedule",
        "Proportional": "proportional",
    }
    exactly_one_of = tuple(needs.values())

    type: MetricType
    """Which of the fields below is set."""
    name: Name | None = None
    """What status and events call this entry. The default is the metric's own name, or its type."""
    resource: ResourceSource | None = None
    """The pods' CPU or memory."""
    container_resource: ContainerResourceSource | None = None
    """One container's CPU or memory."""
    pods: PodsSource | None = None
    """A custom metric, averaged over the pods."""
    object: ObjectSource | None = None
    """A custom metric of another object, such as a Service."""
    external: ExternalSource | None = None
    """A metric that belongs to no object, such as a queue's depth."""
    prometheus: PrometheusSource | None = None
    """The result of a query."""
    alert: AlertSource | None = None
    """A floor while an alert fires."""
    schedule: ScheduleSource | None = None
    """A floor or a ceiling between two cron times."""
    proportional: ProportionalSource | None = None
    """A floor that follows the cluster's size."""

    @cached_property
    def source(self) -> Source:
        source: Source = getattr(self, to_snake(self.needs[self.type]))
        return source

    @cached_property
    def title(self) -> str:
        source = self.source
        if self.name:
            return self.name
        if isinstance(source, ContainerResourceSource):
            return f"{source.container}/{source.name}"
        if isinstance(source, ResourceSource | AlertSource):
            return source.name
        return (
            source.metric.name
            if isinstance(source, PodsSource | ObjectSource | ExternalSource)
            else self.type.lower()
        )

    @cached_property
    def is_hpas(self) -> bool:
        return isinstance(self.source, HpaSource)

    @cached_property
    def is_per_pod(self) -> bool:
        return isinstance(self.source, ResourceSource | PodsSource)

    @cached_property
    def total_target(self) -> TotalTarget | None:
        """For a value of the workload as a whole. Worked out once, as it is needed on every pass."""
        source = self.source
        if not isinstance(source, Totalled):
            return None
        shared = _is_shared(source)
        amount = source.target.average_value if shared else source.target.value
        activation = source.activation if isinstance(source, PrometheusSource) else None
        return TotalTarget(parse_milli(amount or 0), shared, parse_milli(activation or 0))

    @cached_property
    def reference_milli(self) -> int | None:
        """What a Utilization target divides by in place of each pod's request, if it says."""
        reference = self.source.target.reference_request if isinstance(self.source, ResourceSource) else None
        return None if reference is None else parse_milli(reference)

    @cached_property
    def is_demand(self) -> bool:
        """Its total over its target is a number of pods whatever the present count, so it can be forecast."""
        source = self.source
        if isinstance(source, ResourceSource):
            return source.name == "cpu"
        return self.total_target.is_shared if self.total_target else self.is_per_pod

    @cached_property
    def max_unserved(self) -> float | None:
        """A Capacity target's objective, as a fraction. None for any other target."""
        if self.prometheus is None or self.prometheus.target.type != "Capacity":
            return None
        return float((self.prometheus.target.max_unserved or "0.1%").removesuffix("%")) / 100

    @property
    def needs_pods(self) -> bool:
        return self.is_per_pod or (self.total_target is not None and not self.total_target.is_shared)

    @property
    def can_wake(self) -> bool:
        """Per-pod metrics have nothing to measure at zero."""
        if isinstance(self.source, ScheduleSource):
            return bool(self.source.min_replicas)
        return not self.is_per_pod


class MetricValue(Status):
    value: str | None = None
    """For the workload as a whole."""
    average_value: str | None = None
    """For each pod."""
    average_utilization: int | None = None
    """As a percentage of the pods' requests, or of `referenceRequest`."""


class SourceStatus(Status):
    name: str | None = None
    """As in the spec."""
    container: str | None = None
    """As in the spec."""
    described_object: ObjectReference | None = None
    """As in the spec."""
    metric: MetricIdentifier | None = None
    """As in the spec."""
    current: MetricValue
    """What was measured."""


class MetricStatus(Status):
    type: MetricType
    """Which of the fields below is set."""
    resource: SourceStatus | None = None
    """For the type Resource."""
    container_resource: SourceStatus | None = None
    """For the type ContainerResource."""
    pods: SourceStatus | None = None
    """For the type Pods."""
    object: SourceStatus | None = None
    """For the type Object."""
    external: SourceStatus | None = None
    """For the type External."""

    @classmethod
    def of(cls, metric: Metric, current: MetricValue) -> "MetricStatus":
        source = {**dict(metric.source), "current": current}
        return cls.model_validate({"type": metric.type, Metric.needs[metric.type]: source})
