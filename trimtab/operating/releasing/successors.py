"""What scales a workload once trimtab does not, and the HPA that could."""

import asyncio
import json
import math
import shlex
from fractions import Fraction
from typing import Any

from trimtab.operating.phrases import amount
from trimtab.operating.releasing.ledger import Advice, Ledger
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.resources import HPAS, Resource
from trimtab_core.kube.scale import Scale
from trimtab_scaler.replicas.rivals import SCALED_OBJECTS, Hpa, by_target, first_aiming_at
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import ResourceSource
from trimtab_scaler.resources.stored import Stored

_HPA_FIELDS = ("scaleTargetRef", "minReplicas", "maxReplicas", "metrics", "behavior")


class Successors:
    def __init__(self, kube: KubeClient, ledger: Ledger) -> None:
        self._kube, self._ledger = kube, ledger
        self._listings: dict[str, asyncio.Task[list[Hpa]]] = {}

    async def advice(self, autoscaler: Stored, scale: Scale) -> Advice:
        target = namespace, kind, name = scale.metadata.namespace, scale.resource.kind, scale.metadata.name
        for resource in (SCALED_OBJECTS, HPAS):  # in this order, since KEDA makes an HPA of its own
            beside = [each for each in await self._listed(resource, namespace) if target in by_target(each)]
            if successor := first_aiming_at(beside, scale):
                caution = reference_caution(autoscaler)
                return Advice(f"The {resource.kind} {successor} scales {kind}/{name} now.{caution}")
        way = way_to_hpa(autoscaler, self._ledger.kubectl("create", "-f", "-"))
        return Advice(f"Nothing scales {kind}/{name} now. {way.text}", way.command)

    def _listed(self, resource: Resource, namespace: str) -> asyncio.Task[list[Hpa]]:
        """Once for all of a namespace's Autoscalers."""
        path = resource.path(namespace)
        if path not in self._listings:
            self._listings[path] = asyncio.create_task(self._list(resource, path))
        return self._listings[path]

    async def _list(self, resource: Resource, path: str) -> list[Hpa]:
        try:
            return await list_objects(self._kube, path, Hpa, {})
        except KubeError as error:
            # Without KEDA, the API server gives a 403 before a 404. With it, its HPA shows.
            if resource is not SCALED_OBJECTS or error.code not in (403, 404):
                raise
            return []


def way_to_hpa(autoscaler: Stored, create: str) -> Advice:
    """`create` is a command that reads a manifest. An HPA without one of the metrics could shrink a busy
    workload, so none is offered."""
    spec = autoscaler.read_spec(AutoscalerSpec)
    if foreign := [f"{metric.title} ({metric.type})" for metric in spec.metrics if not metric.is_hpas]:
        return Advice(
            f"An HPA has no equivalent of {', '.join(foreign)}. Restore what it was converted from, "
            f"or see docs/migrating.md.{reference_caution(autoscaler)}"
        )
    lost = {
        "minReplicas: 0": not spec.min_replicas,
        "fallback": spec.fallback,
        "maxReplicasFrom": spec.max_replicas_from,
        "surgeOnDrain": spec.surge_on_drain,
        "forecast": spec.forecast,
    }
    lacking = ", ".join(name for name, is_set in lost.items() if is_set)
    manifest = json.dumps(_hpa(autoscaler, spec), separators=(",", ":"))
    restated = ", with an AverageValue target for each referenceRequest" if _average_values(spec) else ""
    return Advice(
        f"To make the equivalent HPA{restated}{lacking and f', but for {lacking}'}:",
        f"printf %s {shlex.quote(manifest)} | {create}",
    )


def reference_caution(autoscaler: Stored) -> str:
    """For a successor that trimtab does not write. It follows another sentence."""
    try:
        spec = autoscaler.read_spec(AutoscalerSpec)
    except TrimtabError:
        return ""
    targets = [f"{value} for {spec.metrics[index].title}" for index, value in _average_values(spec).items()]
    if not targets:
        return ""
    return (
        " A Utilization target there divides by the pods' requests and not by referenceRequest, so it adds "
        f"replicas if they have shrunk. The equivalent is an AverageValue of {', and '.join(targets)}."
    )


def _average_values(spec: AutoscalerSpec) -> dict[int, str]:
    """What each target with a `referenceRequest` comes to, by the metric's index."""
    values = {}
    for index, metric in enumerate(spec.metrics):
        source = metric.source
        if isinstance(source, ResourceSource) and (reference := metric.reference_milli):
            step = 1000 if source.name == "memory" else 1  # whole bytes
            steps = math.ceil(Fraction(reference * (source.target.average_utilization or 0), 100 * step))
            values[index] = amount(source.name, steps * step)
    return values


def _hpa(autoscaler: Stored, spec: AutoscalerSpec) -> dict[str, Any]:
    fields = {key: autoscaler.spec[key] for key in _HPA_FIELDS if key in autoscaler.spec}
    metrics = [{k: v for k, v in metric.items() if k != "name"} for metric in fields.get("metrics", ())]
    for index, value in _average_values(spec).items():
        field = spec.metrics[index].needs[spec.metrics[index].type]
        metrics[index][field] = metrics[index][field] | {
            "target": {"type": "AverageValue", "averageValue": value}
        }
    return {
        "apiVersion": HPAS.api_version,
        "kind": HPAS.kind,
        "metadata": {"name": autoscaler.metadata.name, "namespace": autoscaler.metadata.namespace},
        "spec": fields | {"minReplicas": max(1, spec.min_replicas), "metrics": metrics},
    }
