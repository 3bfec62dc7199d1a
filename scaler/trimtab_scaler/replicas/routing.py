"""Where each metric is read: from whoever holds its API, or else from our own rules, in process."""

from trimtab_core.clock import Clock
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE, SERVER_NAME
from trimtab_core.kube.objects import Metadata, MetadataOnly
from trimtab_core.kube.resources import API_SERVICES
from trimtab_scaler.replicas.api_reader import ApiReader
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.reader import MetricReader, NoDemand, Workload
from trimtab_scaler.resources.metrics import ExternalSource, HpaSource, ResourceSource

_VERSIONS = {CUSTOM: ("v1beta2", "v1beta1"), EXTERNAL: ("v1beta1",), RESOURCE: ("v1beta1", "v1")}
_RECHECK_SECONDS = 300.0
_RETRY_SECONDS = 2.0


class MetricRouter:
    def __init__(
        self,
        kube: KubeClient,
        discovery: Discovery,
        clock: Clock,
        own_rules: MetricReader,
        *,
        serves_apis: bool,
    ) -> None:
        """`serves_apis`: this process is the adapter too, so an API that trimtab holds is read directly."""
        self._kube = kube
        self._discovery = discovery
        self._own_rules = own_rules
        self._serves_apis = serves_apis
        # One lane for each API, so that a slow adapter delays only its own metrics.
        self._lanes = {group: kube.lane() for group in _VERSIONS}
        self._probes: ExpiringCache[tuple[str, str], tuple[bool, float]] = ExpiringCache(clock, capacity=16)
        self._held_by_us: set[tuple[str, int]] = set()
        self.api_services = WatchCache(kube, API_SERVICES, MetadataOnly, clock=clock)

    async def read(self, source: HpaSource, workload: Workload) -> Reading:
        return await (await self._other_adapter(source) or self._own_rules).read(source, workload)

    async def history_query(self, source: HpaSource, namespace: str, pod_pattern: str) -> str:
        """The metrics APIs have no past, so it comes from our own rules, whoever serves the present."""
        try:
            return await self._own_rules.history_query(source, namespace, pod_pattern)
        except NoDemand as error:
            if other := await self._other_adapter(source):
                raise NoDemand(
                    f"another adapter serves it through {other.api_version}, which has no history, and "
                    f"trimtab's rules cannot stand in: {error}. Give trimtab that adapter's rule"
                ) from None
            raise

    async def _other_adapter(self, source: HpaSource) -> ApiReader | None:
        group = RESOURCE if isinstance(source, ResourceSource) else CUSTOM
        group = EXTERNAL if isinstance(source, ExternalSource) else group
        for version in _VERSIONS[group]:
            if service := self.api_services.get("", f"{version}.{group}"):
                api_version = f"{group}/{version}"
                if self._serves_apis and await self._is_ours(api_version, service.metadata):
                    break
                return ApiReader(self._lanes[group], self._discovery, api_version)
        return None

    async def _is_ours(self, api_version: str, service: Metadata) -> bool:
        identity = (service.uid, service.generation)

        async def probe() -> tuple[bool, float]:
            try:
                reply = await self._kube.send(Request("GET", f"/apis/{api_version}", timeout_seconds=5))
            except KubeError:
                return identity in self._held_by_us, _RETRY_SECONDS  # whoever held it last still does
            ours = reply.headers.get("Server") == SERVER_NAME
            (self._held_by_us.add if ours else self._held_by_us.discard)(identity)
            return ours, _RECHECK_SECONDS

        key = (service.name, service.resource_version)
        ours, _ = await self._probes.get_or_fetch(key, probe, lambda verdict: verdict[1])
        return ours
