"""What Kubernetes 1.33 to 1.35 allow of a resize in place."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from trimtab_scaler.fitting.draft import Draft
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.fitting.room import Room

_FIRST_TO_RESIZE = 33
_FIRST_TO_LOWER_MEMORY_LIMITS = 34


class Running(NamedTuple):
    """A live pod, to be resized in place."""

    memory_use: Mapping[str, int]
    """Each container's working set now. The memory of one that is missing is not lowered."""
    pod: SizedPod | None = None
    """For what its status says is in force, and whether its kubelet can resize it."""
    version: str = ""
    """The API server's, such as v1.34.1. The kubelet's is read from the room."""


def why_not_resizable(present: Draft, room: Room, running: Running) -> str:
    node_system = room.own_node and room.own_node.metadata.labels.get("kubernetes.io/os")
    if _is_before(_FIRST_TO_RESIZE, room, running):
        return f"resizing in place needs Kubernetes 1.{_FIRST_TO_RESIZE}"
    if "windows" in (present.spec.os.name, node_system):
        return "a Windows pod cannot be resized"
    if running.pod and running.pod.metadata.annotations.mirror is not None:
        return "a static pod cannot be resized"
    statuses = running.pod.status.container_statuses if running.pod else ()
    if next((each.resources is None for each in statuses if each.state.running is not None), False):
        return "its node does not support resizing"
    if present.with_defaults(room.limit_ranges).spec != present.spec:
        return "a resize would also give it the defaults of a LimitRange that is newer than it"
    if present.qos_class == "BestEffort":
        return "a BestEffort pod cannot be given requests in place"
    return ""


def may_lower_memory_limits(room: Room, running: Running) -> bool:
    """Without restarting the container."""
    return not _is_before(_FIRST_TO_LOWER_MEMORY_LIMITS, room, running)


def _is_before(minor: int, room: Room, running: Running) -> bool:
    kubelet = room.own_node.status.node_info.kubelet_version if room.own_node else ""
    versions = (re.match(r"v?1\.([0-9]{1,4})", version) for version in (running.version, kubelet))
    return any(version and int(version[1]) < minor for version in versions)
