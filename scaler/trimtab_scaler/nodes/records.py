"""NodeGroups as the API server holds them: reading their specs, and saving their status."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.writer import Writer
from trimtab_scaler.nodes.clouds import Address
from trimtab_scaler.nodes.state import READY
from trimtab_scaler.resources.autoscaler import REFRESH
from trimtab_scaler.resources.conditions import Finding, fit_message, stamp
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupSpec, NodeGroupStatus
from trimtab_scaler.resources.stored import Stored, wishes_changed
from trimtab_scaler.resources.storing import write_status

_ATTEMPTS = 5
_REFRESH_SECONDS = 30
# What only reports, and so may wait for the next refresh. A busy cluster changes it on every pass.
_REPORTS: dict[str, Any] = {
    "observed_time": True,
    "waiting": True,
    "expected": True,
    "nodes": {"__all__": {"utilization", "message", "due_at"}},
}


@dataclass(frozen=True, slots=True)
class Record:
    stored: Stored
    spec: NodeGroupSpec
    status: NodeGroupStatus

    @property
    def name(self) -> str:
        return self.stored.metadata.name

    @property
    def address(self) -> Address:
        return Address(self.spec.provider, self.spec.id or self.name)


class Records:
    def __init__(self, kube: KubeClient, writer: Writer, clock: Clock) -> None:
        self.cache = WatchCache(kube, NODE_GROUPS, Stored, clock=clock)
        self._kube, self._writer, self._clock = kube, writer, clock
        self._read: dict[str, Record] = {}

    async def read(self) -> list[Record]:
        """Oldest first. One that cannot be read is told so, and left out."""
        known, self._read = self._read, {}
        for stored in sorted(self.cache.values(), key=lambda stored: stored.metadata.seniority):
            record = known.get(stored.metadata.name)
            try:
                if record is None or record.stored is not stored:
                    record = Record(
                        stored, stored.read_spec(NodeGroupSpec), stored.read_status(NodeGroupStatus)
                    )
                    await asyncio.sleep(0)  # a busy group's status takes a millisecond to read
                self._read[record.name] = record
            except TrimtabError as error:
                await self.set_aside(stored, "InvalidSpec", str(error))
        return list(self._read.values())

    async def set_aside(self, stored: Stored, reason: str, message: str) -> None:
        """Its drains end, and with them their taints and surges."""
        previous, generation = stored.read_status(NodeGroupStatus), stored.metadata.generation
        changes = {
            "observed_generation": generation,
            "state": reason,
            "summary": fit_message(message),
            "refreshed": stored.metadata.annotations.get(REFRESH),
            "removals": (),
            "nodes": (),
            "waiting": (),
            "expected": (),
            "conditions": stamp(
                [Finding(READY, False, reason, message)], previous.conditions, generation, self._clock.now()
            ),
        }
        if (status := previous.model_copy(update=changes)) != previous:
            with suppress(KubeError):
                await write_status(self._writer, self.cache, stored, status)

    async def save(self, record: Record, status: NodeGroupStatus, *, always: bool) -> Record:
        """Fails if the NodeGroup has changed since it was read, and then nothing may be done."""
        status = status.model_copy(update={"refreshed": record.stored.metadata.annotations.get(REFRESH)})
        if not always and not self._is_worth_saving(status, record.status):
            return record
        return replace(
            record, stored=await write_status(self._writer, self.cache, record.stored, status), status=status
        )

    async def amend(self, record: Record, change: Callable[[NodeGroupStatus], NodeGroupStatus]) -> None:
        """Records what has happened, whatever else has changed meanwhile."""
        for attempt in range(1, _ATTEMPTS + 1):
            stored = await self._kube.get(NODE_GROUPS.path(name=record.name), Stored)
            if stored.metadata.uid != record.stored.metadata.uid:
                return
            try:
                await write_status(
                    self._writer, self.cache, stored, change(stored.read_status(NodeGroupStatus))
                )
                return
            except KubeError as error:
                if error.code != 409 or attempt == _ATTEMPTS:
                    raise

    def require_unchanged(self, record: Record) -> None:
        """A pause takes effect between one eviction and the next."""
        self.cache.require_current()
        now = self.cache.get("", record.name)
        if now is None or wishes_changed(_unrefreshed(record.stored), _unrefreshed(now)):
            raise TrimtabError("the NodeGroup has changed since the plan was made")

    def _is_worth_saving(self, new: NodeGroupStatus, old: NodeGroupStatus) -> bool:
        if new.model_copy(update={"observed_time": old.observed_time}) == old:
            return False
        age = self._clock.now() - (old.observed_time.timestamp() if old.observed_time else 0)
        return age >= _REFRESH_SECONDS or new.model_dump(exclude=_REPORTS) != old.model_dump(exclude=_REPORTS)


def _unrefreshed(stored: Stored) -> Stored:
    """Asking for a fresh status, as `trimtab explain` does, must not interrupt a drain."""
    return Stored(structs.replace(stored.metadata, annotations=stored.metadata.annotations | {REFRESH: ""}))
