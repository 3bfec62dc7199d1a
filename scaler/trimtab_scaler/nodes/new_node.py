"""What a group's next node will be like, and which of its young nodes are not like that yet."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from trimtab_core.kube.placement import Taint
from trimtab_core.kube.pods import parse_amounts
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.markers import is_up, lasting_taints
from trimtab_scaler.nodes.objects import Node, PlacedPod, PodMetadata
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME, Room, RoomIndex
from trimtab_scaler.nodes.scheduling.volumes import ATTACHMENTS
from trimtab_scaler.nodes.successors import first_spec, next_spec
from trimtab_scaler.providers.protocol import NodeTemplate
from trimtab_scaler.providers.shapes import ZONE_LABEL
from trimtab_scaler.resources.node_group import LearntStatus, TemplateSpec

# A volume names its zone by its driver's label, which a node gets only once that driver runs on it.
_DRIVER_ZONES = (
    "topology.ebs.csi.aws.com/zone",
    "topology.gke.io/zone",
    "topology.disk.csi.azure.com/zone",
    "failure-domain.beta.kubernetes.io/zone",
)


@dataclass(frozen=True, slots=True)
class NewNodes:
    rooms: Sequence[Room]
    """A new node in each of the group's zones. Empty if its size is unknown."""
    starting: frozenset[str]
    """Members that cannot take all of their pods yet."""
    learnt: LearntStatus | None
    duds: Sequence[tuple[Node, str]]
    """Members with no pods that are not ready, or lack a device that the template promises, and which."""


def allocatable_of(quantities: Mapping[str, str], attach_limits: Mapping[str, int]) -> Counter[str]:
    amounts = +parse_amounts(quantities)
    amounts.update({ATTACHMENTS + driver: count * 1000 for driver, count in attach_limits.items()})
    return amounts


def foresee(
    given: TemplateSpec | None,
    described: NodeTemplate,
    learnt: LearntStatus | None,
    members: Sequence[Node],
    young: Collection[str],
    cluster: Cluster,
) -> NewNodes:
    """Drivers and agents lift taints and add devices or labels after a node is Ready. If such a node counted
    as arrived, the pod that waits for it would buy another, and another."""
    learnt = learnt if learnt and learnt.revision == described.revision else None
    template = _from_template(given or TemplateSpec(), described, learnt)
    unproven = {node.name for node in members if node.name in young and not cluster.is_occupied(node.name)}
    usable = [node for node in members if is_up(node) and not node.spec.unschedulable]
    proven = [node for node in usable if node.name not in unproven]
    expected = _from_members(proven, cluster)[0] if proven and unproven else template
    starting = frozenset(
        node.name
        for node in members
        if node.name in young and (not is_up(node) or (node.name in unproven and _lacks(node, expected)))
    )
    idle = (node for node in members if not cluster.is_occupied(node.name))
    duds = [(node, flaw) for node in idle if (flaw := _flaw(node, template))]
    # A real node is the truth. A template that promised more would buy nodes that no pod can use.
    samples = [node for node in usable if node.name not in starting]
    room = template
    if samples:
        room, learnt = _from_members(samples, cluster)
        learnt = learnt.model_copy(update={"revision": described.revision})
    if room is None:
        return NewNodes((), starting, learnt, duds)
    zones = described.zones or sorted(
        {n.metadata.labels[ZONE_LABEL] for n in samples if ZONE_LABEL in n.metadata.labels}
    )
    rooms = [_in_zone(room, zone) for zone in zones or [room.labels.get(ZONE_LABEL, "")]]
    return NewNodes(list(_with_daemons(rooms, cluster)), starting, learnt, duds)


def _flaw(node: Node, template: Room | None) -> str | None:
    if not is_up(node):
        return "is not ready"
    has = parse_amounts(node.status.allocatable)
    missing = (name for name in (template.allocatable if template else ()) if "/" in name and not has[name])
    return next((f"has no {name}, which the group's template promises" for name in missing), None)


