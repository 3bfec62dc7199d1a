"""Room for expected replicas: held on the nodes that exist, and bought one start-up time before it is needed.

They take what the real pods have left, so they undo no drain and take no pod's place.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from trimtab_core.kube.objects import Key
from trimtab_core.times import format_time, to_datetime
from trimtab_core.words import counted
from trimtab_scaler.nodes.back_offs import is_backed_off
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.growing.expected import Arrival, expected_arrivals
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.growing.purchase import buy, place_anywhere
from trimtab_scaler.nodes.growing.upcoming import seat
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.nodes.start_up import lead_seconds
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.node_group import MAX_EXPECTED, ExpectedStatus

_KEEP_SECONDS = 600
"""How much further ahead keeping looks than buying. A shorter absence is not worth a drain and a launch."""
_NAMED = 2

Guests = Counter[tuple[float, Key]]
"""Expected pods, by when they are due and their Autoscaler."""


def arrivals_in_sight(
    censuses: Sequence[Census], cluster: Cluster, policy: Policy, now: float
) -> list[Arrival]:
    lead = _longest_lead(censuses)
    return expected_arrivals(cluster, policy, now, lead + _KEEP_SECONDS) if lead else []


def _longest_lead(censuses: Sequence[Census]) -> float:
    return max((lead_seconds(census) for census in censuses if census.ahead.enabled), default=0)


def in_words(guests: Guests) -> str:
    """Each Autoscaler once, with the time of its first pods."""
    pods: Counter[Key] = Counter()
    first: dict[Key, float] = {}
    for (time, autoscaler), count in sorted(guests.items()):
        pods[autoscaler] += count
        first.setdefault(autoscaler, time)
    phrases = [
        f"{counted(pods[key], 'pod')} that the Autoscaler {'/'.join(key)} expects from {format_time(time)}"
        for key, time in list(first.items())[:_NAMED]
    ]
    others = [f"those of {counted(len(first) - _NAMED, 'other Autoscaler')}"] * (len(first) > _NAMED)
    return " and ".join(phrases + others)


class Ahead:
    def __init__(self, simulation: Simulation, arrivals: Sequence[Arrival]) -> None:
        self._simulation, self._board = simulation, simulation.board
        self._arrivals = {id(arrival.pod): arrival for arrival in arrivals}
        horizon = simulation.now + _longest_lead(simulation.censuses)
        self._soon = self._batches(arrival for arrival in arrivals if arrival.time <= horizon)
        self._later = self._batches(arrival for arrival in arrivals if arrival.time > horizon)
        self.nodes: Counter[Census] = Counter()
        """How many to launch now."""
        self.ordered: dict[Census, Guests] = defaultdict(Counter)
        """Whom those are for."""
        self.awaited: dict[Census, Guests] = defaultdict(Counter)
        """Whom the nodes already on their way are for."""
        self.held: dict[str, Guests] = {}
        """By node, whom its room is kept for."""

    @property
    def batches(self) -> list[Batch]:
        return self._soon + self._later

    def plan(self, market: Market, waiting: Sequence[Batch]) -> None:
        """`market` holds what was bought for the `waiting` pods."""
        # At the cluster's limits, an idle node must be free to go, so that a real pod can have its own.
        if not self._arrivals or any(batch.left and market.is_over_cluster_limit(batch) for batch in waiting):
            return
        simulation, for_real_pods = self._simulation, dict(market.bought)
        for census in simulation.censuses:
            if is_backed_off(census.group.status.ahead_back_off, simulation.now):
                market.close(census)
        with simulation.without(self._not_to_be_held()):
            seat(simulation, self._soon)
            place_anywhere(market, self._soon)
            if market.affordable().any():
                buy(market, self._soon)
            place_anywhere(market, self._later)

        guests = self._guests()
        # A launch may be refused as a whole, so one for real pods goes alone, and this one follows it.
        busy = {market.offers[number].census for number in for_real_pods.values()}
        for row in [row for row in market.bought if row not in for_real_pods]:
            census = market.offers[market.bought[row]].census
            is_due = min(guests[row])[0] - simulation.now <= lead_seconds(census)
            if is_due and census.ahead.enabled and census not in busy:
                self.nodes[census] += 1
                self.ordered[census] += guests[row]
            else:
                market.give_back(row)
        for row, offer in simulation.upcoming.items():
            if row in guests and offer.census.ahead.enabled:
                self.awaited[offer.census] += guests[row]
        members = (node for c in simulation.censuses if c.ahead.enabled for node in c.members)
        self.held = {
            node.name: guests[row] for node in members if (row := simulation.rows[node.name]) in guests
        }

    def statuses(self, census: Census) -> tuple[ExpectedStatus, ...]:
        guests = self.ordered[census] + self.awaited[census]
        for node in census.members if self.held else ():
            guests.update(self.held.get(node.name, {}))
        return tuple(
            ExpectedStatus(namespace=namespace, autoscaler=name, time=to_datetime(time), pods=pods)
            for (time, (namespace, name)), pods in sorted(guests.items())[:MAX_EXPECTED]
        )

    def _batches(self, arrivals: Iterable[Arrival]) -> list[Batch]:
        return self._board.batches(arrival.pod for arrival in arrivals for _ in range(arrival.count))

    def _not_to_be_held(self) -> list[int]:
        """In a group that has opted out, only the room on nodes that will stay anyway can be counted on."""
        simulation, rows = self._simulation, []
        for census in (census for census in simulation.censuses if not census.ahead.enabled):
            for node in census.members:
                threshold = census.utilization_threshold(simulation.policy, gpu=simulation.has_gpus(node))
                row = simulation.rows[node.name]
                if census.group.spec.consolidation or simulation.utilization[row] < threshold:
                    rows.append(row)
        return rows

    def _guests(self) -> dict[int, Guests]:
        """By row. A batch's pods are in order of time, so the room that exists goes to the soonest."""
        guests: dict[int, Guests] = defaultdict(Counter)
        seated = dict.fromkeys(self.batches, 0)
        for batch, rows, counts in (move for move in self._board.moves if move.batch in seated):
            for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
                pods = batch.pods[seated[batch] : seated[batch] + count]
                arrivals = (self._arrivals[id(pod)] for pod in pods)
                guests[row].update((arrival.time, arrival.autoscaler) for arrival in arrivals)
                seated[batch] += count
        return dict(guests)
