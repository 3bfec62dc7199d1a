"""The conditions for a forecast and for Capacity targets. Like the others, their messages hold no figures."""

from collections.abc import Iterator

from trimtab_scaler.forecast.advice import Standing
from trimtab_scaler.replicas.advised import Guidance, acts_on_forecast
from trimtab_scaler.replicas.choices import REMEDY, UNTUNED, misses_objective
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.resources.conditions import Finding

FORECASTING = "Forecasting"
OBJECTIVE_MET = "ObjectiveMet"
FAULTS = ("FailedGetHistory", "AdviceLapsed", "NothingToForecast", "CannotBeMet")
"""The reasons that need a person. The rest pass with time, or are trimtab's own choice."""

_NOTHING = Finding(
    FORECASTING,
    False,
    "NothingToForecast",
    "no metric here can be forecast. Give the External target an averageValue, or remove `forecast`",
)
_WORSE = Finding(
    FORECASTING, False, Standing.WORSE, "the forecast did not clearly beat reacting, so it steps aside"
)
_LEARNING = Finding(
    FORECASTING, False, Standing.LEARNING, "the forecast steps aside until there is enough history to test it"
)
_SILENT = Finding(FORECASTING, False, "NoRecentLoad", "the forecast steps aside while the load has a gap")
_UNTUNED = Finding(
    OBJECTIVE_MET, False, Standing.LEARNING, f"until there is history to tune on, trimtab keeps {UNTUNED}"
)
_MET = Finding(OBJECTIVE_MET, True, "MetInBacktest", "the chosen settings met maxUnserved in a backtest")


def advice_findings(guidance: Guidance, observation: Observation) -> Iterator[Finding]:
    if guidance.spec.forecast:
        yield forecast_finding(guidance, observation)
    if guidance.spec.has_capacity:
        yield _objective(guidance, observation)


def forecast_finding(guidance: Guidance, observation: Observation) -> Finding:
    if not guidance.spec.learned:
        return _NOTHING
    if guidance.forecast:
        problem = (
            f". Not every history can be read: {observation.advice_problem}"
            if observation.advice_problem
            else ""
        )
        if acts_on_forecast(guidance.spec):
            return Finding(FORECASTING, True, Standing.TRUSTED, f"the forecast proposes a count{problem}")
        return Finding(FORECASTING, True, "Observing", f"the forecast is trusted, and only reported{problem}")
    if len(guidance.advised) < len(guidance.spec.learned) and (lack := _lack(observation)):
        return Finding(FORECASTING, False, lack[0], f"the forecast steps aside: {lack[1]}")
    standings = {each.advice.choice.standing for each in guidance.advised}
    if Standing.TRUSTED in standings:
        return _SILENT
    return _WORSE if Standing.WORSE in standings else _LEARNING


def _objective(guidance: Guidance, observation: Observation) -> Finding:
    spec = guidance.spec
    choices = {each.position: each.advice.choice for each in guidance.advised}
    targets = [(m, choices.get(n)) for n, m in enumerate(spec.metrics) if m.max_unserved is not None]
    if missed := [metric.title for metric, choice in targets if choice and misses_objective(metric, choice)]:
        message = f"no settings met the maxUnserved of {', '.join(missed)} in a backtest. {REMEDY}"
        return Finding(OBJECTIVE_MET, False, "CannotBeMet", message)
    if any(choice is None for _, choice in targets) and (lack := _lack(observation)):
        stopgap = "the count does not fall" if observation.advice_pending else f"trimtab keeps {UNTUNED}"
        return Finding(OBJECTIVE_MET, False, lack[0], f"{stopgap}: {lack[1]}")
    return _MET if all(choice and choice.unserved is not None for _, choice in targets) else _UNTUNED


def _lack(observation: Observation) -> tuple[str, str] | None:
    """Why a metric has no advice, as a reason and a message."""
    if observation.advice_problem:
        return "FailedGetHistory", observation.advice_problem
    if observation.advice_pending:
        return "LoadingHistory", "the load's history is being read"
    if any(observation.advice):
        return "AdviceLapsed", "the last advice is too old to follow. See trimtab's log"
    return None
