"""Replays that are made by hand, for the page."""

import numpy as np

from trimtab_scaler.replay.result import PlainHpa, Replay, Run, Score
from trimtab_scaler.replay.scoring import score

START = 1_767_571_200  # Monday 5 January 2026
PERIOD = 15
CAPACITY = 100


def replay_of(load, pods, *, scored_from=0, **changes):
    """`pods` has each run's ready pods by its name: one count, or one for each step."""
    load, runs = np.asarray(load, float), []
    for name, counts in pods.items():
        ready = np.broadcast_to(counts, load.shape).astype(np.int32)
        runs.append(Run(name, ready, ready, score(load / CAPACITY, ready, ready, PERIOD, scored_from)))
    frontier = [
        PlainHpa(target, 300, 1, Score(pod_hours, unserved, 40))
        for target, pod_hours, unserved in ((90, 80, 0.02), (70, 100, 0.0008), (50, 140, 0))
    ]
    fields = {
        "source": "load.csv",
        "metric": "requests",
        "start": START,
        "period_seconds": PERIOD,
        "startup_seconds": 180,
        "load": load,
        "capacity": CAPACITY,
        "scored_from": scored_from,
        "objective": 0.001,
        "runs": runs,
        "frontier": frontier,
        "suggested": frontier[1],
    }
    return Replay(**fields | changes)
