"""The replica loop at zero, blind to a rival, and losing every write, on the real program."""

from collections import Counter

import pytest
from aiohttp import web

from tests.harness.refusals import refusing
from tests.harness.services import (
    QUICK,
    condition,
    eventually,
    more_passes,
    own_metric,
    replicas,
    running,
    status,
)
from tests.harness.specs import autoscaler, query_metric, scaler_spec, widget_crd
from trimtab.sandbox.exporter import Exporter
from trimtab.sandbox.manifests import workload
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.kube.client import KubeError
from trimtab_core.serving import listen


class Target(Exporter):
    is_up = True

    async def handle(self, request):
        return await super().handle(request) if self.is_up else web.Response(status=503)


@pytest.fixture(scope="module")
def target():
    return Target()


@pytest.fixture(scope="module")
async def service(sandbox, target):
    async with listen(target.handle, "127.0.0.1", 0) as port:
        server = PrometheusServer(sandbox.processes, sandbox.binaries["prometheus"], [port], "500ms")
        await server.wait_ready()
        async with running(sandbox, ["replicas"], QUICK, {"prometheus-url": server.url}) as started:
            yield started
        await server.stop()


@pytest.fixture
async def scale(admin, namespace, service):
    yield lambda metric, **fields: admin.apply(autoscaler(namespace, "web", scaler_spec(metric, **fields)))
    await admin.delete("autoscalers", namespace, "web")


@pytest.fixture
async def becomes(admin, namespace):
    await admin.apply(workload(namespace, "web", 1))
    return lambda count: eventually(lambda: replicas(admin, namespace), count)


async def test_one_request_an_hour_wakes_a_workload(becomes, scale):
    await scale(query_metric("vector(0)", average="1"), minReplicas=0, idleSeconds=1)
    await becomes(0)
    await scale(query_metric("vector(1 / 3600)", average="1"), minReplicas=0, idleSeconds=1)
    await becomes(1)


async def test_an_exporter_that_dies_while_the_workload_sleeps_is_noticed(
    admin, namespace, target, becomes, scale
):
    target.set("queue", 2)
    metric = query_metric("sum(queue)", average="1", whenEmpty="0")
    await scale(query_metric("sum(queue)", average="1"))
    await becomes(2)
    target.set("queue", 0)
    await scale(metric, minReplicas=0, idleSeconds=1, fallback={"afterSeconds": 1, "replicas": 3})
    await becomes(0)
    target.is_up = False
    try:
        await becomes(3)
        assert "is down" in condition(await status(admin, namespace), "MetricsHealthy")["message"]
    finally:
        target.is_up = True


async def test_it_stands_back_while_scaled_objects_cannot_be_watched(
    admin, namespace, service, becomes, scale
):
    rules = (await admin.get("clusterroles", "", "trimtab-replicas"))["rules"]
    without_keda = [rule for rule in rules if rule["apiGroups"] != ["keda.sh"]]
    crd = widget_crd("scaledobjects", "ScaledObject", name="v1alpha1", subresources={})
    crd["metadata"]["name"], crd["spec"]["group"] = "scaledobjects.keda.sh", "keda.sh"
    await admin.patch("clusterroles", "", "trimtab-replicas", {"rules": without_keda})
    try:
        await admin.apply(crd)
        await scale(query_metric("vector(1)", average="1"))
        await eventually(
            lambda: status(admin, namespace),
            lambda found: "a ScaledObject may manage" in condition(found, "AbleToScale").get("message", ""),
        )
        await scale(query_metric("vector(3)", average="1"))
        await eventually(lambda: status(admin, namespace), lambda found: found["desiredReplicas"] == 3)
        await more_passes(service)
        assert await replicas(admin, namespace) == 1
        await admin.patch("clusterroles", "", "trimtab-replicas", {"rules": rules})
        await becomes(3)
    finally:
        await admin.patch("clusterroles", "", "trimtab-replicas", {"rules": rules})
        await admin.delete("customresourcedefinitions", "", "scaledobjects.keda.sh")


async def test_a_conflict_is_retried_at_once_and_a_run_of_them_backs_off(
    sandbox, admin, namespace, service, becomes, scale
):
    writes = Counter()  # by the failed passes so far, from each of which the runner backs off

    async def conflict():
        writes[await own_metric(service, "trimtab_reconcile_errors_total")] += 1
        return 409

    async def is_refused():
        try:
            await admin.patch("deployments", namespace, "web", {"spec": {"replicas": 1}}, "scale")
        except KubeError as error:
            return error.code == 409
        return False

    async with refusing(sandbox, namespace, "deployments/scale", conflict):
        await eventually(is_refused, True)
        writes.clear()
        await scale(query_metric("vector(3)", average="1"))
        await eventually(lambda: len(writes), lambda seen: seen >= 4)
    await becomes(3)
    before_the_first, *between_later_ones, _ = writes.values()
    assert before_the_first > 2 * max(between_later_ones)
