"""A pattern for the names of all the pods that a workload has ever had. Their labels are not in history."""

import re
from collections.abc import Sequence

from trimtab_scaler.replicas.reader import NoDemand

# Kubernetes makes names without vowels, which is what tells web's pods from web-api's.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]{5}"
_HASH = "[4-9bcdf]"  # the digits of a 32-bit number, in that alphabet
_HASH_LENGTHS = (5, 10)
_MAX_PREFIX = 58
_NAME = re.compile(r"[a-z0-9.-]+")


def _literal(text: str) -> str:
    return text.replace(".", "[.]")  # with no backslash, it means the same in any kind of string


def _numbered(name: str) -> str:
    return f"{_literal(name)}-[0-9]+"


def _generated(name: str) -> str:
    return _literal(f"{name}-"[:_MAX_PREFIX]) + _RANDOM


def _hashed(name: str) -> str:
    """NAME-HASH- is cut short where the random part would not fit."""
    shortest, longest = _HASH_LENGTHS
    room = _MAX_PREFIX - len(name) - 1
    if room <= 0:
        return _generated(name)
    forms = [f"{_HASH}{{{shortest},{min(longest, room - 1)}}}-"] if room > shortest else []
    forms += [f"{_HASH}{{{room}}}"] if room <= longest else []
    return f"{_literal(name)}-({'|'.join(forms)}){_RANDOM}"


_BY_KIND = {
    "Deployment": _hashed,
    "Rollout": _hashed,
    "StatefulSet": _numbered,
    "ReplicaSet": _generated,
    "ReplicationController": _generated,
    "CloneSet": _generated,
}


def pod_pattern(kind: str, name: str, present: Sequence[str] = ()) -> str:
    """For RE2, to match whole names. A kind that is not known is judged by the names of its present pods."""
    if not _NAME.fullmatch(name):
        raise NoDemand(f"no pod can be named after {name!r}. Correct scaleTargetRef")
    if usual := _BY_KIND.get(kind):
        pattern = usual(name)
        if not present or any(re.fullmatch(pattern, pod) for pod in present):
            return pattern
    for form in _hashed, _numbered, _generated:
        if present and all(re.fullmatch(form(name), pod) for pod in present):
            return form(name)
    raise NoDemand(
        f"the past pods of {kind} {name} cannot be told by their names. "
        "Use a Prometheus metric that gives the workload's total"
    )
