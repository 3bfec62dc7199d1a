"""A spec in other terms: per-pod metrics as totals, and what a plain HPA would make of it."""

from typing import Any

from trimtab_core.quantities import format_milli
from trimtab_scaler.replicas.rules import Rules
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric

STOCK_UTILIZATION = 0.8
"""The HPA's default target, which stands in when only a pod's capacity is known, or only its target."""
_POD = 1000
"""Large, so that readings lose nothing by being whole thousandths."""


def amended(spec: AutoscalerSpec, **changes: Any) -> AutoscalerSpec:
    """`model_copy` would carry over what the spec has cached about its metrics."""
    fields = {name: getattr(spec, name) for name in AutoscalerSpec.model_fields}
    return AutoscalerSpec.model_construct(**fields | changes)


def as_total(metric: Metric, rules: Rules) -> tuple[Metric, float]:
    """A per-pod metric as the total that its pods share, and how much of that total is one pod at its target.

    The two ask for the same count, and this costs the same for any number of pods. As with the metric itself,
    the last pod is at work only when it is at its target.
    """
    busy = max(0, round(1000 * _POD * (1 - rules.down.tolerance)) - 1)
    return _shared(metric.name, 1000 * _POD, activation_milli=busy), _POD


def has_capacity_target(metric: Metric) -> bool:
    return metric.max_unserved is not None


def as_stock(metric: Metric) -> Metric:
    if not has_capacity_target(metric):
        return metric
    assert metric.total_target is not None
    return _shared(metric.name, max(1, round(metric.total_target.milli * STOCK_UTILIZATION)))


def stock_hpa(spec: AutoscalerSpec) -> AutoscalerSpec:
    """Only what an HPA has: the bounds, `behavior`, and the metrics that are measured."""
    return AutoscalerSpec(
        scale_target_ref=spec.scale_target_ref,
        min_replicas=max(1, spec.min_replicas),
        max_replicas=spec.max_replicas,
        metrics=tuple(as_stock(metric) for metric in spec.effective_metrics if metric.is_demand),
        behavior=spec.behavior,
    )


def _shared(name: str | None, target_milli: int, activation_milli: int = 0) -> Metric:
    source = {
        "query": "replayed",
        "target": {"type": "AverageValue", "averageValue": format_milli(target_milli)},
        "activation": format_milli(activation_milli),
    }
    return Metric.model_validate({"type": "Prometheus", "name": name, "prometheus": source})
