"""The cluster's own word on whom to trust, followed as its authorities rotate."""

import structlog

from trimtab_adapter.auth.trust import Trust
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import CONFIG_MAPS

log = structlog.get_logger()

_NAMESPACE, _NAME = "kube-system", "extension-apiserver-authentication"


class _ConfigMap(Slim, frozen=True):
    metadata: Metadata
    data: dict[str, str] = {}


class TrustLookup:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self.trust = Trust()
        self.cache = WatchCache(
            kube,
            CONFIG_MAPS,
            _ConfigMap,
            clock=clock,
            namespace=_NAMESPACE,
            field_selector=f"metadata.name={_NAME}",
        )
        self.cache.subscribe(self._changed)

    def unready_reason(self) -> str | None:
        if self.cache.listed:
            return None
        return (
            f"cannot read the ConfigMap {_NAMESPACE}/{_NAME}: {self.cache.error}. "
            f"It takes the Role {_NAME}-reader in {_NAMESPACE}"
        )

    def _changed(self, _old: _ConfigMap | None, new: _ConfigMap | None) -> None:
        if new is None:
            return  # the API server writes it again within moments
        try:
            self.trust = Trust.parse(new.data)
        except TrimtabError as error:
            log.error("keeping the last client authorities", config_map=_NAME, error=str(error))
