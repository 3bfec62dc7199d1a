"""Diagnoses as text for a person, or as data."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from trimtab.doctor.finding.workloads import KINDS
from trimtab.doctor.judging.chain import Diagnosis, Walk
from trimtab.doctor.judging.checks import Check, Link, State, some
from trimtab.output import remark, say
from trimtab_core.errors import shorten

_USER_INFO = re.compile(r"(?<=://)[^/\s]+@")


def _discreet(text: str) -> str:
    """Another server's error may quote a URL with its password."""
    return _USER_INFO.sub("", text)


def as_data(diagnoses: Sequence[Diagnosis]) -> object:
    def link(check: Check) -> dict[str, str]:
        return {key: _discreet(str(value)) for key, value in asdict(check).items() if value}

    def metric(walk: Walk) -> dict[str, object]:
        value = {"value": walk.value} if walk.value else {}
        return {"name": walk.metric, "state": str(walk.state), **value, "links": list(map(link, walk.checks))}

    return {
        "items": [
            {
                "kind": KINDS[each.scaler.kind].kind,
                "namespace": each.scaler.metadata.namespace,
                "name": each.scaler.metadata.name,
                "state": str(each.state),
                "metrics": list(map(metric, each.walks)),
            }
            for each in diagnoses
        ]
    }


def print_text(diagnoses: Sequence[Diagnosis], *, with_namespaces: bool) -> None:
    """What is broken comes last, where a terminal leaves it in view. Each cause is spelt out once."""
    told: dict[Check, str] = {}
    for state in reversed(State):
        for diagnosis in (each for each in diagnoses if each.state is state):
            scaler = diagnosis.scaler
            title = scaler.title + (f" in {scaler.metadata.namespace}" if with_namespaces else "")
            for line in _lines(diagnosis, title, told):
                say(_discreet(line))
    counts = Counter(each.state for each in diagnoses)
    if len(diagnoses) > 1:
        remark("")
        remark(", ".join(f"{counts[state]} {state}" for state in State if counts[state]))


def _reading(walk: Walk) -> str:
    notes = "".join(f" ({c.detail})" for c in walk.checks if c.state is State.OK and c.detail)
    return f"{walk.metric} {walk.value}".strip() + notes


def _lines(diagnosis: Diagnosis, title: str, told: dict[Check, str]) -> Iterator[str]:
    if diagnosis.state is State.OK:
        readings = "; ".join(map(_reading, diagnosis.walks))
        lately = (
            f" (its last pass failed: {shorten(diagnosis.complaint, 160)})" if diagnosis.complaint else ""
        )
        yield f"ok         {title}: {readings}{lately}"
        return
    yield ""
    yield f"{'BROKEN' if diagnosis.state is State.BROKEN else 'unchecked':<11}{title}"
    yield from (f"  {_reading(walk)}" for walk in diagnosis.walks if walk.value or walk.state is State.OK)

    # Links that fail for one reason, and metrics that share it, are told together.
    causes: dict[Check, list[tuple[str, Link]]] = defaultdict(list)
    for walk in diagnosis.walks:
        for check in walk.checks:
            if check.state is not State.OK:
                causes[replace(check, link=Link.TARGET)].append((walk.metric, check.link))
    for cause, places in causes.items():
        metrics, links = some(metric for metric, _ in places), ", ".join(dict.fromkeys(k for _, k in places))
        verdict = f"broken at {links}" if cause.state is State.BROKEN else f"{links} unchecked"
        heading = f"  {metrics}: {verdict}" if metrics else f"  {verdict}"
        if told.setdefault(cause, title) != title:
            yield f"{heading}, as for {told[cause]}"
            continue
        yield heading
        for label, text in (("why", cause.detail), ("query", cause.query), ("fix", cause.fix)):
            if text:
                yield f"    {label + ':':<7}{text}"
        yield from (f"{'':<11}{line}" for line in cause.paste.splitlines())
