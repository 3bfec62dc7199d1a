"""Moving a pod's requests as near to their goals as the caps allow."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from trimtab_core.kube.qos import QosClass
from trimtab_scaler.fitting.caps import Cap, first_broken
from trimtab_scaler.fitting.draft import Draft

_STEPS = {"cpu": 1, "memory": 2**20 * 1000}


class Goal(NamedTuple):
    container: str
    resource: str
    request: int
    unsafe: int = 0
    """The request either stays as it is, or ends above this."""
    danger: str = ""
    """Why, as a clause."""

    def request_in(self, pod: Draft) -> int:
        return pod.amount(self.container, "requests", self.resource)


@dataclass(frozen=True, slots=True)
class Search:
    goals: Sequence[Goal]
    caps: Sequence[Cap]
    qos_class: QosClass

    def settle(self, pod: Draft) -> Draft:
        """It ends only where no request can move, so a second search changes nothing."""
        while first_broken(self.caps, whole := self.at_goals(pod)):
            before = pod
            # Those that shrink make room. Then comes memory, whose lack kills, and the smallest need first.
            for goal in sorted(self.goals, key=lambda goal: _turn(goal, before)):
                pod = self._advanced(pod, goal)
            if pod.spec == before.spec:
                return pod
        return whole

    def at_goals(self, pod: Draft) -> Draft:
        for goal in self.goals:
            pod = self._moved(pod, goal, goal.request)
        return pod

    def obstacle(self, pod: Draft, goal: Goal) -> Cap | None:
        """What keeps a settled pod from the goal."""
        stops = _stops(pod, goal, goal.request)
        nearest = self._moved(pod, goal, stops[0] if stops else goal.request)
        return next((cap for cap in self._caps_on(goal) if cap.refuses(pod, nearest)), None)

    def _caps_on(self, goal: Goal) -> list[Cap]:
        return [
            cap
            for cap in self.caps
            if cap.resource in (None, goal.resource) and cap.container in (None, goal.container)
        ]

    def _advanced(self, pod: Draft, goal: Goal) -> Draft:
        """Each cap in turn shortens the move."""
        request, moved = goal.request, self._moved(pod, goal, goal.request)

        def is_refused(cap: Cap, stop: int) -> bool:
            return cap.refuses(pod, self._moved(pod, goal, stop))

        while cap := next((cap for cap in self._caps_on(goal) if cap.refuses(pod, moved)), None):
            stops = _stops(pod, goal, request)
            if not stops or is_refused(cap, stops[0]):
                return pod
            request = stops[bisect_left(stops, True, lo=1, key=partial(is_refused, cap)) - 1]
            moved = self._moved(pod, goal, request)
        return moved

    def _moved(self, pod: Draft, goal: Goal, request: int) -> Draft:
        container, resource = goal.container, goal.resource
        if self.qos_class == "Guaranteed":
            return pod.sized(container, resource, request, request)
        limit = pod.amount(container, "limits", resource)
        moved = pod.sized(container, resource, request, limit and max(limit, request))
        if 0 < limit <= request and moved.qos_class == "Guaranteed":
            return pod.sized(container, resource, request, request + _STEPS[resource])
        return moved


def _turn(goal: Goal, pod: Draft) -> tuple[bool, bool, int]:
    growth = goal.request - goal.request_in(pod)
    return growth > 0, goal.resource != "memory", growth


def _stops(pod: Draft, goal: Goal, end: int) -> range:
    """The safe, round sizes that come before `end`, nearest first."""
    present, step = goal.request_in(pod), _STEPS[goal.resource]
    if end < present:
        return range((present - 1) // step * step, end, -step)
    return range((max(present, goal.unsafe) // step + 1) * step, end, step)
