"""Who gets a metric from the adapter, and who does not."""

import aiohttp
import pytest

from tests.harness.direct import administrator, call, front_proxy
from tests.harness.services import eventually, running
from trimtab.sandbox.control_plane import FRONT_PROXY_NAME
from trimtab.sandbox.manifests import manifest
from trimtab_core.certificates import new_authority, new_client_certificate

METRIC = "/apis/external.metrics.k8s.io/v1beta1/namespaces/guarded/treasure"
RBAC = "rbac.authorization.k8s.io"
AS_ADMIN = {"X-Remote-User": "admin", "X-Remote-Group": "system:masters"}


@pytest.fixture(scope="module")
async def adapter(sandbox):
    """Alice, the group `readers` and the account `reader` may read METRIC, and nothing else."""
    subjects = [
        {"kind": "User", "name": "alice"},
        {"kind": "Group", "name": "readers"},
        {"kind": "ServiceAccount", "name": "reader", "namespace": "guarded"},
    ]
    rule = {"apiGroups": ["external.metrics.k8s.io"], "resources": ["treasure"], "verbs": ["list"]}
    reference = {"apiGroup": RBAC, "kind": "Role", "name": "reader"}
    await sandbox.admin.apply(
        manifest("v1", "Namespace", "", "guarded"),
        manifest(f"{RBAC}/v1", "Role", "guarded", "reader", rules=[rule]),
        manifest(f"{RBAC}/v1", "RoleBinding", "guarded", "reader", subjects=subjects, roleRef=reference),
    )
    sandbox.exporter.set("treasure", 42, namespace="guarded")
    async with running(sandbox, ["adapter"]) as service:
        await eventually(
            lambda: call(sandbox, service.secure_port, METRIC, administrator(sandbox)),
            lambda reply: reply[1].get("items"),
        )
        yield service


@pytest.fixture
def code(sandbox, adapter):
    async def status_of(pair=None, headers=(), path=METRIC):
        status, body = await call(sandbox, adapter.secure_port, path, pair, headers)
        assert ("items" in body) is (status == 200 and path == METRIC)
        return status

    return status_of


async def test_no_credentials_get_only_the_probes(code):
    assert [await code(), await code(headers=AS_ADMIN), await code(path="/apis")] == [403, 403, 403]
    assert [await code(path=path) for path in ("/healthz", "/livez", "/readyz")] == [200, 200, 200]


async def test_the_front_proxy_speaks_for_users_and_rbac_decides(sandbox, code):
    proxy = front_proxy(sandbox)
    assert await code(proxy, {"X-Remote-User": "alice"}) == 200
    assert (
        await code(proxy, [("X-Remote-User", "bob"), ("X-Remote-Group", "a"), ("X-Remote-Group", "readers")])
        == 200
    )
    assert await code(proxy, {"X-Remote-User": "bob", "X-Remote-Group": "a,readers"}) == 403
    assert await code(proxy, {"X-Remote-User": "alice"}, METRIC.replace("guarded", "default")) == 403
    assert await code(proxy, {"X-Remote-User": "system:aggregator"}, "/apis") == 200
    assert await code(proxy) == 401


async def test_the_proxys_name_on_a_client_certificate_is_just_a_user(sandbox, code):
    impostor = new_client_certificate(sandbox.control_plane.authority, FRONT_PROXY_NAME)
    assert await code(impostor, AS_ADMIN) == 403


async def test_another_name_from_the_proxys_authority_is_nobody(sandbox, code):
    assert (
        await code(new_client_certificate(sandbox.control_plane.front_proxy_authority, "alice"), AS_ADMIN)
        == 401
    )


async def test_client_certificates(sandbox, code):
    authority = sandbox.control_plane.authority
    assert await code(new_client_certificate(authority, "alice")) == 200
    assert await code(new_client_certificate(authority, "bob", ["readers"])) == 200
    assert await code(new_client_certificate(authority, "bob")) == 403
    with pytest.raises(aiohttp.ClientError):
        await code(new_client_certificate(new_authority("sandbox-ca"), "alice"))


async def test_bearer_tokens(admin, adapter, code):
    tokens = [await admin.token("guarded", "reader"), await admin.token("guarded", "idler"), "forged"]
    assert [await code(headers={"Authorization": f"Bearer {token}"}) for token in tokens] == [200, 403, 401]
    assert not any(token in adapter.process.log for token in tokens)


async def test_impersonation_needs_the_right_and_then_has_only_the_targets(sandbox, code):
    bob = new_client_certificate(sandbox.control_plane.authority, "bob")
    assert await code(bob, {"Impersonate-User": "alice"}) == 403
    assert await code(administrator(sandbox), {"Impersonate-User": "alice"}) == 200
    assert await code(administrator(sandbox), {"Impersonate-User": "bob"}) == 403


async def test_a_new_client_authority_is_trusted_without_a_restart(admin, code):
    where = ("configmaps", "kube-system", "extension-apiserver-authentication")
    before = (await admin.get(*where))["data"]["client-ca-file"]
    authority = new_authority("rotated")
    await admin.patch(*where, {"data": {"client-ca-file": before + authority.certificate_pem.decode()}})
    await eventually(lambda: code(new_client_certificate(authority, "alice")), 200)


async def test_a_review_that_fails_grants_nothing(sandbox, admin, code):
    await admin.delete("clusterrolebindings", "", "trimtab-adapter:trimtab:adapter")
    newcomers = (
        new_client_certificate(sandbox.control_plane.authority, f"u{n}", ["readers"]) for n in range(1000)
    )
    await eventually(lambda: code(next(newcomers)), 500)
