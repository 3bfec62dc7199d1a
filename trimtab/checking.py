"""Checking a file offline, whichever of ours it is: rules, settings or manifests."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from trimtab.convert.metadata import Metadata
from trimtab.settings import Settings
from trimtab_adapter.rules.finding import find_rules, is_chart_values
from trimtab_adapter.rules.loading import review_rules
from trimtab_core.documents import (
    Document,
    DocumentError,
    Model,
    Problem,
    load_documents,
    refuse_slips,
    refuse_strays,
    try_validate,
)
from trimtab_core.documents.reading import source_name
from trimtab_core.documents.wording import shown
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus import syntax
from trimtab_scaler.nodes.priorities import PRIORITIES, Priorities
from trimtab_scaler.providers.loading import load_provider
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupSpec
from trimtab_scaler.resources.sizer import SIZERS, SizerSpec

OWN_PROVIDERS = ("aws", "azure", "clusterapi", "gce")
_SPECS: dict[str, type[Model]] = {
    AUTOSCALERS.kind: AutoscalerSpec,
    NODE_GROUPS.kind: NodeGroupSpec,
    SIZERS.kind: SizerSpec,
}
_API_VERSION = AUTOSCALERS.api_version
_SETTINGS_KEYS = [str(described.alias) for described in Settings.model_fields.values()]


@dataclass(slots=True)
class Report:
    checked: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def check_file(path: Path) -> Report:
    report = Report()
    try:
        documents = load_documents(path)
    except DocumentError as error:
        return Report([], error.problems)
    for item in (item for document in documents for item in document.objects()):
        try:
            _check(item, report)
        except DocumentError as error:
            report.problems += error.problems
    if not report.checked and not report.problems:
        message = (
            "holds no rules, settings, Autoscaler, NodeGroup or Sizer" if documents else "the file is empty"
        )
        report.problems.append(Problem(source_name(path), None, message, is_warning=True))
    report.problems.sort(key=lambda problem: problem.line or 0)
    return report


def _check(item: Document, report: Report) -> None:
    kind, api_version = str(item.get("kind")), str(item.get("apiVersion"))
    if kind in _SPECS or api_version.startswith(AUTOSCALERS.group):
        _check_manifest(item, kind, report)
    elif kind == "ConfigMap" and item.get("metadata", "name") == PRIORITIES:
        Priorities(item.part("data", "priorities"))
        report.checked.append("node group priorities")
    elif _is_settings(item):
        if settings := try_validate(item, Settings, report.problems):
            for name in settings.nodes.providers:
                _check_provider(name, item.part("nodes", "providers", name), report)
        report.checked.append("settings")
    else:
        for document in find_rules([item]):
            reviewed = review_rules(document)
            rules = reviewed.rules
            report.problems += reviewed.fatal + reviewed.remarks
            report.checked.append(
                f"{len(rules.custom)} custom, {len(rules.external)} external and "
                f"{2 if rules.usage else 0} resource rules"
            )


def provider_settings(name: str) -> type[Model]:
    """The model of one of `OWN_PROVIDERS`. Another package's provider checks its settings as it connects."""
    model: type[Model] = import_module(f"trimtab_scaler.providers.{name}.settings").Settings
    return model


def _check_provider(name: str, written: Document, report: Report) -> None:
    try:
        load_provider(name)
    except TrimtabError as error:  # it may be installed where the service runs
        report.problems.append(Problem(written.source, written.line(), str(error), is_warning=True))
        return
    if name in OWN_PROVIDERS:
        try_validate(replace(written, value=written.value or {}), provider_settings(name), report.problems)


def _check_manifest(item: Document, kind: str, report: Report) -> None:
    refuse_slips(item, _SPECS)
    if item.get("apiVersion") != _API_VERSION:
        report.problems.append(item.problem(("apiVersion",), f"should be {_API_VERSION}"))
    if kind not in _SPECS:
        report.problems.append(item.problem(("kind",), f"should be one of {', '.join(_SPECS)}"))
        return
    refuse_strays(item)
    for part, model in ((item.part("metadata"), Metadata), (item.part("spec"), _SPECS[kind])):
        if read := try_validate(part, model, report.problems):
            report.problems += _misquoted(part, read.model_dump(mode="json", exclude_unset=True))
    report.problems += _faults_in_queries(item.part("spec"))
    report.checked.append(f"{kind} {item.get('metadata', 'name')}")


def _faults_in_queries(spec: Document) -> Iterator[Problem]:
    sources = [metric.part("prometheus") for metric in spec.part("metrics").entries()]
    for source in (*sources, spec.part("maxReplicasFrom")):
        if isinstance(query := source.get("query"), str):
            try:
                syntax.parse(query)
            except syntax.TooComplex:
                pass
            except ValueError as error:
                yield source.problem(("query",), syntax.why_invalid(query, error), is_warning=True)


def _misquoted(written: Document, read: object) -> Iterator[Problem]:
    """The models take "3" for 3 and the reverse. The API server does not, so applying it would fail."""
    if isinstance(read, dict | list):
        for step, each in read.items() if isinstance(read, dict) else enumerate(read):
            yield from _misquoted(written.part(step), each)
    elif isinstance(written.value, str) and isinstance(read, int | float):
        yield written.problem((), f"the API server takes no text here. Write {shown(read)} without quotes")
    elif isinstance(read, str) and isinstance(written.value, int | float):
        yield written.problem((), f"the API server takes only text here. Write {read!r} with the quotes")


def _is_settings(item: Document) -> bool:
    if not isinstance(item.value, dict) or {"kind", "rules"} & item.value.keys() or is_chart_values(item):
        return False
    return any(difflib.get_close_matches(key[:100], _SETTINGS_KEYS, cutoff=0.8) for key in item.value)
