"""What a new pod is given: from the pod under admission and its Sizer, to a JSON patch. Pure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab_core.kube.objects import AnnotatedMetadata, Slim
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.caps import limit_range_caps, quota_caps
from trimtab_scaler.fitting.draft import Draft, Side
from trimtab_scaler.fitting.fit import fit, wish_in_force
from trimtab_scaler.fitting.objects import ResourceQuota, SizedSpec
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.resources.pause import is_released
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, SizingMode
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.admission_mark import SIZED, SIZED_BY, UNSET, Change, mark, read_mark

Json = dict[str, Any]

_SIDES: tuple[Side, ...] = ("requests", "limits")
_MAX_ANNOTATION_BYTES = 256 * 1024


class NewPod(Slim, frozen=True):
    metadata: AnnotatedMetadata = msgspec.field(default_factory=AnnotatedMetadata)
    spec: SizedSpec = SizedSpec()


@dataclass(frozen=True, slots=True)
class Admission:
    spec: SizedSpec
    """The pod afterwards."""
    patch: Sequence[Json] = ()


def wants_admission(sizer: Stored) -> bool:
    """By its spec alone, so that the webhook is in place before there is a size to give."""
    is_applied = sizer.spec.get("mode") in (SizingMode.INITIAL, SizingMode.IN_PLACE)
    return is_applied and not is_released(sizer.metadata.annotations)


def quota_charge(spec: SizedSpec) -> Counter[str]:
    """By the keys of a ResourceQuota."""
    pod, charge = Draft(spec), Counter[str]()
    for resource in RESOURCE_NAMES:
        request, limit = (pod.amount(None, side, resource) for side in _SIDES)
        charge.update({resource: request, f"requests.{resource}": request, f"limits.{resource}": limit})
    return charge


def admit(pod: NewPod, sizer: Stored, room: Room, now: float, arriving: Mapping[str, int]) -> Admission:
    """`arriving` is the charge of pods admitted so lately that the room's quotas may not count them yet."""
    unchanged = Admission(pod.spec)
    wish = wish_in_force(sizer, now)
    if wish is None:
        return unchanged
    arrived = Draft(pod.spec)
    # The API server calls again after another webhook has changed the pod. Starting over lets an injected
    # sidecar have back the room that the first call gave away.
    written = _undone(arrived, read_mark(pod.metadata.annotations))
    room = room._replace(quotas=tuple(_counting(quota, arriving) for quota in room.quotas))
    sized = written
    for name, size in fit(written.spec, wish, room).changes.items():
        for side, amounts in size.as_resources().items():
            for resource, amount in amounts.items():
                sized = _with(sized, name, side, resource, amount)

    kept = {key: text for key, text in pod.metadata.annotations.items() if key not in (SIZED, SIZED_BY)}
    annotations = kept | mark(sizer.metadata.name, _changes(written, sized))
    size_in_bytes = sum(len(f"{key}{text}".encode()) for key, text in annotations.items())
    if size_in_bytes > _MAX_ANNOTATION_BYTES or _is_refused(arrived, sized, room):
        return unchanged
    patch = list(_resources_patch(arrived, sized))
    if annotations != pod.metadata.annotations:
        patch.append({"op": "add", "path": "/metadata/annotations", "value": annotations})
    return Admission(sized.spec, patch)


def _stated(pod: Draft, container: str, side: str, resource: str) -> str:
    amounts: Mapping[str, str] = getattr(pod.containers[container].resources, side)
    return amounts.get(resource, UNSET)


def _is_same(first: str, second: str) -> bool:
    return first == second if UNSET in (first, second) else stored_milli(first) == stored_milli(second)


def _with(pod: Draft, container: str, side: str, resource: str, amount: str) -> Draft:
    resources = pod.containers[container].resources
    amounts = {name: each for name, each in getattr(resources, side).items() if name != resource}
    changed = replace(resources, **{side: amounts | ({} if amount == UNSET else {resource: amount})})
    return pod.changed(lambda each: changed if each.name == container else each.resources)


def _undone(pod: Draft, changes: Iterable[Change]) -> Draft:
    """The pod as it is, if the changes are not all there to undo."""
    earlier = pod
    for container, side, resource, before, after in changes:
        if container not in pod.containers or not _is_same(_stated(pod, container, side, resource), after):
            return pod
        earlier = _with(earlier, container, side, resource, before)
    return earlier


def _changes(before: Draft, after: Draft) -> Iterator[Change]:
    for place in product(before.containers, _SIDES, RESOURCE_NAMES):
        amounts = _stated(before, *place), _stated(after, *place)
        if not _is_same(*amounts):
            yield Change(*place, *amounts)


def _counting(quota: ResourceQuota, more: Mapping[str, int]) -> ResourceQuota:
    used = quota.status.used
    raised = {key: f"{stored_milli(used.get(key, '0')) + milli}m" for key, milli in more.items()}
    return replace(quota, status=replace(quota.status, used=used | raised))


def _is_refused(arrived: Draft, sized: Draft, room: Room) -> bool:
    """`fit` keeps within the caps, but an annotation that was copied from another pod can mislead it."""
    before, after = (pod.with_defaults(room.limit_ranges) for pod in (arrived, sized))
    return any(
        after.amount(name, "requests", resource) > after.amount(name, "limits", resource)
        for name, resource in product(after.containers, RESOURCE_NAMES)
        if resource in after.containers[name].resources.limits
    ) or any(
        cap.refuses(before, after) for cap in (*limit_range_caps(room, after), *quota_caps(room, None, {}))
    )


def _resources_patch(before: Draft, after: Draft) -> Iterator[Json]:
    """A patch that does not apply refuses the pod, whatever the failure policy. `add` replaces what is there,
    and needs only `resources`, which the API server always sends."""
    for field, containers in (
        ("containers", after.spec.containers),
        ("initContainers", after.spec.init_containers),
    ):
        for (index, container), side in product(enumerate(containers), _SIDES):
            if any(
                not _is_same(*(_stated(pod, container.name, side, resource) for pod in (before, after)))
                for resource in RESOURCE_NAMES
            ):
                path = f"/spec/{field}/{index}/resources/{side}"
                yield {"op": "add", "path": path, "value": getattr(container.resources, side)}
