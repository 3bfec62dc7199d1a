"""Metrics through the cluster's metrics APIs, with the same requests that the HPA makes."""

from dataclasses import dataclass
from datetime import datetime

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.metrics_apis import LEFT_OUT_WARNING
from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import NAMESPACES, segment
from trimtab_core.quantities import MAX_MILLI, parse_milli
from trimtab_core.selectors import Selector
from trimtab_core.times import parse_duration
from trimtab_scaler.replicas.observation import UNCHECKED, Reading, Sample
from trimtab_scaler.replicas.reader import Workload, described, pod_usage
from trimtab_scaler.resources.metrics import (
    ExternalSource,
    HpaSource,
    ObjectSource,
    PodsSource,
    ResourceSource,
)

_NOTE = f"{UNCHECKED}another service supplies it"


class _ContainerUsage(Slim, frozen=True):
    name: str
    usage: dict[str, str] = {}


class _Item(Slim, frozen=True):
    """The fields of all three APIs' items."""

    metadata: Metadata = Metadata()
    described_object: Metadata = Metadata()
    value: str | None = None
    timestamp: datetime | None = None
    window: str | int | None = None
    containers: tuple[_ContainerUsage, ...] | None = None


class _Items(Slim, frozen=True):
    items: tuple[_Item, ...] | None = None


@dataclass(frozen=True, slots=True)
class ApiReader:
    kube: KubeClient
    discovery: Discovery
    api_version: str

    async def read(self, source: HpaSource, workload: Workload) -> Reading:
        route, selectors = await self._route(source, workload)
        path = f"/apis/{self.api_version}/namespaces/{segment(workload.namespace)}/{route}"
        params = {name: str(selector) for name, selector in selectors.items() if selector}
        origin = f"GET {path}" + "".join(f" {name}={value}" for name, value in params.items())
        try:
            reply = await self.kube.send(Request("GET", path, params=params))
            items = reply.decode(_Items).items or ()
            found = {_key(source, index, item): _sample(source, item) for index, item in enumerate(items)}
        except (KubeError, ValueError) as error:
            raise TrimtabError(f"{error} ({origin})") from None

        samples = {key: sample for key, sample in found.items() if sample is not None}
        # A pod with no figure is a missing pod, which has its own rules. A series with none spoils the sum.
        spoilt = len(samples) < len(found) and isinstance(source, ObjectSource | ExternalSource)
        spoilt |= reply.headers.get("Warning") == LEFT_OUT_WARNING
        return Reading(samples, f"a value was NaN or infinite ({origin})" if spoilt else "", origin, _NOTE)

    async def _route(self, source: HpaSource, workload: Workload) -> tuple[str, dict[str, Selector]]:
        if isinstance(source, ResourceSource):
            return "pods", {"labelSelector": workload.selector}
        metric, series = source.metric.name, source.metric.series_selector()
        if isinstance(source, ExternalSource):
            return segment(metric.lower()), {"labelSelector": series}
        if isinstance(source, PodsSource):
            return f"pods/*/{segment(metric)}", {
                "labelSelector": workload.selector,
                "metricLabelSelector": series,
            }
        resource, _, name = await described(source.described_object, workload.namespace, self.discovery)
        subject = "metrics" if resource == NAMESPACES else f"{resource.qualified}/{segment(name)}"
        return f"{subject}/{segment(metric)}", {"metricLabelSelector": series}


def _key(source: HpaSource, index: int, item: _Item) -> str:
    return (
        str(index) if isinstance(source, ExternalSource) else item.metadata.name or item.described_object.name
    )


def _sample(source: HpaSource, item: _Item) -> Sample | None:
    if not isinstance(source, ResourceSource):
        milli = _milli(item.value)
        return None if milli is None else Sample(milli)
    milli = pod_usage(source, {c.name: _milli(c.usage.get(source.name)) for c in item.containers or ()})
    time = item.timestamp.timestamp() if item.timestamp else 0.0
    return None if milli is None else Sample(milli, time, parse_duration(str(item.window or 0)))


def _milli(quantity: str | None) -> int | None:
    """prometheus-adapter turns NaN and the infinities into the most negative int64."""
    milli = None if quantity is None else parse_milli(quantity)
    return None if milli is None or milli < -MAX_MILLI else min(milli, MAX_MILLI)
