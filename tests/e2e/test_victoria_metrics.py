"""The built-in rules, the search for new series, and widening, on VictoriaMetrics."""

import asyncio
import shutil
import time

import aiohttp
import pytest

from tests.harness.direct import administrator, call
from tests.harness.services import eventually, own_metric, running
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.waiting import answers_ok, until

RATES = {"shop": 5, "blog": 7}


@pytest.fixture
async def victoria_metrics(sandbox):
    binary = shutil.which("victoria-metrics")
    if binary is None:
        pytest.skip("needs victoria-metrics, which only Debian packages")
    address = f"127.0.0.1:{sandbox.processes.free_port()}"
    options = {
        "httpListenAddr": address,
        "storageDataPath": sandbox.processes.directory / "vm",
        "http.pathPrefix": "/select",
    }
    process = sandbox.processes.start("victoria-metrics", [binary, *flags(options)])
    await until("VictoriaMetrics", lambda: answers_ok(f"http://{address}/select/health"), process)
    yield f"http://{address}/select"
    await process.stop()


def history():
    now = int(time.time())
    for namespace, rate in RATES.items():
        labels = f'namespace="{namespace}",service="web"'
        for second in range(0, 900, 15):
            count, stamp = rate * second, (now - 600 + second) * 1000
            yield f"http_requests_total{{{labels}}} {count} {stamp}\n"
            for bound, share in (("1", 0), ("2", 1), ("+Inf", 1)):
                yield f'wait_seconds_bucket{{{labels},le="{bound}"}} {count * share} {stamp}\n'


async def test_rates_and_percentiles(sandbox, victoria_metrics):
    async with running(sandbox, ["adapter"], {}, {"prometheus-url": victoria_metrics}) as service:
        async with aiohttp.ClientSession() as session:
            await session.post(
                f"{victoria_metrics}/api/v1/import/prometheus", data="".join(history()), raise_for_status=True
            )

        async def values(api, route):
            paths = (f"/apis/{api}/namespaces/{namespace}/{route}" for namespace in RATES)
            replies = await asyncio.gather(
                *(call(sandbox, service.secure_port, p, administrator(sandbox)) for p in paths)
            )
            return [item["value"] for _, body in replies for item in body.get("items", ())]

        await eventually(
            lambda: values("custom.metrics.k8s.io/v1beta2", "services/web/http_requests_per_second"),
            ["5", "7"],
        )
        await eventually(
            lambda: values("external.metrics.k8s.io/v1beta1", "wait_seconds_p50"), ["1500m", "1500m"]
        )
        assert await own_metric(service, "trimtab_metric_reads_total", way="alone") == 0
