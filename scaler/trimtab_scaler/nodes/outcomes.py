"""How the result of an action changes a group's status."""

from collections.abc import Collection

from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.back_offs import backed_off
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.node_group import KEPT, NodeGroupStatus, NodeStatus


def kept(node: str, why: str, until: float) -> NodeStatus:
    message = fit_message(f"its removal was given up: {why}")
    return NodeStatus(name=node, reason=KEPT, message=message, kept_until=to_datetime(until))


def launch_accepted(token: str, status: NodeGroupStatus) -> NodeGroupStatus:
    if status.launch is None or status.launch.token != token:
        return status
    return status.model_copy(update={"launch": status.launch.model_copy(update={"accepted": True})})


def launch_refused(reason: str, policy: Policy, now: float, status: NodeGroupStatus) -> NodeGroupStatus:
    """The smaller launch that a real pod needs may be within the quota that a surge's was not."""
    field = "ahead_back_off" if status.launch and status.launch.ahead else "back_off"
    back_off = backed_off(getattr(status, field), reason, policy, now)
    return status.model_copy(update={"launch": None, field: back_off})


def removal_failed(
    nodes: Collection[str], why: str, until: float, status: NodeGroupStatus
) -> NodeGroupStatus:
    removals = tuple(removal for removal in status.removals if removal.node not in nodes)
    verdicts = tuple(kept(each.name, why, until) if each.name in nodes else each for each in status.nodes)
    return status.model_copy(update={"removals": removals, "nodes": verdicts})
