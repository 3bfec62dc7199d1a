"""Buying nodes for the pods that the present ones cannot take.

1. Pods that must share a node are beyond the optimiser, so they get theirs one at a time.
2. For the rest, the optimiser proposes the cheapest mix, and the board tries the pods on it.
3. Whatever the board turns away gets further nodes, one at a time.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trimtab_scaler.nodes.growing.demands import (
    Demand,
    conflicts_among,
    demands_of,
    most_per_node,
    spreading_evenly,
)
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.mix import Pattern, Problem, cheapest_mix
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.scheduling.peers import Peer
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME, Numbers
from trimtab_scaler.nodes.scheduling.rules import MANY, Near, Spread

_ALIKE_PRICE = 0.02
_MOST_TOP_UPS = 4
Seats = dict[Batch, dict[int, int]]
"""How many of each batch the optimiser meant for each row."""


class _Start(NamedTuple):
    """The board and the market as `buy` found them."""

    checkpoint: int
    moves: int
    kept: frozenset[int]
    """The rows bought before."""


def buy(market: Market, waiting: Sequence[Batch]) -> None:
    board = market.board
    batches = [b for b in waiting if b.left and board.fitting(b.need, market.rows).any()]
    if not batches:
        return
    start = _Start(board.checkpoint(), len(board.moves), frozenset(market.bought))
    prices = market.prices(batches)
    tied = _buy_for_tied(market, batches, prices)
    free = [batch for batch in batches if batch.left and batch not in tied]
    if tied:
        place_anywhere(market, free)
    _buy_for_free(market, free, prices)
    _top_up(market, batches, prices, start, came_singly=bool(tied))


def _buy_for_tied(market: Market, batches: Sequence[Batch], prices: np.ndarray) -> set[Batch]:
    """Gives the batches that take part in an affinity over nodes."""
    followers = _followers(batches)
    tied = set(followers).union(*followers.values())
    for batch in (batch for batch in batches if batch in tied):
        _buy_singly(market, batch, followers.get(batch, []), prices)
    return tied


def _buy_for_free(market: Market, batches: Sequence[Batch], prices: np.ndarray) -> None:
    even = spreading_evenly(market, batches)
    seats = _buy_mix(market, demands_of(market, [b for b in batches if b.left], even, prices), prices)
    _seat(market, batches, seats, even)


def _top_up(
    market: Market, batches: Sequence[Batch], prices: np.ndarray, start: _Start, *, came_singly: bool
) -> None:
    """Each new node is a domain, and may tighten a spread that was met before it was bought. So after nodes
    that came singly, the pods are seated again, and those that lose their place need another round."""
    board = market.board
    has_spreads = any(isinstance(rule, Spread) for batch in batches for rule in batch.need.rules)
    for _ in range(_MOST_TOP_UPS):
        _drop_empty(market, start)
        size = board.size
        for batch in (batch for batch in batches if batch.left):
            place_anywhere(market, [batch])
            _buy_singly(market, batch, [], prices)
        if not (has_spreads and (came_singly or board.size != size)):
            break
        came_singly = False
        _seat_again(market, start)
    _drop_empty(market, start)


def _drop_empty(market: Market, start: _Start) -> None:
    for row in [row for row in market.bought if not market.board.received[row] and row not in start.kept]:
        market.give_back(row)


def _seat_again(market: Market, start: _Start) -> None:
    """With all the new nodes there from the start, and each pod where it was if it still may be."""
    board = market.board
    moves = board.moves[start.moves :]
    numbers = {row: number for row, number in market.bought.items() if row not in start.kept}
    for row in numbers:
        market.give_back(row)
    renamed = np.arange(board.size)
    board.roll_back(start.checkpoint)
    for row, number in numbers.items():
        renamed[row] = market.take(number)
    seats: dict[Batch, Counter[int]] = defaultdict(Counter)
    for batch, rows, counts in moves:
        seats[batch].update(dict(zip(renamed[rows].tolist(), counts.tolist(), strict=True)))
    for batch, wanted in seats.items():
        board.place(batch, np.array(list(wanted)), np.array(list(wanted.values())))
    place_anywhere(market, seats)


def buy_to_minimum(market: Market, waiting: Sequence[Batch]) -> None:
    """Those nodes come anyway, so the waiting pods are tried on them first."""
    for census in dict.fromkeys(offer.census for offer in market.offers):
        own = np.flatnonzero([offer.census is census for offer in market.offers])
        for _ in range(census.min_size - census.size):
            if market.take_rarest(own) is None:
                break
    if market.bought:
        place_anywhere(market, waiting)


def place_anywhere(market: Market, batches: Iterable[Batch]) -> None:
    """First fit on the nodes that exist, are on their way or have been bought. The nodes of groups that only
    observe are left out, as they will never come."""
    real = (row for row, number in market.bought.items() if not market.offers[number].census.only_observes)
    rows = np.concatenate([market.simulation.destinations(upcoming=True), np.fromiter(real, np.int64)])
    for batch in (batch for batch in batches if batch.left):
        market.board.place(batch, rows)


def _followers(batches: Sequence[Batch]) -> Mapping[Batch, list[Batch]]:
    """For each batch that takes part in an affinity over nodes, the others that must be beside it."""
    found: dict[Batch, list[Batch]] = defaultdict(list)
    of_peer: dict[Peer, list[Batch]] = defaultdict(list)
    for batch in batches:
        of_peer[batch.need.peer].append(batch)
    for batch in batches:
        for rule in batch.need.rules:
            if isinstance(rule, Near) and rule.key == HOSTNAME:
                found.setdefault(batch, [])
                for other in (other for peer in rule.peers for other in of_peer.get(peer, ())):
                    if other is not batch:
                        found[other].append(batch)
    return dict(found)


def _buy_mix(market: Market, demands: Sequence[Demand], prices: np.ndarray) -> Seats:
    seats: Seats = defaultdict(dict)
    for stage in sorted({stage for d in demands for stage in d.stages[d.most > 0].tolist()}):
        turn = [d for d in demands if d.count and (d.most[d.stages == stage] > 0).any()]
        if not turn:
            continue
        problem = Problem(
            requests=np.array([demand.batch.need.requests for demand in turn]),
            counts=np.array([demand.count for demand in turn]),
            capacity=market.board.free[market.rows],
            prices=prices,
            most=np.array([demand.most * (demand.stages == stage) for demand in turn]),
            conflicts=conflicts_among(turn),
            uses=market.uses,
            budgets=market.budgets.copy(),
        )
        choices = [(pattern, _twins(problem, pattern)) for pattern in cheapest_mix(problem)]
        for pattern, twins in sorted(choices, key=lambda choice: len(choice[1])):
            for _ in range(pattern.nodes):
                if (row := market.take_rarest(twins)) is None:
                    break
                for number, count in pattern.pods.items():
                    seats[turn[number].batch][row] = count
                    turn[number].count -= count
    return seats


def _twins(problem: Problem, pattern: Pattern) -> Numbers:
    """The offers that would do as well, cheapest first."""
    types, counts = list(pattern.pods), np.array(list(pattern.pods.values()))
    holds = (problem.capacity >= counts @ problem.requests[types]).all(axis=1)
    admits = (problem.most[types] >= counts[:, None]).all(axis=0)
    costs_alike = problem.prices <= problem.prices[pattern.offer] * (1 + _ALIKE_PRICE)
    twins = np.flatnonzero(holds & admits & costs_alike)
    return np.asarray(twins[np.argsort(problem.prices[twins], kind="stable")])


def _seat(market: Market, batches: Sequence[Batch], seats: Seats, even: set[Batch]) -> None:
    board, existing = market.board, market.simulation.destinations(upcoming=True)
    place_anywhere(market, (batch for batch in batches if batch in even))
    for batch in (batch for batch in batches if batch.left):
        rows, most = (np.array(list(each), np.int64) for each in (seats[batch].keys(), seats[batch].values()))
        if batch.need.rules:
            rows, most = (
                np.concatenate([existing, rows]),
                np.concatenate([np.full(len(existing), MANY), most]),
            )
        board.place(batch, rows, most)


def _buy_singly(market: Market, batch: Batch, followers: Sequence[Batch], prices: np.ndarray) -> None:
    board, need, stages = market.board, batch.need, market.stages(batch)
    while batch.left and board.has_spare_row:
        is_allowed = (board.allowed(need.rules, market.rows) > 0) & market.affordable()
        fit = most_per_node(market, batch, evenly=False) * is_allowed
        shares = {other: math.ceil(other.left / batch.left) for other in followers if other.left}
        together = _fitting_together(market, batch, shares) if shares else fit
        fit = np.minimum(fit, together) if (fit * together).any() else fit
        if not fit.any():
            return
        per_pod = prices / np.maximum(np.minimum(fit, batch.left), 1)
        number = int(np.lexsort((market.populations, per_pod, stages, fit == 0))[0])
        new = np.array([market.take(number)])
        placed = board.place(batch, new, limit=int(fit[number]))
        if not placed:
            market.give_back(int(new[0]))
            return
        for other, share in shares.items():
            board.place(other, new, limit=share * placed)
        if need.rules and not shares:
            place_anywhere(market, [batch])


def _fitting_together(market: Market, batch: Batch, shares: Mapping[Batch, int]) -> Numbers:
    """For each offer, how many of the batch fit with their followers."""
    requests = batch.need.requests + sum(other.need.requests * share for other, share in shares.items())
    asked = requests > 0
    together = (market.board.free[market.rows][:, asked] // requests[asked]).min(axis=1)
    return np.asarray(together * np.all([other.need.admitted[market.rows] for other in shares], axis=0))
