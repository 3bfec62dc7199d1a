"""One workload's part of the report, from objects on paper."""

import csv
import json
import shlex
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from tests.harness.services import run
from trimtab.commands.parameters import Scope
from trimtab.rightsizing.assessing import assess
from trimtab.rightsizing.data import print_csv
from trimtab.rightsizing.patches import commands
from trimtab.rightsizing.report import Report
from trimtab.rightsizing.surroundings import Surroundings
from trimtab.rightsizing.table import notes_on, print_table
from trimtab.rightsizing.workloads import ROLLOUTS, Found, read_template
from trimtab.sandbox.binaries import find_binary
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import OwnerReference
from trimtab_core.kube.resources import DEPLOYMENTS
from trimtab_scaler.fitting.nodes import Nodes
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, SizedPod
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.claims import Vpa
from trimtab_scaler.sizing.recommending import recommend
from trimtab_scaler.sizing.usage import Usage
from trimtab_scaler.sizing.workloads import Workload

MIB = 2**20 * 1000
USAGE = Usage(np.full(2304, 0.1, np.float32), np.full(2304, 200 * 2**20, np.float32))
GAPS = Usage(*(np.full(2304, np.nan, np.float32),) * 2)
NEED = recommend(USAGE)
SIZE = {"cpu": f"{NEED.cpu}m", "memory": f"{NEED.memory // MIB}Mi"}
LIMIT = {"cpu": "200m", "memory": "260Mi"}
BIG, SMALL = {"cpu": "1", "memory": "1Gi"}, {"cpu": "10m", "memory": "50Mi"}
WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


def container(name="app", **resources):
    return {"name": name, "resources": resources}


def in_shop(shape, **fields):
    return msgspec.convert({"metadata": {"namespace": "shop", "name": "it"}, **fields}, shape)


def web(stated, running=None, resource=DEPLOYMENTS, **more):
    pods = [in_shop(SizedPod, spec={"containers": running})] if running else []
    identity = Workload(resource.group, resource.kind, "web")
    return Found("shop", identity, {}, pods, resource, read_template({"containers": stated}), 4, **more)


def assessed(workload, usage=None, qos=None, **around):
    surroundings = replace(Surroundings({}, {}, {}, {}, {}, {}, Nodes()), **around)
    return assess(workload, usage or dict.fromkeys(("app", "mesh", "log"), USAGE), surroundings, qos, 0)


def patched(report):
    return report.patch and report.patch["spec"]["template"]["spec"]["containers"]


def vpa(mode):
    spec = {"targetRef": WEB, "updatePolicy": {"updateMode": mode}}
    return {"vpas": {("shop", "Deployment", "web"): [in_shop(Vpa, spec=spec)]}}


ROOMY = web([container(requests=BIG)], [container(requests=BIG)])
QUOTA = {"hard": {"requests.memory": "1000Mi"}, "used": {"requests.memory": "800Mi"}}
DEFAULTS = {"limits": [{"type": "Container", "default": {"memory": "100Mi"}, "defaultRequest": SMALL}]}


@pytest.mark.parametrize(
    ("workload", "around", "patch", "note"),
    [
        pytest.param(ROOMY, vpa("Recreate"), None, "VerticalPodAutoscaler it manages", id="an active VPA"),
        pytest.param(ROOMY, vpa("Off"), [container(requests=SIZE)], "", id="a VPA that only recommends"),
        pytest.param(
            web([container(requests=BIG)], [container("mesh", requests=BIG), container(requests=BIG)]),
            {},
            [container(requests=SIZE)],
            "mesh: CPU and memory left alone: it is not in the template",
            id="an injected container",
        ),
        pytest.param(
            web([container(requests=SMALL)], [container(requests=SMALL)]),
            {"quotas": {"shop": [in_shop(ResourceQuota, status=QUOTA)]}},
            [container(requests=SIZE | {"memory": "100Mi"})],
            "ResourceQuota it, shared among 4 pods, has 50Mi of requests.memory left",
            id="the replicas share a quota",
        ),
        pytest.param(
            web([container()]),
            {"limit_ranges": {"shop": [in_shop(LimitRange, spec=DEFAULTS)]}},
            [container(requests=SIZE, limits={"memory": SIZE["memory"]})],
            "memory limit 100Mi ->",
            id="a LimitRange's default limit is in the way",
        ),
        pytest.param(
            web([container()], [container(requests=SMALL, limits={"memory": "100Mi"})]),
            {},
            [container(requests=SIZE, limits={"memory": SIZE["memory"]})],
            "memory limit 100Mi ->",
            id="so is one that only the pod shows",
        ),
        pytest.param(
            web([container(requests=SIZE)], [container(requests=BIG)]),
            {},
            None,
            "the template has these sizes already",
            id="a rollout is under way",
        ),
        pytest.param(
            replace(ROOMY, owner=OwnerReference("example.com/v1", "Database", "orders", "1")),
            {},
            None,
            "Database orders owns it",
            id="an operator's workload",
        ),
        pytest.param(
            web([container(limits=BIG)]), {}, [container(requests=LIMIT, limits=LIMIT)], "", id="Guaranteed"
        ),
        pytest.param(ROOMY, {"hidden_scalers": ["horizontalpodautoscalers"]}, None, "", id="hidden HPAs"),
        pytest.param(replace(ROOMY, template=None), {}, None, "known only by its pods", id="no template"),
    ],
)
def test_the_patch_and_why(workload, around, patch, note):
    report = assessed(workload, **around)
    notes = "\n".join(notes_on(report))
    assert patched(report) == patch
    assert note in notes if note else not notes


