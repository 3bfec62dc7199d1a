"""Nodes that are there before a scheduled or foreseen surge."""

import sys
import time

from tests.harness.backfill import DAY, prometheus_with_past
from tests.harness.pools import Pool, nodes_role
from tests.harness.services import event_messages, eventually, more_passes, run, status
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest
from trimtab_core.times import format_time, to_datetime

# Cron has only whole minutes. The service's calendar runs ahead by what a file says, so nobody waits for one.
WITH_SHIFTED_CLOCK = """
import pathlib, runpy, time
from trimtab_core.clock import Clock
Clock.now = lambda _: time.time() + float(pathlib.Path({shift!r}).read_text())
runpy.run_module("trimtab", run_name="__main__")
"""


def scheduled(namespace, opens):
    start, end = (f"{to_datetime(at):%M %H} * * *" for at in (opens, opens + 120))
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 10,
        "metrics": [{"type": "Schedule", "schedule": {"start": start, "end": end, "minReplicas": 6}}],
        "behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 10, "periodSeconds": 15}]}},
    }
    return manifest("trimtab.dev/v1alpha1", "Autoscaler", namespace, "web", spec=spec)


async def test_a_surge_leaves_pods_pending_with_it_off_and_none_with_it_on(sandbox, admin, pool, tmp_path):
    on, off = pool, Pool(sandbox, f"{pool.namespace}-off")
    opens, shift, refused = (time.time() // 60 + 8) * 60, tmp_path / "shift", {on.namespace: set()}

    def set_clock(moment):
        (tmp_path / "next").write_text(str(moment - time.time()))
        (tmp_path / "next").replace(shift)

    def note(_old, new):
        if new and new.is_unschedulable:
            refused.setdefault(new.metadata.namespace, set()).add(new.metadata.name)

    set_clock(time.time())
    program = [sys.executable, "-c", WITH_SHIFTED_CLOCK.format(shift=str(shift))]
    await admin.apply(manifest("v1", "Namespace", "", off.namespace))
    try:
        early = await on.add("a", {"boot_seconds": 2}, minSize=1, ahead={"startupSeconds": 120})
        late = await off.add("a", {"boot_seconds": 2}, minSize=1, ahead={"enabled": False})
        async with nodes_role(sandbox, ["replicas", "nodes"], program=program, unneededTime="30s") as service:
            for each in on, off:
                await eventually(each.nodes, bool)
                await each.run(1)
                await each.wait_ready(1)
                await admin.apply(scheduled(each.namespace, opens))
            sandbox.pods.subscribe(note)
            for each in on, off:
                await eventually(lambda n=each.namespace: status(admin, n), lambda found: "expected" in found)
            await eventually(lambda: on.status("a"), lambda found: "expected" in found)
            assert (early.bought, late.bought) == (1, 1)

            set_clock(opens - 170)
            timed = await eventually(
                lambda: on.status("a"), lambda found: len(found["startUp"].get("recentSeconds", ())) == 2
            )
            assert timed["startUp"]["recentSeconds"][1] >= 2
            set_clock(opens - 100)  # they have been empty for longer than the unneeded time
            await more_passes(service)
            whom = f"that the Autoscaler {on.namespace}/web expects from {format_time(opens)}"
            kubeconfig = f"--kubeconfig={sandbox.control_plane.kubeconfig}"
            _, output, _ = await run(*PROGRAM, "explain", f"node/{on.name('a-3')}", kubeconfig)
            assert f"Expected: its room is kept for 2 pods {whom}" in " ".join(output.split())
            assert f"Growing from 1 to 3 for 4 pods {whom}" in await event_messages(
                admin, "default", "Growing"
            )
            assert (len(await admin.items("pods", on.namespace)), early.ended, late.bought) == (1, [], 1)

            set_clock(opens)
            await on.wait_ready(6)
            await off.wait_ready(6)
        assert {name: len(pods) for name, pods in refused.items() if name.startswith(on.namespace)} == {
            on.namespace: 0,
            off.namespace: 4,
        }
        assert (early.bought, late.bought) == (3, 3)
    finally:
        await admin.delete("namespaces", "", off.namespace)
        await off.clear()


async def test_a_forecast_brings_the_nodes_while_it_is_too_early_for_the_pods(sandbox, admin, pool):
    step, refused = time.time() + 720, set()
    past = {"foreseen_load": lambda moment: 55 if (moment - step) % DAY < 3 * 3600 else 5}
    spec = scaler_spec(query_metric("foreseen_load", average="10"), forecast={"startupSeconds": 30})
    group = await pool.add("a", {"boot_seconds": 1}, minSize=1, ahead={"startupSeconds": 900})
    sandbox.exporter.set("foreseen_load", 5)
    try:
        async with (
            prometheus_with_past(past, days=4, sandbox=sandbox) as prometheus,
            nodes_role(sandbox, ["replicas", "nodes"], {"prometheus-url": prometheus.url}),
        ):
            await eventually(pool.nodes, bool)
            await pool.run(1)
            await pool.wait_ready(1)
            sandbox.pods.subscribe(
                lambda _, new: new and new.is_unschedulable and refused.add(new.metadata.namespace)
            )
            await admin.apply(autoscaler(pool.namespace, "web", spec))
            await eventually(lambda: pool.status("a"), lambda found: found["readyNodes"] >= 3)
            assert len(await admin.items("pods", pool.namespace)) == 1

            sandbox.exporter.set("foreseen_load", 55)
            await pool.wait_ready(6)
        assert pool.namespace not in refused
        assert group.ended == []
    finally:
        sandbox.exporter.set("foreseen_load", None)
