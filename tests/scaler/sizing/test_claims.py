"""Whose requests a Sizer must leave alone, and which workload a pod is of."""

import msgspec
import pytest

from tests.harness.clusters import owned_by
from tests.harness.specs import external_metric, resource_metric, scaler_spec
from trimtab_core.kube.objects import Metadata
from trimtab_scaler.resources.metrics import ObjectReference
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.claims import Hpa, Vpa, claims
from trimtab_scaler.sizing.workloads import workload_of

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
CPU = resource_metric(percent=50)
MISTYPED = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageValue": "1"}},
}


def made(shape, spec, **metadata):
    return msgspec.convert({"metadata": {"name": "x", "namespace": "shop", **metadata}, "spec": spec}, shape)


def claims_among(*objects):
    sorted_out = ([each for each in objects if isinstance(each, shape)] for shape in (Hpa, Stored, Vpa))
    return claims("shop", ObjectReference.model_validate(WEB), *sorted_out)


SPECS = {
    "CPU": (scaler_spec(CPU), {"cpu"}, {"cpu"}),
    "no metrics": (scaler_spec(), {"cpu"}, {"cpu"}),
    "memory": (scaler_spec(resource_metric("memory", percent=50)), {"memory"}, {"memory"}),
    "one container": (scaler_spec(resource_metric("cpu", "app", percent=50)), {"cpu"}, set()),
    "an average": (scaler_spec(resource_metric(average="1")), set(), set()),
    "averageValue wins over type": (scaler_spec(MISTYPED), set(), set()),
    "another kind of metric": (scaler_spec(external_metric("queue", average=1)), set(), set()),
    "a resource that is never sized": (scaler_spec(resource_metric("hugepages", percent=1)), set(), set()),
    "another workload": (scaler_spec(CPU, target="api"), set(), set()),
    "another kind": (scaler_spec(CPU, kind="StatefulSet"), set(), set()),
    "another group": (scaler_spec(CPU, api_version="example.com/v1"), set(), set()),
    "no group": (scaler_spec(CPU, api_version=""), {"cpu"}, {"cpu"}),
    "a retired group": (scaler_spec(CPU, api_version="extensions/v1beta1"), {"cpu"}, {"cpu"}),
}


@pytest.mark.parametrize("shape", [Hpa, Stored])
@pytest.mark.parametrize(("spec", "app", "proxy"), SPECS.values(), ids=SPECS)
def test_what_is_left_alone(shape, spec, app, proxy):
    found = claims_among(made(shape, spec))
    assert (set(found.left_alone("app")), set(found.left_alone("proxy"))) == (app, proxy)
    assert not claims_among(made(shape, spec, namespace="other")).left_alone("app")


def test_a_reference_request_frees_only_its_own_metric():
    free = resource_metric(percent=50, of="1")
    both = made(Stored, scaler_spec(free, resource_metric("memory", percent=80)))
    assert set(claims_among(both).left_alone("app")) == {"memory"}
    assert set(claims_among(both, made(Hpa, scaler_spec())).left_alone("app")) == {"cpu", "memory"}


@pytest.mark.parametrize(
    ("shape", "owners", "who", "fix"),
    [
        (Stored, [], "the Autoscaler x", "referenceRequest"),
        (Hpa, [], "the HorizontalPodAutoscaler x", "AverageValue target"),
        (Hpa, owned_by("ScaledObject", "so", "keda.sh/v1alpha1"), "the KEDA ScaledObject so", "metricType"),
    ],
)
def test_the_sentence_says_who_and_what_to_do(shape, owners, who, fix):
    why = claims_among(made(shape, scaler_spec(CPU), ownerReferences=owners)).left_alone("app")["cpu"]
    assert why.startswith(who)
    assert fix in why


@pytest.mark.parametrize(
    ("spec", "active"),
    [
        pytest.param({}, "x", id="no policy"),
        pytest.param({"updatePolicy": {}}, "x", id="no mode"),
        pytest.param({"updatePolicy": {"updateMode": "Initial"}}, "x", id="Initial"),
        pytest.param({"updatePolicy": {"updateMode": "Off"}}, None, id="Off"),
        pytest.param({"targetRef": WEB | {"name": "api"}}, None, id="another workload's"),
        pytest.param({"targetRef": None}, None, id="no target"),
    ],
)
def test_an_active_vpa(spec, active):
    assert claims_among(made(Vpa, {"targetRef": WEB} | spec)).vpa == active


SET, RUN = owned_by("ReplicaSet", "web-5d9"), owned_by("Job", "sync-29000000", "batch/v1")
DEPLOYMENT, ROLLOUT = ("apps", "Deployment", "web"), ("argoproj.io", "Rollout", "web")
CRON_JOB, BARE_SET = ("batch", "CronJob", "sync"), ("apps", "ReplicaSet", "web-5d9")
OWNERS = {
    "a Deployment": (SET, {}, owned_by("Deployment", "web"), DEPLOYMENT),
    "a Rollout": (SET, {}, owned_by("Rollout", "web", "argoproj.io/v1alpha1"), ROLLOUT),
    "a CronJob": (RUN, {}, owned_by("CronJob", "sync", "batch/v1"), CRON_JOB),
    "a ReplicaSet of its own": (SET, {"pod-template-hash": "5d9"}, [], BARE_SET),
    "a StatefulSet": (owned_by("StatefulSet", "db"), {}, None, ("apps", "StatefulSet", "db")),
    "a Deployment's ReplicaSet, not yet seen": (SET, {"pod-template-hash": "5d9"}, None, DEPLOYMENT),
    "a Rollout's, not yet seen": (SET, {"rollouts-pod-template-hash": "5d9"}, None, ROLLOUT),
    "nobody's, not yet seen": (SET, {}, None, BARE_SET),
    "a CronJob's Job, not yet seen": (RUN, {}, None, CRON_JOB),
    "a bare pod": ([], {}, None, None),
    "a static pod": (owned_by("Node", "n", "v1"), {}, None, None),
}


@pytest.mark.parametrize(("owners", "labels", "above", "expected"), OWNERS.values(), ids=OWNERS)
def test_a_pods_workload(owners, labels, above, expected):
    def parent_of(owner):
        return (
            None if above is None else msgspec.convert({"uid": owner.uid, "ownerReferences": above}, Metadata)
        )

    pod = msgspec.convert({"ownerReferences": owners, "labels": labels}, Metadata)
    assert workload_of(pod, parent_of) == expected
