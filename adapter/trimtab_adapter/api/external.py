"""external.metrics.k8s.io: metrics that describe no Kubernetes object."""

from trimtab_adapter.api.accept import choose_form
from trimtab_adapter.api.calls import Call
from trimtab_adapter.api.replies import Served, list_of
from trimtab_adapter.api.status import NotFound
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.kube.metrics_apis import LEFT_OUT_WARNING
from trimtab_core.quantities import float_to_milli, format_milli
from trimtab_core.times import format_time


class ExternalMetrics:
    def __init__(self, values: RuleValues) -> None:
        self._values = values

    async def serve(self, call: Call, accept: str) -> Served:
        choose_form(accept)
        access = call.access
        if access.name or not access.namespace:
            raise NotFound("external metrics are at namespaces/NS/METRIC")
        found = await self._values.external(access.namespace, access.resource, call.selector("labelSelector"))
        items = [
            {
                "metricName": access.resource,
                "metricLabels": sample.labels,
                "timestamp": format_time(sample.time),
                "value": format_milli(float_to_milli(sample.value)),
            }
            for sample in found.complete()
        ]
        document = list_of("ExternalMetricValueList", f"{access.group}/{access.version}", items)
        return Served(document, found.expires, (("Warning", LEFT_OUT_WARNING),) if found.not_finite else ())
