"""`trimtab status`."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.operating.autoscalers import Autoscalers, in_plain_words
from trimtab.operating.output import Row, Table, print_data, remark
from trimtab.operating.phrases import pause_in_brief, span
from trimtab.operating.report import Report
from trimtab_core.kube.cache import WatchCache, key_of
from trimtab_core.serving import background
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerStatus
from trimtab_scaler.resources.stored import Stored

_HEADER = (
    *("NAMESPACE", "NAME", "WORKLOAD", "MIN", "MAX", "REPLICAS", "DESIRED"),
    *("STATE", "PAUSED", "DECIDED", "WINNER", "TARGETS"),
)
_TICK_SECONDS = 0.2
_DELETED = AutoscalerStatus(state="Deleted")


async def show_status(autoscalers: Autoscalers, names: Sequence[str], form: str | None) -> None:
    found = await autoscalers.find(names)
    reports = [Report.of(stored, autoscalers.clock.now()) for stored in found]
    if form:
        print_data({"items": [report.data() for report in reports]}, form)
    else:
        Table(_trim(_HEADER, autoscalers)).print(_trim(_row(report), autoscalers) for report in reports)
    if not reports:
        remark(autoscalers.none_found)


async def watch_status(autoscalers: Autoscalers, names: Sequence[str], form: str | None) -> None:
    if not await autoscalers.find(names):
        remark(autoscalers.none_found)
    clock, table = autoscalers.clock, Table(_trim(_HEADER, autoscalers))
    cache = WatchCache(autoscalers.kube, AUTOSCALERS, Stored, clock=clock, namespace=autoscalers.namespace)
    changes: list[tuple[Report, bool]] = []

    def on_change(old: Stored | None, new: Stored | None) -> None:
        stored, now = new or old, clock.now()
        if stored is None or (names and stored.metadata.name not in names):
            return
        report = Report.of(stored, now)
        if old is None or new is None or _gist(report) != _gist(Report.of(old, now)):
            changes.append((report, new is None))

    cache.subscribe(on_change)
    async with background(cache.run()):
        await cache.wait_tried()
        was_broken = False
        while True:
            was_broken = _tell_of_trouble(cache, autoscalers.namespace, was_broken)
            changes.sort(key=lambda change: key_of(change[0].stored))
            if form:
                for report, deleted in changes:
                    print_data(report.data() | {"deleted": deleted}, form, streaming=True)
            else:
                shown = (replace(r, status=_DELETED, pause=None) if deleted else r for r, deleted in changes)
                table.print(_trim(_row(report), autoscalers) for report in shown)
            changes.clear()
            await clock.sleep(_TICK_SECONDS)


def _tell_of_trouble(cache: WatchCache[Stored], namespace: str, was_broken: bool) -> bool:
    """A broken watch must not pass for a quiet cluster."""
    error = cache.error
    if error and error.code in (401, 403, 404):
        raise in_plain_words(error, "watch" if cache.listed else "list", namespace)
    is_broken = error is not None and error.code != 410  # a 410 only asks for a new listing
    if is_broken != was_broken:
        remark(f"The watch broke, and is being retried: {error}" if is_broken else "Watching again.")
    return is_broken


def _gist(report: Report) -> Row:
    """The row, but for its age."""
    return _row(replace(report, status=report.status.model_copy(update={"observed_time": None})))


def _row(report: Report) -> Row:
    status, age = report.status, report.age_seconds
    cells = (
        *key_of(report.stored),
        report.workload,
        *report.bounds,
        status.current_replicas,
        status.desired_replicas,
        status.state or ("Unreadable" if report.unreadable else "NoDecision"),
        report.pause and pause_in_brief(report.pause, report.now),
        None if age is None else span(age),
        status.winner,
        status.summary,
    )
    return ["-" if cell is None else str(cell) for cell in cells]


def _trim(row: Row, autoscalers: Autoscalers) -> Row:
    """As with kubectl, the namespace shows only with -A."""
    return row[1:] if autoscalers.namespace else row
