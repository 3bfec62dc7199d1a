"""cluster-proportional-autoscaler's ConfigMap.

It is read as Go reads JSON, since the ones in use rely on that: keys match in any letter case, unknown
keys are skipped, null is absent, and a whole number may not be written as 1.0 or "1".
"""

import difflib
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from trimtab_core.errors import TrimtabError, shorten
from trimtab_scaler.proportional.modes import check
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.sources import Ladder, Linear, Rungs

_LISTS = ("coresToReplicas", "nodesToReplicas")
_RATIOS = ("coresPerReplica", "nodesPerReplica")


def parse_parameters(data: Mapping[str, str]) -> Linear | Ladder:
    """From a ConfigMap's `data`. An error starts at the key; the caller knows which ConfigMap it is."""
    if list(data) not in (["linear"], ["ladder"]):
        found = shorten(", ".join(map(repr, sorted(data))), 120) or "none"
        raise TrimtabError(f"expected one key, linear or ladder, but found {found}. Keep just one of the two")
    [(mode, text)] = data.items()
    fields = _Fields(mode, _parse_object(text, mode))
    parameters = _linear(fields) if mode == "linear" else _ladder(fields)
    check(parameters)
    return parameters


def default_data(text: str, where: str) -> dict[str, str]:
    """The `data` that JSON such as `{"linear": {...}}` stands for, spelt as Go would: 2.0 becomes 2."""
    return {
        mode: json.dumps(value, separators=(",", ":"), sort_keys=True)
        for mode, value in _parse_object(text, where, _plainest_number).items()
    }


def _plainest_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _parse_object(text: str, where: str, read_float: Callable[[str], float] = float) -> dict[str, Any]:
    advice = "Write strict JSON, with double quotes and no trailing comma"
    try:
        value = json.loads(text, parse_float=read_float, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise TrimtabError(f"{where}: not valid JSON at {place}. {advice}") from None
    except (ValueError, RecursionError):
        raise TrimtabError(f"{where}: not valid JSON. {advice}") from None
    if not isinstance(value, dict):
        raise TrimtabError(f'{where}: expected a JSON object. Write {{"key": value, ...}}')
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


class _Fields:
    def __init__(self, mode: str, written: dict[str, Any]) -> None:
        self._mode = mode
        self._written = written
        self._values = {key.lower(): value for key, value in written.items() if value is not None}

    def switch(self, name: str) -> bool:
        value = self._values.get(name.lower(), False)
        if not isinstance(value, bool):
            self._refuse(name, value, "true or false, without quotes")
        return value

    def ratio(self, name: str) -> float:
        value = self._values.get(name.lower(), 0)
        if type(value) not in (int, float) or not 0 <= value <= sys.float_info.max:
            self._refuse(name, value, "a number, 0 or more, without quotes")
        return float(value)

    def count(self, name: str) -> int:
        return self._whole(name, self._values.get(name.lower(), 0))

    def rungs(self, name: str) -> Rungs:
        value = self._values.get(name.lower(), [])
        if not isinstance(value, list):
            self._refuse(name, value, "a list of [threshold, replicas] pairs")
        return tuple(self._rung(f"{name}[{index}]", rung) for index, rung in enumerate(value))

    def refuse_misspelling(self, names: Iterable[str], *, likeness: float) -> None:
        """Raises if a key looks like one of `names` that is absent."""
        known = {name.lower(): name for name in names}
        present = {key.lower() for key in self._written}
        for key in self._written:
            close = difflib.get_close_matches(key[:100].lower(), known, n=1, cutoff=likeness)
            if close and close[0] not in present:
                raise TrimtabError(
                    f"{self._mode}: unknown key {shorten(key, 60)!r}. Did you mean {known[close[0]]!r}?"
                )

    def _rung(self, where: str, rung: Any) -> tuple[int, int]:
        # Go drops a third number, and so does this. But Go would read [5] as "0 replicas from 5 on".
        if not isinstance(rung, list) or len(rung) < 2:
            self._refuse(where, rung, "a [threshold, replicas] pair")
        return self._whole(where, rung[0]), self._whole(where, rung[1])

    def _whole(self, where: str, value: Any) -> int:
        if type(value) is not int or value < 0:
            self._refuse(where, value, "a whole number, 0 or more, without quotes or a decimal point")
        return min(value, MAX_INT32)

    def _refuse(self, where: str, value: Any, wanted: str) -> NoReturn:
        raise TrimtabError(
            f"{self._mode}.{where}: cannot use {shorten(json.dumps(value), 60)}. Write {wanted}"
        )


def _linear(fields: _Fields) -> Linear:
    cores, nodes = map(fields.ratio, _RATIOS)
    if not cores and not nodes:
        fields.refuse_misspelling(_RATIOS, likeness=0.6)
    return Linear(
        cores_per_replica=cores,
        nodes_per_replica=nodes,
        min=fields.count("min"),
        max=fields.count("max"),
        prevent_single_point_failure=fields.switch("preventSinglePointFailure"),
        include_unschedulable_nodes=fields.switch("includeUnschedulableNodes"),
    )


def _ladder(fields: _Fields) -> Ladder:
    cores, nodes = map(fields.rungs, _LISTS)
    # Beside a list that works, only a near miss is a fault: other unknown keys may be comments.
    fields.refuse_misspelling(_LISTS, likeness=0.85 if cores or nodes else 0.6)
    # Checked above. Validating would add the resource's limit on rungs, which a ConfigMap does not have.
    return Ladder.model_construct(
        cores_to_replicas=cores,
        nodes_to_replicas=nodes,
        include_unschedulable_nodes=fields.switch("includeUnschedulableNodes"),
    )
