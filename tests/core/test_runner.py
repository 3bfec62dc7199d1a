import asyncio
from contextlib import asynccontextmanager

from prometheus_client import CollectorRegistry

from trimtab_core.backoff import Backoff
from trimtab_core.errors import TrimtabError
from trimtab_core.runner import Runner, RunnerMetrics
from trimtab_core.tasks import background


class Exact(Backoff):
    def delay(self, failures):
        return 2 ** (failures - 1)


@asynccontextmanager
async def running(clock, reconcile, keys):
    """Gives the runner, and the (key, seconds since the start) of each pass."""
    passes, start = [], clock.time

    async def recorded(key):
        passes.append((key, clock.time - start))
        return await reconcile(key)

    runner = Runner(
        "test", recorded, clock=clock, metrics=RunnerMetrics(CollectorRegistry()), backoff=Exact()
    )
    async with background(runner.run(keys)):
        yield runner, passes


async def test_each_key_keeps_its_own_schedule_and_a_stuck_one_delays_no_other(clock):
    async def reconcile(key):
        return await asyncio.Future() if key == "stuck" else {"often": 2, "once": None}[key]

    async with running(clock, reconcile, ["stuck", "often", "once"]) as (_, passes):
        await clock.advance(5)
    assert passes == [("stuck", 0), ("often", 0), ("once", 0), ("often", 2), ("often", 4)]


async def test_failures_back_off_until_a_success(clock):
    outcomes = iter([TrimtabError, RuntimeError, TrimtabError, None, TrimtabError, None])

    async def reconcile(_key):
        if error := next(outcomes):
            raise error
        return 10

    async with running(clock, reconcile, ["a"]) as (_, passes):
        await clock.advance(20)
    assert [time for _, time in passes] == [0, 1, 3, 7, 17, 18]


async def test_wakes_during_a_pass_become_one_more_pass_after_it(clock):
    async def reconcile(_key):
        await clock.sleep(3)

    async with running(clock, reconcile, ["a"]) as (runner, passes):
        await clock.advance(1)
        runner.wake("a")
        runner.wake("a")
        await clock.advance(20)
    assert passes == [("a", 0), ("a", 3)]


async def test_nothing_runs_once_it_has_stopped(clock):
    async def reconcile(_key):
        return 1

    async with running(clock, reconcile, ["a"]) as (runner, passes):
        await clock.advance(0)
    runner.wake("a")
    await clock.advance(5)
    assert passes == [("a", 0)]
