"""trimtab and Cluster Autoscaler in turn, on the sandbox. docs/performance.md has the method.

PEER_CA names a Cluster Autoscaler that has the kwok provider; without it trimtab runs alone. LIVE_PARTS picks
from `reaction,backlog,steady`, and LIVE_SCALE multiplies every size.
"""

import asyncio
import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from benchmarks.measuring import Scoreboard, family_cpu_seconds, family_mib, watching_stalls
from benchmarks.nodes.live_cluster import (
    GROUPS,
    NAMESPACE,
    App,
    Placement,
    burst,
    covers,
    create_pods,
    plant_pods,
    settled,
)
from benchmarks.nodes.live_scalers import ClusterAutoscaler, Scaler, Stage, Trimtab
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.manifests import workload
from trimtab.sandbox.processes import LOOPBACK
from trimtab.sandbox.waiting import until
from trimtab_core.certificates import new_client_certificate
from trimtab_core.kube.pods import Pod

TRIALS = 15
BACKLOG_PODS = 3000
STEADY_NODES = 1000
STEADY_PASSES = 8
BURST_PODS = 5000

_TUNED = {
    "scan-interval": "1s",
    "frequent-loops-enabled": "true",
    "kube-client-qps": "200",
    "kube-client-burst": "400",
}
PEER_FLAGS = {
    "default": {},
    "tuned": _TUNED,
    # It then waits neither for the scheduler's verdict nor for a pod to be two seconds old.
    "eager": _TUNED | {"bypassed-scheduler-names": "default-scheduler"},
}

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Live:
    board: Scoreboard
    peer_binary: str
    scale: float

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def peers(self, *names: str) -> dict[str, Callable[[Stage], Scaler]]:
        return {
            name: partial(ClusterAutoscaler, binary=self.peer_binary, options=PEER_FLAGS[name])
            for name in names
            if self.peer_binary
        }

    def report(self, ours: Figures, peers: Mapping[str, Figures], **limits: float) -> None:
        """The first peer shares the row that holds the target, and the others get a row each."""
        first, *others = peers or [""]
        for name, value in ours.items():
            self.board.bound(name, value, under=limits.get(name), peer=peers.get(first, {}).get(name))
            for other in others:
                self.board.bound(f"{name}_vs_{other}", value, under=None, peer=peers[other][name])

    async def reaction(self) -> None:
        async def measure(build: Callable[[Stage], Scaler]) -> Figures:
            async with open_sandbox({}) as sandbox:
                return await _react(
                    build(Stage(sandbox, GROUPS[:1], machines_boot=True)), self.scaled(TRIALS)
                )

        ours = await measure(Trimtab)
        peers = {name: await measure(build) for name, build in self.peers(*PEER_FLAGS).items()}
        self.report(ours, peers, reaction_median_s=2)

    async def backlog(self) -> None:
        pods = burst(self.scaled(BACKLOG_PODS))
        async with _bare_sandbox() as sandbox:
            await plant_pods(sandbox, pods)
            stage = Stage(sandbox, GROUPS)
            ours = await _clear(Trimtab(stage), pods)
            peers = {
                name: await _clear(new(stage), pods) for name, new in self.peers("default", "tuned").items()
            }
        self.report(ours, peers)

    async def steady(self) -> None:
        nodes, pods = settled(self.scaled(STEADY_NODES))
        pending = burst(self.scaled(BURST_PODS), enlarged=12)  # half as much again as the nodes have free
        peers = {}
        async with _bare_sandbox() as sandbox:
            await plant_pods(sandbox, pods)
            stage = Stage(sandbox, GROUPS, nodes)
            for name, build in self.peers("tuned").items():
                peer = build(stage)
                async with peer.running():
                    peers[name] = await _idle(peer)
                # Otherwise trimtab would stand back.
                await sandbox.admin.delete("configmaps", "kube-system", "cluster-autoscaler-status")
                await sandbox.admin.delete("leases", "kube-system", "cluster-autoscaler")
            trimtab = Trimtab(stage, ("adapter", "nodes"))

            async def absorb_a_burst() -> None:
                await create_pods(sandbox, pending)
                await until("a request for machines", trimtab.calls, trimtab.process)
                await trimtab.more_passes(5)

            async with trimtab.running():
                self.report(await _idle(trimtab), peers, steady_pass_s=1)
                await self._watch_for_stalls("steady", trimtab, partial(trimtab.more_passes, STEADY_PASSES))
                await self._watch_for_stalls("burst", trimtab, absorb_a_burst)

    async def _watch_for_stalls(
        self, label: str, trimtab: Trimtab, work: Callable[[], Awaitable[object]]
    ) -> None:
        sandbox = trimtab.stage.sandbox
        # This group needs no review by the API server, whose delays are not trimtab's.
        identity = new_client_certificate(sandbox.control_plane.authority, "probe", ["system:masters"])
        url = f"https://{LOOPBACK}:{trimtab.secure_port}/apis/custom.metrics.k8s.io/v1beta2"
        tls = sandbox.control_plane.authority_file, *identity.save(sandbox.processes.directory, "probe")
        async with watching_stalls(trimtab.process, url, 0.002, tls) as found:
            await work()
        self.board.bound(f"{label}_stall_ms", found["stall_ms"], under=50)
        self.board.bound(f"{label}_slowest_reply_ms", found["slowest_ms"], under=None)


