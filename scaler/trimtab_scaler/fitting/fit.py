"""The requests and limits that one pod gets, given what is wished and what caps it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab_core.kube.qos import LimitedResources, QosClass
from trimtab_core.quantities import approximate, stored_milli
from trimtab_scaler.fitting.caps import (
    Cap,
    first_broken,
    least_request,
    limit_range_caps,
    node_caps,
    quota_caps,
    unstated_for,
    why_best_effort_stays,
)
from trimtab_scaler.fitting.draft import Draft, quantity
from trimtab_scaler.fitting.objects import SizedSpec
from trimtab_scaler.fitting.resizing import Running, may_lower_memory_limits, why_not_resizable
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.fitting.search import Goal, Search
from trimtab_scaler.fitting.wish import Note, Wish, wish_for, wish_in_force
from trimtab_scaler.resources.sizer import RESOURCE_NAMES

__all__ = ["LIMIT_OVER_USE", "Fit", "Note", "Running", "Size", "Wish", "fit", "wish_for", "wish_in_force"]

LIMIT_OVER_USE = 1.1
"""A memory limit comes down no nearer to present use, which may have grown since history was read."""


class Size(NamedTuple):
    """All the CPU and memory that a container states. Its other resources are not here, and do not change."""

    requests: Mapping[str, int]
    limits: Mapping[str, int]

    def as_resources(self) -> dict[str, dict[str, str]]:
        """To be merged into the container's `resources`."""
        return {
            side: {resource: quantity(resource, milli) for resource, milli in amounts.items()}
            for side, amounts in (("requests", self.requests), ("limits", self.limits))
            if amounts
        }


@dataclass(frozen=True, slots=True)
class Fit:
    spec: SizedSpec
    """The pod afterwards, with the API server's defaults."""
    qos_before: QosClass
    qos_after: QosClass
    changes: Mapping[str, Size] = field(default_factory=dict)
    """By container, sidecars included. For a running pod, all of them can be made in place."""
    notes: tuple[Note, ...] = ()
    needs_new_pod: str = ""
    """For a running pod, why some or all of the wish can be met only by a replacement."""
    restarts: tuple[str, ...] = ()
    """The containers that the resize would restart, by their `resizePolicy`."""


def fit(pod_spec: SizedSpec, wish: Wish, room: Room, *, running: Running | None = None) -> Fit:
    """For a new pod or a template, or with `running`, for a resize in place."""
    present = Draft(pod_spec).with_defaults(() if running else room.limit_ranges)
    fitting = _Fitting(present, wish, room, running, list(wish.notes))
    after = fitting.choose()
    changes = {
        name: size
        for name, container in after.containers.items()
        if (size := _size(container.resources)) != _size(present.containers[name].resources)
    }
    restarts = tuple(name for name in changes if running and _is_restarted(name, present, after))
    notes, needs_new_pod = tuple(fitting.notes), fitting.needs_new_pod
    return Fit(after.spec, present.qos_class, after.qos_class, changes, notes, needs_new_pod, restarts)


def _size(resources: LimitedResources) -> Size:
    def amounts(stated: Mapping[str, str]) -> Mapping[str, int]:
        return {name: stored_milli(stated[name]) for name in RESOURCE_NAMES if name in stated}

    return Size(amounts(resources.requests), amounts(resources.limits))


def _is_restarted(name: str, present: Draft, after: Draft) -> bool:
    return any(
        present.amount(name, side, resource) != after.amount(name, side, resource)
        for resource in RESOURCE_NAMES
        for side in ("requests", "limits")
        if present.containers[name].restarts_for(resource)
    )


