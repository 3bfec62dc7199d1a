"""The manual's overlays, applied to a cluster of their own, with their pods really running."""

import json
import os

import pytest
import yaml

from deploy.generate import BASES
from tests.harness import admitting, installing
from tests.harness.installing import CUSTOM, EXTERNAL, api_services, rolled_out, untouched, verified
from tests.harness.services import eventually, kubectl, replicas, run
from trimtab.sandbox.binaries import find_binary
from trimtab.sandbox.manifests import workload

HOME = "autoscaling"


@pytest.fixture(scope="module")
async def sandbox(tmp_path_factory):
    async with installing.empty_cluster(tmp_path_factory.mktemp("cluster")) as box:
        await installing.restricted_namespace(box.admin, HOME)
        code, _, errors = await kubectl(box, "apply", "--server-side", "-k", BASES / "crds")
        assert code == 0, errors
        yield box


@pytest.fixture
def overlay(sandbox, tmp_path):
    """Gives `kubectl VERB` the overlay of that base, as kustomize builds it."""

    async def call(verb, base, **fields):
        kustomization = {
            "resources": [os.path.relpath(BASES / base, tmp_path)],
            "namespace": HOME,
            "images": [{"name": "trimtab", "newName": "registry.example/trimtab", "newTag": "7"}],
            **fields,
        }
        (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
        code, built, errors = await run(await find_binary("kustomize"), "build", tmp_path)
        assert (code, errors) == (0, "")
        code, _, errors = await kubectl(sandbox, verb, "-f", "-", stdin=built.encode())
        assert code == 0, errors
        assert "PodSecurity" not in errors

    return call


def merged(name, **contents):
    return {"name": name, "behavior": "merge", **contents}


async def test_install_scale_upgrade_and_uninstall(sandbox, admin, overlay, tmp_path):
    await admin.apply(installing.anothers_api_service(EXTERNAL))
    anothers = untouched((await api_services(admin))[EXTERNAL])
    quick = installing.quick_settings(sandbox)
    settings = yaml.safe_load((BASES / "with-nodes/main.settings.yaml").read_text())
    settings |= {"metrics": quick["metrics"], "replicas": quick["replicas"]}
    (tmp_path / "main.yaml").write_text(json.dumps(settings))
    (tmp_path / "nodes.yaml").write_text(json.dumps({"nodes": quick["nodes"]}))
    fields = {
        "configMapGenerator": [
            merged("trimtab-prometheus", literals=[f"url={sandbox.prometheus.url}"]),
            merged("trimtab-config", files=["settings.yaml=main.yaml"]),
            merged("trimtab-nodes-config", files=["settings.yaml=nodes.yaml"]),
        ],
        "replicas": [{"name": "trimtab-nodes", "count": 1}],
    }
    async with installing.running_pods(sandbox) as runner:
        await overlay("apply", "with-nodes", **fields)
        await rolled_out(admin, runner, HOME)
        assert {pod.container["image"] for pod in runner.pods.values()} == {"registry.example/trimtab:7"}
        await verified(sandbox, HOME, *CUSTOM)
        await installing.every_role_scales(sandbox, "shop")

        first_pods = {pod.name for pod in runner.serving("main")}
        settings["replicas"] = settings["replicas"] | {"tolerance": 0.05}
        (tmp_path / "main.yaml").write_text(json.dumps(settings))
        traffic = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/http_requests_per_second"
        async with installing.no_request_fails(admin, traffic):
            await overlay("apply", "with-nodes", **fields)
            await rolled_out(admin, runner, HOME)
        assert first_pods.isdisjoint(pod.name for pod in runner.serving("main"))
        sandbox.exporter.set("jobs_waiting", 500, namespace="shop")
        await eventually(lambda: replicas(admin, "shop", "worker"), 5)
        assert not [pod.name for pod in runner.pods.values() if "forbidden" in pod.process.log]

        await overlay("delete", "with-nodes", **fields)
        # Kustomize leaves the ConfigMaps of earlier settings.
        await kubectl(sandbox, "-n", HOME, "delete", "configmaps", "-l", "app.kubernetes.io/name=trimtab")
        await installing.only_the_crds_are_left(sandbox, runner)
        assert [untouched(each) for each in (await api_services(admin)).values()] == [anothers]
        assert await admin.get("autoscalers", "shop", "worker")
    await admin.delete("apiservices", "", EXTERNAL)


@pytest.mark.parametrize("base", ["adapter-only", "scaler-only", "with-sizing"])
async def test_a_role_works_alone_on_its_own_rights(sandbox, admin, overlay, namespace, base):
    fields = {
        "configMapGenerator": [merged("trimtab-prometheus", literals=[f"url={sandbox.prometheus.url}"])],
        "replicas": [{"name": "trimtab", "count": 1}],
        "namespace": namespace,
    }
    if base == "with-sizing":
        fields["replicas"] = [{"name": "trimtab", "count": 0}, {"name": "trimtab-sizing", "count": 1}]
        await admitting.hold_the_lease(admin, namespace)
    async with installing.running_pods(sandbox) as runner:
        await overlay("apply", base, **fields)
        await rolled_out(admin, runner, namespace)
        if base == "adapter-only":
            await verified(sandbox, namespace, *CUSTOM, EXTERNAL)
            sandbox.exporter.set("parcels_waiting", 7, namespace=namespace)
            path = f"/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/parcels_waiting"
            await eventually(lambda: admin.kube.get(path, dict), lambda reply: reply["items"])
        elif base == "with-sizing":
            await installing.a_new_pod_is_sized(admin, "sized")
        else:
            await installing.an_autoscaler_scales(sandbox, namespace)
        await overlay("delete", base, **fields)
        await eventually(lambda: api_services(admin), {})
        await eventually(lambda: admin.items("mutatingwebhookconfigurations"), [])


async def test_proportional_needs_only_a_namespace_and_an_image(sandbox, admin, overlay):
    await admin.apply(workload("kube-system", "coredns", 1))
    async with installing.running_pods(sandbox) as runner:
        await overlay("apply", "proportional-only", namespace="kube-system")
        await rolled_out(admin, runner, "kube-system")
        await eventually(lambda: replicas(admin, "kube-system", "coredns"), 2)
        await overlay("delete", "proportional-only", namespace="kube-system")
        await eventually(lambda: admin.items("pods", "kube-system", "app.kubernetes.io/name=trimtab"), [])
