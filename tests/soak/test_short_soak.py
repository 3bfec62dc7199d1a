"""A short soak, and then a real violation of each invariant in the same cluster. No target is timed."""

import asyncio
import math
import time

import pytest

from soak import scenario
from soak.faults import Episode
from soak.faults.injecting import run_fault
from soak.faults.strike import Campaign
from soak.judging import serving
from soak.judging.activity import activity
from soak.judging.invariants import violations
from soak.judging.verdict import explain
from soak.record import Margins
from soak.running import open_soak
from soak.schedule import Planned
from tests.harness.services import eventually
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.manifests import manifest
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import DEPLOYMENTS, PODS

pytestmark = [pytest.mark.timeout(900), pytest.mark.alone]

BUSY_MACHINE = Margins(slack=5, roughness=0.4)
# Each of the others costs seconds of CPU to get over, or minutes of waiting.
KINDS = (
    "freeze-long",
    "clock-forward",
    "watch-expired",
    "api-5xx-applied",
    "delayed-writes",
    "prometheus-empty",
    "prometheus-targets-lost",
    "prometheus-not-ingesting",
    "launch-late",
    "recreated",
)


@pytest.fixture(scope="module")
async def soaked():
    """The soak, still running, and what had been found by its end."""
    async with open_soak(1, BUSY_MACHINE, lease_seconds=9) as soak:

        async def undone():
            await asyncio.sleep(0.5)
            return [name for name, count in activity(soak.record(), 0, math.inf).items() if not count]

        async with soak.in_use():
            rollout = Planned("rolling-restart", at=0, seconds=0, seed=1, leader_of=0)
            await run_fault(Campaign(soak.rig, soak.observer.episodes, ()), rollout)
            await soak.inject(seconds=1, count=10, only=KINDS)
            await eventually(undone, [], seconds=400)
            await soak.quieten()
        await soak.finish()
        record = soak.record()
        yield soak, [explain(record, each) for each in (*violations(record), *record.breakdowns)]


def test_no_invariant_is_broken(soaked):
    _, found = soaked
    assert not found, "\n".join(found)


async def test_a_planted_violation_of_each_invariant_is_caught(soaked, monkeypatch):
    soak, _ = soaked
    rig, admin = soak.rig, soak.rig.sandbox.admin
    monkeypatch.setattr(serving, "BLOCKED_SECONDS", 1)

    async def caught(number, *words):
        async def found():
            await asyncio.sleep(0.3)
            return [each.evidence for each in violations(soak.record()) if each.rule == f"invariant {number}"]

        await eventually(found, lambda seen: any(all(w in each for w in words) for each in seen), seconds=180)

    nowhere = {"namespace": NAMESPACE, "name": "nowhere"}
    spec = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": nowhere, "insecureSkipTLSVerify": True}
    await admin.apply(
        manifest("apiregistration.k8s.io/v1", "APIService", "", "v1beta1.metrics.k8s.io", spec=spec)
    )

    # A process that has never led sets a busy workload to nothing, whatever its version.
    spare = next(pod for pod in rig.pods_of("main") if not pod.member)
    spare.api.member = "usurper"
    url = spare.api.url + DEPLOYMENTS.path(scenario.NAMESPACE, "web", "scale")
    scale = {"metadata": {"name": "web", "namespace": scenario.NAMESPACE}, "spec": {"replicas": 0}}
    headers = {"Authorization": f"Bearer {spare.account.token_file.read_text()}"}
    async with rig.session.put(url, json=scale, headers=headers) as reply:
        assert reply.ok, await reply.text()
    await caught(1, "usurper took web", "to 0", "needs at least")
    await caught(2, "usurper took web", "outside 2 to 7")
    await caught(3, "usurper sent update deployments/scale web", "never led")
    await caught(3, "usurper sent update deployments/scale web", "no resourceVersion")

    nodes = next(pod for pod in rig.pods_of("nodes") if pod.member)
    cache = await eventually(
        lambda: [
            p
            for p in rig.sandbox.pods.lookup((scenario.NAMESPACE, "app", "cache"))
            if p.is_ready and p.is_alive
        ],
        lambda pods: len(pods) == 3,
    )
    machine = cache[0].spec.node_name
    order = {"group": machine.rpartition("-")[0], "instances": [f"sandbox://{machine}"]}
    async with rig.session.post(f"{nodes.cloud.url}/delete", json=order) as reply:
        assert reply.ok
    await caught(4, f"ended the machine {machine}", cache[0].metadata.name)
    await admin.kube.send(
        Request("DELETE", PODS.path(scenario.NAMESPACE), params={"labelSelector": "app=cache"})
    )
    await caught(4, "cache fell to", "its budget keeps 2")

    await caught(5, "was not deleted", "metrics.k8s.io")
    # A rollout that ends both old replicas before it starts a new one.
    soak.observer.episodes.append(Episode("rolling-restart", "main", time.time()))
    for pod in (*rig.pods_of("main"), *rig.pods_of("nodes")):
        pod.kill()
    await caught(5, "a request failed in a rolling restart")

    taint = {"spec": {"taints": [{"key": "trimtab.dev/removing", "effect": "NoSchedule"}]}}
    await admin.patch("nodes", "", scenario.FIXED_NODE, taint)
    await soak.finish(patience=1)
    await caught(4, "fixed is left with the taint trimtab.dev/removing")
