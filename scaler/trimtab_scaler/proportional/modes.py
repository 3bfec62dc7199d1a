"""The arithmetic of the linear and ladder modes."""

import math

from trimtab_core.errors import TrimtabError
from trimtab_scaler.proportional.counting import ClusterSize
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.sources import Ladder, Linear, Rungs


def check(parameters: Linear | Ladder) -> None:
    """Raises for parameters that give no count, whatever the size of the cluster."""
    if isinstance(parameters, Ladder):
        if not parameters.cores_to_replicas and not parameters.nodes_to_replicas:
            raise TrimtabError(
                "ladder: there are no rungs. Give coresToReplicas or nodesToReplicas "
                "a list of [threshold, replicas] pairs, such as [[1, 1], [16, 2]]"
            )
    elif not parameters.cores_per_replica and not parameters.nodes_per_replica:
        raise TrimtabError("linear: there is no ratio. Set coresPerReplica or nodesPerReplica above 0")
    elif 0 < parameters.max < parameters.min:
        raise TrimtabError(
            f"linear: max ({parameters.max}) is below min ({parameters.min}). "
            "Raise max, or leave it out for no limit"
        )


def replicas_for(parameters: Linear | Ladder, size: ClusterSize) -> int:
    """Raises TrimtabError when the count should be held."""
    check(parameters)
    rungs = (
        (*parameters.cores_to_replicas, *parameters.nodes_to_replicas)
        if isinstance(parameters, Ladder)
        else ()
    )
    # No node at all is more often a typo than an empty pool, unless a rung says what to do about it.
    if not size.total_nodes and not any(threshold == 0 for threshold, _ in rungs):
        raise TrimtabError("no node matches the node selector. Compare it with the nodes' labels")
    nodes, cores = _counted(parameters, size)
    if isinstance(parameters, Ladder):
        return max(_climb(parameters.cores_to_replicas, cores), _climb(parameters.nodes_to_replicas, nodes))
    return max(
        _divide(cores, parameters.cores_per_replica, parameters),
        _divide(nodes, parameters.nodes_per_replica, parameters),
        2 if parameters.prevent_single_point_failure and nodes > 1 else 1,
    )


def describe(parameters: Linear | Ladder, size: ClusterSize) -> tuple[str, str]:
    """The parameters in a few words, and the amount that they count."""
    nodes, cores = _counted(parameters, size)
    words = _ladder_words(parameters) if isinstance(parameters, Ladder) else _linear_words(parameters)
    return words, f"{_amount(nodes, 'node')}, {_amount(cores, 'core')}"


def _counted(parameters: Linear | Ladder, size: ClusterSize) -> tuple[int, int]:
    if parameters.include_unschedulable_nodes:
        return size.total_nodes, size.total_cores
    return size.schedulable_nodes, size.schedulable_cores


def _divide(amount: int, per_replica: float, linear: Linear) -> int:
    if not per_replica:
        return 0
    # In floating point on purpose, so that the count is cluster-proportional-autoscaler's to the replica.
    # The cap comes before the rounding, since a tiny ratio gives infinity.
    return max(linear.min, math.ceil(min(amount / per_replica, linear.max or MAX_INT32)))


def _climb(rungs: Rungs, amount: int) -> int:
    if not rungs:
        return 0
    ordered = sorted(rungs, key=lambda rung: rung[0])
    return next((replicas for threshold, replicas in reversed(ordered) if threshold <= amount), ordered[0][1])


def _linear_words(linear: Linear) -> str:
    ratios = ((linear.nodes_per_replica, "node"), (linear.cores_per_replica, "core"))
    shares = " or ".join(_amount(ratio, unit) for ratio, unit in ratios if ratio)
    parts = [f"1 replica per {shares}" if shares else "linear with no ratio"]
    if linear.min > 1:
        parts.append(f"min {linear.min}")
    if linear.max:
        parts.append(f"max {linear.max}")
    if linear.prevent_single_point_failure:
        parts.append("no single point of failure")
    return ", ".join(parts)


def _ladder_words(ladder: Ladder) -> str:
    lists = ((ladder.nodes_to_replicas, "nodes"), (ladder.cores_to_replicas, "cores"))
    units = " and ".join(unit for rungs, unit in lists if rungs)
    return f"a ladder of {units}" if units else "an empty ladder"


def _amount(number: float, unit: str) -> str:
    return f"{number:.10g} {unit}{'' if number == 1 else 's'}"
