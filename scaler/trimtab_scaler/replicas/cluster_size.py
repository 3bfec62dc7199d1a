"""The Proportional source's reading. It needs only the API server."""

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import ConfigMap
from trimtab_core.kube.resources import CONFIG_MAPS, NODES
from trimtab_core.selectors import Selector
from trimtab_scaler.proportional.config_map import parse_parameters
from trimtab_scaler.proportional.counting import ClusterSize, CountedNode, measure
from trimtab_scaler.proportional.modes import describe, replicas_for
from trimtab_scaler.replicas.observation import Reading, counted
from trimtab_scaler.resources.sources import Ladder, Linear, ProportionalSource


class ClusterSizes:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self._sizes: dict[Selector, ClusterSize] = {}
        self.nodes = LazyCaches(kube, clock, CountedNode, on_change=lambda _old, _new: self._sizes.clear())
        self.config_maps = LazyCaches(kube, clock, ConfigMap)

    async def read(self, source: ProportionalSource, namespace: str) -> Reading:
        parameters = source.linear or source.ladder or await self._from_config_map(source, namespace)
        nodes = await self.nodes.required(NODES)
        selector = source.node_selector.selector() if source.node_selector else Selector()
        if selector not in self._sizes:
            self._sizes[selector] = measure(nodes.values(), selector)
        size = self._sizes[selector]
        origin, amount = describe(parameters, size)
        return counted(replicas_for(parameters, size), origin, amount)

    async def _from_config_map(self, source: ProportionalSource, namespace: str) -> Linear | Ladder:
        name = source.config_map.name if source.config_map else ""
        cache = await self.config_maps.required(CONFIG_MAPS, f"metadata.name={name}", namespace)
        config_map = cache.get(namespace, name)
        if config_map is None:
            raise TrimtabError(
                f"the ConfigMap {name} does not exist. Create it, with the key linear or ladder"
            )
        try:
            return parse_parameters(config_map.data)
        except TrimtabError as error:
            raise TrimtabError(f"ConfigMap {name}: {error}") from None
