from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from msgspec.structs import replace

from trimtab_core.mode import Mode
from trimtab_scaler.forecast.advice import UNTUNED_HEADROOM, Floor, Goal, Standing
from trimtab_scaler.forecast.backtest import backtest
from trimtab_scaler.forecast.learner import Learner
from trimtab_scaler.forecast.model import Prediction
from trimtab_scaler.forecast.policies import LONGEST_STICK, Forecasting, breakout
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import Behavior

DAY = 1440
START = 20_000 * 86_400
GOAL = Goal(180, 60, 0.001, Mode.ACTIVE, "UTC", 1, 100, resolve_rules(None, Defaults()))
NINE = 9 * 60


def office_hours(days, zone="UTC", start=START):
    """10 pods' worth, and 30 from 9:00 to 17:00."""
    hours = [datetime.fromtimestamp(start + 60 * n, ZoneInfo(zone)).hour for n in range(days * DAY)]
    level = np.where((np.array(hours) >= 9) & (np.array(hours) < 17), 30.0, 10.0)
    return level * np.random.default_rng(1).normal(1, 0.01, len(level))


def advice_on(demand, since, goal=GOAL, start=START):
    learner = Learner(goal)
    learner.recall(start, demand[:since])
    return learner.advise(start + 60 * since, demand[since:])


def test_a_daily_step_is_met_one_start_up_early_and_no_sooner():
    advice = advice_on(office_hours(5)[: 4 * DAY + NINE], 4 * DAY)
    assert advice[-1].choice.standing is Standing.TRUSTED
    assert advice[-1].choice.saving > 0.2
    assert advice[-1].choice.forecast_error < advice[-1].choice.reacting_error
    assert 30 <= advice[-4].forecast.held <= 34
    assert advice[-4].expected == pytest.approx(30, rel=0.1)
    assert advice[-15].forecast.held <= 13


def test_the_outlook_shows_the_step_before_the_floor_does():
    advice = advice_on(office_hours(5)[: 4 * DAY + NINE - 20], 4 * DAY)[-1]
    time, replicas = next(entry for entry in advice.outlook if entry[1] > 25)
    assert START + 60 * (4 * DAY + NINE - 5) <= time <= START + 60 * (4 * DAY + NINE)
    assert replicas <= 34


@pytest.mark.parametrize(("zone", "is_early"), [("Europe/Paris", True), ("UTC", False)])
def test_the_day_follows_the_time_zone_when_the_clocks_change(zone, is_early):
    start = datetime(2026, 3, 24, tzinfo=ZoneInfo("UTC")).timestamp()
    nine_in_summer = 5 * DAY + 7 * 60
    demand = office_hours(6, "Europe/Paris", start)[:nine_in_summer]
    advice = advice_on(demand, nine_in_summer - 10, replace(GOAL, time_zone=zone), start)
    assert (advice[-4].forecast.held >= 28) is is_early


def test_a_job_that_keeps_its_own_time_is_foreseen():
    minutes = np.arange(97 * 75)
    demand = np.where(minutes % 97 < 3, 30.0, 10.0) * np.random.default_rng(1).normal(1, 0.01, len(minutes))
    advice = advice_on(demand, len(demand) - 60)
    assert advice[-1].choice.standing is Standing.TRUSTED
    assert advice[-30].forecast.held <= 13 < 29 <= advice[-4].forecast.held


def test_a_gap_does_not_teach_that_load_was_zero():
    demand = office_hours(6)[: 5 * DAY + NINE]
    demand[4 * DAY + NINE - 60 : 4 * DAY + NINE + 300] = np.nan
    advice = advice_on(demand, len(demand) - 10)
    assert advice[-4].expected == pytest.approx(30, abs=1)
    assert advice[-4].forecast.held >= 30


def test_too_little_history_steps_aside_until_there_is_enough():
    advice = advice_on(office_hours(2)[: DAY + 10], 0)
    assert {(a.choice.standing, a.tuned, a.forecast) for a in advice[:DAY]} == {
        (Standing.LEARNING, Floor(slope=UNTUNED_HEADROOM), None)
    }
    assert advice[-1].choice.unserved is not None


def test_on_random_bursts_a_minimum_is_learned_and_the_forecast_steps_aside():
    demand = np.where(np.random.default_rng(2).random(4 * DAY) < 0.004, 12.0, 0.5)
    advice = advice_on(demand, len(demand) - 1)[0]
    assert advice.choice.standing is Standing.WORSE
    assert 12 <= advice.tuned.held <= 14


@pytest.mark.parametrize(
    ("days", "is_kept_for"),
    [pytest.param([2], False, id="once: an incident"), pytest.param([2, 4], True, id="twice: a pattern")],
)
def test_pods_are_kept_for_a_spike_only_if_it_has_come_again(days, is_kept_for):
    demand = np.full(6 * DAY, 5.0)
    for day in days:
        demand[day * DAY + 100 * day :][:5] = 60
    advice = advice_on(demand, len(demand) - 1, replace(GOAL, forecast=None))[0]
    assert advice.tuned.at(5) > 50 if is_kept_for else advice.tuned.at(5) == 5


