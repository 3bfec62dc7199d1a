"""When an Autoscaler's readings are checked. A steady pass has no need of it."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from msgspec.structs import replace

from trimtab_core.budget import Budget
from trimtab_core.clock import Clock
from trimtab_core.kube.pods import Pod
from trimtab_scaler.replicas.alerts import has_just_ended
from trimtab_scaler.replicas.decide import Decision
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Observation, Reading
from trimtab_scaler.replicas.verifying.verifier import Acquaintances, Case, Verifier
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

_RECHECK_SECONDS = 2.0
_LEARNED_FALL = 0.8
_LEARNED_SECONDS = 60.0


class Scrutiny:
    """It lasts as long as one spec."""

    def __init__(self, spec: AutoscalerSpec, verifier: Verifier, spare_checks: Budget, clock: Clock) -> None:
        """`spare_checks` paces those on which no count waits, lest an outage starve the readings."""
        self.spec = spec
        self._verifier = verifier
        self._spare_checks = spare_checks
        self._clock = clock
        self._acquaintances: dict[int, Acquaintances] = {}
        self._doubts: list[str] = []
        """One for each metric, or none at all."""
        self._recheck_at = 0.0
        self._peaks = dict.fromkeys(spec.learned, math.inf)
        """Each learned metric's highest total since it was checked."""
        self._fall_checked_at = -math.inf
        self._fall_check_at: float | None = None

    def is_due(
        self, observation: Observation, memory: Memory, decision: Decision, *, is_refresh: bool
    ) -> bool:
        """For a decision that was made on unchecked readings."""
        is_falling, cap = decision.desired < decision.current, decision.memory.cap
        if cap is not None and (is_falling if memory.cap is None else cap < memory.cap):
            return True
        if memory.alerts and self._ends_an_alert_unchecked(observation, memory):
            return True
        is_turn = self._clock.monotonic() >= self._recheck_at
        if self._doubts:
            return is_turn and not (decision.desired > decision.current and observation.in_charge)
        return (
            (is_falling and (observation.in_charge or is_turn))
            # With no shrink to bring it to light, a dead exporter would leave a workload asleep for good,
            or (is_refresh and decision.desired == 0)
            # or teach its learner that there was little load.
            or (bool(self._peaks) and self._is_learning_a_fall(observation, is_refresh=is_refresh))
        )

    def doubted(self, observation: Observation) -> Observation | None:
        """With the doubts of the last check, if it left any."""
        if not self._doubts:
            return None
        pairs = zip(observation.readings, self._doubts, strict=True)
        return replace(
            observation, readings=[r if r.problem else replace(r, doubt=doubt) for r, doubt in pairs]
        )

    async def checked(
        self, observation: Observation, memory: Memory, pods: Sequence[Pod], read_at: float
    ) -> Observation:
        async def check(position: int, reading: Reading, *, is_per_pod: bool = False) -> Reading:
            acquaintances = self._acquaintances.setdefault(position, {})
            return await self._verifier.verified(reading, Case(read_at, acquaintances, pods, is_per_pod))

        readings, ended = list(observation.readings), self._ended_alerts(observation, memory)
        for position, metric in enumerate(self.spec.effective_metrics):
            if ended[position] or not metric.alert:
                readings[position] = await check(position, readings[position], is_per_pod=metric.is_per_pod)
        cap = observation.cap and await check(len(readings), observation.cap)

        self._doubts = [r.doubt for r in readings] if any(r.doubt for r in readings) else []
        if self._doubts:
            self._recheck_at = max(self._clock.monotonic() + _RECHECK_SECONDS, self._spare_checks.book())
        elif not observation.in_charge:  # a fall that is only reported comes up again at every pass
            self._recheck_at = self._spare_checks.book()
        self._peaks = {
            at: readings[at].total if readings[at].samples else peak for at, peak in self._peaks.items()
        }
        self._fall_checked_at, self._fall_check_at = self._clock.monotonic(), None
        return replace(observation, readings=readings, cap=cap)

    def updated(self, checked: Observation, later: Observation) -> Observation:
        """`later` has had no check, so it may neither end an alert nor move the cap."""
        triples = zip(self.spec.effective_metrics, checked.readings, later.readings, strict=True)
        readings = tuple(old if metric.alert and not new.total else new for metric, old, new in triples)
        return replace(later, readings=readings, cap=checked.cap)

    def _ends_an_alert_unchecked(self, observation: Observation, memory: Memory) -> bool:
        ended = self._ended_alerts(observation, memory)
        return any(has_ended and not doubt for has_ended, doubt in zip_longest(ended, self._doubts))

    def _ended_alerts(self, observation: Observation, memory: Memory) -> list[bool]:
        pairs = zip(self.spec.effective_metrics, observation.readings, strict=True)
        return [bool(m.alert and has_just_ended(m.alert, reading, memory.alerts)) for m, reading in pairs]

    def _is_learning_a_fall(self, observation: Observation, *, is_refresh: bool) -> bool:
        now, has_fallen = self._clock.monotonic(), False
        for position, peak in self._peaks.items():
            if (reading := observation.readings[position]).samples:
                if not (total := reading.total) and is_refresh:
                    return True
                self._peaks[position] = max(peak, total)
                has_fallen |= total < _LEARNED_FALL * peak
        if has_fallen and self._fall_check_at is None and now >= self._fall_checked_at + _LEARNED_SECONDS:
            self._fall_check_at = self._spare_checks.book()
        return self._fall_check_at is not None and now >= self._fall_check_at
