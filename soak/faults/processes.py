"""Faults in a member's process: its end, its pause and its clock."""

import signal
from contextlib import suppress

from soak.faults.strike import Missed, Strike
from soak.rig.chart import REPLICAS
from soak.rig.link import Call
from soak.rig.pod import Pod
from trimtab.sandbox.waiting import until
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.placement import REMOVING_TAINT

_START_SECONDS = 60
_DRAIN_STEPS = ("taint", "eviction", "delete")
_JUMPS = (45, 600, 3 * 3600)


async def kill(strike: Strike) -> None:
    await _kill(strike, strike.one_pod())


async def kill_mid_drain(strike: Strike) -> None:
    await _kill(strike, await _draining_pod(strike))


async def freeze(strike: Strike) -> None:
    await _freeze(strike, strike.one_pod())


async def freeze_mid_drain(strike: Strike) -> None:
    await _freeze(strike, await _draining_pod(strike))


async def stop(strike: Strike) -> None:
    pod = strike.one_pod()
    with strike.alone_on(pod.name):
        strike.begin([pod], took_effect=True)
        await pod.terminate()
        await strike.last()
        await _start(pod)


async def rolling_restart(strike: Strike) -> None:
    pods = strike.rig.pods_of(strike.deployment().name)
    with strike.alone_on(*(pod.name for pod in pods)):
        old = [pod for pod in pods if pod.is_serving]
        if len(old) != REPLICAS:
            raise Missed
        strike.begin(old, took_effect=True)
        spare = next(pod for pod in pods if pod not in old)
        for pod in strike.random.sample(old, len(old)):
            await _start(spare)
            await pod.terminate()
            spare = pod


async def jump_clock(direction: int, strike: Strike) -> None:
    pod = strike.one_pod()
    with strike.alone_on(f"the clock of {pod.name}"):
        strike.begin([pod], took_effect=True)
        pod.skew_clock(direction * strike.pick(_JUMPS))
        await strike.last()
        pod.skew_clock(0)


async def _kill(strike: Strike, pod: Pod) -> None:
    with strike.alone_on(pod.name):
        strike.begin([pod], took_effect=True)
        pod.kill()
        await strike.last()
        await until(f"the end of {pod.name}", lambda: pod.member is None)
        await _start(pod)


async def _freeze(strike: Strike, pod: Pod) -> None:
    if (member := pod.member) is None:
        raise Missed
    with strike.alone_on(pod.name):
        strike.begin([pod], took_effect=True)
        member.process.signal_tree(signal.SIGSTOP)
        try:
            await strike.last()
        finally:
            member.process.signal_tree(signal.SIGCONT)


async def _start(pod: Pod) -> None:
    pod.start()
    with suppress(TrimtabError):  # a member that never gets ready is for the checker to report
        await until(pod.name, lambda: pod.is_serving, seconds=_START_SECONDS)


async def _draining_pod(strike: Strike) -> Pod:
    """Returns while a step of a node's removal is on its way. It lands, and its sender may never hear so."""
    steps = _DRAIN_STEPS[strike.random.randrange(len(_DRAIN_STEPS)) :]  # or the taint would always be first
    pod, _ = await strike.ambush(lambda call: _drain_step(call) in steps)
    return pod


def _drain_step(call: Call) -> str:
    return "taint" if call.method == "PATCH" and REMOVING_TAINT.encode() in call.body else call.url.name
