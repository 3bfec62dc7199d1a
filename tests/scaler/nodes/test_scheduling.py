"""Corners of the scheduler's rules, quickly. The differential test has the scheduler itself judge."""

import msgspec
import numpy as np
import pytest

from tests.harness.clusters import NOW, REQUIRED, cluster, node, pod, pods, spread
from trimtab_core.kube.objects import Named
from trimtab_core.selectors import Selector
from trimtab_core.times import format_time
from trimtab_scaler.nodes.scheduling.volumes import Claim, CsiNode, PersistentVolume, StorageClass
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.providers.shapes import ZONE_LABEL as ZONE

DRIVER = "ebs.csi.aws.com"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
CSI = {"csi": {"driver": DRIVER}}


def board_of(nodes, everyone, **others):
    waiting = [each for each in everyone if not each.spec.node_name]
    return Simulation([], cluster(nodes, everyone, **others), waiting, Policy(), NOW).board


def placed(nodes, waiting, residents=(), **others):
    """How many of the waiting pods each node takes, first fit."""
    board = board_of(nodes, [*residents, *waiting], **others)
    for batch in board.batches(waiting):
        board.place(batch, np.arange(len(nodes)))
    return board.received[: board.size].tolist()


def stored(shape, name, metadata=None, **fields):
    return msgspec.convert({"metadata": {"name": name, **(metadata or {})}, **fields}, shape)


def claim(name, annotations=None, phase="Bound", **spec):
    metadata = {"namespace": "shop", "annotations": annotations or {}}
    return stored(Claim, name, metadata, spec={"volumeName": name, **spec}, status={"phase": phase})


def disks(*names, source=CSI, **spec):
    return {
        "claims": [claim(name, **spec) for name in names],
        "volumes": [stored(PersistentVolume, name, spec=source) for name in names],
    }


def attaching(**limits):
    return [
        stored(CsiNode, name, spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]})
        for name, count in limits.items()
    ]


def using(*names):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]}


def test_each_pods_memory_is_rounded_up_to_a_byte():
    assert placed([node("a", memory="4Gi")], pods(10, cpu="", memory="0.4Gi")) == [9]


@pytest.mark.parametrize(
    ("container", "limits", "fitting"),
    [
        pytest.param("", {"cpu": "2"}, 2, id="becomes the request"),
        pytest.param("1", {"cpu": "2"}, 4, id="yields to a container's request"),
    ],
)
def test_a_templates_limit_on_the_whole_pod(container, limits, fitting):
    assert placed([node("a")], pods(9, cpu=container, resources={"limits": limits})) == [fitting]


def test_a_toleration_with_an_unknown_operator_is_not_taken_for_equal():
    tainted = node("a", taints=[{"key": "level", "value": "5", "effect": "NoSchedule"}])
    assert placed([tainted], [pod(tolerations=[{"key": "level", "operator": "Gt", "value": "5"}])]) == [0]


@pytest.mark.parametrize(("where", "expected"), [("matchFields", [0, 1]), ("matchExpressions", [0, 0])])
def test_a_nodes_name_is_a_field_and_no_label(where, expected):
    term = {where: [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
    picky = pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})
    assert placed([node("a"), node("b")], [picky]) == expected


def test_a_terminating_pods_successor_counts_in_its_spread():
    leaving = pod(on="c", metadata={"deletionTimestamp": format_time(NOW)}, **spread("web"))
    nodes = [node("a", zone="a"), node("b", zone="b"), node("c", zone="b")]
    board = board_of(nodes, [leaving, pod(on="a")])
    board.place(*board.batches([leaving]), np.arange(2))
    assert board.received[: board.size].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("min_domains", "expected"), [(2, [2, 2]), (3, [1, 1])])
def test_a_spread_is_held_to_its_skew_only_below_min_domains(min_domains, expected):
    nodes = [node("a", zone="a"), node("b", zone="b")]
    assert placed(nodes, pods(4, **spread("web", minDomains=min_domains))) == expected


def test_a_node_without_the_key_of_one_spread_is_no_domain_of_the_other():
    rules = [each for key in (ZONE, "rack") for each in spread("web", key)["topologySpreadConstraints"]]
    nodes = [node("a", zone="a", labels={"rack": "x"}), node("b", zone="b")]
    assert placed(nodes, pods(3, topologySpreadConstraints=rules)) == [3, 0]


