"""Sizers in the real program, under the role's own rights. The kubelet is simulated."""

import asyncio
import signal
import time
from contextlib import asynccontextmanager

import pytest

from tests.harness.backfill import counter, prometheus_with_past
from tests.harness.services import condition, event_messages, eventually, more_passes, running, status
from trimtab.roles import authority_rules, granting, owner_rules, webhook_rules
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.manifests import application, manifest, pod_template, workload
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.resources import PODS
from trimtab_core.kube.writer import Writer
from trimtab_core.quantities import parse_milli
from trimtab_core.times import format_time
from trimtab_scaler.fitting.fit import Running, Wish, fit
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.sizing.actuator import Actuator
from trimtab_scaler.sizing.assessing import has_target

SHOP = "sized-shop"
WEBHOOK = "sizers"
APPS = "web", "bare", "shared", "leaky"
QUICK = {"settleTime": "0s", "historyBudget": 100, "match": 'cluster!="other"'}


@pytest.fixture(scope="module")
async def prometheus(sandbox):
    """Each application has used 200m and 100Mi for over a day, in a pod that is gone.

    Another cluster has a far busier `web`, which `sizing.match` keeps out.
    """
    past = {}
    for pod in ("agent-x2x4z", *(f"{app}-5d8f7c9b6d-x2x4z" for app in (*APPS, "dark"))):
        labels = f'{{namespace="{SHOP}",pod="{pod}",container="app"}}'
        past[f"container_cpu_usage_seconds_total{labels}"] = counter(lambda _: 0.2)
        past[f"container_memory_working_set_bytes{labels}"] = lambda _: 100 * 2**20
    elsewhere = f'{{namespace="{SHOP}",pod="web-5d8f7c9b6d-z4z4z",container="app",cluster="other"}}'
    past[f"container_cpu_usage_seconds_total{elsewhere}"] = counter(lambda _: 3)
    async with prometheus_with_past(past, days=1.2, interval=120, sandbox=sandbox) as server:
        yield server


@pytest.fixture(scope="module")
async def serving(sandbox, prometheus):
    admin, port = sandbox.admin, sandbox.processes.free_port()
    loopback = {"type": "ExternalName", "externalName": "localhost"}
    rules = webhook_rules(WEBHOOK) + owner_rules(WEBHOOK) + authority_rules(WEBHOOK)
    await admin.apply(
        *(manifest("v1", "Namespace", "", name) for name in (SHOP, NAMESPACE)),
        manifest("v1", "Service", NAMESPACE, WEBHOOK, spec=loopback),
        *granting(WEBHOOK, rules, NAMESPACE, "sizing"),
    )
    admission = dict.fromkeys(("service", "name", "owner", "authoritySecret"), WEBHOOK)
    admission |= {"port": port, "listenPort": port}

    @asynccontextmanager
    async def start(url=prometheus.url, refresh="1h"):
        await admin.delete("leases", NAMESPACE, "trimtab-sizing")
        settings = {"sizing": QUICK | {"refresh": refresh}, "admission": admission}
        async with running(sandbox, ["sizing"], settings, {"prometheus-url": url}) as service:
            yield service

    yield start
    await admin.delete("namespaces", "", SHOP)
    for kind in ("mutatingwebhookconfigurations", "clusterroles"):
        await admin.delete(kind, "", WEBHOOK)
    await admin.delete("clusterrolebindings", "", f"{WEBHOOK}:{NAMESPACE}:sizing")
    await admin.delete("leases", NAMESPACE, "trimtab-sizing")


def sizer(name, target=None, kind="Deployment", **spec):
    ref = {"apiVersion": "apps/v1", "kind": kind, "name": target or name}
    return manifest(
        "trimtab.dev/v1alpha1", "Sizer", SHOP, name, spec={"targetRef": ref, "mode": "InPlace"} | spec
    )


def budget(app, least):
    spec = {"minAvailable": least, "selector": {"matchLabels": {"app": app}}}
    return manifest("policy/v1", "PodDisruptionBudget", SHOP, app, spec=spec)


def template(app, **container):
    resources = {"requests": {"cpu": "1", "memory": "1Gi"}}
    return pod_template(
        app, containers=[{"name": "app", "image": "simulated", "resources": resources} | container]
    )


