"""Finding the rules in whatever a team keeps them in: the bare file, a ConfigMap, manifests or chart
values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from trimtab_adapter.rules.chart import default_rules
from trimtab_adapter.rules.config import ChartSections, ChartValues, FileSections
from trimtab_core.documents import (
    Document,
    DocumentError,
    Problem,
    parse_embedded,
    refuse_slips,
    try_validate,
)

_SECTION = re.compile(r"""["']?(seriesQuery|metricsQuery|externalRules|resourceRules)["']?\s*:""")
_WHERE_VALUES_ARE: dict[str, list[tuple[str, ...]]] = {
    "HelmRelease": [("spec", "values")],
    "Application": [("spec", "source", "helm", "valuesObject"), ("spec", "source", "helm", "values")],
}


@dataclass(frozen=True, slots=True)
class WrittenRules:
    """Each rule where it was written, and not yet checked."""

    custom: list[Document] = field(default_factory=list)
    external: list[Document] = field(default_factory=list)
    usage: Document | None = None
    chart_defaults: list[Document] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def is_chart_values(document: Document) -> bool:
    return isinstance(document.get("rules"), dict) or (
        document.get("rules") is None and document.get("prometheus", "url") is not None
    )


def find_rules(documents: Iterable[Document]) -> list[Document]:
    """Each bare configuration, or set of chart values, that the documents hold."""
    return [found for document in documents for item in document.objects() for found in _within(item)]


def _within(item: Document) -> Iterator[Document]:
    refuse_slips(item, ("ConfigMap", *_WHERE_VALUES_ARE))
    kind, data = item.get("kind"), item.get("data")
    if kind is None:
        # As a dependency of another chart, the values sit under the chart's name.
        yield item.part("prometheus-adapter") if item.get("prometheus-adapter") else item
    elif kind == "ConfigMap" and isinstance(data, dict):
        for key, text in data.items():
            if isinstance(text, str) and _SECTION.search(text):
                yield parse_embedded(item.part("data", key))
    else:
        for path in _WHERE_VALUES_ARE.get(str(kind), ()):
            values = item.part(*path)
            values = parse_embedded(values) if isinstance(values.value, str) else values
            if values.value and (
                "prometheus-adapter" in str(item.value) or _SECTION.search(str(values.value))
            ):
                yield values


def split_rules(document: Document) -> WrittenRules:
    problems: list[Problem] = []
    if not is_chart_values(document):
        try_validate(document, FileSections, problems)
        return _sections(document, ("rules", "externalRules", "resourceRules"), [], problems)

    try_validate(document, ChartValues, problems)
    rules = document.part("rules")
    chart = try_validate(rules, ChartSections, problems) if rules.value else ChartSections()
    if chart and chart.existing:
        message = (
            f"the chart takes its rules from the ConfigMap {chart.existing}. Give that ConfigMap instead"
        )
        raise DocumentError([rules.problem(("existing",), message)])
    defaults = default_rules(document.source) if chart and chart.default else []
    return _sections(rules, ("custom", "external", "resource"), defaults, problems)


def _sections(
    parent: Document, keys: tuple[str, str, str], defaults: list[Document], problems: list[Problem]
) -> WrittenRules:
    def entries(key: str) -> list[Document]:
        written = parent.get(key)
        return [parent.part(key, index) for index in range(len(written))] if isinstance(written, list) else []

    custom, external, usage = keys
    return WrittenRules(
        entries(custom),
        entries(external),
        parent.part(usage) if parent.get(usage) else None,
        defaults,
        problems,
    )
