"""The API server's record of the members' writes."""

from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.install import NAMESPACE

_LEVELS: dict[str, dict[str, list[str]]] = {
    "None": {"authentication.k8s.io": [], "authorization.k8s.io": []},
    "Metadata": {"": ["events", "secrets"]},
    "RequestResponse": {},
}
"""Resources by group. The first level that matches applies, and an empty list matches everything."""


def audit_policy() -> Manifest:
    writes = {
        "userGroups": [f"system:serviceaccounts:{NAMESPACE}"],
        "verbs": ["create", "update", "patch", "delete", "deletecollection"],
    }
    rules = [
        {"level": level, **writes, "resources": [{"group": g, "resources": r} for g, r in groups.items()]}
        for level, groups in _LEVELS.items()
    ]
    return {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "omitManagedFields": True,
        "rules": rules,
    }


def audit_id(member: str, sent: float) -> str:
    """For the header `Audit-ID`, which the API server copies into its log."""
    return f"{member}@{sent:.6f}"


def sender(audit_id: str) -> tuple[str, float]:
    """The member that made a write, and when the write left it. A fault may have held it up since."""
    member, _, sent = audit_id.partition("@")
    return member, float(sent)
