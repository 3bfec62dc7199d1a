"""The links of the chain, and the verdict on one."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from trimtab.doctor.facts import Absent, Unknown


class Link(StrEnum):
    TARGET = "target"
    API_SERVICE = "APIService"
    TLS = "TLS"
    RBAC = "RBAC"
    RULE = "rule"
    SERIES = "series"
    LABELS = "labels"
    QUERY = "query"
    REQUESTS = "requests"
    RIVALS = "rivals"
    ANSWER = "answer"


class State(StrEnum):
    """The worst first."""

    BROKEN = "broken"
    UNCHECKED = "unchecked"
    OK = "ok"


FROM_RULE = (Link.RULE, Link.SERIES, Link.LABELS, Link.QUERY)


@dataclass(frozen=True, slots=True)
class Check:
    link: Link
    state: State = State.OK
    detail: str = ""
    """What is wrong, or for a link that holds, anything worth knowing."""
    fix: str = ""
    query: str = ""
    paste: str = ""
    """YAML, or a command."""


def broken(link: Link, detail: str, fix: str, query: str = "", paste: str = "") -> Check:
    return Check(link, State.BROKEN, detail, fix, query, paste)


def lacking(link: Link, fact: Absent | Unknown) -> Check:
    if isinstance(fact, Absent):
        return broken(link, fact.what, fact.remedy)
    return Check(link, State.UNCHECKED, fact.why, fact.remedy)


def worst(states: Iterable[State]) -> State:
    return min(states, key=list(State).index, default=State.OK)


def some(items: Iterable[str], limit: int = 5) -> str:
    distinct = sorted(set(items))
    return ", ".join(distinct[:limit]) + (f" and {len(distinct) - limit} more" if distinct[limit:] else "")
