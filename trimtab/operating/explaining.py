"""`trimtab explain`: getting the leader's latest decision."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from trimtab.commands.parameters import Kind, Target
from trimtab.operating.explanation import explanation
from trimtab.operating.leader import ANSWER_SECONDS, ask_leader, has_leader
from trimtab.operating.node_explanation import (
    find_node,
    group_explanation,
    node_explanation,
    stray_explanation,
)
from trimtab.operating.pod_explanation import GROWTH_REASONS, Event, PodReport, find_waiting, why_not_waiting
from trimtab.operating.report import REPORTS, GroupReport, Report
from trimtab.operating.sections import Rows, liveness
from trimtab.operating.sizer_explanation import sizer_explanation
from trimtab.operating.store import Store, Stores
from trimtab.output import Table, print_data
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.resources import EVENTS
from trimtab_scaler.resources.stored import Stored

ReportT = TypeVar("ReportT", bound=Report[Any])
Explained = tuple[Rows, dict[str, Any]]
"""In words, and as data."""

_IN_WORDS: dict[Kind, Callable[[Any, str | None], Rows]] = {
    Kind.AUTOSCALER: explanation,
    Kind.SIZER: sizer_explanation,
    Kind.NODE_GROUP: group_explanation,
}


async def show_explanation(stores: Stores, target: Target, form: str | None) -> None:
    if target.kind in _IN_WORDS:
        rows, data = await _own(stores, target)
    else:
        rows, data = await {Kind.NODE: _node, Kind.POD: _pod}[target.kind](stores, target.name)
    if form:
        print_data(data, form)
    else:
        Table().print(rows)


async def _own(stores: Stores, target: Target) -> Explained:
    store = stores.of(target.kind)
    report, why_stored = await _refresh(store, await store.find_one(target.name), REPORTS[target.kind])
    return _IN_WORDS[target.kind](report, why_stored), report.data() | liveness(why_stored)


async def _node(stores: Stores, name: str) -> Explained:
    groups = await stores.of(Kind.NODE_GROUP).find()
    owners = [each for each in groups if any(find_node(GroupReport.of(each, stores.clock.now()), name))]
    if not owners:
        with suppress(KubeError):  # only to catch a misspelling, which is not worth asking for more rights
            await stores.of(Kind.NODE).find_one(name)
    answers = await _refresh_groups(stores, owners or groups)
    data: dict[str, Any] = {"kind": "Node", "name": name, "nodeGroup": None, "node": None, "removal": None}
    for group, why_stored in answers:
        if any(found := find_node(group, name)):
            node, removal = (each and each.model_dump(mode="json") for each in found)
            data |= {"nodeGroup": group.name, "node": node, "removal": removal}
            return node_explanation(name, group, why_stored), data | liveness(why_stored)
    why_stored = next((why for _, why in answers if why), None)
    return stray_explanation(name, [group for group, _ in answers], why_stored), data | liveness(why_stored)


async def _pod(stores: Stores, name: str) -> Explained:
    pod = await stores.of(Kind.POD).find_one(name)
    answers, events, problems = [], [], []
    if why_not_waiting(pod) is None:
        try:
            answers = await _refresh_groups(stores, await stores.of(Kind.NODE_GROUP).find())
        except KubeError as error:
            problems.append(str(error))
        if not answers or not all(find_waiting(group, pod.metadata) for group, _ in answers):
            try:
                events = await _growth_events(stores, pod)
            except KubeError as error:
                problems.append(str(error))
    report = PodReport(pod, stores.clock.now(), answers, events, problems)
    return report.rows(), report.data()


async def _growth_events(stores: Stores, pod: Stored) -> list[Event]:
    """The latest of each reason. They are found by UID, since a StatefulSet's pods reuse their names."""
    only = {"fieldSelector": f"involvedObject.uid={pod.metadata.uid}"}
    events = await list_objects(stores.kube, EVENTS.path(pod.metadata.namespace), Event, only)
    events.sort(key=lambda event: event.time)
    latest = {event.reason: event for event in events if event.reason in GROWTH_REASONS}
    return [event for event in events if latest.get(event.reason) is event]


async def _refresh_groups(stores: Stores, groups: Sequence[Stored]) -> list[tuple[GroupReport, str | None]]:
    store = stores.of(Kind.NODE_GROUP)
    return await asyncio.gather(*(_refresh(store, group, GroupReport) for group in groups))


async def _refresh(store: Store, stored: Stored, kind: type[ReportT]) -> tuple[ReportT, str | None]:
    """The newest object, and if its status is not the leader's answer, why."""
    why_stored, question = None, f"Is `trimtab serve` running its {kind.role} role?"
    try:
        if kind.is_dated:
            stored, answered = await ask_leader(store, stored)
            why_stored = None if answered else f"no leader answered in {ANSWER_SECONDS:g} s. {question}"
        elif not await has_leader(store, kind.role):
            why_stored = f"no leader holds the Lease. {question}"
    except KubeError as error:
        if error.code == 404:
            raise
        why_stored = f"the leader could not be asked: {error}"
    return kind.of(stored, store.clock.now()), why_stored
