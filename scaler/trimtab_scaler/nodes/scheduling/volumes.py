"""Where a pod's persistent volumes let it run, and how many attachments they take."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from trimtab_core.kube.objects import Key, Metadata, Slim, key_of
from trimtab_core.kube.placement import Expression, NodeTerm, NodeTerms
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.specs import CloudDisk
from trimtab_scaler.providers.shapes import ZONE_LABEL

ATTACHMENTS = "attachments of "
"""With a driver's name, the resource that stands for its limit of volumes on a node."""

_PLACES = {
    ZONE_LABEL: ZONE_LABEL,
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_NOWHERE_KNOWN = NodeTerm(tuple(Expression(key, "DoesNotExist") for key in _PLACES))
_MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
}


class _ClaimSpec(Slim, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()


class _ClaimMarkers(Slim, frozen=True, rename={"selected_node": "volume.kubernetes.io/selected-node"}):
    selected_node: str = ""


class _ClaimMetadata(Metadata, frozen=True):
    annotations: _ClaimMarkers = _ClaimMarkers()


class _ClaimStatus(Slim, frozen=True):
    phase: str = ""


class Claim(Slim, frozen=True):
    metadata: _ClaimMetadata
    spec: _ClaimSpec = _ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()

    @property
    def is_exclusive(self) -> bool:
        return "ReadWriteOncePod" in self.spec.access_modes


class _Driven(Slim, frozen=True):
    driver: str


class _VolumeAffinity(Slim, frozen=True):
    required: NodeTerms | None = None


class _VolumeSpec(CloudDisk, frozen=True):
    csi: _Driven | None = None
    node_affinity: _VolumeAffinity = _VolumeAffinity()


class PersistentVolume(Slim, frozen=True):
    metadata: Metadata
    spec: _VolumeSpec = _VolumeSpec()


class _LabelValues(Slim, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class _Topology(Slim, frozen=True):
    match_label_expressions: tuple[_LabelValues, ...] = ()


class _ClassMarkers(Slim, frozen=True, rename={"is_default": "storageclass.kubernetes.io/is-default-class"}):
    is_default: str = ""


class _ClassMetadata(Metadata, frozen=True):
    annotations: _ClassMarkers = _ClassMarkers()


class StorageClass(Slim, frozen=True):
    metadata: _ClassMetadata
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


class _Count(Slim, frozen=True):
    count: int | None = None


class _NodeDriver(Slim, frozen=True):
    name: str
    allocatable: _Count = _Count()


class _NodeDrivers(Slim, frozen=True):
    drivers: tuple[_NodeDriver, ...] | None = None


class CsiNode(Slim, frozen=True):
    metadata: Metadata
    spec: _NodeDrivers = _NodeDrivers()

    @property
    def limits(self) -> dict[str, int]:
        return {
            d.name: d.allocatable.count for d in self.spec.drivers or () if d.allocatable.count is not None
        }


class SharedClaim(NamedTuple):
    """One that several pods name. A node attaches it once for all of them."""

    key: Key
    resource: str
    is_exclusive: bool


class VolumeNeeds(NamedTuple):
    places: frozenset[NodeTerms] = frozenset()
    """All must hold."""
    attachments: frozenset[tuple[str, int]] = frozenset()
    """Of the claims that are not shared."""
    problem: str = ""
    """Why no node, old or new, can be counted on to take the pod."""


NO_VOLUMES = VolumeNeeds()


def claims_of(pod: PlacedPod) -> set[Key]:
    namespace, volumes = pod.metadata.namespace, pod.spec.volumes
    named = {(namespace, v.persistent_volume_claim.claim_name) for v in volumes if v.persistent_volume_claim}
    return named | {(namespace, f"{pod.metadata.name}-{v.name}") for v in volumes if v.ephemeral is not None}


class Storage:
    def __init__(
        self,
        claims: Iterable[Claim],
        volumes: Iterable[PersistentVolume],
        classes: Iterable[StorageClass],
        pods: Iterable[PlacedPod],
    ) -> None:
        self._claims = {key_of(claim): claim for claim in claims}
        self._volumes = {volume.metadata.name: volume for volume in volumes}
        self._classes = {each.metadata.name: each for each in classes}
        self._pods = pods

    def has(self, claim: Key) -> bool:
        return claim in self._claims

    def foresee(self, key: Key, class_name: str | None) -> Claim | None:
        """A claim that has yet to be made. None unless its volume would be made where its pod goes."""
        if class_name is None:
            defaults = (c for c in self._classes.values() if c.metadata.annotations.is_default == "true")
            chosen = max(defaults, key=lambda each: each.metadata.created_at, default=None)
        else:
            chosen = self._classes.get(class_name)
        if chosen is None or chosen.volume_binding_mode != "WaitForFirstConsumer":
            return None
        return Claim(_ClaimMetadata(key[1], key[0]), _ClaimSpec(storage_class_name=chosen.metadata.name))

    def including(self, claims: Iterable[Claim]) -> "Storage":
        every = [*self._claims.values(), *claims]
        return Storage(every, self._volumes.values(), self._classes.values(), self._pods)

    def attachments(self, pods: Iterable[PlacedPod]) -> Counter[str]:
        """A volume that several of the pods use is attached once."""
        pods = [pod for pod in pods if pod.spec.volumes]
        found = self._attachments({key for pod in pods for key in claims_of(pod)})
        for volume in (volume for pod in pods for volume in pod.spec.volumes if volume.provisioner):
            found[ATTACHMENTS + _MIGRATED[volume.provisioner]] += 1000
        return found

    def shared_by(self, pod: PlacedPod) -> frozenset[SharedClaim]:
        return frozenset(self._shared[key] for key in claims_of(pod) if key in self._shared)

    def needs(self, pod: PlacedPod) -> VolumeNeeds:
        if not pod.spec.volumes:
            return NO_VOLUMES
        if any(volume.is_inline_disk for volume in pod.spec.volumes):
            return VolumeNeeds(problem="uses a disk without a claim, which trimtab cannot simulate")
        places: set[NodeTerms] = set()
        for key in sorted(claims_of(pod)):
            if problem := self._problem(key, pod):
                return VolumeNeeds(problem=f"uses the claim {key[1]}, which {problem}")
            places.update(self._places(self._claims[key]))
        own = self._attachments(key for key in claims_of(pod) if key not in self._shared)
        return VolumeNeeds(frozenset(places), frozenset(own.items()))

    def _attachments(self, keys: Iterable[Key]) -> Counter[str]:
        found: Counter[str] = Counter()
        for key in keys:
            if (claim := self._claims.get(key)) and (driver := self._driver(claim)):
                found[ATTACHMENTS + driver] += 1000
        return found

    @cached_property
    def _shared(self) -> dict[Key, SharedClaim]:
        users = Counter(k for p in self._pods if p.spec.volumes and not p.is_finished for k in claims_of(p))
        return {
            key: SharedClaim(key, ATTACHMENTS + (self._driver(claim) or ""), claim.is_exclusive)
            for key, count in users.items()
            if count > 1 and (claim := self._claims.get(key))
        }

    @cached_property
    def _in_use(self) -> set[Key]:
        running = (
            pod for pod in self._pods if pod.spec.volumes and pod.spec.node_name and not pod.is_finished
        )
        return {key for pod in running for key in claims_of(pod)}

    def _problem(self, key: Key, pod: PlacedPod) -> str | None:
        claim = self._claims.get(key)
        if claim is None or claim.metadata.deletion_timestamp:
            return "does not exist or is being deleted"
        if claim.is_exclusive and not pod.spec.node_name and key in self._in_use:
            return "is ReadWriteOncePod and in use"
        if claim.spec.volume_name:
            if claim.status.phase == "Pending":  # its author named the volume, which it may never get
                return "is not bound yet"
            has_volume = claim.spec.volume_name in self._volumes and claim.status.phase != "Lost"
            return None if has_volume else "has lost its volume"
        storage_class = self._classes.get(claim.spec.storage_class_name)
        if storage_class is None or storage_class.volume_binding_mode != "WaitForFirstConsumer":
            return "is not bound yet"
        if storage_class.provisioner == "kubernetes.io/no-provisioner":
            return "needs a volume made by hand, and a new node would have none"
        return None

    def _places(self, claim: Claim) -> Iterator[NodeTerms]:
        if volume := self._volumes.get(claim.spec.volume_name):
            if volume.spec.node_affinity.required:
                yield volume.spec.node_affinity.required
            for key, value in volume.metadata.labels.items():
                if key in _PLACES:
                    names = tuple(value.split("__"))
                    by_newer = Expression(key, "DoesNotExist"), Expression(_PLACES[key], "In", names)
                    yield NodeTerms(
                        (NodeTerm((Expression(key, "In", names),)), NodeTerm(by_newer), _NOWHERE_KNOWN)
                    )
            return
        if node := claim.metadata.annotations.selected_node:  # its volume is being made for that node
            yield NodeTerms((NodeTerm(match_fields=(Expression("metadata.name", "In", (node,)),)),))
        if allowed := self._classes[claim.spec.storage_class_name].allowed_topologies:
            terms = (each.match_label_expressions for each in allowed)
            yield NodeTerms(
                tuple(NodeTerm(tuple(Expression(e.key, "In", e.values) for e in t)) for t in terms)
            )

    def _driver(self, claim: Claim) -> str | None:
        volume = self._volumes.get(claim.spec.volume_name)
        if volume:
            return volume.spec.csi.driver if volume.spec.csi else _MIGRATED.get(volume.spec.provisioner)
        storage_class = self._classes.get(claim.spec.storage_class_name)
        provisioner = storage_class.provisioner if storage_class else ""
        return _MIGRATED.get(provisioner, provisioner)
