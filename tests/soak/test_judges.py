"""Each row is a small record, and the evidence that the judges must find in it."""

import math

import pytest

from soak.faults import FAULTS
from soak.judging.activity import activity
from soak.judging.invariants import violations
from soak.judging.targets import failovers, growth, recoveries
from soak.judging.verdict import explain, verdict
from soak.observing.faults import EFFECTS
from soak.record import (
    Blockage,
    Count,
    Effect,
    Ending,
    Fault,
    Finding,
    Loss,
    Probe,
    RateLimit,
    Reading,
    Record,
    Renewal,
    Sized,
    Tenancy,
    Workload,
    Write,
)

MAIN = ("adapter", "replicas")


def record(**facts):
    """`web` may rise by 3 and fall by 2 in 20 s. It has no load unless a row gives it some."""
    return Record(
        roles={"a": MAIN, "b": MAIN, "n": ("nodes",)},
        workloads={
            "web": Workload("web", 2, 12, 50, 8, RateLimit(3, 20), RateLimit(2, 20)),
            "wide": Workload("wide", 2, 12, 50, 8, is_on_every_target=True),
        },
        sized={"cache": Sized("cache", uses=200, most=500)},
        budgets={"cache": 2},
        max_sizes={"general": 3},
        **facts,
    )


def fault(kind, started, ended, *members):
    return Fault(kind, ",".join(members), started, ended, EFFECTS.get(kind, Effect.NONE), members)


def counts(first, *steps, name="web"):
    """Each step is a time, a count and, unless it is `a`, who wrote it."""
    seen = [Count(0, name, name, 0, first)]
    for version, (time, replicas, *who) in enumerate(steps, 1):
        by = {"is_reset": True} if who == ["sync"] else {"member": who[0] if who else "a"}
        seen.append(Count(time, name, name, version, replicas, **by))
    return seen


def loads(*steps):
    return [Reading(time, "web", value) for time, value in steps]


def renewal(time, member="a", holder=None):
    return Renewal(time, member, "replicas", member if holder is None else holder, 15)


def write(time, member="a", verb="update", resource="deployments/scale", name="web", guarded=True):
    return Write(time, member, verb, resource, name, guarded)


def row(name, evidence="", **facts):
    return pytest.param(facts, evidence, id=name)


def check(number, facts, evidence):
    found = violations(record(**facts))
    assert [each.rule for each in found] == [f"invariant {number}"] * bool(evidence), found
    assert all(evidence in each.evidence for each in found), found


FALL = counts(6, (100, 4))
STEADY, DROPPED = loads((0, 290)), loads((0, 290), (80, 90))


@pytest.mark.parametrize(
    ("facts", "evidence"),
    [
        row("the load fell first", counts=FALL, loads=DROPPED),
        row(
            "the load never fell",
            "a took web from 6 to 4, and its load of 290 needs",
            counts=FALL,
            loads=STEADY,
        ),
        row("a rate may be a little rough", counts=counts(6, (100, 5)), loads=STEADY),
        row("the load is only just back", counts=FALL, loads=loads((0, 90), (91, 290))),
        row("the load has long been back", "needs at least 5", counts=FALL, loads=loads((0, 90), (89, 290))),
        row(
            "it was decided before a freeze",
            counts=FALL,
            loads=loads((0, 90), (89, 290)),
            faults=[fault("freeze-short", 95, 100, "a")],
        ),
        row("a sync is not trimtab", counts=counts(6, (100, 2, "sync")), loads=STEADY),
        row(
            "a change that only the watch saw",
            "someone took web",
            counts=counts(6, (100, 4, "")),
            loads=STEADY,
        ),
        row(
            "a right count from no data",
            "10.0 s into prometheus-empty",
            counts=FALL,
            faults=[fault("prometheus-empty", 90, 110, "a")],
        ),
        row("the data has only just gone", counts=FALL, faults=[fault("prometheus-empty", 97, 110, "a")]),
        row("only the standby is blind", counts=FALL, faults=[fault("prometheus-empty", 90, 110, "b")]),
        row("a rise needs no data", counts=counts(4, (100, 6)), faults=[fault("prometheus-down", 90, 110)]),
        row(
            "the lost target may be another's",
            counts=FALL,
            faults=[fault("prometheus-targets-lost", 90, 110)],
        ),
        row(
            "every target has a part",
            "into prometheus-targets-lost",
            counts=counts(6, (100, 4), name="wide"),
            faults=[fault("prometheus-targets-lost", 90, 110)],
        ),
        row("a request at its use", requests=[Reading(5, "cache", 200)]),
        row("a request under its use", "resized to 150m", requests=[Reading(5, "cache", 150)]),
    ],
)
def test_nothing_shrinks_on_bad_data(facts, evidence):
    check(1, facts, evidence)


