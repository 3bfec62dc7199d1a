"""A Sizer's decision in a few readable lines."""

from collections.abc import Iterator

from trimtab.operating import sections
from trimtab.operating.phrases import ago, span
from trimtab.operating.report import SizerReport
from trimtab.operating.sections import Rows, labelled
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ContainerSizeStatus, SizerStatus

_CHANGES_SHOWN = 3


def sizer_explanation(sizer: SizerReport, why_stored: str | None) -> Rows:
    status, namespace = sizer.status, sizer.stored.metadata.namespace
    is_repeat = sizer.pause and status.state == sizer.pause.reason
    return labelled(
        {
            "Sizer": [f"{sizer.name} in {namespace}, for {sizer.workload}, in {sections.mode(sizer)}"],
            "Decided": sections.freshness(sizer, why_stored),
            "Pods": [f"{status.sized_pods} of {status.pods} have the target: {status.state}"]
            if status.containers
            else [],
            **sections.paused(sizer),
            "Why": [status.summary] if status.summary and not is_repeat else [],
            "Containers": [line for container in status.containers for line in _container(container)],
            "QoS class": _classes(status),
            "Held back": _obstacles(sizer),
            "History": [
                f"{ago(change.time, sizer.now)}, {change.action}: {change.message}"
                for change in reversed(status.changes[-_CHANGES_SHOWN:])
            ],
        }
    )


def _container(container: ContainerSizeStatus) -> Iterator[str]:
    history = container.history_seconds
    yield f"{container.name}, with {f'{span(history)} of' if history else 'no'} history"
    for resource in RESOURCE_NAMES:
        present, recommended, target = (
            getattr(sizes, resource) for sizes in (container.present, container.recommended, container.target)
        )
        said = [
            f"{present or 'none'} now",
            f"{recommended} recommended" if recommended else "not enough data",
        ]
        if target or recommended:
            said.append(f"target {target}" if target else "left alone")
        yield f"  {resource}: {', '.join(said)}"
    if container.oom_killed_at:
        yield f"  OOM-killed at {container.oom_killed_at}"
    if container.note:
        yield f"  note: {container.note}"


def _classes(status: SizerStatus) -> Iterator[str]:
    if now := status.qos_class:
        yield (
            now
            if status.target_qos_class in ("", now)
            else f"{now} now, {status.target_qos_class} at the target"
        )


def _obstacles(sizer: SizerReport) -> list[str]:
    """But for the mode and a pause, which have lines of their own."""
    told = (sizer.mode, sizer.pause and sizer.pause.reason)
    unmet = (c for c in sizer.status.conditions if c.status != "True" and c.reason not in told)
    return list(map(sections.fault, {(c.reason, c.message): c for c in unmet}.values()))
