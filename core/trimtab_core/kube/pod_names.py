"""Patterns for the names of all the pods that a workload has ever had. Their labels are not in history."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trimtab_core.errors import TrimtabError

# Kubernetes makes names without vowels, which is what tells web's pods from web-api's.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]{5}"
_HASH = "[4-9bcdf]"  # the digits of a 32-bit number, in that alphabet
_HASH_LENGTHS = (5, 10)
_MINUTE_DIGITS = 8  # a CronJob's Jobs are named after the minute since 1970
_MAX_PREFIX = 58
_NAME = re.compile(r"[a-z0-9.-]+")


class UnknownPods(TrimtabError):
    """A workload's past pods cannot be told by their names."""


class Naming(NamedTuple):
    stem: str
    """The text that the names start with."""
    tail: str = ""
    """A pattern for the rest, for RE2."""

    def fits(self, pod: str) -> bool:
        return pod.startswith(self.stem) and re.fullmatch(self.tail, pod[len(self.stem) :]) is not None


def _numbered(name: str) -> Naming:
    return Naming(f"{name}-", "[0-9]+")


def _generated(name: str) -> Naming:
    return Naming(f"{name}-"[:_MAX_PREFIX], _RANDOM)


def _indexed(name: str) -> Naming:
    return Naming(f"{name}-", f"[0-9]+-{_RANDOM}")


def _hashed(name: str) -> Naming:
    """NAME-HASH- is cut short where the random part would not fit."""
    shortest, longest = _HASH_LENGTHS
    room = _MAX_PREFIX - len(name) - 1
    if room <= 0:
        return _generated(name)
    forms = [f"{_HASH}{{{shortest},{min(longest, room - 1)}}}-"] if room > shortest else []
    forms += [f"{_HASH}{{{room}}}"] if room <= longest else []
    return Naming(f"{name}-", f"({'|'.join(forms)}){_RANDOM}")


def _scheduled(name: str) -> Naming:
    """NAME-MINUTE- is cut short likewise, but an indexed Job's -INDEX- is kept whole."""
    room = _MAX_PREFIX - len(name) - 1
    if room <= 0:
        return _generated(name)
    plain = f"[0-9]{{{_MINUTE_DIGITS}}}-" if room > _MINUTE_DIGITS else f"[0-9]{{{room}}}"
    kept = min(_MINUTE_DIGITS, max(0, room - len("-99999-")))
    return Naming(f"{name}-", f"({plain}|[0-9]{{{kept},{_MINUTE_DIGITS}}}-[0-9]+-){_RANDOM}")


_BY_KIND: dict[str, Callable[[str], Naming]] = {
    "Deployment": _hashed,
    "Rollout": _hashed,
    "StatefulSet": _numbered,
    "DaemonSet": _generated,
    "ReplicaSet": _generated,
    "ReplicationController": _generated,
    "CloneSet": _generated,
    "Job": _generated,
    "CronJob": _scheduled,
    "Pod": Naming,
}


def naming_of(kind: str, name: str, present: Sequence[str] = ()) -> Naming | None:
    """A kind that is not known is judged by the names of its present pods."""
    if kind in _BY_KIND:
        usual = _BY_KIND[kind](name)
        if not present or any(map(usual.fits, present)):
            return usual
    others = (form(name) for form in (_hashed, _numbered, _generated, _scheduled, _indexed))
    return next((naming for naming in others if present and all(map(naming.fits, present))), None)


def pod_pattern(kind: str, name: str, present: Sequence[str] = ()) -> str:
    """For RE2, to match whole names."""
    if not _NAME.fullmatch(name):
        raise UnknownPods(f"no pod can be named after {name!r}. Correct scaleTargetRef")
    if naming := naming_of(kind, name, present):
        # With no backslash, it means the same in any kind of string.
        return naming.stem.replace(".", "[.]") + naming.tail
    raise UnknownPods(
        f"the past pods of {kind} {name} cannot be told by their names. "
        "Use a Prometheus metric that gives the workload's total"
    )
