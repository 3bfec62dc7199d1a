"""The cluster's objects, cut down to what the node decision reads."""

from datetime import datetime
from typing import ClassVar

from msgspec.structs import force_setattr

from trimtab_core.kube.objects import (
    AnnotatedMetadata,
    Metadata,
    Naming,
    Slim,
    StatusCondition,
    holds,
)
from trimtab_core.kube.placement import LabelSelector, Taint
from trimtab_core.kube.pods import Pod, PodStatus, ResizedMetadata, Resources
from trimtab_core.kube.protection import DO_NOT_DISRUPT, SAFE_TO_EVICT
from trimtab_core.mode import Mode
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec
from trimtab_scaler.resources.pause import read_pause

CA = "cluster-autoscaler.kubernetes.io/"

Workload = tuple[str, str, str]
"""Its namespace, kind and name."""

_OVERDUE_SECONDS = 30
_POD_MARKERS = {
    "safe_to_evict": SAFE_TO_EVICT,
    "safe_volumes": f"{CA}safe-to-evict-local-volumes",
    "evict_daemon": f"{CA}enable-ds-eviction",
    "is_daemon": f"{CA}daemonset-pod",
    "scale_up_delay": f"{CA}pod-scale-up-delay",
    "do_not_disrupt": DO_NOT_DISRUPT,
    "mirror": "kubernetes.io/config.mirror",
    "sized_by": "trimtab.dev/sized-by",
    "under_vpa": "vpaObservedContainers",
}


class PodMarkers(Slim, frozen=True, omit_defaults=True, rename=_POD_MARKERS):
    """The annotations that matter. The rest are not kept."""

    safe_to_evict: str = ""
    safe_volumes: str = ""
    evict_daemon: str = ""
    is_daemon: str = ""
    scale_up_delay: str = ""
    do_not_disrupt: str = ""
    mirror: str | None = None
    sized_by: str | None = None
    under_vpa: str | None = None


class PodMetadata(ResizedMetadata, frozen=True):
    annotations: PodMarkers = PodMarkers()

    @property
    def resize_is_its_own(self) -> bool:
        """It was resized in place, and by no VPA, which would give its successor the same."""
        return bool(self.managed_fields) and self.annotations.under_vpa is None


class ContainerStatus(Slim, frozen=True):
    name: str
    allocated_resources: dict[str, str] = {}
    resources: Resources = Resources()


class PlacementStatus(PodStatus, frozen=True):
    qos_class: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    """Only those whose resources differ from the spec's, which is during a resize."""
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def all_container_statuses(self) -> tuple[ContainerStatus, ...]:
        return self.container_statuses + self.init_container_statuses


