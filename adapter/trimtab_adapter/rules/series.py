"""Which series exist, as far as the rules care: their names, and which labels they have."""

import asyncio
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import structlog

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.expiring import ExpiringCache
from trimtab_core.prometheus.answers import Answer, Labels, Outcome
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import quote

log = structlog.get_logger()

SEARCH_INTERVAL_SECONDS = 2.0
_MAX_SEARCHED_NAMES = 10
_SELECTOR = re.compile(r"\s*+([\w:]*+)\s*+(?:\{(.*)\})?\s*", re.DOTALL)


class Shape(NamedTuple):
    name: str
    labels: frozenset[str]


def _shape(labels: Labels) -> Shape:
    return Shape(labels.get("__name__", ""), frozenset(labels))


def narrow(series_query: str, name: str) -> str | None:
    """The selector confined to one series name, or None if it names another."""
    match = _SELECTOR.fullmatch(series_query)
    if match is None:
        return series_query
    if match[1]:
        return series_query if match[1] == name else None
    return f"{{__name__={quote(name)},{match[2] or ''}}}"


class SeriesListing:
    """Each series query keeps its last good result, so one that fails affects only its own rules."""

    def __init__(
        self, prometheus: PrometheusClient, clock: Clock, *, interval_seconds: float, max_age_seconds: float
    ) -> None:
        self._prometheus = prometheus
        self._clock = clock
        self._interval_seconds = interval_seconds
        self._max_age_seconds = max_age_seconds
        self._names: ExpiringCache[None, Answer[str]] = ExpiringCache(clock, capacity=1)
        self._searches: ExpiringCache[str, Answer[Shape]] = ExpiringCache(clock, capacity=1024)
        self.shapes: dict[str, frozenset[Shape]] = {}
        self.version = 0

    async def keep_listed(self, series_query: str) -> None:
        backoff, misses, problem = Backoff(1.0, self._interval_seconds), 0, ""
        try:
            while True:
                answer = await self._prometheus.series(series_query, self._since(), _shape)
                self._record(series_query, answer.items, complete=not answer.problem)
                if answer.problem not in ("", problem):
                    log.warning("cannot list series", series_query=series_query, error=answer.problem)
                problem = answer.problem
                # An empty listing is tried again soon too: Prometheus may only just have started.
                misses = 0 if answer.outcome is Outcome.VALUES else misses + 1
                await self._clock.sleep(backoff.delay(misses) if misses else self._interval_seconds)
        finally:
            self.shapes.pop(series_query, None)

    async def search(self, wanted: Iterable[tuple[str, Callable[[str], bool]]]) -> str:
        """Look now for series that each query matches and its test accepts. Gives any problem.

        Listing names reads only Prometheus's index, so this is cheap even where a whole listing is not.
        """
        names = await self._names.get_or_fetch(
            None, lambda: self._prometheus.metric_names(self._since()), lambda _: SEARCH_INTERVAL_SECONDS
        )
        searches = []
        for series_query, accepts in wanted:
            selectors = [narrow(series_query, name) for name in names.items if accepts(name)]
            distinct = list(dict.fromkeys(filter(None, selectors)))
            # A rule that gives every series one name accepts them all, and is best asked as it is.
            if len(distinct) > _MAX_SEARCHED_NAMES or names.outcome is Outcome.FAILED:
                distinct = [series_query]
            searches += [self._search(series_query, selector) for selector in distinct]
        return next(filter(None, await asyncio.gather(*searches)), "")

    async def _search(self, series_query: str, selector: str) -> str:
        answer = await self._searches.get_or_fetch(
            selector,
            lambda: self._prometheus.series(selector, self._since(), _shape),
            lambda _: SEARCH_INTERVAL_SECONDS,
        )
        self._record(series_query, answer.items, complete=False)
        return answer.problem

    def _record(self, series_query: str, found: Sequence[Shape], *, complete: bool) -> None:
        known = self.shapes.get(series_query, frozenset())
        shapes = frozenset(found) if complete else known.union(found)
        if shapes != known:
            self.shapes[series_query] = shapes
            self.version += 1

    def _since(self) -> float:
        return self._clock.now() - self._max_age_seconds
