"""A person's pause. It lives in annotations, so that it outranks the spec and survives a GitOps sync."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from trimtab_core.times import format_time

PAUSED = "trimtab.dev/paused"
"""`true` holds the count. `scale-down` only stops it from falling."""
PAUSED_REPLICAS = "trimtab.dev/paused-replicas"
"""The count to hold, or with `scale-down`, a floor. Alone, it pauses too."""
PAUSED_UNTIL = "trimtab.dev/paused-until"
"""An RFC 3339 time at which the pause ends by itself."""
SCALE_DOWN = "scale-down"
RELEASED = "trimtab.dev/released"
"""A full pause that outranks the others, and leaves the object to another controller."""
WITH_THE_REST = "all"
"""Its value on a NodeGroup that was released with all the others. Those discovered later take it too."""


@dataclass(frozen=True, slots=True)
class Pause:
    scale_down_only: bool = False
    replicas: int | None = None
    until: float | None = None
    problem: str = ""
    """What could not be read. Someone meant to pause, so the pause stands."""
    released: bool = False

    @property
    def reason(self) -> str:
        """For a condition or a state."""
        return "Released" if self.released else "Paused"

    def in_words(self, subject: str = "the count", when: Callable[[float], str] = format_time) -> str:
        if self.released:
            return f"trimtab leaves {subject} to others, until `trimtab resume`"
        if self.scale_down_only:
            effect = "may rise but not fall" + (f", with a floor of {self.replicas}" if self.replicas else "")
        else:
            effect = "is held " + ("where it is" if self.replicas is None else f"at {self.replicas}")
        end = "`trimtab resume`" if self.until is None else when(self.until)
        return f"{subject} {effect}, until {end}" + (self.problem and f". But {self.problem}")


def is_released(annotations: Mapping[str, str]) -> bool:
    return annotations.get(RELEASED, "false").strip().lower() != "false"


def read_pause(annotations: Mapping[str, str], now: float, *, takes_count: bool = True) -> Pause | None:
    """A NodeGroup takes no count."""
    if is_released(annotations):
        return Pause(released=True)
    if PAUSED not in annotations and PAUSED_REPLICAS not in annotations:
        return None
    kind = annotations.get(PAUSED, "true").strip().lower()
    if kind == "false":
        return None
    problems = [] if kind in ("true", SCALE_DOWN) else [f"{PAUSED} should be true, false or {SCALE_DOWN}"]
    replicas = until = None
    if (count := annotations.get(PAUSED_REPLICAS)) is not None:
        if not takes_count:
            problems.append(f"{PAUSED_REPLICAS} sets a count only on an Autoscaler")
        elif count.strip().isascii() and count.strip().isdecimal() and len(count) < 10:
            replicas = int(count)
        else:
            problems.append(f"{PAUSED_REPLICAS} should be a whole number")
    if (end := annotations.get(PAUSED_UNTIL)) is not None:
        until = _moment(end)
        if until is None:
            problems.append(f"{PAUSED_UNTIL} should be a time such as 2030-01-31T08:00:00Z")
        elif now >= until:
            return None
    return Pause(kind == SCALE_DOWN, replicas, until, "; ".join(problems))


def _moment(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo and moment.year < datetime.max.year else None
