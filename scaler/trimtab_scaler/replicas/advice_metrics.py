"""The own metrics of a forecast and of a Capacity target."""

from collections.abc import Iterator

from trimtab_core.serving.exposition import Family, Series
from trimtab_scaler.forecast.advice import UNTUNED_HEADROOM
from trimtab_scaler.replicas.advised import Advised

FAMILIES = (
    _HISTORY := Family("trimtab_autoscaler_history_seconds", "How much of the source's history was learned."),
    _LOAD := Family("trimtab_autoscaler_load", "The workload's total of a source that is forecast or tuned."),
    _EXPECTED := Family("trimtab_autoscaler_forecast_load", "That total, as expected one start-up time on."),
    _REPLICAS := Family("trimtab_autoscaler_forecast_replicas", "The forecast's count, used or not."),
    _STANDING := Family("trimtab_autoscaler_forecast_standing", "1 for the forecast's present standing."),
    _ERROR := Family("trimtab_autoscaler_forecast_error_ratio", "The mean miss, as a share of the load."),
    _SAVING := Family(
        "trimtab_autoscaler_forecast_saving_ratio", "The share of pod-hours that forecasting saves."
    ),
    _HEADROOM := Family("trimtab_autoscaler_tuned_headroom_ratio", "Spare capacity, as a share of the load."),
    _HOLD := Family("trimtab_autoscaler_tuned_hold_seconds", "How long a count outlasts its load."),
    _MINIMUM := Family("trimtab_autoscaler_tuned_min_replicas", "The learned minimum."),
    _UNSERVED := Family(
        "trimtab_autoscaler_backtest_unserved_ratio", "The share of load that the backtest left unserved."
    ),
    _OBJECTIVE := Family("trimtab_autoscaler_max_unserved_ratio", "The Capacity target's maxUnserved."),
)


def advice_series(own: str, target: float, advised: Advised, *, is_forecast: bool) -> Iterator[Series]:
    """`own` is the source's labels. A figure that is not known yet has no series."""
    advice, choice = advised.advice, advised.advice.choice
    found: list[tuple[Family, str, float | None]] = [
        (_HISTORY, own, choice.history_seconds),
        (_LOAD, own, None if advised.demand is None else advised.demand * target),
    ]
    if is_forecast:
        found += (
            (_EXPECTED, own, None if advice.expected is None else advice.expected * target),
            (_REPLICAS, own, advised.foreseen),
            (_STANDING, f'{own},standing="{choice.standing}"', 1),
            (_ERROR, f'{own},method="forecast"', choice.forecast_error),
            (_ERROR, f'{own},method="reacting"', choice.reacting_error),
            (_SAVING, own, choice.saving),
        )
    if advised.metric.max_unserved is not None:
        found += (
            (_HEADROOM, own, max(0.0, (choice.headroom or UNTUNED_HEADROOM) - 1)),
            (_HOLD, own, choice.hold_seconds),
            (_MINIMUM, own, choice.minimum),
            (_UNSERVED, own, choice.unserved),
            (_OBJECTIVE, own, advised.metric.max_unserved),
        )
    # A learner's figures may be numpy's, which do not print as plain numbers.
    return ((family, labels, float(value)) for family, labels, value in found if value is not None)
