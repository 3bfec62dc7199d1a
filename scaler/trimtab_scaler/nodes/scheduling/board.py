"""The simulation's state: a row for each node, what is free on it, and the moves made so far.

Pods that are alike are placed as one batch, and every question is put to all rows at once. Whoever proposes a
placement, it is made here, so that no plan breaks a constraint.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from trimtab_core.kube.pods import Amounts
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.peers import Peer, Peers, Tally
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME, Filter, Flags, Numbers, Room, RoomIndex
from trimtab_scaler.nodes.scheduling.rules import MANY, Layout, Near, Rule, rules_of
from trimtab_scaler.nodes.scheduling.traits import Traits, booked_requests
from trimtab_scaler.nodes.scheduling.volumes import ATTACHMENTS, Storage, VolumeNeeds

_HUGE = 2**56
"""Above any real amount, and low enough for a node's worth of them to be added up."""


@dataclass(frozen=True, slots=True, eq=False)
class Need:
    """All that one kind of pod asks of a node."""

    peer: Peer
    requests: Numbers
    filters: Sequence[Filter]
    admitted: Flags
    """The rooms that pass all the filters."""
    rules: Sequence[Rule]
    problem: str
    """Why no node can be counted on, as a phrase that follows "the pod"."""
    shared: Sequence[tuple[int, Tally]] = ()
    """For each claim that other pods use too, the column of its attachments and its users on each row."""

    def first_requests(self, rows: Numbers) -> Numbers:
        """For each row, what the first such pod takes besides its requests."""
        extra = np.zeros((len(rows), len(self.requests)), np.int64)
        for column, users in self.shared:
            extra[:, column] += 1000 * (users.up_to(rows.max(initial=0) + 1)[rows] == 0)
        return extra


@dataclass(slots=True, eq=False)
class Batch:
    need: Need
    pods: list[PlacedPod]
    placed: int = 0

    @property
    def left(self) -> int:
        return len(self.pods) - self.placed


class Move(NamedTuple):
    batch: Batch
    rows: Numbers
    counts: Numbers


