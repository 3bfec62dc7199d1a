"""The replica loop's metrics from the adapter's rules, in process. Here the two packages meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trimtab_adapter.rules.catalog import Catalog, MetricNotFound
from trimtab_adapter.rules.query import QueryError, one_of
from trimtab_adapter.rules.rule import UsageRules
from trimtab_adapter.rules.values import Found, Origin, RuleValues, is_namespaced
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import PODS, Resource
from trimtab_core.prometheus import answers
from trimtab_core.quantities import float_to_milli
from trimtab_scaler.replicas.observation import Evidence, Reading, Sample
from trimtab_scaler.replicas.reader import NoDemand, Workload, described, pod_usage
from trimtab_scaler.resources.metrics import (
    ContainerResourceSource,
    ExternalSource,
    HpaSource,
    ObjectSource,
    PodsSource,
    ResourceSource,
)


@dataclass(frozen=True, slots=True)
class RuleReader:
    catalog: Catalog
    values: RuleValues
    discovery: Discovery
    cadvisor: UsageRules
    """For CPU and memory, when the user's rules have no `resourceRules`."""

    async def read(self, source: HpaSource, workload: Workload) -> Reading:
        if isinstance(source, ResourceSource):
            return await self._usage(source, workload)
        if isinstance(source, ExternalSource):
            return await self._external(source, workload)
        return await self._custom(source, workload)

    async def history_query(self, source: HpaSource, namespace: str, pod_pattern: str) -> str:
        try:
            origin = await self._history_origin(source, namespace, pod_pattern)
            return origin.template.render(origin.scope)
        except (MetricNotFound, QueryError) as error:
            raise NoDemand(str(error)) from None

    async def _history_origin(self, source: HpaSource, namespace: str, pod_pattern: str) -> Origin:
        if isinstance(source, ResourceSource):
            rules = self.catalog.rules.usage or self.cadvisor
            rule = rules.cpu if source.name == "cpu" else rules.memory
            origin = await self.values.usage_origin(rule, PODS, namespace, ())
            if not isinstance(source, ContainerResourceSource):
                return origin.for_names_like(pod_pattern)
            if not rule.container_label:
                raise NoDemand(f"{rule.title} does not tell containers apart. Set its containerLabel")
            return origin.for_names_like(pod_pattern, one_of(rule.container_label, [source.container]))
        name, selector = source.metric.name, source.metric.series_selector()
        if isinstance(source, ExternalSource):
            return self.values.external_origin(await self.catalog.external(name), namespace, selector)
        if isinstance(source, PodsSource):
            series = await self.catalog.custom(PODS, name)
            return self.values.objects_origin(series, PODS, namespace, (), selector).for_names_like(
                pod_pattern
            )
        resource, namespace, names = await self._described(source, namespace)
        series = await self.catalog.custom(resource, name)
        return self.values.objects_origin(series, resource, namespace, names, selector)

    async def _described(self, source: ObjectSource, namespace: str) -> tuple[Resource, str, list[str]]:
        resource, namespace, name = await described(source.described_object, namespace, self.discovery)
        if namespace and not is_namespaced(resource):
            raise QueryError(f"a {resource.kind} is outside the namespace. Use an External metric")
        return resource, namespace, [name]

    async def _usage(self, source: ResourceSource, workload: Workload) -> Reading:
        rules = self.catalog.rules.usage or self.cadvisor
        rule = rules.cpu if source.name == "cpu" else rules.memory
        found = await self.values.usage(rule, PODS, workload.namespace, _names(workload))
        samples = {}
        for pod in workload.pods:
            containers = found.values.get(pod.metadata.name, {})
            if (milli := pod_usage(source, _by_container(pod, containers))) is not None:
                time = min(sample.time for sample in containers.values())
                samples[pod.metadata.name] = Sample(milli, time, rules.window_seconds)
        return _reading(found, samples, per_pod=True)

    async def _external(self, source: ExternalSource, workload: Workload) -> Reading:
        found = await self.values.external(
            workload.namespace, source.metric.name, source.metric.series_selector()
        )
        samples = {
            str(index): Sample(float_to_milli(sample.value)) for index, sample in enumerate(found.values)
        }
        # These samples are added up, so one that is left out makes the sum too low.
        return _reading(found, samples, "a series is NaN or infinite" if found.not_finite else "")

    async def _custom(self, source: PodsSource | ObjectSource, workload: Workload) -> Reading:
        if isinstance(source, PodsSource):
            resource, namespace, names = PODS, workload.namespace, _names(workload)
        else:
            resource, namespace, names = await self._described(source, workload.namespace)
        origin = await self.catalog.custom(resource, source.metric.name)
        found = await self.values.objects(origin, resource, namespace, names, source.metric.series_selector())
        samples = {name: Sample(float_to_milli(sample.value)) for name, sample in found.values.items()}
        return _reading(found, samples, per_pod=resource == PODS)


def _names(workload: Workload) -> list[str]:
    return sorted(pod.metadata.name for pod in workload.pods)


def _by_container(pod: Pod, samples: Mapping[str, answers.Sample]) -> dict[str, int | None]:
    """With None for each container of the pod that has no sample, if the rule tells containers apart."""
    usage: dict[str, int | None] = {
        name: float_to_milli(max(0.0, sample.value)) for name, sample in samples.items()
    }
    expected = [container.name for container in pod.spec.running_containers]
    return dict.fromkeys(expected) | usage if usage.keys() & expected else usage


def _reading(
    found: Found[Any], samples: Mapping[str, Sample], gap: str = "", *, per_pod: bool = False
) -> Reading:
    if not samples:
        return Reading(problem=found.why_empty(), origin=found.origin)
    problem = found.partial or gap
    origin = found.origin
    pod_label = origin.scope.group_by[0] if per_pod else "pod"
    evidence = Evidence(lambda: origin.template.render(origin.scope), pod_label=pod_label)
    return Reading(samples, problem and f"{problem} ({origin})", origin, evidence=evidence)
