"""Looking up by label what a selector may match, in place of trying it on everything."""

from collections.abc import Iterator

from trimtab_core.selectors import Operator, Selector


def fixed_labels(selector: Selector) -> Iterator[tuple[str, str]]:
    """The labels that every match has."""
    for requirement in selector.requirements:
        if requirement.operator in (Operator.EQUALS, Operator.IN) and len(requirement.values) == 1:
            yield requirement.key, requirement.values[0]
