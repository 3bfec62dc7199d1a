"""status, explain, pause and resume on a real API server. The tests write the statuses."""

import asyncio
import json
import signal
import sys
import time
from contextlib import asynccontextmanager

import msgspec
import pytest
import yaml
from aiohttp import web
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.services import eventually, kubectl, run
from tests.harness.specs import autoscaler, scaler_spec
from trimtab.cli import main
from trimtab.operating.explanation import explanation
from trimtab.operating.pausing import annotations_for
from trimtab.operating.phrases import pause_in_brief, span
from trimtab.operating.report import AutoscalerReport
from trimtab.output import plain
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.serving import listen
from trimtab_core.times import format_time
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, REFRESH
from trimtab_scaler.resources.pause import PAUSED, PAUSED_REPLICAS, PAUSED_UNTIL, Pause, read_pause
from trimtab_scaler.resources.stored import Stored

NOW = 1_800_000_000
RBAC = "rbac.authorization.k8s.io"


def condition(kind, status, reason, message="words"):
    since = format_time(NOW - 60)
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since}


def decided(now):
    traffic = {"source": "sum(\n  rate(hits[1m])\n)", "value": "380", "target": "100", "replicas": 4}
    return {
        "observedGeneration": 1,
        "observedTime": format_time(now - 7200),
        "currentReplicas": 6,
        "desiredReplicas": 6,
        "state": "ScaleDownStabilized",
        "winner": "traffic",
        "summary": "traffic 380/100",
        "proposals": [
            {"name": "traffic", "type": "Prometheus", **traffic, "note": "2 series were summed"},
            {"name": "night", "type": "Schedule", "ceiling": 0},
            {"name": "lag", "type": "External", "target": "5", "error": "[red]no\x1b[2J series"},
        ],
        "explanation": ["the window holds 6", "maxReplicas allows it"],
        "nextChangeTime": format_time(now + 240),
        "conditions": [
            condition("AbleToScale", "True", "ScaleDownStabilized"),
            condition("ScalingLimited", "False", "DesiredWithinRange"),
            condition("MetricsHealthy", "False", "FailedGetExternalMetric"),
            condition("SelectorShared", "True", "ForeignPods", "pods of Job/x match"),
        ],
        "decisions": [
            {
                "time": format_time(now - (9 - n) * 3600),
                "fromReplicas": n,
                "toReplicas": n + 1,
                "reason": "load",
            }
            for n in range(2, 6)
        ],
    }


def explained(status, why_stored=None, annotations=None, generation=1, **spec):
    metadata = {
        "name": "web",
        "namespace": "shop",
        "generation": generation,
        "annotations": annotations or {},
    }
    stored = msgspec.convert({"metadata": metadata, "spec": scaler_spec(**spec), "status": status}, Stored)
    rows = explanation(AutoscalerReport.of(stored, NOW), why_stored)
    return [f"{label} {plain(line)}" for label, line in rows]


def test_a_whole_explanation():
    assert explained(decided(NOW)) == [
        "Autoscaler: web in shop, for Deployment/web, in Active mode",
        "Decided: just now, by the leader",
        "Replicas: 6 now, 6 desired (min 1, max 100): ScaleDownStabilized",
        "Metrics: traffic (Prometheus): value 380, target 100, proposes 4",
        "   from: sum( rate(hits[1m]) )",
        "   note: 2 series were summed",
        " night (Schedule): allows at most 0",
        " lag (External): target 5, proposes nothing",
        r"   failed: [red]no\x1b[2J series",
        "Winner: traffic",
        "Why: the window holds 6",
        " maxReplicas allows it",
        "Next change: possible from 2027-01-15T08:04:00Z (in 4m)",
        "Faults: ForeignPods, since 2027-01-15T07:59:00Z: pods of Job/x match",
        "History: 4h ago, 5 to 6: load",
        " 5h ago, 4 to 5: load",
        " 6h ago, 3 to 4: load",
    ]


