"""`make bench-replicas`: the replica loop beside the stock HPA. docs/performance.md has the method."""

import argparse
import asyncio
import json
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.fleet import Fleet, Workload
from benchmarks.measuring import Scoreboard, cpu_seconds, peak_mib, scrape, value_queries
from tests.harness.specs import (
    autoscaler,
    external_metric,
    hpa,
    query_metric,
    scaler_spec,
    widget,
    widget_crd,
)
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.exporter import series
from trimtab.sandbox.install import NAMESPACE, Service, register_apis, start_service
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.resources import Resource
from trimtab_core.tasks import background
from trimtab_scaler.resources.stored import Stored

STOCK_LIMITS = {"kube-api-qps": "20", "kube-api-burst": "30"}  # the sandbox raises them
TRIALS = 40
SHAPES = 20
PERIOD = 2
SECONDS = 45
PARTS = ("latency", "fleet", "distinct", "hpa")
PASSES = "trimtab_reconcile_duration_seconds_count"


def on_widget(metric: object, name: str, **fields: object) -> object:
    return scaler_spec(metric, target=name, kind="Widget", api_version="example.com/v1", **fields)


def widget_watch() -> list[object]:
    """What the replicas role has for Deployments already. Without it, each pass reads the scale."""
    group, name = "rbac.authorization.k8s.io", "watch-widgets"
    rules = [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["list", "watch"]}]
    binding = {
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "replicas"}],
    }
    return [
        manifest(f"{group}/v1", "ClusterRole", "", name, rules=rules),
        manifest(f"{group}/v1", "ClusterRoleBinding", "", name, **binding),
    ]


def is_tracking(scaler: dict[str, Any]) -> bool:
    status, generation = scaler.get("status", {}), scaler["metadata"].get("generation")
    return "ValidMetricFound" in str(status) and status.get("observedGeneration", generation) == generation


async def start_adapter(sandbox: Sandbox, **flags: object) -> Service:
    adapter = await start_service(sandbox, "adapter", ["adapter"], {}, flags)
    await adapter.wait_ready()
    await register_apis(sandbox, adapter.secure_port)
    return adapter


async def latency(board: Scoreboard) -> None:
    """From the scrape that brings a raised value to the watch event for the raised count."""
    async with open_sandbox(STOCK_LIMITS) as sandbox:
        admin, clock, seeded = sandbox.admin, Clock(), random.Random(1)
        names = [f"{who}-{number}" for number in range(TRIALS) for who in ("trimtab", "hpa")]
        raise_at, scraped, written = dict.fromkeys(names, float("inf")), {}, {}

        def values() -> dict[str, float]:
            now = time.monotonic()
            scraped.update({name: now for name in names if name not in scraped and now >= raise_at[name]})
            return {
                series("backlog", {"namespace": "default", "app": n}): 2 if n in scraped else 1 for n in names
            }

        def note_write(_old: Stored | None, new: Stored | None) -> None:
            if new and new.spec["size"] > 1:
                written.setdefault(new.metadata.name, time.monotonic())

        sandbox.exporter.collectors.append(values)
        await admin.apply(widget_crd(), *widget_watch(), *(widget("default", name, 1) for name in names))
        await start_adapter(sandbox, **{"metrics-cache-ttl": "0"})  # so that the HPA gets the newest sample
        await (await start_service(sandbox, "replicas", ["replicas"], {})).wait_ready()
        for number, name in enumerate(names):
            if name.startswith("hpa"):
                await admin.apply(
                    hpa(
                        "default",
                        name,
                        on_widget(external_metric("backlog", {"app": name}, average="1"), name),
                    )
                )
            else:
                # Queries of one shape tick together, and all would then lag the scrapes by the same luck.
                query = f'clamp_max(backlog{{app="{name}"}}, {10 + number})'
                await admin.apply(
                    autoscaler("default", name, on_widget(query_metric(query, average="1"), name))
                )

        async def all_tracking() -> bool:
            scalers = await admin.items("horizontalpodautoscalers") + await admin.items("autoscalers")
            return all(map(is_tracking, scalers))

        await until("every scaler's first value", all_tracking)
        widgets = WatchCache(
            admin.kube, Resource("example.com", "v1", "widgets", "Widget"), Stored, clock=clock
        )
        widgets.subscribe(note_write)
        async with background(widgets.run()):
            raise_at |= {name: time.monotonic() + seeded.uniform(0, 30) for name in names}
            await until("every write", lambda: len(written) == len(names))
    ours, stock = (
        statistics.median(written[n] - scraped[n] for n in names if n.startswith(who))
        for who in ("trimtab", "hpa")
    )
    board.compare("reaction_median_s", ours, stock, at_most=0.2)


