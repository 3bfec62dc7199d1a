"""The chart's values.schema.json. It refuses every unknown key, down to those of the settings."""

from typing import Any, get_args

from trimtab.registration.apis import GROUPS
from trimtab.roles import ROLES
from trimtab.settings import Settings
from trimtab_core.documents import Model

Schema = dict[str, Any]


def _keys(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _text(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^({pattern})$"}


def _whole(least: int, most: int = 2**31 - 1) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def _one_of(*choices: str) -> Schema:
    return {"enum": list(choices)}


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_OBJECT: Schema = {"type": "object"}  # Kubernetes' own, which the API server checks
_OBJECTS = _list(_OBJECT)
_LABELS = _OBJECT | {"additionalProperties": _TEXT}
_DNS_NAME = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
_NAME = _text(f"({_DNS_NAME})?")
_KEY = _text("[-._a-zA-Z0-9]+")
_SECRET_KEY = _keys(secretName=_NAME, key=_KEY)
_DURATION = _text("([0-9]+(ms|s|m|h))+")
_PORT = _whole(1024, 65535)  # the pods may not bind a lower one
_APIS = _list(_one_of(*GROUPS)) | {"uniqueItems": True}
_RATIO: Schema = {"type": "number", "minimum": 0}
_RUNGS = _list(_list(_whole(0)) | {"minItems": 2, "maxItems": 2})

_DEPLOYMENT = _keys(
    replicas=_whole(0),
    resources=_keys(requests=_OBJECT, limits=_OBJECT),
    priorityClassName=_NAME,
    nodeSelector=_LABELS,
    tolerations=_OBJECTS,
    affinity=_OBJECT,
    topologySpreadConstraints=_OBJECTS,
    hostNetwork=_FLAG,
    podSecurityContext=_OBJECT,
    serviceAccountAnnotations=_LABELS,
    podLabels=_LABELS,
    podAnnotations=_LABELS,
    env=_OBJECTS,
    envFrom=_OBJECTS,
    volumes=_OBJECTS,
    volumeMounts=_OBJECTS,
)


def _keys_of(annotation: Any) -> Schema:
    """A model's keys. Their values are left to trimtab, which reads more forms than a schema can state."""
    if isinstance(annotation, type) and issubclass(annotation, Model):
        fields = annotation.model_fields.items()
        return _or_null(_keys(**{field.alias or name: _keys_of(field.annotation) for name, field in fields}))
    match get_args(annotation):
        case (key, value) if key is str:
            return {"additionalProperties": _keys_of(value)} if _keys_of(value) else {}
        case (value, absent) if absent is type(None):
            return _keys_of(value)
    return {}


def _settings() -> Schema:
    schema = _keys_of(Settings) | _OBJECT
    # The chart's RBAC depends on these.
    del schema["properties"]["registration"]
    del schema["properties"]["admission"]
    del schema["properties"]["leaderElection"]["properties"]["namespace"]
    return schema


def values_schema() -> Schema:
    values = _keys(
        prometheus=_keys(
            url=_text(r"(https?://\S+)?"),
            bearerToken=_SECRET_KEY,
            basicAuth=_keys(username=_TEXT, secretName=_NAME, key=_KEY),
            authority=_SECRET_KEY,
            clientCertificate=_keys(secretName=_NAME),
        ),
        image=_keys(
            repository=_text(r"[^\s@]+"),
            tag=_text(r"[-.\w]*"),
            digest=_text("(sha256:[0-9a-f]{64})?"),
            pullPolicy=_one_of("Always", "IfNotPresent", "Never"),
            pullSecrets=_list(_text(_DNS_NAME)),
        ),
        roles=_keys(**dict.fromkeys((*ROLES, "proportional"), _FLAG)),
        rules=_keys(
            default=_or_null(_FLAG),
            custom=_or_null(_OBJECTS),
            external=_or_null(_OBJECTS),
            resource=_or_null(_OBJECT),
            existing=_or_null(_NAME),
        ),
        settings=_settings(),
        period=_DURATION,
        logLevel=_one_of("debug", "info", "warning", "error"),
        alertWebhook=_keys(token=_SECRET_KEY),
        admissionWebhook=_keys(enabled=_FLAG),
        proportional=_keys(
            namespace=_NAME,
            targets=_list(_text(f"(deployment|replicaset|replicationcontroller|statefulset)/{_DNS_NAME}")),
            linear=_keys(
                coresPerReplica=_RATIO,
                nodesPerReplica=_RATIO,
                min=_whole(0),
                max=_whole(0),
                preventSinglePointFailure=_FLAG,
                includeUnschedulableNodes=_FLAG,
            ),
            ladder=_keys(coresToReplicas=_RUNGS, nodesToReplicas=_RUNGS, includeUnschedulableNodes=_FLAG),
            existingConfigMap=_NAME,
            nodeLabels=_TEXT,
            pollPeriodSeconds=_whole(1),
        ),
        apiServices=_keys(apis=_APIS, takeOver=_APIS, createdBy=_one_of("helm", "trimtab")),
        tls=_keys(
            mode=_one_of("trimtab", "cert-manager", "secret"),
            issuerRef=_keys(name=_TEXT, kind=_TEXT, group=_TEXT),
            secretName=_NAME,
            authorityKey=_KEY,
        ),
        ports=_keys(https=_PORT, http=_PORT),
        crds=_keys(install=_FLAG),
        rbac=_keys(
            bindInKubeSystem=_FLAG, aggregate=_FLAG, extraRules=_keys(**dict.fromkeys(ROLES, _OBJECTS))
        ),
        deployments=_keys(
            **{
                name: {"$ref": "#/definitions/deployment"}
                for name in ("all", "main", "nodes", "sizing", "proportional")
            }
        ),
        podDisruptionBudget=_keys(enabled=_FLAG),
        networkPolicy=_keys(enabled=_FLAG, apiServerFrom=_OBJECTS, monitoringFrom=_OBJECTS, egress=_OBJECTS),
        serviceMonitor=_keys(enabled=_FLAG, labels=_LABELS, interval=_DURATION),
        prometheusRule=_keys(enabled=_FLAG, labels=_LABELS, runbookUrl=_text(r"[^\s{}#]+")),
        dashboards=_keys(enabled=_FLAG, namespace=_NAME, labels=_LABELS, annotations=_LABELS),
        commonLabels=_LABELS,
    )
    values["properties"] |= {"global": _OBJECT, "enabled": _FLAG}  # what a parent chart passes down
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **values,
        "definitions": {"deployment": _DEPLOYMENT},
    }
