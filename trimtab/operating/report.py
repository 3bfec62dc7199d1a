"""One Autoscaler as the commands show it."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from trimtab_core.mode import Mode
from trimtab_core.times import format_time
from trimtab_scaler.resources.autoscaler import AutoscalerStatus
from trimtab_scaler.resources.pause import Pause, read_pause
from trimtab_scaler.resources.stored import Stored


@dataclass(frozen=True, slots=True)
class Report:
    """The spec is not validated here: one that the service refuses needs explaining most."""

    stored: Stored
    status: AutoscalerStatus
    pause: Pause | None
    now: float
    unreadable: bool = False

    @classmethod
    def of(cls, stored: Stored, now: float) -> "Report":
        pause = read_pause(stored.metadata.annotations, now)
        try:
            return cls(stored, AutoscalerStatus.model_validate(stored.status), pause, now)
        except ValidationError:
            return cls(stored, AutoscalerStatus(), pause, now, unreadable=True)

    @property
    def workload(self) -> str:
        reference = self.stored.spec.get("scaleTargetRef", {})
        return f"{reference.get('kind', '?')}/{reference.get('name', '?')}"

    @property
    def mode(self) -> str:
        return str(self.stored.spec.get("mode", Mode.ACTIVE))

    @property
    def bounds(self) -> tuple[int, int | None]:
        return self.stored.spec.get("minReplicas", 1), self.stored.spec.get("maxReplicas")

    @property
    def age_seconds(self) -> float | None:
        """Never negative, though the leader's clock may be ahead of ours."""
        observed = self.status.observed_time
        return max(0.0, self.now - observed.timestamp()) if observed else None

    @property
    def predates_spec(self) -> bool:
        seen = self.status.observed_generation
        return seen is not None and seen < self.stored.metadata.generation

    def data(self) -> dict[str, Any]:
        pause = self.pause and {
            "scaleDownOnly": self.pause.scale_down_only,
            "replicas": self.pause.replicas,
            "until": None if self.pause.until is None else format_time(self.pause.until),
            "problem": self.pause.problem or None,
        }
        return {
            "kind": "Autoscaler",
            "namespace": self.stored.metadata.namespace,
            "name": self.stored.metadata.name,
            "workload": self.workload,
            "mode": self.mode,
            "minReplicas": self.bounds[0],
            "maxReplicas": self.bounds[1],
            "pause": pause,
            "ageSeconds": None if self.age_seconds is None else int(self.age_seconds),
            "predatesSpec": self.predates_spec,
            "status": self.stored.status,
        }
