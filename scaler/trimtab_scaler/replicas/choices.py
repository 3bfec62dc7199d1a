"""What a learner chose, in sentences: for status, `explain` and replay."""

from trimtab_core.mode import Mode
from trimtab_core.times import format_duration
from trimtab_scaler.forecast.advice import UNTUNED_HEADROOM, Choice, Standing
from trimtab_scaler.replicas.advised import uses_forecast
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric

UNTUNED = f"{UNTUNED_HEADROOM - 1:.0%} headroom"
REMEDY = "Raise maxReplicas, which the peaks exceed, or maxUnserved"
"""Nothing else can put an objective out of reach, since the learned minimum may rise to any past peak."""


def describe_choice(spec: AutoscalerSpec, metric: Metric, choice: Choice) -> list[str]:
    """In lower case and with no full stop, as in status. They do not name the metric."""
    lines = describe_forecast(spec, choice) if spec.forecast else []
    return lines + (describe_tuning(spec, metric, choice) if metric.max_unserved is not None else [])


def describe_forecast(spec: AutoscalerSpec, choice: Choice) -> list[str]:
    if choice.standing is Standing.TRUSTED:
        is_observed = spec.forecast is not None and spec.forecast.mode is Mode.OBSERVE
        lines = ["the forecast is trusted" + (", and in Observe mode only reported" if is_observed else "")]
    elif choice.standing is Standing.WORSE:
        lines = ["the forecast steps aside, since it did not clearly beat reacting"]
    else:
        lines = [f"the forecast steps aside, with only {_history(choice)} of history"]
    if choice.forecast_error is not None and choice.reacting_error is not None:
        lines.append(
            f"it missed the load by {percent(choice.forecast_error)} on average, "
            f"and reacting by {percent(choice.reacting_error)}"
        )
    if choice.saving is not None:
        lines.append(
            f"in a backtest it used {percent(abs(choice.saving))} {'more' if choice.saving < 0 else 'fewer'} "
            "pod-hours than the best way of reacting"
        )
    return lines


def describe_tuning(spec: AutoscalerSpec, metric: Metric, choice: Choice) -> list[str]:
    if choice.headroom is None:
        return [f"{_history(choice)} of history is too little to tune on, so it keeps {UNTUNED}"]
    margin = percent(max(0.0, choice.headroom - 1))
    settings = [
        f"the forecast with {margin} headroom on average"
        if uses_forecast(spec, choice)
        else f"{margin} headroom",
        f"a hold of {format_duration(choice.hold_seconds)}" if choice.hold_seconds else "no hold",
        f"a minimum of {choice.minimum}" if choice.minimum else "no minimum",
    ]
    lines = [f"from {_history(choice)} of history it chose {settings[0]}, {settings[1]} and {settings[2]}"]
    if choice.unserved is not None and metric.max_unserved is not None:
        left, allowed = percent(choice.unserved), percent(metric.max_unserved)
        if left == allowed and misses_objective(metric, choice):
            left = f"just over {left}"
        lines.append(
            f"in the backtest that left {left} of the load unserved, against an objective of {allowed}"
        )
    if misses_objective(metric, choice):
        lines.append(f"the objective cannot be met. {REMEDY}")
    return lines


def misses_objective(metric: Metric, choice: Choice) -> bool:
    objective = metric.max_unserved
    return objective is not None and choice.unserved is not None and choice.unserved > objective


def percent(fraction: float) -> str:
    """With two or three digits, and never an exponent: 0.00001 gives `0.001%`."""
    number = fraction * 100
    return f"{number:.0f}%" if abs(number) >= 10 else f"{round(float(f'{number:.2g}'), 4) + 0:g}%"


def _history(choice: Choice) -> str:
    for unit, size in ("days", 86_400), ("hours", 3600):
        if choice.history_seconds >= 2 * size:
            return f"{choice.history_seconds / size:.0f} {unit}"
    minutes = int(choice.history_seconds // 60)
    return "1 minute" if minutes == 1 else f"{minutes} minutes"