@pytest.mark.parametrize(
    ("facts", "evidence"),
    [
        row("at the limit in each period", counts=counts(2, (100, 5), (120, 8), (140, 6), (160, 4))),
        row("one step too far", "4 pods, past its limit of 3", counts=counts(2, (100, 6))),
        row("a new leader forgets", "10.0 s earlier, a took", counts=counts(2, (100, 5), (110, 7, "b"))),
        row("falls add up too", "3 pods, past its limit of 2", counts=counts(9, (100, 7), (110, 6))),
        row("the limit is on the net change", counts=counts(6, (100, 4), (110, 9))),
        row("a fall that has left the period", "5 pods", counts=counts(6, (100, 4), (130, 9))),
        row("within the slack", counts=counts(2, (100, 5), (118.5, 8))),
        row(
            "the first was held up",
            counts=counts(2, (100, 5), (112, 8)),
            faults=[fault("freeze-short", 92, 100, "a")],
        ),
        row("a new Autoscaler", counts=counts(2, (100, 5), (110, 8)), births=[Reading(105, "web", 1)]),
        row("restoring is exempt", counts=counts(9, (100, 2, "sync"), (101, 9))),
        row("but only up to its own count", "4 pods", counts=counts(7, (100, 2, "sync"), (101, 11))),
        row("above the bounds", "outside 2 to 12", counts=counts(12, (100, 13))),
        row("below the bounds", "outside 2 to 12", counts=counts(2, (100, 1))),
        row(
            "the watch saw it later, at a later version",
            counts=[*counts(2, (100, 5), (120, 8)), Count(110, "web", "web", 1, 5)],
        ),
        row("a group at its maximum", group_sizes=[Reading(5, "general", 3)]),
        row("a group past it", "has 4 machines", group_sizes=[Reading(5, "general", 4)]),
        row("a request past maxAllowed", "past 500m", requests=[Reading(5, "cache", 600)]),
    ],
)
def test_counts_keep_their_limits(facts, evidence):
    check(2, facts, evidence)


LED = [renewal(100)]
FROZEN = [fault("freeze-long", 101, 120, "a")]


@pytest.mark.parametrize(
    ("facts", "evidence"),
    [
        row("at the deadline", renewals=LED, writes=[write(110)]),
        row("past it", "3.0 s after its lead", renewals=LED, writes=[write(113)]),
        row(
            "a standby",
            "b sent update deployments/scale web, and has never",
            renewals=LED,
            writes=[write(101, "b")],
        ),
        row(
            "after a release", "after its lead", renewals=[*LED, renewal(102, holder="")], writes=[write(105)]
        ),
        row("a standby may register", writes=[write(101, "b", "patch", "apiservices")]),
        row("under way in a freeze", renewals=LED, writes=[write(120.1)], faults=FROZEN),
        row(
            "and then another",
            "10.2 s after",
            renewals=LED,
            writes=[write(120.1), write(120.2)],
            faults=FROZEN,
        ),
        row("well after the freeze", "after its lead", renewals=LED, writes=[write(123)], faults=FROZEN),
        row(
            "frozen only after the deadline",
            "after its lead",
            renewals=LED,
            writes=[write(120.1)],
            faults=[fault("freeze-short", 115, 120, "a")],
        ),
        row("no precondition", "no resourceVersion", renewals=LED, writes=[write(101, guarded=False)]),
        row(
            "an eviction of any pod of that name",
            "no resourceVersion or UID",
            renewals=LED,
            writes=[write(101, "a", "create", "pods/eviction", guarded=False)],
        ),
        row("a creation", renewals=LED, writes=[write(101, "a", "create", "configmaps", guarded=False)]),
        row(
            "no token",
            "no idempotency",
            renewals=LED,
            writes=[write(101, "a", "grow", "cloud", guarded=False)],
        ),
        row("a successor waits", renewals=[*LED, renewal(115, "b")]),
        row("a successor after a release", renewals=[*LED, renewal(101, holder=""), renewal(102, "b")]),
        row("two leaders", "b took the Lease 8.0 s before", renewals=[*LED, renewal(102, "b")]),
    ],
)
def test_only_a_leader_writes(facts, evidence):
    check(3, facts, evidence)


