"""How long each node has been seen closed to pods. A taint's own time is from before its write, which may
have been slow."""

from trimtab_core.clock import Clock
from trimtab_scaler.nodes.markers import Mark, mark_of
from trimtab_scaler.nodes.objects import Node


class Closures:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._seen_at: dict[str, float] = {}

    def note(self, old: Node | None, new: Node | None) -> None:
        seen_at = {old.metadata.uid: self._seen_at.pop(old.metadata.uid, None)} if old else {}
        if new and mark_of(new)[0] is Mark.REMOVING:
            self._seen_at[new.metadata.uid] = seen_at.get(new.metadata.uid) or self._clock.monotonic()

    def seconds(self, node: Node) -> float:
        now = self._clock.monotonic()
        return now - self._seen_at.get(node.metadata.uid, now)
