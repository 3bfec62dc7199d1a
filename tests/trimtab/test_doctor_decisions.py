"""The doctor's reading of pods and URLs, and its verdicts on what the sandbox cannot run."""

import math
from dataclasses import replace

import pytest

from tests.harness.specs import external_metric, pods_metric
from trimtab.doctor import facts
from trimtab.doctor.facts import Api, Ask, Case, Failure, MetricFacts, Program, Reply, Run, Trace, Unknown
from trimtab.doctor.finding.launch import UNSEEN, WholePod, expand, mounted_keys, read_flags
from trimtab.doctor.finding.routes import means_the_same_here, service_named
from trimtab.doctor.judging.chain import diagnose
from trimtab.doctor.judging.workload import rivals_of
from trimtab.doctor.printing import print_text
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL
from trimtab_core.kube.objects import AnnotatedMetadata, Metadata, OwnerReference
from trimtab_core.kube.resources import PODS
from trimtab_core.prometheus.answers import Answer, Outcome, Sample
from trimtab_core.selectors import parse_selector
from trimtab_scaler.resources.metrics import Metric


@pytest.mark.parametrize(
    ("host", "service"),
    [
        ("prometheus", ("own", "prometheus")),
        ("prometheus.monitoring", ("monitoring", "prometheus")),
        ("prometheus.monitoring.svc.cluster.local.", ("monitoring", "prometheus")),
        ("prometheus-0.operated.monitoring.svc", ("monitoring", "operated")),
        ("prometheus.example.com", None),
        ("localhost", None),
        ("::1", None),
    ],
)
def test_the_service_behind_a_host(host, service):
    assert service_named(host, "own") == service


@pytest.mark.parametrize(
    ("host", "api_server", "same"),
    [
        ("localhost", "https://cluster.example", False),
        ("0.0.0.0", "https://cluster.example", False),
        ("::ffff:127.0.0.1", "https://cluster.example", False),
        ("127.0.0.1", "https://127.0.0.1:6443", True),
        ("fe80::1", "https://127.0.0.1:6443", False),
        ("prometheus.example.com", "https://cluster.example", True),
    ],
)
def test_addresses_that_only_a_pod_can_use(host, api_server, same):
    assert means_the_same_here(host, api_server) == same


def test_arguments_are_read_as_the_kubelet_and_the_program_would():
    assert expand("$(A):$$(A):$(B)", {"A": "a"}) == f"a:$(A):{UNSEEN}"
    assert read_flags(["/adapter", "--v", "4", "--on", "--a_b=c=d", "--a-b=e", "--unset="]) == {
        "v": ["4"],
        "on": ["true"],
        "a-b": ["c=d", "e"],
    }


RENAMED = {"configMap": {"name": "rules", "items": [{"key": "k", "path": "r.yaml"}]}}
VOLUMES = {
    "a directory": ({"mountPath": "/etc/a"}, {"configMap": {"name": "rules"}}, [("rules", "r.yaml")]),
    "a renamed key": ({"mountPath": "/etc/a/"}, RENAMED, [("rules", "k")]),
    "a subPath": ({"mountPath": "/etc/a/r.yaml", "subPath": "k"}, {"configMap": {"name": "c"}}, [("c", "k")]),
    "projected": (
        {"mountPath": "/etc/a"},
        {"projected": {"sources": [{"secret": {}}, RENAMED]}},
        [("rules", "k")],
    ),
    "a Secret": ({"mountPath": "/etc/a"}, {"secret": {"secretName": "rules"}}, []),
    "elsewhere": ({"mountPath": "/etc/ab"}, RENAMED, []),
}


@pytest.mark.parametrize(("mount", "volume", "keys"), VOLUMES.values(), ids=VOLUMES)
def test_the_config_map_behind_a_file(mount, volume, keys):
    pod = WholePod(Metadata(), {"volumes": [{"name": "v", **volume}]})
    assert list(mounted_keys(pod, {"volumeMounts": [{"name": "v", **mount}]}, "/etc/a/r.yaml")) == keys


def scaler(kind, name, owner=None, **fields):
    owners = (OwnerReference("keda.sh/v1alpha1", "ScaledObject", owner, "1"),) if owner else ()
    return facts.Scaler(
        kind, AnnotatedMetadata(name=name, namespace="shop", owner_references=owners), **fields
    )


def case(program, ask=None, name="web", owner=None, api=None, **found):
    ask = ask or Ask(CUSTOM, "busy", "shop", PODS, ("a",))
    holder = facts.Installation(
        program, Unknown("none"), "rules.yaml", {}, Unknown("none"), "server-0", "ops"
    )
    metric = pods_metric(ask.metric, "1") if ask.resource else external_metric(ask.metric, value="1")
    served = Api(ask.group, "v1beta1", "ops/server", holder=holder, **(api or {}))
    seen = MetricFacts(ask.metric, Metric.model_validate(metric), ask, served, installation=holder, **found)
    return Case(scaler("hpa", name, owner), Unknown("not shown"), [seen])


