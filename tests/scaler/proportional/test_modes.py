import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.errors import TrimtabError
from trimtab_scaler.proportional.counting import ClusterSize
from trimtab_scaler.proportional.modes import describe, replicas_for
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.sources import Ladder, Linear

RUNGS = [[10, 2], [3, 1], [100, 5]]


def size(nodes, cores):
    """With one more node, of 100 cores, that is cordoned."""
    return ClusterSize(nodes + 1, cores + 100, nodes, cores)


@pytest.mark.parametrize(
    ("fields", "nodes", "cores", "replicas"),
    [
        ({"nodesPerReplica": 2}, 4, 16, 2),
        ({"nodesPerReplica": 2}, 5, 20, 3),
        ({"nodesPerReplica": 0.5}, 3, 12, 6),
        ({"nodesPerReplica": 16, "coresPerReplica": 256}, 40, 1280, 5),
        ({"nodesPerReplica": 16, "coresPerReplica": 256}, 40, 160, 3),
        ({"coresPerReplica": 1, "max": 7}, 4, 16, 7),
        ({"coresPerReplica": 100, "min": 3}, 4, 16, 3),
        ({"nodesPerReplica": 2}, 0, 0, 1),
        ({"coresPerReplica": 100, "preventSinglePointFailure": True}, 1, 4, 1),
        ({"coresPerReplica": 100, "preventSinglePointFailure": True}, 2, 8, 2),
        ({"nodesPerReplica": 1, "max": 1, "preventSinglePointFailure": True}, 5, 20, 2),
        ({"nodesPerReplica": 1, "includeUnschedulableNodes": True}, 2, 8, 3),
        ({"coresPerReplica": 4, "includeUnschedulableNodes": True}, 2, 8, 27),
        pytest.param({"nodesPerReplica": 0.7}, 21, 0, 31, id="floating point, as in Go"),
        pytest.param({"nodesPerReplica": 5e-324}, 2, 8, MAX_INT32, id="an infinite quotient"),
    ],
)
def test_linear(fields, nodes, cores, replicas):
    assert replicas_for(Linear(**fields), size(nodes, cores)) == replicas


@pytest.mark.parametrize(
    ("fields", "nodes", "cores", "replicas"),
    [
        pytest.param({"nodesToReplicas": RUNGS}, 0, 0, 1, id="below every rung"),
        pytest.param({"nodesToReplicas": RUNGS}, 9, 999, 1, id="just below a rung"),
        pytest.param({"nodesToReplicas": RUNGS}, 10, 0, 2, id="on a rung"),
        pytest.param({"coresToReplicas": RUNGS}, 1, 999, 5, id="above every rung"),
        pytest.param({"coresToReplicas": RUNGS, "nodesToReplicas": [[1, 3]]}, 2, 10, 3, id="nodes win"),
        pytest.param({"coresToReplicas": RUNGS, "nodesToReplicas": [[1, 3]]}, 2, 100, 5, id="cores win"),
        pytest.param({"nodesToReplicas": [[0, 0], [6, 1]]}, 5, 20, 0, id="zero when asked for"),
        pytest.param({"nodesToReplicas": [[1, 9], [5, 2]]}, 5, 20, 2, id="falling"),
        pytest.param({"nodesToReplicas": [[1, 9], [1, 2]]}, 5, 20, 2, id="the later of equal thresholds"),
        pytest.param({"nodesToReplicas": RUNGS, "includeUnschedulableNodes": True}, 9, 0, 2, id="cordoned"),
    ],
)
def test_ladder(fields, nodes, cores, replicas):
    assert replicas_for(Ladder(**fields), size(nodes, cores)) == replicas


@pytest.mark.parametrize(
    ("parameters", "cluster", "message"),
    [
        (Ladder(), size(3, 12), "no rungs"),
        (Linear(min=2), size(3, 12), "no ratio"),
        (Linear(nodes_per_replica=1, min=3, max=2), size(3, 12), r"max \(2\) is below min \(3\)"),
        (Linear(nodes_per_replica=1), ClusterSize(0, 0, 0, 0), "no node matches"),
        (Ladder(nodes_to_replicas=RUNGS), ClusterSize(0, 0, 0, 0), "no node matches"),
    ],
)
def test_what_holds_the_count(parameters, cluster, message):
    with pytest.raises(TrimtabError, match=message):
        replicas_for(parameters, cluster)
    assert all(describe(parameters, cluster))


@pytest.mark.parametrize(
    ("parameters", "words", "counted"),
    [
        (Linear(nodes_per_replica=1), "1 replica per 1 node", "1 node, 4 cores"),
        (
            Linear(
                nodes_per_replica=16, cores_per_replica=2.5, min=2, max=9, include_unschedulable_nodes=True
            ),
            "1 replica per 16 nodes or 2.5 cores, min 2, max 9",
            "2 nodes, 104 cores",
        ),
        (Ladder(cores_to_replicas=RUNGS), "a ladder of cores", "1 node, 4 cores"),
    ],
)
def test_describing(parameters, words, counted):
    assert describe(parameters, size(1, 4)) == (words, counted)


amounts = st.integers(0, 5000)


@given(st.floats(0.01, 1000), st.floats(0, 1000), amounts, amounts, amounts, amounts, amounts)
def test_linear_stays_in_bounds_and_never_falls_as_the_cluster_grows(
    per_node, per_core, least, room, nodes, cores, growth
):
    linear = Linear(nodes_per_replica=per_node, cores_per_replica=per_core, min=least, max=least + room)
    smaller = replicas_for(linear, size(nodes, cores))
    larger = replicas_for(linear, size(nodes + growth, cores + growth))
    assert max(1, least) <= smaller <= larger <= (linear.max or MAX_INT32)


@given(st.dictionaries(amounts, amounts, min_size=1), amounts)
def test_a_ladder_takes_the_highest_rung_reached_in_any_order(rungs, nodes):
    reached = max((threshold for threshold in rungs if threshold <= nodes), default=min(rungs))
    assert replicas_for(Ladder(nodes_to_replicas=list(rungs.items())), size(nodes, 0)) == rungs[reached]


def test_a_rung_for_zero_says_what_an_empty_pool_means():
    assert replicas_for(Ladder(nodes_to_replicas=((0, 0), (1, 1))), ClusterSize(0, 0, 0, 0)) == 0
