"""CustomResourceDefinitions, generated from the models."""

from typing import Any

from pydantic import BaseModel

from trimtab_core.kube.resources import Resource
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec, AutoscalerStatus
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupSpec, NodeGroupStatus
from trimtab_scaler.resources.sizer import SIZERS, SizerSpec, SizerStatus

Schema = dict[str, Any]


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path, **({"priority": 1} if wide else {})}


def definitions() -> list[Schema]:
    autoscaler_columns = [
        _column("Reference", "string", ".status.reference"),
        _column("Min", "integer", ".spec.minReplicas"),
        _column("Max", "integer", ".spec.maxReplicas"),
        _column("Replicas", "integer", ".status.currentReplicas"),
        _column("Desired", "integer", ".status.desiredReplicas"),
        _column("State", "string", ".status.state"),
        _column("Winner", "string", ".status.winner"),
        _column("Targets", "string", ".status.summary"),
        _column("Mode", "string", ".spec.mode", wide=True),
    ]
    node_group_columns = [
        _column("Provider", "string", ".spec.provider"),
        _column("Mode", "string", ".spec.mode"),
        _column("Min", "integer", ".status.minSize"),
        _column("Max", "integer", ".status.maxSize"),
        _column("Desired", "integer", ".status.desiredSize"),
        _column("Ready", "integer", ".status.readyNodes"),
        _column("Upcoming", "integer", ".status.upcomingNodes"),
        _column("State", "string", ".status.state"),
        _column("Why", "string", ".status.summary"),
        _column("Priority", "integer", ".status.priority", wide=True),
        _column("Capacity", "string", ".status.capacityType", wide=True),
        _column("Price", "number", ".spec.pricePerHour", wide=True),
    ]
    sizer_columns = [
        _column("Reference", "string", ".status.reference"),
        _column("Mode", "string", ".spec.mode"),
        _column("Pods", "integer", ".status.pods"),
        _column("Sized", "integer", ".status.sizedPods"),
        _column("State", "string", ".status.state"),
        _column("Why", "string", ".status.summary"),
    ]
    return [
        _definition(AUTOSCALERS, AutoscalerSpec, AutoscalerStatus, autoscaler_columns),
        _definition(NODE_GROUPS, NodeGroupSpec, NodeGroupStatus, node_group_columns),
        _definition(SIZERS, SizerSpec, SizerStatus, sizer_columns),
    ]


def _definition(
    resource: Resource, spec: type[BaseModel], status: type[BaseModel], columns: list[Schema]
) -> Schema:
    properties = {"spec": _structural(spec, defaults=True), "status": _structural(status, defaults=False)}
    # Status is written without its defaults, which would leave a column blank at 0.
    paths = {column["jsonPath"] for column in columns}
    for field in status.model_fields.values():
        if field.default == 0 and f".status.{field.alias}" in paths:
            properties["status"]["properties"][field.alias]["default"] = 0
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [*columns, _column("Age", "date", ".metadata.creationTimestamp")],
        "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": resource.qualified},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {
                "plural": resource.plural,
                "singular": resource.singular,
                "kind": resource.kind,
                "categories": ["trimtab"],
            },
            "versions": [version],
        },
    }


def _is_empty(default: object) -> bool:
    if isinstance(default, dict):
        return all(value is None for value in default.values())
    return default in (None, "", [])


def _structural(model: type[BaseModel], *, defaults: bool) -> Schema:
    """The model's JSON schema without what a CRD refuses: references, and unions with null."""
    root = model.model_json_schema()
    named = root.pop("$defs", {})

    def convert(schema: Schema) -> Schema:
        schema = dict(schema)
        if "anyOf" in schema:
            (only,) = (choice for choice in schema.pop("anyOf") if choice != {"type": "null"})
            return convert(only | schema)
        if "$ref" in schema:
            return convert(named[schema.pop("$ref").rpartition("/")[2]] | schema)
        schema.pop("title", None)
        # Empty defaults would only clutter every stored object.
        if not defaults or _is_empty(schema.get("default")):
            schema.pop("default", None)
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]
        if "properties" in schema:
            schema["properties"] = {name: convert(field) for name, field in schema["properties"].items()}
        return schema | {
            key: convert(schema[key]) for key in ("items", "additionalProperties") if key in schema
        }

    return convert(root)
