"""The two ways of turning history into floors. Each has one knob, the margin, and gives a column for each
value of it, so that a backtest and the advice come from the same code."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.model import Prediction
from trimtab_scaler.forecast.series import HOUR, Floats
from trimtab_scaler.forecast.sliding import sliding_max

Floors = NDArray[np.int32]
LONGEST_STICK = 64
"""Minutes."""
RECORD_SPAN = 25 * HOUR
_RECORD_AGE = 2


class Reacting(NamedTuple):
    """The recent peak, and a share more."""

    hold: int
    """Minutes."""

    def floors(self, demand: Floats, margins: Floats) -> Floors:
        peak = np.nan_to_num(sliding_max(demand, self.hold))
        return _whole(peak[:, np.newaxis] * (1 + margins))


class Forecasting(NamedTuple):
    """The peak to come, and so many spreads more."""

    hold: int
    """Minutes: enough for a pod to become ready, where the scale-down window is too short for that."""
    band: float
    """The floor falls only once it is this many pods too high. That saves more changes than a hold would, at
    the same cost."""
    slack: float
    """Less than this much of a pod is not worth one."""

    def wanted(self, prediction: Prediction, margins: Floats) -> Floats:
        roots = prediction.peak[:, np.newaxis] + prediction.spread[:, np.newaxis] * margins
        wanted: Floats = np.fmax(roots, 0) ** 2 - np.float32(self.slack)
        return wanted

    def floors(self, prediction: Prediction, margins: Floats) -> Floors:
        wanted = sliding_max(self.wanted(prediction, margins), self.hold)
        low, high = _whole(wanted), _whole(wanted + np.float32(self.band))
        # Each minute clips the floor before it to its own range. Clips compose, so the span doubles each
        # pass.
        span = 1
        while span < LONGEST_STICK:
            lowest, highest = low[span:], high[span:]
            low[span:], high[span:] = (
                np.minimum(np.maximum(x[:-span], lowest), highest) for x in (low, high)
            )
            span *= 2
        return low


def breakout(demand: Floats, horizon: int, headroom: float) -> Floors:
    """No backtest can price a surge that it has never seen. So demand that passes the past day's peak is
    taken to go on rising by as much each minute, until a new pod could serve, or it has doubled."""
    record = np.append(np.full(_RECORD_AGE, np.nan, np.float32), sliding_max(demand, RECORD_SPAN))[
        : len(demand)
    ]
    rise = np.minimum(horizon * (demand - record), demand)
    return _whole(np.where(rise > 0, (demand + rise) * np.float32(headroom), 0))


def _whole(pods: Floats) -> Floors:
    whole: Floors = np.ceil(pods.clip(0, 1e9)).astype(np.int32)
    return whole