def shape(number: int, selector: str) -> str:
    aggregate, function = ("sum", "max", "avg", "min")[number % 4], ("rate", "irate")[number // 4 % 2]
    return f"{aggregate}({function}(http_requests_total{{{selector}}}[{1 + number // 8}m]))"


def query_of(workload: Workload) -> str:
    return shape(workload.number % SHAPES, f'namespace="{workload.namespace}",service="{workload.name}"')


async def apply_each(
    sandbox: Sandbox, workloads: Sequence[Workload], make: Callable[[Workload], object]
) -> None:
    for start in range(0, len(workloads), 100):
        await asyncio.gather(
            *(sandbox.admin.apply(make(workload)) for workload in workloads[start : start + 100])
        )


async def steady_run(
    sandbox: Sandbox,
    board: Scoreboard,
    label: str,
    workloads: Sequence[Workload],
    query: Callable[[Workload], str],
) -> None:
    def make(workload: Workload) -> object:
        spec = on_widget(query_metric(query(workload), average="1k"), workload.name, minReplicas=10)
        return autoscaler(workload.namespace, workload.name, spec)

    await apply_each(sandbox, workloads, make)
    service = await start_service(sandbox, f"replicas-{label}", ["replicas"], {})
    await service.wait_ready()

    async def settled() -> bool:
        await asyncio.sleep(3 * PERIOD)
        return all(map(is_tracking, await sandbox.admin.items("autoscalers")))

    started = time.monotonic()
    await until("a status for each", settled, service.process, seconds=300)
    board.bound(f"{label}_start_s", time.monotonic() - started, under=None)
    await asyncio.sleep(2 * PERIOD)

    async def counters() -> list[float]:
        counted = await scrape(service.probe_url, PASSES), await value_queries(sandbox.prometheus.url)
        return [
            time.monotonic(),
            *counted,
            cpu_seconds(service.process),
            cpu_seconds(sandbox.prometheus.process),
        ]

    before = await counters()
    await asyncio.sleep(SECONDS)
    elapsed, passes, queries, cpu, prometheus_cpu = (
        b - a for a, b in zip(before, await counters(), strict=True)
    )
    batched = label == "fleet"
    board.bound(
        f"{label}_period_s", len(workloads) * elapsed / passes, under=1.05 * PERIOD if batched else None
    )
    board.bound(f"{label}_cores", cpu / elapsed, under=0.25 if batched else None)
    board.bound(f"{label}_peak_mib", peak_mib(service.process), under=300)
    board.bound(f"{label}_queries_per_s", queries / elapsed, under=55)
    board.bound(f"{label}_prometheus_cores", prometheus_cpu / elapsed, under=None)
    await service.process.stop()


async def hpa_run(sandbox: Sandbox, board: Scoreboard, workloads: Sequence[Workload]) -> None:
    """The same queries as external rules. How often each HPA gets its turn shows in the adapter's
    requests."""
    rules = [
        {
            "seriesQuery": 'http_requests_total{service="service-0"}',
            "resources": {"template": "<<.Resource>>"},
            "name": {"as": f"shape_{number}"},
            "metricsQuery": shape(number, "<<.LabelMatchers>>"),
        }
        for number in range(SHAPES)
    ]
    rules_file = sandbox.processes.directory / "rules.json"
    rules_file.write_text(json.dumps({"externalRules": rules}))
    adapter = await start_adapter(sandbox, rules=rules_file)

    def make(workload: Workload) -> object:
        metric = external_metric(
            f"shape_{workload.number % SHAPES}", {"service": workload.name}, average="1k"
        )
        return hpa(workload.namespace, workload.name, on_widget(metric, workload.name, minReplicas=10))

    def served() -> object:
        return scrape(
            adapter.probe_url,
            "trimtab_adapter_request_duration_seconds_count",
            group="external.metrics.k8s.io",
            code="200",
        )

    await apply_each(sandbox, workloads, make)
    await until("the HPA's first requests", served)
    before, started = await served(), time.monotonic()
    await asyncio.sleep(SECONDS)
    board.bound(
        "hpa_period_s", len(workloads) * (time.monotonic() - started) / (await served() - before), under=None
    )


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts, board = parser.parse_args().only, Scoreboard()
    if "latency" in parts:
        await latency(board)
    if set(parts) - {"latency"}:
        async with open_sandbox(STOCK_LIMITS, "15s") as sandbox:
            await sandbox.control_plane.running["kube-scheduler"].stop()
            fleet = Fleet(sandbox)
            await sandbox.admin.apply(widget_crd(), *widget_watch())
            await fleet.grow_to(2000)
            await apply_each(sandbox, fleet.workloads, lambda w: widget(w.namespace, w.name, 10))
            if "fleet" in parts:
                await steady_run(sandbox, board, "fleet", fleet.workloads, query_of)
            if "distinct" in parts:
                await steady_run(
                    sandbox, board, "distinct", fleet.workloads, lambda w: f"{query_of(w)} + {w.number}"
                )
            if "hpa" in parts:
                await hpa_run(sandbox, board, fleet.workloads)
    return board.finish()


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
