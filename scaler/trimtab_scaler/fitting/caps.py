"""Each rule of a room, as a measure of how far a pod breaks it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from trimtab_core.kube.qos import LimitedResources
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.draft import Draft, Side, quantity
from trimtab_scaler.fitting.nodes import capacity_of
from trimtab_scaler.fitting.objects import LimitRangeItem, ResourceQuota, Scope
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.resources.sizer import RESOURCE_NAMES

_QUOTA_KEYS: dict[str, tuple[Side, str]] = {
    "cpu": ("requests", "cpu"),
    "memory": ("requests", "memory"),
    "requests.cpu": ("requests", "cpu"),
    "requests.memory": ("requests", "memory"),
    "limits.cpu": ("limits", "cpu"),
    "limits.memory": ("limits", "memory"),
}


class Cap(NamedTuple):
    rule: str
    """In words, as a clause."""
    excess: Callable[[Draft], float]
    """Above 0 if the pod breaks it."""
    resource: str | None = None
    container: str | None = None
    """With `resource`, all that it looks at. None is every one."""

    def refuses(self, before: Draft, after: Draft) -> bool:
        """A cap that is broken already only stops things from getting worse."""
        excess = self.excess(after)
        return excess > 0 and excess > self.excess(before)


def first_broken(caps: Iterable[Cap], pod: Draft) -> Cap | None:
    return next((cap for cap in caps if cap.excess(pod) > 0), None)


def limit_range_caps(room: Room, pod: Draft) -> Iterator[Cap]:
    subjects: dict[str, list[str | None]] = {"Container": [*pod.containers], "Pod": [None]}
    for limit_range in room.limit_ranges:
        for item in limit_range.spec.limits or ():
            for subject in subjects.get(item.type, ()):
                yield from _item_caps(f"LimitRange {limit_range.metadata.name}", item, subject)


def _item_caps(title: str, item: LimitRangeItem, subject: str | None) -> Iterator[Cap]:
    def sides(pod: Draft, resource: str) -> tuple[int, int]:
        return pod.amount(subject, "requests", resource), pod.amount(subject, "limits", resource)

    def under(resource: str, least: int, pod: Draft) -> float:
        request, limit = sides(pod, resource)
        return least - min(request, limit or request)

    def over(resource: str, most: int, pod: Draft) -> float:
        request, limit = sides(pod, resource)
        return max(request, limit) - most if limit else math.inf

    def apart(resource: str, ratio: int, pod: Draft) -> float:
        request, limit = sides(pod, resource)
        # In floating point, as the API server does it: to it, 1100m is more than 1.1 times 1000m.
        return limit / request * 1000 - ratio if request and limit else math.inf

    each = f"a {item.type.lower()}"
    for resource in RESOURCE_NAMES:
        for bounds, excess, rule in (
            (item.min, under, "needs at least {} of {} for {}"),
            (item.max, over, "allows at most {} of {} for {}"),
            (item.max_limit_request_ratio, apart, "allows a limit of at most {} times the {} request of {}"),
        ):
            if bound := bounds.get(resource):
                words = rule.format(
                    f"{stored_milli(bound) / 1000:g}" if excess is apart else bound, resource, each
                )
                yield Cap(
                    f"{title} {words}", partial(excess, resource, stored_milli(bound)), resource, subject
                )


def least_request(room: Room, resource: str) -> tuple[int, str]:
    """The highest minimum for a container, and its rule."""
    minimums = (
        (
            stored_milli(least),
            f"LimitRange {each.metadata.name} needs at least {least} of {resource} for a container",
        )
        for each in room.limit_ranges
        for item in each.spec.limits or ()
        if item.type == "Container" and (least := item.min.get(resource))
    )
    return max(minimums, default=(0, ""))


def quota_caps(room: Room, paid_for: Draft | None, in_force: Mapping[str, LimitedResources]) -> Iterator[Cap]:
    """`paid_for` is what the quotas count already. What is `in_force` is charged until it is given up."""

    @lru_cache(maxsize=2)  # every cap asks about the same two pods in turn
    def held(pod: Draft) -> Draft:
        return pod.holding(in_force) if in_force else pod

    def charge(pod: Draft, side: Side, resource: str) -> int:
        amount = held(pod).amount(None, side, resource)
        overhead = pod.overhead(resource)
        return amount + (overhead if amount or side == "requests" else 0)

    def over(side: Side, resource: str, most: int, pod: Draft) -> float:
        return charge(pod, side, resource) - most

    for quota in room.quotas:
        for key in sorted(quota.status.hard.keys() & _QUOTA_KEYS):
            side, resource = _QUOTA_KEYS[key]
            left = _left(quota, key)
            most = left + (charge(paid_for, side, resource) if paid_for else 0)
            rule = f"ResourceQuota {quota.metadata.name} has {quantity(resource, left)} of {key} left"
            yield Cap(rule, partial(over, side, resource, most), resource)


def _left(quota: ResourceQuota, key: str) -> int:
    return max(0, stored_milli(quota.status.hard[key]) - stored_milli(quota.status.used.get(key, "0")))


def unstated_for(quotas: Iterable[ResourceQuota], pod: Draft) -> str:
    """A quota refuses a pod, and any resize of it, unless every container states what the quota counts."""
    for quota in quotas:
        for key in sorted(quota.status.hard.keys() & _QUOTA_KEYS):
            side, resource = _QUOTA_KEYS[key]
            if not all(resource in getattr(each.resources, side) for each in pod.containers.values()):
                return f"ResourceQuota {quota.metadata.name} needs {side}.{resource} on every container"
    return ""


def why_best_effort_stays(room: Room, sized: Draft) -> str:
    """With its first request, a pod comes under the quotas for NotBestEffort, which may refuse it."""
    entered = [quota for quota in room.quotas if Scope("NotBestEffort") in quota.scopes]
    for quota in entered:
        if any(_left(quota, key) < 1000 for key in quota.status.hard.keys() & {"pods", "count/pods"}):
            return f"ResourceQuota {quota.metadata.name} has no room for another pod with requests"
    return unstated_for(entered, sized)


def node_caps(room: Room) -> Iterator[Cap]:
    own = room.own_node and capacity_of(room.own_node)
    capacities = {own} if own and all(own) else room.capacities
    if not capacities:
        return

    def over(resource: str, most: int, pod: Draft) -> float:
        return _need(pod, resource) - most

    def over_every_node(pod: Draft) -> float:
        cpu, memory = _need(pod, "cpu"), _need(pod, "memory")
        return min(max(cpu / node.cpu, memory / node.memory) for node in capacities) - 1

    title = "its node" if own in capacities else "the largest node that it could be on"
    for index, resource in enumerate(RESOURCE_NAMES):
        most = max(capacity[index] for capacity in capacities)
        yield Cap(
            f"{title} has {quantity(resource, most)} of {resource}", partial(over, resource, most), resource
        )
    if len(capacities) > 1:
        yield Cap("no node that it could be on has more of both cpu and memory", over_every_node)


def _need(pod: Draft, resource: str) -> int:
    return pod.amount(None, "requests", resource) + pod.overhead(resource)
