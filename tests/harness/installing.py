"""A cluster to install trimtab into, and each role's scenario for after that."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

from tests.harness import admitting
from tests.harness.pools import Pool
from tests.harness.real_pods import real_pods
from tests.harness.services import QUICK, eventually, kubectl, replicas
from tests.harness.specs import autoscaler, hpa, pods_metric, scaler_spec
from trimtab.sandbox.cluster import open_sandbox
from trimtab.sandbox.install import is_available
from trimtab.sandbox.manifests import application, manifest, workload
from trimtab_core.kube.client import KubeError

CUSTOM = ["v1beta1.custom.metrics.k8s.io", "v1beta2.custom.metrics.k8s.io"]
EXTERNAL = "v1beta1.external.metrics.k8s.io"
CRDS = ["autoscalers.trimtab.dev", "nodegroups.trimtab.dev", "sizers.trimtab.dev"]
INSTALLED_KINDS = (
    "deployments,services,configmaps,secrets,serviceaccounts,roles,rolebindings,clusterroles,"
    "clusterrolebindings,poddisruptionbudgets,resourcequotas,networkpolicies,apiservices,"
    "mutatingwebhookconfigurations"
)

# As on GKE: a critical pod is admitted only where a quota covers it.
_CRITICAL = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
_QUOTA_RULE = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "ResourceQuotaConfiguration",
    "limitedResources": [{"resource": "pods", "matchScopes": [_CRITICAL]}],
}
_ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [{"name": "ResourceQuota", "configuration": _QUOTA_RULE}],
}


@asynccontextmanager
async def empty_cluster(directory):
    """A sandbox of its own, with two nodes and no CRDs."""
    (directory / "admission.json").write_text(json.dumps(_ADMISSION))
    async with open_sandbox(
        {"horizontal-pod-autoscaler-sync-period": "1s"},
        "500ms",
        api_server_flags={"admission-control-config-file": directory / "admission.json"},
        crds=False,
    ) as sandbox:
        for name in ("one", "two"):
            await sandbox.kubelet.add_node(name, {"cpu": "32", "memory": "64Gi"})
        yield sandbox


@asynccontextmanager
async def running_pods(sandbox):
    """Runs whatever gets installed, and then requires that none of it crashed."""
    async with real_pods(sandbox) as runner:
        try:
            yield runner
        finally:
            started = [pod for pod in runner.pods.values() if pod.process]
            for pod in started:
                print(f"--- {pod.name}\n{pod.process.log[-4000:]}")
    for pod in started:
        assert "Traceback" not in pod.process.log, pod.name
        assert pod.process.handle.returncode == 0, pod.name


async def restricted_namespace(admin, name):
    namespace = manifest("v1", "Namespace", "", name)
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    await admin.apply(namespace)


def quick_settings(sandbox):
    nodes = {"providers": {"sandbox": {"url": sandbox.cloud_url}}}
    return QUICK | {"nodes": nodes, "leaderElection": {"leaseDuration": "6s"}}


async def rolled_out(admin, runner, namespace):
    """Waits until only ready pods of the newest templates are left."""

    async def unfinished():
        runner.require_no_crash()
        wanted = await admin.items("deployments", namespace, "app.kubernetes.io/name=trimtab")
        counts = ("replicas", "updatedReplicas", "readyReplicas")
        late = [
            each["status"]
            for each in wanted
            if each["status"].get("observedGeneration") != each["metadata"]["generation"]
            or any(each["status"].get(count, 0) != each["spec"]["replicas"] for count in counts)
        ]
        pods = await admin.items("pods", namespace, "app.kubernetes.io/name=trimtab")
        return late + [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]]

    await eventually(unfinished, [], seconds=150)


def anothers_api_service(name):
    """Its Service does not exist, so the aggregator calls nothing."""
    version, group = name.split(".", 1)
    spec = {
        "group": group,
        "version": version,
        "service": {"namespace": "default", "name": "incumbent", "port": 443},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    return manifest("apiregistration.k8s.io/v1", "APIService", "", name, spec=spec)


async def api_services(admin):
    """Those of the metrics APIs, by name."""
    found = await admin.items("apiservices")
    return {each["metadata"]["name"]: each for each in found if "metrics.k8s.io" in each["metadata"]["name"]}


def untouched(api_service):
    return api_service["metadata"]["uid"], api_service["metadata"].get("labels"), api_service["spec"]


async def verified(sandbox, namespace, *names):
    """Waits until these are trimtab's, and the aggregator reaches them with TLS verified."""
    for name in names:
        version, group = name.split(".", 1)
        await eventually(lambda path=f"{group}/{version}": is_available(sandbox, path), True)
        # The check of availability does not verify the certificate, and a request does.
        await eventually(lambda path=f"/apis/{group}/{version}": sandbox.admin.kube.get(path, dict), bool)
        spec = (await sandbox.admin.get("apiservices", "", name))["spec"]
        assert spec["service"]["namespace"] == namespace
        assert spec["caBundle"]
        assert not spec.get("insecureSkipTLSVerify")


