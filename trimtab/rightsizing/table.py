"""The report for people. It is 120 columns wide at most, however long a workload's name is."""

import textwrap
from collections.abc import Iterator, Sequence

from trimtab.operating.phrases import span
from trimtab.output import Row, Table, plain, say
from trimtab.rightsizing.report import (
    ContainerReport,
    PodReport,
    Report,
    Size,
    Total,
    WorkloadReport,
    mentions,
    spoken,
)
from trimtab_core.errors import shorten
from trimtab_core.quantities import approximate, format_milli
from trimtab_core.words import counted
from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ResourceName

_WIDTH = 120
_HEADER = ("CONTAINER", "CPU", "MEMORY", "CPU SAVED", "MEMORY SAVED", "HISTORY")
_LONGEST_CONTAINER = 30
_LONGEST_POD = 64
_FIRST_EVICTED = 5


def print_table(report: Report) -> None:
    rows = [[_row(workload, each) for each in workload.containers] for workload in report.workloads]
    columns = zip(_HEADER, *(row for own in rows for row in own), strict=True)
    table = Table()  # padded from the start, since it is printed a workload at a time
    table.print([[column[0].ljust(max(map(len, column))) for column in columns]])
    for workload, own in zip(report.workloads, rows, strict=True):
        say("")
        _paragraph(_heading(workload))
        table.print(own)
        for note in notes_on(workload):
            _paragraph(note, "    - ")
    say("")
    Table(("TOTAL", "REQUESTED", "AFTERWARDS", "FREED", "ADDED", "SAVED")).print(
        _total_row(resource, total) for resource, total in report.totals.items()
    )
    _print_eviction_order(report.eviction_order)


def _heading(workload: WorkloadReport) -> str:
    qos = _change(workload.qos_class, workload.new_qos_class)
    return f"{workload.title} in {workload.namespace}: {counted(workload.replicas, 'pod')}, {qos}"


def _row(workload: WorkloadReport, container: ContainerReport) -> Row:
    unknown = "unknown" if workload.error else "not enough data"
    saved = {resource: workload.saved(container, resource) for resource in RESOURCE_NAMES}
    return (
        f"  {shorten(container.name, _LONGEST_CONTAINER)}",
        *(_size_cell(resource, container.sizes[resource], unknown) for resource in RESOURCE_NAMES),
        *(_about(resource, amount) if amount else "-" for resource, amount in saved.items()),
        span(container.history_seconds) if container.history_seconds else "none",
    )


def _size_cell(resource: ResourceName, size: Size, unknown: str) -> str:
    now, afterwards = _exactly(resource, size.request), _exactly(resource, size.new_request)
    if size.new_request != size.request:
        return f"{now} -> {afterwards}"
    if size.recommended is None:
        return f"{now} ({unknown})"
    return (
        now if size.recommended == size.request else f"{now} (needs {_exactly(resource, size.recommended)})"
    )


def notes_on(workload: WorkloadReport) -> Iterator[str]:
    """One that holds for several containers is said once."""
    if workload.error:
        yield f"its history could not be read: {workload.error}"
    yield from workload.notes
    names: dict[str, list[str]] = {}
    for container in workload.containers:
        for note in (*mentions(container), *_limit_changes(container)):
            names.setdefault(note, []).append(container.name)
    for note, whose in names.items():
        yield note if len(whose) == len(workload.containers) else f"{', '.join(whose)}: {note}"


def _limit_changes(container: ContainerReport) -> Iterator[str]:
    """But for a limit that equals its request before and after, which the class already tells."""
    for resource, size in container.sizes.items():
        if size.new_limit != size.limit and (size.limit, size.new_limit) != (size.request, size.new_request):
            change = _change(_exactly(resource, size.limit), _exactly(resource, size.new_limit))
            yield f"{spoken(resource)} limit {change}"


def _total_row(resource: ResourceName, total: Total) -> Row:
    amounts = (total.requested, total.requested - total.saved, total.freed, total.added, total.saved)
    *cells, saved = (_about(resource, amount) for amount in amounts)
    share = f" ({total.saved / total.requested:.0%})" if total.requested and total.saved > 0 else ""
    return spoken(resource), *cells, saved + share


def _print_eviction_order(pods: Sequence[PodReport]) -> None:
    if not pods:
        return
    say("")
    say(f"Evicted first under memory pressure, of {counted(len(pods), 'pod')} at their present use:")
    Table(("NOW", "AFTERWARDS", "POD", "PRIORITY", "USES", "REQUESTS")).print(
        (
            str(pod.now.place),
            str(pod.afterwards.place),
            shorten(f"{pod.namespace}/{pod.name}", _LONGEST_POD),
            str(pod.priority),
            _about("memory", pod.memory_used),
            _change(*(_exactly("memory", each.request or None) for each in (pod.now, pod.afterwards))),
        )
        for pod in pods
        if min(pod.now.place, pod.afterwards.place) <= _FIRST_EVICTED
    )


def _change(before: str, after: str) -> str:
    return before if before == after else f"{before} -> {after}"


def _exactly(resource: ResourceName, milli: int | None) -> str:
    """As in a manifest, unless that is hard to read: 1.1Gi is stored as 1181116006400m."""
    if milli is None:
        return "none"
    spellings = format_milli(milli, binary=resource == "memory"), format_milli(milli)
    exact = min(spellings, key=len)
    return exact if len(exact) <= len("12345Mi") else approximate(milli, binary=resource == "memory")


def _about(resource: ResourceName, milli: int) -> str:
    if resource == "cpu" and abs(milli) < 1000:
        return format_milli(milli)
    return approximate(milli, binary=resource == "memory")


def _paragraph(text: str, bullet: str = "") -> None:
    indent = " " * len(bullet)
    for line in textwrap.wrap(
        plain(text), _WIDTH, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False
    ):
        say(line)
