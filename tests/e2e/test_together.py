"""A Sizer beside the replica loop and the node planner."""

import json
import time

from tests.harness.backfill import counter, prometheus_with_past
from tests.harness.pools import nodes_role
from tests.harness.services import QUICK, eventually, kubectl, more_passes, replicas, running, status
from tests.harness.specs import autoscaler, resource_metric, scaler_spec
from trimtab.sandbox.manifests import application, manifest, pod_template, workload
from trimtab_core.quantities import parse_milli
from trimtab_core.times import format_time
from trimtab_scaler.resources.crds import definitions

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


def sizer(namespace, mode, **spec):
    spec = {"targetRef": WEB, "mode": mode, **spec}
    return manifest("trimtab.dev/v1alpha1", "Sizer", namespace, "web", spec=spec)


async def test_four_pods_stay_four_when_their_request_falls(sandbox, admin, namespace):
    async def scale_by(reference):
        metric = resource_metric(percent=50, of=reference)
        # On a busy machine a rate over a few seconds is rough. Half as much again still moves the count.
        behavior = {"scaleUp": {"tolerance": "0.5"}, "scaleDown": {"stabilizationWindowSeconds": 300}}
        await admin.apply(autoscaler(namespace, "web", scaler_spec(metric, behavior=behavior)))

    async def requests():
        pods = await admin.items("pods", namespace)
        return [parse_milli(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]) for pod in pods]

    async def note():
        return "".join(
            each.get("note", "")
            for each in (await status(admin, namespace, kind="sizers")).get("containers", ())
        )

    async def proposal():
        return next(iter((await status(admin, namespace)).get("proposals", ())), {})

    load = application(namespace, "web", {"load": 200, "cores": 1})
    await admin.apply(load, workload(namespace, "web", 4, pod_template("web", "1")))
    await scale_by(None)
    await admin.apply(sizer(namespace, "InPlace", maxResizing=4))
    labels = f'{{namespace="{namespace}",pod="web-5d9c7b6f8d-x2k4p",container="app"}}'
    past = {
        f"container_cpu_usage_seconds_total{labels}": counter(lambda _: 0.5),
        f"container_memory_working_set_bytes{labels}": lambda _: 64 * 2**20,
    }
    settings = QUICK | {
        "replicas": QUICK["replicas"] | {"cpuInitializationPeriod": "0s"},
        "sizing": {"settleTime": "0s", "historyBudget": 100},
    }
    async with (
        prometheus_with_past(past, days=8, end=time.time() - 600, sandbox=sandbox) as prometheus,
        running(sandbox, ["replicas", "sizing"], settings, {"prometheus-url": prometheus.url}) as service,
    ):
        await eventually(note, lambda text: "the Autoscaler web" in text and "referenceRequest" in text)
        await eventually(proposal, lambda seen: seen.get("replicas") == 4)
        assert await requests() == [1000] * 4

        await scale_by("1")
        # Against such a request, 500m would be over half as much again as the target.
        await eventually(requests, lambda seen: all(500 <= cpu < 660 for cpu in seen))
        await more_passes(service, 8)
        seen = await proposal()
        assert (seen["target"], seen["replicas"], await replicas(admin, namespace)) == ("50% of 1 core", 4, 4)
        assert not (await status(admin, namespace)).get("decisions")


async def test_the_planner_needs_no_sizer_crd_and_heeds_one_that_comes(sandbox, admin, namespace, pool):
    async def reasons():
        return sorted(each["reason"] for each in (await pool.verdicts("a")).values())

    (crd,) = (each for each in definitions() if each["spec"]["names"]["kind"] == "Sizer")
    try:
        assert (await kubectl(sandbox, "delete", "crd", crd["metadata"]["name"]))[0] == 0
        await pool.add("a", minSize=2)
        async with nodes_role(sandbox):
            await eventually(pool.nodes, lambda nodes: len(nodes) == 2)
            await pool.run(1, cpu="500m")
            await pool.wait_ready(1)
            (pod,) = await admin.items("pods", namespace)
            grown = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1500m"}}}]}}
            resize = "--subresource=resize", f"--namespace={namespace}", "--patch", json.dumps(grown)
            assert (await kubectl(sandbox, "patch", "pod", pod["metadata"]["name"], *resize))[0] == 0
            await pool.run(1, "anchor", "3")
            await pool.wait_ready(1, "anchor")
            await pool.change("a", minSize=1, mode="Observe")
            # One core is free beside the anchor, and the successor asks for the template's 500m.
            await eventually(reasons, ["Busy", "Unneeded"])

            await admin.apply(crd)
            await admin.apply(sizer(namespace, "Initial"))
            applying = {"type": "Applying", "status": "True", "reason": "Applying", "observedGeneration": 1}
            written = {
                "containers": [{"name": "app", "target": {"cpu": "2"}}],
                "conditions": [applying | {"lastTransitionTime": format_time(time.time())}],
            }
            await admin.patch("sizers", namespace, "web", {"status": written}, "status")
            await eventually(reasons, ["Busy", "NoRoomElsewhere"])
    finally:
        await admin.apply(crd)
