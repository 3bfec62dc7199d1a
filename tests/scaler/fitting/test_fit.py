import random
from dataclasses import replace

import msgspec
import pytest

from tests.harness.fitting import (
    MI,
    container,
    limit_range,
    live,
    node,
    quota,
    random_limits,
    random_pod,
    random_quota,
    random_wish,
    sidecar,
    spec,
    wish,
)
from trimtab_core.kube.pods import effective_requests
from trimtab_scaler.fitting.draft import Draft
from trimtab_scaler.fitting.fit import Running, fit
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, SizedNode, SizedSpec
from trimtab_scaler.fitting.room import Room, room_for

GUARANTEED = container(cpu="1/1", memory="1Gi/1Gi")
BURSTABLE = container(cpu="500m/1", memory="512Mi/1Gi")
UNLIMITED = container(cpu="500m", memory="512Mi")
RESTARTING = GUARANTEED | {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
IDLE = Running({"app": 10 * MI, "b": 10 * MI})
SEEDS = 250


def room(pod, *objects, **options):
    kinds = (LimitRange, ResourceQuota, SizedNode)
    return room_for(pod, *([each for each in objects if isinstance(each, kind)] for kind in kinds), **options)


def sizes(fitted):
    """Each container that changes, as `cpu memory` with each as `request/limit`."""

    def words(size):
        sides = size.as_resources().values()
        return " ".join("/".join(side[name] for side in sides if name in side) for name in ("cpu", "memory"))

    return {name: words(size).strip() for name, size in fitted.changes.items()}


def assert_fit(fitted, expected, note):
    assert sizes(fitted) == ({"app": expected} if isinstance(expected, str) else expected)
    notes = "; ".join(map(str, fitted.notes))
    assert note in notes if note else not notes


def after_a_kill(memory, qos=None):
    return replace(wish(qos, killed_at="128Mi", app=f",{memory}"), unmeasured={"app"})


NEW_PODS = {
    "guaranteed limits follow": (spec(GUARANTEED), wish(app="200m,2Gi"), [], "200m/200m 2Gi/2Gi", ""),
    "burstable limits stay": (spec(BURSTABLE), wish(app="100m,100Mi"), [], "100m/1 100Mi/1Gi", ""),
    "a limit rises to the request": (spec(BURSTABLE), wish(app=",2Gi"), [], "500m/1 2Gi/2Gi", ""),
    "but not into another class": (spec(BURSTABLE), wish(app="2,2Gi"), [], "2/2 2Gi/2049Mi", ""),
    "no limit is added": (spec(UNLIMITED), wish(app="2,2Gi"), [], "2 2Gi", ""),
    "another spelling is no change": (spec(container(cpu="0.5")), wish(app="500m"), [], {}, ""),
    "limits stand for requests": (
        spec(container(cpu="/1", memory="/1Gi")),
        wish(app="2"),
        [],
        "2/2 1Gi/1Gi",
        "",
    ),
    "a limit of zero": (spec(container(cpu="0/0", memory="1Gi")), wish(app="1"), [], {}, "its limit is 0"),
    "sidecars are sized, and init containers are not": (
        spec(UNLIMITED, init=[sidecar(cpu="1"), container("setup", "1")]),
        wish(proxy="50m", setup="50m"),
        [],
        {"proxy": "50m"},
        "",
    ),
    "an init container makes it burstable": (
        spec(GUARANTEED, init=[container("setup")]),
        wish(app="200m"),
        [],
        "200m/1 1Gi/1Gi",
        "",
    ),
    "pod-level resources": (
        spec(UNLIMITED, resources={"limits": {"cpu": "2"}}),
        wish(app="1"),
        [],
        {},
        "pod-level",
    ),
    "best effort stays": (spec(container()), wish(app="1,1Gi"), [], {}, "BestEffort"),
    "best effort may leave": (spec(container()), wish(app="1,1Gi", may_leave=True), [], "1 1Gi", ""),
    "but not into a full quota": (
        spec(container()),
        wish(app="1", may_leave=True),
        [quota("pods", "2", "2", scopes=["NotBestEffort"])],
        {},
        "no room for another pod",
    ),
    "nor into one that needs limits": (
        spec(container()),
        wish(app="1", may_leave=True),
        [quota("limits.cpu", "9", scopes=["NotBestEffort"])],
        {},
        "needs limits.cpu",
    ),
    "to guaranteed": (spec(BURSTABLE), wish("Guaranteed", app="200m,200Mi"), [], "200m/200m 200Mi/200Mi", ""),
    "to guaranteed, but for an init container": (
        spec(BURSTABLE, init=[container("setup")]),
        wish("Guaranteed", app="200m,200Mi"),
        [],
        "200m/1 200Mi/1Gi",
        "the cpu of setup",
    ),
    "to guaranteed, but for a cap": (
        spec(BURSTABLE),
        wish("Guaranteed", app="200m,900Mi"),
        [quota("memory", "600Mi")],
        "200m/1 600Mi/1Gi",
        "cannot become Guaranteed",
    ),
    "to burstable": (spec(GUARANTEED), wish("Burstable", app="200m,200Mi"), [], "200m/1 200Mi/1Gi", ""),
    "container minimum": (
        spec(UNLIMITED),
        wish(app="10m"),
        [limit_range(min={"cpu": "50m"})],
        "50m 512Mi",
        "at least 50m",
    ),
    "container maximum": (
        spec(GUARANTEED),
        wish(app="3"),
        [limit_range(max={"cpu": "2"})],
        "2/2 1Gi/1Gi",
        "at most 2 of cpu",
    ),
    "ratio": (
        spec(BURSTABLE),
        wish(app="10m"),
        [limit_range(maxLimitRequestRatio={"cpu": "3"})],
        "334m/1 512Mi/1Gi",
        "3 times",
    ),
    "defaults decide the class": (
        spec(container()),
        wish(app="200m"),
        [limit_range(default={"cpu": "1", "memory": "1Gi"}, defaultRequest={"cpu": "1", "memory": "1Gi"})],
        "200m/200m 1Gi/1Gi",
        "",
    ),
    "pod minimum": (
        spec(UNLIMITED, container("b", "100m")),
        wish(app="10m"),
        [limit_range("Pod", min={"cpu": "300m"})],
        "200m 512Mi",
        "for a pod",
    ),
    "pod maximum counts sidecars": (
        spec(BURSTABLE, init=[sidecar(cpu="/500m")]),
        wish(app="3"),
        [limit_range("Pod", max={"cpu": "2"})],
        "1500m/1500m 512Mi/1Gi",
        "for a pod",
    ),
    "a new pod is charged its whole": (
        spec(UNLIMITED),
        wish(app="3"),
        [quota("requests.cpu", "4", "3")],
        "1 512Mi",
        "1 of requests.cpu left",
    ),
    "with its overhead": (
        spec(UNLIMITED, overhead={"cpu": "250m"}),
        wish(app="3"),
        [quota("cpu", "1")],
        "750m 512Mi",
        "left",
    ),
    "a quota on limits": (
        spec(BURSTABLE),
        wish(app="3"),
        [quota("limits.cpu", "2")],
        "2/2 512Mi/1Gi",
        "limits.cpu",
    ),
    "a full quota shrinks nothing": (
        spec(UNLIMITED),
        wish(app="1"),
        [quota("cpu", "4", "5")],
        {},
        "cpu is left alone",
    ),
    "nor below the need": (spec(UNLIMITED), wish(app="400m"), [quota("cpu", "4", "5")], "400m 512Mi", ""),
    "what one gives up, another gets": (
        spec(UNLIMITED, container("b", "700m")),
        wish(app="1", b="100m"),
        [quota("cpu", "1")],
        {"app": "900m 512Mi", "b": "100m"},
        "held at 900m",
    ),
    "the largest node": (spec(UNLIMITED), wish(app="9"), [node("2"), node("4")], "4 512Mi", "largest node"),
    "one node must have both": (
        spec(UNLIMITED),
        wish(app="8,32Gi"),
        [node("8", "8Gi"), node("2", "32Gi", name="roomy")],
        "2 32Gi",
        "both cpu and memory",
    ),
    "an init container's turn is not the peak": (
        spec(UNLIMITED, init=[container("setup", "3")]),
        wish(app="4"),
        [node("4")],
        "4 512Mi",
        "",
    ),
    "a limit leaves an OOM kill behind": (
        spec(BURSTABLE),
        wish(app=",1200Mi", killed_at="1Gi"),
        [],
        "500m/1 1200Mi/1200Mi",
        "",
    ),
    "a cap above the kill": (
        spec(BURSTABLE),
        wish(app=",2Gi", killed_at="1Gi"),
        [quota("memory", "1100Mi")],
        "500m/1 1100Mi/1100Mi",
        "held at 1100Mi",
    ),
    "a cap at the kill": (
        spec(BURSTABLE),
        wish(app="100m,2Gi", killed_at="1Gi"),
        [quota("memory", "1Gi")],
        "100m/1 512Mi/1Gi",
        "OOM-killed at 1Gi, and ResourceQuota q",
    ),
    "a target at the kill": (
        spec(GUARANTEED),
        wish(app=",512Mi", killed_at="512Mi"),
        [],
        {},
        "OOM-killed at 512Mi",
    ),
    "a request's size is no limit": (
        spec(GUARANTEED),
        replace(wish(app="200m,200Mi"), suits_limits=False),
        [],
        {},
        "too little headroom",
    ),
    "a kill alone lowers no request": (spec(GUARANTEED), after_a_kill("228Mi"), [], {}, "kill alone"),
    "nor a limit": (
        spec(container(cpu="1/1", memory="64Mi/1Gi")),
        after_a_kill("228Mi", "Guaranteed"),
        [],
        {},
        "kill alone",
    ),
    "but raises both": (spec(GUARANTEED), after_a_kill("2Gi"), [], "1/1 2Gi/2Gi", ""),
    "an absurd target": (spec(UNLIMITED), wish(app="9e15"), [node("4")], "4 512Mi", "largest node"),
}


@pytest.mark.parametrize(("pod", "wished", "objects", "expected", "note"), NEW_PODS.values(), ids=NEW_PODS)
def test_a_new_pod(pod, wished, objects, expected, note):
    assert_fit(fit(pod, wished, room(pod, *objects)), expected, note)


def test_a_replacement_may_move_and_has_the_old_pods_share_of_a_quota():
    pod, objects = spec(UNLIMITED, nodeName="n"), [node("1"), node("8", name="big"), quota("cpu", "4", "1")]
    assert sizes(fit(pod, wish(app="6"), room(pod, *objects))) == {"app": "1 512Mi"}
    assert sizes(fit(pod, wish(app="6"), room(pod, *objects, replacing=True))) == {"app": "3500m 512Mi"}


def on_node(*containers, **fields):
    return spec(*containers, nodeName="n", **fields)


def having(pod, cpu, **status):
    stated = {"name": "app", "state": {"running": {}}, "resources": cpu and {"requests": {"cpu": cpu}}}
    return IDLE._replace(pod=live(pod, containerStatuses=[stated], **status))


PLAIN = on_node(UNLIMITED)
INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]
MIRROR = {"annotations": {"kubernetes.io/config.mirror": "x"}}
OLD_NODE = node("8", version="v1.33.4-eks-1")
RESIZES = {
    "charged its difference": (
        PLAIN,
        wish(app="3"),
        [quota("cpu", "4", "3")],
        IDLE,
        "1500m 512Mi",
        "left",
        "",
    ),
    "a shrink frees no quota until it is in force": (
        on_node(UNLIMITED, container("b", "1")),
        wish(app="1", b="100m"),
        [quota("cpu", "4", "4")],
        IDLE,
        {"b": "100m"},
        "left alone",
        "",
    ),
    "what is in force is paid for": (
        PLAIN,
        wish(app="3"),
        [quota("cpu", "4", "4")],
        having(PLAIN, "2"),
        "2 512Mi",
        "left",
        "",
    ),
    "what is infeasible is not": (
        PLAIN,
        wish(app="3"),
        [quota("cpu", "4", "3")],
        having(PLAIN, "100m", conditions=INFEASIBLE),
        "1100m 512Mi",
        "left",
        "",
    ),
    "its own node": (PLAIN, wish(app="3"), [node("2")], IDLE, "2 512Mi", "its node has 2", ""),
    "a larger node elsewhere": (
        PLAIN,
        wish(app="3"),
        [node("2"), node("8", name="big")],
        IDLE,
        "2 512Mi",
        "its node",
        "its node has 2",
    ),
    "below present use": (
        PLAIN,
        wish(app="1,200Mi"),
        [],
        Running({"app": 300 * MI}),
        "1 512Mi",
        "it uses 300Mi now",
        "",
    ),
    "a limit just above present use": (
        on_node(GUARANTEED),
        wish(app=",310Mi"),
        [],
        Running({"app": 300 * MI}),
        {},
        "too near",
        "",
    ),
    "a cap below present use": (
        PLAIN,
        wish(app=",1Gi"),
        [node("8", "600Mi")],
        Running({"app": 700 * MI}),
        {},
        "700Mi now, and its node",
        "",
    ),
    "unknown use stops a shrink": (PLAIN, wish(app=",200Mi"), [], Running({}), {}, "not known", ""),
    "but no growth": (PLAIN, wish(app=",1Gi"), [], Running({}), "500m 1Gi", "", ""),
    "1.33 keeps a memory limit": (
        on_node(GUARANTEED),
        wish(app="2,512Mi"),
        [OLD_NODE],
        IDLE,
        "2/2 1Gi/1Gi",
        "1.33",
        "1.33",
    ),
    "unless the container restarts": (
        on_node(RESTARTING),
        wish(app=",512Mi"),
        [OLD_NODE],
        IDLE,
        "1/1 512Mi/512Mi",
        "",
        "",
    ),
    "1.33 lowers a request": (
        on_node(BURSTABLE),
        wish(app=",256Mi"),
        [OLD_NODE],
        IDLE,
        "500m/1 256Mi/1Gi",
        "",
        "",
    ),
    "1.34 lowers a limit": (
        on_node(GUARANTEED),
        wish(app=",512Mi"),
        [],
        IDLE._replace(version="v1.34.0"),
        "1/1 512Mi/512Mi",
        "",
        "",
    ),
    "1.32": (PLAIN, wish(app="1"), [], IDLE._replace(version="v1.32.9"), {}, "needs Kubernetes 1.33", "1.33"),
    "windows": (
        on_node(UNLIMITED, os={"name": "windows"}),
        wish(app="1"),
        [],
        IDLE,
        {},
        "Windows",
        "Windows",
    ),
    "a windows node": (
        PLAIN,
        wish(app="1"),
        [node("8", labels={"kubernetes.io/os": "windows"})],
        IDLE,
        {},
        "Windows",
        "Windows",
    ),
    "static": (PLAIN, wish(app="1"), [], IDLE._replace(pod=live(PLAIN, MIRROR)), {}, "static", "static"),
    "a kubelet that cannot": (
        PLAIN,
        wish(app="1"),
        [],
        having(PLAIN, None),
        {},
        "does not support",
        "does not support",
    ),
    "no new pod for a size that is right": (
        PLAIN,
        wish(app="500m"),
        [],
        having(PLAIN, None),
        {},
        "does not support",
        "",
    ),
    "best effort": (
        on_node(container()),
        wish(app="1", may_leave=True),
        [],
        IDLE,
        {},
        "BestEffort",
        "BestEffort",
    ),
    "another class": (
        on_node(BURSTABLE),
        wish("Guaranteed", app="200m,200Mi"),
        [],
        IDLE,
        "200m/1 200Mi/1Gi",
        "",
        "class",
    ),
    "newer defaults": (
        PLAIN,
        wish(app="1"),
        [limit_range(default={"memory": "1Gi"})],
        IDLE,
        {},
        "defaults",
        "defaults",
    ),
    "a newer maximum": (
        on_node(BURSTABLE),
        wish(app="100m"),
        [limit_range(max={"memory": "600Mi"})],
        IDLE,
        {},
        "would be refused",
        "",
    ),
    "a newer quota": (PLAIN, wish(app="100m"), [quota("limits.cpu", "9")], IDLE, {}, "needs limits.cpu", ""),
}


