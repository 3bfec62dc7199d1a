"""`trimtab release` against a running leader, a dead one, and one that is in the middle of a write."""

import asyncio
import json
import signal
import time
from dataclasses import replace

import pytest

from tests.harness.pools import nodes_role
from tests.harness.releasing import clear_autoscalers, commands_in, paste, succeed, trimtab
from tests.harness.services import condition, eventually, more_passes, replicas, running, status
from tests.harness.specs import autoscaler, external_metric, hpa, policy, query_metric, scaler_spec
from trimtab.commands.parameters import Kind, Scope, Target
from trimtab.operating import store
from trimtab.operating.pausing import end_pause
from trimtab.operating.releasing.release import release_targets
from trimtab.registration.apis import LABELS, PREVIOUS_SPEC, versions_of
from trimtab.sandbox.manifests import application, knobs, manifest, workload
from trimtab_core.clock import Clock
from trimtab_core.times import format_time
from trimtab_scaler.resources.pause import PAUSED_REPLICAS, RELEASED

RBAC = "rbac.authorization.k8s.io"
IDLE = {"minReplicas": 0, "idleSeconds": 0}


@pytest.fixture
async def whole_cluster(sandbox, admin):
    await clear_autoscalers(admin)
    yield
    await succeed(sandbox, "resume", "--all", "-A")


async def annotations(admin, kind, namespace, name):
    return (await admin.get(kind, namespace, name))["metadata"].get("annotations", {})


async def scale(admin, namespace, name, count):
    await admin.patch("deployments", namespace, name, {"spec": {"replicas": count}}, "scale")


async def taints(pool):
    return {n["metadata"]["name"]: [t["key"] for t in n["spec"]["taints"]] for n in await pool.nodes()}


async def test_a_running_leader_lets_go_and_resumes(sandbox, admin, namespace):
    names = "web", "stopped", "parked"

    async def counts():
        return [await replicas(admin, namespace, name) for name in names]

    def sleeper(name):
        return autoscaler(
            namespace, name, scaler_spec(query_metric("vector(0)", average="1"), target=name, **IDLE)
        )

    await admin.apply(*(workload(namespace, n, int(n != "stopped")) for n in names), *map(sleeper, names))
    await admin.patch(
        "autoscalers", namespace, "parked", {"metadata": {"annotations": {PAUSED_REPLICAS: "0"}}}
    )
    async with running(sandbox, ["replicas"]) as service:
        await eventually(counts, [0, 0, 0])
        planned = await succeed(sandbox, "release", "--all", "-n", namespace, "--dry-run")
        assert "woke Deployment/web, from 0 to 1 (dry run)" in planned
        assert (await counts(), await annotations(admin, "autoscalers", namespace, "web")) == ([0, 0, 0], {})

        code, output, errors = await trimtab(sandbox, "release", "--all", "-n", namespace)
        assert (code, output) == (0, planned.replace(" (dry run)", ""))
        assert output.count("A person set its count to 0") == 2
        assert "Node groups and APIServices were left as they are" in errors

        await admin.apply(sleeper("web"), hpa(namespace, "old", scaler_spec(external_metric("x", value="1"))))
        await more_passes(service, 12)
        assert await counts() == [1, 0, 0]
        seen = await status(admin, namespace)
        assert (seen["state"], condition(seen, "AbleToScale")["status"]) == ("Released", "True")
        listed, explained, again = await asyncio.gather(
            *(
                succeed(sandbox, command, "web", "-n", namespace)
                for command in ("status", "explain", "release")
            )
        )
        assert listed.splitlines()[1].split()[6:8] == ["Released", "released"]
        assert "trimtab leaves the count to others" in explained
        assert "Faults" not in explained
        assert again.splitlines()[1:] == [
            "  already released",
            "  The HorizontalPodAutoscaler old scales Deployment/web now.",
        ]

        await admin.delete("horizontalpodautoscalers", namespace, "old")
        await succeed(sandbox, "resume", "web", "-n", namespace)
        await eventually(counts, [0, 0, 0])


async def test_with_no_leader_it_wakes_once_and_offers_an_hpa(sandbox, admin, namespace):
    metric, behavior = (
        external_metric("it's $(queued)", average="5"),
        {"scaleUp": {"policies": [policy("Pods", 2, 30)]}},
    )
    spec = scaler_spec(metric | {"name": "queue"}, behavior=behavior, **IDLE)
    await admin.apply(workload(namespace, "web", 0), autoscaler(namespace, "web", spec))
    asleep = {"reference": "Deployment/web", "memory": {"asleep": True}}
    await admin.patch("autoscalers", namespace, "web", {"status": asleep}, "status")

    output = await succeed(sandbox, "release", "web", "-n", namespace)
    assert await replicas(admin, namespace) == 1
    assert "Nothing scales Deployment/web now. To make the equivalent HPA, but for minReplicas: 0:" in output
    await paste(sandbox, *commands_in(output))
    made = (await admin.get("horizontalpodautoscalers", namespace, "web"))["spec"]
    assert (made["minReplicas"], made["maxReplicas"], made["metrics"]) == (1, 100, [metric])
    assert made["behavior"]["scaleUp"]["policies"] == behavior["scaleUp"]["policies"]

    await scale(admin, namespace, "web", 0)
    await succeed(sandbox, "release", "web", "-n", namespace)
    assert await replicas(admin, namespace) == 0


