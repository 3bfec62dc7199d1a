"""What the benchmarks measure with: CPU time, memory, Prometheus's own counters, and wrk."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from trimtab.sandbox.processes import Process
from trimtab_core.errors import TrimtabError

_WRK_SCRIPT = Path(__file__).with_name("paths.lua")


def cpu_seconds(*processes: Process) -> float:
    """From each process's CPU clock, which is exact where /proc counts in hundredths."""
    return sum(time.clock_gettime((~process.handle.pid << 3) | 2) for process in processes)


def peak_mib(process: Process) -> float:
    status = Path(f"/proc/{process.handle.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def scrape(url: str, name: str, **labels: str) -> float:
    async with aiohttp.ClientSession() as session, session.get(f"{url}/metrics") as response:
        lines = [line for line in (await response.text()).splitlines() if line.startswith(name)]
    samples = (s for family in text_string_to_metric_families("\n".join(lines)) for s in family.samples)
    return sum(
        sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
    )


async def value_queries(prometheus_url: str) -> float:
    return await scrape(prometheus_url, "prometheus_http_requests_total", handler="/api/v1/query")


@dataclass(frozen=True)
class Throughput:
    per_second: float
    p99_ms: float


async def saturate(
    url: str, token: str, paths: Sequence[str], directory: Path, seconds: int, *, unique: bool
) -> Throughput:
    """16 connections, going round the paths. With `unique`, each selector gets a term that is never
    repeated."""
    listing = directory / "paths"
    listing.write_text("\n".join(paths))
    wrk = await asyncio.create_subprocess_exec(
        *("wrk", "-t1", "-c16", f"-d{seconds}s", "--timeout=30s", "-s", str(_WRK_SCRIPT), url),
        *("--", str(listing), token, str(time.time_ns()) if unique else ""),
        stdout=asyncio.subprocess.PIPE,
    )
    result = json.loads((await wrk.communicate())[0].splitlines()[-1])
    if result["errors"]:
        raise TrimtabError(f"{result['errors']} of {result['requests']} requests to {url} failed")
    return Throughput(result["requests"] / result["seconds"], result["p99_ms"])


@dataclass
class Scoreboard:
    figures: dict[str, float] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)

    def compare(
        self, name: str, ours: float, peer: float, *, at_least: float = 0, at_most: float = 0
    ) -> None:
        """The targets are multiples of the peer's figure."""
        ratio = ours / peer
        met = ratio >= at_least and (not at_most or ratio <= at_most)
        target = f"at least {at_least:g}" if at_least else f"at most {at_most:g}" if at_most else ""
        self._record(name, ours, f"peer {peer:9.3f}  ratio {ratio:7.3f}", target, met=met)

    def bound(self, name: str, ours: float, *, under: float | None, peer: float | None = None) -> None:
        """With no limit, the figure is only reported."""
        beside = "" if peer is None else f"peer {peer:9.3f}"
        self._record(name, ours, beside, f"under {under:g}" if under else "", met=not under or ours < under)

    def _record(self, name: str, ours: float, beside: str, target: str, *, met: bool) -> None:
        self.figures[name] = ours
        if not met:
            self.missed.append(name)
        verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
        print(f"{name:36} {ours:10.3f}  {beside:30} {verdict}", flush=True)

    def finish(self) -> int:
        print(
            " ".join(f"{name}={value:.4g}" for name, value in self.figures.items()),
            f"missed={len(self.missed)}",
        )
        return 1 if self.missed else 0
