"""What a Sizer wants of its pods, and whether it may have it. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.qos import qos_class
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.fit import Wish, wish_for
from trimtab_scaler.fitting.objects import SizedPod, oom_kills
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.pause import Pause
from trimtab_scaler.resources.sizer import FOR_LIMITS, MAX_CONTAINERS, SizerSpec, SizerStatus, SizingMode
from trimtab_scaler.sizing.claims import Claims
from trimtab_scaler.sizing.limiting import recommend_limits
from trimtab_scaler.sizing.recommending import recommend
from trimtab_scaler.sizing.usage import Recommendation, Usage

RECOMMENDING = "Recommending"
APPLYING = "Applying"
_NO_PODS = "NoPods"
_NO_SAMPLES = Usage(np.empty(0, np.float32), np.empty(0, np.float32))

Reading = Mapping[str, Usage] | TrimtabError
"""One read of a workload's history, by container."""


@dataclass(frozen=True, slots=True)
class Observation:
    spec: SizerSpec
    generation: int
    status: SizerStatus
    """As it was last saved. It is the Sizer's whole memory."""
    pods: Sequence[SizedPod]
    """Finished and terminating ones too."""
    reading: Reading | None = None
    """None between reads."""
    claims: Claims = Claims()  # noqa: RUF009
    older_sizer: str | None = None
    pause: Pause | None = None
    unscraped: Sequence[str] = ()
    """With a reading: the pods that have long been ready, and that Prometheus has no recent sample of."""

    @property
    def reference(self) -> str:
        return f"{self.spec.target_ref.kind}/{self.spec.target_ref.name}"

    @property
    def saved(self) -> SizerStatus:
        """What was learned of another workload says nothing of this one."""
        return self.status if self.status.reference == self.reference else SizerStatus()

    @property
    def needs_limits(self) -> bool:
        """Whether the sizes are for Guaranteed pods."""
        if self.spec.qos_class:
            return self.spec.qos_class == "Guaranteed"
        if pods := [pod for pod in self.pods if pod.is_alive] or self.pods:
            return any(qos_class(pod.spec) == "Guaranteed" for pod in pods)
        return self.saved.sized_for == FOR_LIMITS

    @property
    def is_outdated(self) -> bool:
        """The saved sizes were made for requests, and limits are needed now."""
        return bool(self.saved.containers) and self.needs_limits and self.saved.sized_for != FOR_LIMITS


@dataclass(frozen=True, slots=True)
class Aim:
    recommendations: Mapping[str, Recommendation]
    wish: Wish
    recommending: Finding
    applying: Finding
    new_kills: Mapping[str, int]
    """OOM kills at more memory than was known."""
    may_shrink: bool
    """Only while the last read of history bears the sizes out."""

    @property
    def has_lost_history(self) -> bool:
        return _has_sizes(self.recommendations) and self.recommending.reason in (
            "NoHistory",
            "PartialHistory",
        )


def aim(seen: Observation) -> Aim:
    previous, as_limits = _previous(seen), seen.needs_limits
    histories = seen.reading if isinstance(seen.reading, Mapping) else {}
    kills = [oom_kills(pod) for pod in seen.pods]
    recommendations = {
        name: _advanced(
            last,
            histories.get(name),
            max((each.get(name, 0) for each in kills), default=0),
            is_partial=bool(seen.unscraped),
            as_limits=as_limits,
            lasting=seen.spec.mode is SizingMode.INITIAL,  # its pods keep their first size for life
        )
        for name, last in previous.items()
    }
    new_kills = {
        name: each.oom_killed_at
        for name, each in recommendations.items()
        if each.oom_killed_at > previous[name].oom_killed_at
    }
    rival = _rival(seen)
    claimed = {name: dict[str, str](seen.claims.left_alone(name).items()) for name in recommendations}
    wish = Wish() if rival else wish_for(seen.spec, recommendations, claimed.__getitem__)
    wish = replace(wish, suits_limits=as_limits)
    recommending = _recommending(seen, recommendations)
    applying = rival or _applying(seen, wish, recommending)
    return Aim(recommendations, wish, recommending, applying, new_kills, recommending.holds)


def only_raising(wish: Wish, pod: SizedPod) -> Wish:
    present = {container.name: container.resources.requests for container in pod.spec.running_containers}
    targets = {
        name: {r: milli for r, milli in targets.items() if milli >= stored_milli(present[name].get(r, "0"))}
        for name, targets in wish.targets.items()
        if name in present
    }
    return replace(wish, targets=targets)


def _previous(seen: Observation) -> dict[str, Recommendation]:
    """For the containers that the pods have, or with no pod, those that they had."""

    def milli(quantity: str | None) -> int | None:
        return stored_milli(quantity) if quantity else None

    saved = {
        each.name: Recommendation(
            milli(each.recommended.cpu),
            milli(each.recommended.memory),
            each.history_seconds,
            milli(each.oom_killed_at) or 0,
        )
        for each in seen.saved.containers
    }
    if seen.is_outdated:
        saved = {name: Recommendation(oom_killed_at=each.oom_killed_at) for name, each in saved.items()}
    names = sorted({c.name for pod in seen.pods for c in pod.spec.running_containers} or saved)
    return {name: saved.get(name, Recommendation()) for name in names[:MAX_CONTAINERS]}


