"""`trimtab rightsize` on a real API server and Prometheus, and its patches with the real kubectl."""

import csv
import json
import os
import time
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from tests.harness.backfill import counter, prometheus_with_past
from tests.harness.services import eventually, run
from trimtab.cli import main
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest, workload

SHOP, INFRA = "rightsize-shop", "rightsize-infra"
MIB = 2**20
BIG = {"cpu": "1", "memory": "1Gi"}


def container(name="app", requests=None, limits=None, **more):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"name": name, "image": "simulated", "resources": resources, **more}


def template(app, *containers, **spec):
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": list(containers), **spec}}


def deployment(name, replicas, *containers, kind="Deployment", **spec):
    made = workload(SHOP, name, replicas, template(name, *containers, **spec), kind)
    made["metadata"]["labels"] = {"app": name}
    return made


def objects():
    sidecars = [container("setup", BIG), container("proxy", BIG, restartPolicy="Always")]
    job = {"spec": {"template": template("nightly", container(requests=BIG), restartPolicy="Never")}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"}
    daemon = workload(INFRA, "agent", 1, template("agent", container(requests=BIG)), "DaemonSet")
    del daemon["spec"]["replicas"]
    daemon["metadata"]["labels"] = {"app": "agent"}
    daemon["spec"]["template"]["spec"]["nodeName"] = "roomy"  # other tests' nodes come and go
    return [
        *(manifest("v1", "Namespace", "", name) for name in (SHOP, INFRA)),
        daemon,
        deployment("web", 2, container(requests=BIG, limits={"memory": "2Gi"}), initContainers=sidecars),
        deployment("db", 1, container(limits=BIG), kind="StatefulSet"),
        deployment("free", 1, container()),
        deployment("scaled", 1, container(requests=BIG)),
        deployment("young", 1, container(requests=BIG)),
        deployment("killed", 1, container(requests={"memory": "64Mi"}, limits={"memory": "128Mi"})),
        manifest("batch/v1", "CronJob", SHOP, "nightly", spec={"schedule": "0 0 29 2 *", "jobTemplate": job}),
        manifest(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            SHOP,
            "scaled",
            spec={"scaleTargetRef": target, "maxReplicas": 1},
        ),
    ]


def usage(pod, name, start, end, namespace=SHOP, cluster="eu", times=1):
    labels = f'{{namespace="{namespace}",pod="{pod}",container="{name}",cluster="{cluster}"}}'

    def steady(value):
        return lambda t: value * times if start < t <= end else None

    return {
        f"container_cpu_usage_seconds_total{labels}": counter(steady(0.1)),
        f"container_memory_working_set_bytes{labels}": steady(200 * MIB),
    }


@pytest.fixture(scope="module")
async def shop(sandbox):
    """Every container has used 100m and 200Mi, for all but the last hour in pods that have since gone."""
    admin = sandbox.admin
    await admin.apply(*objects())
    pods = await eventually(
        lambda: admin.items("pods", SHOP),
        lambda pods: [pod["status"]["phase"] for pod in pods] == ["Running"] * 7,
    )
    now = time.time()
    end = now + 900  # so that there is a present use for as long as the tests take
    past = [(f"{name}-7d9c6b5f4-x2x2x", "app") for name in ("web", "free", "scaled")]
    past += [("web-7d9c6b5f4-x2x2x", "proxy"), ("db-0", "app"), ("nightly-29000000-x2x2x", "app")]
    spans = dict.fromkeys(past, (0, now - 3600))
    for pod in pods:
        name, app = pod["metadata"]["name"], pod["metadata"]["labels"]["app"]
        if app == "killed":
            ended = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
            status = {"name": "app", "image": "simulated", "imageID": "", "ready": True, "restartCount": 1}
            patch = {"status": {"containerStatuses": [status | {"lastState": ended}]}}
            await admin.patch("pods", SHOP, name, patch, "status")
        else:
            for each in ("app", "proxy") if app == "web" else ("app",):
                spans[name, each] = (0 if app == "db" else now - 3600, end)
    series = {key: value for who, span in spans.items() for key, value in usage(*who, *span).items()}
    series |= usage("agent-x2x2x", "app", 0, now, INFRA)
    series |= usage("agent-z4z4z", "app", 0, now, INFRA, cluster="us", times=3)
    await eventually(lambda: admin.items("pods", INFRA), bool)

    async with prometheus_with_past(series, days=3, end=end, interval=120) as prometheus:

        async def rightsize(
            *flags, kubeconfig=sandbox.control_plane.kubeconfig, scope=f"-n{SHOP}", **options
        ):
            where = f"--kubeconfig={kubeconfig}", scope, f"--prometheus-url={prometheus.url}"
            return await run(*PROGRAM, "rightsize", *where, *flags, **options)

        code, output, errors = await rightsize("-o", "json")
        assert code == 0, errors
        report = json.loads(output)
        yield SimpleNamespace(
            rightsize=rightsize, report=report, by_name={each["name"]: each for each in report["workloads"]}
        )
    for name in (SHOP, INFRA):
        await admin.delete("namespaces", "", name)


def test_replaced_pods_count_and_the_saving_is_for_every_replica(shop):
    web = shop.by_name["web"]
    assert [each["name"] for each in web["containers"]] == ["app", "proxy"]
    app = web["containers"][0]
    assert app["historySeconds"] > 2.8 * 86_400
    assert 0.1 <= app["cpu"]["newRequest"] == app["cpu"]["recommended"] < 0.2
    assert 200 * MIB < app["memory"]["newRequest"] < 400 * MIB
    assert app["memory"]["saved"] == 2 * (1024 * MIB - app["memory"]["newRequest"])
    assert web["saved"] == {"cpu": 2, "memory": 2048 * MIB}  # down to what its init container needs
    saved = sum(each["saved"]["memory"] for each in shop.by_name.values())
    assert shop.report["totals"]["memory"]["saved"] == saved


def test_an_hour_of_history_gives_no_guess(shop):
    young = shop.by_name["young"]
    (app,) = young["containers"]
    assert (app["cpu"]["recommended"], app["memory"]["recommended"], young["patch"]) == (None, None, None)


def test_an_oom_kill_needs_no_sample(shop):
    (app,) = shop.by_name["killed"]["containers"]
    assert (app["historySeconds"], app["oomKilledAt"], app["cpu"]["recommended"]) == (0, 128 * MIB, None)
    assert app["memory"]["newLimit"] >= app["memory"]["newRequest"] > 128 * MIB


def test_a_request_that_an_hpa_divides_by_is_left_alone(shop):
    (app,) = shop.by_name["scaled"]["containers"]
    assert "HorizontalPodAutoscaler scaled" in app["cpu"]["leftAlone"]
    assert (app["cpu"]["newRequest"], app["memory"]["saved"] > 0) == (1, True)


def test_every_class_is_kept(shop):
    classes = {name: (each["qosClass"], each["newQosClass"]) for name, each in shop.by_name.items()}
    assert (classes["db"], classes["free"]) == (("Guaranteed",) * 2, ("BestEffort",) * 2)
    assert all(before == after for before, after in classes.values())
    free = shop.by_name["free"]
    assert (free["containers"][0]["cpu"]["recommended"] > 0, free["patch"]) == (True, None)


async def test_the_table_and_progress_on_a_terminal(shop):
    code, output, errors = await shop.rightsize(env=os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm"})
    print(output)
    assert (code, "Reading the history of 7 workloads" in errors, "\x1b" in output) == (0, True, False)
    assert max(map(len, output.splitlines())) <= 120
    assert "1Gi (not enough data)" in output
    assert output.partition("Evicted first")[2].splitlines()[2].split()[2].startswith(f"{SHOP}/free-")
    assert errors.endswith("The order of eviction leaves out 1 pod whose use is not known.\n")


async def test_a_reader_of_one_namespace_gets_remarks_and_the_report(shop, sandbox):
    rules = [{"apiGroups": ["", "apps"], "resources": ["pods", "deployments"], "verbs": ["list"]}]
    rbac = "rbac.authorization.k8s.io"
    role = {"apiGroup": rbac, "kind": "Role", "name": "reader"}
    await sandbox.admin.apply(
        manifest(f"{rbac}/v1", "Role", SHOP, "reader", rules=rules),
        manifest(
            f"{rbac}/v1", "RoleBinding", SHOP, "reader", roleRef=role, subjects=[role | {"kind": "User"}]
        ),
    )
    kubeconfig = sandbox.control_plane.certificate_kubeconfig("reader")
    code, output, errors = await shop.rightsize("-l", "app=web", "-o", "csv", kubeconfig=kubeconfig)
    assert code == 0, errors
    rows = list(csv.DictReader(output.splitlines()))
    assert [(row["workload"], row["container"]) for row in rows] == [
        ("deployment/web", "app"),
        ("deployment/web", "proxy"),
    ]
    assert float(rows[0]["cpuSaved"]) > 1.6
    assert "You may not list nodes, so" in errors
    assert "You may not list resourcequotas, so" in errors
    assert "rollouts" not in errors  # denied too, but the cluster has none

    code, output, errors = await shop.rightsize("-o", "patch", kubeconfig=kubeconfig)
    assert (code, output) == (1, "")
    assert "you may not list horizontalpodautoscalers.autoscaling" in errors


async def test_every_namespace_of_one_cluster_in_a_shared_prometheus(shop, tmp_path):
    """The other cluster has the same DaemonSet, which uses three times as much there."""
    settings = tmp_path / "settings.yaml"
    settings.write_text('sizing: {match: cluster="eu"}')

    async def report(*flags):
        chosen = f"--settings={settings}", "-l", "app in (agent, scaled)", "-o", "json"
        code, output, errors = await shop.rightsize(*chosen, *flags, scope="-A")
        assert code == 0, errors
        return {(each["namespace"], each["name"]): each for each in json.loads(output)["workloads"]}

    here, there = await report(), await report('--match=cluster="us"')
    agent, scaled = (INFRA, "agent"), (SHOP, "scaled")
    assert (here[agent]["kind"], here[agent]["replicas"]) == ("DaemonSet", 1)
    (patched,) = here[agent]["patch"]["spec"]["template"]["spec"]["containers"]
    assert patched["resources"]["requests"]["memory"] == "230Mi"
    assert there[agent]["containers"][0]["memory"]["recommended"] == 690 * MIB
    assert [bool(each[scaled]["containers"][0]["historySeconds"]) for each in (here, there)] == [True, False]


async def test_a_class_on_request_changes_the_order_of_eviction(shop):
    _, output, _ = await shop.rightsize("deploy/free", "sts/db", "--qos=guaranteed", "-o", "yaml")
    report = yaml.safe_load(output)
    assert [each["newQosClass"] for each in report["workloads"]] == ["Guaranteed"] * 2
    first = report["evictionOrder"][0]
    assert (first["name"].startswith("free-"), first["place"], first["newPlace"]) == (True, 1, 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["deployment/wbe"], "Did you mean deployment/web?"),
        (["--prometheus-url=http://127.0.0.1:1"], "cannot reach Prometheus"),
    ],
)
async def test_a_failure_is_one_line(shop, flags, message):
    code, output, errors = await shop.rightsize(*flags)
    assert (code, output, message in errors, errors.count("\n")) == (1, "", True, 1), errors


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["web"], "Give KIND/NAME"),
        (["deploy/web", "-l", "a=b"], "Give names or -l"),
        (["-l", "=web"], "cannot read the selector"),
        (["--since=8"], "is not a duration"),
        (["--match=cluster"], "not a list of label matchers"),
    ],
)
def test_bad_flags_are_refused_before_any_request(flags, message):
    result = CliRunner().invoke(
        main, ["rightsize", "--kubeconfig=absent", "--prometheus-url=http://127.0.0.1:1", *flags]
    )
    assert (result.exit_code in (1, 2), message in result.stderr) == (True, True), result.stderr


