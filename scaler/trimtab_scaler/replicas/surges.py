"""Spare replicas for a node's drain. They are a loan: the metrics and the windows go on as if the workload
had its own count, which is where it returns."""

import math

from msgspec.structs import replace

from trimtab_scaler.replicas.memory import Loan
from trimtab_scaler.replicas.observation import Surge
from trimtab_scaler.replicas.proposal import Proposal, Situation
from trimtab_scaler.resources.metrics import Metric, PodsSource, ResourceSource


def surge_floor(surge: Surge | None, loan: Loan | None, current: int) -> int:
    """A drain that goes out of sight may still be under way."""
    if surge is None or current == 0:
        return 0
    return current if surge.problem and loan else surge.replicas


def without_spares(proposal: Proposal, own: int, situation: Situation) -> Proposal:
    """Tolerance and rounding make a metric propose whatever count it finds, which would keep the spares.

    A shared total shows exactly how the workload would fare without them, and work that pods share shows it
    roughly. Any other metric may not fall with the count at all, so it keeps them only above its tolerance.
    """
    measured, goal = proposal.measured, proposal.metric.total_target
    rules, current, surge = situation.rules, situation.observation.replicas, situation.observation.surge
    # Not before they are due back, since a rate takes its whole window to show a new pod.
    if measured and _is_shared_by_pods(proposal.metric) and not (surge and surge.replicas >= current):
        needed = measured.ratio * current  # pods that have just been evicted had their share too
        if needed / own > 1 + rules.up.tolerance:
            return replace(proposal, replicas=max(proposal.replicas or 0, min(current, math.ceil(needed))))
    if measured is None or (proposal.replicas or 0) <= own:
        return proposal
    ratio = proposal.reading.total / (goal.milli * own) if goal and goal.is_shared else measured.ratio
    return replace(proposal, replicas=own) if ratio <= 1 + rules.up.tolerance else proposal


def _is_shared_by_pods(metric: Metric) -> bool:
    source = metric.source
    return isinstance(source, PodsSource) or (isinstance(source, ResourceSource) and source.name == "cpu")
