"""Whatever is in a file or on a command line, the outcome is a result or a message in plain words."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.cli import main
from trimtab.commands import adapter_flags, proportional_flags
from trimtab.goflags import parse_flags
from trimtab.settings import load_settings
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.kubeconfig import find_cluster

AUTOSCALER = """apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: web, labels: {team: shop}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  metrics:
  - type: Schedule
    schedule: {start: 0 8 * * *, end: 0 9 * * *, minReplicas: 2}
"""
SCALED_OBJECT = """apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
  - type: prometheus
    metadata: {query: up, threshold: "5", activationThreshold: "1"}
"""
HPA = """apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  targetCPUUtilizationPercentage: 50
"""
RULES = """rules:
- seriesQuery: up
  resources: {template: <<.Resource>>}
  name: {matches: (.*), as: $1}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
"""
CONFIG_MAP = yaml.dump({"apiVersion": "v1", "kind": "ConfigMap", "data": {"config.yaml": RULES}})
SETTINGS = "replicas: {tolerance: 0.2, step: 5s, confineQueries: true}\nadmission: {port: 443}\n"
KUBECONFIG = """current-context: a
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: a, user: {token: abc}}]
contexts: [{name: a, context: {cluster: a, user: a, namespace: shop}}]
"""


PROVIDER = "nodes: {providers: {clusterapi: {namespace: a}}}"
QUERY = (
    AUTOSCALER
    + """  - type: Prometheus
    prometheus: {query: 'up{job="a"}', target: {type: Value, value: 1}}
  maxReplicasFrom: {query: max(partitions)}
