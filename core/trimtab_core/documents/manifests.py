"""Picking Kubernetes objects out of a bundle by kind, so that a typo does not make one vanish."""

from collections.abc import Collection
from typing import Any

from trimtab_core.documents.document import Document
from trimtab_core.documents.models import Excerpt, validate
from trimtab_core.documents.spelling import slip_of
from trimtab_core.documents.wording import shown


class _Top(Excerpt):
    api_version: Any = None
    kind: Any = None
    metadata: Any = None
    spec: Any = None
    data: Any = None


def refuse_slips(item: Document, kinds: Collection[str]) -> None:
    """Raises if the object is nearly of one of these kinds, or is one and has a misspelt key at its top."""
    kind = item.get("kind")
    if str(kind) in kinds or (kind is None and item.get("apiVersion")):
        validate(item, _Top)
    elif isinstance(kind, str) and (meant := slip_of(kind, kinds)):
        raise item.part("kind").error(f"{shown(kind)} is no kind. Did you mean {meant!r}?")


def refuse_strays(item: Document) -> None:
    """For a kind that has a spec. A field of it that lost its indentation would otherwise go unread."""
    for key in item.value:
        if key not in ("apiVersion", "kind", "metadata", "spec", "status"):
            raise item.part(key).error("unknown key. If it belongs to `spec`, indent it; if not, remove it")
