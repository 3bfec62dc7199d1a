"""The replica loop on trimtab's own rules, under the least RBAC of its roles."""

import math

import pytest

from tests.harness.services import (
    QUICK,
    condition,
    event_messages,
    eventually,
    kubectl,
    more_passes,
    registered,
    replicas,
    running,
    status,
)
from tests.harness.specs import (
    autoscaler,
    external_metric,
    hpa,
    object_metric,
    pods_metric,
    policy,
    resource_metric,
    scaler_spec,
    widget,
    widget_crd,
)
from trimtab.sandbox.manifests import application, manifest, pod_template, workload

BACKLOG = external_metric("backlog", average="10")


@pytest.fixture(scope="module")
async def service(sandbox):
    settings = QUICK | {"replicas": QUICK["replicas"] | {"cpuInitializationPeriod": "0s"}}
    async with (
        running(sandbox, ["adapter", "replicas"], settings) as started,
        registered(sandbox, started.secure_port),
    ):
        yield started


@pytest.fixture
def backlog(sandbox, namespace, service):
    return lambda value, name="backlog", **labels: sandbox.exporter.set(
        name, value, namespace=namespace, **labels
    )


@pytest.fixture
def reason_of(admin, namespace):
    async def read(name, autoscaler_name="web"):
        return condition(await status(admin, namespace, autoscaler_name), name).get("reason")

    return read


@pytest.mark.usefixtures("service")
async def test_cpu_beats_qps_and_a_live_edit_takes_effect(sandbox, admin, namespace):
    def spec(percent, mode):
        metrics = (
            pods_metric("http_requests_per_second", "70") | {"name": "qps"},
            resource_metric(percent=percent),
        )
        return scaler_spec(*metrics, mode=mode, behavior={"scaleUp": {"policies": [policy("Pods", 1, 600)]}})

    async def proposals():
        return [
            (each["name"], each.get("replicas"))
            for each in (await status(admin, namespace)).get("proposals", ())
        ]

    await admin.apply(application(namespace, "web", {"load": 210}), workload(namespace, "web", 3))
    await admin.apply(autoscaler(namespace, "web", spec(60, "Observe")))
    await eventually(proposals, [("qps", 3), ("cpu", 4)])
    observed = await status(admin, namespace)
    assert (observed["desiredReplicas"], observed["winner"], await replicas(admin, namespace)) == (
        4,
        "cpu",
        3,
    )
    assert observed["currentMetrics"][1]["resource"]["current"]["averageUtilization"] == pytest.approx(
        70, abs=10
    )

    await admin.apply(autoscaler(namespace, "web", spec(60, "Active")))
    await eventually(lambda: replicas(admin, namespace), 4)
    await eventually(
        lambda: event_messages(admin, namespace, "SuccessfulRescale"),
        lambda found: "New size: 4; reason: cpu is" in "".join(found),
    )
    _, table, _ = await kubectl(sandbox, "get", "autoscalers", "-n", namespace)
    assert table.split()[:9] == [
        "NAME",
        "REFERENCE",
        "MIN",
        "MAX",
        "REPLICAS",
        "DESIRED",
        "STATE",
        "WINNER",
        "TARGETS",
    ]
    assert table.splitlines()[1].split()[:4] == ["web", "Deployment/web", "1", "100"]

    await admin.apply(autoscaler(namespace, "web", scaler_spec(resource_metric(percent=300))))
    await eventually(lambda: replicas(admin, namespace), 1)


@pytest.mark.usefixtures("service")
async def test_container_memory_and_object_metrics(admin, namespace):
    metrics = {
        "memory": resource_metric("memory", container="app", percent=25),
        "ingress": object_metric(
            "http_requests_per_second", ("networking.k8s.io/v1", "Ingress", "ingress"), average="100"
        ),
    }
    for name, metric in metrics.items():
        spec = scaler_spec(metric, target=name, mode="Observe")
        await admin.apply(
            application(namespace, name, {"load": 350}),
            workload(namespace, name, 2),
            autoscaler(namespace, name, spec),
        )
    for name in metrics:
        await eventually(
            lambda name=name: status(admin, namespace, name), lambda found: found.get("desiredReplicas") == 4
        )


async def test_it_scales_every_kind_with_a_scale_subresource(admin, namespace, backlog):
    backlog(30)
    kinds = {
        "Deployment": "apps/v1",
        "ReplicaSet": "apps/v1",
        "StatefulSet": "apps/v1",
        "ReplicationController": "v1",
    }
    for kind, api_version in (*kinds.items(), ("Gizmo", "example.com/v1")):
        await admin.apply(
            autoscaler(
                namespace,
                kind.lower(),
                scaler_spec(BACKLOG, target=kind.lower(), kind=kind, api_version=api_version),
            )
        )
    await admin.apply(*(workload(namespace, kind.lower(), 1, kind=kind) for kind in kinds))
    await eventually(lambda: status(admin, namespace, "gizmo"), lambda found: "Install its CRD" in str(found))
    await admin.apply(widget_crd("gizmos", "Gizmo"), widget(namespace, "gizmo", 1, kind="Gizmo"))
    for kind in (*kinds, "Gizmo"):
        await eventually(lambda kind=kind: replicas(admin, namespace, kind.lower(), kind), 3)


