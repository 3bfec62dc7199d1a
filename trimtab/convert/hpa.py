"""A HorizontalPodAutoscaler of any API version."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from trimtab.convert.draft import Draft, Fields
from trimtab.convert.hpa_metrics import convert_metric
from trimtab.convert.inputs import read_json
from trimtab.convert.metadata import Metadata, start_draft
from trimtab.convert.references import update_reference
from trimtab_core.documents import Document, DocumentError, Excerpt, refuse_strays, validate
from trimtab_scaler.resources.autoscaler import Behavior
from trimtab_scaler.resources.fields import PositiveCount

_OLD_VERSIONS = ("autoscaling/v1", "autoscaling/v2beta1")
"""These carry in annotations what they have no field for."""
_VERSIONS = (*_OLD_VERSIONS, "autoscaling/v2beta2", "autoscaling/v2")
_ANNOTATIONS = "autoscaling.alpha.kubernetes.io/"
_CPU = "targetCPUUtilizationPercentage"


class _OldSpec(Excerpt):
    """The one field that an Autoscaler's spec does not have."""

    cpu_percent: PositiveCount | None = Field(None, alias=_CPU)


def scaled_object_of(metadata: Metadata) -> str | None:
    """The ScaledObject that KEDA made this HPA for."""
    owners = (owner.name for owner in metadata.owner_references if owner.kind == "ScaledObject")
    return next(owners, metadata.labels.get("scaledobject.keda.sh/name"))


def convert_hpa(item: Document, metadata: Metadata) -> Draft:
    if item.get("apiVersion") not in _VERSIONS:
        raise item.part("apiVersion").error(f"should be one of {', '.join(_VERSIONS)}")
    refuse_strays(item)
    cpu_percent, written = validate(item.part("spec"), _OldSpec).cpu_percent, item.get("spec")
    draft = start_draft("HorizontalPodAutoscaler", metadata)
    draft.spec = {key: value for key, value in written.items() if key != _CPU}
    draft.spec["scaleTargetRef"] = update_reference(written.get("scaleTargetRef"), draft)
    draft.spec["behavior"] = _behavior(item)
    entries, metrics = _entries(item, cpu_percent), []
    for entry in entries:
        try:
            metrics.append(convert_metric(entry, draft))
        except DocumentError as error:
            draft.lost += error.problems
    draft.spec["metrics"] = metrics or None

    if not entries:
        draft.note("No metric is set, so CPU is held at 80% of its request, as the HPA holds it.")
    if written.get("minReplicas") == 0:
        draft.note("The last replica goes only after idleSeconds (300 by default) of observed idleness.")
    if any(key.startswith("metric-config.") for key in metadata.annotations):
        draft.note(
            "kube-metrics-adapter reads the metric-config annotations from HPAs only, so it stops collecting "
            "these metrics when the HPA is deleted. Replace them with Prometheus metrics first."
        )
    return draft


def _annotation(item: Document, name: str) -> Document | None:
    found = item.part("metadata", "annotations", _ANNOTATIONS + name)
    return found if found.value is not None and item.get("apiVersion") in _OLD_VERSIONS else None


def _entries(item: Document, cpu_percent: int | None) -> list[Document]:
    lists = [item.part("spec", "metrics")]
    if item.get("apiVersion") == "autoscaling/v1" and (annotated := _annotation(item, "metrics")):
        lists.append(read_json(annotated))
    entries: list[Document] = []
    for listed in lists:
        if not isinstance(listed.value, list | None):
            raise listed.error("expected a list here. Start each entry with '- '")
        entries += listed.entries()
    if cpu_percent:
        source = {"name": "cpu", "targetAverageUtilization": cpu_percent}
        entries.append(replace(item.part("spec", _CPU), value={"type": "Resource", "resource": source}))
    return entries


def _behavior(item: Document) -> Any:
    if (written := item.get("spec", "behavior")) is not None:
        return written
    behavior: Fields | None = None
    if annotated := _annotation(item, "behavior"):
        parsed = replace(annotated, value=_lower_keys(read_json(annotated).value))
        behavior = validate(parsed, Behavior).model_dump(mode="json", exclude_unset=True)
    for direction, name in (("scaleUp", "scale-up-tolerance"), ("scaleDown", "scale-down-tolerance")):
        if tolerance := _annotation(item, name):
            behavior = behavior or {}
            behavior.setdefault(direction, {})["tolerance"] = tolerance.value
    return behavior


def _lower_keys(value: Any, depth: int = 4) -> Any:
    """The annotation holds Go's field names: `ScaleUp` for `scaleUp`."""
    if depth and isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _lower_keys(part, depth - 1) for key, part in value.items()}
    if depth and isinstance(value, list):
        return [_lower_keys(part, depth - 1) for part in value]
    return value
