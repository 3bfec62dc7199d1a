"""Each manifest's metrics, from Prometheus's history."""

import asyncio
import math
import time
from collections.abc import Sequence

import numpy as np

from trimtab.replaying.capacity import capacity_of
from trimtab.replaying.manifests import Manifest
from trimtab.replaying.options import Options
from trimtab.replaying.prometheus import Histories, MetricHistory, read_histories
from trimtab.replaying.subjects import (
    History,
    Subject,
    scored_position,
    subject_of,
    subjects_of,
    utilization_of,
)
from trimtab.settings import Settings
from trimtab_adapter.rules.loading import load_rules
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.logs import configure_logging
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.client import Endpoint
from trimtab_core.times import format_time
from trimtab_scaler.replay.running import Feed, Load, Progress
from trimtab_scaler.replay.stepping import count_steps, to_steps
from trimtab_scaler.resources.metrics import Metric

_DAY_SECONDS = 86_400
_DEFAULT_SINCE = 14 * _DAY_SECONDS


def history_of_prometheus(
    manifests: Sequence[Manifest], options: Options, settings: Settings, progress: Progress
) -> History:
    since = options.since or _DEFAULT_SINCE
    count_steps(since, options.period)
    configure_logging("error")
    found = asyncio.run(_read(manifests, since, options, settings, progress))
    by_name = {manifest.name: each for manifest, each in zip(manifests, found, strict=True)}
    grid, scored = found[0].grid, list[tuple[Manifest, MetricHistory]]()
    times = grid.start + grid.step * np.arange(grid.size)
    if grid.size < 2:
        raise TrimtabError("--since must span two periods or more")

    def subject(manifest: Manifest, like: Metric | None) -> Subject:
        histories = {each.position: each for each in by_name[manifest.name].metrics}
        left_out = {each.position: each.reason for each in by_name[manifest.name].left_out}
        position = scored_position(manifest, left_out, options.metric, like)
        scored.append((manifest, histories[position]))
        feeds = {n: Feed(steps(each), each.demand.per_pod) for n, each in histories.items()}
        return subject_of(manifest, feeds, position, left_out)

    def first_known() -> int:
        return min(int(np.isnan(scored[0][1].total).argmin()), grid.size - 2)

    def steps(history: MetricHistory) -> Load:
        begin = first_known()
        return to_steps(times[begin:], np.asarray(history.total)[begin:], options.period)

    subjects, notes = subjects_of(manifests, subject)
    _require_one_load(scored)
    first, start = scored[0][1], float(times[first_known()])
    if start - grid.start > since / 100:
        notes.append(f"Prometheus has nothing for {first.name} before {format_time(start)}.")
    if len({each.demand.query for histories in found for each in histories.metrics}) > 1:
        notes.append(f"Every metric proposes, but only {first.name} is scored. Choose with --metric.")
    capacity, assumptions = capacity_of(_in_one_unit(subjects, scored), options)
    source = shorten(" ".join(first.demand.query.split()), 300)
    return History(source, start, steps(first), capacity, subjects, [*notes, *assumptions])


def _in_one_unit(
    subjects: Sequence[Subject], scored: Sequence[tuple[Manifest, MetricHistory]]
) -> list[Subject]:
    """Those whose metric ran at about the first one's level. Another's capacity says nothing of this load."""
    means = [float(np.nanmean(history.total)) for _, history in scored]
    pairs = zip(subjects, means, strict=False)  # the rest have only schedules
    return [subject for subject, mean in pairs if math.isclose(mean, means[0], rel_tol=0.1)]


def _require_one_load(scored: Sequence[tuple[Manifest, MetricHistory]]) -> None:
    (first, load), *others = scored
    for manifest, history in others:
        if history.demand.query != load.demand.query and _workload(manifest) != _workload(first):
            raise TrimtabError(
                f"{first.name} and {manifest.name} scale different workloads on different metrics, so they "
                "have no load in common. Replay them one at a time"
            )


async def _read(
    manifests: Sequence[Manifest], since: float, options: Options, settings: Settings, progress: Progress
) -> list[Histories]:
    endpoint = Endpoint(parse_urls(options.prometheus_url or ""), settings.prometheus)
    rules, end = load_rules(options.rules) if options.rules else None, time.time()
    step = options.period if since <= _DAY_SECONDS else max(options.period, 60)
    found: list[Histories] = []
    for manifest in manifests:
        cpu = [
            metric
            for metric in manifest.spec.effective_metrics
            if metric.is_demand and utilization_of(metric)
        ]
        histories = await read_histories(
            manifest.spec,
            manifest.namespace,
            endpoint,
            end - since,
            end,
            step,
            rules=rules,
            settings=settings,
            request=options.request or (manifest.cpu_request(cpu[0]) if len(cpu) == 1 else None),
            progress=lambda share: progress((len(found) + share) / len(manifests)),
        )
        found.append(histories)
    return found


def _workload(manifest: Manifest) -> tuple[str, str, str]:
    target = manifest.spec.scale_target_ref
    return manifest.namespace, target.kind, target.name