@pytest.mark.parametrize(
    ("status", "options", "words"),
    [
        ({}, {"why_stored": "nobody"}, "never: this Autoscaler has no status yet"),
        (decided(NOW), {"why_stored": "nobody"}, "2h ago. This is the stored status"),
        ({"state": "Tracking"}, {"why_stored": "nobody"}, "at an unknown time"),
        (decided(NOW), {"generation": 2}, "the spec has changed since"),
        ({"proposals": 3}, {}, "cannot be read"),
        ({}, {"mode": "Observe"}, "changes nothing"),
        ({"currentReplicas": 0, "desiredReplicas": 0}, {}, "0 now, 0 desired"),
        (decided(NOW) | {"nextChangeTime": None}, {}, "as soon as the proposals call for one"),
        ({"conditions": [condition("AbleToScale", "False", "ConflictingHPA")]}, {}, "Faults: ConflictingHPA"),
        (decided(NOW), {"annotations": {PAUSED: "true"}}, "Next change: not until resumed"),
        (decided(NOW), {"annotations": {PAUSED_REPLICAS: "0"}}, "Next change: to 0, then not until resumed"),
        ({}, {"annotations": {PAUSED: "scale-down", PAUSED_REPLICAS: "3"}}, "not fall, with a floor of 3"),
        ({}, {"annotations": {PAUSED: "yes"}}, "should be true, false or scale-down"),
        (
            {},
            {"annotations": {PAUSED: "true", PAUSED_UNTIL: "9999-12-31T23:59:59-12:00"}},
            "paused-until should be a time",
        ),
    ],
)
def test_what_an_explanation_says(status, options, words):
    assert words in "\n".join(explained(status, **options))


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (59.6, "1m"), (61, "1m1s"), (3605, "1h"), (3725, "1h2m"), (90000, "1d1h")],
)
def test_spans(seconds, text):
    assert span(seconds) == text


@given(st.text(st.characters()))
def test_any_text_becomes_one_printable_line(text):
    assert plain(text).isprintable()


