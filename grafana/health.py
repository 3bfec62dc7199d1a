"""An Autoscaler's state as one number, so that the fleet and the workload give the same word."""

from grafana.panels import Words
from grafana.queries import gauge

KEY = "namespace, autoscaler"
WORDS: Words = {
    0: ("OK", "green"),
    1: ("Paused", "orange"),
    2: ("At maximum", "red"),
    3: ("Metric failing", "red"),
}


def failing(chosen: str) -> str:
    return _flag(f"trimtab_autoscaler_source_failing{{{chosen}}}", chosen)


def at_maximum(chosen: str) -> str:
    return _flag(f'trimtab_autoscaler_limited{{{chosen}, limit="max_replicas"}}', chosen)


def paused(chosen: str) -> str:
    return gauge(f"trimtab_autoscaler_paused{{{chosen}}}", KEY)


def worst(chosen: str) -> str:
    return f"3 * ({failing(chosen)} == 1) or 2 * ({at_maximum(chosen)} == 1) or {paused(chosen)}"


def _flag(series: str, chosen: str) -> str:
    """0 for an Autoscaler that is reported and has no such series. With no leader, it stays empty."""
    return f"({gauge(series, KEY)} or 0 * {gauge(f'trimtab_autoscaler_info{{{chosen}}}', KEY)})"