async def an_hpa_scales(admin, namespace, metric="http_requests_per_second"):
    spec = scaler_spec(pods_metric(metric, "100"), target="by-hpa", maxReplicas=4)
    await admin.apply(
        application(namespace, "by-hpa", {"load": 350}),
        workload(namespace, "by-hpa", 1),
        hpa(namespace, "by-hpa", spec),
    )
    await eventually(lambda: replicas(admin, namespace, "by-hpa"), 4)


async def an_autoscaler_scales(sandbox, namespace):
    sandbox.exporter.set("jobs_waiting", 300, namespace=namespace)
    target = {"type": "AverageValue", "averageValue": "100"}
    query = {"query": f'sum(jobs_waiting{{namespace="{namespace}"}})', "target": target}
    spec = scaler_spec({"type": "Prometheus", "prometheus": query}, target="worker")
    await sandbox.admin.apply(workload(namespace, "worker", 1), autoscaler(namespace, "worker", spec))
    await eventually(lambda: replicas(sandbox.admin, namespace, "worker"), 3)


async def pending_pods_bring_a_node(sandbox, namespace):
    pool = Pool(sandbox, namespace)
    group = await pool.add("a")
    await pool.run(2, "batch")
    await pool.wait_ready(2, "batch")
    assert group.bought == 1


async def a_new_pod_is_sized(admin, namespace):
    """For after `admitting.hold_the_lease`."""
    await admin.apply(manifest("v1", "Namespace", "", namespace))
    await admitting.give_size(admin, namespace, "sized")
    await admitting.called_for(admin, namespace, "sized")


async def every_role_scales(sandbox, namespace, metric="http_requests_per_second"):
    await sandbox.admin.apply(manifest("v1", "Namespace", "", namespace))
    await asyncio.gather(
        an_hpa_scales(sandbox.admin, namespace, metric),
        an_autoscaler_scales(sandbox, namespace),
        pending_pods_bring_a_node(sandbox, namespace),
    )


@asynccontextmanager
async def no_request_fails(admin, path):
    """Calls the path, through the aggregator, for the length of the block."""
    outcomes = []

    async def keep_calling():
        while True:
            try:
                outcomes.append(len((await admin.kube.get(path, dict))["items"]))
            except KubeError as error:
                outcomes.append(str(error))
            await asyncio.sleep(0.03)

    calling = asyncio.gather(keep_calling(), keep_calling())
    try:
        yield
    finally:
        calling.cancel()
        with suppress(asyncio.CancelledError):
            await calling
    assert len(outcomes) > 20
    failures = [each for each in outcomes if isinstance(each, str) or not each]
    assert not failures, failures


async def only_the_crds_are_left(sandbox, runner):
    async def left():
        _, names, _ = await kubectl(
            sandbox, "get", INSTALLED_KINDS, "-A", "-o", "name", "-l", "app.kubernetes.io/name=trimtab"
        )
        return names.split()

    await eventually(lambda: [p.name for p in runner.pods.values() if p.process.handle.poll() is None], [])
    await eventually(left, [])
    kept = await sandbox.admin.items("customresourcedefinitions")
    assert [crd["metadata"]["name"] for crd in kept] == CRDS
