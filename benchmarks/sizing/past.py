"""A made-up cluster of 1,000 containers, and its 8 days of cAdvisor and kube-state-metrics series."""

import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.sizing.tsdb import Chunk, Series, chunk, write_block

HOURS = 8 * 24
LIMIT_MIB = 1024
_BLOCK_HOURS = 18  # what Prometheus compacts to, at its default retention
_SHAPES = 16


@dataclass(frozen=True)
class Workload:
    number: int

    @property
    def namespace(self) -> str:
        return f"team-{self.number % 31}"

    @property
    def name(self) -> str:
        return f"service-{self.number}"

    @property
    def kind(self) -> str:
        return "StatefulSet" if self.number % 10 == 0 else "Deployment"

    @property
    def replicas(self) -> int:
        return 1 + self.number % 3

    @property
    def containers(self) -> list[str]:
        return ["app", "proxy"] if self.number % 4 == 0 else ["app"]

    @property
    def was_oom_killed(self) -> bool:
        return self.number % 50 == 1

    def pods(self) -> Iterator[tuple[str, range]]:
        """Names and hours. It is rolled out every two days, and one in 20 every three hours."""
        draw = random.Random(self.number)
        lifetime = 3 if self.number % 20 == 7 else 48
        for born in range(-draw.randrange(lifetime), HOURS, lifetime):
            revision = "".join(draw.choices("456789bcdf", k=10))
            for replica in range(self.replicas):
                suffix = "".join(draw.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
                own = replica if self.kind == "StatefulSet" else f"{revision}-{suffix}"
                yield f"{self.name}-{own}", range(max(0, born), min(born + lifetime, HOURS))


WORKLOADS = [Workload(number) for number in range(800)]


def write_past(storage: Path, end: int, interval: int) -> None:
    series = list(_series(end - HOURS * 3600, interval))
    for first in range(0, HOURS, _BLOCK_HOURS):
        block: list[Series] = [
            (labels, inside)
            for labels, chunks, hours in series
            if (inside := chunks[max(first, hours.start) : min(first + _BLOCK_HOURS, hours.stop)])
        ]
        write_block(storage, first, block)


def _series(start: int, interval: int) -> Iterator[tuple[dict[str, str], list[Chunk], range]]:
    an_hour = 3600 // interval

    def hourly(values: np.typing.NDArray[np.float64]) -> list[Chunk]:
        return [
            chunk((start + hour * 3600) * 1000, interval * 1000, row)
            for hour, row in enumerate(values.reshape(HOURS, an_hour).tolist())
        ]

    @cache
    def constant(value: float) -> list[Chunk]:
        return hourly(np.full(HOURS * an_hour, float(value)))

    @cache
    def usage(shape: int) -> tuple[list[Chunk], list[Chunk]]:
        noise = np.random.default_rng(shape).lognormal(size=(2, HOURS * an_hour))
        day = 2 + np.sin(np.arange(HOURS * an_hour) * 2 * np.pi / (24 * an_hour) + shape)
        seconds = np.cumsum(0.01 * (shape + 1) * (day + noise[0] / 4) * interval).round(6)
        pages = (2000 * (shape + 4) * (day + noise[1] / 50)).round()
        return hourly(seconds), hourly(pages * 4096)

    for workload in WORKLOADS:
        for number, (pod, hours) in enumerate(workload.pods()):
            uid = hashlib.md5(f"{pod}/{number}".encode()).hexdigest()
            own = {"namespace": workload.namespace, "pod": pod}
            for place, name in enumerate([*workload.containers, "POD", ""]):
                cpu, memory = usage((workload.number + number + place) % _SHAPES)
                labels = own | {"job": "kubelet", "instance": f"node-{uid[:2]}", "id": f"/pod{uid}/{place}"}
                labels |= {"container": name, "image": "simulated", "name": f"{uid}{place}"} if name else {}
                yield labels | {"__name__": "container_cpu_usage_seconds_total"}, cpu, hours
                yield labels | {"__name__": "container_memory_working_set_bytes"}, memory, hours
                yield labels | {"__name__": "container_oom_events_total"}, constant(0), hours
            for name in workload.containers:
                labels = own | {"job": "kube-state-metrics", "uid": uid, "container": name}
                limit = {"__name__": "kube_pod_container_resource_limits", "resource": "memory"}
                yield labels | limit, constant(LIMIT_MIB << 20), hours
                yield labels | {"__name__": "kube_pod_container_status_restarts_total"}, constant(0), hours
                if workload.was_oom_killed and name == "app" and HOURS // 2 in hours:
                    reason = {"__name__": "kube_pod_container_status_last_terminated_reason"}
                    yield (
                        labels | reason | {"reason": "OOMKilled"},
                        constant(1),
                        range(HOURS // 2, hours.stop),
                    )
