"""Each manifest's metrics, from Prometheus's history."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from trimtab.replaying.manifests import Manifest
from trimtab.replaying.options import Options
from trimtab.replaying.prometheus import Histories, MetricHistory, read_histories
from trimtab.replaying.subjects import History, Subject, scored_position, subject_of, utilization_of
from trimtab.settings import Settings
from trimtab_adapter.rules.loading import load_rules
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.logs import configure_logging
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.client import Endpoint
from trimtab_core.times import format_time
from trimtab_scaler.replay.running import Feed, Progress
from trimtab_scaler.replay.stepping import count_steps, to_steps

_DAY_SECONDS = 86_400
_DEFAULT_SINCE = 14 * _DAY_SECONDS


def history_of_prometheus(
    manifests: Sequence[Manifest], options: Options, settings: Settings, progress: Progress
) -> History:
    since = options.since or _DEFAULT_SINCE
    count_steps(since, options.period)
    configure_logging("error")
    found = asyncio.run(_read(manifests, since, options, settings, progress))
    grid, first = found[0].grid, _scored(manifests[0], found[0], options, None)
    known = np.flatnonzero(~np.isnan(first.total))
    if len(known) < 2:
        raise TrimtabError(f"Prometheus has only one value of {first.name}. Wait for more history")
    times = grid.start + grid.step * np.arange(known[0], grid.size)

    def feed(history: MetricHistory) -> Feed:
        total = to_steps(times, np.asarray(history.total)[known[0] :], options.period)
        return Feed(total, history.demand.per_pod)

    subjects: list[Subject] = []
    for manifest, histories in zip(manifests, found, strict=True):
        scored = _scored(manifest, histories, options, subjects[0] if subjects else None)
        if scored.demand.query != first.demand.query and _workload(manifest) != _workload(manifests[0]):
            raise TrimtabError(
                f"{manifests[0].name} and {manifest.name} scale different workloads on different metrics, so "
                "they have no load in common. Replay them one at a time"
            )
        feeds = {each.position: feed(each) for each in histories.metrics}
        subjects.append(subject_of(manifest, feeds, scored.position, _left_out(histories)))

    notes = []
    if known[0] * grid.step > since / 100:
        notes.append(f"Prometheus has nothing for {first.name} before {format_time(times[0])}.")
    if any(len(histories.metrics) > 1 or histories.metrics[0].name != first.name for histories in found):
        notes.append(f"Every metric proposes, but only {first.name} is scored. Choose with --metric.")
    source = shorten(" ".join(first.demand.query.split()), 300)
    return History(source, float(times[0]), feed(first).total, subjects, notes)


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


def _scored(
    manifest: Manifest, histories: Histories, options: Options, first: Subject | None
) -> MetricHistory:
    position = scored_position(
        manifest, _left_out(histories), options.metric, first.metric if first else None
    )
    return next(each for each in histories.metrics if each.position == position)


def _left_out(histories: Histories) -> dict[int, str]:
    return {each.position: each.reason for each in histories.left_out}


def _workload(manifest: Manifest) -> tuple[str, str, str]:
    target = manifest.spec.scale_target_ref
    return manifest.namespace, target.kind, target.name
