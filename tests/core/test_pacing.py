import asyncio
from itertools import pairwise

from trimtab_core.pacing import Pacer


async def test_a_crowd_lets_others_in_after_each_few_hundredths_of_a_second(clock):
    pacer, looked_at = Pacer(clock), [clock.time]

    async def work():
        await pacer.take_turn()
        clock.time += 0.001

    crowd = asyncio.gather(*(work() for _ in range(1000)))
    while not crowd.done():
        await asyncio.sleep(0)
        looked_at.append(clock.time)
    assert max(later - earlier for earlier, later in pairwise(looked_at)) < 0.025


async def test_quick_work_never_waits(clock):
    pacer, turned = Pacer(clock), []
    asyncio.get_running_loop().call_soon(turned.append, True)
    for _ in range(1000):
        await pacer.take_turn()
    assert not turned


async def test_those_that_give_up_strand_nobody(clock):
    pacer = Pacer(clock)

    async def hog():
        await pacer.take_turn()
        clock.time += 1

    async def cancel_most():
        for task in waiting[:-1]:
            task.cancel()

    first = asyncio.create_task(hog())
    waiting = [asyncio.create_task(pacer.take_turn()) for _ in range(200)]
    await asyncio.gather(first, cancel_most())
    await asyncio.wait_for(waiting[-1], 5)
    assert all(task.cancelled() for task in waiting[:-1])
