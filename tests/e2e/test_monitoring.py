"""The real service's own metrics: they appear, are right, go again, and are as the manual says."""

import re
import shutil
from collections import Counter
from pathlib import Path

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.direct import administrator, call
from tests.harness.pools import nodes_role
from tests.harness.refusals import refusing
from tests.harness.scrapes import scrape, series_of
from tests.harness.services import eventually, run, running
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.sandbox.manifests import application, manifest, workload

PAGE = Path(__file__).parents[2] / "docs/monitoring.md"


@pytest.fixture(scope="module")
async def service(sandbox):
    async with nodes_role(sandbox, ["adapter", "replicas", "nodes", "sizing"]) as started:
        yield started


def watcher(service, prefix, **owner):
    """Gives a function that waits until the series include some, and then gives them all."""

    async def read():
        return series_of(await scrape(service), prefix, **owner)

    def wait(wanted):
        return eventually(read, lambda found: wanted.items() <= found.items() if wanted else not found)

    return wait


async def test_an_autoscalers_series_follow_it_and_its_sources(sandbox, admin, namespace, service):
    shows = watcher(service, "trimtab_autoscaler_", namespace=namespace, autoscaler="web")
    jobs = query_metric(f'jobs{{of="{namespace}"}}', average="10") | {"name": "jobs"}
    floor = query_metric("vector(2)", average="1") | {"name": "floor"}
    sandbox.exporter.set("jobs", 60, of=namespace)
    await admin.apply(
        workload(namespace, "web", 2), autoscaler(namespace, "web", scaler_spec(jobs, floor, maxReplicas=4))
    )
    found = await shows({"current_replicas": 4, "source_value jobs": 15})
    assert {"source_data_age_seconds jobs", "source_data_age_seconds floor"} <= found.keys()
    assert {name: value for name, value in found.items() if "data_age" not in name} == {
        "info Deployment web Active": 1,
        "current_replicas": 4,
        "desired_replicas": 4,
        "min_replicas": 1,
        "max_replicas": 4,
        "paused": 0,
        "limited max_replicas": 1,
        "scale_events_total up": 1,
        "scale_events_total down": 0,
        "proposed_replicas jobs": 6,
        "source_value jobs": 15,
        "source_target jobs": 10,
        "source_winning jobs": 1,
        "source_failing jobs": 0,
        "proposed_replicas floor": 2,
        "source_value floor": 0.5,
        "source_target floor": 1,
        "source_winning floor": 0,
        "source_failing floor": 0,
    }

    sandbox.exporter.set("jobs", None, of=namespace)
    found = await shows({"source_failing jobs": 1, "limited failure": 1})
    assert not {"source_value jobs", "limited max_replicas"} & found.keys()

    await admin.patch("autoscalers", namespace, "web", {"spec": {"metrics": [floor]}})
    found = await shows({"current_replicas": 2, "scale_events_total down": 1})
    assert [name for name in found if "jobs" in name] == []

    await admin.patch(
        "autoscalers", namespace, "web", {"metadata": {"annotations": {"trimtab.dev/paused": "true"}}}
    )
    await shows({"paused": 1})
    await admin.delete("deployments", namespace, "web")
    assert "current_replicas" not in await shows({"limited failure": 1})
    await admin.delete("autoscalers", namespace, "web")
    await shows({})


async def hold_deletion(pool, value):
    annotations = {"delay-deletion.cluster-autoscaler.kubernetes.io/test": value}
    for node in await pool.nodes():
        await pool.admin.patch(
            "nodes", "", node["metadata"]["name"], {"metadata": {"annotations": annotations}}
        )


async def test_a_groups_series_follow_its_growth_and_a_drain(admin, namespace, pool, service):
    shows = watcher(service, "trimtab_node_group_", node_group=pool.name("a"))
    pending = watcher(service, "trimtab_pending_pods")
    await pool.add("quota", {"refusal": "over quota"}, priority=9)
    group = await pool.add("a", {"boot_seconds": 3600}, minSize=2, pricePerHour=0.25, capacityType="Spot")
    await admin.apply(application(namespace, "web", {"load": 0}))
    await shows({"nodes launching": 2, "nodes ready": 0, "cost_per_hour": 0.5})
    await pool.run(2, cpu="500m")
    await pool.run(1, "giant", cpu="64")
    await pool.change("quota", minSize=1)
    await pending({" awaiting_node": 2, " no_group": 1, " only_observed": 0, " other": 0})
    quota = watcher(service, "trimtab_node_group_", node_group=pool.name("quota"))
    assert "cost_per_hour" not in await quota({"backed_off": 1, "scale_events_total up": 0})

    await pool.run(0, "giant")
    await pool.run(0)
    group.boot_seconds = 0
    await shows({"nodes ready": 2})
    await pool.run(2, cpu="500m")
    assert len(set(await pool.wait_ready(2))) == 2
    await pending({" awaiting_node": 0, " no_group": 0, " other": 0})
    await hold_deletion(pool, "true")
    await pool.change("a", minSize=1)
    await shows({"nodes removing": 1, "nodes ready": 1, "nodes unready": 0, "cost_per_hour": 0.5})
    await hold_deletion(pool, None)
    assert await shows({"nodes removing": 0, "target_nodes": 1}) == {
        "info sandbox Active Spot": 1,
        "nodes ready": 1,
        "nodes unready": 0,
        "nodes launching": 0,
        "nodes removing": 0,
        "min_nodes": 1,
        "max_nodes": 5,
        "target_nodes": 1,
        "backed_off": 0,
        "paused": 0,
        "cost_per_hour": 0.25,
        "scale_events_total up": 1,
        "scale_events_total down": 1,
        "evictions_total evicted": 1,
        "evictions_total refused": 0,
        "evictions_total failed": 0,
    }
    await admin.delete("nodegroups", "", pool.name("a"))
    await shows({})


