import numpy as np
import pytest

from benchmarks.sizing import backtest, peers
from benchmarks.sizing.traces import MIB, STEPS_A_DAY, Requests, score
from trimtab_scaler.sizing.usage import Usage

STEPS = 3 * STEPS_A_DAY


def steady(cores, mib):
    return Usage(np.full(STEPS, cores, "f"), np.full(STEPS, mib * MIB, "f"))


@pytest.mark.parametrize("method", [backtest.replay, backtest.daily_reports, peers.vpa, peers.krr])
@pytest.mark.parametrize("now", [300, 431, 576])
def test_changing_the_future_changes_no_earlier_size(method, now):
    samples = (np.random.default_rng(now).lognormal(0, 0.5, (2, STEPS)) * [[1], [2**30]]).astype("f")
    changed = samples.copy()
    changed[:, now:] *= 20
    before, after = np.array(method(Usage(*samples))), np.array(method(Usage(*changed)))
    # The size in force during a step was set before that step's use was known.
    np.testing.assert_array_equal(before[:, : now + 1], after[:, : now + 1])
    if now < 576:
        assert (after[:, -1] > before[:, -1]).all()


def test_the_reported_half_has_no_say_in_the_settings(monkeypatch):
    monkeypatch.setattr(backtest, "SPLITS", 1)
    choosing, _ = backtest.halves(6, seed=0)
    # The first candidate is the better on the choosing half, and far the worse on the other.
    outcomes = [
        backtest.Outcome(
            np.array([np.full((2, 4), 0.5 if index in choosing else 9), np.full((2, 4), 0.8)]),
            {"VPA": np.ones((2, 4))},
            {},
            0,
        )
        for index in range(6)
    ]
    assert (backtest.held_out(outcomes)["trimtab, tuned on the other half"] == 9).all()


@pytest.mark.parametrize(
    ("method", "usage", "millicores", "mib"),
    [
        (peers.vpa, steady(0.1, 1), 126, 250),
        (peers.vpa, steady(0, 1000), 25, 1181),
        (peers.krr, steady(0.1, 1), 100, 100),
        (peers.krr, steady(0, 1001), 10, 1152),
    ],
)
def test_peers_give_their_documented_sizes(method, usage, millicores, mib):
    requests = method(usage)
    assert (round(requests.cpu[-1] * 1000), round(requests.memory[-1] / MIB)) == (millicores, mib)


@pytest.mark.parametrize(
    ("held", "age_hours", "updated"),
    [
        ((49, 100), 0, True),
        ((100, 201), 0, True),
        ((60, 100), 11.9, False),
        ((95, 100), 12, False),
        ((95, 95), 12, True),
    ],
)
def test_the_vpa_updates_outside_its_bounds_or_after_12_hours(held, age_hours, updated):
    assert peers.vpa_updates(np.array(held), np.array([[50, 100, 200]] * 2), age_hours) is updated


def test_a_score_leaves_out_the_warm_up_and_gaps():
    usage, requested = steady(0.1, 100), np.full(STEPS, 0.15)
    usage.cpu[:10], usage.cpu[-88:] = 9, np.nan
    requested[-138:] = 0.08
    assert score(usage, Requests(requested, np.full(STEPS, 100.0 * MIB))) == (
        (37.5, 0.25, 5, 1),
        (0, 0, 0, 0),
    )
