"""An Autoscaler's metrics, field for field as in an `autoscaling/v2` HPA."""

from typing import Literal

from pydantic import Field

from trimtab_core.selectors import Selector
from trimtab_scaler.resources.fields import LabelSelector, Name, PositiveCount, PositiveQuantity, Spec, Status


class ObjectReference(Spec):
    api_version: str = Field("", max_length=317)
    """Only the group counts. Empty means whichever group has the kind."""
    kind: Name
    name: Name


class MetricIdentifier(Spec):
    name: Name
    selector: LabelSelector | None = None
    """Narrows the series that make up the metric."""

    def series_selector(self) -> Selector:
        return self.selector.selector() if self.selector else Selector()


class Target(Spec):
    type: Literal["Utilization", "Value", "AverageValue"]
    value: PositiveQuantity | None = None
    """The value to hold the metric at."""
    average_value: PositiveQuantity | None = None
    """The value for each pod."""
    average_utilization: PositiveCount | None = None
    """Usage as a percentage of the pods' requests."""


class ResourceTarget(Target):
    exactly_one_of = ("averageUtilization", "averageValue")


class PodsTarget(Target):
    average_value: PositiveQuantity
    """The value for each pod."""


class ObjectTarget(Target):
    needs = {"Value": "value", "AverageValue": "averageValue"}

    type: Literal["Value", "AverageValue"]


class ExternalTarget(Target):
    exactly_one_of = ("value", "averageValue")


class ResourceSource(Spec):
    name: Literal["cpu", "memory"]
    target: ResourceTarget


class ContainerResourceSource(ResourceSource):
    container: Name


class PodsSource(Spec):
    metric: MetricIdentifier
    target: PodsTarget


class ObjectSource(Spec):
    described_object: ObjectReference
    metric: MetricIdentifier
    target: ObjectTarget


class ExternalSource(Spec):
    metric: MetricIdentifier
    target: ExternalTarget


Source = ResourceSource | PodsSource | ObjectSource | ExternalSource
MetricType = Literal["Resource", "ContainerResource", "Pods", "Object", "External"]


class Metric(Spec):
    needs = {
        "Resource": "resource",
        "ContainerResource": "containerResource",
        "Pods": "pods",
        "Object": "object",
        "External": "external",
    }
    exactly_one_of = tuple(needs.values())

    type: MetricType
    name: Name | None = None
    """What status and events call this entry. The default is the metric's or the resource's name."""
    resource: ResourceSource | None = None
    container_resource: ContainerResourceSource | None = None
    pods: PodsSource | None = None
    object: ObjectSource | None = None
    external: ExternalSource | None = None

    @property
    def source(self) -> Source:
        source = self.resource or self.container_resource or self.pods or self.object or self.external
        assert source is not None  # by `exactly_one_of`
        return source

    @property
    def title(self) -> str:
        source = self.source
        if self.name:
            return self.name
        if isinstance(source, ContainerResourceSource):
            return f"{source.container}/{source.name}"
        return source.name if isinstance(source, ResourceSource) else source.metric.name


class MetricValue(Status):
    value: str | None = None
    average_value: str | None = None
    average_utilization: int | None = None


class SourceStatus(Status):
    name: str | None = None
    container: str | None = None
    described_object: ObjectReference | None = None
    metric: MetricIdentifier | None = None
    current: MetricValue


class MetricStatus(Status):
    type: MetricType
    resource: SourceStatus | None = None
    container_resource: SourceStatus | None = None
    pods: SourceStatus | None = None
    object: SourceStatus | None = None
    external: SourceStatus | None = None

    @classmethod
    def of(cls, metric: Metric, current: MetricValue) -> "MetricStatus":
        source = {**dict(metric.source), "current": current}
        return cls.model_validate({"type": metric.type, Metric.needs[metric.type]: source})
