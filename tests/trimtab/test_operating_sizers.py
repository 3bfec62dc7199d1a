"""Sizers in status, explain, pause, resume and release, with no service. The tests write the statuses."""

import asyncio
import json
import time
from dataclasses import replace

import msgspec
import pytest

from tests.harness.releasing import commands_in
from tests.harness.services import eventually
from tests.harness.specs import autoscaler, scaler_spec
from trimtab.commands.parameters import Kind, Scope, Target
from trimtab.operating import store
from trimtab.operating.explaining import show_explanation
from trimtab.operating.listing import show_status
from trimtab.operating.pausing import end_pause, set_pause
from trimtab.operating.releasing.release import release_targets
from trimtab.operating.releasing.templates import fallbacks
from trimtab.operating.report import SizerReport
from trimtab.operating.sizer_explanation import sizer_explanation
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import Request
from trimtab_core.times import format_time
from trimtab_scaler.fitting.objects import SizedSpec
from trimtab_scaler.resources.pause import PAUSED, RELEASED
from trimtab_scaler.resources.sizer import SIZERS, ContainerSizeStatus
from trimtab_scaler.resources.stored import Stored

NOW = 1_800_000_000
WEB, ALL = Target(Kind.SIZER, "web"), Target(Kind.SIZER)
SPEC = {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}, "mode": "InPlace"}
STATUS = {
    "state": "Resizing",
    "summary": "resizing 1 pod",
    "pods": 2,
    "sizedPods": 1,
    "qosClass": "Burstable",
    "targetQosClass": "Guaranteed",
    "containers": [
        {
            "name": "app",
            "present": {"cpu": "1", "memory": "128Mi"},
            "recommended": {"cpu": "250m", "memory": "200Mi"},
            "target": {"memory": "200Mi"},
            "historySeconds": 90_000,
            "oomKilledAt": "128Mi",
            "note": "an HPA divides by cpu",
        },
        {"name": "proxy", "present": {"cpu": "100m"}},
    ],
    "changes": [{"time": format_time(NOW - 120), "action": "Resized", "message": "shop-1"}],
}


def report(status, annotations=None):
    metadata = {"name": "web", "namespace": "shop", "annotations": annotations or {}}
    return SizerReport.of(
        msgspec.convert({"metadata": metadata, "spec": SPEC, "status": status}, Stored), NOW
    )


def test_a_whole_explanation():
    unmet = {
        "type": "Applying",
        "status": "False",
        "lastTransitionTime": format_time(NOW),
        "message": "words",
    }
    conditions = [unmet | {"reason": "Paused"}, unmet | {"type": "Recommending", "reason": "NotEnoughData"}]
    rows = sizer_explanation(report(STATUS | {"conditions": conditions}, {PAUSED: "scale-down"}), None)
    assert [f"{label} {line}" for label, line in rows] == [
        "Sizer: web in shop, for Deployment/shop, in InPlace mode",
        "Decided: by the leader, which is running, and writes each change",
        "Pods: 1 of 2 have the target: Resizing",
        "Paused: the size of each pod is held where it is, until `trimtab resume`",
        "Why: resizing 1 pod",
        "Containers: app, with 1d1h of history",
        "   cpu: 1 now, 250m recommended, left alone",
        "   memory: 128Mi now, 200Mi recommended, target 200Mi",
        "   OOM-killed at 128Mi",
        "   note: an HPA divides by cpu",
        " proxy, with no history",
        "   cpu: 100m now, not enough data",
        "   memory: none now, not enough data",
        "QoS class: Burstable now, Guaranteed at the target",
        "Held back: NotEnoughData, since 2027-01-15T08:00:00Z: words",
        "History: 2m ago, Resized: shop-1",
    ]


