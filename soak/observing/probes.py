"""Asking each role for its normal service, over and over, as its users would."""

import asyncio
import itertools
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from soak.observing.watch import condition, follow
from soak.record import Probe, Record
from soak.scenario import CANARY, GAUGE, NAMESPACE
from trimtab.sandbox.admin import Manifest
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.resources import Resource
from trimtab_core.tasks import background

_METRICS = (
    f"/apis/custom.metrics.k8s.io/v1beta2/namespaces/{NAMESPACE}/services/{CANARY}/http_requests_per_second",
    f"/apis/external.metrics.k8s.io/v1beta1/namespaces/{NAMESPACE}/{GAUGE}",
)
_REQUEST_PAUSE_SECONDS = 0.2
_DECISION_PAUSE_SECONDS = 1.0
_REFRESH = "trimtab.dev/refresh"


async def probe_metrics(kube: KubeClient, record: Record) -> None:
    for path in itertools.cycle(_METRICS):
        asked = time.time()
        try:
            failure = "" if (await kube.get(path, Manifest))["items"] else f"{path} has no value"
        except KubeError as error:
            failure = f"{error.code} from {path}: {error}"
        is_dataless = "has no value" in failure or "the query gave no data" in failure
        record.probes.append(Probe("adapter", asked, time.time(), failure, is_dataless))
        await asyncio.sleep(_REQUEST_PAUSE_SECONDS)


@dataclass(frozen=True, slots=True)
class Canary:
    """An object whose status shows that a leader has decided afresh, and on good data."""

    role: str
    resource: Resource
    health: str
    """The condition that is true in normal service."""
    change: Callable[[int], Manifest]
    is_answered: Callable[[Manifest], bool]


def _refresh(number: int) -> Manifest:
    return {"metadata": {"annotations": {_REFRESH: str(number)}}}


def _is_refreshed(item: Manifest) -> bool:
    return bool(item.get("status", {}).get("refreshed") == item["metadata"]["annotations"][_REFRESH])


def _is_observed(item: Manifest) -> bool:
    return bool(item.get("status", {}).get("observedGeneration") == item["metadata"]["generation"])


def _edit(number: int) -> Manifest:
    return _refresh(number) | {"spec": {"maxResizing": 1 + number % 2}}


AUTOSCALERS = Resource("trimtab.dev", "v1alpha1", "autoscalers", "Autoscaler")
_NODE_GROUPS = Resource("trimtab.dev", "v1alpha1", "nodegroups", "NodeGroup", namespaced=False)
_SIZERS = Resource("trimtab.dev", "v1alpha1", "sizers", "Sizer")
CANARIES = (
    Canary("replicas", AUTOSCALERS, "MetricsHealthy", _refresh, _is_refreshed),
    Canary("nodes", _NODE_GROUPS, "Ready", _refresh, _is_refreshed),
    Canary("sizing", _SIZERS, "Recommending", _edit, _is_observed),
)


async def probe_decisions(kube: KubeClient, record: Record, canary: Canary) -> None:
    """One question is out at a time: a second would make the answer to the first lose its write."""
    answers: asyncio.Queue[Manifest] = asyncio.Queue()

    def look(items: Collection[Manifest]) -> None:
        for item in items:
            if _REFRESH in item["metadata"].get("annotations", {}) and canary.is_answered(item):
                answers.put_nowait(item)

    async with background(follow(kube, canary.resource.path(NAMESPACE), look)):
        for number in itertools.count():
            asked, failure = time.time(), ""
            with suppress(KubeError):
                await kube.send(
                    Request("PATCH", canary.resource.path(NAMESPACE, CANARY), canary.change(number))
                )
                while (answer := await answers.get())["metadata"]["annotations"][_REFRESH] != str(number):
                    pass
                if (health := condition(answer, canary.health)).get("status") != "True":
                    failure = f"{health.get('reason')}: {health.get('message')}"
                record.probes.append(Probe(canary.role, asked, time.time(), failure))
            await asyncio.sleep(_DECISION_PAUSE_SECONDS)
