"""The admission webhook, called by the real API server, which verifies its certificate."""

import base64
import json
import ssl
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest
from aiohttp import web

from tests.harness.admitting import TARGET, called_for, dry_run, give_size, hold_the_lease, requests
from tests.harness.services import eventually, own_metric, running
from trimtab.registration.apis import LABELS
from trimtab.registration.webhook_plan import namespaces_of
from trimtab.roles import authority_rules, granting, owner_rules, webhook_rules
from trimtab.sandbox.install import NAMESPACE, serving_certificate
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.serving import listen
from trimtab_scaler.sizing.admission_mark import SIZED, SIZED_BY

NAME = "admitting"
"""Of the Service, the configuration, its owner and the Secret."""
KIND = "mutatingwebhookconfigurations"
WRITTEN = pod_template("any")["spec"]["containers"][0]["resources"]["requests"]


@pytest.fixture(scope="module")
async def service(sandbox):
    admin, port = sandbox.admin, sandbox.processes.free_port()
    rules = webhook_rules(NAME) + owner_rules(NAME) + authority_rules(NAME)
    await admin.apply(
        manifest("v1", "Namespace", "", NAMESPACE),
        manifest(
            "v1", "Service", NAMESPACE, NAME, spec={"type": "ExternalName", "externalName": "localhost"}
        ),
        *granting(NAME, rules, NAMESPACE, "sizing"),
    )
    await admin.delete("leases", NAMESPACE, "trimtab-sizing")
    await hold_the_lease(admin, NAMESPACE)
    admission = dict.fromkeys(("service", "name", "owner", "authoritySecret"), NAME)
    admission |= {"port": port, "listenPort": port, "overlap": "1s"}
    try:
        async with running(sandbox, ["sizing"], {"admission": admission}) as started:
            yield started
    finally:
        for kind in (KIND, "clusterroles"):
            await admin.delete(kind, "", NAME)
        await admin.delete("clusterrolebindings", "", f"{NAME}:{NAMESPACE}:sizing")
        await admin.delete("leases", NAMESPACE, "trimtab-sizing")


@pytest.fixture
async def sized(service, admin, namespace):
    """A namespace whose Deployment `web` has a size."""
    await give_size(admin, namespace, "web", proxy={"cpu": "20m"})
    await called_for(admin, namespace, "web")
    return namespace


async def webhook(admin):
    (only,) = (await admin.get(KIND, "", NAME))["webhooks"]
    return only


async def first_pod(admin, namespace, template=None):
    await admin.apply(workload(namespace, "web", 1, template))
    return (await eventually(lambda: admin.items("pods", namespace), bool))[0]


async def test_a_new_pod_gets_its_size(admin, sized):
    pod = await first_pod(admin, sized)
    assert requests(pod) == [TARGET]
    assert pod["metadata"]["annotations"] == {
        SIZED_BY: "web",
        SIZED: "app requests.cpu 100m -> 250m, app requests.memory 128Mi -> 200Mi",
    }


async def test_so_does_one_that_asks_for_nothing(admin, sized):
    pod = await first_pod(
        admin, sized, pod_template("web", containers=[{"name": "app", "image": "simulated"}])
    )
    assert (requests(pod), pod["status"]["qosClass"]) == ([TARGET], "Burstable")


async def test_a_pod_stays_within_a_quota_and_a_limit_range(admin, sized):
    limits = [{"type": "Container", "max": {"memory": "150Mi"}}]
    await admin.apply(
        manifest("v1", "LimitRange", sized, "team", spec={"limits": limits}),
        manifest("v1", "ResourceQuota", sized, "team", spec={"hard": {"requests.cpu": "180m"}}),
    )
    capped = [{"cpu": "180m", "memory": "150Mi"}]
    await eventually(lambda: dry_run(admin, sized, "web"), lambda pod: requests(pod) == capped)


@asynccontextmanager
async def injector(sandbox, namespace):
    """Another webhook, which by its name is called after trimtab's."""

    async def inject(request):
        sidecar = {
            "op": "add",
            "path": "/spec/containers/-",
            "value": {"name": "proxy", "image": "simulated"},
        }
        review, patch = await request.json(), base64.b64encode(json.dumps([sidecar]).encode()).decode()
        response = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": patch,
        }
        return web.json_response(review | {"response": response})

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*serving_certificate(sandbox, "injector"))
    async with listen(inject, LOOPBACK, 0, tls) as port:
        bundle = base64.b64encode(sandbox.control_plane.authority.certificate_pem).decode()
        hook = await webhook(sandbox.admin) | {
            "name": "injector.example.com",
            "clientConfig": {"url": f"https://{LOOPBACK}:{port}", "caBundle": bundle},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "reinvocationPolicy": "Never",
        }
        version, kind = "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"
        await sandbox.admin.apply(manifest(version, kind, "", "injector", webhooks=[hook]))
        try:
            yield
        finally:
            await sandbox.admin.delete(KIND, "", "injector")


async def test_a_sidecar_that_is_injected_later_is_sized(sandbox, admin, sized):
    async with injector(sandbox, sized):
        pod = await eventually(lambda: dry_run(admin, sized, "web"), lambda pod: len(requests(pod)) == 2)
    assert requests(pod) == [TARGET, {"cpu": "20m"}]
    assert pod["metadata"]["annotations"][SIZED].startswith("app requests.cpu 100m -> 250m")


async def test_it_is_not_called_for_trimtabs_pods_or_where_no_sizer_applies(service, admin, sized):
    async def is_called(labels=None):
        calls = partial(own_metric, service, "trimtab_admissions_total")
        before = await calls()
        await dry_run(admin, sized, "web", labels)
        return await calls() > before

    assert await is_called()
    assert not await is_called(LABELS)
    await admin.patch("sizers", sized, "web", {"spec": {"mode": "Recommend"}})
    await eventually(is_called, False)


async def test_a_new_authority_takes_over_and_a_deleted_configuration_comes_back(service, admin, sized):
    first = (await webhook(admin))["clientConfig"]["caBundle"]
    await admin.delete("secrets", NAMESPACE, NAME)

    def has_only_a_new_one(hook):
        bundle = hook["clientConfig"]["caBundle"]
        return bundle != first and base64.b64decode(bundle).count(b"BEGIN") == 1

    await eventually(lambda: webhook(admin), has_only_a_new_one)
    await called_for(admin, sized, "web")
    await admin.delete(KIND, "", NAME)
    await eventually(lambda: webhook(admin), lambda hook: sized in namespaces_of(hook))
    await called_for(admin, sized, "web")


async def test_only_the_registered_path_is_answered_and_it_can_be_replaced(service, admin, sized):
    hook = await webhook(admin)
    registered = hook["clientConfig"]["service"]
    former = registered.pop("path")

    async def status_at(path):
        url = f"https://127.0.0.1:{registered['port']}{path}"
        async with aiohttp.ClientSession() as session, session.post(url, ssl=False) as reply:
            return reply.status

    assert [await status_at("/"), await status_at(former)] == [403, 400]
    await admin.patch(KIND, "", NAME, {"webhooks": [hook]})
    await eventually(lambda: status_at(former), 403)
    await called_for(admin, sized, "web")
    assert former not in service.process.log


async def test_with_trimtab_stopped_pods_are_admitted_unchanged(service, admin, sized):
    """The last test, as it stops the service."""
    assert await service.process.stop() == 0
    assert sized in namespaces_of(await webhook(admin))
    pod = await first_pod(admin, sized)
    assert (requests(pod), pod["metadata"].get("annotations")) == ([WRITTEN], None)
