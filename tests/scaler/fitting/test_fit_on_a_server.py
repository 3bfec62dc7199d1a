"""The real API server judges what `fit` gives."""

import asyncio
import copy
import random
from collections import Counter

import msgspec
import pytest

from tests.harness.fitting import container, random_limits, random_pod, random_quota, random_wish
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.qos import qos_class
from trimtab_core.kube.resources import PODS
from trimtab_scaler.fitting.draft import Draft
from trimtab_scaler.fitting.fit import Running, fit
from trimtab_scaler.fitting.objects import (
    LIMIT_RANGES,
    RESOURCE_QUOTAS,
    LimitRange,
    ResourceQuota,
    SizedPod,
    SizedSpec,
    oom_kills,
)
from trimtab_scaler.fitting.room import room_for

NAMESPACES = 10
PODS_IN_EACH = 12
DRY_RUN = {"dryRun": "All"}


async def create(admin, namespace, name, spec, params=DRY_RUN):
    """The pod, or the refusal. No scheduler takes it, so its status is the test's to write."""
    body = manifest("v1", "Pod", namespace, name, spec=spec | {"schedulerName": "none"})
    try:
        return (await admin.kube.send(Request("POST", PODS.path(namespace), body, params))).decode(SizedPod)
    except KubeError as error:
        if error.code not in (403, 422):
            raise
        return error


async def resize(admin, namespace, name, patch, params=DRY_RUN):
    path, kind = PODS.path(namespace, name, "resize"), "application/strategic-merge-patch+json"
    reply = await admin.kube.send(Request("PATCH", path, {"spec": patch}, params, patch_type=kind))
    return reply.decode(SizedPod)


def changed(spec, fitted):
    spec = copy.deepcopy(spec)
    for each in spec["containers"] + spec["initContainers"]:
        if size := fitted.changes.get(each["name"]):
            each["resources"] = size.as_resources()
    return spec


def amounts(spec):
    pod = Draft(spec)
    sides, resources = ("requests", "limits"), ("cpu", "memory")
    return {
        name: [pod.amount(name, side, each) for side in sides for each in resources]
        for name in pod.containers
    }


async def furnish(admin, namespace, draw):
    """Pods first, so that some of them break the rules that follow."""
    residents = {}
    for name in ("a", "b"):
        residents[name] = random_pod(draw)
        pod = await create(admin, namespace, name, residents[name], {})
        statuses = {
            field: [
                {"name": each.name, "resources": msgspec.to_builtins(each.resources)} for each in containers
            ]
            for field, containers in (
                ("containerStatuses", pod.spec.containers),
                ("initContainerStatuses", pod.spec.init_containers),
            )
        }
        await admin.patch("pods", namespace, name, {"status": statuses}, "status")
    hard = random_quota(draw)
    await admin.apply(
        manifest("v1", "LimitRange", namespace, "lr", spec={"limits": random_limits(draw)}),
        manifest("v1", "ResourceQuota", namespace, "q", spec=hard),
    )

    async def counted():
        quota = await admin.kube.get(RESOURCE_QUOTAS.path(namespace, "q"), ResourceQuota)
        specs = [msgspec.convert(each, SizedSpec) for each in residents.values()]
        covered = [each for each in specs if room_for(each, [], [quota], []).quotas]
        if "NotBestEffort" in quota.spec.scopes:
            covered = [each for each in covered if qos_class(each) != "BestEffort"]
        return quota if quota.status.used.get("pods") == str(len(covered)) else None

    quota = await until("the quota's usage", counted)
    return residents, await admin.kube.get(LIMIT_RANGES.path(namespace, "lr"), LimitRange), quota


async def judge(admin, namespace, seed, tally):
    draw = random.Random(seed)
    residents, limit_range, quota = await furnish(admin, namespace, draw)
    for _ in range(PODS_IN_EACH):
        written, wish = random_pod(draw), random_wish(draw)
        template = msgspec.convert(written, SizedSpec)
        fitted = fit(template, wish, room_for(template, [limit_range], [quota], []))
        before = await create(admin, namespace, "new", written)
        if isinstance(before, SizedPod):
            after = await create(admin, namespace, "new", changed(written, fitted))
            assert isinstance(after, SizedPod), (seed, after, fitted)
            assert (fitted.qos_before, fitted.qos_after) == (before.status.qos_class, after.status.qos_class)
            assert amounts(fitted.spec) == amounts(after.spec)
            tally["admitted"] += bool(fitted.changes)
            tally["capped"] += any("is held at" in note.text for note in fitted.notes)

        name = draw.choice(list(residents))
        pod = await admin.kube.get(PODS.path(namespace, name), SizedPod)
        running = Running(dict.fromkeys(pod.in_force, 0), pod)
        fitted = fit(pod.spec, wish, room_for(pod.spec, [limit_range], [quota], []), running=running)
        if fitted.changes:
            whole = changed(residents[name], fitted)
            after = await resize(admin, namespace, name, whole)
            assert amounts(fitted.spec) == amounts(after.spec)
            assert fitted.qos_after == after.status.qos_class
            tally["resized"] += 1


async def test_what_fit_gives_is_admitted_and_resized_and_has_its_class(admin, namespace):
    names, tally = [f"{namespace}-{seed}" for seed in range(NAMESPACES)], Counter()
    await admin.apply(*(manifest("v1", "Namespace", "", name) for name in names))
    try:
        await asyncio.gather(*(judge(admin, name, seed, tally) for seed, name in enumerate(names)))
    finally:
        for name in names:
            await admin.delete("namespaces", "", name)
    assert min(tally[each] for each in ("admitted", "capped", "resized")) >= 10, tally


BOTH = {"cpu": "1", "memory": "1Gi"}


@pytest.mark.parametrize(
    ("app", "whole"),
    [
        (container(), {"limits": BOTH}),
        (container(), {"requests": BOTH}),
        (container(), {"limits": {"cpu": "1"}}),
        (container(cpu="100m"), {"limits": BOTH}),
        (container(cpu="/100m"), {"limits": BOTH}),
        (container(cpu="/1", memory="1Gi"), {"limits": BOTH}),
        (container(cpu="100m"), {"requests": BOTH, "limits": BOTH}),
        (container(cpu="0/0", memory="0"), None),
        (container(cpu="0/1", memory="/1Gi"), None),
        (container(cpu="1000m/1", memory="1024Mi/1Gi"), None),
    ],
)
async def test_the_class_of_an_unusual_pod(admin, app, whole):
    written = {"containers": [app], **({"resources": whole} if whole else {})}
    pod = await create(admin, "default", "unusual", written)
    assert qos_class(msgspec.convert(written, SizedSpec)) == qos_class(pod.spec) == pod.status.qos_class


async def test_an_oom_kill_is_not_blamed_on_a_later_size(admin, namespace):
    await create(admin, namespace, "a", {"containers": [container(memory="/256Mi")]}, {})
    killed = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": "2020-01-01T00:00:00Z"}
    status = {"containerStatuses": [{"name": "app", "lastState": {"terminated": killed}}]}
    await admin.patch("pods", namespace, "a", {"status": status}, "status")
    assert oom_kills(await admin.kube.get(PODS.path(namespace, "a"), SizedPod)) == {"app": 256 * 2**20 * 1000}
    assert not oom_kills(await resize(admin, namespace, "a", {"containers": [container(memory="/1Gi")]}, {}))
