"""Whether a node's pods would find room elsewhere. Moves stay on the board, so no room is counted twice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from trimtab_core.kube.objects import Key, key_of
from trimtab_core.kube.pods import Amounts
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.scheduling.rooms import Numbers
from trimtab_scaler.nodes.scheduling.traits import Traits, requests_of
from trimtab_scaler.nodes.shrinking.surges import Surges
from trimtab_scaler.nodes.simulation import Simulation
from trimtab_scaler.nodes.successors import next_spec, unsized_spec

_MEMORY = 1
_YOUNG_SECONDS = 300
_MEMORY_STEP = 32 * 2**20 * 1000
"""Measured use is rounded up to this, so that pods which are nearly alike move as one batch."""


class Relocation:
    def __init__(self, simulation: Simulation, surges: Surges) -> None:
        self._simulation, self._surges, self._board = simulation, surges, simulation.board
        self._recreated: dict[tuple[Traits, str, bool], Amounts] = {}
        self.work = 0
        """How many batches have been tried."""

    def vacate(
        self, node: Node, *, upcoming: bool = False, floors: Mapping[Key, int] | None = None
    ) -> str | None:
        """Takes the node off the board and moves its pods; or changes nothing, and says why not. Ask
        `why_unmeasured` first."""
        checkpoint = self._board.checkpoint()
        for batch in self.lift(node, floors):
            if not self.settle(batch, upcoming=upcoming):
                reason = self._why_not(batch, upcoming)
                self._board.roll_back(checkpoint)
                return reason
        return None

    def lift(self, node: Node, floors: Mapping[Key, int] | None = None) -> list[Batch]:
        """`floors` are the surges already asked for. A surge needs room for its extra replica too."""
        self._board.set_present(self._simulation.rows[node.name], False)
        pods = self.movers(node)
        for workload, pod in self._surges.among(pods).items():
            pods += [pod] * ((floors or {}).get(workload.autoscaler, workload.floor or 0) > workload.alive)
        return self._board.batches(pods, self._requests)

    def settle(self, batch: Batch, *, upcoming: bool) -> bool:
        self.work += 1
        rows = self._simulation.destinations(upcoming=upcoming)
        self._board.place(batch, rows, self._really_free(batch, rows))
        return not batch.left

    def movers(self, node: Node) -> list[PlacedPod]:
        """A terminating pod has its successor already, except in a StatefulSet."""
        return [
            pod
            for pod in self._board.rooms[self._simulation.rows[node.name]].residents
            if not pod.follows_its_node
            and (
                pod.is_alive
                or ((owner := pod.metadata.controller) is not None and owner.kind == "StatefulSet")
            )
        ]

    def why_unmeasured(self, node: Node) -> str | None:
        used = self._simulation.cluster.memory_used
        pod = next(
            (p for p in self.movers(node) if self._asks_little(p) and key_of(p) not in self._measured), None
        )
        if pod is None:
            return None
        cause = "has not been asked, or gave no answer" if used is None else "has no sample of it"
        return (
            f"the pod {pod.title} requests little or no memory, and what it uses is unknown: "
            f"Prometheus {cause}. "
            "Give it a request, or check --prometheus-url and nodes.memoryQuery"
        )

    def _asks_little(self, pod: PlacedPod) -> bool:
        return self._board.traits_of(pod).requests.get("memory", 0) < self._simulation.policy.little_memory

    def _requests(self, pod: PlacedPod) -> Amounts:
        """Its successor may ask for more or less, and will use what it uses now."""
        requests, used = self._once_recreated(pod), self._used(pod)
        if used <= requests.get("memory", 0):
            return requests
        return {**requests, "memory": -(-used // _MEMORY_STEP) * _MEMORY_STEP}

    def _once_recreated(self, pod: PlacedPod) -> Amounts:
        traits, owner = self._board.traits_of(pod), pod.metadata.controller
        key = traits, owner.uid if owner else "", pod.metadata.resize_is_its_own
        if key not in self._recreated:
            cluster = self._simulation.cluster
            spec, requests = next_spec(pod, cluster), traits.requests
            if spec is not pod.spec:
                requests = requests_of(spec)
                # With admission down it would ask for this, and then wait for good.
                unsized = requests_of(unsized_spec(pod, cluster))
                if not (self._board.allocatable[:, :2] >= (unsized["cpu"], unsized["memory"])).all(1).any():
                    requests = Counter(requests) | Counter(unsized)
            self._recreated[key] = traits.requests if requests == traits.requests else requests
        return self._recreated[key]

    def _used(self, pod: PlacedPod) -> int:
        return self._measured.get(key_of(pod), 0)

    @cached_property
    def _measured(self) -> Mapping[Key, int]:
        """A pod too young to have been measured is taken to use as much as any of its kind."""
        simulation, traits_of = self._simulation, self._board.traits_of
        used = simulation.cluster.memory_used or {}
        pods = [pod for room in self._board.rooms for pod in room.residents] if used else []
        peaks: dict[tuple[Traits, object], int] = {}
        young = []
        for pod in pods:
            kind = traits_of(pod), pod.metadata.controller
            if (amount := used.get(key_of(pod))) is not None:
                peaks[kind] = max(amount, peaks.get(kind, 0))
            elif kind[1] and simulation.now - pod.metadata.created_at < _YOUNG_SECONDS:
                young.append((key_of(pod), kind))
        return {**used, **{key: peaks[kind] for key, kind in young if kind in peaks}}

    def _really_free(self, batch: Batch, rows: Numbers) -> Numbers | None:
        """The scheduler keeps what a pod requests free for it. Beyond that, only a measurement says so."""
        pod, memory = batch.pods[0], int(batch.need.requests[_MEMORY])
        asks_little = self._asks_little(pod)
        asked = (
            each.get("memory", 0) for each in (batch.need.peer.traits.requests, self._once_recreated(pod))
        )
        if not asks_little and self._used(pod) <= min(asked):
            return None
        excess, is_known = self._excess
        spare = np.maximum(self._board.free[rows, _MEMORY] - excess[rows], 0) // max(memory, _MEMORY_STEP)
        return np.asarray(spare * is_known[rows] if asks_little else spare)

    @cached_property
    def _excess(self) -> tuple[Numbers, Numbers]:
        """For each row, what its pods use above their requests, and whether all that might have been
        measured."""
        board, used = self._board, self._measured
        excess, is_known = np.zeros(len(board.free), np.int64), np.ones(len(board.free), np.int64)
        for row in self._simulation.rows.values():
            pods: Sequence[PlacedPod] = board.rooms[row].residents
            excess[row] = sum(
                max(0, self._used(p) - board.traits_of(p).requests.get("memory", 0)) for p in pods
            )
            is_known[row] = not any(
                p.is_alive and key_of(p) not in used and self._asks_little(p) for p in pods
            )
        return excess, is_known

    def _why_not(self, batch: Batch, upcoming: bool) -> str:
        subject = f"the pod {batch.pods[-1].title}"
        if batch.need.problem:
            return f"{subject} {batch.need.problem}"
        rows = self._simulation.destinations(upcoming=upcoming)
        if not len(rows):
            return f"{subject} has no other node to go to"
        # The emptiest that would take such a pod says the most.
        admitting = rows[batch.need.admitted[self._board.layout.rooms[rows]]]
        row = int((admitting if len(admitting) else rows)[-1])
        complaint = self._board.why_not(batch.need, row) or "has too little memory measured to be free"
        return f"{subject} fits on no other node; the likeliest {complaint}"
