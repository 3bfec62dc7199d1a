import msgspec
import pytest

from trimtab_core.selectors import Selector, parse_selector
from trimtab_scaler.proportional.counting import ClusterSize, CountedNode, measure


def node(cpu="4", ready="True", labels=None, **spec):
    conditions = [{"type": "MemoryPressure", "status": "True"}]
    conditions += [{"type": "Ready", "status": ready, "reason": "Any"}] if ready else []
    status = {"capacity": {"cpu": "64"}, "allocatable": {"cpu": cpu}, "conditions": conditions}
    return msgspec.convert(
        {"metadata": {"labels": labels or {}}, "spec": spec, "status": status}, CountedNode
    )


@pytest.mark.parametrize(
    ("nodes", "size"),
    [
        pytest.param([], (0, 0, 0, 0), id="none"),
        pytest.param([node(), node()], (2, 8, 2, 8), id="allocatable, not capacity"),
        pytest.param([node("3900m")] * 10, (10, 39, 10, 39), id="rounded once"),
        pytest.param([node("1001m")], (1, 2, 1, 2), id="rounded up"),
        pytest.param([node(), node(unschedulable=True)], (2, 8, 1, 4), id="cordoned"),
        pytest.param([node(ready=r) for r in ("False", "Unknown", None)], (3, 12, 0, 0), id="not ready"),
        pytest.param([node(taints=[{"key": "a", "effect": "NoSchedule"}])], (1, 4, 1, 4), id="tainted"),
        pytest.param([msgspec.convert({"metadata": {}}, CountedNode)], (1, 0, 0, 0), id="no status yet"),
    ],
)
def test_counting(nodes, size):
    assert measure(iter(nodes), Selector()) == ClusterSize(*size)


def test_only_selected_nodes_count():
    nodes = [node("2", labels={"pool": "a"}), node("8", labels={"pool": "b"}), node("32")]
    assert measure(nodes, parse_selector("pool,pool!=a")) == ClusterSize(1, 8, 1, 8)
