"""Which faults strike when: bursts in which they overlap, each followed by a calm.

It is a pure function of the seed and of how many faults each burst is asked for.
"""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_HANDOVER_EVERY = 4


@dataclass(frozen=True, slots=True)
class Odds:
    weight: int
    """Its cards in the deck."""
    leases: tuple[float, float] = (0.1, 0.6)
    """The least and the most that it lasts, in lease durations."""
    hands_over: bool = False
    """It ends a leader."""


@dataclass(frozen=True, slots=True)
class Planned:
    kind: str
    at: float
    """Seconds into the burst."""
    seconds: float
    seed: int
    """For the fault's own choices."""
    patience: float = 0.0
    """How long it may wait for its moment, if it needs one."""
    leader_of: int | None = None
    """The Deployment, by its place, whose leader it must hit."""


class Schedule:
    def __init__(self, odds: Mapping[str, Odds], seed: int, lease_seconds: float, deployments: int) -> None:
        self.burst_seconds = max(8.0, 2.5 * lease_seconds)
        self.calm_seconds = max(12.0, 2.0 * lease_seconds)
        self._odds = odds
        self._lease_seconds = lease_seconds
        self._deployments = deployments
        self._random = random.Random(seed)
        self._deck = self._deal({kind: each.weight for kind, each in odds.items()})
        self._handovers = {kind: 1 for kind, each in odds.items() if each.hands_over}
        self._handover_deck = self._deal(self._handovers)
        self._bursts = 0

    def next_burst(self, count: int) -> list[Planned]:
        """Now and then a burst only ends each leader, whatever `count` is, so that failover can be timed."""
        self._bursts += 1
        if self._handovers and self._bursts % _HANDOVER_EVERY == 0:
            return [self._plan(next(self._handover_deck), 2.0, place) for place in range(self._deployments)]
        burst = [self._plan(next(self._deck), self.burst_seconds) for _ in range(count)]
        return sorted(burst, key=lambda planned: planned.at)

    def crowded_share(self) -> float:
        """The share of bursts that hold as many faults as they are asked for."""
        return 1 - 1 / _HANDOVER_EVERY if self._handovers else 1.0

    def _plan(self, kind: str, within: float, leader_of: int | None = None) -> Planned:
        seconds = self._lease_seconds * self._random.uniform(*self._odds[kind].leases)
        at = self._random.uniform(0, max(0.0, within - seconds))
        return Planned(kind, at, seconds, self._random.getrandbits(32), within - at, leader_of)

    def _deal(self, weights: Mapping[str, int]) -> Iterator[str]:
        """From a deck and not by dice, so that a run of a deck's length has every kind."""
        cards = [kind for kind, weight in weights.items() for _ in range(weight)]
        while True:
            self._random.shuffle(cards)
            yield from cards
