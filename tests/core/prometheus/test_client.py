import asyncio
import json
import math
import time
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from tests.harness.services import eventually
from trimtab_core.clock import Clock
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.answers import Outcome
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.promql import Matcher, any_of, quote
from trimtab_core.prometheus.replies import read_reply, read_sample, read_samples
from trimtab_core.serving import listen


def client(url, **access):
    return connect(
        Endpoint(parse_urls(url), Access(**access)), Clock(), PrometheusMetrics(CollectorRegistry())
    )


@asynccontextmanager
async def client_of(handler, **access):
    """For the ways to misbehave that a real Prometheus cannot be made to show."""
    async with (
        listen(handler, "127.0.0.1", 0) as port,
        client(f"http://127.0.0.1:{port}", **access) as prometheus,
    ):
        yield prometheus


@pytest.fixture(scope="module")
async def prometheus(sandbox):
    async with client(sandbox.prometheus.url) as connected:
        yield connected


@pytest.mark.parametrize(
    ("query", "outcome", "values"),
    [
        pytest.param("vector(0)", Outcome.VALUES, [0], id="zero is a value"),
        pytest.param("1/0", Outcome.VALUES, [math.inf], id="scalar"),
        pytest.param("no_such_series", Outcome.EMPTY, [], id="empty"),
        pytest.param("sum(", Outcome.FAILED, [], id="syntax error"),
        pytest.param("vector(1)[1m:1s]", Outcome.FAILED, [], id="range"),
        pytest.param("vector(2)" + " " * 100_000, Outcome.VALUES, [2], id="too long for a URL"),
    ],
)
async def test_instant_outcomes(prometheus, query, outcome, values):
    answer = await prometheus.instant(query)
    assert (answer.outcome, [sample.value for sample in answer.items]) == (outcome, values)
    assert bool(answer.problem) is (outcome is Outcome.FAILED)


async def test_series_and_names(sandbox, prometheus):
    for shard in "ab":
        sandbox.exporter.set("listed_series", 1, shard=shard)
    await eventually(
        lambda: prometheus.series("listed_series", time.time() - 60, lambda labels: labels["shard"]),
        lambda answer: sorted(answer.items) == ["a", "b"],
    )
    assert "listed_series" in (await prometheus.metric_names(time.time() - 60)).items


@given(st.text(min_size=1).filter(lambda text: "$" not in text))
async def test_any_text_stays_text(prometheus, text):
    labelled = f'label_replace(vector(1), "a", {quote(text)}, "", "")'
    matched = f'label_replace({labelled}, "matched", "yes", "a", {quote(any_of([text]))})'
    assert [sample.labels for sample in (await prometheus.instant(matched)).items] == [
        {"a": text, "matched": "yes"}
    ]


def test_an_odd_label_name_is_quoted():
    assert str(Matcher('a"}', "=", "b")) == r'"a\"}"="b"'


def reply(**fields):
    data = {"resultType": "vector", "result": [{"metric": {}, "value": [1, "2"]}]}
    return json.dumps({"status": "success", "data": data, **fields}).encode()


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        pytest.param(200, reply(warnings=["no StoreAPIs matched"]), Outcome.PARTIAL, id="Thanos warning"),
        pytest.param(
            200,
            reply().replace(b'"result":', b'"warnings": ["down"], "result":'),
            Outcome.PARTIAL,
            id="in the data",
        ),
        pytest.param(200, reply(isPartial=True), Outcome.PARTIAL, id="VictoriaMetrics flag"),
        pytest.param(
            200, reply(warnings=["PromQL info: metric might not be a counter"]), Outcome.VALUES, id="remark"
        ),
        pytest.param(200, reply()[:-9], Outcome.FAILED, id="cut short"),
        pytest.param(200, b"<html>Sign in</html>", Outcome.FAILED, id="a login page"),
        pytest.param(200, b'{"status": "success"}', Outcome.FAILED, id="no data"),
        pytest.param(502, b"", Outcome.FAILED, id="bad gateway"),
    ],
)
def test_replies(status, body, outcome):
    assert read_reply(status, body, read_samples).outcome is outcome


