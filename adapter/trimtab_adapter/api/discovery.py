"""What the adapter serves, told from memory.

A group whose discovery fails blocks every namespace deletion in the cluster, so nothing here waits for
Prometheus, and a group with no metrics gets an empty list.
"""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab_adapter.api.groups import VERSIONS
from trimtab_adapter.api.replies import list_of
from trimtab_adapter.rules.catalog import Offer
from trimtab_adapter.rules.values import is_namespaced
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL


class _Entry(NamedTuple):
    name: str
    namespaced: bool
    kind: str
    verbs: tuple[str, ...] = ("get",)


_RESOURCE_ENTRIES = (
    _Entry("nodes", False, "NodeMetrics", ("get", "list")),
    _Entry("pods", True, "PodMetrics", ("get", "list")),
)


def aggregated(discovery_version: str) -> object:
    """What goes into the cluster's own /apis. Every kubectl downloads that, so metric names stay out of
    it."""

    def served(group: str, version: str) -> dict[str, object]:
        resources = [
            {
                "resource": entry.name,
                "responseKind": {"group": group, "version": version, "kind": entry.kind},
                "scope": "Namespaced" if entry.namespaced else "Cluster",
                "singularResource": "",
                "verbs": entry.verbs,
            }
            for entry in _entries(group, Offer())
        ]
        return {"version": version, "freshness": "Current", "resources": resources}

    groups = [
        {"metadata": {"name": group}, "versions": [served(group, version) for version in versions]}
        for group, versions in VERSIONS.items()
    ]
    return list_of("APIGroupDiscoveryList", f"apidiscovery.k8s.io/{discovery_version}", groups)


def describe(path: str, offer: Offer) -> object | None:
    match path.split("/")[1:]:
        case ["apis"]:
            return {"kind": "APIGroupList", "apiVersion": "v1", "groups": [_group(name) for name in VERSIONS]}
        case ["apis", group] if group in VERSIONS:
            return {"kind": "APIGroup", "apiVersion": "v1", **_group(group)}
        case ["apis", group, version] if version in VERSIONS.get(group, ()):
            return {
                "kind": "APIResourceList",
                "apiVersion": "v1",
                "groupVersion": f"{group}/{version}",
                "resources": [{"singularName": "", **e._asdict()} for e in sorted(_entries(group, offer))],
            }
    return None


def _group(name: str) -> dict[str, object]:
    versions = [{"groupVersion": f"{name}/{version}", "version": version} for version in VERSIONS[name]]
    return {"name": name, "versions": versions, "preferredVersion": versions[0]}


def _entries(group: str, offer: Offer) -> Iterator[_Entry]:
    if group == CUSTOM:
        for resource, metric in offer.custom:
            yield _Entry(f"{resource.qualified}/{metric}", is_namespaced(resource), "MetricValueList")
    elif group == EXTERNAL:
        for metric in offer.external:
            yield _Entry(metric, True, "ExternalMetricValueList")
    else:
        yield from _RESOURCE_ENTRIES
