"""The file behind `--settings`. Every key is optional."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from trimtab.registration.apis import Api
from trimtab.registration.webhook_settings import AdmissionSettings
from trimtab_core.documents import IN_SECONDS, Duration, Model, load_one, validate
from trimtab_core.documents.forms import NamespaceName, OptionalObjectName, RoleName, ServiceName
from trimtab_core.documents.wording import explain
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.rewriting import parse_matchers
from trimtab_core.quantities import MAX_MILLI, parse_milli

M = TypeVar("M", bound=Model)
_AtLeastASecond = Annotated[Duration, Field(ge=1)]
_Thousandths = Annotated[
    int, BeforeValidator(lambda quantity: min(parse_milli(str(quantity)), MAX_MILLI)), Field(ge=0)
]


def _readable_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        try:
            parse(text)
        except TrimtabError as error:
            raise ValueError(str(error)) from None
        return text

    return AfterValidator(check)


class MetricSettings(Model):
    cache_ttl: Duration = 5
    """The greatest age of a cached value. 0 turns the cache off."""
    rate_window: _AtLeastASecond = 120
    """Of the built-in rules. It must span two scrapes."""
    relist_interval: _AtLeastASecond = 60
    """How often discovery's list of metrics is renewed."""
    max_series_age: _AtLeastASecond = 600
    """A series that is silent for longer leaves that list."""


class ServingSettings(Model):
    shutdown_delay: Annotated[Duration, Field(le=30)] | None = None
    """How long the ports keep answering after SIGTERM. The default is 5s in a pod, and otherwise 0."""


class LeaderElectionSettings(Model):
    namespace: NamespaceName = ""
    """Of the Leases. The default is the pod's, or the kubeconfig context's."""
    lease_duration: Annotated[Duration, Field(ge=3)] = 15
    """How long a standby waits for a leader that has stopped renewing."""


class ReplicaSettings(Model):
    tolerance: float = Field(0.1, ge=0)
    """The fraction by which a metric may miss its target, where `behavior` does not say."""
    scale_down_window: Duration = 300
    """The stabilisation window for shrinking, where `behavior` does not say."""
    step: Duration = 15
    """How long a change is given to show in the metrics. It stands for the HPA's sync period."""
    cpu_initialization_period: Duration = 300
    """For this long after a pod starts, only CPU samples taken while it was ready count."""
    initial_readiness_delay: Duration = 30
    """A pod that turned unready this soon after it started counts as never ready."""
    settle_time: Duration = 180
    """For ready pods to bring a metric down, before `ScalingIneffective` is raised."""
    status_refresh: Duration = 30
    """How often a status is written when only its values have changed."""
    status_budget: float = Field(5, gt=0)
    """The most such writes a second."""
    query_budget: float = Field(50, gt=0)
    """The most queries a second, to each server."""
    history_budget: float = Field(5, gt=0)
    """The most range queries a second, to each server, for forecasts and Capacity targets."""
    confine_queries: bool = False
    """Add the Autoscaler's namespace to every selector of its queries."""
    namespace_label: str = Field("namespace", min_length=1)
    """The label that `confineQueries` uses."""


class ServerSettings(Access):
    url: Annotated[str, _readable_by(parse_urls)] = Field(repr=False)
    """As for `--prometheus-url`."""


class AlertSettings(Model):
    webhook_token_file: Path | None = None
    """The token that Alertmanager must send. Without one there is no webhook."""
    expiry: _AtLeastASecond = 4.5 * 3600
    """How long an alert counts after it was last heard of."""


class NodeSettings(Model):
    providers: dict[str, dict[str, Any] | None] = {}
    """By name, each with its own settings."""
    unneeded_time: Duration = 600
    """How long a node must be unneeded before it goes."""
    provision_time: _AtLeastASecond = 900
    """For a machine to become a ready node."""
    back_off: _AtLeastASecond = 300
    """How long a group is left alone after its first failure."""
    unready_time: Duration = 1200
    """In place of `unneededTime`, for a node that is not ready."""
    drain_time: _AtLeastASecond = 600
    """For the next pod to leave, before a drain is given up."""
    settle_time: Duration = 5
    """Between tainting a node and emptying it."""
    utilization_threshold: float = Field(0.5, ge=0, le=1)
    """A node whose requests stay under this share may be drained."""
    drain_patience: float = Field(18, ge=1, le=1000)
    """The most times `unneededTime` that a node with pods waits."""
    max_removals: int = Field(10, ge=0, le=100)
    """The most nodes on their way out at once."""
    max_drains: int = Field(3, ge=0, le=100)
    """Of those, the most with pods to evict."""
    expendable_priority: int = -10
    """A pod below this brings no node, and need not fit elsewhere."""
    little_memory: _Thousandths = 64 * 2**20 * 1000
    """A pod that requests less moves only if its use is measured."""
    memory_query: str | None = Field(None, min_length=1)
    """For that use. The default reads cAdvisor's series."""
    limits: dict[str, _Thousandths] = {}
    """On the whole cluster, for `nodes` and for any resource."""
    cluster_autoscaler_namespace: NamespaceName = ""
    """Where to look for Cluster Autoscaler. The default is everywhere."""


class SizingSettings(Model):
    refresh: _AtLeastASecond = 3600
    """How often each workload's history is read."""
    history_budget: float = Field(5, gt=0)
    """The most range queries a second."""
    settle_time: Duration = 60
    """How long a resized pod must stay healthy before another takes its turn."""
    resize_time: _AtLeastASecond = 300
    """For a kubelet to finish a resize. After that the pod no longer holds up the rest."""
    match: Annotated[str, _readable_by(parse_matchers)] = ""
    """Label matchers that pick this cluster from a Prometheus that has several, such as `cluster="eu"`."""


class RegistrationSettings(Model):
    service: ServiceName = ""
    """The Service in front of the adapter, in trimtab's namespace. Without one, nothing is registered."""
    port: int = Field(443, ge=1, le=65535)
    """That Service's port."""
    apis: tuple[Api, ...] = ("custom", "external")
    """The groups to register, each with all its versions."""
    take_over: tuple[Api, ...] = ()
    """Those of `apis` to take from the server that holds them."""
    owner: RoleName = ""
    """A ClusterRole that owns what trimtab creates or takes over, so that it all goes with that role."""
    authority_secret: OptionalObjectName = ""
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
    """How to reach `--prometheus-url`."""
    servers: dict[str, ServerSettings] = {}
    """Other servers, by the name that a query gives as `server`."""
    alerts: AlertSettings = AlertSettings()
    """The Alertmanager webhook."""
    metrics: MetricSettings = MetricSettings()
    """How rules are read and cached."""
    serving: ServingSettings = ServingSettings()
    """For every port."""
    leader_election: LeaderElectionSettings = LeaderElectionSettings()
    """For the roles `replicas`, `nodes` and `sizing`."""
    registration: RegistrationSettings = RegistrationSettings()
    """The APIServices and their certificates, for the role `adapter`."""
    replicas: ReplicaSettings = ReplicaSettings()
    """For the role `replicas`."""
    nodes: NodeSettings = NodeSettings()
    """For the role `nodes`."""
    sizing: SizingSettings = SizingSettings()
    """For the role `sizing`."""
    admission: AdmissionSettings = AdmissionSettings()
    """The admission webhook and its certificate, for the role `sizing`."""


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
            explain(fault, type(settings)),
        )
        raise TrimtabError(": ".join(parts)) from None
