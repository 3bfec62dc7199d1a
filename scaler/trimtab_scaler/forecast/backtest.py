"""What each column of floors would have cost and left unserved, under each of several minimums."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.advice import STEP_SECONDS, Goal
from trimtab_scaler.forecast.policies import Floors
from trimtab_scaler.forecast.series import DAY, Floats
from trimtab_scaler.forecast.simulator import Fleet
from trimtab_scaler.forecast.sliding import Counts, sliding_min
from trimtab_scaler.replicas.rules import Direction, Rules
from trimtab_scaler.resources.autoscaler import Policy
from trimtab_scaler.resources.fields import MAX_INT32

_Figures = NDArray[np.float64]
_PIECE = 180
_RUN_IN = 15
_DAYS_TO_SPARE_ONE = 3
_INCIDENT_SHARE = 0.4
"""One bad day is an incident, and must not buy two weeks of headroom. It counts as the second worst
day, and this share of the objective more, at most."""
_CAUTION = 0.7
_GROWTH = 1.15
"""A fixed minimum does not follow a load that grows, so it is also judged as if the load had."""


class Record(NamedTuple):
    """A row for each minimum, and a column for each column of floors."""

    pods: _Figures
    """On average."""
    unserved: _Figures
    risk: _Figures
    """That, and most of its standard error from day to day. A figure that rests on one bad hour is a poor
    promise."""
    changes: _Figures
    """For each minute."""


def delay_of(goal: Goal) -> float:
    """In minutes: from the start of the one that a sample stands for, until a pod asked for on it serves."""
    return 0.5 + (goal.lag_seconds + goal.startup_seconds) / STEP_SECONDS


def backtest(demand: Floats, floors: Floors, minimums: NDArray[np.int64], goal: Goal) -> Record:
    counts = _counts(demand, floors, goal)
    # After a gap, pods were late for want of a metric, which no setting would have mended.
    is_scored = sliding_min(np.isfinite(demand).astype(np.int8), math.ceil(delay_of(goal)) + 1).astype(bool)
    unserved, risk = _unserved_and_risk(np.where(is_scored, demand, 0), counts, minimums, goal)
    pods, changes = _pods_and_changes(counts[is_scored], minimums)
    return Record(pods, unserved, risk, changes)


def _unserved_and_risk(
    load: Floats, counts: Counts, minimums: NDArray[np.int64], goal: Goal
) -> tuple[_Figures, _Figures]:
    delay = delay_of(goal)
    starting = min(round(goal.startup_seconds / STEP_SECONDS), math.floor(delay))
    ready = sliding_min(counts, starting + 1)
    days = -(-len(load) // DAY)
    levels, places = np.unique(np.append(minimums, minimums / _GROWTH).astype(float), return_inverse=True)
    by_day = np.zeros((len(levels), counts.shape[1], days))
    for shift, share in ((math.floor(delay), 1 - delay % 1), (math.ceil(delay), delay % 1)):
        late = shift - starting
        by_day += share * _shortfalls(load[late:], ready[: len(ready) - late], levels, days)
    by_day /= max(float(load.sum()), 1e-9)
    if goal.max_unserved and days >= _DAYS_TO_SPARE_ONE:
        by_day = np.minimum(by_day, np.sort(by_day, axis=2)[..., -2:-1] + _INCIDENT_SHARE * goal.max_unserved)
    as_it_was, if_grown = by_day[places.reshape(2, -1)]
    by_day = (as_it_was + if_grown) / 2
    return as_it_was.sum(axis=2), by_day.sum(axis=2) + _CAUTION * by_day.std(axis=2) * math.sqrt(days)


def _pods_and_changes(counts: Counts, minimums: NDArray[np.int64]) -> tuple[_Figures, _Figures]:
    pods, changes = np.empty((2, len(minimums), counts.shape[1]))
    for lane, own in enumerate(np.ascontiguousarray(counts.T)):
        starts = np.flatnonzero(own[1:] != own[:-1]) + 1
        lifted = np.maximum(own[np.append(0, starts)], minimums[:, np.newaxis])
        pods[:, lane] = lifted @ np.diff(starts, prepend=0, append=len(own)) / len(own)
        changes[:, lane] = (lifted[:, 1:] != lifted[:, :-1]).sum(axis=1) / len(own)
    return pods, changes


def _counts(demand: Floats, floors: Floors, goal: Goal) -> Counts:
    """The history is cut into pieces that run side by side, since the simulator's cost is in its steps."""
    needed = np.ceil(np.nan_to_num(demand)).astype(np.int32)
    most = max(goal.min_replicas, min(goal.max_replicas, int(max(floors.max(), needed.max()))), 1)
    proposals = np.empty(floors.shape, np.min_scalar_type(-most - 1))
    np.clip(floors, np.minimum(needed, most)[:, np.newaxis], most, out=proposals, casting="unsafe")
    proposals[np.isnan(demand)] = -1
    run_in = _RUN_IN + math.ceil(goal.rules.down.window_seconds / STEP_SECONDS)
    rows = np.arange(-run_in, _PIECE)[:, np.newaxis] + np.arange(0, len(demand), _PIECE)
    pieces = proposals.take(rows, axis=0, mode="clip")
    fleet = Fleet(
        _by_the_minute(goal.rules),
        STEP_SECONDS,
        replicas=pieces[0].clip(goal.min_replicas, most),
        min_replicas=goal.min_replicas,
        max_replicas=most,
    )
    return fleet.run_floors(pieces)[run_in:].transpose(1, 0, 2).reshape(-1, floors.shape[1])[: len(demand)]


def _by_the_minute(rules: Rules) -> Rules:
    """A policy with a short period acts several times in one of our steps. The times in the first half of a
    step are counted, as if they all came at its start."""

    def compounded(direction: Direction, sign: int) -> Direction:
        policies = []
        for policy in direction.policies:
            times = 1 + STEP_SECONDS // 2 // policy.period_seconds
            factor = min(max(0, 1 + sign * policy.value / 100), 1e6) ** times
            value = policy.value * times if policy.type == "Pods" else round(100 * abs(factor - 1))
            policies.append(
                Policy(type=policy.type, value=min(value, MAX_INT32), period_seconds=policy.period_seconds)
            )
        return replace(direction, policies=tuple(policies))

    return replace(rules, up=compounded(rules.up, 1), down=compounded(rules.down, -1), has_behavior=True)


def _shortfalls(load: Floats, ready: Counts, minimums: NDArray[np.float64], days: int) -> NDArray[np.float64]:
    """A minimum only lifts the count, so all are judged from one run, on the few minutes that fell short."""
    minutes, lanes = np.divmod(np.flatnonzero(ready < load[:, np.newaxis]), ready.shape[1])
    wanted, served, totals = load[minutes], ready[minutes, lanes], []
    cells = lanes * days + minutes // DAY
    for minimum in minimums.tolist():
        still = wanted > minimum
        wanted, served, cells = wanted[still], served[still], cells[still]
        totals.append(np.bincount(cells, wanted - np.maximum(served, minimum), ready.shape[1] * days))
    return np.array(totals, float).reshape(len(minimums), -1, days)
