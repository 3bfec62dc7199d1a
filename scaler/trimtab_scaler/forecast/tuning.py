"""Choosing, by backtest, the cheapest policy that meets the objective."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from trimtab_core.mode import Mode
from trimtab_scaler.forecast.advice import STEP_SECONDS, Choice, Goal, Standing
from trimtab_scaler.forecast.backtest import Record, backtest, delay_of
from trimtab_scaler.forecast.features import features
from trimtab_scaler.forecast.model import Model, Prediction, fit
from trimtab_scaler.forecast.policies import Forecasting, Reacting
from trimtab_scaler.forecast.seasons import peak_to_come, rhythm_of, seasons
from trimtab_scaler.forecast.series import DAY, HOUR, Floats, Series

_Policy = TypeVar("_Policy", Reacting, Forecasting)

_HEADROOMS = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.6, 1, 1.6, 2.5, 4, 7], np.float32)
_SPREADS = np.array([-1.5, -0.7, 0, 0.5, 1, 1.5, 2, 2.7, 3.6, 5, 8], np.float32)
_HOLDS = (1, 15, 30, HOUR, 2 * HOUR, 4 * HOUR)
_BANDS = (0.04, 0.1, 0.25)
"""As shares of mean demand."""
_MINIMUMS = 16
_CHANGE_COST = 0.03 * DAY / 100
_MOST_CHANGE_COST = 0.08
"""A hundred changes a day are as bad as 3% more pods, but no number of them outweighs a large saving."""
_SLACK = 0.05
_DOUBT = 0.2
"""The more of a forecast is margin, the more its backtest rests on a few events. So it must win by this share
of its margin, over the days in the backtest."""
_PLAIN_TARGET_GAIN = 0.5
"""With no objective, the margin is the one that halves the demand above the target."""


class Setting(NamedTuple, Generic[_Policy]):
    policy: _Policy
    margin: float
    minimum: int
    pods: float
    unserved: float
    cost: float


class Forecaster(NamedTuple):
    setting: Setting[Forecasting]
    model: Model
    rhythm: int
    is_in_use: bool
    """Trusted, and not only observed."""


class Tuning(NamedTuple):
    choice: Choice
    reacting: Setting[Reacting]
    forecaster: Forecaster | None = None


def horizon_of(goal: Goal) -> int:
    return min(math.ceil(delay_of(goal)), 12 * HOUR)


def tune(series: Series, goal: Goal) -> Tuning:
    horizon = horizon_of(goal)
    start = _first_minute(series, horizon)
    demand = series.between(start, series.stop)
    minimums = _minimums(demand, goal)
    # A floor that falls before its pods are ready has bought nothing.
    least_hold = max(1, horizon - math.ceil(goal.rules.down.window_seconds / STEP_SECONDS))
    ways = [Reacting(hold) for hold in sorted({max(hold, least_hold) for hold in _HOLDS})]
    record = backtest(demand, np.hstack([way.floors(demand, _HEADROOMS) for way in ways]), minimums, goal)
    objective = goal.max_unserved or _PLAIN_TARGET_GAIN * float(record.risk[0, 0])
    if (least := float(record.risk.min())) > objective:  # out of reach, so come near the best there is
        objective += least
    reacting = _cheapest(ways, _HEADROOMS, minimums, record, objective)
    choice = Choice(
        Standing.OFF,
        series.usable_minutes(horizon) * STEP_SECONDS,
        1 + reacting.margin,
        reacting.policy.hold * STEP_SECONDS,
        reacting.minimum,
        reacting.unserved,
    )
    if goal.forecast is None:
        return Tuning(choice, reacting)

    peaks = peak_to_come(np.sqrt(series.between(start, series.stop + horizon)), horizon)
    rhythm = rhythm_of(series)
    earlier = seasons(series, start, series.stop, horizon, goal.time_zone, rhythm)
    model, prediction = fit(features(series, earlier, horizon), peaks)
    mean = float(np.nanmean(demand))
    bands = [Forecasting(least_hold, band * mean, _SLACK * min(1, mean)) for band in _BANDS]
    record = backtest(demand, np.hstack([way.floors(prediction, _SPREADS) for way in bands]), minimums, goal)
    forecasting = _cheapest(bands, _SPREADS, minimums, record, objective)
    headroom = _headroom(forecasting, prediction)
    is_trusted = forecasting.cost * (1 + _DOUBT * (headroom - 1) * DAY / len(demand)) < reacting.cost
    choice = replace(
        choice,
        standing=Standing.TRUSTED if is_trusted else Standing.WORSE,
        saving=1 - forecasting.pods / reacting.pods if reacting.pods else 0.0,
        forecast_error=_mean_miss(np.maximum(prediction.peak, 0) ** 2, peaks**2),
        reacting_error=_mean_miss(demand, peaks**2),
    )
    if is_in_use := is_trusted and goal.forecast is Mode.ACTIVE:
        choice = replace(
            choice,
            headroom=headroom,
            hold_seconds=forecasting.policy.hold * STEP_SECONDS,
            minimum=forecasting.minimum,
            unserved=forecasting.unserved,
        )
    return Tuning(choice, reacting, Forecaster(forecasting, model, rhythm, is_in_use))


def _first_minute(series: Series, horizon: int) -> int:
    """The oldest day has no yesterday, and would make every daily event look like a surprise."""
    oldest = series.first_known + DAY
    return oldest if series.usable_minutes(horizon, since=oldest) >= DAY // 2 else series.first_known


def _headroom(setting: Setting[Forecasting], prediction: Prediction) -> float:
    with_margin, without = setting.policy.wanted(prediction, np.array([setting.margin, 0], np.float32)).sum(0)
    return max(1.0, float(with_margin / without)) if without > 0 else 1.0


def _minimums(demand: Floats, goal: Goal) -> NDArray[np.int64]:
    highest = min(math.ceil(np.nanmax(demand)), goal.max_replicas) if goal.max_unserved else 0
    return np.unique(np.linspace(0, highest, _MINIMUMS).round().clip(goal.min_replicas).astype(np.int64))


def _cheapest(
    policies: Sequence[_Policy],
    margins: Floats,
    minimums: NDArray[np.int64],
    record: Record,
    objective: float,
) -> Setting[_Policy]:
    """Between two margins, figures are read off a straight line, with unserved load on a log scale."""
    pods, unserved, risk, changes = (figures.reshape(len(minimums), len(policies), -1) for figures in record)
    meets = risk <= max(objective, risk.min())
    above = meets.argmax(axis=2, keepdims=True)
    below = np.maximum(above - 1, 0)

    def ends(figures: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        return tuple(np.take_along_axis(figures, end, axis=2)[..., 0] for end in (below, above))

    tiny = objective / 10 + 1e-12
    worse, better = ends(np.log(risk + tiny))
    share = ((worse - math.log(objective + tiny)) / np.maximum(worse - better, 1e-9)).clip(0, 1)

    def between(figures: NDArray[np.float64]) -> NDArray[np.float64]:
        low, high = ends(figures)
        blend: NDArray[np.float64] = low + share * (high - low)
        return blend

    costs = np.where(
        meets.any(axis=2), between(pods * (1 + np.minimum(_CHANGE_COST * changes, _MOST_CHANGE_COST))), np.inf
    )
    row, column = best = np.unravel_index(costs.argmin(), costs.shape)
    return Setting(
        policies[int(column)],
        float(between(np.broadcast_to(margins, pods.shape))[best]),
        int(minimums[row]),
        float(between(pods)[best]),
        float(np.exp(between(np.log(unserved + tiny))[best]) - tiny),
        float(costs[best]) if risk.min() <= objective else math.inf,
    )


def _mean_miss(foreseen: Floats, came: Floats) -> float:
    return float(np.nansum(np.abs(foreseen - came)) / max(np.nansum(came), 1e-9))
