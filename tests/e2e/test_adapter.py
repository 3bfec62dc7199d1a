"""The adapter alone, with the built-in rules, behind the real aggregator."""

import asyncio
import math
import random
import signal
from collections import Counter
from urllib.parse import quote

import pytest

from tests.harness.damage import ODD_TEXTS, damaged_text
from tests.harness.direct import administrator, call, calling, front_proxy
from tests.harness.services import QUICK, eventually, kubectl, registered, replicas, running
from tests.harness.specs import external_metric, hpa, object_metric, pods_metric, scaler_spec
from trimtab.sandbox.install import (
    CUSTOM_AND_EXTERNAL,
    NAMESPACE,
    api_service_name,
    is_available,
    register_apis,
)
from trimtab.sandbox.manifests import application, knobs, manifest, workload
from trimtab.sandbox.waiting import answers_ok
from trimtab_core.kube.client import KubeError
from trimtab_core.quantities import parse_milli

CUSTOM = "/apis/custom.metrics.k8s.io/v1beta2"
EXTERNAL = "/apis/external.metrics.k8s.io/v1beta1"


@pytest.fixture(scope="module")
async def adapter(sandbox):
    async with running(sandbox, ["adapter"]) as service, registered(sandbox, service.secure_port):
        yield service


@pytest.fixture
def get(admin, adapter):
    return lambda path, **params: admin.kube.get(path, dict, params)


@pytest.fixture
def values(get):
    async def read(path, **params):
        return [parse_milli(item["value"]) / 1000 for item in (await get(path, **params))["items"]]

    return read


@pytest.mark.usefixtures("adapter")
async def test_the_stock_hpa_scales_on_pods_object_and_external_metrics(sandbox, admin, namespace):
    ingress = ("networking.k8s.io/v1", "Ingress", "by-object")
    metrics = {
        "by-pods": pods_metric("http_requests_per_second", "100"),
        "by-object": object_metric("http_requests_per_second", ingress, average="100"),
        "by-external": external_metric("jobs_waiting", {"queue": "mail"}, average="100"),
    }
    for queue, waiting in (("mail", 350), ("other", 9000)):
        sandbox.exporter.set("jobs_waiting", waiting, namespace=namespace, queue=queue)
    for name, metric in metrics.items():
        scaler = hpa(namespace, name, scaler_spec(metric, target=name, maxReplicas=10))
        await admin.apply(application(namespace, name, {"load": 350}), workload(namespace, name, 1), scaler)

    async def counts():
        return [await replicas(admin, namespace, name) for name in metrics]

    await eventually(counts, [4, 4, 4])
    sandbox.exporter.set("jobs_waiting", 50, namespace=namespace, queue="mail")
    for name in metrics:
        await admin.patch("services", namespace, name, knobs({"load": 50}))
    await eventually(counts, [1, 1, 1])


async def test_built_in_rules_serve_rates_percentiles_and_gauges(admin, namespace, values):
    await admin.apply(application(namespace, "web", {"load": 100}), workload(namespace, "web", 2))
    inside = f"{CUSTOM}/namespaces/{namespace}"
    await eventually(
        lambda: values(f"{inside}/pods/*/http_requests_per_second", labelSelector="app=web"),
        pytest.approx([50, 50], rel=0.1),
    )
    for route in ("services/web", "ingresses.networking.k8s.io/web", "metrics"):
        await eventually(
            lambda route=route: values(f"{inside}/{route}/http_requests_per_second"),
            pytest.approx([100], rel=0.1),
        )
    await eventually(
        lambda: values(f"{EXTERNAL}/namespaces/{namespace}/http_requests_per_second"),
        pytest.approx([100], rel=0.1),
    )

    latency = [
        (await values(f"{inside}/services/web/http_request_duration_seconds_p{p}"))[0]
        for p in (50, 90, 95, 99)
    ]
    assert 0 < latency[0] < latency[1] < latency[2] < latency[3] < 0.5
    await admin.patch("services", namespace, "web", knobs({"load": 400}))
    await eventually(
        lambda: values(f"{EXTERNAL}/namespaces/{namespace}/http_request_duration_seconds_p95"),
        lambda found: found[0] > 0.5,
    )
    await eventually(lambda: values(f"{inside}/services/web/queue_depth"), [400])


