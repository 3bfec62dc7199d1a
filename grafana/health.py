"""An Autoscaler's state as one number, so that the fleet and the workload give the same word.

`chosen` is label matchers. A state is 1 for each chosen Autoscaler that is in it, and absent for the rest.
"""

from grafana.panels import Words
from grafana.queries import gauge

KEY = "namespace, autoscaler"
ALWAYS = "trimtab_autoscaler_scale_events_total"
"""The one series that even an Autoscaler with an invalid spec has."""
WORDS: Words = {
    0: ("OK", "green"),
    1: ("Paused", "orange"),
    2: ("At maximum", "red"),
    3: ("Metric failing", "red"),
    4: ("Cannot scale", "red"),
}


def known(chosen: str) -> str:
    return f"group by ({KEY}) ({ALWAYS}{{{chosen}}})"


def paused(chosen: str) -> str:
    return f"{gauge(f'trimtab_autoscaler_paused{{{chosen}}}', KEY)} == 1"


def at_maximum(chosen: str) -> str:
    return _limited(chosen, "max_replicas")


def failing(chosen: str) -> str:
    return f"{gauge(f'trimtab_autoscaler_source_failing{{{chosen}}}', KEY)} == 1"


def cannot_scale(chosen: str) -> str:
    return f"{_limited(chosen, 'failure')} unless {failing(chosen)}"


def worst(chosen: str) -> str:
    ranked = enumerate((known, paused, at_maximum, failing, cannot_scale))
    return " or ".join(reversed([f"{rank} * ({state(chosen)})" for rank, state in ranked]))


def how_many(state: str, chosen: str) -> str:
    """0 only while Autoscalers are reported. With no leader it is empty, and does not look like health."""
    return f"sum(({state}) or 0 * {known(chosen)})"


def _limited(chosen: str, limit: str) -> str:
    return gauge(f'trimtab_autoscaler_limited{{{chosen}, limit="{limit}"}}', KEY)
