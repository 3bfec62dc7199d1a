"""Growth by the nodes role, under its least RBAC, with the real scheduler and the simulated cloud."""

import os
import signal
import time
from pathlib import Path

from tests.harness.clusterapi import least_kubeconfig
from tests.harness.clusters import ZONE, anti_affinity, spread
from tests.harness.pools import nodes_role
from tests.harness.services import condition, event_messages, eventually, kubectl, more_passes
from trimtab.providers import NodeTemplate, Taint
from trimtab.sandbox.machines_clusterapi import ClusterApi
from trimtab.sandbox.manifests import manifest
from trimtab_core.clock import Clock
from trimtab_core.tasks import background
from trimtab_core.times import format_micro_time


async def test_pods_bring_nodes_with_prometheus_down_and_empty_nodes_leave(sandbox, admin, namespace, pool):
    group = await pool.add("a", {"boot_seconds": 2}, minSize=1, maxSize=3)
    nowhere = f"http://127.0.0.1:{sandbox.processes.free_port()}"
    async with nodes_role(sandbox, flags={"prometheus-url": nowhere}) as service:
        await pool.run(4)
        await pool.run(1, "giant", cpu="64")
        await pool.wait_ready(4)
        await more_passes(service)
        assert group.bought == 2
        await eventually(
            lambda: event_messages(admin, namespace, "NotTriggerScaleUp"),
            lambda found: f"{namespace}-a: a new node has too little cpu" in "".join(found),
        )

        pid = service.process.handle.pid
        (planner,) = (
            int(c)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for c in (task / "children").read_text().split()
        )
        os.kill(planner, signal.SIGKILL)
        await pool.run(10)
        await pool.wait_ready(6)
        await eventually(lambda: pool.status("a"), lambda status: status["state"] == "AtMaximum")
        _, table, _ = await kubectl(sandbox, "get", "nodegroups", "--no-headers")
        assert " ".join(table.split()[1:11]) == "sandbox Active 1 3 3 3 0 AtMaximum at maxSize"

        await pool.run(0)
        await eventually(pool.nodes, lambda nodes: len(nodes) == 1)
        await more_passes(service)
        assert (group.bought, len(group.machines)) == (3, 1)


async def test_a_leader_killed_while_nodes_boot_is_not_followed_by_a_second_purchase(sandbox, pool):
    group = await pool.add("a", {"boot_seconds": 3600})
    await pool.run(3)
    async with nodes_role(sandbox) as leader:
        await eventually(lambda: group.bought, 2)
        await leader.process.stop(signal.SIGKILL)
    async with nodes_role(sandbox) as successor:
        await more_passes(successor)
        group.boot_seconds = 0
        await pool.wait_ready(3)
    assert group.bought == 2


async def test_each_kind_of_failure_backs_its_group_off_and_the_next_is_tried(sandbox, pool):
    await pool.add("quota", {"refusal": "over quota"}, priority=9)
    broken = await pool.add("broken", {"failure": "no such image"}, priority=8)
    sold_out = await pool.add("sold-out", {"unfilled": "no capacity in this zone"}, priority=7)
    mute = await pool.add("mute", {"joins": False}, priority=6)
    await pool.add("unknown", priority=5, id="nowhere")
    watcher = await pool.add("watcher", priority=4, mode="Observe", minSize=2)
    fallback = await pool.add("fallback")
    await pool.add("twin", id=pool.name("fallback"))
    await pool.run(2)
    async with nodes_role(sandbox, provisionTime="6s"):
        await pool.wait_ready(2)
        await eventually(lambda: [each.state().target_size for each in (broken, sold_out, mute)], [0, 0, 0])

    expected = {
        "quota": ("BackedOff", "over quota"),
        "broken": ("BackedOff", "no such image"),
        "sold-out": ("BackedOff", "no capacity in this zone"),
        "mute": ("BackedOff", "did not join within 6s"),
        "unknown": ("ProviderFailed", "no group 'nowhere'"),
        "watcher": ("Observing", "would add 2 to reach minSize"),
        "twin": ("ConflictingNodeGroup", pool.name("fallback")),
    }
    for suffix, (state, words) in expected.items():
        status = await pool.status(suffix)
        assert (suffix, status["state"], words in status["summary"]) == (suffix, state, True)
    assert (watcher.bought, fallback.bought) == (0, 1)


async def test_spot_is_reclaimed_on_demand_takes_over_and_spot_returns(sandbox, pool):
    spot = await pool.add("spot", priority=1, pricePerHour=0.3, capacityType="Spot")
    on_demand = await pool.add("on-demand", pricePerHour=1, consolidation={})
    await pool.run(2)
    async with nodes_role(sandbox, backOff="3s"):
        assert await pool.wait_ready(2) == [pool.name("spot-1")] * 2
        spot.unfilled = "no spot capacity"
        spot.reclaim(pool.name("spot-1"))
        await eventually(pool.ready, [pool.name("on-demand-1")] * 2)

        spot.unfilled = ""
        await eventually(lambda: on_demand.ended, [pool.name("on-demand-1")])
        assert all(node.startswith(pool.name("spot")) for node in await pool.wait_ready(2))
    assert on_demand.bought == 1


