"""What is known at each minute about the demand to come.

Everything is on the square root of demand, where the noise of random arrivals has one size at any level, and
relative to the recent level, so that a gap, which counts as 0, says "no change".
"""

from typing import NamedTuple

import numpy as np

from trimtab_scaler.forecast.series import DAY, HOUR, Floats, Series
from trimtab_scaler.forecast.sliding import sliding_max

LEADS = np.array([2, 4, 6, 9, 12, 16, 20, 25])
"""The minutes ahead that an outlook covers."""
_LEVEL = 15
_BLUR = 10
"""A daily event may come this many minutes early or late."""
_CYCLES = ((HOUR, 24), (DAY, 7), (7 * DAY, 2))


class Features(NamedTuple):
    """A row for each minute."""

    level: Floats
    present: Floats
    """NaN in a gap."""
    table: Floats
    drift: Floats
    """For each lead, how much higher the peak to come was by then, on earlier days."""


def peak_to_come(roots: Floats, horizon: int) -> Floats:
    """In the minute that a pod asked for now would begin to serve in, and the next. `horizon` rows
    shorter."""
    return sliding_max(roots, 2)[horizon:]


def features(series: Series, start: int, stop: int, horizon: int, time_zone: str) -> Features:
    roots, count = np.sqrt(series.between(start - DAY, stop)), stop - start
    level = _Means(roots).over(_LEVEL)
    columns = _recent(roots, level, horizon, count)
    level, present = level[-count:], roots[-count:]
    drift = np.zeros((count, len(LEADS)), np.float32)
    for period, cycles in _CYCLES:
        ahead = horizon + _BLUR + (int(LEADS[-1]) if period == DAY else 0)
        # A cycle so recent that its future is ours too is passed over. The clocks may take an hour off a day.
        first = (ahead + (HOUR if period > HOUR else 0)) // period + 1
        lags = period * np.arange(first, first + cycles)
        past = np.sqrt(
            series.before(start - _LEVEL, stop + ahead, lags, time_zone if period > HOUR else None)
        )
        peaks = peak_to_come(past, horizon)
        columns += _seasonal(past, peaks, level, period)
        if period == DAY:
            usual = _mean_of_cycles(peaks)[_LEVEL:]
            drift = np.nan_to_num(usual[np.arange(count)[:, np.newaxis] + LEADS] - usual[:count, np.newaxis])
    table = np.array(columns, np.float32)
    table[np.isnan(table)] = 0
    return Features(level, present, table.T, drift)


def _recent(roots: Floats, level: Floats, horizon: int, count: int) -> list[Floats]:
    means, base = _Means(roots), level[-count:]
    tail = roots[-count - 4 * HOUR :]
    heights = [roots[len(roots) - count - lag : len(roots) - lag] for lag in range(3)]
    heights += [means.over(width, count) for width in (5, HOUR, 4 * HOUR, DAY)]
    heights += [sliding_max(tail, width)[-count:] for width in (5, _LEVEL, HOUR, 4 * HOUR)]

    steps = np.abs(np.diff(roots))
    roughness, rises = _Means(steps), _Means(np.maximum(roots[horizon:] - level[:-horizon], 0))
    return [
        *(height - base for height in heights),
        *(roughness.over(width, count) for width in (5, 30, 4 * HOUR, DAY)),
        *(rises.over(width, count) for width in (HOUR, DAY)),
        sliding_max(steps[-count - HOUR :], HOUR)[-count:],
        np.abs(roots[-count:] - base),
        base,
    ]


def _seasonal(past: Floats, peaks: Floats, level: Floats, period: int) -> list[Floats]:
    """`past` and `peaks` have a column for each cycle, and begin _LEVEL rows early."""
    rows = np.s_[_LEVEL : _LEVEL + len(level)]
    rises = peaks - _Means(past).over(_LEVEL)[: len(peaks)]
    usual = _mean_of_cycles(rises)
    columns = [usual[rows], _mean_of_cycles(peaks[rows] - past[rows])]
    if period <= DAY:
        columns.append(np.sqrt(_mean_of_cycles(np.maximum(rises[rows] - usual[rows, np.newaxis], 0) ** 2)))
    if period >= DAY:
        columns += [_mean_of_cycles(peaks[rows]) - level, _Means(usual).over(_LEVEL)[_LEVEL // 2 :][rows]]
    if period == DAY:
        around = sliding_max(peaks, 2 * _BLUR + 1)[_BLUR:][rows]
        yesterday = np.where(np.isnan(rises[rows, 0]), usual[rows], rises[rows, 0])
        columns += [np.fmax.reduce(rises[rows], axis=1), yesterday, _mean_of_cycles(around) - level]
    return columns


def _mean_of_cycles(values: Floats) -> Floats:
    is_known, ones = values == values, np.ones(values.shape[1], np.float32)
    with np.errstate(invalid="ignore"):
        mean: Floats = (np.where(is_known, values, 0) @ ones) / (is_known @ ones)
    return mean


class _Means:
    """Of each row and those before it, with gaps left out."""

    def __init__(self, values: Floats) -> None:
        is_known = values == values
        self._totals = np.cumsum(np.where(is_known, values, 0), axis=0, dtype=np.float64)
        self._counts = np.cumsum(is_known, axis=0, dtype=np.int32)

    def over(self, width: int, last: int | None = None) -> Floats:
        size = len(self._totals)
        first = size - (last or size)
        totals, counts = self._totals[first:].copy(), self._counts[first:].copy()
        if (whole := max(first, width)) < size:
            totals[whole - first :] -= self._totals[whole - width : size - width]
            counts[whole - first :] -= self._counts[whole - width : size - width]
        with np.errstate(invalid="ignore", divide="ignore"):
            return (totals / counts).astype(np.float32)
