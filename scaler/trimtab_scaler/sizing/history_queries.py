"""The PromQL that reads many workloads at once."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trimtab_core.prometheus.answers import Labels
from trimtab_core.prometheus.promql import Matcher, any_of, quote
from trimtab_scaler.sizing.usage import STEP_SECONDS

SCAN_SECONDS = 4 * 3600
"""The step of the search for signs of an OOM kill."""

_STEP = f"[{STEP_SECONDS}s]"
_TWO_STEPS = f"[{2 * STEP_SECONDS}s]"
_THREE_STEPS = f"[{3 * STEP_SECONDS}s]"
_BEFORE = f"[1h] offset {STEP_SECONDS}s"  # long enough to bridge a restart of the exporter
_SCAN = f"[{SCAN_SECONDS}s]"

_SOURCE = "trimtab_source"
_WORKING_SET = "container_memory_working_set_bytes"
_OOM_EVENTS = "container_oom_events_total"
_OOM_KILLED = Matcher("reason", "=", "OOMKilled")
_MEMORY = Matcher("resource", "=", "memory")
# Without and with a restart.
_REASONS = "status_terminated_reason", "status_last_terminated_reason"


class Family(NamedTuple):
    """Workloads of one namespace whose pods' names end alike. No pod belongs to two of them."""

    namespace: str
    tail: str
    runs_to_completion: bool


class Term(NamedTuple):
    """What one selector reads."""

    family: Family
    stems: Sequence[str]
    containers: Sequence[str]
    """Naming them leaves out the pause container and the series for the pod as a whole."""
    matchers: Sequence[Matcher]

    def select(self, metric: str, *more: Matcher) -> str:
        """With no stems, of any pod."""
        own = [
            Matcher("namespace", "=", self.family.namespace),
            Matcher("container", "=~", any_of(self.containers)),
        ]
        if self.stems:
            own.append(Matcher("pod", "=~", f"(?:{any_of(self.stems)}){self.family.tail}"))
        return f"{metric}{{{','.join(map(str, (*own, *more, *self.matchers)))}}}"

    @property
    def pods(self) -> str:
        """A pattern whose first group is the stem."""
        return f"({any_of(self.stems)}){self.family.tail}"

    def state(self, function: str, metric: str, window: str, *more: Matcher) -> str:
        """From kube-state-metrics, which counts sidecars among the init containers."""
        names = f"kube_pod_container_{metric}", f"kube_pod_init_container_{metric}"
        return _either([f"{function}({self.select(name, *more)}{window})" for name in names])


Measure = Callable[[Term], str]
"""An expression that keeps the labels `pod` and `container`."""


def query(measure: Measure, terms: Sequence[Term]) -> str:
    """The most of any series. A sum would count a second scrape job twice, and a restarted container too."""
    folded = []
    for number, term in enumerate(terms):
        labelled = f'label_replace({measure(term)}, "{_SOURCE}", "{number}/$1", "pod", {quote(term.pods)})'
        folded.append(f"max by ({_SOURCE}, container) ({labelled})")
    return _either(folded)


def source_of(labels: Labels, terms: Sequence[Term]) -> tuple[Family, str, str] | None:
    """The family, stem and container that a series is about, if any: of `query`, or of one term's measure."""
    number, _, stem = labels.get(_SOURCE, "").partition("/")
    if not number and (pod := re.fullmatch(terms[0].pods, labels.get("pod", ""))):
        number, stem = "0", pod[1]
    if not number.isdecimal() or int(number) >= len(terms):
        return None
    return terms[int(number)].family, stem, labels.get("container", "")


def memory(term: Term) -> str:
    return f"max_over_time({term.select(_WORKING_SET)}{_STEP})"


def cpu(term: Term, window: str = _STEP) -> str:
    used = term.select("container_cpu_usage_seconds_total") + window
    if term.family.runs_to_completion:
        # rate() spreads a short run over the whole window. The slope does not, but a reset misleads it.
        return f"deriv({used}) > rate({used}) or rate({used})"
    return f"rate({used})"


def seldom_scraped_cpu(term: Term) -> str:
    return cpu(term, _THREE_STEPS)


def signs_of_oom(term: Term) -> str:
    """Cheap, so that `oom_killed_at` need be asked only of the few that show any."""
    # These series are few, while a pattern is tried on the name of every pod that Prometheus knows.
    any_pod = term._replace(stems=())
    signs = [any_pod.state("max_over_time", reason, _SCAN, _OOM_KILLED) for reason in _REASONS]
    return _either([*signs, f"max_over_time({term.select(_OOM_EVENTS)}{_SCAN})"]) + " > 0"


def oom_killed_at(term: Term) -> str:
    """In the steps that saw a kill: the limit, or without one the larger of the request and the peak."""
    stated = _stated_kills(term)
    # The lowest of late, since a kill is soon answered with a higher limit.
    limit = term.state("min_over_time", "resource_limits", _THREE_STEPS, _MEMORY)
    in_force = f"min_over_time({term.select('container_spec_memory_limit_bytes')}{_THREE_STEPS}) > 0"
    request = term.state("min_over_time", "resource_requests", _THREE_STEPS, _MEMORY)
    peak = f"max_over_time({term.select(_WORKING_SET)}{_THREE_STEPS})"
    size = (
        f"min by (pod, container) ({limit}) or min by (pod, container) ({in_force})"
        f" or max by (pod, container) ({request} or {peak})"
    )
    # The uid tells apart a StatefulSet's pods of one name, but cAdvisor has none.
    return (
        f"({limit} and on (pod, uid, container) {stated}) or on (pod, container)"
        f" (({size}) and on (pod, container) ({stated} or {_counted_kills(term)}))"
    )


def _stated_kills(term: Term) -> str:
    """A reason stays until the next termination. It is news when it appears, or comes with a restart."""

    def seen(reason: str, window: str) -> str:
        return (
            f"max by (pod, uid, container) ({term.state('max_over_time', reason, window, _OOM_KILLED)} > 0)"
        )

    appeared = [f"({seen(reason, _STEP)} unless {seen(reason, _BEFORE)})" for reason in _REASONS]
    restarted = term.state("changes", "status_restarts_total", _TWO_STEPS)
    latest = term.state("", _REASONS[1], "", _OOM_KILLED)
    return _either([*appeared, f"({restarted} > 0 and on (pod, uid, container) {latest} > 0)"])


def _counted_kills(term: Term) -> str:
    """cAdvisor counts the kills that a container outlives, as of a worker. It may start above 0."""
    now, before = (f"max_over_time({term.select(_OOM_EVENTS)}{window})" for window in (_STEP, _BEFORE))
    return f"({now} > 0 unless {now} == {before})"


def _either(expressions: Sequence[str]) -> str:
    """As a balanced tree, since each `or` copies all that passes through it."""
    if len(expressions) == 1:
        return expressions[0]
    half = len(expressions) // 2
    return f"({_either(expressions[:half])} or {_either(expressions[half:])})"
