"""The replicas that Autoscalers expect, as pods that exist only in the simulation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from msgspec.structs import replace

from trimtab_core.kube.objects import Key, key_of
from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.objects import Autoscaler, Controller, PlacedPod, PodMetadata, Workload
from trimtab_scaler.nodes.scheduling.specs import ClaimSource, Volume
from trimtab_scaler.nodes.scheduling.volumes import Claim
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.nodes.successors import first_spec, next_spec

_LAPSE_SECONDS = 300
"""An entry this long past its time was left by a replica loop that has stopped."""
# maxReplicas may be in the billions, and a pass must stay short whatever a status says.
_MOST_OF_ONE = 5000
_MOST_OF_ALL = 30_000


@dataclass(frozen=True, slots=True)
class Arrival:
    """Pods of one workload that are all alike, and are due at one time."""

    autoscaler: Key
    time: float
    pod: PlacedPod
    count: int
    claims: Sequence[Claim] = ()
    """Those that its StatefulSet has yet to make."""


def expected_arrivals(cluster: Cluster, policy: Policy, now: float, seconds: float) -> list[Arrival]:
    """What is missing from the counts expected in the next `seconds`, soonest first."""
    steps = {each.workload: (each, s) for each in cluster.autoscalers if (s := _steps(each, now, seconds))}
    if not steps:
        return []
    pods: dict[Workload, list[PlacedPod]] = defaultdict(list)
    for pod in cluster.pods:
        for workload in cluster.workloads_of(pod) if pod.is_alive else ():
            pods[workload].append(pod)
    controllers: dict[Workload, list[Controller]] = defaultdict(list)
    for controller in cluster.controllers:
        metadata = controller.metadata
        controllers[metadata.namespace, controller.kind, metadata.name].append(controller)
        if owner := metadata.controller:
            controllers[metadata.namespace, owner.kind, owner.name].append(controller)

    found: list[Arrival] = []
    allowance = _allowance([max(n for _, n in counts) - len(pods[w]) for w, (_, counts) in steps.items()])
    for workload, (autoscaler, counts) in steps.items():
        maker = max(controllers[workload], key=lambda each: each.metadata.recency, default=None)
        model = _model(maker, pods[workload], cluster)
        if model is None or model.spec.priority < policy.expendable_priority:
            continue
        have, most = len(pods[workload]), len(pods[workload]) + allowance
        names = _free_names(maker, pods[workload]) if maker and maker.spec.volume_claim_templates else None
        for time, replicas in counts:
            if (missing := min(replicas, most) - have) <= 0:
                continue
            have += missing
            # A group that has failed since the wait for these began goes last, as it does for a real pod.
            pod = replace(
                model, metadata=replace(model.metadata, creation_timestamp=to_datetime(time - seconds))
            )
            arrival = Arrival(key_of(autoscaler), time, pod, missing)
            if maker and names:
                found += (_with_own_claims(arrival, name, maker, cluster) for name in islice(names, missing))
            else:
                found.append(arrival)
    return sorted(found, key=lambda arrival: (arrival.time, arrival.autoscaler))


def _steps(autoscaler: Autoscaler, now: float, seconds: float) -> list[tuple[float, int]]:
    """Today's ceilings are left to the replica loop, which knows whether they will hold by then."""
    if not autoscaler.status.expected or not autoscaler.may_rise(now):
        return []
    return sorted(
        (time, min(each.replicas, autoscaler.spec.max_replicas))
        for each in autoscaler.status.expected
        if -_LAPSE_SECONDS < (time := each.time.timestamp()) - now <= seconds
    )


def _allowance(wishes: Sequence[int]) -> int:
    """The most pods for any one workload. The greediest are cut first."""
    left = _MOST_OF_ALL
    for number, wish in enumerate(sorted(wishes)):
        if wish > (share := left // (len(wishes) - number)):
            return min(share, _MOST_OF_ONE)
        left -= max(wish, 0)
    return _MOST_OF_ONE


def _model(maker: Controller | None, pods: Sequence[PlacedPod], cluster: Cluster) -> PlacedPod | None:
    """A real pod says more than its template, since admission may have added to it. But one of an earlier
    revision says less."""
    if maker is not None:
        if maker.spec.template.spec.node_name:  # the scheduler never sees such pods
            return None
        pods = [p for p in pods if (owner := p.metadata.controller) and owner.uid == maker.metadata.uid]
    newest = max(pods, key=lambda pod: pod.metadata.seniority, default=None)
    if newest is not None:
        namespace, labels, spec = (
            newest.metadata.namespace,
            newest.metadata.labels,
            next_spec(newest, cluster),
        )
    elif maker is not None:
        namespace, labels = maker.metadata.namespace, maker.spec.template.metadata.labels
        spec = first_spec(maker, maker.kind, cluster)
    else:
        return None
    # An ephemeral volume's claim is made with its pod, wherever that goes.
    volumes = tuple(volume for volume in spec.volumes if volume.ephemeral is None)
    return PlacedPod(
        PodMetadata(namespace=namespace, labels=labels), replace(spec, node_name="", volumes=volumes)
    )


def _free_names(stateful_set: Controller, pods: Sequence[PlacedPod]) -> Iterator[str]:
    taken = {pod.metadata.name for pod in pods}
    names = (f"{stateful_set.metadata.name}-{n}" for n in count(stateful_set.spec.ordinals.start))
    return (name for name in names if name not in taken)


def _with_own_claims(arrival: Arrival, name: str, stateful_set: Controller, cluster: Cluster) -> Arrival:
    """A claim that is left from an earlier replica of that name ties the pod to its volume's zone."""
    pod, storage = arrival.pod, cluster.storage
    templates = {each.metadata.name: each for each in stateful_set.spec.volume_claim_templates}
    volumes, unmade = [volume for volume in pod.spec.volumes if volume.name not in templates], []
    for volume, template in templates.items():
        key = pod.metadata.namespace, f"{volume}-{name}"
        if not storage.has(key):
            if (claim := storage.foresee(key, template.spec.storage_class_name)) is None:
                continue
            unmade.append(claim)
        volumes.append(Volume(name=volume, persistent_volume_claim=ClaimSource(key[1])))
    own = replace(pod, spec=replace(pod.spec, volumes=tuple(volumes)))
    return Arrival(arrival.autoscaler, arrival.time, own, 1, unmade)
