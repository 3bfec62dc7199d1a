"""Which metrics are on offer, and the rule and series behind each."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import structlog

from trimtab_adapter.rules.rule import Rule, RuleSet
from trimtab_adapter.rules.series import SEARCH_INTERVAL_SECONDS, SeriesListing, Shape
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.discovery import Discovery, Kinds
from trimtab_core.kube.resources import Resource

log = structlog.get_logger()


class MetricNotFound(TrimtabError):
    pass


@dataclass(frozen=True, slots=True)
class Source:
    rule: Rule
    shape: Shape


@dataclass(frozen=True, slots=True)
class Offer:
    custom: Mapping[tuple[Resource, str], Source] = field(default_factory=dict)
    external: Mapping[str, Source] = field(default_factory=dict)

    def find_external(self, metric: str) -> Source | None:
        """client-go lower-cases the name, so a match in another case counts if it is the only one."""
        if metric in self.external:
            return self.external[metric]
        similar = [source for name, source in self.external.items() if name.lower() == metric.lower()]
        return similar[0] if len(similar) == 1 else None


def build_offer(rules: RuleSet, shapes: Mapping[str, frozenset[Shape]], kinds: Kinds) -> Offer:
    """Where two claim one name, the later rule wins, then the later series in name order."""

    def sources(rule: Rule) -> Iterator[tuple[str, Source]]:
        for shape in sorted(shapes.get(rule.series_query, ()), key=lambda s: (s.name, sorted(s.labels))):
            if metric := rule.namer.rename(shape.name):
                yield metric, Source(rule, shape)

    custom = {}
    for rule in rules.custom:
        resource_for = cache(partial(rule.labels.resource, kinds=kinds))
        for metric, source in sources(rule):
            for resource in filter(None, map(resource_for, source.shape.labels)):
                custom[resource, metric] = source
    return Offer(custom, dict(entry for rule in rules.external for entry in sources(rule)))


class Catalog:
    """`offer` answers from memory, whatever state Prometheus is in. A metric not on offer is looked for."""

    def __init__(self, rules: RuleSet, listing: SeriesListing, discovery: Discovery, clock: Clock) -> None:
        self.rules = rules
        self._listing = listing
        self._discovery = discovery
        self._clock = clock
        self._rules_changed = asyncio.Event()
        self._offer = Offer()
        self._built_from: object = None
        self._searches: ExpiringCache[tuple[bool, str], str] = ExpiringCache(clock, capacity=1024)

    @property
    def version(self) -> object:
        """Changes whenever the offer may have."""
        return self.rules, self._listing.version, self._discovery.kinds

    @property
    def offer(self) -> Offer:
        if self.version != self._built_from:
            self._offer = build_offer(self.rules, self._listing.shapes, self._discovery.kinds)
            self._built_from = self.version
        return self._offer

    async def run(self) -> None:
        """Keep each series query listed. Those that a change of rules leaves alone keep their results."""
        listings: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_kinds())
            while True:
                wanted = {rule.series_query for rule in (*self.rules.custom, *self.rules.external)}
                for series_query in listings.keys() - wanted:
                    listings.pop(series_query).cancel()
                for series_query in wanted - listings.keys():
                    listings[series_query] = tasks.create_task(self._listing.keep_listed(series_query))
                await self._rules_changed.wait()
                self._rules_changed.clear()

    def replace_rules(self, rules: RuleSet) -> None:
        self.rules = rules
        self._searches.clear()
        self._rules_changed.set()

    async def _follow_kinds(self) -> None:
        while True:
            try:
                await self._discovery.refresh()
                await self._clock.sleep(600)
            except KubeError as error:
                log.warning("cannot read the cluster's kinds", error=str(error))
                await self._clock.sleep(5)

    async def custom(self, resource: Resource, metric: str) -> Source:
        def find() -> Source | None:
            return self.offer.custom.get((resource, metric))

        return find() or await self._search(find, metric, resource)

    async def external(self, metric: str) -> Source:
        def find() -> Source | None:
            return self.offer.find_external(metric)

        return find() or await self._search(find, metric, None)

    async def _search(
        self, find: Callable[[], Source | None], metric: str, resource: Resource | None
    ) -> Source:
        section = self.rules.custom if resource else self.rules.external
        rules = [rule for rule in section if rule.namer.could_give(metric)]

        def gives_metric(rule: Rule, series: str) -> bool:
            return (rule.namer.rename(series) or "").lower() == metric.lower()

        problem = await self._searches.get_or_fetch(
            (resource is None, metric),
            lambda: self._listing.search((rule.series_query, partial(gives_metric, rule)) for rule in rules),
            lambda _: SEARCH_INTERVAL_SECONDS / 2,
        )
        if source := find():
            return source
        if problem:
            raise TrimtabError(f"cannot look for the metric {metric}: {problem} ({_queries(rules)})")
        subject = f"{metric} for {resource.qualified}" if resource else metric
        raise MetricNotFound(
            f"the server could not find the metric {subject}: {self._why_absent(metric, resource, rules)}"
        )

    def _why_absent(self, metric: str, resource: Resource | None, rules: Sequence[Rule]) -> str:
        if not rules:
            return f"no entry under {'rules' if resource else 'externalRules'} gives that name"
        others = sorted(other.qualified for other, name in self.offer.custom if name == metric)
        if resource and others:
            return f"its series have no label for {resource.qualified}, only for {', '.join(others)}"
        return f"Prometheus has no series that would get that name ({_queries(rules)})"


def _queries(rules: Sequence[Rule]) -> str:
    return shorten("; ".join(f"{rule.title}, seriesQuery: {rule.series_query}" for rule in rules), 400)
