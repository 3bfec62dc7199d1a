from collections import Counter

import pytest

from soak.faults import FAULTS
from soak.schedule import Schedule

ODDS = {kind: fault.odds for kind, fault in FAULTS.items()}


def bursts(seed, count=20, odds=ODDS):
    schedule = Schedule(odds, seed, lease_seconds=15, deployments=3)
    return [schedule.next_burst(count) for _ in range(8)]


def test_the_seed_decides_everything():
    assert bursts(1) == bursts(1) != bursts(2)


@pytest.mark.parametrize("seed", range(5))
def test_a_deck_holds_each_kind_as_often_as_its_weight(seed):
    weights = {kind: odds.weight for kind, odds in ODDS.items()}
    assert Counter(planned.kind for planned in bursts(seed, sum(weights.values()))[0]) == weights


def test_faults_overlap_and_end_within_their_burst():
    length = Schedule(ODDS, 0, 15, 3).burst_seconds
    burst = bursts(0)[0]
    assert all(0 <= planned.at < planned.at + planned.seconds <= length for planned in burst)
    assert any(first.at < second.at < first.at + first.seconds for first in burst for second in burst)


def test_freezes_fall_on_both_sides_of_the_lease():
    planned = [each for burst in bursts(0, 200) for each in burst]
    assert max(each.seconds for each in planned if each.kind == "freeze-short") < 10
    assert min(each.seconds for each in planned if each.kind == "freeze-long") > 15


def test_every_fourth_burst_only_ends_each_leader():
    for burst in bursts(0)[3::4]:
        assert {planned.kind for planned in burst} == {"kill", "stop", "rolling-restart"}
        assert [planned.leader_of for planned in burst] == [0, 1, 2]


def test_no_burst_is_set_aside_when_no_chosen_kind_ends_a_leader():
    assert [len(burst) for burst in bursts(0, 5, {"api-429": ODDS["api-429"]})] == [5] * 8
