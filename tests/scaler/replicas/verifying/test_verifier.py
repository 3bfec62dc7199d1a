"""The check of raw series over hours, on a real Prometheus that is asked about a past that it was given."""

import json
import shutil
import time
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from msgspec.structs import replace
from prometheus_client import CollectorRegistry
from yarl import URL

from tests.harness.clock import ManualClock
from tests.harness.decisions import NOW, pod
from tests.harness.services import run
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.prometheus.access import Access
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.serving import listen
from trimtab_scaler.replicas.observation import Evidence, Reading, Sample
from trimtab_scaler.replicas.verifying.verifier import Case, Verifier

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")

HOUR = 3600
START = int(time.time()) - 24 * HOUR
DOWN_AT, BACK_AT, LAST_SCRAPE = HOUR, 4 * HOUR, 5 * HOUR
WIPED_AT = 8 * HOUR
"""So long after the last scrape that no query reaches back to it."""
RULES = [
    {"record": "job:load:sum", "expr": "sum by (job) (load)"},
    {"alert": "Busy", "expr": "sum by (job) (load) > 5", "labels": {"severity": "page"}},
]


def history():
    def target(job, instance, seconds, is_up=lambda _: True, pod=""):
        labels = f'job="{job}",instance="{instance}",namespace="shop",pod="{pod}"'
        yield from ((second, f"up{{{labels}}} {int(is_up(second))}") for second in seconds)
        yield from ((second, f"load{{{labels}}} 1") for second in seconds if is_up(second))

    always, at_first = range(0, LAST_SCRAPE + 1, 60), range(0, DOWN_AT, 60)
    anew = range(WIPED_AT, WIPED_AT + 1800, 60)
    yield from target("broken", "a", always, lambda second: not DOWN_AT <= second < BACK_AT)
    yield from target("slow", "a", always[::5])
    for job, prefix in ("static", ""), ("pods", "web-"):
        yield from target(job, "a", always, pod=prefix and f"{prefix}a")
        yield from target(job, "b", at_first, pod=prefix and f"{prefix}b")
    yield from ((second, f'job:load:sum{{job="{job}"}} 1') for job in ("broken", "slow") for second in always)
    yield from target("static", "a", anew)
    yield from target("half", "a", anew)
    yield from target("half", "b", anew, lambda _: False)


@pytest.fixture(scope="module")
async def prometheus(sandbox):
    directory = sandbox.processes.directory
    (directory / "traced.json").write_text(json.dumps({"groups": [{"name": "traced", "rules": RULES}]}))
    config = {"rule_files": [str(directory / "traced.json")]}
    server = PrometheusServer(sandbox.processes, sandbox.binaries["prometheus"], [], "1m", config)
    await server.stop()
    samples = directory / "history.txt"
    samples.write_text("".join(f"{line} {START + second}\n" for second, line in history()) + "# EOF\n")
    storage = directory / server.process.name
    code, _, errors = await run("promtool", "tsdb", "create-blocks-from", "openmetrics", samples, storage)
    assert code == 0, errors
    await server.restart()
    yield server
    await server.stop()


class Pods(dict):
    def get(self, _namespace, name):
        return super().get(name)

    def start(self, *names):
        for name in names:
            made = pod(name, ready_for=NOW - START + HOUR)
            self[name] = replace(made, metadata=replace(made.metadata, namespace="shop"))


@pytest.fixture
def pods():
    return Pods()


@pytest.fixture
def spoilt():
    """Answers for the proxy to give next, in place of Prometheus's."""
    return []


@pytest.fixture
async def watcher(prometheus, pods, spoilt):
    """Each call gives a new verifier, as a function from a query and a second of the history to its doubt."""
    clock, metrics = ManualClock(), PrometheusMetrics(CollectorRegistry())

    async def at_the_clocks_time(request):
        if spoilt:
            return spoilt.pop()
        params = {**request.query, **await request.post(), "time": str(clock.time)}
        call = partial(
            session.get if "rules" in request.path else session.post, prometheus.url + request.path
        )
        async with call(data=params) as reply:
            return web.json_response(await reply.json(), status=reply.status)

    def new_verifier():
        verifier, acquaintances = Verifier({None: Batcher(client, clock, metrics, 0)}, pods, clock), {}

        async def doubt(query, second, *, was_empty=False, is_per_pod=False):
            clock.time = START + second
            samples = dict.fromkeys(pods if is_per_pod else [""], Sample(0))
            reading = Reading(samples, evidence=Evidence(lambda: query, was_empty=was_empty))
            case = Case(clock.time, acquaintances, list(pods.values()), is_per_pod)
            verified = await verifier.verified(reading, case)
            assert verified.note == ""
            return verified.doubt

        return doubt

    async with (
        aiohttp.ClientSession() as session,
        listen(at_the_clocks_time, "127.0.0.1", 0) as port,
        connect(Endpoint([URL(f"http://127.0.0.1:{port}")] * 2, Access()), clock, metrics) as client,
    ):
        yield new_verifier