def _advanced(
    last: Recommendation,
    usage: Usage | None,
    killed_at: int,
    *,
    is_partial: bool,
    as_limits: bool,
    lasting: bool,
) -> Recommendation:
    if usage is None and killed_at <= last.oom_killed_at:
        return last
    known = usage or _NO_SAMPLES
    recommender = recommend_limits if as_limits else partial(recommend, lasting=lasting)
    new = recommender(known._replace(oom_killed_at=max(known.oom_killed_at, killed_at)), last)
    if known.is_recent and not is_partial:
        return new._replace(cpu=new.cpu or last.cpu, memory=new.memory or last.memory)
    # Sizes only rise, and only a kill makes a first one.
    cpu = last.cpu and max(last.cpu, new.cpu or 0)
    memory = max(last.memory or 0, new.memory or 0) if last.memory or new.oom_killed_at else None
    return last._replace(cpu=cpu, memory=memory, oom_killed_at=new.oom_killed_at)


def _has_sizes(recommendations: Mapping[str, Recommendation]) -> bool:
    return any(each.cpu or each.memory for each in recommendations.values())


def _recommending(seen: Observation, recommendations: Mapping[str, Recommendation]) -> Finding:
    has_sizes = _has_sizes(recommendations)
    kept = ". The last sizes stand, and no running pod shrinks" if has_sizes else ""

    def lacking(reason: str, message: str) -> Finding:
        return Finding(RECOMMENDING, False, reason, message + kept)

    if not recommendations:
        hint = "If it should have, check targetRef"
        if seen.spec.target_ref.kind.islower():
            hint = "Spell targetRef.kind as a manifest does, such as Deployment or StatefulSet"
        return lacking(_NO_PODS, f"{seen.reference} has no pod. {hint}")
    if seen.reading is None:
        last = next((c for c in seen.saved.conditions if c.type == RECOMMENDING), None)
        if last is None or last.reason == _NO_PODS or seen.is_outdated:
            return Finding(RECOMMENDING, False, "ReadingHistory", "its history is being read")
        return Finding(RECOMMENDING, last.status == "True", last.reason, last.message)
    if isinstance(seen.reading, TrimtabError):
        return lacking("HistoryFailed", f"its history cannot be read: {seen.reading}")
    # Without the last sizes and the kills, to see what this history alone supports.
    alone = {name: recommend(usage._replace(oom_killed_at=0)) for name, usage in seen.reading.items()}
    if not any(each.history_seconds for each in alone.values()):
        return lacking(
            "NoHistory",
            "Prometheus has no container_cpu_usage_seconds_total or container_memory_working_set_bytes for "
            "its pods. Check that it scrapes the kubelets' cAdvisor, and any sizing.match setting",
        )
    if seen.unscraped:
        others = len(seen.unscraped) - 1
        return lacking(
            "PartialHistory",
            f"Prometheus has no recent sample of the pod {min(seen.unscraped)}"
            f"{f' (and {others} more)' if others else ''}. Check that it scrapes that node's cAdvisor",
        )
    if not _has_sizes(alone):
        return lacking("NotEnoughData", "there is not enough data yet: it takes a day of samples")
    if not has_sizes:
        return lacking("NotEnoughData", "a first size waits for a sample from the last hour")
    short = sorted(name for name, each in alone.items() if not (each.cpu and each.memory))
    message = "there is enough history" + (f", but not for all of {', '.join(short)}" if short else "")
    return Finding(RECOMMENDING, True, "EnoughHistory", message)


def _rival(seen: Observation) -> Finding | None:
    if seen.claims.vpa:
        message = (
            f"standing back: the VerticalPodAutoscaler {seen.claims.vpa} manages {seen.reference}. "
            "Delete it, or set its updateMode to Off"
        )
        return Finding(APPLYING, False, "ConflictingVPA", message)
    if seen.older_sizer:
        message = (
            f"standing back: the older Sizer {seen.older_sizer} has the same target. Delete one of the two"
        )
        return Finding(APPLYING, False, "ConflictingSizer", message)
    return None


def _applying(seen: Observation, wish: Wish, recommending: Finding) -> Finding:
    mode = seen.spec.mode
    if seen.pause:
        words = replace(seen.pause, scale_down_only=False).in_words("each request")
        return Finding(APPLYING, False, seen.pause.reason, words)
    if mode is SizingMode.RECOMMEND:
        return Finding(APPLYING, False, mode, "the mode is Recommend, so no pod is changed")
    if wish.targets:
        reach = "new and running pods" if mode is SizingMode.IN_PLACE else "new pods"
        return Finding(APPLYING, True, mode, f"the target is for {reach}")
    if recommending.holds:
        return Finding(APPLYING, False, "LeftAlone", "; ".join(map(str, wish.notes)))
    return Finding(APPLYING, False, recommending.reason, recommending.message)
