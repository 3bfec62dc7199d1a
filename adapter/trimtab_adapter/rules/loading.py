"""Rules from a user's file, with everything that is wrong with them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog

from trimtab_adapter.rules.config import ResourceRulesConfig, RuleConfig
from trimtab_adapter.rules.finding import find_rules, split_rules
from trimtab_adapter.rules.lint import lint_clashes, lint_rule, lint_usage
from trimtab_adapter.rules.rule import Rule, RuleSet, UsageRules
from trimtab_core.documents import Document, DocumentError, Problem, load_documents, try_validate, validate
from trimtab_core.reloading import Reloader, fingerprint

log = structlog.get_logger()

MAX_RULES = 2000
MAX_PATTERN_SIZE = 1_000_000
"""In RE2's instructions, for all the rules together."""


@dataclass(frozen=True, slots=True)
class Reviewed:
    rules: RuleSet
    fatal: list[Problem]
    """These stop the file from loading, as they would in prometheus-adapter."""
    remarks: list[Problem]


def review_rules(document: Document) -> Reviewed:
    written = split_rules(document)
    fatal = written.problems
    remarks: list[Problem] = []
    if len(places := written.custom + written.external) > MAX_RULES:
        message = f"over the limit of {MAX_RULES:,} rules. One rule can name many series, with name.matches"
        raise DocumentError([places[MAX_RULES].problem((), message)])
    pattern_size = 0

    def section(places: list[Document], *, external: bool) -> tuple[Rule, ...]:
        nonlocal pattern_size
        valid, rules = [], []
        for place in places:
            if config := try_validate(place, RuleConfig, fatal):
                valid.append((place, config))
                rules.append(Rule.compile(place.name(), config))
                remarks.extend(lint_rule(place, config, external=external))
                if (pattern_size := pattern_size + rules[-1].namer.size) > MAX_PATTERN_SIZE:
                    message = "the regular expressions up to here expand too far. Write + for a large {n,m}"
                    raise DocumentError([place.problem((), message)])
        remarks.extend(lint_clashes(valid, external=external))
        return tuple(rules)

    defaults = tuple(
        Rule.compile(place.name(), validate(place, RuleConfig)) for place in written.chart_defaults
    )
    custom, external = section(written.custom, external=False), section(written.external, external=True)
    usage = None
    if written.usage and (usage_config := try_validate(written.usage, ResourceRulesConfig, fatal)):
        remarks.extend(lint_usage(written.usage, usage_config))
        usage = UsageRules.compile(written.usage.name(), usage_config)
    return Reviewed(RuleSet(defaults + custom, external, usage), fatal, remarks)


def load_rules(path: Path) -> RuleSet:
    """Raises DocumentError, or logs whatever is wrong with rules that load all the same."""
    documents = load_documents(path)
    if not documents:
        log.warning("the rules file is empty, so no metric is served", file=str(path))
        return RuleSet()
    found = find_rules(documents)
    if not found:
        raise DocumentError.at(
            str(path),
            None,
            "no rules here. Give prometheus-adapter's config.yaml, its ConfigMap or its chart's values",
        )
    if len(found) > 1:
        raise DocumentError(
            [found[1].problem((), f"a second set of rules, after line {found[0].line()}. Keep one")]
        )
    reviewed = review_rules(found[0])
    if reviewed.fatal:
        raise DocumentError(reviewed.fatal)
    for remark in reviewed.remarks:
        log.warning("questionable rule", problem=str(remark))
    return reviewed.rules


class RulesFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded = fingerprint([path])
        self.rules = load_rules(path)

    async def follow(self, reloader: Reloader, on_change: Callable[[RuleSet], None]) -> None:
        def reload() -> None:
            rules = load_rules(self._path)
            if rules.is_empty and not self.rules.is_empty:
                raise DocumentError.at(str(self._path), None, "it now has no rules. Restart if that is meant")
            self.rules = rules
            on_change(rules)

        if self._path.is_file():  # a pipe cannot be read again
            await reloader.follow("rules", [self._path], self._loaded, reload)
