"""The best that a plain HPA could have done, with its target, scale-down window and minimum set in hindsight.

Only `behavior` can set one HPA's window, so each is simulated with a `behavior` that sets nothing else.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.simulator import Fleet
from trimtab_scaler.forecast.sliding import Counts
from trimtab_scaler.replay.result import PlainHpa
from trimtab_scaler.replay.scoring import Tally, readings, ready_of
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import Behavior

WINDOWS = (0, 60, 300, 900, 1800, 3600)
_SHARES_OF_CAPACITY = np.concatenate([np.geomspace(0.1, 0.5, 12, endpoint=False), np.linspace(0.5, 1.1, 16)])
_MINIMUMS = 10
_FINE_TARGETS, _FINE_MINIMUMS = 12, 9
_BLOCK_STEPS = 512


def plain_hpas(
    load: NDArray[np.float64],
    capacity: float,
    *,
    period: float = 15,
    startup_seconds: float = 180,
    min_replicas: int = 1,
    max_replicas: int = 100,
    scored_from: int = 0,
    objective: float = 0.001,
    seen: NDArray[np.float64] | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> list[PlainHpa]:
    """Every setting that was tried, with its exact score.

    First come 28 targets from 10% to 110% of the capacity, 6 windows, and 10 minimums up to the peak load. Then,
    for each window, comes a finer grid around its cheapest setting that meets the objective.
    `seen` is the metric at each step, by default the load's `readings`. `progress` is told the share done.
    """
    if not capacity > 0:
        raise ValueError(f"a pod's capacity must be above 0, not {capacity}")
    seen = readings(load, period) if seen is None else seen
    trial = _Trial(
        load / capacity, seen, period, math.ceil(startup_seconds / period), max_replicas, scored_from
    )
    least = max(1, min_replicas)  # a plain HPA does not sleep
    peak = np.fmax.reduce(trial.load_in_pods[scored_from:], initial=least)
    minimums = _whole_numbers(least, math.ceil(min(peak, max_replicas)), _MINIMUMS)
    targets = _typeable(capacity * _SHARES_OF_CAPACITY)
    coarse = trial.run(targets[np.newaxis], minimums[np.newaxis], lambda share: progress(0.6 * share))

    centres = [_best([hpa for hpa in coarse if hpa.window_seconds == each], objective) for each in WINDOWS]
    near_targets = [np.linspace(*_around(targets, hpa.target, 2), _FINE_TARGETS) for hpa in centres]
    near_minimums = [np.linspace(*_around(minimums, hpa.min_replicas, 1), _FINE_MINIMUMS) for hpa in centres]
    fine = trial.run(
        np.array([_typeable(row) for row in near_targets]),
        np.rint(near_minimums).astype(np.int64),
        lambda share: progress(0.6 + 0.4 * share),
    )
    return list(dict.fromkeys(coarse + fine))


def frontier(hpas: Iterable[PlainHpa]) -> list[PlainHpa]:
    """Those that no other beats on both pod-hours and unserved load, cheapest first."""
    kept: list[PlainHpa] = []
    for hpa in sorted(hpas, key=_by_cost):
        if not kept or hpa.score.unserved < kept[-1].score.unserved:
            kept.append(hpa)
    return kept


def cheapest(hpas: Iterable[PlainHpa], objective: float) -> PlainHpa | None:
    """The cheapest real setting that leaves at most that share unserved. It does not interpolate."""
    return min((hpa for hpa in hpas if hpa.score.unserved <= objective), key=_by_cost, default=None)


def pod_hours_at(hpas: Iterable[PlainHpa], unserved: float) -> float | None:
    """The frontier's pod-hours at exactly that unserved load, or None if no setting serves so much.

    It interpolates, in a straight line between the settings on either side, so it is never above `cheapest`'s.
    """
    scores = [hpa.score for hpa in reversed(frontier(hpas))]
    if not scores or scores[0].unserved > unserved:
        return None
    return float(np.interp(unserved, [each.unserved for each in scores], [each.pod_hours for each in scores]))


@dataclass(frozen=True, slots=True)
class _Trial:
    load_in_pods: NDArray[np.float64]
    seen: NDArray[np.float64]
    period: float
    startup_steps: int
    max_replicas: int
    scored_from: int

    def run(
        self, targets: NDArray[np.float64], minimums: Counts, progress: Callable[[float], object]
    ) -> list[PlainHpa]:
        """Every window with every minimum and target. Those two have one row, or a row for each window."""
        windows = np.reshape(WINDOWS, (-1, 1, 1))
        minimums, targets = minimums[:, :, np.newaxis], targets[:, np.newaxis, :]
        settings = [each.ravel().tolist() for each in np.broadcast_arrays(targets, windows, minimums)]
        first = next((value for value in self.seen if not math.isnan(value)), 0)
        start = np.clip(np.ceil(first / targets), minimums, self.max_replicas)
        fleet = Fleet(
            resolve_rules(Behavior(), Defaults()),
            self.period,
            replicas=start,
            min_replicas=minimums,
            max_replicas=self.max_replicas,
            down_window_seconds=windows,
        )
        tally, steps = Tally(self.period, len(settings[0])), len(self.seen)
        recent = None
        for begin, end in pairwise(
            sorted({*range(0, steps, _BLOCK_STEPS), min(self.scored_from, steps), steps})
        ):
            counts = fleet.run(self.seen[begin:end].reshape(-1, 1, 1, 1) / targets).reshape(end - begin, -1)
            recent = counts[:1] if recent is None else recent
            joined = np.concatenate([recent, counts])
            if begin >= self.scored_from:
                ready = ready_of(joined, self.startup_steps)[len(recent) :]
                tally.add(self.load_in_pods[begin:end], counts, ready, recent[-1])
            recent = joined[-self.startup_steps - 1 :]
            progress(end / steps)
        return [PlainHpa(*fields) for fields in zip(*settings, tally.scores(), strict=True)]


def _by_cost(hpa: PlainHpa) -> tuple[float, ...]:
    """Of equals, the calmest, and then the one that leaves the most to the metric."""
    score = hpa.score
    return score.pod_hours, score.unserved, score.changes_a_day, hpa.min_replicas, hpa.target


def _best(hpas: Sequence[PlainHpa], objective: float) -> PlainHpa:
    return cheapest(hpas, objective) or frontier(hpas)[-1]


def _around(grid: NDArray[np.generic], value: float, reach: int) -> tuple[float, float]:
    values = grid.tolist()
    at = values.index(value)
    return values[max(0, at - reach)], values[min(at + reach, len(values) - 1)]


def _whole_numbers(first: int, last: int, most: int) -> Counts:
    return np.unique(np.rint(np.linspace(first, last, most)).astype(np.int64))


def _typeable(targets: NDArray[np.floating]) -> NDArray[np.float64]:
    """Three figures, and no finer than a quantity's thousandths."""
    return np.array([max(0.001, round(float(f"{target:.3g}"), 3)) for target in targets])
