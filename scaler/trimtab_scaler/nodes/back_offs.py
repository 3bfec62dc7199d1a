"""How long a group is left alone after a failure."""

from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.node_group import BackOffStatus

FORGET_SECONDS = 3 * 3600
"""For a failure to grow."""
_LONGEST_BACK_OFF = 6
"""Times the first."""


def is_backed_off(back_off: BackOffStatus | None, now: float) -> bool:
    return back_off is not None and now < back_off.until.timestamp()


def remembered(back_off: BackOffStatus | None, seconds: float, now: float) -> BackOffStatus | None:
    """None once it has been over for `seconds`, so that the next starts short again."""
    return back_off if back_off and now - back_off.until.timestamp() < seconds else None


def backed_off(previous: BackOffStatus | None, reason: str, policy: Policy, now: float) -> BackOffStatus:
    return doubled(previous, reason, policy.back_off_seconds, _LONGEST_BACK_OFF, now)


def doubled(
    previous: BackOffStatus | None, reason: str, first: float, most: int, now: float
) -> BackOffStatus:
    """Up to `most` times the `first`. A further failure during a back-off does not lengthen it."""
    if previous and is_backed_off(previous, now):
        return previous
    failures = previous.failures + 1 if previous else 1
    seconds = first * min(2 ** min(failures - 1, 8), most)
    return BackOffStatus(
        reason=fit_message(reason),
        failed_at=to_datetime(now),
        until=to_datetime(now + seconds),
        failures=failures,
    )
