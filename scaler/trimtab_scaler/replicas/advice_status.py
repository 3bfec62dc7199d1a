"""What an Autoscaler's status says of its forecast and its tuning."""

from trimtab_core.quantities import MAX_MILLI, approximate
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.advice_findings import forecast_finding
from trimtab_scaler.replicas.advised import Advised, Guidance, acts_on_forecast, uses_forecast
from trimtab_scaler.replicas.choices import describe_forecast, describe_tuning, percent
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.resources.autoscaler import AutoscalerSpec, ProposalStatus
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.forecast import ForecastStatus, TuningStatus
from trimtab_scaler.resources.metrics import Metric


def forecast_proposal(guidance: Guidance, observation: Observation) -> ProposalStatus:
    proposal = guidance.forecast
    counts = proposal is not None and acts_on_forecast(guidance.spec)
    return ProposalStatus(
        name=wording.FORECAST,
        type="Forecast",
        source=f"the history of {proposal.metric.title}" if proposal else None,
        replicas=proposal.replicas if proposal else None,
        note=None if counts else fit_message(forecast_finding(guidance, observation).message),
    )


def advice_fields(guidance: Guidance, observation: Observation) -> dict[str, object]:
    spec, advised = guidance.spec, guidance.advised
    return {
        "forecast": tuple(_forecast(spec, each, observation) for each in advised if spec.forecast),
        "tuning": tuple(_tuning(spec, each) for each in advised if each.metric.max_unserved is not None),
    }


def _forecast(spec: AutoscalerSpec, advised: Advised, observation: Observation) -> ForecastStatus:
    choice, expected = advised.advice.choice, advised.advice.expected
    startup = (spec.forecast and spec.forecast.startup_seconds) or observation.startup_seconds
    return ForecastStatus(
        metric=advised.metric.title,
        standing=choice.standing,
        expected_load=None if expected is None else _load(expected, advised.metric),
        replicas=advised.foreseen,
        startup_seconds=None if startup is None else round(startup),
        history_seconds=round(choice.history_seconds),
        error=_percent(choice.forecast_error),
        reacting_error=_percent(choice.reacting_error),
        saving=_percent(choice.saving),
        summary="; ".join(describe_forecast(spec, choice)),
    )


def _tuning(spec: AutoscalerSpec, advised: Advised) -> TuningStatus:
    choice = advised.advice.choice
    return TuningStatus(
        metric=advised.metric.title,
        headroom=None if choice.headroom is None else percent(max(0.0, choice.headroom - 1)),
        hold_seconds=None if choice.hold_seconds is None else round(choice.hold_seconds),
        min_replicas=choice.minimum,
        uses_forecast=uses_forecast(spec, choice),
        unserved=_percent(choice.unserved),
        history_seconds=round(choice.history_seconds),
        summary="; ".join(describe_tuning(spec, advised.metric, choice)),
    )


def _load(demand: float, metric: Metric) -> str:
    total = min(demand * (wording.target_value(metric) or 0) * 1000, MAX_MILLI)
    return approximate(round(total)) + ("%" if wording.is_percentage(metric) else "")


def _percent(fraction: float | None) -> str | None:
    return None if fraction is None else percent(fraction)
