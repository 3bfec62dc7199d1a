"""Everything that fills the record, run as one."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from soak import scenario
from soak.faults import Episode
from soak.observing import faults
from soak.observing.audit import AuditReader
from soak.observing.cluster import ClusterNotes
from soak.observing.namespaces import delete_namespaces, note_lapses
from soak.observing.probes import AUTOSCALERS, CANARIES, probe_decisions, probe_metrics
from soak.observing.watch import follow
from soak.record import Effect, Ending, Fault, Reading, Record, Write
from soak.rig import Rig
from trimtab_core.kube.resources import DEPLOYMENTS, PODS

_HICCUP_SECONDS = 1.0
"""As long as Prometheus waits for a scrape."""


class Observer:
    def __init__(self, rig: Rig, record: Record) -> None:
        self.episodes: list[Episode] = []
        self._rig = rig
        self._record = record
        self._kube = rig.sandbox.admin.kube.lane()
        self._audit = AuditReader(rig.audit_log, record)
        self._calls_read = 0

    def watches(self) -> list[Coroutine[Any, Any, None]]:
        notes, namespace = ClusterNotes(self._record), scenario.NAMESPACE
        self._rig.sandbox.applications.services.subscribe(self._note_load)
        return [
            follow(self._kube, DEPLOYMENTS.path(namespace), notes.deployments),
            follow(self._kube, AUTOSCALERS.path(namespace), notes.autoscalers),
            follow(self._kube, PODS.path(namespace), notes.pods),
            self._follow_groups(),
            self._keep_up(),
            self._note_hiccups(),
            note_lapses(self._rig.sandbox.control_plane.running["kube-apiserver"].log_file, self._record),
        ]

    def probes(self) -> list[Coroutine[Any, Any, None]]:
        return [
            probe_metrics(self._kube, self._record),
            delete_namespaces(self._kube, self._record),
            *(probe_decisions(self._kube, self._record, canary) for canary in CANARIES),
        ]

    def catch_up(self) -> None:
        """Brings in what others have kept: the audit log, the cloud's ledger and the rig's own account."""
        record, members = self._record, self._rig.members
        self._audit.catch_up()
        for call in self._rig.cloud_calls[self._calls_read :]:
            is_done, is_keyed = call.status == 200, bool(call.token or call.instances)
            name = " ".join((call.group, *call.instances))
            record.writes.append(Write(call.sent, call.member, call.action, "cloud", name, is_keyed, is_done))
            if is_done:
                machines = (instance.removeprefix("sandbox://") for instance in call.instances)
                record.endings += (Ending(call.applied, call.member, machine) for machine in machines)
        self._calls_read = len(self._rig.cloud_calls)
        record.roles = {member.name: member.roles for member in members}
        record.faults = [faults.as_fault(episode, members) for episode in self.episodes]
        record.losses = faults.losses(members)

    async def _keep_up(self) -> None:
        """A little at a time, since the proxies and the simulated kubelet share this event loop."""
        while True:
            await asyncio.sleep(1)
            self._audit.catch_up()

    async def _note_hiccups(self) -> None:
        while True:
            started = time.time()
            await asyncio.sleep(0.1)
            if (now := time.time()) - started > _HICCUP_SECONDS:
                self._record.hiccups.append(
                    Fault("hiccup", "", started, now, Effect.STALLS | Effect.CUTS_OFF)
                )

    def _note_load(self, _old: object, service: Any) -> None:
        """The true load is the one that the simulated application has heard of."""
        if service and service.metadata.namespace == scenario.NAMESPACE:
            self._record.loads.append(Reading(time.time(), service.metadata.name, service.knob("load")))

    async def _follow_groups(self) -> None:
        last: dict[str, int] = {}
        while True:
            for name in self._record.max_sizes:
                if last.get(name) != (size := self._rig.sandbox.cloud.groups[name].target_size):
                    last[name] = size
                    self._record.group_sizes.append(Reading(time.time(), name, size))
            await asyncio.sleep(0.1)
