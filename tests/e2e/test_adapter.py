"""The adapter alone, with the built-in rules, behind the real aggregator."""

import math

import pytest

from tests.harness.direct import administrator, call
from tests.harness.services import eventually, kubectl, registered, replicas, running
from tests.harness.specs import external_metric, hpa, object_metric, pods_metric, scaler_spec
from trimtab.sandbox.install import CUSTOM_AND_EXTERNAL, api_service_name, is_available, register_apis
from trimtab.sandbox.manifests import application, knobs, manifest, workload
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
