"""One Autoscaler's own metrics, read from its last decision when they are scraped."""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab_core.kube.objects import Key
from trimtab_core.serving.exposition import Family, Series, labels
from trimtab_scaler.replicas import advice_metrics, wording
from trimtab_scaler.replicas.advised import Guidance, acts_on_forecast
from trimtab_scaler.replicas.decide import Basis, Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposal import Measured
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

FAMILIES = (
    _INFO := Family("trimtab_autoscaler_info", "The Autoscaler's workload and mode."),
    _CURRENT := Family("trimtab_autoscaler_current_replicas", "The workload's count."),
    _DESIRED := Family("trimtab_autoscaler_desired_replicas", "The count that trimtab decided on."),
    _MIN := Family("trimtab_autoscaler_min_replicas", "The spec's minReplicas."),
    _MAX := Family("trimtab_autoscaler_max_replicas", "The spec's maxReplicas."),
    _PROPOSED := Family("trimtab_autoscaler_proposed_replicas", "The floor that the source proposes."),
    _VALUE := Family("trimtab_autoscaler_source_value", "What the source measures, in its target's unit."),
    _TARGET := Family("trimtab_autoscaler_source_target", "The source's target."),
    _WINNING := Family("trimtab_autoscaler_source_winning", "1 if the count follows from this source."),
    _FAILING := Family("trimtab_autoscaler_source_failing", "1 if the source cannot be read or trusted."),
    _AGE := Family(
        "trimtab_autoscaler_source_data_age_seconds", "Time since the source was last read without a fault."
    ),
    _LIMITED := Family("trimtab_autoscaler_limited", "1 while this limit holds the count, and else absent."),
    _PAUSED := Family("trimtab_autoscaler_paused", "1 while a person has paused scaling, or scaling down."),
    _EVENTS := Family("trimtab_autoscaler_scale_events_total", "Changes that trimtab made to the count."),
    _EXPECTED := Family("trimtab_autoscaler_expected_replicas", "The highest count in status.expected."),
    *advice_metrics.FAMILIES,
)

_LIMITS = {
    Limit.UP_RATE: "rate",
    Limit.DOWN_RATE: "rate",
    Limit.MAXIMUM: "max_replicas",
    Limit.MINIMUM: "min_replicas",
    Limit.SCHEDULE: "ceiling",
    Limit.QUERY: "ceiling",
    Limit.NOT_IDLE: "idle",
    Limit.PAUSE: "pause",
    Limit.HISTORY: "history",
}
_FALLBACK, _CAP = "fallback", "maxReplicasFrom"


class _Source(NamedTuple):
    labels: str
    target: float | None


class _Layout(NamedTuple):
    """What follows from the spec alone, and so is worked out once."""

    spec: AutoscalerSpec
    info: str
    sources: list[_Source]
    read_at: list[float | None]
    """When each source was last read without a fault."""


class AutoscalerMetrics:
    def __init__(self, key: Key) -> None:
        self._labels = labels(namespace=key[0], autoscaler=key[1])
        self._layout: _Layout | None = None
        self._last: tuple[Observation, Decision] | None = None
        self._has_failed = False
        self._ups = self._downs = 0

    def decided(self, spec: AutoscalerSpec, observation: Observation, decision: Decision, now: float) -> None:
        """`now` is on the monotonic clock."""
        read_at = self._layout_for(spec).read_at
        self._last, self._has_failed = (observation, decision), False
        for index, proposal in enumerate(decision.proposals):
            if not proposal.error:
                read_at[index] = now if proposal.reading.samples else None

    def gave_up(self, spec: AutoscalerSpec | None) -> None:
        self._layout = self._layout_for(spec) if spec else None
        self._last, self._has_failed = None, True

    def rescaled(self, decision: Decision) -> None:
        self._ups += decision.desired > decision.current
        self._downs += decision.desired < decision.current

    def series(self, now: float) -> list[Series]:
        """A list, so that all of it comes from one decision."""
        own, layout = self._labels, self._layout
        found: list[Series] = [
            (_EVENTS, f'{own},direction="up"', self._ups),
            (_EVENTS, f'{own},direction="down"', self._downs),
        ]
        if self._has_failed:
            found.append((_LIMITED, f'{own},limit="failure"', 1))
        if layout:
            spec = layout.spec
            found += (_INFO, layout.info, 1), (_MIN, own, spec.min_replicas), (_MAX, own, spec.max_replicas)
        if layout and self._last:
            observation, decision = self._last
            found += (
                (_CURRENT, own, decision.current),
                (_DESIRED, own, decision.desired),
                (_PAUSED, own, int(observation.pause is not None)),
            )
            found += [(_LIMITED, f'{own},limit="{limit}"', 1) for limit in _limits(decision)]
            found += _entries(layout, decision, now)
            found += _other_sources(own, observation, decision)
            if decision.guidance:
                found += _advice(own, layout, decision, decision.guidance)
            if decision.expected:
                found.append((_EXPECTED, own, decision.expected[-1].replicas))
        return found

    def _layout_for(self, spec: AutoscalerSpec) -> _Layout:
        if self._layout is None or self._layout.spec is not spec:
            target, metrics = spec.scale_target_ref, spec.effective_metrics
            info = labels(target_kind=target.kind, target_name=target.name, mode=spec.mode)
            sources = [
                _Source(f"{self._labels},{labels(source=name)}", wording.target_value(metric))
                for name, metric in zip(_distinct_names(spec), metrics, strict=True)
            ]
            self._layout = _Layout(spec, f"{self._labels},{info}", sources, [None] * len(sources))
        return self._layout


