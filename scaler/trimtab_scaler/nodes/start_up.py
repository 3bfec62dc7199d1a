"""How long a group takes from a launch to nodes that can take pods, timed on its real launches."""

import math
from collections.abc import Sequence

from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.markers import is_up
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.node_group import MAX_START_UPS, LaunchStatus, StartUpStatus, TimedLaunchStatus

_UNMEASURED_SECONDS = 240
_PERCENTILE = 0.8
"""So that one slow launch, or one that ended while no leader was looking, does not set the pace."""
_SLACK = 1.2
_LOOP_SECONDS = 30
"""For a pass to come round, a fresh listing, and a launch for real pods that goes first."""


def lead_seconds(census: Census) -> float:
    """How long before its nodes are needed the group must be asked for them."""
    measured = census.group.status.start_up
    seconds = census.ahead.startup_seconds
    if seconds is None:
        seconds = measured.seconds if measured and measured.seconds is not None else _UNMEASURED_SECONDS
    return _SLACK * seconds + _LOOP_SECONDS


def time_launches(census: Census, new: LaunchStatus | None, policy: Policy) -> StartUpStatus | None:
    """One launch is timed at a time, until the last of its nodes can take pods."""
    before = census.group.status.start_up or StartUpStatus()
    recent, timed = before.recent_seconds, before.timing
    if timed:
        elapsed, back_off = census.now - timed.since.timestamp(), census.launches.back_off
        has_failed = back_off is not None and back_off.failed_at >= timed.since
        if has_failed or not 0 <= elapsed <= policy.provision_seconds:
            timed = None
        elif _usable(census) >= timed.nodes:
            recent, timed = (*recent, math.ceil(elapsed))[-MAX_START_UPS:], None
        elif not census.upcoming:  # it was refused or withdrawn, or other nodes have left
            timed = None
    if new and not timed:
        timed = TimedLaunchStatus(since=new.time, nodes=_usable(census) + census.upcoming + new.count)
    if not recent and not timed:
        return None
    return StartUpStatus(seconds=_typical(recent), recent_seconds=recent, timing=timed)


def _usable(census: Census) -> int:
    return sum(is_up(node) and node.name not in census.new_nodes.starting for node in census.members)


def _typical(seconds: Sequence[int]) -> int | None:
    return sorted(seconds)[math.ceil(_PERCENTILE * len(seconds)) - 1] if seconds else None
