"""The suite must fail bad providers. Each is the example's, with one mistake planted."""

import importlib.util
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pytest

from trimtab.providers import Fault, ProviderConformance, ProviderError, Refused


def from_example(path):
    spec = importlib.util.spec_from_file_location(
        Path(path).stem, Path(__file__).parents[3] / "examples/provider" / path
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


acme = from_example("trimtab_acme.py")
open_rig = from_example("tests/acme_rig.py").open_rig
sound_request = acme.AcmeProvider._request


async def delete_by_lowering_the_size(self, group, instances):
    await self._write(group, "resize", size=(await self._pool(group))["size"] - len(instances))


async def delete_minding_case(self, group, instances):
    await self._write(group, "delete", servers=instances)


async def grow_with_a_new_token(self, group, *, from_size, count, token):
    await self._write(group, "grow", count=count, token=str(uuid4()))


async def grow_from_the_callers_size(self, group, *, from_size, count, token):
    await self._write(group, "resize", size=from_size + count)


async def grow_from_an_unguarded_reading(self, group, *, from_size, count, token):
    size = (await self._pool(group))["size"]
    await self._write(group, "resize", size=max(size, min(size, from_size) + count))


async def grow_hiding_refusals(self, group, *, from_size, count, token):
    with suppress(Refused):
        await self._write(group, "grow", count=count, token=token)


async def pool_with_the_pages_that_came(self, group):
    pool = page = await self._request("GET", f"/pools/{group}")
    with suppress(ProviderError):
        while page["next"]:
            page = await self._request("GET", f"/pools/{group}", params={"page": page["next"]})
            pool["servers"] += page["servers"]
    return pool


async def cancel_blindly(self, group, count):
    await self._write(group, "resize", size=(await self._pool(group))["size"] - count)


async def cancel_after_an_unguarded_reading(self, group, count):
    pool = await self._pool(group)
    await self._write(group, "resize", size=max(pool["size"] - count, len(pool["servers"])))


async def write_without_asking(self, group, action, **body):
    self._session.trace_configs.clear()
    await self._request("POST", f"/pools/{group}/{action}", json=body)


async def request_calling_every_error_final(self, *arguments, **options):
    try:
        return await sound_request(self, *arguments, **options)
    except ProviderError as error:
        raise Refused(str(error)) from None


PLANTED = [
    ("delete", delete_by_lowering_the_size, "delete_ends_exactly_the_named_machines"),
    ("delete", delete_minding_case, "delete_ignores_letter_case"),
    ("grow", grow_with_a_new_token, "a_repeated_grow_adds_nothing"),
    ("grow", grow_with_a_new_token, "a_grow_whose_reply_was_lost_can_be_repeated"),
    ("grow", grow_from_the_callers_size, "grow_from_an_old_size_never_shrinks"),
    ("grow", grow_from_an_unguarded_reading, "a_stale_listing_does_not_turn_a_grow_into_a_shrink"),
    ("grow", grow_hiding_refusals, "a_quota_error_is_reported_and_cleared_up"),
    ("_pool", pool_with_the_pages_that_came, "a_failed_page_gives_no_partial_listing"),
    ("cancel", cancel_blindly, "cancel_spares_machines_that_landed_since_describe"),
    ("cancel", cancel_after_an_unguarded_reading, "cancel_spares_machines_that_land_in_the_middle_of_it"),
    ("cancel", cancel_after_an_unguarded_reading, "a_stale_listing_does_not_make_cancel_end_a_machine"),
    ("_write", write_without_asking, "a_process_that_does_not_lead_reads_and_never_writes"),
    ("_request", request_calling_every_error_final, "a_delete_whose_reply_was_lost_can_be_repeated"),
    ("_request", request_calling_every_error_final, "throttling_is_reported_as_such"),
    ("_request", request_calling_every_error_final, "an_outage_is_neither_an_empty_answer_nor_a_refusal"),
]


@pytest.mark.parametrize(("method", "mistake", "case"), PLANTED)
async def test_a_planted_mistake_fails_its_case(method, mistake, case, monkeypatch):
    run_case = getattr(ProviderConformance(), f"test_{case}")
    async with open_rig(acme.connect) as rig:
        await run_case(rig)
    monkeypatch.setattr(acme.AcmeProvider, method, mistake)
    async with open_rig(acme.connect) as rig:
        with pytest.raises((AssertionError, pytest.fail.Exception)):
            await run_case(rig)


def test_an_impossible_fault_removes_only_its_own_cases():
    class WithoutPages(ProviderConformance):
        impossible = {Fault.BROKEN_PAGE: "a group is one reply"}

    cases = [name for name in dir(WithoutPages) if name.startswith("test_")]
    removed = [name for name in cases if getattr(WithoutPages, name) is None]
    assert removed == ["test_a_failed_page_gives_no_partial_listing"]


def test_only_the_suite_needs_pytest():
    script = """
import sys
sys.modules["pytest"] = None
from trimtab.providers import *
print(Fault.OUTAGE)
from trimtab.providers import ProviderConformance
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout == "outage\n"
    assert "pip install '.[conformance]'" in done.stderr
