"""Two replicas behind one Service, reached through the real aggregator, which verifies their certificates."""

import asyncio
import base64
import itertools
import json
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta

import aiohttp
import pytest
from cryptography import x509

from tests.harness.services import eventually, own_metric, supervised
from trimtab.registration.apis import LABELS, NAME_LABEL, PREVIOUS_SPEC, RELEASED
from trimtab.registration.authority import LIFETIME
from trimtab.roles import api_service_rules, authority_rules, granting, owner_rules, rbac_manifests
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.install import NAMESPACE, PROGRAM, Service, account_kubeconfig
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.certificates import new_authority, new_server_certificate
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeError, Request, connect
from trimtab_core.kube.kubeconfig import find_cluster

OLD, NEW = "v1beta1.custom.metrics.k8s.io", "v1beta2.custom.metrics.k8s.io"
EXTERNAL = "v1beta1.external.metrics.k8s.io"
ALL = (OLD, NEW, EXTERNAL)
ACCOUNT, SERVICE, OWNER, SECRET = "registrar", "registered", "registration-owner", "registration-authority"
HOST = f"{SERVICE}.{NAMESPACE}.svc"
THEIRS = {"namespace": "monitoring", "name": "prometheus-adapter", "port": 443}
RULES = (
    api_service_rules("custom") + api_service_rules("external") + owner_rules(OWNER) + authority_rules(SECRET)
)
_numbers = itertools.count()


