"""What becomes of requests and watches when the way to the API server is slow, cut or silently dead."""

import asyncio
import time

import pytest

from tests.harness.relay import relayed
from tests.harness.services import eventually
from trimtab.sandbox.manifests import manifest
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.lease import Lease
from trimtab_core.kube.objects import MetadataOnly
from trimtab_core.kube.resources import CONFIG_MAPS
from trimtab_core.kube.writer import NotLeading, Writer
from trimtab_core.tasks import background


@pytest.mark.parametrize("body", [None, {"preconditions": {}}], ids=["no body", "a body"])
async def test_a_lease_that_lapses_while_connecting_stops_the_write(sandbox, admin, namespace, body):
    await admin.apply(manifest("v1", "ConfigMap", namespace, "kept"))
    async with relayed(sandbox, Clock()) as (relay, kube):
        connections = []
        relay.on_connect = lambda: connections.append(1)
        with pytest.raises(NotLeading):
            await Writer(kube, lambda: not connections).report(
                Request("DELETE", CONFIG_MAPS.path(namespace, "kept"), body)
            )
    assert await admin.get("configmaps", namespace, "kept")


async def test_a_write_whose_reply_is_lost_is_not_repeated_into_a_conflict(sandbox, admin, namespace):
    await admin.apply(manifest("v1", "ConfigMap", namespace, "once"))
    path = CONFIG_MAPS.path(namespace, "once")
    async with relayed(sandbox, Clock()) as (relay, kube):
        changed = await kube.get(path, dict) | {"data": {"landed": "yes"}}
        relay.cuts_next_reply = True
        with pytest.raises(KubeError) as raised:
            await kube.send(Request("PUT", path, changed))
    assert raised.value.code == 0
    assert (await admin.get("configmaps", namespace, "once"))["data"] == {"landed": "yes"}


async def test_a_lease_that_hangs_and_recovers_revives_a_silent_watch(sandbox, admin, namespace):
    async with relayed(sandbox, Clock()) as (relay, kube):
        cache = WatchCache(kube, CONFIG_MAPS, MetadataOnly, clock=Clock(), namespace=namespace)
        lease = Lease(kube, namespace, "lease", identity="me", seconds=3, clock=Clock())
        async with background(cache.run(), lease.run(asyncio.Event().wait)):
            await cache.wait_listed()
            await admin.apply(manifest("v1", "ConfigMap", namespace, "before"))
            await eventually(lambda: bool(cache.get(namespace, "before")) and lease.is_held(), True)
            relay.silence()
            await admin.apply(manifest("v1", "ConfigMap", namespace, "after"))
            await eventually(lambda: bool(cache.get(namespace, "after")), True)


async def test_the_time_is_the_api_servers(sandbox, monkeypatch):
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 3600)
    clock = Clock()

    async def error():
        await kube.get("/version", dict)
        return abs(clock.now() - true_time())

    async with relayed(sandbox, clock) as (_, kube):
        await eventually(error, lambda seconds: seconds < 2)


class Restarting:
    """Fails each call with the next code. A real restart would cost the other tests their sandbox."""

    def __init__(self, kube, clock):
        self.codes, self.times = [], []
        self._kube, self._clock = kube, clock
        self.stopped = asyncio.Event()

    async def send(self, request):
        if self.stopped.is_set():
            self.times.append(self._clock.time)
            await asyncio.Future()
        return await self._kube.send(request)

    def stream(self, _request):
        self.stopped.set()
        self.times.append(self._clock.time)
        raise KubeError(self.codes.pop(0), "restarting")


async def test_a_watch_is_back_soon_after_a_long_outage_that_ends_in_403s_and_a_410(admin, namespace, clock):
    server = Restarting(admin.kube, clock)
    server.codes = [0] * 20 + [403] * 8 + [410]
    cache = WatchCache(server, CONFIG_MAPS, MetadataOnly, clock=clock, namespace=namespace)
    async with background(cache.run()):
        await server.stopped.wait()
        await clock.advance(29 * 2)
    *_, expired_at, listed_at = server.times
    assert (server.codes, listed_at) == ([], expired_at)