class Board:
    def __init__(
        self,
        rooms: Sequence[Room],
        newcomers: Sequence[PlacedPod],
        storage: Storage,
        namespaces: Mapping[str, Mapping[str, str]],
        spare_rows: int,
    ) -> None:
        """Row n starts as room n. Only residents and `newcomers` can be placed later."""
        most_rows = len(rooms) + spare_rows
        self.rooms = rooms
        self.size = len(rooms)
        self.moves: list[Move] = []
        """In an order that the scheduler would accept."""
        self.resources = list(
            dict.fromkeys(["cpu", "memory", "pods", *(n for r in rooms for n in r.allocatable)])
        )
        self.present: Flags = np.arange(most_rows) < len(rooms)
        self.received = np.zeros(most_rows, np.int64)
        """How many pods have been placed on each row."""
        self.free = np.zeros((most_rows, len(self.resources)), np.int64)
        self._room_of = np.arange(most_rows)
        self._storage = storage
        self._index = RoomIndex(rooms)
        self._peers = Peers([*(p for room in rooms for p in room.residents), *newcomers], namespaces, storage)
        self._needs: dict[Hashable, Need] = {}
        self._undo: list[Callable[[], object]] = []
        self.allocatable = np.array([self._capacity(room) for room in rooms], np.int64).reshape(
            len(rooms), len(self.resources)
        )
        self.free[: len(rooms)] = np.maximum(self.allocatable - self._settle(rooms), 0)

    @property
    def layout(self) -> Layout:
        return Layout(self._index, self._room_of[: self.size], self.present[: self.size])

    @property
    def has_spare_row(self) -> bool:
        return self.size < len(self.free)

    def traits_of(self, pod: PlacedPod) -> Traits:
        return self._peers.of(pod).traits

    def batches(
        self, pods: Iterable[PlacedPod], requests_of: Callable[[PlacedPod], Amounts] | None = None
    ) -> list[Batch]:
        """In the order to place them: by priority, those that follow others last, and the largest first."""
        alike: dict[Need, list[PlacedPod]] = defaultdict(list)
        for pod in pods:
            peer, volumes = self._peers.once_placed(pod), self._storage.needs(pod)
            requests = requests_of(pod) if requests_of else peer.traits.requests
            key = peer, volumes, None if requests is peer.traits.requests else frozenset(requests.items())
            if key not in self._needs:
                self._needs[key] = self._need(peer, requests, volumes)
            alike[self._needs[key]].append(pod)

        def order(need: Need) -> tuple[object, ...]:
            spec = need.peer.traits.spec
            return bool(spec.affinity.pod_affinity.required), -spec.priority, *(-need.requests[:2]).tolist()

        return [Batch(need, alike[need]) for need in sorted(alike, key=order)]

    def fitting(self, need: Need, rows: Numbers) -> Numbers:
        """How many such pods each row has the resources, labels and taints for."""
        fit = need.admitted[self._room_of[rows]] * MANY
        for column in need.requests.nonzero()[0]:
            fit = np.minimum(fit, self.free[rows, column] // need.requests[column])
        if need.shared:
            left = self.free[rows] - need.first_requests(rows)
            each = np.where(need.requests > 0, left // np.maximum(need.requests, 1), MANY)
            fit = np.minimum(fit, each.min(axis=1)) * (left >= 0).all(axis=1)
        return fit

    def allowed(self, rules: Iterable[Rule], rows: Numbers) -> Numbers:
        allowed = np.full(len(rows), MANY)
        for rule in rules:
            allowed = np.minimum(allowed, rule.allowance(self.layout)[rows])
        return allowed

    def why_not(self, need: Need, row: int) -> str | None:
        for flags, complaint in need.filters:
            if not flags[self._room_of[row]]:
                return complaint
        requests = need.requests + need.first_requests(np.array([row]))[0]
        if short := [self.resources[column] for column in np.flatnonzero(requests > self.free[row])]:
            return f"has too little {' and '.join(short)}"
        return next((rule.complaint for rule in need.rules if not rule.allowance(self.layout)[row]), None)

    def place(self, batch: Batch, rows: Numbers, most: Numbers | None = None, limit: int = MANY) -> int:
        """First fit over `rows`, which must be present, with at most `most` on each. Gives how many went."""
        need, before = batch.need, batch.placed
        room = self.fitting(need, rows) if most is None else np.minimum(self.fitting(need, rows), most)
        for taken, counts in self.deal(need.rules, min(batch.left, limit), rows, room):
            self._occupy(batch, taken, counts, 1)
            self.moves.append(Move(batch, taken, counts))
            self._undo.append(self._take_back)
        return batch.placed - before

    def deal(
        self, rules: Sequence[Rule], count: int, rows: Numbers, room: Numbers
    ) -> Iterable[tuple[Numbers, Numbers]]:
        """Rows and counts, round by round. Each round's pods must have arrived before the next is asked
        for."""
        usable = room > 0
        rows, room = rows[usable], room[usable]
        while count and len(rows):
            counts = self._one_round(rules, count, rows, room)
            taken = counts.nonzero()[0]
            if not len(taken):
                return
            yield rows[taken], counts[taken]
            count -= int(counts.sum())
            room = room - counts
            if not rules:
                return

    def book(self, need: Need, rows: Numbers, counts: Numbers) -> None:
        """Lets the rules count pods on rows, which take no room there."""
        self._peers.arrive(need.peer, rows, counts)
        self._undo.append(partial(self._peers.arrive, need.peer, rows, -counts))

    def copy_rows(self, row: int, count: int) -> Numbers:
        """New nodes like the room that `row` started as, which must have been given no pods."""
        rows = np.arange(self.size, self.size + count)
        self.size += count
        self._room_of[rows], self.free[rows], self.present[rows] = row, self.free[row], True
        self._undo.append(partial(setattr, self, "size", self.size - count))
        for pod in self.rooms[row].residents:
            peer, ones = self._peers.of(pod), np.ones(count, np.int64)
            self._peers.arrive(peer, rows, ones)
            self._undo.append(partial(self._peers.arrive, peer, rows, -ones))
        return rows

    def set_present(self, rows: Numbers | int, present: bool) -> None:
        self._undo.append(partial(self.present.__setitem__, rows, self.present[rows].copy()))
        self.present[rows] = present

    def checkpoint(self) -> int:
        return len(self._undo)

    def roll_back(self, checkpoint: int) -> None:
        while len(self._undo) > checkpoint:
            self._undo.pop()()

    def _one_round(self, rules: Sequence[Rule], count: int, rows: Numbers, room: Numbers) -> Numbers:
        layout = self.layout
        shared: list[tuple[Numbers, Numbers]] = []
        for rule in rules:
            allowance = rule.allowance(layout)[rows]
            room = np.minimum(room, allowance)
            if rule.counts_itself and rule.key != HOSTNAME:
                shared.append((layout.domains(rule.key)[rows], allowance))
        # Where the first of a group that keeps together goes decides where the rest may.
        leads = any(isinstance(rule, Near) and rule.counts_itself for rule in rules)
        if not shared and not leads:
            return np.asarray(np.minimum(room, np.maximum(count - (room.cumsum() - room), 0)))
        counts = np.zeros(len(rows), np.int64)
        while count and room[first := (room > 0).argmax()]:
            counts[first] = taken = min(count, int(room[first]))
            count = 0 if leads else count - taken
            room[first] = 0
            for domains, allowance in shared:
                if domains[first]:
                    allowance[domains == domains[first]] -= taken
                    room = np.minimum(room, allowance)
        return counts

    def _occupy(self, batch: Batch, rows: Numbers, counts: Numbers, sign: int) -> None:
        need, counts = batch.need, sign * counts
        self.free[rows] -= counts[:, None] * need.requests
        self.received[rows] += counts
        unattached = need.first_requests(rows) if need.shared else None
        self._peers.arrive(need.peer, rows, counts)
        if unattached is not None:
            self.free[rows] -= unattached - need.first_requests(rows)
        batch.placed += int(counts.sum())

    def _take_back(self) -> None:
        self._occupy(*self.moves.pop(), -1)

    def _need(self, peer: Peer, requests: Amounts, volumes: VolumeNeeds) -> Need:
        spec, index = peer.traits.spec, self._index
        problem = (
            "uses a resource claim, which trimtab cannot simulate"
            if spec.resource_claims
            else volumes.problem
        )
        filters = [*index.selecting(spec), *index.tolerating(spec)]
        filters += [(index.satisfying(terms), "cannot reach the pod's volume") for terms in volumes.places]
        nowhere = np.zeros(len(self.rooms), np.bool_)
        filters += [(nowhere, f"has no {name}") for name in requests if name not in self.resources]
        filters += [(nowhere, f"is no help: the pod {problem}")] if problem else []
        vector = np.array(self._vector({**requests, **dict(volumes.attachments)}), np.int64)
        rules = list(rules_of(peer, self._peers, index))
        shared = [
            (self.resources.index(claim.resource), self._peers.tally(self._peers.using(claim)))
            for claim in peer.claims
            if claim.resource in self.resources
        ]
        return Need(peer, vector, filters, index.passing(filters), rules, problem, shared)

    def _vector(self, amounts: Amounts) -> list[int]:
        return [min(amounts.get(name, 0), _HUGE) for name in self.resources]

    def _capacity(self, room: Room) -> list[int]:
        unlimited = {name: _HUGE for name in self.resources if name.startswith(ATTACHMENTS)}
        return self._vector({**unlimited, **room.allocatable})

    def _settle(self, rooms: Sequence[Room]) -> Numbers:
        """Seats the residents, and gives what they use of each room."""
        used = np.zeros_like(self.allocatable)
        seats: dict[Peer, list[int]] = defaultdict(list)
        for row, room in enumerate(rooms):
            extra: Counter[str] = self._storage.attachments(room.residents)
            for pod in room.residents:
                peer = self._peers.of(pod)
                peer.rows.append(row)
                if pod.status.container_statuses or pod.status.init_container_statuses:
                    extra.update(booked_requests(pod, peer.traits))
                else:
                    seats[peer].append(row)
            if extra:
                used[row] += self._vector(extra)
        for peer, rows in seats.items():
            np.add.at(used, rows, self._vector(peer.traits.requests))
        return used
