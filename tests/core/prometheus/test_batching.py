"""When the batcher asks Prometheus, and for what. That its answers are right is test_widening's subject."""

import asyncio
import random
import re

import pytest
from prometheus_client import CollectorRegistry

from trimtab_core.budget import Budget
from trimtab_core.prometheus.answers import Answer, Outcome, Sample
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.widening import KEY_VALUE, widen

WIDE = widen(f'sum by (pod) (load{{pod="{KEY_VALUE}"}})', (), "pod")


class Recorder:
    """Answers each query with the present time for every pod that it names."""

    def __init__(self, clock):
        self.clock = clock
        self.asked = []
        self.outcome_for = lambda pods: Outcome.VALUES
        self.seconds_for = lambda pods: 0

    async def instant(self, query):
        pods = re.findall(r"\w+", query.partition('"')[2])
        self.asked.append(pods)
        if seconds := self.seconds_for(pods):
            await self.clock.sleep(seconds)
        outcome = self.outcome_for(pods)
        samples = [Sample({"pod": pod}, self.clock.time, self.clock.time) for pod in pods]
        return Answer(outcome, samples, "" if outcome is Outcome.VALUES else "trouble")


@pytest.fixture
def prometheus(clock):
    return Recorder(clock)


@pytest.fixture
def asker(prometheus, clock):
    def make(max_age=5, wide=WIDE, budget=None):
        batcher = Batcher(prometheus, clock, PrometheusMetrics(CollectorRegistry()), max_age, budget)
        return lambda pod: batcher.batched(wide, ((pod,),), lambda: f'load{{pod="{pod}"}}')

    return make


async def one_period(ask, clock, order):
    for pod in order:
        answer = await ask(f"p{pod}")
        assert [sample.labels for sample in answer.items] == [{"pod": f"p{pod}"}]
        assert clock.time - answer.items[0].time < 5
        clock.time += 15 / len(order)


async def test_steady_callers_share_a_query_every_five_seconds_for_only_those_that_are_due(
    asker, prometheus, clock
):
    ask = asker()
    for _ in range(2):
        await one_period(ask, clock, range(60))
    prometheus.asked.clear()
    for _ in range(4):
        await one_period(ask, clock, range(60))
    assert len(prometheus.asked) == 12
    assert max(map(len, prometheus.asked)) <= 25


async def test_callers_with_no_rhythm_are_all_served_together(asker, prometheus, clock):
    ask, order, seeded = asker(), list(range(60)), random.Random(1)
    for period in range(8):
        if period == 2:
            prometheus.asked.clear()
        seeded.shuffle(order)
        await one_period(ask, clock, order)
    assert len(prometheus.asked) <= 6 * 4


async def test_more_callers_than_one_batch_holds_are_all_served_together_too(asker, prometheus, clock):
    ask, order, seeded = asker(), list(range(6000)), random.Random(1)
    await asyncio.gather(*(ask(f"p{pod}") for pod in order))
    for _ in range(2):
        prometheus.asked.clear()
        seeded.shuffle(order)
        await one_period(ask, clock, order)
    assert len(prometheus.asked) <= len(order) / 50
    assert sum(map(len, prometheus.asked)) <= 6 * len(order)  # twice in the life of an answer


async def test_a_few_early_callers_do_not_get_a_large_family_asked_for_more_often(asker, prometheus, clock):
    ask, order = asker(), list(range(1000))
    for _ in range(4):
        await one_period(ask, clock, order)
    prometheus.asked.clear()
    for _ in range(2):
        order.insert(100, order.pop(800))
        await one_period(ask, clock, order)
    assert sum(map(len, prometheus.asked)) <= 1.5 * 2 * len(order)


async def test_a_busy_caller_never_waits_for_prometheus_after_its_first_answer(asker, prometheus, clock):
    ask = asker()
    await ask("a")
    for _ in range(200):
        clock.time += 0.1
        asked_before = len(prometheus.asked)
        assert clock.time - (await ask("a")).items[0].time < 5
        assert len(prometheus.asked) == asked_before
        await clock.advance(0)
    assert len(prometheus.asked) == 5


