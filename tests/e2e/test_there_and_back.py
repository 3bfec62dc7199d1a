"""The journey of docs/migrating.md, under load: from prometheus-adapter and an HPA to trimtab, and back.

`trimtab adapter` plays the old adapter, unless PEER_ADAPTER names prometheus-adapter's binary.
"""

import json
import os
from contextlib import asynccontextmanager

import pytest

from tests.harness.drop_in import DropIn, gauge_rule
from tests.harness.releasing import clear_autoscalers, commands_in, paste, succeed
from tests.harness.services import (
    QUICK,
    condition,
    eventually,
    kubectl,
    more_passes,
    own_metric,
    replicas,
    running,
    status,
    supervised,
)
from tests.harness.specs import hpa, pods_metric, scaler_spec
from trimtab.registration.apis import GROUPS, NAME_LABEL, PREVIOUS_SPEC, RELEASED
from trimtab.roles import api_service_rules, owner_rules, rbac_manifests
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.install import NAMESPACE, PROGRAM, account_kubeconfig
from trimtab.sandbox.manifests import application, knobs, manifest, workload
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.resources import DEPLOYMENTS
from trimtab_core.quantities import parse_milli
from trimtab_core.tasks import background
from trimtab_scaler.resources.stored import Stored

RBAC = "rbac.authorization.k8s.io"
OLD = "v1beta1.custom.metrics.k8s.io"
OWNER = "there-and-back"
METRIC = "http_requests_per_second"
RULE = gauge_rule(
    'http_requests_total{namespace!="",pod!=""}',
    "sum(rate(<<.Series>>{<<.LabelMatchers>>}[10s])) by (<<.GroupBy>>)",
    name={"matches": "^(.*)_total$", "as": "${1}_per_second"},
)
# No scale-down window is set anywhere, so one wrong reading would show as a dip.
LOAD, PER_POD, COUNT = 370, "100", 4
LOOPBACK = {"type": "ExternalName", "externalName": "localhost"}


@pytest.fixture
async def rules(sandbox, admin):
    path = sandbox.processes.directory / "there-and-back.json"
    path.write_text(json.dumps({"rules": [RULE]}))
    await clear_autoscalers(admin)
    yield path
    for name in await metrics_apis(admin):
        await admin.delete("apiservices", "", name)
    await succeed(sandbox, "resume", "--all", "-A")


async def metrics_apis(admin):
    """The Service of each, by name."""
    found = (
        each for each in await admin.items("apiservices") if each["spec"].get("group") in GROUPS.values()
    )
    return {each["metadata"]["name"]: each["spec"]["service"]["name"] for each in found}


@asynccontextmanager
async def old_adapter(sandbox, namespace, rules):
    """As its Helm chart sets it up: a certificate of its own making, which nobody verifies."""
    name, port = "prometheus-adapter", sandbox.processes.free_port()
    kubeconfig = await account_kubeconfig(sandbox, "adapter")
    await sandbox.admin.apply(*rbac_manifests("adapter", NAMESPACE, "adapter"))
    options = {
        **{f"{use}-kubeconfig": kubeconfig for use in ("lister", "authentication", "authorization")},
        "bind-address": "127.0.0.1",
        "secure-port": port,
        "cert-dir": sandbox.processes.directory / name,
        "prometheus-url": sandbox.prometheus.url,
        "metrics-relist-interval": "2s",
        "config": rules,
    }
    program = [peer] if (peer := os.environ.get("PEER_ADAPTER")) else PROGRAM
    process = sandbox.processes.start(name, [*program, *flags(options)])
    spec = {
        "group": GROUPS["custom"],
        "version": "v1beta1",
        "service": {"namespace": namespace, "name": name, "port": port},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    api_service = manifest("apiregistration.k8s.io/v1", "APIService", "", OLD, spec=spec)
    api_service["metadata"]["labels"] = {NAME_LABEL: name}
    async with supervised(DropIn(process, port, f"https://127.0.0.1:{port}")):
        await sandbox.admin.apply(manifest("v1", "Service", namespace, name, spec=LOOPBACK), api_service)
        yield spec


@asynccontextmanager
async def installed(sandbox, rules):
    """trimtab, told to take the custom metrics API over. Leaving deletes the owner, as uninstalling does."""
    port, admin = sandbox.processes.free_port(), sandbox.admin
    grants = api_service_rules("custom"), api_service_rules("external"), owner_rules(OWNER)
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": OWNER},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "adapter-replicas"}],
    }
    await admin.apply(
        manifest(f"{RBAC}/v1", "ClusterRole", "", OWNER, rules=[r for each in grants for r in each.cluster]),
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", "", OWNER, **binding),
        manifest("v1", "Service", NAMESPACE, "metrics", spec=LOOPBACK),
    )
    registration = {
        "service": "metrics",
        "port": port,
        "takeOver": ["custom"],
        "owner": OWNER,
        "caFile": str(sandbox.control_plane.authority_file),
    }
    settings, options = QUICK | {"registration": registration}, {"secure-port": port, "rules": rules}
    try:
        async with running(sandbox, ["adapter", "replicas"], settings, options) as service:
            yield service
    finally:
        await admin.delete("clusterrolebindings", "", OWNER)
        await kubectl(sandbox, "delete", "clusterrole", OWNER, "--cascade=foreground")


