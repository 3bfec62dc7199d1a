"""The spells in which load was above a run's ready capacity."""

from dataclasses import dataclass

import numpy as np

from trimtab_scaler.replay.result import Replay, Run

_JOIN_SECONDS = 300  # load that hovers around capacity is one event to a person


@dataclass(frozen=True, slots=True)
class Shortfall:
    first: int
    end: int
    """The step after the last."""
    unserved: float
    """Over all scored load, so a run's shortfalls add up to its score."""
    depth: float
    """The largest share of one step's load that went unserved."""


def shortfalls(replay: Replay, run: Run) -> list[Shortfall]:
    """Those that are scored, worst first."""
    load = np.nan_to_num(replay.load[replay.scored_from :] / replay.capacity)
    excess = load - run.ready[replay.scored_from :]
    steps = np.flatnonzero(excess > 0)
    if not len(steps):
        return []
    pauses = (np.diff(steps) - 1) * replay.period_seconds
    opens = np.flatnonzero(np.r_[True, pauses >= _JOIN_SECONDS])
    columns = (
        steps[opens] + replay.scored_from,
        np.maximum.reduceat(steps, opens) + replay.scored_from + 1,
        np.add.reduceat(excess[steps], opens) / load.sum(),
        np.maximum.reduceat(excess[steps] / load[steps], opens),
    )
    found = map(Shortfall, *(column.tolist() for column in columns))
    return sorted(found, key=lambda shortfall: -shortfall.unserved)
