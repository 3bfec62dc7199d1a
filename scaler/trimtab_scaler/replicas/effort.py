"""Noticing that added replicas have not brought a metric down, as with memory, or latency caused
elsewhere."""

from trimtab_scaler.replicas.memory import Effort
from trimtab_scaler.replicas.proposal import Proposal, Situation

_FALLEN = 0.95


def begin_effort(winner: Proposal | None, replicas: int) -> Effort | None:
    """A total divided among replicas falls by arithmetic alone, so it is not watched."""
    if (
        winner is None
        or winner.measured is None
        or winner.measured.ratio <= 1
        or not winner.metric.needs_pods
    ):
        return None
    return Effort(winner.metric.title, winner.measured.ratio, replicas)


def follow_effort(effort: Effort, proposals: tuple[Proposal, ...], situation: Situation) -> Effort | None:
    proposal = next((each for each in proposals if each.metric.title == effort.metric), None)
    if proposal is None:
        return None
    if proposal.measured is None:
        return effort
    ratio, now = proposal.measured.ratio, situation.now
    if ratio < effort.ratio * _FALLEN or ratio <= 1 or situation.observation.replicas < effort.replicas:
        return None
    if effort.ready_since is None:
        all_ready = sum(pod.is_ready for pod in situation.observation.pods) >= effort.replicas
        return effort._replace(ready_since=now) if all_ready else effort
    return effort._replace(has_failed=now - effort.ready_since >= situation.rules.defaults.settle_seconds)
