"""How large the cluster is."""

from collections.abc import Iterable
from dataclasses import dataclass

from trimtab_core.kube.objects import Naming, Slim
from trimtab_core.quantities import stored_milli
from trimtab_core.selectors import Selector


class _Spec(Slim, frozen=True):
    unschedulable: bool = False


class _Allocatable(Slim, frozen=True):
    cpu: str = "0"


class _Condition(Slim, frozen=True):
    type: str
    status: str


class _Status(Slim, frozen=True):
    allocatable: _Allocatable = _Allocatable()
    conditions: tuple[_Condition, ...] = ()


_READY = _Condition(type="Ready", status="True")


class CountedNode(Slim, frozen=True):
    metadata: Naming
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def schedulable(self) -> bool:
        """Taints play no part."""
        return not self.spec.unschedulable and _READY in self.status.conditions


@dataclass(frozen=True)
class ClusterSize:
    total_nodes: int
    total_cores: int
    schedulable_nodes: int
    schedulable_cores: int


def measure(nodes: Iterable[CountedNode], selector: Selector) -> ClusterSize:
    selected = [node for node in nodes if selector.matches(node.metadata.labels)]
    schedulable = [node for node in selected if node.schedulable]
    return ClusterSize(len(selected), _cores(selected), len(schedulable), _cores(schedulable))


def _cores(nodes: list[CountedNode]) -> int:
    """Rounded up once, after adding: ten nodes of 3900m have 39 cores, not 40."""
    milli = sum(stored_milli(node.status.allocatable.cpu) for node in nodes)
    return -(-milli // 1000)
