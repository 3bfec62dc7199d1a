"""The node decision: a pure function of the groups, the cluster and the time."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from trimtab_core.kube.pods import effective_requests, parse_amounts
from trimtab_scaler.nodes.census import Census, take_census
from trimtab_scaler.nodes.fit import Room, unmodelled_constraint
from trimtab_scaler.nodes.growth import (
    ABLE_TO_GROW,
    Growth,
    can_launch,
    choose_growth,
    growth_finding,
    why_no_group,
)
from trimtab_scaler.nodes.markers import is_up, marked_at, unmarked_taints
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.packing import batches, occupy, pack
from trimtab_scaler.nodes.removal import plan_removal
from trimtab_scaler.nodes.state import UNFILLED, Cluster, Group, GroupPlan, Launch, Plan, Timing
from trimtab_scaler.providers.protocol import InstanceState
from trimtab_scaler.resources.conditions import Finding

READY = "Ready"
_DESCRIBED = Finding(READY, True, "Described", "the provider has described the group")


def decide(groups: Sequence[Group], cluster: Cluster, timing: Timing, now: float, token: str) -> Plan:
    """`token` is new for each call, and makes the launches that it plans safe to repeat."""
    censuses = [take_census(g, g.cloud, cluster, timing, now) for g in groups if g.cloud]
    leaving = _leaving(groups, cluster.nodes)

    unschedulable = [pod for pod in cluster.pods if pod.is_unschedulable and pod.needs_its_node]
    # A nominated pod is waiting for the pods that it has pre-empted to leave.
    waiting = [pod for pod in unschedulable if not pod.status.nominated_node_name]
    constraints = [(pod, unmodelled_constraint(pod.spec)) for pod in waiting]
    unhelped = [(pod, f"trimtab cannot plan for a pod that uses {name}") for pod, name in constraints if name]

    rooms = _free_rooms(cluster, leaving) if waiting else []
    rooms += [c.new_node for c in censuses if c.new_node for _ in range(min(c.upcoming, len(waiting)))]
    packing = pack(batches(pod for pod, constraint in constraints if not constraint), rooms)
    growth, left = choose_growth(censuses, packing.left)
    for batch in left:
        reason = why_no_group(batch, censuses)
        unhelped += [(pod, reason) for pod in batch.pods]

    needed = cluster.occupied | {room.name for room in packing.used.values()}
    present = {node.name for node in cluster.nodes}
    plans = {group.name: left_alone(group) for group in groups}
    for number, census in enumerate(censuses):
        if census.group.problem is None:
            name = census.group.name
            plans[name] = _plan_group(
                census, growth.get(name), needed, present, timing, now, f"{token}-{number}"
            )

    # While a group cannot be listed, any tainted node might be its own.
    claimed = leaving | {node.name for census in censuses for node in census.members}
    strays = [node for node in cluster.nodes if marked_at(node) is not None and node.name not in claimed]
    return Plan(plans, strays if len(censuses) == len(groups) else (), unhelped if censuses else ())


def left_alone(group: Group) -> GroupPlan:
    problem = group.problem or _DESCRIBED
    return GroupPlan(group.memory, [problem, problem._replace(type=ABLE_TO_GROW)])


def _leaving(groups: Sequence[Group], nodes: Sequence[Node]) -> set[str]:
    instances = (instance for group in groups if group.cloud for instance in group.cloud.instances)
    ending = {instance.id for instance in instances if instance.state is InstanceState.DELETING}
    named = {name for group in groups for name in group.memory.deleting}
    return named | {node.name for node in nodes if node.spec.provider_id in ending}


def _free_rooms(cluster: Cluster, leaving: Collection[str]) -> list[Room]:
    """Nodes that are only tainted for removal come last: taking one back beats buying another."""
    usable = [n for n in cluster.nodes if is_up(n) and not n.spec.unschedulable and n.name not in leaving]
    rooms = {
        node.name: Room(
            node.metadata.labels, unmarked_taints(node), parse_amounts(node.status.allocatable), node.name
        )
        for node in sorted(usable, key=lambda node: (marked_at(node) is not None, node.name))
    }
    for pod in cluster.pods:
        name = pod.spec.node_name or pod.status.nominated_node_name
        if name in rooms and not pod.is_finished:
            rooms[name] = occupy(rooms[name], effective_requests(pod.spec))
    return list(rooms.values())


def _plan_group(
    census: Census,
    growth: Growth | None,
    needed: Collection[str],
    present: Collection[str],
    timing: Timing,
    now: float,
    token: str,
) -> GroupPlan:
    memory, active = census.memory, census.is_active
    for_pods = growth.nodes if growth else 0
    count = max(for_pods, census.group.spec.min_size - census.size)
    reason = f"for {growth.pods} unschedulable pods" if growth and count == for_pods else "to reach minSize"
    removal = plan_removal(census, needed, growing=count > 0, timing=timing, now=now)
    if active and count and can_launch(census):
        awaited = {key: since for key, since in memory.awaited_since.items() if key != UNFILLED}
        memory = replace(memory, launch=Launch(token, census.size, count, now), awaited_since=awaited)
    elif memory.launch:
        reason = "again, as the last request may not have arrived"

    deleting = (memory.deleting - {node.name for node in removal.unmark}) | {
        node.name for node in removal.delete
    }
    memory = replace(memory, unneeded_since=removal.unneeded_since, deleting=deleting.intersection(present))
    return GroupPlan(
        memory,
        [_DESCRIBED, growth_finding(census)],
        target_size=census.size,
        desired_size=census.size + count - len(removal.going),
        ready=sum(map(is_up, census.members)),
        upcoming=census.upcoming,
        launch=memory.launch if active and memory.launch and not memory.launch.accepted else None,
        launch_reason=reason,
        cancel=census.cancel if active else 0,
        discard=census.discard if active else (),
        mark=removal.mark,
        unmark=removal.unmark,
        delete=removal.delete,
    )
