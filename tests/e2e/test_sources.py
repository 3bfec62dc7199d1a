"""Queries, alerts, schedules, cluster size, zero and the guards, on the real program and a second
Prometheus."""

import json
import math
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from tests.harness.services import (
    QUICK,
    condition,
    eventually,
    kubectl,
    more_passes,
    own_metric,
    replicas,
    run,
    running,
    status,
)
from tests.harness.specs import autoscaler, query_metric, scaler_spec, source, widget_crd
from trimtab.sandbox.exporter import Exporter
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest, workload
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.documents import load_documents
from trimtab_core.quantities import parse_quantity
from trimtab_core.serving import listen
from trimtab_core.times import format_time

EXAMPLES = Path(__file__).parents[2] / "deploy/examples"
ALWAYS = {"start": "0 0 1 1 *", "end": "59 23 31 12 *"}


class Target(Exporter):
    """Counts 100 requests a second, and can be made to fail its scrapes."""

    def __init__(self):
        super().__init__()
        self.is_up = True
        self.collectors.append(lambda: {"hits_total": 100 * time.monotonic()})

    async def handle(self, request):
        return await super().handle(request) if self.is_up else web.Response(status=503)


@pytest.fixture(scope="module")
async def second(sandbox):
    """A Prometheus with two targets and an alerting rule, known to trimtab as the server `second`."""
    targets = Target(), Target()
    rule = {"alert": "Slow", "expr": "slowness > 1", "labels": {"severity": "page"}}
    rules_file = sandbox.processes.directory / "alerts.json"
    rules_file.write_text(json.dumps({"groups": [{"name": "test", "rules": [rule]}]}))
    async with AsyncExitStack() as stack:
        ports = [await stack.enter_async_context(listen(target.handle, "127.0.0.1", 0)) for target in targets]
        server = PrometheusServer(
            sandbox.processes,
            sandbox.binaries["prometheus"],
            ports,
            "500ms",
            {"rule_files": [str(rules_file)]},
        )
        await server.wait_ready()
        yield server, targets
        await server.stop()


@pytest.fixture(scope="module")
async def service(sandbox, second):
    token_file = sandbox.processes.directory / "webhook-token"
    token_file.write_text("let-me-in")
    servers = {
        "second": {"url": second[0].url},
        "dead": {"url": f"http://127.0.0.1:{sandbox.processes.free_port()}"},
    }
    settings = QUICK | {"servers": servers, "alerts": {"webhookTokenFile": str(token_file)}}
    # An earlier file's namespaces may still be going, and their Autoscalers would add to this one's metrics.
    for left in await sandbox.admin.items("autoscalers"):
        await sandbox.admin.delete("autoscalers", left["metadata"]["namespace"], left["metadata"]["name"])
    async with running(sandbox, ["replicas"], settings) as started:
        yield started


@pytest.fixture
def scale(admin, namespace, service):
    def apply(*metrics, start=1, name="web", **fields):
        return admin.apply(
            workload(namespace, name, start),
            autoscaler(namespace, name, scaler_spec(*metrics, target=name, **fields)),
        )

    return apply


@pytest.fixture
def becomes(admin, namespace):
    return lambda count, name="web": eventually(lambda: replicas(admin, namespace, name), count)


@pytest.fixture
def says(admin, namespace):
    def wait(kind, words, name="web"):
        return eventually(
            lambda: status(admin, namespace, name),
            lambda found: words in condition(found, kind).get("message", ""),
        )

    return wait


@pytest.fixture
def trimtab(sandbox, namespace):
    async def command(*arguments):
        code, output, errors = await run(
            *PROGRAM, *arguments, f"--kubeconfig={sandbox.control_plane.kubeconfig}", "-n", namespace
        )
        assert code == 0, errors
        return output

    return command


