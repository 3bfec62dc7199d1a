"""A NodeGroup's status, which is both its report and its memory."""

from collections.abc import Sequence
from typing import Any

from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.back_offs import FORGET_SECONDS, remembered
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.growing.ahead import Guests, in_words
from trimtab_scaler.nodes.markers import is_up
from trimtab_scaler.nodes.shrinking.consolidation import back_off_of
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings, Removal
from trimtab_scaler.nodes.start_up import time_launches
from trimtab_scaler.nodes.state import READY
from trimtab_scaler.resources.conditions import Finding, fit_message, stamp
from trimtab_scaler.resources.node_group import (
    MAX_TRACKED_NODES,
    AwaitedStatus,
    LaunchStatus,
    NodeGroupStatus,
    TemplateStatus,
    WaitingStatus,
)

_NAMED = 3


def build_status(
    work: Proceedings,
    census: Census,
    launch: LaunchStatus | None,
    awaited: Sequence[AwaitedStatus],
    removals: Sequence[Removal],
    waiting: tuple[WaitingStatus, ...],
    growth: int,
    growth_reason: str,
) -> NodeGroupStatus:
    group, template = census.group, census.cloud.template
    leaving = [removal.node.name for removal in removals if not removal.is_ending] + work.would_remove[census]
    launched = launch.count if launch and launch is not census.launches.launch else 0
    state, summary = _headline(census, growth, growth_reason, leaving, work.ahead.awaited[census])
    names = {node.name for node in census.members} | {removal.node.name for removal in removals}
    # Of a very large group, those with a timer must not be the ones left out.
    verdicts = sorted(
        (work.verdicts[name] for name in names), key=lambda v: not (v.unneeded_since or v.kept_until)
    )
    findings = [_readiness(census), census.growth, census.shrinking]
    is_known = group.cloud is not None or group.status.target_size is not None
    sizes: dict[str, Any] = {
        "target_size": census.size + launched,
        "desired_size": census.size + growth - len(leaving),
        "ready_nodes": sum(map(is_up, census.members)),
        "upcoming_nodes": census.upcoming + launched,
    }
    return NodeGroupStatus(
        observed_generation=group.generation,
        state=state,
        summary=fit_message(summary),
        observed_time=to_datetime(int(work.now)),
        min_size=census.min_size,
        max_size=census.max_size,
        priority=census.priority,
        capacity_type=census.capacity_type,
        **(sizes if is_known else {}),
        launch=launch,
        awaited_machines=tuple(awaited),
        deleted_machines=dict(census.launches.deleted),
        abandoned_machines=census.launches.abandoned,
        back_off=census.launches.back_off,
        ahead_back_off=remembered(group.status.ahead_back_off, FORGET_SECONDS, work.now),
        consolidation_back_off=back_off_of(work, census),
        removals=tuple(removal.status for removal in removals),
        nodes=tuple(sorted(verdicts[:MAX_TRACKED_NODES], key=lambda verdict: verdict.name)),
        waiting=waiting,
        expected=work.ahead.statuses(census),
        start_up=time_launches(census, launch if launched else None, work.policy),
        template=TemplateStatus.model_validate(template, from_attributes=True) if template else None,
        learnt=census.new_nodes.learnt,
        conditions=stamp(findings, group.status.conditions, group.generation, work.now),
    )


def _readiness(census: Census) -> Finding:
    if census.group.problem:
        return census.group.problem
    if census.group.rival and not census.group.is_released:
        return Finding(READY, False, "AnotherAutoscaler", census.group.rival)
    return Finding(READY, True, "Described", "the provider has described the group")


def _headline(
    census: Census, growth: int, reason: str, leaving: Sequence[str], guests: Guests
) -> tuple[str, str]:
    group, growing, shrinking = census.group, census.growth, census.shrinking
    names = ", ".join(leaving[:_NAMED]) + (
        f" and {len(leaving) - _NAMED} more" if len(leaving) > _NAMED else ""
    )
    if group.problem:
        return group.problem.reason, group.problem.message
    if group.pause and not (group.pause.scale_down_only and (growth or census.upcoming)):
        return group.pause.reason, group.pause.in_words("the size")
    if census.only_observes:
        wishes = [f"add {growth} {reason}"] * bool(growth) + [f"remove {names}"] * bool(leaving)
        summary = f"would {' and '.join(wishes) or 'change nothing'}"
        return (
            ("StandingBack", f"{group.rival}; trimtab {summary}") if group.rival else ("Observing", summary)
        )
    headlines = (
        (growth, "Growing", f"adding {growth} {reason}"),
        (not growing.holds and growing.reason != "AtMaximum", growing.reason, growing.message),
        (
            census.upcoming,
            "Growing",
            f"{census.upcoming} on the way" + (f", with room for {in_words(guests)}" if guests else ""),
        ),
        (leaving, "Shrinking", f"removing {names}"),
        (not shrinking.holds, shrinking.reason, shrinking.message),
        (not growing.holds, growing.reason, growing.message),
    )
    return next(
        ((state, summary) for holds, state, summary in headlines if holds), ("Steady", "nothing to change")
    )
