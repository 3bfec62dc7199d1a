import time

import numpy as np
import pytest

from tests.harness.backfill import client_of, counter, prometheus_with_past
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.answers import Answer, Outcome
from trimtab_core.prometheus.rewriting import parse_matchers
from trimtab_scaler.sizing import history
from trimtab_scaler.sizing.history import Subject, read_usage

HOUR, MIB = 3600, 1 << 20
SECONDS = 6 * HOUR
NOW = int(time.time()) // HOUR * HOUR - HOUR
WEB = "web-7d9f8c6b5-x2k4p"

CPU, MEMORY = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
EVENTS, CGROUP_LIMIT = "container_oom_events_total", "container_spec_memory_limit_bytes"
STATE = "kube_pod_container_"


def ago(hours):
    return NOW - hours * HOUR


def during(value, since=99, until=-1):
    """Hours ago."""
    return lambda t: (value(t) if callable(value) else value) if ago(since) <= t < ago(until) else None


def changing(before, hours, after):
    return lambda t: before if t < ago(hours) else after


def named(metric, namespace, pod, container="app", **more):
    labels = {"namespace": namespace, "pod": pod, "container": container, **more}
    return metric + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items() if value) + "}"


def using(namespace, pod, cores, mib, since=99, until=-1, every=30, **labels):
    def scraped(value):
        return lambda t: during(value, since, until)(t) if t % every == 0 else None

    return {
        named(CPU, namespace, pod, **labels): counter(scraped(cores)),
        named(MEMORY, namespace, pod, **labels): scraped(mib * MIB),
    }


KINDS = {
    "Deployment": ("web-5d8f7c9b6d-qqqqq", WEB),
    "StatefulSet": ("web-1", "web-0"),
    "DaemonSet": ("web-qqqqq", "web-x2k4p"),
    "CronJob": ("web-29456789-qqqqq", "web-29456799-x2k4p"),
}


def limit(value, metric=STATE + "resource_limits", **labels):
    return metric, {"resource": "memory", **labels}, value


def reason(value, metric=STATE + "status_last_terminated_reason", reason="OOMKilled", **labels):
    return metric, {"reason": reason, **labels}, value


def restarts(value):
    return STATE + "status_restarts_total", {}, value


# The size that it was killed at, and its series.
KILLS = {
    "no-usage-sample": (256, [reason(during(1, 2)), limit(during(256))]),
    "just-now": (256, [reason(during(1, -0.02)), limit(during(256))]),
    "never-restarted": (256, [reason(during(1, 2), STATE + "status_terminated_reason"), limit(during(256))]),
    "a-sidecar": (
        64,
        [
            reason(during(1, 2), "kube_pod_init_container_status_last_terminated_reason"),
            limit(during(64), "kube_pod_init_container_resource_limits"),
        ],
    ),
    "resized-at-once": (
        256,
        [reason(during(1, 2.05)), restarts(changing(0, 2.05, 1)), limit(changing(256, 2.04, 512))],
    ),
    "killed-again-at-the-higher-limit": (
        512,
        [reason(during(1, 4)), restarts(changing(1, 1, 2)), limit(changing(256, 3, 512))],
    ),
    "crashed-otherwise-at-the-higher-limit": (
        256,
        [reason(during(1, 4, 1.2)), restarts(changing(1, 1, 2)), limit(changing(256, 3, 512))],
    ),
    "replaced-under-the-same-name": (
        512,
        [
            limit(during(256, 99, 2.1), uid="a"),
            limit(during(512, 2.1), uid="b"),
            reason(during(1, 2), uid="b"),
        ],
    ),
    "the-exporter-was-down": (
        256,
        [reason(lambda t: during(1, 4, 2)(t) or during(1, 1.5)(t)), limit(changing(256, 3, 512))],
    ),
    "two-exporters": (256, [f(during(n, 2), copy=c) for f, n in ((reason, 1), (limit, 256)) for c in "ab"]),
    "before-the-history": (0, [reason(during(1)), limit(during(512))]),
    "another-reason": (0, [reason(during(1, 2), reason="Error"), limit(during(256))]),
    "a-reason-that-is-zero": (0, [reason(during(0, 2)), limit(during(256))]),
    "no-limit": (
        300,
        [
            reason(during(1, 2)),
            (CGROUP_LIMIT, {}, during(0)),
            limit(during(100), STATE + "resource_requests"),
            (MEMORY, {}, during(300, 99, 2)),
        ],
    ),
    "only-a-request": (100, [reason(during(1, 2)), limit(during(100), STATE + "resource_requests")]),
    "a-worker": (128, [(EVENTS, {}, changing(0, 3, 1)), (CGROUP_LIMIT, {}, changing(128, 2, 512))]),
    "a-worker-before-the-first-scrape": (128, [(EVENTS, {}, during(1, 3)), limit(during(128), uid="a")]),
    "no-events": (0, [(EVENTS, {}, during(0)), (CGROUP_LIMIT, {}, during(128))]),
}