async def test_a_caller_that_has_gone_is_no_longer_asked_for(asker, prometheus, clock):
    ask = asker()
    for _ in range(2):
        await asyncio.gather(ask("gone"), ask("here"))
        clock.time += 15
    prometheus.asked.clear()
    for _ in range(3):
        await ask("here")
        clock.time += 15
    assert prometheus.asked == [["gone", "here"], ["gone", "here"], ["here"]]


async def test_a_caller_on_a_long_period_is_forgotten_after_75_seconds(asker, prometheus, clock):
    ask = asker()
    for _ in range(2):
        await asyncio.gather(ask("gone"), ask("here"))
        clock.time += 60
    prometheus.asked.clear()
    for _ in range(2):
        await ask("here")
        clock.time += 16
    assert prometheus.asked == [["gone", "here"], ["here"]]


@pytest.mark.parametrize("wide", [WIDE, None], ids=["widened", "alone"])
async def test_an_old_answer_is_never_served_in_place_of_an_error_and_errors_are_not_kept(
    asker, prometheus, clock, wide
):
    ask = asker(wide=wide)
    first = await ask("a")
    prometheus.outcome_for = lambda pods: Outcome.FAILED
    clock.time += 4.9
    assert (await ask("a")).items == first.items
    await clock.advance(0)
    clock.time += 0.2
    assert (await ask("a")).outcome is Outcome.FAILED
    prometheus.outcome_for = lambda pods: Outcome.VALUES
    assert (await ask("a")).items[0].time == clock.time


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.PARTIAL])
async def test_one_callers_bad_series_harm_no_other(asker, prometheus, outcome):
    ask = asker()
    prometheus.outcome_for = lambda pods: outcome if "bad" in pods else Outcome.VALUES
    answers = await asyncio.gather(ask("bad"), ask("good"))
    assert [answer.outcome for answer in answers] == [outcome, Outcome.VALUES]


async def test_with_the_cache_off_only_identical_calls_in_flight_are_shared(asker, prometheus):
    ask = asker(max_age=0)
    await asyncio.gather(ask("a"), ask("a"), ask("b"))
    await ask("a")
    assert prometheus.asked == [["a"], ["b"], ["a"]]


CROWD = ["bad", *(f"p{number}" for number in range(99))]


async def waits(ask, clock, seconds=10):
    """How long each of the crowd waits, when all ask at once."""

    async def wait(pod, since):
        await ask(pod)
        return pod, clock.time - since

    tasks = [asyncio.create_task(wait(pod, clock.time)) for pod in CROWD]
    for _ in range(10):
        await clock.advance(0)
    await clock.advance(seconds)
    return dict(await asyncio.gather(*tasks))


async def test_a_slow_caller_is_set_apart_for_as_long_as_it_is_slow(asker, prometheus, clock):
    ask, jitter = asker(), random.Random(1)
    prometheus.seconds_for = lambda pods: 8 if "bad" in pods else jitter.uniform(0.1, 0.2)
    for period in range(20):
        prometheus.asked.clear()
        delayed = [pod for pod, seconds in (await waits(ask, clock, 14)).items() if seconds > 1]
        assert period < 6 or delayed == ["bad"]
    assert len(prometheus.asked) == 2
    prometheus.seconds_for = lambda pods: 0
    for _ in range(8):
        prometheus.asked.clear()
        await waits(ask, clock)
    assert len(prometheus.asked) == 1