@asynccontextmanager
async def watching_counts(admin, namespace):
    """Every count that the Deployment is given, and every number of ready pods that it reports."""
    wanted, ready = [], []
    cache = WatchCache(admin.kube, DEPLOYMENTS, Stored, clock=Clock(), namespace=namespace)

    def note(_old, new):
        wanted.append(new.spec["replicas"])
        ready.append(new.status.get("readyReplicas", 0))

    cache.subscribe(note)
    async with background(cache.run()):
        await cache.wait_listed()
        yield wanted, ready


async def test_there_and_back_with_no_dip(sandbox, admin, namespace, rules):
    async def served_load():
        path = f"/apis/{GROUPS['custom']}/v1beta1/namespaces/{namespace}/pods/*/{METRIC}"
        return sum(parse_milli(item["value"]) for item in (await admin.kube.get(path, dict))["items"]) / 1000

    async def tracks(kind):
        def is_tracking(seen):
            active = condition(seen, "ScalingActive").get("reason") == "ValidMetricFound"
            return active and condition(seen, "AbleToScale").get("status") == "True"

        await eventually(lambda: status(admin, namespace, kind=kind), is_tracking)

    await admin.apply(application(namespace, "web", {"load": LOAD}), workload(namespace, "web", COUNT))
    async with old_adapter(sandbox, namespace, rules) as old_spec:
        await eventually(served_load, lambda load: load > 0.97 * LOAD)
        await admin.apply(hpa(namespace, "web", scaler_spec(pods_metric(METRIC, PER_POD))))
        await tracks("horizontalpodautoscalers")
        async with watching_counts(admin, namespace) as (wanted, ready):
            async with installed(sandbox, rules) as service:
                # There: first the API, which the HPA goes on reading, and then the workload.
                await eventually(
                    lambda: metrics_apis(admin), lambda apis: [*apis.values()] == ["metrics"] * 3
                )
                await eventually(lambda: own_metric(service, "trimtab_metric_reads_total"), lambda n: n >= 2)
                await tracks("horizontalpodautoscalers")
                converted = await succeed(sandbox, "convert", "--from-cluster", "-n", namespace)
                assert (await kubectl(sandbox, "apply", "-f", "-", stdin=converted.encode()))[0] == 0
                await eventually(
                    lambda: status(admin, namespace), lambda s: s.get("state") == "ConflictingHPA"
                )
                await admin.delete("horizontalpodautoscalers", namespace, "web")
                await tracks("autoscalers")

                # And back, by the commands that it prints and nothing else.
                commands = commands_in(await succeed(sandbox, "release", "--all"))
                assert len(commands) == 4  # the HPA, the API that was taken, and two that were added
                for command in commands:
                    await paste(sandbox, command)
                await tracks("horizontalpodautoscalers")
                await more_passes(service)
                assert RELEASED in (await admin.get("clusterroles", "", OWNER))["metadata"]["annotations"]
                assert await metrics_apis(admin) == {OLD: "prometheus-adapter"}
                assert commands_in(await succeed(sandbox, "release", "--all")) == []

            restored = await admin.get("apiservices", "", OLD)
            assert (
                restored["spec"] == old_spec == json.loads(restored["metadata"]["annotations"][PREVIOUS_SPEC])
            )
            assert not {"labels", "ownerReferences"} & restored["metadata"].keys()
            assert set(wanted) == {COUNT}

            # With trimtab gone, only the HPA and the old adapter can answer this.
            await admin.patch("services", namespace, "web", knobs({"load": 2 * LOAD}))
            await eventually(lambda: replicas(admin, namespace), lambda count: count > COUNT)
    assert (min(wanted), min(ready)) == (COUNT, COUNT)