class Shop:
    def __init__(self, admin):
        self.admin = admin

    async def pods(self, app):
        found = await self.admin.items("pods", SHOP, f"app={app}")
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    async def in_force(self, app):
        statuses = [pod["status"].get("containerStatuses", [{}])[0] for pod in await self.pods(app)]
        return [each.get("resources", {}).get("requests", {}) for each in statuses]

    async def reaches(self, name, state, saying=""):
        return await eventually(
            lambda: status(self.admin, SHOP, name, "sizers"),
            lambda seen: seen.get("state") == state and saying in seen["summary"],
        )

    async def deploy(self, app, replicas, pod, memory="100Mi"):
        await self.admin.apply(
            workload(SHOP, app, replicas, pod),
            application(SHOP, app, {"load": 20 * replicas, "cores": 1, "memory": memory}),
        )

    async def is_up(self, app):
        await eventually(
            lambda: self.pods(app), lambda pods: pods and all(p["status"]["phase"] == "Running" for p in pods)
        )


def target(seen):
    return seen["containers"][0]["target"]


async def resizes_in_place(shop):
    before = {pod["metadata"]["uid"] for pod in await shop.pods("web")}
    await shop.admin.apply(sizer("web", mode="Recommend"))
    seen = await shop.reaches("web", "Recommending")
    assert 200 <= parse_milli(target(seen)["cpu"]) < 300
    assert await shop.in_force("web") == [{"cpu": "1", "memory": "1Gi"}] * 3

    await shop.admin.apply(sizer("web"), sizer("web-again", "web"))
    seen = await shop.reaches("web", "Sized")
    assert await shop.in_force("web") == [target(seen)] * 3
    pods = await shop.pods("web")
    assert {pod["metadata"]["uid"] for pod in pods} == before
    # The pace rests on this.
    assert all("resize" in {f.get("subresource") for f in pod["metadata"]["managedFields"]} for pod in pods)
    assert [change["action"] for change in seen["changes"]] == ["Recommended", *["Resized"] * 3]
    await shop.reaches("web-again", "ConflictingSizer", "the older Sizer web")


async def evicts_only_with_leave_and_consent(shop):
    await shop.admin.apply(sizer("bare"))
    await shop.reaches("bare", "Held", "allowEviction is not set")
    await shop.admin.apply(sizer("bare", allowEviction=True))
    await shop.reaches("bare", "Held", "disruption budget")
    assert await shop.in_force("bare") == [{}]
    await shop.admin.apply(budget("bare", 0))
    seen = await shop.reaches("bare", "Sized")
    assert await shop.in_force("bare") == [target(seen)]
    (message,) = await eventually(lambda: event_messages(shop.admin, SHOP, "Evicted"), bool)
    assert "BestEffort" in message


async def shares_with_an_hpa_and_restarts_with_consent(shop):
    ref = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shared"}
    hpa = {"scaleTargetRef": ref, "maxReplicas": 1}
    await shop.admin.apply(
        manifest("autoscaling/v2", "HorizontalPodAutoscaler", SHOP, "shared", spec=hpa), sizer("shared")
    )
    seen = await shop.reaches("shared", "Held", "would restart app")
    assert "HorizontalPodAutoscaler shared" in seen["containers"][0]["note"]
    await shop.admin.apply(budget("shared", 0))
    seen = await shop.reaches("shared", "Sized")
    assert await shop.in_force("shared") == [{"cpu": "1", "memory": target(seen)["memory"]}]


async def resizes_a_daemon(shop):
    pod = template("agent")
    pod["spec"]["nodeName"] = "roomy"  # other tests' nodes come and go
    daemon = workload(SHOP, "agent", 1, pod, "DaemonSet")
    del daemon["spec"]["replicas"]
    await shop.admin.apply(daemon, application(SHOP, "agent", {"load": 20, "cores": 1, "memory": "100Mi"}))
    await shop.is_up("agent")
    await shop.admin.apply(sizer("agent", kind="DaemonSet"))
    seen = await shop.reaches("agent", "Sized")
    assert 200 <= parse_milli(target(seen)["cpu"]) < 300
    await eventually(lambda: shop.in_force("agent"), [target(seen)])


