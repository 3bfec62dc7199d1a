"""Waiting pods, restated so that the optimiser need know nothing of topology.

A rule over zones is met by deciding first how many pods go to each zone. A rule over nodes becomes a cap on
each node, or a pair of types that may not share one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.scheduling.peers import Peer
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME, Numbers
from trimtab_scaler.nodes.scheduling.rules import MANY, Apart, Near, Spread


@dataclass(slots=True, eq=False)
class Demand:
    batch: Batch
    count: int
    most: Numbers
    """On one node of each offer."""
    stages: Numbers


def spreading_evenly(market: Market, batches: Sequence[Batch]) -> set[Batch]:
    """Those whose spread over nodes should put many pods on each new node, rather than `maxSkew` at most.

    The few are always safe, but would take more nodes than there is work for. The many are allowed only while
    every node has its share.
    """
    board = market.board

    @cache
    def nodes_filled(usable: tuple[int, ...]) -> float:
        rows = np.array(usable, np.int64)
        beside = [other for other in batches if other.need.admitted[rows].any()]
        work = sum((other.need.requests[:3].astype(float) * other.left for other in beside), np.zeros(3))
        return float((work / np.maximum(board.free[rows, :3], 1)).max(initial=0))

    def is_even(batch: Batch) -> bool:
        spreads = (rule for rule in batch.need.rules if isinstance(rule, Spread))
        rules = [rule for rule in spreads if rule.key == HOSTNAME and rule.counts_itself]
        if not rules or any(rule.is_pinned(board.layout) for rule in rules):
            return False
        usable = market.rows[board.fitting(batch.need, market.rows) > 0]
        return batch.left > nodes_filled(tuple(usable.tolist())) * min(rule.max_skew for rule in rules)

    return set(filter(is_even, batches))


def most_per_node(market: Market, batch: Batch, *, evenly: bool) -> Numbers:
    board = market.board
    most = board.fitting(batch.need, market.rows)
    for rule in batch.need.rules:
        if rule.key != HOSTNAME:
            continue
        if not (isinstance(rule, Spread) and rule.counts_itself):
            most = np.minimum(most, rule.allowance(board.layout)[market.rows])
        elif not evenly:
            most = np.minimum(most, rule.max_skew)
    return most


def demands_of(
    market: Market, batches: Sequence[Batch], even: set[Batch], prices: np.ndarray
) -> list[Demand]:
    board, demands = market.board, []
    checkpoint = board.checkpoint()
    booked: set[int] = set()
    # Pods with no rule of their own need a zone too, if another's rule counts them.
    watched: dict[Peer, set[str]] = defaultdict(set)
    for batch in batches:
        for rule in batch.need.rules:
            for peer in (batch.need.peer, *rule.peers) if rule.key != HOSTNAME else ():
                watched[peer].add(rule.key)
    for batch in batches:
        most = most_per_node(market, batch, evenly=batch in even) * market.affordable()
        whole = Demand(batch, batch.left, most, market.stages(batch))
        if keys := watched.get(batch.need.peer):
            demands += _by_domain(market, whole, sorted(keys), prices, booked)
        elif most.any():
            demands.append(whole)
    board.roll_back(checkpoint)
    return demands


def conflicts_among(demands: Sequence[Demand]) -> list[tuple[int, int]]:
    numbers: dict[Peer, list[int]] = defaultdict(list)
    for number, demand in enumerate(demands):
        numbers[demand.batch.need.peer].append(number)
    return sorted(
        {
            (first, second)
            for first, demand in enumerate(demands)
            for rule in demand.batch.need.rules
            if isinstance(rule, Apart) and rule.key == HOSTNAME
            for peer in rule.peers
            for second in numbers.get(peer, ())
            if first < second and demands[second].batch is not demand.batch
        }
    )


def _by_domain(
    market: Market, whole: Demand, keys: Sequence[str], prices: np.ndarray, booked: set[int]
) -> list[Demand]:
    """Deals the pods to domains as the scheduler would, with each offer standing for endless room."""
    board, need = market.board, whole.batch.need
    layout = board.layout
    places = list(zip(*(layout.domains(key)[market.rows].tolist() for key in keys), strict=True))
    per_pod = prices / np.maximum(np.minimum(whole.most, whole.count), 1)
    first_of: dict[tuple[int, ...], int] = {}
    # Pods that keep together all follow the first, so it goes where they could all be held.
    keeps_together = any(isinstance(rule, Near) and rule.counts_itself for rule in need.rules)
    shortfall = (
        np.maximum(whole.count - market.stock() * np.minimum(whole.most, whole.count), 0) * keeps_together
    )
    for number in np.lexsort((market.populations, per_pod, shortfall, whole.stages)).tolist():
        if whole.most[number]:
            first_of.setdefault(places[number], market.offers[number].row)
    stand_ins = np.array(list(first_of.values()), np.int64)
    board.set_present(market.rows, False)
    board.set_present(np.array([*booked, *first_of.values()], np.int64), True)

    # Room in one zone may be barred only until another zone has caught up.
    existing = market.simulation.destinations(upcoming=True)
    over_nodes = [rule for rule in need.rules if rule.key == HOSTNAME]
    room = np.minimum(board.fitting(need, existing), board.allowed(over_nodes, existing))
    rows, room = np.concatenate([existing, stand_ins]), np.concatenate([room, np.full(len(stand_ins), MANY)])
    dealt: Counter[int] = Counter()
    for taken, counts in board.deal(
        [rule for rule in need.rules if rule.key != HOSTNAME], whole.count, rows, room
    ):
        board.book(need, taken, counts)
        dealt.update(dict(zip(taken.tolist(), counts.tolist(), strict=True)))
    booked.update(row for row in first_of.values() if dealt[row])
    return [
        Demand(
            whole.batch, dealt[row], whole.most * np.array([each == place for each in places]), whole.stages
        )
        for place, row in first_of.items()
        if dealt[row]
    ]