async def test_evictions_that_are_refused_or_forbidden_are_counted(sandbox, namespace, pool, service):
    async def evictions():
        return series_of(
            await scrape(service), "trimtab_node_group_evictions_total", node_group=pool.name("a")
        )

    async def busy_and_then_forbidden():
        return 403 if (await evictions())[" refused"] else 429

    async with refusing(sandbox, namespace, "pods/eviction", busy_and_then_forbidden):
        await pool.add("a", minSize=2)
        await eventually(pool.nodes, lambda nodes: len(nodes) == 2)
        await pool.run(2, cpu="500m")
        assert len(set(await pool.wait_ready(2))) == 2
        await pool.change("a", minSize=1)
        found = await eventually(evictions, lambda found: found[" failed"])
    assert (found[" refused"], found[" evicted"]) == (1, 0)


async def test_a_repeated_request_is_a_cache_hit(sandbox):
    sandbox.exporter.set("parcels", 3, namespace="default")
    path = "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/parcels"
    async with running(
        sandbox, ["adapter"], {"metrics": {"cacheTtl": "1m", "relistInterval": "1s"}}
    ) as adapter:

        async def ask(query=""):
            status, body = await call(sandbox, adapter.secure_port, path + query, administrator(sandbox))
            return status == 200 and len(body["items"])

        async def lookups():
            return Counter(series_of(await scrape(adapter), "trimtab_cache_lookups_total"))

        await eventually(ask, 1)
        before = await lookups()
        await ask()  # the encoded reply is kept
        await ask("?pretty=true")  # and so is Prometheus's answer
        await ask("?labelSelector=size%3Dlarge")
        assert await lookups() - before == {" hit": 2, " miss": 1}
    sandbox.exporter.set("parcels", None, namespace="default")


@pytest.fixture
async def busy(admin, namespace, pool, service):
    """A scrape with a series in every family of the loops."""
    await pool.add("a", pricePerHour=1)
    spec = scaler_spec(query_metric("vector(9)", average="1"), maxReplicas=1)
    await admin.apply(workload(namespace, "web", 1), autoscaler(namespace, "web", spec))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    await admin.apply(manifest("trimtab.dev/v1alpha1", "Sizer", namespace, "web", spec={"targetRef": target}))
    await watcher(service, "trimtab_sizer_", namespace=namespace)({"cpu_cores web app present": 0.1})
    await watcher(service, "trimtab_autoscaler_", namespace=namespace)({"limited web max_replicas": 1})
    await watcher(service, "trimtab_node_group_", node_group=pool.name("a"))({"cost_per_hour": 0})
    return await scrape(service)


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
async def test_promtool_finds_no_fault(busy):
    assert await run("promtool", "check", "metrics", stdin=busy.encode()) == (0, "", "")


def documented(sections):
    implied = {
        "Autoscalers": {"namespace", "autoscaler"},
        "Node groups": {"node_group"},
        "Sizers": {"namespace", "sizer"},
    }
    return {
        name: set(re.findall(r"`(\w+)`", labels)) | implied.get(section.partition("\n")[0], set())
        for section in sections
        for name, labels in re.findall(r"^\| `(trimtab_\w+)` \|(.*?)\|", section, re.MULTILINE)
    }


def test_the_manual_lists_every_metric_with_its_labels(busy):
    sections = PAGE.read_text().split("\n## ")
    listed, optional = documented(sections), documented(s for s in sections if s.startswith("Registration"))
    exported = {
        family.name + "_total" * (family.type == "counter"): {
            frozenset(s.labels) - {"le"} for s in family.samples
        }
        for family in text_string_to_metric_families(busy)
        if not family.name.startswith("process_")
    }
    assert exported.keys() | optional.keys() == listed.keys()
    assert {name: found for name, found in exported.items() if found - {frozenset(listed[name])}} == {}


async def test_a_callers_text_reaches_no_label(service):
    async with aiohttp.ClientSession() as session:
        for path in "apis/made.up/v1/things", "apis/custom.metrics.k8s.io/made.up/pods", "made.up":
            async with session.get(f"https://127.0.0.1:{service.secure_port}/{path}", ssl=False) as response:
                assert response.status in (401, 403)
    text = await scrape(service)
    assert sum(series_of(text, "trimtab_adapter_request_duration_seconds_count").values()) >= 3
    assert "made.up" not in text


async def test_the_loops_series_go_with_the_lease(admin, service, busy):
    roles = "trimtab-replicas", "trimtab-nodes", "trimtab-sizing"
    assert series_of(busy, "trimtab_leader") == {" replicas": 1, " nodes": 1, " sizing": 1}
    try:
        for lease in roles:
            await admin.patch(
                "leases",
                "trimtab",
                lease,
                {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}},
            )
        for prefix in "trimtab_autoscaler_", "trimtab_sizer_", "trimtab_node_group_", "trimtab_pending_pods":
            await watcher(service, prefix)({})
    finally:
        for lease in roles:
            await admin.patch("leases", "trimtab", lease, {"spec": {"holderIdentity": ""}})
    await watcher(service, "trimtab_leader")({" replicas": 1, " nodes": 1, " sizing": 1})