@pytest.mark.parametrize(
    ("pod", "wished", "objects", "running", "expected", "note", "new_pod"), RESIZES.values(), ids=RESIZES
)
def test_a_resize(pod, wished, objects, running, expected, note, new_pod):
    fitted = fit(pod, wished, room(pod, *objects), running=running)
    assert_fit(fitted, expected, note)
    assert new_pod in fitted.needs_new_pod if new_pod else not fitted.needs_new_pod


@pytest.mark.parametrize(
    ("target", "running", "restarts"), [("2", IDLE, ()), (",2Gi", IDLE, ("app",)), (",2Gi", None, ())]
)
def test_a_container_restarts_only_for_the_resource_that_its_policy_names(target, running, restarts):
    assert fit(spec(RESTARTING), wish(app=target), Room(), running=running).restarts == restarts


def seeded_case(seed):
    draw = random.Random(seed)
    pod = msgspec.convert(random_pod(draw), SizedSpec)
    objects = [limit_range(**item) for item in random_limits(draw)]
    objects += [node(f"{draw.randint(1, 4)}", f"{draw.randint(1, 4)}Gi") for _ in range(draw.randint(0, 3))]
    objects += [quota(key, hard) for key, hard in random_quota(draw)["hard"].items()]
    pod, running = Draft(pod).with_defaults(()).spec, None
    if draw.random() < 0.5:
        containers = pod.running_containers
        statuses = [
            {"name": each.name, "resources": msgspec.to_builtins(each.resources)} for each in containers
        ]
        use = {each.name: draw.choice([10, 150, 400]) * MI for each in containers if draw.random() < 0.9}
        running = Running(use, live(pod, containerStatuses=statuses))
    return pod, random_wish(draw), room(pod, *objects), running


