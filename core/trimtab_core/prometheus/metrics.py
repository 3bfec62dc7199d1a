"""Our own metrics about calls to Prometheus, shared by every server and batcher of a process."""

from functools import cache
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram


class CacheLookups(NamedTuple):
    hit: Counter
    miss: Counter


@cache
def cache_lookups(registry: CollectorRegistry) -> CacheLookups:
    """One counter for the batchers, and for the encoded replies that are kept in front of them."""
    lookups = Counter(
        "trimtab_cache_lookups_total",
        "Reads of a metric that were answered from memory, or had to wait for Prometheus.",
        ["result"],
        registry=registry,
    )
    return CacheLookups(lookups.labels("hit"), lookups.labels("miss"))


class PrometheusMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.duration = Histogram(
            "trimtab_prometheus_request_duration_seconds",
            "Length of calls to Prometheus.",
            ["call", "outcome"],
            registry=registry,
        )
        reads = Counter(
            "trimtab_metric_reads_total",
            "Reads of a metric: by a query of their own, or from a batch that may serve others too.",
            ["way"],
            registry=registry,
        )
        self.alone, self.batched = reads.labels("alone"), reads.labels("batched")
        self.hit, self.miss = cache_lookups(registry)
