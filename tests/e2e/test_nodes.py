"""The nodes role under its least RBAC, with the real scheduler and the simulated cloud."""

import signal

import pytest

from tests.harness.services import (
    condition,
    event_messages,
    eventually,
    kubectl,
    more_passes,
    running,
    status,
)
from trimtab.providers import NodeTemplate, Taint
from trimtab.sandbox.cloud import MachineGroup
from trimtab.sandbox.manifests import manifest, pod_template, workload


def nodes_role(sandbox):
    nodes = {"providers": {"sandbox": {"url": sandbox.cloud_url}}, "unneededTime": "2s"}
    return running(sandbox, ["nodes"], {"nodes": nodes, "leaderElection": {"leaseDuration": "6s"}})


@pytest.fixture
async def add_group(sandbox, admin, namespace):
    """Groups of 4-CPU machines that only this test's pods select."""
    names = []

    async def add(suffix, boot_seconds=1, refusal="", **spec):
        name = f"{namespace}-{suffix}"
        names.append(name)
        template = NodeTemplate(
            {"cpu": "4", "memory": "16Gi"}, {"pool": namespace}, [Taint("pool", "NoSchedule")]
        )
        sandbox.cloud.groups[name] = MachineGroup(template, boot_seconds, refusal)
        await admin.apply(
            manifest(
                "trimtab.dev/v1alpha1",
                "NodeGroup",
                "",
                name,
                spec={"provider": "sandbox", "maxSize": 5, **spec},
            )
        )
        return sandbox.cloud.groups[name]

    yield add
    for name in names:
        await admin.delete("nodegroups", "", name)


@pytest.fixture
def run_pods(admin, namespace):
    def apply(count, name="web", cpu="2"):
        template = pod_template(
            name, cpu, nodeSelector={"pool": namespace}, tolerations=[{"key": "pool", "operator": "Exists"}]
        )
        return admin.apply(workload(namespace, name, count, template))

    return apply


@pytest.fixture
def ready_pods(sandbox, namespace):
    return lambda: sum(pod.is_ready for pod in sandbox.pods.lookup(namespace))


async def test_pods_bring_nodes_and_empty_nodes_leave(
    sandbox, admin, namespace, add_group, run_pods, ready_pods
):
    group = await add_group("a", boot_seconds=3, minSize=1, maxSize=3)
    async with nodes_role(sandbox) as service:
        await run_pods(4)
        await run_pods(1, "giant", cpu="64")
        await eventually(ready_pods, 4)
        await more_passes(service)
        assert group.bought == 2
        await eventually(
            lambda: event_messages(admin, namespace, "NotTriggerScaleUp"),
            lambda found: f"{namespace}-a: has too little cpu" in "".join(found),
        )

        await run_pods(10)
        await eventually(ready_pods, 6)
        _, table, _ = await kubectl(sandbox, "get", "nodegroups", "--no-headers")
        assert table.split()[:6] == [f"{namespace}-a", "sandbox", "Active", "1", "3", "3"]

        await run_pods(0)
        await eventually(
            lambda: admin.items("nodes", selector=f"pool={namespace}"), lambda nodes: len(nodes) == 1
        )
        await more_passes(service)
        assert (group.bought, len(group.machines)) == (3, 1)


async def test_a_leader_killed_while_nodes_boot_is_not_followed_by_a_second_purchase(
    sandbox, add_group, run_pods, ready_pods
):
    group = await add_group("a", boot_seconds=3600)
    await run_pods(3)
    async with nodes_role(sandbox) as leader:
        await eventually(lambda: group.bought, 2)
        await leader.process.stop(signal.SIGKILL)
    async with nodes_role(sandbox) as successor:
        await more_passes(successor)
        group.boot_seconds = 0
        await eventually(ready_pods, 3)
    assert group.bought == 2


async def test_a_refusal_backs_off_and_faults_stay_in_their_groups(
    sandbox, admin, namespace, add_group, run_pods, ready_pods
):
    await add_group("sold-out", priority=10, refusal="no capacity in this zone")
    await add_group("unknown", priority=9, id="nowhere")
    watcher = await add_group("watcher", priority=8, mode="Observe", minSize=2)
    fallback = await add_group("fallback")
    await run_pods(2)
    async with nodes_role(sandbox):
        await eventually(ready_pods, 2)

    def status_of(suffix):
        return status(admin, "", f"{namespace}-{suffix}", "nodegroups")

    assert "no capacity in this zone" in condition(await status_of("sold-out"), "AbleToGrow")["message"]
    assert "no group 'nowhere'" in condition(await status_of("unknown"), "Ready")["message"]
    assert ((await status_of("watcher"))["desiredSize"], watcher.bought, fallback.bought) == (2, 0, 1)
