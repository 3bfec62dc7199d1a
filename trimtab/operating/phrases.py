"""Times, amounts and pauses in words."""

from datetime import datetime

from trimtab_core.quantities import format_milli
from trimtab_core.times import format_time
from trimtab_scaler.resources.pause import Pause

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def span(seconds: float) -> str:
    """In the largest unit and the next: 3725 gives `1h2m`."""
    left, parts = round(seconds), list[str]()
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def ago(time: datetime, now: float) -> str:
    """Never in the future, though the leader's clock may be ahead of ours."""
    return f"{span(max(0.0, now - time.timestamp()))} ago"


def moment(unix_time: float, now: float) -> str:
    distance = f"in {span(unix_time - now)}" if unix_time > now else f"{span(now - unix_time)} ago"
    return f"{format_time(unix_time)} ({distance})"


def amount(resource: str, milli: int) -> str:
    """Of a request, where 0 is none."""
    return format_milli(milli, binary=resource == "memory") if milli else "none"


def pause_in_full(pause: Pause, now: float, subject: str) -> str:
    return pause.in_words(subject, lambda until: moment(until, now))


def pause_in_brief(pause: Pause, now: float) -> str:
    """Without spaces, for a column."""
    if pause.released:
        return "released"
    parts = ["scale-down"] if pause.scale_down_only else []
    if pause.replicas is not None:
        parts.append(f"{'min' if pause.scale_down_only else 'at'}={pause.replicas}")
    if pause.until is not None:
        parts.append(f"for={span(pause.until - now)}")
    return ",".join(parts) or "yes"
