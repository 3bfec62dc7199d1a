"""Our own metrics about calls to Prometheus, shared by every server and batcher of a process."""

from prometheus_client import CollectorRegistry, Counter, Histogram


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
