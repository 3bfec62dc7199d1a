"""What a reader must know before trusting a replay's figures."""

import math
from collections.abc import Iterator

import numpy as np

from trimtab.replaying.subjects import History
from trimtab_core.times import format_duration
from trimtab_scaler.replay.figures import duration, number, percent
from trimtab_scaler.replay.running import WINDOW_SECONDS, Conditions

_FAR = 20
"""A target that is this many times above or below a pod's capacity is more likely in another unit."""


def cautions(history: History, conditions: Conditions) -> list[str]:
    return [*_of_load(history, conditions), *_of_units(history), *_of_timing(history, conditions)]


def _of_load(history: History, conditions: Conditions) -> Iterator[str]:
    load, first = history.load[conditions.scored_from :], history.subjects[0]
    if gaps := int(np.isnan(load).sum()):
        yield (
            f"There is no measurement for {duration(gaps * conditions.period_seconds)} of the scored time. "
            "In a gap the metric fails, pods are paid for, and no load is counted."
        )
    total, most = np.nansum(load), first.spec.max_replicas
    if not total:
        yield "The scored load is all zero, so any settings serve it, and these figures say nothing of them."
    if beyond := np.nansum(np.maximum(load - most * history.capacity, 0)):
        yield (
            f"{percent(beyond / total)} of the load is beyond {first.name}'s maxReplicas of {most}: its peak "
            f"needs {math.ceil(np.nanmax(load) / history.capacity):,} pods. If that is a surprise, check its "
            "unit."
        )
    if np.all(np.diff(known := load[~np.isnan(load)]) >= 0) and len(np.unique(known)) > 100:
        yield "The load only ever rises. If it is a counter, replay its rate instead."


def _of_units(history: History) -> Iterator[str]:
    for subject in history.subjects:
        reads_the_load = any(feed and feed.total is history.load for feed in subject.feeds)
        if reads_the_load and not 1 / _FAR <= subject.per_pod / history.capacity <= _FAR:
            yield (
                f"{subject.name} aims at {number(subject.per_pod)} a pod, and a pod serves "
                f"{number(history.capacity)}. If those are in different units, its figures mean nothing."
            )


def _of_timing(history: History, conditions: Conditions) -> Iterator[str]:
    period, startup = conditions.period_seconds, conditions.startup_seconds
    if not math.isclose(modelled := conditions.startup_steps * period, startup):
        yield (
            f"Start-up is rounded up to whole periods: from {format_duration(startup)} to "
            f"{format_duration(modelled)}."
        )
    if period > WINDOW_SECONDS:
        yield f"Load has one value for each {format_duration(period)}, so shorter peaks are not scored."
    for subject in history.subjects:
        stated = subject.spec.forecast.startup_seconds if subject.spec.forecast else None
        if stated and stated != startup:
            yield (
                f"{subject.name} looks ahead by its forecast.startupSeconds of {stated}, though pods start "
                f"in {format_duration(startup)} here."
            )
