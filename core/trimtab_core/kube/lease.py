"""Leader election on a Lease.

A leader trusts itself until two thirds of the lease have passed since it *sent* its last good renewal. A
standby takes over after it has seen the Lease unchanged for the whole duration. Both use their own monotonic
clocks, so wall clocks need not agree.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import structlog

from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient, KubeError, Request, Unanswered
from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import LEASES
from trimtab_core.tasks import background
from trimtab_core.times import format_micro_time

log = structlog.get_logger()

_LONGEST_POLL_SECONDS = 0.5
_HANG_UP_SECONDS = 120
_RELEASE_TRIES = 3
_UNKNOWN = "(unknown)"


class _Spec(Slim, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str | None = None
    lease_transitions: int = 0


class _Record(Slim, frozen=True):
    metadata: Metadata = Metadata()
    spec: _Spec = _Spec()


class Lease:
    def __init__(
        self, kube: KubeClient, namespace: str, name: str, *, identity: str, seconds: int, clock: Clock
    ) -> None:
        self._kube = kube.lane(1)
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._seconds = seconds
        self._clock = clock
        self._record = _Record()
        self._changed_at = 0.0
        self._deadline = -math.inf
        self._last_error = ""
        self._poll_seconds = min(seconds / 15, _LONGEST_POLL_SECONDS)
        self._unanswered_at: float | None = None
        self._hung_up_at = -math.inf

    def is_held(self) -> bool:
        return self._clock.monotonic() < self._deadline

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `lead` whenever we hold the Lease. When cancelled, stop it and then hand the Lease on."""
        try:
            while True:
                while not await self._claim():
                    await self._clock.sleep(self._poll_seconds)
                log.info("leading", lease=self._name, identity=self._identity)
                async with background(lead()):
                    await self._keep()
                    self._deadline = -math.inf
                log.warning("no longer leading", lease=self._name)
        finally:
            await self._release()

    async def _keep(self) -> None:
        while True:
            await self._clock.sleep(self._poll_seconds if self._last_error else self._seconds / 7.5)
            # Past the deadline someone else may have led, so start again from saved state.
            if not self.is_held():
                return
            if not await self._claim(renewing=True) and self._record.spec.holder_identity != self._identity:
                return

    async def _claim(self, *, renewing: bool = False) -> bool:
        started = self._clock.monotonic()
        try:
            if not self.is_held() or self._last_error:
                await self._read()
            spec = self._record.spec
            is_free = not spec.holder_identity or started - self._changed_at >= spec.lease_duration_seconds
            if spec.holder_identity != self._identity and (renewing or not is_free):
                return False
            await self._write(self._identity)
        except KubeError as error:
            if error.code != 409 and str(error) != self._last_error:
                log.warning("cannot take or renew the Lease", lease=self._name, error=str(error))
            self._last_error = str(error)
            return False
        self._last_error = ""
        self._deadline = started + self._seconds * 2 / 3
        return True

    async def _release(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    for _ in range(_RELEASE_TRIES):
                        with suppress(KubeError):
                            return await self._hand_on()
        finally:
            self._deadline = -math.inf

    async def _hand_on(self) -> None:
        """A claim that was cut off may land before the read, or between it and the write."""
        await self._read()
        self._deadline = -math.inf
        if self._record.spec.holder_identity == self._identity:
            await self._write("")

    async def _read(self) -> None:
        try:
            await self._send("GET", LEASES.path(self._namespace, self._name))
        except KubeError as error:
            if error.code != 404:
                raise
            spec = self._record.spec
            if self._record.metadata.resource_version or not spec.holder_identity:
                # It may just have been deleted, and its holder leads until their deadline. Wait that out.
                log.info("found no Lease, so waiting out any holder", lease=self._name, seconds=self._seconds)
                self._changed_at = self._clock.monotonic()
                holder = self._identity if self.is_held() else _UNKNOWN
                spec = _Spec(holder_identity=holder, lease_duration_seconds=self._seconds)
            self._record = _Record(spec=spec)

    async def _write(self, holder: str) -> None:
        spec, version = self._record.spec, self._record.metadata.resource_version
        now = format_micro_time(self._clock.now())
        handover = bool(version and holder) and spec.holder_identity != holder
        body = {
            "metadata": {"name": self._name, "resourceVersion": version},
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": self._seconds,
                "acquireTime": now if handover else spec.acquire_time or now,
                "renewTime": now,
                "leaseTransitions": spec.lease_transitions + handover,
            },
        }
        if version:
            await self._send("PUT", LEASES.path(self._namespace, self._name), body)
        else:
            await self._send("POST", LEASES.path(self._namespace), body)

    async def _send(self, method: str, path: str, body: object = None) -> None:
        request = Request(method, path, body, timeout_seconds=self._seconds / 3)
        try:
            record = (await self._kube.send(request)).decode(_Record)
        except Unanswered:
            self._unanswered_at = self._clock.monotonic()
            raise
        # This is the process's heartbeat. If it hung and now works, other connections may be hanging still.
        # Only now and then, since a server that is merely overloaded would drown in the new ones.
        now = self._clock.monotonic()
        if self._unanswered_at is not None and now - self._hung_up_at >= _HANG_UP_SECONDS:
            self._kube.hang_up(self._unanswered_at)
            self._hung_up_at = now
        self._unanswered_at = None
        if record.metadata.resource_version != self._record.metadata.resource_version:
            self._changed_at = self._clock.monotonic()
        self._record = record
