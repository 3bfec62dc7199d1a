"""One pass's board: the cluster's nodes, those on their way, and an offer for each kind of new node."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.growing.expected import Arrival
from trimtab_scaler.nodes.markers import is_up, unmarked_taints
from trimtab_scaler.nodes.new_node import allocatable_of
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.scheduling.board import Board
from trimtab_scaler.nodes.scheduling.rooms import Numbers, Room
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.providers.protocol import InstanceState
from trimtab_scaler.providers.shapes import ZONE_LABEL
from trimtab_scaler.resources.node_group import MAX_TRACKED_NODES


@dataclass(slots=True, eq=False)
class Offer:
    """A new node of one group in one zone."""

    census: Census
    room: Room
    row: int
    """A row that stands for it, and is not present."""
    population: int
    """How many such nodes there are, or soon will be."""


def is_gpu(resource: str) -> bool:
    return resource.endswith("/gpu")


class Simulation:
    def __init__(
        self,
        censuses: Sequence[Census],
        cluster: Cluster,
        waiting: Sequence[PlacedPod],
        policy: Policy,
        now: float,
        expected: Sequence[Arrival] = (),
    ) -> None:
        self.censuses, self.cluster, self.policy, self.now = censuses, cluster, policy, now
        ending = {
            i.id.lower() for c in censuses for i in c.cloud.instances if i.state is InstanceState.DELETING
        }
        self.nodes = sorted(
            (node for node in cluster.nodes if node.machine not in ending), key=lambda n: n.name
        )
        self.rows = {node.name: row for row, node in enumerate(self.nodes)}
        rooms = [self._room(node) for node in self.nodes]
        self.offers_of: dict[Census, list[Offer]] = {census: [] for census in censuses}
        for census in censuses:
            zones = Counter(node.metadata.labels.get(ZONE_LABEL) for node in census.members if is_up(node))
            for room in census.new_nodes.rooms:
                self.offers_of[census].append(
                    Offer(census, room, len(rooms), zones[room.labels.get(ZONE_LABEL)])
                )
                rooms.append(room)
        self.offers = [offer for offers in self.offers_of.values() for offer in offers]
        self.most_new = max(MAX_TRACKED_NODES, len(waiting))
        """Of one group in one pass. A limit that pods could reach would send the rest to dearer groups."""
        # Each new node is for a pod, or for its group's minimum.
        spare = len(cluster.pods) + sum(
            2 * self._upcoming(c) + min(c.min_size, self.most_new) for c in censuses
        )
        if expected:
            spare += sum(arrival.count for arrival in expected) + sum(map(self._upcoming, censuses))
        claims = [claim for arrival in expected for claim in arrival.claims]
        storage = cluster.storage.including(claims) if claims else cluster.storage
        newcomers = [*waiting, *(arrival.pod for arrival in expected)]
        namespaces = {each.metadata.name: each.metadata.labels for each in cluster.namespaces}
        # A node that is planned and then dropped leaves its row behind, and another may be planned for it.
        self.board = board = Board(rooms, newcomers, storage, namespaces, 2 * spare)
        board.present[[offer.row for offer in self.offers]] = False

        self.utilization = self._utilization()
        is_open = (row for row, node in enumerate(self.nodes) if is_up(node) and not node.spec.unschedulable)
        self._open = np.array(sorted(is_open, key=lambda row: -self.utilization[row]), np.int64)
        self.set_upcoming({row: offer for census in censuses for row, offer in self._on_their_way(census)})

    def set_upcoming(self, upcoming: Mapping[int, Offer]) -> None:
        """The nodes on their way, by row."""
        self.upcoming = upcoming
        self._upcoming_rows = np.array(list(upcoming), np.int64)

    def destinations(self, *, upcoming: bool) -> Numbers:
        """The fullest first, so that the emptiest stay free to go."""
        rows = np.concatenate([self._open, self._upcoming_rows]) if upcoming else self._open
        return rows.compress(self.board.present[rows])

    @contextmanager
    def without(self, rows: Sequence[int]) -> Iterator[None]:
        """These nodes are no destinations for a while, though their pods still count."""
        is_open = self._open
        self._open = is_open[~np.isin(is_open, rows)]
        try:
            yield
        finally:
            self._open = is_open

    def has_gpus(self, node: Node) -> bool:
        return any(
            is_gpu(name) and amount
            for name, amount in self.board.rooms[self.rows[node.name]].allocatable.items()
        )

    def _room(self, node: Node) -> Room:
        allocatable = allocatable_of(node.status.allocatable, self.cluster.attach_limits.get(node.name, {}))
        cutoff = self.policy.expendable_priority
        residents = [pod for pod in self.cluster.pods_on(node.name) if pod.spec.priority >= cutoff]
        return Room(node.metadata.labels, unmarked_taints(node), allocatable, residents, node.name)

    def _utilization(self) -> list[float]:
        """The larger of the CPU and memory shares that are requested. A GPU node is judged by its GPUs."""
        board, count = self.board, len(self.nodes)
        allocatable = board.allocatable[:count]
        shares = (allocatable - board.free[:count]) / np.maximum(allocatable, 1)
        gpus = [column for column, name in enumerate(board.resources) if is_gpu(name)]
        by_gpus = shares[:, gpus].max(axis=1, initial=0)
        return list(
            map(float, np.where(allocatable[:, gpus].any(axis=1), by_gpus, shares[:, :2].max(axis=1)))
        )

    def _upcoming(self, census: Census) -> int:
        return min(census.upcoming, 5 * self.most_new)

    def _on_their_way(self, census: Census) -> list[tuple[int, Offer]]:
        offers = self.offers_of[census]
        coming: Counter[Offer] = Counter()
        for _ in range(self._upcoming(census) if offers else 0):
            offer = min(offers, key=lambda offer: offer.population)  # as clouds even out a group's zones
            offer.population += 1
            coming[offer] += 1
        return [
            (row, o) for o, count in coming.items() for row in self.board.copy_rows(o.row, count).tolist()
        ]
