"""The count under faults. The role runs in this process, where its clock and its writes can be spoilt."""

import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from prometheus_client import CollectorRegistry

from tests.harness.services import condition, eventually, replicas, status
from tests.harness.specs import autoscaler, policy, query_metric, scaler_spec
from trimtab.sandbox.manifests import workload
from trimtab.scaler_wiring import replicas_role
from trimtab.settings import Settings
from trimtab_core.clock import Clock
from trimtab_core.kube import client as kube_client
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.scale import Scales
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.runtime import Election, Runtime
from trimtab_core.tasks import background
from trimtab_scaler.replicas.observation import counted
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.verifying.verifier import Verifier

HOUR = 3600
ONE_POD_IN_TEN_MINUTES = {"scaleUp": {"policies": [policy("Pods", 1, 600)]}}


class WrongClock(Clock):
    def __init__(self, error):
        self.error = error
        super().__init__()

    def _wall_epoch(self):
        return super()._wall_epoch() + self.error


@pytest.fixture
async def leader(sandbox, namespace):
    """Yields a function that waits for several passes, and gives the count after them."""

    @asynccontextmanager
    async def lead(clock=None):
        clock, registry = clock or Clock(), CollectorRegistry()
        endpoint = Endpoint(parse_urls(sandbox.prometheus.url), Access())

        def passes():
            name = "trimtab_reconcile_duration_seconds_count"
            return registry.get_sample_value(name, {"controller": "replicas"})

        async def settled():
            goal = passes() + 4
            await eventually(passes, lambda seen: seen >= goal)
            await eventually(
                lambda: status(sandbox.admin, namespace),
                lambda found: condition(found, "ScalingLimited").get("reason") == "ScaleUpLimit",
            )
            return await replicas(sandbox.admin, namespace)

        async with AsyncExitStack() as stack:
            kube = await stack.enter_async_context(kube_client.connect(sandbox.admin.kube.cluster, clock))
            runtime = Runtime(kube, clock, registry, Election(namespace, "test", 15))
            client = await stack.enter_async_context(connect(endpoint, clock, runtime.prometheus_metrics))
            role = await replicas_role(
                runtime, None, client, Settings(), stack, period_seconds=0.05, serves_apis=False
            )
            async with background(role.run()):
                yield settled

    yield lead
    await sandbox.admin.delete("autoscalers", namespace, "web")


@pytest.fixture
async def create(admin, namespace):
    spec = scaler_spec(query_metric("vector(50)", average="1"), behavior=ONE_POD_IN_TEN_MINUTES)
    await admin.apply(workload(namespace, "web", 1), autoscaler(namespace, "web", spec))
    return lambda: admin.apply(autoscaler(namespace, "web", spec))


async def test_no_wall_clock_frees_a_limit(create, leader):
    async with leader(clock := WrongClock(-HOUR)) as settled:
        assert await settled() == 2
        clock.error = 0
        assert await settled() == 2
    async with leader(WrongClock(HOUR)) as settled:
        assert await settled() == 2


async def test_a_jump_of_the_whole_clusters_time_frees_no_limit(create, leader, monkeypatch):
    async with leader(clock := Clock()) as settled:
        assert await settled() == 2
        monkeypatch.setattr(clock, "now", lambda: time.time() + HOUR)
        assert await settled() == 2


async def test_a_new_autoscaler_is_bound_by_its_namesakes_changes(admin, namespace, create, leader):
    async with leader() as settled:
        assert await settled() == 2
        await admin.delete("autoscalers", namespace, "web")
        await create()
        assert await settled() == 2


@pytest.mark.parametrize("codes", [[429], [504], [0, 409]], ids=["refused", "failed", "landed late"])
async def test_a_write_counts_if_it_took_effect_whatever_its_answer(create, leader, monkeypatch, codes):
    write, answers = Scales.write, list(codes)

    async def spoilt(*arguments):
        scale = await write(*arguments) if len(answers) <= 1 else None
        if answers:
            raise KubeError(answers.pop(0), "spoilt")
        return scale

    monkeypatch.setattr(Scales, "write", spoilt)
    async with leader() as settled:
        await eventually(lambda: answers, [])
        assert await settled() == 2


async def test_load_that_rises_during_a_slow_check_is_not_shrunk_on(admin, namespace, leader, monkeypatch):
    clock, load = Clock(), [1]

    async def read(*_):
        return counted(load[-1], "the load")

    async def slowly_verified(_, reading, _case):
        load.append(50)
        monkeypatch.setattr(clock, "monotonic", lambda: time.monotonic() + 3)
        return reading

    monkeypatch.setattr(Queries, "read", read)
    monkeypatch.setattr(Verifier, "verified", slowly_verified)
    behavior = ONE_POD_IN_TEN_MINUTES | {"scaleDown": {"stabilizationWindowSeconds": 0}}
    spec = scaler_spec(query_metric("load", average="1"), behavior=behavior)
    await admin.apply(workload(namespace, "web", 3), autoscaler(namespace, "web", spec))
    async with leader(clock) as settled:
        assert await settled() == 4
    assert [made["toReplicas"] for made in (await status(admin, namespace))["decisions"]] == [4]