"""
)


def command_for(text):
    return "convert" if text in (SCALED_OBJECT, HPA) else "check"


def run(command, text):
    return CliRunner().invoke(main, [command, "-"], input=text, catch_exceptions=False)


@pytest.mark.parametrize(
    ("clean", "right", "wrong", "message"),
    [
        (AUTOSCALER, "t, name: web", "t, name: a/b", "name: 'a/b' is not a name. Give the name alone"),
        (AUTOSCALER, "{name: web", "{name: Web", "name: 'Web' is not a Kubernetes name"),
        (AUTOSCALER, "team:", "my team:", "labels.my team: 'my team' is not a label's key"),
        (AUTOSCALER, "0 8 * * *", "'@daily'", "'@daily' is not five cron fields"),
        (AUTOSCALER, ": 9", ": 1,000", "should be a whole number, not '1,000'"),
        (AUTOSCALER, ": 9", ": 0", "should be 1 or more, not 0"),
        (AUTOSCALER, ": 9", ": yes", "maxReplicas should be a number, and YAML reads its value as true"),
        (AUTOSCALER, ": 9", ': "9"', "takes no text here. Write 9 without quotes"),
        (AUTOSCALER, "shop", "1.10", "takes only text here. Write '1.10' with the quotes"),
        (AUTOSCALER, "type: Schedule", "type: schedule", "not 'schedule'. Did you mean 'Schedule'?"),
        (AUTOSCALER, "labels", "lables", "Did you mean 'labels'?"),
        (AUTOSCALER, "spec:", "sepc:", "Did you mean 'spec'?"),
        (AUTOSCALER, "kind: Autoscaler", "knd: Autoscaler", "Did you mean 'kind'?"),
        (AUTOSCALER, "  metrics:", "metrics:", ":7: error: metrics: unknown key. If it belongs to `spec`"),
        (AUTOSCALER, "metadata:", "# metadata:", "metadata: is missing or empty"),
        (AUTOSCALER, ": 9", ": 9\n  scaleDown: {}", "unknown key here. It belongs under spec.behavior"),
        (AUTOSCALER, "spec:", "apiVersion: v1", "Put --- on a line between two objects"),
        (QUERY, '"a"', "\u201ca\u201d", "prometheus.query: not valid PromQL: it holds a left double"),
        (QUERY, '="a"', r'=~"\xzz"', "invalid escape sequence"),
        (QUERY, '="a"', r'=~"\ud800"', "invalid escape sequence"),
        (QUERY, "partitions)", "partitions", "warning: spec.maxReplicasFrom.query: not valid PromQL"),
        (HPA, "  target", "target", "unknown key. If it belongs to `spec`"),
        (HPA, "CPU", "Cpu", "Did you mean 'targetCPUUtilizationPercentage'?"),
        (HPA, "50", "50%", "spec.targetCPUUtilizationPercentage: should be a whole number"),
        (HPA, "Horizontal", "Vertical", "skipped: write a Sizer"),
        (SCALED_OBJECT, "type: prometheus", "type: promethues", "Did you mean 'prometheus'?"),
        (SCALED_OBJECT, "activationThreshold", "activationTreshold", "Did you mean 'activationThreshold'?"),
        (SCALED_OBJECT, "namespace", "namepsace", "Did you mean 'namespace'?"),
        (SCALED_OBJECT, "{name: web,", "{name: {{ .Name }},", "a key must be text"),
        (CONFIG_MAP, "ConfigMap", "Configmap", "Did you mean 'ConfigMap'?"),
        (CONFIG_MAP, "data:", "dta:", "Did you mean 'data'?"),
        (CONFIG_MAP, "seriesQuery", "seriesQeury", "Did you mean 'seriesQuery'?"),
        ("prometheus: {url: x}\nrules: {default: false}", "rules", "rule", "Did you mean 'rules'?"),
        (RULES, ") by", ")\u00a0by", "it holds a no-break space"),
        (SETTINGS, "0.2", "'0,2'", "should be a number, not '0,2'. Write digits, with a point"),
        (SETTINGS, "port: 443", "service: a/b", "service: 'a/b' is not a Service's name. Give the name"),
        (SETTINGS, "step", "cacheTtl", "unknown key here. It belongs under metrics"),
        (PROVIDER, "namespace", "namspace", "clusterapi.namspace: unknown key. Did you mean 'namespace'?"),
        (PROVIDER, "clusterapi", "clustreapi", "warning: nodes.providers.clustreapi: no such provider"),
        (RULES, "rules:\n", "", "expected keys and values here, not a list"),
        (SETTINGS, "true", "maybe", "should be true or false, not 'maybe'"),
        ('{"replicas": {}\n}', "\n", ',\n// a note\n  "nodes": {}', "JSON has no comments"),
        ('{"replicas": {}}\n', "\n", '\n{"nodes": {}}', "in one array"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(clean, right, wrong, message):
    command = command_for(clean)
    assert run(command, clean).exit_code == 0
    assert message in run(command, clean.replace(right, wrong)).output


@pytest.mark.parametrize("clean", [AUTOSCALER, CONFIG_MAP, HPA], ids=["Autoscaler", "ConfigMap", "HPA"])
def test_objects_may_come_in_a_json_array(clean):
    command = command_for(clean)
    assert run(command, json.dumps([yaml.safe_load(clean)])).output == run(command, clean).output


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("namespace", "namespce", r":4: contexts\[0\].context.namespce: .* Did you mean 'namespace'"),
        ("current-context", "currentContext", "Did you mean 'current-context'"),
        ("127.0.0.1:1", "[x", "`server` is not a URL"),
        ("abc", "REDACTED", "kubectl config view --raw"),
        ('1"}', '1", certificate-authority-data: DATA+OMITTED}', "kubectl config view --raw"),
        ("token: abc", "client-certificate: a.crt", "`client-certificate` needs `client-key`"),
        ("abc", '"a\\nb"', "`token` must be one line"),
    ],
)
def test_a_mistake_in_a_kubeconfig_is_named(tmp_path, right, wrong, message):
    (tmp_path / "config").write_text(KUBECONFIG.replace(right, wrong))
    with pytest.raises(TrimtabError, match=message):
        find_cluster(tmp_path / "config")


@pytest.mark.parametrize("spelling", ["1.10", "0123", "1e3", "12:30", "0x1F", "1_000"])
def test_text_that_looks_like_a_number_keeps_its_spelling(tmp_path, spelling):
    (tmp_path / "settings").write_text(f"prometheus: {{headers: {{X-Scope-OrgID: {spelling} }}}}")
    assert load_settings(tmp_path / "settings").prometheus.headers == {"X-Scope-OrgID": spelling}


def test_an_emoji_that_json_escaped_is_read():
    written = yaml.safe_load(SCALED_OBJECT)
    written["metadata"]["annotations"] = {"note": "\U0001f680 \\ud83d\\ude80"}
    converted = yaml.safe_load(run("convert", json.dumps(written)).stdout)
    assert converted["metadata"]["annotations"] == written["metadata"]["annotations"]


ODD = [
    None,
    True,
    -1,
    1.5,
    10**30,
    float("nan"),
    "",
    "A/b",
    "\0",
    "{",
    "(",
    "<<",
    "9" * 5000,
    [],
    [None],
    {"": {}},
]
LIBRARY_WORDS = re.compile(
    r"(String|Input|Tuple|Dictionary) should|Value error|a valid (int|number|str)|sys\."
)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value) if type(value) is list else 0):
        yield value, key
        yield from places(value[key])


@settings(max_examples=150)
@given(st.sampled_from([QUERY, HPA, SCALED_OBJECT, RULES, CONFIG_MAP, SETTINGS, PROVIDER]), st.data())
def test_any_value_in_any_place_gives_a_result_or_plain_words(clean, data):
    written = yaml.safe_load(clean)
    found = list(places(written))
    parent, key = found[data.draw(st.integers(0, len(found) - 1))]
    parent[key] = data.draw(st.sampled_from(ODD))
    result = run(command_for(clean), yaml.dump(written))
    assert result.output
    assert not LIBRARY_WORDS.search(result.output)


@given(st.sampled_from([adapter_flags.FLAGS, proportional_flags.FLAGS]), st.data())
def test_any_flag_is_read_or_refused_by_name(flags, data):
    name, text = (
        data.draw(st.sampled_from(sorted(flags))),
        data.draw(st.sampled_from(ODD) | st.text("09:[]=,-sv \u00b2", max_size=8)),
    )
    try:
        outcome = list(parse_flags([f"--{name}={text}"], flags))
    except click.UsageError as error:
        outcome = re.findall(r"^--([\w-]+): (?!invalid literal|could not convert|Exceeds)", error.message)
    assert outcome == [name]


BROKEN = """
import sys, trimtab.cli as cli
@cli.main.command()
def broken():
    print("\\u65e5")
    raise ExceptionGroup("", [KeyError("oops")])
