"""CPA's parameters, and the bounds that they imply."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from trimtab.convert.draft import Fields
from trimtab_core.documents import Document
from trimtab_core.errors import TrimtabError
from trimtab_scaler.proportional.config_map import default_data, parse_parameters
from trimtab_scaler.resources.sources import Ladder, Linear

MODES = frozenset({"linear", "ladder"})


@dataclass(frozen=True, slots=True)
class Parameters:
    mode: str
    values: Fields
    fewest: int
    most: int | None
    ignored: tuple[str, ...]


def from_config_map(item: Document) -> Parameters:
    data = item.part("data")
    texts = data.value if isinstance(data.value, dict) else {}
    for key, text in texts.items():
        if not isinstance(text, str):
            raise data.part(key).error(f"expected JSON as text here. Put it under `{key}: |`")
    with _faults_at(data):
        return _read(texts)


def from_default_params(text: Document) -> Parameters:
    with _faults_at(text):
        return _read(default_data(text.value, "--default-params"))


@contextmanager
def _faults_at(where: Document) -> Iterator[None]:
    try:
        yield
    except TrimtabError as error:
        raise where.error(str(error)) from None


def _read(data: dict[str, str]) -> Parameters:
    values = parse_parameters(data)
    [(mode, text)] = data.items()
    known = {key.lower() for key in values.model_dump()}
    ignored = tuple(key for key in json.loads(text) if key.lower() not in known)
    fewest, most = _linear_range(values) if isinstance(values, Linear) else _ladder_range(values)
    return Parameters(mode, values.model_dump(mode="json", exclude_defaults=True), fewest, most, ignored)


def _linear_range(linear: Linear) -> tuple[int, int | None]:
    # preventSinglePointFailure outranks max.
    most = max(linear.max, 2 if linear.prevent_single_point_failure else 1) if linear.max else None
    return max(1, linear.min), most


def _ladder_range(ladder: Ladder) -> tuple[int, int]:
    sides = [
        [rung[1] for rung in side] for side in (ladder.cores_to_replicas, ladder.nodes_to_replicas) if side
    ]
    return min(1, max(map(min, sides))), max(1, *map(max, sides))