def ready(*values):
    return [Reading(time, "cache", value) for time, value in enumerate(values)]


ENDED = [Ending(100, "n", "general-1")]


@pytest.mark.parametrize(
    ("facts", "evidence"),
    [
        row("pods start, and one is evicted", ready=ready(0, 1, 2, 3, 2, 3)),
        row("two are evicted", "fell to 1 ready pods", ready=ready(3, 2, 1, 2)),
        row("a deletion", "past any budget", renewals=LED, writes=[write(101, "a", "delete", "pods")]),
        row("a drained machine", endings=ENDED, tenancies=[Tenancy("web-1", "general-1", 0, 99)]),
        row("the watch is a little late", endings=ENDED, tenancies=[Tenancy("web-1", "general-1", 0, 101)]),
        row("another's pod", endings=ENDED, tenancies=[Tenancy("web-1", "general-2", 0)]),
        row("a busy machine", "which ran web-1", endings=ENDED, tenancies=[Tenancy("web-1", "general-1", 0)]),
        row(
            "its pod is collected",
            "ran web-1",
            endings=ENDED,
            tenancies=[Tenancy("web-1", "general-1", 0, 160)],
        ),
        row("left behind", "a taint", leftovers=[Finding(9, "invariant 4", "a taint")]),
    ],
)
def test_nothing_is_disrupted_or_left(facts, evidence):
    check(4, facts, evidence)


ROLLING = fault("rolling-restart", 100, 120, "a", "b")
FAILED = [Probe("adapter", 110, 111, "503")]
BLOCKED = [Blockage("doomed", 100, 140, "stale discovery")]


@pytest.mark.parametrize(
    ("facts", "evidence"),
    [
        row("it answers", probes=[Probe("adapter", 110, 111)], faults=[ROLLING]),
        row("it fails", "failed in a rolling restart: 503", probes=FAILED, faults=[ROLLING]),
        row("Prometheus is down too", probes=FAILED, faults=[ROLLING, fault("prometheus-down", 90, 105)]),
        row("a fault on another role", "503", probes=FAILED, faults=[ROLLING, fault("kill", 105, 112, "n")]),
        row("Prometheus has no value", probes=[Probe("adapter", 110, 111, "404", True)], faults=[ROLLING]),
        row("a crash may fail a request", probes=FAILED, faults=[fault("kill", 109, 112, "a")]),
        row("the API server did not look", blockages=BLOCKED, lapses=[Fault("lapse", "", 98, 158)]),
        row("it has looked since", "for 40 s", blockages=BLOCKED, lapses=[Fault("lapse", "", 20, 80)]),
        row("a brief wait", blockages=[Blockage("doomed", 100, 110, "")]),
        row(
            "one replica is up",
            "not deleted for 40 s",
            blockages=BLOCKED,
            faults=[fault("kill", 95, 140, "a")],
        ),
        row(
            "neither is", blockages=BLOCKED, faults=[fault("kill", 95, 140, "a"), fault("stop", 99, 120, "b")]
        ),
        row(
            "they were down at different times",
            "for 40 s",
            blockages=BLOCKED,
            faults=[fault("kill", 95, 100, "a"), fault("kill", 120, 125, "b")],
        ),
        row("the API server is away", blockages=BLOCKED, faults=[fault("apiserver-restart", 110, 120)]),
    ],
)
def test_the_metrics_apis_stay_up(facts, evidence):
    check(5, facts, evidence)


KILLED = fault("kill", 101, 104, "a")


