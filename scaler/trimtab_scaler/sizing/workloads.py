"""Which workload a pod belongs to."""

import re
from collections.abc import Callable
from typing import NamedTuple

from trimtab_core.kube.objects import Metadata, OwnerReference
from trimtab_core.kube.resources import Resource, group_of

REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet")
JOBS = Resource("batch", "v1", "jobs", "Job")
PARENTS = (REPLICA_SETS, JOBS)
"""The kinds that stand between a workload and its pods."""

_ANY_GROUP = ("", "extensions")
"""A reference with no group, or a retired one, means whichever group has the kind."""
_HASH_LABELS = {
    "rollouts-pod-template-hash": ("argoproj.io", "Rollout"),
    "pod-template-hash": ("apps", "Deployment"),
}
_SCHEDULED_JOB = re.compile(r"(.+)-[0-9]{8}")
"""A CronJob's name, and the minute since 1970 that the run was due."""


class Workload(NamedTuple):
    group: str
    kind: str
    name: str

    def is_named_by(self, api_version: str, kind: str, name: str) -> bool:
        is_group = group_of(api_version) in (self.group, *_ANY_GROUP)
        return is_group and (kind, name) == (self.kind, self.name)


def may_share_group(*api_versions: str) -> bool:
    """Of references to one kind."""
    return len({*map(group_of, api_versions)}.difference(_ANY_GROUP)) < 2


def workload_of(pod: Metadata, parent_of: Callable[[OwnerReference], Metadata | None]) -> Workload | None:
    """None for a bare or static pod. The pod needs no name, namespace or uid, as under admission.

    `parent_of` looks one of `PARENTS` up in the pod's namespace, and gives None if it is not known.
    """
    owner = pod.controller
    if owner is None or (owner.api_version, owner.kind) == ("v1", "Node"):
        return None
    own = _named(owner)
    if not any((own.group, own.kind) == (each.group, each.kind) for each in PARENTS):
        return own
    parent = parent_of(owner)
    if parent is None or parent.uid != owner.uid:
        return _from_name(own, pod) or own
    return _named(parent.controller) if parent.controller else own


def _named(owner: OwnerReference) -> Workload:
    return Workload(group_of(owner.api_version), owner.kind, owner.name)


def _from_name(parent: Workload, pod: Metadata) -> Workload | None:
    """A new parent's first pods can arrive before a watch brings the parent. Its name tells who made it."""
    if parent.kind == JOBS.kind:
        run = _SCHEDULED_JOB.fullmatch(parent.name)
        return Workload(JOBS.group, "CronJob", run[1]) if run else None
    name, _, suffix = parent.name.rpartition("-")
    makers = (maker for label, maker in _HASH_LABELS.items() if pod.labels.get(label) == suffix)
    return next((Workload(*maker, name) for maker in makers), None)
