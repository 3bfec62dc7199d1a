"""Turning sightings of counts into the changes that trimtab made."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from soak.record import Count


@dataclass(frozen=True, slots=True)
class Change:
    time: float
    workload: str
    uid: str
    member: str
    before: int
    after: int
    own: int
    """The count before it, had nobody else lowered that."""

    def __str__(self) -> str:
        return f"{self.member or 'someone'} took {self.workload} from {self.before} to {self.after}"


def changes(counts: Iterable[Count]) -> list[Change]:
    """The watch and the audit log can each miss a version when the API server dies, so both are used."""
    histories: dict[str, dict[int, Count]] = defaultdict(dict)
    for count in counts:
        history = histories[count.uid]
        if count.member or count.is_reset or count.version not in history:
            history[count.version] = count
    found = []
    for history in histories.values():
        last, *rest = (history[version] for version in sorted(history))
        own = last.replicas
        for count in rest:
            if count.replicas != last.replicas and not count.is_reset:
                before, after = last.replicas, count.replicas
                found.append(Change(count.time, count.workload, count.uid, count.member, before, after, own))
                own = after
            last = count
    return sorted(found, key=lambda change: change.time)
