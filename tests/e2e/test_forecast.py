"""Forecasts on the real program, from a Prometheus with a past in which the load steps up each day."""

import signal
import time
from types import SimpleNamespace

import pytest

from tests.harness.backfill import DAY, prometheus_with_past
from tests.harness.services import QUICK, condition, eventually, more_passes, replicas, running, status
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.sandbox.manifests import workload
from trimtab_scaler.replicas.startup import DEFAULT_SECONDS
from trimtab_scaler.resources.autoscaler import REFRESH

LOW, HIGH, FOR_ONE_POD = 20, 80, 10
STARTUP_SECONDS = 900
SETTINGS = QUICK | {
    "replicas": QUICK["replicas"] | {"historyBudget": 50},
    "leaderElection": {"leaseDuration": "3s"},
}


@pytest.fixture(scope="module")
async def start(sandbox):
    """Starts trimtab. Today's step is due in less time than a pod needs."""
    now = time.time()
    step = now + STARTUP_SECONDS / 2

    def daily(moment):
        return HIGH if (moment - step) % DAY < 3 * 3600 else LOW

    past = {"daily_load": daily, "new_load": lambda moment: LOW if moment > now - 3600 else None}
    for name in past:
        sandbox.exporter.set(name, LOW)
    async with prometheus_with_past(past, days=8, sandbox=sandbox) as prometheus:
        yield lambda: running(sandbox, ["replicas"], SETTINGS, {"prometheus-url": prometheus.url})
    for name in past:
        sandbox.exporter.set(name, None)


async def test_replicas_rise_before_the_daily_step_and_stay_through_a_crash(start, admin, namespace):
    async def apply(name, query, **forecast):
        spec = scaler_spec(query_metric(query, average=str(FOR_ONE_POD)), target=name, forecast=forecast)
        await admin.apply(workload(namespace, name, LOW // FOR_ONE_POD), autoscaler(namespace, name, spec))

    async def reaches(name, reason):
        return await eventually(
            lambda: status(admin, namespace, name),
            lambda seen: condition(seen, "Forecasting").get("reason") == reason,
            seconds=180,  # the learners give way to every other process
        )

    await apply("web", "daily_load", startupSeconds=STARTUP_SECONDS)
    await apply("watched", "daily_load", startupSeconds=STARTUP_SECONDS, mode="Observe")
    await apply("young", "new_load")
    await apply("later", "daily_load", startupSeconds=30)
    async with start() as service:
        await reaches("web", "Trusted")
        await eventually(lambda: replicas(admin, namespace), lambda count: count >= HIGH // FOR_ONE_POD)
        before = await reaches("web", "Trusted")
        assert before["winner"] == "forecast"
        assert before["forecast"][0]["historySeconds"] > 7 * DAY

        watched = await reaches("watched", "Observing")
        young = await reaches("young", "NotEnoughHistory")
        await more_passes(service, 6)
        assert watched["forecast"][0]["replicas"] >= HIGH // FOR_ONE_POD
        assert young["forecast"][0]["historySeconds"] < 2 * 3600
        assert [await replicas(admin, namespace, name) for name in ("watched", "young")] == [2, 2]

        assert (await reaches("later", "Trusted"))["expected"]
        await service.process.stop(signal.SIGKILL)
    count = await replicas(admin, namespace)
    for name in "web", "later":
        await admin.patch("autoscalers", namespace, name, {"metadata": {"annotations": {REFRESH: "crashed"}}})

    # With no scale-down window, only the wait for history keeps the count from falling to 2.
    async with start() as successor:
        await eventually(lambda: status(admin, namespace), lambda seen: seen.get("refreshed") == "crashed")
        loading = await eventually(
            lambda: status(admin, namespace, "later"), lambda seen: seen.get("refreshed") == "crashed"
        )
        assert loading["expected"], "the nodes that were bought for it must stay"
        after = await reaches("web", "Trusted")
        await more_passes(successor, 6)
        assert after["forecast"][0]["historySeconds"] >= before["forecast"][0]["historySeconds"] - 600
        assert await replicas(admin, namespace) >= count
        decisions = (await status(admin, namespace))["decisions"]
        assert all(each["toReplicas"] > each["fromReplicas"] for each in decisions)
        measured = await reaches("young", "NotEnoughHistory")
        assert measured["forecast"][0]["startupSeconds"] < DEFAULT_SECONDS


async def test_a_dead_exporters_zero_is_doubted_even_with_no_shrink_to_show_it(sandbox, admin, namespace):
    died = time.time() - 600
    dead = SimpleNamespace(prometheus=SimpleNamespace(target_ports=[sandbox.processes.free_port()]))
    spec = scaler_spec(query_metric("sum(lost_load)", average="10", whenEmpty="0"), forecast={})
    await admin.apply(workload(namespace, "web", 1), autoscaler(namespace, "web", spec))
    past = {"lost_load": lambda moment: 5 if moment < died else None}
    async with (
        prometheus_with_past(past, days=0.05, sandbox=dead) as prometheus,
        running(sandbox, ["replicas"], QUICK, {"prometheus-url": prometheus.url}),
    ):
        await eventually(
            lambda: status(admin, namespace),
            lambda seen: "is down" in condition(seen, "ScalingActive").get("message", ""),
        )