cli.main.commands = dict(cli.main.commands.data)
cli.main(sys.argv[1:])
"""


def program(*arguments, stdout=subprocess.PIPE, **variables):
    environment = os.environ | {"TRIMTAB_TRACEBACK": ""} | variables
    return subprocess.run(
        [sys.executable, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        check=False,
    )


def test_an_unforeseen_failure_is_one_line_with_the_traceback_on_request():
    failed = program("-c", BROKEN, "broken", PYTHONIOENCODING="ascii")
    assert (failed.returncode, failed.stdout) == (1, "\\u65e5\n")
    assert re.fullmatch(r"Error: unexpected KeyError: 'oops' .*TRIMTAB_TRACEBACK=1\n", failed.stderr)
    assert "Traceback (most" in program("-c", BROKEN, "broken", TRIMTAB_TRACEBACK="1").stderr


def test_output_that_cannot_be_written_ends_in_one_line():
    with Path("/dev/full").open("w") as full:
        failed = program("-m", "trimtab", "--help", stdout=full)
    assert re.fullmatch(r"Error: No space left on device.*\n", failed.stderr)


CRON_FIELD = st.just("*") | st.lists(
    st.sampled_from([*"012*/-,#L\u00b2", "31", "mon"]), min_size=1, max_size=3
).map("".join)


@settings(max_examples=50)
@given(st.tuples(*[st.just("*")] * 4, CRON_FIELD).flatmap(st.permutations).map(" ".join))
def test_any_cron_time_is_taken_or_explained(cron):
    output = run("check", AUTOSCALER.replace("0 8 * * *", repr(cron))).output
    assert re.search("ok: Autoscaler|start: not a cron time", output)
