"""One trace under trimtab and under the tuned HPA, by the method in docs/performance.md."""

import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimtab_scaler.replay.result import PlainHpa, Score
from trimtab_scaler.replay.running import Conditions, Load, run
from trimtab_scaler.replay.search import cheapest, plain_hpas, pod_hours_at
from trimtab_scaler.replay.stepping import to_steps
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

OBJECTIVE = 0.001
_PERIOD_SECONDS = 15
_SCORED_FROM = 3 * 86_400 // _PERIOD_SECONDS
_PEAK_PODS = 50
_CAPACITY = 1000
_NEAR_ENOUGH = 1.25
_MOST_RUNS = 7


class Outcome(NamedTuple):
    hpa: PlainHpa
    hpa_pod_hours: float
    """At exactly the objective, as is the next."""
    pod_hours: float
    asked: Score
    """With the objective stated in advance, and no knob turned."""
    seconds_for_two_weeks: float


def scaled_load(path: Path) -> tuple[float, Load]:
    times, values = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    load = to_steps(times, values, _PERIOD_SECONDS)
    return float(times[0]), load * (_PEAK_PODS * _CAPACITY / np.nanmax(load[_SCORED_FROM:]))


def replay(start: float, load: Load, stated: float = 1) -> Score:
    """`stated` is the capacity in the manifest, over the true one."""
    target = {
        "type": "Capacity",
        "averageValue": round(_CAPACITY * stated, 3),
        "maxUnserved": f"{OBJECTIVE:.1%}",
    }
    spec = AutoscalerSpec.model_validate(
        {
            "scaleTargetRef": {"kind": "Deployment", "name": "web"},
            "maxReplicas": 100,
            "metrics": [{"type": "Prometheus", "prometheus": {"query": "load", "target": target}}],
            "forecast": {"mode": "Active"},
        }
    )
    return run(spec, load, _CAPACITY, Conditions(start, _PERIOD_SECONDS, scored_from=_SCORED_FROM)).score


def at_objective(start: float, load: Load, first: Score) -> float:
    """Turns the stated capacity until two runs lie closely on either side, and reads between them."""
    tried, stride = {0.0: first}, 0.01 * first.pod_hours / (np.nansum(load[_SCORED_FROM:]) / _CAPACITY / 240)
    while True:
        met = max((knob for knob, s in tried.items() if s.unserved <= OBJECTIVE), default=None)
        missed = min((knob for knob, s in tried.items() if s.unserved > OBJECTIVE), default=None)
        if met is None or missed is None:
            stride *= 2
            knob = min(tried) - stride if met is None else max(tried) + stride
        else:
            low, high = tried[met], tried[missed]
            share = (OBJECTIVE - low.unserved) / (high.unserved - low.unserved)
            is_close = (
                abs(low.pod_hours / high.pod_hours - 1) < 0.015 or high.unserved < low.unserved * _NEAR_ENOUGH
            )
            if is_close or len(tried) >= _MOST_RUNS:
                return low.pod_hours + share * (high.pod_hours - low.pod_hours)
            knob = met + (missed - met) * min(0.75, max(0.25, share))
        if len(tried) >= 2 * _MOST_RUNS:
            return math.inf
        tried[knob] = replay(start, load, math.exp(knob))


def measure(path: Path) -> Outcome:
    start, load = scaled_load(path)
    began = time.process_time()
    hpas = plain_hpas(load, _CAPACITY, scored_from=_SCORED_FROM, objective=OBJECTIVE)
    asked = replay(start, load)
    seconds = (time.process_time() - began) * 14 * 86_400 / (len(load) * _PERIOD_SECONDS)
    hpa, hpa_pod_hours = cheapest(hpas, OBJECTIVE), pod_hours_at(hpas, OBJECTIVE)
    if hpa is None or hpa_pod_hours is None:
        raise SystemExit(f"{path}: no plain HPA meets the objective, so there is nothing to compare with")
    return Outcome(hpa, hpa_pod_hours, at_objective(start, load, asked), asked, seconds)
