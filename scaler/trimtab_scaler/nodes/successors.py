"""What a pod will request once it is made again: by its template, and by the Sizer in force."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from trimtab_core.kube.objects import OwnerReference
from trimtab_core.quantities import stored_milli
from trimtab_scaler.nodes.cluster import Cluster, Sizing
from trimtab_scaler.nodes.objects import Controller, PlacedPod, PodMetadata
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec, PortedContainer

_Requests = dict[str, str]


def next_spec(pod: PlacedPod, cluster: Cluster) -> PlacementSpec:
    """The pod's own spec, the very object, if nothing will differ."""
    spec, sizings = unsized_spec(pod, cluster), cluster.sizings
    workloads = cluster.workloads_of(pod) if sizings else ()
    sizing = next((sizings[each] for each in workloads if each in sizings), None)
    if sizing is None or not (sizes := sizing.sizes(spec)):
        return spec
    maker = cluster.maker_of(pod)
    may_fall = _sure_to_be_sized(maker, sizing, cluster) if maker else ()

    def sized(container: PortedContainer) -> PortedContainer:
        merge = _latter if container.name in may_fall else _larger
        return _asking(container, merge(container.resources.requests, sizes.get(container.name, {})))

    containers, init_containers = (
        tuple(map(sized, each)) for each in (spec.containers, spec.init_containers)
    )
    return replace(spec, containers=containers, init_containers=init_containers)


def first_spec(maker: Controller, kind: str, cluster: Cluster) -> PlacementSpec:
    """For a controller that has no pod to go by."""
    metadata = maker.metadata
    owner = OwnerReference("", kind, metadata.name, metadata.uid, controller=True)
    naming = PodMetadata(namespace=metadata.namespace, owner_references=(owner,))
    return next_spec(PlacedPod(naming, maker.spec.template.spec), cluster)


def unsized_spec(pod: PlacedPod, cluster: Cluster) -> PlacementSpec:
    """With no Sizer. What a pod has beyond its template came from admission, and will again, unless a resize
    put it there."""
    spec, maker = pod.spec, cluster.maker_of(pod)
    if maker is None or _asks_alike(spec, template := maker.spec.template.spec):
        return spec
    merge = _latter if pod.metadata.resize_is_its_own else _larger
    merged = replace(
        spec,
        containers=_merged(spec.containers, template.containers, merge),
        init_containers=_merged(spec.init_containers, template.init_containers, merge),
        resources=replace(
            spec.resources, requests=merge(spec.resources.requests, template.resources.requests)
        ),
    )
    return spec if _asks_alike(spec, merged) else merged


def _sure_to_be_sized(maker: Controller, sizing: Sizing, cluster: Cluster) -> set[str]:
    """The template's containers, unless admission missed the newest pod. An injected container may be added
    after trimtab's turn."""
    newest = cluster.newest_pods.get(maker.metadata.uid)
    if newest and newest.metadata.created_at > sizing.since and newest.metadata.annotations.sized_by is None:
        return set()
    return {container.name for container in maker.spec.template.spec.running_containers}


def _asks_alike(one: PlacementSpec, other: PlacementSpec) -> bool:
    return (
        one.containers == other.containers
        and one.init_containers == other.init_containers
        and one.resources == other.resources
    )


def _merged(
    own: Sequence[PortedContainer],
    written: Sequence[PortedContainer],
    merge: Callable[[_Requests, _Requests], _Requests],
) -> tuple[PortedContainer, ...]:
    """A pod's containers with its template's requests, and then any that only the template has."""
    requests, names = {each.name: each.resources.requests for each in written}, {each.name for each in own}
    return (
        *(_asking(each, merge(each.resources.requests, requests.get(each.name, {}))) for each in own),
        *(each for each in written if each.name not in names),
    )


def _asking(container: PortedContainer, requests: _Requests) -> PortedContainer:
    return replace(container, resources=replace(container.resources, requests=requests))


def _latter(own: _Requests, other: Mapping[str, str]) -> _Requests:
    return {**own, **other}


def _larger(own: _Requests, other: Mapping[str, str]) -> _Requests:
    return own | {name: max(own.get(name, q), q, key=stored_milli) for name, q in other.items()}
