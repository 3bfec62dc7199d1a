"""The counts that an Autoscaler expects to grow to, so that nodes can be ready for them."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab_scaler.replicas.advised import Guidance, acts_on_forecast, uses_forecast
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.replicas.schedules import window
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.forecast import MAX_EXPECTED

HORIZON_SECONDS = 1800

Outlook = Sequence[tuple[float, int]]


class Expected(NamedTuple):
    time: float
    replicas: int


def expect(
    spec: AutoscalerSpec,
    proposals: Sequence[Proposal],
    guidance: Guidance | None,
    *,
    earlier: Outlook,
    count: int,
    cap: int | None,
    now: float,
) -> tuple[Expected, ...]:
    """A rising staircase from `count`. Its times are whole minutes and do not depend on `now`, so it is the
    same from one pass to the next until the advice or the count changes. `earlier` stands in for a forecast
    whose history is loading."""
    advised = guidance.advised if guidance else ()
    outlooks: list[Outlook] = [a.advice.outlook for a in advised if uses_forecast(spec, a.advice.choice)]
    if earlier and acts_on_forecast(spec) and len(advised) < len(spec.learned):
        outlooks.append(earlier)
    schedules = [proposal for proposal in proposals if proposal.metric.schedule] if spec.has_schedule else ()
    end = now + HORIZON_SECONDS
    floors = [step for outlook in outlooks for step in outlook if step[1] > count and now < step[0] <= end]
    floors += [(p.until, 0) for p in schedules if p.until is not None and p.until <= end]

    most = spec.max_replicas if cap is None else min(cap, spec.max_replicas)
    steps: list[Expected] = []
    for time, floor in sorted(floors):
        replicas = min(_scheduled(floor, schedules, time) if schedules else floor, most)
        if replicas > count:
            count, minute = replicas, time // 60 * 60
            if steps and steps[-1].time == minute:
                steps.pop()
            steps.append(Expected(minute, replicas))
    return _fitted(steps)


def _scheduled(floor: int, schedules: Sequence[Proposal], time: float) -> int:
    """With the floors and ceilings of the schedules that are open at that time."""
    ceilings = []
    for proposal in schedules:
        schedule = proposal.metric.schedule
        assert schedule is not None
        is_open = proposal.state == "open"
        if proposal.until is not None and time >= proposal.until:
            is_open, _ = window(schedule.start, schedule.end, schedule.time_zone, int(time // 60))
        if is_open:
            floor = max(floor, schedule.min_replicas or 0)
            ceilings += [] if schedule.max_replicas is None else [schedule.max_replicas]
    return min([floor, *ceilings])


def _fitted(steps: list[Expected]) -> tuple[Expected, ...]:
    """Neighbours are joined by bringing the later count forward, so that no node comes late."""
    size = -(-len(steps) // MAX_EXPECTED)
    if size <= 1:
        return tuple(steps)
    groups = (steps[first : first + size] for first in range(0, len(steps), size))
    return tuple(Expected(group[0].time, group[-1].replicas) for group in groups)
