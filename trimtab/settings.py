"""The file behind `--settings`. Every key is optional."""

from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from trimtab.registration.apis import Api
from trimtab_core.documents import IN_SECONDS, Duration, Model, load_one, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.access import Access
from trimtab_core.quantities import MAX_MILLI, parse_milli

M = TypeVar("M", bound=Model)
_AtLeastASecond = Annotated[Duration, Field(ge=1)]
_Thousandths = Annotated[
    int, BeforeValidator(lambda quantity: min(parse_milli(str(quantity)), MAX_MILLI)), Field(ge=0)
]


class MetricSettings(Model):
    cache_ttl: Duration = 5
    rate_window: _AtLeastASecond = 120
    relist_interval: _AtLeastASecond = 60
    max_series_age: _AtLeastASecond = 600


class LeaderElectionSettings(Model):
    namespace: str = ""
    lease_duration: Annotated[Duration, Field(ge=3)] = 15


class ReplicaSettings(Model):
    tolerance: float = Field(0.1, ge=0)
    scale_down_window: Duration = 300
    step: Duration = 15
    cpu_initialization_period: Duration = 300
    initial_readiness_delay: Duration = 30
    settle_time: Duration = 180
    status_refresh: Duration = 30
    status_budget: float = Field(5, gt=0)
    query_budget: float = Field(50, gt=0)
    confine_queries: bool = False
    namespace_label: str = Field("namespace", min_length=1)


class ServerSettings(Access):
    url: str = Field(repr=False)


class AlertSettings(Model):
    webhook_token_file: Path | None = None
    expiry: _AtLeastASecond = 4.5 * 3600


class NodeSettings(Model):
    providers: dict[str, dict[str, Any] | None] = {}
    unneeded_time: Duration = 600
    provision_time: _AtLeastASecond = 900
    back_off: _AtLeastASecond = 300
    unready_time: Duration = 1200
    drain_time: _AtLeastASecond = 600
    settle_time: Duration = 5
    utilization_threshold: float = Field(0.5, ge=0, le=1)
    drain_patience: float = Field(18, ge=1, le=1000)
    max_removals: int = Field(10, ge=0, le=100)
    max_drains: int = Field(3, ge=0, le=100)
    expendable_priority: int = -10
    little_memory: _Thousandths = 64 * 2**20 * 1000
    memory_query: str | None = Field(None, min_length=1)
    limits: dict[str, _Thousandths] = {}
    cluster_autoscaler_namespace: str = Field("", pattern=r"^[-a-z0-9]{0,63}$")


class RegistrationSettings(Model):
    service: str = Field("", pattern=r"^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$")
    """The Service in front of the adapter, in trimtab's namespace. Without one, nothing is registered."""
    port: int = Field(443, ge=1, le=65535)
    """That Service's port."""
    apis: tuple[Api, ...] = ("custom", "external")
    """The groups to register, each with all its versions."""
    take_over: tuple[Api, ...] = ()
    """Those of `apis` to take from the server that holds them."""
    owner: str = Field("", pattern=r"^([A-Za-z0-9][-A-Za-z0-9.:_]*)?$")
    """A ClusterRole that owns what trimtab creates or takes over, so that it all goes with that role."""
    authority_secret: str = Field("", pattern=r"^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?$")
    """The Secret in which trimtab keeps a certificate authority of its own."""
    ca_file: Path | None = None
    """The authority that signed `--tls-cert-file`, in place of `authoritySecret`."""
    overlap: Annotated[Duration, Field(ge=1, le=86400)] = 600
    """How long a former authority stays in each `caBundle` beside the new one."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if unwanted := [api for api in self.take_over if api not in self.apis]:
            raise ValueError(f"takeOver has {unwanted[0]}, and apis does not. Add it there too")
        if self.service and bool(self.authority_secret) == bool(self.ca_file):
            raise ValueError(
                "set exactly one of authoritySecret, for trimtab's own certificate authority, and caFile, "
                "for the one that signed --tls-cert-file"
            )
        return self


class Settings(Model):
    prometheus: Access = Access()
    servers: dict[str, ServerSettings] = {}
    alerts: AlertSettings = AlertSettings()
    metrics: MetricSettings = MetricSettings()
    leader_election: LeaderElectionSettings = LeaderElectionSettings()
    registration: RegistrationSettings = RegistrationSettings()
    replicas: ReplicaSettings = ReplicaSettings()
    nodes: NodeSettings = NodeSettings()


def load_settings(path: Path | None) -> Settings:
    return validate(load_one(path), Settings) if path else Settings()


def with_flags(settings: M, **given: Any) -> M:
    """The settings with each value that is not None put over them. A dict goes into the section of its
    name."""
    changes = {}
    for name, value in given.items():
        present = getattr(settings, name)
        if isinstance(present, Model):
            changes[name] = with_flags(present, **value)
        elif value is not None:
            changes[name] = present | value if isinstance(present, dict) else value
    values = dict(settings) | changes
    try:
        return type(settings).model_validate(values, context=IN_SECONDS)
    except ValidationError as error:
        fault = error.errors()[0]
        parts = (
            "a flag is not valid",
            *map(str, fault["loc"][:1]),
            fault["msg"].removeprefix("Value error, "),
        )
        raise TrimtabError(": ".join(parts)) from None
