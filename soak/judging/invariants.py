"""The five invariants together."""

from soak.judging import disruption, leading, limits, serving, shrinking
from soak.record import Finding, Record


def violations(record: Record) -> list[Finding]:
    judges = shrinking.judge, limits.judge, leading.judge, disruption.judge, serving.judge
    return sorted((finding for judge in judges for finding in judge(record)), key=lambda each: each.time)