async def test_a_sleep_that_the_leader_has_begun_is_waited_for(sandbox, admin, namespace):
    """The test is the leader: it saves its intent, and writes the 0 only after the annotation is there."""
    await admin.apply(workload(namespace, "web", 1), autoscaler(namespace, "web", scaler_spec()))
    change = {"time": format_time(time.time()), "fromReplicas": 1, "toReplicas": 0}
    intent = {"memory": {"asleep": True, "writing": True}, "recentChanges": [change]}
    await admin.patch(
        "autoscalers", namespace, "web", {"status": intent | {"reference": "Deployment/web"}}, "status"
    )

    release = asyncio.create_task(succeed(sandbox, "release", "web", "-n", namespace))
    await eventually(
        lambda: annotations(admin, "autoscalers", namespace, "web"), lambda seen: RELEASED in seen
    )
    await scale(admin, namespace, "web", 0)
    await admin.patch("autoscalers", namespace, "web", {"status": {"memory": {"writing": None}}}, "status")
    assert "woke Deployment/web" in await release
    assert await replicas(admin, namespace) == 1


@pytest.mark.usefixtures("whole_cluster")
async def test_a_drain_with_a_surge_is_undone_with_a_leader_and_without(sandbox, admin, namespace, pool):
    async def draining():
        await eventually(lambda: replicas(admin, namespace), 2)
        assert await pool.closed() == [pool.name("a-1")]

    untainted = {pool.name("a-1"): ["pool"], pool.name("a-2"): ["pool"]}
    spec = scaler_spec(query_metric("vector(1)", average="1"), surgeOnDrain=True)
    async with nodes_role(sandbox, ["replicas", "nodes"], {"period": "200ms"}) as service:
        group = await pool.add("a", minSize=1)
        await admin.apply(application(namespace, "web", {"load": 0}), autoscaler(namespace, "web", spec))
        await pool.run(1, cpu="500m")
        await pool.wait_ready(1)
        await pool.change("a", minSize=2)
        await eventually(pool.nodes, lambda nodes: len(nodes) == 2)
        await pool.run(1, "anchor", cpu="2", nodeName=pool.name("a-2"))
        await pool.wait_ready(1, "anchor")
        # The spare never becomes ready, so the drain stays where it is.
        await admin.patch("services", namespace, "web", knobs({"startup-seconds": 3600}))
        await pool.change("a", minSize=1)
        await draining()

        output = await succeed(sandbox, "release", "--all")
        assert f"withdrew the surge of autoscaler/web in {namespace}" in output
        assert (await taints(pool), await replicas(admin, namespace)) == (untainted, 1)

        pool.machines("later", discoverable=True, max_size=2)
        await eventually(lambda: pool.status("later"), lambda seen: seen.get("state") == "Released")
        await more_passes(service)
        assert (await taints(pool), (await pool.status("a"))["state"]) == (untainted, "Released")

        await succeed(sandbox, "resume", "autoscalers", "nodegroups", "--all", "-A")
        await draining()
        await service.process.stop(signal.SIGKILL)

    output = await succeed(sandbox, "release", "web", f"nodegroup/{pool.name('a')}", "-n", namespace)
    assert f"lifted the taint trimtab.dev/removing from {pool.name('a-1')}" in output
    assert "A drain raised its count from 1 to 2. It stays there" in output
    assert (await taints(pool), await replicas(admin, namespace)) == (untainted, 2)
    assert ((await pool.status("a"))["removals"], group.ended) == ([], [])


async def test_whose_taints_are_lifted(sandbox, admin, pool):
    def removal(node, age):
        when = format_time(time.time() - age)
        return {"node": node, "instance": node, "cause": "Empty", "phase": "Deleting"} | {
            "started": when,
            "progressed": when,
        }

    await pool.add("a")
    ending, spared, stray = names = [pool.name(each) for each in ("ending", "spared", "stray")]
    both = [{"key": "pool", "effect": "NoSchedule"}, {"key": "trimtab.dev/removing", "effect": "NoSchedule"}]
    for name in names:
        node = manifest("v1", "Node", "", name, spec={"taints": both})
        await admin.apply(node | {"metadata": {"name": name, "labels": {"pool": pool.namespace}}})
    removals = [removal(ending, 0), removal(spared, 200)]
    await admin.patch("nodegroups", "", pool.name("a"), {"status": {"removals": removals}}, "status")
    try:
        code, _, errors = await trimtab(sandbox, "release", f"nodegroup/{pool.name('a')}")
        assert (code, await pool.closed()) == (1, [ending, stray])
        assert f"{ending} keeps its taint for now" in errors
        assert [each["node"] for each in (await pool.status("a"))["removals"]] == [ending]

        await admin.delete("nodegroups", "", pool.name("a"))
        await pool.add("b")
        await succeed(sandbox, "release", "nodegroups", "--all")
        assert await taints(pool) == {name: ["pool"] for name in names}
    finally:
        for name in names:
            await admin.delete("nodes", "", name)


