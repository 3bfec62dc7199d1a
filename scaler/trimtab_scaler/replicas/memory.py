"""What decisions remember from one pass to the next."""

import math
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from trimtab_scaler.resources.autoscaler import MAX_RECENT_CHANGES

RESET_MEMORY_SECONDS = 3600
_MAX_RESETS = 10
_LONGEST_WRITE_SECONDS = 60


class Change(NamedTuple):
    time: float
    """The latest at which it can have taken effect."""
    before: int
    after: int
    slack: float = 0.0
    """How much earlier it may have."""

    def known_by(self, time: float) -> "Change":
        later = max(0.0, time - self.time)
        return self._replace(time=self.time + later, slack=self.slack + later)


class AlertHold(NamedTuple):
    base: int
    """What ran when the alert began."""
    since: float
    """Of its latest step."""
    steps: int = 1
    ended: float | None = None


class Effort(NamedTuple):
    """A scale-up that ought to bring a metric down."""

    metric: str
    ratio: float
    replicas: int
    ready_since: float | None = None
    has_failed: bool = False


class Loan(NamedTuple):
    """It lasts from the start of a surge until its spare replicas have gone."""

    without: int
    """The count that the workload would have had."""
    total: int


class Saved(msgspec.Struct, frozen=True):
    """The part that goes into status whenever it changes, and before the count is written."""

    changes: tuple[Change, ...] = ()
    """Our own writes, oldest first."""
    is_writing: bool = False
    own: int | None = None
    asleep: bool = False
    idle_since: float | None = None
    failing_since: float | None = None
    cap: int | None = None
    alerts: Mapping[str, AlertHold] = {}
    loan: Loan | None = None


_saved_fields: Callable[[Saved], tuple[object, ...]] = attrgetter(*Saved.__struct_fields__)


class Memory(Saved, frozen=True):
    proposed_at: Mapping[int, float] | None = None
    """When each count was last proposed, which is all that a window's largest and smallest depend on.
    None until the first pass, so a restart begins each window at the present count."""
    blind_since: float | None = None
    """Since when passes have had no usable metrics."""
    hold_until: float = 0.0
    fallback_until: float = 0.0
    resets: tuple[float, ...] = ()
    """When someone else set the count."""
    effort: Effort | None = None
    unseen: Change | None = None
    """A write that seemed to fail. It may have taken effect all the same, or may yet."""

    @property
    def saved(self) -> tuple[object, ...]:
        return _saved_fields(self)

    def proposals_within(self, seconds: float, now: float) -> list[int]:
        return [count for count, time in (self.proposed_at or {}).items() if now - time < seconds]

    def changes_within(self, seconds: float, now: float) -> list[Change]:
        return [change for change in self.changes if now - change.time < seconds]

    def net_change(self, seconds: float, now: float, *, rising: bool) -> int:
        """The furthest that the count can have moved that way. A change the other way makes room under a rate
        limit, so it counts only while it is surely this recent."""
        return sum(
            [
                after - before
                for time, before, after, slack in self.changes
                if now - time + (0 if (after > before) == rising else slack) < seconds
            ]
        )

    def just_added(self, seconds: float, now: float) -> int:
        return max(0, self.net_change(seconds, now, rising=True))

    def started(self, current: int, now: float) -> "Memory":
        """With any write whose fate was unknown settled by the present count."""
        if self.proposed_at is None:
            started = replace(self, proposed_at={current: now}, is_writing=False)
            if not (self.is_writing and self.changes):
                return started
            *earlier, last = self.changes
            if last.before != current:
                return started.written_at(min(now, last.time + _LONGEST_WRITE_SECONDS))
            return replace(started, changes=tuple(earlier), own=None, asleep=current == 0, unseen=last)
        if (unseen := self.unseen) is None:
            return self
        if current == unseen.after:
            made = self.with_change(unseen.known_by(now), math.inf)
            return replace(made, own=current, asleep=current == 0)
        may_land = current == unseen.before and now - unseen.time < _LONGEST_WRITE_SECONDS
        return self if may_land else replace(self, unseen=None)

    def written_at(self, time: float) -> "Memory":
        """A rate limit runs from when the last change took effect, which may be well after its decision."""
        *earlier, last = self.changes
        return replace(self, changes=(*earlier, last.known_by(time)))

    def shifted(self, seconds: float) -> "Memory":
        """For a clock that has been moved by this much, so that everything stays as long ago as it was."""

        def moved(time: float | None) -> float | None:
            return None if time is None else time + seconds

        return replace(
            self,
            changes=tuple(change._replace(time=change.time + seconds) for change in self.changes),
            idle_since=moved(self.idle_since),
            failing_since=moved(self.failing_since),
            alerts={
                key: hold._replace(since=hold.since + seconds, ended=moved(hold.ended))
                for key, hold in self.alerts.items()
            },
            proposed_at=self.proposed_at and {n: time + seconds for n, time in self.proposed_at.items()},
            blind_since=moved(self.blind_since),
            hold_until=self.hold_until + seconds,
            fallback_until=self.fallback_until + seconds,
            resets=tuple(time + seconds for time in self.resets),
            effort=self.effort and self.effort._replace(ready_since=moved(self.effort.ready_since)),
            unseen=self.unseen and self.unseen._replace(time=self.unseen.time + seconds),
        )

    def unconfirmed(self) -> "Memory":
        """As it is saved before a write, and found after a crash: the last change may not have been made."""
        return replace(self, proposed_at=None, is_writing=True)

    def blinded(self, now: float) -> "Memory":
        return self if self.blind_since is not None else replace(self, blind_since=now)

    def sighted(self, now: float, window_seconds: float) -> "Memory":
        """An outage empties the scale-down window, and the first rates after it read low. So the window is
        given back the time that it lost. Nor does that time count as idle."""
        if self.blind_since is None:
            return self
        lost = now - self.blind_since
        return replace(
            self,
            blind_since=None,
            hold_until=max(self.hold_until, now + min(lost, window_seconds)),
            idle_since=None if self.idle_since is None else min(now, self.idle_since + lost),
        )

    def with_proposal(self, count: int, now: float, keep_seconds: float) -> "Memory":
        kept = {old: time for old, time in (self.proposed_at or {}).items() if now - time < keep_seconds}
        kept[count] = now
        return replace(self, proposed_at=kept)

    def with_change(self, change: Change, keep_seconds: float) -> "Memory":
        changes = (*self.changes_within(keep_seconds, change.time), change)
        if len(changes) > MAX_RECENT_CHANGES:
            # Fold the oldest into the next, so that it counts for a little longer instead of not at all.
            oldest, second, *rest = changes
            changes = (second._replace(before=second.before - (oldest.after - oldest.before)), *rest)
        return replace(self, changes=changes, unseen=None)

    def with_reset(self, now: float) -> "Memory":
        return replace(self, resets=(*self.resets, now)[-_MAX_RESETS:])

    def recent_resets(self, now: float) -> int:
        return sum([now - time < RESET_MEMORY_SECONDS for time in self.resets])
