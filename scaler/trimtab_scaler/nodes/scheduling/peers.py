"""Pods as other pods see them, and running counts of those that some rule looks for."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trimtab_core.kube.labels import fixed_labels
from trimtab_core.kube.placement import PodTerm
from trimtab_core.selectors import Selector
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.scheduling.rooms import Numbers
from trimtab_scaler.nodes.scheduling.traits import HostPort, Traits, traits_of_all
from trimtab_scaler.nodes.scheduling.volumes import SharedClaim, Storage

_PeerKey = tuple[str, tuple[tuple[str, str], ...], Traits, bool, frozenset[SharedClaim]]
_NO_CLAIMS: frozenset[SharedClaim] = frozenset()
_Labels = Iterable[tuple[str, str]]
_ANYWHERE = "anywhere"
_MOST_COUNTED = 256


@dataclass(slots=True, eq=False)
class Peer:
    """Pods that no rule can tell apart."""

    namespace: str
    labels: Mapping[str, str]
    traits: Traits
    is_terminating: bool
    claims: frozenset[SharedClaim]
    rows: list[int] = field(default_factory=list)
    """Where they were at the start, once for each pod."""
    arrivals: list[tuple[Numbers, Numbers]] = field(default_factory=list)
    """Rows, and how many have come to each since."""
    tallies: list["Tally"] = field(default_factory=list)


class Tally:
    """How many of some pods are on each row. Only the few that were used last hold their counts, or memory
    would grow with the workloads times the nodes."""

    def __init__(self, peers: frozenset[Peer], counted: deque["Tally"]) -> None:
        self._peers = peers
        self._counted = counted
        self._counts: Numbers | None = None

    def up_to(self, rows: int) -> Numbers:
        if self._counts is None:
            self._counted.append(self)
            if len(self._counted) > _MOST_COUNTED:
                self._counted.popleft()._counts = None
            self._counts = np.bincount(np.array([r for peer in self._peers for r in peer.rows], np.int64))
            for arrival in (arrival for peer in self._peers for arrival in peer.arrivals):
                self.add(*arrival)
        return self._at_least(rows)[:rows]

    def add(self, rows: Numbers, counts: Numbers) -> None:
        if self._counts is not None:
            self._at_least(rows.max(initial=0) + 1)[rows] += counts

    def _at_least(self, rows: int) -> Numbers:
        assert self._counts is not None
        if len(self._counts) < rows:
            self._counts = np.concatenate([self._counts, np.zeros(rows, np.int64)])
        return self._counts


class Peers:
    def __init__(
        self,
        pods: Sequence[PlacedPod],
        namespaces: Mapping[str, Mapping[str, str]],
        storage: Storage,
    ) -> None:
        """`pods` is every pod that is, or may be, placed. `namespaces` gives each one's labels."""
        self._namespaces = namespaces
        self._tallies: dict[frozenset[Peer], Tally] = {}
        self._counted: deque[Tally] = deque()
        self._index: dict[Hashable, list[Peer]] = defaultdict(list)
        self._all: dict[_PeerKey, Peer] = {}
        self._of_pod: dict[int, Peer] = {}
        self._successors: dict[int, Peer] = {}
        all_traits = traits_of_all(pods)
        # Labels that no rule reads, such as a Job's index, must not split a batch.
        read = frozenset().union(*(traits.label_keys for traits in set(all_traits)))
        narrowed: dict[int, tuple[tuple[str, str], ...]] = {}  # a workload's pods share one mapping
        for pod, traits in zip(pods, all_traits, strict=True):
            metadata = pod.metadata
            if (labels := narrowed.get(id(metadata.labels))) is None:
                labels = narrowed[id(metadata.labels)] = tuple(
                    p for p in metadata.labels.items() if p[0] in read
                )
            claims = storage.shared_by(pod) if pod.spec.volumes else _NO_CLAIMS
            key = metadata.namespace, labels, traits, False, claims
            peer = self._all.get(key) or self._add(key)
            if metadata.deletion_timestamp is not None:
                self._successors[id(pod)] = peer
                key = metadata.namespace, labels, traits, True, claims
                peer = self._all.get(key) or self._add(key)
            self._of_pod[id(pod)] = peer

    def of(self, pod: PlacedPod) -> Peer:
        return self._of_pod[id(pod)]

    def once_placed(self, pod: PlacedPod) -> Peer:
        """What arrives in a terminating pod's place is not terminating, and so counts in a spread."""
        return self._successors.get(id(pod)) or self._of_pod[id(pod)]

    def arrive(self, peer: Peer, rows: Numbers, counts: Numbers) -> None:
        """`rows` are distinct. Negative counts undo an arrival."""
        peer.arrivals.append((rows, counts))
        for tally in peer.tallies:
            tally.add(rows, counts)

    def tally(self, peers: frozenset[Peer]) -> Tally:
        """It stays current."""
        if peers not in self._tallies:
            self._tallies[peers] = Tally(peers, self._counted)
            for peer in peers:
                peer.tallies.append(self._tallies[peers])
        return self._tallies[peers]

    def selected(self, namespaces: Iterable[str], selector: Selector) -> frozenset[Peer]:
        found: list[Peer] = []
        for namespace in namespaces:
            entries = [namespace, *((namespace, *label) for label in fixed_labels(selector))]
            found += [peer for peer in _fewest(self._index, entries) if selector.matches(peer.labels)]
        return frozenset(found)

    def named_by(self, term: PodTerm, own_namespace: str) -> frozenset[Peer]:
        if term.label_selector is None:
            return frozenset()
        selector = term.label_selector.selector()
        if term.namespace_selector is None:
            return self.selected(term.namespaces or [own_namespace], selector)
        wanted = term.namespace_selector.selector()
        entries = [_ANYWHERE, *_cluster_entries(fixed_labels(selector), fixed_labels(wanted))]
        return self.selected(term.namespaces, selector).union(
            peer
            for peer in _fewest(self._cluster_index, entries)
            if selector.matches(peer.labels) and wanted.matches(self._namespaces.get(peer.namespace, {}))
        )

    def shunned_by(self, peer: Peer) -> Mapping[str, set[Peer]]:
        """By topology key, those that it may not be with. Anti-affinity binds both sides alike."""
        return self._shunned.get(peer, {})

    def using(self, claim: SharedClaim) -> frozenset[Peer]:
        return frozenset(self._index[claim])

    def holding(self, ports: Iterable[HostPort]) -> frozenset[Peer]:
        return frozenset(
            peer for port in ports for held, peer in self._ports[port.port] if port.collides(held)
        )

    def _add(self, key: _PeerKey) -> Peer:
        namespace, labels, traits, is_terminating, claims = key
        peer = self._all[key] = Peer(namespace, dict(labels), traits, is_terminating, claims)
        for entry in (namespace, *((namespace, *pair) for pair in labels), *claims):
            self._index[entry].append(peer)
        return peer

    @cached_property
    def _cluster_index(self) -> Mapping[Hashable, list[Peer]]:
        """By their own labels and their namespace's, for the terms that select namespaces."""
        index: dict[Hashable, list[Peer]] = defaultdict(list)
        for peer in self._all.values():
            of_namespace = self._namespaces.get(peer.namespace, {})
            for entry in (_ANYWHERE, *_cluster_entries(peer.labels.items(), of_namespace.items())):
                index[entry].append(peer)
        return index

    @cached_property
    def _shunned(self) -> Mapping[Peer, Mapping[str, set[Peer]]]:
        shunned: dict[Peer, dict[str, set[Peer]]] = defaultdict(lambda: defaultdict(set))
        for peer in self._all.values():
            for term in peer.traits.spec.affinity.pod_anti_affinity.required:
                for other in self.named_by(term, peer.namespace):
                    shunned[peer][term.topology_key].add(other)
                    shunned[other][term.topology_key].add(peer)
        return shunned

    @cached_property
    def _ports(self) -> Mapping[int, list[tuple[HostPort, Peer]]]:
        ports = defaultdict(list)
        for peer in self._all.values():
            for port in peer.traits.ports:
                ports[port.port].append((port, peer))
        return ports


def _cluster_entries(of_pod: _Labels, of_namespace: _Labels) -> list[Hashable]:
    return [*(("pod", *label) for label in of_pod), *(("namespace", *label) for label in of_namespace)]


def _fewest(index: Mapping[Hashable, list[Peer]], entries: Iterable[Hashable]) -> list[Peer]:
    """A match is under every one of the entries, so the shortest list will do."""
    return min((index.get(entry, []) for entry in entries), key=len)
