"""What a learner is asked for a metric, and the floors that follow from its advice."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from trimtab_core.mode import Mode
from trimtab_core.quantities import MAX_MILLI
from trimtab_scaler.forecast.advice import UNTUNED_HEADROOM, Advice, Choice, Goal, Standing
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.metrics import Metric

LAPSE_SECONDS = 300
_WAKING_DEMAND = 0.05
"""In pods, for a metric with no `activation`. A forecast of an idle night is near zero, but never zero."""


class Advised(NamedTuple):
    """One metric's advice, as a decision used it."""

    position: int
    """Among the spec's metrics."""
    metric: Metric
    advice: Advice
    demand: float | None
    """At present, in pods. None while the metric fails."""
    foreseen: int | None
    """The forecast's count, whether or not it is trusted."""


class Guidance(NamedTuple):
    spec: AutoscalerSpec
    advised: tuple[Advised, ...] = ()
    """Lapsed advice is left out."""
    forecast: Proposal | None = None
    """The largest trusted one. In Observe mode it is only reported."""


def goal_for(
    spec: AutoscalerSpec, metric: Metric, defaults: Defaults, startup_seconds: float, lag_seconds: float
) -> Goal | None:
    """None if the metric needs no learner. A start-up time in the spec outranks the one given."""
    if not spec.learns_from(metric):
        return None
    forecast = spec.forecast
    return Goal(
        startup_seconds=(forecast and forecast.startup_seconds) or startup_seconds,
        lag_seconds=lag_seconds,
        max_unserved=metric.max_unserved,
        forecast=forecast.mode if forecast else None,
        time_zone=forecast.time_zone if forecast else "UTC",
        min_replicas=spec.min_replicas,
        max_replicas=spec.max_replicas,
        rules=resolve_rules(spec.behavior, defaults),
    )


def follow_advice(
    spec: AutoscalerSpec, observation: Observation, proposals: tuple[Proposal, ...], own: int, now: float
) -> tuple[tuple[Proposal, ...], Guidance]:
    """Gives Capacity targets their counts, and finds the forecast's. `own` is the count without spares."""
    revised, advised, forecasts = list(proposals), [], []
    for position in spec.learned:
        proposal = proposals[position]
        given = observation.advice[position] if observation.advice else None
        advice = given if given and now - given.time <= LAPSE_SECONDS else None
        demand = present_demand(proposal)
        if demand is not None and proposal.metric.max_unserved is not None:
            if advice:
                revised[position] = _tuned(proposal, demand, advice, _stand_in(spec, advice, demand, own))
            else:
                is_lost = bool(given or observation.advice_problem)
                count = _untuned(demand, own, is_pending=observation.advice_pending, is_lost=is_lost)
                revised[position] = replace(proposal, replicas=min(count, MAX_INT32))
        if advice is None:
            continue
        count_ahead = _foreseen(advice, demand) if spec.forecast else None
        advised.append(Advised(position, proposal.metric, advice, demand, count_ahead))
        if count_ahead is not None and advice.choice.standing is Standing.TRUSTED:
            wakes = count_ahead > 0 and _is_real(advice.expected, proposal.metric)
            forecasts.append(
                Proposal(proposal.metric, proposal.reading, count_ahead, is_active=wakes, is_forecast=True)
            )
    return tuple(revised), Guidance(spec, tuple(advised), _largest(forecasts, is_asleep=own == 0))


def _largest(forecasts: list[Proposal], *, is_asleep: bool) -> Proposal | None:
    """It is active if any is. At zero, only the active ones count."""
    if len(forecasts) < 2:
        return forecasts[0] if forecasts else None
    active = [each for each in forecasts if each.is_active]
    largest = max(active if is_asleep and active else forecasts, key=lambda each: each.replicas or 0)
    return replace(largest, is_active=bool(active))


def acts_on_forecast(spec: AutoscalerSpec) -> bool:
    return spec.forecast is not None and spec.forecast.mode is Mode.ACTIVE


def uses_forecast(spec: AutoscalerSpec, choice: Choice) -> bool:
    return choice.standing is Standing.TRUSTED and acts_on_forecast(spec)


def awaits_history(spec: AutoscalerSpec, observation: Observation) -> bool:
    """The count may rest on what an earlier leader had learned, so it is kept until that is known again."""
    return observation.advice_pending and (spec.has_capacity or acts_on_forecast(spec))


def present_demand(proposal: Proposal) -> float | None:
    """In pods."""
    measured, target = proposal.measured, proposal.metric.total_target
    if measured is None:
        return None
    if target:
        return max(0, min(proposal.reading.total, MAX_MILLI)) / target.milli
    return measured.ratio * measured.pods


def _tuned(proposal: Proposal, demand: float, advice: Advice, least: int) -> Proposal:
    count = max(least, math.ceil(demand), advice.tuned.at(demand) if advice.tuned else 0)
    # A hold leaves the last replica to `idleSeconds`, as the windows do. A learned minimum does not.
    is_active = proposal.is_active or bool(count and advice.choice.minimum)
    return replace(proposal, replicas=min(count, MAX_INT32), is_active=is_active)


def _stand_in(spec: AutoscalerSpec, advice: Advice, demand: float, own: int) -> int:
    """With the forecast in use, the headroom is all in its margin. A gap can silence it."""
    if advice.forecast is not None or not uses_forecast(spec, advice.choice):
        return 0
    return max(_eased(own), math.ceil(demand * (advice.choice.headroom or 1)))


def _untuned(demand: float, own: int, *, is_pending: bool, is_lost: bool) -> int:
    if is_pending and demand <= own:  # or each restart would add pods, only to take them away
        return math.ceil(demand)
    count = math.ceil(demand * UNTUNED_HEADROOM)
    return max(count, _eased(own)) if is_lost and not is_pending else count


def _eased(own: int) -> int:
    """For a count that may rest on advice that is gone: it falls by a tenth in each scale-down window."""
    return own - max(1, own // 10)


def _foreseen(advice: Advice, demand: float | None) -> int | None:
    if advice.forecast is None:
        return None
    if demand is None:  # with no reading to follow, there is still what was foreseen
        return min(max(advice.forecast.at(0), math.ceil(advice.expected or 0)), MAX_INT32)
    return min(advice.forecast.at(demand), MAX_INT32)


def _is_real(expected: float | None, metric: Metric) -> bool:
    target = metric.total_target
    idle = target.activation / target.milli if target and target.activation else _WAKING_DEMAND
    return expected is None or expected > idle
