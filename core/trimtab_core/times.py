"""Durations and timestamps as Go programs write them."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

_UNIT_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "\u03bcs": 1e-6,  # Greek mu, which Go takes beside the micro sign
    "ms": 1e-3,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86400,
    "w": 604800,
    "y": 31536000,
}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNIT_SECONDS)})")
_MAX_LENGTH = 40
_MAX_SECONDS = 2**63 / 1e9
"""Go's limit, which also keeps a deadline within what clocks and dates can hold."""


def parse_duration(text: str) -> float:
    """Seconds in a Go or Prometheus duration, such as `1m30s` or `14d`."""
    if text == "0":
        return 0.0
    parts = _PART.findall(text) if len(text) <= _MAX_LENGTH else []
    if not parts or "".join(number + unit for number, unit in parts) != text:
        raise ValueError(
            f"{text[:_MAX_LENGTH]!r} is not a duration. Give a number and a unit, such as 2s or 1m30s"
        )
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
    if seconds >= _MAX_SECONDS:
        raise ValueError(f"{text!r} is over the limit of 292 years")
    return seconds


def format_duration(seconds: float) -> str:
    """A duration that both people and PromQL read: 90 gives `1m30s`."""
    left = round(seconds * 1000)
    text = ""
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, left = divmod(left, size)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def parse_time_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # here, so that `--help` does not wait for it

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("no such time zone. Use an IANA name, such as Europe/Paris") from None


def to_datetime(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)


@lru_cache(maxsize=64)  # the samples of one answer share their time
def format_time(unix_time: float) -> str:
    """RFC 3339 in whole seconds, as Kubernetes writes a `Time`."""
    return to_datetime(unix_time).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_micro_time(unix_time: float) -> str:
    return to_datetime(unix_time).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def format_go_duration(seconds: float) -> str:
    """As Kubernetes writes a `Duration`: 300 gives `5m0s`."""
    minutes, microseconds = divmod(round(seconds * 1e6), 60_000_000)
    hours, minutes = divmod(minutes, 60)
    rest = f"{microseconds / 1e6:f}".rstrip("0").removesuffix(".")
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + f"{rest}s"
