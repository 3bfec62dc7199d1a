"""Every query, on the sandbox's Prometheus, after two real replicas have played every role."""

import asyncio
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.advice import advised_story
from tests.harness.boards import BOARDS, RULES, View, panels, targets, variables
from tests.harness.direct import administrator, call
from tests.harness.pools import Pool
from tests.harness.remembered import remembering
from tests.harness.scrapes import scrape
from tests.harness.services import QUICK, eventually, own_metric, replicas, running
from tests.harness.specs import autoscaler, external_metric, query_metric, scaler_spec
from trimtab.roles import ROLES, api_service_rules, authority_rules, granting, webhook_rules
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.manifests import manifest, workload
from trimtab_core.tasks import background
from trimtab_scaler.replicas import advice_metrics
from trimtab_scaler.replicas.metrics import AutoscalerMetrics

SHOP = "watched"
WEB, LOOKALIKE = "web.v1", "web-v1"
QUEUE = "queue|depth (jobs)"
API_SERVICE = "v1beta1.external.metrics.k8s.io"


async def add_workloads(sandbox):
    """One Autoscaler in each state."""
    queue = external_metric("watched_jobs", average="10") | {"name": QUEUE}
    floor = query_metric("vector(2)", average="1") | {"name": "queue"}
    silent = query_metric("watched_nothing", average="1") | {"name": "silent"}
    specs = {
        WEB: scaler_spec(queue, floor, target="web"),
        LOOKALIKE: scaler_spec(query_metric("vector(9)", average="1"), target="capped", maxReplicas=6),
        "blind": scaler_spec(silent, target="blind"),
        "held": scaler_spec(floor, target="held"),
        "orphan": scaler_spec(floor, target="missing"),
    }
    scalers = {name: autoscaler(SHOP, name, spec) for name, spec in specs.items()}
    scalers["held"]["metadata"]["annotations"] = {"trimtab.dev/paused": "true"}
    sizes = {"web": 2, "capped": 6, "blind": 1, "held": 1}
    sandbox.exporter.set("watched_jobs", 20, namespace=SHOP)
    await sandbox.admin.apply(*(workload(SHOP, name, size) for name, size in sizes.items()))
    await sandbox.admin.apply(*scalers.values())
    await remembering(
        sandbox.admin, SHOP, "cache", 2, containers=[{"name": "app", "maxAllowed": {"cpu": "200m"}}]
    )


async def add_groups(pool):
    """Spot is out of stock, so two pods get one node on demand. A third fits no group."""
    await pool.add("spot", {"refusal": "no capacity"}, pricePerHour=0.1, capacityType="Spot")
    await pool.add("general", pricePerHour=0.25, capacityType="OnDemand", maxSize=1)
    await pool.run(1, "giant", cpu="64")


async def start_replicas(sandbox, stack):
    """The first leads the loops. The second holds the APIService's port and the webhook, since it stays."""
    admin, port = sandbox.admin, sandbox.processes.free_port()
    authority = sandbox.processes.directory / "watched-authority.pem"
    authority.write_bytes(sandbox.control_plane.authority.certificate_pem)
    settings = QUICK | {
        "nodes": {"providers": {"sandbox": {"url": sandbox.cloud_url}}},
        "registration": {"service": "metrics", "port": port, "apis": ["external"], "caFile": str(authority)},
    }
    webhook_port = sandbox.processes.free_port()
    admission = {"service": "metrics", "name": SHOP, "authoritySecret": SHOP}
    with_webhook = settings | {"admission": admission | {"port": webhook_port, "listenPort": webhook_port}}
    rules = api_service_rules("external") + webhook_rules(SHOP) + authority_rules(SHOP)
    rights = granting("watched", rules, NAMESPACE, "-".join(ROLES))
    await admin.apply(
        manifest("v1", "Namespace", "", NAMESPACE),
        manifest(
            "v1", "Service", NAMESPACE, "metrics", spec={"type": "ExternalName", "externalName": "localhost"}
        ),
        *rights,
    )
    for each in rights:
        kind, metadata = each["kind"].lower() + "s", each["metadata"]
        stack.push_async_callback(admin.delete, kind, metadata.get("namespace", ""), metadata["name"])
    stack.push_async_callback(admin.delete, "mutatingwebhookconfigurations", "", SHOP)
    stack.push_async_callback(admin.delete, "apiservices", "", API_SERVICE)
    first = await stack.enter_async_context(running(sandbox, ROLES, settings))
    await eventually(lambda: own_metric(first, "trimtab_leader"), 3)
    second = await stack.enter_async_context(running(sandbox, ROLES, with_webhook, {"secure-port": port}))
    stack.callback(sandbox.prometheus.also_scrape, [])
    sandbox.prometheus.also_scrape([first.probe_url, second.probe_url], namespace=NAMESPACE)
    return first, second, port


