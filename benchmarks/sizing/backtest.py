"""trimtab's recommender beside the VPA's and KRR's, on recorded usage. Nothing sees its future."""

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.measuring import Scoreboard
from benchmarks.sizing import peers
from benchmarks.sizing.traces import (
    STEPS_A_DAY,
    STEPS_AN_HOUR,
    Array,
    Requests,
    read_trace,
    resized,
    score,
)
from trimtab_scaler.sizing.recommending import DEFAULTS, CpuSettings, MemorySettings, Settings, recommend
from trimtab_scaler.sizing.usage import Recommendation, Usage

SPLITS = 20
CPU, MEMORY = range(2)
UNUSED, ABOVE, SHORT, RESIZES = range(4)

# Neither resource's size depends on the other's settings, so one run tries a candidate for each.
CANDIDATES = [
    Settings(
        CpuSettings(above_price=price, recent_share=share, gain_to_fall=gain),
        MemorySettings(recent_hours=hours, old_peak_headroom=headroom, fall_to=fall_to),
    )
    for (price, share, gain), (hours, headroom, fall_to) in zip(
        itertools.product((65, 80, 95), (0.1, 0.2), (0.05, 0.1)),
        itertools.product((12, 18, 24), (1, 1.01), (0.93, 0.96)),
        strict=True,
    )
]


class Outcome(NamedTuple):
    """Of one trace. Scores are arrays by resource and figure."""

    candidates: Array
    scores: dict[str, Array]
    pod_resizes: dict[str, float]
    """A day, counting both resources at once as one."""
    seconds_a_call: float


def replay(usage: Usage, settings: Settings = DEFAULTS) -> Requests:
    """As a Sizer does it: every hour, from the steps that are over and the last recommendation."""
    requests, latest = np.full((2, len(usage.cpu)), np.nan), Recommendation()
    for step in range(STEPS_AN_HOUR, len(usage.cpu), STEPS_AN_HOUR):
        latest = recommend(Usage(usage.cpu[:step], usage.memory[:step]), latest, settings)
        requests[:, step : step + STEPS_AN_HOUR] = _column(latest)
    return Requests(*requests)


def daily_reports(usage: Usage) -> Requests:
    """As with KRR: `trimtab rightsize` is run and its advice taken once a day."""
    requests = np.full((2, len(usage.cpu)), np.nan)
    # The hour's delay lets a trace with a few gaps reach a day of samples.
    for step in range(STEPS_A_DAY + STEPS_AN_HOUR, len(usage.cpu), STEPS_A_DAY):
        requests[:, step:] = _column(recommend(Usage(usage.cpu[:step], usage.memory[:step])))
    return Requests(*requests)


def _column(sizes: Recommendation) -> Array:
    return np.array([[sizes.cpu], [sizes.memory]], float) / 1000


def run(path: Path) -> Outcome:
    usage = read_trace(path)
    requests = {
        "trimtab": replay(usage),
        "trimtab, a daily report": daily_reports(usage),
        "VPA": peers.vpa(usage),
        "VPA, one resource each": Requests(
            peers.vpa(usage, slice(0, 1)).cpu, peers.vpa(usage, slice(1, 2)).memory
        ),
        "KRR, daily": peers.krr(usage),
    }
    previous, started = recommend(usage), time.process_time()
    for _ in range(100):
        recommend(usage, previous)
    seconds_a_call = (time.process_time() - started) / 100
    return Outcome(
        np.array([score(usage, replay(usage, settings)) for settings in CANDIDATES]),
        {name: np.array(score(usage, each)) for name, each in requests.items()},
        {
            name: float((resized(each.cpu) | resized(each.memory)).mean()) * STEPS_A_DAY
            for name, each in requests.items()
        },
        seconds_a_call,
    )


def choose(candidates: Array, vpa: Array) -> tuple[int, int]:
    """For CPU the least unused, and for memory the least time above, within limits a little inside the
    targets. If no candidate keeps to them, the one that comes closest."""
    limits = np.full((2, 4), np.inf)
    limits[CPU, ABOVE], limits[MEMORY, UNUSED], limits[:, RESIZES] = 1, 1.04, 0.9
    excess = (candidates - limits * np.maximum(vpa, 1e-9)).clip(min=0) / np.maximum(vpa, 1e-9)
    cpu, memory = (
        int(np.lexsort((candidates[:, resource, goal], excess[:, resource].sum(axis=1)))[0])
        for resource, goal in ((CPU, UNUSED), (MEMORY, ABOVE))
    )
    return cpu, memory