async def test_inline_queries_are_summed_batched_and_explained(sandbox, service, scale, becomes, trimtab):
    for app, value in (("web", 15), ("api", 20)):
        for shard in "ab":
            sandbox.exporter.set("work", value, app=app, shard=shard)
        await scale(query_metric(f'work{{app="{app}"}}', average="10"), name=app)
    await becomes(3)
    await becomes(4, "api")
    assert await own_metric(service, "trimtab_metric_reads_total", way="alone") == 0
    explained = await trimtab("explain", "web")
    assert all(words in explained for words in ('work{app="web"}', "the sum of 2 series", "tolerance")), (
        explained
    )


async def test_losing_half_the_targets_looks_like_falling_load_and_shrinks_nothing(
    admin, namespace, second, scale, becomes, says
):
    _, targets = second
    await scale(
        query_metric("sum(rate(hits_total[4s]))", average="55", server="second"), maxReplicas=4, start=1
    )
    await becomes(4)
    decisions = len(
        (await eventually(lambda: status(admin, namespace), lambda found: found.get("currentReplicas") == 4))[
            "decisions"
        ]
    )
    targets[0].is_up = False
    try:
        await says("ScalingActive", "is down")
        await eventually(
            lambda: status(admin, namespace), lambda found: found["proposals"][0].get("replicas") == 2
        )
    finally:
        targets[0].is_up = True
    await says("ScalingActive", "less than one rate window")
    recovered = await says("ScalingActive", "the largest proposal")
    assert (len(recovered["decisions"]), await replicas(admin, namespace)) == (decisions, 4)


async def test_a_real_alerting_rule_adds_once_and_lets_go(second, service, scale, becomes):
    _, targets = second
    await scale(
        source(
            "Alert", name="Slow", matchLabels={"service": "web"}, add="50%", holdSeconds=2, server="second"
        ),
        start=4,
        minReplicas=4,
    )
    targets[1].set("slowness", 5, service="web")
    await becomes(6)
    await more_passes(service)
    await becomes(6)
    targets[1].set("slowness", 0, service="web")
    await becomes(4)


async def test_an_alert_from_the_webhook_works_with_prometheus_down(service, scale, becomes):
    await scale(source("Alert", name="Remote", replicas=3, server="dead"))
    alert = {
        "status": "firing",
        "labels": {"alertname": "Remote"},
        "startsAt": format_time(time.time()),
        "fingerprint": "abc",
    }
    async with aiohttp.ClientSession(headers={"Authorization": "Bearer let-me-in"}) as session:
        await session.post(
            f"{service.probe_url}/alerts", json={"version": "4", "alerts": [alert]}, raise_for_status=True
        )
    await becomes(3)


async def test_a_live_config_map_and_a_schedule_need_no_prometheus(admin, namespace, scale, becomes, says):
    def parameters(**data):
        return admin.apply(
            manifest("v1", "ConfigMap", namespace, "dns", data={k: json.dumps(v) for k, v in data.items()})
        )

    roomy = {"matchLabels": {"kubernetes.io/hostname": "roomy"}}
    await parameters(linear={"coresPerReplica": 250})
    await scale(
        source("Proportional", configMap={"name": "dns"}, nodeSelector=roomy),
        source("Schedule", **ALWAYS, minReplicas=2),
    )
    await becomes(4)
    await parameters(ladder={"nodeToReplicas": [[1, 1]]})
    await says("ScalingActive", "ConfigMap dns")
    await becomes(4)
    await parameters(ladder={"nodesToReplicas": [[1, 1]]})
    await becomes(2)


async def test_the_fallback_is_a_floor(scale, becomes):
    await scale(
        query_metric("up", average="1", whenEmpty="0", server="dead"),
        fallback={"afterSeconds": 1, "replicas": 3},
    )
    await becomes(3)


