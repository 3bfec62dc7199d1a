"""An HPA's metric, from any API version, in the form of `autoscaling/v2`."""

from dataclasses import replace
from typing import Any

from trimtab.convert.draft import Draft, Fields
from trimtab.convert.references import update_reference
from trimtab.yaml_text import yaml_text
from trimtab_core.documents import Document, validate
from trimtab_scaler.resources.metrics import Metric

# v2beta1's targets. Where several are set, the first is the one that the controller obeys.
_OLD_TARGETS = {
    "targetAverageValue": ("AverageValue", "averageValue"),
    "averageValue": ("AverageValue", "averageValue"),
    "targetAverageUtilization": ("Utilization", "averageUtilization"),
    "targetValue": ("Value", "value"),
}
_NAMED_TYPES = ("Pods", "Object", "External")


def convert_metric(entry: Document, draft: Draft) -> Fields:
    """The fields' names tell the version, since files often mix them."""
    metric, kind = entry.value, str(entry.get("type"))
    key = Metric.needs.get(kind, "")
    if isinstance(source := entry.get(key), dict):
        source = _upgrade(kind, source)
        if "describedObject" in source:
            source["describedObject"] = update_reference(source["describedObject"], draft)
        metric = metric | {key: source}
    elif kind in _NAMED_TYPES and isinstance(entry.get("resource"), dict):
        raise entry.part("resource").error(
            f"the fields of a metric of type {kind} go under `{key}:`, not under `resource:` as older "
            f"tutorials have it. Write:\n{_right_form(kind, key, entry.get('resource'))}"
        )
    return validate(replace(entry, value=metric), Metric).model_dump(mode="json", exclude_unset=True)


def _upgrade(kind: str, written: Fields) -> Fields:
    source = {key: value for key, value in written.items() if value is not None}
    if kind == "Object" and _is_reference(source.get("target")):
        source["describedObject"] = source.pop("target")
    if "metricName" in source:
        selector = source.pop("metricSelector", None) or source.pop("selector", None)
        source.pop("selector", None)
        source["metric"] = {"name": source.pop("metricName"), "selector": selector}
    targets = [
        {"type": name, field: source.pop(old)} for old, (name, field) in _OLD_TARGETS.items() if old in source
    ]
    if targets:
        source.setdefault("target", targets[0])
    target = source.get("target")
    if kind == "Object" and isinstance(target, dict) and target.get("type") == "AverageValue":
        # v2beta1 required a value beside it, and exports still carry that as "0".
        source["target"] = target | {"value": None}
    return source


def _is_reference(target: Any) -> bool:
    return isinstance(target, dict) and "kind" in target


def _right_form(kind: str, key: str, misplaced: Fields) -> str:
    found = _upgrade(kind, misplaced)
    form = {
        "metric": found.get("metric") or {"name": found.get("name", "METRIC")},
        "target": found.get("target") or {"type": "AverageValue", "averageValue": "VALUE"},
    }
    if kind == "Object":
        example = {"apiVersion": "v1", "kind": "Service", "name": "NAME"}
        form = {"describedObject": found.get("describedObject", example), **form}
    if kind == "Pods" and isinstance(target := form["target"], dict) and "averageValue" not in target:
        form["target"] = {"type": "AverageValue", "averageValue": target.get("value", "VALUE")}
    form = {
        name: {k: v for k, v in part.items() if v is not None} if isinstance(part, dict) else part
        for name, part in form.items()
    }
    text = yaml_text([{"type": kind, key: form}], compact=True)
    return "\n".join(f"  {line}" for line in text.splitlines())
