"""What the steps of shrinking share in one pass: the removals under way, and the verdict on each node."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trimtab_core.kube.objects import Key
from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.growing.ahead import Ahead
from trimtab_scaler.nodes.markers import doomed_at, is_up, why_kept
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.outcomes import kept
from trimtab_scaler.nodes.shrinking.blockers import Blockers
from trimtab_scaler.nodes.shrinking.budgets import Budgets, title
from trimtab_scaler.nodes.shrinking.costs import Costs
from trimtab_scaler.nodes.shrinking.relocation import Relocation
from trimtab_scaler.nodes.shrinking.surges import Surgeable, Surges
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.node_group import (
    KEPT,
    MAX_REMOVALS,
    NodeStatus,
    RemovalCause,
    RemovalPhase,
    RemovalStatus,
)

_RESEND_SECONDS = 15
"""After which a deletion that the provider does not show is asked for again."""


@dataclass(slots=True, eq=False)
class Removal:
    census: Census
    node: Node
    status: RemovalStatus
    is_ending: bool = False
    """The provider has begun to delete the machine, and only the Node is left to go."""
    objection: str | None = None
    """Why it would be undone, were it not too late to be sure that it can be."""

    @property
    def floors(self) -> dict[Key, int]:
        return {(surge.namespace, surge.autoscaler): surge.replicas for surge in self.status.surges}

    def awaits_listing(self, now: float) -> bool:
        """Whether a deletion has just been sent. None leaves before it is noted on the Node."""
        return (
            self.status.phase is RemovalPhase.DELETING
            and not self.is_ending
            and now - self.status.progressed.timestamp() < _RESEND_SECONDS
            and doomed_at(self.node, now) is not None
        )

    def update(self, **changes: object) -> None:
        self.status = self.status.model_copy(update=changes)

    def move_on(self, phase: RemovalPhase, now: float) -> None:
        self.update(phase=phase, progressed=to_datetime(now))


class Proceedings:
    def __init__(self, simulation: Simulation, ahead: Ahead) -> None:
        cluster = simulation.cluster
        self.simulation, self.policy, self.now = simulation, simulation.policy, simulation.now
        self.ahead = ahead
        self.budgets = Budgets(cluster.budgets)
        self.surges = Surges(cluster, self.now)
        self.blockers = Blockers(cluster, self.budgets, self.surges, self.now)
        self.relocation = Relocation(simulation, self.surges)
        self.removals: dict[str, Removal] = {}
        self.previous = {entry.name: entry for c in simulation.censuses for entry in c.group.status.nodes}
        self.verdicts: dict[str, NodeStatus] = {}
        self.news: dict[Census, list[tuple[str, str]]] = defaultdict(list)
        self.would_remove: dict[Census, list[str]] = defaultdict(list)
        """By groups that only observe."""
        self.wants_memory = False
        self.served: set[Surgeable] = set()
        """Those that lose a pod in this pass."""
        self.undone: dict[Census, str] = {}
        """Groups whose consolidation came to nothing after it had cost something, and why."""
        self._to_leave: dict[str, list[PlacedPod]] = {}
        self._spare = {c: c.size - c.min_size for c in simulation.censuses}
        self._spare_up = {c: sum(map(is_up, c.members)) - c.min_size for c in simulation.censuses}
        self._surging: set[Surgeable] = set()

    @cached_property
    def costs(self) -> Costs:
        rows, members = self.simulation.rows, (node for c in self.simulation.censuses for node in c.members)
        return Costs(self.simulation, {rows[node.name]: len(self.pods_to_leave(node)) for node in members})

    def pods_to_leave(self, node: Node) -> list[PlacedPod]:
        if (found := self._to_leave.get(node.name)) is None:
            pods = self.simulation.cluster.pods_on(node.name)
            found = [pod for pod in pods if not pod.follows_its_node and not pod.is_overdue(self.now)]
            self._to_leave[node.name] = found
        return found

    def rule(self, node: Node, reason: str, message: str, **times: float) -> None:
        row = self.simulation.rows.get(node.name)
        self.verdicts[node.name] = NodeStatus(
            name=node.name,
            reason=reason,
            message=fit_message(message),
            utilization=None if row is None else round(100 * self.simulation.utilization[row]),
            **{name: to_datetime(time) for name, time in times.items()},
        )

    def can_spare(self, census: Census, node: Node) -> bool:
        """Only working nodes count toward the minimum."""
        return self._spare[census] > 0 and (self._spare_up[census] > 0 or not is_up(node))

    def count_out(self, census: Census, node: Node, sign: int = 1) -> None:
        self._spare[census] -= sign
        self._spare_up[census] -= sign * is_up(node)

    def is_deleting(self, census: Census) -> bool:
        """One change of size at a time keeps "has it been applied?" answerable from the target size alone."""
        return any(each.census is census and each.awaits_listing(self.now) for each in self.removals.values())

    def can_launch_now(self, census: Census) -> bool:
        return census.launches.launch is None and not self.is_deleting(census)

    def why_protected(self, node: Node) -> str | None:
        if node.machine in self.simulation.cluster.shared_machines:
            return "another Node has the same providerID. Delete the one that is out of date"
        return why_kept(node)

    def why_wait(self, census: Census, node: Node, beside: Sequence[Node] = ()) -> str | None:
        """What keeps a removal that is due from beginning now, `beside` others that begin with it."""
        if not census.shrinking.holds or census.group.problem:
            return (census.group.problem or census.shrinking).message
        if census.launches.launch:
            return "the group is growing"
        # A provider that fails to delete holds up only its own group.
        own = [removal for removal in self.removals.values() if removal.census is census]
        under_way = [
            each.node
            for each in self.removals.values()
            if not each.is_ending
            and (each.census is census or each.status.phase is not RemovalPhase.DELETING)
        ]
        if len(under_way) + len(beside) >= self.policy.max_removals or len(own) + len(beside) >= MAX_REMOVALS:
            return f"nodes.maxRemovals is {self.policy.max_removals}, and that many are under way"
        if not (pods := self.pods_to_leave(node)):
            return None
        drains = sum(any(pod.is_alive for pod in self.pods_to_leave(each)) for each in (*under_way, *beside))
        if drains >= self.policy.max_drains:
            return f"nodes.maxDrains is {self.policy.max_drains}, and that many are under way"
        serving = self._surging.union(*(self.surges.among(self.pods_to_leave(each)) for each in beside))
        if busy := next((workload for workload in self.surges.among(pods) if workload in serving), None):
            return f"{busy.title} is serving another drain"
        # A surge brings its own allowance.
        plain = (pod for pod in pods if not ((each := self.surges.of(pod)) and each.floor is not None))
        budget = self.budgets.exhausted(plain)
        return f"{title(budget)} has no eviction to spare" if budget else None

    def begin(
        self, census: Census, node: Node, cause: RemovalCause, why: str, *, replaced: bool = False
    ) -> None:
        status = RemovalStatus(
            node=node.name,
            instance=node.spec.provider_id,
            cause=cause,
            phase=RemovalPhase.REPLACING if replaced else RemovalPhase.DRAINING,
            started=to_datetime(self.now),
            progressed=to_datetime(self.now),
            pods=len(self.pods_to_leave(node)),
        )
        self.adopt(Removal(census, node, status))
        self.news[census].append(("RemovingNode", f"Removing {node.name}: {why}"))

    def adopt(self, removal: Removal) -> None:
        self.removals[removal.node.name] = removal
        pods = self.pods_to_leave(removal.node)
        self.budgets.claim(pods)
        self._surging.update(self.surges.among(pods), self.surges.recovering(removal.floors))

    def abort(self, removal: Removal, why: str, seconds: float = 0) -> None:
        """The node stays for `seconds`, or its unneeded time, so that a failure is not repeated at once."""
        census, node = removal.census, removal.node
        self.removals.pop(node.name, None)
        self.count_out(census, node, -1)
        self.simulation.board.set_present(self.simulation.rows[node.name], True)
        until = self.now + max(seconds, census.unneeded_seconds(self.policy))
        self.verdicts[node.name] = kept(node.name, why, until)
        self.news[census].append((KEPT, f"Keeping {node.name}: {why}"))