@pytest.mark.parametrize(
    ("status", "cells"),
    [
        pytest.param(
            STATUS, ("1100m", "128Mi->200Mi", "1/2", "Resizing"), id="a pod's containers are summed"
        ),
        pytest.param({}, (None, None, None, "NoDecision"), id="no status"),
        pytest.param({"pods": "many"}, (None, None, None, "Unreadable"), id="another version's"),
    ],
)
def test_a_row(status, cells):
    assert report(status).cells()[3:7] == cells


def sized(requests=None, limits=None):
    container = {"name": "app", "resources": {"requests": requests or {}, "limits": limits or {}}}
    return msgspec.convert({"containers": [container]}, SizedSpec)


KILLED = {"oomKilledAt": "1Gi"}


@pytest.mark.parametrize(
    ("template", "pods", "status", "told"),
    [
        pytest.param(sized({"cpu": "1"}), [sized({"cpu": "1000m"})], {}, [], id="another spelling"),
        pytest.param(sized(limits={"cpu": "1"}), [sized({"cpu": "1"}, {"cpu": "1"})], {}, [], id="defaulted"),
        pytest.param(
            sized(), [sized({"cpu": "50m"})], {}, ["cpu request from 50m to none"], id="asks nothing"
        ),
        pytest.param(
            sized({"cpu": "1"}),
            [sized({"cpu": each}) for each in ("1", "2", "500m", "2")],
            {},
            ["cpu request from 500m or 2 to 1"],
            id="pods of several sizes",
        ),
        pytest.param(
            sized({"memory": "1Gi"}, {"memory": "1Gi"}),
            [sized({"memory": "1Gi"}, {"memory": "2Gi"})],
            KILLED,
            ["memory limit from 2Gi to 1Gi", "OOM-killed at, 1Gi"],
            id="back to a limit that killed it",
        ),
        pytest.param(
            sized({"memory": "1Gi"}, {"memory": "2Gi"}), [], KILLED, [], id="the limit has been raised since"
        ),
        pytest.param(
            sized({"cpu": "1"}), [], {"target": {"cpu": "2"}}, ["cpu request from 2 to 1"], id="between runs"
        ),
    ],
)
def test_what_a_new_pod_falls_back_to(template, pods, status, told):
    containers = [ContainerSizeStatus.model_validate({"name": "app"} | status)]
    for line, ending in zip(fallbacks(template, pods, containers), told, strict=True):
        assert line.endswith(f" {ending}.")


@pytest.fixture
async def stores(admin, namespace):
    await admin.apply(
        manifest(SIZERS.api_version, "Sizer", namespace, "web", spec=SPEC),
        autoscaler(namespace, "web", scaler_spec()),
    )
    await admin.patch("sizers", namespace, "web", {"status": STATUS}, "status")
    yield store.Stores(admin.kube, Clock(), namespace)
    for kind in "sizers", "autoscalers":
        await admin.delete(kind, namespace, "web")


async def marks(admin, namespace, kind="sizers"):
    return (await admin.get(kind, namespace, "web"))["metadata"].get("annotations", {})


def pause(stores, *targets):
    return set_pause(stores, targets, scale_down_only=False, replicas=None, seconds=None)


def release(stores, *targets, dry_run=False):
    return release_targets(
        stores, Scope(None, "it's", stores.namespace, False), targets, dry_run=dry_run, form=None
    )


async def test_status_lists_them_beside_the_autoscalers(stores, capsys):
    await show_status(stores, [], None)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[3:5]] == [
        "SIZER WORKLOAD MODE CPU MEMORY SIZED STATE PAUSED WHY",
        "web Deployment/shop InPlace 1100m 128Mi->200Mi 1/2 Resizing - resizing 1 pod",
    ]
    await show_status(stores, [WEB], "json")
    data = json.loads(capsys.readouterr().out)
    assert (data["items"], [each["status"]["sizedPods"] for each in data["sizers"]]) == ([], [1])
    with pytest.raises(TrimtabError, match="Did you mean 'web'"):
        await show_status(stores, [Target(Kind.SIZER, "shop")], None)


