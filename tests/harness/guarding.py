"""A case for the conformance classes of the providers that speak through aiohttp."""

from uuid import uuid4

import aiohttp

from trimtab.providers import Host


class ChecksOnceConnected:
    async def test_the_lead_is_checked_with_the_connection_in_hand(self, rig, monkeypatch):
        group, connect = await rig.make_group(2), aiohttp.BaseConnector.connect
        connections, checks = [], []

        async def recording(*arguments, **options):
            connections.append(await connect(*arguments, **options))
            return connections[-1]

        monkeypatch.setattr(aiohttp.BaseConnector, "connect", recording)
        host = Host(lambda: checks.append(any(not each.closed for each in connections)))
        async with rig.connect(host) as provider:
            await provider.delete(group, [min((await rig.truth(group)).running)])
            assert set(checks) == {True}
            checks.clear()
            await rig.settle()
            await provider.grow(group, from_size=1, count=1, token=str(uuid4()))
            assert set(checks) == {True}
