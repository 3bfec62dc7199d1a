"""An Autoscaler's `forecast`, and what its status says of forecasting and tuning."""

from datetime import datetime

from pydantic import Field

from trimtab_core.mode import Mode
from trimtab_scaler.resources.fields import Message, Spec, Status
from trimtab_scaler.resources.sources import TimeZone

MAX_EXPECTED = 8


class Forecast(Spec):
    mode: Mode = Mode.ACTIVE
    """`Active` proposes a count, and `Observe` only reports it."""
    time_zone: TimeZone = "UTC"
    """Whose days and weeks the load follows, such as Europe/Paris."""
    startup_seconds: int | None = Field(None, ge=1, le=3600)
    """From asking for a pod to its being ready. By default it is measured from the workload's pods."""


class ForecastStatus(Status):
    metric: str
    """The entry that is forecast."""
    standing: str
    """`Trusted`, or why it steps aside: `NotEnoughHistory` or `WorseThanReacting`."""
    expected_load: str | None = None
    """The workload's total when a pod started now would be ready. For a Utilization target, the sum of the
    pods' percentages."""
    replicas: int | None = None
    """The count for that load, with a margin from past errors."""
    startup_seconds: int | None = None
    """How far ahead it looks."""
    history_seconds: int = 0
    """How much history it has, without the gaps."""
    error: str | None = None
    """Its mean miss, as a percentage of the load."""
    reacting_error: str | None = None
    """The same for taking the present load for the future one."""
    saving: str | None = None
    """The percentage of pod-hours that it saves on the best way of reacting, in a backtest."""
    summary: Message = ""
    """Its record, in words."""


class TuningStatus(Status):
    metric: str
    """The entry with the Capacity target."""
    headroom: str | None = None
    """Capacity beyond the present load, as a percentage of it."""
    hold_seconds: int | None = None
    """How long a count is kept after the load that needed it."""
    min_replicas: int | None = None
    """The learned minimum."""
    uses_forecast: bool = False
    """Whether these settings go with the forecast, or with reacting alone."""
    unserved: str | None = None
    """The percentage of load that these settings left unserved in the backtest."""
    history_seconds: int = 0
    """How much history they were chosen from, without the gaps."""
    summary: Message = ""
    """What was chosen, in words."""


class ExpectedStatus(Status):
    time: datetime
    """From when."""
    replicas: int
    """The count that is expected then."""
