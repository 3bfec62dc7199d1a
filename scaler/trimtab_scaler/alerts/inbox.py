"""Receiving Alertmanager's webhook on any replica, and counting what fires."""

import asyncio
import hmac
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import structlog
from aiohttp import web

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_token
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.objects import Naming, Slim
from trimtab_core.kube.resources import CONFIG_MAPS
from trimtab_scaler.alerts.ledger import (
    MAX_BYTES,
    MAX_ENTRIES,
    MAX_ENTRY_BYTES,
    Entry,
    from_data,
    merge,
    to_data,
)
from trimtab_scaler.alerts.webhook import Notice, read_notices

log = structlog.get_logger()

CONFIG_MAP = "trimtab-alerts"
_DEADLINE_SECONDS = 20.0
_CONFLICT_BACKOFF = Backoff(0.01, 0.5)


class _ConfigMap(Slim, frozen=True):
    metadata: Naming
    data: dict[str, str] = {}


class AlertInbox:
    def __init__(
        self, kube: KubeClient, clock: Clock, *, namespace: str, token_file: Path, expiry_seconds: float
    ) -> None:
        read_token(token_file)  # a wrong path stops the start, not the first alert
        self._kube = kube.lane()
        self._clock = clock
        self._namespace = namespace
        self._token_file = token_file
        self._expiry_seconds = expiry_seconds
        self._writing = asyncio.Lock()  # so that conflicts come only from other replicas
        self._by_name: dict[str, list[Entry]] = {}
        self.cache = WatchCache(
            kube,
            CONFIG_MAPS,
            _ConfigMap,
            clock=clock,
            namespace=namespace,
            field_selector=f"metadata.name={CONFIG_MAP}",
        )
        self.cache.subscribe(self._index)

    def firing(self, labels: Mapping[str, str]) -> int:
        """How many unexpired firing alerts have all these labels, `alertname` among them."""
        self.cache.require_current()
        now = self._clock.now()
        return sum(
            entry.is_live(now, self._expiry_seconds)
            # As in Prometheus, an empty label and an absent one are the same.
            and all(entry.labels.get(name, "") == value for name, value in labels.items())
            for entry in self._by_name.get(labels["alertname"], ())
        )

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """Alertmanager tries again after a 5xx, and only then."""
        if request.method != "POST":
            return web.Response(status=405, text="send alerts with POST", headers={"Allow": "POST"})
        try:
            if not self._is_authentic(request):
                return web.Response(
                    status=401,
                    text="give the token of alerts.webhookTokenFile in http_config.authorization",
                    headers={"WWW-Authenticate": "Bearer"},
                )
            async with asyncio.timeout(_DEADLINE_SECONDS):
                return await self._receive(request)
        except (TrimtabError, TimeoutError) as error:
            log.error("cannot store alerts", error=str(error) or f"not done in {_DEADLINE_SECONDS:g} s")
            return web.Response(status=503, text="the alerts could not be stored; trimtab's log says why")

    def _is_authentic(self, request: web.BaseRequest) -> bool:
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not offered.isascii():
            return False
        return hmac.compare_digest(offered.strip(), read_token(self._token_file))

    async def _receive(self, request: web.BaseRequest) -> web.Response:
        try:
            notices = read_notices(await request.read())
        except TrimtabError as error:
            return _refusal(400, str(error))
        if refused := await self._store(notices):
            return _refusal(
                507,
                f"no room for {refused} of the alerts: the limits are {MAX_ENTRIES} alerts, "
                f"{MAX_ENTRY_BYTES >> 10} KiB each and {MAX_BYTES >> 10} KiB in all. "
                "Route to trimtab only the alerts that scale something",
            )
        return web.Response(text="ok")

    async def _store(self, notices: Sequence[Notice]) -> int:
        conflicts = 0
        async with self._writing:
            while True:
                try:
                    return await self._merge_once(notices)
                except KubeError as error:
                    if error.code != 409:
                        raise
                conflicts += 1
                await self._clock.sleep(_CONFLICT_BACKOFF.delay(conflicts))

    async def _merge_once(self, notices: Sequence[Notice]) -> int:
        # Read afresh, and whole: the cache may lag, and it drops what others put in the metadata.
        path = CONFIG_MAPS.path(self._namespace, CONFIG_MAP)
        try:
            method, stored = "PUT", await self._kube.get(path, dict[str, Any])
        except KubeError as error:
            if error.code != 404:
                raise
            method, path = "POST", CONFIG_MAPS.path(self._namespace)
            stored = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}}
        before = stored.get("data", {})
        merged = merge(from_data(before), notices, self._clock.now(), self._expiry_seconds)
        if (data := to_data(merged.ledger)) != before:
            reply = await self._kube.send(Request(method, path, {**stored, "data": data}))
            self.cache.wrote(reply.decode(_ConfigMap))
        return merged.refused

    def _index(self, _old: _ConfigMap | None, new: _ConfigMap | None) -> None:
        self._by_name = {}
        for entry in from_data(new.data if new else {}).values():
            if not entry.resolved:
                self._by_name.setdefault(entry.labels.get("alertname", ""), []).append(entry)


def _refusal(status: int, reason: str) -> web.Response:
    log.warning("refused alerts", reason=reason)
    return web.Response(status=status, text=reason)
