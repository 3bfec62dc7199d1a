"""A workload's pod, put together from its template and what admission made of that."""

from collections.abc import Callable

from msgspec.structs import replace

from trimtab.rightsizing.workloads import Found
from trimtab_core.kube.qos import LimitedResources
from trimtab_scaler.fitting.objects import SizedContainer, SizedSpec

_Merge = Callable[[LimitedResources, LimitedResources], LimitedResources]


def present_spec(workload: Found) -> SizedSpec:
    """The sizes are the newest pod's, which a webhook or a resize may have set."""
    return _merged(workload, lambda _stated, running: running)


def next_spec(workload: Found) -> SizedSpec:
    """The sizes are the template's. Where it states none, the newest pod shows the default."""

    def merge(stated: LimitedResources, running: LimitedResources) -> LimitedResources:
        return LimitedResources(
            running.requests | stated.limits | stated.requests, running.limits | stated.limits
        )

    return _merged(workload, merge)


def stated_spec(workload: Found) -> SizedSpec:
    """The sizes are the template's alone."""
    return _merged(workload, lambda stated, _running: stated)


def injected(workload: Found) -> set[str]:
    """The containers that the pods have and the template lacks, such as a mesh's proxy."""
    if workload.template is None:
        return set()
    return _by_name(present_spec(workload)).keys() - _by_name(workload.template).keys()


def _merged(workload: Found, merge: _Merge) -> SizedSpec:
    template, newest = workload.template, workload.newest_pod
    if template is None or newest is None:
        return template or (newest or workload.pods[0]).spec
    pod, stated, running = newest.spec, _by_name(template), _by_name(newest.spec)

    def containers(
        own: tuple[SizedContainer, ...], admitted: tuple[SizedContainer, ...]
    ) -> tuple[SizedContainer, ...]:
        merged = (
            replace(each, resources=merge(each.resources, running[each.name].resources))
            if each.name in running
            else each
            for each in own
        )
        return *merged, *(each for each in admitted if each.name not in stated)

    # The template's placement, since a DaemonSet's pod is tied to one node.
    return replace(
        template,
        containers=containers(template.containers, pod.containers),
        init_containers=containers(template.init_containers, pod.init_containers),
        overhead=pod.overhead,
        priority_class_name=pod.priority_class_name,
    )


def _by_name(spec: SizedSpec) -> dict[str, SizedContainer]:
    return {each.name: each for each in (*spec.containers, *spec.init_containers)}
