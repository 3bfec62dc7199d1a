"""The report for programs and spreadsheets, in cores and bytes."""

import csv
import sys
from collections.abc import Iterator
from typing import Any

from trimtab.output import plain
from trimtab.rightsizing.report import ContainerReport, PodReport, Report, Size, WorkloadReport, mentions
from trimtab_core.times import format_time
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ResourceName

_FIGURES = ("request", "limit", "recommended", "newRequest", "newLimit", "saved")
_COLUMNS = (
    *("namespace", "workload", "container", "replicas", "qosClass", "newQosClass"),
    *(resource + name[0].upper() + name[1:] for resource in RESOURCE_NAMES for name in _FIGURES),
    *("historySeconds", "oomKilledAt", "notes"),
)


def document(report: Report) -> dict[str, Any]:
    return {
        "time": format_time(report.time),
        "sinceSeconds": round(report.since_seconds),
        "workloads": [_workload(each) for each in report.workloads],
        "totals": {
            resource: {
                name: _number(resource, milli)
                for name, milli in (total._asdict() | {"saved": total.saved}).items()
            }
            for resource, total in report.totals.items()
        },
        "evictionOrder": [_pod(each) for each in report.eviction_order],
        "remarks": list(report.remarks),
    }


def _workload(workload: WorkloadReport) -> dict[str, Any]:
    return {
        "namespace": workload.namespace,
        "group": workload.group,
        "kind": workload.kind,
        "name": workload.name,
        "replicas": workload.replicas,
        "qosClass": workload.qos_class,
        "newQosClass": workload.new_qos_class,
        "containers": [_container(workload, each) for each in workload.containers],
        "saved": {
            resource: _number(resource, workload.replicas * pod.saved)
            for resource, pod in workload.bookings.items()
        },
        "notes": list(workload.notes),
        "error": workload.error or None,
        "patch": workload.patch,
    }


def _container(workload: WorkloadReport, container: ContainerReport) -> dict[str, Any]:
    return {
        "name": container.name,
        **{
            resource: _figures(resource, size, workload.replicas) | {"leftAlone": size.left_alone or None}
            for resource, size in container.sizes.items()
        },
        "historySeconds": container.history_seconds,
        "oomKilledAt": _number("memory", container.oom_killed_at or None),
        "notes": list(container.notes),
    }


def _figures(resource: ResourceName, size: Size, replicas: int) -> dict[str, Any]:
    amounts = size.request, size.limit, size.recommended, size.new_request, size.new_limit
    saved = replicas * size.saved
    return {name: _number(resource, milli) for name, milli in zip(_FIGURES, (*amounts, saved), strict=True)}


def _pod(pod: PodReport) -> dict[str, Any]:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "node": pod.node,
        "priority": pod.priority,
        "memoryUsed": _number("memory", pod.memory_used),
        "memoryRequest": _number("memory", pod.now.request),
        "newMemoryRequest": _number("memory", pod.afterwards.request),
        "place": pod.now.place,
        "newPlace": pod.afterwards.place,
    }


def _number(resource: ResourceName, milli: int | None) -> float | None:
    if milli is None:
        return None
    return milli / 1000 if resource == "cpu" else round(milli / 1000)


def print_csv(report: Report) -> None:
    """A row for each container, and none for totals, so that it can be sorted and filtered."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for workload in report.workloads:
        for container in workload.containers:
            cells = _cells(workload, container)
            writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def _cells(workload: WorkloadReport, container: ContainerReport) -> Iterator[str | float | None]:
    yield from (workload.namespace, workload.title, container.name, workload.replicas)
    yield from (workload.qos_class, workload.new_qos_class)
    for resource in RESOURCE_NAMES:
        size = container.sizes[resource]
        figures = _figures(resource, size, workload.replicas)
        if size.recommended is None and not workload.error:
            figures["recommended"] = "not enough data"
        yield from figures.values()
    yield from (container.history_seconds, _number("memory", container.oom_killed_at or None))
    yield ". ".join(filter(None, (workload.error, *workload.notes, *mentions(container))))


def _as_text(cell: str) -> str:
    """A spreadsheet runs what starts with =, +, - or @, and takes a name such as 1e5 for a number."""
    text = plain(cell)
    return text if not text or text[0].isalpha() else f"'{text}"
