"""What the MutatingWebhookConfiguration should hold."""

import base64
import re
import secrets
from collections.abc import Iterable
from typing import Any

from trimtab.registration.apis import LABELS, NAME_LABEL
from trimtab.registration.identity import Authorities, bundle_of, parse_authorities
from trimtab_core.kube.objects import Naming, Slim
from trimtab_core.kube.resources import Resource

Json = dict[str, Any]

CONFIGURATIONS = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "mutatingwebhookconfigurations",
    "MutatingWebhookConfiguration",
    namespaced=False,
)
_NAME = "sizing.trimtab.dev"
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_SECRET_PATH = re.compile(r"/[0-9a-f]{48}")
_NEW_PODS = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "operations": ["CREATE"],
    "resources": ["pods"],
    "scope": "Namespaced",
}


class Configuration(Slim, frozen=True):
    metadata: Naming
    webhooks: tuple[Json, ...] = ()

    @property
    def webhook(self) -> Json:
        return next((each for each in self.webhooks if each["name"] == _NAME), {})

    @property
    def authorities(self) -> Authorities:
        return parse_authorities(base64.b64decode(self.webhook.get("clientConfig", {}).get("caBundle", "")))


def namespaces_of(webhook: Json) -> frozenset[str]:
    """Those whose new pods it is called for."""
    chosen = filter(_chooses_namespaces, _namespace_terms(webhook))
    return frozenset(name for term in chosen for name in term["values"])


def secret_path(present: Json, known: str) -> str:
    """The registered one, which the replicas thus share. Removing it asks for a new one, but a configuration
    that was deleted comes back with the one that the replicas know."""
    path: str = present.get("clientConfig", {}).get("service", {}).get("path", "") if present else known
    return path if _SECRET_PATH.fullmatch(path) else f"/{secrets.token_hex(24)}"


def wanted_webhook(present: Json, service: Json, authorities: Authorities, namespaces: Iterable[str]) -> Json:
    """`present` with trimtab's fields put right. The rest is kept, so as not to fight the API server's
    defaults, or a platform that adds its own exclusions, as AKS does."""
    terms = [term for term in _namespace_terms(present) if not _chooses_namespaces(term)]
    if names := sorted(namespaces):
        terms.insert(0, {"key": _NAMESPACE_LABEL, "operator": "In", "values": names})
    selector = _without(present.get("namespaceSelector", {}), "matchExpressions")
    return _without(present, "rules") | {
        "name": _NAME,
        "clientConfig": {"service": service, "caBundle": base64.b64encode(bundle_of(authorities)).decode()},
        # A selector cannot match nothing, but a webhook with no rules is never called.
        **({"rules": [_NEW_PODS]} if names else {}),
        "namespaceSelector": selector | ({"matchExpressions": terms} if terms else {}),
        "objectSelector": {
            "matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": [LABELS[NAME_LABEL]]}]
        },
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 2,
        "reinvocationPolicy": "IfNeeded",
    }


def _namespace_terms(webhook: Json) -> list[Json]:
    return list(webhook.get("namespaceSelector", {}).get("matchExpressions", ()))


def _chooses_namespaces(term: Json) -> bool:
    return (term["key"], term["operator"]) == (_NAMESPACE_LABEL, "In")


def _without(fields: Json, key: str) -> Json:
    return {name: value for name, value in fields.items() if name != key}