@asynccontextmanager
async def _bare_sandbox() -> AsyncIterator[Sandbox]:
    """Without the scheduler and the controller manager, which would take the cores from what is measured."""
    async with open_sandbox({}) as sandbox:
        for bystander in ("kube-controller-manager", "kube-scheduler"):
            await sandbox.control_plane.running[bystander].stop()
        yield sandbox


async def _react(scaler: Scaler, trials: int) -> Figures:
    """Each pod needs a node of its own, and comes at another point of the scaler's period."""
    sandbox, rng, delays = scaler.stage.sandbox, random.Random(1), []
    refused_at: dict[str, float] = {}

    def note(_old: Pod | None, pod: Pod | None) -> None:
        if pod and pod.is_unschedulable:
            refused_at.setdefault(pod.metadata.labels["app"], time.time())

    def running(count: int) -> bool:
        return sum(pod.is_ready for pod in sandbox.pods.values()) == count

    sandbox.pods.subscribe(note)
    async with scaler.running():
        await scaler.more_passes(1)
        for number, slot in enumerate(rng.sample(range(trials), trials)):
            await asyncio.sleep(scaler.period * (slot + rng.random()) / trials)
            app, earlier = App(f"trial-{number}", 12_000, 1024), len(scaler.calls())
            await sandbox.admin.apply(workload(NAMESPACE, app.name, 1, app.template, "ReplicaSet"))
            await until(f"{app.name} to run", partial(running, number + 1), scaler.process)
            # A node that comes before the scheduler's verdict has taken no time at all.
            calls = scaler.calls()[earlier:]
            if not calls:
                raise SystemExit(f"{scaler.process.name} had bought a node too many before {app.name}")
            delays.append(max(0.0, calls[0] - refused_at.get(app.name, calls[0])))
    return {"reaction_median_s": statistics.median(delays), "reaction_worst_s": max(delays)}


async def _clear(scaler: Scaler, pods: Sequence[Placement]) -> Figures:
    """From the start of the program, with every pod waiting, until it has asked for room for them all."""
    async with scaler.running():
        await until(
            f"{scaler.process.name} to ask for enough machines",
            lambda: covers(scaler.bought(), pods),
            scaler.process,
            seconds=900,
        )
        return {
            "backlog_s": scaler.seconds_to_last_call(),
            "backlog_cpu_s": family_cpu_seconds(scaler.process),
            "backlog_peak_mib": family_mib(scaler.process),
        }


async def _idle(scaler: Scaler) -> Figures:
    before = await scaler.more_passes(3)
    cpu_before = family_cpu_seconds(scaler.process)
    after = await scaler.more_passes(STEADY_PASSES)
    cpu_after, passes = family_cpu_seconds(scaler.process), after.done - before.done
    if scaler.calls():
        raise SystemExit(f"{scaler.process.name} bought machines for a cluster with no pending pod")
    return {
        "steady_pass_s": (after.seconds - before.seconds) / passes,
        "steady_pass_cpu_s": (cpu_after - cpu_before) / passes,
        "steady_peak_mib": family_mib(scaler.process),
    }


async def run(board: Scoreboard) -> None:
    named = os.environ.get("PEER_CA", "")
    binary = shutil.which(named)
    if named and not binary:
        raise SystemExit(f"PEER_CA is {named}, which is no program. Name a Cluster Autoscaler binary")
    if not binary:
        print("PEER_CA is not set, so trimtab runs alone.", file=sys.stderr)
    live = Live(board, os.path.realpath(binary) if binary else "", float(os.environ.get("LIVE_SCALE", "1")))
    parts = {"reaction": live.reaction, "backlog": live.backlog, "steady": live.steady}
    chosen = os.environ.get("LIVE_PARTS", ",".join(parts)).split(",")
    if unknown := set(chosen) - set(parts):
        raise SystemExit(f"LIVE_PARTS has {', '.join(sorted(unknown))}. Choose from {', '.join(parts)}")
    for name in chosen:
        await parts[name]()