async def ask_for_metrics(sandbox, port):
    path, client = f"/apis/external.metrics.k8s.io/v1beta1/namespaces/{SHOP}/", administrator(sandbox)
    while True:
        for metric in "watched_jobs", "watched_jobs", "watched_nothing":
            await call(sandbox, port, path + metric, client)
        await asyncio.sleep(0.2)


async def export_gauges(sandbox, service, stack):
    """Under another instance, as when a leader's last scrape outlasts it."""
    for family in text_string_to_metric_families(await scrape(service)):
        if family.type == "gauge" and family.name.startswith(
            ("trimtab_autoscaler", "trimtab_sizer", "trimtab_node", "trimtab_pending")
        ):
            for sample in family.samples:
                labels = {"namespace": NAMESPACE, **sample.labels, "instance": "former"}
                sandbox.exporter.set(sample.name, sample.value, **labels)
                stack.callback(sandbox.exporter.set, sample.name, None, **labels)


def export_learning(sandbox, stack):
    """A learner needs days of history, so these are the series of a decision on made-up advice."""
    told, metrics = advised_story(), AutoscalerMetrics((SHOP, WEB))
    metrics.decided(told.spec, told.observation, told.decision, 0)
    for family, pairs, value in metrics.series(0):
        if family in advice_metrics.FAMILIES:
            ((sample,),) = (each.samples for each in text_string_to_metric_families(f"x{{{pairs}}} 0"))
            sandbox.exporter.set(family.name, value, **sample.labels)
            stack.callback(sandbox.exporter.set, family.name, None, **sample.labels)


@pytest.fixture(scope="module")
async def story(sandbox):
    """Gives the second at which there is a standby, then two leaders' series, and then no replica."""
    admin, pool, start = sandbox.admin, Pool(sandbox, SHOP), int(time.time())

    def view(name, end=None, **chosen):
        chosen = {"namespace": SHOP, "autoscaler": WEB} | chosen if name == "workload" else chosen
        board = BOARDS[f"trimtab-{name}"]
        return View(sandbox.prometheus.url, board, start, end or int(time.time()), chosen)

    async def moment(*wanted):
        """A second from now on, and fully scraped, at which the dashboards show all of these."""
        asked, figures = time.time(), [figure for *_, figure in wanted]

        async def look():
            end = int(time.time()) - 1
            return end, [await view(name, end).shows(title) for name, title, _ in wanted]

        return (await eventually(look, lambda seen: seen[0] > asked and seen[1] == figures))[0]

    async def events_scraped():
        query = f'sum(max_over_time(trimtab_autoscaler_scale_events_total{{autoscaler="{WEB}"}}[10m]))'
        found = await view("fleet").run({"expr": query, "instant": True})
        return sum(values[0] for _, values in found)

    async def scale(count):
        """And until it is scraped: the gauges of a scrape between two changes can look like those after."""
        before = await events_scraped()
        sandbox.exporter.set("watched_jobs", 10 * count, namespace=SHOP)
        await eventually(lambda: replicas(admin, SHOP), count)
        await eventually(events_scraped, before + 1)

    steady = [
        ("workload", "Current", 3),
        ("fleet", "Metric failing", 1),
        ("fleet", "Pods with no node", 1),
        ("nodes", "Ready nodes", 1),
        ("sizing", "CPU to save", pytest.approx(2 * (0.2 - 0.25))),
        ("sizing", "Stuck", 1),
    ]
    async with AsyncExitStack() as stack:
        await admin.apply(manifest("v1", "Namespace", "", SHOP))
        stack.push_async_callback(admin.delete, "namespaces", "", SHOP)
        stack.push_async_callback(pool.clear)
        stack.callback(sandbox.exporter.set, "watched_jobs", None, namespace=SHOP)
        await add_workloads(sandbox)
        await add_groups(pool)
        export_learning(sandbox, stack)
        async with AsyncExitStack() as services:
            first, second, port = await start_replicas(sandbox, services)
            await services.enter_async_context(background(ask_for_metrics(sandbox, port)))
            await pool.run(2, "batch")
            await scale(4)
            await scale(3)
            standby = await moment(*steady, ("adapter", "Replicas", 2), ("adapter", "Requests that fail", 0))

            await export_gauges(sandbox, first, services)
            await first.process.stop()
            await eventually(lambda: own_metric(second, "trimtab_leader"), 3)
            await scale(5)
            await scale(3)
            overlap = await moment(*steady, ("adapter", "Replicas", 1))
        gone = await moment(("adapter", "Replicas", None), ("workload", "Current", None))
    return SimpleNamespace(view=view, standby=standby, overlap=overlap, gone=gone)


