"""What rendering a scrape of 2,000 Autoscalers costs. Times are CPU time, so other work does not count."""

import asyncio
import gc
import statistics
import sys
import time

from prometheus_client import CollectorRegistry

from tests.harness.decisions import spec
from tests.harness.specs import query_metric
from tests.harness.story import Story
from trimtab_core.serving.exposition import Exposition
from trimtab_scaler.replicas.metrics import FAMILIES, AutoscalerMetrics

_AUTOSCALERS, _RUNS = 2000, 9
_LONGEST_TURN_SECONDS = 0.02


def _exposition(sources: int) -> Exposition:
    story = Story(spec(*[query_metric("load", average="1")] * sources), 4).run(5, *[4.5] * sources)
    fleet = [AutoscalerMetrics((f"namespace-{n // 20}", f"workload-{n}")) for n in range(_AUTOSCALERS)]
    for metrics in fleet:
        metrics.decided(story.spec, story.observation, story.decision, 0)
    exposition = Exposition(CollectorRegistry())
    exposition.add(FAMILIES, lambda: (series for metrics in fleet for series in metrics.series(1.234)))
    return exposition


async def _turns(exposition: Exposition) -> list[float]:
    rendering, turns = asyncio.create_task(exposition.render()), []
    while not rendering.done():
        started = time.thread_time()
        await asyncio.sleep(0)
        turns.append(time.thread_time() - started)
    return turns


async def main() -> bool:
    gc.freeze()  # as in the service
    gc.set_threshold(50_000)
    is_met = True
    for sources in 1, 3:
        exposition = _exposition(sources)
        runs, page = [await _turns(exposition) for _ in range(_RUNS)], await exposition.render()
        longest = max(map(max, runs))
        is_met &= longest <= _LONGEST_TURN_SECONDS
        print(
            f"sources={sources} series={page.count(b'{namespace=')} megabytes={len(page) / 1e6:.1f} "
            f"cpu_seconds={statistics.median(map(sum, runs)):.2f} longest_turn_ms={longest * 1000:.0f}"
        )
    return is_met


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
