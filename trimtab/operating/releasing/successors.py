"""What scales a workload once trimtab does not, and the HPA that could."""

import asyncio
import json
import shlex
from typing import Any

from trimtab.operating.releasing.ledger import Advice, Ledger
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.resources import HPAS, Resource
from trimtab_core.kube.scale import Scale
from trimtab_scaler.replicas.rivals import SCALED_OBJECTS, Hpa, by_target, first_aiming_at
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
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
                return Advice(f"The {resource.kind} {successor} scales {kind}/{name} now.")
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
            "or see docs/migrating.md."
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
    return Advice(
        f"To make the equivalent HPA{lacking and f', but for {lacking}'}:",
        f"printf %s {shlex.quote(manifest)} | {create}",
    )


def _hpa(autoscaler: Stored, spec: AutoscalerSpec) -> dict[str, Any]:
    fields = {key: autoscaler.spec[key] for key in _HPA_FIELDS if key in autoscaler.spec}
    metrics = [{k: v for k, v in metric.items() if k != "name"} for metric in fields.get("metrics", ())]
    return {
        "apiVersion": HPAS.api_version,
        "kind": HPAS.kind,
        "metadata": {"name": autoscaler.metadata.name, "namespace": autoscaler.metadata.namespace},
        "spec": fields | {"minReplicas": max(1, spec.min_replicas), "metrics": metrics},
    }