@pytest.fixture(params=["standby", "overlap"])
def view(story, request):
    return lambda name, **chosen: story.view(name, getattr(story, request.param), **chosen)


@pytest.mark.parametrize("name", [uid.removeprefix("trimtab-") for uid in BOARDS])
async def test_every_panel_annotation_and_variable_has_data(view, name):
    opened = view(name)
    empty = [query for query, target in targets(opened.board).items() if not await opened.run(target)]
    empty += [
        each for each in variables(opened.board) if each != "datasource" and not await opened.options(each)
    ]
    assert empty == []


async def test_the_overlap_has_the_series_of_two_leaders(story):
    query = {"expr": f'trimtab_autoscaler_current_replicas{{autoscaler="{WEB}"}}', "instant": True}
    assert [values for _, values in await story.view("fleet", story.overlap).run(query)] == [[3], [3]]


async def test_the_fleet_counts_each_autoscaler_once(view):
    fleet = view("fleet")
    for title in "Cannot scale", "Metric failing", "At maximum", "Paused", "Pods with no node":
        assert await fleet.shows(title) == 1, title
    assert await fleet.shows("Leaders", "{{role}}", "role") == {"replicas": 1, "nodes": 1, "sizing": 1}
    assert await view("fleet", namespace=SHOP).shows("Replicas", "current") == 3 + 6 + 1 + 1


async def test_the_fleets_table_has_a_row_and_a_state_for_each(view):
    fleet = view("fleet", namespace=SHOP)
    rows = await fleet.run(targets(fleet.board)["Autoscalers", "A"])
    assert sorted((labels["autoscaler"], labels["mode"], labels.get("source")) for labels, _ in rows) == [
        ("blind", "Active", None),
        ("held", "Active", None),
        ("orphan", "Active", None),
        (LOOKALIKE, "Active", "prometheus"),
        (WEB, "Active", QUEUE),
    ]
    states = await fleet.shows("Autoscalers", "B", "autoscaler")
    assert states == {WEB: 0, "held": 1, LOOKALIKE: 2, "blind": 3, "orphan": 4}


async def test_a_workload_and_its_metrics_are_chosen_by_their_exact_names(view):
    web = view("workload")
    assert await web.shows("Maximum") == 100
    assert await web.shows("Current") == 3
    assert await web.options("source") == ["queue", QUEUE]
    assert await web.shows("Winner", "{{source}}", "source") == {QUEUE: 1}
    assert await view("workload", source=QUEUE).shows("$source", "target") == 10
    assert await view("workload", source="queue").shows("$source", "target") == 1
    assert await view("workload", autoscaler="held").shows("Winner", "{{source}}", "source") == {"none": 1}
    limits = await view("workload", autoscaler=LOOKALIKE).shows("Limits that bit", "{{limit}}", "limit")
    assert limits == {"max_replicas": 1, "pause": 0}