def past():
    series = {}
    for number, (old, new) in enumerate(KINDS.values(), 1):
        series |= using("kinds", old, number, 100 * number, until=3)
        series |= using("kinds", new, number / 10, 10 * number, since=3)
    for pod in "web", "web-api-7d9f8c6b5-x2k4p", "web-api-0", "web-3-x2k4p", "odd-one", "aXb-0":
        series |= using("kinds", pod, 9, 900)
    series |= using("elsewhere", WEB, 8, 800)

    series |= using("real", WEB, 7, 700, container="") | using("real", WEB, 7, 700, container="POD")
    series |= using("real", WEB, 0.1, 20, container="proxy")
    for copy in "ab":
        series |= using("real", WEB, 0.5, 100, until=2.95, id="first", copy=copy)
        series |= using("real", WEB, 0.5, 100, since=3.05, id="second", copy=copy)
    series[named(CPU, "real", "reset")] = lambda t: (t - 150) % HOUR
    series[named(MEMORY, "real", "peak")] = lambda t: {ago(2) + 90: 900, NOW + 60: 800}.get(t, 100) * MIB
    series |= using("real", "exited", 0, 0) | using("real", "slow", 0.5, 100, every=240)
    for run in range(20):
        start = 0.25 * run + 0.55
        series |= using("real", f"brief-294567{run:02}-x2k4p", 2, 100, since=start, until=start - 0.03)

    series |= using("shared", WEB, 1, 100, cluster="a") | using("shared", WEB, 2, 200, cluster="b")
    for pod, (_, own) in KILLS.items():
        series |= {named(metric, "kills", pod, **labels): value for metric, labels, value in own}
    for number in range(150):
        series |= using(f"many-{number % 3}", f"app{number}-0", 1, number + 1, since=0.2)
    return series


@pytest.fixture(scope="module")
async def client():
    async with (
        prometheus_with_past(past(), days=0.4, end=NOW + 120, interval=30) as prometheus,
        client_of(prometheus.url) as client,
    ):
        yield client


@pytest.fixture(autouse=True, params=[0, 1000], ids=["folded by Prometheus", "pod by pod"])
def both_ways(request, monkeypatch):
    monkeypatch.setattr(history, "_FEW_PODS", request.param)


async def read_all(client, subjects, **options):
    results = [each async for each in read_usage(client, subjects, NOW + 120, seconds=SECONDS, **options)]
    assert sorted(subject for subject, _ in results) == sorted(subjects)
    return [next(found for subject, found in results if subject is wanted) for wanted in subjects]


async def read(client, namespace, kind, name, present=(), **options):
    (found,) = await read_all(client, [Subject(namespace, kind, name, ["app"], present)], **options)
    return found["app"]


class Watched:
    """Passes calls on to Prometheus, and spoils the answers to queries that have some text in them."""

    def __init__(self, client, text=None, outcome=Outcome.FAILED):
        self.client, self.text, self.outcome, self.queries = client, text, outcome, []

    async def instant(self, query):
        return self.spoiled(query, await self.client.instant(query))

    async def undecoded_range(self, query, *times):
        return self.spoiled(query, await self.client.undecoded_range(query, *times))

    def spoiled(self, query, answer):
        self.queries.append(query)
        is_spoiled = self.text is not None and self.text in query
        return Answer(self.outcome, answer.items, "a store is down") if is_spoiled else answer


async def test_each_kind_has_its_own_pods_and_those_that_they_replaced(client):
    found = await read_all(client, [Subject("kinds", kind, "web", ["app"]) for kind in KINDS])
    for number, containers in enumerate(found, 1):
        cpu, memory, killed_at = containers["app"]
        assert (len(cpu), len(memory), cpu.dtype, killed_at) == (72, 72, np.float32, 0)
        assert cpu[:35] == pytest.approx(number)
        assert cpu[37:] == pytest.approx(number / 10)
        assert set(memory[:36]) == {100 * number * MIB}
        assert set(memory[36:]) == {10 * number * MIB}


@pytest.mark.parametrize(
    ("kind", "name", "present", "first_and_last"),
    [
        pytest.param("Pod", "web", [], [900, 900], id="a bare pod"),
        pytest.param("ReplicaSet", "web-7d9f8c6b5", [], [np.nan, 10], id="a ReplicaSet"),
        pytest.param("Job", "web-29456789", [], [400, np.nan], id="a Job"),
        pytest.param("Job", "web", ["web-4-bbbbb"], [900, 900], id="an indexed Job"),
        pytest.param("Widget", "web", ["web-0"], [200, 20], id="a custom kind, by its pods' form"),
        pytest.param("Widget", "other", ["web-0"], [np.nan, 20], id="a custom kind, by its pods alone"),
        pytest.param("StatefulSet", "web", ["web-0", "odd-one"], [900, 900], id="an adopted pod"),
        pytest.param("StatefulSet", "a.b", [], [np.nan, np.nan], id="a dot is a dot"),
        pytest.param("Pod", 'x"}|.*|\\$1(', [], [np.nan, np.nan], id="a name is text"),
    ],
)
async def test_other_workloads(client, kind, name, present, first_and_last):
    usage = await read(client, "kinds", kind, name, present)
    np.testing.assert_array_equal(usage.memory[[0, -1]] / MIB, first_and_last)


