"""What trimtab last read for an Autoscaler, from its status."""

from trimtab.doctor.facts import Absent, Failure, Reply, Unknown
from trimtab.doctor.finding.lookups import Lookups
from trimtab.operating.leader import Lease
from trimtab_core.kube.resources import LEASES
from trimtab_scaler.resources.autoscaler import AutoscalerStatus
from trimtab_scaler.resources.stored import Stored

_LEASE = "trimtab-replicas"


async def reported(lookups: Lookups, stored: Stored, index: int | None) -> Reply | Absent | Unknown:
    """For the metric at that index, or else for `maxReplicasFrom`. Only a live leader's word counts."""
    leases = await lookups.items(LEASES, Lease, fieldSelector=f"metadata.name={_LEASE}")
    if isinstance(leases, Unknown):
        return Unknown(f"whether trimtab runs is not known: {leases.why}", leases.remedy)
    if not any(lease.is_held(lookups.clock.now()) for lease in leases):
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
