import asyncio

import pytest

from tests.harness.services import eventually, replicas
from trimtab.sandbox.manifests import manifest, workload
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient, KubeError, Request, Unanswered
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.lease import Lease
from trimtab_core.kube.objects import MetadataOnly
from trimtab_core.kube.scale import Scales
from trimtab_core.kube.writer import NotLeading, Observing, Writer
from trimtab_core.mode import Mode
from trimtab_core.tasks import background


async def lead():
    await asyncio.Future()


@pytest.fixture(autouse=True)
async def free_lease(admin, namespace):
    await admin.apply(manifest("coordination.k8s.io/v1", "Lease", namespace, "lease"))


async def test_one_leads_and_a_clean_stop_hands_over_without_waiting_for_expiry(admin, namespace):
    first = Lease(admin.kube, namespace, "lease", identity="first", seconds=3600, clock=Clock())
    second = Lease(admin.kube, namespace, "lease", identity="second", seconds=15, clock=Clock())
    leading = asyncio.create_task(first.run(lead))
    await eventually(first.is_held, True)
    async with background(second.run(lead)):
        await admin.get("leases", namespace, "lease")
        assert not second.is_held()
        leading.cancel()
        await eventually(second.is_held, True)
        assert not first.is_held()
        spec = (await admin.get("leases", namespace, "lease"))["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("second", 2)


async def test_a_renewal_that_lands_during_a_clean_stop_does_not_keep_the_lease(
    admin, namespace, monkeypatch
):
    send, late = KubeClient.send, []

    async def overtaken_once(kube, request, *more):
        if request.method == "PUT" and not request.body["spec"]["holderIdentity"] and not late:
            late.append({"spec": {"renewTime": "2030-01-01T00:00:00.000000Z"}})
            await admin.patch("leases", namespace, "lease", late[0])
        return await send(kube, request, *more)

    monkeypatch.setattr(KubeClient, "send", overtaken_once)
    lease = Lease(admin.kube, namespace, "lease", identity="me", seconds=3600, clock=Clock())
    async with background(lease.run(lead)):
        await eventually(lease.is_held, True)
    assert late
    assert not (await admin.get("leases", namespace, "lease"))["spec"].get("holderIdentity")


async def test_a_frozen_leader_writes_nothing_after_its_deadline(admin, namespace, clock):
    lease = Lease(admin.kube, namespace, "lease", identity="me", seconds=15, clock=clock)
    writer = Writer(admin.kube, lease.is_held)
    async with background(lease.run(lead)):
        await eventually(lease.is_held, True)
        await writer.report(Request("GET", "/version"))
        clock.time += 10  # no timer fires, as when the process is stopped
        with pytest.raises(NotLeading):
            await writer.report(Request("GET", "/version"))


async def test_a_leader_stops_when_another_takes_the_lease(admin, namespace):
    lease = Lease(admin.kube, namespace, "lease", identity="me", seconds=6, clock=Clock())
    async with background(lease.run(lead)):
        await eventually(lease.is_held, True)
        await admin.patch(
            "leases", namespace, "lease", {"spec": {"holderIdentity": "other", "leaseDurationSeconds": 600}}
        )
        await eventually(lease.is_held, False)
    assert (await admin.get("leases", namespace, "lease"))["spec"]["holderIdentity"] == "other"


async def test_one_that_starts_with_no_lease_waits_out_whoever_may_have_led(admin, namespace, clock):
    async def passing(seconds):
        await clock.advance(seconds)
        return lease.is_held()

    lease, started = Lease(admin.kube, namespace, "gone", identity="me", seconds=15, clock=clock), clock.time
    async with background(lease.run(lead)):
        await eventually(lambda: passing(1), True)
    assert clock.time - started >= 15


async def test_one_that_wakes_to_a_deleted_lease_waits_out_whoever_may_have_led(admin, namespace, clock):
    async def passing(seconds):
        await clock.advance(seconds)
        return lease.is_held()

    lease = Lease(admin.kube, namespace, "lease", identity="me", seconds=15, clock=clock)
    async with background(lease.run(lead)):
        await eventually(lease.is_held, True)
        await admin.delete("leases", namespace, "lease")
        woke_at = clock.time = clock.time + 60
        await eventually(lambda: passing(1), True)
    assert clock.time - woke_at >= 15


async def test_a_server_that_often_misses_is_seldom_hung_up_on(admin, namespace, clock, monkeypatch):
    send, calls, hang_ups = KubeClient.send, [], []

    async def every_third_lost(kube, request, *more):
        if request.path.endswith(f"{namespace}/leases/lease"):
            calls.append(request)
            if len(calls) % 3 == 0:
                raise Unanswered(0, "no answer")
        return await send(kube, request, *more)

    async def called():
        await clock.advance(0.5)
        return len(calls) > 12

    monkeypatch.setattr(KubeClient, "send", every_third_lost)
    monkeypatch.setattr(KubeClient, "hang_up", lambda _, before: hang_ups.append(before))
    started = clock.time
    async with background(
        Lease(admin.kube, namespace, "lease", identity="me", seconds=15, clock=clock).run(lead)
    ):
        await eventually(called, True)
    assert 1 <= len(hang_ups) <= 1 + (clock.time - started) // 120


async def test_a_scale_is_written_only_when_active_and_only_over_the_count_that_was_read(admin, namespace):
    await admin.apply(workload(namespace, "web", 1))
    scales = Scales(admin.kube, Discovery(admin.kube, Clock()), LazyCaches(admin.kube, Clock(), MetadataOnly))
    writer = Writer(admin.kube, lambda: True)
    scale = await scales.read(namespace, "apps/v1", "Deployment", "web")
    with pytest.raises(Observing):
        await scales.write(writer, Mode.OBSERVE, scale, 5)
    await admin.patch("deployments", namespace, "web", {"metadata": {"labels": {"unrelated": "change"}}})
    assert (await scales.write(writer, Mode.ACTIVE, scale, 2)).replicas == 2
    with pytest.raises(KubeError) as raised:
        await scales.write(writer, Mode.ACTIVE, scale, 5)
    assert (raised.value.code, await replicas(admin, namespace)) == (409, 2)