async def test_the_forecast_and_the_tuning_are_shown(view):
    web = view("workload")
    assert await web.shows("Load and forecast", "{{source}}", "source") == {"load": 400}
    assert await web.shows("Load and forecast", "{{source}}, expected", "source") == {"load": 650}
    misses = await web.shows("Mean miss", "{{source}}: {{method}}", "method")
    assert misses == {"forecast": 0.04, "reacting": 0.11}
    assert await web.shows("Learned minimum", "{{source}}", "source") == {"load": 3}


async def test_nodes_and_their_cost_are_counted_once(view):
    nodes = view("nodes")
    for title in "Groups backed off", "Groups at maximum", "Ready nodes":
        assert await nodes.shows(title) == 1, title
    assert await nodes.shows("Cost per hour") == 0.25
    by_kind = await nodes.shows("Cost per hour, by capacity type", "{{capacity_type}}", "capacity_type")
    assert by_kind == {"OnDemand": 0.25, "Spot": 0}
    assert await view("nodes", node_group=f"{SHOP}-spot").shows("Ready nodes") == 0


async def test_requests_are_summed_over_pods_once(view):
    sizing = view("sizing", namespace=SHOP)
    sizes = {size: await sizing.shows("CPU requested", size) for size in ("present", "recommended", "target")}
    assert sizes == {"present": 0.4, "recommended": 0.5, "target": 0.4}
    assert await sizing.shows("Memory requested", "target") == 2 * 256 * 2**20
    assert await sizing.shows("Every Sizer", "A", "state") == {"NoHistory": 1}
    assert await sizing.shows("Every Sizer", "B", "sizer") == {"cache": 3}


async def test_each_scale_event_shows_once_whichever_leader_made_it(story):
    totals = await story.view("fleet", story.overlap).shows("Scale events", "{{direction}}", "direction", sum)
    assert totals == {"up": 2, "down": 2}
    assert await story.view("workload", story.overlap).shows("Scaled up", "annotation", reduce=sum) == 2


async def test_with_no_replica_left_nothing_looks_healthy(story):
    fleet = story.view("fleet", story.gone)
    assert await fleet.shows("Leaders", "{{role}}", "role") == {"replicas": 0, "nodes": 0, "sizing": 0}
    others = [each["title"] for each in panels(fleet.board) if each["type"] == "stat"][1:]
    assert {title: await fleet.shows(title) for title in others} == dict.fromkeys(others)


@pytest.mark.parametrize(
    ("alert", "at", "expected"),
    [
        ("TrimtabStuckAtMaximum", "overlap", [{"namespace": SHOP, "autoscaler": LOOKALIKE}]),
        ("TrimtabMetricFailing", "overlap", [{"namespace": SHOP, "autoscaler": "blind", "source": "silent"}]),
        ("TrimtabCannotScale", "overlap", [{"namespace": SHOP, "autoscaler": "orphan"}]),
        ("TrimtabPausedForLong", "overlap", [{"namespace": SHOP, "autoscaler": "held"}]),
        ("TrimtabPodsPending", "overlap", [{}]),
        ("TrimtabNodeGroupBackedOff", "overlap", [{"node_group": f"{SHOP}-spot"}]),
        ("TrimtabSizerStuck", "overlap", [{"namespace": SHOP, "sizer": "cache"}]),
        ("TrimtabNewPodsNotSized", "standby", [{"namespace": SHOP, "sizer": "cache"}]),
        ("TrimtabNoLeader", "overlap", []),
        ("TrimtabNoLeader", "gone", [{"role": "nodes"}, {"role": "replicas"}, {"role": "sizing"}]),
    ],
)
async def test_the_alerts_conditions_hold_on_the_real_series(story, alert, at, expected):
    found = await story.view("fleet", getattr(story, at)).run({"expr": RULES[alert]["expr"], "instant": True})
    assert sorted((labels for labels, _ in found), key=str) == expected
