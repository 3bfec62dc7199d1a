"""What one live pod needs, whatever the others are doing. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from trimtab_core.kube.objects import find_condition
from trimtab_core.kube.placement import REMOVING_TAINT
from trimtab_core.kube.pods import parse_amounts
from trimtab_core.kube.protection import protection
from trimtab_core.kube.qos import LimitedResources, qos_class
from trimtab_scaler.fitting.draft import Draft
from trimtab_scaler.fitting.fit import LIMIT_OVER_USE, Fit, Running, Wish, fit
from trimtab_scaler.fitting.objects import SizedNode, SizedPod
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.resources.sizer import RESOURCE_NAMES
from trimtab_scaler.sizing.aiming import Aim, only_raising

_DRAINING_TAINTS = (
    REMOVING_TAINT,
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)
_DOWN_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class Refusal(NamedTuple):
    """The API server's answer to a resize."""

    message: str
    is_infeasible: bool
    until: float


class Setting(NamedTuple):
    """Of one pod."""

    room: Room
    memory_use: Mapping[str, int]
    """By container, and fresh. One that is missing keeps its memory."""
    version: str = ""
    """The API server's."""
    refusal: Refusal | None = None


@dataclass(frozen=True, slots=True)
class Assessment:
    pod: SizedPod
    is_sized: bool = False
    is_out_of_reach: bool = False
    """It is not running, or its node is leaving. It is neither changed nor waited for."""
    resize: Fit | None = None
    infeasible: str = ""
    """Why a resize cannot give it the target."""
    futile: str = ""
    """Why a replacement would be no better."""
    hold: str = ""
    """Why it lacks the target for any other reason."""


def has_target(pod: SizedPod, wish: Wish) -> bool:
    wanted = [
        parse_amounts(resources.requests)[resource] == milli
        for name, resources in pod.in_force.items()
        for resource, milli in wish.targets.get(name, {}).items()
    ]
    has_class = wish.qos_class is None or wish.qos_class == qos_class(pod.spec)
    return bool(wanted) and all(wanted) and has_class and not is_resizing(pod)


def is_resizing(pod: SizedPod) -> bool:
    """Its kubelet has yet to put its spec in force."""
    in_force = pod.in_force
    return pod.status.resize_in_progress is not None or any(
        _differ(container.resources, in_force[container.name]) for container in pod.spec.running_containers
    )


def _differ(asked: LimitedResources, held: LimitedResources) -> bool:
    """A kubelet reads CPU back from the cgroup, which has no request under 2m and no limit under 10m."""
    return asked != held and any(
        max(parse_amounts(one)[name], least) != max(parse_amounts(other)[name], least)
        for one, other, least in ((asked.requests, held.requests, 2), (asked.limits, held.limits, 10))
        for name in RESOURCE_NAMES
    )


def disturbed_at(pod: SizedPod) -> float:
    """When it was last resized, restarted or became ready."""
    ready = find_condition(pod.status.conditions, "Ready")
    ends = (status.last_state.terminated for status in pod.status.all_container_statuses)
    times = [ready and ready.last_transition_time, *(end.finished_at for end in ends if end)]
    return max([pod.metadata.resized_at, *(time.timestamp() for time in times if time)])


def long_ready(pods: Iterable[SizedPod], since: float) -> list[str]:
    """The names of those that Prometheus must have seen since then."""
    return [pod.metadata.name for pod in pods if pod.is_alive and pod.is_ready and disturbed_at(pod) <= since]


def why_not_to_disrupt(pod: SizedPod, now: float) -> str:
    """By an eviction, or by a resize that restarts a container."""
    markers = pod.metadata.annotations
    if asked := protection(markers.safe_to_evict, markers.do_not_disrupt, pod.status.start_time, now):
        return f"it {asked}"
    owner = pod.metadata.controller
    return "a Job's pod would lose its work" if owner and owner.kind == "Job" else ""


def assess(pod: SizedPod, aim: Aim, setting: Setting) -> Assessment:
    is_sized = has_target(pod, aim.wish)
    if away := _why_out_of_reach(pod, setting.room.own_node):
        return Assessment(pod, is_sized, is_out_of_reach=True, hold="" if is_sized else away)
    if is_sized:
        return Assessment(pod, is_sized)

    caution = ""
    if not aim.may_shrink:
        caution = "no request is lowered until history bears the target out"
    elif not pod.is_ready:
        caution = "no request is lowered while it is not ready"
    elif not setting.memory_use:
        caution = "no request is lowered while Prometheus has no fresh sample of it"
    wish = only_raising(aim.wish, pod) if caution else aim.wish
    fitted = fit(pod.spec, wish, setting.room, running=Running(setting.memory_use, pod, setting.version))
    caps = "; ".join(str(note) for note in fitted.notes if note not in wish.notes)
    found = Assessment(pod, infeasible=fitted.needs_new_pod, hold=caps or caution or _why_else(pod, wish))
    if fitted.changes and setting.refusal:
        refused = f"the API server refused the resize: {setting.refusal.message}"
        found = replace(found, hold=refused, infeasible=refused if setting.refusal.is_infeasible else "")
    elif fitted.changes:
        found = replace(found, resize=fitted)
    elif pod.status.is_resize_infeasible:
        found = replace(found, infeasible="its kubelet finds the resize infeasible")
    elif is_resizing(pod):
        state = (
            "deferred the resize, for want of room"
            if pod.status.resize_pending
            else "not finished the resize"
        )
        found = replace(found, hold=f"its kubelet has {state}")
    if not found.infeasible:
        return found
    return replace(found, futile=_why_futile(pod, aim, setting))


def _why_else(pod: SizedPod, wish: Wish) -> str:
    if wish.qos_class not in (None, qos_class(pod.spec)):
        return f"it cannot become {wish.qos_class}"
    return "none of its containers has one"


def _why_out_of_reach(pod: SizedPod, node: SizedNode | None) -> str:
    if pod.status.phase != "Running":
        return "it is not running yet"
    if node is None:
        return "its node is gone"
    taints = {taint.key for taint in node.spec.taints}
    if taints.intersection(_DRAINING_TAINTS):
        return "its node is being drained"
    if node.spec.unschedulable:
        return "its node is cordoned"
    return "its node is not ready" if taints.intersection(_DOWN_TAINTS) else ""


def _why_futile(pod: SizedPod, aim: Aim, setting: Setting) -> str:
    if not aim.may_shrink:
        return "history does not bear the target out"
    in_force = pod.in_force
    present = Draft(pod.spec).changed(lambda each: in_force.get(each.name, each.resources))
    elsewhere = setting.room._replace(own_node=None)
    successor = fit(present.spec, aim.wish, elsewhere._replace(replacing=True))
    if not successor.changes:
        return "a new pod would be no different"
    # The successor is admitted while the quotas still count this pod.
    if fit(present.spec, aim.wish, elsewhere).changes != successor.changes:
        return "a ResourceQuota has no room for the new pod beside the old"
    for name, size in successor.changes.items():
        memory, had = size.requests.get("memory", 0), present.amount(name, "requests", "memory")
        use = setting.memory_use.get(name)
        if memory < had and use is None:
            return f"the present memory use of {name} is not known"
        if memory != had and memory <= (use or 0):
            return f"{name} uses more memory than a new pod would get"
        limit, had_limit = size.limits.get("memory", 0), present.amount(name, "limits", "memory")
        if limit and not 0 < had_limit <= limit and limit < (use or 0) * LIMIT_OVER_USE:
            return f"{name} would be too near a new pod's memory limit"
    return ""
