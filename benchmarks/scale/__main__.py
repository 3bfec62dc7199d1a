"""`make bench-scale`: the whole service under load. docs/performance.md has the method."""

import argparse
import asyncio
import sys

from benchmarks.measuring import Scoreboard
from benchmarks.scale import churn, growth, isolation, overload, shapes
from benchmarks.scale.cluster import open_cluster

AT_TWO_SIZES = {"growth": growth.run, "shapes": shapes.run}
AT_ONE_SIZE = {"overload": overload.run, "isolation": isolation.run, "churn": churn.run}
PARTS = (*AT_TWO_SIZES, *AT_ONE_SIZE)


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", type=int, default=300, help="the smaller size; each has ten pods")
    arguments, board = parser.parse_args(), Scoreboard()
    if arguments.workloads < 60:
        parser.error("--workloads must be at least 60, or no node can be spared")
    for name, part in AT_TWO_SIZES.items():
        if name in arguments.only:
            await part(board, arguments.workloads)
    if sharing := [run for name, run in AT_ONE_SIZE.items() if name in arguments.only]:
        async with open_cluster(arguments.workloads) as cluster:
            for run in sharing:
                await run(board, cluster)
    return board.finish()


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