@given(st.builds(Pause, st.booleans(), st.none() | st.integers(0, 999_999_999), st.none() | st.just(NOW + 5)))
def test_the_service_reads_the_pause_that_was_meant(pause):
    written = {key: value for key, value in annotations_for(pause).items() if value is not None}
    assert read_pause(written, NOW) == pause
    assert " " not in pause_in_brief(pause, NOW)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pause", "name or --all"),
        ("resume web --all", "name or --all"),
        ("pause --all -A -n shop", "not both"),
        ("pause web --for 2", "such as 2s"),
        ("pause web --for 0", "from 1s to 1y"),
        ("pause web --replicas -1", "not in the range"),
        ("pause nodegroups", "name or --all"),
        ("pause nodegroup/spot --all", "name or --all"),
        ("pause web nodegroup/spot --replicas 3", "set minSize and maxSize"),
        ("pause node/a", "autoscaler/NAME or sizer/NAME or nodegroup/NAME,"),
        ("status -w web nodegroups", "one kind"),
        ("pause sizer/web --replicas 2", "--replicas is for Autoscalers"),
        ("pause web sizer/web --scale-down-only", "A paused Sizer changes no pod"),
        ("explain deployment/web", "NAME or autoscaler/NAME"),
        ("status autoscaler/", "NAME or autoscaler/NAME"),
    ],
)
def test_wrong_flags(arguments, message):
    result = CliRunner().invoke(main, [*arguments.split(), "--kubeconfig=absent"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


async def test_help_imports_nothing_heavy():
    script = "import sys, trimtab.cli; print({'aiohttp', 'pydantic', 'yaml', 'msgspec'} & set(sys.modules))"
    assert await run(sys.executable, "-c", script) == (0, "set()\n", "")


@pytest.fixture
async def trimtab(sandbox, admin, namespace):
    """Runs the program in a namespace that has `web`, with a status, and `worker`, without."""
    await admin.apply(
        autoscaler(namespace, "web", scaler_spec(target="storefront")),
        autoscaler(namespace, "worker", scaler_spec(target="worker", mode="Observe")),
    )
    await admin.patch("autoscalers", namespace, "web", {"status": decided(time.time())}, "status")

    async def command(*arguments, kubeconfig=sandbox.control_plane.kubeconfig):
        where = [] if {"-A", "-n"} & set(arguments) else ["-n", namespace]
        code, output, errors = await run(*PROGRAM, *arguments, *where, f"--kubeconfig={kubeconfig}")
        assert "Traceback" not in errors
        assert "\x1b" not in output + errors
        return code, output, errors

    yield command
    await admin.kube.send(Request("DELETE", AUTOSCALERS.path(namespace)))


async def annotations(admin, namespace, name="web"):
    return (await admin.get("autoscalers", namespace, name))["metadata"].get("annotations", {})


async def test_status(trimtab, namespace):
    table, everywhere, as_json, as_yaml, empty = await asyncio.gather(
        trimtab("status"),
        trimtab("status", "-A"),
        trimtab("status", "-o", "json"),
        trimtab("status", "autoscaler/web", "-oyaml"),
        trimtab("status", "-n", "kube-public"),
    )
    assert [" ".join(line.split()) for line in table[1].splitlines()] == [
        "NAME WORKLOAD MIN MAX REPLICAS DESIRED STATE PAUSED DECIDED WINNER TARGETS",
        "web Deployment/storefront 1 100 6 6 ScaleDownStabilized - 2h traffic traffic 380/100",
        "worker Deployment/worker 1 100 - - NoDecision - - - -",
    ]
    assert [namespace, "web"] in [line.split()[:2] for line in everywhere[1].splitlines()]
    items = json.loads(as_json[1])["items"]
    assert [(item["name"], item["mode"]) for item in items] == [("web", "Active"), ("worker", "Observe")]
    assert [item["status"] for item in yaml.safe_load(as_yaml[1])["items"]] == [items[0]["status"]]
    assert empty[:2] == (0, "")
    assert "No Autoscalers in namespace kube-public" in empty[2]


@asynccontextmanager
async def watching(sandbox, *arguments):
    command = (*PROGRAM, "status", "--watch", f"--kubeconfig={sandbox.control_plane.kubeconfig}", *arguments)
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)

    async def line():
        return (await asyncio.wait_for(process.stdout.readline(), 30)).decode()

    try:
        yield line
    finally:
        process.send_signal(signal.SIGINT)
        code = await process.wait()
    assert code == 130


@pytest.mark.usefixtures("trimtab")
async def test_a_watch_prints_only_what_changes(sandbox, admin, namespace):
    async with (
        watching(sandbox, "-n", namespace, "web") as row,
        watching(sandbox, "-n", namespace, "web", "-ojson") as record,
    ):
        assert [(await row()).split()[0] for _ in range(2)] == ["NAME", "web"]
        records = [await record()]
        for name, change in (
            ("worker", {"desiredReplicas": 2}),
            ("web", {"observedTime": format_time(time.time())}),
            ("web", {"desiredReplicas": 9}),
        ):
            await admin.patch("autoscalers", namespace, name, {"status": change}, "status")
        await admin.delete("autoscalers", namespace, "web")
        assert [(await row()).split()[5:7] for _ in range(2)] == [
            ["9", "ScaleDownStabilized"],
            ["-", "Deleted"],
        ]
        records += [await record(), await record()]
    seen = [(each["status"]["desiredReplicas"], each["deleted"]) for each in map(json.loads, records)]
    assert seen == [(6, False), (9, False), (9, True)]


@pytest.mark.parametrize("overtaken", [False, True], ids=["alone", "someone asks just after"])
async def test_explain_shows_the_leaders_answer(trimtab, admin, namespace, overtaken):
    async def lead():
        nonce = (await eventually(lambda: annotations(admin, namespace), lambda seen: REFRESH in seen))[
            REFRESH
        ]
        if overtaken:
            nonce = "another"
            await admin.patch(
                "autoscalers", namespace, "web", {"metadata": {"annotations": {REFRESH: nonce}}}
            )
        answer = {"refreshed": nonce, "desiredReplicas": 8}
        await admin.patch("autoscalers", namespace, "web", {"status": answer}, "status")

    (code, output, errors), _ = await asyncio.gather(trimtab("explain", "autoscaler/web"), lead())
    assert (code, errors) == (0, "")
    assert "just now, by the leader" in output
    assert "6 now, 8 desired" in output


async def test_explain_without_a_leader_gives_the_age(trimtab, admin, namespace):
    await admin.patch("autoscalers", namespace, "web", {"metadata": {"annotations": {REFRESH: "old"}}})
    await admin.patch("autoscalers", namespace, "web", {"status": {"refreshed": "old"}}, "status")
    text, data = await asyncio.gather(trimtab("explain", "web"), trimtab("explain", "web", "-ojson"))
    assert text[0] == 0
    assert "2h ago. This is the stored status" in text[1]
    assert "no leader answered in 3 s" in text[1]
    record = json.loads(data[1])
    assert (record["live"], record["ageSeconds"] // 3600) == (False, 2)


async def test_pause_and_resume(trimtab, sandbox, admin, namespace):
    await admin.patch("autoscalers", namespace, "web", {"metadata": {"annotations": {"team": "shop"}}})
    code, output, _ = await trimtab("pause", "web", "--replicas=20", "--scale-down-only", "--for=2h")
    assert code == 0
    assert output.startswith("autoscaler/web paused: the count may rise but not fall, with a floor of 20")
    await admin.apply(autoscaler(namespace, "web", scaler_spec(target="storefront")))  # a GitOps sync
    pause = read_pause(await annotations(admin, namespace), time.time())
    assert pause == Pause(True, 20, pytest.approx(time.time() + 7200, abs=60))

    code, output, errors = await trimtab("pause", "--all")
    assert (code, len(output.splitlines())) == (0, 2)
    assert "autoscaler/worker is in Observe mode" in errors
    assert await annotations(admin, namespace) == {"team": "shop", PAUSED: "true"}

    await kubectl(sandbox, "annotate", "-n", namespace, "autoscaler", "worker", f"{PAUSED}-")
    assert await trimtab("resume", "web", "worker") == (
        0,
        "autoscaler/web resumed\n",
        "autoscaler/worker was not paused.\n",
    )
    stored = await admin.get("autoscalers", namespace, "web")
    assert (stored["metadata"]["annotations"], stored["metadata"]["generation"]) == ({"team": "shop"}, 1)


async def test_unknown_and_ambiguous_names_change_nothing(trimtab, admin, namespace):
    await admin.apply(*(autoscaler(each, "twin", scaler_spec()) for each in (namespace, "kube-node-lease")))
    cases = {
        ("pause", "web", "wroker"): "Did you mean 'worker'?",
        ("explain", "storefront"): "Did you mean 'web'?",
        ("status", "twin", "-n", "kube-public"): "Did you mean -n kube-node-lease?",
        ("pause", "twin", "-A"): "Choose one with -n",
        ("pause", "--all", "-n", "kube-public"): "nothing was paused",
    }
    try:
        results = await asyncio.gather(*(trimtab(*arguments) for arguments in cases))
    finally:
        await admin.delete("autoscalers", "kube-node-lease", "twin")
    for (code, output, errors), message in zip(results, cases.values(), strict=True):
        assert (code, output) == (1, "")
        assert message in errors
    assert await annotations(admin, namespace) == {}


async def test_with_few_rights(trimtab, sandbox, admin, namespace):
    ours = {"apiGroups": ["trimtab.dev"], "resources": ["autoscalers"]}
    rules = [ours | {"verbs": ["get", "list"]}, ours | {"verbs": ["patch"], "resourceNames": ["worker"]}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "reader"}],
    }
    await admin.apply(
        manifest(f"{RBAC}/v1", "Role", namespace, "reader", rules=rules),
        manifest(f"{RBAC}/v1", "RoleBinding", namespace, "reader", **binding),
    )
    kubeconfig = sandbox.control_plane.certificate_kubeconfig("reader")
    commands = ("explain", "web"), ("pause", "--all"), ("status", "-A"), ("status", "-w")
    explain, pause, everywhere, watch = await asyncio.gather(
        *(trimtab(*arguments, kubeconfig=kubeconfig) for arguments in commands)
    )
    assert [explain[0], pause[0], everywhere[0], watch[0]] == [0, 1, 1, 1]
    assert "This is the stored status" in explain[1]
    assert "you may not patch Autoscalers" in explain[1]
    assert pause[1].startswith("autoscaler/worker paused")
    assert "1 of 2 Autoscalers were not paused" in pause[2]
    assert "you may not list Autoscalers in all namespaces" in everywhere[2]
    assert "you may not watch Autoscalers" in watch[2]


async def test_a_missing_crd(trimtab, admin, tmp_path):
    """Other tests need the CRD, so the API server is asked about a group that it really lacks."""

    async def relay(request):
        with pytest.raises(KubeError) as refusal:
            await admin.kube.get(request.path.replace("trimtab.dev", "absent.dev"), dict)
        return web.Response(status=refusal.value.code, text=str(refusal.value))

    async with listen(relay, "127.0.0.1", 0) as port:
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        for arguments in (["status"], ["explain", "web"]):
            code, _, errors = await trimtab(*arguments, kubeconfig=tmp_path / "config")
            assert code == 1
            assert "trimtab crds | kubectl apply -f -" in errors
