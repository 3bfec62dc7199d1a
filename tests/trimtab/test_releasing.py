"""What `trimtab release` decides, and what the loops make of its annotation."""

import json
import shlex
from dataclasses import replace

import msgspec
import pytest
from click.testing import CliRunner

from tests.harness.clusters import NOW, cluster, group, node, plan, pod
from tests.harness.decisions import FREE, spec
from tests.harness.paper import Paper
from tests.harness.specs import external_metric, query_metric, scaler_spec, source
from tests.harness.story import Story
from trimtab.cli import main
from trimtab.operating.releasing.api_services import Findings, former_spec, way_back
from trimtab.operating.releasing.successors import reference_caution, way_to_hpa
from trimtab.operating.releasing.workloads import is_asleep
from trimtab.registration.apis import LABELS, NAME_LABEL, PREVIOUS_SPEC
from trimtab_core.errors import TrimtabError
from trimtab_core.times import format_time
from trimtab_scaler.replicas.observation import Surge
from trimtab_scaler.resources.pause import PAUSED, PAUSED_REPLICAS, PAUSED_UNTIL, RELEASED, Pause, read_pause
from trimtab_scaler.resources.stored import Stored

LOAD = external_metric("load", average="1")
RELEASE = Pause(released=True)


def stored(spec=None, status=None, annotations=None):
    metadata = {"name": "web", "namespace": "shop", "annotations": annotations or {}}
    status = {"reference": "Deployment/web", **(status or {})}
    return msgspec.convert({"metadata": metadata, "spec": spec or scaler_spec(), "status": status}, Stored)


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        pytest.param({RELEASED: "true"}, RELEASE, id="released"),
        pytest.param({RELEASED: "all", PAUSED_REPLICAS: "9"}, RELEASE, id="it outranks a count"),
        pytest.param({RELEASED: "", PAUSED_UNTIL: "2020-01-01T00:00:00Z"}, RELEASE, id="it has no end"),
        pytest.param({RELEASED: "False", PAUSED: "true"}, Pause(), id="turned off"),
    ],
)
def test_the_annotation(annotations, expected):
    assert read_pause(annotations, NOW) == expected


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_released_autoscaler_accepts_any_count(count):
    story = Story(spec(LOAD, minReplicas=2, maxReplicas=10, behavior=FREE), 5).run(10, 5)
    story.set_to(count).run(30, 8, pause=RELEASE, surge=Surge(6, "n"))
    assert story.changes == []
    assert story.reasons.count("Released") == 2


def test_a_released_group_undoes_its_drain_and_leaves_waiting_pods_to_others():
    nodes = [node("n"), node("stays")]
    pods = [pod("anchor", "2", on="stays"), pod("web", "100m", "128Mi", on="n")]
    paper = Paper([group("a", nodes)], nodes, pods).begin()
    assert paper.marks == {"n": "REMOVING"}
    paper.groups = [replace(each, pause=RELEASE, rival="Cluster Autoscaler runs") for each in paper.groups]
    status = paper.run().groups[0].status
    assert (paper.marks, paper.removals, paper.waves, status.state) == ({}, {}, [], "Released")
    assert {each.reason for each in status.conditions} == {"Described", "Released"}

    waiting = cluster([], [pod("big", "3")])
    paused, released = (plan([replace(group("a"), pause=pause)], waiting) for pause in (Pause(), RELEASE))
    assert (len(paused.unhelped), released.unhelped, released.groups["a"].launch) == (1, [], None)


def writing(before, after):
    change = {"time": format_time(NOW), "fromReplicas": before, "toReplicas": after}
    return {"memory": {"writing": True, "asleep": not after}, "recentChanges": [change]}


ASLEEP = {"memory": {"asleep": True}}


@pytest.mark.parametrize(
    ("status", "annotations", "replicas", "expected"),
    [
        pytest.param(ASLEEP, {RELEASED: "true"}, 0, True, id="asleep"),
        pytest.param(ASLEEP, {PAUSED: "true"}, 0, True, id="paused while asleep"),
        pytest.param(ASLEEP, {}, 2, False, id="woken by a person"),
        pytest.param({}, {}, 0, False, id="a person's 0"),
        pytest.param(ASLEEP, {PAUSED_REPLICAS: "0", RELEASED: "true"}, 0, False, id="paused at 0"),
        pytest.param(ASLEEP | {"reference": "Deployment/old"}, {}, 0, False, id="another workload slept"),
        pytest.param(writing(1, 0), {}, 0, True, id="died after putting it to sleep"),
        pytest.param(writing(0, 1), {}, 0, True, id="died before waking it"),
        pytest.param(writing(2, 3), {}, 0, False, id="died, and then a person set 0"),
    ],
)
def test_what_is_woken(status, annotations, replicas, expected):
    assert is_asleep(stored(status=status, annotations=annotations), replicas, NOW) is expected


def test_no_hpa_is_offered_that_would_lack_a_metric():
    night = source("Schedule", start="0 8 * * *", end="0 9 * * *", minReplicas=5)
    advice = way_to_hpa(
        stored(scaler_spec(LOAD, query_metric("up", average="1") | {"name": "up"}, night)), ""
    )
    assert advice.command is None
    assert "no equivalent of up (Prometheus), schedule (Schedule)" in advice.text


