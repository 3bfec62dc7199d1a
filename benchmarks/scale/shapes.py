"""Single decisions on lopsided clusters, in this process, where no fixed cost hides how they grow."""

import gc
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from benchmarks.measuring import Scoreboard
from tests.harness import clusters
from trimtab_scaler.fitting.nodes import Nodes
from trimtab_scaler.fitting.objects import SizedNode, SizedSpec
from trimtab_scaler.fitting.room import room_for
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME

FACTOR = 10
_MOST_GROWTH = 2 * FACTOR
"""Quadratic work would grow 100 times."""
_REPEATS = 3
_ZONES = "abc"

Work = Callable[[], object]
Rules = Callable[[str], Mapping[str, Any]]


def _no_rules(_app: str) -> dict[str, Any]:
    return {}


def _beside_the_one_before(app: str) -> dict[str, Any]:
    return clusters.affinity(f"app-{_number(app) - 1}") if _number(app) % 2 else {}


def _groups(nodes: list[Any], **spec: object) -> list[Any]:
    return [
        clusters.group(zone, nodes[number :: len(_ZONES)], "8", "32Gi", zone=zone, maxSize=100_000, **spec)
        for number, zone in enumerate(_ZONES)
    ]


def _nodes(count: int) -> list[Any]:
    return [clusters.node(f"node-{n}", "8", "32Gi", zone=_ZONES[n % len(_ZONES)]) for n in range(count)]


def _waiting(pods_each: int, rules: Rules, pods: int, *, from_nothing: bool = False) -> Work:
    """Beside full nodes. With `pods_each` at 0, they are all of one workload."""
    nodes = _nodes(0 if from_nothing else pods // 30)
    apps = [f"app-{number // (pods_each or pods)}" for number in range(pods)]
    waiting = [clusters.pod(app, f"{100 + 50 * (_number(app) % 8)}m", **rules(app)) for app in apps]
    residents = [clusters.pod("resident", "8", on=node.name) for node in nodes]
    world, groups = clusters.cluster(nodes, waiting + residents), _groups(nodes)

    def work() -> None:
        plan = clusters.plan(groups, world)
        assert clusters.launches(plan)
        assert not plan.unhelped, plan.unhelped[0].message

    return work


def _number(app: str) -> int:
    return int(app.rpartition("-")[2])


def _under_used(rules: Rules, pods: int, **spec: object) -> Work:
    """Every workload is in one namespace, and has a disruption budget."""
    nodes, apps = _nodes(pods // 30), [f"app-{number}" for number in range(pods // 10)]
    residents = [
        clusters.pod(app := apps[n // 10], "100m", "256Mi", on=nodes[n % len(nodes)].name, **rules(app))
        for n in range(pods)
    ]
    world = clusters.cluster(nodes, residents, budgets=[clusters.budget(app, 1, 10) for app in apps])
    groups = _groups(nodes, **spec)

    def work() -> None:
        assert any(
            each.reason == "Unneeded" for each in clusters.verdicts(clusters.plan(groups, world)).values()
        )

    return work


def _rooms(pods: int) -> Work:
    """The largest nodes for each workload, as its Sizer and the webhook ask. A third keep to a pool."""
    nodes = [
        msgspec.convert(
            {
                "metadata": {"name": f"node-{n}", "labels": {"pool": str(n % 10)}},
                "status": {"allocatable": {"cpu": str(4 + n % 10), "memory": f"{32_000_000 + n % 97}Ki"}},
            },
            SizedNode,
        )
        for n in range(pods // 30)
    ]
    specs = [SizedSpec(node_selector={} if n % 3 else {"pool": str(n % 10)}) for n in range(pods // 10)]

    def work() -> None:
        known = Nodes(nodes)
        assert all(room_for(spec, (), (), known).capacities for spec in specs)

    return work


SHAPES: Mapping[str, Callable[[int], Work]] = {
    "one_waits": partial(_waiting, 0, _no_rules),
    "one_waits_spread": partial(_waiting, 0, clusters.spread),
    "one_waits_node_spread": partial(_waiting, 0, partial(clusters.spread, key=HOSTNAME)),
    "one_waits_apart": lambda pods: _waiting(0, clusters.anti_affinity, pods // 10),
    "many_wait": partial(_waiting, 10, _no_rules),
    "many_wait_spread": partial(_waiting, 10, clusters.spread),
    "many_wait_node_spread": partial(_waiting, 10, partial(clusters.spread, key=HOSTNAME)),
    "many_wait_first_nodes": partial(_waiting, 10, partial(clusters.spread, key=HOSTNAME), from_nothing=True),
    "many_wait_in_pairs": partial(_waiting, 10, _beside_the_one_before),
    "many_wait_apart": partial(_waiting, 10, clusters.anti_affinity),
    "under_used": partial(_under_used, _no_rules),
    "under_used_apart": partial(_under_used, clusters.anti_affinity),
    "rooms": _rooms,
}


async def run(board: Scoreboard, workloads: int) -> None:
    for name, prepare in SHAPES.items():
        small, large = (_cpu_seconds(prepare(10 * workloads * times)) for times in (1, FACTOR))
        board.bound(f"{name}_s", large, under=None)
        board.bound(f"{name}_growth", large / small, under=_MOST_GROWTH)


def _cpu_seconds(work: Work) -> float:
    """The least of a few. As in the planner's process, garbage is collected between them."""
    seconds = []
    for _ in range(_REPEATS):
        gc.collect()
        gc.disable()
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
        gc.enable()
    return min(seconds)
