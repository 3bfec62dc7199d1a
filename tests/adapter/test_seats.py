import asyncio
import random
from collections import Counter

import pytest

from trimtab_adapter.seats import WAIT_SECONDS, Overloaded, Seats


class Crowd:
    def __init__(self, clock, seats=16, places=32):
        self.clock = clock
        self.seats = Seats(clock, "requests", seats=seats, places=places)
        self.seated, self.refused, self.tasks = Counter(), Counter(), []

    async def arrive(self, flow, count):
        self.tasks += [asyncio.create_task(self._stay(flow), name=flow) for _ in range(count)]
        await self.clock.advance(0)

    async def _stay(self, flow):
        try:
            async with self.seats.seat(flow):
                self.seated[flow] += 1
                try:
                    await asyncio.Future()
                finally:
                    self.seated[flow] -= 1
        except Overloaded:
            self.refused[flow] += 1

    async def leave(self, tasks):
        for task in tasks:
            task.cancel()
        await self.clock.advance(0)


@pytest.fixture
async def crowd(clock):
    made = Crowd(clock)
    yield made
    await made.leave(made.tasks)


async def test_greedy_flows_leave_room_for_another(crowd, clock):
    for flow, count in (("slow", 100), ("huge", 100), ("modest", 1)):
        await crowd.arrive(flow, count)
    assert crowd.seated == {"slow": 8, "huge": 4, "modest": 1}
    assert crowd.refused == {"slow": 100 - 8 - 16, "huge": 100 - 4 - 8}
    await clock.advance(WAIT_SECONDS)
    assert crowd.refused == {"slow": 92, "huge": 96}


async def test_freed_seats_go_to_whoever_has_fewest(crowd):
    await crowd.arrive("first", 20)
    await crowd.arrive("second", 20)
    await crowd.leave(crowd.tasks[:4])
    assert crowd.seated["second"] > 4
    assert abs(crowd.seated["first"] - crowd.seated["second"]) <= 1


@pytest.mark.parametrize("seed", range(5))
async def test_no_seat_or_place_is_lost_however_callers_leave(crowd, clock, seed):
    chance = random.Random(seed)
    for _ in range(60):
        await crowd.arrive(chance.choice("abcdefgh"), chance.randrange(10))
        await crowd.leave(task for task in crowd.tasks if chance.random() < 0.1)
        await clock.advance(chance.random())
        assert crowd.seated.total() <= 16
    await crowd.leave(crowd.tasks)
    await crowd.arrive("last", 30)
    assert (crowd.seated["last"], crowd.refused["last"]) == (8, 30 - 8 - 16)


async def test_work_that_never_waits_lets_the_loop_turn_and_is_shed(clock):
    seats, done = Seats(clock, "requests", seats=4, places=4), []

    async def compute():
        async with seats.seat("busy"):
            clock.time += 0.1
            done.append("work")

    async def probe():
        done.append("probe")

    results = await asyncio.gather(*(compute() for _ in range(20)), probe(), return_exceptions=True)
    assert done == ["work", "probe", *["work"] * 4]
    assert sum(isinstance(result, Overloaded) for result in results) == 15
