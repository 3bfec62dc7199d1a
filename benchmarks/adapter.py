"""`make bench-adapter`: trimtab and prometheus-adapter in one run. docs/performance.md has the method."""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

from benchmarks.fleet import API_VERSION, RULE, Fleet, Workload
from benchmarks.measuring import Scoreboard, cpu_seconds, peak_mib, saturate, value_queries
from trimtab.roles import rbac_manifests
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.install import NAMESPACE, PROGRAM, account_kubeconfig, register_apis, serving_certificate
from trimtab.sandbox.processes import LOOPBACK, Process
from trimtab.sandbox.waiting import until
from trimtab_core.quantities import parse_milli
from trimtab_core.tls import client_context

PERIOD = 15
PARTS = ("throughput", "cost", "variants", "large")


@dataclass(frozen=True)
class Adapter:
    process: Process
    port: int

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"


class Bench:
    def __init__(
        self, sandbox: Sandbox, session: aiohttp.ClientSession, peer_binary: str, periods: int
    ) -> None:
        self.sandbox = sandbox
        self.session = session
        self.peer_binary = peer_binary
        self.periods = periods
        self.fleet = Fleet(sandbox)
        self.board = Scoreboard()
        self.servers = sandbox.control_plane.running["kube-apiserver"], sandbox.prometheus.process
        self.tls = client_context(authority=sandbox.control_plane.authority.certificate_pem)
        self.token = ""
        self.idle: dict[int, float] = {}

    async def start(self, name: str, command: Sequence[str]) -> Adapter:
        """Both get the same flags, rules, RBAC and certificate."""
        sandbox = self.sandbox
        kubeconfig = await account_kubeconfig(sandbox, "adapter")
        await sandbox.admin.apply(*rbac_manifests("adapter", NAMESPACE, "adapter"))
        rules, port = sandbox.processes.directory / "rules.json", sandbox.processes.free_port()
        if not rules.exists():
            rules.write_text(json.dumps({"rules": [RULE]}))
        certificate, key = serving_certificate(sandbox, name)
        options = {
            **{f"{use}-kubeconfig": kubeconfig for use in ("lister", "authentication", "authorization")},
            "config": rules,
            "prometheus-url": sandbox.prometheus.url,
            "bind-address": LOOPBACK,
            "secure-port": port,
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "client-qps": 100_000,
            "client-burst": 100_000,
            "metrics-relist-interval": "1h",
        }
        adapter = Adapter(sandbox.processes.start(name, [*command, *flags(options)]), port)
        await until(name, lambda: self.ask(adapter.url, self.fleet.workloads[-1]), adapter.process)
        return adapter

    async def ask(self, url: str, workload: Workload, *, unique: bool = False) -> Any:
        path = workload.metric_path + (f"%2Crun%21%3D{time.time_ns()}" if unique else "")
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.session.get(
            url + path, ssl=self.tls, headers=headers, raise_for_status=True
        ) as response:
            return await response.json()

    async def wait_for_whole_windows(self) -> None:
        query = {"query": f"count(count_over_time(http_requests_total[75s]) >= {75 // PERIOD})"}

        async def filled() -> bool:
            await asyncio.sleep(2)
            async with self.session.get(
                f"{self.sandbox.prometheus.url}/api/v1/query", params=query
            ) as response:
                result = (await response.json())["data"]["result"]
            return bool(result) and int(result[0]["value"][1]) == 10 * len(self.fleet.workloads)

        await until("a minute of samples", filled, seconds=300)

    async def check_same_answers(self, ours: Adapter, peer: Adapter) -> None:
        """The same but for the time stamps, and for the values' drift between two instants."""
        for workload in self.fleet.workloads:
            answers = [await self.ask(adapter.url, workload) for adapter in (ours, peer)]
            values = [[parse_milli(item.pop("value")) for item in answer["items"]] for answer in answers]
            for item in (item for answer in answers for item in answer["items"]):
                del item["timestamp"]
            close = all(abs(a - b) <= 0.01 * b for a, b in zip(*values, strict=True))
            if answers[0] != answers[1] or not close or len(values[0]) != 10:
                raise SystemExit(f"the answers for {workload.name} differ: {answers} {values}")
        print(f"Both give the same answers for all {len(self.fleet.workloads)} workloads.", flush=True)

    async def route_to(self, adapter: Adapter, *, aggregated: bool) -> str:
        if not aggregated:
            return adapter.url
        await register_apis(self.sandbox, adapter.port, [API_VERSION])
        await asyncio.sleep(2)  # the aggregator's proxy follows its APIService a moment later
        return self.sandbox.control_plane.url

    async def throughput(
        self,
        label: str,
        ours: Adapter,
        peer: Adapter,
        *,
        aggregated: bool = False,
        unique: bool = False,
        targets: bool = False,
    ) -> None:
        paths, results = [workload.metric_path for workload in self.fleet.workloads], []
        for adapter in (ours, peer):
            url = await self.route_to(adapter, aggregated=aggregated)
            for seconds in (3, 12):  # a warm-up, then the run that counts
                result = await saturate(
                    url, self.token, paths, self.sandbox.processes.directory, seconds, unique=unique
                )
            results.append(result)
        self.board.compare(
            f"{label}requests_per_second", *(r.per_second for r in results), at_least=30 * targets
        )
        self.board.compare(f"{label}p99_ms", *(r.p99_ms for r in results), at_most=0.2 * targets)

    async def measure_idle(self, *adapters: Adapter) -> None:
        processes = [*self.servers, *(adapter.process for adapter in adapters)]
        before, seconds = [cpu_seconds(process) for process in processes], self.periods * PERIOD
        await asyncio.sleep(seconds)
        self.idle |= {
            p.handle.pid: (cpu_seconds(p) - used) / seconds for p, used in zip(processes, before, strict=True)
        }

    async def paced(self, url: str, periods: int, *, unique: bool) -> None:
        """Each workload is asked once a period, evenly spread, as HPAs would ask."""
        workloads, started = self.fleet.workloads, time.monotonic()
        async with asyncio.TaskGroup() as requests:
            for number in range(periods * len(workloads)):
                await asyncio.sleep(started + number * PERIOD / len(workloads) - time.monotonic())
                requests.create_task(self.ask(url, workloads[number % len(workloads)], unique=unique))

    async def cost_of(
        self, adapter: Adapter, *, aggregated: bool = False, unique: bool = False
    ) -> tuple[float, float]:
        """Milliseconds of CPU, net of idle, and value queries, for each request."""
        url, prometheus = await self.route_to(adapter, aggregated=aggregated), self.sandbox.prometheus.url
        processes = (adapter.process, *self.servers)
        await self.paced(url, 2, unique=unique)  # until connections and caches are in their steady state
        queries, started = await value_queries(prometheus), time.monotonic()
        before = [cpu_seconds(process) for process in processes]
        await self.paced(url, self.periods, unique=unique)
        elapsed, requests = time.monotonic() - started, self.periods * len(self.fleet.workloads)
        used = {
            process.name: 1000
            * (cpu_seconds(process) - start - self.idle[process.handle.pid] * elapsed)
            / requests
            for process, start in zip(processes, before, strict=True)
        }
        print("  ms a request:", ", ".join(f"{name} {ms:.2f}" for name, ms in used.items()), flush=True)
        return sum(used.values()), (await value_queries(prometheus) - queries) / requests

    def record_cost(
        self,
        label: str,
        ours: tuple[float, float],
        peer: tuple[float, float],
        cpu: float = 0,
        queries: float = 0,
    ) -> None:
        self.board.compare(f"{label}cpu_ms", ours[0], peer[0], at_most=cpu)
        self.board.compare(f"{label}queries", ours[1], peer[1], at_most=queries)

    async def single_hpa_cost(self, *adapters: Adapter) -> list[tuple[float, float]]:
        """One request a period is lost in the servers' idle noise, so only the moment around each is
        measured."""
        samples: dict[Adapter, list[tuple[float, float]]] = {adapter: [] for adapter in adapters}
        prometheus = self.sandbox.prometheus.url
        for _ in range(2 * self.periods + 1):
            for adapter in adapters:
                processes, turn_ends = (
                    (adapter.process, *self.servers),
                    time.monotonic() + PERIOD / len(adapters),
                )
                queries = await value_queries(prometheus)
                await asyncio.sleep(1)
                start = cpu_seconds(*processes)
                await asyncio.gather(self.ask(adapter.url, self.fleet.workloads[0]), asyncio.sleep(0.2))
                middle = cpu_seconds(*processes)
                await asyncio.sleep(0.2)
                net = (middle - start) - (cpu_seconds(*processes) - middle)
                samples[adapter].append((1000 * net, await value_queries(prometheus) - queries))
                await asyncio.sleep(turn_ends - time.monotonic())
        return [
            (statistics.median(c for c, _ in found), statistics.mean(q for _, q in found))
            for found in samples.values()
        ]

    async def run(self, parts: Sequence[str]) -> int:
        sandbox, trimtab = self.sandbox, [*PROGRAM, "adapter"]
        self.token = await sandbox.admin.token("kube-system", "horizontal-pod-autoscaler")
        for bystander in ("kube-controller-manager", "kube-scheduler"):
            await sandbox.control_plane.running[bystander].stop()
        await self.fleet.grow_to(300)
        await self.wait_for_whole_windows()
        ours, peer = await self.start("trimtab", trimtab), await self.start("peer", [self.peer_binary])
        uncached = await self.start("trimtab-uncached", [*trimtab, "--metrics-cache-ttl=0"])
        await self.check_same_answers(ours, peer)

        if "cost" in parts or "variants" in parts:
            await self.measure_idle(ours, peer, uncached)
            peer_cost = await self.cost_of(peer)
            self.record_cost("", await self.cost_of(ours), peer_cost, cpu=0.2, queries=0.02)
        if "variants" in parts:
            self.record_cost("uncached_", await self.cost_of(uncached), peer_cost, cpu=1, queries=1)
            for label, way in (("unique_", {"unique": True}), ("aggregated_", {"aggregated": True})):
                self.record_cost(label, await self.cost_of(ours, **way), await self.cost_of(peer, **way))
        if "throughput" in parts:
            await self.throughput("", ours, peer, targets=True)
            await self.throughput("unique_", ours, peer, unique=True)
        if "variants" in parts:
            await self.throughput("uncached_", uncached, peer)
            await self.throughput("aggregated_", ours, peer, aggregated=True)
        self.board.bound("peak_mib", peak_mib(ours.process), under=130, peer=peak_mib(peer.process))

        if "large" in parts:
            for adapter in (ours, peer, uncached):
                await adapter.process.stop()
            await sandbox.admin.delete("apiservices", "", "v1beta2.custom.metrics.k8s.io")
            await self.fleet.grow_to(3000)
            await self.wait_for_whole_windows()
            ours, peer = (
                await self.start("trimtab-large", trimtab),
                await self.start("peer-large", [self.peer_binary]),
            )
            self.record_cost("single_hpa_", *await self.single_hpa_cost(ours, peer), cpu=1, queries=1)
            await self.throughput("large_", ours, peer)
            self.board.bound("large_peak_mib", peak_mib(ours.process), under=180, peer=peak_mib(peer.process))
        return self.board.finish()


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--periods", type=int, default=3, help="15-second periods in each CPU measurement")
    arguments = parser.parse_args()
    peer_binary = shutil.which(os.environ.get("PEER_ADAPTER", ""))
    if not peer_binary or not shutil.which("wrk"):
        parser.error("set PEER_ADAPTER to a prometheus-adapter binary, and put wrk on PATH")
    async with open_sandbox({}, f"{PERIOD}s") as sandbox, aiohttp.ClientSession() as session:
        return await Bench(sandbox, session, os.path.realpath(peer_binary), arguments.periods).run(
            arguments.only
        )


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
