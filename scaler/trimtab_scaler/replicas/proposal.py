"""What a source asks for, and the circumstances in which it is asked."""

import msgspec

from trimtab_scaler.replicas.observation import Observation, Reading
from trimtab_scaler.replicas.rules import Rules
from trimtab_scaler.resources.metrics import Metric


class Measured(msgspec.Struct, frozen=True):
    """A metric's present value, in whichever forms its target has. Amounts are in thousandths."""

    total: int | None = None
    average: int | None = None
    percent: int | None = None
    ratio: float = 0.0
    """To its target."""
    pods: int = 0
    """For a per-pod metric, how many pods that is the average of."""


class Proposal(msgspec.Struct, frozen=True):
    """A floor, a ceiling, nothing, or a failure. Partial data gives a floor and a failure."""

    metric: Metric
    reading: Reading
    replicas: int | None = None
    measured: Measured | None = None
    error: str = ""
    ceiling: int | None = None
    is_active: bool = False
    """It sees work, so the workload is not idle."""
    state: str = ""
    """In a word or two, for a source that measures nothing."""
    until: float | None = None
    """When it will change by itself."""
    is_forecast: bool = False
    """It is for the metric's future, and so has measured nothing."""


class Situation(msgspec.Struct, frozen=True):
    observation: Observation
    rules: Rules
    just_added: int
    """Replicas added too recently for the metrics to show them."""
    now: float

    def settled(self, pods: int) -> int:
        """How many of these pods a ratio above 1 may be multiplied by."""
        return min(pods, self.observation.replicas - self.just_added) if self.just_added else pods
