"""What is known at each minute about the demand to come.

Everything is on the square root of demand, where the noise of random arrivals has one size at any level, and
relative to the recent level, so that a gap, which counts as 0, says "no change".
"""

from typing import NamedTuple

import numpy as np

from trimtab_scaler.forecast.seasons import LEAD_IN, LEVEL, Seasons
from trimtab_scaler.forecast.series import DAY, HOUR, Floats, Series
from trimtab_scaler.forecast.sliding import Means, sliding_max


class Features(NamedTuple):
    """A row for each minute."""

    level: Floats
    present: Floats
    """NaN in a gap."""
    table: Floats
    drift: Floats


@np.errstate(invalid="ignore", divide="ignore")
def features(series: Series, earlier: Seasons, horizon: int) -> Features:
    """For the minutes that `earlier` covers."""
    roots = np.sqrt(series.between(earlier.start - DAY - horizon - LEAD_IN, earlier.stop))
    count, means = earlier.stop - earlier.start, Means(roots)
    level = means.over(LEVEL)
    recent = np.array(_recent(roots, means, level, horizon, count)).T
    table = np.hstack([recent, earlier.rises, earlier.peaks - level[-count:, np.newaxis]], dtype=np.float32)
    table[np.isnan(table)] = 0
    return Features(level[-count:], roots[-count:], table, earlier.drift)


def _recent(roots: Floats, means: Means, level: Floats, horizon: int, count: int) -> list[Floats]:
    base = level[-count:]
    tail = roots[-count - 4 * HOUR :]
    heights = [roots[len(roots) - count - lag : len(roots) - lag] for lag in range(3)]
    heights += [means.over(width, count) for width in (5, HOUR, 4 * HOUR, DAY)]
    heights += [sliding_max(tail, width)[-count:] for width in (5, LEVEL, HOUR, 4 * HOUR)]

    steps = np.abs(np.diff(roots))
    roughness, rises = Means(steps), Means(np.maximum(roots[horizon:] - level[:-horizon], 0))
    return [
        *(height - base for height in heights),
        *(roughness.over(width, count) for width in (5, 30, 4 * HOUR, DAY)),
        *(rises.over(width, count) for width in (HOUR, DAY)),
        sliding_max(steps[-count - HOUR :], HOUR)[-count:],
        np.abs(roots[-count:] - base),
        base,
    ]
