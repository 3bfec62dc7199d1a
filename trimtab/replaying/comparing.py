"""Each manifest, the stock HPA and the best plain HPA, under one load."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from trimtab.replaying.aside import aside
from trimtab.replaying.cautions import cautions
from trimtab.replaying.options import Options
from trimtab.replaying.subjects import History, Subject
from trimtab_core.errors import TrimtabError
from trimtab_scaler.replay.figures import duration, number
from trimtab_scaler.replay.restating import STOCK_UTILIZATION, has_capacity_target, stock_hpa
from trimtab_scaler.replay.result import PlainHpa, Replay, Run
from trimtab_scaler.replay.running import WINDOW_SECONDS, Conditions, Feed, Progress, run
from trimtab_scaler.replay.scoring import readings
from trimtab_scaler.replay.search import cheapest, frontier, plain_hpas
from trimtab_scaler.replay.stepping import steps_in
from trimtab_scaler.replicas.rules import Defaults

Stages = Callable[[str], Progress]
"""Begins a stage of that name."""

STOCK = "stock HPA"
_WARM_UP_SECONDS = 3 * 86_400
_STARTUP_SECONDS = 180
_OBJECTIVE = 0.001
_STEPS_FOR_A_PROCESS = 30_000
"""With fewer, starting one costs about what it saves."""


def replay_first(history: History, options: Options, defaults: Defaults, stage: Stages) -> Replay:
    """The first manifest alone, which is all that its steps need."""
    return _first(history, _conditions(history, options, defaults), _objective(history, options), stage)


def _first(history: History, conditions: Conditions, objective: float, stage: Stages) -> Replay:
    first = history.subjects[0]
    return Replay(
        source=history.source,
        metric=first.metric.title,
        start=history.start,
        period_seconds=conditions.period_seconds,
        startup_seconds=conditions.startup_seconds,
        load=history.load,
        capacity=history.capacity,
        scored_from=conditions.scored_from,
        objective=objective,
        runs=[_run(first, history, conditions, stage)],
        frontier=(),
        suggested=None,
        notes=[*history.notes, *cautions(history, conditions)],
        request=first.request,
    )


def compare(history: History, options: Options, defaults: Defaults, stage: Stages) -> Replay:
    conditions, objective = _conditions(history, options, defaults), _objective(history, options)
    search = partial(_search, history, objective, conditions)
    with aside(search) if len(history.load) >= _STEPS_FOR_A_PROCESS else nullcontext(search) as searched:
        replay = _replay_all(history, conditions, objective, stage)
        tried = searched(stage("Searching plain HPAs"))
    return replace(replay, frontier=frontier(tried), suggested=cheapest(tried, replay.objective))


def _objective(history: History, options: Options) -> float:
    stated = (each.metric.max_unserved for each in history.subjects)
    return next((each for each in (options.max_unserved, *stated) if each is not None), _OBJECTIVE)


def _replay_all(history: History, conditions: Conditions, objective: float, stage: Stages) -> Replay:
    replay, first = _first(history, conditions, objective, stage), history.subjects[0]
    others = [_run(subject, history, conditions, stage) for subject in history.subjects[1:]]
    stock = _stock(first)
    if _is_plain(first) and conditions.defaults == Defaults():
        stock_run = replace(replay.runs[0], name=STOCK, notes=stock.notes)
    else:
        stock_run = _run(stock, history, replace(conditions, defaults=Defaults()), stage)
    return replace(replay, runs=[*replay.runs, *others, stock_run])


def _search(history: History, objective: float, conditions: Conditions, progress: Progress) -> list[PlainHpa]:
    first = history.subjects[0]
    # Targets are tried in whole thousandths. In this unit those are whole percentages of the request.
    unit = 10 * first.request if first.request else 1
    load = history.load / unit
    tried = plain_hpas(
        load,
        history.capacity / unit,
        period=conditions.period_seconds,
        startup_seconds=conditions.startup_seconds,
        min_replicas=first.spec.min_replicas,
        max_replicas=first.spec.max_replicas,
        scored_from=conditions.scored_from,
        objective=objective,
        seen=readings(load, conditions.period_seconds, WINDOW_SECONDS, conditions.lag_seconds),
        progress=progress,
    )
    return [replace(hpa, target=hpa.target * unit) for hpa in tried]


def _run(subject: Subject, history: History, conditions: Conditions, stage: Stages) -> Run:
    progress = stage(f"Replaying {subject.name}")
    result = run(
        subject.spec,
        history.load,
        history.capacity,
        conditions,
        name=subject.name,
        feeds=subject.feeds,
        progress=progress,
    )
    return replace(result, notes=[*subject.notes, *result.notes])


def _is_plain(subject: Subject) -> bool:
    spec = subject.spec
    has_more = any(metric.schedule or has_capacity_target(metric) for metric in spec.metrics)
    return spec.min_replicas > 0 and not (has_more or spec.forecast or spec.fallback)


def _stock(subject: Subject) -> Subject:
    feeds, notes = [], [f"This is {subject.name} as a plain HPA would run it."]
    for metric, feed in zip(subject.spec.metrics, subject.feeds, strict=True):
        if feed and has_capacity_target(metric):
            feeds.append(Feed(feed.total, feed.per_pod * STOCK_UTILIZATION))
            notes.append(
                f"An HPA has no Capacity target, so {metric.title} is held at "
                f"{number(feeds[-1].per_pod)} a pod: {STOCK_UTILIZATION:.0%}, the HPA's default."
            )
        elif feed:
            feeds.append(feed)
    return replace(subject, name=STOCK, spec=stock_hpa(subject.spec), feeds=feeds, notes=[" ".join(notes)])


def _conditions(history: History, options: Options, defaults: Defaults) -> Conditions:
    steps, period = len(history.load), options.period
    warm_up = min(_WARM_UP_SECONDS, steps // 3 * period) if options.warm_up is None else options.warm_up
    scored_from = steps_in(warm_up, period)
    if np.isnan(history.load[scored_from:]).all():
        raise TrimtabError(
            f"the history covers {duration(steps * period)}, with no load to score after a warm-up of "
            f"{duration(warm_up)}. Give a shorter --warm-up"
        )
    stated = (each.spec.forecast.startup_seconds for each in history.subjects if each.spec.forecast)
    startup = next((each for each in (options.startup, *stated) if each is not None), _STARTUP_SECONDS)
    return Conditions(history.start, period, startup, options.lag, scored_from, defaults)
