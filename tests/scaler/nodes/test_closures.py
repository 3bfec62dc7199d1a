from tests.harness.clusters import node
from trimtab_core.kube.placement import REMOVING_TAINT
from trimtab_scaler.nodes.closures import Closures

CLOSED = [{"key": REMOVING_TAINT, "effect": "NoSchedule", "value": "1"}]


def test_a_node_is_closed_from_when_that_is_seen_until_it_opens_or_is_replaced(clock):
    closures, last, seconds = Closures(clock), None, []
    closed, twin = node("n", taints=CLOSED), node("n", taints=CLOSED, metadata={"uid": "twin"})
    for state in (node("n"), closed, closed, node("n"), closed, twin):
        closures.note(last, state)
        clock.time, last = clock.time + 1, state
        seconds.append(closures.seconds(state))
    closures.note(twin, None)
    assert (seconds, closures.seconds(closed), closures.seconds(twin)) == ([0, 1, 2, 0, 1, 1], 0, 0)
