"""The check of raw series over hours, on a real Prometheus that is asked about a past that it was given."""

import shutil
import time

import aiohttp
import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry
from yarl import URL

from tests.harness.clock import ManualClock
from tests.harness.services import run
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.prometheus.access import Access
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.serving import listen
from trimtab_scaler.replicas.observation import Evidence, Reading, Sample
from trimtab_scaler.replicas.verifier import Verifier

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")

HOUR = 3600
START = int(time.time()) - 24 * HOUR
DOWN_AT, BACK_AT, LAST_SCRAPE = HOUR, 4 * HOUR, 5 * HOUR


def history():
    """The target `broken` is down for three hours, and `slow` is scraped every five minutes."""
    for name in "up", "load":
        for job, interval in ("broken", 60), ("slow", 300):
            for second in range(0, LAST_SCRAPE + 1, interval):
                is_up = job == "slow" or not DOWN_AT <= second < BACK_AT
                if is_up or name == "up":
                    yield f'{name}{{job="{job}",instance="a"}} {int(is_up)} {START + second}\n'
    yield "# EOF\n"


@pytest.fixture(scope="module")
async def prometheus(sandbox):
    server = PrometheusServer(sandbox.processes, sandbox.binaries["prometheus"], [], "1m")
    await server.stop()
    samples = sandbox.processes.directory / "history.txt"
    samples.write_text("".join(history()))
    storage = sandbox.processes.directory / server.process.name
    code, _, errors = await run("promtool", "tsdb", "create-blocks-from", "openmetrics", samples, storage)
    assert code == 0, errors
    await server.restart()
    yield server
    await server.stop()


@pytest.fixture
async def watcher(sandbox, prometheus):
    """Each call gives a new verifier, as a function from a job and a second of the history to its doubt."""
    clock, metrics = ManualClock(), PrometheusMetrics(CollectorRegistry())

    async def at_the_clocks_time(request):
        params = {**request.query, "time": str(clock.time)}
        async with session.get(prometheus.url + request.path, params=params) as reply:
            return web.json_response(await reply.json(), status=reply.status)

    def new_verifier():
        verifier = Verifier({None: Batcher(client, clock, metrics, 0)}, sandbox.pods, clock)

        async def doubt(job, second):
            clock.time = START + second
            reading = Reading({"": Sample(0)}, evidence=Evidence(lambda: f'sum(load{{job="{job}"}})'))
            verified = await verifier.verified(reading, per_pod=False)
            assert verified.note == ""
            return verified.doubt

        return doubt

    async with (
        aiohttp.ClientSession() as session,
        listen(at_the_clocks_time, "127.0.0.1", 0) as port,
        connect(Endpoint([URL(f"http://127.0.0.1:{port}")], Access()), clock, metrics) as client,
    ):
        yield new_verifier


async def test_a_target_that_is_down_is_remembered_past_an_hour_and_until_it_is_back(watcher):
    doubt = watcher()
    assert await doubt("broken", DOWN_AT - 10) == ""
    assert "broken/a is down" in await doubt("broken", DOWN_AT + 600)
    assert "broken/a is down" in await doubt("broken", DOWN_AT + 2 * HOUR)
    assert await watcher()("broken", DOWN_AT + 2 * HOUR) == "", "only memory can know of it by now"
    assert await doubt("broken", BACK_AT + 600) == ""


async def test_lost_ingestion_is_remembered_past_an_hour(watcher):
    doubt = watcher()
    assert "stopped scraping" in await doubt("slow", LAST_SCRAPE + 600)
    assert "stopped scraping" in await doubt("slow", LAST_SCRAPE + 2 * HOUR)
    assert await watcher()("slow", LAST_SCRAPE + 2 * HOUR) == "", "only memory can know of it by now"


@pytest.mark.parametrize("since_scrape", [1, 150, 299])
async def test_a_target_scraped_every_five_minutes_is_trusted_all_through_its_interval(watcher, since_scrape):
    assert await watcher()("slow", 2 * HOUR + since_scrape) == ""
