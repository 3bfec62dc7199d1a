"""A real Prometheus with a past, which can go on to scrape the sandbox.

past = {'queue_depth{namespace="shop"}': lambda time: 5, "requests_total": counter(lambda time: 100)}
async with prometheus_with_past(past, days=3, sandbox=sandbox) as prometheus:
    ...  # prometheus.url
"""

import math
import shutil
import time
from contextlib import asynccontextmanager

import pytest
from prometheus_client import CollectorRegistry

from tests.harness.services import run
from trimtab.sandbox.binaries import find_binary
from trimtab.sandbox.processes import LOOPBACK, process_group
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.clock import Clock
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics

DAY = 86_400


def endpoint(url):
    return Endpoint(parse_urls(url), Access())


def client_of(url):
    return connect(endpoint(url), Clock(), PrometheusMetrics(CollectorRegistry()))


def counter(rate):
    """A counter that grows by `rate(time)` a second, and has no sample where that is None."""
    total, last = 0.0, None

    def value(now):
        nonlocal total, last
        if (per_second := rate(now)) is None:
            return None
        total, last = total + per_second * (now - (last or now)), now
        return total

    return value


@asynccontextmanager
async def prometheus_with_past(
    series,
    *,
    days,
    end=None,
    interval=60,
    outages=(),
    up=True,
    sandbox=None,
    scrape_interval="500ms",
    flags=None,
):
    """`series` maps `name{labels}` to a function from Unix time to a value, or to None for no sample.

    Samples fall on the multiples of `interval`, up to `end` (now), but for `outages`, which are pairs of
    times. `up` is written too. A rate needs a window of twice the interval.

    With a `sandbox`, its exporter is scraped from now on. The past then has that target's `job` and
    `instance`, so a series that the exporter gives the same labels carries on as one.
    """
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    end = int(end or time.time())
    first = math.ceil((end - days * DAY) / interval) * interval
    times = [t for t in range(first, end + 1, interval) if not any(a <= t < b for a, b in outages)]
    ports = sandbox.prometheus.target_ports if sandbox else []
    target = f'job="sandbox",instance="{LOOPBACK}:{ports[0] if ports else 0}"'

    with process_group() as processes:
        samples, storage = processes.directory / "past.txt", processes.directory / "past"
        with samples.open("w") as file:
            for selector, value_at in {**({"up": lambda _: 1} if up else {}), **series}.items():
                name, _, labels = selector.removesuffix("}").partition("{")
                head = f"{name}{{{labels}{',' if labels else ''}{target}}}"
                file.writelines(f"{head} {value} {t}\n" for t in times if (value := value_at(t)) is not None)
            file.write("# EOF\n")
        # promtool reads the whole file again for each block, and a block is two hours unless it is told.
        command = "promtool", "tsdb", "create-blocks-from", "--max-block-duration=10000h", "openmetrics"
        code, _, errors = await run(*command, samples, storage)
        assert code == 0, errors
        options = {"storage.tsdb.path": storage, "storage.tsdb.retention.time": "10y", **(flags or {})}
        binary = await find_binary("prometheus")
        server = PrometheusServer(processes, binary, ports, scrape_interval, more_flags=options)
        await server.wait_ready()
        yield server
