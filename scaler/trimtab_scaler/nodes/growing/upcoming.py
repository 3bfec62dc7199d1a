"""Seating the waiting pods on the nodes that exist or are on their way, before any more are bought."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.growing.purchase import buy
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.simulation import Simulation


def seat(simulation: Simulation, waiting: Sequence[Batch]) -> None:
    """First fit is quick, but packs worse than the plan that ordered those nodes, and would buy for some pods
    twice. So if it leaves any, the same nodes are bought again on paper."""
    board = simulation.board
    checkpoint = board.checkpoint()
    unclaimed = {row: offer for row, offer in simulation.upcoming.items() if not board.received[row]}
    _first_fit(simulation, waiting)
    placed = sum(batch.placed for batch in waiting)
    growable = np.array([offer.row for offer in simulation.offers if offer.census.growth.holds], np.int64)
    if not unclaimed or not any(b.left and board.fitting(b.need, growable).any() for b in waiting):
        return

    board.roll_back(checkpoint)
    ordered = Counter(unclaimed.values())
    board.set_present(np.array(list(unclaimed)), False)
    _first_fit(simulation, waiting)
    market = Market.of_stock(simulation, ordered)
    buy(market, waiting)
    if sum(batch.placed for batch in waiting) <= placed:
        board.roll_back(checkpoint)
        _first_fit(simulation, waiting)
        return
    while market.take_rarest(np.arange(len(market.offers))) is not None:
        pass
    claimed = {row: offer for row, offer in simulation.upcoming.items() if row not in unclaimed}
    simulation.set_upcoming(claimed | {row: market.offers[number] for row, number in market.bought.items()})


def missing_their_zone(simulation: Simulation, expected: Sequence[Batch]) -> set[Census]:
    """Groups over several zones whose new nodes keep landing where the waiting pods cannot use them. A node
    that the `expected` pods can use has not missed."""
    cluster, board = simulation.cluster, simulation.board
    checkpoint = board.checkpoint()
    _first_fit(simulation, expected)
    received = board.received.copy()
    board.roll_back(checkpoint)
    found = set()
    for census in simulation.censuses:
        zones, newest = len(census.new_nodes.rooms), simulation.now - simulation.policy.provision_seconds
        if zones < 2 or census.size < census.min_size:
            continue
        young = [
            n.name
            for n in census.members
            if n.metadata.created_at > newest and n.name not in census.new_nodes.starting
        ]
        useful = [bool(received[simulation.rows[name]]) or cluster.is_occupied(name) for name in young]
        useful += [
            bool(received[row]) for row, offer in simulation.upcoming.items() if offer.census is census
        ]
        if useful.count(False) >= zones * (1 + useful.count(True)):
            found.add(census)
    return found


def _first_fit(simulation: Simulation, waiting: Sequence[Batch]) -> None:
    rows = simulation.destinations(upcoming=True)
    for batch in waiting:
        simulation.board.place(batch, rows)