def test_in_observe_mode_the_tuned_floor_meets_the_objective_alone():
    demand = office_hours(4)[: 3 * DAY + NINE - 60]
    active, observing, off = (
        advice_on(demand, len(demand) - 1, replace(GOAL, forecast=mode))[0] for mode in (*Mode, None)
    )
    assert observing.tuned == off.tuned
    assert observing.tuned.at(10) > 20 > active.tuned.at(10)
    assert (observing.forecast, off.forecast) == (active.forecast, None)


def test_a_plain_target_gets_a_forecast_and_no_tuning():
    advice = advice_on(
        office_hours(5)[: 4 * DAY + NINE], 4 * DAY + NINE - 20, replace(GOAL, max_unserved=None)
    )
    assert (advice[-4].choice.standing, advice[-4].tuned) == (Standing.TRUSTED, None)
    assert advice[0].forecast.held <= 12 < 27 <= advice[-4].forecast.held


def test_an_objective_out_of_reach_is_reported():
    choice = advice_on(office_hours(3), 3 * DAY - 1, replace(GOAL, max_replicas=20))[0].choice
    assert choice.unserved == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("level", [0, 0.001, 7, 1e12], ids=["idle", "a trickle", "flat", "absurd"])
@pytest.mark.parametrize("least", [0, 1])
def test_a_constant_load_gets_no_more_than_it_needs(level, least):
    advice = advice_on(np.full(2 * DAY, float(level)), 2 * DAY - 1, replace(GOAL, min_replicas=least))[0]
    floors = [advice.tuned.at(level), advice.forecast.held * (advice.choice.standing is Standing.TRUSTED)]
    assert min(max(floors), 100) <= min(max(least, np.ceil(level)), 100)


def test_a_minute_at_a_time_gives_the_advice_of_a_whole_run():
    demand, since = office_hours(4)[: 3 * DAY + NINE + 20], 3 * DAY + NINE - 20
    learner = Learner(GOAL)
    learner.recall(START, demand[:since])
    singly = [learner.advise(START, demand[: n + 1])[0] for n in range(since, len(demand))]
    assert [(a.time, a.tuned, a.forecast, a.outlook) for a in singly] == [
        (a.time, a.tuned, a.forecast, a.outlook) for a in advice_on(demand, since)
    ]


@pytest.mark.parametrize("startup", [0, 180, 7200])
def test_changing_the_future_changes_no_earlier_advice(startup):
    demand, since, goal = office_hours(3), 2 * DAY, replace(GOAL, startup_seconds=startup)
    other = demand.copy()
    other[since + 100 :] = np.random.default_rng(3).uniform(0, 90, DAY - 100)
    first, second = (advice_on(each[: since + 300], since, goal) for each in (demand, other))
    assert first[:100] == second[:100]
    assert first[100:] != second[100:]


def test_the_sticky_floor_is_a_deadband():
    roots = np.sqrt(np.random.default_rng(4).uniform(5, 12, 500)).astype(np.float32)
    policy, prediction = Forecasting(1, 2.5, 0), Prediction(roots, np.zeros_like(roots))
    floor, expected = 0, []
    for wanted in (roots**2).tolist()[:LONGEST_STICK]:
        expected.append(floor := min(max(floor, np.ceil(wanted)), np.ceil(wanted + 2.5)))
    assert policy.floors(prediction, np.zeros(1, np.float32))[:LONGEST_STICK, 0].tolist() == expected


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        pytest.param(10, 0, id="at the record: nothing"),
        pytest.param(11, 16, id="past it: as much again each minute"),
        pytest.param(30, 60, id="far past it: double at most"),
    ],
)
def test_a_record_is_taken_to_go_on_rising(last, expected):
    assert breakout(np.array([10] * 20 + [last], np.float32), 5, 1.0)[-1] == expected


def test_the_backtest_charges_a_step_for_the_time_that_pods_take():
    demand = np.array([2] * 400 + [4] * 100, np.float32)
    record = backtest(demand, np.zeros((500, 1), np.int32), np.array([1, 4]), GOAL)
    assert record.unserved[:, 0] == pytest.approx([2 * 4.5 / demand.sum(), 0])
    assert record.pods[:, 0] == pytest.approx([2.4, 4])


@pytest.mark.parametrize(("period_seconds", "minutes_lost"), [(15, 4.5), (60, 4.5 + 6 / 7 + 4 / 7)])
def test_the_backtest_climbs_as_often_in_a_minute_as_the_policy_allows(period_seconds, minutes_lost):
    doubling = {"type": "Percent", "value": 100, "periodSeconds": period_seconds}
    rules = resolve_rules(Behavior.model_validate({"scaleUp": {"policies": [doubling]}}), Defaults())
    demand = np.array([2] * 400 + [16] * 100, np.float32)
    record = backtest(demand, np.zeros((500, 1), np.int32), np.array([1]), replace(GOAL, rules=rules))
    assert record.unserved[0, 0] == pytest.approx(14 * minutes_lost / demand.sum())
