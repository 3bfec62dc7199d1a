import math
import random

import numpy as np
import pytest

from tests.harness.decisions import FAILED, NOW, observed, reading, spec
from tests.harness.specs import external_metric, policy
from trimtab_scaler.forecast.simulator import Fleet
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.rules import Defaults, resolve_rules

TARGET = 100
METRIC = external_metric("requests", average=str(TARGET))
STOCK = resolve_rules(None, Defaults())


def decided(autoscaler, defaults, period, start, totals):
    current, memory, counts = start, Memory(asleep=start == 0), []
    for step, total in enumerate(totals):
        seen = observed(current, FAILED if math.isnan(total) else reading(total), pods=())
        decision = decide(autoscaler, seen, memory, NOW + step * period, defaults)
        current, memory = decision.desired, decision.memory_once_written
        counts.append(current)
    return counts


def some_direction(rng, period, selects, tolerances):
    def some_policy():
        seconds = min(1800, rng.choice([1, 15, 60, period * rng.randint(1, 9), rng.randint(1, 12 * period)]))
        if rng.random() < 0.5:
            return policy("Pods", rng.choice([1, 2, 5, 10**9]), seconds)
        return policy("Percent", rng.choice([5, 10, 30, 50, 100, 100, 250, 10**9]), seconds)

    fields = {
        "stabilizationWindowSeconds": some_window(rng, period),
        "selectPolicy": rng.choice(selects),
        "policies": [some_policy() for _ in range(rng.randint(1, 3))],
        "tolerance": rng.choice(tolerances),
    }
    return {name: value for name, value in fields.items() if rng.random() < 0.65}


def some_window(rng, period):
    return rng.choice([0, 1, period * rng.randint(1, 8), rng.randint(1, 12 * period)])


def some_totals(rng, steps, scale):
    """Stretches of noise, jumps, idleness and failure. Whole numbers often land on a tolerance's edge."""
    totals, level = [], 10
    while len(totals) < steps:
        kind = rng.choices(["steady", "jump", "idle", "failed"], [5, 4, 1.5, 1.5])[0]
        level = rng.choice([1, 2, 3, 10, 20, 50, rng.randint(1, 60)]) if kind == "jump" else level
        for _ in range(rng.choice([1, 1, 2, 5, 14])):
            total = scale * level * rng.choice([50, 82, 89, 90, 100, 100, 110, 111, 114, 130])
            totals.append({"idle": 0, "failed": math.nan}.get(kind, total))
    return totals[:steps]


def in_blocks(rng, run, values):
    cuts = sorted(rng.choices(range(len(values) + 1), k=4))
    return np.concatenate([run(block) for block in np.split(values, cuts)])


@pytest.mark.parametrize("entry", ["run", "run_floors"])
@pytest.mark.parametrize("batch", range(4))
def test_it_gives_the_counts_that_decide_does(entry, batch):
    for seed in range(batch * 40, batch * 40 + 40):
        compare_with_decide(entry, seed)


