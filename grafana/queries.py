"""PromQL that stays right however many replicas are scraped.

A loop's series come from its leader alone, but for one scrape after a change they may come from two. So its
gauges go through `gauge` before any sum. Counters count what one process did, and are summed.
"""


def gauge(series: str, by: str) -> str:
    return f"max by ({by}) ({series})"


def rate(series: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def events(series: str, by: str) -> str:
    """Whole events, each in exactly one step.

    `increase` would give fractions, and miss what a new leader does before it is first scraped.
    """
    before = f"last_over_time({series}[5m] offset $__interval) or 0 * {series}"
    return f"sum by ({by}) (clamp_min({series} - ({before}), 0))"


def share(part: str, whole: str) -> str:
    """A part that has never happened has no series. It is zero only while the whole is known."""
    return f"({part} or 0 * {whole}) / ({whole} > 0)"


def quantile(fraction: float, histogram: str, matchers: str, by: str) -> str:
    return f"histogram_quantile({fraction}, {rate(f'{histogram}_bucket{{{matchers}}}', f'le, {by}')})"


def waiting_pods(matchers: str = "") -> str:
    """Pods that are meant to bring no node, such as placeholders, are left out."""
    series = f'trimtab_pending_pods{{outcome!="other"{matchers}}}'
    return f"sum({gauge(series, 'outcome')})"


LEADERS = (
    # A role whose replicas have all gone must show as leaderless, and not vanish. As in TrimtabNoLeader.
    f"{gauge('trimtab_leader', 'role')} or 0 * {gauge('last_over_time(trimtab_leader[6h])', 'role')}"
)
