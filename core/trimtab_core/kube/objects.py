"""What every object has. These structs name only the fields that trimtab reads; the rest is skipped."""

from datetime import datetime
from typing import Protocol

import msgspec


class Slim(msgspec.Struct, rename="camel", frozen=True, gc=False, kw_only=True):
    """Decoded JSON has no cycles, so the garbage collector need not walk these."""


class OwnerReference(Slim, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(Slim, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)

    @property
    def created_at(self) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def seniority(self) -> tuple[float, str]:
        """Sorts older objects first. Creation times are whole seconds, so the name breaks a tie."""
        return self.created_at, self.name


class AnnotatedMetadata(Metadata, frozen=True):
    """Annotations can be large, so only the kinds that need them keep them."""

    annotations: dict[str, str] = {}


class KubeObject(Protocol):
    @property
    def metadata(self) -> Metadata: ...


class MetadataOnly(Slim, frozen=True):
    metadata: Metadata


class StatusCondition(Slim, frozen=True):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None


def find_condition(conditions: tuple[StatusCondition, ...], name: str) -> StatusCondition | None:
    return next((condition for condition in conditions if condition.type == name), None)
