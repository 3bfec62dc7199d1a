"""One Autoscaler's pass: observe, decide, act, report. It also carries what the next pass needs."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from trimtab_core.budget import Budget
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.objects import key_of
from trimtab_core.kube.scale import Scale, Scales
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.forecast.advice import Choice
from trimtab_scaler.forecast.advisor import Advisor, Counsel
from trimtab_scaler.replicas import findings, wording
from trimtab_scaler.replicas.decide import Basis, Decision, basis_without_metrics, decide
from trimtab_scaler.replicas.drains import Drains
from trimtab_scaler.replicas.expected import Expected
from trimtab_scaler.replicas.findings import findings_for, unable
from trimtab_scaler.replicas.managers import other_manager
from trimtab_scaler.replicas.memory import Change, Memory
from trimtab_scaler.replicas.metrics import AutoscalerMetrics
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.observer import Observer
from trimtab_scaler.replicas.rivals import Rivals
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.replicas.status import Outcome, build_status, restore_memory, with_decision
from trimtab_scaler.replicas.verifying.scrutiny import Scrutiny
from trimtab_scaler.replicas.verifying.verifier import Verifier
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, REFRESH, AutoscalerSpec, AutoscalerStatus
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.pause import read_pause
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.resources.storing import write_status

_RESETS_TO_REPORT = 2
_OLD_SECONDS = 2.0
_CLOCK_STEP_SECONDS = 0.5
_LONGEST_POLICY_SECONDS = 1800
_SERVERS_DIFFER_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What every Autoscaler's pass shares."""

    kube: KubeClient
    autoscalers: WatchCache[Stored]
    cache_fault: Callable[[], str | None]
    scales: Scales
    observer: Observer
    verifier: Verifier
    spare_checks: Budget
    advisor: Advisor
    rivals: Rivals
    drains: Drains
    writer: Writer
    events: EventRecorder
    clock: Clock
    defaults: Defaults
    bequests: ExpiringCache[str, tuple[Change, ...]]
    """The recent changes of deleted Autoscalers, by their workloads' UIDs."""
    status_refresh_seconds: Callable[[], float]


