"""The page's first words: whether a manifest beats the baseline, and by how much."""

from dataclasses import dataclass

from trimtab_scaler.replay.figures import change, number, percent
from trimtab_scaler.replay.result import Replay, Run, Score

# Differences below these shares are not worth a headline.
_SAME_COST = 0.005
_SAME_UNSERVED = 0.05


@dataclass(frozen=True, slots=True)
class Verdict:
    headline: str
    detail: str


def verdict(replay: Replay) -> Verdict:
    """Of several manifests, it speaks of the best."""
    if not (replay.load[replay.scored_from :] > 0).any():
        return Verdict("There was no load to serve", "It was zero or missing, so only cost differs.")
    *manifests, stock = replay.runs
    objective = replay.objective
    run = min(manifests or [stock], key=lambda run: (max(run.score.unserved, objective), run.score.pod_hours))
    if not manifests:
        headline = f"{run.name} uses {number(run.score.pod_hours)} pod-hours"
        return Verdict(headline, f"It leaves {_share(run.score)} of the load unserved.")
    sentences = [
        f"It leaves {_share(run.score)} of the load unserved, and the {stock.name} {_share(stock.score)}; "
        f"the objective is {percent(objective)}.",
        _against_plain(run.score, replay),
    ]
    if len(manifests) > 1:
        best = "is the cheapest that meets" if run.score.unserved <= objective else "comes nearest to"
        sentences.insert(0, f"Of the {len(manifests)} manifests, it {best} the objective.")
    return Verdict(_headline(run, stock, objective), " ".join(sentences))


def _headline(run: Run, stock: Run, objective: float) -> str:
    ours, theirs = run.score, stock.score
    cost = _compare(ours.pod_hours, theirs.pod_hours, _SAME_COST)
    service = _compare(ours.unserved, theirs.unserved, _SAME_UNSERVED)
    if not service:
        served = "and serves as much of the load"
    elif cost < 0 < service and ours.unserved <= objective:
        served = "and still meets the objective"
    else:
        joint = "but" if cost * service < 0 else "and"
        served = f"{joint} leaves {'less' if service < 0 else 'more'} load unserved"
    return f"{run.name} costs {_cost(ours, theirs)} the {stock.name}, {served}"


def _share(score: Score) -> str:
    return percent(score.unserved) if score.unserved else "none"


def _against_plain(score: Score, replay: Replay) -> str:
    if replay.suggested is None:
        return "No plain HPA that was tried meets the objective."
    cost = _cost(score, replay.suggested.score)
    return f"It costs {cost} the cheapest plain HPA that meets the objective, tuned in hindsight."


def _cost(ours: Score, theirs: Score) -> str:
    order = _compare(ours.pod_hours, theirs.pod_hours, _SAME_COST)
    if not order:
        return "the same as"
    by = f"{change(ours.pod_hours, theirs.pod_hours)} " if theirs.pod_hours else ""
    return f"{by}{'less' if order < 0 else 'more'} than"


def _compare(ours: float, theirs: float, tolerance: float) -> int:
    if abs(ours - theirs) <= tolerance * theirs:
        return 0
    return -1 if ours < theirs else 1
