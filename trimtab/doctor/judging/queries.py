"""Why a query gives nothing: the series, its labels, or the query itself."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from trimtab.doctor.facts import Run, Selected
from trimtab.doctor.judging.checks import Check, Link, broken, some
from trimtab.doctor.matching import NAME, first_miss, matching
from trimtab_core.errors import shorten
from trimtab_core.prometheus.answers import Labels, Outcome
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.times import format_duration

_SCRAPING = "check on Prometheus's Targets page that it scrapes the pods that export it"


def nearest(name: str, names: Iterable[str]) -> str:
    return next(iter(get_close_matches(name, list(names), 1, 0.7)), "")


def label_names(series: Sequence[Labels]) -> list[str]:
    return sorted({label for labels in series for label in labels} - {NAME})


def label_with(matcher: Matcher, series: Sequence[Labels]) -> str:
    """Another label that has the value which the matcher wants."""
    if matcher.operator.startswith("!") or not matcher.value:
        return ""
    others = (Matcher(label, matcher.operator, matcher.value) for label in label_names(series))
    fitting = [other.label for other in others if other.label != matcher.label and matching(other, series)]
    return min(fitting, key=lambda label: matcher.label not in label, default="")


def no_series(name: str, names: Sequence[str], query: str) -> Check:
    close = nearest(name, names)
    fix = f"The nearest name is {close}. Use that, or {_SCRAPING}" if close else f"Export it, and {_SCRAPING}"
    return broken(Link.SERIES, f"Prometheus has no series named {name}", fix, query)


def mismatch(name: str, matcher: Matcher, series: Sequence[Labels], query: str) -> Check:
    """`series` are those that the matcher was tried on."""
    values = {labels[matcher.label] for labels in series if matcher.label in labels}
    if values:
        detail = f"no series of {name} has {shorten(str(matcher), 80)}. Its {matcher.label} is {some(values)}"
    else:
        detail = (
            f"{name} has no label {matcher.label}. Its labels are {some(label_names(series), 20) or 'none'}"
        )
    if other := label_with(matcher, series):
        fix = f"Use the label {other}, which has that value"
    elif close := nearest(matcher.value, values) if matcher.operator == "=" else "":
        fix = f"The nearest value is {close}. Use that, or {_SCRAPING}"
    elif values:
        fix = f"Select a value that it has, or {_SCRAPING}"
    else:
        fix = f"Select by a label that it has, or add {matcher.label} in Prometheus's relabel_configs"
    return broken(Link.LABELS, detail, fix, query)


def _fault_of(selected: Selected, run: Run) -> Check | None:
    if not selected.series:
        return no_series(selected.name, run.names, run.query)
    if miss := first_miss(selected.matchers, selected.series):
        return mismatch(selected.name, *miss, run.query)
    if selected.samples == 1 and selected.window_seconds:
        return broken(
            Link.QUERY,
            f"the window [{format_duration(selected.window_seconds)}] holds one sample, and a rate needs two",
            "Widen it to four scrape intervals or more",
            run.query,
        )
    if selected.samples == 0 and selected.window_seconds:
        detail = f"{selected.name} has no sample in the window [{format_duration(selected.window_seconds)}]"
        return broken(Link.QUERY, detail, f"Widen it to four scrape intervals, and {_SCRAPING}", run.query)
    if selected.samples == 0:
        return broken(Link.SERIES, f"{selected.name} has stopped", f"Export it, and {_SCRAPING}", run.query)
    return None


def fault_of(run: Run) -> Check | None:
    answer = run.answer
    if answer.outcome is Outcome.FAILED:
        return broken(Link.QUERY, answer.problem, "Correct the query", run.query)
    if answer.outcome is Outcome.PARTIAL:
        return broken(Link.QUERY, answer.problem, "Repair the store that the warning names", run.query)
    if not answer.items:
        faults = (_fault_of(selected, run) for selected in run.selected)
        return next(filter(None, faults), None) or broken(
            Link.QUERY,
            "the query gives nothing",
            "Run its parts one by one: a comparison may drop every series, or two sides may differ in labels",
            run.query,
        )
    if not any(math.isfinite(sample.value) for sample in answer.items):
        return broken(
            Link.QUERY,
            "the query gives NaN or an infinity, as a ratio or a quantile does with no traffic",
            "Drop it with `>= 0`, then add a default with `or`, or whenEmpty",
            run.query,
        )
    return None
