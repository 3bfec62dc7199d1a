"""Walking each metric's links in order, to the first that is broken."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trimtab.doctor.facts import (
    Absent,
    Api,
    Ask,
    Case,
    MetricFacts,
    Program,
    Reply,
    Run,
    Scaler,
    Trace,
    Unknown,
)
from trimtab.doctor.judging.checks import FROM_RULE, Check, Link, State, broken, lacking, worst
from trimtab.doctor.judging.queries import fault_of, nearest
from trimtab.doctor.judging.rules import fault_in
from trimtab.doctor.judging.serving import logs_of, serving
from trimtab.doctor.judging.workload import requests_of, rivals_of, target_of
from trimtab_core.times import format_duration
from trimtab_scaler.resources.metrics import Metric, ResourceSource


@dataclass(frozen=True, slots=True)
class Walk:
    metric: str
    checks: tuple[Check, ...]
    value: str = ""

    @property
    def state(self) -> State:
        return worst(check.state for check in self.checks)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    scaler: Scaler
    walks: tuple[Walk, ...]
    complaint: str = ""

    @property
    def state(self) -> State:
        return worst(walk.state for walk in self.walks)


def diagnose(case: Case) -> Diagnosis:
    walks = tuple(_walk(case, facts) for facts in case.metrics) or (Walk("", (target_of(case, None),)),)
    return Diagnosis(case.scaler, walks, case.complaint)


def _walk(case: Case, facts: MetricFacts) -> Walk:
    checks = []
    for check in _links(case, facts):
        checks.append(check)
        if check.state is State.BROKEN:
            return Walk(facts.title, tuple(checks))
    values = (each.value for each in (facts.report, facts.reply) if isinstance(each, Reply))
    return Walk(facts.title, tuple(checks), next(filter(None, values), ""))


def _links(case: Case, facts: MetricFacts) -> Iterator[Check]:
    metric = facts.metric if isinstance(facts.metric, Metric) else None
    target = lacking(Link.TARGET, facts.ask) if isinstance(facts.ask, Absent) else target_of(case, metric)
    yield target
    if target.state is State.OK and target.detail:
        return
    if facts.api and isinstance(facts.ask, Ask):
        yield from serving(facts.api, facts.ask, case.scaler, facts.reviews)
    yield from _data(facts)
    if metric and isinstance(metric.source, ResourceSource) and not isinstance(case.target, Absent):
        # trimtab leaves out pods that the workload does not own, so its own word comes first.
        yield Check(Link.REQUESTS) if _works(facts.report) else requests_of(case.target, metric.source)
    yield rivals_of(case)
    yield _answer(case, facts)


def _works(reply: Reply | Absent | Unknown | None) -> bool:
    return isinstance(reply, Reply) and not reply.failure


def _up_to(fault: Check | None, links: tuple[Link, ...]) -> Iterator[Check]:
    yield from (fault if fault and fault.link is link else Check(link) for link in links)


def _data(facts: MetricFacts) -> Iterator[Check]:
    """From the rule to the query. A value that arrives is proof of them all."""
    found = facts.run or facts.trace
    links = FROM_RULE[1:] if facts.run else FROM_RULE
    if _works(facts.reply or facts.report):
        has_rules = facts.installation and facts.installation.program in (
            Program.TRIMTAB,
            Program.PROMETHEUS_ADAPTER,
        )
        if facts.run or (facts.ask and has_rules):
            yield from _up_to(_remark(facts), links)
    elif isinstance(found, Run):
        yield from _up_to(_remark(facts) or fault_of(found), links)
    elif isinstance(found, Trace) and isinstance(facts.ask, Ask) and facts.installation:
        yield from _up_to(fault_in(found, facts.ask, facts.installation), links)
    elif isinstance(found, Absent | Unknown):
        rules = facts.installation and facts.installation.rules
        if isinstance(facts.trace, Absent) and facts.trace is not rules:
            yield lacking(Link.RULE, Unknown("what a rule gives depends on Prometheus's series"))
            links = FROM_RULE[1:]
        yield from (lacking(link, found) for link in links)


def _remark(facts: MetricFacts) -> Check | None:
    """On a value that is not what it seems."""
    inline = facts.metric.prometheus if isinstance(facts.metric, Metric) else None
    run = facts.trace.run if isinstance(facts.trace, Trace) else facts.run
    if not isinstance(run, Run) or run.answer.problem:
        return None
    if inline and inline.when_empty is not None and not run.answer.items and (fault := fault_of(run)):
        return Check(Link.QUERY, detail=f"whenEmpty applies: {fault.detail}", query=run.query)
    if facts.trace and any(math.isnan(sample.value) for sample in run.answer.items):
        return Check(
            Link.QUERY, detail="the query gives NaN, which prometheus-adapter serves as 0", query=run.query
        )
    return None


def _answer(case: Case, facts: MetricFacts) -> Check:
    if isinstance(facts.reply, Reply) and facts.reply.failure and isinstance(facts.api, Api):
        return _refused(case, facts, facts.api, facts.reply)
    last = facts.report or facts.reply
    if isinstance(last, Reply) and last.failure:
        explain = f"trimtab explain -n {case.scaler.metadata.namespace} {case.scaler.metadata.name}"
        query = facts.run.query if isinstance(facts.run, Run) else ""
        return broken(Link.ANSWER, f"trimtab says: {last.failure.message}", f"See: {explain}", query)
    if isinstance(last, Reply):
        return Check(Link.ANSWER)
    reasons = (
        each for each in (last, facts.metric, facts.ask, facts.api) if isinstance(each, Absent | Unknown)
    )
    return lacking(Link.ANSWER, next(reasons, Unknown("the metrics API cannot be asked", "Try again")))


def _refused(case: Case, facts: MetricFacts, api: Api, reply: Reply) -> Check:
    assert reply.failure
    holder, code = api.holder, reply.failure.code
    check = broken(
        Link.ANSWER, f"{api.program} answers: {reply.failure.message}", f"Read: {logs_of(api)}", reply.request
    )
    if isinstance(facts.trace, Trace) and facts.trace.run and holder:
        check = replace(check, detail=f"the query has data, yet {check.detail}", query=facts.trace.run.query)
        if code != 404:
            fix = f"Check that it can reach this same Prometheus, and sign in. {check.fix}"
        elif api.program is Program.PROMETHEUS_ADAPTER:
            fix = (
                "Restart it: it reads its rules only at start, and looks for new series every "
                f"{format_duration(holder.relist_seconds)}. If that does not help, it cannot reach Prometheus"
            )
        else:
            fix = f"A changed ConfigMap takes a minute or so to reach the pod. If it has: {logs_of(api)}"
    elif api.program is Program.KEDA and (name := case.scaler.scaled_object):
        fix = f"Read why: kubectl -n {case.scaler.metadata.namespace} describe scaledobject {name}"
    elif api.program is Program.METRICS_SERVER:
        fix = f"A new pod takes a minute to be measured. After that, look for kubelet errors: {logs_of(api)}"
    else:
        listed = {entry.rpartition("/")[2] for entry in api.listed}
        metric = facts.ask.metric if isinstance(facts.ask, Ask) else ""
        close = "" if metric in listed else nearest(metric, listed)
        fix = f"The nearest metric that it lists is {close}" if close else check.fix
    return replace(check, fix=fix)
