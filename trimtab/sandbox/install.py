"""trimtab in the sandbox: the real program, under its least RBAC, behind real APIServices."""

import base64
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trimtab.roles import rbac_manifests
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.processes import LOOPBACK, Process
from trimtab.sandbox.waiting import answers_ok, until
from trimtab_core.certificates import new_server_certificate
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.resources import LEASES

NAMESPACE = "trimtab"
CUSTOM_AND_EXTERNAL = (
    "custom.metrics.k8s.io/v1beta1",
    "custom.metrics.k8s.io/v1beta2",
    "external.metrics.k8s.io/v1beta1",
)
_SERVICE = "metrics"
PROGRAM = (sys.executable, "-m", "trimtab")


@dataclass(frozen=True, slots=True)
class Service:
    process: Process
    secure_port: int
    probe_url: str

    async def wait_ready(self) -> None:
        await until(self.process.name, lambda: answers_ok(f"{self.probe_url}/readyz"), self.process)


def serving_certificate(sandbox: Sandbox, name: str) -> tuple[Path, Path]:
    """Good for the aggregator, which checks the Service's name, and for direct calls."""
    hosts = [f"{_SERVICE}.{NAMESPACE}.svc", "localhost", LOOPBACK]
    return new_server_certificate(sandbox.control_plane.authority, hosts).save(
        sandbox.processes.directory, name
    )


async def account_kubeconfig(sandbox: Sandbox, account: str) -> Path:
    await sandbox.admin.apply(manifest("v1", "Namespace", "", NAMESPACE))
    token = await sandbox.admin.token(NAMESPACE, account)
    return sandbox.control_plane.write_kubeconfig(account, {"token": token}, NAMESPACE)


async def start_service(
    sandbox: Sandbox,
    name: str,
    roles: Sequence[str],
    settings: Mapping[str, Any],
    extra_flags: Mapping[str, object] | None = None,
    program: Sequence[object] = PROGRAM,
) -> Service:
    """`trimtab serve`, as a ServiceAccount that may play these roles and no others."""
    account = "-".join(roles)
    kubeconfig = await account_kubeconfig(sandbox, account)
    for role in roles:
        await sandbox.admin.apply(*rbac_manifests(role, NAMESPACE, account))
        if role != "adapter":
            await _leave_lease(sandbox, role)
    settings_file = sandbox.processes.directory / f"{name}.settings.json"
    settings_file.write_text(json.dumps(settings))
    certificate, key = serving_certificate(sandbox, name)
    secure_port, probe_port = sandbox.processes.free_port(), sandbox.processes.free_port()
    options = {
        "roles": ",".join(roles),
        "kubeconfig": kubeconfig,
        "prometheus-url": sandbox.prometheus.url,
        "settings": settings_file,
        "bind-address": LOOPBACK,
        "secure-port": secure_port,
        "metrics-port": probe_port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        **(extra_flags or {}),
    }
    process = sandbox.processes.start(name, [*program, "serve", *flags(options)])
    return Service(process, secure_port, f"http://{LOOPBACK}:{probe_port}")


async def _leave_lease(sandbox: Sandbox, role: str) -> None:
    """As an earlier run would have, since a role that finds no Lease waits out a whole one."""
    lease = {"metadata": {"name": f"trimtab-{role}"}}
    try:
        await sandbox.admin.kube.send(Request("POST", LEASES.path(NAMESPACE), lease))
    except KubeError as error:
        if error.code != 409:
            raise


def api_service_name(api_version: str) -> str:
    return ".".join(reversed(api_version.split("/")))


async def is_available(sandbox: Sandbox, api_version: str) -> bool:
    service = await sandbox.admin.get("apiservices", "", api_service_name(api_version))
    return any(
        c["type"] == "Available" and c["status"] == "True" for c in service["status"].get("conditions", ())
    )


async def register_apis(
    sandbox: Sandbox, port: int, api_versions: Sequence[str] = CUSTOM_AND_EXTERNAL
) -> None:
    """Point the aggregator at a server on loopback, and wait until it is satisfied."""
    loopback = {"type": "ExternalName", "externalName": "localhost"}
    await sandbox.admin.apply(
        manifest("v1", "Namespace", "", NAMESPACE),
        manifest("v1", "Service", NAMESPACE, _SERVICE, spec=loopback),
    )
    for api_version in api_versions:
        group, version = api_version.split("/")
        spec = {
            "group": group,
            "version": version,
            "service": {"namespace": NAMESPACE, "name": _SERVICE, "port": port},
            "caBundle": base64.b64encode(sandbox.control_plane.authority.certificate_pem).decode(),
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        name = api_service_name(api_version)
        await sandbox.admin.apply(manifest("apiregistration.k8s.io/v1", "APIService", "", name, spec=spec))

    async def all_available() -> bool:
        return all([await is_available(sandbox, api_version) for api_version in api_versions])

    await until("the APIServices", all_available)
