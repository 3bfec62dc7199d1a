"""What the page says. `test_page_in_browser.py` has what it does."""

from dataclasses import replace

import numpy as np
import pytest

from tests.harness.replays import replay_of
from trimtab_scaler.replay.page import render
from trimtab_scaler.replay.page.shortfalls import shortfalls
from trimtab_scaler.replay.page.verdict import verdict
from trimtab_scaler.replay.result import Score


def scored(*scores, **changes):
    """Runs with these pod-hours and unserved loads. The last is the stock HPA."""
    names = [*"abc"[: len(scores) - 1], "stock HPA"]
    replay = replay_of([50], dict.fromkeys(names, 1), **changes)
    runs = [replace(run, score=Score(*score, 0)) for run, score in zip(replay.runs, scores, strict=True)]
    return replace(replay, runs=runs)


HEADLINES = {
    "better on both": ((75, 0.001), "25% less than the stock HPA, and leaves less load unserved"),
    "worse on both": ((150, 0.1), "50% more than the stock HPA, and leaves more load unserved"),
    "cheaper by failing": ((96, 0.1), "4.0% less than the stock HPA, but leaves more load unserved"),
    "safer at a price": ((110, 0), "10% more than the stock HPA, but leaves less load unserved"),
    "too close to call": ((100.2, 0.0101), "the same as the stock HPA, and serves as much of the load"),
}


@pytest.mark.parametrize(("ours", "words"), HEADLINES.values(), ids=HEADLINES)
def test_the_headline_gives_cost_and_service(ours, words):
    assert verdict(scored(ours, (100, 0.01))).headline == f"a costs {words}"


def test_spending_the_objective_is_no_fault():
    said = verdict(scored((80, 0.0009), (200, 0)))
    assert said.headline == "a costs 60% less than the stock HPA, and still meets the objective"
    assert "0.09% of the load unserved, and the stock HPA none" in said.detail
    assert "20% less than the cheapest plain HPA" in said.detail


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ([(50, 0.01), (80, 0.001), (90, 0)], "is the cheapest that meets"),
        ([(50, 0.03), (80, 0.01), (60, 0.02)], "comes nearest to"),
    ],
)
def test_the_headline_is_about_the_best_manifest(scores, reason):
    said = verdict(scored(*scores, (100, 0)))
    assert said.headline.startswith("b costs")
    assert reason in said.detail


def test_shortfalls_are_joined_ranked_and_add_up_to_the_score():
    load = np.full(400, 100.0)
    load[5] = 900  # history
    load[[100, 110]] = 125, 200
    load[200] = 400
    load[300:] = np.nan
    replay = replay_of(load, {"web": 1}, scored_from=50)
    found = shortfalls(replay, replay.runs[0])
    assert [(each.first, each.end, each.depth) for each in found] == [(200, 201, 0.75), (100, 111, 0.5)]
    assert sum(each.unserved for each in found) == pytest.approx(replay.runs[0].score.unserved)


def test_shortfalls_beyond_the_worst_are_summed():
    page = render(replay_of(np.tile([200] + [100] * 99, 8), {"web": 1, "stock HPA": 2}))
    assert page.count('class="shortfall"') == 5
    assert '<td colspan="3">3 more</td><td>0.3713%</td>' in page


def test_a_noisy_month_of_four_runs_is_small():
    steps, random = np.arange(31 * 5760), np.random.default_rng(0)
    load = (3000 + 2000 * np.sin(steps * 2 * np.pi / 5760)) * random.lognormal(0, 0.2, len(steps))
    pods = {str(target): np.ceil(np.roll(load, 4) / target) for target in (60, 70, 80, 90)}
    assert len(render(replay_of(load, pods)).encode()) < 1_500_000


def test_a_file_name_need_not_be_unicode():
    assert b"caf?.csv" in render(replay_of([1], {"web": 1}, source="caf\udce9.csv")).encode()
