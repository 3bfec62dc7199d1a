"""One column of load, as the history of one metric of each manifest."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from trimtab.replaying.capacity import capacity_of
from trimtab.replaying.manifests import Manifest
from trimtab.replaying.options import Options
from trimtab.replaying.subjects import (
    History,
    Subject,
    is_cpu,
    scored_position,
    subject_of,
    subjects_of,
    utilization_of,
)
from trimtab.replaying.trace import Trace, read_trace
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.meaning import why_no_amount
from trimtab_core.quantities import parse_milli
from trimtab_scaler.replay.figures import number
from trimtab_scaler.replay.running import Feed, Load
from trimtab_scaler.replay.sample import generate_sample
from trimtab_scaler.replay.stepping import to_steps
from trimtab_scaler.resources.metrics import ExternalSource, Metric, ObjectSource, PodsSource, ResourceSource

SAMPLE_SOURCE = "a generated sample, not real traffic"
_SAMPLE_PEAK = 0.7
"""Of maxReplicas, when the sample is fitted to someone's own manifest."""


def history_of_trace(manifests: Sequence[Manifest], options: Options) -> History:
    assert options.trace is not None
    return _history(read_trace(options.trace, options), manifests, options)


def history_of_sample(manifests: Sequence[Manifest], options: Options) -> History:
    times, values = generate_sample()
    if not options.manifests:
        return _history(Trace(SAMPLE_SOURCE, times, values), manifests, options)
    (first, *_), _, _ = _subjects(values, manifests, options)
    peak = first.per_pod * first.spec.max_replicas * _SAMPLE_PEAK
    note = f"The sample is scaled so that its peak asks for {_SAMPLE_PEAK:.0%} of {first.name}'s maxReplicas."
    return _history(Trace(SAMPLE_SOURCE, times, values * (peak / values.max()), [note]), manifests, options)


def _history(trace: Trace, manifests: Sequence[Manifest], options: Options) -> History:
    if np.isnan(trace.values).all():
        raise TrimtabError(f"{trace.source}: every value is blank. Check the query that was exported")
    earliest = trace.times[-1] - options.since if options.since else -math.inf
    wanted = np.flatnonzero((trace.times > earliest) & ~np.isnan(trace.values))
    if len(wanted) < 2:
        fix = "Give a longer --since" if options.since else "Export a longer stretch"
        raise TrimtabError(f"{trace.source}: a replay needs values at two times or more. {fix}")
    times, values = trace.times[wanted[0] :], trace.values[wanted[0] :]
    load = to_steps(times, values, options.period)
    subjects, capacity, notes = _subjects(load, manifests, options)
    return History(trace.source, float(times[0]), load, capacity, subjects, [*trace.notes, *notes])


def _subjects(
    load: Load, manifests: Sequence[Manifest], options: Options
) -> tuple[list[Subject], float, list[str]]:
    """With a pod's capacity, and notes. One trace cannot be both cores and requests, so beside another metric
    it is that metric's, and utilisation is the share of a pod's capacity. --request says that it is cores."""
    subjects, notes = subjects_of(manifests, partial(_subject, load, options, None))
    others = [each for each in subjects if not is_cpu(each.metric)]
    is_mixed = others and any(each.request for each in subjects) and not options.request
    capacity, assumptions = capacity_of(others if is_mixed else subjects, options)
    if is_mixed:
        subjects, notes = subjects_of(manifests, partial(_subject, load, options, capacity))
    return subjects, capacity, [*notes, *assumptions]


def _subject(
    load: Load, options: Options, at_request: float | None, manifest: Manifest, like: Metric | None
) -> Subject:
    """`at_request` is the load at which a pod uses its whole CPU request, if the trace is not in cores."""
    metrics = dict(enumerate(manifest.spec.effective_metrics))
    left_out = {n: why for n, metric in metrics.items() if (why := _why_left_out(metric, options.metric))}
    scored = scored_position(manifest, left_out, options.metric, like)
    metric = metrics.pop(scored)
    for position, other in metrics.items():
        if not other.schedule:
            left_out.setdefault(position, f"the trace stands for {metric.title}. Choose with --metric")
    reference = metric.reference_milli and metric.reference_milli / 1000
    request = at_request or reference or options.request or manifest.cpu_request(metric)
    feed = Feed(load, _per_pod(metric, request or options.capacity or 1.0))
    subject = subject_of(manifest, {scored: feed}, scored, left_out)
    notes = []
    if at_request and utilization_of(metric):
        notes.append(
            f"CPU is taken to follow the load, and to reach a pod's request at {number(at_request)}. "
            "If the trace is in cores, give --request."
        )
    elif metric.is_per_pod:
        unit = "" if metric.pods else ", in cores"
        notes.append(f"The trace is read as {metric.title} summed over all pods{unit}.")
    if utilization_of(metric) and not request:
        notes.append(f"A pod's CPU request is assumed to be {subject.request:g}. Give --request.")
    return replace(subject, notes=[*notes, *subject.notes])


def _why_left_out(metric: Metric, chosen: str | None) -> str:
    if metric.schedule:
        return ""
    if metric.is_demand:
        sort = "" if metric.title == chosen else why_no_amount(_query_or_name(metric))
        return sort and f"it is {sort}. If it is a total of load, give --metric {metric.title}"
    if metric.total_target:
        return "a Value target holds a level, such as latency, that depends on how many pods there are"
    if metric.is_per_pod:
        return "memory does not spread over more pods as load does"
    return f"a metric of type {metric.type} does not measure load"


def _per_pod(metric: Metric, request: float) -> float:
    if metric.total_target:
        return metric.total_target.milli / 1000
    assert isinstance(metric.source, PodsSource | ResourceSource)
    if percent := utilization_of(metric):
        return request * percent / 100
    return parse_milli(metric.source.target.average_value or 0) / 1000


def _query_or_name(metric: Metric) -> str:
    if metric.prometheus:
        return metric.prometheus.query
    if isinstance(metric.source, PodsSource | ObjectSource | ExternalSource):
        return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", metric.source.metric.name)
    return "1"
