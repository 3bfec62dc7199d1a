"""When a provider is asked again, and which of its answers may be acted on."""

import asyncio
import pickle
from contextlib import suppress
from types import MappingProxyType

import pytest

from trimtab.providers import (
    GroupState,
    Instance,
    InstanceState,
    NodeTemplate,
    ProviderError,
    Refused,
    Taint,
    Throttled,
)
from trimtab_scaler.nodes.clouds import Address, Clouds

GROUP = Address("cloud", "a")


class Cloud:
    state = GroupState(0, [])

    async def describe(self, _group):
        return self.state


@pytest.fixture
async def clouds(clock):
    made = Clouds({"cloud": Cloud()}, clock, on_news=lambda: None)
    await made.listing(GROUP, 0).asking
    return made


@pytest.mark.parametrize(
    ("error", "held_at", "free_at"),
    [(ProviderError("down"), 3, 4), (Throttled("slower", 30), 29, 30), (Refused("never"), 47, 60)],
)
async def test_only_the_clouds_own_word_delays_a_call_for_long(clouds, clock, error, held_at, free_at):
    async def fail(_cloud):
        raise error

    for _ in range(10):
        with suppress(ProviderError):
            await clouds.change(GROUP, "grow", fail)
    await clock.advance(held_at)
    assert not clouds.may(GROUP, "grow")
    await clock.advance(free_at - held_at)
    assert clouds.may(GROUP, "grow")


async def test_a_change_outdates_the_listing_of_a_group_that_was_made_again_meanwhile(clouds, clock):
    landed = asyncio.Event()
    growing = asyncio.create_task(clouds.change(GROUP, "grow", lambda _cloud: landed.wait()))
    await clock.advance(1)
    clouds.keep_only(set())
    listing = clouds.listing(GROUP, 60)
    await listing.asking
    assert clouds.is_fresh(listing, 60)
    landed.set()
    await growing
    assert not clouds.is_fresh(listing, 60)


async def described_as(state, clouds, clock):
    clouds.providers["cloud"].state = state
    await clock.advance(1)
    listing = clouds.listing(GROUP, 0)
    await listing.asking
    return listing


def templated(**fields):
    return GroupState(0, [], NodeTemplate(**fields))


UNUSABLE = {
    "Expected `object`, got `null`": None,
    "Expected `int`, got `str` - at `$.target_size`": GroupState("2", []),
    "target_size is -1": GroupState(-1, []),
    "at `$.instances[0].id`": GroupState(1, [Instance(None, InstanceState.STARTING)]),
    "Invalid enum value 'up'": GroupState(1, [Instance("m", "up")]),
    "generator": GroupState(0, (each for each in ())),
    "template.allocatable memory: '16GB' is not a quantity": templated(allocatable={"memory": "16GB"}),
    "257 taints": templated(taints=[Taint(f"t{number}", "NoSchedule") for number in range(257)]),
}


@pytest.mark.parametrize("words", UNUSABLE)
async def test_an_answer_that_would_stop_or_mislead_the_plan_is_its_own_groups_fault(clouds, clock, words):
    listing = await described_as(UNUSABLE[words], clouds, clock)
    assert words in listing.error
    assert listing.state == GroupState(0, [])


async def test_any_mapping_and_a_state_as_text_will_do(clouds, clock):
    template = NodeTemplate(MappingProxyType({"cpu": "4"}))
    listing = await described_as(GroupState(0, (Instance("m", "Deleting"),), template), clouds, clock)
    sent = pickle.loads(pickle.dumps(listing.state))
    assert sent.instances[0].state is InstanceState.DELETING
    assert sent.template.allocatable == {"cpu": "4"}