class Install:
    """The replicas, and a stand-in for kube-proxy that deals connections among those that are ready."""

    def __init__(self, sandbox, kubeconfig):
        self.sandbox, self.admin, self.kubeconfig = sandbox, sandbox.admin, kubeconfig
        self.port = sandbox.processes.free_port()
        self.replicas = []
        self.connections = 0

    def start(self, registration, extra_flags=None):
        name, processes = f"registrar-{next(_numbers)}", self.sandbox.processes
        shared = {"service": SERVICE, "port": self.port, "owner": OWNER, "overlap": "3s"}
        settings = processes.directory / f"{name}.json"
        settings.write_text(json.dumps({"registration": shared | registration}))
        secure_port, probe_port = processes.free_port(), processes.free_port()
        options = {
            "roles": "adapter",
            "kubeconfig": self.kubeconfig,
            "prometheus-url": self.sandbox.prometheus.url,
            "settings": settings,
            "bind-address": LOOPBACK,
            "secure-port": secure_port,
            "metrics-port": probe_port,
        }
        process = processes.start(name, [*PROGRAM, "serve", *flags(options | (extra_flags or {}))])
        return Service(process, secure_port, f"http://{LOOPBACK}:{probe_port}")

    @asynccontextmanager
    async def replaced_by(self, *replicas):
        """A rolling update: the former replicas stop once these are ready."""
        async with AsyncExitStack() as stack:
            for replica in replicas:
                await stack.enter_async_context(supervised(replica))
            former, self.replicas = self.replicas, replicas
            for replica in former:
                await replica.process.stop()
            yield

    async def forward(self, reader, writer):
        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        self.connections += 1
        try:
            replica = self.replicas[self.connections % len(self.replicas)]
            back_reader, back_writer = await asyncio.open_connection(LOOPBACK, replica.secure_port)
        except (OSError, ZeroDivisionError):
            writer.close()
        else:
            await asyncio.gather(pipe(reader, back_writer), pipe(back_reader, writer))

    async def api_service(self, name):
        with suppress(KubeError):
            return await self.admin.get("apiservices", "", name)

    async def holders(self):
        found = [await self.api_service(name) for name in ALL]
        return [each and each["spec"]["service"]["name"] for each in found]

    async def bundles(self):
        found = [await self.api_service(name) for name in ALL]
        pems = [base64.b64decode(each["spec"].get("caBundle", "")) if each else b"" for each in found]
        return [set(x509.load_pem_x509_certificates(pem)) if pem else set() for pem in pems]

    async def authority(self):
        data = (await self.admin.get("secrets", NAMESPACE, SECRET))["data"]
        with suppress(ValueError):
            return x509.load_pem_x509_certificate(base64.b64decode(data["authority.crt"]))

    async def issuers(self):
        """Of what each replica offers to a new connection."""
        offered = [
            await asyncio.to_thread(ssl.get_server_certificate, (LOOPBACK, replica.secure_port))
            for replica in self.replicas
        ]
        extensions = (x509.load_pem_x509_certificate(pem.encode()).extensions for pem in offered)
        return {
            each.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
            for each in extensions
        }

    async def ask(self):
        for name in ALL:
            version, group = name.split(".", 1)
            reply = await self.admin.kube.send(Request("GET", f"/apis/{group}/{version}"))
            assert reply.headers["Server"] == "trimtab"
        return True

    async def wait_answering(self):
        await eventually(self.holders, [SERVICE] * 3)
        await eventually(self.ask, True)

    async def wait_trusting_only(self, authority):
        await eventually(self.bundles, [{authority}] * 3)
        assert await self.issuers() == {key_id(authority)}

    async def looked_again(self):
        """Each replica makes a whole pass that starts after this call."""

        def passes(replica):
            return own_metric(replica, "trimtab_reconcile_duration_seconds_count", controller="registration")

        for replica in self.replicas * 2:
            before = await passes(replica)
            await self.annotate_owner("poke", str(next(_numbers)))
            await eventually(lambda r=replica: passes(r), lambda now, before=before: now > before)

    async def annotate_owner(self, name, value):
        await self.admin.patch("clusterroles", "", OWNER, {"metadata": {"annotations": {name: value}}})

    @asynccontextmanager
    async def under_requests(self):
        """Fails if a request does, or if a replica offers what some bundle does not trust."""
        done = False

        async def keep_asking():
            while not done:
                await self.ask()
                before, issuers, after = await self.bundles(), await self.issuers(), await self.bundles()
                for early, late in zip(before, after, strict=True):
                    assert issuers <= set(map(key_id, early | late))

        await self.wait_answering()
        connections, asking = self.connections, asyncio.create_task(keep_asking())
        try:
            yield
        finally:
            done = True
            await asking
        await self.ask()
        assert self.connections > connections, "the aggregator made no new handshake"

    async def let_another_hold(self, *names):
        """As if it had been there before trimtab came."""
        await self.annotate_owner(RELEASED, "")
        await self.looked_again()
        for name in ALL:
            await self.admin.delete("apiservices", "", name)
        await self.admin.apply(*(anothers(name) for name in names))
        await self.annotate_owner(RELEASED, None)


def key_id(authority):
    return authority.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest


def anothers(name, service=THEIRS):
    version, group = name.split(".", 1)
    spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": service, "insecureSkipTLSVerify": True}
    return manifest("apiregistration.k8s.io/v1", "APIService", "", name, spec=spec)


def owner():
    return manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "", OWNER)


@pytest.fixture(scope="module")
async def pair(sandbox):
    admin = sandbox.admin
    install = Install(sandbox, await account_kubeconfig(sandbox, ACCOUNT))
    rights = granting(ACCOUNT, RULES, NAMESPACE, ACCOUNT)
    loopback = {"type": "ExternalName", "externalName": "localhost"}
    await admin.apply(
        owner(),
        *rights,
        *rbac_manifests("adapter", NAMESPACE, ACCOUNT),
        manifest("v1", "Service", NAMESPACE, SERVICE, spec=loopback),
    )
    proxy = await asyncio.start_server(install.forward, LOOPBACK, install.port)
    settings = {"authoritySecret": SECRET, "takeOver": ["custom"]}
    try:
        async with install.replaced_by(install.start(settings), install.start(settings)):
            yield install
    finally:
        proxy.close()
        for name in ALL:
            await admin.delete("apiservices", "", name)
        for each in (owner(), *rights):
            await admin.delete(each["kind"], each["metadata"].get("namespace", ""), each["metadata"]["name"])