async def test_explain_tells_whether_a_leader_is_running(admin, namespace, stores, capsys):
    async def is_live(age):
        renewed = format_time(time.time() - age).replace("Z", ".000000Z")
        tenure = {"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": renewed}
        await admin.apply(
            manifest("coordination.k8s.io/v1", "Lease", namespace, "trimtab-sizing", spec=tenure)
        )
        await show_explanation(stores, WEB, "json")
        return json.loads(capsys.readouterr().out)["live"]

    assert await is_live(630)  # this machine's clock may be ahead
    for lease in await admin.items("leases"):  # an earlier test's leader may have been killed
        if lease["metadata"]["name"] == "trimtab-sizing":
            await admin.delete("leases", lease["metadata"]["namespace"], "trimtab-sizing")
    assert not await is_live(661)


async def test_a_pause_takes_sizers_only_when_they_are_named(admin, namespace, stores, capsys):
    await pause(stores, Target(Kind.AUTOSCALER))
    assert f"`trimtab pause sizers --all -n {namespace}`" in capsys.readouterr().err
    assert await marks(admin, namespace) == {}
    await pause(stores, ALL)
    assert "a new pod gets its template's requests" in capsys.readouterr().err
    await end_pause(stores, [Target(Kind.AUTOSCALER)])
    assert "Some Sizers are still paused" in capsys.readouterr().err
    assert await marks(admin, namespace) == {PAUSED: "true"}
    await end_pause(stores, [WEB])
    assert await marks(admin, namespace) == {}


async def test_a_release_tells_which_pods_would_lose_their_size(admin, namespace, stores, capsys):
    async def pods():
        return [pod for pod in await admin.items("pods", namespace) if pod["status"]["phase"] == "Running"]

    await admin.apply(*(workload(namespace, name, 1, pod_template(name)) for name in ("shop", "shop-2")))
    for pod in await eventually(pods, lambda found: len(found) == 2):
        memory = "200Mi" if pod["metadata"]["labels"]["app"] == "shop" else "300Mi"
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = memory
        path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/resize"
        await admin.kube.send(Request("PATCH", path, {"spec": {"containers": pod["spec"]["containers"]}}))

    await release(stores, WEB, dry_run=True)
    planned = capsys.readouterr().out
    assert await marks(admin, namespace) == {}
    await release(stores)
    output = capsys.readouterr().out
    assert output.endswith(planned.replace(" (dry run)", ""))
    assert planned.splitlines()[2:4] == [
        "  A new pod's app gets the template's size: memory request from 200Mi to 128Mi.",
        "  The template gives app no more memory than it was OOM-killed at, 128Mi.",
    ]
    assert commands_in(output) == [
        f"""trimtab '--context=it'"'"'s' rightsize deployment/shop -n {namespace} -o patch """
        '--prometheus-url "$PROMETHEUS_URL"'
    ]
    found = await asyncio.gather(marks(admin, namespace), marks(admin, namespace, "autoscalers"))
    assert found == [{RELEASED: "true"}] * 2


@pytest.mark.parametrize("absent", [Kind.SIZER, Kind.AUTOSCALER])
async def test_one_crd_may_be_absent(admin, namespace, stores, absent, monkeypatch, capsys):
    monkeypatch.setitem(store._RESOURCES, absent, replace(store._RESOURCES[absent], group="absent.dev"))
    present = "autoscalers" if absent is Kind.SIZER else "sizers"
    await show_status(stores, [], None)
    assert "web" in capsys.readouterr().out
    await release(stores)
    assert await marks(admin, namespace, present) == {RELEASED: "true"}
    await end_pause(stores, [Target(Kind.AUTOSCALER), ALL])
    assert await marks(admin, namespace, present) == {}
    with pytest.raises(TrimtabError, match=f"the {absent} CRD is not installed"):
        await pause(stores, Target(absent))
