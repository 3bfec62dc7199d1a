"""One Autoscaler's pass: observe, decide, act, report. It also carries what the next pass needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.scale import Scale, Scales
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.replicas import findings, wording
from trimtab_scaler.replicas.decide import Decision, decide
from trimtab_scaler.replicas.findings import findings_for, unable
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.observer import Observer
from trimtab_scaler.replicas.rivals import Rivals
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.replicas.status import build_status, restore_memory, with_changes, with_decision
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec, AutoscalerStatus
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.stored import Stored, write_status


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What every Autoscaler's pass shares."""

    autoscalers: WatchCache[Stored]
    cache_fault: Callable[[], str | None]
    scales: Scales
    observer: Observer
    rivals: Rivals
    writer: Writer
    events: EventRecorder
    clock: Clock
    defaults: Defaults
    status_refresh_seconds: float


class Tracker:
    def __init__(self, stored: Stored, surroundings: Surroundings) -> None:
        self.uid = stored.metadata.uid
        self._around = surroundings
        self._stored = stored
        self._spec: AutoscalerSpec | None = None
        self._scale: Scale | None = None
        self._status = stored.read_status(AutoscalerStatus)
        self._memory = restore_memory(self._status)
        self._reported: object = None
        self._reported_at = 0.0

    async def run_pass(self, stored: Stored) -> None:
        if stored.metadata.generation != self._stored.metadata.generation:
            self._spec = None
        self._stored = stored
        around = self._around
        try:
            spec = self._spec = self._spec or stored.read_spec(AutoscalerSpec)
        except TrimtabError as error:
            return await self._give_up("InvalidSpec", str(error))
        try:
            scale = await self._read_scale(spec)
        except TrimtabError as error:
            return await self._give_up("FailedGetScale", str(error))

        observation = await around.observer.observe(spec, scale)
        if fault := around.cache_fault():
            return await self._give_up("FailedWatch", fault)
        decision = decide(spec, observation, self._memory, around.clock.now(), around.defaults)
        self._memory = decision.memory
        rival = around.rivals.find(stored, scale) if spec.mode is Mode.ACTIVE else None
        if decision.desired != decision.current and spec.mode is Mode.ACTIVE and rival is None:
            return await self._rescale(spec, scale, decision, observation)
        return await self._report(decision, findings_for(decision, observation, rival))

    async def _give_up(self, reason: str, message: str) -> None:
        self._memory = self._memory.blinded(self._around.clock.now())
        await self._report(None, [unable(reason, message)])

    async def _read_scale(self, spec: AutoscalerSpec) -> Scale:
        target, last = spec.scale_target_ref, self._scale
        namespace = self._stored.metadata.namespace
        self._scale = await self._around.scales.read(
            namespace, target.api_version, target.kind, target.name, last
        )
        if last and last.metadata.uid != self._scale.metadata.uid:
            self._memory = Memory()  # another workload's past says nothing of this one
        return self._scale

    async def _rescale(
        self, spec: AutoscalerSpec, scale: Scale, decision: Decision, observation: Observation
    ) -> None:
        around = self._around
        # Saved first, so that a successor counts this change against the rate limits.
        await self._save(
            with_changes(
                self._build(decision, findings_for(decision, observation)), decision.memory_once_written
            )
        )
        try:
            self._scale = await around.scales.write(around.writer, spec.mode, scale, decision.desired)
        except KubeError as error:
            self._scale = None
            if 400 <= error.code < 500:
                self._status = with_changes(self._status, decision.memory)
            else:  # it may have landed; the next pass sees whether it did
                self._memory = decision.memory_once_written.unconfirmed()
            if error.code != 409:
                failed = unable("FailedUpdateScale", str(error))
                await self._report(decision, findings_for(decision, observation, failed))
            raise

        self._memory = decision.memory_once_written
        self._status = with_decision(self._status, decision, around.clock.now())
        message = f"New size: {decision.desired}; reason: {wording.reason(decision)}"
        around.events.normal(AUTOSCALERS, self._stored.metadata, "SuccessfulRescale", message)
        await self._report(decision, findings_for(decision, observation, findings.RESCALED))

    async def _report(self, decision: Decision | None, found: Sequence[Finding]) -> None:
        """At once when the count, the winner or a condition changes. Values alone are refreshed rarely."""
        around = self._around
        for warning in findings.warnings(found, decision):
            around.events.warning(AUTOSCALERS, self._stored.metadata, warning.reason, warning.message)
        counts = decision and (decision.current, decision.desired)
        news, now = (self._stored.metadata.generation, counts, found), around.clock.monotonic()
        if news != self._reported or now - self._reported_at >= around.status_refresh_seconds:
            await self._save(self._build(decision, found))
            self._reported, self._reported_at = news, now

    def _build(self, decision: Decision | None, found: Sequence[Finding]) -> AutoscalerStatus:
        generation, now = self._stored.metadata.generation, self._around.clock.now()
        return build_status(self._status, generation, self._spec, decision, found, now)

    async def _save(self, status: AutoscalerStatus) -> None:
        self._reported = None
        self._stored = await write_status(self._around.writer, self._around.autoscalers, self._stored, status)
        self._status = status
