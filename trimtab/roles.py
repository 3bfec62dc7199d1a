"""The service's roles, and the least that each must be allowed to do in a cluster.

The functions put the names that they are given into `resourceNames` untouched, so a chart's generator may
pass template expressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trimtab.registration.apis import Api, versions_of

ROLES = ("adapter", "replicas", "nodes", "sizing")
DEFAULT_ROLES = ("adapter", "replicas")

Manifest = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Rules:
    cluster: Sequence[Manifest] = ()
    namespaced: Sequence[Manifest] = ()
    """For a Role in trimtab's namespace."""

    def __add__(self, other: "Rules") -> "Rules":
        return Rules([*self.cluster, *other.cluster], [*self.namespaced, *other.namespaced])


def _may(verbs: str, groups: str, resources: str, *names: str) -> Manifest:
    rule = {"apiGroups": groups.split(" "), "resources": resources.split(), "verbs": verbs.split()}
    return rule | ({"resourceNames": list(names)} if names else {})


def _lease(role: str) -> list[Manifest]:
    return [
        _may("create", "coordination.k8s.io", "leases"),
        _may("get update", "coordination.k8s.io", "leases", f"trimtab-{role}"),
    ]


_EVENTS = _may("create patch", "", "events")

AUTHENTICATION_READER = "extension-apiserver-authentication-reader"
"""Kubernetes' own Role in kube-system, which `adapter` must be bound to as well."""

AUTHENTICATION_READER_RULES = [_may("get list watch", "", "configmaps", "extension-apiserver-authentication")]
"""The same, for a ClusterRole, where nothing can be bound in kube-system."""

RULES = {
    "adapter": Rules(
        cluster=[
            _may("create", "authentication.k8s.io", "tokenreviews"),
            _may("create", "authorization.k8s.io", "subjectaccessreviews"),
            _may("list watch", "", "pods services namespaces nodes"),
            _may("list watch", "networking.k8s.io", "ingresses"),
        ]
    ),
    "replicas": Rules(
        cluster=[
            _may("list watch", "trimtab.dev", "autoscalers nodegroups"),
            _may("update", "trimtab.dev", "autoscalers/status"),
            _may("get update", "*", "*/scale"),
            _may("list watch", "", "pods replicationcontrollers nodes configmaps"),
            _may("list watch", "keda.sh", "scaledobjects"),
            _may("list watch", "apps", "deployments replicasets statefulsets"),
            _may("list watch", "autoscaling", "horizontalpodautoscalers"),
            _may("list watch", "apiregistration.k8s.io", "apiservices"),
            _may("list", "metrics.k8s.io", "pods"),
            _may("get", "custom.metrics.k8s.io", "*"),
            _may("list", "external.metrics.k8s.io", "*"),
            _EVENTS,
        ],
        namespaced=[
            *_lease("replicas"),
            _may("create", "", "configmaps"),
            _may("get update", "", "configmaps", "trimtab-alerts"),  # what its webhook receives
        ],
    ),
    "nodes": Rules(
        cluster=[
            _may("get list watch create delete", "trimtab.dev", "nodegroups"),
            _may("update", "trimtab.dev", "nodegroups/status"),
            _may("list watch", "trimtab.dev", "autoscalers sizers"),
            _may("get list watch patch", "", "nodes"),
            _may("create", "", "pods/eviction"),
            _may(
                "list watch",
                "",
                "pods namespaces replicationcontrollers persistentvolumeclaims persistentvolumes",
            ),
            _may("list watch", "apps", "daemonsets replicasets statefulsets"),
            _may("list watch", "batch", "jobs"),
            _may("list watch", "policy", "poddisruptionbudgets"),
            _may("list watch", "storage.k8s.io", "storageclasses csinodes"),
            _may("list watch", "coordination.k8s.io", "leases", "cluster-autoscaler"),
            _may(
                "list watch",
                "",
                "configmaps",
                "cluster-autoscaler-status",
                "cluster-autoscaler-priority-expander",
            ),
            _EVENTS,
        ],
        namespaced=_lease("nodes"),
    ),
    "sizing": Rules(
        cluster=[
            _may("list watch", "trimtab.dev", "sizers autoscalers"),
            _may("update", "trimtab.dev", "sizers/status"),
            _may("list watch", "", "pods nodes limitranges resourcequotas"),
            _may("patch", "", "pods/resize"),
            _may("create", "", "pods/eviction"),
            _may("list watch", "apps", "replicasets"),
            _may("list watch", "batch", "jobs"),
            _may("list watch", "autoscaling", "horizontalpodautoscalers"),
            _may("list watch", "autoscaling.k8s.io", "verticalpodautoscalers"),
            _EVENTS,
        ],
        namespaced=_lease("sizing"),
    ),
}

