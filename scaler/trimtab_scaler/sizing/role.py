"""The sizing role: a pass for each Sizer, while this process leads."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from trimtab_core.budget import Budget
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.objects import Key, Slim, key_of
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.runner import Runner
from trimtab_core.runtime import Leadership, Runtime
from trimtab_core.serving.exposition import Series
from trimtab_core.tasks import background
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.resources.stored import Stored, wishes_changed
from trimtab_scaler.sizing import metrics
from trimtab_scaler.sizing.actuator import Actuator
from trimtab_scaler.sizing.claims import Hpa, Vpa, by_target, by_target_ref
from trimtab_scaler.sizing.decide import Pace
from trimtab_scaler.sizing.historian import Historian
from trimtab_scaler.sizing.observer import Caches
from trimtab_scaler.sizing.tracker import Surroundings, Tracker, identity_of

_HISTORY_QUERIES_AT_ONCE = 2
_VERSION_SECONDS = 600
_NO_WEBHOOK = (
    "trimtab runs without its webhook, so new pods keep their template's requests. Set admission.service"
)


@dataclass(frozen=True, slots=True)
class SizingOptions:
    period_seconds: float
    refresh_seconds: float
    history_budget: float
    """Range queries a second."""
    pace: Pace
    matchers: Sequence[Matcher]


class _Version(Slim, frozen=True):
    git_version: str = ""


class SizingRole:
    def __init__(self, runtime: Runtime, prometheus: PrometheusClient, options: SizingOptions) -> None:
        clock = self._clock = runtime.clock
        self.caches = Caches(runtime.kube, clock)
        self.admission_fault: Callable[[], str | None] = lambda: _NO_WEBHOOK
        """Why the API server may not be calling the webhook. Whoever starts one replaces this."""
        self._kube = runtime.kube
        self._period_seconds = options.period_seconds
        self._leadership = Leadership(runtime, "sizing")
        self._runner: Runner[Key] = Runner(
            "sizing", self._reconcile, clock=clock, metrics=runtime.runner_metrics
        )
        archive = prometheus.lane(_HISTORY_QUERIES_AT_ONCE, Budget(clock, options.history_budget))
        self._historian = Historian(
            archive, clock, options.refresh_seconds, self._runner.wake, options.matchers
        )
        writer = self._leadership.writer
        self._surroundings = Surroundings(
            caches=self.caches,
            historian=self._historian,
            prometheus=prometheus,
            matchers=options.matchers,
            actuator=Actuator(writer, self.caches.pods, clock, options.pace.settle_seconds),
            writer=writer,
            events=self._leadership.events,
            clock=clock,
            pace=options.pace,
            period_seconds=options.period_seconds,
            server_version=self._server_version,
            admission_fault=lambda: self.admission_fault(),
        )
        self._trackers: dict[Key, Tracker] = {}
        self._stirred: set[Key] = set()
        self._version, self._version_read_at = "", -math.inf
        runtime.exposition.add(metrics.FAMILIES, self._series)
        self.caches.sizers.subscribe(self._sizer_changed)
        self.caches.pods.subscribe(self._pod_changed)
        for scalers in (self.caches.hpas, self.caches.autoscalers, self.caches.vpas):
            scalers.subscribe(self._scaler_changed)

    def _series(self) -> Iterator[Series]:
        """A standby has none."""
        for tracker in list(self._trackers.values()):
            if tracker.latest:
                yield from metrics.series(*tracker.latest, tracker.made, self._clock.now())

    def unready_reason(self) -> str | None:
        return self.caches.unready_reason()

    async def run(self) -> None:
        """The caller runs `caches`, which the admission webhook reads after this has been cancelled."""
        await self.caches.wait_listed()
        await self._leadership.run(self._lead)

    async def _lead(self) -> None:
        self._surroundings.actuator.take_over()
        try:
            async with background(self._historian.run()):
                await self._runner.run(map(key_of, self.caches.sizers.values()))
        finally:
            self._trackers.clear()

    async def _reconcile(self, key: Key) -> float | None:
        stored = self.caches.sizers.get(*key)
        if stored is None or stored.metadata.deletion_timestamp:
            self._drop(key)
            return None
        if self.caches.fault:
            return self._period_seconds
        tracker = self._trackers.get(key)
        if tracker is None or tracker.identity != identity_of(stored):
            self._drop(key)
            tracker = self._trackers[key] = Tracker(stored, self._surroundings)
        try:
            return await tracker.run_pass(stored)
        except KubeError as error:
            if error.code not in (404, 409):
                raise
            return self._period_seconds  # someone else wrote first, so decide again on what they wrote

    def _drop(self, key: Key) -> None:
        self._trackers.pop(key, None)
        self._historian.forget(key)

    async def _server_version(self) -> str:
        if self._clock.monotonic() - self._version_read_at > _VERSION_SECONDS:
            self._version = (await self._kube.get("/version", _Version)).git_version
            self._version_read_at = self._clock.monotonic()
        return self._version

    def _sizer_changed(self, old: Stored | None, new: Stored | None) -> None:
        if wishes_changed(old, new):
            for sizer in filter(None, (old, new)):
                self._wake_those_on(*by_target_ref(sizer), also=key_of(sizer))

    def _scaler_changed(self, old: Hpa | Stored | Vpa | None, new: Hpa | Stored | Vpa | None) -> None:
        if (old and old.spec) != (new and new.spec):
            for scaler in filter(None, (old, new)):
                self._wake_those_on(*by_target(scaler))

    def _wake_those_on(self, target: Hashable, *, also: Key | None = None) -> None:
        for key in filter(None, {also, *map(key_of, self.caches.sizers.lookup(target))}):
            self._runner.wake(key)

    def _pod_changed(self, old: SizedPod | None, new: SizedPod | None) -> None:
        """A burst of changes, as in a rollout, brings one pass."""
        pod = new or old
        if not self._trackers or pod is None:
            return
        namespace = pod.metadata.namespace
        workload = self.caches.workload_of(namespace, pod.metadata)
        for key in map(key_of, self.caches.sizers_of(namespace, workload) if workload else ()):
            if key not in self._stirred and (tracker := self._trackers.get(key)):
                self._stirred.add(key)
                self._clock.call_later(tracker.least_wait, partial(self._wake_stirred, key))

    def _wake_stirred(self, key: Key) -> None:
        self._stirred.discard(key)
        self._runner.wake(key)
