"""Carrying a step out, and asking a disruption budget first."""

import math
from typing import NamedTuple

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import STRATEGIC_MERGE, Request
from trimtab_core.kube.eviction import NotYet, evict
from trimtab_core.kube.objects import Key, key_of
from trimtab_core.kube.resources import PODS
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.fitting.fit import Fit
from trimtab_scaler.fitting.objects import SizedPod


class _Turn(NamedTuple):
    sizer: Key
    pod_uid: str
    until: float
    """On the monotonic clock, so that a jump of the wall clock lets no second restart through."""


class Actuator:
    def __init__(
        self, writer: Writer, pods: WatchCache[SizedPod], clock: Clock, settle_seconds: float
    ) -> None:
        self._writer = writer
        self._pods = pods
        self._clock = clock
        self._settle_seconds = settle_seconds
        self._restarts: dict[str, _Turn] = {}
        """By namespace, the last to be allowed."""
        self._inherited_until = -math.inf

    def take_over(self) -> None:
        """Whose turn it was is not saved, so a new leader waits one out."""
        self._inherited_until = self._clock.monotonic() + self._settle_seconds

    async def ask_budget(self, sizer: Key, pod: SizedPod, *, restarts: bool) -> None:
        """Raises what an eviction would. A budget learns of a restart only once the pod is unready, and may
        cover several workloads, so a namespace's Sizers take turns."""
        namespace = pod.metadata.namespace
        if not await evict(self._writer, Mode.ACTIVE, pod.metadata, dry_run=True):
            raise NotYet("the pod or its budget has just changed")
        now = self._clock.monotonic()
        if now < self._inherited_until:
            raise NotYet("the last leader may have just restarted a pod")
        self._restarts = {name: turn for name, turn in self._restarts.items() if turn.until > now}
        turn = self._restarts.get(namespace)
        if turn and (turn.sizer != sizer or (pod.is_ready and turn.pod_uid != pod.metadata.uid)):
            raise NotYet(f"the Sizer {turn.sizer[1]} has just restarted a pod in this namespace")
        if restarts:
            self._restarts[namespace] = _Turn(sizer, pod.metadata.uid, now + self._settle_seconds)

    async def evict(self, pod: SizedPod) -> bool:
        return await evict(self._writer, Mode.ACTIVE, pod.metadata)

    async def resize(self, pod: SizedPod, resize: Fit) -> None:
        """Fails with a 409 if the pod has changed since the decision."""
        spec = {
            field: changed
            for field, containers in (
                ("containers", pod.spec.containers),
                ("initContainers", pod.spec.init_containers),
            )
            if (
                changed := [
                    {"name": each.name, "resources": resize.changes[each.name].as_resources()}
                    for each in containers
                    if each.name in resize.changes
                ]
            )
        }
        patch = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "spec": spec}
        request = Request("PATCH", PODS.path(*key_of(pod), "resize"), patch, patch_type=STRATEGIC_MERGE)
        self._pods.wrote((await self._writer.change(Mode.ACTIVE, request)).decode(SizedPod))
