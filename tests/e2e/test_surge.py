"""The replicas role answers a drain's request. The test writes the NodeGroup's status."""

import time
from dataclasses import replace

from tests.harness.services import condition, eventually, replicas, run, running, status
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.roles import rbac_manifests
from trimtab.sandbox.install import NAMESPACE, PROGRAM, account_kubeconfig
from trimtab.sandbox.manifests import manifest, workload
from trimtab_core.clock import Clock
from trimtab_core.tasks import background
from trimtab_core.times import format_time
from trimtab_scaler.replicas import drains

GROUP = "surging"
RARELY = {"period": "1h"}
"""So that only a wake can start a pass."""


async def drain(admin, namespace, **asked):
    """Each keyword is a node, with the counts that it asks for by Autoscaler."""
    now = format_time(time.time())
    removals = [
        {"node": node, "instance": node, "cause": "Underused", "phase": "Draining"}
        | {"started": now, "progressed": now}
        | {"surges": [{"namespace": namespace, "autoscaler": a, "replicas": n} for a, n in counts.items()]}
        for node, counts in asked.items()
    ]
    await admin.patch("nodegroups", "", GROUP, {"status": {"removals": removals}}, "status")


async def account_without_node_groups(sandbox):
    """Its kubeconfig, and the ClusterRole that grants what it lacks."""
    kubeconfig = await account_kubeconfig(sandbox, "blinkered")
    role, binding, *rest = rbac_manifests("replicas", NAMESPACE, "blinkered")
    role["metadata"]["name"] = binding["roleRef"]["name"] = "blinkered"
    rules = [rule | {"resources": sorted({*rule["resources"]} - {"nodegroups"})} for rule in role["rules"]]
    await sandbox.admin.apply(role | {"rules": rules}, binding, *rest)
    return kubeconfig, role


async def test_a_surge_comes_and_goes(sandbox, admin, namespace):
    on_target = query_metric("vector(2)", average="1")
    await admin.apply(
        manifest("trimtab.dev/v1alpha1", "NodeGroup", "", GROUP, spec={"provider": "none"}),
        workload(namespace, "web", 2),
        workload(namespace, "other", 2),
        autoscaler(namespace, "web", scaler_spec(on_target, surgeOnDrain=True)),
        autoscaler(namespace, "other", scaler_spec(on_target, target="other")),
    )

    def web():
        return replicas(admin, namespace)

    async def explained(name):
        where = "-n", namespace, f"--kubeconfig={sandbox.control_plane.kubeconfig}"
        return (await run(*PROGRAM, "explain", name, *where))[1]

    try:
        async with running(sandbox, ["replicas"], flags=RARELY):
            await eventually(lambda: status(admin, namespace), lambda seen: seen.get("desiredReplicas") == 2)
            await drain(admin, namespace, a={"web": 3, "other": 3}, b={"web": 4})
            await eventually(web, 4)
            assert "node b is being drained, so a surge proposes 4" in await explained("web")
            assert (await status(admin, namespace))["state"] == "Surging"
            assert "2 now, 2 desired" in await explained("other")

        # A new leader that may not see NodeGroups, and so does not learn that the drains have ended.
        await drain(admin, namespace)
        kubeconfig, grant = await account_without_node_groups(sandbox)
        async with running(sandbox, ["replicas"], flags={"kubeconfig": kubeconfig}):
            seen = await eventually(
                lambda: status(admin, namespace), lambda s: condition(s, "Surging")["status"] == "False"
            )
            assert "forbidden" in condition(seen, "Surging")["message"]
            assert (seen["desiredReplicas"], await web()) == (4, 4)
            await admin.apply(grant)
            await eventually(web, 2)
    finally:
        await admin.delete("nodegroups", "", GROUP)


async def test_without_the_crd_there_are_no_drains(admin, monkeypatch):
    """Other tests need the CRD, so the API server is asked about a group that it really lacks."""
    monkeypatch.setattr(drains, "NODE_GROUPS", replace(drains.NODE_GROUPS, group="absent.dev"))
    watched = drains.Drains(admin.kube, Clock(), wake=print)
    async with background(watched.run()):
        assert await watched.surge_for(("shop", "web")) is None
