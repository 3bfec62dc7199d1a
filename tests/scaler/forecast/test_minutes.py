import math
from array import array

import msgspec
import pytest
from msgspec.structs import replace

from trimtab_core.kube.pods import Pod
from trimtab_core.times import format_time
from trimtab_scaler.forecast.minutes import Minutes
from trimtab_scaler.replicas.observation import Evidence, Reading, Sample

MINUTE = 1_800_000_000
GAP, UNREAD = "a gap", "left to the history"


def read(**totals):
    return Reading({name: Sample(total * 1000) for name, total in totals.items()}, evidence=Evidence(str))


def pod(name, ready_for):
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": format_time(MINUTE - ready_for)}
    fields = {"metadata": {"name": name}, "status": {"phase": "Running", "conditions": [ready]}}
    return msgspec.convert(fields, Pod)


def outcome(readings, pods=()):
    minutes = Minutes(is_per_pod=bool(pods), window_seconds=120)
    for offset, reading in readings.items():
        minutes.offer(reading, pods, MINUTE + offset)
    if minutes.first_unread(MINUTE, MINUTE):
        return UNREAD
    (total,) = minutes.take(MINUTE, MINUTE, array("d"))
    return GAP if math.isnan(total) else total


TOTALS = {
    "the nearest": ({-3: read(a=1), -1: read(a=2), 2: read(a=3)}, 2),
    "a true zero": ({0: read(a=0)}, 0),
    "a long period": ({-25: read(a=1), 20: read(a=2)}, UNREAD),
    "failed": ({0: Reading(problem="no answer")}, GAP),
    "partial": ({0: replace(read(a=1), problem="a store is down")}, GAP),
    "doubted": ({-2: read(a=5), 0: replace(read(a=1), doubt="the target is down")}, GAP),
    "from another metrics server": ({0: replace(read(a=1), evidence=None)}, UNREAD),
}


@pytest.mark.parametrize(("readings", "expected"), TOTALS.values(), ids=TOTALS)
def test_a_total(readings, expected):
    assert outcome(readings) == expected


OLD, NEW = 3600, 20
PER_POD = {
    "the sum": ({0: read(a=1, b=2)}, {"a": OLD, "b": OLD}, 3),
    "a pod too new for a sample": ({0: read(a=1)}, {"a": OLD, "b": NEW}, 1),
    "a pod that has lost its sample": ({0: read(a=1)}, {"a": OLD, "b": OLD}, GAP),
    "a pod that has just gone": ({-90: read(a=1, b=2), -88: read(a=1), 0: read(a=2)}, {"a": OLD}, UNREAD),
    "one that went a window ago": ({-150: read(a=1, b=2), -148: read(a=1), 0: read(a=3)}, {"a": OLD}, 3),
}


@pytest.mark.parametrize(("readings", "pods", "expected"), PER_POD.values(), ids=PER_POD)
def test_a_metric_of_each_pod(readings, pods, expected):
    assert outcome(readings, [pod(*each) for each in pods.items()]) == expected


def test_history_fills_what_was_not_read_and_does_not_overrule_a_doubt():
    minutes = Minutes(is_per_pod=False, window_seconds=60)
    minutes.offer(read(a=1), (), MINUTE)
    minutes.offer(replace(read(a=3), doubt="stale"), (), MINUTE + 120)
    assert minutes.first_unread(MINUTE, MINUTE + 120) == MINUTE + 60
    first, second, third = minutes.take(MINUTE, MINUTE + 120, array("d", [20, 30]))
    assert (first, second) == (1, 20)
    assert math.isnan(third)
