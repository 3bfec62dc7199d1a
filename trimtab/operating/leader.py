"""Waiting for a leader that may not be there. It answers through status, and shows itself by its Lease."""

import secrets
from collections.abc import Callable
from datetime import datetime

from trimtab.operating.store import Store
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.objects import Naming, Slim, key_of
from trimtab_core.kube.resources import LEASES
from trimtab_scaler.resources.autoscaler import REFRESH
from trimtab_scaler.resources.stored import Stored

ANSWER_SECONDS = 3.0
_POLL_SECONDS = 0.1
_CLOCK_SKEW_SECONDS = 60


class _Tenure(Slim, frozen=True):
    holder_identity: str = ""
    renew_time: datetime | None = None
    lease_duration_seconds: int = 0


class Lease(Slim, frozen=True):
    metadata: Naming
    spec: _Tenure = _Tenure()

    def is_held(self, now: float) -> bool:
        spec = self.spec
        end = spec.renew_time.timestamp() + spec.lease_duration_seconds if spec.renew_time else 0
        return bool(spec.holder_identity) and now < end + _CLOCK_SKEW_SECONDS


async def has_leader(store: Store, role: str) -> bool:
    """Only the service's settings say which namespace the Lease is in."""
    only = {"fieldSelector": f"metadata.name=trimtab-{role}"}
    leases = await list_objects(store.kube, LEASES.path(), Lease, only)
    return any(lease.is_held(store.clock.now()) for lease in leases)


async def wait_for(
    store: Store, stored: Stored, wanted: Callable[[Stored], bool], seconds: float = ANSWER_SECONDS
) -> Stored:
    """The object once it is as wanted, or as it is when the time is up."""
    deadline = store.clock.monotonic() + seconds
    while not wanted(stored) and store.clock.monotonic() < deadline:
        await store.clock.sleep(_POLL_SECONDS)
        stored = await store.get(*key_of(stored))
    return stored


async def ask_leader(store: Store, stored: Stored) -> tuple[Stored, bool]:
    """The newest object, and whether its status was decided after this call began."""
    nonce = secrets.token_hex(8)

    def is_answered(seen: Stored) -> bool:
        # Someone who asks just after us replaces our nonce, and the answer to theirs is as fresh.
        return seen.status.get("refreshed") in (nonce, seen.metadata.annotations.get(REFRESH, nonce))

    stored = await wait_for(store, await store.annotate(stored, {REFRESH: nonce}), is_answered)
    return stored, is_answered(stored)