@pytest.mark.parametrize("bad", [None, math.nan, math.inf], ids=["empty", "NaN", "infinite"])
async def test_a_bad_answer_holds_the_count_and_a_healthy_metric_can_still_raise_it(
    admin, namespace, backlog, bad
):
    backlog(40, "flaky")
    backlog(10)
    await admin.apply(
        workload(namespace, "web", 1),
        autoscaler(namespace, "web", scaler_spec(BACKLOG, external_metric("flaky", average="10"))),
    )
    await eventually(lambda: replicas(admin, namespace), 4)

    backlog(bad, "flaky")
    held = await eventually(
        lambda: status(admin, namespace),
        lambda found: condition(found, "ScalingActive").get("status") == "False",
    )
    assert f'query: sum(flaky{{namespace="{namespace}"}})' in condition(held, "ScalingActive")["message"]
    assert (held["desiredReplicas"], await replicas(admin, namespace)) == (4, 4)

    backlog(60)
    await eventually(lambda: replicas(admin, namespace), 6)
    assert condition(await status(admin, namespace), "MetricsHealthy")["status"] == "False"
    await eventually(lambda: event_messages(admin, namespace, "FailedGetExternalMetric"), bool)


async def test_prometheus_failing_holds_the_count(sandbox, admin, namespace, backlog, reason_of):
    backlog(30)
    await admin.apply(workload(namespace, "web", 1), autoscaler(namespace, "web", scaler_spec(BACKLOG)))
    await eventually(lambda: replicas(admin, namespace), 3)
    await sandbox.prometheus.stop()
    try:
        await eventually(lambda: reason_of("ScalingActive"), "FailedGetExternalMetric")
        message = condition(await status(admin, namespace), "ScalingActive")["message"]
        assert "cannot reach Prometheus" in message
        assert "query: sum(backlog" in message
        assert await replicas(admin, namespace) == 3
    finally:
        await sandbox.prometheus.restart()
    backlog(10)
    await eventually(lambda: replicas(admin, namespace), 1)


async def test_it_stands_back_from_an_hpa(admin, namespace, backlog, service):
    backlog(50)
    await admin.apply(
        workload(namespace, "web", 2),
        hpa(namespace, "stock", scaler_spec(external_metric("absent", value="1"))),
    )
    await admin.apply(autoscaler(namespace, "web", scaler_spec(BACKLOG)))
    found = await eventually(
        lambda: status(admin, namespace), lambda found: found.get("desiredReplicas", 0) > 2
    )
    assert (
        "HorizontalPodAutoscaler stock also scales Deployment/web"
        in condition(found, "AbleToScale")["message"]
    )
    await more_passes(service)
    assert await replicas(admin, namespace) == 2
    await admin.delete("horizontalpodautoscalers", namespace, "stock")
    await eventually(lambda: replicas(admin, namespace), 5)


async def test_the_older_active_autoscaler_wins_and_an_observer_blocks_nobody(
    admin, namespace, backlog, reason_of
):
    backlog(20)
    await admin.apply(
        workload(namespace, "web", 1),
        autoscaler(namespace, "observer", scaler_spec(BACKLOG, mode="Observe", minReplicas=9)),
        autoscaler(namespace, "older", scaler_spec(BACKLOG)),
        autoscaler(namespace, "newer", scaler_spec(BACKLOG, minReplicas=5)),
    )
    await eventually(lambda: reason_of("AbleToScale", "newer"), "ConflictingAutoscaler")
    await eventually(lambda: replicas(admin, namespace), 2)
    assert "decisions" not in await status(admin, namespace, "newer")
    await admin.delete("autoscalers", namespace, "older")
    await eventually(lambda: replicas(admin, namespace), 5)


async def test_pods_that_only_share_the_labels_are_reported_and_not_counted(
    sandbox, admin, namespace, backlog
):
    job_pod = pod_template("web", restartPolicy="Never")
    await admin.apply(
        workload(namespace, "web", 2),
        manifest("batch/v1", "Job", namespace, "migrate", spec={"template": job_pod}),
    )
    pods = await eventually(
        lambda: sandbox.pods.lookup((namespace, "app", "web")),
        lambda found: sum(p.is_ready for p in found) == 3,
    )
    for pod in pods:
        backlog(10 if pod.metadata.name.startswith("web") else 900, "effort", pod=pod.metadata.name)
    await admin.apply(autoscaler(namespace, "web", scaler_spec(pods_metric("effort", "10"))))
    found = await eventually(
        lambda: status(admin, namespace), lambda found: found.get("summary") == "effort: 10/10"
    )
    assert "Job/migrate" in condition(found, "SelectorShared")["message"]
    assert await replicas(admin, namespace) == 2


@pytest.mark.usefixtures("service")
async def test_a_target_that_cannot_be_scaled_says_why(admin, namespace, reason_of):
    await admin.apply(
        widget_crd(), widget(namespace, "blind", 1, selector=""), workload(namespace, "asleep", 0)
    )
    cases = {
        "missing": ({}, "AbleToScale", "FailedGetScale"),
        "daemons": ({"kind": "DaemonSet"}, "AbleToScale", "FailedGetScale"),
        "blind": ({"kind": "Widget", "api_version": "example.com/v1"}, "ScalingActive", "InvalidSelector"),
        "asleep": ({}, "ScalingActive", "ScalingDisabled"),
    }
    for name, (target, condition_type, reason) in cases.items():
        await admin.apply(autoscaler(namespace, name, scaler_spec(BACKLOG, target=name, **target)))
        await eventually(
            lambda name=name, condition_type=condition_type: reason_of(condition_type, name), reason
        )
    assert await replicas(admin, namespace, "asleep") == 0
