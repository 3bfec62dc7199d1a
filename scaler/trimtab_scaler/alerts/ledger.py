"""What is known of each alert, and the merging of a message into it. Nothing here does I/O."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from trimtab_scaler.alerts.webhook import Notice

MAX_ENTRIES = 2000
MAX_ENTRY_BYTES = 8 * 1024
MAX_BYTES = 512 * 1024  # half of what a ConfigMap may hold
# Longer than a delivery is retried, yet finite: when a ruler comes back from an outage, its alerts, which
# Alertmanager has resolved meanwhile, fire again with their old startsAt.
TOMBSTONE_SECONDS = 1800.0


class Entry(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True):
    starts_at: float
    heard_at: float
    labels: Mapping[str, str] = {}
    resolved: bool = False
    """A tombstone: it keeps a late copy of the firing message from counting."""

    def is_live(self, now: float, expiry_seconds: float) -> bool:
        return now < self.heard_at + (TOMBSTONE_SECONDS if self.resolved else expiry_seconds)


Ledger = Mapping[str, Entry]
"""By fingerprint."""


@dataclass(frozen=True, slots=True)
class Merged:
    ledger: Ledger
    refused: int
    """The firing alerts that there was no room for."""


def merge(ledger: Ledger, notices: Iterable[Notice], now: float, expiry_seconds: float) -> Merged:
    live = {key: entry for key, entry in ledger.items() if entry.is_live(now, expiry_seconds)}
    already_firing = {key for key, entry in live.items() if not entry.resolved}
    for notice in notices:
        live[notice.fingerprint] = _updated(live.get(notice.fingerprint), notice, now)

    # A flood must not push out the alerts that hold replicas up. Old tombstones are missed least.
    ranked = sorted(live, key=lambda k: (live[k].resolved, k not in already_firing, -live[k].heard_at, k))
    kept: dict[str, Entry] = {}
    room = MAX_BYTES
    for key in ranked:
        size = len(key) + len(msgspec.json.encode(live[key]))
        if len(kept) < MAX_ENTRIES and size <= min(room, MAX_ENTRY_BYTES):
            kept[key] = live[key]
            room -= size
    return Merged(kept, sum(key not in kept and not entry.resolved for key, entry in live.items()))


def _updated(known: Entry | None, notice: Notice, now: float) -> Entry:
    starts_at = max(known.starts_at, notice.starts_at) if known else notice.starts_at
    if notice.ends_at is None:
        is_late = known and known.resolved and notice.starts_at <= known.starts_at
        return known if known and is_late else Entry(starts_at, now, notice.labels)
    # Alertmanager moves startsAt back when a second ruler reports the same alert, so only a start after the
    # resolve's end is surely another firing.
    if known and known.starts_at > notice.starts_at and known.starts_at >= notice.ends_at:
        return known
    return Entry(starts_at, now, resolved=True)


def to_data(ledger: Ledger) -> dict[str, str]:
    return {key: msgspec.json.encode(entry, order="sorted").decode() for key, entry in ledger.items()}


def from_data(data: Mapping[str, str]) -> Ledger:
    """An entry spoilt by hand is left out, and so goes with the next write."""
    ledger = {}
    for key, text in data.items():
        with suppress(msgspec.DecodeError, RecursionError):
            ledger[key] = msgspec.json.decode(text, type=Entry)
    return ledger