def test_what_holds_for_any_pod():
    changed = 0
    for seed in range(SEEDS):
        pod, wished, space, running = seeded_case(seed)
        fitted = fit(pod, wished, space, running=running)
        changed += bool(fitted.changes)
        assert not fit(
            fitted.spec, wished, after_charging(space, pod, fitted, running), running=running
        ).changes, seed
        allowed = {fitted.qos_before}
        if (
            not running
            and fitted.qos_before == "BestEffort"
            and (wished.may_leave_best_effort or wished.qos_class)
        ):
            allowed.add("Burstable")
        assert fitted.qos_after in allowed | {None if running else wished.qos_class}, seed
        assert "setup" not in fitted.changes, seed
        before, after = Draft(pod), Draft(fitted.spec)
        for each in pod.running_containers:
            for resource in ("cpu", "memory"):
                old, new = (draft.amount(each.name, "requests", resource) for draft in (before, after))
                old_limit, limit = (draft.amount(each.name, "limits", resource) for draft in (before, after))
                target = wished.targets[each.name].get(resource)
                assert new >= min(old, target or old), seed
                assert not limit or limit >= new, seed
                assert fitted.qos_after == "Guaranteed" or (
                    limit >= old_limit and bool(limit) == bool(old_limit)
                ), seed
                assert target or (new, limit) == (old, old_limit), seed
                notes = [
                    n for n in fitted.notes if (n.container, n.resource) in ((each.name, resource), ("", ""))
                ]
                assert target in (None, new) or notes, seed
                if resource == "memory" and new != old:
                    assert new > wished.oom_killed_at.get(each.name, 0), seed
                    assert not running or new > running.memory_use.get(each.name, old), seed
        for index, resource in enumerate(("cpu", "memory")):
            old, new = (effective_requests(each)[resource] for each in (pod, fitted.spec))
            assert new <= max(old, max((each[index] for each in space.capacities), default=new)), seed
    assert changed > SEEDS / 2


def after_charging(space, pod, fitted, running):
    """The room once its quotas have been charged for a resize."""
    if not running:
        return space
    before, after = Draft(pod), Draft(fitted.spec).holding(running.pod.in_force)

    def charged(key, hard):
        side, _, resource = key.rpartition(".")
        more = [draft.amount(None, side or "requests", resource) for draft in (after, before)]
        return quota(key, hard, f"{more[0] - more[1]}m")

    return space._replace(quotas=tuple(charged(*each.status.hard.copy().popitem()) for each in space.quotas))