def test_a_namespace_selector_takes_the_place_of_the_pods_own_namespace():
    term = {"topologyKey": ZONE, "labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "red"}}}
    shy = pod(affinity={"podAntiAffinity": {REQUIRED: [term]}})
    assert placed([node("a", zone="a")], [shy], [pod(on="a")]) == [1]


def test_one_of_the_pods_that_wait_for_a_read_write_once_pod_claim_gets_it():
    rivals = [*pods(2, **using("data")), pod("other", "2", **using("data"))]
    assert placed([node("a"), node("b")], rivals, **disks("data", accessModes=["ReadWriteOncePod"])) == [1, 0]


def test_a_node_attaches_a_shared_volume_once():
    storage = disks("data", "logs") | {"csi_nodes": attaching(a=1, b=1)}
    nodes = [node("a"), node("b")]
    assert placed(nodes, [*pods(3, **using("data")), pod(**using("logs"))], **storage) == [3, 1]
    assert placed(nodes, pods(2, **using("data")), [pod(on="a", **using("data"))], **storage) == [2, 0]
    assert placed(nodes, pods(2, **using("data")), [pod(on="a", **using("logs"))], **storage) == [0, 2]


def test_taking_back_the_last_user_of_a_shared_volume_detaches_it():
    waiting = pods(2, **using("data"))
    board = board_of([node("a")], waiting, **disks("data"), csi_nodes=attaching(a=2))
    [batch], column = board.batches(waiting), board.resources.index(f"attachments of {DRIVER}")
    checkpoints = []
    for _ in waiting:
        checkpoints.append(board.checkpoint())
        board.place(batch, np.arange(1), limit=1)
    for expected in (1000, 2000):
        board.roll_back(checkpoints.pop())
        assert board.free[0, column] == expected


def test_disks_named_the_older_way_count_towards_their_drivers_limit():
    older = {"awsElasticBlockStore": {}}
    storage = disks("one", "two", source=older) | {"csi_nodes": attaching(a=2)}
    resident = pod(on="a", volumes=[{"name": "inline", **older}])
    assert placed([node("a")], [pod(**using("one")), pod(**using("two"))], [resident], **storage) == [1]


@pytest.mark.parametrize(("phase", "expected"), [("Bound", 1), ("Pending", 0), ("Lost", 0)])
def test_a_claim_that_names_a_volume_must_also_have_it(phase, expected):
    assert placed([node("a")], [pod(**using("data"))], **disks("data", phase=phase)) == [expected]


def test_a_claim_whose_volume_is_being_made_holds_its_pod_to_that_node():
    promise = {"volume.kubernetes.io/selected-node": "b"}
    storage = {
        "claims": [claim("data", promise, "Pending", volumeName="", storageClassName="late")],
        "storage_classes": [stored(StorageClass, "late", volumeBindingMode="WaitForFirstConsumer")],
    }
    assert placed([node("a"), node("b")], [pod(**using("data"))], **storage) == [0, 1]


def test_a_volumes_older_zone_label_falls_back_to_the_newer_only_on_a_node_without_it():
    nodes = [node("a", zone="x", labels={OLD_ZONE: "y"}), node("b", zone="x")]
    volume = stored(PersistentVolume, "data", {"labels": {OLD_ZONE: "x"}})
    assert placed(nodes, [pod(**using("data"))], claims=[claim("data")], volumes=[volume]) == [0, 1]


@pytest.mark.parametrize("is_by_team", [False, True], ids=["any namespace", "the team's namespaces"])
def test_an_affinity_across_namespaces_is_not_tried_on_every_workload(is_by_team, monkeypatch):
    def workload(team, on=""):
        app = "web" if is_by_team else team
        term = {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {"app": app}},
            "namespaceSelector": {"matchLabels": {"team": team} if is_by_team else {}},
        }
        metadata = {"namespace": f"{team}-{on or 'new'}"}
        return pod(
            app, "1m", "1Mi", on=on, metadata=metadata, affinity={"podAntiAffinity": {REQUIRED: [term]}}
        )

    teams, tried, matches = [f"t{number}" for number in range(50)], [], Selector.matches
    monkeypatch.setattr(Selector, "matches", lambda *arguments: tried.append(1) or matches(*arguments))
    namespaces = [
        stored(Named, f"{team}-{part}", {"labels": {"team": team}}) for team in teams for part in ("a", "new")
    ]
    residents = [workload(team, on="a") for team in teams]
    assert placed([node("a"), node("b")], [workload("t7")], residents, namespaces=namespaces) == [0, 1]
    assert len(tried) < 5 * len(teams)
