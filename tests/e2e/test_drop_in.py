"""`trimtab adapter` where prometheus-adapter was."""

import asyncio
import json
import math
import ssl

import pytest

from tests.harness.direct import administrator, call
from tests.harness.drop_in import KUBE_PROMETHEUS_CIPHERS, drop_in, gauge_rule
from tests.harness.services import event_messages, eventually, kubectl, registered, replicas
from tests.harness.specs import external_metric, hpa, resource_metric, scaler_spec, widget, widget_crd
from trimtab.sandbox.install import CUSTOM_AND_EXTERNAL, serving_certificate
from trimtab.sandbox.manifests import application, workload
from trimtab_core.certificates import new_authority, new_client_certificate
from trimtab_core.kube.client import KubeError, Request

RESOURCE_APIS = ("metrics.k8s.io/v1beta1", "metrics.k8s.io/v1")
CUSTOM = "/apis/custom.metrics.k8s.io/v1beta1"
EXTERNAL = "/apis/external.metrics.k8s.io/v1beta1"


def usage_rule(container_query, node_query):
    by = "sum by (<<.GroupBy>>) ({})".format
    queries = {"containerQuery": by(container_query), "nodeQuery": by(node_query)}
    return {**queries, "containerLabel": "container", "resources": {"template": "<<.Resource>>"}}


RULES = {
    "rules": [gauge_rule('{__name__=~"drop_.*"}')],
    "externalRules": [
        gauge_rule("drop_broken", "sum(<<.Series>>{<<.LabelMatchers>>}[1m])"),
        gauge_rule("drop_Mixed", "<<.Series>>{<<.LabelMatchers>>}"),
    ],
    "resourceRules": {
        "cpu": usage_rule(
            'irate(container_cpu_usage_seconds_total{<<.LabelMatchers>>,container!=""}[1m])',
            "machine_cpu{<<.LabelMatchers>>}",
        ),
        "memory": usage_rule(
            'container_memory_working_set_bytes{<<.LabelMatchers>>,container!=""}',
            "machine_memory{<<.LabelMatchers>>}",
        ),
        "window": "1s",
    },
}


def tls_flags(sandbox, name="drop-in"):
    certificate, key = serving_certificate(sandbox, name)
    return "--tls-cert-file", certificate, f"--tls-private-key-file={key}"