def test_an_oom_kill_that_only_a_sizer_remembers():
    status = {"containers": [{"name": "app", "oomKilledAt": "2Gi"}]}
    sizer = in_shop(Stored, spec={"targetRef": WEB}, status=status)
    report = assessed(ROOMY, sizers={("shop", "Deployment", "web"): [sizer]})
    assert report.containers[0].sizes["memory"].new_request > 2048 * MIB


@pytest.mark.parametrize(("usage", "is_lowered"), [(GAPS, False), (USAGE, True)], ids=["no use", "8 days"])
def test_an_old_oom_kill_alone_lowers_nothing(usage, is_lowered):
    size = assessed(ROOMY, {"app": usage._replace(oom_killed_at=300 * MIB)}).containers[0].sizes["memory"]
    assert (size.new_request < size.request, size.new_request > 300 * MIB) == (is_lowered, True)


def test_a_failed_read_is_not_called_too_little_data(capsys):
    report = assessed(ROOMY, TrimtabError("too many samples"))
    print_table(Report(0, 0, [report]))
    printed = capsys.readouterr().out
    assert (report.patch, "too many samples" in printed, "not enough data" in printed) == (None, True, False)


async def test_a_rollouts_patch_keeps_the_rest_of_each_container(tmp_path):
    def containers():
        return [
            container("log") | {"image": "a"},
            container(requests={"cpu": 1, "ephemeral-storage": "1Gi"}) | {"image": "b"},
        ]

    rollout = {"apiVersion": ROLLOUTS.api_version, "kind": "Rollout", "metadata": {"name": "web"}}
    file = tmp_path / "rollout.json"
    file.write_text(json.dumps(rollout | {"spec": {"template": {"spec": {"containers": containers()}}}}))
    report = assessed(web(containers(), resource=ROLLOUTS), qos="Guaranteed")
    (command,) = commands([report], Scope(None, None, None, False))
    flags = "--local", "-f", file, "-o", "json", *shlex.split(command)[-3:]
    code, output, errors = await run(await find_binary("kubectl"), "patch", *flags)
    assert code == 0, errors
    assert json.loads(output)["spec"]["template"]["spec"]["containers"] == [
        container("log", requests=LIMIT, limits=LIMIT) | {"image": "a"},
        container(requests=LIMIT | {"ephemeral-storage": "1Gi"}, limits=LIMIT) | {"image": "b"},
    ]


def test_a_command_is_for_the_same_cluster_whatever_its_name():
    (command,) = commands([assessed(ROOMY)], Scope(Path("/my files/config"), "it's $HOME", None, True))
    assert shlex.split(command)[:3] == ["kubectl", "--kubeconfig=/my files/config", "--context=it's $HOME"]


def test_csv_text_stays_text_and_numbers_stay_numbers(capsys):
    report = replace(assessed(web([container(requests=SMALL)])), namespace="1e5", notes=['=1+1,"a"\nb'])
    print_csv(Report(0, 0, [report]))
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["namespace"], row["notes"]) == ("'1e5", '\'=1+1,"a" b')
    assert float(row["cpuSaved"]) == 4 * (10 - NEED.cpu) / 1000


def test_the_longest_names_fit_in_120_columns(capsys):
    name = "c" * 63
    workload = web([container(name, requests={"cpu": "12345m", "memory": "1181116006400m"})])
    print_table(Report(0, 0, [replace(assessed(workload, {name: GAPS}), name="w" * 253, namespace="n" * 63)]))
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 120


@pytest.mark.parametrize("pod", [{}, {"containers": None}, {"containers": ["app"]}, {"containers": [{}]}])
def test_a_template_that_cannot_be_read_is_none(pod):
    assert read_template(pod) is None


@pytest.mark.parametrize(
    ("spelling", "is_it"),
    [("deploy", True), ("Deployments.apps", True), ("deployment.v1.apps", True), ("deployment.io", False)],
)
def test_kinds_are_spelt_as_for_kubectl(spelling, is_it):
    assert ROOMY.is_of_kind(spelling) == is_it


def test_history_that_has_stopped_is_warned_of():
    stopped = Usage(*(np.concatenate([samples, GAPS.cpu[:13]]) for samples in USAGE[:2]))
    assert "no sample of it from the last hour" in assessed(ROOMY, {"app": stopped}).notes[0]
    assert not assessed(ROOMY).notes
