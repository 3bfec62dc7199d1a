"""Kubernetes events. They are best effort: a controller never waits for one, nor fails with it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.client import Request
from trimtab_core.kube.objects import Metadata, MetadataOnly
from trimtab_core.kube.resources import EVENTS, Resource
from trimtab_core.kube.writer import Writer
from trimtab_core.times import format_time

log = structlog.get_logger()

_QUIET_SECONDS = 300.0
_FOLD_SECONDS = 1800.0  # under the hour for which the API server keeps an event
_CAPACITY = 8192


@dataclass(frozen=True, slots=True)
class _Event:
    resource: Resource
    namespace: str
    name: str
    uid: str
    type: str
    reason: str
    message: str


class EventRecorder:
    """A repeated event raises the count of the first."""

    def __init__(self, writer: Writer, clock: Clock) -> None:
        self._writer = writer
        self._clock = clock
        self._queue: asyncio.Queue[_Event] = asyncio.Queue(_CAPACITY)
        self._warned: ExpiringCache[_Event, bool] = ExpiringCache(clock, capacity=_CAPACITY)
        self._sent: ExpiringCache[_Event, tuple[Metadata | None, int]] = ExpiringCache(
            clock, capacity=_CAPACITY
        )

    def normal(self, resource: Resource, subject: Metadata, reason: str, message: str) -> None:
        self._record(
            _Event(resource, subject.namespace, subject.name, subject.uid, "Normal", reason, message)
        )

    def warning(self, resource: Resource, subject: Metadata, reason: str, message: str) -> None:
        """May be called on every pass: the same warning is sent once in five minutes."""
        event = _Event(resource, subject.namespace, subject.name, subject.uid, "Warning", reason, message)
        if not self._warned.get(event):
            self._warned.put(event, True, _QUIET_SECONDS)
            self._record(event)

    def _record(self, event: _Event) -> None:
        write = log.warning if event.type == "Warning" else log.info
        subject = "/".join(filter(None, (event.resource.singular, event.namespace, event.name)))
        write(event.reason, object=subject, message=event.message)
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._send(event)
            except TrimtabError as error:
                log.warning("dropped an event", reason=event.reason, error=str(error))

    async def _send(self, event: _Event) -> None:
        namespace, now = event.namespace or "default", format_time(self._clock.now())
        first, count = self._sent.get(event) or (None, 0)
        body: dict[str, object] = {"count": count + 1, "lastTimestamp": now}
        if first:
            self._sent.put(event, (None, 0), 0)  # if it has been deleted, the next one starts afresh
            body["metadata"] = {"resourceVersion": first.resource_version}
            request = Request("PATCH", EVENTS.path(namespace, first.name), body)
        else:
            body |= {
                "metadata": {"generateName": f"{event.name[:200]}-"},
                "involvedObject": {
                    "apiVersion": event.resource.api_version,
                    "kind": event.resource.kind,
                    "namespace": event.namespace,
                    "name": event.name,
                    "uid": event.uid,
                },
                "type": event.type,
                "reason": event.reason,
                "message": shorten(event.message, 1024),
                "source": {"component": "trimtab"},
                "firstTimestamp": now,
            }
            request = Request("POST", EVENTS.path(namespace), body)
        stored = (await self._writer.report(request)).decode(MetadataOnly)
        self._sent.put(event, (stored.metadata, count + 1), _FOLD_SECONDS)
