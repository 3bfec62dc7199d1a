"""Drains by the nodes role, through the real eviction API and disruption controller."""

import signal

from tests.harness.pools import nodes_role
from tests.harness.services import event_messages, eventually, more_passes, replicas, run
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import application, knobs, manifest, workload


def disruption_budget(namespace, name="web", **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    return manifest("policy/v1", "PodDisruptionBudget", namespace, name, spec=spec)


async def one_on_each(pool, count, **spec):
    """A group held at `count` nodes, with one small pod on each."""
    group = await pool.add("a", minSize=count, **spec)
    await eventually(pool.nodes, lambda nodes: len(nodes) == count)
    await pool.admin.apply(application(pool.namespace, "web", {"load": 0}))
    await pool.run(count, cpu="500m")
    assert len(set(await pool.wait_ready(count))) == count
    return group


async def start_slowly(pool, seconds):
    await pool.admin.patch("services", pool.namespace, "web", knobs({"startup-seconds": seconds}))


async def test_parallel_drains_keep_a_percentage_budget_and_a_new_leader_finishes_them(
    sandbox, admin, namespace, pool
):
    async with nodes_role(sandbox) as leader:
        group = await one_on_each(pool, 5)
        await admin.apply(disruption_budget(namespace, maxUnavailable="40%"))
        await start_slowly(pool, 3600)
        ready = pool.watch_ready()
        await pool.change("a", minSize=1)
        await eventually(lambda: len(pool.ready()), 3)
        await leader.process.stop(signal.SIGKILL)
    async with nodes_role(sandbox) as successor:
        await eventually(lambda: len(group.ended), 2)
        await more_passes(successor)
        assert any(
            "has no eviction to spare" in each["message"] for each in (await pool.verdicts("a")).values()
        )
        await start_slowly(pool, 0)
        await eventually(lambda: (len(group.machines), len(pool.ready())), (1, 5))
    assert (min(ready), group.bought) == (3, 5)


async def test_a_single_replica_never_has_no_ready_pod(sandbox, admin, namespace, pool):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
        "surgeOnDrain": True,
        "metrics": [
            {
                "type": "Prometheus",
                "prometheus": {"query": "vector(1)", "target": {"type": "AverageValue", "averageValue": "1"}},
            }
        ],
    }
    async with nodes_role(sandbox, ["replicas", "nodes"]):
        group = await one_on_each(pool, 1)
        await admin.apply(
            manifest("trimtab.dev/v1alpha1", "Autoscaler", namespace, "web", spec=spec),
            disruption_budget(namespace, minAvailable=1),
        )
        await pool.change("a", minSize=2)
        await eventually(pool.nodes, lambda nodes: len(nodes) == 2)
        await pool.run(1, "anchor", cpu="2", nodeName=pool.name("a-2"))
        await pool.wait_ready(1, "anchor")
        await start_slowly(pool, 2)
        ready = pool.watch_ready()
        await pool.change("a", minSize=1)
        await eventually(lambda: group.ended, [pool.name("a-1")])
        await eventually(lambda: replicas(admin, namespace), 1)
    assert (min(ready), max(ready), group.bought) == (1, 2, 2)


async def test_a_pause_a_cordon_and_a_deleted_group_each_undo_a_drain(sandbox, admin, pool):
    async def command(name):
        flags = "--kubeconfig", sandbox.control_plane.kubeconfig
        assert (await run(*PROGRAM, name, f"nodegroup/{pool.name('a')}", *flags))[0] == 0

    async with nodes_role(sandbox, settleTime="1h") as service:
        group = await one_on_each(pool, 3)
        await pool.change("a", minSize=2)
        await eventually(pool.closed, bool)
        await command("pause")
        await eventually(pool.closed, [])
        await command("resume")

        (node,) = await eventually(pool.closed, lambda closed: len(closed) == 1)
        await admin.patch("nodes", "", node, {"spec": {"unschedulable": True}})
        await eventually(pool.closed, lambda closed: closed and node not in closed)

        await admin.delete("nodegroups", "", pool.name("a"))
        await eventually(pool.closed, [])
        await more_passes(service)
    assert [each["metadata"]["name"] for each in await pool.nodes() if each["spec"].get("unschedulable")] == [
        node
    ]
    assert (group.ended, len(set(pool.ready()))) == ([], 3)


async def test_a_deletion_on_its_way_keeps_the_node_closed_though_its_group_is_deleted(
    sandbox, admin, pool, monkeypatch
):
    async with nodes_role(sandbox) as service:
        group = await pool.add("a", minSize=1)
        await eventually(pool.nodes, bool)
        with monkeypatch.context() as patch:
            on_its_way = []
            patch.setattr(type(group), "delete", lambda _group, machines: on_its_way.extend(machines))
            await pool.change("a", minSize=0)
            await eventually(lambda: on_its_way, bool)
            await admin.delete("nodegroups", "", pool.name("a"))
            await more_passes(service)
            assert await pool.closed() == [pool.name("a-1")]


async def test_no_pod_is_evicted_from_a_node_whose_last_pod_would_be_refused(sandbox, admin, namespace, pool):
    rules = [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
    ]
    check = {
        "expression": f"request.namespace != '{namespace}' || !request.name.startsWith('web')",
        "message": "not the web",
    }
    api = "admissionregistration.k8s.io/v1"
    await admin.apply(
        manifest(
            api,
            "ValidatingAdmissionPolicy",
            "",
            namespace,
            spec={"matchConstraints": {"resourceRules": rules}, "validations": [check]},
        ),
        manifest(
            api,
            "ValidatingAdmissionPolicyBinding",
            "",
            namespace,
            spec={"policyName": namespace, "validationActions": ["Deny"]},
        ),
    )
    async with nodes_role(sandbox):
        group = await one_on_each(pool, 2)
        await pool.run(2, "first", cpu="500m")
        assert len(set(await pool.wait_ready(2, "first"))) == 2
        await pool.change("a", minSize=1)
        await eventually(
            lambda: pool.verdicts("a"),
            lambda found: all("not the web" in v["message"] for v in found.values()),
        )
        await eventually(pool.closed, [])
    assert (group.ended, await event_messages(admin, namespace, "Evicted")) == ([], [])


async def test_pods_with_no_request_move_only_when_prometheus_shows_room(sandbox, admin, namespace, pool):
    template = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {
            "containers": [{"name": "app", "image": "simulated"}],
            "nodeSelector": {"pool": namespace},
            "tolerations": [{"key": "pool", "operator": "Exists"}],
        },
    }
    query = 'sum by (namespace, pod) (container_memory_working_set_bytes{container!=""})'
    async with nodes_role(sandbox, flags={"period": "100ms"}, memoryQuery=query):
        group = await pool.add("a", minSize=2)
        await eventually(pool.nodes, lambda nodes: len(nodes) == 2)
        await admin.apply(
            application(namespace, "web", {"load": 0, "memory": "9Gi"}),
            workload(namespace, "web", 2, template),
        )
        assert len(set(await pool.wait_ready(2))) == 2
        await pool.change("a", minSize=1)
        await eventually(
            lambda: pool.verdicts("a"),
            lambda found: {v["reason"] for v in found.values()} == {"NoRoomElsewhere"},
        )
        await admin.patch("services", namespace, "web", knobs({"memory": "1Gi"}))
        await eventually(lambda: (len(group.ended), len(pool.ready())), (1, 2))
