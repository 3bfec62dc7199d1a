"""Two copies of the replicas role, with nothing but that role's RBAC."""

import signal

from tests.harness.services import (
    QUICK,
    condition,
    eventually,
    more_passes,
    own_metric,
    replicas,
    running,
    status,
)
from tests.harness.specs import autoscaler, external_metric, policy, scaler_spec
from trimtab.sandbox.manifests import workload

SETTINGS = QUICK | {"leaderElection": {"leaseDuration": "6s"}}


async def test_a_standby_takes_over_from_a_killed_leader_and_keeps_its_rate_limits(sandbox, admin, namespace):
    metric = external_metric("failover_backlog", average="10")
    slow = {"scaleUp": {"policies": [policy("Pods", 1, 1800)]}}
    sandbox.exporter.set("failover_backlog", 30, namespace=namespace)
    await admin.apply(
        *(workload(namespace, name, 1) for name in ("web", "limited")),
        autoscaler(namespace, "web", scaler_spec(metric)),
        autoscaler(namespace, "limited", scaler_spec(metric, target="limited", behavior=slow)),
    )
    async with running(sandbox, ["replicas"], SETTINGS) as leader:
        await eventually(lambda: replicas(admin, namespace), 3)
        await eventually(lambda: replicas(admin, namespace, "limited"), 2)
        async with running(sandbox, ["replicas"], SETTINGS) as standby:
            await more_passes(leader)
            assert await own_metric(standby, "trimtab_leader") == 0
            assert await own_metric(standby, "trimtab_reconcile_duration_seconds_count") == 0

            await leader.process.stop(signal.SIGKILL)
            sandbox.exporter.set("failover_backlog", 50, namespace=namespace)
            await eventually(lambda: replicas(admin, namespace), 5)
            limited = await eventually(
                lambda: status(admin, namespace, "limited"),
                lambda found: found["proposals"][0].get("replicas") == 5,
            )
            assert (condition(limited, "ScalingLimited")["reason"], limited["desiredReplicas"]) == (
                "ScaleUpLimit",
                2,
            )

            assert await standby.process.stop() == 0
            assert not (await admin.get("leases", "trimtab", "trimtab-replicas"))["spec"].get(
                "holderIdentity"
            )
