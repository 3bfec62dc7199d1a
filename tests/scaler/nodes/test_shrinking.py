"""Which nodes go, and which stay and why."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.clusters import (
    HOSTNAME,
    NOW,
    ZONE,
    anti_affinity,
    autoscaler,
    budget,
    cluster,
    controller,
    group,
    in_cloud,
    node,
    owned_by,
    plan,
    pod,
    pods,
    spread,
    verdicts,
)
from tests.harness.paper import Paper
from trimtab_core.kube.objects import key_of
from trimtab_core.kube.protection import DO_NOT_DISRUPT
from trimtab_core.times import format_time
from trimtab_scaler.nodes.markers import Mark
from trimtab_scaler.nodes.objects import CA

GPU, GIB = "nvidia.com/gpu", 2**30 * 1000
ANCHOR = pod("anchor", "2", on="stays")
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
RECENT = format_time(NOW - 60)


def annotated(key, value, **more):
    return {"annotations": {key: value}, **more}


def here(*arguments, **options):
    return pod(*arguments, on="n", **options)


def verdict_on(residents, subject=None, policy=None, **others):
    nodes = [subject or node("n"), node("stays")]
    return verdicts(
        plan([group("a", nodes)], cluster(nodes, [ANCHOR, *residents], **others), **(policy or {}))
    )["n"]


PODS = {
    "empty": ([], "Unneeded", "it is empty"),
    "only a DaemonSet, however large": ([here(cpu="3", kind="DaemonSet")], "Unneeded", "it is empty"),
    "a finished pod": ([here(kind=None, status={"phase": "Succeeded"})], "Unneeded", "it is empty"),
    "a static pod": (
        [here(kind=None, metadata=annotated("kubernetes.io/config.mirror", "x"))],
        "Unneeded",
        "it is empty",
    ),
    "just under half": ([here(cpu="1999m")], "Unneeded", "its pods fit elsewhere"),
    "half of the CPU": ([here(cpu="2")], "Busy", "50%"),
    "half of the memory": ([here(memory="8Gi")], "Busy", "50%"),
    "no controller": ([here(kind=None)], "Blocked", "has no controller"),
    "no controller, but safe": (
        [here(kind=None, metadata=annotated(f"{CA}safe-to-evict", "true"))],
        "Unneeded",
        "",
    ),
    "a custom controller": (
        [here(metadata={"ownerReferences": owned_by("StatefulSet", "x", "apps.kruise.io/v1")})],
        "Blocked",
        "custom controller",
    ),
    "not safe": ([here(metadata=annotated(f"{CA}safe-to-evict", "false"))], "Blocked", "safe-to-evict"),
    "on completion": (
        [here(metadata=annotated(f"{CA}safe-to-evict", "on-completion"))],
        "Blocked",
        "on-completion",
    ),
    "do not disrupt": ([here(metadata=annotated(DO_NOT_DISRUPT, "true"))], "Blocked", DO_NOT_DISRUPT),
    "do not disrupt for an hour": (
        [here(metadata=annotated(DO_NOT_DISRUPT, "1h"), status={"startTime": RECENT})],
        "Blocked",
        "",
    ),
    "do not disrupt, run out": (
        [here(metadata=annotated(DO_NOT_DISRUPT, "30s"), status={"startTime": RECENT})],
        "Unneeded",
        "",
    ),
    "local storage": ([here(**SCRATCH)], "Blocked", "local volume scratch"),
    "a host path": ([here(volumes=[{"name": "logs", "hostPath": {}}])], "Blocked", "local volume logs"),
    "local storage in memory": (
        [here(volumes=[{"name": "s", "emptyDir": {"medium": "Memory"}}])],
        "Unneeded",
        "",
    ),
    "local storage that is safe": (
        [here(**SCRATCH, metadata=annotated(f"{CA}safe-to-evict-local-volumes", "a, scratch"))],
        "Unneeded",
        "",
    ),
    "a young system pod": (
        [here(metadata={"namespace": "kube-system", "creationTimestamp": RECENT})],
        "Blocked",
        "system pod",
    ),
    "an old system pod": ([here(metadata={"namespace": "kube-system"})], "Unneeded", ""),
    "a pod that would come back": ([here(tolerations=[{"operator": "Exists"}])], "Blocked", "come back"),
    "a nominated pod": ([pod(status={"nominatedNodeName": "n"})], "Blocked", "promised"),
    "anti-affinity": ([here(**anti_affinity("anchor"))], "NoRoomElsewhere", "anti-affinity"),
    "a resource claim": ([here(resourceClaims=[{}])], "NoRoomElsewhere", "cannot simulate"),
    "an expendable pod needs no room": ([here(cpu="4", priority=-11)], "Unneeded", ""),
    "a waiting pod needs it": ([pod(cpu="3")], "Needed", ""),
    "no memory request": ([here(memory=None)], "MemoryUnknown", "Prometheus"),
}


@pytest.mark.parametrize(("residents", "reason", "words"), PODS.values(), ids=PODS)
def test_what_its_pods_say_of_a_node(residents, reason, words):
    verdict = verdict_on(residents)
    assert (verdict.reason, words in verdict.message) == (reason, True)


NODES = {
    "cordoned": (node("n", unschedulable=True), [], "Protected"),
    "CA's annotation": (node("n", metadata=annotated(f"{CA}scale-down-disabled", "true")), [], "Protected"),
    "Karpenter's": (node("n", metadata=annotated(DO_NOT_DISRUPT, "true")), [], "Protected"),
    "not ready, with pods": (node("n", ready=False), [here()], "NotReady"),
    "not ready, and its pods are overdue": (
        node("n", ready=False),
        [here(metadata={"deletionTimestamp": RECENT})],
        "Unneeded",
    ),
    "a GPU in use": (node("n", extra={GPU: "2"}), [here(requests={GPU: "1"})], "Busy"),
    "idle GPUs outweigh busy cores": (node("n", extra={GPU: "2"}), [here(cpu="2")], "Unneeded"),
}


@pytest.mark.parametrize(("subject", "residents", "reason"), NODES.values(), ids=NODES)
def test_what_a_node_says_of_itself(subject, residents, reason):
    assert verdict_on(residents, subject).reason == reason


BUDGETS = {
    "one to spare": ({"budgets": [budget("web", 1)]}, "Unneeded"),
    "none to spare, ever": ({"budgets": [budget("web", 0)]}, "Blocked"),
    "none to spare just now": ({"budgets": [budget("web", 0, maxUnavailable="10%")]}, "Unneeded"),
    "a percentage that rounds up to all": ({"budgets": [budget("web", 0, minAvailable="90%")]}, "Blocked"),
    "two budgets": ({"budgets": [budget("web", 1), budget("web", 1, name="other")]}, "Blocked"),
    "a surge makes room in it": (
        {"budgets": [budget("web", 0, 1)], "autoscalers": [autoscaler("web", 1)]},
        "Unneeded",
    ),
    "not in one that allows nothing": (
        {"budgets": [budget("web", 0, 1, maxUnavailable=0)], "autoscalers": [autoscaler("web", 1)]},
        "Blocked",
    ),
    "a lone replica that cannot surge": ({"autoscalers": [autoscaler("web", 1, maxReplicas=1)]}, "Blocked"),
    "one under a ceiling": ({"autoscalers": [autoscaler("web", 1, ceiling=1)]}, "Blocked"),
    "a lone replica that need not": (
        {"autoscalers": [autoscaler("web", 1, maxReplicas=1, surgeOnDrain=False)]},
        "Unneeded",
    ),
}


@pytest.mark.parametrize(("others", "reason"), BUDGETS.values(), ids=BUDGETS)
def test_budgets_and_surges(others, reason):
    assert verdict_on([here()], **others).reason == reason


def test_a_surge_needs_room_for_its_extra_replica():
    assert verdict_on([here(cpu="1500m")], autoscalers=[autoscaler("web", 1)]).reason == "NoRoomElsewhere"


def test_a_successor_that_will_ask_for_more_must_fit():
    template = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]}}
    assert (
        verdict_on([here()], controllers=[controller("ReplicaSet", "web", template)]).reason
        == "NoRoomElsewhere"
    )


def test_a_pod_whose_controller_is_gone_blocks():
    nodes = [node("n"), node("stays")]
    last = plan([group("a", nodes)], replace(cluster(nodes, [ANCHOR, here()]), controllers=[]))
    assert "has lost its ReplicaSet" in verdicts(last)["n"].message


@pytest.mark.parametrize(
    ("mover", "anchor", "neighbour", "reason"),
    [
        pytest.param(4, 1, 1, "Unneeded", id="there is room"),
        pytest.param(15, 1, 1, "NoRoomElsewhere", id="it uses more than is left"),
        pytest.param(4, 12, 1, "NoRoomElsewhere", id="the others use more than they request"),
        pytest.param(4, 1, None, "NoRoomElsewhere", id="a neighbour is not measured"),
        pytest.param(None, 1, 1, "MemoryUnknown", id="it is not measured"),
    ],
)
def test_a_pod_with_no_request_moves_only_into_measured_room(mover, anchor, neighbour, reason):
    light, beside = here(cpu=None, memory=None), pod("beside", None, None, on="stays")
    used = {
        key_of(each): gib * GIB
        for each, gib in ((light, mover), (ANCHOR, anchor), (beside, neighbour))
        if gib
    }
    assert verdict_on([light, beside], memory_used=used).reason == reason


def test_the_memory_check_can_be_turned_off():
    assert verdict_on([here(memory=None)], policy={"little_memory": 0}).reason == "Unneeded"


def test_two_nodes_never_claim_the_same_room():
    nodes = [node("m"), node("n"), node("stays")]
    residents = [
        ANCHOR,
        pod(cpu="1500m", on="m", **anti_affinity("web")),
        here(cpu="1500m", **anti_affinity("web")),
    ]
    found = verdicts(plan([group("a", nodes)], cluster(nodes, residents)))
    assert (found["m"].reason, found["n"].reason) == ("Unneeded", "NoRoomElsewhere")


def test_the_last_node_of_a_zone_does_not_stay_as_an_empty_domain():
    nodes = [node("n", zone="a"), node("stays", zone="b")]
    residents = [here(**spread("web", ZONE)), *pods(2, on="stays", **spread("web", ZONE))]
    assert verdicts(plan([group("a", nodes)], cluster(nodes, residents)))["n"].reason == "Unneeded"


def test_a_node_goes_only_when_it_has_been_unneeded_throughout():
    nodes = [node("n")]
    paper = Paper([group("a", nodes)], nodes).step().step(599)
    assert paper.marks == {"n": "UNNEEDED"}
    paper.pods = [here(cpu="3")]
    assert paper.step(1).marks == {}
    paper.pods = []
    assert paper.step().step(599).removals == {}
    assert paper.run().deleted == ["n"]


@pytest.mark.parametrize(
    ("spec", "options", "seconds"),
    [
        pytest.param({}, {"scaledownunneededtime": "1m"}, 60, id="CA's tag"),
        pytest.param(
            {"scaleDown": {"unneededSeconds": 30}}, {"scaledownunneededtime": "1m"}, 30, id="the spec"
        ),
        pytest.param({}, {"scaledownunneededtime": "soon"}, 600, id="a bad tag"),
    ],
)
def test_a_group_may_have_its_own_unneeded_time(spec, options, seconds):
    nodes = [node("n")]
    paper = Paper([in_cloud(group("a", nodes, **spec), options=options)], nodes).step()
    assert (list(paper.step(seconds - 1).removals), list(paper.step(1).removals)) == ([], ["n"])


def test_only_working_nodes_count_toward_the_minimum():
    nodes = [node("broken", ready=False), node("m"), node("n")]
    paper = Paper([group("a", nodes, minSize=1)], nodes).begin().run()
    assert paper.deleted == ["m"]
    assert paper.step(600).run().deleted == ["m", "broken"]


def test_nothing_goes_while_much_of_the_cluster_is_not_ready():
    nodes = [node("n"), *(node(f"dark-{number}", ready=False) for number in range(4))]
    paper = Paper([group("a", nodes)], nodes).begin().step(1200).run()
    assert (paper.deleted, paper.groups[0].status.state) == ([], "ClusterUnhealthy")


def test_an_observing_group_reports_and_touches_nothing():
    nodes = [node("n")]
    paper = Paper([group("a", nodes, mode="Observe")], nodes).begin().run()
    status = paper.groups[0].status
    assert (paper.marks, paper.deleted, status.desired_size, status.summary) == ({}, [], 0, "would remove n")


def test_a_node_outside_every_group_is_only_ever_unmarked():
    paper = Paper([], [node("n")])
    paper.mark(paper.nodes["n"], Mark.REMOVING)
    assert (paper.begin().marks, list(paper.nodes)) == ({}, ["n"])


@settings(max_examples=60)
@given(st.lists(st.lists(st.integers(1, 13), max_size=3), min_size=1, max_size=8), st.integers(0, 3))
def test_the_nodes_that_stay_keep_the_minimum_and_could_hold_every_pod(loads, min_size):
    nodes = [node(f"n{number}") for number in range(len(loads))]
    residents = [pod(cpu=f"{size}00m", on=f"n{n}") for n, sizes in enumerate(loads) for size in sizes]
    found = verdicts(plan([group("a", nodes, minSize=min_size)], cluster(nodes, residents)))
    staying = [name for name, verdict in found.items() if verdict.reason != "Unneeded"]
    assert len(staying) >= min(min_size, len(nodes))
    assert 40 * len(staying) >= sum(map(sum, loads))
    assert all(f"n{n}" in staying for n, sizes in enumerate(loads) if sum(sizes) >= 20)


def test_a_machine_that_two_nodes_claim_is_never_deleted():
    live, ghost = node("live", providerID="cloud://m"), node("ghost", ready=False, providerID="cloud://m")
    paper = Paper([group("a", [live])], [live, ghost]).begin().step(1200).run()
    assert (paper.deleted, paper.verdict("live").reason) == ([], "Protected")


def test_a_pod_too_young_to_be_measured_is_taken_to_be_like_its_kind():
    light = here(memory=None)
    twin = pod(memory=None, on="stays", metadata={"creationTimestamp": RECENT})
    assert verdict_on([light, twin], memory_used={key_of(light): GIB}).reason == "Unneeded"


@pytest.mark.parametrize(
    ("count", "price", "minutes"),
    [
        pytest.param(0, 1, 10, id="empty"),
        pytest.param(1, 100, 10, id="one pod on a dear node"),
        pytest.param(2, 1, 20, id="a few pods"),
        pytest.param(15, 1, 110, id="many"),
        pytest.param(15, 0.1, 180, id="many on a cheap node"),
    ],
)
def test_a_drain_waits_until_the_node_has_cost_what_its_evictions_would(count, price, minutes):
    mine, other = node("n"), node("stays")
    residents = [
        *pods(count, cpu="100m", memory="64Mi", on="n"),
        *pods(17, cpu="125m", memory="64Mi", on="stays"),
    ]
    groups = [group("a", [mine], pricePerHour=price), group("b", [other], pricePerHour=1)]
    assert (
        verdicts(plan(groups, cluster([mine, other], residents)))["n"].due_at.timestamp()
        == NOW + 60 * minutes
    )


def test_nodes_that_cannot_go_do_not_keep_the_rest_of_a_crowd_from_being_tried(monkeypatch):
    monkeypatch.setattr("trimtab_scaler.nodes.shrinking.selection._MOST_WORK", 2)
    nodes = [node(name) for name in ("a", "b", "c", "d", "n", "stays")]
    bound = [pod("fixed", "100m", on=name, nodeSelector={HOSTNAME: name}) for name in "abcd"]
    paper = Paper([group("g", nodes)], nodes, [ANCHOR, here(), *bound]).step()
    assert (paper.verdict("n").reason, paper.marks) == ("NotExamined", {})
    assert (paper.step().step().verdict("n").unneeded_since.timestamp(), paper.marks) == (
        NOW + 5,
        {"n": "UNNEEDED"},
    )