CLUSTER_API_RULES = [
    _may("get list", "cluster.x-k8s.io", "machinedeployments machinesets machinepools"),
    _may("patch", "cluster.x-k8s.io", "machinedeployments/scale machinesets/scale machinepools/scale"),
    _may("list patch", "cluster.x-k8s.io", "machines"),
    _may("get", "infrastructure.cluster.x-k8s.io", "*"),
]
"""In the management cluster: for a Role in the provider's `namespace`, or a ClusterRole if it has none."""

RESOURCE_METRICS_READER_RULES = [_may("get list", "metrics.k8s.io", "pods nodes")]
"""For `kubectl top`: a ClusterRole to aggregate into `view`, as metrics-server's is. The HPA controller
needs none, since its default role reads all three APIs."""


def user_rules(plural: str) -> dict[str, list[Manifest]]:
    """To aggregate into those built-in roles, which allow the same on HPAs. `edit` includes `view`, and
    `admin` includes `edit`."""
    return {
        "view": [_may("get list watch", "trimtab.dev", f"{plural} {plural}/status")],
        "edit": [_may("create update patch delete deletecollection", "trimtab.dev", plural)],
    }


def api_service_rules(api: Api) -> Rules:
    """For each of `registration.apis`. A POST has no name to authorise, so trimtab creates by server-side
    apply, which is checked as `patch` and `create` of that name."""
    names = (version.name for version in versions_of(api))
    return Rules(
        [_may("get list watch create patch delete", "apiregistration.k8s.io", "apiservices", *names)]
    )


def webhook_rules(name: str) -> Rules:
    """For `admission.name`."""
    group, resource = "admissionregistration.k8s.io", "mutatingwebhookconfigurations"
    return Rules([_may("get list watch create patch", group, resource, name)])


def owner_rules(cluster_role: str) -> Rules:
    """For `registration.owner` or `admission.owner`."""
    return Rules([_may("get list watch", "rbac.authorization.k8s.io", "clusterroles", cluster_role)])


def authority_rules(secret: str) -> Rules:
    """For `registration.authoritySecret` or `admission.authoritySecret`."""
    return Rules(namespaced=[_may("get list watch create patch", "", "secrets", secret)])


def proportional_rules(config_map: str, *targets: str, creates_config_map: bool = False) -> Rules:
    """For `trimtab proportional`, whose Role belongs in its `--namespace`. `targets` are bare names, and
    with none it may scale any workload there. Only `--default-params` creates the ConfigMap."""
    return Rules(
        cluster=[_may("list watch", "", "nodes")],
        namespaced=[
            _may("get", "", "configmaps", config_map),
            *([_may("create", "", "configmaps")] if creates_config_map else []),
            _may("get update", "apps", "deployments/scale replicasets/scale statefulsets/scale", *targets),
            _may("get update", "", "replicationcontrollers/scale", *targets),
        ],
    )


def rbac_manifests(role: str, namespace: str, account: str) -> list[Manifest]:
    """What lets a ServiceAccount play the role."""
    name = f"trimtab-{role}"
    manifests = granting(name, RULES[role], namespace, account)
    if role == "adapter":
        manifests.append(_binding(name, "Role", "kube-system", AUTHENTICATION_READER, namespace, account))
    return manifests


def granting(name: str, rules: Rules, namespace: str, account: str) -> list[Manifest]:
    """A ClusterRole and a Role of that name, where there are rules for them, and their bindings."""
    manifests = []
    for kind, scope, listed in (("ClusterRole", "", rules.cluster), ("Role", namespace, rules.namespaced)):
        if listed:
            manifests.append(_rbac(kind, scope, name, rules=list(listed)))
            manifests.append(_binding(name, kind, scope, name, namespace, account))
    return manifests


def _binding(prefix: str, kind: str, scope: str, role: str, namespace: str, account: str) -> Manifest:
    return _rbac(
        f"{kind}Binding",
        scope,
        f"{prefix}:{namespace}:{account}",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
        subjects=[{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    )


def _rbac(kind: str, scope: str, name: str, **fields: object) -> Manifest:
    metadata = {"name": name, **({"namespace": scope} if scope else {})}
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, **fields}
