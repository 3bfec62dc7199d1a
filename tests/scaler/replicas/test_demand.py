"""Demand over days, from a real Prometheus that was given a past with an outage, a rollout and idle hours."""

import math
import time
from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock

import pytest

from tests.harness.backfill import DAY, client_of, counter, endpoint, prometheus_with_past
from tests.harness.specs import (
    external_metric,
    object_metric,
    pods_metric,
    query_metric,
    resource_metric,
    scaler_spec,
    source,
)
from trimtab.replaying.prometheus import read_histories
from trimtab.settings import Settings
from trimtab_adapter.rules.loading import load_rules
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.pods import Container, Pod, PodSpec, PodStatus, Resources
from trimtab_core.prometheus.ranges import Grid, read_range
from trimtab_core.prometheus.scraping import Stretch, find_stretches
from trimtab_core.selectors import Selector
from trimtab_scaler.forecast.history import Archive, read_demand
from trimtab_scaler.replicas.demand import Demand, demand_for
from trimtab_scaler.replicas.reader import NoDemand, Workload
from trimtab_scaler.replicas.routing import MetricRouter
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

HOUR = 3600
END = int(time.time()) // HOUR * HOUR
START = END - 2 * DAY
IMPORTED_UNTIL = START - 2 * HOUR  # before this there is data, but no `up`
DOWN, BACK = START + 10 * HOUR, START + 11 * HOUR
BLIP, BLIP_OVER = START + 14 * HOUR, START + 14 * HOUR + 180
IDLE, BUSY = START + 20 * HOUR, START + 22 * HOUR
BROKEN, MENDED = START + 26 * HOUR, START + 27 * HOUR
ROLLOUT = START + 30 * HOUR
OLD, NEW, NEIGHBOUR = "web-7d9f8c6b5-x2k4p", "web-5d8f7c9b6d-qqqqq", "web-api-7d9f8c6b5-x2k4p"
REQUESTS = 'rate(requests_total{namespace="shop",service="web"}[2m])'


def during(value, start=0, end=math.inf):
    return lambda now: value if start <= now < end else None


def past():
    series = {
        "up": lambda now: None if now < IMPORTED_UNTIL else int(not BROKEN <= now < MENDED),
        'jobs{namespace="shop"}': lambda now: None if IDLE <= now < BUSY or BROKEN <= now < MENDED else 7,
        'tasks_total{namespace="shop"}': counter(lambda now: None if BROKEN <= now < MENDED else 9),
        'queue{namespace="shop",topic="a"}': during(3),
        'queue{namespace="shop",topic="b"}': during(4),
        'queue{namespace="other",topic="a"}': during(50),
        'wait_bucket{namespace="shop",service="web",le="+Inf"}': counter(during(1, END - HOUR)),
        'lag{namespace="shop",policy="main"}': during(6),
    }
    for pod, service, start, end, request in (
        (OLD, "web", 0, ROLLOUT, 0.25),
        (NEW, "web", ROLLOUT - 60, math.inf, 0.5),
        (NEIGHBOUR, "web-api", 0, math.inf, 4),
    ):
        labels = f'namespace="shop",pod="{pod}"'
        series[f'requests_total{{{labels},service="{service}"}}'] = counter(during(100, start, end))
        for container, cores in ("app", 2), ("proxy", 1), ("", 3):
            name = f'container_cpu_usage_seconds_total{{{labels},container="{container}"}}'
            series[name] = counter(during(cores, start, end))
        cpu = f'{labels},resource="cpu"'
        series[f'kube_pod_container_resource_requests{{{cpu},container="app"}}'] = during(request, start, end)
    for container, policy in ("proxy", "Always"), ("setup", ""):
        labels = f'namespace="shop",pod="{NEW}",container="{container}"'
        series[f'kube_pod_init_container_resource_requests{{{labels},resource="cpu"}}'] = during(
            0.1, END - HOUR
        )
        series[f'kube_pod_init_container_info{{{labels},restart_policy="{policy}"}}'] = during(1, END - HOUR)
    return series


@pytest.fixture(scope="module")
async def url():
    outages = [(DOWN, BACK), (BLIP, BLIP_OVER)]
    async with prometheus_with_past(past(), days=2.2, end=END, outages=outages) as server:
        yield server.url


