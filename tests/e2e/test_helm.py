"""`helm install` into a cluster of its own, with the chart's pods really running."""

import base64
import itertools
import json
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import aiohttp
import pytest

from deploy.generate import CHART, VARIANTS
from tests.harness import admitting, installing
from tests.harness.installing import CUSTOM, EXTERNAL, api_services, rolled_out, untouched, verified
from tests.harness.real_pods import has_mount_namespaces
from tests.harness.services import eventually, replicas, run
from trimtab.sandbox.binaries import find_binary
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab_core.certificates import new_authority, new_server_certificate
from trimtab_core.kube.client import KubeError

HOME = "autoscaling"
RULE = {
    "seriesQuery": 'http_requests_total{namespace!="",pod!=""}',
    "resources": {"template": "<<.Resource>>"},
    "name": {"as": "traffic"},
    "metricsQuery": "sum(rate(<<.Series>>{<<.LabelMatchers>>}[4s])) by (<<.GroupBy>>)",
}


@pytest.fixture(scope="module")
async def sandbox(tmp_path_factory):
    async with installing.empty_cluster(tmp_path_factory.mktemp("cluster")) as box:
        await installing.restricted_namespace(box.admin, HOME)
        yield box


@pytest.fixture
async def helm(sandbox, tmp_path):
    program = await find_binary("helm")
    environment = {"HOME": str(tmp_path), "KUBECONFIG": str(sandbox.control_plane.kubeconfig)}

    async def call(*arguments, values=None, fails=False):
        given = ["--values=-"] if values else []
        code, output, errors = await run(
            *(program, f"--namespace={HOME}", *arguments, *given),
            stdin=json.dumps(values).encode(),
            env=environment,
            cwd=CHART.parents[2],
        )
        assert bool(code) == fails, errors
        assert "Warning" not in errors
        return errors if fails else output

    return call


def secret(name, files):
    data = {key: base64.b64encode(content).decode() for key, content in files.items()}
    return manifest("v1", "Secret", HOME, name, data=data)


def newer_chart(directory):
    """Its Autoscalers have a short name."""
    chart = shutil.copytree(CHART, directory / "newer")
    crd = chart / "generated/crds/autoscalers.yaml"
    crd.write_text(crd.read_text().replace("  names:\n", "  names:\n    shortNames: [newer]\n", 1))
    return chart


@pytest.mark.parametrize(
    ("namespace", "spec", "refusal"),
    [
        (HOME, {}, 'violates PodSecurity "restricted'),
        ("default", {"priorityClassName": "system-cluster-critical"}, "insufficient quota to match"),
    ],
    ids=["pod security", "critical pods"],
)
async def test_this_cluster_refuses_a_careless_pod(admin, namespace, spec, refusal):
    with pytest.raises(KubeError, match=refusal):
        await admin.apply(manifest("v1", "Pod", namespace, "plain", spec=pod_template("a", **spec)["spec"]))


async def test_install_scale_upgrade_uninstall_and_install_again(sandbox, admin, helm, tmp_path):
    await admin.apply(installing.anothers_api_service(EXTERNAL), secret("webhook", {"token": b"sesame"}))
    anothers = untouched((await api_services(admin))[EXTERNAL])
    values = {
        "prometheus": {"url": sandbox.prometheus.url},
        "roles": {"nodes": True, "sizing": True},
        "period": "500ms",
        "settings": installing.quick_settings(sandbox),
        "rules": {"default": False, "custom": [RULE]},
        "alertWebhook": {"token": {"secretName": "webhook"}},
        "networkPolicy": {"enabled": True},
        "dashboards": {"enabled": True},
        "deployments": {"nodes": {"replicas": 1}, "sizing": {"replicas": 1}},
    }
    await admitting.hold_the_lease(admin, HOME)
    async with installing.running_pods(sandbox) as runner:
        notes = await helm("install", "trimtab", CHART, "--wait", "--timeout=2m", values=values)
        assert "custom.metrics.k8s.io is served by trimtab" in notes
        assert "external.metrics.k8s.io is held by default/incumbent, and was left alone" in notes
        await rolled_out(admin, runner, HOME)
        await verified(sandbox, HOME, *CUSTOM)
        await installing.every_role_scales(sandbox, "shop", "traffic")
        await installing.a_new_pod_is_sized(admin, "sized")
        assert {pod.spec["nodeName"] for pod in runner.serving("main")} == {"one", "two"}
        await require_confinement(runner.serving("main")[0])
        assert await post_alerts(admin, "sesame") == 200
        assert await post_alerts(admin, "wrong") == 401

        before = await helm("get", "manifest", "trimtab")
        await helm("upgrade", "trimtab", CHART, values=values)
        assert await helm("get", "manifest", "trimtab") == before

        first_pods = {pod.name for pod in runner.serving("main")}
        change = {"settings": {"replicas": {"tolerance": 0.05}}}
        traffic = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/traffic"
        async with installing.no_request_fails(admin, traffic):
            await helm(
                "upgrade", "trimtab", newer_chart(tmp_path), "--reset-then-reuse-values", values=change
            )
            await rolled_out(admin, runner, HOME)
        assert first_pods.isdisjoint(pod.name for pod in runner.serving("main"))
        crd = await admin.get("customresourcedefinitions", "", "autoscalers.trimtab.dev")
        assert "newer" in crd["spec"]["names"]["shortNames"]
        sandbox.exporter.set("jobs_waiting", 500, namespace="shop")
        await eventually(lambda: replicas(admin, "shop", "worker"), 5)
        assert not [pod.name for pod in runner.pods.values() if "forbidden" in pod.process.log]

        await helm("uninstall", "trimtab")
        await installing.only_the_crds_are_left(sandbox, runner)
        assert [untouched(each) for each in (await api_services(admin)).values()] == [anothers]

        # Again, with the user's own certificate, and taking over by the command in the notes.
        authority = new_authority("ours")
        pair = new_server_certificate(authority, [f"trimtab.{HOME}.svc", f"trimtab-sizing.{HOME}.svc"])
        files = {
            "ca.crt": authority.certificate_pem,
            "tls.crt": pair.certificate_pem,
            "tls.key": pair.key_pem,
        }
        await admin.apply(secret("serving", files))
        values |= {"roles": {"sizing": True}, "tls": {"mode": "secret", "secretName": "serving"}}
        notes = await helm("install", "trimtab", CHART, "--set=deployments.main.replicas=0", values=values)
        (take_over,) = re.findall(r"helm (upgrade .*)", notes)
        await helm(*shlex.split(take_over), "--set=deployments.main.replicas=1")
        await rolled_out(admin, runner, HOME)
        await verified(sandbox, HOME, *CUSTOM, EXTERNAL)
        bundles = {
            base64.b64decode(each["spec"]["caBundle"]) for each in (await api_services(admin)).values()
        }
        assert bundles == {authority.certificate_pem}
        sandbox.exporter.set("jobs_waiting", 600, namespace="shop")
        await eventually(lambda: replicas(admin, "shop", "worker"), 6)

        await admitting.called_for(admin, "sized", "sized")

        await helm("uninstall", "trimtab")
        await eventually(lambda: api_services(admin), {})
        await eventually(lambda: admin.items("mutatingwebhookconfigurations"), [])


