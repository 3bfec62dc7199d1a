"""Faults in the cloud, and on the way to it."""

import json
import math
import time
from operator import attrgetter

from soak.faults.strike import Strike
from soak.rig.chart import NODES
from soak.rig.ledger import changes_cloud
from soak.rig.link import NO_ANSWER, Answer, Call, Forward
from trimtab.providers import InstanceState
from trimtab.sandbox.cloud import MachineGroup

_ERRORS = (Answer(500, b"an internal error"), Answer(429, b"too many requests"), NO_ANSWER)


async def fail(strike: Strike) -> None:
    error = strike.pick(_ERRORS)

    async def rule(_call: Call, _forward: Forward) -> Answer:
        strike.took_effect = True
        return error

    await strike.apply(rule, strike.live_pods(NODES), attrgetter("cloud"))


async def fail_after_applying(strike: Strike) -> None:
    error = strike.pick((_ERRORS[0], NO_ANSWER))  # a cloud that throttles a call has not carried it out

    async def rule(call: Call, forward: Forward) -> Answer:
        await forward(call)
        return error

    pod, _ = await strike.ambush(changes_cloud, rule)
    strike.begin([pod], took_effect=True)


async def delay_launch(strike: Strike) -> None:
    name, group = await _growing_group(strike)
    with strike.alone_on(f"the boot time of {name}"):
        strike.begin(target=f"MachineGroup/{name}")
        usual, group.boot_seconds = group.boot_seconds, math.inf
        await strike.last()
        group.boot_seconds = usual
        strike.took_effect = any(
            machine.state is InstanceState.STARTING and time.monotonic() - machine.ordered_at > usual
            for machine in group.machines
        )


async def fail_launch(strike: Strike) -> None:
    name, group = await _growing_group(strike)
    manner = strike.pick(("refusal", "failure", "unfilled"))
    with strike.alone_on(f"the launches of {name}"):
        strike.begin(target=f"MachineGroup/{name}")
        orders = len(group.grown_at)
        setattr(group, manner, "out of capacity")
        await strike.last()
        setattr(group, manner, "")
        strike.took_effect = len(group.grown_at) > orders


async def _growing_group(strike: Strike) -> tuple[str, MachineGroup]:
    """Returns while a request to grow is on its way."""
    _, call = await strike.ambush(lambda call: call.url.name == "grow")
    name = json.loads(call.body)["group"]
    return name, strike.rig.sandbox.cloud.groups[name]
