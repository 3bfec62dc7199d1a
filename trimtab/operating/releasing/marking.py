"""The annotation that stops trimtab. It is set first, so that nothing undone after it is done again."""

from typing import NamedTuple

from trimtab.operating.releasing.ledger import Entry, Ledger
from trimtab.operating.store import Store
from trimtab_core.kube.objects import key_of
from trimtab_scaler.resources.pause import RELEASED, WITH_THE_REST, is_released
from trimtab_scaler.resources.stored import Stored


class Released(NamedTuple):
    entry: Entry
    stored: Stored
    """As it was when marked. A leader saves each step in status before taking it, and only on the version
    that it decided on, so this status shows the last step that one can take."""


async def mark(store: Store, ledger: Ledger, stored: Stored, value: str = "true") -> Released | None:
    entry, annotations = ledger.open(store.resource, *key_of(stored)), stored.metadata.annotations
    was_released = is_released(annotations)
    with entry.attempt("release it"):
        if not ledger.dry_run and not (was_released and annotations[RELEASED] in (value, WITH_THE_REST)):
            stored = await store.annotate(stored, {RELEASED: value})
        entry.done.append("already released" if was_released else "released")
        return Released(entry, stored)
    return None
