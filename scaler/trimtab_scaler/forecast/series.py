"""Demand by the minute, and the same minutes on earlier days."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.advice import HISTORY_SECONDS, STEP_SECONDS
from trimtab_scaler.forecast.sliding import sliding_min

Floats = NDArray[np.float32]
HOUR = 3600 // STEP_SECONDS
DAY = 24 * HOUR
_KEPT = HISTORY_SECONDS // STEP_SECONDS
_MOST_PODS = 1e6
_QUARTER_HOUR = HOUR // 4


class Series:
    """Minutes are counted from 1970. A gap is NaN, and so is every minute that is not held."""

    def __init__(self) -> None:
        self._values: Floats = np.empty(0, np.float32)
        self.stop = 0
        """The minute after the last."""

    @property
    def start(self) -> int:
        return self.stop - len(self._values)

    @property
    def first_known(self) -> int:
        return self.start + int(np.isfinite(self._values).argmax())

    def usable_minutes(self, horizon: int, since: int = 0) -> int:
        """Those with a sample in each minute from then until the horizon."""
        is_known = np.isfinite(self._values[max(0, since - self.start) :]).astype(np.int8)
        return int(sliding_min(is_known, horizon + 1)[horizon:].sum())

    def extend(self, start: int, demand: NDArray[np.float64]) -> None:
        """`start` is not before `stop`."""
        gap = np.full(min(start - self.stop, _KEPT) if len(self._values) else 0, np.nan)
        sane = np.where(np.isfinite(demand), demand.clip(0, _MOST_PODS), np.nan)
        self._values = np.concatenate([self._values, gap, sane], dtype=np.float32)
        self.stop = start + len(demand)

    def forget_old(self) -> None:
        if len(self._values) > _KEPT:
            self._values = self._values[-_KEPT:].copy()

    def between(self, start: int, stop: int) -> Floats:
        return self._at(np.arange(start, stop))

    def before(self, start: int, stop: int, lags: NDArray[np.int64], time_zone: str | None) -> Floats:
        """A column for each lag. In a time zone, a lag is by the wall clock."""
        minutes = np.arange(start, stop)[:, np.newaxis]
        earlier = minutes - lags
        if time_zone:
            first_day = (start - int(lags.max())) // DAY
            offsets = _utc_offsets(time_zone, first_day, stop // DAY + 1)
            if offsets.min() != offsets.max():
                origin = first_day * DAY
                earlier += (
                    offsets[(minutes - origin) // _QUARTER_HOUR]
                    - offsets[(earlier - origin) // _QUARTER_HOUR]
                )
        return self._at(earlier)

    def _at(self, minutes: NDArray[np.int64]) -> Floats:
        places = minutes - self.start
        if not len(self._values):
            return np.full(places.shape, np.nan, np.float32)
        values = self._values.take(places, mode="clip")
        values[(places < 0) | (places >= len(self._values))] = np.nan
        return values


@lru_cache(maxsize=256)
def _utc_offsets(time_zone: str, first_day: int, stop_day: int) -> NDArray[np.int64]:
    """In minutes, for each quarter of an hour."""
    return np.concatenate([_offsets_on(time_zone, day) for day in range(first_day, stop_day)])


@lru_cache(maxsize=1024)
def _offsets_on(time_zone: str, day: int) -> NDArray[np.int64]:
    zone, minutes = ZoneInfo(time_zone), range(day * DAY, (day + 1) * DAY, _QUARTER_HOUR)
    offsets = (datetime.fromtimestamp(minute * STEP_SECONDS, zone).utcoffset() for minute in minutes)
    return np.array([offset.total_seconds() // STEP_SECONDS if offset else 0 for offset in offsets], np.int64)
