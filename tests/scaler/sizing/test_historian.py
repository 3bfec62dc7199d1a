"""When history is read."""

import asyncio

import pytest

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.tasks import background
from trimtab_scaler.sizing import historian as module
from trimtab_scaler.sizing.history import Outage, Subject

OURS = [Matcher("cluster", "=", "eu")]


@pytest.fixture
async def historian(clock, monkeypatch):
    async def read_usage(_client, subjects, _now, matchers):
        assert matchers == OURS
        made.batches.append(sorted(subject.name for subject in subjects))
        for subject in subjects:
            yield subject, {"failing": TrimtabError("down"), "cut off": Outage("down")}.get(subject.name, {})

    monkeypatch.setattr(module, "read_usage", read_usage)
    made = module.Historian(None, clock, 3600, on_read=lambda _: None, matchers=OURS)
    made.batches = []
    async with background(made.run()):
        yield made


async def follow(historian, *names, is_known=False, is_urgent=False):
    for name in names:
        subject = Subject("shop", "Deployment", name, ("app",))
        historian.follow(("shop", name), subject, is_known=is_known, is_urgent=is_urgent)
    for _ in range(5):
        await asyncio.sleep(0)


async def test_new_and_urgent_ones_are_read_at_once_and_the_rest_together_each_hour(historian, clock):
    await follow(historian, "known", "killed", is_known=True)
    await follow(historian, "new")
    await follow(historian, "killed", is_urgent=True)
    assert historian.batches == [["new"], ["killed"]]
    await clock.advance(3600)
    assert historian.batches[2:] == [["killed", "known", "new"]]


async def test_an_outage_is_retried_steadily_and_a_failing_query_ever_more_seldom(historian, clock):
    await follow(historian, "failing", "cut off")
    await clock.advance(320)
    historian.batches.clear()
    await clock.advance(10)
    assert sum("cut off" in batch for batch in historian.batches) >= 2
    assert sum("failing" in batch for batch in historian.batches) == 0


async def test_a_failure_is_kept_until_used_and_soon_tried_again(historian, clock):
    await follow(historian, "failing")
    failure = historian.reading(("shop", "failing"))
    assert str(failure) == "down"
    historian.used(("shop", "failing"), failure, has_lost_history=False)
    assert historian.reading(("shop", "failing")) is None
    await clock.advance(5)
    assert historian.batches == [["failing"]] * 2


async def test_history_that_has_gone_is_looked_for_soon_and_then_seldom(historian, clock):
    async def reads_within(seconds):
        historian.batches.clear()
        for _ in range(seconds // 5):
            historian.used(("shop", "web"), historian.reading(("shop", "web")), has_lost_history=True)
            await clock.advance(5)
        return len(historian.batches)

    await follow(historian, "web")
    assert await reads_within(40) == 8
    assert await reads_within(1800) < 12


async def test_a_clock_that_is_set_back_delays_no_read(historian, clock):
    await follow(historian, "cut off")
    clock.now = lambda: clock.time - 86_400
    await clock.advance(5)
    assert historian.batches == [["cut off"]] * 2