async def test_each_version_has_its_own_wire_format(sandbox, namespace, get):
    sandbox.exporter.set("sessions", 1.5, namespace=namespace, service="web", tier="gold")
    route = f"namespaces/{namespace}/services/web/sessions"
    new = await eventually(lambda: get(f"{CUSTOM}/{route}", metricLabelSelector="tier=gold"), bool)
    old = await get(f"/apis/custom.metrics.k8s.io/v1beta1/{route}")
    external = await get(f"{EXTERNAL}/namespaces/{namespace}/sessions")
    for document in (new, old, external):
        assert document["items"][0].pop("timestamp").endswith("Z")

    shared = {
        "describedObject": {"kind": "Service", "namespace": namespace, "name": "web", "apiVersion": "/v1"},
        "value": "1500m",
    }
    assert new["items"] == [
        shared | {"metric": {"name": "sessions", "selector": {"matchLabels": {"tier": "gold"}}}}
    ]
    assert old["items"] == [shared | {"metricName": "sessions", "selector": None}]
    assert external["items"] == [{"metricName": "sessions", "metricLabels": {}, "value": "1500m"}]
    listed = (await get(CUSTOM))["resources"]
    assert {
        "name": "services/sessions",
        "singularName": "",
        "namespaced": True,
        "kind": "MetricValueList",
        "verbs": ["get"],
    } in listed


async def test_nan_is_absent_and_no_selector_reaches_another_namespace(sandbox, namespace, values):
    for name, value in (("sick", math.nan), ("well", 3)):
        sandbox.exporter.set("ratio", value, namespace=namespace, service=name)
    sandbox.exporter.set("ratio", 7, namespace="secret", service="well")
    await eventually(lambda: values(f"{CUSTOM}/namespaces/{namespace}/services/well/ratio"), [3])
    with pytest.raises(KubeError, match=r"NaN or an infinity.*query: sum by \(service\)"):
        await values(f"{CUSTOM}/namespaces/{namespace}/services/sick/ratio")
    assert await values(f"{EXTERNAL}/namespaces/{namespace}/ratio", labelSelector="service=sick") == []
    assert await values(f"{EXTERNAL}/namespaces/{namespace}/ratio", labelSelector="namespace=secret") == []


@pytest.mark.parametrize(
    ("method", "path", "code", "message"),
    [
        ("GET", f"{CUSTOM}/namespaces/a/pods/b/nothing", 404, "could not find the metric nothing for pods"),
        ("GET", f"{CUSTOM}/namespaces/a/gadgets/b/m", 404, "no such resource"),
        ("GET", f"{CUSTOM}/pods/b/m", 404, "within a namespace"),
        ("GET", f"{CUSTOM}/namespaces/a/m", 400, "namespaces/NS/metrics/METRIC"),
        ("GET", f"{CUSTOM}/namespaces/a/pods/%2A/m?labelSelector=a%20b", 400, "cannot read the selector"),
        ("GET", f"{CUSTOM}/namespaces//pods/b/m", 404, "could not find"),
        ("GET", f"{CUSTOM}/namespaces/a/pods/%ff/m", 400, "not UTF-8"),
        ("GET", f"{EXTERNAL}/m", 404, "namespaces/NS/METRIC"),
        ("GET", f"{EXTERNAL}/namespaces/a/m?watch=true", 405, "watched"),
        ("DELETE", f"{CUSTOM}/namespaces/a/pods/b/m", 405, "written"),
        ("GET", "/apis/custom.metrics.k8s.io/v9", 404, "could not find"),
    ],
)
async def test_errors_are_statuses_that_explain(sandbox, adapter, method, path, code, message):
    status, body = await call(sandbox, adapter.secure_port, path, administrator(sandbox), method=method)
    assert (status, body["kind"], body["code"]) == (code, "Status", code)
    assert message in body["message"]


async def test_no_request_however_odd_causes_a_fault_or_leaves_its_namespace(sandbox, adapter, values):
    for where, value in (("mine", 1), ("theirs", 700)):
        sandbox.exporter.set("stock", value, namespace=where, service="web")
    await eventually(lambda: values(f"{EXTERNAL}/namespaces/theirs/stock"), [700])
    routes = [
        f"{EXTERNAL}/namespaces/mine/stock",
        f"{CUSTOM}/namespaces/mine/services/web/stock",
        f"{CUSTOM}/namespaces/mine/pods/*/stock",
        f"{CUSTOM}/namespaces/mine/metrics/stock",
        "/apis/metrics.k8s.io/v1beta1/namespaces/mine/pods",
        "/openapi/v3/apis/metrics.k8s.io/v1beta1",
        "/apis",
    ]
    parameters = ("labelSelector", "metricLabelSelector", "fieldSelector", "watch", "pretty")
    selectors = ("service=web", "service in (web,a.b),!c", "namespace=theirs", "a>1", "metadata.name!=a")
    accepts = ("*/*", "application/json;as=Table;v=v1;g=meta.k8s.io,application/json;q=0.9")
    escapes = ('web"} or stock{a="', 'mine",namespace!="', "mine|theirs", ".*", "\\")
    chance, codes = random.Random(9), Counter()

    def maybe_damaged(text):
        return damaged_text(text, chance) if chance.random() < 0.3 else text

    def encoded(text):
        return quote(text, safe="%*", errors="surrogatepass")

    async with calling(sandbox, adapter.secure_port, administrator(sandbox)) as send:
        for _ in range(400):
            steps = chance.choice(routes).split("/")
            if chance.random() < 0.6:
                at = chance.randrange(max(1, len(steps) - 4), len(steps))
                steps[at] = chance.choice(
                    (*escapes, chance.choice(ODD_TEXTS), damaged_text(steps[at], chance))
                )
            query = "&".join(
                f"{name}={encoded(maybe_damaged(chance.choice(selectors)))}"
                for name in chance.sample(parameters, chance.randrange(3))
            )
            target = f"{'/'.join(map(encoded, steps))}?{query}"
            accept = "".join(filter(str.isprintable, maybe_damaged(chance.choice(accepts))))
            status, body, _ = await send(target, {"Accept": accept})
            assert status < 500, (target, accept, body)
            assert all(item.get("value", "1") == "1" for item in body.get("items", ())), target
            codes[status] += 1
    assert codes.keys() == {200, 400, 404, 405, 406}


