"""Which pods change now, and why the others wait. Pure.

Resizes under way are read from the pods. The one eviction under way is the last `Evicted` in status.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab_scaler.fitting.fit import Fit
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.resources.sizer import SizeChange, SizingMode
from trimtab_scaler.sizing.aiming import APPLYING, Aim, Observation
from trimtab_scaler.sizing.assessing import Assessment, disturbed_at, is_resizing, why_not_to_disrupt
from trimtab_scaler.sizing.changes import EVICTED, RECOMMENDED, is_about, is_new_target, last_of

_SKEW_SECONDS = 2
"""Between our clock and a creation time, which is in whole seconds."""
_GRACE_SECONDS = 5
"""For the webhook to hear of a new target, or a kubelet of a new resize."""
_LAPSE_SECONDS = 30
"""A pod that is still there this long after its eviction was saved was never evicted."""


@dataclass(frozen=True, slots=True)
class Pace:
    settle_seconds: float = 60
    resize_seconds: float = 300


@dataclass(frozen=True, slots=True)
class Situation:
    seen: Observation
    aim: Aim
    pods: Sequence[Assessment]
    """The live ones."""
    successor: Fit | None = None
    """What the newest pod would be if it were admitted now."""
    admission_fault: str = ""
    budget_refusal: str = ""
    """Why a disruption has just been denied."""

    @property
    def can_wait_for_history(self) -> bool:
        """The sizes that a new leader finds may be days old, which matters if pods are to be resized."""
        resizes = self.seen.spec.mode is SizingMode.IN_PLACE and self.aim.applying.holds
        return self.aim.recommending.holds and not (resizes and any(not each.is_sized for each in self.pods))


class Step(NamedTuple):
    pod: SizedPod
    resize: Fit | None
    """None for an eviction."""
    why: str = ""

    @property
    def is_disruptive(self) -> bool:
        return self.resize is None or bool(self.resize.restarts)


@dataclass(frozen=True, slots=True)
class Decision:
    steps: Sequence[Step] = ()
    """At most one is disruptive, and it needs its budget's consent."""
    under_way: int = 0
    """Pods that are resizing, settling or being replaced, without `steps`."""
    holds: Mapping[str, str] = field(default_factory=dict)
    """By pod, why it lacks the target, unless it only awaits its turn."""
    halt: str = ""
    """Why the rest wait, when a pod that has changed is unhealthy."""
    admission_doubt: str = ""
    """Why new pods may not get the target."""
    lapsed: SizeChange | None = None
    """An eviction that was saved and never happened."""


def decide(situation: Situation, pace: Pace, now: float) -> Decision:
    if not situation.aim.applying.holds:
        return Decision()
    rollout = _Rollout(situation, pace, now)
    if situation.seen.spec.mode is not SizingMode.IN_PLACE:
        return Decision(admission_doubt=rollout.admission_doubt)
    return rollout.decide()