async def test_constrained_pods_get_nodes_in_the_right_zones_from_zero(sandbox, pool):
    groups = [await pool.add(zone) for zone in "xyz"]
    for zone, group in zip("xyz", groups, strict=True):
        group.template.labels[ZONE] = zone
    await pool.run(3, cpu="1", **spread("web", minDomains=3))
    await pool.run(2, "db", cpu="1", **anti_affinity("db"))
    await eventually(lambda: sum(pod.is_unschedulable for pod in sandbox.pods.lookup(pool.namespace)), 5)
    async with nodes_role(sandbox):
        await pool.wait_ready(3)
        await pool.wait_ready(2, "db")
    assert [group.bought for group in groups] == [1, 1, 1]


async def test_a_discovered_group_observes_and_acts_only_once_cluster_autoscaler_has_gone(
    sandbox, admin, namespace, pool
):
    def lease(age):
        spec = {"renewTime": format_micro_time(time.time() - age)}
        return manifest("coordination.k8s.io/v1", "Lease", namespace, "cluster-autoscaler", spec=spec)

    found, other = (pool.machines(suffix, discoverable=True, max_size=4) for suffix in ("found", "other"))
    listing = manifest(
        "v1",
        "ConfigMap",
        namespace,
        "cluster-autoscaler-status",
        data={"status": f"nodeGroups:\n- name: {pool.name('found')}\n- name: {pool.name('other')}\n"},
    )
    listing["metadata"]["annotations"] = {
        "cluster-autoscaler.kubernetes.io/last-updated": "2020-01-02 03:04:05.678 +0000 UTC"
    }
    priorities = {"priorities": "10:\n  - .*-other\n1:\n  - .*\n"}
    await admin.apply(
        lease(0),
        listing,
        manifest("v1", "ConfigMap", namespace, "cluster-autoscaler-priority-expander", data=priorities),
    )
    await pool.run(2)
    async with nodes_role(sandbox, clusterAutoscalerNamespace=namespace) as service:
        await eventually(
            lambda: pool.status("other"), lambda status: "would add 1" in status.get("summary", "")
        )
        assert (await admin.get("nodegroups", "", pool.name("found")))["spec"]["mode"] == "Observe"
        for suffix in ("found", "other"):
            await pool.change(suffix, mode="Active")
        status = await eventually(
            lambda: pool.status("other"), lambda status: status["observedGeneration"] == 2
        )
        await more_passes(service)
        assert (status["state"], condition(status, "Ready")["reason"]) == (
            "StandingBack",
            "AnotherAutoscaler",
        )
        assert (found.bought, other.bought) == (0, 0)

        await admin.apply(lease(3600))
        await pool.wait_ready(2)
        assert (found.bought, other.bought) == (0, 1)

        gone = pool.machines("gone", discoverable=True)
        await eventually(
            lambda: admin.items("nodegroups", selector="trimtab.dev/discovered"),
            lambda found: len(found) == 3,
        )
        gone.discoverable = other.discoverable = False
        await eventually(
            lambda: admin.items("nodegroups", selector="trimtab.dev/discovered"),
            lambda found: len(found) == 2,
        )


async def test_the_whole_loop_runs_on_cluster_api(sandbox, admin, namespace, pool):
    simulation = ClusterApi(admin, sandbox.kubelet, Clock(), namespace)
    await simulation.install()
    template = NodeTemplate(
        {"cpu": "4", "memory": "16Gi"}, {"pool": namespace}, [Taint("pool", "NoSchedule")]
    )
    await simulation.add_group(pool.name("workers"), template, bounds=(0, 5), boot_seconds=0.5)
    settings = {"namespace": namespace, "kubeconfig": str(await least_kubeconfig(sandbox, namespace))}
    await pool.run(3)
    try:
        async with background(simulation.run()), nodes_role(sandbox, providers={"clusterapi": settings}):
            await eventually(lambda: pool.status("workers"), lambda status: status.get("desiredSize") == 2)
            await pool.change("workers", mode="Active")
            await pool.wait_ready(3)
            await pool.run(1)
            await eventually(lambda: simulation.items("Machine"), lambda machines: len(machines) == 1)
            assert [node["metadata"]["name"] for node in await pool.nodes()] == pool.ready()
    finally:
        await admin.delete("nodegroups", "", pool.name("workers"))
        await simulation.clear()
