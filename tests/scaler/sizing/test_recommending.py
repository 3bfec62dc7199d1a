import numpy as np
import pytest

from trimtab_scaler.sizing.recommending import recommend
from trimtab_scaler.sizing.usage import Recommendation, Usage

HOUR, DAY = 12, 288
MIB = 1000 * 2**20
GAP = np.nan


def series(*runs):
    return np.concatenate([np.full(steps, value, np.float32) for value, steps in runs] or [np.empty(0, "f")])


def cpu_usage(*runs):
    """Each run is millicores and steps."""
    return Usage(series(*runs) / 1000, series())


def memory_usage(*runs, killed_at=0):
    return Usage(series(), series(*runs) * 2**20, killed_at * MIB)


def random_usage(seed, steps=3 * DAY):
    rng = np.random.default_rng(seed)
    samples = rng.lognormal(0, rng.uniform(0.01, 1), (2, steps)) * 10 ** rng.uniform(-3, 1, (2, 1))
    samples[:, rng.random(steps) < rng.uniform(0, 0.3)] = GAP
    return Usage(samples[0].astype("f"), (samples[1] * 2**30).astype("f"))


def rows(names, **table):
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


@rows(
    "runs, held, least, most",
    steady_use_gets_a_little_headroom=([(500, DAY)], None, 515, 535),
    idle_gets_the_floor=([(0, DAY)], None, 10, 10),
    gaps_are_not_zero=([(500, DAY), (GAP, 7 * DAY)], None, 515, 535),
    one_spike_is_not_reserved=([(100, DAY), (4000, 1)], None, 100, 110),
    a_lasting_size_covers_the_day_at_night=([(1000, 96), (200, 192)] * 8, None, 1000, 1070),
    history_ends_at_eight_days=([(4000, 8 * DAY), (100, 8 * DAY)], None, 100, 110),
    a_small_change_is_not_worth_a_resize=([(480, 8 * DAY)], 530, 530, 530),
    a_quarter_hour_above_is_followed=([(100, 8 * DAY), (900, 3)], 105, 900, 960),
    ten_minutes_above_is_not=([(100, 8 * DAY), (900, 2)], 105, 105, 105),
    a_late_sample_does_not_hide_a_rise=([(100, DAY), (900, 3), (GAP, 2)], 105, 900, 960),
    a_quiet_day_lowers_nothing=([(1000, 7 * DAY), (100, DAY)], 1050, 1050, 1050),
    a_quiet_week_does=([(1000, DAY), (100, 7 * DAY)], 1050, 100, 110),
    a_burst_is_given_back=([(100, 7 * DAY), (900, HOUR), (100, 2 * HOUR)], 950, 100, 110),
    lost_history_keeps_the_size=([], 700, 700, 700),
    short_history_lowers_nothing=([(10, DAY - 1)], 700, 700, 700),
    short_history_still_raises=([(900, HOUR)], 100, 900, 960),
    but_not_on_one_sample=([(900, 1)], 100, 100, 100),
)
def test_cpu(runs, held, least, most):
    assert least <= recommend(cpu_usage(*runs), held and Recommendation(cpu=held)).cpu <= most


@rows(
    "runs, held, killed_at, expected",
    the_peak_and_headroom=([(100, DAY), (1001, 1), (100, 7 * DAY)], None, 0, 1152),
    idle_gets_the_floor=([(1, DAY)], None, 0, 32),
    a_small_rise_is_not_worth_a_resize=([(1090, DAY)], 1150, 0, 1150),
    a_rise_comes_before_the_headroom_is_gone=([(1000, DAY), (1101, 1)], 1150, 0, 1267),
    a_small_fall_is_not_worth_a_resize=([(970, 8 * DAY)], 1150, 0, 1150),
    a_peak_keeps_its_headroom_for_a_day=([(1000, DAY), (100, DAY - 1)], 1150, 0, 1150),
    and_stays_covered_for_eight=([(1001, 1), (100, 8 * DAY - 1)], 1150, 0, 1012),
    and_is_then_forgotten=([(1001, 1), (101, 8 * DAY)], 1150, 0, 117),
    a_gap_does_not_age_a_peak=([(1000, DAY), (GAP, 6 * DAY), (100, HOUR)], 1150, 0, 1150),
    lost_history_keeps_the_size=([], 700, 0, 700),
    short_history_lowers_nothing=([(10, DAY - 1)], 700, 0, 700),
    short_history_still_raises=([(1001, 1)], 700, 0, 1152),
    a_kill_needs_no_sample=([], None, 1000, 1200),
    a_small_kill_adds_100_mib=([], None, 64, 164),
    a_kill_outweighs_low_samples=([(50, 8 * DAY)], 1000, 1000, 1200),
    use_since_a_kill_counts_at_once=([(1001, 1)], None, 64, 1152),
)
def test_memory(runs, held, killed_at, expected):
    previous = held and Recommendation(memory=held * MIB)
    assert recommend(memory_usage(*runs, killed_at=killed_at), previous).memory == expected * MIB


@rows(
    "runs, steps",
    nothing=([], 0),
    a_step_short_of_a_day=([(1, DAY - 1)], DAY - 1),
    gaps_are_not_history=([(1, HOUR), (GAP, 7 * DAY), (1, HOUR)], 2 * HOUR),
    nor_are_impossible_samples=([(np.inf, DAY), (-1, DAY)], 0),
)
def test_too_little_history_gives_no_size(runs, steps):
    assert recommend(Usage(series(*runs), series(*runs))) == Recommendation(history_seconds=steps * 300)


def test_a_kill_is_remembered_after_history_has_lost_it():
    killed = recommend(memory_usage(killed_at=1000))
    later = recommend(memory_usage((50, 8 * DAY), killed_at=200), killed)
    assert (later.memory, later.oom_killed_at) == (1200 * MIB, 1000 * MIB)


@pytest.mark.parametrize("seed", range(40))
def test_sizes_are_round_safe_and_settled(seed):
    usage = random_usage(seed)._replace(oom_killed_at=seed % 2 * seed * 50 * MIB)
    sizes = recommend(usage, recommend(random_usage(seed + 100)))
    assert type(sizes.cpu) is type(sizes.memory) is int
    assert sizes.memory % MIB == 0
    assert sizes.memory >= float(np.nanmax(usage.memory)) * 1000
    assert sizes.memory > usage.oom_killed_at
    assert recommend(usage, sizes) == sizes


@pytest.mark.parametrize("seed", range(10))
def test_a_sizers_first_size_is_not_revised_until_there_is_news(seed):
    first = recommend(random_usage(seed), Recommendation())
    assert recommend(random_usage(seed), first) == first


@pytest.mark.parametrize("millicores", [0, 9, 10, 11, 37, 250, 1000, 64_000])
def test_steady_use_keeps_its_first_size(millicores):
    usage = Usage(series((millicores / 1000, DAY)), series((2**30, DAY)))
    first = recommend(usage)
    assert first.cpu >= millicores
    assert recommend(usage, first) == first
