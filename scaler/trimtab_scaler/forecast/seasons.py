"""What came next at this point of earlier hours, days and weeks, on the square root of demand."""

from typing import NamedTuple

import numpy as np

from trimtab_scaler.forecast.series import DAY, HOUR, Floats, Series
from trimtab_scaler.forecast.sliding import Means, sliding_max

LEADS = np.array([2, 4, 6, 9, 12, 16, 20, 25])
"""The minutes ahead that an outlook covers."""
LEVEL = 15
"""The minutes that the recent level is a mean of."""
LEAD_IN = 2 * LEVEL
"""Enough for a mean of means, so that no row depends on where its table starts."""
IN_ADVANCE = 20
"""A row can be worked out this many minutes early, which is far cheaper than one row a minute."""
_BLUR = 10
"""A daily event may come this many minutes early or late."""
_CYCLES = ((HOUR, 24), (DAY, 7), (7 * DAY, 2))
_RHYTHM_CYCLES = 36
_RHYTHMS = np.arange(HOUR // 2, DAY // 2 + 1)
"""A faster one shows in its multiples."""


class Seasons(NamedTuple):
    """A row for each minute from `start`."""

    start: int
    rises: Floats
    peaks: Floats
    drift: Floats
    """For each lead, how much higher the peak to come was by then, on earlier days."""

    @property
    def stop(self) -> int:
        return self.start + len(self.rises)

    def between(self, start: int, stop: int) -> "Seasons":
        return Seasons(start, *(table[start - self.start : stop - self.start].copy() for table in self[1:]))


def peak_to_come(roots: Floats, horizon: int) -> Floats:
    """In the minute that a pod asked for now would begin to serve in, and the next. `horizon` rows
    shorter."""
    return sliding_max(roots, 2)[horizon:]


@np.errstate(invalid="ignore", divide="ignore")
def rhythm_of(series: Series) -> int:
    """The period, of half a day at most, at which rises most often come again: that of a cron job, say."""
    roots = np.sqrt(series.between(series.first_known, series.stop))
    spectrum = np.fft.rfft(np.nan_to_num(roots - Means(roots).over(LEVEL)), 2**15)
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)
    lags = _RHYTHMS[:, np.newaxis] * np.arange(1, 9)
    # Whole days are left out, or every period that divides one would win.
    return int(_RHYTHMS[likeness[lags].mean(axis=1, where=lags % DAY > 0).argmax()])


def seasons(series: Series, start: int, stop: int, horizon: int, time_zone: str, rhythm: int) -> Seasons:
    """Worked out in pieces, since a column for every cycle of the whole history would take 25 MiB."""
    pieces = [
        _piece(series, first, min(first + 2 * DAY, stop), horizon, time_zone, rhythm)[1:]
        for first in range(start, stop, 2 * DAY)
    ]
    return Seasons(start, *map(np.concatenate, zip(*pieces, strict=True)))


@np.errstate(invalid="ignore", divide="ignore")
def _piece(series: Series, start: int, stop: int, horizon: int, time_zone: str, rhythm: int) -> Seasons:
    count = stop - start
    rises, heights, drift = [], [], np.zeros((count, len(LEADS)), np.float32)
    for period, cycles in (*_CYCLES, (rhythm, _RHYTHM_CYCLES)):
        ahead = horizon + _BLUR + (int(LEADS[-1]) if period == DAY else 0)
        # A cycle so recent that its future is ours too is passed over. The clocks may take an hour off a day.
        first = (ahead + IN_ADVANCE + (HOUR if period >= DAY else 0)) // period + 1
        lags = period * np.arange(first, first + cycles)
        past = np.sqrt(
            series.before(start - LEAD_IN, stop + ahead, lags, time_zone if period >= DAY else None)
        )
        peaks, rows = peak_to_come(past, horizon), np.s_[LEAD_IN : LEAD_IN + count]
        rises += _rises(past, peaks, rows, period)
        if period >= DAY:
            heights.append(_mean_of_cycles(peaks[rows]))
        if period == DAY:
            heights.append(_mean_of_cycles(sliding_max(peaks, 2 * _BLUR + 1)[_BLUR:][rows]))
            usual = _mean_of_cycles(peaks)[LEAD_IN:]
            drift = np.nan_to_num(usual[np.arange(count)[:, np.newaxis] + LEADS] - usual[:count, np.newaxis])
    return Seasons(start, np.array(rises).T, np.array(heights).T, drift)


def _rises(past: Floats, peaks: Floats, rows: slice, period: int) -> list[Floats]:
    """`past` and `peaks` have a column for each cycle."""
    rises = peaks - Means(past).over(LEVEL)[: len(peaks)]
    usual = _mean_of_cycles(rises)
    columns = [usual[rows], _mean_of_cycles(peaks[rows] - past[rows])]
    if period <= DAY:
        columns.append(np.sqrt(_mean_of_cycles(np.maximum(rises[rows] - usual[rows, np.newaxis], 0) ** 2)))
        columns.append(np.fmax.reduce(rises[rows], axis=1))
    if period >= DAY:
        columns.append(Means(usual).over(LEVEL)[LEVEL // 2 :][rows])
    if period == DAY:
        columns.append(np.where(np.isnan(rises[rows, 0]), usual[rows], rises[rows, 0]))
    return columns


def _mean_of_cycles(values: Floats) -> Floats:
    is_known, ones = values == values, np.ones(values.shape[1], np.float32)
    mean: Floats = (np.where(is_known, values, 0) @ ones) / (is_known @ ones)
    return mean
