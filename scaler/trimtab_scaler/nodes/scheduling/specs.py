"""The parts of a pod's spec that decide where it may run."""

import msgspec
from msgspec.structs import force_setattr

from trimtab_core.kube.objects import Slim
from trimtab_core.kube.placement import LabelSelector, NodeAffinity, PodTerm, Taint, Toleration
from trimtab_core.kube.pods import Container, PodSpec, Resources


class PodAffinity(Slim, frozen=True, rename={"required": "requiredDuringSchedulingIgnoredDuringExecution"}):
    required: tuple[PodTerm, ...] = ()


class Affinity(Slim, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Slim, frozen=True):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class ClaimSource(Slim, frozen=True):
    claim_name: str


class EmptyDir(Slim, frozen=True):
    medium: str = ""


class CloudDisk(Slim, frozen=True, omit_defaults=True):
    """The older way for a pod or a persistent volume to name a disk, which a CSI driver attaches."""

    aws_elastic_block_store: Slim | None = None
    azure_disk: Slim | None = None
    gce_persistent_disk: Slim | None = None

    @property
    def provisioner(self) -> str:
        if self.aws_elastic_block_store is not None:
            return "kubernetes.io/aws-ebs"
        if self.azure_disk is not None:
            return "kubernetes.io/azure-disk"
        return "" if self.gce_persistent_disk is None else "kubernetes.io/gce-pd"


class Volume(CloudDisk, frozen=True, kw_only=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Slim | None = None
    host_path: Slim | None = None
    empty_dir: EmptyDir | None = None
    iscsi: Slim | None = None
    rbd: Slim | None = None

    @property
    def is_local(self) -> bool:
        return self.host_path is not None or (
            self.empty_dir is not None and self.empty_dir.medium != "Memory"
        )

    @property
    def is_inline_disk(self) -> bool:
        return bool(self.provisioner) or self.iscsi is not None or self.rbd is not None


class Port(
    Slim,
    frozen=True,
    rename={"container_port": "containerPort", "host_port": "hostPort", "host_ip": "hostIP"},
):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = ""
    protocol: str = "TCP"


class _Limits(Resources, frozen=True):
    limits: dict[str, str] | None = None


class _LimitedResources(_Limits, frozen=True):
    def __post_init__(self) -> None:
        # A template's limit becomes its pods' request, where it states none.
        if self.limits:
            force_setattr(self, "requests", self.limits | self.requests)
            force_setattr(self, "limits", None)


class PortedContainer(Container, frozen=True):
    resources: _LimitedResources = _LimitedResources()
    ports: tuple[Port, ...] = ()


class PlacementSpec(PodSpec, frozen=True):
    containers: tuple[PortedContainer, ...] = ()
    init_containers: tuple[PortedContainer, ...] = ()
    resources: _Limits = _Limits()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Slim, ...] = ()
    host_network: bool = False
    priority: int = 0

    def __post_init__(self) -> None:
        # Every pod has a token volume with a name of its own, which would only take up memory.
        if self.volumes:
            force_setattr(self, "volumes", tuple(v for v in self.volumes if v != Volume(name=v.name)))
        # A limit on the whole of a template's pod becomes its request, unless a container has one.
        if limits := self.resources.limits:
            asked = {name for c in (*self.containers, *self.init_containers) for name in c.resources.requests}
            implied = {name: limits[name] for name in limits.keys() - (asked & {"cpu", "memory"})}
            force_setattr(
                self, "resources", _Limits(dict(sorted((implied | self.resources.requests).items())))
            )

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)


fingerprint = msgspec.msgpack.Encoder().encode
"""Bytes that are equal for equal structs, also for those that hold dicts and so have no hash."""
