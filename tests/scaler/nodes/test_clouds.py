"""When a provider is asked again, and which of its answers may be acted on."""

import asyncio
from contextlib import suppress

import pytest

from trimtab.providers import GroupState, ProviderError, Refused, Throttled
from trimtab_scaler.nodes.clouds import Address, Clouds

GROUP = Address("cloud", "a")


class Cloud:
    async def describe(self, _group):
        return GroupState(0, [])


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
