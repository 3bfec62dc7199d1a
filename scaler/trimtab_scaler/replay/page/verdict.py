"""The page's first words: whether a manifest beats the baseline, and by how much."""

from dataclasses import dataclass

from trimtab_scaler.replay.page.figures import change, number, percent
from trimtab_scaler.replay.result import Replay, Run, Score

# Differences below these shares are not worth a headline.
_SAME_COST = 0.005
_SAME_UNSERVED = 0.05


@dataclass(frozen=True, slots=True)
class Verdict:
    headline: str
    detail: str


def verdict(replay: Replay) -> Verdict:
    """The last run is the baseline. Of several others, it speaks of the best."""
    *manifests, baseline = replay.runs
    if not (replay.load[replay.scored_from :] > 0).any():
        return Verdict(
            "There was no load to serve", "Every scored step is zero or a gap, so only cost differs."
        )
    run = min(
        manifests or [baseline],
        key=lambda run: (max(run.score.unserved, replay.objective), run.score.pod_hours),
    )
    sentences = [_against_objective(run.score, replay.objective), _against_plain(run.score, replay)]
    if len(manifests) > 1:
        best = "is the cheapest that meets" if run.score.unserved <= replay.objective else "comes nearest to"
        sentences.insert(0, f"Of the {len(manifests)} manifests, it {best} the objective.")
    alone = f"{run.name} uses {number(run.score.pod_hours)} pod-hours"
    return Verdict(_against_baseline(run, baseline) if manifests else alone, " ".join(sentences))


def _against_baseline(run: Run, baseline: Run) -> str:
    ours, theirs = run.score, baseline.score
    cost = _compare(ours.pod_hours, theirs.pod_hours, _SAME_COST)
    service = _compare(ours.unserved, theirs.unserved, _SAME_UNSERVED)
    joint = "but" if cost * service < 0 else "and"
    if service:
        served = f"leaves {'less' if service < 0 else 'more'} load unserved"
    else:
        served = "serves the load as well" if ours.unserved else "serves all the load too"
    return f"{run.name} costs {_cost(ours, theirs)} {baseline.name}, {joint} {served}"


def _against_objective(score: Score, objective: float) -> str:
    outcome = "within" if score.unserved <= objective else "which misses"
    left = percent(score.unserved) if score.unserved else "none"
    return f"It leaves {left} of the load unserved, {outcome} the objective of {percent(objective)}."


def _against_plain(score: Score, replay: Replay) -> str:
    if replay.suggested is None:
        return "No plain HPA that was tried meets the objective."
    cost = _cost(score, replay.suggested.score)
    return f"It costs {cost} the cheapest plain HPA that meets the objective, tuned in hindsight."


def _cost(ours: Score, theirs: Score) -> str:
    order = _compare(ours.pod_hours, theirs.pod_hours, _SAME_COST)
    if not order:
        return "the same as"
    amount = f"{change(ours.pod_hours, theirs.pod_hours)} " if theirs.pod_hours else ""
    return f"{amount}{'less' if order < 0 else 'more'} than"


def _compare(ours: float, theirs: float, tolerance: float) -> int:
    if abs(ours - theirs) <= tolerance * theirs:
        return 0
    return -1 if ours < theirs else 1
