"""The new nodes that may be bought: their order of preference, their prices, and the limits on them."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.scheduling.rooms import Flags, Numbers
from trimtab_scaler.nodes.simulation import Offer, Simulation, is_gpu

NODES = "nodes"
"""The name of the cluster's limit on their number."""
_CORES_PER_GPU = 16
_BYTES_PER_CORE = 8 * 2**30
"""About what clouds charge the same for."""


def sizes_of(simulation: Simulation, rows: Numbers) -> NDArray[np.float64]:
    """In cores, with memory and GPUs converted. It stands in for a price that nobody gave."""
    board = simulation.board
    weights = [1, 1 / _BYTES_PER_CORE, *(_CORES_PER_GPU * is_gpu(name) for name in board.resources[2:])]
    return np.asarray(board.allocatable[rows] @ np.array(weights) / 1000)


class Market:
    def __init__(self, simulation: Simulation, offers: Sequence[Offer]) -> None:
        self.simulation, self.board, self.offers = simulation, simulation.board, offers
        self.rows = np.array([offer.row for offer in offers], np.int64)
        self.populations = np.array([offer.population for offer in offers], np.int64)
        self.bought: dict[int, int] = {}
        """For each new row, the number of its offer."""
        self._given_prices = np.array([offer.census.group.spec.price_per_hour or 0.0 for offer in offers])
        ranks = [(-offer.census.priority, not offer.census.group.spec.price_per_hour) for offer in offers]
        order = sorted(set(ranks))
        self._tiers = np.array([order.index(rank) for rank in ranks], np.int64)
        self._observes = np.array([offer.census.only_observes for offer in offers], np.int64)
        back_offs = (offer.census.launches.back_off for offer in offers)
        self._failed_at = np.array([b.failed_at.timestamp() if b else -np.inf for b in back_offs])

        self._groups = groups = list(dict.fromkeys(offer.census for offer in offers))
        uses = [[int(offer.census is census) for offer in offers] for census in groups]
        budgets = [min(census.headroom, simulation.most_new) for census in groups]
        self._limit_names = ["maxSize"] * len(groups)
        for name, limit in simulation.policy.limits.items():
            uses.append(self._amounts(name, self.rows).tolist())
            layout = self.board.layout
            counted = [*simulation.rows.values(), *layout.rooms[list(simulation.upcoming)].tolist()]
            budgets.append(max(0, limit - sum(self._amounts(name, np.array(counted, np.int64)).tolist())))
            self._limit_names.append(f"the cluster's limit on {name}")
        self.uses = np.array(uses, np.int64).reshape(len(uses), len(offers))
        self.budgets = np.array(budgets, np.int64)

    @classmethod
    def of_stock(cls, simulation: Simulation, stock: Mapping[Offer, int]) -> Self:
        """Just these nodes, whatever the limits."""
        market = cls(simulation, list(stock))
        market.uses, market.budgets = np.eye(len(stock), dtype=np.int64), np.array(list(stock.values()))
        market.populations -= market.budgets  # as they were when these nodes were ordered
        return market

    def stages(self, batch: Batch) -> Numbers:
        """For each offer, when its turn comes. One that has failed these very pods goes behind the untried,
        even after its back-off, or two groups that are out of stock would take turns for ever."""
        since = (
            min(pod.metadata.created_at for pod in batch.pods) if not batch.pods[0].spec.node_name else np.inf
        )
        return np.asarray(self._tiers + len(self.offers) * ((self._failed_at >= since) + 2 * self._observes))

    def prices(self, batches: Sequence[Batch]) -> NDArray[np.float64]:
        """Where none is given, the share of the demand that a node could hold: the cheapest wastes least."""
        board = self.board
        demand = sum((b.need.requests[:2].astype(float) * b.left for b in batches), np.zeros(2))
        per_unit = (
            np.divide(1, demand, out=np.zeros(2), where=demand > 0) if demand.any() else np.array([1, 0])
        )
        shares = board.allocatable[self.rows, :2] @ per_unit
        gpus = sum(board.allocatable[self.rows, c] for c, name in enumerate(board.resources) if is_gpu(name))
        waste = np.maximum(shares / max(shares.max(), 1e-18), 1e-6) * (1 + gpus * _CORES_PER_GPU / 1000)
        return np.where(self._given_prices > 0, self._given_prices, waste)

    def limit_to(self, nodes: int) -> None:
        self.uses = np.vstack([self.uses, np.ones((1, len(self.offers)), np.int64)])
        self.budgets = np.append(self.budgets, nodes)
        self._limit_names.append("the limit for one purchase")

    def close(self, census: Census) -> None:
        if census in self._groups:
            self.budgets[self._groups.index(census)] = 0

    def is_over_cluster_limit(self, batch: Batch) -> bool:
        """Whether some group could grow for these pods, but for the limits on the whole cluster."""
        is_short, groups = self.uses > self.budgets[:, None], len(self._groups)
        is_held = is_short[groups:].any(axis=0) & ~is_short[:groups].any(axis=0)
        return bool(self.board.fitting(batch.need, self.rows[is_held]).any())

    def affordable(self) -> Flags:
        return np.asarray((self.uses <= self.budgets[:, None]).all(axis=0))

    def stock(self) -> Numbers:
        """How many of each offer the limits allow."""
        allowed = np.where(
            self.uses > 0, self.budgets[:, None] // np.maximum(self.uses, 1), self.simulation.most_new
        )
        return np.asarray(allowed.min(axis=0))

    def limit_reached(self, number: int) -> str | None:
        short = np.flatnonzero(self.uses[:, number] > self.budgets)
        return self._limit_names[short[0]] if len(short) else None

    def take(self, number: int) -> int:
        """Buys one node of the offer, and gives its row."""
        row = int(self.board.copy_rows(self.offers[number].row, 1)[0])
        self.bought[row] = number
        self.budgets -= self.uses[:, number]
        self.populations[number] += 1
        return row

    def take_rarest(self, numbers: Numbers) -> int | None:
        """From whichever of these offers has the fewest nodes, which balances zones."""
        left = numbers[(self.uses[:, numbers] <= self.budgets[:, None]).all(axis=0)]
        return self.take(int(left[self.populations[left].argmin()])) if len(left) else None

    def give_back(self, row: int) -> None:
        number = self.bought.pop(row)
        self.board.set_present(row, False)
        self.budgets += self.uses[:, number]
        self.populations[number] -= 1

    def _amounts(self, name: str, rooms: Numbers) -> Numbers:
        if name in self.board.resources:
            return np.asarray(self.board.allocatable[rooms, self.board.resources.index(name)])
        return np.full(len(rooms), 1000 * (name == NODES))