def test_the_hpa_offered_is_said_to_lack_the_forecast():
    advice = way_to_hpa(stored(scaler_spec(LOAD, forecast={})), "")
    assert "but for forecast" in advice.text
    assert "forecast" not in advice.command


def by_reference(resource, percent, reference, **more):
    target = {"type": "Utilization", "averageUtilization": percent, "referenceRequest": reference}
    kind, field = ("ContainerResource", "containerResource") if more else ("Resource", "resource")
    return {"type": kind, field: {"name": resource, "target": target, **more}}


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        pytest.param(by_reference("cpu", 50, "1"), "500m", id="a pod's CPU"),
        pytest.param(by_reference("cpu", 33, "10m"), "4m", id="rounded up, so that it adds no replica"),
        pytest.param(by_reference("memory", 75, "2Gi", container="app"), "1536Mi", id="a container's memory"),
        pytest.param(by_reference("memory", 70, "1Gi"), "751619277", id="whole bytes"),
    ],
)
def test_a_reference_request_becomes_an_average_value(metric, value):
    autoscaler = stored(scaler_spec(LOAD, metric))
    field = "resource" if "resource" in metric else "containerResource"
    made = json.loads(shlex.split(way_to_hpa(autoscaler, "").command)[2])["spec"]["metrics"]
    assert made == [
        LOAD,
        metric | {field: metric[field] | {"target": {"type": "AverageValue", "averageValue": value}}},
    ]
    assert f"AverageValue of {value} for " in reference_caution(autoscaler)


def test_whoever_writes_the_successor_is_warned_of_a_reference_request():
    query = query_metric("up", average="1")
    assert "adds replicas" in way_to_hpa(stored(scaler_spec(query, by_reference("cpu", 50, "1"))), "").text
    assert reference_caution(stored(scaler_spec(query))) == ""


OURS = {"version": "v1", "service": {"namespace": "trimtab", "name": "trimtab"}, "caBundle": "b3Vycw=="}
THEIRS = {"version": "v1", "service": {"namespace": "old", "name": "it's"}, "insecureSkipTLSVerify": True}
OWNER, OTHER_OWNER = {"kind": "ClusterRole", "name": "trimtab"}, {"kind": "Addon", "name": "theirs"}
MARKED = {"labels": LABELS, "ownerReferences": [OWNER]}
UNMARK = {"labels": {NAME_LABEL: None}, "ownerReferences": []}
BY_HELM = {"labels": LABELS, "annotations": {"meta.helm.sh/release-name": "tt"}}
RESTORE = {"metadata": UNMARK, "spec": THEIRS | {"caBundle": None}}


@pytest.mark.parametrize(
    ("metadata", "points_at", "found", "words", "action"),
    [
        pytest.param(
            MARKED, OURS, Findings(THEIRS), "give it back to the Service old/it's", RESTORE, id="taken"
        ),
        pytest.param(MARKED, OURS, Findings(THEIRS, True), "which is gone", RESTORE, id="old server gone"),
        pytest.param({}, THEIRS, Findings(THEIRS), "has been given back", None, id="given back"),
        pytest.param(
            {"labels": {NAME_LABEL: "old"}, "ownerReferences": [OWNER, OTHER_OWNER]},
            THEIRS,
            Findings(THEIRS),
            "take trimtab's marks off",
            {"metadata": {"ownerReferences": [OTHER_OWNER]}},
            id="a sync pointed it back",
        ),
        pytest.param(MARKED, OURS, Findings(), "trimtab added it", "delete", id="added"),
        pytest.param(
            BY_HELM, OURS, Findings(is_trimtab=True), "Helm release tt added", "delete", id="Helm's"
        ),
        pytest.param(
            BY_HELM,
            THEIRS,
            Findings(is_trimtab=False),
            "`helm uninstall tt` deletes it",
            {"metadata": {"labels": {NAME_LABEL: None}}},
            id="Helm's, and applied over",
        ),
        pytest.param({}, THEIRS, Findings(is_trimtab=True), "swap it back", None, id="image swapped"),
    ],
)
def test_the_way_back(metadata, points_at, found, words, action):
    service = {"metadata": {"name": "v1.x", **metadata}, "spec": points_at}
    advice = way_back(service, found, lambda *arguments: shlex.join(arguments))
    typed = advice.command and shlex.split(advice.command)
    assert words in advice.text
    assert (typed and (json.loads(typed[-1]) if typed[0] == "patch" else typed[0])) == action


@pytest.mark.parametrize("is_trimtab", [False, None])
def test_anothers_api_service_is_passed_over(is_trimtab):
    service = {"metadata": {"name": "v1.x", "ownerReferences": [OWNER]}, "spec": THEIRS}
    assert way_back(service, Findings(is_trimtab=is_trimtab), print) is None


@pytest.mark.parametrize(
    "saved", ["", "null", "[]", "{}", '{"version": "v2"}', '{"version":"v1","service":1}']
)
def test_a_former_spec_that_cannot_be_read(saved):
    with pytest.raises(TrimtabError, match="is not its spec in JSON"):
        former_spec({"metadata": {"annotations": {PREVIOUS_SPEC: saved}}, "spec": OURS})


@pytest.mark.parametrize("arguments", ["", "web --all", "nodegroups", "node/a", "--all -A -n shop"])
def test_wrong_flags(arguments):
    assert CliRunner().invoke(main, ["release", *arguments.split()]).exit_code == 2
