"""The API server and the models must agree on what is valid, since both come from one source."""

import pytest
import yaml

from tests.harness.specs import (
    autoscaler,
    capacity_metric,
    external_metric,
    object_metric,
    pods_metric,
    policy,
    query_metric,
    resource_metric,
    scaler_spec,
    source,
)
from trimtab.sandbox.manifests import manifest
from trimtab_core.documents import Document, DocumentError, validate
from trimtab_core.kube.client import KubeError, Request
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec

NIGHT = {"start": "0 20 * * *", "end": "0 6 * * *"}


async def create(admin, spec):
    params = {"dryRun": "All", "fieldValidation": "Strict"}
    reply = await admin.kube.send(
        Request("POST", AUTOSCALERS.path("default"), autoscaler("default", "x", spec), params)
    )
    return reply.decode(dict)["spec"]


def retargeted(metric, **target):
    source = next(value for value in metric.values() if isinstance(value, dict))
    source["target"] = target
    return scaler_spec(metric)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (scaler_spec(minReplicas=5, maxReplicas=2), "spec.maxReplicas"),
        (scaler_spec(minReplicas=-1), "spec.minReplicas"),
        (scaler_spec(resource_metric(percent=50), minReplicas=0), "nothing here could wake"),
        (scaler_spec(source("Schedule", **NIGHT, maxReplicas=0), minReplicas=0), "nothing here could wake"),
        (
            scaler_spec(
                query_metric("up", value=1), minReplicas=0, behavior={"scaleUp": {"selectPolicy": "Disabled"}}
            ),
            "could never wake",
        ),
        (scaler_spec(source("Schedule", **NIGHT)), "spec.metrics[0].schedule"),
        (
            scaler_spec(source("Schedule", start="8:00", end="0 9 * * *", minReplicas=1)),
            "spec.metrics[0].schedule.start",
        ),
        (scaler_spec(source("Alert", name="Slow")), "spec.metrics[0].alert"),
        (scaler_spec(source("Alert", name="Slow", add="half")), "spec.metrics[0].alert.add"),
        (scaler_spec(source("Proportional", ladder={"nodesToReplicas": [[1]]})), "ladder.nodesToReplicas[0]"),
        (scaler_spec(query_metric("up", value=1, url="http://127.0.0.1")), "spec.metrics[0].prometheus.url"),
        ({"maxReplicas": 3}, "spec.scaleTargetRef"),
        (scaler_spec(target="../other"), "spec.scaleTargetRef.name"),
        (scaler_spec(mode="Dry"), "spec.mode"),
        (scaler_spec(maxReplica=3), "spec.maxReplica"),
        (scaler_spec({"type": "Pods"}), "spec.metrics[0].pods"),
        (scaler_spec(resource_metric(percent=50) | {"type": "Pods"}), "spec.metrics[0].pods"),
        (scaler_spec(resource_metric(percent=0)), "spec.metrics[0].resource.target.averageUtilization"),
        (retargeted(resource_metric(), type="Utilization"), "spec.metrics[0].resource.target"),
        *(
            (retargeted(resource_metric(), **target), "spec.metrics[0].resource.target")
            for target in (
                {"type": "AverageValue", "averageValue": 1, "referenceRequest": 1},
                {"type": "Utilization", "averageUtilization": 50, "referenceRequest": "0"},
                {"type": "Utilization", "averageUtilization": 50, "referenceRequest": "1 core"},
            )
        ),
        (retargeted(pods_metric("m", 1), type="Value", value=1), "spec.metrics[0].pods.target.averageValue"),
        (retargeted(object_metric("m"), type="Value", averageValue=1), "spec.metrics[0].object.target.value"),
        (
            retargeted(external_metric("m"), type="Value", value=1, averageValue=1),
            "spec.metrics[0].external.target",
        ),
        *(
            (scaler_spec(pods_metric("m", bad)), "spec.metrics[0].pods.target.averageValue")
            for bad in ("0", "0.0m", 0, -1, "-1", "10 k", "1MB", True, [1], {})
        ),
        (
            scaler_spec(external_metric("m", {"a": 'b"}'}, value=1)),
            "spec.metrics[0].external.metric.selector.matchLabels.a",
        ),
        *(
            (scaler_spec(capacity_metric("up", 1, maxUnserved=bad)), "from 0.001% to 20%")
            for bad in ("0%", "0.0009%", "20.1%", "0.1", "-1%", "1e-1%", "%", "", "1%\n", "NaN%")
        ),
        (scaler_spec(capacity_metric("up", 1, maxUnserved=0.1)), "target.maxUnserved"),
        (scaler_spec(capacity_metric("up", 1, type="AverageValue", maxUnserved="1%")), "only with type"),
        (retargeted(query_metric("up"), type="Capacity", value=1), "prometheus.target.averageValue"),
        (retargeted(object_metric("m"), type="Capacity", averageValue=1), "object.target.type"),
        *(
            (scaler_spec(metric, forecast={}), "nothing here can be forecast")
            for metric in (
                resource_metric("memory", percent=50),
                resource_metric("memory", "app", percent=50),
                query_metric("latency", value=1),
                object_metric("m", value=1),
                external_metric("m", value=1),
                source("Schedule", **NIGHT, minReplicas=2),
            )
        ),
        (scaler_spec(forecast={"mode": "On"}), "spec.forecast.mode"),
        (scaler_spec(forecast={"startupSeconds": 0}), "spec.forecast.startupSeconds"),
        (scaler_spec(behavior={"scaleUp": {"policies": []}}), "spec.behavior.scaleUp.policies"),
        (
            scaler_spec(behavior={"scaleUp": {"policies": [policy("Pods", 1, 1801)]}}),
            "spec.behavior.scaleUp.policies[0].periodSeconds",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_invalid_spec_is_refused_with_the_field_named(admin, spec, field):
    with pytest.raises(KubeError) as refusal:
        await create(admin, spec)
    assert field in str(refusal.value)
    with pytest.raises(DocumentError):
        validate(Document("spec", spec), AutoscalerSpec)


@pytest.mark.parametrize("quantity", [1, 0.5, "0.5", ".5", "500m", "1Gi", "1e3", "010"])
async def test_a_quantity_may_be_written_any_way_that_an_hpa_takes(admin, quantity):
    stored = await create(
        admin, scaler_spec(pods_metric("m", quantity), behavior={"scaleUp": {"tolerance": quantity}})
    )
    assert validate(Document("spec", stored), AutoscalerSpec).metrics[0].pods.target.average_value == quantity


@pytest.mark.parametrize(
    ("written", "fraction"), [({}, 0.001), ({"maxUnserved": "0.001%"}, 1e-5), ({"maxUnserved": "20%"}, 0.2)]
)
async def test_an_objective_is_a_percentage(admin, written, fraction):
    stored = await create(admin, scaler_spec(capacity_metric("up", "140", **written)))
    assert AutoscalerSpec.model_validate(stored).metrics[0].max_unserved == pytest.approx(fraction)


@pytest.mark.parametrize(
    "metrics",
    [
        [],
        [resource_metric(percent=50)],
        [resource_metric(container="app", average="1")],
        [pods_metric("m", 1)],
        [object_metric("m", average=1)],
        [external_metric("m", average=1)],
        [query_metric("latency", value=1), capacity_metric("up", 1)],
    ],
)
async def test_any_demand_can_be_forecast(admin, metrics):
    stored = await create(admin, scaler_spec(*metrics, forecast={}))
    assert stored["forecast"] == {"mode": "Active", "timeZone": "UTC"}
    assert len(AutoscalerSpec.model_validate(stored).learned) == 1


async def test_behavior_is_never_defaulted(admin):
    assert "behavior" not in await create(admin, scaler_spec())
    assert (await create(admin, scaler_spec(behavior={})))["behavior"] == {}


async def test_real_hpas_convert_by_changing_api_version_and_kind(admin, shared):
    documents = [
        d
        for path in (shared / "manifests").glob("hpa-v2-*.yaml")
        for d in yaml.safe_load_all(path.read_text())
        if d
    ]
    objects = [item for document in documents for item in document.get("items", [document])]
    specs = [item["spec"] for item in objects if item["kind"] == "HorizontalPodAutoscaler"]
    assert len(specs) >= 8
    for spec in specs:
        assert (
            validate(Document("spec", await create(admin, spec)), AutoscalerSpec).max_replicas
            == spec["maxReplicas"]
        )


async def test_a_node_groups_bounds_are_checked(admin):
    spec = {"provider": "sandbox", "minSize": 3, "maxSize": 2}
    with pytest.raises(KubeError, match="maxSize must be at least minSize"):
        await admin.apply(manifest("trimtab.dev/v1alpha1", "NodeGroup", "", "bad", spec=spec))


async def test_a_node_group_cannot_be_pointed_at_other_machines(pool):
    await pool.add("a")
    await pool.change("a", maxSize=9)
    with pytest.raises(KubeError, match="provider and id cannot change"):
        await pool.change("a", id="other")
