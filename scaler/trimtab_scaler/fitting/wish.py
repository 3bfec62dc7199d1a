"""What a Sizer wants for its pods, before any one pod's caps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from trimtab_core.documents import DocumentError
from trimtab_core.quantities import MAX_MILLI, stored_milli
from trimtab_scaler.fitting.draft import quantity
from trimtab_scaler.resources.pause import read_pause
from trimtab_scaler.resources.sizer import (
    FOR_REQUESTS,
    MIN_HISTORY_SECONDS,
    RESOURCE_NAMES,
    ContainerPolicy,
    QosWish,
    ResourceName,
    SizerSpec,
    SizerStatus,
    SizingMode,
)
from trimtab_scaler.resources.stored import Stored


class Note(NamedTuple):
    """Why something is not as it was wished. An empty container or resource means all of them."""

    container: str
    resource: str
    text: str

    def __str__(self) -> str:
        return f"{self.container}: {self.text}" if self.container else self.text


@dataclass(frozen=True, slots=True)
class Wish:
    targets: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The requests, by container and resource. What is absent is left alone."""
    qos_class: QosWish | None = None
    oom_killed_at: Mapping[str, int] = field(default_factory=dict)
    may_leave_best_effort: bool = False
    """Whether a pod that asks for nothing may be given requests, though no class is wished."""
    notes: tuple[Note, ...] = ()
    """On the Sizer's own bounds. `fit` passes them on."""
    suits_limits: bool = True
    """Whether the targets have the headroom that a Guaranteed pod needs."""
    unmeasured: frozenset[str] = frozenset()
    """The containers whose memory rests on an OOM kill alone. That tells what is too little, and never what
    is too much."""


class Recommended(Protocol):
    @property
    def cpu(self) -> int | None: ...
    @property
    def memory(self) -> int | None: ...
    @property
    def history_seconds(self) -> int: ...
    @property
    def oom_killed_at(self) -> int: ...


def wish_for(
    spec: SizerSpec,
    recommendations: Mapping[str, Recommended],
    left_alone: Callable[[str], Mapping[str, str]] = lambda _: {},
) -> Wish:
    """`left_alone` gives, for a container, the resources that must not change and why."""
    targets: dict[str, dict[str, int]] = {}
    notes = []
    for name, recommended in recommendations.items():
        policy, claimed = spec.policy_for(name), left_alone(name)
        for resource, need in zip(RESOURCE_NAMES, (recommended.cpu, recommended.memory), strict=True):
            target, text = _bounded(policy, resource, need, recommended.oom_killed_at, claimed.get(resource))
            if target:
                targets.setdefault(name, {})[resource] = target
            if text:
                notes.append(Note(name, resource, f"{resource} {text}"))
    kills = {name: each.oom_killed_at for name, each in recommendations.items() if each.oom_killed_at}
    return Wish(
        targets,
        spec.qos_class,
        kills,
        may_leave_best_effort=True,
        notes=tuple(notes),
        unmeasured=_unmeasured(kills, {name: each.history_seconds for name, each in recommendations.items()}),
    )


def _unmeasured(kills: Mapping[str, int], history_seconds: Mapping[str, int]) -> frozenset[str]:
    return frozenset(name for name in kills if history_seconds[name] < MIN_HISTORY_SECONDS)


def _bounded(
    policy: ContainerPolicy, resource: ResourceName, need: int | None, killed_at: int, claim: str | None
) -> tuple[int | None, str]:
    """The target, and why it is not the need."""
    if policy.resources is not None and resource not in policy.resources:
        return None, "is left alone: it is not among the Sizer's resources"
    if claim is not None:
        return None, f"is left alone: {claim}"
    if need is None:
        return None, ""
    target = max(need, policy.min_allowed.milli(resource) or 0)
    target = min(target, policy.max_allowed.milli(resource) or target)
    if target == need:
        return target, ""
    if resource == "memory" and target <= killed_at:
        size = quantity(resource, killed_at)
        return None, f"is left alone: it was OOM-killed at {size}, and maxAllowed is no higher"
    bound = "minAllowed" if target > need else "maxAllowed"
    return target, f"is held at {quantity(resource, target)} by {bound}"


def wish_in_force(stored: Stored, now: float = -math.inf) -> Wish | None:
    """What new pods get, by a Sizer's status. Without `now`, a pause never runs out."""
    try:
        spec = stored.read_spec(SizerSpec)
    except DocumentError:
        return None
    metadata, status = stored.metadata, stored.read_status(SizerStatus)
    applying = ("Applying", "True", metadata.generation)
    if (
        spec.mode is SizingMode.RECOMMEND
        or metadata.deletion_timestamp is not None
        or read_pause(metadata.annotations, now, takes_count=False)
        or not any(
            (each.type, each.status, each.observed_generation) == applying for each in status.conditions
        )
    ):
        return None
    targets = {
        each.name: amounts
        for each in status.containers
        if (amounts := _readable(each.target.model_dump(exclude_none=True)))
    }
    kills = _readable({each.name: each.oom_killed_at for each in status.containers if each.oom_killed_at})
    return Wish(
        targets,
        spec.qos_class,
        kills,
        may_leave_best_effort=True,
        suits_limits=status.sized_for != FOR_REQUESTS,
        unmeasured=_unmeasured(kills, {each.name: each.history_seconds for each in status.containers}),
    )


def _readable(quantities: Mapping[str, str]) -> dict[str, int]:
    amounts = {name: stored_milli(text) for name, text in quantities.items()}
    return {name: milli for name, milli in amounts.items() if 0 < milli < MAX_MILLI}
