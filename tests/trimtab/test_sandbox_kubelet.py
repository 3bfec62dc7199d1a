"""The simulated kubelet answers resizes as a real one does."""

from tests.harness.services import condition, eventually
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab_core.kube.client import STRATEGIC_MERGE, Request
from trimtab_core.kube.resources import PODS


async def test_a_resize_is_done_deferred_or_infeasible(sandbox, admin, namespace):
    async def resize(name, cpu):
        patch = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}}
        path = PODS.path(namespace, name, "resize")
        await admin.kube.send(Request("PATCH", path, patch, patch_type=STRATEGIC_MERGE))

    async def seen(name="a"):
        status = (await admin.get("pods", namespace, name))["status"]
        container = status.get("containerStatuses", [{}])[0]
        cpu = container.get("resources", {}).get("requests", {}).get("cpu")
        assert status["qosClass"] == "Burstable"
        return cpu, container.get("restartCount"), condition(status, "PodResizePending").get("reason")

    spec = pod_template("web", "400m", nodeName=namespace)["spec"]
    spec["containers"][0]["resizePolicy"] = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
    taint = {"key": "private", "effect": "NoSchedule"}
    await sandbox.kubelet.add_node(namespace, {"cpu": "1", "memory": "1Gi"}, taints=[taint])
    try:
        for name in "ab":
            await admin.apply(manifest("v1", "Pod", namespace, name, spec=spec))
            await eventually(lambda name=name: seen(name), ("400m", 0, None))
        await resize("a", "2")
        await eventually(seen, ("400m", 0, "Infeasible"))
        await resize("a", "800m")
        await eventually(seen, ("400m", 0, "Deferred"))
        await resize("b", "100m")
        await eventually(seen, ("800m", 1, None))
    finally:
        await admin.delete("nodes", "", namespace)