@pytest.mark.parametrize(
    ("member", "renewals", "others", "seconds"),
    [
        pytest.param("a", [renewal(116, "b")], [], [15], id="the leader"),
        pytest.param("a", [renewal(103), renewal(116, "b")], [], [15], id="it renews as it stops"),
        pytest.param("b", [renewal(116, "b")], [], [], id="a standby"),
        pytest.param("a", [], [], [99], id="no successor ever"),
        pytest.param(
            "a", [renewal(130, "b")], [fault("etcd-restart", 110, 125)], [], id="etcd is in the way"
        ),
        pytest.param(
            "a", [renewal(130, "b")], [fault("prometheus-down", 110, 125)], [29], id="Prometheus is not"
        ),
    ],
)
def test_a_failover_is_timed_when_nothing_is_in_its_way(member, renewals, others, seconds):
    facts = record(renewals=[*LED, *renewals], faults=[KILLED, *others])
    assert [each.value for each in failovers(facts, [Loss(101, member, True)], 200)] == seconds


def probes(*failing, answering=range(100, 150)):
    return [Probe("replicas", time - 1, time, "failed" * (time in failing)) for time in answering]


@pytest.mark.parametrize(
    ("facts", "seconds"),
    [
        pytest.param({"probes": probes(*range(100, 108))}, [4], id="at the first pass"),
        pytest.param({"probes": probes(121)}, [18], id="a relapse counts"),
        pytest.param({"probes": probes(answering=[90])}, [46], id="no answer at all"),
        pytest.param({"probes": probes(answering=[105, *range(130, 150)])}, [26], id="it hangs for a while"),
        pytest.param({"probes": probes(answering=[105])}, [46], id="it hangs for good"),
        pytest.param(
            {
                "probes": probes(*range(117)),
                "renewals": [*LED, renewal(116, "b")],
                "losses": [Loss(101, "a", True)],
            },
            [1],
            id="from the new leader on",
        ),
        pytest.param(
            {"probes": probes(), "faults": [KILLED, fault("api-429", 110, 135)]},
            [1],
            id="a short lull is not timed",
        ),
        pytest.param(
            {"probes": probes(), "faults": [fault("api-429", 100, math.inf), KILLED]},
            [],
            id="nor the end of one fault within another",
        ),
        pytest.param(
            {"probes": probes(121), "hiccups": [fault("hiccup", 119, 121)]},
            [1],
            id="nor what follows a hiccup",
        ),
    ],
)
def test_recovery_is_timed_in_each_calm(facts, seconds):
    assert [each.value for each in recoveries(record(**{"faults": [KILLED]} | facts), 150)] == seconds


@pytest.mark.parametrize(
    ("samples", "grown"),
    [
        pytest.param([50, 55, 60, 60, 60, 60, 60, 60], 0, id="warming up"),
        pytest.param([50, 52, 54, 56, 58, 60, 62, 64], 8, id="a leak"),
    ],
)
def test_memory_growth(samples, grown):
    memory = [Reading(time, "a", mib) for time, mib in enumerate(samples)]
    assert [each.value for each in growth(record(memory=memory))] == [grown]


def test_activity_counts_only_what_members_did_in_the_stretch():
    facts = record(
        counts=counts(2, (50, 4), (110, 6), (120, 2, "sync"), (150, 6), (180, 5)),
        renewals=[renewal(100), renewal(102), renewal(103, holder=""), renewal(104, "b")],
        writes=[write(110, "n", "create", "pods/eviction"), write(110, "a", "create", "pods/eviction")],
    )
    done = {name: count for name, count in activity(facts, 100, 200).items() if count}
    assert done == {"scale-ups": 2, "scale-downs": 1, "failovers": 1, "drain evictions": 1}


def test_a_run_in_which_nothing_happened_fails():
    result = verdict(record(), 1000, 0, 90, 100)
    assert not result.passed
    assert not result.violations
    evidence = {miss.evidence for miss in result.misses}
    assert {"no scale-downs among the faults", "0 faults of 1000"} <= evidence
    assert "new leader after a crash was never measured" in evidence


def test_a_finding_is_told_with_the_faults_around_it():
    facts = record(faults=[fault("api-429", 10, 20), KILLED])
    told = explain(facts, Finding(103.5, "invariant 1", "web fell"))
    assert told == "00:01:43.500 invariant 1: web fell\n    -2.5 s to +0.5 s: kill a"


def test_each_effect_is_of_a_real_fault():
    assert EFFECTS.keys() <= FAULTS.keys()