async def test_the_patches_apply_with_kubectl_and_then_there_are_none(shop, sandbox, tmp_path):
    """Last, since it changes the shop."""
    admin = sandbox.admin
    _, script, _ = await shop.rightsize("-o", "patch")
    print(script)
    (tmp_path / "kubectl").symlink_to(sandbox.binaries["kubectl"])
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    code, output, errors = await run("sh", "-e", stdin=script.encode(), env=environment)
    assert code == 0, errors
    assert [line.partition("/")[2] for line in output.splitlines()] == [
        f"{name} patched" for name in ("nightly", "killed", "scaled", "web", "db")
    ]

    def size_of(name):
        app = shop.by_name[name]["containers"][0]
        return {
            "cpu": f"{app['cpu']['newRequest'] * 1000:.0f}m",
            "memory": f"{app['memory']['newRequest'] // MIB}Mi",
        }

    size, limit = size_of("web"), size_of("db")
    assert limit["memory"] == "260Mi"
    web = (await admin.get("deployments", SHOP, "web"))["spec"]["template"]["spec"]
    assert [each["resources"] for each in web["containers"] + web["initContainers"]] == [
        {"requests": size, "limits": {"memory": "2Gi"}},
        {"requests": BIG},
        {"requests": size},
    ]
    job = (await admin.get("cronjobs", SHOP, "nightly"))["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert job["containers"][0]["resources"]["requests"]["memory"] == size["memory"]

    async def database():
        pods = await admin.items("pods", SHOP, "app=db")
        return [(pod["status"]["qosClass"], pod["spec"]["containers"][0]["resources"]) for pod in pods]

    await eventually(database, [("Guaranteed", {"requests": limit, "limits": limit})])
    assert (await shop.rightsize("-o", "patch"))[:2] == (0, "")
