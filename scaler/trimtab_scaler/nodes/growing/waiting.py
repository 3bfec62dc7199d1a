"""The pods that wait for a node, and what each group does for them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from trimtab_core.kube.objects import Metadata
from trimtab_core.times import parse_duration
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.growing.market import Market
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.state import Notice, Policy
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.node_group import MAX_WAITING, WaitingStatus

_EXAMPLES = 5
_NOTICES_A_PASS = 100
_MOST_NOTICES = 5000


def waiting_pods(cluster: Cluster, policy: Policy, now: float) -> list[PlacedPod]:
    """Oldest first. A nominated pod is left out: it waits only for the pods that it pre-empted to leave."""
    pods = [
        pod
        for pod in cluster.pods_on("")
        if pod.is_unschedulable
        and not pod.follows_its_node
        and pod.spec.priority >= policy.expendable_priority
        and not _is_delayed(pod, now)
    ]
    return sorted(pods, key=lambda pod: pod.metadata.seniority)


def _is_delayed(pod: PlacedPod, now: float) -> bool:
    if delay := pod.metadata.annotations.scale_up_delay:
        with suppress(ValueError):
            return now - pod.metadata.created_at < parse_duration(delay)
    return False


class Outcome:
    """What came of the waiting pods. Made once they are placed, and before the board changes again."""

    def __init__(self, market: Market, batches: Sequence[Batch]) -> None:
        self._market = market
        self._batches = sorted(batches, key=lambda batch: (not batch.left, batch.pods[0].metadata.seniority))
        simulation = market.simulation
        self._buying = {row: market.offers[number].census for row, number in market.bought.items()}
        self.nodes: Counter[Census] = Counter(self._buying.values())
        self.pods: Counter[Census] = Counter()
        self.examples: dict[str, list[Metadata]] = defaultdict(list)
        self._to_new: dict[Batch, Counter[Census]] = defaultdict(Counter)
        self._fits_on: dict[Batch, str] = {}
        seated: Counter[Batch] = Counter(dict.fromkeys(batches, 0))
        for batch, rows, counts in (move for move in market.board.moves if move.batch in seated):
            for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
                if census := self._buying.get(row):
                    self.pods[census] += count
                    if len(examples := self.examples[census.name]) < _NOTICES_A_PASS // 5:
                        examples.append(batch.pods[seated[batch]].metadata)
                elif offer := simulation.upcoming.get(row):
                    census = offer.census
                if census:
                    self._to_new[batch][census] += count
                else:
                    self._fits_on.setdefault(batch, simulation.nodes[row].name)
                seated[batch] += count

    def statuses(self) -> Mapping[Census, tuple[WaitingStatus, ...]]:
        def entry(batch: Batch, census: Census) -> WaitingStatus:
            metadata, owner = batch.pods[0].metadata, batch.pods[0].metadata.controller
            return WaitingStatus(
                namespace=metadata.namespace,
                owner=f"{owner.kind}/{owner.name}" if owner else "",
                examples=tuple(pod.metadata.name for pod in batch.pods[-_EXAMPLES:]),
                count=len(batch.pods),
                helped=census in self._to_new[batch],
                message=fit_message(self._verdict(batch, census)),
            )

        shown = self._batches[:MAX_WAITING]
        return {c: tuple(entry(batch, c) for batch in shown) for c in self._market.simulation.censuses}

    def unhelped(self) -> list[Notice]:
        """Of very many, the passes take turns."""
        simulation = self._market.simulation
        left = [(batch, pod) for batch in self._batches for pod in batch.pods[batch.placed :]][:_MOST_NOTICES]
        turns = -(-len(left) // _NOTICES_A_PASS)
        # With every group released, another autoscaler speaks for these pods.
        has_groups = not all(census.group.is_released for census in simulation.censuses)
        chosen = left[int(simulation.now // 2) % turns :: turns] if left and has_groups else []
        messages = {batch: self._why_no_group(batch) for batch in {batch for batch, _ in chosen}}
        return [Notice(pod.metadata, messages[batch]) for batch, pod in chosen]

    def _why_no_group(self, batch: Batch) -> str:
        if batch.need.problem:
            return f"no node group can grow for this pod: it {batch.need.problem}"
        groups = defaultdict(list)
        for census in self._market.simulation.censuses:
            groups[self._obstacle(batch, census) or "has planned all that it may in one pass"].append(
                census.name
            )
        reasons = "; ".join(f"{', '.join(names)}: {reason}" for reason, names in groups.items())
        return f"no node group can grow for this pod. {reasons}"

    def _verdict(self, batch: Batch, census: Census) -> str:
        if count := self._to_new[batch][census]:
            share = "it" if len(batch.pods) == 1 else f"{count} of the {len(batch.pods)} such pods"
            if not self.nodes[census]:
                return f"nodes are on their way for {share}"
            return f"{'would grow' if census.only_observes else 'is growing'} for {share}"
        if obstacle := self._obstacle(batch, census):
            return obstacle
        if others := self._to_new[batch]:
            return f"could take it, but {next(iter(others)).name} comes first by priority, price or zone"
        if node := self._fits_on.get(batch):
            return f"need not grow: the pod fits on {node}, where the scheduler has yet to put it"
        return "has planned all that it may in one pass"

    def _obstacle(self, batch: Batch, census: Census) -> str | None:
        market = self._market
        offers = market.simulation.offers_of[census]
        if batch.need.problem:
            return f"cannot help: the pod {batch.need.problem}"
        if not offers:
            problem = census.group.problem
            return problem.message if problem else "its nodes' size is unknown. Set spec.template.allocatable"
        misfits = [market.board.why_not(batch.need, offer.row) for offer in offers]
        if all(misfits):
            return f"a new node {misfits[0]}"
        if not census.growth.holds:
            return census.growth.message
        if offers[0] not in market.offers:
            return "its new nodes land in other zones than the pod needs. Make a group for each zone"
        limit = market.limit_reached(market.offers.index(offers[misfits.index(None)]))
        return limit and f"at {limit}"
