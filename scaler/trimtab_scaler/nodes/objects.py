"""Nodes, pods and DaemonSets, with the fields that placement depends on."""

from trimtab_core.kube.objects import AnnotatedMetadata, Metadata, Slim, StatusCondition, find_condition
from trimtab_core.kube.pods import Container, Pod, PodSpec


class Taint(Slim, frozen=True, omit_defaults=True):
    key: str
    effect: str
    value: str = ""
    time_added: str | None = None


class Toleration(Slim, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Expression(Slim, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class NodeTerm(Slim, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeTerms(Slim, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


_REQUIRED = {"required": "requiredDuringSchedulingIgnoredDuringExecution"}


class NodeAffinity(Slim, frozen=True, rename=_REQUIRED):
    required: NodeTerms | None = None


class PodAffinity(Slim, frozen=True, rename=_REQUIRED):
    required: tuple[Slim, ...] = ()


class Affinity(Slim, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Spread(Slim, frozen=True):
    when_unsatisfiable: str = ""


class Volume(Slim, frozen=True):
    persistent_volume_claim: Slim | None = None
    ephemeral: Slim | None = None


class Port(Slim, frozen=True):
    host_port: int = 0


class PortedContainer(Container, frozen=True):
    ports: tuple[Port, ...] = ()


class PlacementSpec(PodSpec, frozen=True):
    containers: tuple[PortedContainer, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Slim, ...] = ()


class PlacedPod(Pod, frozen=True):
    spec: PlacementSpec = PlacementSpec()

    @property
    def follows_its_node(self) -> bool:
        """DaemonSet and static pods exist because of the node, so they are no reason to have one."""
        owner = self.metadata.controller
        return owner is not None and owner.kind in ("DaemonSet", "Node")

    @property
    def needs_its_node(self) -> bool:
        return not self.follows_its_node and not self.is_finished


class _PodTemplate(Slim, frozen=True):
    spec: PlacementSpec = PlacementSpec()


class _DaemonSetSpec(Slim, frozen=True):
    template: _PodTemplate = _PodTemplate()


class DaemonSet(Slim, frozen=True):
    metadata: Metadata
    spec: _DaemonSetSpec = _DaemonSetSpec()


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
    def is_ready(self) -> bool:
        ready = find_condition(self.status.conditions, "Ready")
        return ready is not None and ready.status == "True"