async def test_past_its_capacity_it_sheds_one_metric_and_answers_the_rest(sandbox, adapter, values):
    sandbox.exporter.set("crowded", 1, namespace="busy")
    route = f"{EXTERNAL}/namespaces/busy/crowded"
    await eventually(lambda: values(route), [1])
    prometheus = sandbox.prometheus.process.handle
    async with calling(sandbox, adapter.secure_port, administrator(sandbox)) as send:
        prometheus.send_signal(signal.SIGSTOP)
        try:
            crowd = [asyncio.create_task(send(f"{route}?labelSelector=n{n}")) for n in range(12)]
            status, body, headers = await next(asyncio.as_completed(crowd))
            assert (status, body["reason"], headers["Retry-After"]) == (429, "TooManyRequests", "1")
            assert (await send(EXTERNAL))[0] == 200
            assert await answers_ok(f"{adapter.probe_url}/readyz")
            assert (await send(f"{CUSTOM}/namespaces/busy/gadgets/a/other"))[0] == 404
        finally:
            prometheus.send_signal(signal.SIGCONT)
        await asyncio.gather(*crowd)
    await eventually(lambda: values(route), [1])


async def test_a_stopping_replica_gives_up_its_lease_and_still_answers(sandbox, admin, adapter, values):
    sandbox.exporter.set("parting", 1, namespace="last")
    route = f"{EXTERNAL}/namespaces/last/parting"
    await eventually(lambda: values(route), [1])
    await admin.delete("leases", NAMESPACE, "trimtab-replicas")

    async def holder():
        return (await admin.get("leases", NAMESPACE, "trimtab-replicas"))["spec"].get("holderIdentity", "")

    async with (
        running(sandbox, ["adapter", "replicas"], QUICK | {"serving": {"shutdownDelay": "30s"}}) as leaving,
        calling(sandbox, leaving.secure_port, front_proxy(sandbox)) as send,
    ):
        await eventually(holder, bool)
        leaving.process.handle.terminate()
        await eventually(holder, "")
        assert not await answers_ok(f"{leaving.probe_url}/readyz")
        status, body, headers = await send(route, {"X-Remote-User": "a", "X-Remote-Group": "system:masters"})
        assert (status, body["items"][0]["value"], headers["Connection"]) == (200, "1", "close")
        await leaving.process.stop(signal.SIGKILL)


async def test_the_apis_stay_available_with_prometheus_down(sandbox, admin, namespace, adapter, values):
    sandbox.exporter.set("outage_probe", 1, namespace=namespace)
    route = f"{EXTERNAL}/namespaces/{namespace}/outage_probe"
    await eventually(lambda: values(route), [1])
    await sandbox.prometheus.stop()
    try:

        async def error():
            return (await kubectl(sandbox, "get", "--raw", route))[2]

        await eventually(
            error, lambda text: "cannot reach Prometheus" in text and "query: sum(outage_probe" in text
        )
        # New APIServices make the aggregator check afresh, on an adapter that has never seen Prometheus.
        async with running(sandbox, ["adapter"]) as fresh:
            for api_version in CUSTOM_AND_EXTERNAL:
                await admin.delete("apiservices", "", api_service_name(api_version))
            async with registered(sandbox, fresh.secure_port):
                assert [await is_available(sandbox, each) for each in CUSTOM_AND_EXTERNAL] == [True] * 3
                await admin.apply(manifest("v1", "Namespace", "", "doomed"))
                assert (await kubectl(sandbox, "delete", "namespace", "doomed", "--timeout=90s"))[0] == 0
    finally:
        await sandbox.prometheus.restart()
        await register_apis(sandbox, adapter.secure_port)
    await eventually(lambda: values(route), [1])