class Tracker:
    def __init__(self, stored: Stored, surroundings: Surroundings) -> None:
        self._uid = stored.metadata.uid
        self.spec: AutoscalerSpec | None = None
        self.phase: float | None = None
        """Where in the period its passes fall."""
        self.metrics = AutoscalerMetrics(key_of(stored))
        self.conflicts = 0
        """Passes in a row that lost a race to write."""
        self._around = surroundings
        self._stored = stored
        self._scale: Scale | None = None
        status = stored.read_status(AutoscalerStatus)
        self._epoch = surroundings.clock.now() - surroundings.clock.monotonic()
        self._restored_version: str | None = stored.metadata.resource_version
        """Until a write of status proves that it was the latest."""
        self._restored_time = status.observed_time.timestamp() if status.observed_time else math.inf
        self._memory = restore_memory(status)
        if self._now() < self._restored_time < math.inf:  # the clock has been put back since
            self._memory = self._memory.shifted(self._now() - self._restored_time)
        self._workload_uid: str | None = None
        self._history = _history_of(status)
        startup_seconds = next((each.startup_seconds for each in status.forecast), None)
        self.counsel = Counsel(surroundings.advisor, startup_seconds)
        self._expected = tuple(Expected(each.time.timestamp(), each.replicas) for each in status.expected)
        self._scrutiny: Scrutiny | None = None
        self._other_manager: str | None = None
        self._reported: object = None
        self._refresh_at = 0.0

    def can_serve(self, stored: Stored) -> bool:
        """Not a namesake, nor a status that is newer than the one that memory came from."""
        metadata = stored.metadata
        return metadata.uid == self._uid and self._restored_version in (None, metadata.resource_version)

    def close(self) -> None:
        """An Autoscaler that takes this one's place is bound by its recent changes."""
        self.counsel.close()
        if self._workload_uid and self._memory.changes and self._restored_version is None:
            self._around.bequests.put(self._workload_uid, self._memory.changes, _LONGEST_POLICY_SECONDS)

    def _now(self) -> float:
        """It does not jump within a pass."""
        return self._epoch + self._around.clock.monotonic()

    def _follow_clock(self) -> None:
        step = self._around.clock.now() - self._now()
        if abs(step) > _CLOCK_STEP_SECONDS:
            self._epoch += step
            self._memory = self._memory.shifted(step)

    async def run_pass(self, stored: Stored) -> None:
        self._follow_clock()
        if stored.metadata.generation != self._stored.metadata.generation:
            self.spec = self.phase = None
        self._stored = stored
        try:
            spec = self.spec = self.spec or stored.read_spec(AutoscalerSpec)
        except TrimtabError as error:
            return await self._give_up("InvalidSpec", str(error))
        try:
            scale = await self._read_scale(spec)
        except TrimtabError as error:
            return await self._give_up("FailedGetScale", str(error))

        outcome = await self._observe_and_decide(spec, scale)
        _, observation, decision = outcome
        if fault := self._around.cache_fault():
            return await self._give_up("FailedWatch", fault)
        # Looked for again, since one may have come while the metrics were being read.
        rival = (
            await self._rival(spec, scale)
            if not observation.in_charge or decision.desired != decision.current
            else None
        )
        self._memory, self._expected = decision.memory, decision.expected
        self.metrics.decided(spec, observation, decision, self._around.clock.monotonic())
        if decision.desired != decision.current and observation.in_charge and rival is None:
            return await self._rescale(scale, outcome)
        return await self._report(outcome, self._findings(outcome, rival))

    async def _observe_and_decide(self, spec: AutoscalerSpec, scale: Scale) -> Outcome:
        around, now = self._around, self._now()
        observation = Observation(
            scale.replicas,
            scale.status_replicas,
            pause=read_pause(self._stored.metadata.annotations, now),
            in_charge=spec.mode is Mode.ACTIVE and await self._rival(spec, scale) is None,
            surge=await around.drains.surge_for(key_of(self._stored)) if spec.surge_on_drain else None,
            expected=self._expected,
        )
        memory = self._memory.started(scale.replicas, now)
        if observation.in_charge and memory.own not in (None, scale.replicas):
            self._other_manager = await other_manager(around.kube, scale)
        read_at = around.clock.monotonic()
        if basis_without_metrics(spec, observation, memory) is None:
            observation = await around.observer.observe(spec, scale, observation)
        outcome = self._decided(spec, self.counsel.advised(spec, scale, observation, now), memory)
        if observation.readings:
            outcome = await self._verified(outcome, scale, memory, read_at)
        self.counsel.offer(scale, outcome.observation, now)
        return outcome

    async def _verified(self, outcome: Outcome, scale: Scale, memory: Memory, read_at: float) -> Outcome:
        """Decided again, if a check is due or the last one left doubts."""
        around, (spec, observation, decision) = self._around, outcome
        if self._scrutiny is None or self._scrutiny.spec is not spec:
            self._scrutiny = Scrutiny(spec, around.verifier, around.spare_checks, around.clock)
        scrutiny = self._scrutiny
        asked_to_explain = self._stored.metadata.annotations.get(REFRESH) != self._history.refreshed
        is_refresh = around.clock.monotonic() >= self._refresh_at
        if not (asked_to_explain or scrutiny.is_due(observation, memory, decision, is_refresh=is_refresh)):
            doubted = scrutiny.doubted(observation)
            return self._decided(spec, doubted, memory) if doubted else outcome

        checked = await scrutiny.checked(observation, memory, await around.observer.own_pods(scale), read_at)
        first = self._decided(spec, checked, memory)
        if first.decision.desired >= scale.replicas or around.clock.monotonic() - read_at <= _OLD_SECONDS:
            return first
        # The check was slow, and load may have risen meanwhile.
        later = await around.observer.observe(spec, scale, checked)
        second = self._decided(spec, scrutiny.updated(checked, later), memory)
        return second if second.decision.desired > first.decision.desired else first

    def _decided(self, spec: AutoscalerSpec, observation: Observation, memory: Memory) -> Outcome:
        return Outcome(
            spec, observation, decide(spec, observation, memory, self._now(), self._around.defaults)
        )

    async def _rival(self, spec: AutoscalerSpec, scale: Scale) -> Finding | None:
        return await self._around.rivals.find(self._stored, scale) if spec.mode is Mode.ACTIVE else None

    async def _give_up(self, reason: str, message: str) -> None:
        self._memory = self._memory.blinded(self._now())
        self.counsel.rest()
        self.metrics.gave_up(self.spec)
        await self._report(None, [unable(reason, message)])

    async def _read_scale(self, spec: AutoscalerSpec) -> Scale:
        target, last, namespace = spec.scale_target_ref, self._scale, self._stored.metadata.namespace
        scale = self._scale = await self._around.scales.read(
            namespace, target.api_version, target.kind, target.name, last
        )
        uid = scale.metadata.uid
        retargeted = self._history.reference not in (None, f"{target.kind}/{target.name}")
        if retargeted or uid != self._workload_uid:
            is_newer = scale.metadata.created_at > self._restored_time + _SERVERS_DIFFER_SECONDS
            if retargeted or self._workload_uid or is_newer:  # another workload's past says nothing of it
                self._memory, self._expected = Memory(), ()
            if not self._memory.changes:
                self._memory = replace(self._memory, changes=self._around.bequests.get(uid) or ())
            self._workload_uid = uid
        return scale

    async def _rescale(self, scale: Scale, outcome: Outcome) -> None:
        around, decision = self._around, outcome.decision
        # Saved first, so that a successor knows of this change, and that a 0 is ours.
        written, is_counted = decision.memory_once_written, decision.basis is not Basis.RESTORED
        unconfirmed = written.unconfirmed() if is_counted else self._memory
        await self._save(outcome, self._findings(outcome), unconfirmed)
        try:
            self._scale = await around.scales.write(around.writer, outcome.spec.mode, scale, decision.desired)
        except KubeError as error:
            self._scale = None  # the watch may not show yet what became of it
            if not 400 <= error.code < 500:  # it may have landed; the next pass sees whether it did
                self._memory = unconfirmed
            elif is_counted and self._memory.unseen is None:  # an earlier try of it may have
                self._memory = replace(self._memory, unseen=written.changes[-1])
            if error.code != 409:
                await self._report(outcome, self._findings(outcome, unable("FailedUpdateScale", str(error))))
            raise

        self._memory = written.written_at(self._now()) if is_counted else written
        self.metrics.rescaled(decision)
        self._history = with_decision(self._history, decision, self._now())
        message = f"New size: {decision.desired}; reason: {wording.reason(decision)}"
        around.events.normal(AUTOSCALERS, self._stored.metadata, "SuccessfulRescale", message)
        outcome = outcome._replace(decision=replace(decision, memory=self._memory))
        await self._report(outcome, self._findings(outcome, findings.RESCALED))

    def _findings(self, outcome: Outcome, able: Finding | None = None) -> list[Finding]:
        found = findings_for(outcome.decision, outcome.observation, able)
        if self._memory.resets and self._memory.recent_resets(self._now()) >= _RESETS_TO_REPORT:
            found.append(findings.contested(self._other_manager))
        return found

    async def _report(self, outcome: Outcome | None, found: list[Finding]) -> None:
        """At once when the count, a condition, a choice, what is expected or saved memory changes. Values
        alone wait."""
        around, metadata = self._around, self._stored.metadata
        decision = outcome.decision if outcome else None
        counts = (decision.current, decision.desired) if decision else None
        plans = (decision.expected, _choices(decision)) if decision else None
        news = (metadata.generation, metadata.annotations, counts, plans, found, self._memory.saved)
        now = around.clock.monotonic()
        if news != self._reported or now >= self._refresh_at:
            for warning in findings.warnings(found, decision):
                around.events.warning(AUTOSCALERS, metadata, warning.reason, warning.message)
            await self._save(outcome, found, self._memory)
            # Spread out, so that those which started together do not stay together.
            self._reported, self._refresh_at = (
                news,
                now + around.status_refresh_seconds() * random.uniform(0.5, 1.5),
            )

    async def _save(self, outcome: Outcome | None, found: list[Finding], memory: Memory) -> None:
        around, self._reported = self._around, None
        status = build_status(self._history, self._stored, outcome, found, memory, self._now())
        self._stored = await write_status(around.writer, around.autoscalers, self._stored, status)
        self._history, self._restored_version = _history_of(status), None


def _choices(decision: Decision) -> list[Choice]:
    return [each.advice.choice for each in decision.guidance.advised] if decision.guidance else []


def _history_of(status: AutoscalerStatus) -> AutoscalerStatus:
    """The part that the next status builds on."""
    return AutoscalerStatus(
        reference=status.reference,
        refreshed=status.refreshed,
        last_scale_time=status.last_scale_time,
        decisions=status.decisions,
        conditions=status.conditions,
    )