@pytest.fixture
async def install(pair):
    """trimtab holds everything, at the start of a test and after it."""
    await pair.wait_answering()
    yield pair
    await pair.admin.apply(owner())
    await pair.annotate_owner(RELEASED, None)
    for name in ALL:
        found = await pair.api_service(name)
        if found and (found["spec"]["service"] == THEIRS or "annotations" in found["metadata"]):
            await pair.admin.delete("apiservices", "", name)


async def test_the_replicas_agree_on_one_authority_and_register_every_version(install, admin):
    authority = await install.authority()
    await install.wait_trusting_only(authority)
    assert sum(each.process.log.count("made a certificate authority") for each in install.replicas) == 1
    for name in ALL:
        found = await install.api_service(name)
        assert "insecureSkipTLSVerify" not in found["spec"]
        assert LABELS.items() <= found["metadata"]["labels"].items()
    group = await admin.kube.get("/apis/custom.metrics.k8s.io", dict)
    assert group["preferredVersion"]["version"] == "v1beta2"
    for replica in install.replicas:
        await eventually(lambda r=replica: own_metric(r, "trimtab_api_service_held"), 3)
        expiry = await own_metric(replica, "trimtab_serving_certificate_expiry_timestamp_seconds")
        assert expiry == authority.not_valid_after_utc.timestamp()


async def test_the_rights_reach_no_other_name(install):
    other = anothers("v1beta1.metrics.k8s.io")
    path, apply = "/apis/apiregistration.k8s.io/v1/apiservices", "application/apply-patch+yaml"
    params = {"fieldManager": "test", "dryRun": "All"}
    async with connect(find_cluster(install.kubeconfig), Clock()) as kube:
        for request in (
            Request("PATCH", f"{path}/v1beta1.metrics.k8s.io", other, params, patch_type=apply),
            Request("POST", path, other, params),
            Request("GET", f"/api/v1/namespaces/{NAMESPACE}/secrets"),
        ):
            with pytest.raises(KubeError, match="forbidden"):
                await kube.send(request)


async def test_one_that_points_at_trimtab_gets_a_bundle_and_is_verified(install, admin):
    await admin.patch("apiservices", "", OLD, {"spec": {"caBundle": None, "insecureSkipTLSVerify": True}})
    await install.wait_trusting_only(await install.authority())
    assert "insecureSkipTLSVerify" not in (await install.api_service(OLD))["spec"]
    await install.wait_answering()


async def test_an_authority_is_renewed_when_due_and_no_request_fails(install, admin):
    ageing = new_authority("ageing", lifetime=LIFETIME / 3 + timedelta(seconds=3))
    data = {"authority.crt": ageing.certificate_pem, "authority.key": ageing.key_pem}
    async with install.under_requests():
        await admin.patch("secrets", NAMESPACE, SECRET, {"data": data})
        renewed = await eventually(install.authority, lambda found: found != ageing.certificate)
        await install.wait_trusting_only(renewed)
    assert any("due for renewal" in each.process.log for each in install.replicas)


async def test_a_damaged_secret_heals_as_does_a_deleted_one_and_no_request_fails(install, admin):
    first = await install.authority()
    async with install.under_requests():
        await admin.patch("secrets", NAMESPACE, SECRET, {"data": {"authority.key": b"nonsense"}})
        second = await eventually(install.authority, lambda found: found != first)
        await admin.delete("secrets", NAMESPACE, SECRET)
        await install.wait_trusting_only(await eventually(install.authority, lambda found: found != second))


async def test_anothers_is_left_alone(install):
    await install.let_another_hold(EXTERNAL)
    await eventually(install.holders, [SERVICE, SERVICE, THEIRS["name"]])
    await install.looked_again()
    assert (await install.api_service(EXTERNAL))["spec"] == anothers(EXTERNAL)["spec"]
    for replica in install.replicas:
        assert "To take it over, add external to registration.takeOver" in replica.process.log
        assert await own_metric(replica, "trimtab_api_service_held") == 2


