"""CPA's parameters, read as loosely as Go reads them, so that an Autoscaler gets those that were in force."""

from dataclasses import dataclass, replace
from typing import Any

from trimtab.convert.inputs import fault, read_json
from trimtab_core.documents import Document, validate
from trimtab_core.errors import TrimtabError
from trimtab_scaler.proportional.modes import check
from trimtab_scaler.resources.sources import Ladder, Linear

MODES: dict[str, type[Linear | Ladder]] = {"linear": Linear, "ladder": Ladder}


@dataclass(frozen=True, slots=True)
class Parameters:
    mode: str
    values: Linear | Ladder
    fewest: int
    most: int | None
    ignored: tuple[str, ...]


def from_config_map(item: Document) -> Parameters:
    mode = _mode(item.part("data"))
    if not isinstance(item.get("data", mode), str):
        raise fault(item.part("data", mode), f"expected JSON as text here. Put it under `{mode}: |`")
    return _read(mode, read_json(item.part("data", mode)))


def from_default_params(text: Document) -> Parameters:
    modes = read_json(text)
    mode = _mode(modes)
    return _read(mode, modes.part(mode))


def _mode(modes: Document) -> str:
    if not isinstance(modes.value, dict) or len(modes.value) != 1 or not modes.value.keys() <= MODES.keys():
        raise fault(modes, "cluster-proportional-autoscaler's parameters need one key: linear or ladder")
    return str(next(iter(modes.value)))


def _read(mode: str, written: Document) -> Parameters:
    if not isinstance(written.value, dict):
        raise fault(written, "expected a JSON object here. Put the parameters in { }")
    known = {str(described.alias).lower(): described.alias for described in MODES[mode].model_fields.values()}
    fields = {known[k.lower()]: _pairs(v) for k, v in written.value.items() if k.lower() in known}
    ignored = tuple(key for key in written.value if key.lower() not in known)
    values = validate(replace(written, value=fields), MODES[mode])
    try:
        check(values)
    except TrimtabError as error:
        hint = f". Check the spelling of {', '.join(ignored)}" if ignored else ""
        raise fault(written, f"{error}{hint}") from None
    fewest, most = _linear_range(values) if isinstance(values, Linear) else _ladder_range(values)
    return Parameters(mode, values, fewest, most, ignored)


def _pairs(value: Any) -> Any:
    """Go pads a short rung with 0, and cuts a long one."""
    if not isinstance(value, list):
        return value
    return [[*rung, 0, 0][:2] if isinstance(rung, list) else rung for rung in value]


def _linear_range(linear: Linear) -> tuple[int, int | None]:
    # preventSinglePointFailure outranks max.
    most = max(linear.max, 2 if linear.prevent_single_point_failure else 1) if linear.max else None
    return max(1, linear.min), most


def _ladder_range(ladder: Ladder) -> tuple[int, int]:
    sides = [
        [rung[1] for rung in side] for side in (ladder.cores_to_replicas, ladder.nodes_to_replicas) if side
    ]
    return min(1, max(map(min, sides))), max(1, *map(max, sides))