def total(job):
    return f'sum(load{{job="{job}"}})'


async def test_a_target_that_is_down_is_remembered_past_an_hour_and_until_it_is_back(watcher):
    doubt, query = watcher(), total("broken")
    assert await doubt(query, DOWN_AT - 10) == ""
    assert "broken/a is down" in await doubt(query, DOWN_AT + 600)
    assert "broken/a is down" in await doubt(query, DOWN_AT + 2 * HOUR)
    assert await watcher()(query, DOWN_AT + 2 * HOUR) == "", "only memory can know of it by now"
    assert await doubt(query, BACK_AT + 600) == ""


async def test_lost_ingestion_is_remembered_past_an_hour(watcher):
    doubt = watcher()
    assert "stopped scraping" in await doubt(total("slow"), LAST_SCRAPE + 600)
    assert "stopped scraping" in await doubt(total("slow"), LAST_SCRAPE + 2 * HOUR)


async def test_a_store_with_no_targets_at_all_is_believed_after_five_minutes(watcher):
    doubt = watcher()
    assert "not begun scraping" in await doubt(total("pushed"), WIPED_AT - 600)
    assert await doubt(total("pushed"), WIPED_AT - 300) == ""


@pytest.mark.parametrize("since_scrape", [1, 150, 299])
async def test_a_target_scraped_every_five_minutes_is_trusted_all_through_its_interval(watcher, since_scrape):
    assert await watcher()(total("slow"), 2 * HOUR + since_scrape) == ""


async def test_a_target_of_no_pod_that_goes_from_discovery_is_missed_for_an_hour(watcher):
    doubt = watcher()
    for since in 600, 3000:
        assert "static/b has gone from service discovery" in await doubt(total("static"), DOWN_AT + since)
    assert await doubt(total("static"), DOWN_AT + HOUR + 600) == ""


@pytest.mark.parametrize("is_per_pod", [False, True])
async def test_a_pods_target_that_goes_from_discovery_is_missed_while_the_pod_runs(watcher, pods, is_per_pod):
    doubt = partial(watcher(), total("pods"), is_per_pod=is_per_pod)
    pods.start("web-a", "web-b")
    assert await doubt(DOWN_AT - 10) == ""
    for since in 600, 3 * HOUR:
        assert "pods/b has gone from service discovery" in await doubt(DOWN_AT + since)
    del pods["web-b"]
    assert await doubt(DOWN_AT + 3 * HOUR + 60) == ""


async def test_a_total_lacks_a_ready_pod_that_was_never_scraped(watcher, pods):
    pods.start("web-a", "web-b", "web-c")
    assert "the pod web-c is ready" in await watcher()(total("pods"), DOWN_AT - 10)


async def test_the_names_of_a_large_workloads_pods_do_not_stop_the_check(watcher, pods):
    pods.start("web-a", "web-b")
    names = "|".join([*pods, *(f"web-5d9c7b8f64-{number:05}" for number in range(2000))])
    assert "pods/b has gone" in await watcher()(f'sum by (pod) (load{{pod=~"{names}"}})', DOWN_AT + 600)


@pytest.mark.parametrize(
    ("query", "second", "fault"),
    [
        pytest.param(
            'sum(rate(load{job="static"}[10m]))', 190, "less than one rate window", id="half a window"
        ),
        pytest.param('sum(rate(load{job="static"}[10m]))', 610, "", id="a whole window"),
        pytest.param(f"{total('none')} or vector(0)", 10, "only just begun", id="not yet scraped"),
        pytest.param(f"{total('none')} or vector(0)", 190, "", id="scraped, and empty"),
        pytest.param(total("half"), 610, "half/b is down", id="a target has been down ever since"),
    ],
)
async def test_a_prometheus_that_has_lost_its_data(watcher, query, second, fault):
    doubt = await watcher()(query, WIPED_AT + second)
    assert fault in doubt
    assert bool(doubt) is bool(fault)


@pytest.mark.parametrize(
    "query",
    ['job:load:sum{job="%s"}', 'ALERTS{alertname="Busy",alertstate="firing",severity="page",job="%s"}'],
)
async def test_a_rule_is_traced_to_the_targets_behind_the_series_that_are_read(watcher, query):
    assert "broken/a is down" in await watcher()(query % "broken", DOWN_AT + 600)
    assert await watcher()(query % "slow", DOWN_AT + 600) == ""


async def test_an_empty_answer_is_believed_neither_in_the_check_nor_before_it(watcher, spoilt):
    doubt = partial(watcher(), total("slow"), HOUR)
    assert "and does now" in await doubt(was_empty=True)
    spoilt.append(web.json_response({"status": "success", "data": {"resultType": "vector", "result": []}}))
    assert "empty answers" in await doubt()


async def test_one_server_does_not_vouch_for_anothers_reading(watcher, spoilt):
    doubt = watcher()
    spoilt.append(web.Response(status=503))
    assert "has taken over" in await doubt(total("slow"), HOUR)
    assert await doubt(total("slow"), HOUR + 2) == ""
