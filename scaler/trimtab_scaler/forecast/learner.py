"""One metric's history, and the advice that follows from it."""

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.advice import (
    BACKTEST_SECONDS,
    STEP_SECONDS,
    UNTUNED_HEADROOM,
    Advice,
    Choice,
    Floor,
    Goal,
    Standing,
)
from trimtab_scaler.forecast.features import features
from trimtab_scaler.forecast.model import Prediction
from trimtab_scaler.forecast.policies import LONGEST_STICK, RECORD_SPAN, breakout
from trimtab_scaler.forecast.seasons import IN_ADVANCE, LEADS, Seasons, seasons
from trimtab_scaler.forecast.series import DAY, HOUR, Series
from trimtab_scaler.forecast.tuning import Forecaster, Tuning, horizon_of, tune

_LEAST_HISTORY = DAY
_RETUNE = BACKTEST_SECONDS // STEP_SECONDS
_Outlook = tuple[tuple[float, int], ...]


class Learner:
    """Samples come in runs, one a minute from `start`. Each is the reading at its time. NaN is a gap, and so
    is any time between two runs. Samples that it has had already are ignored."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        """It may be replaced, and the history stays."""
        self._series = Series()
        self._tuning: Tuning | None = None
        self._tuned_for: Goal | None = None
        self._choice = Choice(Standing.OFF, 0)
        self._tune_at = 0
        self._foreseen: tuple[int, Prediction] | None = None
        """The present model's latest predictions, and the minute after them."""
        self._seasons: Seasons | None = None

    def recall(self, start: float, demand: NDArray[np.float64]) -> None:
        """Takes in the past, without the work of advising on it."""
        start, demand = self._unseen(start, demand)
        if len(demand):
            self._series.extend(int(start // STEP_SECONDS), demand)
            self._series.forget_old()
            self._tune_at = 0

    def advise(self, start: float, demand: NDArray[np.float64]) -> list[Advice]:
        """One for each new sample, from that sample and those before it alone."""
        start, demand = self._unseen(start, demand)
        advice: list[Advice] = []
        while (done := len(advice)) < len(demand):
            time = start + done * STEP_SECONDS
            minute = int(time // STEP_SECONDS)
            self._series.extend(minute, demand[done : done + 1])
            if minute >= self._tune_at or self.goal != self._tuned_for:
                self._retune()
            if len(more := demand[done + 1 : done + self._tune_at - minute]):
                self._series.extend(minute + 1, more)
            advice += self._advice_since(time)
        return advice

    def _unseen(self, start: float, demand: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        seen = max(0, self._series.stop - int(start // STEP_SECONDS))
        return start + seen * STEP_SECONDS, demand[seen:]

    def _retune(self) -> None:
        series = self._series
        series.forget_old()
        known = series.usable_minutes(horizon_of(self.goal))
        self._tuning = tune(series, self.goal) if known >= _LEAST_HISTORY else None
        self._tuned_for, self._foreseen, self._seasons = self.goal, None, None
        wait = min(_RETUNE, known // 8) if self._tuning else min(HOUR, _LEAST_HISTORY - known)
        self._tune_at = series.stop - 1 + wait
        standing = Standing.LEARNING if self.goal.forecast else Standing.OFF
        self._choice = self._tuning.choice if self._tuning else Choice(standing, known * STEP_SECONDS)

    def _advice_since(self, time: float) -> list[Advice]:
        start, tuning = int(time // STEP_SECONDS), self._tuning
        times = (time + STEP_SECONDS * np.arange(self._series.stop - start)).tolist()
        tuned = self._tuned_floors(start)
        if tuning is None or tuning.forecaster is None:
            return [Advice(time, self._choice, floor) for time, floor in zip(times, tuned, strict=True)]
        floors, expected, outlooks = self._forecast(times, tuning.forecaster)
        return [
            Advice(time, self._choice, own, Floor(floor), peak, outlook)
            if peak == peak
            else Advice(time, self._choice, own)
            for time, own, floor, peak, outlook in zip(times, tuned, floors, expected, outlooks, strict=True)
        ]

    def _tuned_floors(self, start: int) -> list[Floor | None]:
        tuning, count = self._tuning, self._series.stop - start
        if self.goal.max_unserved is None:
            return [None] * count
        if tuning is None:
            return [Floor(slope=UNTUNED_HEADROOM)] * count
        horizon, choice = horizon_of(self.goal), tuning.choice
        policy, margin, minimum = tuning.reacting[:3]
        demand = self._series.between(start - RECORD_SPAN - HOUR - policy.hold, self._series.stop)
        if tuning.forecaster and tuning.forecaster.is_in_use:
            held, slope = np.full(count, choice.minimum), 0.0
        else:
            held = policy.floors(demand, np.array([margin], np.float32))[-count:, 0].clip(minimum)
            slope = 1 + margin
        held = np.maximum(held, breakout(demand, horizon, choice.headroom or 1)[-count:])
        return [Floor(floor, slope=slope) for floor in held.tolist()]

    def _forecast(
        self, times: list[float], forecaster: Forecaster
    ) -> tuple[list[int], list[float], list[_Outlook]]:
        setting, model, rhythm, _ = forecaster
        policy, margin, count = setting.policy, np.array([setting.margin], np.float32), len(times)
        # The floor depends on the minutes before. Those that this model has not foreseen yet are foreseen
        # now.
        stop, needed = self._series.stop, count + LONGEST_STICK + policy.hold
        since, earlier = self._foreseen or (stop - needed, None)
        known = features(
            self._series, self._seasons_since(max(since, stop - needed), rhythm), horizon_of(self.goal)
        )
        prediction = model.predict(known)
        if earlier:
            prediction = Prediction(*np.hstack([earlier, prediction])[:, -needed:])
        self._foreseen = stop, Prediction(*np.array(prediction)[:, count:].copy())
        floors = policy.floors(prediction, margin)[-count:]

        peak, spread = (values[-count:] for values in prediction)
        later = peak[:, np.newaxis] + model.regularity * known.drift[-count:]
        wanted = policy.wanted(Prediction(later.ravel(), spread.repeat(len(LEADS))), margin)
        rising = np.maximum.accumulate(np.hstack([floors, np.ceil(wanted).reshape(later.shape)]), axis=1)
        outlooks: list[_Outlook] = [()] * count
        for row, lead in np.argwhere(np.diff(rising) > 0).tolist():
            outlooks[row] += ((times[row] + int(LEADS[lead]) * STEP_SECONDS, int(rising[row, lead + 1])),)
        return floors[:, 0].tolist(), (np.maximum(peak, 0) ** 2).tolist(), outlooks

    def _seasons_since(self, start: int, rhythm: int) -> Seasons:
        kept, stop, goal = self._seasons, self._series.stop, self.goal
        if kept is None or kept.stop < stop:
            kept = seasons(self._series, start, stop + IN_ADVANCE, horizon_of(goal), goal.time_zone, rhythm)
            self._seasons = kept.between(stop, kept.stop)
        return kept.between(start, stop)
