"""Rules from a user's file."""

from pathlib import Path

from trimtab_adapter.rules.config import RulesConfig
from trimtab_adapter.rules.rule import Rule, RuleSet, UsageRules
from trimtab_core.documents import load_one, validate


def load_rules(path: Path) -> RuleSet:
    config = validate(load_one(path), RulesConfig)
    return RuleSet(
        tuple(Rule.compile(f"rules[{index}]", rule) for index, rule in enumerate(config.rules)),
        tuple(
            Rule.compile(f"externalRules[{index}]", rule) for index, rule in enumerate(config.external_rules)
        ),
        UsageRules.compile("resourceRules", config.resource_rules) if config.resource_rules else None,
    )