async def test_a_password_in_the_url_reaches_no_message(sandbox):
    async with client(
        f"http://me:hunter2@127.0.0.1:{sandbox.processes.free_port()}/?key=hunter2"
    ) as prometheus:
        answer = await prometheus.instant("up")
    assert "connection refused" in answer.problem
    assert "hunter2" not in answer.problem


@pytest.mark.parametrize("is_elsewhere", [False, True], ids=["same server", "another server"])
async def test_headers_follow_a_redirect_only_on_the_same_server(is_elsewhere):
    keys = []

    async def handle(request):
        if request.path != "/moved":
            origin = f"http://127.0.0.1:{other_port}" if is_elsewhere else ""
            return web.Response(status=307, headers={"Location": f"{origin}/moved?session=hunter2"})
        keys.append(request.headers.get("X-Api-Key"))
        return web.Response(body=reply())

    async with (
        listen(handle, "127.0.0.1", 0) as other_port,
        client_of(handle, headers={"X-Api-Key": "secret"}) as prometheus,
    ):
        answer = await prometheus.instant("up")
    assert keys == ([] if is_elsewhere else ["secret"])
    assert (f"redirects to http://127.0.0.1:{other_port}," in answer.problem) is is_elsewhere
    assert "hunter2" not in answer.problem


async def test_calls_are_bounded_in_number_and_time():
    arrived, release = [], asyncio.Event()

    async def stall(request):
        arrived.append(request.query["query"])
        await release.wait()
        return web.Response(body=reply())

    async with client_of(stall, concurrency=2, timeout="2s") as prometheus:
        calls = [asyncio.create_task(prometheus.instant(str(number))) for number in range(5)]
        await eventually(lambda: sorted(arrived), ["0", "1"])
        answers = await asyncio.gather(*calls)
        release.set()
    assert all("gave no answer in 2 s" in answer.problem for answer in answers)


@pytest.mark.parametrize(
    ("labels", "problem"), [({}, "over 100,000 series"), ({"a": "x" * 1000}, "over 32 MiB")]
)
async def test_an_endless_answer_is_refused(labels, problem):
    async def pour(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(json.dumps({"metric": labels, "value": [1, "2"]}).encode() * 1000)
        return response

    async with client_of(pour) as prometheus:
        assert problem in (await prometheus.instant("up")).problem


async def test_a_listing_may_be_larger_than_any_answer_that_is_held():
    async def pour(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b'{"status":"success","data":[')
        for number in range(70):
            await response.write(b'{"__name__":"m%d","id":"%b"},' % (number % 2, b"x" * 2**14) * 64)
        await response.write(b'{"__name__":"last"}]}')
        return response

    async with client_of(pour, timeout="10m") as prometheus:
        answer = await prometheus.series("any", 0, lambda labels: labels["__name__"])
    assert (answer.outcome, answer.items) == (Outcome.VALUES, ["m0", "m1", "last"])


async def test_other_work_goes_on_while_a_large_answer_is_decoded(monkeypatch):
    series = [{"metric": {"pod": f"{number:0200}"}, "value": [1, str(number)]} for number in range(10_000)]
    body, order = reply(data={"resultType": "vector", "result": series}), []

    def read(undecoded):
        if not order:
            asyncio.get_running_loop().call_soon(order.append, "other work")
        order.append("sample")
        return read_sample(undecoded)

    async def answer(_request):
        return web.Response(body=body)

    monkeypatch.setattr("trimtab_core.prometheus.client.read_sample", read)
    async with client_of(answer) as prometheus:
        assert [sample.value for sample in (await prometheus.instant("up")).items] == list(range(10_000))
    assert order.index("other work") < 5000
