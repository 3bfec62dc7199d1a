"""A ScaledObject's trigger as an Autoscaler's metric."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from trimtab.convert.draft import Draft, Fields
from trimtab_core.documents import Document, Excerpt, Model, validate
from trimtab_core.documents.spelling import slip_of
from trimtab_core.errors import shorten
from trimtab_scaler.resources.fields import Name, PositiveCount, PositiveQuantity, Quantity
from trimtab_scaler.resources.metrics import Metric
from trimtab_scaler.resources.sources import Cron

_TargetType = Literal["AverageValue", "Value", "Utilization"]
_TARGET_FIELDS = {"AverageValue": "averageValue", "Value": "value", "Utilization": "averageUtilization"}
_ACCESS_KEYS = (
    "authModes",
    "awsRegion",
    "cortexOrgID",
    "customHeaders",
    "namespace",
    "queryParameters",
    "timeout",
    "unsafeSsl",
)
_KedaCron = Annotated[Cron, BeforeValidator(lambda text: str(text).replace("?", "*"))]


class _Authentication(Excerpt):
    name: str
    kind: str = "TriggerAuthentication"


class _Trigger(Model):
    type: str
    name: Name | None = None
    metric_type: _TargetType | None = None
    metadata: dict[str, Any] = {}
    authentication_ref: _Authentication | None = None
    use_cached_metrics: bool = False


class _Prometheus(Excerpt):
    server_address: str = ""
    query: str
    threshold: PositiveQuantity
    activation_threshold: Quantity | None = None
    ignore_null_values: bool | None = None
    metric_name: str = ""


class _Cron(Excerpt):
    start: _KedaCron
    end: _KedaCron
    timezone: str
    desired_replicas: PositiveCount


class _Usage(Excerpt):
    type: _TargetType | None = None
    value: PositiveQuantity
    container_name: str = Field("", max_length=63)


def convert_trigger(entry: Document, draft: Draft) -> Fields:
    trigger = validate(entry, _Trigger)
    if trigger.type not in _CONVERTERS:
        if meant := slip_of(trigger.type, _CONVERTERS):
            raise entry.part("type").error(f"{trigger.type!r} is no trigger. Did you mean {meant!r}?")
        raise entry.part("type").error(
            f"a {shorten(trigger.type, 60)} trigger cannot be carried over: only {', '.join(_CONVERTERS)} "
            "can. Export its value to Prometheus, and use a prometheus trigger"
        )
    metric = {"name": trigger.name} | _CONVERTERS[trigger.type](trigger, entry.part("metadata"), draft)
    return validate(replace(entry, value=metric), Metric).model_dump(mode="json", exclude_unset=True)


def _target(kind: str, amount: object) -> Fields:
    return {"type": kind, _TARGET_FIELDS[kind]: amount}


def _prometheus(trigger: _Trigger, metadata: Document, draft: Draft) -> Fields:
    given = validate(metadata, _Prometheus)
    kind = trigger.metric_type or "AverageValue"
    source = {
        "query": given.query.strip(),
        "target": _target(kind, given.threshold),
        "activation": given.activation_threshold,
        # KEDA's default is no one's choice, and turns lost data into no load. A written `true` is a choice.
        "whenEmpty": "0" if given.ignore_null_values else None,
    }
    if given.ignore_null_values is None:
        draft.note(
            "KEDA reads an empty result or NaN as zero; trimtab holds the count. If no series means no load, "
            'add whenEmpty: "0" beside the query. That never covers NaN or a failure.'
        )
    elif given.ignore_null_values:
        draft.note(
            'ignoreNullValues became whenEmpty: "0", which reads an empty result as zero. KEDA reads NaN as '
            "zero too; trimtab holds the count."
        )
    draft.note("If a query returns several series, trimtab sums them, where KEDA fails.")
    if trigger.metadata.get("metricType", kind) != kind:
        draft.note(f"KEDA ignores a metricType under metadata, so the target stays {kind}.")
    draft.note(_server_note(trigger, given.server_address))
    read = {
        *_ACCESS_KEYS,
        "metricType",
        *(described.alias for described in _Prometheus.model_fields.values()),
    }
    if unread := [key for key in trigger.metadata if key not in read]:
        draft.note(f"These keys of a prometheus trigger were not carried over: {', '.join(unread)}.")
    name = trigger.name or (
        given.metric_name if re.fullmatch(r"\w[\w:.-]{0,99}", given.metric_name) else None
    )
    return {"type": "Prometheus", "name": name, "prometheus": source}


def _server_note(trigger: _Trigger, address: str) -> str:
    # A password or a token may be in the address, and in any of these keys' values.
    public = re.split(r"[?#]", re.sub(r"(?s)^(\w+://)?.*@", r"\1", address))[0]
    access = [key for key in _ACCESS_KEYS if key in trigger.metadata]
    if reference := trigger.authentication_ref:
        access.append(f"{reference.kind} {reference.name}")
    if public != address:
        access.append("the credentials or parameters in its address")
    return (
        f"KEDA asked {public or 'the server that it was given'}; trimtab asks its --prometheus-url. If they "
        "differ, add the server to `servers` in the settings, and name it in `server` beside the query."
        + (f" Access belongs in the settings too; KEDA used {', '.join(access)}." if access else "")
    )


def _cron(_: _Trigger, metadata: Document, draft: Draft) -> Fields:
    given = validate(metadata, _Cron)
    draft.note(
        "A schedule is an exact floor. Under KEDA's tolerance, 10 replicas stayed 10 when 11 were due."
    )
    window = {"start": given.start, "end": given.end, "timeZone": given.timezone}
    return {"type": "Schedule", "schedule": window | {"minReplicas": given.desired_replicas}}


def _usage(trigger: _Trigger, metadata: Document, _: Draft) -> Fields:
    given = validate(metadata, _Usage)
    kind = trigger.metric_type or given.type
    if kind not in ("Utilization", "AverageValue"):
        raise metadata.error("set the trigger's metricType to Utilization or AverageValue")
    source = {"name": trigger.type, "target": _target(str(kind), given.value)}
    if given.container_name:
        return {
            "type": "ContainerResource",
            "containerResource": source | {"container": given.container_name},
        }
    return {"type": "Resource", "resource": source}


_CONVERTERS: dict[str, Callable[[_Trigger, Document, Draft], Fields]] = {
    "prometheus": _prometheus,
    "cron": _cron,
    "cpu": _usage,
    "memory": _usage,
}
