"""What was seen. Wherever a fact may be missing, `Unknown` stands in for it and says why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from yarl import URL

from trimtab_adapter.rules.rule import Rule, RuleSet
from trimtab_core.kube.objects import AnnotatedMetadata
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import Resource
from trimtab_core.kube.scale import Scale
from trimtab_core.prometheus.access import Access
from trimtab_core.prometheus.answers import Answer, Labels, Sample
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.selectors import Selector
from trimtab_scaler.resources.metrics import Metric

HPA, AUTOSCALER, SCALED_OBJECT = "hpa", "autoscaler", "scaledobject"


@dataclass(frozen=True, slots=True)
class Unknown:
    """For lack of a right, a route or a flag."""

    why: str
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class Absent:
    """What one object refers to is not there, or cannot be used by anyone."""

    what: str
    remedy: str


class Program(StrEnum):
    TRIMTAB = "trimtab"
    PROMETHEUS_ADAPTER = "prometheus-adapter"
    KEDA = "KEDA"
    METRICS_SERVER = "metrics-server"
    OTHER = "the metrics server"


class Account(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.name}"


class Right(NamedTuple):
    verb: str
    group: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class Review:
    account: Account
    right: Right
    allowed: bool


@dataclass(frozen=True, slots=True)
class Address:
    """Of a Prometheus."""

    urls: tuple[URL, ...] = field(repr=False)
    access: Access | None = field(default=None, repr=False, compare=False)
    """Only where the user gave the URL. One that was discovered is sent no credentials."""
    namespace: str = ""
    """Where a bare host name is looked up."""
    server: str = ""
    """Its name among the settings' `servers`."""


@dataclass(frozen=True, slots=True, eq=False)
class Installation:
    """A running adapter, or trimtab."""

    program: Program
    rules: RuleSet | Absent | Unknown
    rules_place: str
    """Empty for the built-in ones."""
    servers: Mapping[str | None, Address | Unknown]
    """None is `--prometheus-url`."""
    account: Account | Unknown
    pod: str = ""
    namespace: str = ""
    is_ready: bool = True
    roles: frozenset[str] = frozenset({"adapter"})
    reads_authorities: bool = True
    knows_settings: bool = True
    confining_label: str = ""
    rate_window_seconds: float = 120
    max_age_seconds: float = 600
    relist_seconds: float = 600


@dataclass(frozen=True, slots=True)
class Failure:
    """The API server's, or an aggregated server's, error."""

    code: int
    message: str


@dataclass(frozen=True, slots=True)
class Api:
    """One of the three metrics APIs."""

    group: str
    version: str = ""
    """Empty if it is not registered."""
    service: str = ""
    """NAMESPACE/NAME, where the APIService may be read."""
    unavailable: tuple[str, str] | None = None
    """The reason and message of its Available condition."""
    failure: Failure | None = None
    """Of a request for its discovery document."""
    listed: Sequence[str] = ()
    holder: Installation | None = None

    @property
    def name(self) -> str:
        return f"{self.version or 'v1beta1'}.{self.group}"

    @property
    def program(self) -> Program:
        return self.holder.program if self.holder else Program.OTHER


@dataclass(frozen=True, slots=True)
class Ask:
    """What a metric asks of a metrics API, or of the rules behind one."""

    group: str
    metric: str
    namespace: str
    resource: Resource | None = None
    """None for an External metric."""
    names: tuple[str, ...] = ()
    series: Selector = field(default_factory=Selector)
    pods: Selector | None = None
    """For a metric of each pod."""
    container: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """What the metric's reader gets: from the metrics API, or as the Autoscaler's status tells."""

    request: str = ""
    value: str = ""
    failure: Failure | None = None
    is_zero: bool = False


@dataclass(frozen=True, slots=True)
class Selected:
    """One selector of a query, against what Prometheus holds."""

    text: str
    name: str
    matchers: Sequence[Matcher]
    series: Sequence[Labels]
    """All that have the name."""
    window_seconds: float = 0
    samples: int | None = None
    """The most that any matching series has in the window, or now if there is no window."""


@dataclass(frozen=True, slots=True)
class Run:
    """A query, and where it gave nothing, what its selectors match."""

    query: str
    answer: Answer[Sample]
    names: Sequence[str] = ()
    """Of every series in Prometheus."""
    selected: Sequence[Selected] = ()


@dataclass(frozen=True, slots=True)
class Trace:
    """An `Ask`, followed through the rules as far as it goes."""

    title: str = ""
    """Of the rule that gives the metric, or that would if its series had the right labels."""
    rule: Rule | None = None
    series_name: str = ""
    series: Sequence[Labels] = ()
    """All that have that name. With no rule, the name is the one that the metric's suggests."""
    is_offered: bool = False
    offered: Mapping[str, str] = field(default_factory=dict)
    """Where it is not: each metric that the rules could give, and its series."""
    names: Sequence[str] = ()
    object_label: str = ""
    namespace_label: str = ""
    problem: str = ""
    """Why the rule gives no query."""
    run: Run | None = None


@dataclass(frozen=True, slots=True)
class Scaler:
    """An HPA, an Autoscaler or a ScaledObject."""

    kind: str
    metadata: AnnotatedMetadata
    is_active: bool = True
    stood_back: bool = False
    """From another Autoscaler. That settles which is the older of two made in one second."""

    @property
    def seniority(self) -> tuple[float, bool, str]:
        return self.metadata.created_at, self.stood_back, self.metadata.name

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.metadata.name}"

    @property
    def scaled_object(self) -> str:
        owners = self.metadata.owner_references
        return next((owner.name for owner in owners if owner.kind == "ScaledObject"), "")


@dataclass(frozen=True, slots=True)
class Target:
    scale: Scale
    selector: Selector
    pods: Sequence[Pod] | Unknown


@dataclass(frozen=True, slots=True)
class MetricFacts:
    title: str
    metric: Metric | Unknown | None
    """None for `maxReplicasFrom`."""
    ask: Ask | Absent | Unknown | None = None
    api: Api | Unknown | None = None
    """None if the metric is read through no API."""
    reviews: Sequence[Review | Unknown] = ()
    installation: Installation | None = None
    trace: Trace | Absent | Unknown | None = None
    run: Run | Absent | Unknown | None = None
    """Of a query that the Autoscaler carries."""
    reply: Reply | Unknown | None = None
    """The API's, to the request that the HPA makes."""
    report: Reply | Absent | Unknown | None = None
    """trimtab's, in an Autoscaler's status."""


@dataclass(frozen=True, slots=True)
class Case:
    """All that is known of one HPA or Autoscaler."""

    scaler: Scaler
    target: Target | Absent | Unknown
    metrics: Sequence[MetricFacts] = ()
    rivals: Sequence[Scaler | Unknown] = ()
    """Those with the same target and, for an HPA, the HPAs that select any of its pods."""
    min_replicas: int = 1
    complaint: str = ""
    """An HPA's own, from its conditions."""