@pytest.fixture
def histories(url):
    async def read(*metrics, start=START, end=END, step=60, target="web", kind="Deployment", **options):
        spec = AutoscalerSpec.model_validate(scaler_spec(*metrics, target=target, kind=kind))
        return await read_histories(spec, "shop", endpoint(url), start, end, step, **options)

    return read


@pytest.fixture
def readings(histories):
    """One metric's total by time, without the gaps."""

    async def read(metric, **options):
        grid, found, left_out = await histories(metric, **options)
        assert left_out == []
        return {
            grid.time(n): round(value, 6) for n, value in enumerate(found[0].total) if not math.isnan(value)
        }

    return read


@pytest.mark.parametrize(
    ("metric", "total", "per_pod"),
    [
        pytest.param(query_metric(REQUESTS, average="20"), 100, 20, id="inline"),
        pytest.param(query_metric("queue # all of them", average="500m"), 57, 0.5, id="series are summed"),
        pytest.param(query_metric("queue" + " + 0" * 130, average="1"), 57, 1, id="too long to parse"),
        pytest.param(query_metric("scalar(sum(queue))", average="1"), 57, 1, id="scalar"),
        pytest.param(external_metric("queue", average="2"), 7, 2, id="External, in its namespace"),
        pytest.param(external_metric("queue", {"topic": "b"}, average="2"), 4, 2, id="External, selected"),
        pytest.param(object_metric("requests_per_second", average="20"), 100, 20, id="Object"),
        pytest.param(pods_metric("requests_per_second", "20"), 100, 20, id="Pods"),
        pytest.param(resource_metric(average="300m"), 3, 0.3, id="CPU"),
        pytest.param(resource_metric(percent=50), 3, 0.3, id="of the latest request, with the sidecar's"),
        pytest.param(resource_metric(container="app", percent=50), 2, 0.25, id="one container"),
    ],
)
async def test_a_total_is_the_same_before_and_after_a_rollout(histories, metric, total, per_pod):
    _, (found,), _ = await histories(metric, start=ROLLOUT - HOUR, step=1800)
    values = [value for value in found.total if not math.isnan(value)]
    assert values[:2] + values[3:] == pytest.approx([total] * 38)  # but for the moment of the change
    assert found.demand.per_pod == pytest.approx(per_pod)


@pytest.mark.parametrize("step", [15, 60])
@pytest.mark.parametrize(
    "metric",
    [
        pytest.param(query_metric(REQUESTS.replace("2m", "5m"), average="1"), id="rate"),
        pytest.param(query_metric(REQUESTS, average="1", whenEmpty="0"), id="whenEmpty"),
        pytest.param(query_metric(f"sum({REQUESTS}) or vector(0)", average="1"), id="or vector(0)"),
    ],
)
async def test_an_outage_is_a_gap_and_no_reading_near_it_is_low(readings, metric, step):
    found = await readings(metric, start=DOWN - HOUR, end=BLIP + HOUR, step=step)
    assert set(found.values()) == {100}
    assert not any(DOWN <= moment < BACK or BLIP <= moment < BLIP_OVER for moment in found)
    assert {DOWN - 120, BACK + 420, BLIP - 120, BLIP_OVER + 420} <= found.keys()


async def test_prometheus_itself_reads_low_there(url):
    async with client_of(url) as client:
        _, (series,) = await read_range(client, REQUESTS.replace("2m", "5m"), DOWN + 120, BACK + 120, 60)
    assert series.values[0] < 70
    assert series.values[-1] < 70


async def test_a_gauge_does_not_linger_into_an_outage(readings):
    found = await readings(query_metric("queue", average="1"), start=DOWN - 120, end=BACK + 120)
    assert list(found) == [DOWN - 120, BACK + 60, BACK + 120]


@pytest.mark.parametrize(
    ("metric", "idle"),
    [
        pytest.param(query_metric("jobs", average="1"), None, id="empty is a gap"),
        pytest.param(query_metric("jobs", average="1", whenEmpty="2"), 2, id="whenEmpty"),
        pytest.param(query_metric("sum(jobs) or vector(0)", average="1"), 0, id="or vector(0)"),
    ],
)
async def test_empty_is_idle_only_while_the_target_was_scraped(readings, metric, idle):
    found = await readings(metric)
    moments = START, IDLE + HOUR, DOWN + 1800, BROKEN + 1800
    assert [found.get(moment) for moment in moments] == [7, idle, None, None]


