"""What to do about one group's APIServices.

A group is one server's or another's as a whole. Clients ask for the version that discovery prefers, so a
v1beta2 of ours beside another server's v1beta1 would take that server's traffic.
"""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from trimtab.registration.apis import LABELS, NAME_LABEL, PREVIOUS_SPEC, Version
from trimtab.registration.identity import Authorities, bundle_of, parse_authorities
from trimtab.registration.rotation import Rotation
from trimtab_core.kube.objects import Naming, Slim

Json = dict[str, Any]


class _Metadata(Naming, frozen=True):
    annotations: dict[str, str] = {}
    owner_references: tuple[Json, ...] = ()
    """Whole, since those of others are written back."""
    deletion_timestamp: str = ""


class ApiService(Slim, frozen=True):
    metadata: _Metadata
    spec: Json

    @property
    def holder(self) -> str:
        return _holder(self.spec)

    @property
    def was_taken(self) -> bool:
        return PREVIOUS_SPEC in self.metadata.annotations

    @property
    def authorities(self) -> Authorities:
        return parse_authorities(base64.b64decode(self.spec.get("caBundle", "")))


@dataclass(frozen=True, slots=True)
class Wishes:
    namespace: str
    service: str
    port: int
    owner: str
    take_over: bool

    @property
    def holder(self) -> str:
        return f"{self.namespace}/{self.service}"


class Action(Enum):
    CREATE = "created the APIService"
    TAKE_OVER = "took over the APIService"
    UPDATE = "updated the APIService"
    RESTORE = "handed back the APIService, with the rest of its group"
    DISOWN = "let go of the APIService"
    DELETE = "deleted the APIService, since another server holds its group"


@dataclass(frozen=True, slots=True)
class Step:
    action: Action
    version: Version
    fields: Json = field(default_factory=dict)
    """The object to create, or a merge patch."""


def plan(
    group: Mapping[Version, ApiService | None],
    wishes: Wishes,
    rotation: Rotation,
    claim_for: tuple[object, ...] | None,
) -> list[Step]:
    """`claim_for` is the owner references of what is created or taken over, or None if nothing may be. The
    steps are to be taken in order, and none after one that fails."""
    present = {version: found for version, found in group.items() if found}
    ours = {version: found for version, found in present.items() if found.holder == wishes.holder}
    theirs = {version: found for version, found in present.items() if version not in ours}
    handed_back = any(found.was_taken for found in theirs.values())
    may_take = wishes.take_over and not handed_back
    if claim_for is not None and (may_take or not theirs):
        spec = _our_spec(wishes, rotation.bundle(rotation.seen))
        metadata = {"labels": LABELS, "ownerReferences": claim_for}
        return [
            *_upkeep(ours, wishes, rotation),
            *(_take_over(version, found, metadata, spec) for version, found in theirs.items()),
            *(
                Step(Action.CREATE, version, {"metadata": metadata, "spec": version.spec | spec})
                for version in group
                if version not in present
            ),
        ]
    # One that was taken stays unless the group was handed back: another replica may be half-way through.
    leaving = {v: found for v, found in ours.items() if theirs and (handed_back or not found.was_taken)}
    return [
        *(
            Step(Action.DISOWN, version, {"metadata": _without_marks(found, wishes)})
            for version, found in theirs.items()
            if any(_is_owner(each, wishes) for each in found.metadata.owner_references)
        ),
        *(
            _give_up(v, found, wishes)
            for v, found in leaving.items()
            if not found.metadata.deletion_timestamp
        ),
        *_upkeep({v: found for v, found in ours.items() if v not in leaving}, wishes, rotation),
    ]


def _upkeep(ours: Mapping[Version, ApiService], wishes: Wishes, rotation: Rotation) -> list[Step]:
    steps = []
    for version, found in ours.items():
        authorities = rotation.bundle(found.authorities)
        # The API server refuses insecureSkipTLSVerify beside a caBundle, so a right bundle rules it out.
        if (
            authorities != found.authorities
            or found.spec["service"].get("port") != wishes.port
            or not _is_labelled(found)
        ):
            spec = _our_spec(wishes, authorities) | {"insecureSkipTLSVerify": None}
            steps.append(Step(Action.UPDATE, version, {"metadata": {"labels": LABELS}, "spec": spec}))
    return steps


def _take_over(version: Version, found: ApiService, metadata: Json, spec: Json) -> Step:
    """Its owners are replaced, since the garbage collector waits for the last of them."""
    annotations = {PREVIOUS_SPEC: json.dumps(found.spec, separators=(",", ":"))}
    patch = {
        "metadata": metadata | {"annotations": annotations},
        "spec": _replacing(found.spec, version.spec | spec),
    }
    return Step(Action.TAKE_OVER, version, patch)


def _give_up(version: Version, found: ApiService, wishes: Wishes) -> Step:
    with suppress(KeyError, ValueError, TypeError, AttributeError):  # absent, or edited into nonsense
        previous = json.loads(found.metadata.annotations[PREVIOUS_SPEC])
        if previous["version"] == version.version and _holder(previous) != wishes.holder:
            patch = {"metadata": _without_marks(found, wishes), "spec": _replacing(found.spec, previous)}
            return Step(Action.RESTORE, version, patch)
    return Step(Action.DELETE, version)


def _without_marks(found: ApiService, wishes: Wishes) -> Json:
    """Uninstalling trimtab must not take another's APIService along. The annotation stays, so that it is
    not taken again."""
    others = [each for each in found.metadata.owner_references if not _is_owner(each, wishes)]
    return {"ownerReferences": others, "labels": {NAME_LABEL: None} if _is_labelled(found) else {}}


def _is_labelled(found: ApiService) -> bool:
    return LABELS.items() <= found.metadata.labels.items()


def _is_owner(reference: Json, wishes: Wishes) -> bool:
    return (reference["kind"], reference["name"]) == ("ClusterRole", wishes.owner)


def _our_spec(wishes: Wishes, authorities: Authorities) -> Json:
    service = {"namespace": wishes.namespace, "name": wishes.service, "port": wishes.port}
    return {"service": service, "caBundle": base64.b64encode(bundle_of(authorities)).decode()}


def _replacing(old: Json, new: Json) -> Json:
    """A merge patch that leaves nothing of `old`."""
    return dict.fromkeys(old) | new


def _holder(spec: Json) -> str:
    service = spec.get("service")
    return f"{service['namespace']}/{service['name']}" if service else "the API server itself"
