"""The node decision: a pure function of the groups, the cluster and the time.

In order, each claiming room on one board: the waiting pods, the pods of the drains under way, new nodes for
the pods that are left, the replicas that Autoscalers expect, and then the pods of the nodes that could go.
"""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from trimtab_core.times import to_datetime
from trimtab_core.words import counted
from trimtab_scaler.nodes.census import Census, take_censuses
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.growing.ahead import Ahead, arrivals_in_sight, in_words
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.growing.purchase import buy, buy_to_minimum
from trimtab_scaler.nodes.growing.upcoming import missing_their_zone, seat
from trimtab_scaler.nodes.growing.waiting import Outcome, waiting_pods
from trimtab_scaler.nodes.launches import UNFILLED
from trimtab_scaler.nodes.markers import Mark, mark_of, may_be_ending
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.shrinking import review
from trimtab_scaler.nodes.shrinking.consolidation import Consolidation
from trimtab_scaler.nodes.shrinking.drain import advance
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings
from trimtab_scaler.nodes.shrinking.selection import UNNEEDED, select
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.nodes.state import Group, GroupPlan, Plan, Policy
from trimtab_scaler.nodes.status import build_status
from trimtab_scaler.resources.node_group import AwaitedStatus, LaunchStatus, WaitingStatus

_SOFT_MARKS_A_PASS = 10


class _Growth(NamedTuple):
    nodes: int = 0
    reason: str = ""
    is_ahead: bool = False


def decide(groups: Sequence[Group], cluster: Cluster, policy: Policy, now: float, token: str) -> Plan:
    """`token` is new for each call, and makes the launches that it plans safe to repeat."""
    censuses = take_censuses(groups, cluster, policy, now)
    pods = waiting_pods(cluster, policy, now)
    expected = arrivals_in_sight(censuses, cluster, policy, now)
    simulation = Simulation(censuses, cluster, pods, policy, now, expected)
    ahead = Ahead(simulation, expected)
    work = Proceedings(simulation, ahead)
    review.resume(work)

    waiting = simulation.board.batches(pods)
    seat(simulation, waiting)
    review.give_way(work, waiting)
    review.rehouse(work)
    market = _grow(simulation, waiting, ahead)
    outcome = Outcome(market, waiting)
    statuses, unhelped = outcome.statuses(), outcome.unhelped()
    growth = {
        census: _Growth(nodes, _reason(outcome.pods[census])) for census, nodes in outcome.nodes.items()
    }
    ahead.plan(market, waiting)
    for census, nodes in ahead.nodes.items():
        growth[census] = _Growth(nodes, f"for {in_words(ahead.ordered[census])}", is_ahead=True)

    select(work, growth)
    is_settled = not any(batch.placed for batch in waiting) and not simulation.upcoming and not growth
    if is_settled and any(g.spec.consolidation for g in groups) and (taker := Consolidation(work).plan()):
        growth[taker] = _Growth(1, "to take the pods of dearer nodes")

    plans = {c.name: _plan_group(work, c, growth.get(c, _Growth()), statuses[c], token) for c in censuses}
    claimed = work.verdicts.keys() | {node.name for census in censuses for node in census.members}
    strays = [
        node
        for node in simulation.nodes
        if mark_of(node)[0] and node.name not in claimed and not may_be_ending(node, now)
    ]
    return Plan(plans, strays, unhelped, dict(outcome.examples), work.wants_memory)


def _grow(simulation: Simulation, waiting: Sequence[Batch], ahead: Ahead) -> Market:
    astray = missing_their_zone(simulation, ahead.batches)
    market = Market(
        simulation, [o for o in simulation.offers if o.census.growth.holds and o.census not in astray]
    )
    buy_to_minimum(market, waiting)
    buy(market, waiting)
    return market


def _reason(pods: int) -> str:
    return f"for {counted(pods, 'unschedulable pod')}" if pods else "to reach minSize"


def _plan_group(
    work: Proceedings, census: Census, growth: _Growth, waiting: tuple[WaitingStatus, ...], token: str
) -> GroupPlan:
    launches, now = census.launches, work.now
    removals = [removal for removal in work.removals.values() if removal.census is census]
    if not census.new_nodes.rooms and census.growth.holds and census.size < census.min_size:
        growth = _Growth(min(census.min_size - census.size, census.headroom), _reason(pods=0))
    launch, awaited = launches.launch, launches.awaited
    reason = "again, as the last request may not have arrived"
    if census.may_act and growth.nodes and work.can_launch_now(census):
        own_token = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{token}/{census.name}"))
        launch = LaunchStatus(
            token=own_token,
            from_size=census.size,
            count=growth.nodes,
            time=to_datetime(now),
            ahead=growth.is_ahead,
        )
        awaited = [
            AwaitedStatus(name=UNFILLED, since=launch.time, ordered=True),
            *(a for a in awaited if a.name != UNFILLED),
        ]
        reason = growth.reason

    is_growing = launch is not None or growth.nodes > 0
    steps = [(each.node, *advance(work, each, is_growing=is_growing)) for each in removals]
    tidies = census.may_act and launch is None and not census.cloud.upgrade
    status = build_status(work, census, launch, awaited, removals, waiting, growth.nodes, growth.reason)
    return GroupPlan(
        status,
        launch=launch if census.may_act and launch and not launch.accepted else None,
        launch_reason=reason,
        cancel=launches.abandoned if tidies else 0,
        discard=launches.discard if tidies else (),
        marks=_marks(work, census),
        evictions=[evictions for _, evictions, _ in steps if evictions],
        delete=[node for node, _, delete in steps if delete],
        news=work.news[census],
    )


def _marks(work: Proceedings, census: Census) -> list[tuple[Node, Mark | None]]:
    """A node that is likely to go is marked softly, so that the scheduler does not fill it again."""
    changes: list[tuple[Node, Mark | None]] = []
    for node in census.members:
        wanted = None
        if node.name in work.removals:
            wanted = Mark.REMOVING
        elif (
            work.verdicts[node.name].reason == UNNEEDED
            and not census.only_observes
            and census.shrinking.holds
        ):
            wanted = Mark.UNNEEDED
        if wanted is not mark_of(node)[0]:
            changes.append((node, wanted))
    can_wait = [node.name for node, mark in changes if mark is Mark.UNNEEDED and mark_of(node)[0] is None]
    postponed = set(can_wait[_SOFT_MARKS_A_PASS:])
    return [(node, mark) for node, mark in changes if node.name not in postponed]
