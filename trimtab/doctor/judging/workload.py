"""The links on the workload's side: the target, its pods' requests, and rival controllers."""

from shlex import join

from trimtab.doctor.facts import AUTOSCALER, HPA, SCALED_OBJECT, Case, Scaler, Target, Unknown
from trimtab.doctor.judging.checks import Check, Link, broken, lacking, some
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.pods import Pod
from trimtab_scaler.replicas.pod_samples import pod_request
from trimtab_scaler.resources.metrics import Metric, ResourceSource

_SAMPLE_REQUESTS = {"cpu": "100m", "memory": "128Mi"}


def _kubectl(target: Target, verb: str, *rest: str) -> str:
    scale = target.scale
    subject = f"{scale.resource.singular}/{scale.metadata.name}"
    return join(["kubectl", "-n", scale.metadata.namespace, *verb.split(), subject, *rest])


def target_of(case: Case, metric: Metric | None) -> Check:
    """A detail on a link that holds means that there is nothing more to walk."""
    target = case.target
    if not isinstance(target, Target):
        return lacking(Link.TARGET, target)
    scale, is_hpa = target.scale, case.scaler.kind == HPA
    title, per_pod = f"{scale.resource.kind}/{scale.metadata.name}", metric is not None and metric.is_per_pod
    if scale.replicas == 0 and is_hpa and case.min_replicas:
        if case.scaler.scaled_object:
            return Check(Link.TARGET, detail="KEDA has it at 0 replicas")
        detail = f"{title} has 0 replicas, which turns an HPA off"
        return broken(Link.TARGET, detail, "Start it:", paste=_kubectl(target, "scale", "--replicas=1"))
    if not target.selector and (is_hpa or (metric and (metric.is_hpas or metric.needs_pods))):
        fix = "Set labelSelectorPath in its CRD's scale subresource, and have its controller fill that field"
        return broken(Link.TARGET, f"the scale of {title} has no selector", fix)
    if per_pod and scale.replicas == 0:
        return Check(Link.TARGET, detail="no pods to measure at 0 replicas")
    if per_pod and isinstance(target.pods, Unknown):
        return lacking(Link.TARGET, target.pods)
    if per_pod and metric and not isinstance(target.pods, Unknown):
        needs_ready = isinstance(metric.source, ResourceSource) and metric.source.name == "cpu"
        if not any(pod.is_ready if needs_ready else pod.status.phase == "Running" for pod in target.pods):
            look = join(
                ["kubectl", "-n", scale.metadata.namespace, "describe", "pods", "-l", str(target.selector)]
            )
            detail = f"no pod of {title} is {'ready' if needs_ready else 'running'}"
            return broken(Link.TARGET, detail, f"Find out why: {look}")
    return Check(Link.TARGET)


def requests_of(target: Target | Unknown, source: ResourceSource) -> Check:
    if isinstance(target, Unknown):
        return lacking(Link.REQUESTS, target)
    if isinstance(target.pods, Unknown):
        return lacking(Link.REQUESTS, target.pods)
    container: str | None = getattr(source, "container", None)
    pods = [pod for pod in target.pods if pod.is_alive]
    present = {each.name for pod in pods for each in pod.spec.running_containers}
    if container and container not in present:
        return broken(
            Link.REQUESTS, f"no pod has a container named {container}", f"Name one of: {some(present)}"
        )
    if source.target.average_utilization is None or source.target.reference_request is not None:
        return Check(Link.REQUESTS)
    for pod in pods:
        if names := _without_request(pod, source.name, container):
            amount = f"--requests={source.name}={_SAMPLE_REQUESTS[source.name]}"
            return broken(
                Link.REQUESTS,
                f"container {some(names)} of pod {pod.metadata.name} has no {source.name} request",
                "Use an AverageValue target, or set a request (for an injected sidecar, in its injector):",
                paste="\n".join(_kubectl(target, "set resources", "-c", name, amount) for name in names),
            )
    return Check(Link.REQUESTS)


def _without_request(pod: Pod, resource: str, container: str | None) -> list[str]:
    try:
        pod_request(pod, resource, container)
    except TrimtabError:
        counted = (each for each in pod.spec.running_containers if container in (None, each.name))
        return [each.name for each in counted if resource not in each.resources.requests]
    return []


def rivals_of(case: Case) -> Check:
    scaler = case.scaler
    if not scaler.is_active:
        return Check(Link.RIVALS)
    known = [rival for rival in case.rivals if isinstance(rival, Scaler)]
    # A ScaledObject first, since KEDA would put its HPA back.
    for rival in sorted(known, key=lambda each: (each.kind != SCALED_OBJECT, each.title)):
        if _stops(rival, scaler):
            if scaler.kind == AUTOSCALER:
                detail = f"{rival.title} scales the same workload, so trimtab stands back"
                other = (
                    "merge the two" if rival.kind == AUTOSCALER else "set mode: Observe to compare the two"
                )
            else:
                detail, other = f"{rival.title} scales the same pods, so neither works", "merge their metrics"
            return broken(Link.RIVALS, detail, f"Delete one of them, or {other}")
    unseen = next((rival for rival in case.rivals if isinstance(rival, Unknown)), None)
    return lacking(Link.RIVALS, unseen) if unseen else Check(Link.RIVALS)


def _stops(rival: Scaler, scaler: Scaler) -> bool:
    if rival.kind == AUTOSCALER:
        return scaler.kind == AUTOSCALER and rival.is_active and rival.seniority < scaler.seniority
    return rival.kind == HPA or rival.metadata.name != scaler.scaled_object
