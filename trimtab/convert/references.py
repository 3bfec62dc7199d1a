"""References to API versions that Kubernetes has removed."""

from typing import Any

from trimtab.convert.draft import Draft

_WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
_SUCCESSORS = {
    **{
        (removed, kind): "apps/v1"
        for removed in ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")
        for kind in _WORKLOADS
    },
    ("extensions/v1beta1", "Ingress"): "networking.k8s.io/v1",
    ("networking.k8s.io/v1beta1", "Ingress"): "networking.k8s.io/v1",
    ("extensions/v1beta1", "NetworkPolicy"): "networking.k8s.io/v1",
    ("batch/v1beta1", "CronJob"): "batch/v1",
    ("policy/v1beta1", "PodDisruptionBudget"): "policy/v1",
}


def update_reference(reference: Any, draft: Draft) -> Any:
    """What is no reference is left for validation to refuse."""
    if not isinstance(reference, dict):
        return reference
    written, kind = str(reference.get("apiVersion")), str(reference.get("kind"))
    if (successor := _SUCCESSORS.get((written, kind))) is None:
        return reference
    draft.note(f"Kubernetes no longer serves {kind} at {written}, so the reference now says {successor}.")
    return reference | {"apiVersion": successor}
