"""`make bench-sizing`: right-sizing beside the VPA and KRR, and a report on 1,000 containers.
docs/sizing-method.md has the backtest's method, and docs/performance.md the report's."""

import argparse
import asyncio
import sys
from pathlib import Path

from benchmarks.measuring import Scoreboard
from benchmarks.sizing import backtest

PARTS = ("backtest", "report")
TRACES = Path(__file__).parents[3] / "shared" / "traces" / "usage"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--traces", type=Path, default=TRACES, help="a folder of timestamp,cpu_milli,memory_mib files"
    )
    arguments, board = parser.parse_args(), Scoreboard()
    if "backtest" in arguments.only:
        paths = sorted(arguments.traces.glob("*.csv"))
        if len(paths) < 2:
            parser.error(f"{arguments.traces} holds fewer than two traces. Name their folder with --traces")
        backtest.measure(board, paths)
    if "report" in arguments.only:
        from benchmarks.sizing import report

        asyncio.run(report.measure(board))
    return board.finish()


if __name__ == "__main__":
    sys.exit(main())