class PlacedPod(Pod, frozen=True):
    metadata: PodMetadata
    spec: PlacementSpec = PlacementSpec()
    status: PlacementStatus = PlacementStatus()

    def __post_init__(self) -> None:
        if not self.status.all_container_statuses:
            return
        wanted = {c.name: c.resources.requests for c in self.spec.running_containers}
        for field in ("container_statuses", "init_container_statuses"):
            resized = tuple(
                each
                for each in getattr(self.status, field)
                if each.name in wanted
                and any(
                    has and has != wanted[each.name]
                    for has in (each.resources.requests, each.allocated_resources)
                )
            )
            force_setattr(self.status, field, resized)

    @property
    def title(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def is_static(self) -> bool:
        return self.metadata.annotations.mirror is not None

    @property
    def follows_its_node(self) -> bool:
        """DaemonSet and static pods exist because of the node, so they are no reason to have one."""
        for owner in self.metadata.owner_references:
            if owner.controller and owner.kind in ("DaemonSet", "Node"):
                return True
        return self.metadata.annotations.is_daemon == "true" or self.is_static

    @property
    def needs_its_node(self) -> bool:
        return not self.follows_its_node and not self.is_finished

    def is_overdue(self, now: float) -> bool:
        """It should have ended by now, and its kubelet has not said so."""
        deadline = self.metadata.deletion_timestamp
        return deadline is not None and now > deadline.timestamp() + _OVERDUE_SECONDS


class PodTemplate(Slim, frozen=True):
    metadata: Naming = Naming()
    spec: PlacementSpec = PlacementSpec()


class _ClaimTemplateSpec(Slim, frozen=True):
    storage_class_name: str | None = None


class _ClaimTemplate(Slim, frozen=True):
    metadata: Naming = Naming()
    spec: _ClaimTemplateSpec = _ClaimTemplateSpec()


class _Ordinals(Slim, frozen=True):
    start: int = 0


class _ControllerSpec(Slim, frozen=True):
    template: PodTemplate = PodTemplate()
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()
    ordinals: _Ordinals = _Ordinals()


class _ControllerMarkers(Slim, frozen=True, rename={"revision": "deployment.kubernetes.io/revision"}):
    revision: str = ""


class _ControllerMetadata(Metadata, frozen=True):
    annotations: _ControllerMarkers = _ControllerMarkers()

    @property
    def recency(self) -> tuple[object, ...]:
        """Sorts a Deployment's current ReplicaSet last. After a rollback, that is not its youngest."""
        revision = self.annotations.revision
        return len(revision), revision, self.seniority


class Controller(Slim, frozen=True):
    """A DaemonSet, ReplicaSet, StatefulSet, Job or ReplicationController."""

    metadata: _ControllerMetadata
    spec: _ControllerSpec = _ControllerSpec()
    kind: ClassVar[str] = ""
    """A list's items do not state theirs, so each kind that can be scaled has a class."""


class ReplicaSet(Controller, frozen=True):
    kind: ClassVar[str] = "ReplicaSet"


class StatefulSet(Controller, frozen=True):
    kind: ClassVar[str] = "StatefulSet"


class ReplicationController(Controller, frozen=True):
    kind: ClassVar[str] = "ReplicationController"


class NodeSpec(Slim, frozen=True, rename={"provider_id": "providerID"}):
    provider_id: str = ""
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Slim, frozen=True):
    allocatable: dict[str, str] = {}
    conditions: tuple[StatusCondition, ...] = ()


class Node(Slim, frozen=True):
    metadata: AnnotatedMetadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def machine(self) -> str:
        """Its instance's id. Azure's come in any case."""
        return self.spec.provider_id.lower()

    @property
    def is_ready(self) -> bool:
        return holds(self.status.conditions, "Ready")


class _BudgetSpec(Slim, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class _BudgetStatus(Slim, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0


class DisruptionBudget(Slim, frozen=True):
    metadata: Metadata
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()


class _Target(Slim, frozen=True):
    kind: str = ""
    name: str = ""


class _AutoscalerSpec(Slim, frozen=True):
    scale_target_ref: _Target = _Target()
    mode: Mode = Mode.ACTIVE
    max_replicas: int = 0
    surge_on_drain: bool = False


class _Proposal(Slim, frozen=True):
    ceiling: int | None = None


class _AutoscalerMemory(Slim, frozen=True):
    max_replicas_from: int | None = None


class _Expected(Slim, frozen=True):
    time: datetime
    replicas: int = 0


class _AutoscalerStatus(Slim, frozen=True):
    current_replicas: int = 0
    desired_replicas: int = 0
    proposals: tuple[_Proposal, ...] = ()
    memory: _AutoscalerMemory = _AutoscalerMemory()
    expected: tuple[_Expected, ...] = ()


class Autoscaler(Slim, frozen=True):
    metadata: AnnotatedMetadata
    spec: _AutoscalerSpec = _AutoscalerSpec()
    status: _AutoscalerStatus = _AutoscalerStatus()

    @property
    def workload(self) -> Workload:
        return self.metadata.namespace, self.spec.scale_target_ref.kind, self.spec.scale_target_ref.name

    def may_rise(self, now: float) -> bool:
        pause = read_pause(self.metadata.annotations, now)
        return self.spec.mode is Mode.ACTIVE and (pause is None or pause.scale_down_only)

    @property
    def most_replicas(self) -> int:
        ceilings = [self.status.memory.max_replicas_from, *(each.ceiling for each in self.status.proposals)]
        return min([self.spec.max_replicas, *(ceiling for ceiling in ceilings if ceiling is not None)])
