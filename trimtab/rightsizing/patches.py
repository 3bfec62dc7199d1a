"""The change to a workload's template, and the command that makes it."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from trimtab.commands.parameters import Scope
from trimtab.rightsizing.report import Patch, WorkloadReport
from trimtab.rightsizing.workloads import CRON_JOBS, ROLLOUTS, Found
from trimtab_core.kube.qos import LimitedResources
from trimtab_scaler.fitting.draft import Draft, Side
from trimtab_scaler.fitting.fit import Wish, fit
from trimtab_scaler.fitting.objects import SizedContainer, SizedSpec
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.resources.sizer import RESOURCE_NAMES

_Changes = dict[Side, dict[str, str]]


def patch_for(workload: Found, spec: SizedSpec, wish: Wish, room: Room) -> Patch | None:
    """`spec` is the pod that the template makes now."""
    template = workload.template
    if template is None or workload.owner:
        return None
    before, after = Draft(spec).with_defaults(room.limit_ranges), Draft(fit(spec, wish, room).spec)
    groups = {"containers": template.containers, "initContainers": template.init_containers}
    changed = [
        (key, index, container, changes)
        for key, containers in groups.items()
        for index, container in enumerate(containers)
        if (changes := _changes(container.name, before, after))
    ]
    if not changed:
        return None
    if workload.resource == ROLLOUTS:  # a custom kind cannot merge lists by name
        return [operation for each in changed for operation in _operations(*each)]
    pod: dict[str, Any] = {}
    for key, _, container, changes in changed:
        pod.setdefault(key, []).append({"name": container.name, "resources": changes})
    patch = {"spec": {"template": {"spec": pod}}}
    return {"spec": {"jobTemplate": patch}} if workload.resource == CRON_JOBS else patch


def _changes(name: str, before: Draft, after: Draft) -> _Changes:
    changes: _Changes = {}
    resources = after.containers[name].resources
    for resource in RESOURCE_NAMES:
        moves_limit = before.amount(name, "limits", resource) != after.amount(name, "limits", resource)
        # A request that is not stated would follow the limit.
        if moves_limit or before.amount(name, "requests", resource) != after.amount(
            name, "requests", resource
        ):
            changes.setdefault("requests", {})[resource] = resources.requests[resource]
        if moves_limit:
            changes.setdefault("limits", {})[resource] = resources.limits[resource]
    return changes


def _operations(
    key: str, index: int, container: SizedContainer, changes: _Changes
) -> Iterator[dict[str, Any]]:
    path = f"/spec/template/spec/{key}/{index}"
    yield {"op": "test", "path": f"{path}/name", "value": container.name}
    if container.resources == LimitedResources():
        yield {"op": "add", "path": f"{path}/resources", "value": changes}
        return
    for side, amounts in changes.items():
        if getattr(container.resources, side):
            for resource, amount in amounts.items():
                yield {"op": "add", "path": f"{path}/resources/{side}/{resource}", "value": amount}
        else:
            yield {"op": "add", "path": f"{path}/resources/{side}", "value": amounts}


def commands(workloads: Sequence[WorkloadReport], scope: Scope) -> Iterator[str]:
    """For a POSIX shell, and for the cluster that the report was on.

    Partial manifests would be shorter, but `kubectl apply` deletes the fields that they leave out.
    """
    given = {"kubeconfig": scope.kubeconfig and scope.kubeconfig.absolute(), "context": scope.context}
    flags = [f"--{name}={value}" for name, value in given.items() if value]
    for each in workloads:
        if each.patch:
            target = f"{each.kind.lower()}.{each.group}/{each.name}"
            form = "json" if isinstance(each.patch, list) else "strategic"
            body = json.dumps(each.patch, separators=(",", ":"))
            yield shlex.join(
                ["kubectl", *flags, "-n", each.namespace, "patch", target, f"--type={form}", "-p", body]
            )
