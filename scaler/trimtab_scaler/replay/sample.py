"""Generated load for trying a replay. It is made up, and shows nothing about real traffic."""

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

_A_MONDAY = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
_DAYS = 10
_SEED = 1
_NOISE_MINUTES = 30


def generate_sample() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Times and requests a second, each minute: office hours, an evening peak, quieter weekends, a rush at
    noon each day, noise, and one surge that nothing foretells."""
    minutes = np.arange(_DAYS * 1440, dtype=np.float64)
    hour, day = minutes % 1440 / 60, minutes // 1440

    def bump(at: float, hours: float) -> NDArray[np.float64]:
        return np.exp(-(((hour - at + 12) % 24 - 12) ** 2) / (2 * hours**2))

    def surge(since_minutes: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.clip(since_minutes / 4, 0, 1) * np.exp(-np.maximum(since_minutes, 0) / 25)

    office = (np.tanh((hour - 8.5) * 3) - np.tanh(hour - 17.5)) / 2
    level = 350 + 1900 * office * np.where(day % 7 < 5, 1, 0.4) + 1200 * bump(20.5, 1.6)
    level += 1500 * surge((hour - 12) * 60) + 700 * surge(minutes - (7 * 1440 + 15 * 60))
    random = np.random.RandomState(_SEED)  # unlike a Generator's, its stream is the same in every numpy
    drift = np.convolve(random.standard_normal(len(minutes)), np.ones(_NOISE_MINUTES), "same")
    noise = 0.03 * drift / np.sqrt(_NOISE_MINUTES) + 0.015 * random.standard_normal(len(minutes))
    return _A_MONDAY + 60 * minutes, np.round(level * (1 + noise), 1)
