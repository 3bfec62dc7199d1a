"""The sources of proposals that an HPA does not have."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema, model_validator

from trimtab_core.documents.forms import form
from trimtab_core.times import parse_time_zone
from trimtab_scaler.resources.fields import (
    Count,
    LabelSelector,
    Name,
    PositiveCount,
    PositiveQuantity,
    Quantity,
    Spec,
)

MAX_QUERY_LENGTH = 16_384
_PERCENTAGE = "[0-9]+([.][0-9]+)?%"
_CEL_UNSERVED = "double(self.maxUnserved.replace('%', ''))"
_ADDITION = r"^[1-9][0-9]{0,5}%?$"


class Query(Spec):
    query: str = Field(min_length=1, max_length=MAX_QUERY_LENGTH)
    """PromQL. Several series are summed."""
    server: Name | None = None
    """One of the `servers` in the service's settings. The default is `--prometheus-url`."""


class QueryTarget(Spec):
    needs = {"Value": "value", "AverageValue": "averageValue", "Capacity": "averageValue"}
    checks = (
        ("!has(self.maxUnserved) || self.type == 'Capacity'", "maxUnserved goes only with type: Capacity"),
        (
            f"!has(self.maxUnserved) || (self.maxUnserved.matches('^{_PERCENTAGE}$') && "
            f"{_CEL_UNSERVED} >= 0.001 && {_CEL_UNSERVED} <= 20.0)",
            "maxUnserved must be a percentage from 0.001% to 20%, such as 0.1%",
        ),
    )

    type: Literal["Value", "AverageValue", "Capacity"]
    """`Value` holds the result at a level, and `AverageValue` shares it among the replicas. `Capacity` shares
    it too, and trimtab chooses the headroom."""
    value: PositiveQuantity | None = None
    """The value to hold the result at."""
    average_value: PositiveQuantity | None = None
    """The share of the result for each replica. For `Capacity`, the most that one replica can serve."""
    max_unserved: str | None = Field(None, max_length=16)
    """For `Capacity`: how much of the load may exceed what the ready replicas can serve, from 0.001% to 20%.
    The default is 0.1%."""

    @model_validator(mode="after")
    def _objective_makes_sense(self) -> Self:
        text = self.max_unserved
        self.require(
            text is None or self.type == "Capacity",
            text is None or bool(re.fullmatch(_PERCENTAGE, text) and 0.001 <= float(text[:-1]) <= 20),
        )
        return self


class PrometheusSource(Query):
    target: QueryTarget
    """What to hold the result at."""
    activation: Quantity | None = None
    """At or below this the metric is idle, and does not wake a workload. The default is 0."""
    when_empty: Quantity | None = None
    """The value to assume when there is no series. Without it the count holds. It never covers a failure."""


def _addition(value: Any) -> Any:
    number = str(value).removesuffix("%")
    if not number.isascii() or not number.isdecimal() or not 0 < len(number) <= 6 or number.startswith("0"):
        raise ValueError("should be a count such as 3, or a percentage such as 50%")
    return value


Addition = Annotated[
    int | str,
    PlainValidator(_addition),
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "pattern": _ADDITION, "minimum": 1, "maximum": 999_999}
    ),
]


class AlertSource(Spec):
    exactly_one_of = ("replicas", "add")

    name: str = Field(min_length=1, max_length=253)
    """The alert's `alertname`."""
    match_labels: dict[str, Annotated[str, Field(max_length=1024)]] = Field({}, max_length=32)
    """Labels that the alert must have too."""
    replicas: PositiveCount | None = None
    """The count to propose while the alert fires."""
    add: Addition | None = None
    """Or a count or percentage to add to what ran when the alert began."""
    repeat_seconds: PositiveCount | None = None
    """Add as much again each time the alert has fired for this long."""
    hold_seconds: Count = 300
    """How long the proposal outlasts the alert."""
    server: Name | None = None
    """Whose `ALERTS` to read: one of the `servers` in the service's settings."""


def _cron(text: str) -> str:
    try:
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration, ValueError) as error:
        raise ValueError(
            f"not a cron time that ever comes ({error}). Write one such as '0 8 * * 1-5'"
        ) from None
    return text


TimeZone = Annotated[str, Field(max_length=64), AfterValidator(lambda name: str(parse_time_zone(name)))]
Cron = Annotated[
    str,
    Field(max_length=256),
    *form(
        r"^\s*(\S+\s+){4}\S+\s*$",
        "five cron fields",
        "Write minute, hour, day, month and weekday: '0 8 * * 1-5'",
    ),
    AfterValidator(_cron),
]


class ScheduleSource(Spec):
    checks = (
        ("has(self.minReplicas) || has(self.maxReplicas)", "set minReplicas, maxReplicas or both"),
        (
            "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
            "maxReplicas must be at least minReplicas",
        ),
        ("self.start != self.end", "start and end must differ"),
    )

    start: Cron
    """Five cron fields. The window includes this minute."""
    end: Cron
    """The window ends just before this minute."""
    time_zone: TimeZone = "UTC"
    """An IANA name, such as Europe/Paris."""
    min_replicas: Count | None = None
    """A floor while the window is open."""
    max_replicas: Count | None = None
    """A ceiling while the window is open. It beats every floor, but not the Autoscaler's minReplicas."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        low, high = self.min_replicas, self.max_replicas
        self.require(
            low is not None or high is not None,
            low is None or high is None or low <= high,
            self.start != self.end,
        )
        return self


class Linear(Spec):
    """cluster-proportional-autoscaler's linear mode."""

    cores_per_replica: float = Field(0, ge=0)
    """One replica for this many cores. 0 leaves cores out."""
    nodes_per_replica: float = Field(0, ge=0)
    """One replica for this many nodes. The larger of the two counts wins."""
    min: Count = 0
    """0 means 1."""
    max: Count = 0
    """0 means no limit."""
    prevent_single_point_failure: bool = False
    """At least 2 replicas when there is more than one node."""
    include_unschedulable_nodes: bool = False
    """Count the nodes that are cordoned or not ready too."""


Rungs = Annotated[
    tuple[Annotated[tuple[Count, ...], Field(min_length=2, max_length=2)], ...], Field(max_length=256)
]


class Ladder(Spec):
    """cluster-proportional-autoscaler's ladder mode. Each rung is [threshold, replicas]."""

    cores_to_replicas: Rungs = ()
    """Rungs by cores."""
    nodes_to_replicas: Rungs = ()
    """Rungs by nodes. The larger of the two counts wins."""
    include_unschedulable_nodes: bool = False
    """Count the nodes that are cordoned or not ready too."""


class ConfigMapReference(Spec):
    name: Name
    """The ConfigMap's name."""


class ProportionalSource(Spec):
    exactly_one_of = ("linear", "ladder", "configMap")

    linear: Linear | None = None
    ladder: Ladder | None = None
    config_map: ConfigMapReference | None = None
    """cluster-proportional-autoscaler's ConfigMap, in the Autoscaler's namespace. It is read live."""
    node_selector: LabelSelector | None = None
    """The nodes to count. The default is all."""


class Fallback(Spec):
    after_seconds: Count = 120
    """How long a metric must fail before the floor begins, and work before it ends."""
    replicas: PositiveCount
    """The floor."""
