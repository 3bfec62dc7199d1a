"""The chart's Deployments, with the rights and settings that it gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trimtab import roles
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.install import NAMESPACE

REPLICAS = 2
SHUTDOWN_DELAY = "5s"
"""The default in a pod, which a member is not."""
GRACE_SECONDS = 30.0
PROBE_SECONDS = 2.0
PROBE_TIMEOUT_SECONDS = 3.0
PROBE_FAILURES = 5


@dataclass(frozen=True, slots=True)
class Deployment:
    name: str
    roles: tuple[str, ...]
    lease: str
    service: str = ""
    """In front of its HTTPS port, if it has one."""

    @property
    def authority_secret(self) -> str:
        return f"{self.service}-authority"


MAIN = Deployment("main", ("adapter", "replicas"), "trimtab-replicas", "trimtab")
NODES = Deployment("nodes", ("nodes",), "trimtab-nodes")
SIZING = Deployment("sizing", ("sizing",), "trimtab-sizing", "trimtab-sizing")
DEPLOYMENTS = (MAIN, NODES, SIZING)

_OWNERS = {MAIN: "trimtab-adapter", SIZING: "trimtab-admission"}


def rbac(deployment: Deployment, account: str) -> list[Manifest]:
    manifests = [each for role in deployment.roles for each in roles.rbac_manifests(role, NAMESPACE, account)]
    if not deployment.service:
        return manifests
    owner = _OWNERS[deployment]
    rules = roles.owner_rules(owner) + roles.authority_rules(deployment.authority_secret)
    if deployment is MAIN:
        rules += (
            roles.RULES["adapter"] + roles.api_service_rules("custom") + roles.api_service_rules("external")
        )
    else:
        rules += roles.webhook_rules(deployment.service)
    granted = manifests + roles.granting(owner, rules, NAMESPACE, account)
    return list({(each["kind"], *each["metadata"].values()): each for each in granted}.values())


def serving_settings(deployment: Deployment, service_port: int, pod_port: int, overlap: float) -> Manifest:
    if not deployment.service:
        return {}
    shared = {
        "service": deployment.service,
        "port": service_port,
        "owner": _OWNERS[deployment],
        "authoritySecret": deployment.authority_secret,
        "overlap": f"{overlap:g}s",
    }
    return (
        {"registration": shared} if deployment is MAIN else {"admission": shared | {"listenPort": pod_port}}
    )


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Manifest:
    return dict(base) | {
        key: merged(base.get(key) or {}, value) if isinstance(value, Mapping) else value
        for key, value in over.items()
    }
