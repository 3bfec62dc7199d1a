"""OpenAPI documents. The aggregator polls them, and `kubectl explain` reads them."""

from trimtab_adapter.api.groups import VERSIONS
from trimtab_core.kube.metrics_apis import RESOURCE

_INFO = {"title": "trimtab", "version": "1"}
_V3_PATHS = {
    f"apis/{group}/{version}": (group, version)
    for group, versions in VERSIONS.items()
    for version in versions
}


def _field(kind: str, description: str, **more: object) -> dict[str, object]:
    return {"type": kind, "description": description, **more}


def _schemas(group: str, version: str) -> dict[str, dict[str, object]]:
    """By kind. Only metrics.k8s.io has kinds that kubectl can name."""
    if group != RESOURCE:
        return {}
    usage = _field("object", "Quantities of cpu and memory.", additionalProperties={"type": "string"})
    container = {
        "type": "object",
        "properties": {"name": _field("string", "The container's name."), "usage": usage},
    }
    shared = {
        "apiVersion": _field("string", "The group and version."),
        "kind": _field("string", "The kind."),
        "metadata": _field("object", "The name and labels of what was measured."),
        "timestamp": _field("string", "When the queries were evaluated.", format="date-time"),
        "window": _field("string", "The length of time before the timestamp that the figures cover."),
    }
    own = {
        "NodeMetrics": {"usage": usage},
        "PodMetrics": {"containers": _field("array", "Each container's usage.", items=container)},
    }
    return {
        kind: {
            **_field("object", f"The CPU and memory that a {kind.removesuffix('Metrics').lower()} uses."),
            "properties": shared | fields,
            "x-kubernetes-group-version-kind": [{"group": group, "version": version, "kind": kind}],
        }
        for kind, fields in own.items()
    }


def _paths(group: str, version: str) -> dict[str, object]:
    def get(name: str, **more: object) -> dict[str, object]:
        return {
            "get": {
                "operationId": f"{name}.{version}.{group}",
                "responses": {"200": {"description": "OK"}},
                **more,
            }
        }

    paths: dict[str, object] = {f"/apis/{group}/{version}/": get("discover")}
    for kind in _schemas(group, version):
        plural = kind.replace("Metrics", "s").lower()
        marks = {"x-kubernetes-group-version-kind": {"group": group, "version": version, "kind": kind}}
        paths[f"/apis/{group}/{version}/{plural}"] = get(f"list{kind}", **marks)
    return paths


def _named_schemas(group: str, version: str) -> dict[str, object]:
    return {f"io.k8s.metrics.{version}.{kind}": schema for kind, schema in _schemas(group, version).items()}


def openapi(path: str) -> object | None:
    if path == "/openapi/v2":
        return {
            "swagger": "2.0",
            "info": _INFO,
            "paths": {
                route: item for served in _V3_PATHS.values() for route, item in _paths(*served).items()
            },
            "definitions": {
                name: schema
                for served in _V3_PATHS.values()
                for name, schema in _named_schemas(*served).items()
            },
        }
    if path == "/openapi/v3":
        return {"paths": {name: {"serverRelativeURL": f"/openapi/v3/{name}"} for name in _V3_PATHS}}
    if served := _V3_PATHS.get(path.removeprefix("/openapi/v3/")):
        return {
            "openapi": "3.0.0",
            "info": _INFO,
            "paths": _paths(*served),
            "components": {"schemas": _named_schemas(*served)},
        }
    return None
