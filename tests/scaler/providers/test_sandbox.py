from uuid import uuid4

import pytest
from aiohttp import web

from tests.harness.guarding import ChecksOnceConnected
from trimtab.providers import Fault, Host, InstanceState, NodeTemplate, ProviderConformance, Refused, Truth
from trimtab.sandbox.cloud import Cloud, MachineGroup
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.serving import listen
from trimtab_scaler.providers.sandbox import connect

SHAPE = {"cpu": "1m", "memory": "1Mi"}
KNOBS = {
    Fault.STOCK_OUT: "failure",
    Fault.QUOTA: "refusal",
    Fault.UNFILLED: "unfilled",
    Fault.UPGRADE: "upgrade",
}


class SandboxRig:
    """Its machines join no cluster, so it needs none."""

    def __init__(self):
        self.cloud = Cloud(None, None, Clock())
        self.faults = {}
        self.url = ""

    def connect(self, host):
        return connect({"url": self.url}, host)

    async def make_group(self, size, *, marked=True):
        name = f"group-{len(self.cloud.groups)}"
        self.cloud.groups[name] = MachineGroup(
            NodeTemplate(SHAPE), 0, discoverable=marked, joins=False, owed=size
        )
        await self.settle()
        return name

    async def settle(self):
        await self.cloud.step()

    async def truth(self, group):
        group = self.cloud.groups[group]
        return Truth(group.target_size, {m.id for m in group.machines if m.state is InstanceState.RUNNING})

    async def begin(self, fault, group):
        self.faults[fault] = group
        if fault in KNOBS:
            setattr(self.cloud.groups[group], KNOBS[fault], fault.value)
        if fault is Fault.UNFILLED:
            self.cloud.groups[group].grow(2, str(uuid4()))

    async def end(self, fault, group):
        self.faults.pop(fault, None)
        if fault in KNOBS:
            setattr(self.cloud.groups[group], KNOBS[fault], "")

    async def handle(self, request):
        writes = request.path not in ("/discover", "/describe")
        for fault, status in ((Fault.THROTTLING, 429), (Fault.OUTAGE, 503)):
            if fault in self.faults:
                return web.Response(status=status, text=fault.value)
        if writes and (group := self.faults.pop(Fault.LATE_LAUNCH, None)):
            await self.end(Fault.UNFILLED, group)
            await self.settle()
        response = await self.cloud.handle(request)
        return web.Response(status=502) if writes and self.faults.pop(Fault.LOST_REPLY, None) else response


@pytest.fixture
async def rig():
    rig = SandboxRig()
    async with listen(rig.handle, "127.0.0.1", 0) as port:
        rig.url = f"http://127.0.0.1:{port}"
        yield rig


class TestSandbox(ProviderConformance, ChecksOnceConnected):
    impossible = {
        Fault.BROKEN_PAGE: "a group is one reply",
        Fault.STALE_LISTING: "every reply comes from the one copy",
    }


async def test_a_group_does_not_outgrow_its_maximum(rig):
    name = await rig.make_group(1)
    rig.cloud.groups[name].max_size = 2
    async with rig.connect(Host()) as provider:
        with pytest.raises(Refused, match="at most 2"):
            await provider.grow(name, from_size=1, count=2, token="a")
        assert (await provider.describe(name)).max_size == 2
    assert len(rig.cloud.groups[name].grown_at) == 1


async def test_a_reclaimed_machine_is_replaced_once_there_is_stock(rig):
    name = await rig.make_group(2)
    group = rig.cloud.groups[name]
    group.unfilled = "no spot capacity"
    group.reclaim(f"{name}-1")
    await rig.settle()
    state = group.state()
    assert (state.target_size, len(state.instances), state.failure.message) == (2, 1, "no spot capacity")
    group.unfilled = ""
    await rig.settle()
    assert [machine.name for machine in group.machines] == [f"{name}-2", f"{name}-3"]
    assert group.ended == []


async def test_nodes_spread_over_zones_and_go_with_their_machines(sandbox, admin, namespace):
    template = NodeTemplate(SHAPE, {"pool": "zoned"}, zones=("a", "b"))
    group = sandbox.cloud.groups["zoned"] = MachineGroup(template, 0, owed=3)

    async def zones_are(expected):
        nodes = await admin.items("nodes", selector="pool=zoned")
        found = {n["metadata"]["name"]: n["metadata"]["labels"]["topology.kubernetes.io/zone"] for n in nodes}
        return found == expected

    await until("three nodes", lambda: zones_are({"zoned-1": "a", "zoned-2": "b", "zoned-3": "a"}))
    spec = {"nodeName": "zoned-2", "containers": [{"name": "app", "image": "app"}]}
    await admin.apply(manifest("v1", "Pod", namespace, "lodger", spec=spec))
    await until("the pod", lambda: sandbox.pods.get(namespace, "lodger"))
    group.reclaim("zoned-2")
    await until("a replacement", lambda: zones_are({"zoned-1": "a", "zoned-3": "a", "zoned-4": "b"}))
    await until("the pod to go", lambda: not sandbox.pods.get(namespace, "lodger"), seconds=30)
    group.delete(machine.id for machine in group.machines)
    await until("no nodes", lambda: zones_are({}))
    assert group.ended == ["zoned-1", "zoned-3", "zoned-4"]
    del sandbox.cloud.groups["zoned"]