async def test_workloads_that_share_pods_both_get_them(client):
    owners = ("Deployment", "web"), ("Deployment", "web"), ("ReplicaSet", "web-7d9f8c6b5"), ("Pod", WEB)
    found = await read_all(client, [Subject("kinds", *owner, ["app"]) for owner in owners])
    assert [each["app"].memory[-1] / MIB for each in found] == [10] * 4


async def test_the_pause_container_a_second_job_and_a_second_id_add_nothing(client):
    (found,) = await read_all(client, [Subject("real", "Deployment", "web", ["app", "proxy", "new"])])
    assert found["app"].cpu == pytest.approx(0.5)
    assert set(found["app"].memory) == {100 * MIB}
    assert found["proxy"].cpu == pytest.approx(0.1)
    assert np.isnan(found["new"].cpu).all()
    assert np.isnan(found["new"].memory).all()


async def test_a_counter_reset_is_no_drop(client):
    assert (await read(client, "real", "Pod", "reset")).cpu == pytest.approx(1, abs=0.12)


async def test_peaks_between_steps_and_since_the_last_one_count(client):
    memory = (await read(client, "real", "Pod", "peak")).memory / MIB
    assert {step: mib for step, mib in enumerate(memory) if mib != 100} == {48: 900, 71: 800}


async def test_a_container_that_has_exited_is_a_gap(client):
    assert np.isnan((await read(client, "real", "Pod", "exited")).memory).all()


async def test_slow_scrapes_leave_no_gaps(client):
    assert (await read(client, "real", "Pod", "slow")).cpu == pytest.approx(0.5)


async def test_a_short_run_is_not_spread_over_its_step(client):
    cpu = (await read(client, "real", "CronJob", "brief")).cpu
    assert list(cpu[~np.isnan(cpu)]) == pytest.approx([2] * 20)


@pytest.mark.parametrize(("text", "cores"), [('cluster="a"', 1), ('{cluster!~"a|c", pod!=""}', 2)])
async def test_matchers_choose_a_cluster(client, text, cores):
    usage = await read(client, "shared", "Deployment", "web", matchers=parse_matchers(text))
    assert usage.cpu == pytest.approx(cores)
    assert set(usage.memory) == {100 * cores * MIB}


@pytest.mark.parametrize("text", ["cluster=a", "cluster", 'a="b"} or up{c="d"', 'a="b" or c="d"', 'a=~"("'])
def test_what_is_not_a_list_of_matchers(text):
    with pytest.raises(TrimtabError, match="not a list of label matchers"):
        parse_matchers(text)


async def test_oom_kills_and_their_sizes(client):
    found = await read_all(client, [Subject("kills", "Pod", pod, ["app"]) for pod in KILLS])
    sizes = {pod: each["app"].oom_killed_at / 1000 for pod, each in zip(KILLS, found, strict=True)}
    assert sizes == {pod: size for pod, (size, _) in KILLS.items()}


async def test_a_neighbours_kill_is_not_taken(client):
    assert (await read(client, "kills", "StatefulSet", "no-usage")).oom_killed_at == 0


MANY = [Subject(f"many-{number % 3}", "StatefulSet", f"app{number}", ["app"]) for number in range(150)]


async def test_many_workloads_take_few_queries(client):
    watched, shares = Watched(client), []
    found = await read_all(watched, MANY, progress=shares.append)
    assert [each["app"].memory[-1] / MIB for each in found] == list(range(1, 151))
    assert len(watched.queries) <= 3 * 5  # a namespace takes two pieces for each resource, and a search
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.PARTIAL])
async def test_a_failure_is_one_workloads_alone(client, outcome):
    subjects = [*MANY[:10], Subject("many-0", "Widget", "podless", ["app"])]
    found = await read_all(Watched(client, "app7-", outcome), subjects)
    errors = {number: str(each) for number, each in enumerate(found) if isinstance(each, TrimtabError)}
    assert errors.keys() == {7, 10}
    assert errors[7] == "a store is down"
    assert "Widget podless has no pod" in errors[10]


@pytest.mark.parametrize(
    ("spoiled", "most_queries"),
    [
        pytest.param("", 4, id="everything"),
        pytest.param(CPU, 150, id="CPU"),
        pytest.param(EVENTS, 150, id="OOM kills"),
    ],
)
async def test_a_failure_that_is_everyones_is_not_looked_for_in_each(client, spoiled, most_queries):
    watched = Watched(client, spoiled)
    assert {str(each) for each in await read_all(watched, MANY)} == {"a store is down"}
    assert len(watched.queries) <= most_queries
