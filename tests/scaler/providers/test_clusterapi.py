"""The provider at v1beta2, on the real API server and with the documented permissions."""

from pathlib import Path

import pytest
from aiohttp import web

from tests.harness.clusterapi import TEMPLATE, open_rig
from trimtab.providers import (
    Fault,
    Host,
    InstanceState,
    NodeTemplate,
    ProviderConformance,
    ProviderError,
    Refused,
    Throttled,
    Truth,
)
from trimtab.sandbox.machines_clusterapi import INFRASTRUCTURE, ClusterApi
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.documents import DocumentError
from trimtab_core.tasks import background
from trimtab_scaler.providers.clusterapi import connect
from trimtab_scaler.providers.clusterapi.objects import DELETE_MARK

CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"


@pytest.fixture(scope="module")
async def standing_rig(sandbox, tmp_path_factory):
    async with open_rig(sandbox, "v1beta2", "MachineDeployment", tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture
async def rig(standing_rig):
    yield standing_rig
    await standing_rig.reset()


@pytest.fixture
async def provider(rig):
    async with rig.connect(Host()) as provider:
        yield provider


async def marks(rig, group):
    return [m for m in await rig.machines(group) if DELETE_MARK in m["metadata"].get("annotations", {})]


class TestMachineDeployment(ProviderConformance):
    impossible = {Fault.STALE_LISTING: "a read that names no resourceVersion is consistent"}
    withdraws = False


async def test_discovery_keeps_to_its_filters(rig, provider):
    pool = await rig.make_group(0, kind="MachinePool")
    deployment = await rig.make_group(0)
    await rig.make_group(0, bounds=(0, 0))
    assert set(await provider.discover()) == {pool, deployment}
    foreign = await rig.make_group(0, cluster="other")
    with pytest.raises(ProviderError, match=r"several Clusters.*clusterName"):
        await provider.discover()
    async with rig.connect(Host(), clusterName="sandbox", labels="!cluster.x-k8s.io/pool-name") as narrowed:
        assert await narrowed.discover() == [deployment]
        with pytest.raises(Refused, match="belongs to the Cluster 'other'"):
            await narrowed.describe(foreign)


async def test_a_wrong_id_says_what_to_write(rig, provider):
    group, namespace = await rig.make_group(0), rig.simulation.namespace
    for wrong, message in {
        "group-0": "KIND/NAMESPACE/NAME",
        f"Machine/{namespace}/x": "KIND/NAMESPACE/NAME",
        f"MachineSet/{namespace}/..": "KIND/NAMESPACE/NAME",
        "MachineSet/elsewhere/x": "outside the provider's namespace",
        f"MachineSet/{namespace}/group-0-r1": f"Name {group}",
        f"{group}?watch=1": "not found",
    }.items():
        with pytest.raises(ProviderError, match=message):
            await provider.describe(wrong)


async def test_bounds_options_and_the_infrastructure_template_are_read(rig, provider):
    group = await rig.make_group(0, bounds=(1, 2))
    option = "cluster.x-k8s.io/autoscaling-options-scaledownunneededtime"
    await rig.patch(group, {"metadata": {"annotations": {option: "5m", f"{CAPACITY}cpu": None}}})
    await rig.simulation.patch(INFRASTRUCTURE, "group-0", {"status": {"capacity": {"cpu": "8"}}}, "status")
    state = await provider.describe(group)
    assert (state.min_size, state.max_size, state.options) == (1, 2, {"scaledownunneededtime": "5m"})
    assert state.template.allocatable == {"cpu": "8", "memory": "1Mi"}
    with pytest.raises(Refused, match="at most 2"):
        await provider.grow(group, from_size=0, count=3, token="t")
    await rig.simulation.delete(INFRASTRUCTURE, "group-0")
    assert (await provider.describe(group)).template.allocatable == {"memory": "1Mi"}


async def test_a_blocked_machine_set_is_a_failed_launch(rig, provider):
    group = await rig.make_group(0)
    await rig.begin(Fault.UNFILLED, group)
    await rig.settle()
    assert "the control plane is upgrading" in (await provider.describe(group)).failure.message


async def test_a_pending_machine_is_deleted_by_name_unless_it_has_landed(rig, provider):
    group = await rig.make_group(0)
    behaviour = rig.simulation.groups["group-0"]
    behaviour.boot_seconds = 3600
    await provider.grow(group, from_size=0, count=2, token="t")
    await rig.settle()
    first, second = (await provider.describe(group)).instances
    assert first.state is second.state is InstanceState.STARTING
    await provider.delete(group, [second.id])
    await rig.settle()
    behaviour.boot_seconds = 0
    await rig.settle()
    await provider.delete(group, [first.id])
    await rig.settle()
    assert await rig.truth(group) == Truth(1, {first.id.replace("clusterapi:", "sandbox:")})


async def test_a_count_that_changes_under_a_write_is_not_overwritten(rig, provider):
    group = await rig.make_group(2)
    kept, named = sorted((await rig.truth(group)).running)

    async def someone_else_grows_it(request):
        if request.path.endswith("/scale"):
            rig.intercept = None
            await rig.patch(group, {"spec": {"replicas": 4}})
            await rig.settle()

    rig.intercept = someone_else_grows_it
    await provider.delete(group, [named])
    await rig.settle()
    after = await rig.truth(group)
    assert (after.target_size, kept in after.running, named in after.running) == (3, True, False)


async def test_a_denied_scale_is_a_refusal_that_leaves_no_mark(rig, provider):
    group = await rig.make_group(2)

    async def deny(request):
        return (
            web.Response(status=403, text="denied by a webhook") if request.path.endswith("/scale") else None
        )

    rig.intercept = deny
    with pytest.raises(Refused, match="denied by a webhook"):
        await provider.delete(group, [max((await rig.truth(group)).running)])
    assert await marks(rig, group) == []


async def test_a_grow_waits_for_a_deletion_rather_than_undo_it(rig, provider):
    group = await rig.make_group(1)
    await provider.delete(group, list((await rig.truth(group)).running))
    with pytest.raises(Throttled):
        await provider.grow(group, from_size=0, count=1, token="t")


async def test_a_group_grows_in_a_rollout_and_shrinks_after_it(rig, provider):
    group = await rig.make_group(1)
    await rig.begin(Fault.UPGRADE, group)
    assert [instance.outdated for instance in (await provider.describe(group)).instances] == [True]
    await provider.grow(group, from_size=1, count=1, token="t")
    rig.simulation.groups["group-0"].holds_rollout = False
    await rig.settle()
    state = await provider.describe(group)
    assert (state.upgrade, [instance.outdated for instance in state.instances]) == ("", [False, False])


async def test_a_pool_shrinks_only_where_marks_are_honoured(rig, provider):
    group = await rig.make_group(1, kind="MachinePool")
    async with rig.connect(Host(), shrinkablePools=[]) as wary:
        await wary.grow(group, from_size=1, count=2, token="t")
        await rig.settle()
        first, named, last = sorted((await rig.truth(group)).running)
        assert "shrinkablePools" in (await wary.describe(group)).upgrade
        with pytest.raises(Refused, match="shrinkablePools"):
            await wary.delete(group, [named])
    await provider.delete(group, [named])
    await rig.settle()
    assert await rig.truth(group) == Truth(2, {first, last})


async def test_machines_become_nodes_in_the_hosts_own_cluster(sandbox, standing_rig, admin, namespace):
    simulation = ClusterApi(admin, sandbox.kubelet, Clock(), namespace)
    template = NodeTemplate(TEMPLATE.allocatable, {"pool": namespace})
    group = await simulation.add_group("joining", template, boot_seconds=0)

    async def has_no_machines():
        return not await simulation.items("Machine")

    async with connect({}, Host(kubeconfig=sandbox.control_plane.kubeconfig)) as provider:
        async with background(simulation.run()):
            await provider.grow(group, from_size=0, count=1, token="t")
            (node,) = await until("a node", lambda: admin.items("nodes", selector=f"pool={namespace}"))
            await provider.delete(group, [node["spec"]["providerID"]])
            await until("the Machine to go", has_no_machines)
        assert await admin.items("nodes", selector=f"pool={namespace}") == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "a b"}, "labels: cannot read the selector"),
        ({"clustername": "a"}, "Did you mean 'clusterName'"),
    ],
)
async def test_bad_settings_are_explained(settings, message):
    with pytest.raises(DocumentError, match=message):
        await connect(settings, Host(kubeconfig=Path("absent"))).__aenter__()
