"""The adapter role: the metrics APIs on a TLS port. It keeps no state and needs no Lease."""

import asyncio
from dataclasses import dataclass, field

import structlog

from trimtab_adapter.api.custom import CustomMetrics
from trimtab_adapter.api.external import ExternalMetrics
from trimtab_adapter.api.objects import ObjectNames
from trimtab_adapter.api.server import ApiServer
from trimtab_adapter.auth.gate import Gate
from trimtab_adapter.auth.lookup import TrustLookup
from trimtab_adapter.auth.reviews import ReviewLifetimes, Reviews
from trimtab_adapter.auth.tls import ServingTls, TlsOptions
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL
from trimtab_core.runtime import Runtime
from trimtab_core.serving import background, listen

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class AdapterOptions:
    bind_address: str
    port: int
    tls: TlsOptions = field(default_factory=TlsOptions)
    reviews: ReviewLifetimes = field(default_factory=ReviewLifetimes)


class AdapterRole:
    def __init__(
        self, runtime: Runtime, catalog: Catalog, values: RuleValues, options: AdapterOptions
    ) -> None:
        kube, clock = runtime.kube, runtime.clock
        self._options = options
        self._listening = False
        self._lookup = TrustLookup(kube, clock)
        self._tls = ServingTls(options.tls, self._lookup, clock)
        self._objects = ObjectNames(kube, clock)
        self._server = ApiServer(
            {
                CUSTOM: CustomMetrics(catalog, values, self._objects, runtime.discovery).serve,
                EXTERNAL: ExternalMetrics(values).serve,
            },
            catalog,
            gate=Gate(Reviews(kube, clock, options.reviews)),
            tls=self._tls,
            lookup=self._lookup,
            clock=clock,
            registry=runtime.registry,
        )

    def unready_reason(self) -> str | None:
        return self._lookup.unready_reason() or (None if self._listening else "the adapter is not listening")

    async def run(self) -> None:
        address = self._options.bind_address
        async with background(self._lookup.cache.run(), self._objects.caches.run()):
            # Before the authorities are known, the aggregator's handshake would fail.
            await self._lookup.cache.wait_tried()
            async with listen(self._server.handle, address, self._options.port, self._tls.context) as port:
                log.info("serving the metrics APIs", address=address, port=port)
                self._listening = True
                try:
                    await asyncio.Future()
                finally:
                    self._listening = False
