"""`trimtab rightsize` on 1,000 containers with 8 days of history, on the sandbox."""

import asyncio
import json
import sys
import time
from pathlib import Path

from benchmarks.measuring import Scoreboard, cpu_seconds
from benchmarks.sizing.past import HOURS, LIMIT_MIB, WORKLOADS, Workload, write_past
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.manifests import manifest, workload
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab_core.errors import TrimtabError

# kube-prometheus's, and Prometheus's default.
SCRAPE_SECONDS = 30, 60

# A child's peak starts at its parent's, so the command needs a small parent.
_MEASURED = """
import resource, subprocess, sys, time
started = time.monotonic()
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
sys.exit(code)
"""


async def measure(board: Scoreboard) -> None:
    async with open_sandbox({}, "1m", crds=False) as sandbox:
        await _populate(sandbox)
        for interval in SCRAPE_SECONDS:
            storage = sandbox.processes.directory / f"past-{interval}"
            await asyncio.to_thread(write_past, storage, int(time.time()), interval)
            prometheus = PrometheusServer(
                sandbox.processes,
                sandbox.binaries["prometheus"],
                [],
                "1m",
                None,
                {"storage.tsdb.path": storage},
            )
            await prometheus.wait_ready()
            before = cpu_seconds(prometheus.process)
            wall, cpu, peak = await _report(sandbox.control_plane.kubeconfig, prometheus.url)
            name = f"report_{interval}s_scrapes"
            board.bound(f"{name}_wall_s", wall, under=30)
            board.bound(f"{name}_peak_mib", peak, under=300)
            board.bound(f"{name}_cpu_s", cpu, under=None)
            board.bound(f"{name}_server_cpu_s", cpu_seconds(prometheus.process) - before, under=None)
            await prometheus.stop()


async def _populate(sandbox: Sandbox) -> None:
    pods = sum(each.replicas for each in WORKLOADS)
    await sandbox.kubelet.add_node("roomy", {"cpu": "4000", "memory": "4000Gi", "pods": str(pods)})
    namespaces = {each.namespace for each in WORKLOADS}
    await sandbox.admin.apply(*(manifest("v1", "Namespace", "", name) for name in namespaces))
    await sandbox.admin.apply(*map(_manifest, WORKLOADS))
    async with asyncio.timeout(900):
        while sum(pod.status.phase == "Running" for pod in sandbox.pods.values()) < pods:  # noqa: ASYNC110
            await asyncio.sleep(1)


def _manifest(each: Workload) -> Manifest:
    resources = {"requests": {"cpu": "1", "memory": "512Mi"}, "limits": {"memory": f"{LIMIT_MIB}Mi"}}
    containers = [{"name": name, "image": "simulated", "resources": resources} for name in each.containers]
    template = {"metadata": {"labels": {"app": each.name}}, "spec": {"containers": containers}}
    return workload(each.namespace, each.name, each.replicas, template, each.kind)


async def _report(kubeconfig: Path, url: str) -> list[float]:
    command = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _MEASURED, Path(sys.executable).with_name("trimtab"), "rightsize", "-A"),
        *("-o", "json", "--kubeconfig", kubeconfig, "--prometheus-url", url),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, errors = await command.communicate()
    if command.returncode:
        raise TrimtabError(f"trimtab rightsize failed: {errors.decode()}")
    _check(json.loads(output))
    return [float(figure) for figure in errors.splitlines()[-1].split()]


def _check(report: Manifest) -> None:
    """A quick report counts only if it is whole."""
    found = {
        (each["name"], container["name"]): (
            container["historySeconds"] > (HOURS - 1) * 3600,
            bool(container.get("oomKilledAt")),
        )
        for each in report["workloads"]
        for container in each["containers"]
    }
    expected = {
        (each.name, name): (True, each.was_oom_killed and name == "app")
        for each in WORKLOADS
        for name in each.containers
    }
    if wrong := expected.items() - found.items():
        raise TrimtabError(f"the report lacks the history or the OOM kill of {len(wrong)} containers")
