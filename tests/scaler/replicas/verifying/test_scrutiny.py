"""Which passes pay for a check, and what the decision makes of it."""

import pytest
from msgspec.structs import replace

from tests.harness.decisions import FREE, SETTLED, observed, reading, spec
from tests.harness.specs import query_metric, source
from trimtab_core.budget import Budget
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.replicas.verifying.scrutiny import Scrutiny

LOAD = query_metric("load", average="1")
BUSY = source("Alert", name="Busy", replicas=8, holdSeconds=60)


class Passes:
    """It stands for the verifier too, and finds what `findings` says."""

    def __init__(self, clock, *metrics, **fields):
        self.clock, self.spec = clock, spec(*metrics, behavior=FREE, **fields)
        self.spare_checks = Budget(clock, 5)
        self.scrutiny = Scrutiny(self.spec, self, self.spare_checks, clock)
        self.memory, self.findings, self.checks = SETTLED, {}, 0

    async def verified(self, read, _case):
        self.checks += 1
        return replace(read, **self.findings)

    async def __call__(self, current, *values, cap=None, after=2, in_charge=True):
        self.clock.time += after
        seen = replace(
            observed(current, *map(reading, values)), cap=cap and reading(cap), in_charge=in_charge
        )
        decision = decide(self.spec, seen, self.memory, self.clock.time, Defaults(step_seconds=0))
        if self.scrutiny.is_due(seen, self.memory, decision, is_refresh=False):
            seen = await self.scrutiny.checked(seen, self.memory, [], self.clock.time)
        else:
            seen = self.scrutiny.doubted(seen) or seen
        decision = decide(self.spec, seen, self.memory, self.clock.time, Defaults(step_seconds=0))
        self.memory, self.doubt = decision.memory, seen.readings[0].doubt
        return decision.desired


async def test_neither_a_steady_count_nor_a_rising_one_waits_for_a_check(clock):
    passes = Passes(clock, LOAD)
    assert (await passes(10, 10), await passes(10, 20), passes.checks) == (10, 20, 0)
    passes.findings = {"doubt": "down"}
    assert (await passes(10, 5), await passes(10, 5, after=1), passes.checks) == (10, 10, 1)
    assert (await passes(10, 20), passes.checks) == (20, 1)
    passes.findings = {}
    assert await passes(10, 5) == 5


@pytest.mark.parametrize(("seconds", "expected"), [(2, 10), (30, 7)])
async def test_a_reading_in_arrears_must_have_been_low_before_them(clock, seconds, expected):
    passes = Passes(clock, LOAD)
    passes.findings = {"arrears_seconds": 20}
    await passes(10, 10)
    assert await passes(10, 7, after=seconds) == 10
    assert await passes(10, 7) == expected


async def test_an_alert_does_not_end_on_data_that_is_in_doubt(clock):
    passes = Passes(clock, BUSY)
    await passes(8, 1)
    passes.findings = {"doubt": "down"}
    assert [await passes(8, 0, after=100) for _ in range(3)] == [8, 8, 8]
    passes.findings = {}
    assert [await passes(8, 0, after=100) for _ in range(2)] == [8, 1]


async def test_an_alert_that_ends_between_two_checks_of_another_metric_is_checked(clock):
    passes = Passes(clock, LOAD, BUSY)
    passes.findings = {"doubt": "down"}
    await passes(10, 5, 1)
    await passes(10, 5, 0, after=1)
    assert [hold.ended for hold in passes.memory.alerts.values()] == [None]
    checks = passes.checks
    await passes(10, 5, 0, after=1)
    assert passes.checks == checks


async def test_a_first_cap_that_is_in_doubt_shrinks_nothing(clock):
    passes = Passes(clock, LOAD, maxReplicasFrom={"query": "partitions"})
    passes.findings = {"doubt": "down"}
    assert [await passes(20, 20, cap=10, after=1) for _ in range(2)] == [20, 20]


@pytest.mark.parametrize(("in_charge", "checks"), [(True, 3), (False, 1)])
async def test_a_fall_that_is_only_reported_waits_its_turn_for_a_check(clock, in_charge, checks):
    passes = Passes(clock, LOAD)
    for _ in range(100):
        passes.spare_checks.book()
    for _ in range(3):
        await passes(10, 5, in_charge=in_charge)
    assert passes.checks == checks


async def test_a_second_reading_neither_ends_an_alert_nor_lowers_the_cap(clock):
    scrutiny = Passes(clock, LOAD, BUSY, BUSY, maxReplicasFrom={"query": "partitions"}).scrutiny

    def seen(*values, cap):
        return replace(observed(9, *map(reading, values)), cap=reading(cap))

    assert scrutiny.updated(seen(2, 1, 0, cap=30), seen(3, 0, 1, cap=10)) == seen(3, 1, 1, cap=30)


async def test_a_cap_does_not_fall_on_data_that_is_in_doubt(clock):
    passes = Passes(clock, LOAD, maxReplicasFrom={"query": "partitions"})
    await passes(5, 5, cap=30)
    passes.findings = {"doubt": "down"}
    await passes(5, 5, cap=10)
    assert await passes(5, 20, cap=10) == 20


async def test_a_fall_that_shrinks_nothing_is_checked_before_it_is_learned(clock):
    passes = Passes(clock, LOAD, forecast={"mode": "Observe"}, minReplicas=50)
    for value in 30, 31, 28, 30:
        await passes(50, value, after=60)
    assert passes.checks == 1
    passes.findings = {"doubt": "down"}
    await passes(50, 20)
    assert passes.doubt == "down"
