"""The adapter role: the metrics APIs on a TLS port. It keeps no state and needs no Lease."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import structlog
from prometheus_client import Gauge

from trimtab_adapter.api.about import About
from trimtab_adapter.api.custom import CustomMetrics
from trimtab_adapter.api.external import ExternalMetrics
from trimtab_adapter.api.objects import Objects
from trimtab_adapter.api.resource import ResourceMetrics
from trimtab_adapter.api.server import ApiServer
from trimtab_adapter.auth.gate import OPEN_PATHS, Gate
from trimtab_adapter.auth.lookup import TrustLookup, TrustOptions
from trimtab_adapter.auth.reviews import ReviewLifetimes, Reviews
from trimtab_adapter.auth.tls import ServingTls, TlsOptions
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.values import RuleValues
from trimtab_adapter.seats import Seats
from trimtab_core.kube.client import KubeClient, connect
from trimtab_core.kube.cluster import Cluster
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE
from trimtab_core.runtime import Runtime
from trimtab_core.serving import Terms, listen
from trimtab_core.tasks import background

log = structlog.get_logger()

# With those that wait for reviews, they leave connections free for discovery.
_WAITING_REQUESTS = 512


@dataclass(frozen=True, slots=True)
class AdapterOptions:
    bind_address: str
    port: int
    tls: TlsOptions = field(default_factory=TlsOptions)
    trust: TrustOptions = field(default_factory=TrustOptions)
    reviews: ReviewLifetimes = field(default_factory=ReviewLifetimes)
    open_paths: Sequence[str] = OPEN_PATHS
    authentication_cluster: Cluster | None = None
    authorization_cluster: Cluster | None = None
    terms: Terms = field(default_factory=Terms)
    seats: int = 16
    """How many metric requests are worked on at once."""


class AdapterRole:
    def __init__(
        self,
        runtime: Runtime,
        catalog: Catalog,
        values: RuleValues,
        options: AdapterOptions,
        authenticator: KubeClient,
        authorizer: KubeClient,
    ) -> None:
        clock = runtime.clock
        self._reloader = runtime.reloader
        self._options = options
        self._listening = False
        self._lookup = TrustLookup(authenticator, clock, options.trust)
        self.tls = ServingTls(options.tls, self._lookup, clock)
        Gauge(
            "trimtab_serving_certificate_expiry_timestamp_seconds",
            "When the certificate of the metrics APIs expires. NaN while there is none.",
            registry=runtime.registry,
        ).set_function(lambda: self.tls.expiry)
        self._objects = objects = Objects(runtime.kube, clock)
        self._server = ApiServer(
            {
                CUSTOM: CustomMetrics(catalog, values, objects, runtime.discovery).serve,
                EXTERNAL: ExternalMetrics(values).serve,
                RESOURCE: ResourceMetrics(catalog, values, objects, clock).serve,
            },
            About(catalog, runtime.registry, self._lookup.unready_reason),
            inputs_version=lambda: (objects.version, catalog.version),
            gate=Gate(Reviews(authenticator, authorizer, clock, options.reviews), options.open_paths),
            tls=self.tls,
            seats=Seats(clock, "requests for this metric", seats=options.seats, places=_WAITING_REQUESTS),
            clock=clock,
            registry=runtime.registry,
        )

    def unready_reason(self) -> str | None:
        return self._lookup.unready_reason() or (None if self._listening else "the adapter is not listening")

    async def run(self) -> None:
        options, reloader = self._options, self._reloader
        async with background(
            self._lookup.run(reloader), self.tls.follow_files(reloader), self._objects.caches.run()
        ):
            # Before the authorities are known, the aggregator's handshake would fail.
            await self._lookup.wait_tried()
            await self.tls.wait_for_certificate()
            async with listen(
                self._server.handle, options.bind_address, options.port, self.tls.context, options.terms
            ) as port:
                log.info("serving the metrics APIs", address=options.bind_address, port=port)
                self._listening = True
                try:
                    await asyncio.Future()
                finally:
                    self._listening = False


@asynccontextmanager
async def open_adapter(
    runtime: Runtime, catalog: Catalog, values: RuleValues, options: AdapterOptions
) -> AsyncIterator[AdapterRole]:
    async with AsyncExitStack() as stack:
        authenticator, authorizer = [
            await stack.enter_async_context(connect(cluster, runtime.clock)) if cluster else runtime.kube
            for cluster in (options.authentication_cluster, options.authorization_cluster)
        ]
        yield AdapterRole(runtime, catalog, values, options, authenticator, authorizer)