@pytest.mark.usefixtures("whole_cluster")
async def test_with_no_service_the_printed_commands_restore_the_api_services(sandbox, admin, namespace):
    def api_service(version, annotations):
        spec = version.spec | {"service": {"namespace": namespace, "name": "trimtab", "port": 443}}
        made = manifest("apiregistration.k8s.io/v1", "APIService", "", version.name, spec=spec)
        made["metadata"] |= {"labels": LABELS | {"team": "shop"}, "annotations": annotations}
        return made

    (taken, added), (garbled,) = versions_of("custom"), versions_of("external")
    former = taken.spec | {"service": {"namespace": namespace, "name": "old", "port": 6443}}
    former |= {"insecureSkipTLSVerify": True, "versionPriority": 7}
    await admin.apply(
        api_service(taken, {PREVIOUS_SPEC: json.dumps(former)}),
        api_service(added, {"meta.helm.sh/release-name": "tt"}),
        api_service(garbled, {PREVIOUS_SPEC: "{"}),
    )
    try:
        code, output, errors = await trimtab(sandbox, "release", "--all")
        assert code == 1
        assert f"apiservice/{garbled.name}: cannot tell how to restore it" in errors
        assert f"It belonged to the Service {namespace}/old, which is gone" in output
        await admin.patch("apiservices", "", taken.name, {"spec": {"caBundle": "bGF0ZQ=="}})
        for command in commands_in(output) * 2:
            await paste(sandbox, command)
        left = {each["metadata"]["name"]: each for each in await admin.items("apiservices", "", "team=shop")}
        assert left.keys() == {taken.name, garbled.name}
        assert (left[taken.name]["spec"], left[taken.name]["metadata"]["labels"]) == (
            former,
            {"team": "shop"},
        )
    finally:
        for version in (taken, added, garbled):
            await admin.delete("apiservices", "", version.name)


@pytest.mark.usefixtures("whole_cluster")
async def test_a_failure_leaves_the_rest_done(sandbox, admin, namespace):
    ours = {"apiGroups": ["trimtab.dev"], "resources": ["autoscalers"]}
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        ours | {"verbs": ["patch"], "resourceNames": ["web"]},
    ]
    role = manifest(f"{RBAC}/v1", "ClusterRole", "", "releaser", rules=rules)
    role["metadata"]["labels"] = LABELS
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "releaser"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "releaser"}],
    }
    await admin.apply(
        role,
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", "", "releaser", **binding),
        *(autoscaler(namespace, name, scaler_spec()) for name in ("barred", "web")),
    )
    try:
        kubeconfig = sandbox.control_plane.certificate_kubeconfig("releaser")
        code, output, errors = await trimtab(sandbox, "release", "--all", "-ojson", kubeconfig=kubeconfig)
    finally:
        for kind in ("clusterroles", "clusterrolebindings"):
            await admin.delete(kind, "", "releaser")
    items = {item["name"]: item for item in json.loads(output)["items"]}
    assert code == 1
    assert "the release is incomplete" in errors
    assert "you may not patch Autoscalers" in items["barred"]["errors"][0]
    assert "you may not patch ClusterRoles" in items["releaser"]["errors"][0]
    assert (items["web"]["done"], items["web"]["errors"]) == (["released"], [])
    assert RELEASED in await annotations(admin, "autoscalers", namespace, "web")


async def test_an_adapter_with_no_crds_is_released_and_resumed(admin, monkeypatch, capsys):
    """Other tests need the CRDs, so the API server is asked about a group that it really lacks."""
    for kind in (Kind.AUTOSCALER, Kind.NODE_GROUP):
        monkeypatch.setitem(store._RESOURCES, kind, replace(store._RESOURCES[kind], group="absent.dev"))
    stores, role = store.Stores(admin.kube, Clock(), ""), manifest(f"{RBAC}/v1", "ClusterRole", "", "alone")
    await admin.apply(role | {"metadata": {"name": "alone", "labels": LABELS}})
    try:
        await release_targets(stores, Scope(None, None, None, True), (), dry_run=False, form=None)
        assert RELEASED in await annotations(admin, "clusterroles", "", "alone")
        await end_pause(stores, [Target(Kind.AUTOSCALER)])
        assert await annotations(admin, "clusterroles", "", "alone") == {}
        assert "clusterrole/alone resumed" in capsys.readouterr().out
    finally:
        await admin.delete("clusterroles", "", "alone")


async def test_all_is_refused_where_it_could_mean_one_namespace(sandbox, admin, namespace):
    await admin.apply(autoscaler(namespace, "web", scaler_spec()))
    user = json.loads(sandbox.control_plane.kubeconfig.read_text())["users"][0]["user"]
    kubeconfig = sandbox.control_plane.write_kubeconfig("in-a-namespace", user, namespace)
    code, output, errors = await trimtab(sandbox, "release", "--all", kubeconfig=kubeconfig)
    assert (code, output, await annotations(admin, "autoscalers", namespace, "web")) == (1, "", {})
    assert f"Add -A for the cluster, or -n {namespace}" in errors
