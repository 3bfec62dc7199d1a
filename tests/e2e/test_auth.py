"""Who gets a metric from the adapter, and who does not."""

import asyncio
import ssl

import aiohttp
import pytest

from tests.harness.direct import administrator, call, calling, front_proxy
from tests.harness.services import eventually, own_metric, running
from trimtab.sandbox.control_plane import FRONT_PROXY_NAME
from trimtab.sandbox.manifests import manifest
from trimtab_adapter.api.calls import parse_call
from trimtab_adapter.auth.reviews import ReviewLifetimes, Reviews
from trimtab_adapter.auth.user import User
from trimtab_core.certificates import new_authority, new_client_certificate
from trimtab_core.tls import client_context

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


async def test_a_user_may_have_many_groups(sandbox, code):
    groups = [("X-Remote-Group", name) for name in (*map(str, range(300)), "readers")]
    assert await code(front_proxy(sandbox), [("X-Remote-User", "bob"), *groups]) == 200


async def test_a_verdict_is_for_one_user_and_lapses(sandbox, admin, clock):
    carol, access = User("carol"), parse_call(METRIC).access
    binding = {
        "subjects": [{"kind": "User", "name": "carol"}],
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
    }
    await admin.apply(
        manifest("v1", "Namespace", "", "guarded"),
        manifest(f"{RBAC}/v1", "RoleBinding", "guarded", "carol", **binding),
    )
    reviews = Reviews(admin.kube, admin.kube, clock, ReviewLifetimes())

    async def afresh():
        return await Reviews(admin.kube, admin.kube, clock, ReviewLifetimes()).allows(carol, access)

    await eventually(afresh, True)
    assert await reviews.allows(carol, access)
    assert not await reviews.allows(User("carol\udcff"), access)
    assert not await reviews.allows(carol, access._replace(namespace="default"))
    await admin.delete("rolebindings", "guarded", "carol")
    await eventually(afresh, False)
    assert await reviews.allows(carol, access)
    await clock.advance(10)
    assert not await reviews.allows(carol, access)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
async def test_tls_before_1_2_is_refused(adapter):
    async def refusals():
        return await own_metric(adapter, "trimtab_http_refusals_total", reason="handshake")

    before, context = await refusals(), client_context(verify=False)
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises((ssl.SSLError, ConnectionError)):
        await asyncio.open_connection("127.0.0.1", adapter.secure_port, ssl=context)
    await eventually(refusals, lambda count: count > before)


@pytest.mark.parametrize(
    ("key", "name", "headers"),
    [
        ("client-ca-file", "alice", {}),
        ("requestheader-client-ca-file", FRONT_PROXY_NAME, {"X-Remote-User": "alice"}),
    ],
)
async def test_authorities_come_and_go_without_a_restart(sandbox, admin, adapter, code, key, name, headers):
    where = ("configmaps", "kube-system", "extension-apiserver-authentication")
    before = (await admin.get(*where))["data"][key]
    authority = new_authority("rotated")
    pair = new_client_certificate(authority, name)
    await admin.patch(*where, {"data": {key: before + authority.certificate_pem.decode()}})
    await eventually(lambda: code(pair, headers), 200)
    async with calling(sandbox, adapter.secure_port, pair) as send:

        async def on_the_open_connection():
            return (await send(METRIC, headers))[0]

        assert await on_the_open_connection() == 200
        await admin.patch(*where, {"data": {key: before}})
        await eventually(on_the_open_connection, 401)


async def test_a_review_that_fails_grants_nothing_and_blocks_no_discovery(sandbox, admin, code):
    await admin.delete("clusterrolebindings", "", "trimtab-adapter:trimtab:adapter")
    newcomers = (
        new_client_certificate(sandbox.control_plane.authority, f"u{n}", ["readers"]) for n in range(1000)
    )
    await eventually(lambda: code(next(newcomers)), 500)
    discovery, controller = METRIC.partition("/namespaces")[0], {"X-Remote-User": "namespace-controller"}
    assert await code(front_proxy(sandbox), controller, discovery) == 200
    assert await code(front_proxy(sandbox), controller, "/metrics") == 500
    assert await code(next(newcomers), controller, discovery) == 500
