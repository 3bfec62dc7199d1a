"""The ClusterRole that owns what trimtab makes, so that the garbage collector removes it on uninstalling.

That covers a pod that outlives the uninstall by a moment, too: whatever it makes then names an owner that
is gone or about to go.
"""

from collections.abc import Callable
from dataclasses import dataclass

from trimtab.registration.apis import RELEASED
from trimtab.registration.named import NamedObject
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import AnnotatedMetadata, OwnerReference, Slim
from trimtab_core.kube.resources import CLUSTER_ROLES


class _ClusterRole(Slim, frozen=True):
    metadata: AnnotatedMetadata


@dataclass(frozen=True, slots=True)
class Ownership:
    references: tuple[OwnerReference, ...] = ()
    released: bool = False


class Owner:
    def __init__(self, kube: KubeClient, name: str) -> None:
        """With no name, things are made without an owner."""
        self.name = name
        self._role = NamedObject(kube, CLUSTER_ROLES, name)

    async def watch(self, clock: Clock, on_change: Callable[[], None]) -> None:
        if self.name:
            await self._role.watch(clock, on_change)

    async def read(self) -> Ownership | None:
        """None if it is gone or going."""
        if not self.name:
            return Ownership()
        role = await self._role.read(_ClusterRole)
        if role is None or role.metadata.deletion_timestamp:
            return None
        reference = OwnerReference(
            CLUSTER_ROLES.api_version, CLUSTER_ROLES.kind, self.name, role.metadata.uid
        )
        return Ownership((reference,), RELEASED in role.metadata.annotations)
