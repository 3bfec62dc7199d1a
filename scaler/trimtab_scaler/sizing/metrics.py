"""The Sizers' own metrics, read from each one's last status when they are scraped."""

from collections.abc import Iterator, Mapping

from trimtab_core.quantities import stored_milli
from trimtab_core.serving.exposition import Family, Series, labels
from trimtab_scaler.resources.pause import read_pause
from trimtab_scaler.resources.sizer import ContainerSizeStatus, SizerStatus, SizingMode
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.changes import EVICTED, RESIZED

FAMILIES = (
    _INFO := Family("trimtab_sizer_info", "The Sizer's workload and mode."),
    _STATE := Family("trimtab_sizer_state", "1 for the Sizer's state, and absent for the others."),
    _CONDITION := Family("trimtab_sizer_condition", "1 while the condition in its status holds."),
    _PAUSED := Family("trimtab_sizer_paused", "1 while a person has paused or released the Sizer."),
    _PODS := Family("trimtab_sizer_pods", "The workload's live pods."),
    _SIZED := Family("trimtab_sizer_sized_pods", "Those that have the target requests."),
    _CPU := Family("trimtab_sizer_cpu_cores", "The container's present, recommended or target request."),
    _MEMORY := Family(
        "trimtab_sizer_memory_bytes", "The container's present, recommended or target request."
    ),
    _KILLED := Family("trimtab_sizer_oom_killed_at_bytes", "The most memory that it was OOM-killed at."),
    _HISTORY := Family("trimtab_sizer_history_seconds", "The history behind the sizes, without its gaps."),
    _CHANGES := Family("trimtab_sizer_changes_total", "Pods that the Sizer has resized or evicted."),
)


def series(stored: Stored, status: SizerStatus, made: Mapping[str, int], now: float) -> Iterator[Series]:
    """`made` counts the changes to pods, by action."""
    metadata, target = stored.metadata, stored.spec.get("targetRef", {})
    own = labels(namespace=metadata.namespace, sizer=metadata.name)
    mode = stored.spec.get("mode", SizingMode.RECOMMEND)
    info = labels(target_kind=target.get("kind", ""), target_name=target.get("name", ""), mode=mode)
    yield _INFO, f"{own},{info}", 1
    yield _STATE, f"{own},{labels(state=status.state)}", 1
    yield _PAUSED, own, int(read_pause(metadata.annotations, now) is not None)
    yield _PODS, own, status.pods
    yield _SIZED, own, status.sized_pods
    for action in RESIZED, EVICTED:
        yield _CHANGES, f"{own},{labels(action=action.lower())}", made.get(action, 0)
    for condition in status.conditions:
        yield _CONDITION, f"{own},{labels(condition=condition.type)}", int(condition.status == "True")
    for container in status.containers:
        yield from _of_container(f"{own},{labels(container=container.name)}", container)


def _of_container(own: str, container: ContainerSizeStatus) -> Iterator[Series]:
    yield _HISTORY, own, container.history_seconds
    if container.oom_killed_at:
        yield _KILLED, own, stored_milli(container.oom_killed_at) / 1000
    sizes = {"present": container.present, "recommended": container.recommended, "target": container.target}
    for size, requests in sizes.items():
        for family, quantity in (_CPU, requests.cpu), (_MEMORY, requests.memory):
            if quantity is not None:
                yield family, f'{own},size="{size}"', stored_milli(quantity) / 1000
