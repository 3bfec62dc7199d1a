"""What a learner chose, in words."""

from trimtab_core.times import format_duration
from trimtab_scaler.forecast.advice import Choice, Goal, Standing
from trimtab_scaler.replay.page.figures import percent

_STANDINGS = {
    Standing.LEARNING: "the forecast stood aside, with too little history",
    Standing.WORSE: "the forecast stood aside, as it did worse than reacting",
    Standing.TRUSTED: "the forecast was trusted",
}


def describe_choice(metric: str, choice: Choice, goal: Goal) -> list[str]:
    notes = []
    if standing := _STANDINGS.get(choice.standing):
        only_watching = " It is in Observe mode, so it changed nothing." if goal.forecast == "Observe" else ""
        notes.append(f"At the end, for {metric}, {standing}.{only_watching}")
    if goal.max_unserved is None:
        return notes
    if choice.headroom is None:
        return [*notes, f"There was too little history to tune {metric}."]
    notes.append(
        f"The last backtest of {metric} chose {choice.headroom - 1:.0%} headroom, a hold of "
        f"{format_duration(choice.hold_seconds or 0)} and a minimum of {choice.minimum or goal.min_replicas}."
    )
    if choice.unserved is not None and choice.unserved > goal.max_unserved:
        notes.append(f"It could not meet maxUnserved: its best left {percent(choice.unserved)} unserved.")
    return notes