async def test_nobody_waits_out_a_query_that_hangs(asker, prometheus, clock):
    ask = asker()
    await waits(ask, clock)
    prometheus.seconds_for = lambda pods: 10 if "bad" in pods else 0.1
    waited = await waits(ask, clock, 20)
    assert waited.pop("bad") > 10
    assert sorted(waited.values())[len(waited) // 2] < 1.5
    assert max(waited.values()) < 7


async def test_a_server_that_begins_to_hang_is_asked_in_four_parts_at_most(asker, prometheus, clock):
    ask = asker()
    await waits(ask, clock)
    prometheus.asked.clear()
    prometheus.seconds_for = lambda pods: 10
    await waits(ask, clock, 20)
    assert len(prometheus.asked) == 1 + 4


async def test_a_server_that_turns_slow_for_everyone_is_not_asked_by_each(asker, prometheus, clock):
    ask = asker(max_age=1)
    await waits(ask, clock)
    prometheus.seconds_for = lambda pods: 2
    for _ in range(10):
        prometheus.asked.clear()
        await waits(ask, clock, 8)
        assert len(prometheus.asked) <= 1 + 4


async def test_queries_that_are_slow_at_random_do_not_break_the_batches_up(asker, prometheus, clock):
    ask, seeded = asker(max_age=1), random.Random(1)
    prometheus.seconds_for = lambda pods: 1.5 if seeded.random() < 0.2 else 0.1
    for _ in range(40):
        await waits(ask, clock, 9)
    assert len(prometheus.asked) < 40 * 12


async def test_a_busy_server_is_not_made_busier(asker, prometheus, clock):
    ask, seeded = asker(max_age=1), random.Random(1)
    await waits(ask, clock)
    prometheus.seconds_for = lambda pods: seeded.uniform(0.6, 2)
    for _ in range(20):
        prometheus.asked.clear()
        await waits(ask, clock, 9)
        assert len(prometheus.asked) <= 1 + 4


async def test_a_batch_is_not_blamed_for_its_size(asker, prometheus, clock):
    ask = asker(max_age=1)
    prometheus.seconds_for = lambda pods: 0.05 + 0.08 * len(pods)
    for _ in range(10):
        prometheus.asked.clear()
        small = asyncio.create_task(ask("small"))
        await clock.advance(0.2)
        await waits(ask, clock, 12)
        await small
        assert len(prometheus.asked) <= 1 + 1 + 4


async def test_callers_gather_while_a_slow_server_answers_the_last_batch(asker, prometheus, clock):
    ask, asking = asker(), []
    prometheus.seconds_for = lambda pods: 2
    for pod in CROWD[:30]:
        asking.append(asyncio.create_task(ask(pod)))
        await clock.advance(0.05)
    await clock.advance(4)
    assert all(answer.items for answer in await asyncio.gather(*asking))
    assert list(map(len, prometheus.asked)) == [1, 29]


async def test_a_wait_for_the_budget_keeps_nobody_apart(asker, prometheus, clock):
    ask = asker(max_age=1, budget=Budget(clock, 10))
    await waits(ask, clock)
    prometheus.outcome_for = lambda pods: Outcome.PARTIAL
    await waits(ask, clock, 45)
    prometheus.outcome_for = lambda pods: Outcome.VALUES
    for _ in range(2):
        prometheus.asked.clear()
        await waits(ask, clock, 15)
    assert len(prometheus.asked) == 1


async def test_a_kept_answer_does_not_pass_for_a_quick_one(asker, prometheus, clock):
    ask = asker()
    prometheus.seconds_for = lambda pods: 2 if "bad" in pods else 0
    for seconds in (9, 9, 9, 3):
        await clock.advance(7)
        await waits(ask, clock, seconds)
    await ask("bad")
    await clock.advance(7)
    assert [pod for pod, seconds in (await waits(ask, clock)).items() if seconds] == ["bad"]


async def test_a_server_that_is_slow_for_everyone_is_not_asked_by_each(asker, prometheus, clock):
    ask = asker()
    prometheus.seconds_for = lambda pods: 3
    for _ in range(20):
        prometheus.asked.clear()
        await waits(ask, clock)
        assert len(prometheus.asked) <= 4


async def test_an_outage_sets_off_no_storm_of_queries_during_it_or_after(asker, prometheus, clock):
    ask = asker()
    for outcome, queries in (Outcome.FAILED, 2), (Outcome.VALUES, 1):
        prometheus.asked.clear()
        prometheus.outcome_for = lambda pods, outcome=outcome: outcome
        answers = await asyncio.gather(*map(ask, CROWD))
        assert ({answer.outcome for answer in answers}, len(prometheus.asked)) == ({outcome}, queries)
