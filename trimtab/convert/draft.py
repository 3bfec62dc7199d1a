"""An Autoscaler in the making, with what its owner should be told."""

from dataclasses import dataclass, field
from typing import Any

from trimtab_core.documents import Problem

Fields = dict[str, Any]


@dataclass(slots=True)
class Draft:
    origin: str
    """What it was made from, such as `ScaledObject web`."""
    metadata: Fields
    spec: Fields = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Each difference in behaviour."""
    lost: list[Problem] = field(default_factory=list)
    """What could not be carried over. Without it, the workload may get too few replicas."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def annotate(self, key: str, value: str) -> None:
        self.metadata.setdefault("annotations", {})[key] = value
