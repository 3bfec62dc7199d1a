"""What trimtab last read for an Autoscaler, from its status."""

from datetime import datetime

from trimtab.doctor.facts import Absent, Failure, Reply, Unknown
from trimtab.doctor.finding.lookups import Lookups
from trimtab_core.kube.objects import Slim
from trimtab_core.kube.resources import LEASES
from trimtab_scaler.resources.autoscaler import AutoscalerStatus
from trimtab_scaler.resources.stored import Stored

_LEASE = "trimtab-replicas"
_CLOCK_SKEW_SECONDS = 60


class _Spec(Slim, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None

    def is_held(self, now: float) -> bool:
        renewed = self.renew_time.timestamp() if self.renew_time and self.holder_identity else 0.0
        return now < renewed + self.lease_duration_seconds + _CLOCK_SKEW_SECONDS


class _Lease(Slim, frozen=True):
    spec: _Spec = _Spec()


async def reported(lookups: Lookups, stored: Stored, index: int | None) -> Reply | Absent | Unknown:
    """For the metric at that index, or else for `maxReplicasFrom`. Only a live leader's word counts."""
    leases = await lookups.items(LEASES, _Lease, fieldSelector=f"metadata.name={_LEASE}")
    if isinstance(leases, Unknown):
        return Unknown(f"whether trimtab runs is not known: {leases.why}", leases.remedy)
    if not any(lease.spec.is_held(lookups.clock.now()) for lease in leases):
        return Absent(
            f"no trimtab holds the Lease {_LEASE}, so nothing acts on Autoscalers",
            "Run trimtab with the replicas role, or read why its pods are failing: "
            "kubectl get pods -A -l app.kubernetes.io/name=trimtab",
        )
    status = stored.read_status(AutoscalerStatus)
    if status.observed_generation != stored.metadata.generation:
        return Unknown("trimtab has not yet decided on this version of the Autoscaler", "Try again")
    if index is None and status.proposals:
        error = next((c.message for c in status.conditions if c.reason == "FailedGetMaxReplicas"), None)
        value = None if status.memory.max_replicas_from is None else str(status.memory.max_replicas_from)
    elif index is not None and index < len(status.proposals):
        error, value = status.proposals[index].error, status.proposals[index].value
    else:
        return Unknown(f"trimtab is not reading it: its state is {status.state}", "See trimtab explain")
    return Reply(failure=Failure(0, error)) if error else Reply(value=value or "")
