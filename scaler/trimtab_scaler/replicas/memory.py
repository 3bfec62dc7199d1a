"""What decisions remember from one pass to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from trimtab_scaler.resources.autoscaler import MAX_RECENT_CHANGES


class Change(NamedTuple):
    time: float
    before: int
    after: int


@dataclass(frozen=True, slots=True)
class Memory:
    proposed_at: Mapping[int, float] | None = None
    """When each count was last proposed, which is all that a window's largest and smallest depend on.
    None until the first pass. It is not saved: a restart begins each window at the present count."""
    changes: tuple[Change, ...] = ()
    """Our own writes, oldest first. These are saved."""
    blind_since: float | None = None
    """Since when passes have had no usable metrics."""
    hold_until: float = 0.0

    def proposals_within(self, seconds: float, now: float) -> list[int]:
        return [count for count, time in (self.proposed_at or {}).items() if now - time < seconds]

    def changes_within(self, seconds: float, now: float) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if now - change.time < seconds)

    def net_change(self, seconds: float, now: float) -> int:
        return sum(change.after - change.before for change in self.changes_within(seconds, now))

    def just_added(self, seconds: float, now: float) -> int:
        return max(0, self.net_change(seconds, now))

    def started(self, current: int, now: float) -> "Memory":
        if self.proposed_at is not None:
            return self
        # A change is saved before it is made, so a crash in between leaves one that never happened.
        unmade = bool(self.changes) and self.changes[-1].before == current
        return Memory({current: now}, self.changes[:-1] if unmade else self.changes)

    def unconfirmed(self) -> "Memory":
        """As after a crash: the last change may not have been made, and the windows start again."""
        return Memory(changes=self.changes)

    def blinded(self, now: float) -> "Memory":
        return self if self.blind_since is not None else replace(self, blind_since=now)

    def sighted(self, now: float, window_seconds: float) -> "Memory":
        """An outage empties the scale-down window, and the first rates after it read low. So the window is
        given back the time that it lost."""
        if self.blind_since is None:
            return self
        hold_until = now + min(now - self.blind_since, window_seconds)
        return replace(self, blind_since=None, hold_until=max(self.hold_until, hold_until))

    def with_proposal(self, count: int, now: float, keep_seconds: float) -> "Memory":
        kept = {old: time for old, time in (self.proposed_at or {}).items() if now - time < keep_seconds}
        return replace(self, proposed_at=kept | {count: now})

    def with_change(self, change: Change, keep_seconds: float) -> "Memory":
        changes = (*self.changes_within(keep_seconds, change.time), change)
        if len(changes) > MAX_RECENT_CHANGES:
            # Fold the oldest into the next, so that it counts for a little longer instead of not at all.
            oldest, second, *rest = changes
            changes = (second._replace(before=second.before - (oldest.after - oldest.before)), *rest)
        return replace(self, changes=changes)
