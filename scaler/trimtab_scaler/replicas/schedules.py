"""Cron windows in a time zone."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim

from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.resources.metrics import Metric
from trimtab_scaler.resources.sources import ScheduleSource


def propose_schedule(metric: Metric, schedule: ScheduleSource, now: float) -> Proposal:
    is_open, until = window(schedule.start, schedule.end, schedule.time_zone, int(now // 60))
    reading = Reading(origin=f"from {schedule.start} to {schedule.end}, {schedule.time_zone}")
    if not is_open:
        return Proposal(metric, reading, state="closed", until=until)
    floor = schedule.min_replicas
    return Proposal(
        metric,
        reading,
        floor,
        ceiling=schedule.max_replicas,
        is_active=bool(floor),
        state="open",
        until=until,
    )


@lru_cache(maxsize=4096)
def window(start: str, end: str, time_zone: str, minute: int) -> tuple[bool, float]:
    """Whether the window is open in this minute of Unix time, and when that next changes.

    As in cron, a time that the clocks skip falls just after the gap, and one that they repeat counts once.
    """
    now, zone = minute * 60, ZoneInfo(time_zone)

    def next_time(expression: str) -> float:
        # In a repeated hour, cronsim may give a time from its first occurrence, which has passed.
        times = (moment.timestamp() for moment in CronSim(expression, datetime.fromtimestamp(now, zone)))
        return next((time for time in times if time > now), float("inf"))

    next_start, next_end = next_time(start), next_time(end)
    if next_start == next_end:  # the clocks skip both, or one expression contains the other
        return _came_last(start, end, datetime.fromtimestamp(now + 1, zone)), next_end
    return next_end < next_start, min(next_start, next_end)


def _came_last(start: str, end: str, now: datetime) -> bool:
    last_start, last_end = (
        next(CronSim(expression, now, reverse=True), now).timestamp() for expression in (start, end)
    )
    return last_start > last_end