async def test_a_rate_does_not_fade_as_its_target_fails(readings):
    found = await readings(query_metric("rate(tasks_total[5m])", average="1", whenEmpty="0"), start=BUSY)
    assert set(found.values()) == {9}


@pytest.mark.parametrize("part", ["jobs", "rate(tasks_total[5m])"])
async def test_a_total_that_has_lost_a_target_is_a_gap(readings, part):
    metric = query_metric(f'sum({part} or queue{{topic="b"}})', average="1")
    found = await readings(metric, start=BROKEN - HOUR, end=MENDED + HOUR)
    assert {BROKEN - 600, MENDED + 600} <= found.keys()
    assert len(set(found.values())) == 1


async def test_a_sudden_fall_stands_if_no_target_failed(readings):
    found = await readings(query_metric('sum(jobs or queue{topic="b"})', average="1"))
    assert [found.get(IDLE + seconds) for seconds in (-60, HOUR)] == [11, 4]


async def test_when_empty_does_not_cover_a_nan(readings):
    metric = query_metric("jobs * NaN", average="1", whenEmpty="2")
    assert set(await readings(metric)) == set(range(IDLE + 300, BUSY, 60))


async def test_data_with_no_up_stands_but_nothing_is_made_up_before_it(readings):
    found = await readings(query_metric("jobs", average="1", whenEmpty="0"), start=START - DAY, end=START)
    assert found[IMPORTED_UNTIL - HOUR] == 7
    assert set(found.values()) == {7}


async def test_minute_by_minute_gives_what_one_reading_does(url):
    demand = Demand(f"sum({REQUESTS})", None, 1, when_empty=0, window_seconds=120)
    async with client_of(url) as client:
        archive, minutes = Archive(client), range(BLIP + 120, BLIP + 1200, 60)
        singly = [(await read_demand(archive, demand, minute, minute))[0] for minute in minutes]
        whole = await read_demand(Archive(client), demand, START, minutes[-1])
        extended_backwards = await read_demand(archive, demand, START, minutes[-1])
    assert str(singly) == str(list(whole[-len(minutes) :]))
    assert str(extended_backwards) == str(whole)


async def test_outages_are_looked_up_once_for_everyone(url, monkeypatch):
    async with client_of(url) as client:
        asked, send, archive = [], client.undecoded_range, Archive(client)
        monkeypatch.setattr(
            client, "undecoded_range", lambda query, *at: asked.append(query) or send(query, *at)
        )
        for query in "jobs", "queue":
            await read_demand(archive, Demand(query, None, 1), END - HOUR, END)
    assert asked == ["jobs", asked[1], "queue"]


def test_scraping_every_few_minutes_is_no_outage():
    activity = [1, 0, 0, 0] * 15
    assert find_stretches(Grid(0, 60, 60), activity) == [Stretch(-math.inf, math.inf)]


@pytest.mark.parametrize(
    ("metric", "reason"),
    [
        pytest.param(query_metric("queue", value="1"), "a Value target", id="Value"),
        pytest.param(query_metric("queue / jobs", average="1"), "it is a ratio", id="ratio"),
        pytest.param(object_metric("wait_p99", average="1"), "it is a quantile", id="a rule's quantile"),
        pytest.param(resource_metric("memory", average="1Gi"), "memory does not spread", id="memory"),
        pytest.param(
            external_metric("absent", average="1"), "could not find the metric", id="no such metric"
        ),
        pytest.param(query_metric("absent_", average="1"), "no data for it", id="no data"),
        pytest.param(
            object_metric("requests_per_second", ("v1", "Service", 'web",namespace="shop'), average="1"),
            "no data",
            id="text",
        ),
        pytest.param(resource_metric(container="other", percent=50), "--request", id="no request"),
        pytest.param(source("Alert", name="Slow", replicas=3), "type Alert", id="alert"),
    ],
)
async def test_what_is_no_demand_is_left_out_with_its_reason(histories, metric, reason):
    schedule = source("Schedule", start="0 8 * * *", end="0 9 * * *", minReplicas=2)
    good, shares = query_metric("jobs", average="1"), []
    _, found, (left_out,) = await histories(
        schedule, metric | {"name": "it"}, good, start=END - HOUR, progress=shares.append
    )
    assert [each.position for each in found] == [2]
    assert left_out[:2] == (1, "it")
    assert reason in left_out.reason
    assert shares == sorted(shares)
    assert shares[-1] == 1


