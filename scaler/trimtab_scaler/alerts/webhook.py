"""Alertmanager's webhook message."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from trimtab_core.errors import TrimtabError, shorten

_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_FINGERPRINT = re.compile(r"[0-9A-Za-z_-]{1,64}")


@dataclass(frozen=True, slots=True)
class Notice:
    """What one message says about one alert."""

    fingerprint: str
    labels: Mapping[str, str]
    starts_at: float
    ends_at: float | None = None
    """None while it fires."""


class _Alert(msgspec.Struct, rename="camel"):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    starts_at: _Time
    ends_at: _Time | None = None
    fingerprint: str = ""


class _Message(msgspec.Struct):
    # The group's own status is no use: a firing group can carry resolved alerts.
    alerts: list[_Alert]


def read_notices(body: bytes) -> list[Notice]:
    try:
        message = msgspec.json.decode(body, type=_Message)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TrimtabError(
            f"this is not an Alertmanager webhook message: {shorten(str(error), 200)}"
        ) from None
    return [
        Notice(
            _fingerprint(alert),
            alert.labels,
            alert.starts_at.timestamp(),
            (alert.ends_at or alert.starts_at).timestamp() if alert.status == "resolved" else None,
        )
        for alert in message.alerts
    ]


def _fingerprint(alert: _Alert) -> str:
    """It becomes a key of the ConfigMap. Where it cannot, the labels name the alert just as well."""
    if _FINGERPRINT.fullmatch(alert.fingerprint):
        return alert.fingerprint
    return hashlib.sha256(msgspec.json.encode(alert.labels, order="sorted")).hexdigest()[:16]