def _lacks(node: Node, expected: Room | None) -> bool:
    if expected is None:
        return False
    amounts, known_taints = parse_amounts(node.status.allocatable), {taint.key for taint in expected.taints}
    wanted = (
        name for name, amount in expected.allocatable.items() if amount and not name.startswith(ATTACHMENTS)
    )
    return (
        any(
            t.effect != "PreferNoSchedule" and t.key not in known_taints
            for t in lasting_taints(node.spec.taints)
        )
        or any(not amounts[name] for name in wanted)
        or any(value and name not in node.metadata.labels for name, value in expected.labels.items())
    )


def _from_members(members: Sequence[Node], cluster: Cluster) -> tuple[Room, LearntStatus]:
    """What they all have. A label or taint that a person put on one says nothing of the next."""

    def size(node: Node) -> tuple[int, ...]:
        # The smallest of mixed machine types, but not one that has lost a device.
        amounts = parse_amounts(node.status.allocatable)
        return -len(+amounts), amounts["cpu"], amounts["memory"]

    sample = min(members, key=size)
    labels = set(sample.metadata.labels.items()).intersection(*(n.metadata.labels.items() for n in members))
    taints = min((lasting_taints(node.spec.taints) for node in members), key=len)
    learnt = LearntStatus(
        allocatable=sample.status.allocatable, attach_limits=dict(cluster.attach_limits.get(sample.name, {}))
    )
    residents = [pod for pod in cluster.pods_on(sample.name) if pod.follows_its_node and pod.is_alive]
    allocatable = allocatable_of(learnt.allocatable, learnt.attach_limits)
    return Room({**dict(sorted(labels)), HOSTNAME: ""}, taints, allocatable, residents), learnt


def _from_template(given: TemplateSpec, described: NodeTemplate, learnt: LearntStatus | None) -> Room | None:
    written = {name: str(quantity) for name, quantity in given.allocatable.items()}
    quantities = {**described.allocatable, **written, **(learnt.allocatable if learnt else {})}
    if not quantities:
        return None
    labels = {"kubernetes.io/os": "linux", **described.labels, **given.labels, HOSTNAME: ""}
    taints = msgspec.convert([*described.taints, *given.taints], tuple[Taint, ...], from_attributes=True)
    allocatable = allocatable_of({"pods": "110", **quantities}, learnt.attach_limits if learnt else {})
    return Room(labels, lasting_taints(taints), allocatable)


def _in_zone(room: Room, zone: str) -> Room:
    if not zone:
        return room
    guessed = {
        key: zone for key in _DRIVER_ZONES if room.labels.get(ZONE_LABEL) != zone or key not in room.labels
    }
    return replace(room, labels={**room.labels, **guessed, ZONE_LABEL: zone})


def _with_daemons(rooms: Sequence[Room], cluster: Cluster) -> Iterator[Room]:
    """A real pod says more than its template, since admission may have added to it."""
    seen = {owner.uid for pod in rooms[0].residents if (owner := pod.metadata.controller)}
    copies = [_made_again(pod, cluster) for pod in rooms[0].residents]
    index = RoomIndex(rooms)
    missing = []
    for daemon_set in cluster.daemon_sets:
        template, metadata = daemon_set.spec.template, daemon_set.metadata
        if metadata.uid not in seen and not metadata.deletion_timestamp:
            naming = PodMetadata(metadata.name, metadata.namespace, labels=template.metadata.labels)
            admitted = index.passing([*index.selecting(template.spec), *index.tolerating(template.spec)])
            missing.append((PlacedPod(naming, first_spec(daemon_set, "DaemonSet", cluster)), admitted))
    for number, room in enumerate(rooms):
        yield replace(room, residents=[*copies, *(pod for pod, admitted in missing if admitted[number])])


def _made_again(pod: PlacedPod, cluster: Cluster) -> PlacedPod:
    spec = next_spec(pod, cluster)
    return (
        pod if spec is pod.spec and not pod.status.all_container_statuses else PlacedPod(pod.metadata, spec)
    )
