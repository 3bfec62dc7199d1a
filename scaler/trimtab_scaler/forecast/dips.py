"""Falls in a history that were the loss of some targets, and no fall in demand."""

import math
from array import array

from trimtab_core.prometheus.ranges import Grid
from trimtab_core.prometheus.scraping import LOOKBACK_SECONDS

_SHARE_LEFT = 0.8
_BEFORE_SECONDS = LOOKBACK_SECONDS  # for so long the series of a failed target can linger
_LASTS_SECONDS = 600


def sudden_dips(values: "array[float]", grid: Grid, window_seconds: float) -> list[range]:
    """For each lasting drop, the steps at which its cause may have begun."""
    before, fading, after = (
        math.ceil(seconds / grid.step) for seconds in (_BEFORE_SECONDS, window_seconds + 1, _LASTS_SECONDS)
    )
    return [
        range(max(1, start - before - 1), start + fading + 1)
        for start, high, low in zip(range(1, grid.size), values, values[fading + 1 :], strict=False)
        if low < _SHARE_LEFT * high
        and max(values[start + fading : start + fading + after])
        < _SHARE_LEFT * min(values[max(0, start - before) : start])
    ]


def blank_outages(values: "array[float]", dips: list[range], failed: bytearray) -> None:
    """Only failed scrapes that began with a dip count. Any pod's fail while it starts."""
    for index in {index for dip in dips for index in dip}:
        if failed[index] and not failed[index - 1]:
            mended = failed.find(0, index)
            end = len(failed) if mended < 0 else mended
            values[index:end] = array("d", [math.nan]) * (end - index)
