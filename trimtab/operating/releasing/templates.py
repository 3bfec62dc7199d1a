"""What a workload's pods lose when they are recreated from its template, with no Sizer to change them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trimtab.operating.phrases import amount
from trimtab_core.kube.pods import parse_amounts
from trimtab_core.kube.qos import LimitedResources
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.objects import SizedSpec
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ContainerSizeStatus


def fallbacks(
    template: SizedSpec, pods: Sequence[SizedSpec], containers: Sequence[ContainerSizeStatus]
) -> Iterator[str]:
    """A sentence for each container that differs. Between a CronJob's runs, only the status has sizes."""
    known = {container.name: container for container in containers}
    for container in template.running_containers:
        name, status = container.name, known.get(container.name)
        running = [c.resources for pod in pods for c in pod.running_containers if c.name == name]
        if status and not pods:
            target = container.resources.requests | status.target.model_dump(exclude_none=True)
            running = [replace(container.resources, requests=target)]
        if changes := list(_changes(container.resources, running)):
            yield f"A new pod's {name} gets the template's size: {'; '.join(changes)}."
        if status and (killed_at := status.oom_killed_at) and _risks_kill(container.resources, killed_at):
            yield f"The template gives {name} no more memory than it was OOM-killed at, {killed_at}."


def _changes(template: LimitedResources, running: Sequence[LimitedResources]) -> Iterator[str]:
    for resource in RESOURCE_NAMES:
        for part, after in _sizes(template, resource).items():
            if now := sorted({_sizes(each, resource)[part] for each in running} - {after}):
                before = " or ".join(amount(resource, milli) for milli in now)
                yield f"{resource} {part} from {before} to {amount(resource, after)}"


def _sizes(resources: LimitedResources, resource: str) -> dict[str, int]:
    """A pod with a limit and no request is given the limit as its request."""
    requests, limits = parse_amounts(resources.limits | resources.requests), parse_amounts(resources.limits)
    return {"request": requests[resource], "limit": limits[resource]}


def _risks_kill(template: LimitedResources, killed_at: str) -> bool:
    sizes = _sizes(template, "memory")
    return (sizes["limit"] or sizes["request"]) <= stored_milli(killed_at)
