"""A Sizer's pass, from what it sees to its steps and its status."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.protection import DO_NOT_DISRUPT, SAFE_TO_EVICT
from trimtab_core.quantities import parse_milli
from trimtab_core.times import format_time, to_datetime
from trimtab_scaler.fitting.fit import fit
from trimtab_scaler.fitting.objects import SizedNode, SizedPod
from trimtab_scaler.fitting.room import room_for
from trimtab_scaler.resources.pause import Pause
from trimtab_scaler.resources.sizer import MAX_CHANGES, SizeChange, SizerSpec, SizerStatus
from trimtab_scaler.sizing import changes
from trimtab_scaler.sizing.aiming import Observation, aim
from trimtab_scaler.sizing.assessing import Refusal, Setting, assess, long_ready
from trimtab_scaler.sizing.claims import Claim, Claims
from trimtab_scaler.sizing.decide import Pace, Situation, decide
from trimtab_scaler.sizing.status import newest, status_of
from trimtab_scaler.sizing.usage import Usage

NOW = 1_800_000_000
LONG_AGO = NOW - 7200
TARGET = {"cpu": "250m", "memory": "200Mi"}
LARGE = {"cpu": "1", "memory": "1Gi"}
SMALL = {"cpu": "100m", "memory": "150Mi"}
NODES = {
    name: msgspec.convert(
        {"metadata": {"name": name}, "spec": spec, "status": {"allocatable": {"cpu": cpu, "memory": "8Gi"}}},
        SizedNode,
    )
    for name, cpu, spec in [
        ("usual", "4", {}),
        ("tiny", "200m", {}),
        ("cordoned", "4", {"unschedulable": True}),
        ("draining", "4", {"taints": [{"key": "trimtab.dev/removing", "effect": "NoSchedule"}]}),
    ]
}


def pod(name, requests=LARGE, *, has=None, ready=True, resized=None, born=None, **more):
    """`resized` and `born` are seconds ago, and `has` is what is in force if not the requests."""
    conditions = [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": format_time(NOW - (born or 9000))}
    ]
    if pending := more.get("pending"):
        conditions.append({"type": "PodResizePending", "status": "True", "reason": pending})
    policy = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}] if more.get("restarts") else []
    ended = (
        {"terminated": {"reason": more["ended"], "finishedAt": format_time(NOW - 1)}}
        if "ended" in more
        else {}
    )
    limits = {"limits": requests} if more.get("guaranteed") else {}
    owner = {
        "apiVersion": "v1",
        "kind": more.get("owner", "ReplicaSet"),
        "name": "web",
        "uid": "1",
        "controller": True,
    }
    fields = {
        "metadata": {
            "name": name,
            "creationTimestamp": format_time(NOW - (born or 9000)),
            "ownerReferences": [owner],
            "annotations": more.get("annotations", {}),
            "managedFields": [{"subresource": "resize", "time": format_time(NOW - resized)}]
            if resized
            else [],
        },
        "spec": {
            "nodeName": more.get("node", "usual"),
            "containers": [
                {"name": "app", "resources": {"requests": requests, **limits}, "resizePolicy": policy}
            ],
        },
        "status": {
            "phase": "Running",
            "startTime": format_time(NOW - (born or 9000)),
            "conditions": conditions,
            "containerStatuses": [
                {"name": "app", "resources": {"requests": has or requests, **limits}, "lastState": ended}
            ],
        },
    }
    return msgspec.convert(fields, SizedPod)


def saved_status(*more_changes):
    since = to_datetime(LONG_AGO)
    return SizerStatus.model_validate(
        {
            "reference": "Deployment/web",
            "targetQosClass": "Burstable",
            "containers": [
                {"name": "app", "recommended": TARGET, "target": TARGET, "historySeconds": 90_000}
            ],
            "changes": [{"time": since, "action": "Recommended"}, *more_changes],
            "conditions": [
                {"type": name, "status": "True", "reason": "Fine", "lastTransitionTime": since}
                for name in ("Recommending", "Applying")
            ],
        }
    )


def after_evicting(name, seconds):
    return saved_status({"time": to_datetime(NOW - seconds), "action": "Evicted", "message": f"{name}: why"})


def steady(cores, mib, steps=600):
    return {"app": Usage(np.full(steps, cores, np.float32), np.full(steps, mib * 2**20, np.float32))}


@dataclass
class Case:
    pods: list
    spec: dict = field(default_factory=dict)
    saved: SizerStatus = field(default_factory=saved_status)
    use: str | None = "100Mi"
    seen: dict = field(default_factory=dict)
    refusal: Refusal | None = None
    webhook: str = ""
    budget: str = ""

    def situation(self):
        ref = {"kind": "Deployment", "name": "web"}
        spec = SizerSpec.model_validate({"targetRef": ref, "mode": "InPlace"} | self.spec)
        seen = Observation(spec, 1, self.saved, self.pods, **self.seen)
        aimed, use = aim(seen), {"app": parse_milli(self.use)} if self.use else {}
        pods = [
            assess(p, aimed, Setting(room_for(p.spec, (), (), NODES.values()), use, refusal=self.refusal))
            for p in self.pods
        ]
        last = newest(self.pods)
        successor = last and fit(
            last.spec, aimed.wish, room_for(last.spec, (), (), NODES.values(), replacing=True)
        )
        return Situation(seen, aimed, pods, successor, self.webhook, self.budget)

    def run(self, now=NOW):
        situation = self.situation()
        decision = decide(situation, Pace(), now)
        return decision, status_of(situation, decision, (), now)


def in_words(step):
    what = " ".join(step.resize.changes["app"].as_resources()["requests"].values()) if step.resize else "out"
    return f"{step.pod.metadata.name} {what}"


FOR_LIMITS = saved_status().model_copy(update={"sized_for": "Limits"})
EVICTING = {"allowEviction": True}
ONE = {"maxResizing": 1}
FULL = "250m 200Mi"
INFEASIBLE = pod("a", TARGET, has=SMALL, resized=60, pending="Infeasible")
BARE = [pod("a", {}), pod("b", {})]

ROWS = {
    "a few at a time": (
        Case([pod("a"), pod("b"), pod("c")]),
        [f"a {FULL}", f"b {FULL}"],
        "Resizing",
        "3 pods",
    ),
    "all done": (Case([pod("a", TARGET)]), [], "Sized", "cpu 250m"),
    "Recommend": (Case([pod("a")], {"mode": "Recommend"}), [], "Recommending", "cpu 250m"),
    "Initial": (Case([pod("a")], {"mode": "Initial"}), [], "Applying", "new pods"),
    "Initial with no webhook": (Case([pod("a")], {"mode": "Initial"}, webhook="off"), [], "NoWebhook", "off"),
    "paused": (Case([pod("a")], seen={"pause": Pause()}), [], "Paused", "trimtab resume"),
    "released": (Case([pod("a")], seen={"pause": Pause(released=True)}), [], "Released", "to others"),
    "a VPA": (Case([pod("a")], seen={"claims": Claims("old")}), [], "ConflictingVPA", "old"),
    "an older Sizer": (Case([pod("a")], seen={"older_sizer": "old"}), [], "ConflictingSizer", "old"),
    "an HPA divides by CPU": (
        Case([pod("a")], seen={"claims": Claims(None, (Claim("cpu", None, "an HPA"),))}),
        ["a 1 200Mi"],
        "Resizing",
        "",
    ),
    "a kind as kubectl spells it": (
        Case([], {"targetRef": {"kind": "deployment", "name": "web"}}),
        [],
        "NoPods",
        "such as Deployment",
    ),
    "bounds for no container": (
        Case([pod("a", TARGET)], {"containers": [{"name": "ap"}, {"name": "*"}]}),
        [],
        "Sized",
        "names ap, but its pods run only app",
    ),
    "the last one settles": (Case([pod("a", TARGET, resized=5)]), [], "Resizing", "are settling at"),
    "no pod yet": (Case([], saved=SizerStatus()), [], "NoPods", "targetRef"),
    "a resize takes a turn": (
        Case([pod("a", TARGET, has=LARGE, resized=9), pod("b")], ONE),
        [],
        "Resizing",
        "",
    ),
    "so does settling": (Case([pod("a", TARGET, resized=30), pod("b")], ONE), [], "Resizing", ""),
    "a crash prolongs it": (
        Case([pod("a", TARGET, resized=90, ended="Error"), pod("b")], ONE),
        [],
        "Resizing",
        "",
    ),
    "settled": (Case([pod("a", TARGET, resized=90), pod("b")], ONE), [f"b {FULL}"], "Resizing", ""),
    "a resized pod is unready": (
        Case([pod("a", TARGET, resized=900, ready=False), pod("b")]),
        [],
        "Halted",
        "pod a",
    ),
    "an unready pod only grows": (
        Case([pod("a", {"cpu": "1", "memory": "150Mi"}, resized=9, ready=False), pod("b")], ONE),
        ["a 1 200Mi"],
        "Resizing",
        "",
    ),
    "a sized pod is starting": (Case([pod("a", TARGET, born=9, ready=False), pod("b")]), [], "Resizing", ""),
    "a class that cannot be had": (
        Case(
            [pod("a", TARGET)],
            {"qosClass": "Guaranteed", "containers": [{"name": "app", "resources": ["cpu"]}]},
            FOR_LIMITS,
        ),
        [],
        "Held",
        "cannot become Guaranteed",
    ),
    "long deferred": (
        Case([pod("a", TARGET, has=SMALL, resized=400, pending="Deferred"), pod("b")], ONE | EVICTING),
        [f"b {FULL}"],
        "Resizing",
        "",
    ),
    "it uses more than the target": (Case([pod("a")], use="300Mi"), ["a 250m 1Gi"], "Resizing", ""),
    "its use is unknown": (Case([pod("a")], use=None), [], "Held", "no fresh sample"),
    "cordoned": (Case([pod("a", node="cordoned")]), [], "Held", "cordoned"),
    "draining": (Case([pod("a", {}, node="draining")], EVICTING), [], "Held", "drained"),
    "a failed read shrinks nothing": (
        Case([pod("a"), pod("b", SMALL)], seen={"reading": TrimtabError("down")}),
        [f"b {FULL}"],
        "HistoryFailed",
        "down",
    ),
    "nor does an empty one": (
        Case([pod("a")], seen={"reading": steady(np.nan, np.nan)}),
        [],
        "NoHistory",
        "cAdvisor",
    ),
    "nor a short one": (Case([pod("a")], seen={"reading": steady(0.01, 1, 9)}), [], "NotEnoughData", "stand"),
    "nor one that lacks a pod": (
        Case([pod("a"), pod("b")], seen={"reading": steady(0.01, 1), "unscraped": ["b"]}),
        [],
        "PartialHistory",
        "the pod b",
    ),
    "restarts go one by one": (
        Case([pod("a", restarts=True), pod("b", restarts=True)]),
        [f"a {FULL}"],
        "Resizing",
        "",
    ),
    "a restart needs consent": (
        Case([pod("a", restarts=True)], budget="no"),
        [],
        "Held",
        "would restart app",
    ),
    "infeasible, and stays": (Case([INFEASIBLE]), [], "Held", "allowEviction"),
    "which blocks no other": (Case([INFEASIBLE, pod("b")], ONE), [f"b {FULL}"], "Resizing", ""),
    "infeasible, and goes": (Case([INFEASIBLE], EVICTING), ["a out"], "Resizing", ""),
    "its node is too small": (Case([pod("a", SMALL, node="tiny")], EVICTING), ["a out"], "Resizing", ""),
    "or it takes what there is": (Case([pod("a", SMALL, node="tiny")]), ["a 200m 200Mi"], "Resizing", ""),
    "refused as invalid": (
        Case([pod("a")], EVICTING, refusal=Refusal("no", True, 0)),
        ["a out"],
        "Resizing",
        "",
    ),
    "refused by RBAC": (Case([pod("a")], EVICTING, refusal=Refusal("rbac", False, 0)), [], "Held", "rbac"),
    "the class must change": (Case(BARE, EVICTING), ["a out"], "Resizing", ""),
    "the budget says no": (Case(BARE, EVICTING, budget="none to spare"), [], "Held", "none to spare"),
    "the webhook is down": (Case(BARE, EVICTING, webhook="no webhook"), [], "Held", "no webhook"),
    "a Job": (Case([pod("a", {}, owner="Job")], EVICTING), [], "Held", "lose its work"),
    "nor is a Job restarted": (Case([pod("a", restarts=True, owner="Job")]), [], "Held", "lose its work"),
    "not safe to evict": (
        Case([pod("a", {}, annotations={SAFE_TO_EVICT: "false"})], EVICTING),
        [],
        "Held",
        SAFE_TO_EVICT,
    ),
    "not to be disrupted": (
        Case([pod("a", {}, annotations={DO_NOT_DISRUPT: "true"})], EVICTING),
        [],
        "Held",
        DO_NOT_DISRUPT,
    ),
    "but only for an hour": (
        Case([pod("a", {}, annotations={DO_NOT_DISRUPT: "1h"})], EVICTING),
        ["a out"],
        "Resizing",
        "",
    ),
    "a protected pod is not restarted, and holds up no other": (
        Case([pod("a", restarts=True, annotations={SAFE_TO_EVICT: "false"}), pod("b", restarts=True)]),
        [f"b {FULL}"],
        "Resizing",
        "",
    ),
    "it is resized without a restart": (
        Case([pod("a", annotations={DO_NOT_DISRUPT: "true"})]),
        [f"a {FULL}"],
        "Resizing",
        "",
    ),
    "Guaranteed has headroom": (
        Case([pod("a", guaranteed=True)], seen={"reading": steady(0.4, 500)}),
        ["a 600m 650Mi"],
        "Resizing",
        "",
    ),
    "newly Guaranteed, so the sizes are made again": (
        Case([pod("a", guaranteed=True)]),
        [],
        "ReadingHistory",
        "",
    ),
    "as when that class is asked for": (
        Case([pod("a")], EVICTING | {"qosClass": "Guaranteed"}),
        [],
        "ReadingHistory",
        "",
    ),
    "Guaranteed until it is replaced": (
        Case([pod("a", guaranteed=True)], {"qosClass": "Burstable"}),
        [],
        "Held",
        "class of a running pod",
    ),
    "a new pod would be too small": (Case(BARE, EVICTING, use="300Mi"), [], "Held", "uses more memory"),
    "or too near its limit": (
        Case(BARE, EVICTING | {"qosClass": "Guaranteed"}, FOR_LIMITS, use="195Mi"),
        [],
        "Held",
        "too near",
    ),
    "a peer is unready": (
        Case([BARE[0], pod("b", node="cordoned", ready=False)], EVICTING),
        [],
        "Held",
        "b is not ready",
    ),
    "an eviction is under way": (Case(BARE[1:], EVICTING, after_evicting("a", 20)), [], "Resizing", ""),
    "no successor came": (
        Case(BARE[1:], EVICTING, after_evicting("a", 900)),
        [],
        "Held",
        "no healthy successor",
    ),
    "a sized successor": (
        Case([BARE[1], pod("c", TARGET, born=90)], EVICTING, after_evicting("a", 90)),
        ["b out"],
        "Resizing",
        "",
    ),
    "an unsized successor": (
        Case([BARE[1], pod("c", {}, born=90)], EVICTING, after_evicting("a", 90)),
        [],
        "Held",
        "c, was created without",
    ),
    "the cache has yet to show it": (Case(BARE, EVICTING, after_evicting("b", 3)), [], "Resizing", ""),
    "killed before evicting": (Case(BARE, EVICTING, after_evicting("b", 40)), ["a out"], "Resizing", ""),
}


@pytest.mark.parametrize(("case", "steps", "state", "words"), ROWS.values(), ids=ROWS)
def test_a_pass(case, steps, state, words):
    decision, status = case.run()
    assert ([in_words(step) for step in decision.steps], status.state) == (steps, state)
    assert words in status.summary


def ended_days_ago(reading):
    return {"app": Usage(*(np.concatenate([each, np.full(900, np.nan, "f")]) for each in reading["app"][:2]))}


@pytest.mark.parametrize(
    ("seen", "saved", "target"),
    [
        pytest.param({"reading": steady(0.1, 100)}, True, ("104m", "115Mi"), id="whole: falls"),
        pytest.param(
            {"reading": steady(0.1, 100), "unscraped": ["a"]}, True, ("250m", "200Mi"), id="partial"
        ),
        pytest.param({"reading": ended_days_ago(steady(0.1, 100))}, True, ("250m", "200Mi"), id="stale"),
        pytest.param(
            {"reading": steady(0.1, 400), "unscraped": ["a"]}, True, ("250m", "460Mi"), id="may rise"
        ),
        pytest.param(
            {"reading": steady(0.1, 100), "unscraped": ["a"]}, False, (None, None), id="partial: none"
        ),
        pytest.param({"reading": ended_days_ago(steady(0.1, 100))}, False, (None, None), id="stale: none"),
    ],
)
def test_only_whole_and_recent_history_makes_or_lowers_a_size(seen, saved, target):
    _, status = Case([pod("a")], saved=saved_status() if saved else SizerStatus(), seen=seen).run()
    assert (status.containers[0].target.cpu, status.containers[0].target.memory) == target
    assert status.state != "LeftAlone"


def test_only_pods_that_have_long_been_ready_must_have_samples():
    pods = [pod("old"), pod("new", born=60), pod("down", ready=False), pod("crashed", ended="Error")]
    assert long_ready(pods, NOW - 600) == ["old"]


def test_an_eviction_is_in_the_status_that_precedes_it():
    _, status = Case(BARE, EVICTING, after_evicting("b", 40)).run()
    assert [(c.action, c.message[:2]) for c in status.changes] == [("Recommended", ""), ("Evicted", "a:")]


def test_no_pod_is_evicted_before_the_webhook_can_know_the_target():
    decision, status = Case(BARE, EVICTING, SizerStatus(), seen={"reading": steady(0.2, 100)}).run()
    assert not decision.steps
    assert Case(BARE, EVICTING, status).run(NOW + 5)[0].steps


def test_an_oom_kill_counts_at_once_and_outlives_its_pod():
    _, status = Case([pod("a", ended="OOMKilled")], seen={"reading": TrimtabError("down")}).run()
    _, later = Case([pod("b")], saved=status, seen={"reading": steady(0.2, 100)}).run()
    for each in (status, later):
        assert each.containers[0].oom_killed_at == "1Gi"
        assert parse_milli(each.containers[0].target.memory) > parse_milli("1Gi")


def test_a_guaranteed_container_at_its_cpu_limit_grows_until_it_is_not_throttled():
    need, used, limits = 2.0, steady(0.2, 500)["app"], []
    case = Case([pod("a", guaranteed=True)], saved=SizerStatus())
    for _ in range(12):  # hours
        case.seen = {"reading": {"app": used}}
        decision, case.saved = case.run()
        for step in decision.steps:
            case.pods = [pod("a", step.resize.changes["app"].as_resources()["limits"], guaranteed=True)]
        limits.append(parse_milli(case.pods[0].in_force["app"].limits["cpu"]))
        throttled = np.full(12, min(need, 0.97 * limits[-1] / 1000), np.float32)
        used = used._replace(cpu=np.concatenate([used.cpu, throttled]))
    assert limits == sorted(limits)
    assert limits[0] == 300
    assert 2500 <= limits[6] == limits[-1] <= 3000


def test_a_kill_with_no_history_does_not_undo_a_larger_template():
    _, status = Case([pod("a", SMALL, ended="OOMKilled")], saved=SizerStatus()).run()
    _, later = Case([pod("b")], saved=status).run()
    assert later.containers[0].target.memory == "250Mi"
    assert "an OOM kill alone lowers nothing" in later.containers[0].note


@pytest.mark.parametrize(
    ("requests", "mode", "waits"),
    [(LARGE, "InPlace", False), (TARGET, "InPlace", True), (LARGE, "Recommend", True)],
)
def test_a_new_leader_with_pods_to_resize_reads_history_at_once(requests, mode, waits):
    assert Case([pod("a", requests)], {"mode": mode}).situation().can_wait_for_history == waits


def test_another_target_forgets_the_sizes():
    decision, status = Case([pod("a")], {"targetRef": {"kind": "Deployment", "name": "other"}}).run()
    assert (decision.steps, status.state, status.containers[0].target.cpu) == ((), "ReadingHistory", None)


def test_the_record_keeps_what_decisions_rest_on():
    actions = ["Recommended", "Evicted", *["Resized"] * 20]
    kept = changes.trimmed([SizeChange(time=to_datetime(NOW), action=action) for action in actions])
    assert [change.action for change in kept] == actions[:MAX_CHANGES]


ANY_POD = st.fixed_dictionaries(
    {
        "requests": st.sampled_from([LARGE, SMALL, TARGET, {}]),
        "ready": st.sampled_from([True, True, True, False]),
        "resized": st.sampled_from([None, None, None, 10, 900]),
        "restarts": st.booleans(),
        "node": st.sampled_from(["usual", "usual", *NODES]),
    }
)


@settings(max_examples=150)
@given(
    st.lists(ANY_POD, min_size=1, max_size=5),
    st.fixed_dictionaries({"allowEviction": st.booleans(), "maxResizing": st.integers(1, 3)}),
    st.sampled_from([None, "100Mi", "300Mi"]),
    st.sampled_from([None, TrimtabError("down")]),
    st.sampled_from(["", "no webhook"]),
    st.sampled_from(["", "no budget"]),
)
def test_no_pass_breaks_a_promise(pods, spec, use, reading, webhook, budget):
    pods = [pod(f"p{number}", **fields) for number, fields in enumerate(pods)]
    case = Case(pods, spec, use=use, seen={"reading": reading}, webhook=webhook, budget=budget)
    decision, status = case.run()
    healthy = [step for step in decision.steps if step.pod.is_ready]
    assert len(healthy) <= max(0, spec["maxResizing"] - decision.under_way)
    assert sum(step.is_disruptive for step in decision.steps) <= (not budget)
    for step in decision.steps:
        assert step.pod.spec.node_name in ("usual", "tiny")
        if step.resize is None:
            assert spec["allowEviction"]
            assert (webhook, reading) == ("", None)
            continue
        before = {name: parse_milli(text) for name, text in step.pod.in_force["app"].requests.items()}
        after = step.resize.changes["app"].requests
        assert step.resize.qos_before == step.resize.qos_after
        assert after["memory"] >= before["memory"] or (use and after["memory"] > parse_milli(use))
        if reading or not use or not step.pod.is_ready:
            assert all(after[name] >= before[name] for name in before)
    if all(step.resize for step in decision.steps):
        case.saved = status
        assert case.run()[1] == status


def test_a_broken_webhook_costs_one_pod_at_most():
    case, evictions = Case([pod(name, {}) for name in "abc"], EVICTING), 0
    for now in range(NOW, NOW + 3600, 30):
        decision, case.saved = case.run(now)
        for step in decision.steps:
            evictions += 1
            case.pods = [
                *(p for p in case.pods if p is not step.pod),
                pod(f"new-{now}", {}, born=NOW - now - 1),
            ]
    assert evictions == 1


def test_pods_that_keep_their_first_size_get_one_that_covers_more_bursts():
    reading = steady(0.1, 100)
    reading["app"].cpu[:-20:7] = 0.3
    in_place, initial = (
        Case([pod("a")], {"mode": mode}, SizerStatus(), seen={"reading": reading}).situation().aim.wish
        for mode in ("InPlace", "Initial")
    )
    assert in_place.targets["app"]["cpu"] < 300 <= initial.targets["app"]["cpu"]
