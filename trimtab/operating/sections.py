"""What every explanation is made of: labelled lines, and how fresh they are."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from trimtab.operating.phrases import pause_in_full, span
from trimtab.operating.report import Report
from trimtab_core.times import format_time
from trimtab_scaler.resources.fields import Condition

Rows = Iterator[tuple[str, str]]


def labelled(sections: Mapping[str, Iterable[str]]) -> Rows:
    """A section with no lines is left out."""
    for label, lines in sections.items():
        for number, line in enumerate(lines):
            yield "" if number else f"{label}:", line


def mode(report: Report[Any]) -> str:
    return f"{report.mode} mode" + (": it decides, and changes nothing" if report.is_passive else "")


def paused(report: Report[Any]) -> dict[str, list[str]]:
    pause = report.pause
    return {pause.reason: [pause_in_full(pause, report.now, report.pause_holds)]} if pause else {}


def freshness(report: Report[Any], why_stored: str | None) -> Iterator[str]:
    """`why_stored` is None for the leader's answer."""
    if report.unreadable:
        yield "the status cannot be read by this version of trimtab. -o yaml shows it as it is"
    elif why_stored is None and report.is_dated:
        yield "just now, by the leader"
    elif not report.stored.status:
        yield f"never: this {report.kind} has no status yet"
    elif why_stored is None:
        yield "by the leader, which is running, and writes each change"
    else:
        age = "at an unknown time" if report.age_seconds is None else f"{span(report.age_seconds)} ago"
        yield f"{age}. This is the stored status"
    if why_stored:
        yield why_stored
    if report.predates_spec:
        yield "the spec has changed since"


def counts(*known: tuple[int | None, str]) -> str:
    return ", ".join(f"{count} {word}" for count, word in known if count is not None) or "unknown"


def fault(condition: Condition) -> str:
    since = format_time(condition.last_transition_time.timestamp())
    return f"{condition.reason}, since {since}: {condition.message}"


def liveness(why_stored: str | None) -> dict[str, object]:
    return {"live": why_stored is None, "notLiveBecause": why_stored}
