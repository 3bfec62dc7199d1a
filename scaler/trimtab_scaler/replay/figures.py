"""Numbers and times as a replay's reports write them."""

import numpy as np

from trimtab_core.times import format_duration, to_datetime


def number(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def percent(share: float) -> str:
    """Finer than status's, since runs are ranked by it: 0.104% is not 0.1%, and only nothing is 0%."""
    return "<0.0001%" if 0 < share < 1e-6 else f"{number(float(f'{share * 100:.3g}'))}%"


def target(per_pod: float, request: float | None) -> str:
    """In the manifest's own terms."""
    return f"{per_pod / request:.0%}" if request else number(per_pod)


def change(value: float, baseline: float) -> str:
    """How far a value is from a positive baseline, without the sign."""
    distance = abs(value / baseline - 1)
    return f"{distance:.0%}" if distance >= 0.095 else f"{distance:.1%}"


def duration(seconds: float) -> str:
    if seconds >= 2 * 86_400:
        return f"{number(round(seconds / 86_400, 1))} days"
    return format_duration(round(seconds / 60) * 60 if seconds >= 3600 else seconds)


def moment(unix_time: float, *, year: bool = False) -> str:
    time = to_datetime(unix_time)
    return f"{time.day} {time:%b %Y, %H:%M}" if year else f"{time:%a} {time.day} {time:%b, %H:%M}"
