"""custom.metrics.k8s.io: metrics that describe Kubernetes objects."""

from trimtab_adapter.api.accept import choose_form
from trimtab_adapter.api.calls import Call
from trimtab_adapter.api.objects import Objects
from trimtab_adapter.api.replies import Served, list_of
from trimtab_adapter.api.status import BadRequest, NotFound
from trimtab_adapter.auth.user import Access
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.values import RuleValues, is_namespaced
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.resources import NAMESPACES
from trimtab_core.quantities import float_to_milli, format_milli
from trimtab_core.selectors import Operator, Selector
from trimtab_core.times import format_time


class CustomMetrics:
    def __init__(self, catalog: Catalog, values: RuleValues, objects: Objects, discovery: Discovery) -> None:
        self._catalog = catalog
        self._values = values
        self._objects = objects
        self._discovery = discovery

    async def serve(self, call: Call, accept: str) -> Served:
        choose_form(accept)
        namespace, resource_name, name, metric = _subject(call.access)
        metric_selector = call.selector("metricLabelSelector")
        object_selector = call.selector("labelSelector") if name == "*" else Selector()
        missing = f"the server could not find the metric {metric} for {resource_name}"

        plural, _, group = resource_name.partition(".")
        resource = await self._discovery.find(lambda kinds: kinds.by_name(plural, group))
        if resource is None:
            raise NotFound(f"{missing}: the cluster has no such resource")
        if is_namespaced(resource) != bool(namespace):
            raise NotFound(f"{missing}: ask for it {'without' if namespace else 'within'} a namespace")
        source = await self._catalog.custom(resource, metric)
        names = [name]
        if name == "*":
            names = [
                item.metadata.name
                for item in await self._objects.matching(resource, namespace, object_selector)
            ]
        if not names:
            raise NotFound(f"{missing}: none matches the selector {str(object_selector)!r}")
        found = await self._values.objects(source, resource, namespace, names, metric_selector)
        samples = found.complete()
        if name != "*" and not samples:
            raise NotFound(f"{missing} {name}: {found.why_empty()}")

        described = {"kind": resource.kind, "apiVersion": f"{resource.group}/{resource.version}"}
        if namespace:
            described["namespace"] = namespace
        identity = _identity(call.access.version, metric, metric_selector)
        items = [
            {
                "describedObject": {**described, "name": object_name},
                **identity,
                "timestamp": format_time(sample.time),
                "value": format_milli(float_to_milli(sample.value)),
            }
            for object_name, sample in samples.items()
        ]
        return Served(
            list_of("MetricValueList", f"{call.access.group}/{call.access.version}", items), found.expires
        )


def _subject(access: Access) -> tuple[str, str, str, str]:
    """The namespace, resource, object name and metric."""
    if access.subresource:
        return access.namespace, access.resource, access.name, access.subresource
    if access.resource == "metrics" and access.namespace and access.name:
        return "", NAMESPACES.plural, access.namespace, access.name
    raise BadRequest(
        "name a resource, an object or *, and a metric, as in namespaces/NS/pods/*/METRIC. "
        "A namespace's own metrics are at namespaces/NS/metrics/METRIC"
    )


def _identity(version: str, metric: str, selector: Selector) -> dict[str, object]:
    written = _as_label_selector(selector) if selector else None
    if version == "v1beta1":
        return {"metricName": metric, "selector": written}
    return {"metric": {"name": metric, "selector": written}}


def _as_label_selector(selector: Selector) -> dict[str, object]:
    labels = {r.key: r.values[0] for r in selector.requirements if r.operator is Operator.EQUALS}
    expressions = [
        {"key": r.key, "operator": Operator.NOT_IN if r.operator is Operator.NOT_EQUALS else r.operator}
        | ({"values": r.values} if r.values else {})
        for r in selector.requirements
        if r.operator is not Operator.EQUALS
    ]
    return {key: part for key, part in (("matchLabels", labels), ("matchExpressions", expressions)) if part}
