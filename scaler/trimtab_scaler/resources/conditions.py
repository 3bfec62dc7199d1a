"""Status conditions, by the Kubernetes API conventions."""

from collections.abc import Iterable
from typing import NamedTuple

from trimtab_core.errors import shorten
from trimtab_core.times import to_datetime
from trimtab_scaler.resources.fields import MAX_MESSAGE_LENGTH, Condition


class Finding(NamedTuple):
    """A condition without its history."""

    type: str
    holds: bool
    reason: str
    message: str


def fit_message(text: str) -> str:
    return shorten(text, MAX_MESSAGE_LENGTH)


def stamp(
    findings: Iterable[Finding], previous: Iterable[Condition], generation: int, now: float
) -> tuple[Condition, ...]:
    """A condition's transition time moves only when its status flips."""
    since = {
        (condition.type, condition.status == "True"): condition.last_transition_time for condition in previous
    }
    return tuple(
        Condition(
            type=finding.type,
            status="True" if finding.holds else "False",
            reason=finding.reason,
            message=fit_message(finding.message),
            observed_generation=generation,
            last_transition_time=since.get((finding.type, finding.holds)) or to_datetime(int(now)),
        )
        for finding in findings
    )
