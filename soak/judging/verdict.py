"""A whole run's result, and the words for it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

from soak.judging.activity import activity
from soak.judging.invariants import violations
from soak.judging.leading import late_writes
from soak.judging.targets import Target, targets
from soak.record import Finding, Record

_RECENT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Verdict:
    violations: list[Finding]
    misses: list[Finding]
    figures: list[str]
    """The last sums up the run."""

    @property
    def passed(self) -> bool:
        return not self.violations and not self.misses


def verdict(record: Record, wanted_faults: int, started: float, faults_ended: float, ended: float) -> Verdict:
    broken, done, measured = (
        violations(record),
        activity(record, started, faults_ended),
        targets(record, ended),
    )
    misses = [*record.breakdowns, *(miss for target in measured for miss in _misses(target, ended))]
    misses += [Finding(ended, "vacuous", f"no {name} among the faults") for name, n in done.items() if not n]
    if len(record.faults) < wanted_faults:
        misses.append(Finding(ended, "missed target", f"{len(record.faults)} faults of {wanted_faults}"))

    kinds = Counter(fault.kind for fault in record.faults)
    late = sum(1 for _ in late_writes(record))
    held = sum(hiccup.ended - hiccup.started for hiccup in record.hiccups)
    worst = (f"{target.name} {_worst(target)}" for target in measured)
    figures = [
        "Faults: " + ", ".join(f"{kind} {count}" for kind, count in sorted(kinds.items())),
        "Among them: " + ", ".join(f"{name} {count}" for name, count in done.items()),
        f"Writes: {len(record.writes)}, of which {late} left a member after its lead had ended",
        f"Hiccups of this machine: {len(record.hiccups)}, {held:.0f} s in all",
        f"Starts at which the API server could not find trimtab's Service: {len(record.lapses)}",
        f"Pods replaced in the closing stretch: {record.churned_pods}",
        *map(_spread, measured),
        f"{len(record.faults)} faults in {ended - started:.0f} s, {len(broken)} violations, "
        f"{len(misses)} misses; at worst: {', '.join(worst)}",
    ]
    return Verdict(broken, misses, figures)


def _misses(target: Target, ended: float) -> Iterator[Finding]:
    if not target.readings:
        yield Finding(ended, "vacuous", f"{target.name} was never measured")
    for reading in target.readings:
        if reading.value > target.limit:
            found = f"{reading.value:.1f} {target.unit} for {reading.subject}, past {target.limit:g}"
            yield Finding(reading.time, "missed target", f"{target.name}: {found}")


def _worst(target: Target) -> str:
    return f"{max(r.value for r in target.readings):.1f} {target.unit}" if target.readings else "not measured"


def _spread(target: Target) -> str:
    values = [reading.value for reading in target.readings]
    middle = f"median {median(values):.1f}, " if values else ""
    return f"{target.name.capitalize()}: {len(values)} measured, {middle}at worst {_worst(target)}"


def explain(record: Record, finding: Finding) -> str:
    """With the faults that were active, or had only just ended. Their times are relative to the finding's."""
    lines = [f"{clock_time(finding.time)} {finding.rule}: {finding.evidence}"]
    for fault in record.faults_in(finding.time - _RECENT_SECONDS, finding.time):
        span = f"{fault.started - finding.time:+.1f} s to {fault.ended - finding.time:+.1f} s"
        lines.append(f"    {span}: {fault.kind} {fault.target}".rstrip())
    return "\n".join(lines)


def clock_time(time: float) -> str:
    """In UTC, as the members' logs are."""
    return datetime.fromtimestamp(time, UTC).strftime("%H:%M:%S.%f")[:-3]
