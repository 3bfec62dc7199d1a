"""The workloads in view, each with its pods and, if it has one that can be patched, its template."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import msgspec

from trimtab.rightsizing.listing import Lister
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Metadata, MetadataOnly, OwnerReference, Slim
from trimtab_core.kube.resources import DAEMON_SETS, DEPLOYMENTS, PODS, Resource
from trimtab_scaler.fitting.objects import SizedPod, SizedSpec
from trimtab_scaler.sizing.workloads import PARENTS, Workload, workload_of

CRON_JOBS = Resource("batch", "v1", "cronjobs", "CronJob")
ROLLOUTS = Resource("argoproj.io", "v1alpha1", "rollouts", "Rollout")
_STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
_TEMPLATED = (DEPLOYMENTS, _STATEFUL_SETS, DAEMON_SETS, CRON_JOBS, ROLLOUTS)
_SHORT_NAMES = {
    "cj": "cronjob",
    "deploy": "deployment",
    "ds": "daemonset",
    "po": "pod",
    "rc": "replicationcontroller",
    "ro": "rollout",
    "rs": "replicaset",
    "sts": "statefulset",
}


class _Template(Slim, frozen=True):
    spec: dict[str, Any] | None = None


class _JobTemplate(Slim, frozen=True):
    spec: "_Spec"


class _Spec(Slim, frozen=True):
    replicas: int | None = None
    template: _Template | None = None
    job_template: _JobTemplate | None = None

    @property
    def pod(self) -> dict[str, Any]:
        template = (self.job_template.spec if self.job_template else self).template
        return (template and template.spec) or {}


class _Templated(Slim, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()


@dataclass(frozen=True)
class Found:
    namespace: str
    identity: Workload
    labels: Mapping[str, str]
    pods: Sequence[SizedPod]
    """Finished ones too, since they tell of OOM kills."""
    resource: Resource | None = None
    """None, as `template` is, for a workload that is known only by its pods."""
    template: SizedSpec | None = None
    stated_replicas: int | None = None
    owner: OwnerReference | None = None

    @cached_property
    def live_pods(self) -> list[SizedPod]:
        return [pod for pod in self.pods if pod.is_alive]

    @cached_property
    def newest_pod(self) -> SizedPod | None:
        return max(self.live_pods, key=lambda pod: pod.metadata.seniority, default=None)

    @property
    def replicas(self) -> int:
        return len(self.live_pods) if self.stated_replicas is None else self.stated_replicas

    @property
    def title(self) -> str:
        return f"{self.identity.kind.lower()}/{self.identity.name}"

    def is_of_kind(self, spelling: str) -> bool:
        """As kubectl spells it: `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps`."""
        word, _, group = spelling.lower().partition(".")
        kind = self.identity.kind.lower()
        is_group = not group or self.identity.group in (group, group.partition(".")[2])
        return is_group and _SHORT_NAMES.get(word, word) in (kind, f"{kind}s", f"{kind}es")


async def find_workloads(lister: Lister) -> list[Found]:
    pods = await _pods_by_workload(lister)
    found = []
    for resource in _TEMPLATED:
        for each in await lister.optional(resource, _Templated, "they are known only by their pods"):
            metadata = each.metadata
            if template := read_template(each.spec.pod):
                key = metadata.namespace, Workload(resource.group, resource.kind, metadata.name)
                own = pods.pop(key, [])
                found.append(
                    Found(
                        *key,
                        metadata.labels,
                        own,
                        resource,
                        template,
                        each.spec.replicas,
                        metadata.controller,
                    )
                )
    others = (Found(*key, own[0].metadata.labels, own) for key, own in pods.items())
    found += [each for each in others if each.live_pods]
    return sorted(found, key=lambda each: (each.namespace, each.title))


async def _pods_by_workload(lister: Lister) -> dict[tuple[str, Workload], list[SizedPod]]:
    pods = await lister.required(PODS, SizedPod)
    lists = await asyncio.gather(
        *(lister.optional(each, MetadataOnly, "pods are traced by their owners' names") for each in PARENTS)
    )
    parents = {each.metadata.uid: each.metadata for listed in lists for each in listed}
    grouped = defaultdict(list)
    for pod in pods:
        workload = workload_of(pod.metadata, lambda owner: parents.get(owner.uid))
        grouped[pod.metadata.namespace, workload or Workload("", "Pod", pod.metadata.name)].append(pod)
    return grouped


def read_template(pod: dict[str, Any]) -> SizedSpec | None:
    """A Rollout may have none. It is stored as it was written, so it may also have `cpu: 1`, or anything."""
    try:
        for container in (*pod.get("containers", ()), *pod.get("initContainers", ())):
            for amounts in map(container.get("resources", {}).get, ("requests", "limits")):
                for name in amounts or ():
                    amounts[name] = str(amounts[name])
        read = msgspec.convert(pod, SizedSpec)
    except (msgspec.ValidationError, AttributeError, TypeError):
        return None
    return read if read.containers else None


def named(workloads: Sequence[Found], targets: Sequence[tuple[str, str]], place: str) -> list[Found]:
    chosen = []
    for kind, name in targets:
        if not (
            matches := [each for each in workloads if each.identity.name == name and each.is_of_kind(kind)]
        ):
            raise TrimtabError(f"no workload is {kind}/{name} in {place}.{_hint(workloads, kind, name)}")
        chosen += matches
    return list({id(each): each for each in chosen}.values())


def _hint(workloads: Sequence[Found], kind: str, name: str) -> str:
    for each in workloads:
        if any(pod.metadata.name == name for pod in each.pods):
            return f" That pod belongs to {each.title}"
    titles = [each.title for each in workloads if each.identity.name == name]
    titles = titles or get_close_matches(f"{kind}/{name}", [each.title for each in workloads], 1, 0.8)
    return f" Did you mean {titles[0]}?" if titles else " Leave the name out to see them all"