@dataclass(slots=True)
class _Fitting:
    present: Draft
    wish: Wish
    room: Room
    running: Running | None
    notes: list[Note]
    needs_new_pod: str = ""

    def choose(self) -> Draft:
        present, wish = self.present, self.wish
        if not any(wish.targets.get(container.name) for container in present.spec.running_containers):
            return present
        if present.spec.has_pod_level_resources:
            return self._left_alone("it has pod-level resources")
        if present.qos_class == "BestEffort" and not (wish.qos_class or wish.may_leave_best_effort):
            return self._left_alone("requests would end its class, BestEffort")
        qos_class = present.qos_class if self.running else wish.qos_class or present.qos_class
        if qos_class == "Guaranteed" and not wish.suits_limits:
            after = self._left_alone("it is Guaranteed, and the sizes have too little headroom for limits")
        else:
            after = self._resized(self.running) if self.running else self._created()
        if self.running and wish.qos_class not in (None, after.qos_class):
            self._ask_for_new_pod(
                "the class of a running pod cannot change", lambda new: new.qos_after == wish.qos_class
            )
        return after

    def _created(self) -> Draft:
        present, room = self.present, self.room
        goals = self._goals()
        caps = [
            *limit_range_caps(room, present),
            *quota_caps(room, present if room.replacing else None, {}),
            *node_caps(room),
        ]
        wanted = self.wish.qos_class or present.qos_class
        if wanted == "Guaranteed" != present.qos_class:
            search = Search(goals, caps, wanted)
            obstacle = self._why_not_guaranteed(search)
            if not obstacle:
                return search.at_goals(present)
            self.notes.append(Note("", "", f"the pod cannot become Guaranteed: {obstacle}"))
            wanted = "Burstable"
        search = Search(goals, caps, "Guaranteed" if wanted == "Guaranteed" else "Burstable")
        after = search.settle(present)
        if present.qos_class == "BestEffort" and (obstacle := why_best_effort_stays(room, after)):
            return self._left_alone(obstacle)
        self._explain(search, after)
        return after

    def _why_not_guaranteed(self, search: Search) -> str:
        """It is all or nothing: a limit must not come down to a request that a cap holds below the need."""
        after = search.at_goals(self.present)
        for name in after.containers:
            for resource in RESOURCE_NAMES:
                if not after.amount(name, "requests", resource) == after.amount(name, "limits", resource) > 0:
                    return f"the {resource} of {name} is not sized, and has no limit equal to its request"
        if cap := first_broken(search.caps, after):
            return cap.rule
        return why_best_effort_stays(self.room, after) if self.present.qos_class == "BestEffort" else ""

    def _resized(self, running: Running) -> Draft:
        present, room = self.present, self.room
        if obstacle := why_not_resizable(present, room, running):
            self._ask_for_new_pod(obstacle, lambda new: bool(new.changes))
            return self._left_alone(obstacle)
        in_force = {each.name: each.resources for each in present.spec.running_containers}
        paid_for = present
        if running.pod:
            in_force = running.pod.in_force
            if running.pod.status.is_resize_infeasible:
                paid_for = present.changed(lambda each: in_force.get(each.name, each.resources))
        ranges, nodes = list(limit_range_caps(room, present)), list(node_caps(room))
        search = Search(
            self._goals(), [*ranges, *quota_caps(room, paid_for, in_force), *nodes], present.qos_class
        )
        after = search.settle(present)
        # A LimitRange or a quota that is newer than the pod judges all of it, and not only what changes.
        broken = first_broken(ranges, after)
        refusal = broken.rule if broken else unstated_for(room.quotas, after)
        if refusal and after.spec != present.spec:
            return self._left_alone(f"a resize would be refused, as {refusal}")
        if held := next((cap for cap in self._explain(search, after) if cap in nodes), None):
            self._ask_for_new_pod(held.rule, lambda new: held.excess(Draft(new.spec)) > 0)
        return after

    def _ask_for_new_pod(self, why: str, would_help: Callable[[Fit], bool]) -> None:
        elsewhere = self.room._replace(own_node=None, replacing=True)
        if not self.needs_new_pod and would_help(fit(self.present.spec, self.wish, elsewhere)):
            self.needs_new_pod = why

    def _goals(self) -> list[Goal]:
        goals = []
        for container in self.present.spec.running_containers:
            targets = self.wish.targets.get(container.name, {})
            for resource in RESOURCE_NAMES:
                if not targets.get(resource):
                    continue
                least, rule = least_request(self.room, resource)
                goal = self._guarded(Goal(container.name, resource, max(targets[resource], least)))
                if obstacle := self._why_not_to_move(goal):
                    self._note(goal, f"is left alone: {obstacle}")
                    continue
                if least > targets[resource]:
                    self._note(goal, f"is held at {quantity(resource, least)}: {rule}")
                goals.append(goal)
        return goals

    def _guarded(self, goal: Goal) -> Goal:
        if goal.resource != "memory":
            return goal
        killed_at = self.wish.oom_killed_at.get(goal.container, 0)
        use = self.running.memory_use.get(goal.container, 0) if self.running else 0
        if use > killed_at:
            return goal._replace(unsafe=use, danger=f"it uses {approximate(use, binary=True)} now")
        danger = f"it was OOM-killed at {quantity('memory', killed_at)}" if killed_at else ""
        return goal._replace(unsafe=killed_at, danger=danger)

    def _why_not_to_move(self, goal: Goal) -> str:
        container, present = self.present.containers[goal.container], goal.request_in(self.present)
        if goal.resource in container.resources.limits and not self.present.amount(
            goal.container, "limits", goal.resource
        ):
            return "its limit is 0, which no request may exceed"
        if goal.request <= goal.unsafe and (goal.request != present or not self.running):
            return goal.danger
        return self._why_not_to_lower_memory(goal) if goal.resource == "memory" else ""

    def _why_not_to_lower_memory(self, goal: Goal) -> str:
        container, present = self.present.containers[goal.container], goal.request_in(self.present)
        limit = self.present.amount(goal.container, "limits", "memory")
        lowers_limit = (
            self.wish.qos_class == "Guaranteed" and not self.running and not 0 < limit <= goal.request
        )
        if goal.container in self.wish.unmeasured and (goal.request < present or lowers_limit):
            return "an OOM kill alone lowers nothing"
        if not self.running or goal.request >= present:
            return ""
        use = self.running.memory_use.get(goal.container)
        if use is None:
            return "its present use is not known"
        if self.present.qos_class != "Guaranteed":
            return ""
        if goal.request < use * LIMIT_OVER_USE:
            return f"it uses {approximate(use, binary=True)} now, which is too near for a limit"
        if not (container.restarts_for("memory") or may_lower_memory_limits(self.room, self.running)):
            obstacle = "Kubernetes 1.33 cannot lower a memory limit in place"
            self._ask_for_new_pod(obstacle, lambda new: goal.request_in(Draft(new.spec)) < present)
            return obstacle
        return ""

    def _explain(self, search: Search, after: Draft) -> list[Cap]:
        """Notes each goal that was missed, and gives the caps that were in the way."""
        obstacles = []
        for goal in search.goals:
            request = goal.request_in(after)
            if request != goal.request and (cap := search.obstacle(after, goal)):
                obstacles.append(cap)
                if request != goal.request_in(self.present):
                    self._note(goal, f"is held at {quantity(goal.resource, request)}: {cap.rule}")
                elif goal.danger and request <= goal.unsafe:
                    self._note(goal, f"is left alone: {goal.danger}, and {cap.rule}")
                else:
                    self._note(goal, f"is left alone: {cap.rule}")
        return obstacles

    def _note(self, goal: Goal, text: str) -> None:
        self.notes.append(Note(goal.container, goal.resource, f"{goal.resource} {text}"))

    def _left_alone(self, why: str) -> Draft:
        self.notes = [*self.wish.notes, Note("", "", f"the pod is left alone: {why}")]
        return self.present