def _distinct_names(spec: AutoscalerSpec) -> Iterator[str]:
    """Entries may share a name, but series may not."""
    taken = {wording.SURGE, _FALLBACK, _CAP} | ({wording.FORECAST} if spec.forecast else set())
    for metric in spec.effective_metrics:
        name, number = metric.title, 1
        while name in taken:
            number += 1
            name = f"{metric.title}#{number}"
        taken.add(name)
        yield name


def _value(measured: Measured) -> float:
    return (measured.total or measured.average or 0) / 1000 if measured.percent is None else measured.percent


def _limits(decision: Decision) -> Iterator[str]:
    if decision.limit is not Limit.NONE:
        yield _LIMITS[decision.limit]
    if decision.basis in (Basis.METRIC_FAILED, Basis.BAD_SELECTOR):
        yield "failure"
    if decision.is_held_by_window:
        yield "stabilization"


def _entries(layout: _Layout, decision: Decision, now: float) -> Iterator[Series]:
    # A decision that needed no readings has no proposals.
    for (own, target), read_at, proposal in zip(
        layout.sources, layout.read_at, decision.proposals, strict=False
    ):
        yield _WINNING, own, int(proposal is decision.winner)
        yield _FAILING, own, int(bool(proposal.error))
        if proposal.replicas is not None:
            yield _PROPOSED, own, proposal.replicas
        if proposal.measured:
            yield _VALUE, own, _value(proposal.measured)
        if target is not None:
            yield _TARGET, own, target
        if read_at is not None:
            yield _AGE, own, max(0, int((now - read_at) * 1000)) / 1000


def _advice(autoscaler: str, layout: _Layout, decision: Decision, guidance: Guidance) -> Iterator[Series]:
    spec, forecast = layout.spec, guidance.forecast
    for advised in guidance.advised:
        own, target = layout.sources[advised.position]
        yield from advice_metrics.advice_series(own, target or 0, advised, is_forecast=bool(spec.forecast))
    if forecast and acts_on_forecast(spec):
        own = f'{autoscaler},source="{wording.FORECAST}"'
        yield _PROPOSED, own, forecast.replicas or 0
        yield _WINNING, own, int(forecast is decision.winner)


def _other_sources(autoscaler: str, observation: Observation, decision: Decision) -> Iterator[Series]:
    if decision.fallback:
        own = f'{autoscaler},source="{_FALLBACK}"'
        yield _PROPOSED, own, decision.fallback
        yield _WINNING, own, int(not decision.winner and wording.winner_title(decision) == _FALLBACK)
    if surge := observation.surge:
        own = f'{autoscaler},source="{wording.SURGE}"'
        yield _WINNING, own, int(decision.surge is not None)
        yield _FAILING, own, int(bool(surge.problem))
        if surge.replicas:
            yield _PROPOSED, own, surge.replicas
    if cap := observation.cap:
        own = f'{autoscaler},source="{_CAP}"'
        yield _FAILING, own, int(bool(cap.problem or cap.doubt))
        if decision.memory.cap is not None:
            yield _VALUE, own, decision.memory.cap
