"""One Autoscaler or NodeGroup as the commands show it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import ValidationError

from trimtab.operating.phrases import pause_in_brief, span
from trimtab_core.mode import Mode
from trimtab_core.times import format_time
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerStatus
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupStatus
from trimtab_scaler.resources.pause import Pause, read_pause
from trimtab_scaler.resources.stored import Stored

StatusT = TypeVar("StatusT", AutoscalerStatus, NodeGroupStatus)


@dataclass(frozen=True)
class Report(ABC, Generic[StatusT]):
    """The spec is not validated here: one that the service refuses needs explaining most."""

    kind: ClassVar[str]
    role: ClassVar[str]
    """The one that decides for this kind."""
    pause_holds: ClassVar[str]
    takes_count: ClassVar[bool]
    header: ClassVar[tuple[str, ...]]

    stored: Stored
    status: StatusT
    pause: Pause | None
    now: float
    unreadable: bool = False

    @classmethod
    def of(cls, stored: Stored, now: float) -> Self:
        pause = read_pause(stored.metadata.annotations, now, takes_count=cls.takes_count)
        try:
            return cls(stored, cls.read_status(stored.status), pause, now)
        except ValidationError:
            return cls(stored, cls.read_status({}), pause, now, unreadable=True)

    @staticmethod
    @abstractmethod
    def read_status(fields: dict[str, Any]) -> StatusT: ...

    @abstractmethod
    def cells(self) -> tuple[object, ...]:
        """One for each title in the header."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What is scaled, for `data`."""

    @property
    def name(self) -> str:
        return self.stored.metadata.name

    @property
    def mode(self) -> str:
        return str(self.stored.spec.get("mode", Mode.ACTIVE))

    @property
    def age_seconds(self) -> float | None:
        """Never negative, though the leader's clock may be ahead of ours."""
        observed = self.status.observed_time
        return max(0.0, self.now - observed.timestamp()) if observed else None

    @property
    def predates_spec(self) -> bool:
        seen = self.status.observed_generation
        return seen is not None and seen < self.stored.metadata.generation

    @property
    def standing(self) -> tuple[str | None, ...]:
        """The cells STATE, PAUSED and DECIDED."""
        return (
            self.status.state or ("Unreadable" if self.unreadable else "NoDecision"),
            None if self.pause is None else pause_in_brief(self.pause, self.now),
            None if self.age_seconds is None else span(self.age_seconds),
        )

    def data(self) -> dict[str, Any]:
        pause = self.pause and {
            "scaleDownOnly": self.pause.scale_down_only,
            "replicas": self.pause.replicas,
            "until": None if self.pause.until is None else format_time(self.pause.until),
            "problem": self.pause.problem or None,
        }
        return {
            "kind": self.kind,
            **self.identity(),
            "pause": pause,
            "released": bool(self.pause and self.pause.released),
            "ageSeconds": None if self.age_seconds is None else int(self.age_seconds),
            "predatesSpec": self.predates_spec,
            "status": self.stored.status,
        }


class AutoscalerReport(Report[AutoscalerStatus]):
    kind, role, pause_holds, takes_count = AUTOSCALERS.kind, "replicas", "the count", True
    header = (
        *("NAME", "WORKLOAD", "MIN", "MAX", "REPLICAS", "DESIRED"),
        *("STATE", "PAUSED", "DECIDED", "WINNER", "TARGETS"),
    )

    @staticmethod
    def read_status(fields: dict[str, Any]) -> AutoscalerStatus:
        return AutoscalerStatus.model_validate(fields)

    @property
    def workload(self) -> str:
        reference = self.stored.spec.get("scaleTargetRef", {})
        return f"{reference.get('kind', '?')}/{reference.get('name', '?')}"

    @property
    def bounds(self) -> tuple[int, int | None]:
        return self.stored.spec.get("minReplicas", 1), self.stored.spec.get("maxReplicas")

    def cells(self) -> tuple[object, ...]:
        status = self.status
        counts = status.current_replicas, status.desired_replicas
        return self.name, self.workload, *self.bounds, *counts, *self.standing, status.winner, status.summary

    def identity(self) -> dict[str, Any]:
        return {
            "namespace": self.stored.metadata.namespace,
            "name": self.name,
            "workload": self.workload,
            "mode": self.mode,
            "minReplicas": self.bounds[0],
            "maxReplicas": self.bounds[1],
        }


class GroupReport(Report[NodeGroupStatus]):
    kind, role, pause_holds, takes_count = NODE_GROUPS.kind, "nodes", "the size", False
    header = (
        *("NODEGROUP", "MODE", "MIN", "MAX", "READY", "UPCOMING", "DESIRED", "PRICE"),
        *("STATE", "PAUSED", "DECIDED", "WHY"),
    )

    @staticmethod
    def read_status(fields: dict[str, Any]) -> NodeGroupStatus:
        return NodeGroupStatus.model_validate(fields)

    @property
    def provider(self) -> str:
        return str(self.stored.spec.get("provider", "?"))

    @property
    def price(self) -> float | None:
        return self.stored.spec.get("pricePerHour")

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """Those in force, or until they are known, the spec's."""
        spec, status = self.stored.spec, self.stored.status
        return status.get("minSize", spec.get("minSize")), status.get("maxSize", spec.get("maxSize"))

    def cells(self) -> tuple[object, ...]:
        status = self.status
        sizes = status.ready_nodes, status.upcoming_nodes, status.desired_size
        return self.name, self.mode, *self.bounds, *sizes, self.price, *self.standing, status.summary

    def identity(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "provider": self.provider,
            "mode": self.mode,
            "minSize": self.bounds[0],
            "maxSize": self.bounds[1],
            "pricePerHour": self.price,
        }


REPORTS: dict[str, type[Report[Any]]] = {each.kind: each for each in (AutoscalerReport, GroupReport)}
