"""Writes each dashboard into `dashboards/`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import adapter, fleet, nodes, sizing, workload

DIRECTORY = Path(__file__).parent / "dashboards"


def files() -> dict[Path, str]:
    boards = (module.dashboard() for module in (fleet, workload, nodes, sizing, adapter))
    return {DIRECTORY / f"{board.uid}.json": _text(board) for board in boards}


def _text(board: Dashboard) -> str:
    plain = json.loads(json.dumps(board, cls=JSONEncoder), object_hook=_in_plain_sight)
    return json.dumps(plain, indent=2, sort_keys=True) + "\n"


def _in_plain_sight(fields: dict[str, object]) -> dict[str, object]:
    """The SDK puts every link and annotation into a menu, and has no way to leave that unset."""
    return {name: value for name, value in fields.items() if (name, value) != ("placement", "inControlsMenu")}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