def compare_with_decide(entry, seed):
    rng = random.Random(f"{entry} {seed}")
    period, scale = rng.choice([2, 5, 7, 15, 15, 60]), rng.choice([1, 1, 1, 500, 1000])
    tolerances = ["0", "0.1", "0.14", "0.18", "0.5", "1.2"] if entry == "run" else ["0"]
    behavior = {
        "scaleUp": some_direction(rng, period, ["Max", "Min"] * 4 + ["Disabled"], tolerances),
        "scaleDown": some_direction(rng, period, ["Max", "Min"] * 4 + ["Disabled"], tolerances),
    }
    can_sleep = behavior["scaleUp"].get("selectPolicy") != "Disabled"
    behavior["scaleDown"].pop("stabilizationWindowSeconds", None)  # each lane has its own
    behavior = behavior if rng.random() < 0.7 else None
    defaults = Defaults(tolerance=float(rng.choice(tolerances)), step_seconds=rng.choice([15, 15, 40]))

    lanes = range(4)
    windows = rng.choices([some_window(rng, period) for _ in range(2)], k=len(lanes))
    lows = [rng.choice([1 - can_sleep, 1, 1, 4]) for _ in lanes]
    highs = [scale * rng.choice([4, 12, 54]) for _ in lanes]
    starts = [rng.choice([0, 1, 3, 10, 10, 60]) for _ in lanes]
    idles = [some_window(rng, period) for _ in lanes]
    totals = np.array([some_totals(rng, 100, scale) for _ in lanes], float).T

    fleet = Fleet(
        resolve_rules(spec(METRIC, behavior=behavior).behavior, defaults),
        period,
        replicas=starts,
        min_replicas=lows,
        max_replicas=highs,
        down_window_seconds=windows,
        idle_seconds=idles,
    )
    floors = np.nan_to_num(np.ceil(totals / TARGET), nan=-1).astype(int)
    counts = in_blocks(rng, getattr(fleet, entry), totals / TARGET if entry == "run" else floors)

    for lane in lanes:
        idle = {} if lows[lane] else {"idleSeconds": idles[lane]}
        one = spec(METRIC, behavior=behavior, minReplicas=lows[lane], maxReplicas=highs[lane], **idle)
        its_defaults = defaults._replace(scale_down_window_seconds=windows[lane])
        expected = decided(one, its_defaults, period, starts[lane], totals[:, lane])
        assert counts[:, lane].tolist() == expected, f"seed {seed}, lane {lane}"


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_decide_past_the_most_changes_that_memory_holds(seed):
    rng = random.Random(seed)
    limited = {"stabilizationWindowSeconds": 0, "policies": [policy("Pods", 12, 1500)]}
    autoscaler = spec(METRIC, maxReplicas=99, behavior={"scaleUp": limited, "scaleDown": limited})
    totals = np.array([TARGET * rng.randint(1, 60) for _ in range(500)], float)
    rules = resolve_rules(autoscaler.behavior, Defaults())
    counts = Fleet(rules, 15, replicas=30, min_replicas=1, max_replicas=99).run(totals / TARGET)
    assert counts.tolist() == decided(autoscaler, Defaults(), 15, 30, totals)


@pytest.mark.parametrize("tolerance", ["0.1", "0.14", "0.18"])
@pytest.mark.parametrize("current", [3, 7, 50])
def test_a_ratio_on_the_edge_of_the_tolerance_falls_as_in_decide(tolerance, current):
    defaults = Defaults(tolerance=float(tolerance), scale_down_window_seconds=0)
    totals = [round(current * TARGET * (1 + side * float(tolerance))) for side in (-1, 1)]
    fleet = Fleet(resolve_rules(None, defaults), 15, replicas=current, min_replicas=1, max_replicas=99)
    expected = [decided(spec(METRIC, maxReplicas=99), defaults, 15, current, [total])[0] for total in totals]
    assert fleet.run(np.array([totals]) / TARGET)[0].tolist() == expected


@pytest.mark.parametrize(
    ("start", "window", "needs", "expected"),
    [
        pytest.param(1, 300, [9, 5, 5], [4, 5, 5], id="its proposal is not kept"),
        pytest.param(30, 10, [math.nan, 5], [20, 5], id="its failure is no outage"),
    ],
)
def test_a_step_that_restores_the_bounds_reads_no_metric(start, window, needs, expected):
    autoscaler, needs = spec(METRIC, minReplicas=4, maxReplicas=20), np.array(needs, float)
    fleet = Fleet(STOCK, 15, replicas=start, min_replicas=4, max_replicas=20, down_window_seconds=window)
    assert fleet.run(needs).tolist() == expected
    assert (
        decided(autoscaler, Defaults(scale_down_window_seconds=window), 15, start, needs * TARGET) == expected
    )


def test_settings_and_input_are_broadcast_together():
    fleet = Fleet(STOCK, 15, replicas=4, min_replicas=[[1], [4]], max_replicas=6, down_window_seconds=0)
    assert fleet.run(np.array([[0.5, 2.5, np.inf]])).tolist() == [[[1, 3, 6], [4, 4, 6]]]


def test_bounds_that_cross_are_refused():
    with pytest.raises(ValueError, match="minimum above its maximum"):
        Fleet(STOCK, 15, replicas=1, min_replicas=[1, 5], max_replicas=4)
