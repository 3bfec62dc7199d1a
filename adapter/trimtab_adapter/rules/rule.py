"""Rules, compiled for use."""

from dataclasses import dataclass

from trimtab_adapter.rules.config import ResourceMapping, ResourceRulesConfig, RuleConfig, UsageConfig
from trimtab_adapter.rules.labels import ResourceLabels
from trimtab_adapter.rules.naming import Namer
from trimtab_adapter.rules.query import QueryTemplate


def _labels(mapping: ResourceMapping) -> ResourceLabels:
    overrides = {label: (named.resource, named.group) for label, named in mapping.overrides.items()}
    return ResourceLabels(overrides, mapping.template)


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    title: str
    """How messages name the rule, such as `rules[2]`."""
    series_query: str
    namer: Namer
    labels: ResourceLabels
    namespaced: bool
    query: QueryTemplate

    @classmethod
    def compile(cls, title: str, config: RuleConfig) -> "Rule":
        required = [entry.is_ for entry in config.series_filters if entry.is_]
        excluded = [entry.is_not for entry in config.series_filters if entry.is_not]
        return cls(
            title,
            config.series_query,
            Namer(config.name.matches, config.name.as_, required, excluded),
            _labels(config.resources),
            config.resources.namespaced,
            QueryTemplate(config.metrics_query),
        )


@dataclass(frozen=True, slots=True, eq=False)
class UsageRule:
    title: str
    labels: ResourceLabels
    container_label: str
    container_query: QueryTemplate
    node_query: QueryTemplate

    @classmethod
    def compile(cls, title: str, config: UsageConfig) -> "UsageRule":
        queries = QueryTemplate(config.container_query), QueryTemplate(config.node_query)
        return cls(title, _labels(config.resources), config.container_label, *queries)


@dataclass(frozen=True, slots=True)
class UsageRules:
    cpu: UsageRule
    memory: UsageRule
    window_seconds: float

    @classmethod
    def compile(cls, title: str, config: ResourceRulesConfig) -> "UsageRules":
        cpu, memory = (
            UsageRule.compile(f"{title}.cpu", config.cpu),
            UsageRule.compile(f"{title}.memory", config.memory),
        )
        return cls(cpu, memory, config.window)


@dataclass(frozen=True, slots=True, eq=False)
class RuleSet:
    custom: tuple[Rule, ...] = ()
    external: tuple[Rule, ...] = ()
    usage: UsageRules | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.custom or self.external or self.usage)