def traced(value):
    run = Run("busy", Answer(Outcome.VALUES, [Sample({"pod": "a"}, value, 0)]))
    return Trace("rules[0]", is_offered=True, object_label="pod", run=run)


OLD = Program.PROMETHEUS_ADAPTER
NOT_FOUND, ERROR = (
    Reply(failure=Failure(404, "not found")),
    Reply(failure=Failure(500, "http://me:p@ss@db is down")),
)
QUEUE = Ask(EXTERNAL, "queue", "shop")
KEDAS = replace(QUEUE, series=parse_selector("scaledobject.keda.sh/name=orders"))
VERDICTS = {
    "not yet relisted": (case(OLD, reply=NOT_FOUND, trace=traced(1)), "answer", "Restart it"),
    "cut off from Prometheus": (
        case(OLD, reply=ERROR, trace=traced(1)),
        "answer",
        "reach this same Prometheus",
    ),
    "capitals": (
        case(OLD, replace(QUEUE, metric="Queue"), reply=NOT_FOUND, trace=Trace()),
        "rule",
        "lower-case",
    ),
    "no rules for the group": (
        case(OLD, QUEUE, api={"unavailable": ("FailedDiscoveryCheck", "bad status from https://x: 404")}),
        "APIService",
        "Add externalRules",
    ),
    "a certificate for another name": (
        case(
            OLD, api={"failure": Failure(503, "x509: certificate is valid for localhost, not server.ops.svc")}
        ),
        "TLS",
        "for the name server.ops.svc",
    ),
    "KEDA holds the API": (case(Program.KEDA, QUEUE, reply=ERROR), "APIService", "with a ScaledObject"),
    "KEDA has lost the API": (
        case(OLD, KEDAS, owner="orders", reply=NOT_FOUND),
        "APIService",
        "back at KEDA",
    ),
    "a trigger fails": (
        case(Program.KEDA, KEDAS, owner="orders", reply=ERROR),
        "answer",
        "scaledobject orders",
    ),
    "metrics-server has nothing": (case(Program.METRICS_SERVER, reply=NOT_FOUND), "answer", "logs server-0"),
    "a stranger's list": (
        case(Program.OTHER, QUEUE, api={"listed": ["queues"]}, reply=NOT_FOUND),
        "answer",
        "queues",
    ),
}


@pytest.mark.parametrize(("seen", "link", "fix"), VERDICTS.values(), ids=VERDICTS)
def test_verdicts(seen, link, fix):
    last = diagnose(seen).walks[0].checks[-1]
    assert (last.link, last.state) == (link, "broken")
    assert fix in last.fix


def test_a_zero_that_is_really_nan_is_pointed_out(capsys):
    print_text([diagnose(case(OLD, reply=Reply(value="0"), trace=traced(math.nan)))], with_namespaces=False)
    assert "busy 0 (the query gives NaN, which prometheus-adapter serves as 0)" in capsys.readouterr().out


def test_a_shared_cause_is_told_once_and_without_passwords(capsys):
    print_text([diagnose(case(Program.OTHER, name=name, reply=ERROR)) for name in "ab"], with_namespaces=True)
    output = capsys.readouterr().out
    assert output.count("http://db is down") == 1
    assert "busy: broken at answer, as for hpa/a in shop" in output


RIVALS = {
    "KEDA's own HPA": (scaler("hpa", "a", "orders"), scaler("scaledobject", "orders"), "ok"),
    "an HPA beside KEDA": (scaler("hpa", "a"), scaler("scaledobject", "orders"), "broken"),
    "an HPA that an Autoscaler yields to": (scaler("hpa", "b"), scaler("autoscaler", "a"), "ok"),
    "observing an HPA": (scaler("autoscaler", "a", is_active=False), scaler("hpa", "a"), "ok"),
    "the junior Autoscaler": (scaler("autoscaler", "b"), scaler("autoscaler", "a"), "broken"),
    "the first to arrive": (scaler("autoscaler", "b"), scaler("autoscaler", "a", stood_back=True), "ok"),
    "a kind that may not be listed": (scaler("hpa", "a"), Unknown("forbidden"), "unchecked"),
}


@pytest.mark.parametrize(("subject", "rival", "state"), RIVALS.values(), ids=RIVALS)
def test_rivals(subject, rival, state):
    assert rivals_of(Case(subject, Unknown("not shown"), rivals=[rival])).state == state
