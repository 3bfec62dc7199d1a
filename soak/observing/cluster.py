"""What the watches show: counts, new Autoscalers, ready pods, and which pod was on which node."""

import time
from collections import Counter
from collections.abc import Collection

from soak.observing.watch import condition
from soak.record import Count, Reading, Record, Tenancy
from trimtab.sandbox.admin import Manifest


class ClusterNotes:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._replicas: dict[str, int] = {}
        self._autoscalers: set[str] = set()
        self._ready: dict[str, int] = {}
        self._tenancies: dict[str, Tenancy] = {}

    def deployments(self, deployments: Collection[Manifest]) -> None:
        for deployment in deployments:
            metadata, replicas = deployment["metadata"], deployment["spec"]["replicas"]
            if self._replicas.get(uid := metadata["uid"]) != replicas:
                self._replicas[uid] = replicas
                version = int(metadata["resourceVersion"])
                self._record.counts.append(Count(time.time(), metadata["name"], uid, version, replicas))

    def autoscalers(self, autoscalers: Collection[Manifest]) -> None:
        for metadata in (autoscaler["metadata"] for autoscaler in autoscalers):
            if metadata["uid"] not in self._autoscalers:
                self._autoscalers.add(metadata["uid"])
                self._record.births.append(Reading(time.time(), metadata["name"], 1))

    def pods(self, pods: Collection[Manifest]) -> None:
        now = time.time()
        running = {
            pod["metadata"]["uid"]: pod
            for pod in pods
            if pod["spec"].get("nodeName") and "deletionTimestamp" not in pod["metadata"]
        }
        for uid in self._tenancies.keys() - running.keys():
            self._tenancies.pop(uid).ended = now
        for uid in running.keys() - self._tenancies.keys():
            self._tenancies[uid] = Tenancy(
                running[uid]["metadata"]["name"], running[uid]["spec"]["nodeName"], now
            )
            self._record.tenancies.append(self._tenancies[uid])

        ready = Counter(
            pod["metadata"].get("labels", {}).get("app")
            for pod in running.values()
            if condition(pod, "Ready").get("status") == "True"
        )
        for name in self._record.budgets:
            if self._ready.get(name) != ready[name]:
                self._ready[name] = ready[name]
                self._record.ready.append(Reading(now, name, ready[name]))
