"""The constraints that depend on where other pods are: host ports, exclusive claims, affinity and spread."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab_core.selectors import Operator, Requirement, Selector
from trimtab_scaler.nodes.scheduling.peers import Peer, Peers, Tally
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME, Flags, Numbers, RoomIndex
from trimtab_scaler.nodes.scheduling.specs import SpreadConstraint

MANY = 2**30
_CLUSTER = "the whole cluster"
"""A topology key with one domain."""


class Layout(NamedTuple):
    """The nodes of a simulation, a row each."""

    labels: RoomIndex
    rooms: Numbers
    """Which room each row is a copy of."""
    present: Flags
    """A row that is not present can be asked about, but is no domain, and its pods count nowhere else."""

    def domains(self, key: str) -> Numbers:
        if key == _CLUSTER:
            return np.ones(len(self.rooms), np.int64)
        # Copies of one room share all labels but this one.
        return np.arange(1, len(self.rooms) + 1) if key == HOSTNAME else self.labels.domains(key)[self.rooms]


@dataclass(frozen=True, slots=True, eq=False)
class Rule(ABC):
    key: str
    peers: frozenset[Peer]
    """The pods that it counts."""
    tally: Tally
    counts_itself: bool
    complaint: str
    """What is wrong with a node that it refuses."""

    @abstractmethod
    def allowance(self, layout: Layout) -> Numbers:
        """For each row, how many more such pods its whole domain may take before this is asked again."""

    def _in_domain(self, domains: Numbers, counted: Flags) -> Numbers:
        tally = self.tally.up_to(len(domains))
        if self.key == HOSTNAME:
            return tally
        return np.bincount(domains, tally * counted).astype(np.int64)[domains]


@dataclass(frozen=True, slots=True, eq=False)
class Apart(Rule):
    def allowance(self, layout: Layout) -> Numbers:
        domains = layout.domains(self.key)
        allowed = (self._in_domain(domains, layout.present) == 0) * (1 if self.counts_itself else MANY)
        return np.where(domains > 0, allowed, MANY)


@dataclass(frozen=True, slots=True, eq=False)
class Near(Rule):
    all_keys: tuple[str, ...]

    def allowance(self, layout: Layout) -> Numbers:
        domains = layout.domains(self.key)
        if self.counts_itself and self._would_be_first(layout):
            return (domains > 0) * MANY
        return ((domains > 0) & (self._in_domain(domains, layout.present) > 0)) * MANY

    def _would_be_first(self, layout: Layout) -> bool:
        holding = layout.present & (self.tally.up_to(len(layout.rooms)) > 0)
        return not any(layout.domains(key)[holding].any() for key in self.all_keys)


@dataclass(frozen=True, slots=True, eq=False)
class Spread(Rule):
    max_skew: int
    min_domains: int
    eligible: Flags
    """The rooms that count as domains."""

    def allowance(self, layout: Layout) -> Numbers:
        domains, counts, lowest = self._survey(layout)
        slack = (lowest or 0) + self.max_skew - counts
        allowed = np.maximum(slack, 0) if self.counts_itself else (slack >= 0) * MANY
        return np.where(domains > 0, allowed, 0)

    def is_pinned(self, layout: Layout) -> bool:
        """Some domain has none of the pods, so no other can have more than `max_skew`."""
        lowest = self._survey(layout)[2]
        return lowest == 0 or (lowest is None and self.min_domains > 1)

    def _survey(self, layout: Layout) -> tuple[Numbers, Numbers, int | None]:
        domains = layout.domains(self.key)
        counted = layout.present & self.eligible[layout.rooms]
        counts = self._in_domain(domains, counted)
        if not counted.any():
            return domains, counts, None
        too_few = self.min_domains > 1 and np.count_nonzero(np.bincount(domains[counted])) < self.min_domains
        return domains, counts, 0 if too_few else int(counts[counted].min())


def rules_of(peer: Peer, peers: Peers, index: RoomIndex) -> Iterator[Rule]:
    def counting(found: frozenset[Peer]) -> tuple[frozenset[Peer], Tally, bool]:
        return found, peers.tally(found), peer in found

    traits = peer.traits
    if traits.ports:
        yield Apart(HOSTNAME, *counting(peers.holding(traits.ports)), "has the host port in use")
    for claim in sorted(claim for claim in peer.claims if claim.is_exclusive):
        complaint = f"cannot have the claim {claim.key[1]}, which is ReadWriteOncePod and goes to another pod"
        yield Apart(_CLUSTER, *counting(peers.using(claim)), complaint)
    for key, others in peers.shunned_by(peer).items():
        yield Apart(key, *counting(frozenset(others)), f"would break a pod anti-affinity on {key}")
    if terms := traits.spec.affinity.pod_affinity.required:
        # As in the scheduler, only a pod that matches every term counts for any.
        wanted = frozenset.intersection(*(peers.named_by(term, peer.namespace) for term in terms))
        keys = tuple(dict.fromkeys(term.topology_key for term in terms))
        for key in keys:
            yield Near(key, *counting(wanted), f"has no pod to meet the pod affinity on {key}", keys)
    for spread in traits.spreads:
        key = spread.topology_key
        yield Spread(
            key,
            *counting(_spread_over(spread, peer, peers)),
            f"would break the topology spread on {key}, or lacks that label",
            spread.max_skew,
            spread.min_domains,
            _eligible(spread, peer, index),
        )


def _spread_over(spread: SpreadConstraint, peer: Peer, peers: Peers) -> frozenset[Peer]:
    if spread.label_selector is None:
        return frozenset()
    own = [
        Requirement(k, Operator.IN, (peer.labels[k],)) for k in spread.match_label_keys if k in peer.labels
    ]
    selector = Selector.of([*spread.label_selector.selector().requirements, *own])
    found = peers.selected([peer.namespace], selector) if selector else ()
    return frozenset(each for each in found if not each.is_terminating)


def _eligible(spread: SpreadConstraint, peer: Peer, index: RoomIndex) -> Flags:
    spec = peer.traits.spec
    filters = [(index.domains(each.topology_key) > 0, "") for each in peer.traits.spreads]
    filters += index.selecting(spec) if spread.node_affinity_policy == "Honor" else []
    filters += index.tolerating(spec) if spread.node_taints_policy == "Honor" else []
    return index.passing(filters)