async def require_confinement(pod):
    if has_mount_namespaces():
        process = Path(f"/proc/{pod.process.handle.pid}")
        assert (process / "uid_map").read_text().split()[0] == str(pod.spec["securityContext"]["runAsUser"])
        assert re.search(r"^CapEff:\s+0+$", (process / "status").read_text(), re.MULTILINE)
        assert re.search(r"^\S+ / \S+ ro\b", (process / "mounts").read_text(), re.MULTILINE)


async def post_alerts(admin, token):
    address = (await admin.get("services", HOME, "trimtab"))["spec"]["clusterIP"]
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession() as session,
        session.post(f"http://{address}:8080/alerts", json={"alerts": []}, headers=headers) as response,
    ):
        return response.status


async def test_proportional_scales_a_workload_in_another_namespace(sandbox, admin, helm):
    await admin.apply(workload("kube-system", "coredns", 1))
    nodes = len(await admin.items("nodes"))
    values = {"proportional": {"namespace": "kube-system", "linear": {"nodesPerReplica": 0.5}}}
    async with installing.running_pods(sandbox) as runner:
        await helm("install", "dns", CHART, f"--values={VARIANTS}/proportional-only.yaml", values=values)
        await rolled_out(admin, runner, HOME)
        await eventually(lambda: replicas(admin, "kube-system", "coredns"), 2 * nodes)
        await helm("uninstall", "dns")
        await eventually(lambda: admin.items("pods", HOME, "app.kubernetes.io/instance=dns"), [])


async def test_the_built_in_roles_cover_autoscalers_and_sizers_as_they_do_hpas(admin, helm):
    async def verbs(role, resource):
        rules = (await admin.get("clusterroles", "", role))["rules"]
        return {verb for rule in rules if resource in rule["resources"] for verb in rule["verbs"]}

    await helm(
        *("install", "trimtab", CHART, "--set=prometheus.url=http://prometheus,roles.adapter=false"),
        "--set=roles.sizing=true,deployments.all.replicas=0",
    )
    for role, part in itertools.product(("view", "edit", "admin"), ("", "/status")):
        wanted = await verbs(role, f"horizontalpodautoscalers{part}")
        assert wanted
        await eventually(partial(verbs, role, f"autoscalers{part}"), wanted)
        assert await verbs(role, f"sizers{part}") == wanted
    assert not await verbs("admin", "nodegroups")
    await helm("uninstall", "trimtab")


async def test_the_notes_say_how_to_take_several_groups(admin, helm):
    await admin.apply(*map(installing.anothers_api_service, (CUSTOM[0], EXTERNAL)))
    options = "--dry-run=server", "--set=prometheus.url=http://prometheus,roles.replicas=false"
    assert "run one, with {custom,external}" in await helm("install", "other", CHART, *options)
    for name in (CUSTOM[0], EXTERNAL):
        await admin.delete("apiservices", "", name)


async def test_a_group_is_left_whole_to_whoever_holds_one_version(admin, helm):
    options = "other", CHART, "--set=prometheus.url=http://prometheus,roles.replicas=false"
    options += ("--set=deployments.main.replicas=0",)
    await admin.apply(installing.anothers_api_service(CUSTOM[0]))
    assert "custom.metrics.k8s.io is held by default/incumbent" in await helm("install", *options)
    assert list(await api_services(admin)) == [CUSTOM[0], EXTERNAL]

    # Another server then takes one that the release made.
    await admin.patch(
        "apiservices", "", EXTERNAL, {"spec": installing.anothers_api_service(EXTERNAL)["spec"]}
    )
    keep = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    assert f"kubectl annotate apiservice {EXTERNAL} helm" in await helm("upgrade", *options, fails=True)
    await admin.patch("apiservices", "", EXTERNAL, keep)
    await helm("upgrade", *options)
    await helm("uninstall", "other")
    left = await api_services(admin)
    assert [each["spec"]["service"]["name"] for each in left.values()] == ["incumbent", "incumbent"]
    for name in left:
        await admin.delete("apiservices", "", name)
