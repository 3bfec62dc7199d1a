"""Answers, before and after encoding."""

from dataclasses import dataclass
from typing import NamedTuple

JSON = "application/json"


class Reply(NamedTuple):
    status: int
    body: bytes
    content_type: str = JSON
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Served:
    document: object
    expires: float = 0.0
    """Until when it may be reused, on the monotonic clock, if the rules and the objects stay as they are."""
    headers: tuple[tuple[str, str], ...] = ()


def list_of(kind: str, api_version: str, items: object) -> dict[str, object]:
    return {"kind": kind, "apiVersion": api_version, "metadata": {}, "items": items}
