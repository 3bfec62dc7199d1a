"""A KEDA ScaledObject."""

from typing import Any, Literal

from pydantic import Field

from trimtab.convert.draft import Draft
from trimtab.convert.keda_pause import is_on, keep_pause
from trimtab.convert.keda_triggers import convert_trigger
from trimtab.convert.metadata import Metadata, start_draft
from trimtab.convert.references import update_reference
from trimtab_core.documents import Document, DocumentError, Excerpt, Model, refuse_strays, validate
from trimtab_scaler.resources.autoscaler import Behavior
from trimtab_scaler.resources.fields import Count, Name, PositiveCount
from trimtab_scaler.resources.metrics import Metric


class _Target(Model):
    api_version: str = ""
    kind: str = ""
    name: Name
    env_source_container_name: str = ""


class _Fallback(Model):
    failure_threshold: Count
    replicas: Count
    behavior: Literal[
        "static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower", "scalingModifiers"
    ] = "static"


class _HpaConfig(Model):
    name: str = ""
    behavior: Behavior | None = None


class _Modifiers(Excerpt):
    formula: str = ""


class _Advanced(Model):
    horizontal_pod_autoscaler_config: _HpaConfig = _HpaConfig()
    restore_to_original_replica_count: bool = False
    scaling_modifiers: _Modifiers = _Modifiers()


class _Spec(Model):
    scale_target_ref: _Target
    polling_interval: PositiveCount = 30
    cooldown_period: Count = 300
    initial_cooldown_period: Count = 0
    idle_replica_count: Count | None = None
    min_replica_count: Count = 0
    max_replica_count: PositiveCount = 100
    fallback: _Fallback | None = None
    advanced: _Advanced = _Advanced()
    triggers: tuple[Any, ...] = Field(min_length=1)


def convert_scaled_object(item: Document, metadata: Metadata) -> Draft:
    refuse_strays(item)
    spec = validate(item.part("spec"), _Spec)
    draft = start_draft("ScaledObject", metadata)
    keep_pause(metadata, draft)
    metrics = []
    for trigger in item.part("spec", "triggers").entries():
        try:
            metrics.append(convert_trigger(trigger, draft))
        except DocumentError as error:
            draft.lost += error.problems
    if spec.advanced.scaling_modifiers.formula:
        message = "a formula cannot be carried over. Write it in PromQL, as one prometheus trigger"
        draft.lost.append(item.problem(("spec", "advanced", "scalingModifiers", "formula"), message))

    target = spec.scale_target_ref
    reference = {
        "apiVersion": target.api_version or "apps/v1",
        "kind": target.kind or "Deployment",
        "name": target.name,
    }
    draft.spec = {
        "scaleTargetRef": update_reference(reference, draft),
        "maxReplicas": spec.max_replica_count,
        "metrics": metrics,
        "behavior": spec.advanced.horizontal_pod_autoscaler_config.behavior,
    }
    draft.spec["minReplicas"] = _minimum(spec, metadata, draft)
    _carry_cooldown(spec, draft)
    if spec.fallback:
        _carry_fallback(spec.fallback, spec.polling_interval, draft)
    if "polling_interval" in spec.model_fields_set:
        draft.note("pollingInterval is gone: trimtab looks once each --period, 2 seconds by default.")
    if spec.advanced.restore_to_original_replica_count:
        draft.note(
            "restoreToOriginalReplicaCount makes KEDA reset the count when the ScaledObject is deleted, so "
            "turn it off first. Deleting an Autoscaler leaves the count alone."
        )
    return draft


def _minimum(spec: _Spec, metadata: Metadata, draft: Draft) -> int:
    """Where KEDA's way of sleeping has no equal, the workload stays up."""
    minimum, idle = spec.min_replica_count, spec.idle_replica_count
    if minimum > 0 and idle is None:
        return minimum
    if minimum > 1 or idle:
        draft.note(
            f"idleReplicaCount has no equal, so the count stays at {max(1, minimum)} or more when idle. "
            "With minReplicas: 0 the workload would sleep, but could also run on 1 replica."
        )
        return max(1, minimum)
    if draft.lost:
        reason = "what was left out could not wake the workload"
    elif is_on(metadata, "force-activation"):
        reason = "force-activation kept the workload awake"
    elif not any(Metric.model_validate(metric).can_wake for metric in draft.spec["metrics"]):
        reason = "cpu and memory cannot wake a workload, and KEDA too keeps one replica for them"
    else:
        return 0
    draft.note(f"minReplicas is 1, not 0: {reason}.")
    return 1


def _carry_cooldown(spec: _Spec, draft: Draft) -> None:
    if draft.spec["minReplicas"] > 0:
        if "cooldown_period" in spec.model_fields_set:
            draft.note(
                "cooldownPeriod is gone: it only delays the step to zero. To slow other shrinking, set "
                "behavior.scaleDown.stabilizationWindowSeconds."
            )
        return
    draft.spec["idleSeconds"] = spec.cooldown_period
    draft.note(
        "cooldownPeriod became idleSeconds. KEDA then drops to zero from any size; trimtab keeps to the "
        "scale-down window (300 seconds by default) and policies on the way."
    )
    draft.note(
        "KEDA wakes a workload from any zero. trimtab takes a zero that it did not set for a pause, so if "
        "the workload is asleep when you switch, scale it to 1 once."
    )
    if spec.initial_cooldown_period:
        draft.note("initialCooldownPeriod is gone: a new Autoscaler waits for idleSeconds like any other.")


def _carry_fallback(fallback: _Fallback, polling_seconds: int, draft: Draft) -> None:
    if not fallback.replicas or fallback.behavior not in ("static", "currentReplicasIfHigher"):
        draft.note(
            f"The fallback ({fallback.behavior}, {fallback.replicas} replicas) is gone: while a metric "
            "fails, trimtab holds the count, and never lowers it."
        )
        return
    # KEDA falls back on the failure after the threshold, which comes this long after the first.
    seconds = fallback.failure_threshold * polling_seconds
    draft.spec["fallback"] = {"afterSeconds": seconds, "replicas": fallback.replicas}
    draft.note(
        f"The fallback starts after {seconds} seconds of failure (failureThreshold times pollingInterval). "
        "It is a floor, and never lowers the count"
        + (", where KEDA's could." if fallback.behavior == "static" else ".")
    )
