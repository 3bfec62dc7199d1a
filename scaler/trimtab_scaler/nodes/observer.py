"""Each group as the decision takes it, and how often its provider is asked about it."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

from trimtab_core.clock import Clock
from trimtab_core.kube.events import EventRecorder
from trimtab_scaler.nodes.clouds import Clouds, Listing
from trimtab_scaler.nodes.cluster_autoscaler import ClusterAutoscaler
from trimtab_scaler.nodes.records import Record, Records
from trimtab_scaler.nodes.state import READY, Group, GroupPlan
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import RemovalPhase
from trimtab_scaler.resources.pause import read_pause

# How old a listing may be, in periods. Clouds allow few calls, but nothing is done on an old one.
_QUIET, _CHANGING, _TO_ACT = 15, 2.5, 1.5
_FIRST_ANSWER_SECONDS = 10
_what_matters = attrgetter("target_size", "upgrade", "removal_hazard", "rival")


@dataclass(frozen=True, slots=True)
class Observer:
    records: Records
    clouds: Clouds
    cluster_autoscaler: ClusterAutoscaler
    events: EventRecorder
    clock: Clock
    period: float

    async def observe(self) -> list[tuple[Record, Group]]:
        records = await self.records.read()
        new = self.clouds.keep_only({record.address for record in records})
        listings = {
            record.name: self.clouds.listing(record.address, self._max_age(record)) for record in records
        }
        # Or else a slow cloud's first answer would come after a dearer group had been bought from.
        if first := [asking for r in records if r.address in new and (asking := listings[r.name].asking)]:
            await asyncio.wait(first, timeout=_FIRST_ANSWER_SECONDS)

        now, ids = self.clock.now(), [record.address.id for record in records]
        rivals = self.cluster_autoscaler.rivals(ids, now)
        priorities = self.cluster_autoscaler.priorities(ids, self.events)
        owners: dict[object, str] = {}
        observed = []
        for record in records:
            listing, metadata = listings[record.name], record.stored.metadata
            claims = [
                record.address,
                *(i.id.lower() for i in (listing.state.instances if listing.state else ())),
            ]
            if older := next((owners[claim] for claim in claims if claim in owners), None):
                message = (
                    f"standing back: the older NodeGroup {older} names the same machines. "
                    "Delete one of the two"
                )
                await self.records.set_aside(record.stored, "ConflictingNodeGroup", message)
                continue
            owners.update(dict.fromkeys(claims, record.name))
            group = Group(
                record.name,
                record.spec,
                record.status,
                listing.state,
                _problem(listing),
                read_pause(metadata.annotations, now, takes_count=False),
                rivals.get(record.address.id) or (listing.state and listing.state.rival) or None,
                priorities[record.address.id],
                metadata.generation,
            )
            observed.append((record, group))
        return observed

    def permitted(self, record: Record, plan: GroupPlan) -> GroupPlan:
        """Without the calls that have just failed, or that the cloud has asked us to hold."""
        may = partial(self.clouds.may, record.address)
        return replace(
            plan,
            launch=plan.launch if may("grow") else None,
            delete=plan.delete if may("delete") else (),
            discard=plan.discard if may("discard") else (),
            cancel=plan.cancel if may("cancel") else 0,
        )

    async def confirm(self, record: Record, group: Group, plan: GroupPlan, started: float) -> bool:
        """Whether a fresh listing bears the plan out. If it differs, it also brings on the next pass."""

        def max_age() -> float:
            return self.clock.monotonic() - started + _TO_ACT * self.period

        listing = self.clouds.listing(record.address, max_age())
        if listing.asking and not self.clouds.is_fresh(listing, max_age()):
            await asyncio.wait([listing.asking], timeout=self.period)
        fresh, planned = listing.state, group.cloud
        if listing.error or not fresh or not planned or not self.clouds.is_fresh(listing, max_age()):
            return False
        if plan.cancel or plan.discard:
            return fresh == planned
        return _what_matters(fresh) == _what_matters(planned)

    def _max_age(self, record: Record) -> float:
        status = record.status
        is_deleting = any(removal.phase is RemovalPhase.DELETING for removal in status.removals)
        return self.period * (_CHANGING if status.launch or status.upcoming_nodes or is_deleting else _QUIET)


def _problem(listing: Listing) -> Finding | None:
    if listing.error or listing.state is None:
        return Finding(READY, False, "ProviderFailed", listing.error or "the provider has yet to answer")
    return None
