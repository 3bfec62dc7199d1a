"""Releasing node groups: their drains end, with their surges, and their nodes lose trimtab's taints."""

import asyncio
from collections.abc import Collection, Sequence
from typing import NamedTuple

from trimtab.commands.parameters import Kind
from trimtab.operating.leader import ask_leader
from trimtab.operating.releasing.ledger import Entry, Ledger
from trimtab.operating.releasing.marking import Released, mark
from trimtab.operating.store import Store, Stores
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.objects import Key
from trimtab_core.kube.resources import NODES
from trimtab_scaler.nodes.markers import LISTING_LAG_SECONDS, mark_of, marking, may_be_ending
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.resources.node_group import NodeGroupStatus, RemovalPhase, RemovalStatus
from trimtab_scaler.resources.pause import WITH_THE_REST
from trimtab_scaler.resources.stored import Stored

_ATTEMPTS = 5


class _Stopped(NamedTuple):
    """A group on which no leader will act again."""

    entry: Entry
    stored: Stored
    undone: Sequence[RemovalStatus]
    ending: Sequence[RemovalStatus]
    """Too late to undo."""
    members: Collection[str]


async def release_groups(
    stores: Stores, ledger: Ledger, groups: Sequence[Stored], *, are_all: bool
) -> set[Key]:
    """Gives the Autoscalers that their drains had asked for a spare replica."""
    store, value = stores.of(Kind.NODE_GROUP), WITH_THE_REST if are_all else "true"
    marked = await asyncio.gather(*(mark(store, ledger, group, value) for group in groups))
    stopped = await asyncio.gather(*(_stop(store, ledger, each) for each in marked if each))
    owners = {name: group.entry for group in stopped for name in group.members}
    ending = {removal.node: group.entry for group in stopped for removal in group.ending}
    # A node that no group lists is nobody's only if every group has stopped.
    sweeps = are_all and all(marked)
    with ledger.open(NODES).attempt("look for trimtab's taints"):
        for node in await list_objects(stores.kube, NODES.path(), Node, {}):
            is_ours = bool(mark_of(node)[0]) and (sweeps or node.name in owners)
            is_orphan = is_ours and node.name not in owners
            if node.name in ending or (is_orphan and may_be_ending(node, store.clock.now())):
                (ending.get(node.name) or ledger.open(NODES, name=node.name)).errors.append(
                    f"{node.name} keeps its taint for now, since its machine may be being deleted. "
                    "That is known within 2 minutes, or when the node goes"
                )
            elif is_ours:
                entry = owners.get(node.name) or ledger.open(NODES, name=node.name)
                with entry.attempt(f"untaint {node.name}"):
                    await _untaint(stores.kube, ledger, entry, node)
    for group in stopped:
        await _end_drains(store, ledger, group)
    surges = (surge for group in stopped for removal in group.undone for surge in removal.surges)
    return {(surge.namespace, surge.autoscaler) for surge in surges}


def is_too_late(removal: RemovalStatus, now: float) -> bool:
    """As the leader judges it: a machine that may be ending must stay closed to pods."""
    age = now - removal.progressed.timestamp()
    return removal.phase is RemovalPhase.DELETING and age < LISTING_LAG_SECONDS


async def _stop(store: Store, ledger: Ledger, released: Released) -> _Stopped:
    entry, stored = released
    status, answered = stored.read_status(NodeGroupStatus), False
    if not ledger.dry_run and (status.removals or any(node.unneeded_since for node in status.nodes)):
        # The leader may be about to taint. It answers for a group only once its last plan is carried out.
        with entry.attempt("ask the leader"):
            stored, answered = await ask_leader(store, stored)
    removals = stored.read_status(NodeGroupStatus).removals
    # A leader sees the cloud, so what it keeps is ending.
    ending = [each for each in removals if answered or is_too_late(each, store.clock.now())]
    undone = [each for each in status.removals if each.node not in {kept.node for kept in ending}]
    members = {node.name for node in status.nodes} | {removal.node for removal in status.removals}
    return _Stopped(entry, stored, undone, ending, members)


async def _untaint(kube: KubeClient, ledger: Ledger, entry: Entry, node: Node) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        if (found := mark_of(node)[0]) is None:
            return
        try:
            if not ledger.dry_run:
                await kube.send(Request("PATCH", NODES.path(name=node.name), marking(node, None)))
            entry.done.append(f"lifted the taint {found.taint().key} from {node.name}")
            return
        except KubeError as error:
            if error.code == 404:
                return
            if error.code != 409 or attempt == _ATTEMPTS:
                raise
        node = await kube.get(NODES.path(name=node.name), Node)


async def _end_drains(store: Store, ledger: Ledger, group: _Stopped) -> None:
    """The replicas role reads surges from this status, and may well outlive the nodes role."""
    undone, saved = {removal.node for removal in group.undone}, group.stored.status.get("removals", [])
    left = [removal for removal in saved if removal.get("node") not in undone]
    with group.entry.attempt("end its drains"):
        if left != saved and not ledger.dry_run:
            await store.amend_status(group.stored, {"removals": left})
        for removal in group.undone:
            group.entry.done.append(f"called off the removal of {removal.node}")
            group.entry.done.extend(
                f"withdrew the surge of autoscaler/{surge.autoscaler} in {surge.namespace}"
                for surge in removal.surges
            )
