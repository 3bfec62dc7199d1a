"""Simulated applications.

An application is a Service with the annotation `sandbox.trimtab.dev/load`. Its ready pods share that load,
and export what real pods and cAdvisor would. So a test and a person with kubectl steer it the same way.
"""

import math
from collections.abc import Iterator, Mapping

from trimtab.sandbox.exporter import Series, series
from trimtab.sandbox.resizing import SimulatedPod
from trimtab.sandbox.traffic import LATENCY_BUCKETS, Moment, advance, share_within
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import AnnotatedMetadata, Key, Slim, key_of
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import Resource
from trimtab_core.quantities import parse_quantity
from trimtab_core.selectors import Operator, Requirement, Selector

PREFIX = "sandbox.trimtab.dev/"
_DEFAULTS = {"load": 0.0, "capacity": 100.0, "cores": 0.0, "startup-seconds": 0.0, "memory": 64.0 * 2**20}
_SERVICES = Resource("", "v1", "services", "Service")


class _ServiceSpec(Slim, frozen=True):
    selector: dict[str, str] = {}


class _Service(Slim, frozen=True):
    metadata: AnnotatedMetadata
    spec: _ServiceSpec = _ServiceSpec()

    @property
    def selector(self) -> Selector:
        return Selector.of(Requirement(k, Operator.EQUALS, (v,)) for k, v in self.spec.selector.items())

    def knob(self, name: str) -> float:
        try:
            return max(0.0, float(parse_quantity(self.metadata.annotations[PREFIX + name])))
        except (KeyError, ValueError):
            return _DEFAULTS[name]


class Applications:
    def __init__(self, kube: KubeClient, pods: WatchCache[SimulatedPod], clock: Clock) -> None:
        self.services = WatchCache(kube, _SERVICES, _Service, clock=clock)
        self._pods = pods
        self._clock = clock
        self._advanced_at = clock.monotonic()
        self._queues: dict[Key, float] = {}
        self._counters: dict[Series, float] = {}

    def startup_seconds(self, pod: Pod) -> float:
        for service in self._applications():
            if service.metadata.namespace == pod.metadata.namespace and service.selector.matches(
                pod.metadata.labels
            ):
                return service.knob("startup-seconds")
        return 0.0

    def collect(self) -> Mapping[Series, float]:
        """Moves the simulation on to now, and gives every series."""
        now = self._clock.monotonic()
        seconds, self._advanced_at = now - self._advanced_at, now
        rates: dict[Series, float] = {}
        gauges: dict[Series, float] = {}
        queues = {}
        for service in self._applications():
            pods = self._pods.select(service.metadata.namespace, service.selector)
            ready = [pod for pod in pods if pod.is_ready and not pod.metadata.deletion_timestamp]
            queue = self._queues.get(key_of(service), 0.0)
            moment = advance(service.knob("load"), service.knob("capacity"), len(ready), queue, seconds)
            queues[key_of(service)] = moment.queue_depth
            for pod in ready:
                rates.update(_rates(service, pod, moment))
                gauges.update(_gauges(service, pod, moment.queue_depth / len(ready)))
        self._queues = queues
        self._counters = {key: self._counters.get(key, 0.0) + rate * seconds for key, rate in rates.items()}
        return {**self._counters, **gauges}

    def _applications(self) -> list[_Service]:
        return [
            s for s in self.services.values() if f"{PREFIX}load" in s.metadata.annotations and s.spec.selector
        ]


def _labels(service: _Service, pod: Pod) -> dict[str, str]:
    name = service.metadata.name
    return {"namespace": pod.metadata.namespace, "pod": pod.metadata.name, "service": name, "ingress": name}


def _container_labels(pod: Pod, container: str) -> dict[str, str]:
    metadata = pod.metadata
    return {
        "namespace": metadata.namespace,
        "pod": metadata.name,
        "container": container,
        "node": pod.spec.node_name,
    }


def _rates(service: _Service, pod: Pod, moment: Moment) -> Iterator[tuple[Series, float]]:
    labels, load, latency = _labels(service, pod), moment.per_pod_load, moment.mean_latency_seconds
    yield series("http_requests_total", labels), load
    yield series("http_request_duration_seconds_count", labels), load
    yield series("http_request_duration_seconds_sum", labels), load * latency
    for bound in LATENCY_BUCKETS:
        bucket = labels | {"le": "+Inf" if math.isinf(bound) else str(bound)}
        yield series("http_request_duration_seconds_bucket", bucket), load * share_within(bound, latency)

    # At capacity a container uses `cores`, or else its request. As for cAdvisor, "" is the whole pod.
    utilisation = load / (service.knob("capacity") or 1)
    cores = {
        c.name: utilisation
        * (service.knob("cores") or float(parse_quantity(c.resources.requests.get("cpu", 1))))
        for c in pod.spec.containers
    }
    for container, used in {**cores, "": sum(cores.values())}.items():
        yield series("container_cpu_usage_seconds_total", _container_labels(pod, container)), used


def _gauges(service: _Service, pod: Pod, queue_depth: float) -> Iterator[tuple[Series, float]]:
    yield series("queue_depth", _labels(service, pod)), round(queue_depth)
    memory = {container.name: service.knob("memory") for container in pod.spec.containers}
    for container, used in {**memory, "": sum(memory.values())}.items():
        yield series("container_memory_working_set_bytes", _container_labels(pod, container)), used
