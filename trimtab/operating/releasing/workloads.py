"""Releasing Autoscalers. This raises a count from 0, and never lowers one."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from trimtab.commands.parameters import Kind
from trimtab.operating.leader import ANSWER_SECONDS, wait_for
from trimtab.operating.releasing.ledger import Advice, Entry, Ledger
from trimtab.operating.releasing.marking import mark
from trimtab.operating.releasing.successors import Successors
from trimtab.operating.store import Store, Stores
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import Key, MetadataOnly, key_of
from trimtab_core.kube.scale import Scale, Scales
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.status import restore_memory
from trimtab_scaler.resources.autoscaler import AutoscalerStatus
from trimtab_scaler.resources.pause import RELEASED, read_pause
from trimtab_scaler.resources.stored import Stored

_WRITE_SECONDS = 30
"""By then a leader has finished a write that it announced, or has lost the Lease and cannot start it."""


async def release_autoscalers(
    stores: Stores, ledger: Ledger, autoscalers: Sequence[Stored], surged: Collection[Key]
) -> None:
    """`surged` are those whose drains have just been undone."""
    kube, clock = stores.kube, stores.clock
    scales = Scales(kube, Discovery(kube, clock), LazyCaches(kube, clock, MetadataOnly))
    work = _Work(stores.of(Kind.AUTOSCALER), ledger, scales, Successors(kube, ledger))
    await asyncio.gather(*(work.release(each, was_surged=key_of(each) in surged) for each in autoscalers))


def memory_of(stored: Stored) -> Memory:
    status, target = stored.read_status(AutoscalerStatus), stored.spec.get("scaleTargetRef", {})
    is_retargeted = status.reference != f"{target.get('kind')}/{target.get('name')}"
    return Memory() if is_retargeted else restore_memory(status)


def is_asleep(stored: Stored, replicas: int, now: float) -> bool:
    """Whether the workload is at a 0 that trimtab chose. It also writes the 0 of `pause --replicas 0`."""
    pause = read_pause(stored.metadata.annotations | {RELEASED: "false"}, now)
    is_held = pause is not None and not pause.scale_down_only and pause.replicas == 0
    return replicas == 0 and memory_of(stored).started(replicas, now).asleep and not is_held


@dataclass(frozen=True, slots=True)
class _Work:
    store: Store
    ledger: Ledger
    scales: Scales
    successors: Successors

    async def release(self, stored: Stored, *, was_surged: bool) -> None:
        if was_surged and not self.ledger.dry_run:
            with suppress(KubeError):  # only the leader has the metrics to tell a spare from a busy replica
                stored = await wait_for(self.store, stored, lambda seen: memory_of(seen).loan is None)
        if (released := await mark(self.store, self.ledger, stored)) is None:
            return
        entry, stored = released
        with entry.attempt("hand its workload over"):
            stored = await self._after_last_write(stored)
            if (scale := await self._read_scale(stored)) is None:
                entry.advice.append(Advice("Its workload does not exist."))
                return
            scale = await self._wake(entry, stored, scale)
            entry.advice += self._remarks(stored, scale)
            entry.advice.append(await self.successors.advice(stored, scale))

    async def _after_last_write(self, stored: Stored) -> Stored:
        """The leader may be about to put the workload to sleep."""
        memory = memory_of(stored)
        if not memory.is_writing or not memory.changes:
            return stored
        age = max(0, self.store.clock.now() - memory.changes[-1].time)
        seconds = max(ANSWER_SECONDS, _WRITE_SECONDS - age)
        return await wait_for(self.store, stored, lambda seen: not memory_of(seen).is_writing, seconds)

    async def _read_scale(self, stored: Stored) -> Scale | None:
        target = stored.spec["scaleTargetRef"]
        try:
            return await self.scales.read(
                stored.metadata.namespace, target.get("apiVersion", ""), target["kind"], target["name"]
            )
        except KubeError as error:
            if error.code != 404:
                raise
            return None

    async def _wake(self, entry: Entry, stored: Stored, scale: Scale) -> Scale:
        if is_asleep(stored, scale.replicas, self.store.clock.now()):
            count = max(1, stored.spec.get("minReplicas", 1))
            if self.ledger.dry_run:
                scale = replace(scale, replicas=count)
            else:
                writer = Writer(self.store.kube, is_leading=lambda: True)  # a person needs no Lease
                scale = await self.scales.write(writer, Mode.ACTIVE, scale, count)
            entry.done.append(f"woke {scale.resource.kind}/{scale.metadata.name}, from 0 to {count}")
        memory = memory_of(stored)
        if scale.replicas and (memory.asleep or memory.is_writing) and not self.ledger.dry_run:
            # With no leader to see it awake, a person's later 0 would be taken for trimtab's.
            await self.store.amend_status(stored, {"memory": {"asleep": None, "writing": None}})
        return scale

    def _remarks(self, stored: Stored, scale: Scale) -> list[Advice]:
        loan = memory_of(stored).loan
        if scale.replicas == 0:
            return [Advice("A person set its count to 0, so it stays there. An HPA does not wake it.")]
        if loan and loan.without < scale.replicas <= loan.total:
            added = f"A drain raised its count from {loan.without} to {scale.replicas}"
            return [Advice(f"{added}. It stays there, since the added replicas may be busy.")]
        return []
