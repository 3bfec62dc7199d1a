"""What other autoscalers need of a workload's requests, and so what a Sizer must leave alone."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import Resource
from trimtab_scaler.resources.metrics import ObjectReference
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ResourceName
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.workloads import may_share_group

VPAS = Resource("autoscaling.k8s.io", "v1", "verticalpodautoscalers", "VerticalPodAutoscaler")
_DEFAULT_METRIC = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 80}}}
_SOURCES = {"Resource": "resource", "ContainerResource": "containerResource"}


class Hpa(Slim, frozen=True):
    metadata: Metadata
    spec: dict[str, Any] = {}


class Vpa(Slim, frozen=True):
    metadata: Metadata
    spec: dict[str, Any] = {}

    @property
    def is_active(self) -> bool:
        """With no policy or no mode, a VPA recreates pods."""
        return (self.spec.get("updatePolicy") or {}).get("updateMode") != "Off"


class Claim(NamedTuple):
    resource: ResourceName
    container: str | None
    """None for every container."""
    why: str


@dataclass(frozen=True, slots=True)
class Claims:
    vpa: str | None = None
    """The name of an active VPA, which has the whole workload."""
    requests: tuple[Claim, ...] = ()

    def left_alone(self, container: str) -> dict[ResourceName, str]:
        """Each request that must not change, with who divides by it and how to free it."""
        return {c.resource: c.why for c in reversed(self.requests) if c.container in (None, container)}


def claims(
    namespace: str,
    ref: ObjectReference,
    hpas: Iterable[Hpa],
    autoscalers: Iterable[Stored],
    vpas: Iterable[Vpa],
) -> Claims:
    """The objects may be any in the cluster. A paused or observing Autoscaler counts, as it may resume."""

    def is_aimed(scaler: Hpa | Stored | Vpa) -> bool:
        target = _target(scaler)
        named = (scaler.metadata.namespace, target.get("kind"), target.get("name"))
        return named == (namespace, ref.kind, ref.name) and may_share_group(
            target.get("apiVersion") or "", ref.api_version
        )

    scalers: list[Hpa | Stored] = [*filter(is_aimed, hpas), *filter(is_aimed, autoscalers)]
    scalers.sort(key=lambda scaler: scaler.metadata.name)
    return Claims(
        min((vpa.metadata.name for vpa in vpas if is_aimed(vpa) and vpa.is_active), default=None),
        tuple(claim for scaler in scalers for claim in _claims_of(scaler)),
    )


def by_target(scaler: Hpa | Stored | Vpa) -> Iterator[Hashable]:
    """A cache's index: (namespace, kind, name) of the workload."""
    yield scaler.metadata.namespace, _target(scaler).get("kind"), _target(scaler).get("name")


def by_target_ref(sizer: Stored) -> Iterator[Hashable]:
    """The same, for Sizers."""
    target = sizer.spec.get("targetRef") or {}
    yield sizer.metadata.namespace, target.get("kind"), target.get("name")


def _target(scaler: Hpa | Stored | Vpa) -> dict[str, Any]:
    return scaler.spec.get("targetRef" if isinstance(scaler, Vpa) else "scaleTargetRef") or {}


def _claims_of(scaler: Hpa | Stored) -> Iterator[Claim]:
    for metric in scaler.spec.get("metrics") or [_DEFAULT_METRIC]:
        source = metric.get(_SOURCES.get(metric.get("type"))) or {}
        resource, target = source.get("name"), source.get("target") or {}
        # The HPA goes by the field that is set, whatever `type` says.
        divides = target.get("averageValue") is None and target.get("referenceRequest") is None
        if divides and resource in RESOURCE_NAMES:
            yield Claim(resource, source.get("container"), _why(scaler, resource))


def _why(scaler: Hpa | Stored, resource: ResourceName) -> str:
    name, owner = scaler.metadata.name, scaler.metadata.controller
    if isinstance(scaler, Stored):
        who, fix = f"the Autoscaler {name}", "Give its target a referenceRequest"
    elif owner and owner.kind == "ScaledObject":
        who, fix = f"the KEDA ScaledObject {owner.name}", "Give its trigger the metricType AverageValue"
    else:
        who = f"the HorizontalPodAutoscaler {name}"
        fix = "Give it an AverageValue target, or replace it with an Autoscaler that has a referenceRequest"
    what = "CPU" if resource == "cpu" else resource
    return f"{who} scales on {what} as a share of this request, so changing it would move the count. {fix}"
