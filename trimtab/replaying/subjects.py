"""What there is to replay: each manifest cut down to the metrics that have an honest history."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from trimtab.replaying.manifests import Manifest
from trimtab_core.errors import TrimtabError
from trimtab_scaler.replay.restating import amended, has_capacity_target
from trimtab_scaler.replay.running import Feed, Load
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric, ResourceSource


@dataclass(frozen=True, slots=True)
class Subject:
    name: str
    spec: AutoscalerSpec
    feeds: Sequence[Feed | None]
    metric: Metric
    """The one that measures the load that is scored."""
    per_pod: float
    """Its target."""
    notes: Sequence[str]

    @property
    def request(self) -> float | None:
        """For a Utilization target."""
        percent = utilization_of(self.metric)
        return round(self.per_pod * 100 / percent, 9) if percent else None


@dataclass(frozen=True, slots=True)
class History:
    source: str
    start: float
    load: Load
    capacity: float
    """What one pod serves of that load."""
    subjects: Sequence[Subject]
    notes: Sequence[str] = ()


class NothingToReplay(TrimtabError):
    pass


def subjects_of(
    manifests: Sequence[Manifest], make: Callable[[Manifest, Metric | None], Subject]
) -> tuple[list[Subject], list[str]]:
    """`make` is given the first one's scored metric. A manifest with no such metric is left out with a note,
    unless it is all schedules, which can be scored against the others' load."""
    subjects: list[Subject] = []
    scheduled, refusals = [], []
    for manifest in manifests:
        try:
            subjects.append(make(manifest, subjects[0].metric if subjects else None))
        except NothingToReplay as error:
            if all(metric.schedule for metric in manifest.spec.effective_metrics):
                scheduled.append(manifest)
            else:
                refusals.append(str(error))
    if not subjects:
        hint = "has only schedules, so nothing measures its load. Put a manifest with a metric beside it"
        raise TrimtabError("\n".join([*refusals, *(f"{each.name} {hint}" for each in scheduled)]))
    for each in scheduled:
        spec = amended(each.spec, max_replicas_from=None)
        feeds = [None] * len(spec.metrics)
        subjects.append(replace(subjects[0], name=each.name, spec=spec, feeds=feeds, notes=each.notes))
    return subjects, [f"{' '.join(refusal.split())}." for refusal in refusals]


def is_cpu(metric: Metric) -> bool:
    """Of one that can be replayed, which memory cannot."""
    return isinstance(metric.source, ResourceSource)


def utilization_of(metric: Metric) -> int | None:
    return metric.source.target.average_utilization if isinstance(metric.source, ResourceSource) else None


def subject_of(
    manifest: Manifest, feeds: Mapping[int, Feed], scored: int, left_out: Mapping[int, str]
) -> Subject:
    """The keys, and `scored`, are positions among the spec's metrics."""
    spec, metrics = manifest.spec, manifest.spec.effective_metrics
    kept = [position for position in range(len(metrics)) if position not in left_out]
    notes = [*manifest.notes, *(f"Left out {each}." for each in _reasons(manifest, left_out))]
    if spec.max_replicas_from:
        notes.append("Left out maxReplicasFrom: only maxReplicas bounds the count.")
    least = spec.min_replicas
    if not least and not any(metrics[position].can_wake for position in kept):
        least = 1
        notes.append("What would wake it is left out, so it keeps one replica.")
    spec = amended(spec, metrics=tuple(metrics[n] for n in kept), min_replicas=least, max_replicas_from=None)
    return Subject(
        manifest.name, spec, [feeds.get(n) for n in kept], metrics[scored], feeds[scored].per_pod, notes
    )


def scored_position(
    manifest: Manifest, left_out: Mapping[int, str], name: str | None, like: Metric | None
) -> int:
    """The metric with that name; or one like the first manifest's, a Capacity target, or the first."""
    metrics = manifest.spec.effective_metrics
    usable = [n for n, metric in enumerate(metrics) if not metric.schedule and n not in left_out]
    reasons = ";".join(f"\n  {each}" for each in _reasons(manifest, left_out))
    if not usable:
        raise NothingToReplay(f"{manifest.name} has no metric of load that can be replayed:{reasons}")
    titles = [metrics[n].title for n in usable]
    if name and like is None and name not in titles:
        raise TrimtabError(
            f"--metric: {manifest.name} cannot replay {name!r}. Choose from {', '.join(titles)}{reasons}"
        )

    def preference(position: int) -> tuple[bool, ...]:
        metric = metrics[position]
        is_alike = like is not None and _measured(metric) == _measured(like)
        same_title = like is not None and metric.title == like.title
        return metric.title == name, is_alike, same_title, has_capacity_target(metric)

    return max(usable, key=preference)


def _measured(metric: Metric) -> object:
    return metric.source.model_dump(exclude={"target", "activation", "when_empty"})


def _reasons(manifest: Manifest, left_out: Mapping[int, str]) -> list[str]:
    metrics = manifest.spec.effective_metrics
    return [f"{metrics[position].title}: {reason}" for position, reason in sorted(left_out.items())]
