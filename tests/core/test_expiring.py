import asyncio

import pytest

from trimtab_core.expiring import ExpiringCache


async def test_entries_go_with_time_and_when_there_are_too_many(clock):
    cache = ExpiringCache(clock, capacity=2)
    for key, seconds in (("first", 10), ("brief", 1), ("last", 10)):
        cache.put(key, key, seconds)
    await clock.advance(1)
    assert [cache.get(key) for key in ("first", "brief", "last")] == [None, None, "last"]


async def test_callers_share_a_fetch_that_outlives_one_who_gives_up(clock):
    cache, fetches = ExpiringCache(clock, capacity=2), []

    async def fetch():
        fetches.append(clock.time)
        await clock.sleep(1)
        return "value"

    impatient, patient = (asyncio.create_task(cache.get_or_fetch("k", fetch, lambda _: 5)) for _ in range(2))
    await clock.advance(0.5)
    impatient.cancel()
    await clock.advance(0.5)
    assert (await patient, len(fetches)) == ("value", 1)


async def test_a_failure_is_not_remembered(clock):
    cache, outcomes = ExpiringCache(clock, capacity=2), ["value"]

    async def fail():
        raise LookupError

    async def succeed():
        return outcomes.pop()

    with pytest.raises(LookupError):
        await cache.get_or_fetch("k", fail, lambda _: 5)
    assert await cache.get_or_fetch("k", succeed, lambda _: 5) == "value"
