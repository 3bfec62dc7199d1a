"""The simulation and the plans made with it, against the real kube-scheduler.

TRIMTAB_SCHEDULER_SEEDS=200 runs more seeds than CI does, and `-s` shows how much was compared.

One difference is meant, and no case has it. The source of 1.34 also tries an incoming pod's
`namespaceSelector` on no labels at all, so that `NotIn` and `DoesNotExist` select every namespace. The
simulation does as the API says.

Plan seed 11 shows a known weakness, and fails: a node that is bought late in a plan can open a new zone,
which tightens the spread of the pods that were placed before it.
"""

import os
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.harness import clusters
from tests.harness.scheduling import decode, open_scheduler
from tests.harness.scheduling_cases import (
    CORDON,
    DRIVER,
    GPU,
    OLD_ZONE,
    THEMES,
    ZONES,
    Case,
    lasting_objects,
    node_objects,
)
from trimtab.providers import NodeTemplate, Taint
from trimtab_scaler.nodes.census import take_censuses
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.growing.purchase import buy
from trimtab_scaler.nodes.growing.upcoming import seat
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.providers.shapes import ZONE_LABEL as ZONE
from trimtab_scaler.resources.node_group import LearntStatus, NodeGroupStatus

MORE_SEEDS = int(os.environ.get("TRIMTAB_SCHEDULER_SEEDS", "0"))
# The last three reach the rarest of the fields below.
VERDICT_SEEDS = sorted({*range(max(10, MORE_SEEDS)), 12, 14, 33})
PLAN_SEEDS = range(max(7, MORE_SEEDS))


@pytest.fixture(scope="module")
async def scheduler():
    async with open_scheduler() as scheduler:
        for each in lasting_objects():
            await scheduler.create(each)
        yield scheduler


def simulate(objects, pods, groups=()):
    cluster, waiting = decode([*objects, *pods]), {pod["metadata"]["name"] for pod in pods}
    censuses = take_censuses(groups, cluster, Policy(), clusters.NOW)
    newcomers = [pod for pod in cluster.pods if pod.metadata.name in waiting]
    return Simulation(censuses, cluster, newcomers, Policy(), clusters.NOW), newcomers


@pytest.fixture(scope="module")
def hearing(scheduler):
    """For a seed, the cluster's objects and then the scheduler's verdict on one pod after another."""
    heard = {}

    async def hear(seed):
        if seed not in heard:
            case = Case(seed, THEMES[seed % len(THEMES)])
            for _ in range(case.randint(5, 10)):
                case.add_node(cordoned=case.chance(0.1))
            for _ in range(case.randint(4, 14)):
                case.add_resident()
            workloads = [case.workload(case.choice([1, 1, 1, 2, 6])) for _ in range(40)]
            await scheduler.clear()
            objects, verdicts = await scheduler.add(case.objects), []
            for pods in workloads:
                for pod in pods:
                    stays = len(pods) > 1 or case.chance(0.3)
                    verdicts.append(await scheduler.ask(pod, case.choice if stays else lambda _: None))
                    if not verdicts[-1].nodes:
                        break
            await scheduler.stop()
            heard[seed] = objects, verdicts
        return heard[seed]

    return hear


def first_disagreement(objects, verdicts, *, explains=True):
    simulation, pods = simulate(objects, [verdict.pod for verdict in verdicts])
    board, rows = simulation.board, np.arange(len(simulation.nodes))
    for pod, verdict in zip(pods, verdicts, strict=True):
        [batch] = board.batches([pod])
        fits = np.minimum(board.fitting(batch.need, rows), board.allowed(batch.need.rules, rows)) > 0
        for name, row in simulation.rows.items():
            if not explains and fits[row] == (name in verdict.nodes):
                continue
            why_not = board.why_not(batch.need, row)
            if {bool(fits[row]), why_not is None} != {name in verdict.nodes}:
                ours = f"says that it {why_not}" if why_not else "admits it"
                theirs = sorted(verdict.nodes)
                return f"{pod.title} on {name}: the simulation {ours}; the scheduler takes {theirs}"
        if verdict.chosen and not board.place(batch, rows[[simulation.rows[verdict.chosen]]]):
            return f"{pod.title} was admitted to {verdict.chosen}, but not placed"
    return None


