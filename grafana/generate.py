"""Writes each dashboard into `dashboards/`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana import adapter, fleet, nodes, workload

DIRECTORY = Path(__file__).parent / "dashboards"


def files() -> dict[Path, str]:
    boards = (module.dashboard() for module in (fleet, workload, nodes, adapter))
    return {
        DIRECTORY / f"{board.uid}.json": json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for board in boards
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