@pytest.fixture(scope="module")
async def adapter(sandbox):
    list_only = {"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["list"]}
    arguments = [
        *tls_flags(sandbox),
        "--cert-dir=/tmp/cert",
        "--v=4",
        "--v=2",
        "--logtostderr=true",
        "--metrics-cache-ttl=1s",
    ]
    async with (
        drop_in(sandbox, RULES, *arguments, rbac=[list_only]) as service,
        registered(sandbox, service.secure_port, (*CUSTOM_AND_EXTERNAL, *RESOURCE_APIS)),
    ):
        yield service


@pytest.fixture
def shown(sandbox, adapter):
    async def output(*arguments):
        _, printed, errors = await kubectl(sandbox, *arguments)
        return " ".join((printed + errors).split())

    return output


def test_each_flag_with_no_effect_gives_one_warning(adapter):
    lines = map(json.loads, adapter.process.log.splitlines())
    assert [line["flag"] for line in lines if "no effect" in line["event"]] == ["--v", "--logtostderr"]


async def test_kubectl_top_get_and_explain(sandbox, admin, namespace, shown):
    sandbox.exporter.set("machine_cpu", 250, node="roomy")
    sandbox.exporter.set("machine_memory", 100 * 2**30, node="roomy")
    await admin.apply(
        application(namespace, "web", {"load": 0, "memory": "48Mi"}),
        workload(namespace, "web", 1, kind="StatefulSet"),
    )
    await eventually(lambda: shown("top", "pods", "-n", namespace, "--no-headers"), "web-0 0m 48Mi")
    assert (
        await shown("top", "pod", "web-0", "-n", namespace, "--containers", "--no-headers")
        == "web-0 app 0m 48Mi"
    )
    assert await shown("top", "nodes", "roomy", "--no-headers") == "roomy 250000m 25% 102400Mi 10%"
    assert f"{namespace} web-0 0 48Mi 1s" in await shown("get", "podmetrics", "-A")
    await eventually(
        lambda: shown("explain", "podmetrics.containers"), lambda text: "Each container's usage" in text
    )
    assert "NodeMetrics" in await shown("api-resources", "--api-group=metrics.k8s.io")

    for api_version in RESOURCE_APIS:
        pods = f"/apis/{api_version}/namespaces/{namespace}/pods"
        one = await admin.kube.get(f"{pods}/web-0", dict)
        assert (one["kind"], one["apiVersion"], one["metadata"]["labels"]["app"]) == (
            "PodMetrics",
            api_version,
            "web",
        )
        assert (await admin.kube.get(pods, dict, {"fieldSelector": "metadata.name!=web-0"}))["items"] == []
        with pytest.raises(KubeError, match='pods "absent" not found'):
            await admin.kube.get(f"{pods}/absent", dict)


@pytest.mark.usefixtures("adapter")
async def test_the_aggregator_takes_our_discovery_and_openapi(admin):
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

    async def freshness():
        groups = (await admin.kube.send(Request("GET", "/apis", accept=accept))).decode(dict)["items"]
        return [
            v["freshness"]
            for group in groups
            if "metrics" in group["metadata"]["name"]
            for v in group["versions"]
        ]

    await eventually(freshness, ["Current"] * 5)
    await eventually(
        lambda: admin.kube.send(Request("GET", "/openapi/v2")),
        lambda reply: b"io.k8s.metrics.v1beta1.PodMetrics" in reply.body,
    )


@pytest.mark.usefixtures("adapter")
async def test_a_memory_hpa_works_without_metrics_server(admin, namespace):
    scaler = hpa(namespace, "web", scaler_spec(resource_metric("memory", percent=25), maxReplicas=3))
    await admin.apply(application(namespace, "web", {"load": 50}), workload(namespace, "web", 1), scaler)
    await eventually(lambda: replicas(admin, namespace), 3)


@pytest.mark.usefixtures("adapter")
async def test_a_pod_with_a_nan_sample_is_absent_not_idle(sandbox, admin, namespace, shown):
    await admin.apply(
        application(namespace, "web", {"load": 0}), workload(namespace, "web", 1, kind="StatefulSet")
    )
    await eventually(lambda: shown("top", "pod", "web-0", "-n", namespace), lambda text: "64Mi" in text)
    sandbox.exporter.set(
        "container_memory_working_set_bytes", math.nan, namespace=namespace, pod="web-0", container="proxy"
    )
    await eventually(
        lambda: shown("top", "pod", "web-0", "-n", namespace), lambda text: "NaN or an infinity" in text
    )


async def test_a_broken_rule_tells_the_hpa_why_and_troubles_no_other(sandbox, admin, namespace, shown):
    for name, value, shard in (
        ("drop_broken", 1, "a"),
        ("drop_Mixed", 30, "a"),
        ("drop_Mixed", math.inf, "b"),
    ):
        sandbox.exporter.set(name, value, namespace=namespace, shard=shard)
    metrics = external_metric("drop_broken", value="1"), external_metric("drop_Mixed", average="10")
    await admin.apply(workload(namespace, "web", 1), hpa(namespace, "web", scaler_spec(*metrics)))
    await eventually(lambda: replicas(admin, namespace), 3)
    await eventually(
        lambda: event_messages(admin, namespace, "FailedGetExternalMetric"),
        lambda found: any(
            "got range vector" in text and "externalRules[0], query: sum(drop_broken" in text
            for text in found
        ),
    )
    assert "Warning: series that are NaN or infinite" in await shown(
        "get", "--raw", f"{EXTERNAL}/namespaces/{namespace}/drop_mixed"
    )


@pytest.mark.usefixtures("adapter")
async def test_a_new_series_on_a_new_crd_is_served_without_a_relist_or_a_watch(sandbox, admin, namespace):
    path = f"{CUSTOM}/namespaces/{namespace}/sprockets.example.com/*/drop_teeth"
    with pytest.raises(KubeError, match="no such resource"):
        await admin.kube.get(path, dict)
    await admin.apply(widget_crd("sprockets", "Sprocket"), widget(namespace, "big", 1, kind="Sprocket"))
    sandbox.exporter.set("drop_teeth", 42, namespace=namespace, sprocket="big")
    found = await eventually(lambda: admin.kube.get(path, dict), lambda answer: answer["items"])
    assert [(item["describedObject"]["name"], item["value"]) for item in found["items"]] == [("big", "42")]


async def test_a_cached_answer_keeps_its_time_and_still_follows_the_pods(sandbox, admin, namespace):
    await admin.apply(workload(namespace, "web", 2, kind="StatefulSet"))
    for number in range(2):
        sandbox.exporter.set("drop_level", 1, namespace=namespace, pod=f"web-{number}")
    await eventually(
        lambda: admin.kube.get(f"{CUSTOM}/namespaces/{namespace}/pods/*/drop_level", dict),
        lambda answer: len(answer["items"]) == 2,
    )
    async with drop_in(sandbox, RULES, *tls_flags(sandbox, "cached"), "--metrics-cache-ttl=1h") as cached:

        async def items():
            path = f"{CUSTOM}/namespaces/{namespace}/pods/*/drop_level"
            return (await call(sandbox, cached.secure_port, path, administrator(sandbox)))[1]["items"]

        first = await items()
        assert (
            await call(sandbox, cached.secure_port, f"{CUSTOM}/namespaces/{namespace}/pods/*/drop_level")
        )[0] == 403
        await admin.patch("statefulsets", namespace, "web", {"spec": {"replicas": 1}})
        await eventually(items, first[:1])


async def handshake(port, ciphers="DEFAULT"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
    certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.close()
    return certificate


async def test_kube_prometheuss_arguments_and_rules_with_a_root_that_cannot_be_written(sandbox, shared):
    config = shared / "adapter-configs/kube-prometheus.configmap.yaml"
    suites = f"--tls-cipher-suites={','.join(KUBE_PROMETHEUS_CIPHERS)}"
    async with drop_in(sandbox, config, "--cert-dir=/proc/read-only", suites) as service:
        assert await handshake(service.secure_port, ciphers="ECDHE-ECDSA-AES128-SHA")
        with pytest.raises((ssl.SSLError, ConnectionError)):
            await handshake(service.secure_port, ciphers="ECDHE-ECDSA-AES256-SHA384")


async def test_rules_and_certificates_reload_and_a_bad_edit_keeps_the_last_good_ones(
    sandbox, namespace, tmp_path
):
    config, flags = tmp_path / "config.yaml", tls_flags(sandbox, "reloading")
    sandbox.exporter.set("reload_level", 3, namespace=namespace)

    def write(factor, key="metricsQuery"):
        rule = json.dumps(gauge_rule("reload_level", f"{factor} * <<.Series>>{{<<.LabelMatchers>>}}"))
        config.write_text(f"externalRules: [{rule.replace('metricsQuery', key)}]")

    write(1)
    async with drop_in(sandbox, config, *flags) as service:

        async def get(path):
            return (await call(sandbox, service.secure_port, path, administrator(sandbox)))[1]

        async def values():
            return [
                item["value"]
                for item in (await get(f"{EXTERNAL}/namespaces/{namespace}/reload_level")).get("items", ())
            ]

        async def reports(name, state):
            await eventually(
                lambda: get("/metrics"),
                lambda text: f'last_reload_successful{{config="{name}"}} {state}' in text,
            )

        await eventually(values, ["3"])
        write(100, "metricQuery")
        await reports("rules", 0)
        assert await values() == ["3"]
        assert "config.yaml:1: externalRules[0].metricQuery: unknown key" in service.process.log
        write(2)
        await eventually(values, ["6"])
        await reports("rules", 1)

        before = await handshake(service.secure_port)
        flags[1].write_text("half a certificate")
        await reports("certificate", 0)
        assert await handshake(service.secure_port) == before
        serving_certificate(sandbox, "reloading")
        await eventually(lambda: handshake(service.secure_port), lambda now: now != before)


async def test_authority_flags_replace_the_clusters(sandbox, tmp_path):
    proxies = new_authority("own-proxies")
    authority_file, _ = proxies.save(tmp_path, "proxies")
    arguments = [
        f"--requestheader-client-ca-file={authority_file}",
        "--requestheader-username-headers=X-Who",
        "--authorization-always-allow-paths=/readyz,/open*",
    ]
    async with drop_in(sandbox, RULES, *tls_flags(sandbox, "flags"), *arguments) as service:
        proxy = new_client_certificate(proxies, "any-name")
        requests = [
            ("/apis", proxy, {"X-Who": "me"}),
            ("/apis", proxy, {"X-Remote-User": "me"}),
            ("/openapi/v2", None, {}),
            ("/livez", None, {}),
        ]
        assert [(await call(sandbox, service.secure_port, *request))[0] for request in requests] == [
            200,
            401,
            200,
            200,
        ]
