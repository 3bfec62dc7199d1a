"""The best that a plain HPA could have done, with its target, scale-down window and minimum set in hindsight.

Only `behavior` can set one HPA's window, so each is simulated with a `behavior` that sets nothing else.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab_scaler.forecast.simulator import Fleet
from trimtab_scaler.forecast.sliding import sliding_max
from trimtab_scaler.replay.result import PlainHpa
from trimtab_scaler.replay.scoring import Tally, readings, ready_of
from trimtab_scaler.replay.stepping import steps_in
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import Behavior, DirectionRules, Policy

_WINDOWS = (0, 60, 300, 600, 1200, 1800, 3600)
_SHARES_OF_CAPACITY = np.concatenate([np.geomspace(0.1, 0.5, 12, endpoint=False), np.linspace(0.5, 1.1, 16)])
_SCOUTING_SECONDS = 60
_BLOCK_CELLS = 400_000
"""Steps times lanes: about what the processor's cache holds."""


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
    """Up to 1,960 settings, each with its exact score: 7 windows, each with 28 targets and 10 minimums.

    Targets span 10% to 110% of the capacity, and minimums go up to the peak load. A rough run over an even
    grid comes first, so that most of them can lie close to the cheapest that meets the objective.
    `seen` is the metric at each step, by default the load's `readings`. `progress` is told the share done.
    """
    if not capacity > 0:
        raise ValueError(f"a pod's capacity must be above 0, not {capacity}")
    seen = readings(load, period) if seen is None else seen
    trial = _Trial(load / capacity, seen, period, startup_seconds, max_replicas, scored_from, Behavior())
    least = max(1, min_replicas)  # a plain HPA does not sleep
    peak = np.fmax.reduce(trial.load_in_pods[scored_from:], initial=least)
    minimums = np.unique(np.rint(np.linspace(least, math.ceil(min(peak, max_replicas)), 10)))
    targets = capacity * _SHARES_OF_CAPACITY

    stride = max(1, int(_SCOUTING_SECONDS // period))
    part = 1 / (1 + stride)
    rough = trial.thinned(stride).run([targets], [minimums], lambda share: progress(part * share))
    best = [_best([hpa for hpa in rough if hpa.window_seconds == each], objective) for each in _WINDOWS]
    exact = trial.run(
        [[_typeable(each) for each in _focused(targets, hpa.target, 2, 14, 14)] for hpa in best],
        np.rint([_focused(minimums, hpa.min_replicas, 1, 3, 7) for hpa in best]),
        lambda share: progress(1 - (1 - part) * (1 - share)),
    )
    return list(dict.fromkeys(exact))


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

    It interpolates along the frontier's lower convex hull. So it is never above `cheapest`'s, and trying more
    settings can only lower it.
    """
    share, hours = (
        np.array([(hpa.score.unserved, hpa.score.pod_hours) for hpa in frontier(hpas)]).reshape(-1, 2).T
    )
    meets = share <= unserved
    if not meets.any():
        return None
    along = (unserved - share[meets]) / (share[~meets, np.newaxis] - share[meets])
    between = hours[meets] + along * (hours[~meets, np.newaxis] - hours[meets])
    return float(between.min(initial=hours[meets].min()))


@dataclass(frozen=True, slots=True)
class _Trial:
    load_in_pods: NDArray[np.float64]
    seen: NDArray[np.float64]
    period: float
    startup_seconds: float
    max_replicas: int
    scored_from: int
    behavior: Behavior

    def thinned(self, stride: int) -> "_Trial":
        """Fewer, longer steps. Each sees the peak of those that it stands for, and may grow without limit."""
        growth = Policy(type="Pods", value=self.max_replicas, period_seconds=1)
        return replace(
            self,
            load_in_pods=self.load_in_pods[::stride],
            seen=sliding_max(self.seen, stride)[::stride],
            period=self.period * stride,
            scored_from=self.scored_from // stride,
            behavior=Behavior(scale_up=DirectionRules(policies=(growth,))) if stride > 1 else self.behavior,
        )

    def run(
        self, targets: ArrayLike, minimums: ArrayLike, progress: Callable[[float], object]
    ) -> list[PlainHpa]:
        """Every window with every minimum and target. Those two have one row, or a row for each window."""
        windows = np.reshape(_WINDOWS, (-1, 1, 1))
        minimums, targets = (
            np.array(minimums, np.int64)[:, :, np.newaxis],
            np.array(targets)[:, np.newaxis, :],
        )
        settings = [each.ravel().tolist() for each in np.broadcast_arrays(targets, windows, minimums)]
        first = next((value for value in self.seen if not math.isnan(value)), 0)
        start = np.clip(np.ceil(first / targets), minimums, self.max_replicas)
        fleet = Fleet(
            resolve_rules(self.behavior, Defaults()),
            self.period,
            replicas=start,
            min_replicas=minimums,
            max_replicas=self.max_replicas,
            down_window_seconds=windows,
        )
        steps, lanes = len(self.seen), len(settings[0])
        tally = Tally(self.period, lanes)
        startup_steps = steps_in(self.startup_seconds, self.period)
        cuts = {
            *range(0, steps, max(startup_steps, _BLOCK_CELLS // lanes)),
            min(self.scored_from, steps),
            steps,
        }
        recent = None
        for begin, end in pairwise(sorted(cuts)):
            counts = fleet.run(self.seen[begin:end].reshape(-1, 1, 1, 1) / targets).reshape(end - begin, -1)
            recent = counts[:1] if recent is None else recent
            joined = np.concatenate([recent, counts])
            if begin >= self.scored_from:
                ready = ready_of(joined, startup_steps)[len(recent) :]
                tally.add(self.load_in_pods[begin:end], counts, ready, recent[-1])
            recent = joined[-startup_steps - 1 :]
            progress(end / steps)
        return [PlainHpa(*fields) for fields in zip(*settings, tally.scores(), strict=True)]


def _by_cost(hpa: PlainHpa) -> tuple[float, ...]:
    """Of equals, the calmest, and then the one that leaves the most to the metric."""
    score = hpa.score
    return score.pod_hours, score.unserved, score.changes_a_day, hpa.min_replicas, hpa.target


def _best(hpas: Sequence[PlainHpa], objective: float) -> PlainHpa:
    return cheapest(hpas, objective) or frontier(hpas)[-1]


def _focused(grid: NDArray[np.float64], centre: float, reach: int, far: int, near: int) -> list[float]:
    """`far` values from all over the grid, and `near` more that are within `reach` places of the centre."""
    at, last = int(np.searchsorted(grid, centre)), len(grid) - 1
    close_by = np.linspace(max(0, at - reach), min(at + reach, last), near + 2)[1:-1]
    return list(np.interp([*np.linspace(0, last, far), *close_by], range(len(grid)), grid))


def _typeable(target: float) -> float:
    """Three figures, and no finer than a quantity's thousandths."""
    return max(0.001, round(float(f"{target:.3g}"), 3))
