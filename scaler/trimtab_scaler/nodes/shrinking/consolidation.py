"""Merging busy nodes, or replacing them with a cheaper one, where the saving is worth the evictions."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trimtab_core.words import counted
from trimtab_scaler.nodes.back_offs import doubled, is_backed_off, remembered
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.growing.purchase import buy
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.shrinking.costs import is_priced
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings
from trimtab_scaler.nodes.shrinking.selection import BUSY, NO_ROOM
from trimtab_scaler.nodes.simulation import Offer
from trimtab_scaler.providers.protocol import CapacityType
from trimtab_scaler.resources.node_group import BackOffStatus, RemovalCause

_BEST = 6
_BY_TURNS = 6
"""How many nodes a pass tries: the most promising, and some of the rest."""
_MOST_MERGED = 4
_LONGEST_BACK_OFF = 48
"""Times the first."""
_FORGET_SECONDS = 86_400
_LEAST_SAVING = 0.1
"""As a share of what the old nodes cost. Less is lost while old and new run side by side."""


@dataclass(frozen=True, slots=True)
class _Candidate:
    census: Census
    node: Node
    cost: float
    toll: float
    """What its evictions must save."""
    promise: float


def back_off_of(work: Proceedings, census: Census) -> BackOffStatus | None:
    previous = remembered(census.group.status.consolidation_back_off, _FORGET_SECONDS, work.now)
    if why := work.undone.get(census):
        return doubled(previous, why, work.policy.penalty_seconds, _LONGEST_BACK_OFF, work.now)
    return previous


class Consolidation:
    def __init__(self, work: Proceedings) -> None:
        simulation = work.simulation
        self._work, self._simulation, self._board = work, simulation, simulation.board

    def plan(self) -> Census | None:
        """Begins at most one consolidation, and gives the group that must grow by one node for it."""
        for chosen in self._trials():
            checkpoint = self._board.checkpoint()
            spared = []
            for each in chosen:
                if self._work.can_spare(each.census, each.node):
                    self._work.count_out(each.census, each.node)
                    spared.append(each)
            possible, offer = self._try(chosen) if spared == list(chosen) else (False, None)
            if possible and self._begin(chosen, offer):
                return offer.census if offer and not any(c.census.only_observes for c in chosen) else None
            self._board.roll_back(checkpoint)
            for each in spared:
                self._work.count_out(each.census, each.node, -1)
        return None

    def _trials(self) -> Iterator[Sequence[_Candidate]]:
        ranked = sorted(self._candidates(), key=lambda each: (-each.promise, each.node.name))
        turn = f"{self._work.now // 10}"
        rest = sorted(ranked[_BEST:], key=lambda each: zlib.crc32(f"{turn}{each.node.name}".encode()))
        tried = (each for each in ranked[:_BEST] + rest[:_BY_TURNS])
        chosen = [each for each in tried if not self._is_held(each)]
        yield from ([each] for each in chosen)
        alike = [each for each in chosen if is_priced(each.census) == is_priced(chosen[0].census)]
        for count in range(2, min(len(alike), _MOST_MERGED) + 1):
            yield alike[:count]

    def _candidates(self) -> Iterator[_Candidate]:
        work, simulation = self._work, self._simulation
        for census in simulation.censuses:
            settings = census.group.spec.consolidation
            if (
                not settings
                or not census.shrinking.holds
                or is_backed_off(back_off_of(work, census), work.now)
            ):
                continue
            for node in (node for node in census.members if self._is_settled(census, node)):
                row, pods = simulation.rows[node.name], len(work.pods_to_leave(node))
                cost, toll = (
                    work.costs.of(census, row),
                    settings.eviction_cost * work.costs.of_pod(census) * pods,
                )
                if cost > toll:
                    yield _Candidate(
                        census, node, cost, toll, cost * (1 - simulation.utilization[row]) / max(pods, 1)
                    )

    def _is_settled(self, census: Census, node: Node) -> bool:
        work = self._work
        verdict = work.verdicts.get(node.name)
        if (
            not verdict
            or verdict.reason not in (BUSY, NO_ROOM)
            or self._board.received[self._simulation.rows[node.name]]
        ):
            return False
        newest = max(
            [node.metadata.created_at, *(pod.metadata.created_at for pod in work.pods_to_leave(node))]
        )
        return work.now - newest >= census.unneeded_seconds(work.policy)

    def _is_held(self, each: _Candidate) -> bool:
        work = self._work
        work.wants_memory = True
        pods = self._simulation.cluster.pods_on(each.node.name)
        return bool(work.blockers.first(pods) or work.relocation.why_unmeasured(each.node))

    def _try(self, chosen: Sequence[_Candidate]) -> tuple[bool, Offer | None]:
        """Whether their pods fit on the other nodes and at most one new one, and which that is."""
        relocation = self._work.relocation
        batches = [batch for each in chosen for batch in relocation.lift(each.node)]
        left = [batch for batch in batches if not relocation.settle(batch, upcoming=False)]
        if not left:
            return True, None
        wanted = sum(batch.need.requests * batch.left for batch in left)
        roomy = (offer for offer in self._simulation.offers if (self._board.free[offer.row] >= wanted).all())
        if not (offers := [offer for offer in roomy if self._may_buy(offer, chosen)]):
            return False, None
        market = Market(self._simulation, offers)
        market.limit_to(1)
        buy(market, left)
        if any(batch.left for batch in left) or len(market.bought) != 1:
            return False, None
        return True, market.offers[next(iter(market.bought.values()))]

    def _may_buy(self, offer: Offer, chosen: Sequence[_Candidate]) -> bool:
        census, cost = offer.census, sum(each.cost for each in chosen)
        # The cheapest spot capacity is the first to be taken back, so chasing it only adds interruptions.
        spot_for_spot = (
            len(chosen) == 1 and census.capacity_type is chosen[0].census.capacity_type is CapacityType.SPOT
        )
        return (
            is_priced(census) == is_priced(chosen[0].census)
            and cost - self._work.costs.of(census, offer.row)
            >= max(_LEAST_SAVING * cost, sum(each.toll for each in chosen))
            and census.growth.holds
            and self._work.can_launch_now(census)
            and census.only_observes == chosen[0].census.only_observes
            and census.priority >= max(each.census.priority for each in chosen)
            and not spot_for_spot
        )

    def _begin(self, chosen: Sequence[_Candidate], offer: Offer | None) -> bool:
        work = self._work
        under_way = Counter(
            each.census for each in work.removals.values() if each.status.cause.is_consolidation
        )
        under_way.update(each.census for each in chosen)
        limits = ((c, c.group.spec.consolidation) for c in under_way)
        if any(settings and under_way[census] > settings.max_nodes for census, settings in limits):
            return False
        why = self._reason(chosen, offer)
        if any(each.census.only_observes for each in chosen):
            for each in chosen:
                work.would_remove[each.census].append(each.node.name)
                work.rule(each.node, "Replaceable", f"{why}, but trimtab only observes")
            return True
        nodes = [each.node for each in chosen]
        if any(work.why_wait(each.census, each.node, nodes[:number]) for number, each in enumerate(chosen)):
            return False
        cause = RemovalCause.REPLACE if offer and len(chosen) == 1 else RemovalCause.MERGE
        for each in chosen:
            work.begin(each.census, each.node, cause, why, replaced=offer is not None)
        return True

    def _reason(self, chosen: Sequence[_Candidate], offer: Offer | None) -> str:
        cost = sum(each.cost for each in chosen)
        saving = cost - (self._work.costs.of(offer.census, offer.row) if offer else 0)
        names = " and ".join(each.node.name for each in chosen)
        pods = f"the pods of {names}" if len(chosen) > 1 else "its pods"
        where = f"one new node of {offer.census.name}" if offer else "the other nodes"
        amount = (
            f"{saving:.3g} an hour" if is_priced(chosen[0].census) else f"{saving / cost:.0%} of the capacity"
        )
        evictions = sum(len(self._work.pods_to_leave(each.node)) for each in chosen)
        return f"{pods} fit on {where}, which saves {amount} for {counted(evictions, 'eviction')}"
