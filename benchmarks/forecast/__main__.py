"""`make bench-forecast`: forecasting beside the tuned HPA, and its cost. docs/performance.md has the
method."""

import argparse
import asyncio
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from benchmarks.forecast.traces import OBJECTIVE, Outcome, measure
from benchmarks.measuring import Scoreboard

PARTS = ("traces", "cost")
TRACES = Path(__file__).parents[3] / "shared" / "traces" / "load"
_DAILY_CYCLE = ("ms-", "nasa-", "worldcup-")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--traces", type=Path, default=TRACES, help="a folder of timestamp,value files")
    arguments, board = parser.parse_args(), Scoreboard()
    if "traces" in arguments.only:
        paths = sorted(arguments.traces.glob("*.csv"), key=lambda path: -path.stat().st_size)
        if not paths:
            parser.error(f"{arguments.traces} holds no traces. Name their folder with --traces")
        with ProcessPoolExecutor() as pool:
            _judge(board, _printed(zip((path.stem for path in paths), pool.map(measure, paths), strict=True)))
    if "cost" in arguments.only:
        from benchmarks.forecast import cost

        asyncio.run(cost.measure(board))
    return board.finish()


def _printed(outcomes: Iterable[tuple[str, Outcome]]) -> dict[str, Outcome]:
    print(f"{'':22} HPA pod-hours   equal   asked  unserved  changes  HPA's")
    kept = {}
    for name, each in outcomes:
        kept[name], asked = each, each.asked
        print(
            f"{name:22} {each.hpa_pod_hours:13,.0f} {each.pod_hours / each.hpa_pod_hours:7.3f} "
            f"{asked.pod_hours / each.hpa_pod_hours:7.3f} {asked.unserved:9.3%} {asked.changes_a_day:8.0f} "
            f"{each.hpa.score.changes_a_day:6.0f}",
            flush=True,
        )
    return kept


def _judge(board: Scoreboard, outcomes: Mapping[str, Outcome]) -> None:
    everything = outcomes.values()
    daily = [each for name, each in outcomes.items() if name.startswith(_DAILY_CYCLE)]
    equal = [each.pod_hours / each.hpa_pod_hours for each in everything]
    asked = [each.asked.pod_hours / each.hpa_pod_hours for each in everything]
    if daily:
        board.bound("equal_daily", geometric_mean(o.pod_hours / o.hpa_pod_hours for o in daily), under=0.9)
        ours, theirs = (
            sum(o.asked.changes_a_day for o in daily),
            sum(o.hpa.score.changes_a_day for o in daily),
        )
        board.compare("changes_a_day", ours / len(daily), theirs / len(daily), at_most=2)
    board.bound("equal_all", geometric_mean(equal), under=0.95)
    board.bound("equal_worst", max(equal), under=1.1)
    board.bound("asked_traces_missed", sum(o.asked.unserved > 2 * OBJECTIVE for o in everything), under=2)
    board.bound("asked_all", geometric_mean(asked), under=1.05)
    board.bound("asked_worst", max(asked), under=1.3)
    board.bound("two_weeks_seconds", max(each.seconds_for_two_weeks for each in everything), under=20)


if __name__ == "__main__":
    sys.exit(main())
