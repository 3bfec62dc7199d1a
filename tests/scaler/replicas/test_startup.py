import itertools

import msgspec
import pytest

from trimtab_core.times import format_time
from trimtab_scaler.replicas.startup import DEFAULT_SECONDS, PodWithRestarts, Startup

_numbers = itertools.count()


def pod(seconds, *, restarts=0, ready="True", number=None, statuses="containerStatuses"):
    number = next(_numbers) if number is None else number
    created = 1_800_000_000 + number
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": format_time(created + seconds)}
    fields = {
        "metadata": {"uid": str(number), "creationTimestamp": format_time(created)},
        "status": {"phase": "Running", "conditions": [condition], statuses: [{"restartCount": restarts}]},
    }
    return msgspec.convert(fields, PodWithRestarts)


def pods(*seconds):
    return [pod(each) for each in seconds]


CASES = {
    "no pods": (None, [[]], DEFAULT_SECONDS),
    "at zero, as status had it": (45, [[]], 45),
    "rounded up": (None, [pods(31, 40, 50)], 60),
    "never zero": (None, [pods(0)], 15),
    "one slow pod in ten is let go": (None, [pods(*[30] * 9, 80)], 30),
    "two are not": (None, [pods(*[30] * 8, 80, 80)], 90),
    "a wait for a node counts": (None, [pods(20, 20, 200)], 210),
    "not ready": (None, [[pod(30), pod(90, ready="False")]], 30),
    "restarted": (None, [[pod(30), pod(90, restarts=1)]], 30),
    "its sidecar restarted": (None, [[pod(30), pod(90, restarts=1, statuses="initContainerStatuses")]], 30),
    "flapped a day later": (None, [pods(86_400)], DEFAULT_SECONDS),
    "flapped while unseen": (None, [pods(30, 30, 900)], 30),
    "flapped once seen": (None, [[pod(30, number=1)], [pod(90, number=1)]], 30),
    "pods that have gone still count": (None, [pods(90, 90), pods(30), []], 90),
    "old pods give way": (None, [pods(90, 90, 90), pods(*[30] * 20)], 30),
    "a small drift changes nothing": (120, [pods(140, 140)], 120),
    "a large one does": (120, [pods(170, 170)], 180),
}


@pytest.mark.parametrize(("remembered", "sightings", "seconds"), CASES.values(), ids=CASES)
def test_start_up(remembered, sightings, seconds):
    startup = Startup(remembered)
    for seen in sightings:
        startup.see(seen)
    assert startup.seconds == seconds
