"""All that the checker knows of a run. Times are Unix times, on the one machine's clock."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Flag, auto


class Effect(Flag):
    """What a fault means to the judges."""

    NONE = 0
    STALLS = auto()
    """What the member has decided may reach its destination late."""
    BLINDS = auto()
    """Every metric that the member reads is missing, stale or partial."""
    THINS = auto()
    """Some of Prometheus's targets are lost."""
    CUTS_OFF = auto()
    """The member cannot be expected to serve, or to hold a Lease."""
    ROLLS = auto()
    """The members are stopped cleanly, one at a time."""


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    target: str
    started: float
    ended: float = math.inf
    effect: Effect = Effect.NONE
    members: tuple[str, ...] = ()
    """The processes that it touches. Empty if it may touch any."""

    def overlaps(self, start: float, end: float) -> bool:
        return self.started <= end and start <= self.ended

    def touches(self, *members: str) -> bool:
        return not self.members or any(member in members for member in self.members)

    def has(self, effect: Effect, *members: str) -> bool:
        return bool(self.effect & effect) and self.touches(*members)


@dataclass(frozen=True, slots=True)
class Loss:
    """A member was sent a signal that ends it."""

    time: float
    member: str
    is_crash: bool


@dataclass(frozen=True, slots=True)
class RateLimit:
    pods: int
    seconds: int


@dataclass(frozen=True, slots=True)
class Workload:
    """What its Autoscaler promises."""

    name: str
    least: int
    most: int
    load_per_pod: float
    lag_seconds: float
    """How long a change of load takes to show in full in its metric."""
    up: RateLimit | None = None
    down: RateLimit | None = None
    is_on_every_target: bool = False
    """So the loss of any one leaves its metric partial."""


@dataclass(frozen=True, slots=True)
class Sized:
    """What a Sizer's pods really use, and the most that it is ever allowed to give them, in millicores."""

    name: str
    uses: int
    most: int


@dataclass(frozen=True, slots=True)
class Reading:
    time: float
    subject: str
    value: float


@dataclass(frozen=True, slots=True)
class Count:
    """A workload's replicas, as of one version of it."""

    time: float
    workload: str
    uid: str
    version: int
    replicas: int
    member: str = ""
    """Who wrote it, if the audit log says."""
    is_reset: bool = False
    """The scenario wrote it, as a GitOps sync would."""


@dataclass(frozen=True, slots=True)
class Write:
    """A request to change something, as it left its member, whatever came of it."""

    time: float
    member: str
    verb: str
    resource: str
    """As in RBAC, such as `pods/eviction`, or `cloud`."""
    name: str
    is_guarded: bool
    """It has a resourceVersion, a UID or an idempotency token."""
    took_effect: bool = True


@dataclass(frozen=True, slots=True)
class Renewal:
    """A write to a Lease that took effect."""

    time: float
    member: str
    role: str
    holder: str
    """Empty for a release."""
    seconds: int


@dataclass(slots=True)
class Tenancy:
    """A pod's time on a node, until it was told to end."""

    pod: str
    node: str
    started: float
    ended: float = math.inf


@dataclass(frozen=True, slots=True)
class Ending:
    """A member told the cloud to end a machine, which is named as its Node is."""

    time: float
    member: str
    machine: str


@dataclass(frozen=True, slots=True)
class Probe:
    role: str
    asked: float
    answered: float
    failure: str = ""
    is_dataless: bool = False
    """It was answered, and the answer was that Prometheus has no value."""


@dataclass(frozen=True, slots=True)
class Blockage:
    """A stretch in which a namespace's deletion waited for a metrics API."""

    namespace: str
    started: float
    ended: float
    message: str


@dataclass(frozen=True, slots=True)
class Finding:
    time: float
    rule: str
    evidence: str


@dataclass(frozen=True, slots=True)
class Margins:
    """For what cannot be seen from outside."""

    slack: float = 2.0
    """The seconds that a decision may take to arrive, with no fault in its way."""
    roughness: float = 0.15
    """How far under the truth a healthy rate over a few scrapes may read."""


@dataclass(slots=True)
class Record:
    """A member is one process of `trimtab serve`."""

    margins: Margins = Margins()
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By member."""
    workloads: dict[str, Workload] = field(default_factory=dict)
    sized: dict[str, Sized] = field(default_factory=dict)
    budgets: dict[str, int] = field(default_factory=dict)
    """`minAvailable`, by workload."""
    max_sizes: dict[str, int] = field(default_factory=dict)
    """By node group."""

    faults: list[Fault] = field(default_factory=list)
    hiccups: list[Fault] = field(default_factory=list)
    """When the machine held up the checker, and with it the proxies and the scrape targets."""
    lapses: list[Fault] = field(default_factory=list)
    """When the API server held the metrics APIs for stale, without having asked them."""
    losses: list[Loss] = field(default_factory=list)
    loads: list[Reading] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    births: list[Reading] = field(default_factory=list)
    """When each workload got a new Autoscaler."""
    requests: list[Reading] = field(default_factory=list)
    """The millicores of each resize, by workload."""
    ready: list[Reading] = field(default_factory=list)
    group_sizes: list[Reading] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    renewals: list[Renewal] = field(default_factory=list)
    """In the order in which they were sent."""
    tenancies: list[Tenancy] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    blockages: list[Blockage] = field(default_factory=list)
    deleted_namespaces: list[float] = field(default_factory=list)
    leftovers: list[Finding] = field(default_factory=list)
    """What was still lying about when the wait for it ended."""
    breakdowns: list[Finding] = field(default_factory=list)
    """Members that ended by themselves, or logged a traceback."""
    memory: list[Reading] = field(default_factory=list)
    """Each member's resident MiB, in the closing stretch."""
    churned_pods: int = 0

    @property
    def slack(self) -> float:
        return self.margins.slack

    def faults_in(self, start: float, end: float) -> Iterator[Fault]:
        return (fault for fault in (*self.faults, *self.hiccups) if fault.overlaps(start, end))

    def earliest(self, arrival: float, member: str = "") -> float:
        """When the member can first have decided on what is seen at this time. With no member, when what
        the checker's own watch shows can first have happened."""
        stalls = (f for f in self.faults_in(arrival - self.slack, arrival) if f.has(Effect.STALLS, member))
        return min([arrival, *(stall.started for stall in stalls)]) - self.slack

    def members_of(self, role: str) -> list[str]:
        return [member for member, roles in self.roles.items() if role in roles]
