"""How to give each metrics API back. It is left to a person, who knows whether the old server is ready."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from trimtab.operating.releasing.ledger import Advice, Ledger
from trimtab.registration.apis import GROUPS, LABELS, NAME_LABEL, PREVIOUS_SPEC
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.metrics_apis import SERVER_NAME
from trimtab_core.kube.resources import API_SERVICES, CLUSTER_ROLES, SERVICES

Json = dict[str, Any]

_HELM_RELEASE = "meta.helm.sh/release-name"
_PROBE_SECONDS = 5


class Findings(NamedTuple):
    former: Json | None = None
    """The spec that it had, if trimtab took it over."""
    former_is_gone: bool = False
    is_trimtab: bool | None = None
    """Who answers through it. None if nobody does."""


async def advise_on_api_services(kube: KubeClient, ledger: Ledger) -> None:
    with ledger.open(API_SERVICES).attempt("list them"):
        listed = (await kube.get(API_SERVICES.path(), Json))["items"]
        services = [each for each in listed if each["spec"].get("group") in GROUPS.values()]
        await asyncio.gather(*(_advise(kube, ledger, service) for service in services))


async def _advise(kube: KubeClient, ledger: Ledger, service: Json) -> None:
    entry = ledger.open(API_SERVICES, name=service["metadata"]["name"])
    with entry.attempt("tell how to restore it"):
        former = former_spec(service)
        found = Findings(former, await _is_gone(kube, former), await _is_trimtab(kube, service["spec"]))
        if (advice := way_back(service, found, ledger.kubectl)) is not None:
            entry.advice.append(advice)


def way_back(service: Json, found: Findings, kubectl: Callable[..., str]) -> Advice | None:
    """None if trimtab has nothing to do with it."""
    metadata, server, former = service["metadata"], _server(service["spec"]), found.former
    name, helm_release = metadata["name"], metadata.get("annotations", {}).get(_HELM_RELEASE)

    def patch(fields: Json) -> str:
        return kubectl(
            "patch", "apiservice", name, "--type=merge", "-p", json.dumps(fields, separators=(",", ":"))
        )

    if not (marks := _unmarking(metadata, was_taken=former is not None)):
        if former is not None:
            return Advice(f"It has been given back, and points at {server}.")
        swapped = f"trimtab answers behind {server}, and has not changed this APIService."
        return (
            Advice(f"{swapped} If you swapped the image there, swap it back.") if found.is_trimtab else None
        )

    # A GitOps sync, or the old server's installer, may have pointed it back and left trimtab's marks on it.
    if found.is_trimtab is False or (former and former.get("service") == service["spec"].get("service")):
        risk = f"`helm uninstall {helm_release}` deletes it in any case. " if helm_release else ""
        text = f"It points at {server} already. {risk}To take trimtab's marks off it:"
        return Advice(text, patch({"metadata": marks}))
    if former is not None:
        text = (
            f"It belonged to {_server(former)}, which is gone. Install that again, and then:"
            if found.former_is_gone
            else f"To give it back to {_server(former)}, once that is running:"
        )
        # caBundle is named in any case: trimtab may yet fill it in, and it rules out insecureSkipTLSVerify.
        spec = dict.fromkeys([*service["spec"], "caBundle"]) | former
        return Advice(text, patch({"metadata": marks, "spec": spec}))
    origin = (
        f"The Helm release {helm_release} added it: `helm uninstall` removes it, "
        "and `helm upgrade` may add it again."
        if helm_release
        else "trimtab added it."
    )
    # A running service deletes it too, once the rest of its group has been given back.
    delete = kubectl("delete", "apiservice", name, "--ignore-not-found")
    return Advice(f"{origin} To remove it, once nothing needs trimtab to serve it:", delete)


def former_spec(service: Json) -> Json | None:
    if (saved := service["metadata"].get("annotations", {}).get(PREVIOUS_SPEC)) is None:
        return None
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        former: Json = json.loads(saved)
        if former["version"] == service["spec"]["version"] and isinstance(former.get("service") or {}, dict):
            return former
    raise TrimtabError(
        f"its annotation {PREVIOUS_SPEC} is not its spec in JSON. "
        "Delete the APIService, and apply the old server's own"
    )


def _unmarking(metadata: Json, *, was_taken: bool) -> Json:
    """A merge patch for trimtab's label and owner, which would take the APIService along when trimtab is
    uninstalled. The annotation stays, since it tells trimtab not to take it again."""
    patch: Json = {}
    if LABELS.items() <= metadata.get("labels", {}).items():
        patch["labels"] = {NAME_LABEL: None}
    owners = metadata.get("ownerReferences", [])
    others = [owner for owner in owners if owner["kind"] != CLUSTER_ROLES.kind]
    if others != owners and (patch or was_taken):
        patch["ownerReferences"] = others
    return patch


def _server(spec: Json) -> str:
    service = spec.get("service")
    return f"the Service {service.get('namespace')}/{service.get('name')}" if service else "the API server"


async def _is_gone(kube: KubeClient, spec: Json | None) -> bool:
    if spec and (service := spec.get("service")):
        try:
            await kube.get(SERVICES.path(str(service.get("namespace")), str(service.get("name"))), Json)
        except KubeError as error:
            return error.code == 404
    return False


async def _is_trimtab(kube: KubeClient, spec: Json) -> bool | None:
    path = f"/apis/{spec['group']}/{spec['version']}"
    try:
        reply = await kube.send(Request("GET", path, timeout_seconds=_PROBE_SECONDS))
    except KubeError:
        return None
    return reply.headers.get("Server") == SERVER_NAME
