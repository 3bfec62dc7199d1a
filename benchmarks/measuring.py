"""What the benchmarks measure with: CPU time, memory, stalls, programs' own counters, and wrk."""

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from trimtab.sandbox.processes import Process
from trimtab_core.errors import TrimtabError

_WRK_SCRIPT = Path(__file__).with_name("paths.lua")
_STALL_PROBE = Path(__file__).with_name("stall_probe.py")


def cpu_seconds(*processes: Process) -> float:
    """From each process's CPU clock, which is exact where /proc counts in hundredths."""
    return sum(time.clock_gettime((~process.handle.pid << 3) | 2) for process in processes)


def peak_mib(process: Process) -> float:
    return _mib(process.handle.pid, "VmHWM")


def family_cpu_seconds(process: Process) -> float:
    """Of the process and its children, those that have ended too."""
    return sum(sum(map(int, stat[11:15])) for _, stat in _family(process)) / os.sysconf("SC_CLK_TCK")


def family_mib(process: Process, *, peak: bool = True) -> float:
    """Resident, summed over the process and its children."""
    return sum(_mib(pid, "VmHWM" if peak else "VmRSS") for pid, _ in _family(process))


def _family(process: Process) -> Iterator[tuple[int, list[str]]]:
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # another process has ended
            stat = (directory / "stat").read_text().rpartition(")")[2].split()
            if str(process.handle.pid) in (directory.name, stat[1]):
                yield int(directory.name), stat


def _mib(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


@asynccontextmanager
async def watching_stalls(
    server: Process, url: str, gap_seconds: float, tls_files: Sequence[Path] = ()
) -> AsyncIterator[dict[str, float]]:
    """On exit it holds `stall_ms` and `slowest_ms`. Any answer but a 200 ends the benchmark."""
    probe = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", _STALL_PROBE, str(server.handle.pid), url, str(gap_seconds), *tls_files),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert probe.stdin
    assert probe.stdout
    found: dict[str, float] = {}
    try:
        await probe.stdout.readline()
        yield found
    finally:
        probe.stdin.close()
    if await probe.wait():
        raise SystemExit(f"the probe of {server.name} failed")
    found |= json.loads(await probe.stdout.read())


@dataclass(frozen=True)
class Page:
    """What a program says at /metrics."""

    text: str

    def samples(self, name: str, **labels: str) -> list[Sample]:
        lines = "\n".join(line for line in self.text.splitlines() if line.startswith(name))
        every = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
        return [each for each in every if each.name == name and labels.items() <= each.labels.items()]

    def total(self, name: str, **labels: str) -> float:
        return sum(sample.value for sample in self.samples(name, **labels))


async def read_page(url: str) -> Page:
    async with aiohttp.ClientSession() as session, session.get(f"{url}/metrics") as response:
        return Page(await response.text())


async def scrape(url: str, name: str, **labels: str) -> float:
    return (await read_page(url)).total(name, **labels)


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

    def floor(self, name: str, ours: float, *, at_least: float) -> None:
        self._record(name, ours, "", f"at least {at_least:g}", met=ours >= at_least)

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
