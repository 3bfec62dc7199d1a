"""metrics.k8s.io: the CPU and memory of pods and nodes, for `kubectl top` and Resource metrics."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from trimtab_adapter.api.accept import TABLE, choose_form
from trimtab_adapter.api.calls import Call
from trimtab_adapter.api.objects import Objects
from trimtab_adapter.api.replies import Served, list_of
from trimtab_adapter.api.status import BadRequest, NotFound
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.rule import UsageRules
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.clock import Clock
from trimtab_core.kube.objects import Named, Naming
from trimtab_core.kube.resources import NODES, PODS, Resource
from trimtab_core.prometheus.answers import Sample
from trimtab_core.quantities import float_to_milli, format_milli
from trimtab_core.selectors import Selector
from trimtab_core.times import format_go_duration, format_time

_KINDS = {"pods": (PODS, "PodMetrics", "status.phase=Running"), "nodes": (NODES, "NodeMetrics", "")}
_FIELD = re.compile(r"metadata\.(name|namespace)(==|=|!=)([^=]*)")


class _Usage(NamedTuple):
    subject: Naming
    time: float
    parts: Mapping[str, tuple[int, int]]
    """Thousandths of CPU and of memory, by container."""


class ResourceMetrics:
    def __init__(self, catalog: Catalog, values: RuleValues, objects: Objects, clock: Clock) -> None:
        self._catalog = catalog
        self._values = values
        self._objects = objects
        self._clock = clock

    async def serve(self, call: Call, accept: str) -> Served:
        access, rules = call.access, self._catalog.rules.usage
        if access.resource not in _KINDS or access.subresource:
            raise NotFound
        resource, kind, running = _KINDS[access.resource]
        if bool(access.namespace) != resource.namespaced and (access.namespace or access.name):
            raise NotFound
        if rules is None:
            raise NotFound("the rules have no resourceRules, so CPU and memory are not served")
        form = choose_form(accept, (TABLE,))
        selector = Selector() if access.name else call.selector("labelSelector")
        wanted = _field_test(
            f"metadata.name={access.name}" if access.name else call.params.get("fieldSelector", "")
        )
        objects = list(
            filter(wanted, await self._objects.matching(resource, access.namespace, selector, running))
        )

        by_namespace = groupby((item.metadata for item in objects), key=lambda subject: subject.namespace)
        measured = await asyncio.gather(
            *(self._measure(rules, resource, list(subjects)) for _, subjects in by_namespace)
        )
        usages = [usage for found, _, _ in measured for usage in found]
        if access.name and not objects:
            raise NotFound(f'{"pods" if resource == PODS else "node"} "{access.name}" not found')
        if access.name and not usages:
            name = "/".join(filter(None, (access.namespace, access.name)))
            raise NotFound(f'{kind.lower()}.{access.group} "{name}" not found: {measured[0][2]()}')

        expires = min((expires for _, expires, _ in measured), default=0.0)
        writer = _Writer(format_time(self._clock.now()), format_go_duration(rules.window_seconds))
        if form == TABLE:
            return Served(writer.table(usages), expires)
        api_version = f"{access.group}/{access.version}"
        items = [writer.item(usage) for usage in usages]
        if access.name:
            return Served({"kind": kind, "apiVersion": api_version, **items[0]}, expires)
        return Served(list_of(f"{kind}List", api_version, items), expires)

    async def _measure(
        self, rules: UsageRules, resource: Resource, subjects: Sequence[Naming]
    ) -> tuple[list[_Usage], float, Callable[[], str]]:
        """Those with both CPU and memory, until when that holds, and why one might be missing."""
        namespace, names = subjects[0].namespace, [subject.name for subject in subjects]
        cpu, memory = await asyncio.gather(
            *(self._values.usage(r, resource, namespace, names) for r in (rules.cpu, rules.memory))
        )
        cpus, memories = cpu.complete(), memory.complete()
        usages = [
            _usage(s, cpus[s.name], memories[s.name])
            for s in subjects
            if s.name in cpus and s.name in memories
        ]
        return usages, min(cpu.expires, memory.expires), (memory if cpus else cpu).why_empty


def _usage(subject: Naming, cpu: Mapping[str, Sample], memory: Mapping[str, Sample]) -> _Usage:
    def milli(sample: Sample | None) -> int:
        # As upstream. A container that has just ended still has a CPU rate, and truly has no memory.
        return float_to_milli(max(0.0, sample.value)) if sample else 0

    parts = {name: (milli(cpu.get(name)), milli(memory.get(name))) for name in sorted({*cpu, *memory})}
    return _Usage(subject, min(sample.time for sample in (*cpu.values(), *memory.values())), parts)


def _field_test(text: str) -> Callable[[Named], bool]:
    tests = []
    for term in filter(None, text.split(",")):
        match = _FIELD.fullmatch(term.strip())
        if match is None:
            raise BadRequest(
                "a field selector may test only metadata.name and metadata.namespace, with = or !="
            )
        tests.append((match[1], match[2] != "!=", match[3]))
    return lambda item: all(
        (getattr(item.metadata, field) == value) == equal for field, equal, value in tests
    )


def _quantities(cpu: int, memory: int) -> dict[str, str]:
    return {"cpu": format_milli(cpu), "memory": format_milli(memory, binary=True)}


class _Writer(NamedTuple):
    now: str
    window: str

    def metadata(self, subject: Naming) -> dict[str, object]:
        fields = {"name": subject.name, "namespace": subject.namespace, "labels": subject.labels}
        return {name: value for name, value in fields.items() if value} | {"creationTimestamp": self.now}

    def item(self, usage: _Usage) -> dict[str, object]:
        item = {
            "metadata": self.metadata(usage.subject),
            "timestamp": format_time(usage.time),
            "window": self.window,
        }
        if not usage.subject.namespace:
            return {**item, "usage": _quantities(*usage.parts[""])}
        return {
            **item,
            "containers": [{"name": name, "usage": _quantities(*used)} for name, used in usage.parts.items()],
        }

    def table(self, usages: Sequence[_Usage]) -> dict[str, object]:
        formats = {"Name": "name", "cpu": "quantity", "memory": "quantity", "Window": "duration"}
        return {
            "kind": "Table",
            "apiVersion": "meta.k8s.io/v1",
            "metadata": {},
            "columnDefinitions": [
                {"name": name, "type": "string", "format": form, "description": "", "priority": 0}
                for name, form in formats.items()
            ],
            "rows": [self._row(usage) for usage in usages],
        }

    def _row(self, usage: _Usage) -> dict[str, object]:
        totals = _quantities(*map(sum, zip(*usage.parts.values(), strict=True)))
        described = {
            "kind": "PartialObjectMetadata",
            "apiVersion": "meta.k8s.io/v1",
            "metadata": self.metadata(usage.subject),
        }
        return {"cells": [usage.subject.name, *totals.values(), self.window], "object": described}
