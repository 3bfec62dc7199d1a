"""Faults in the cloud, and on the way to it."""

import math
import time
from operator import attrgetter

from soak.faults.strike import Strike
from soak.rig.chart import NODES
from soak.rig.ledger import changes_cloud
from soak.rig.link import NO_ANSWER, Answer, Call, Forward
from trimtab.providers import InstanceState

_CLOUD = attrgetter("cloud")
_ERRORS = (Answer(500, b"an internal error"), Answer(429, b"too many requests"), NO_ANSWER)


async def fail(strike: Strike) -> None:
    error = strike.pick(_ERRORS)

    async def rule(_call: Call, _forward: Forward) -> Answer:
        strike.took_effect = True
        return error

    await strike.apply(rule, strike.live_pods(NODES), _CLOUD)


async def fail_after_applying(strike: Strike) -> None:
    error = strike.pick((_ERRORS[0], NO_ANSWER))  # a cloud that throttles a call has not carried it out

    async def rule(call: Call, forward: Forward) -> Answer:
        answer = await forward(call)
        if changes_cloud(call) and answer.status == 200:
            strike.took_effect = True
            return error
        return answer

    await strike.apply(rule, strike.live_pods(NODES), _CLOUD)


async def delay_launches(strike: Strike) -> None:
    groups = list(strike.rig.sandbox.cloud.groups.values())
    with strike.alone_on("boot times"):
        strike.begin()
        usual = [group.boot_seconds for group in groups]
        for group in groups:
            group.boot_seconds = math.inf
        await strike.last()
        for group, seconds in zip(groups, usual, strict=True):
            group.boot_seconds = seconds
            strike.took_effect |= any(
                machine.state is InstanceState.STARTING and time.monotonic() - machine.ordered_at > seconds
                for machine in group.machines
            )


async def fail_launches(strike: Strike) -> None:
    group = strike.pick(list(strike.rig.sandbox.cloud.groups.values()))
    manner = strike.pick(("refusal", "failure", "unfilled"))
    with strike.alone_on("launches"):
        strike.begin()
        orders = len(group.grown_at)
        setattr(group, manner, "out of capacity")
        await strike.last()
        setattr(group, manner, "")
        strike.took_effect = len(group.grown_at) > orders
