"""The cluster's own word on whom to trust, followed as its authorities rotate."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from trimtab_adapter.auth.trust import Trust
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import ConfigMap
from trimtab_core.kube.resources import CONFIG_MAPS
from trimtab_core.reloading import Reloader, fingerprint

log = structlog.get_logger()

_NAMESPACE, _NAME = "kube-system", "extension-apiserver-authentication"


@dataclass(frozen=True, slots=True)
class TrustOptions:
    """`files` and `values` replace the ConfigMap's keys of the same names."""

    files: Mapping[str, Path] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    look_up: bool = True
    tolerate_failure: bool = False


class TrustLookup:
    def __init__(self, kube: KubeClient, clock: Clock, options: TrustOptions) -> None:
        self._options = options
        self._loaded = fingerprint(list(options.files.values()))
        self._from_cluster: Mapping[str, str] = {}
        self._from_files: Mapping[str, str] = {}
        self._read_files()
        self._cache = WatchCache(
            kube,
            CONFIG_MAPS,
            ConfigMap,
            clock=clock,
            namespace=_NAMESPACE,
            field_selector=f"metadata.name={_NAME}",
        )
        self._cache.subscribe(self._changed)

    async def run(self, reloader: Reloader) -> None:
        async with asyncio.TaskGroup() as tasks:
            if self._options.look_up:
                tasks.create_task(self._cache.run())
            if files := list(self._options.files.values()):
                tasks.create_task(
                    reloader.follow("client-authorities", files, self._loaded, self._read_files)
                )

    async def wait_tried(self) -> None:
        if self._options.look_up:
            await self._cache.wait_tried()

    def unready_reason(self) -> str | None:
        if self._cache.listed or not self._options.look_up or self._options.tolerate_failure:
            return None
        return (
            f"cannot read the ConfigMap {_NAMESPACE}/{_NAME}: {self._cache.error}. "
            f"It takes the Role {_NAME}-reader in {_NAMESPACE}"
        )

    def _read_files(self) -> None:
        files = self._options.files
        self._adopt(
            self._from_cluster,
            {key: read_file(path, key).decode(errors="replace") for key, path in files.items()},
        )

    def _changed(self, _old: ConfigMap | None, new: ConfigMap | None) -> None:
        if new is None:
            return  # the API server writes it again within moments
        try:
            self._adopt(new.data, self._from_files)
        except TrimtabError as error:
            log.error("keeping the last client authorities", config_map=_NAME, error=str(error))

    def _adopt(self, from_cluster: Mapping[str, str], from_files: Mapping[str, str]) -> None:
        self.trust = Trust.parse({**from_cluster, **self._options.values, **from_files})
        self._from_cluster, self._from_files = from_cluster, from_files