class _Rollout:
    def __init__(self, situation: Situation, pace: Pace, now: float) -> None:
        self._situation = situation
        self._spec = situation.seen.spec
        self._pace = pace
        self._now = now
        self._pods = [each.pod for each in situation.pods]
        self._newest = max(self._pods, key=lambda pod: pod.metadata.seniority, default=None)
        self._target_since = self._find_target_since()
        self.admission_doubt = situation.admission_fault or self._find_unsized_birth()

    def decide(self) -> Decision:
        in_reach = [each for each in self._situation.pods if not each.is_out_of_reach]
        eviction, lapsed = self._find_eviction()
        busy = {each.pod.metadata.name for each in in_reach if self._is_busy(each.pod)}
        is_replacing = eviction is not None and self._age(eviction) < self._pace.resize_seconds
        under_way = len(busy) + is_replacing
        ailing = [each.pod for each in in_reach if _is_ailing(each)]
        overdue = min((pod.metadata.name for pod in ailing if not self._may_be_starting(pod)), default="")
        halt = overdue and f"the pod {overdue} is not ready at its new size"

        steps: list[Step] = []
        holds: dict[str, str] = {}
        # A pod that is down comes first, as it may be down for want of memory.
        for each in sorted(self._situation.pods, key=lambda e: (e.pod.is_ready, e.pod.metadata.seniority)):
            name = each.pod.metadata.name
            step, hold = self._need(each, eviction)
            if hold and name not in busy:
                holds[name] = hold
            if step and self._has_turn(step, steps, busy, under_way) and not (ailing and each.pod.is_ready):
                steps.append(step)
        return Decision(steps, under_way, holds, halt, self.admission_doubt, lapsed)

    def _has_turn(self, step: Step, taken: Sequence[Step], busy: set[str], under_way: int) -> bool:
        pod = step.pod
        if pod.metadata.name in busy:
            # It has a turn already, and may use it again to grow.
            is_rescue = not pod.is_ready and step.resize is not None
            return is_rescue and not (step.is_disruptive and any(each.is_disruptive for each in taken))
        new_turns = sum(each.pod.metadata.name not in busy for each in taken)
        if under_way + new_turns >= self._spec.max_resizing:
            return False
        # A budget's consent books nothing, so it is asked only when it has seen all that went before.
        return not step.is_disruptive or not (
            any(each.is_disruptive for each in taken) or (under_way and pod.is_ready)
        )

    def _need(self, each: Assessment, eviction: SizeChange | None) -> tuple[Step | None, str]:
        """What the pod gets at its turn, and why that is not the target."""
        hold = "" if each.resize else each.hold
        if each.infeasible:
            bar = self._why_not_to_evict(each, eviction)
            if not bar:
                is_time = eviction is None and self._is_quiet()
                return Step(each.pod, None, each.infeasible) if is_time else None, ""
            hold = f"{each.infeasible}, and it is not evicted: {bar}"
        refusal = why_not_to_disrupt(each.pod, self._now) or self._situation.budget_refusal
        if each.resize and each.resize.restarts and refusal:
            return None, f"a resize would restart {', '.join(each.resize.restarts)}, and {refusal}"
        return Step(each.pod, each.resize) if each.resize else None, hold

    def _why_not_to_evict(self, each: Assessment, eviction: SizeChange | None) -> str:
        if not self._spec.allow_eviction:
            return "allowEviction is not set"
        if bar := why_not_to_disrupt(each.pod, self._now):
            return bar
        if bar := each.futile or self.admission_doubt or self._situation.budget_refusal:
            return bar
        if eviction:
            is_late = self._age(eviction) >= self._pace.resize_seconds
            return "the last pod to be evicted has no healthy successor" if is_late else ""
        others = (pod for pod in self._pods if pod is not each.pod)
        unready = min((pod.metadata.name for pod in others if not pod.is_ready), default="")
        return unready and f"the pod {unready} is not ready"

    def _is_quiet(self) -> bool:
        """Long enough that the next pod to be created tells of this eviction and of this target."""
        born = self._newest.metadata.created_at if self._newest else 0
        return self._now - max(born, self._target_since) >= _GRACE_SECONDS

    def _is_busy(self, pod: SizedPod) -> bool:
        since_resize = self._now - pod.metadata.resized_at
        if pod.status.is_resize_infeasible:
            return since_resize < _GRACE_SECONDS  # it may be the answer to the resize before
        if is_resizing(pod):
            return since_resize < self._pace.resize_seconds
        is_recent = since_resize < self._pace.resize_seconds + self._pace.settle_seconds
        return is_recent and not self._has_settled(pod)

    def _may_be_starting(self, pod: SizedPod) -> bool:
        """The rest wait for it all the same, but that is no fault yet."""
        return self._now - max(pod.metadata.created_at, pod.metadata.resized_at) < self._pace.resize_seconds

    def _has_settled(self, pod: SizedPod) -> bool:
        return pod.is_ready and self._now - disturbed_at(pod) >= self._pace.settle_seconds

    def _age(self, change: SizeChange) -> float:
        return self._now - change.time.timestamp()

    def _find_eviction(self) -> tuple[SizeChange | None, SizeChange | None]:
        """The one under way, or else one that has lapsed."""
        last = last_of(self._situation.seen.saved.changes, EVICTED)
        if last is None:
            return None, None
        earliest = last.time.timestamp() - _SKEW_SECONDS
        if any(is_about(last, pod) and pod.metadata.created_at < earliest for pod in self._pods):
            return (last, None) if self._age(last) < _LAPSE_SECONDS else (None, last)
        has_successor = any(
            pod.metadata.created_at >= earliest and self._has_settled(pod) for pod in self._pods
        )
        return None if has_successor else last, None

    def _find_target_since(self) -> float:
        saved, situation = self._situation.seen.saved, self._situation
        change = last_of(saved.changes, RECOMMENDED)
        applying = next((c for c in saved.conditions if c.type == APPLYING and c.status == "True"), None)
        if not change or not applying or is_new_target(saved, situation.aim.wish, situation.successor):
            return self._now
        return max(change.time, applying.last_transition_time).timestamp()

    def _find_unsized_birth(self) -> str:
        """The newest pod is the evidence that admission works. So a useless eviction is the last."""
        pod, successor = self._newest, self._situation.successor
        if pod is None or pod.metadata.created_at <= self._target_since + _SKEW_SECONDS:
            return ""
        if pod.metadata.resized_at or (successor and successor.changes):
            return (
                f"the newest pod, {pod.metadata.name}, was created without the target. "
                "Check that the API server can reach the webhook, and delete a pod to try again"
            )
        return ""


def _is_ailing(each: Assessment) -> bool:
    pod = each.pod
    has_changed = each.is_sized or (pod.metadata.resized_at > 0 and pod.status.resize_pending is None)
    return has_changed and not pod.is_ready
