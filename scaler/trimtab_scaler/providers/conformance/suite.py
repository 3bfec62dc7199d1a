"""The promises of the provider protocol, as tests that any provider can inherit."""

import itertools
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import ClassVar, TypeVar

import pytest

from trimtab_core.quantities import parse_quantity
from trimtab_scaler.providers.conformance.rig import Fault, Rig, Truth
from trimtab_scaler.providers.conformance.steps import (
    Deposed,
    assert_ended,
    assert_grew,
    cancelling,
    deleting,
    describe,
    during,
    fail_every_call,
    group_with_a_victim,
    growing,
    ids_in,
    is_cut_short,
    leading_for,
    lose_a_reply_and_repeat,
    run,
    settled,
)
from trimtab_scaler.providers.protocol import (
    Host,
    InstanceState,
    ProviderError,
    Refused,
    Throttled,
)

_Case = TypeVar("_Case", bound=Callable[..., Awaitable[None]])
_NEEDS: dict[str, frozenset[Fault]] = {}


def _needs(*faults: Fault) -> Callable[[_Case], _Case]:
    def record(case: _Case) -> _Case:
        _NEEDS[case.__name__] = frozenset(faults)
        return case

    return record


class ProviderConformance:
    """Subclass it as `TestSomething`, and supply a fixture named `rig` that gives a `Rig`."""

    pytestmark = pytest.mark.asyncio

    impossible: ClassVar[Mapping[Fault, str]] = {}
    """The faults that this cloud cannot have, each with the reason. Their cases are not collected."""
    withdraws: ClassVar[bool] = True
    """False where no cancel is safe, so that `cancel` leaves the target alone."""
    has_templates: ClassVar[bool] = True
    """False where the cloud cannot say what a new node will be like."""

    def __init_subclass__(cls) -> None:
        for name, faults in _NEEDS.items():
            if not faults.isdisjoint(cls.impossible):
                setattr(cls, name, None)

    # Reading

    async def test_discover_finds_only_marked_groups(self, rig: Rig) -> None:
        marked = [await rig.make_group(size) for size in (0, 1, 0)]
        unmarked = await rig.make_group(1, marked=False)
        async with rig.connect(Host()) as provider:
            found = await provider.discover()
        assert set(marked) <= set(found)
        assert unmarked not in found
        assert len(found) == len(set(found))

    async def test_describe_gives_the_whole_group_and_no_other(self, rig: Rig) -> None:
        group, _ = await rig.make_group(5), await rig.make_group(1)
        state = await describe(rig, group)
        assert state.target_size == len(state.instances) == 5
        assert ids_in(state, InstanceState.RUNNING) == (await settled(rig, group)).running
        assert not state.upgrade
        assert state.failure is None

    async def test_an_unmarked_group_can_be_named(self, rig: Rig) -> None:
        group = await rig.make_group(1, marked=False)
        assert (await describe(rig, group)).target_size == 1

    async def test_an_empty_group_has_a_steady_template(self, rig: Rig) -> None:
        group = await rig.make_group(0)
        state = await describe(rig, group)
        assert (state.target_size, list(state.instances)) == (0, [])
        assert (state.template is not None) == self.has_templates
        if state.template:
            amounts = {name: parse_quantity(text) for name, text in state.template.allocatable.items()}
            assert amounts["cpu"] > 0
            assert amounts["memory"] > 0
            await run(rig, growing(group, 0, 1))
            await rig.settle()
            grown = await describe(rig, group)
            assert grown.template is not None
            assert grown.template.revision == state.template.revision
            assert not any(instance.outdated for instance in grown.instances)

    async def test_an_unknown_group_is_an_error(self, rig: Rig) -> None:
        group = await rig.make_group(0)
        with pytest.raises(ProviderError):
            await describe(rig, group + "-missing")

    @_needs(Fault.BROKEN_PAGE)
    async def test_a_failed_page_gives_no_partial_listing(self, rig: Rig) -> None:
        group = await rig.make_group(5)
        async with during(rig, Fault.BROKEN_PAGE, group):
            with pytest.raises(ProviderError):
                await describe(rig, group)

    # Growing

    async def test_grow_adds_machines_to_one_group(self, rig: Rig) -> None:
        group, other = await rig.make_group(1), await rig.make_group(1)
        before, other_before = await settled(rig, group), await settled(rig, other)
        await run(rig, growing(group, 1, 2))
        after = await assert_grew(rig, group, before, 2)
        assert ids_in(await describe(rig, group), InstanceState.RUNNING) == after.running
        assert await settled(rig, other) == other_before

    async def test_a_repeated_grow_adds_nothing(self, rig: Rig) -> None:
        group = await rig.make_group(1)
        before, grow = await settled(rig, group), growing(group, 1, 2)
        await run(rig, grow)
        await run(rig, grow)
        await rig.settle()
        await run(rig, grow)
        await assert_grew(rig, group, before, 2)

    async def test_a_second_grow_adds_more(self, rig: Rig) -> None:
        group = await rig.make_group(0)
        before = await settled(rig, group)
        async with rig.connect(Host()) as provider:
            for size in (0, 1):
                await growing(group, size, 1)(provider)
                await rig.settle()
        await assert_grew(rig, group, before, 2)

    async def test_grow_from_an_old_size_never_shrinks(self, rig: Rig) -> None:
        group = await rig.make_group(1)
        async with rig.connect(Host()) as provider:
            await provider.describe(group)
            await run(rig, growing(group, 1, 3))
            before = await settled(rig, group)
            with suppress(ProviderError):
                await growing(group, 1, 1)(provider)
        after = await settled(rig, group)
        assert after.running >= before.running
        assert after.target_size in (4, 5)

    async def test_grow_after_a_shrink_adds_only_its_count(self, rig: Rig) -> None:
        group = await rig.make_group(3)
        await run(rig, deleting(group, sorted((await settled(rig, group)).running)[:2]))
        before = await settled(rig, group)
        await run(rig, growing(group, 3, 1))
        await assert_grew(rig, group, before, 1)

    @_needs(Fault.STOCK_OUT)
    async def test_a_stock_out_is_reported_and_cleared_up(self, rig: Rig) -> None:
        await self._fail_a_launch(rig, Fault.STOCK_OUT)

    @_needs(Fault.QUOTA)
    async def test_a_quota_error_is_reported_and_cleared_up(self, rig: Rig) -> None:
        await self._fail_a_launch(rig, Fault.QUOTA)

    async def _fail_a_launch(self, rig: Rig, fault: Fault) -> None:
        group = await rig.make_group(2)
        before, reason = await settled(rig, group), ""
        async with during(rig, fault, group), rig.connect(Host()) as provider:
            try:
                await growing(group, 2, 2)(provider)
            except Refused as refusal:
                reason = str(refusal)
            await rig.settle()
            state = await provider.describe(group)
            failed = [instance for instance in state.instances if instance.state is InstanceState.FAILED]
            assert reason or state.failure or failed, "nothing says that the launch failed"
            assert all(instance.error for instance in failed)
            if state.failure:
                assert state.failure.message
                assert abs(state.failure.time - time.time()) < 3600, "the time is not in Unix seconds"
            assert ids_in(state, InstanceState.RUNNING) == before.running
            unfilled = state.target_size - len(before.running) - len(failed)
            if failed:
                await provider.delete(group, [instance.id for instance in failed])
            if unfilled:
                await provider.cancel(group, unfilled)
            assert await settled(rig, group) == Truth(2 if self.withdraws else 2 + unfilled, before.running)

    # Deleting

    async def test_delete_ends_exactly_the_named_machines(self, rig: Rig) -> None:
        group = await rig.make_group(5)
        before = await settled(rig, group)
        named = sorted(before.running)[1::2]
        await run(rig, deleting(group, named))
        state = await describe(rig, group)
        assert state.target_size == sum(i.state is not InstanceState.DELETING for i in state.instances)
        await assert_ended(rig, group, before, named)
        assert ids_in(await describe(rig, group), InstanceState.RUNNING) == before.running - set(named)

    async def test_delete_can_empty_a_group(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        before = await settled(rig, group)
        await run(rig, deleting(group, before.running))
        await assert_ended(rig, group, before, before.running)

    async def test_delete_ignores_letter_case(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        await run(rig, deleting(group, [named.upper()]))
        await assert_ended(rig, group, before, [named])

    async def test_a_machine_named_twice_lowers_the_target_once(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        await run(rig, deleting(group, [named, named]))
        await assert_ended(rig, group, before, [named])

    async def test_a_repeated_delete_ends_nothing_more(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        await run(rig, deleting(group, [named]))
        await run(rig, deleting(group, [named]))
        await rig.settle()
        await run(rig, deleting(group, [named]))
        await assert_ended(rig, group, before, [named])

    async def test_delete_skips_what_is_gone_and_ends_the_rest(self, rig: Rig) -> None:
        group, before, gone = await group_with_a_victim(rig)
        await run(rig, deleting(group, [gone]))
        await rig.settle()
        named = [gone, max(before.running)]
        await run(rig, deleting(group, named))
        await assert_ended(rig, group, before, named)

    async def test_delete_leaves_another_groups_machine(self, rig: Rig) -> None:
        group, other = await rig.make_group(2), await rig.make_group(2)
        before, other_before = await settled(rig, group), await settled(rig, other)
        with suppress(ProviderError):
            await run(rig, deleting(group, [min(other_before.running)]))
        assert (await settled(rig, group), await settled(rig, other)) == (before, other_before)

    @_needs(Fault.UPGRADE)
    async def test_an_upgrade_is_reported_and_costs_no_other_machine(self, rig: Rig) -> None:
        group, before, victim = await group_with_a_victim(rig)
        named = [victim]
        async with during(rig, Fault.UPGRADE, group):
            assert (await describe(rig, group)).upgrade
            try:
                await run(rig, deleting(group, named))
            except Refused:
                named = []
        await assert_ended(rig, group, before, named)

    # Cancelling

    async def test_cancel_of_a_full_group_does_nothing(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        before = await settled(rig, group)
        await run(rig, cancelling(group, 2))
        assert await settled(rig, group) == before

    @_needs(Fault.UNFILLED)
    async def test_cancel_withdraws_no_more_than_is_asked_or_unfilled(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        before = await settled(rig, group)
        async with during(rig, Fault.UNFILLED, group):
            state = await describe(rig, group)
            assert (state.target_size, len(state.instances)) == (4, 2)
            for count, left in ((1, 3), (3, 2)):
                await run(rig, cancelling(group, count))
                assert await settled(rig, group) == Truth(left if self.withdraws else 4, before.running)

    @_needs(Fault.UNFILLED)
    async def test_cancel_spares_machines_that_landed_since_describe(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        async with rig.connect(Host()) as provider:
            async with during(rig, Fault.UNFILLED, group):
                await provider.describe(group)
            before = await settled(rig, group)
            await provider.cancel(group, 2)
        assert await settled(rig, group) == Truth(4, before.running)

    @_needs(Fault.UNFILLED, Fault.LATE_LAUNCH)
    async def test_cancel_spares_machines_that_land_in_the_middle_of_it(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        before = await settled(rig, group)
        async with during(rig, Fault.UNFILLED, group), during(rig, Fault.LATE_LAUNCH, group):
            with suppress(ProviderError):
                await run(rig, cancelling(group, 2))
        await assert_grew(rig, group, before, 2)

    @_needs(Fault.UNFILLED)
    async def test_delete_beside_unfilled_capacity_ends_only_the_named(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        async with during(rig, Fault.UNFILLED, group):
            try:
                await run(rig, deleting(group, [named]))
                expected = Truth(4, before.running - {named})
            except Refused:
                expected = Truth(5, before.running)
            assert await settled(rig, group) == expected

    # Stale listings. A call may fail while they last; it may not end the wrong machine.

    @_needs(Fault.STALE_LISTING)
    async def test_a_stale_listing_does_not_make_a_delete_count_twice(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        async with during(rig, Fault.STALE_LISTING, group):
            for _ in range(2):
                with suppress(ProviderError):
                    await run(rig, deleting(group, [named]))
                await rig.settle()
        await run(rig, deleting(group, [named]))
        await assert_ended(rig, group, before, [named])

    @_needs(Fault.STALE_LISTING)
    async def test_a_stale_listing_does_not_turn_a_grow_into_a_shrink(self, rig: Rig) -> None:
        group = await rig.make_group(1)
        async with during(rig, Fault.STALE_LISTING, group):
            with suppress(ProviderError):
                await run(rig, growing(group, 1, 3))
            before = await settled(rig, group)
            with suppress(ProviderError):
                await run(rig, growing(group, 1, 1))
        assert (await settled(rig, group)).running >= before.running

    @_needs(Fault.STALE_LISTING, Fault.UNFILLED)
    async def test_a_stale_listing_does_not_make_cancel_end_a_machine(self, rig: Rig) -> None:
        group = await rig.make_group(2)
        await rig.begin(Fault.UNFILLED, group)
        async with during(rig, Fault.STALE_LISTING, group):
            await rig.end(Fault.UNFILLED, group)
            before = await settled(rig, group)
            with suppress(ProviderError):
                await run(rig, cancelling(group, 2))
        assert len(before.running) == 4
        assert (await settled(rig, group)).running == before.running

    # Failed calls

    @_needs(Fault.LOST_REPLY)
    async def test_a_grow_whose_reply_was_lost_can_be_repeated(self, rig: Rig) -> None:
        group = await rig.make_group(1)
        before = await settled(rig, group)
        await lose_a_reply_and_repeat(rig, group, growing(group, 1, 2))
        await assert_grew(rig, group, before, 2)

    @_needs(Fault.LOST_REPLY)
    async def test_a_delete_whose_reply_was_lost_can_be_repeated(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        await lose_a_reply_and_repeat(rig, group, deleting(group, [named]))
        await assert_ended(rig, group, before, [named])

    @_needs(Fault.THROTTLING)
    async def test_throttling_is_reported_as_such(self, rig: Rig) -> None:
        for error in await fail_every_call(rig, Fault.THROTTLING):
            assert isinstance(error, Throttled)
            assert error.retry_after > 0

    @_needs(Fault.OUTAGE)
    async def test_an_outage_is_neither_an_empty_answer_nor_a_refusal(self, rig: Rig) -> None:
        for error in await fail_every_call(rig, Fault.OUTAGE):
            assert not isinstance(error, Refused)

    # Losing the lead

    async def test_a_process_that_does_not_lead_reads_and_never_writes(self, rig: Rig) -> None:
        group, before, named = await group_with_a_victim(rig)
        async with rig.connect(leading_for(0)) as provider:
            assert group in await provider.discover()
            assert (await provider.describe(group)).target_size == 3
            for call in (growing(group, 3, 1), deleting(group, [named])):
                with pytest.raises(Deposed):
                    await call(provider)
        assert await settled(rig, group) == before

    @_needs(Fault.UNFILLED)
    async def test_a_process_that_does_not_lead_cancels_nothing(self, rig: Rig) -> None:
        group = await rig.make_group(1)
        async with during(rig, Fault.UNFILLED, group):
            await is_cut_short(rig, cancelling(group, 2), writes=0)
            assert (await settled(rig, group)).target_size == 3

    async def test_the_next_leader_finishes_a_grow_cut_short_at_any_write(self, rig: Rig) -> None:
        for writes in itertools.count(1):
            group = await rig.make_group(1)
            before, grow = await settled(rig, group), growing(group, 1, 2)
            cut_short = await is_cut_short(rig, grow, writes)
            await rig.settle()
            await run(rig, grow)
            await assert_grew(rig, group, before, 2)
            if not cut_short:
                break

    async def test_the_next_leader_finishes_a_delete_cut_short_at_any_write(self, rig: Rig) -> None:
        for writes in itertools.count(1):
            group = await rig.make_group(4)
            before = await settled(rig, group)
            named = sorted(before.running)[1:3]
            cut_short = await is_cut_short(rig, deleting(group, named), writes)
            assert (await settled(rig, group)).running >= before.running - set(named)
            await run(rig, deleting(group, named))
            await assert_ended(rig, group, before, named)
            if not cut_short:
                break

    @_needs(Fault.UNFILLED)
    async def test_a_group_still_grows_after_a_cancel_cut_short_at_any_write(self, rig: Rig) -> None:
        for writes in itertools.count(1):
            group = await rig.make_group(1)
            before = await settled(rig, group)
            async with during(rig, Fault.UNFILLED, group):
                cut_short = await is_cut_short(rig, cancelling(group, 2), writes)
                await run(rig, cancelling(group, 2))
            size = 1 if self.withdraws else 3
            await run(rig, growing(group, size, 1))
            await assert_grew(rig, group, before, size)
            if not cut_short:
                break
