"""Faults in a member's process: its end, its pause and its clock."""

import asyncio
import signal
from contextlib import suppress

from soak.faults.strike import Missed, Strike
from soak.rig.chart import NODES, REPLICAS
from soak.rig.pod import Pod
from trimtab.sandbox.waiting import until
from trimtab_core.errors import TrimtabError

_START_SECONDS = 60
_DRAIN_WAIT_LEASES = 1.5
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
    """Returns just as a taint or an eviction by the nodes role lands."""
    stepped: asyncio.Queue[str] = asyncio.Queue()
    listeners = strike.rig.traffic.on_drain_step
    listeners.append(stepped.put_nowait)
    try:
        async with asyncio.timeout(_DRAIN_WAIT_LEASES * strike.rig.lease_seconds):
            while True:
                member = await stepped.get()
                for pod in strike.live_pods(NODES):
                    if pod.api.member == member:
                        return pod
    except TimeoutError:
        raise Missed from None
    finally:
        listeners.remove(stepped.put_nowait)
