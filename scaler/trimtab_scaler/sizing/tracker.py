"""One Sizer's pass: observe, decide, save, and only then act."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from trimtab_core.clock import Clock
from trimtab_core.documents import DocumentError
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.eviction import NotYet, Unevictable
from trimtab_core.kube.objects import key_of
from trimtab_core.kube.writer import Writer
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher
from trimtab_scaler.fitting.draft import quantity
from trimtab_scaler.fitting.fit import Fit, fit
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.resources.pause import read_pause
from trimtab_scaler.resources.sizer import SIZERS, SizeChange, SizerSpec, SizerStatus, SizingMode
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.resources.storing import write_status
from trimtab_scaler.sizing import changes
from trimtab_scaler.sizing.actuator import Actuator
from trimtab_scaler.sizing.aiming import Aim, Observation, aim
from trimtab_scaler.sizing.assessing import Assessment, Refusal, Setting, assess, has_target, long_ready
from trimtab_scaler.sizing.decide import Pace, Situation, Step, decide
from trimtab_scaler.sizing.historian import Historian
from trimtab_scaler.sizing.history import Subject
from trimtab_scaler.sizing.memory_use import read_memory_use
from trimtab_scaler.sizing.observer import Caches
from trimtab_scaler.sizing.status import newest, set_aside, status_of
from trimtab_scaler.sizing.usage import RECENT_SECONDS

# The wait for the next pass, in periods. A change to a pod or to a rival brings one sooner.
_BUSY, _HELD, _QUIET = 1, 5, 30
_PODS_A_PERIOD = 100
_UNSCRAPED_SECONDS = 600
_WARNINGS = {
    "ConflictingSizer",
    "ConflictingVPA",
    "Halted",
    "Held",
    "HistoryFailed",
    "InvalidSpec",
    "NoHistory",
    "PartialHistory",
    "PodNotSized",
}


@dataclass(frozen=True, slots=True)
class Surroundings:
    caches: Caches
    historian: Historian
    prometheus: PrometheusClient
    matchers: Sequence[Matcher]
    actuator: Actuator
    writer: Writer
    events: EventRecorder
    clock: Clock
    pace: Pace
    period_seconds: float
    server_version: Callable[[], Awaitable[str]]
    admission_fault: Callable[[], str | None]


class Tracker:
    """It holds only what may be lost: refusals, which can be had again, and lines for the record."""

    def __init__(self, stored: Stored, surroundings: Surroundings) -> None:
        self.identity = identity_of(stored)
        self.latest: tuple[Stored, SizerStatus] | None = None
        self.made: Counter[str] = Counter()
        """Changes to pods, by action."""
        self._key = key_of(stored)
        self._around = surroundings
        self._refusals: dict[str, Refusal] = {}
        """By the pod's UID."""
        self._done: list[SizeChange] = []

    @property
    def least_wait(self) -> float:
        """A pass costs more for more pods, so a large workload has fewer."""
        pods = self.latest[1].pods if self.latest else 0
        return self._around.period_seconds * max(1, pods / _PODS_A_PERIOD)

    async def run_pass(self, stored: Stored) -> float | None:
        around, saved = self._around, stored.read_status(SizerStatus)
        try:
            spec = stored.read_spec(SizerSpec)
        except DocumentError as error:
            around.historian.forget(self._key)
            status = set_aside(saved, stored.metadata.generation, str(error), around.clock.now())
            await self._save(stored, saved, status)
            return None

        situation = await self._observe(stored, spec, saved)
        now = around.clock.now()
        decision = decide(situation, around.pace, now)
        disruption = next((step for step in decision.steps if step.is_disruptive), None)
        if disruption and (refusal := await self._ask_budget(disruption)):
            situation = replace(situation, budget_refusal=refusal)
            decision = decide(situation, around.pace, now)

        status = status_of(situation, decision, self._done, now)
        # Even an unchanged status is written before a step: that fails if the Sizer has changed meanwhile.
        await self._save(stored, saved, status, always=bool(decision.steps))
        self._done.clear()
        around.historian.used(
            self._key, situation.seen.reading, has_lost_history=situation.aim.has_lost_history
        )
        self._follow_up(stored, situation)
        for step in decision.steps:
            await self._take(stored, step, now)

        is_busy = decision.steps or decision.under_way or status.state == "Resizing"
        periods = _BUSY if is_busy else _HELD if decision.holds or decision.halt else _QUIET
        return periods * self.least_wait

    async def _observe(self, stored: Stored, spec: SizerSpec, saved: SizerStatus) -> Situation:
        around, metadata, ref = self._around, stored.metadata, spec.target_ref
        caches, namespace = around.caches, metadata.namespace
        seen = Observation(
            spec,
            metadata.generation,
            saved,
            caches.pods_of(namespace, ref),
            around.historian.reading(self._key),
            caches.claims_on(namespace, ref),
            caches.older_sizer(stored, ref),
            read_pause(metadata.annotations, around.clock.now(), takes_count=False),
        )
        if isinstance(seen.reading, Mapping):
            seen = replace(seen, unscraped=await self._find_unscraped(seen))
        aimed = aim(seen)
        live = [pod for pod in seen.pods if pod.is_alive]
        if aimed.applying.holds and spec.mode is SizingMode.IN_PLACE:
            pods = await self._assess(live, aimed)
        else:
            pods = [Assessment(pod, has_target(pod, aimed.wish)) for pod in live]
        successor = None
        if last := newest(seen.pods):
            successor = fit(last.spec, aimed.wish, caches.room_for(namespace, last.spec, replacing=True))
        return Situation(seen, aimed, pods, successor, around.admission_fault() or "")

    async def _find_unscraped(self, seen: Observation) -> list[str]:
        """The last minutes can lower a size, while a first one rests on a day or more."""
        around, has_sizes = self._around, any(each.recommended.cpu for each in seen.saved.containers)
        seconds = _UNSCRAPED_SECONDS if has_sizes else RECENT_SECONDS
        names = long_ready(seen.pods, around.clock.now() - seconds)
        use = await read_memory_use(around.prometheus, self._key[0], names, around.matchers, seconds)
        return [name for name in names if name not in use]

    async def _assess(self, pods: Sequence[SizedPod], aimed: Aim) -> list[Assessment]:
        around, namespace, now = self._around, self._key[0], self._around.clock.now()
        self._refusals = {uid: each for uid, each in self._refusals.items() if each.until > now}
        lacking = [pod.metadata.name for pod in pods if not has_target(pod, aimed.wish)]
        use = await read_memory_use(around.prometheus, namespace, lacking, around.matchers)
        version = await around.server_version()
        assessments = []
        for pod, room in around.caches.rooms_of(pods):
            setting = Setting(
                room, use.get(pod.metadata.name, {}), version, self._refusals.get(pod.metadata.uid)
            )
            assessments.append(assess(pod, aimed, setting))
            await asyncio.sleep(0)
        return assessments

    async def _ask_budget(self, step: Step) -> str:
        try:
            await self._around.actuator.ask_budget(self._key, step.pod, restarts=step.resize is not None)
        except (NotYet, Unevictable) as error:
            return str(error)
        return ""

    async def _save(
        self, stored: Stored, saved: SizerStatus, status: SizerStatus, *, always: bool = False
    ) -> None:
        around = self._around
        if always or status != saved:
            stored = await write_status(around.writer, around.caches.sizers, stored, status)
        self.latest = stored, status
        known = {condition.reason for condition in saved.conditions}
        for condition in status.conditions:
            if condition.reason in _WARNINGS - known:
                around.events.warning(SIZERS, stored.metadata, condition.reason, condition.message)
        target = changes.last_of(status.changes, changes.RECOMMENDED)
        if target and target not in saved.changes:
            self._refusals.clear()
            around.events.normal(SIZERS, stored.metadata, target.action, target.message)

    def _follow_up(self, stored: Stored, situation: Situation) -> None:
        seen, aimed, around = situation.seen, situation.aim, self._around
        for name, memory in aimed.new_kills.items():
            message = f"{name} was OOM-killed at {quantity('memory', memory)}, and is never given that again"
            around.events.warning(SIZERS, stored.metadata, "OOMKilled", message)
        if aimed.recommendations:
            ref, names = seen.spec.target_ref, [pod.metadata.name for pod in seen.pods]
            subject = Subject(self._key[0], ref.kind, ref.name, tuple(aimed.recommendations), names)
            is_urgent = (bool(aimed.new_kills) or seen.is_outdated) and seen.reading is None
            around.historian.follow(
                self._key, subject, is_known=situation.can_wait_for_history, is_urgent=is_urgent
            )

    async def _take(self, stored: Stored, step: Step, now: float) -> None:
        if step.resize:
            # A budget's consent books nothing, and saving the status may have taken long.
            if step.is_disruptive and await self._ask_budget(step):
                return
            if await self._resize(step.pod, step.resize, now):
                self._done.append(change := changes.resized(step.pod, step.resize, now))
                self._announce(stored, change)
            return
        try:
            if await self._around.actuator.evict(step.pod):
                self._announce(stored, changes.evicted(step.pod, step.why, now))
        except (NotYet, Unevictable) as error:  # its record lapses by itself
            self._around.events.warning(SIZERS, stored.metadata, "EvictionFailed", str(error))

    def _announce(self, stored: Stored, change: SizeChange) -> None:
        self.made[change.action] += 1
        self._around.events.normal(SIZERS, stored.metadata, change.action, change.message)

    async def _resize(self, pod: SizedPod, resize: Fit, now: float) -> bool:
        try:
            await self._around.actuator.resize(pod, resize)
        except KubeError as error:
            if error.code in (404, 409):  # it has gone or changed, and the next pass sees how
                return False
            if error.code not in (400, 403, 422):
                raise
            # A 403 is from RBAC, a quota or a webhook, and a new pod is no way round those.
            until = now + self._around.pace.resize_seconds
            self._refusals[pod.metadata.uid] = Refusal(str(error), error.code == 422, until)
            return False
        return True


def identity_of(stored: Stored) -> object:
    """A Sizer with another target starts afresh."""
    return stored.metadata.uid, stored.spec.get("targetRef")
