"""What a learner is asked, and what it answers.

Demand is counted in pods: the metric's total over its target for one pod.
"""

import math
from enum import StrEnum
from typing import NamedTuple

import msgspec

from trimtab_core.mode import Mode
from trimtab_scaler.replicas.rules import Rules

STEP_SECONDS = 60
"""A learner takes one sample for each minute of Unix time."""
HISTORY_SECONDS = 15 * 86_400
BACKTEST_SECONDS = 86_400
"""The longest time between two backtests."""
UNTUNED_HEADROOM = 1.5
"""For a Capacity target, until there is history to choose from."""


class Goal(msgspec.Struct, frozen=True):
    startup_seconds: float
    lag_seconds: float
    """From the middle of the stretch that a reading averages, to when it is read."""
    max_unserved: float | None
    """A fraction. None for a plain target, which has its headroom in it."""
    forecast: Mode | None
    time_zone: str
    min_replicas: int
    max_replicas: int
    rules: Rules


class Floor(NamedTuple):
    """It follows the present reading, so that a rise need not wait for the next advice."""

    held: int = 0
    slope: float = 0.0

    def at(self, demand: float) -> int:
        return max(self.held, math.ceil(self.slope * demand))


class Standing(StrEnum):
    """Whether the forecast has earned its place."""

    OFF = "Off"
    LEARNING = "NotEnoughHistory"
    WORSE = "WorseThanReacting"
    TRUSTED = "Trusted"


class Choice(msgspec.Struct, frozen=True):
    """What the last backtest chose, and how that did. The figures are None until there has been one."""

    standing: Standing
    history_seconds: float
    """With gaps left out."""
    headroom: float | None = None
    """The factor on present demand. When the forecast is in use, what its margin comes to on average."""
    hold_seconds: float | None = None
    minimum: int | None = None
    unserved: float | None = None
    """Above the goal's, the objective cannot be met."""
    saving: float | None = None
    """The share of pod-hours that the forecast saves on the best way of reacting. It may be negative."""
    forecast_error: float | None = None
    reacting_error: float | None = None
    """As a share of demand: the mean miss of the forecast, and of taking the present for the future."""


class Advice(msgspec.Struct, frozen=True):
    time: float
    """Of the last sample behind it."""
    choice: Choice
    tuned: Floor | None = None
    """What a Capacity target proposes, if that is more than present demand."""
    forecast: Floor | None = None
    """It counts only if the standing is TRUSTED and the forecast's mode is Active."""
    expected: float | None = None
    """The demand foreseen for when a pod started now would be ready, without the margin."""
    outlook: tuple[tuple[float, int], ...] = ()
    """Later times, soonest first, with the count that the forecast is likely to propose then."""
