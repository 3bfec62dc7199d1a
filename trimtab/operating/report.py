"""One Autoscaler, Sizer or NodeGroup as the commands show it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import ValidationError

from trimtab.commands.parameters import Kind
from trimtab.operating.phrases import amount, pause_in_brief, span
from trimtab_core.mode import Mode
from trimtab_core.quantities import stored_milli
from trimtab_core.times import format_time
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerStatus
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupStatus
from trimtab_scaler.resources.pause import Pause, read_pause
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, SIZERS, ResourceName, SizerStatus, SizingMode
from trimtab_scaler.resources.stored import Stored

StatusT = TypeVar("StatusT", AutoscalerStatus, SizerStatus, NodeGroupStatus)


@dataclass(frozen=True)
class Report(ABC, Generic[StatusT]):
    """The spec is not validated here: one that the service refuses needs explaining most."""

    kind: ClassVar[str]
    role: ClassVar[str]
    """The one that decides for this kind."""
    pause_holds: ClassVar[str]
    takes_count: ClassVar[bool]
    header: ClassVar[tuple[str, ...]]
    listed_under: ClassVar[str]
    """Its key in the data of `status`."""
    plural: ClassVar[str]
    """In a sentence."""
    default_mode: ClassVar[str] = Mode.ACTIVE
    passive_mode: ClassVar[str] = Mode.OBSERVE
    """The one in which it decides, and changes nothing."""
    is_dated: ClassVar[bool] = True
    """Whether its status says when it was decided, and can be asked for afresh."""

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
        return str(self.stored.spec.get("mode", self.default_mode))

    @property
    def is_passive(self) -> bool:
        return self.mode == self.passive_mode

    @property
    def age_seconds(self) -> float | None:
        """Never negative, though the leader's clock may be ahead of ours."""
        observed: datetime | None = getattr(self.status, "observed_time", None)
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
    listed_under, plural = "items", "Autoscalers"
    header = (
        *("NAME", "WORKLOAD", "MIN", "MAX", "REPLICAS", "DESIRED"),
        *("STATE", "PAUSED", "DECIDED", "WINNER", "TARGETS"),
    )

    @staticmethod
    def read_status(fields: dict[str, Any]) -> AutoscalerStatus:
        return AutoscalerStatus.model_validate(fields)

    @property
    def workload(self) -> str:
        return _workload(self.stored, "scaleTargetRef")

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


class SizerReport(Report[SizerStatus]):
    kind, role, pause_holds, takes_count = SIZERS.kind, "sizing", "the size of each pod", False
    listed_under, plural = "sizers", "Sizers"
    default_mode = passive_mode = SizingMode.RECOMMEND
    header = ("SIZER", "WORKLOAD", "MODE", "CPU", "MEMORY", "SIZED", "STATE", "PAUSED", "WHY")
    is_dated = False

    @classmethod
    def of(cls, stored: Stored, now: float) -> Self:
        """A Sizer has only the one kind of pause."""
        report = super().of(stored, now)
        return replace(report, pause=report.pause and replace(report.pause, scale_down_only=False))

    @staticmethod
    def read_status(fields: dict[str, Any]) -> SizerStatus:
        return SizerStatus.model_validate(fields)

    @property
    def workload(self) -> str:
        return _workload(self.stored, "targetRef")

    def cells(self) -> tuple[object, ...]:
        status = self.status
        sized = f"{status.sized_pods}/{status.pods}" if status.containers else None
        requests = map(self._requests, RESOURCE_NAMES)
        return (
            self.name,
            self.workload,
            self.mode,
            *requests,
            sized,
            *self.standing[:2],
            status.summary or None,
        )

    def _requests(self, resource: ResourceName) -> str | None:
        """A whole pod's, now and at the target."""
        present = target = 0
        for container in self.status.containers:
            has = getattr(container.present, resource) or "0"
            present += stored_milli(has)
            target += stored_milli(getattr(container.target, resource) or has)
        if not present and not target:
            return None
        return "->".join(amount(resource, milli) for milli in dict.fromkeys((present, target)))

    def identity(self) -> dict[str, Any]:
        namespace = self.stored.metadata.namespace
        return {"namespace": namespace, "name": self.name, "workload": self.workload, "mode": self.mode}


class GroupReport(Report[NodeGroupStatus]):
    kind, role, pause_holds, takes_count = NODE_GROUPS.kind, "nodes", "the size", False
    listed_under, plural = "nodeGroups", "node groups"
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


def _workload(stored: Stored, field: str) -> str:
    reference = stored.spec.get(field, {})
    return f"{reference.get('kind', '?')}/{reference.get('name', '?')}"


REPORTS: dict[str, type[Report[Any]]] = {
    each.kind: each for each in (AutoscalerReport, SizerReport, GroupReport)
}
SIDE_KINDS = tuple(Kind(kind) for kind in REPORTS if kind != Kind.AUTOSCALER)
"""Those that a name alone, or `--all` alone, does not mean."""