def halves(count: int, seed: int) -> list[NDArray[np.int64]]:
    return np.array_split(np.random.default_rng(seed).permutation(count), 2)


def held_out(outcomes: Sequence[Outcome]) -> dict[str, Array]:
    """Scores by split, resource and figure, on the half of the traces that did not choose the settings."""
    candidates = np.array([each.candidates for each in outcomes])
    fixed = {name: np.array([each.scores[name] for each in outcomes]) for name in outcomes[0].scores}
    splits = [halves(len(outcomes), seed) for seed in range(SPLITS)]
    tuned = []
    for choosing, reporting in splits:
        cpu, memory = choose(candidates[choosing].mean(axis=0), fixed["VPA"][choosing].mean(axis=0))
        means = candidates[reporting].mean(axis=0)
        tuned.append([means[cpu, CPU], means[memory, MEMORY]])
    return {"trimtab, tuned on the other half": np.array(tuned)} | {
        name: np.array([scores[reporting].mean(axis=0) for _, reporting in splits])
        for name, scores in fixed.items()
    }


def measure(board: Scoreboard, paths: Sequence[Path]) -> None:
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(run, paths))
    splits = held_out(outcomes)
    _print_medians(splits)
    _judge(board, splits["trimtab, tuned on the other half"], splits["VPA"])
    _describe_defaults(board, outcomes)


def _print_medians(splits: dict[str, Array]) -> None:
    for resource, title in ((CPU, "CPU, millicores"), (MEMORY, "Memory, MiB")):
        print(f"{title:34}  unused  of VPA's    above   short  resizes a day")
        for name, scores in splits.items():
            unused, above, short, resizes = np.median(scores[:, resource], axis=0)
            ratio = np.median(scores[:, resource, UNUSED] / splits["VPA"][:, resource, UNUSED])
            print(f"{name:34} {unused:7.0f} {ratio:9.3f} {above:8.3%} {short:7.2f} {resizes:14.2f}")
        print()


def _judge(board: Scoreboard, ours: Array, vpa: Array) -> None:
    ratios = ours / vpa
    for name, values, limit in (
        ("cpu_unused_of_vpa", ratios[:, CPU, UNUSED], 0.6),
        ("cpu_above_of_vpa", ratios[:, CPU, ABOVE], 1.1),
        ("cpu_resizes_of_vpa", ratios[:, CPU, RESIZES], 1),
        ("memory_unused_of_vpa", ratios[:, MEMORY, UNUSED], 1.05),
        ("memory_above_percent", ours[:, MEMORY, ABOVE] * 100, 0.1),
        ("memory_above_of_vpa", ratios[:, MEMORY, ABOVE], 1),
        ("memory_resizes_of_vpa", ratios[:, MEMORY, RESIZES], 1),
    ):
        board.bound(name, float(np.median(values)), under=limit)
        print(
            f"  {values.min():.3f} to {values.max():.3f}; met in {(values < limit).sum()} of {SPLITS} splits"
        )


def _describe_defaults(board: Scoreboard, outcomes: Sequence[Outcome]) -> None:
    """What means over the traces hide."""
    ours, vpa = (np.array([each.scores[name] for each in outcomes]) for name in ("trimtab", "VPA"))
    for resource, prefix in ((CPU, "defaults_cpu"), (MEMORY, "defaults_memory")):
        unused = float(np.median(ours[:, resource, UNUSED] / vpa[:, resource, UNUSED]))
        board.bound(f"{prefix}_median_trace_unused", unused, under=None)
        worst, peers_worst = (float(each[:, resource, ABOVE].max()) * 100 for each in (ours, vpa))
        board.bound(f"{prefix}_worst_above_percent", worst, under=None, peer=peers_worst)
    board.compare(
        "defaults_pod_resizes_a_day",
        *(float(np.mean([each.pod_resizes[name] for each in outcomes])) for name in ("trimtab", "VPA")),
    )
    board.bound("recommend_ms", float(np.median([each.seconds_a_call for each in outcomes])) * 1000, under=1)