@pytest.mark.parametrize("seed", VERDICT_SEEDS)
async def test_each_pod_is_admitted_to_just_the_nodes_that_the_scheduler_admits_it_to(hearing, seed):
    assert first_disagreement(*await hearing(seed)) is None


def without(value, path):
    """JSON less a field, wherever it is, or less the list items that have `field=value`. Earlier steps of the
    path, which are fields or kinds, say under what."""
    step, rest = path[0], path[1:]
    if isinstance(value, list):
        field, _, wanted = step.partition("=")
        kept = (v for v in value if not (wanted and isinstance(v, dict) and v.get(field) == wanted))
        return [without(each, path) for each in kept]
    if not isinstance(value, dict):
        return value
    if rest and value.get("kind") == step:
        return without(value, rest)
    return {k: without(v, rest if k == step else path) for k, v in value.items() if rest or k != step}


def blinded(stored, path):
    """Most objects lack the field, which a search of their text shows sooner."""
    is_named = path[-1].rpartition("=")[2].encode() in msgspec.json.encode(stored)
    return without(stored, path) if is_named else stored


OF_PODS = [
    "initContainers",
    "initContainers restartPolicy",
    "initContainers ports",
    "overhead",
    f"containers {GPU}",
    "containers ephemeral-storage",
    "containers hugepages-2Mi",
    "containers cpu",
    "containers memory",
    "nodeSelector",
    *(f"nodeAffinity operator={each}" for each in ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")),
    "matchFields",
    "tolerations key=team",
    f"tolerations key={CORDON}",
    "tolerations effect",
    "tolerations value",
    "ports",
    "protocol",
    "hostIP",
    "podAffinity",
    "podAffinity namespaces",
    "podAffinity namespaceSelector",
    "podAffinity matchExpressions",
    "podAntiAffinity",
    "podAntiAffinity namespaces",
    "podAntiAffinity namespaceSelector",
    "podAntiAffinity matchExpressions",
    "topologySpreadConstraints",
    "topologySpreadConstraints key=version",
    "minDomains",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
    "persistentVolumeClaim",
]
OF_THE_CLUSTER = [
    "deletionTimestamp",
    "Pod phase",
    "containerStatuses",
    "reason=Infeasible",
    "Pod awsElasticBlockStore",
    "Namespace labels",
    f"taints key={CORDON}",
    "taints effect=NoExecute",
    f"Node {OLD_ZONE}",
    "PersistentVolume nodeAffinity",
    "PersistentVolume labels",
    "PersistentVolume awsElasticBlockStore",
    "PersistentVolumeClaim accessModes",
    "PersistentVolumeClaim annotations",
    "allowedTopologies",
    "volumeBindingMode",
    "CSINode allocatable",
]


@pytest.mark.parametrize("field", OF_PODS + OF_THE_CLUSTER)
async def test_the_seeds_would_catch_a_simulation_that_was_blind_to(hearing, field):
    path, is_caught, outcomes = field.split(), False, set()
    for seed in VERDICT_SEEDS:
        objects, verdicts = await hearing(seed)
        blind = [replace(verdict, pod=blinded(verdict.pod, path)) for verdict in verdicts]
        nodes = [each["metadata"]["name"] for each in objects if each["kind"] == "Node"]
        having = [
            v for v, other in zip(verdicts, blind, strict=True) if v != other or field in OF_THE_CLUSTER
        ]
        outcomes |= {node in verdict.nodes for verdict in having for node in nodes}
        is_caught = is_caught or bool(
            first_disagreement([blinded(each, path) for each in objects], blind, explains=False)
        )
        if is_caught and outcomes == {True, False}:
            return
    pytest.fail("no verdict turns on it" if not is_caught else "pods that have it all get one verdict")


async def test_the_verdicts_are_many_and_mixed(hearing):
    counts = Counter()
    for seed in VERDICT_SEEDS:
        objects, verdicts = await hearing(seed)
        nodes = sum(each["kind"] == "Node" for each in objects)
        for verdict in verdicts:
            counts.update(pods=1, bound=bool(verdict.chosen), unschedulable=not verdict.nodes)
            counts.update(admissions=len(verdict.nodes), refusals=nodes - len(verdict.nodes))
    print(dict(counts))
    assert min(counts.values()) > 10 * len(VERDICT_SEEDS)


def group_of(case, name, machine):
    """Empty, and with the attach limit that it learnt from an earlier node."""
    allocatable, labels, taints, attach_limit = machine
    zones = ZONES if ZONE not in labels else ()
    template = NodeTemplate(allocatable, labels, [Taint(**taint) for taint in taints], zones)
    options = {
        "maxSize": case.choice([2, 5, 30]),
        **case.some(0.7, pricePerHour=case.choice([0.1, 0.2, 0.5])),
    }
    group = clusters.in_cloud(clusters.group(name, **options), template=template)
    learnt = LearntStatus(
        allocatable=allocatable, attach_limits={DRIVER: attach_limit} if attach_limit else {}
    )
    return replace(group, status=NodeGroupStatus(learnt=learnt))


def placements(moves, names):
    seated = Counter()
    for batch, rows, counts in moves:
        for row in np.repeat(rows, counts).tolist():
            yield batch.pods[seated[batch]].metadata.name, names[row]
            seated[batch] += 1


def only(node):
    return lambda nodes: node if node in nodes else None


@pytest.mark.parametrize("seed", PLAN_SEEDS)
async def test_the_scheduler_accepts_every_placement_of_a_plan_and_no_pod_that_it_leaves_out(scheduler, seed):
    case = Case(f"plan {seed}", THEMES[seed % len(THEMES)])
    for _ in range(case.randint(1, 3)):
        case.add_node()
    for _ in range(case.randint(0, 4)):
        case.add_resident()
    daemons = [case.add_daemon_set() for _ in range(2)]
    machines = {f"group-{number}": case.machine() for number in range(case.randint(2, 5))}
    groups = [group_of(case, name, machine) for name, machine in machines.items()]
    pods = {p["metadata"]["name"]: p for _ in range(10) for p in case.workload(case.choice([1, 2, 5, 12]))}
    await scheduler.clear()
    objects = await scheduler.add(case.objects)

    stored = [await scheduler.create(pod, dryRun="All") for pod in pods.values()]
    simulation, newcomers = simulate(objects, stored, groups)
    board, market = simulation.board, Market(simulation, simulation.offers)
    waiting = board.batches(newcomers)
    seat(simulation, waiting)
    seated = len(board.moves)
    buy(market, waiting)
    assert market.bought or seed >= len(THEMES)
    names = {row: name for name, row in simulation.rows.items()} | {
        row: f"new-{row}" for row in market.bought
    }
    planned = list(placements(board.moves, names))
    early = sum(move.counts.sum() for move in board.moves[:seated])

    assert await refused(scheduler, pods, planned[:early]) == []
    new = []
    for row, number in market.bought.items():
        offer = market.offers[number]
        allocatable, labels, taints, attach_limit = machines[offer.census.name]
        labels = {ZONE: offer.room.labels[ZONE], **labels}
        new += node_objects(names[row], allocatable, labels, taints, attach_limit)
    await scheduler.add(new)
    for row in market.bought:
        for pod_for in daemons:
            await scheduler.ask(pod_for(names[row]), only(names[row]))
    assert await refused(scheduler, pods, planned[early:]) == []

    left_out = sorted(pods.keys() - dict(planned).keys())
    verdicts = {name: (await scheduler.ask(pods[name])).nodes for name in left_out}
    assert {name: nodes for name, nodes in verdicts.items() if nodes} == {}
    await scheduler.stop()
    print({"nodes": len(market.bought), "placed": len(planned), "left out": len(left_out)})


async def refused(scheduler, pods, planned):
    """The scheduler tries a pod again when another has been bound, so the order need not be the plan's."""
    while True:
        left = [
            (pod, node) for pod, node in planned if not (await scheduler.ask(pods[pod], only(node))).chosen
        ]
        if len(left) in (0, len(planned)):
            return left
        planned = left