async def makes_no_size_while_a_pod_is_unscraped(shop):
    await shop.admin.apply(workload(SHOP, "dark", 1, template("dark")))  # no application, so no series
    await shop.is_up("dark")
    (pod,) = await eventually(
        lambda: shop.pods("dark"), lambda pods: condition(pods[0]["status"], "Ready")["status"] == "True"
    )
    long_ago = [
        c | {"lastTransitionTime": format_time(time.time() - 7200)} for c in pod["status"]["conditions"]
    ]
    await shop.admin.patch(
        "pods", SHOP, pod["metadata"]["name"], {"status": {"conditions": long_ago}}, "status"
    )
    await shop.admin.apply(sizer("dark"))
    seen = await shop.reaches("dark", "PartialHistory", pod["metadata"]["name"])
    assert not seen["containers"][0].get("target")


async def answers_an_oom_kill(shop):
    await shop.admin.apply(sizer("leaky", mode="Recommend"))
    await shop.reaches("leaky", "Recommending")
    (pod,) = await shop.pods("leaky")
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": format_time(time.time())}}
    patch = {"containerStatuses": [pod["status"]["containerStatuses"][0] | {"lastState": killed}]}
    await shop.admin.patch("pods", SHOP, pod["metadata"]["name"], {"status": patch}, "status")
    await shop.admin.apply(sizer("leaky"))
    await eventually(
        lambda: shop.in_force("leaky"), lambda now: parse_milli(now[0]["memory"]) > parse_milli("1Gi")
    )


async def test_sizers_through_a_crash_and_an_outage(sandbox, admin, serving):
    shop = Shop(admin)
    restarting = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    await shop.deploy("web", 3, template("web"))
    await shop.deploy("bare", 1, template("bare", resources={}))
    await shop.deploy("shared", 1, template("shared", resizePolicy=restarting))
    await shop.deploy("leaky", 1, template("leaky"))
    await admin.apply(budget("bare", 1), budget("shared", 1))
    async with serving() as service:
        for app in APPS:
            await shop.is_up(app)
        await asyncio.gather(
            resizes_in_place(shop),
            evicts_only_with_leave_and_consent(shop),
            shares_with_an_hpa_and_restarts_with_consent(shop),
            resizes_a_daemon(shop),
            makes_no_size_while_a_pod_is_unscraped(shop),
            answers_an_oom_kill(shop),
        )
        known = await shop.reaches("leaky", "Sized")
        await service.process.stop(signal.SIGKILL)

    # With trimtab down, a new pod has its template's size. The next leader's Prometheus has no past.
    (pod,) = await shop.pods("leaky")
    await admin.delete("pods", SHOP, pod["metadata"]["name"])
    await eventually(lambda: shop.in_force("leaky"), [{"cpu": "1", "memory": "1Gi"}])
    async with serving(sandbox.prometheus.url, refresh="1s") as service:
        seen = await eventually(
            lambda: status(admin, SHOP, "leaky", "sizers"),
            lambda seen: condition(seen, "Recommending")["status"] == "False",
        )
        await more_passes(service)
        assert target(seen) == target(known)
        assert seen["containers"][0]["oomKilledAt"] == "1Gi"
        await eventually(
            lambda: shop.in_force("leaky"), lambda now: now[0]["memory"] == target(known)["memory"]
        )


async def test_a_sidecar_is_resized_but_not_on_an_old_reading_of_its_pod(admin, namespace):
    sidecar = template("web", name="proxy", restartPolicy="Always")["spec"]["containers"]
    await admin.apply(
        manifest("v1", "Pod", namespace, "web", spec=template("web")["spec"] | {"initContainers": sidecar})
    )
    wish = Wish({"proxy": {"cpu": 50}})
    cache = WatchCache(admin.kube, PODS, SizedPod, clock=Clock())
    actuator = Actuator(Writer(admin.kube, lambda: True), cache, Clock(), 0)

    def read():
        return admin.kube.get(PODS.path(namespace, "web"), SizedPod)

    pod = await eventually(read, lambda pod: pod.is_ready)
    resize = fit(pod.spec, wish, Room(), running=Running({}, pod))
    await actuator.resize(pod, resize)
    assert (await eventually(read, lambda pod: has_target(pod, wish))).metadata.resized_at
    with pytest.raises(KubeError) as refused:
        await actuator.resize(pod, resize)
    assert refused.value.code == 409