async def test_gitops_resets_are_undone_and_the_manager_is_named(sandbox, namespace, scale, becomes, says):
    await scale(
        query_metric("vector(20)", average="1"), start=20, behavior={"scaleUp": {"selectPolicy": "Disabled"}}
    )
    await says("ScalingActive", "the largest proposal")
    for _ in range(2):
        patch = '{"spec": {"replicas": 1}}'
        await kubectl(
            sandbox,
            "-n",
            namespace,
            "patch",
            "deployment",
            "web",
            "--field-manager=argocd-controller",
            "-p",
            patch,
        )
        await becomes(20)
    await says(
        "ReplicasContested", "the field manager argocd-controller keeps setting the count. Remove `replicas`"
    )


async def test_it_stands_back_from_a_paused_scaled_object(admin, namespace, scale, becomes, says):
    crd = widget_crd("scaledobjects", "ScaledObject", name="v1alpha1", subresources={})
    crd["metadata"]["name"], crd["spec"]["group"] = "scaledobjects.keda.sh", "keda.sh"
    await admin.apply(
        crd,
        manifest(
            "keda.sh/v1alpha1", "ScaledObject", namespace, "old", spec={"scaleTargetRef": {"name": "web"}}
        ),
    )
    await scale(query_metric("vector(1)", average="1"))
    await says("AbleToScale", "KEDA ScaledObject old")
    await admin.apply(autoscaler(namespace, "web", scaler_spec(query_metric("vector(3)", average="1"))))
    await eventually(lambda: status(admin, namespace), lambda found: found["desiredReplicas"] == 3)
    await becomes(1)
    await admin.delete("scaledobjects", namespace, "old")
    await becomes(3)
    await admin.delete("customresourcedefinitions", "", "scaledobjects.keda.sh")


async def test_pause_and_resume_and_an_observers_two_counts(namespace, service, scale, becomes, trimtab):
    await scale(query_metric("vector(2)", average="1"), maxReplicas=3)
    await scale(query_metric("vector(4)", average="1"), name="watched", mode="Observe")
    await becomes(2)
    await trimtab("pause", "web", "--replicas", "6")
    await becomes(6)
    await trimtab("resume", "web")
    await becomes(2)
    counts = [
        await own_metric(
            service, f"trimtab_autoscaler_{name}_replicas", namespace=namespace, autoscaler="watched"
        )
        for name in ("current", "desired")
    ]
    assert counts == [1, 4]


@pytest.fixture
def example(admin, namespace, service):
    async def apply(file, start):
        """As shipped, but in this namespace and with a short idle time."""
        written = load_documents(EXAMPLES / file)[-1].value
        name = written["metadata"]["name"]
        await admin.apply(
            workload(namespace, name, start),
            autoscaler(namespace, name, written["spec"] | {"idleSeconds": 1}),
        )

    return apply


async def test_the_web_example_sleeps_and_wakes_on_a_single_request(sandbox, example, becomes):
    await example("sleeping-web.yaml", start=1)
    await becomes(0)
    sandbox.exporter.set("nginx_ingress_controller_requests", 1, ingress="web", status="503")
    await becomes(1)


async def test_the_kafka_example_keeps_a_new_group_up_and_stops_at_its_partitions(sandbox, example, becomes):
    sandbox.exporter.set("kafka_topic_partitions", 3, topic="orders")
    await example("kafka-consumer.yaml", start=2)
    await becomes(1, "orders-consumer")
    for lag, count in ((100_000, 3), (0, 0)):
        sandbox.exporter.set("kafka_consumergroup_lag", lag, topic="orders", consumergroup="orders-consumer")
        await becomes(count, "orders-consumer")


@pytest.mark.parametrize(
    ("file", "name", "cores_each"),
    [("coredns.yaml", "coredns", 256), ("overprovisioning.yaml", "placeholder", 10)],
)
async def test_the_proportional_examples_follow_the_cores(admin, namespace, example, file, name, cores_each):
    await example(file, start=2)
    cores = sum(parse_quantity(node["status"]["allocatable"]["cpu"]) for node in await admin.items("nodes"))
    found = await eventually(lambda: status(admin, namespace, name), lambda found: found.get("proposals"))
    assert found["proposals"][0]["replicas"] == math.ceil(cores / cores_each)
