"""The cluster's objects, cut down to what sizing reads."""

from datetime import datetime

from trimtab_core.kube.objects import Naming, Slim, StatusCondition, find_condition, holds
from trimtab_core.kube.placement import NodeAffinity, PodTerm, Taint, Toleration
from trimtab_core.kube.pod_status import DetailedStatus
from trimtab_core.kube.pods import Pod, ResizedMetadata, parse_amounts
from trimtab_core.kube.protection import DO_NOT_DISRUPT, SAFE_TO_EVICT
from trimtab_core.kube.qos import LimitedContainer, LimitedResources, LimitedSpec
from trimtab_core.kube.resources import Resource

LIMIT_RANGES = Resource("", "v1", "limitranges", "LimitRange")
RESOURCE_QUOTAS = Resource("", "v1", "resourcequotas", "ResourceQuota")


class ResizePolicy(Slim, frozen=True):
    resource_name: str = ""
    restart_policy: str = ""


class SizedContainer(LimitedContainer, frozen=True):
    resize_policy: tuple[ResizePolicy, ...] = ()

    def restarts_for(self, resource: str) -> bool:
        return ResizePolicy(resource, "RestartContainer") in self.resize_policy


class _WeightedTerm(Slim, frozen=True):
    pod_affinity_term: PodTerm


class _PeerTerms(
    Slim,
    frozen=True,
    rename={
        "required": "requiredDuringSchedulingIgnoredDuringExecution",
        "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
    },
):
    required: tuple[PodTerm, ...] = ()
    preferred: tuple[_WeightedTerm, ...] = ()


class _Affinity(Slim, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: _PeerTerms = _PeerTerms()
    pod_anti_affinity: _PeerTerms = _PeerTerms()

    @property
    def crosses_namespaces(self) -> bool:
        return any(
            term.namespaces or term.namespace_selector is not None
            for terms in (self.pod_affinity, self.pod_anti_affinity)
            for term in (*terms.required, *(each.pod_affinity_term for each in terms.preferred))
        )


class _System(Slim, frozen=True):
    name: str = ""


class SizedSpec(LimitedSpec, frozen=True):
    """Of a pod or of a template."""

    containers: tuple[SizedContainer, ...] = ()
    init_containers: tuple[SizedContainer, ...] = ()
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    os: _System = _System()

    @property
    def running_containers(self) -> tuple[SizedContainer, ...]:
        return (*self.containers, *(c for c in self.init_containers if c.is_sidecar))


class Termination(Slim, frozen=True):
    reason: str = ""
    finished_at: datetime | None = None


class ContainerState(Slim, frozen=True):
    running: Slim | None = None
    terminated: Termination | None = None


class ContainerStatus(Slim, frozen=True):
    name: str
    resources: LimitedResources | None = None
    """What is in force. A kubelet that cannot resize does not say."""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0


class SizedStatus(DetailedStatus[ContainerStatus], frozen=True):
    @property
    def resize_pending(self) -> StatusCondition | None:
        """Its reason is `Deferred` or `Infeasible`."""
        return self._holding("PodResizePending")

    @property
    def resize_in_progress(self) -> StatusCondition | None:
        return self._holding("PodResizeInProgress")

    @property
    def is_resize_infeasible(self) -> bool:
        return self.resize_pending is not None and self.resize_pending.reason == "Infeasible"

    def _holding(self, name: str) -> StatusCondition | None:
        return find_condition(self.conditions, name) if holds(self.conditions, name) else None


class _Markers(
    Slim,
    frozen=True,
    rename={
        "mirror": "kubernetes.io/config.mirror",
        "safe_to_evict": SAFE_TO_EVICT,
        "do_not_disrupt": DO_NOT_DISRUPT,
    },
):
    mirror: str | None = None
    safe_to_evict: str = ""
    do_not_disrupt: str = ""


class SizedMetadata(ResizedMetadata, frozen=True):
    annotations: _Markers = _Markers()


class SizedPod(Pod, frozen=True):
    metadata: SizedMetadata
    spec: SizedSpec = SizedSpec()
    status: SizedStatus = SizedStatus()

    @property
    def in_force(self) -> dict[str, LimitedResources]:
        """What each running container has now, which lags behind the spec during a resize."""
        stated = {each.name: each.resources for each in self.status.all_container_statuses}
        return {c.name: stated.get(c.name) or c.resources for c in self.spec.running_containers}


def oom_kills(pod: SizedPod) -> dict[str, int]:
    """The memory at which each container was OOM-killed: its limit, or without one, its request.

    A kill from before the last resize is left out. The size that it happened at is no longer known, and to
    blame the new size would raise memory again after every resize.
    """
    in_force, kills = pod.in_force, {}
    for status in pod.status.all_container_statuses:
        ends = (status.state.terminated, status.last_state.terminated)
        times = [end.finished_at for end in ends if end and end.reason == "OOMKilled"]
        resized_at = pod.metadata.resized_at
        if status.name in in_force and any(
            not resized_at or (t and t.timestamp() > resized_at) for t in times
        ):
            had = in_force[status.name]
            if memory := parse_amounts(had.limits)["memory"] or parse_amounts(had.requests)["memory"]:
                kills[status.name] = memory
    return kills


class LimitRangeItem(Slim, frozen=True):
    type: str = ""
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    default: dict[str, str] = {}
    default_request: dict[str, str] = {}
    max_limit_request_ratio: dict[str, str] = {}


class _LimitRangeSpec(Slim, frozen=True):
    limits: tuple[LimitRangeItem, ...] | None = None


class LimitRange(Slim, frozen=True):
    metadata: Naming
    spec: _LimitRangeSpec = _LimitRangeSpec()


class Scope(Slim, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _ScopeSelector(Slim, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class _QuotaSpec(Slim, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _QuotaStatus(Slim, frozen=True):
    hard: dict[str, str] = {}
    used: dict[str, str] = {}


class ResourceQuota(Slim, frozen=True):
    metadata: Naming
    spec: _QuotaSpec = _QuotaSpec()
    status: _QuotaStatus = _QuotaStatus()
    """Admission goes by this, and not by the spec's `hard`."""

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return (*map(Scope, self.spec.scopes), *self.spec.scope_selector.match_expressions)


class _NodeSpec(Slim, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeInfo(Slim, frozen=True):
    kubelet_version: str = ""


class _NodeStatus(Slim, frozen=True):
    allocatable: dict[str, str] = {}
    node_info: _NodeInfo = _NodeInfo()


class SizedNode(Slim, frozen=True):
    metadata: Naming
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()
