"""The steps and assertions that the suite's cases share."""

import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest

from trimtab_core.errors import TrimtabError
from trimtab_scaler.providers.answers import checked_state
from trimtab_scaler.providers.conformance.rig import Fault, Rig, Truth
from trimtab_scaler.providers.protocol import (
    CloudProvider,
    GroupState,
    Host,
    InstanceState,
    ProviderError,
    Refused,
)

Call = Callable[[CloudProvider], Awaitable[object]]


class Deposed(TrimtabError):
    pass


def leading_for(writes: int) -> Host:
    made = itertools.count()

    def before_write() -> None:
        if next(made) >= writes:
            raise Deposed("this process no longer leads")

    return Host(before_write)


def growing(group: str, from_size: int, count: int) -> Call:
    token = str(uuid4())
    return lambda provider: provider.grow(group, from_size=from_size, count=count, token=token)


def deleting(group: str, instances: Iterable[str]) -> Call:
    return lambda provider: provider.delete(group, list(instances))


def cancelling(group: str, count: int) -> Call:
    return lambda provider: provider.cancel(group, count)


async def run(rig: Rig, call: Call) -> None:
    async with rig.connect(Host()) as provider:
        await call(provider)


async def is_cut_short(rig: Rig, call: Call, writes: int) -> bool:
    async with rig.connect(leading_for(writes)) as provider:
        try:
            await call(provider)
        except Deposed:
            return True
    return False


async def describe(rig: Rig, group: str) -> GroupState:
    async with rig.connect(Host()) as provider:
        return checked_state(await provider.describe(group))


def ids_in(state: GroupState, wanted: InstanceState) -> set[str]:
    return {instance.id.lower() for instance in state.instances if instance.state is wanted}


async def settled(rig: Rig, group: str) -> Truth:
    await rig.settle()
    truth = await rig.truth(group)
    return Truth(truth.target_size, {machine.lower() for machine in truth.running})


async def group_with_a_victim(rig: Rig) -> tuple[str, Truth, str]:
    """The victim is the middle one of three, which a cloud that ends its oldest or newest would not pick."""
    group = await rig.make_group(3)
    truth = await settled(rig, group)
    return group, truth, sorted(truth.running)[1]


@asynccontextmanager
async def during(rig: Rig, fault: Fault, group: str) -> AsyncIterator[None]:
    await rig.begin(fault, group)
    try:
        yield
    finally:
        await rig.end(fault, group)


async def assert_grew(rig: Rig, group: str, before: Truth, count: int) -> Truth:
    after = await settled(rig, group)
    assert after.running >= before.running, "a machine that was not named has ended"
    assert after.target_size == len(after.running) == before.target_size + count, f"{before} became {after}"
    return after


async def assert_ended(rig: Rig, group: str, before: Truth, named: Iterable[str]) -> None:
    after, kept = await settled(rig, group), before.running - set(named)
    assert after.running >= kept, "a machine that was not named has ended"
    assert after == Truth(len(kept), kept), f"{before} became {after}"


async def lose_a_reply_and_repeat(rig: Rig, group: str, call: Call) -> None:
    async with during(rig, Fault.LOST_REPLY, group):
        try:
            await run(rig, call)
        except Refused:
            pytest.fail("a write that took effect was reported as refused")
        except ProviderError:
            pass
    await run(rig, call)


async def fail_every_call(rig: Rig, fault: Fault) -> list[ProviderError]:
    group, before, named = await group_with_a_victim(rig)
    calls: list[Call] = [
        lambda provider: provider.discover(),
        lambda provider: provider.describe(group),
        growing(group, 3, 1),
        deleting(group, [named]),
    ]
    errors = []
    async with rig.connect(Host()) as provider, during(rig, fault, group):
        for call in calls:
            with pytest.raises(ProviderError) as raised:
                await call(provider)
            errors.append(raised.value)
    assert await settled(rig, group) == before
    return errors