@pytest.mark.parametrize("held", [(OLD,), (OLD, NEW)], ids=["one version", "both versions"])
async def test_a_group_is_taken_over_and_handed_back_whole(install, admin, held):
    await install.let_another_hold(*held)
    await install.wait_answering()
    taken = await install.api_service(OLD)
    previous = json.loads(taken["metadata"]["annotations"][PREVIOUS_SPEC])
    assert previous == anothers(OLD)["spec"]
    assert "insecureSkipTLSVerify" not in taken["spec"]
    assert [each["name"] for each in taken["metadata"]["ownerReferences"]] == [OWNER]

    await admin.patch("apiservices", "", OLD, {"spec": {"caBundle": None, **previous}})
    handed_back = [THEIRS["name"], THEIRS["name"] if NEW in held else None, SERVICE]
    await eventually(install.holders, handed_back)
    await install.looked_again()
    assert await install.holders() == handed_back
    for name in held:
        found = await install.api_service(name)
        assert found["spec"] == anothers(name)["spec"]
        assert "ownerReferences" not in found["metadata"]
        assert NAME_LABEL not in found["metadata"].get("labels", {})

    await admin.delete("apiservices", "", NEW)
    await install.looked_again()
    assert await install.holders() == [THEIRS["name"], None, SERVICE]


async def test_nothing_is_created_while_released(install, admin):
    await install.annotate_owner(RELEASED, "")
    await install.looked_again()
    await admin.delete("apiservices", "", EXTERNAL)
    await install.looked_again()
    assert await install.holders() == [SERVICE, SERVICE, None]


async def test_everything_goes_with_the_owner_while_the_replicas_still_run(install, admin):
    async def secrets():
        return await admin.items("secrets", NAMESPACE, f"{NAME_LABEL}=trimtab")

    assert await secrets()
    for name in ALL:  # Helm deletes these first, and the replicas make them again
        await admin.delete("apiservices", "", name)
    await admin.delete("clusterroles", "", OWNER)
    await eventually(secrets, [])
    for replica in install.replicas:
        await eventually(lambda r=replica: r.process.log, lambda log: "since its owner is gone" in log)
    await eventually(install.holders, [None] * 3)

    newcomer = install.start({"authoritySecret": SECRET})
    async with aiohttp.ClientSession() as session:

        async def readiness():
            async with session.get(f"{newcomer.probe_url}/readyz") as response:
                return response.status, await response.text()

        try:
            status, _ = await eventually(readiness, lambda answer: "its owner is gone" in answer[1])
            assert (status, await install.holders(), await secrets()) == (503, [None] * 3, [])
            await admin.apply(owner())
            await newcomer.wait_ready()
        finally:
            await newcomer.process.stop()


async def test_mounted_files_are_followed_and_no_request_fails(install, tmp_path):
    """The last to use `install`, since the replicas that keep the Secret give way to this one."""

    def mount(authority):
        (tmp_path / "ca.crt").write_bytes(authority.certificate_pem)
        return new_server_certificate(authority, [HOST]).save(tmp_path, "tls")

    first, second = new_authority("first"), new_authority("second")
    certificate, key = mount(first)
    replica = install.start(
        {"caFile": str(tmp_path / "ca.crt")}, {"tls-cert-file": certificate, "tls-private-key-file": key}
    )
    async with install.replaced_by(replica), install.under_requests():
        mount(second)
        await install.wait_trusting_only(second.certificate)


@pytest.mark.parametrize(
    ("verb", "group"),
    [("list", "metrics.k8s.io"), ("get", "custom.metrics.k8s.io"), ("list", "external.metrics.k8s.io")],
)
async def test_the_hpa_controller_needs_no_role_from_trimtab(admin, verb, group):
    role = await admin.get("clusterroles", "", "system:controller:horizontal-pod-autoscaler")
    assert any(group in rule["apiGroups"] and verb in rule["verbs"] for rule in role["rules"])
