"""`make bench-scale`: the whole service under load. docs/performance.md has the method."""

import argparse
import asyncio
import sys

from benchmarks.measuring import Scoreboard
from benchmarks.scale import churn, growth, isolation, overload, shapes

PARTS = {"growth": growth, "shapes": shapes, "overload": overload, "isolation": isolation, "churn": churn}


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", type=int, default=300, help="the smaller size; each has ten pods")
    arguments, board = parser.parse_args(), Scoreboard()
    if arguments.workloads < 30:
        parser.error("--workloads must be at least 30, so that every node group has a node")
    for part in arguments.only:
        await PARTS[part].run(board, arguments.workloads)
    return board.finish()


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