async def test_a_request_that_is_given_wins(histories):
    _, (found,), _ = await histories(resource_metric(percent=80), start=END - HOUR, request=2)
    assert found.demand.per_pod == 1.6


async def test_the_service_takes_the_request_from_the_newest_pod():
    def pod(name, day, cpu):
        spec = PodSpec((Container("app", Resources({"cpu": cpu})),))
        return Pod(
            Metadata(name=name), spec, PodStatus("Running", start_time=datetime(2026, 1, day, tzinfo=UTC))
        )

    rules = Mock(history_query=AsyncMock(return_value="cpu"))
    spec = AutoscalerSpec.model_validate(scaler_spec(resource_metric(percent=50)))
    workload = Workload("shop", Selector(), [pod(NEW, 2, "500m"), pod(OLD, 1, "2")])
    assert (await demand_for(spec.metrics[0], spec.scale_target_ref, workload, None, rules)).per_pod == 0.25


async def test_a_metric_of_another_adapter_needs_a_rule_here(clock):
    rules = Mock(history_query=AsyncMock(side_effect=["queue", NoDemand("no such rule")]))
    router = MetricRouter(Mock(), Mock(), clock, rules, serves_apis=False)
    router.api_services = Mock()  # every API is registered
    (metric,) = AutoscalerSpec.model_validate(scaler_spec(external_metric("queue", average="1"))).metrics
    assert await router.history_query(metric.source, "shop", "") == "queue"
    with pytest.raises(NoDemand, match=r"another adapter serves it through external\.metrics.*no such rule"):
        await router.history_query(metric.source, "shop", "")


async def test_the_users_rules_apply_with_no_cluster(readings, tmp_path):
    (tmp_path / "rules.yaml").write_text("""
rules:
  - seriesQuery: requests_total
    resources: {template: <<.Resource>>}
    name: {as: doubled}
    metricsQuery: 2 * sum by (pod) (rate(<<.Series>>{pod=~"<<index .LabelValuesByName "pod">>"}[2m]))
  - seriesQuery: lag
    resources:
      overrides: {namespace: {resource: namespace}, policy: {group: example.com, resource: policies}}
    metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
""")
    options = {"rules": load_rules(tmp_path / "rules.yaml"), "start": END}
    assert await readings(pods_metric("doubled", "1"), **options) == {END: 200}
    of_a_custom_kind = object_metric("lag", ("example.com/v1", "Policy", "main"), average="1")
    assert await readings(of_a_custom_kind, **options) == {END: 6}


async def test_queries_are_confined_and_go_to_their_server(url):
    settings = Settings.model_validate(
        {"replicas": {"confineQueries": True}, "servers": {"far": {"url": url}}}
    )
    spec = AutoscalerSpec.model_validate(scaler_spec(query_metric("queue", average="1", server="far")))
    not_the_api = endpoint(f"{url}/elsewhere")
    _, (found,), _ = await read_histories(spec, "shop", not_the_api, END, END, settings=settings)
    assert list(found.total) == [7]
    with pytest.raises(TrimtabError, match=r"no server is named 'far'\. Pass --settings"):
        await read_histories(spec, "shop", not_the_api, END, END)


@pytest.mark.parametrize(
    "metric", [query_metric("queue", average="1"), external_metric("queue", average="1")]
)
async def test_a_server_that_fails_is_an_error_and_no_reason_to_leave_a_metric_out(url, metric):
    spec = AutoscalerSpec.model_validate(scaler_spec(metric | {"name": "it"}))
    with pytest.raises(TrimtabError, match=r"^metric it: .*Check the URL"):
        await read_histories(spec, "shop", endpoint(f"{url}/elsewhere"), START, END)
