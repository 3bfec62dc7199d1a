"""`trimtab status`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trimtab.commands.parameters import Kind, Target
from trimtab.operating.report import REPORTS, SIDE_KINDS, Report
from trimtab.operating.store import Store, Stores
from trimtab.output import Row, Table, print_data, remark, say
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.objects import key_of
from trimtab_core.tasks import background
from trimtab_scaler.resources.stored import Stored

_TICK_SECONDS = 0.2
_AUTOSCALERS = (Target(Kind.AUTOSCALER),)


async def show_status(stores: Stores, targets: Sequence[Target], form: str | None) -> None:
    found = await (_named(stores, targets) if targets else _everything(stores))
    reports = {
        kind: [REPORTS[kind].of(stored, stores.clock.now()) for stored in objects]
        for kind, objects in found.items()
        if objects
    }
    if form:
        lists = {REPORTS[kind].listed_under: [r.data() for r in listed] for kind, listed in reports.items()}
        print_data({"items": [], **lists}, form)
        return
    for number, (kind, listed) in enumerate(reports.items()):
        if number:
            say("")
        store = stores.of(kind)
        _table(store).print(_row(report, store) for report in listed)


async def _named(stores: Stores, targets: Sequence[Target]) -> dict[Kind, list[Stored]]:
    found = {}
    for store, names in stores.named_by(targets):
        found[Kind(store.resource.kind)] = objects = await store.find(names)
        if not objects:
            remark(store.none_found)
    return found


async def _everything(stores: Stores) -> dict[Kind, list[Stored]]:
    others = {kind: await stores.visible(kind) for kind in SIDE_KINDS}
    try:
        return await _named(stores, _AUTOSCALERS) | others
    except KubeError as error:
        if error.code != 404 or not any(others.values()):  # each role needs only its own CRD
            raise
        return others


async def watch_status(stores: Stores, targets: Sequence[Target], form: str | None) -> None:
    ((store, names),) = stores.named_by(targets or _AUTOSCALERS)
    if not await store.find(names):
        remark(store.none_found)
    clock, table, report_of = store.clock, _table(store), REPORTS[store.resource.kind].of
    cache = WatchCache(store.kube, store.resource, Stored, clock=clock, namespace=store.namespace)
    changes: list[tuple[Report[Any], bool]] = []

    def on_change(old: Stored | None, new: Stored | None) -> None:
        stored, now = new or old, clock.now()
        if stored is None or (names and stored.metadata.name not in names):
            return
        report = report_of(stored, now)
        if old is None or new is None or _gist(report) != _gist(report_of(old, now)):
            changes.append((report, new is None))

    cache.subscribe(on_change)
    async with background(cache.run()):
        await cache.wait_tried()
        was_broken = False
        while True:
            was_broken = _tell_of_trouble(cache, store, was_broken)
            changes.sort(key=lambda change: key_of(change[0].stored))
            if form:
                for report, deleted in changes:
                    print_data(report.data() | {"deleted": deleted}, form, streaming=True)
            else:
                table.print(_row(_as_deleted(r) if deleted else r, store) for r, deleted in changes)
            changes.clear()
            await clock.sleep(_TICK_SECONDS)


def _tell_of_trouble(cache: WatchCache[Stored], store: Store, was_broken: bool) -> bool:
    """A broken watch must not pass for a quiet cluster."""
    error = cache.error
    if error and error.code in (401, 403, 404):
        raise store.in_plain_words(error, "watch" if cache.listed else "list", store.namespace)
    is_broken = error is not None and error.code != 410  # a 410 only asks for a new listing
    if is_broken != was_broken:
        remark(f"The watch broke, and is being retried: {error}" if is_broken else "Watching again.")
    return is_broken


def _as_deleted(report: Report[Any]) -> Report[Any]:
    return replace(report, status=report.read_status({"state": "Deleted"}), pause=None)


def _gist(report: Report[Any]) -> tuple[object, ...]:
    """The row, but for its age."""
    return replace(report, status=report.status.model_copy(update={"observed_time": None})).cells()


def _table(store: Store) -> Table:
    """As with kubectl, the namespace shows only with -A."""
    return Table(("NAMESPACE",) * store.spans_namespaces + REPORTS[store.resource.kind].header)


def _row(report: Report[Any], store: Store) -> Row:
    cells = (report.stored.metadata.namespace,) * store.spans_namespaces + report.cells()
    return ["-" if cell is None else str(cell) for cell in cells]
