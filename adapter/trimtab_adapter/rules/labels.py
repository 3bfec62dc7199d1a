"""Which Prometheus label stands for which kind of Kubernetes object."""

import re
from collections.abc import Mapping
from functools import lru_cache

from trimtab_adapter.rules.templates import Template
from trimtab_core.kube.discovery import Kinds
from trimtab_core.kube.resources import Resource

_GROUP, _RESOURCE = "\0", "\1"


class LabelTemplate:
    """A form such as `kube_<<.Group>>_<<.Resource>>`, read in both directions."""

    def __init__(self, source: str) -> None:
        self._form = Template(source).render({"Group": _GROUP, "Resource": _RESOURCE})
        if self._form.count(_RESOURCE) != 1 or self._form.count(_GROUP) > 1:
            raise ValueError("must use <<.Resource>> once, and <<.Group>> at most once")
        pattern = re.escape(self._form).replace(_GROUP, "(?P<group>.+?)").replace(_RESOURCE, "(?P<name>.+?)")
        self._pattern = re.compile(pattern)

    def resource(self, label: str, kinds: Kinds) -> Resource | None:
        match = self._pattern.fullmatch(label)
        return kinds.by_name(match["name"], match.groupdict().get("group", "")) if match else None

    def label(self, resource: Resource) -> str:
        group = re.sub(r"[.-]", "_", resource.group)
        return self._form.replace(_GROUP, group).replace(_RESOURCE, resource.singular)


class ResourceLabels:
    def __init__(self, overrides: Mapping[str, tuple[str, str]], template: str) -> None:
        """`overrides` gives each label's resource name and group, and wins over the template."""
        self._overrides = overrides
        self._template = LabelTemplate(template) if template else None
        self.label = lru_cache(maxsize=256)(self._label)

    def resource(self, label: str, kinds: Kinds) -> Resource | None:
        if label in self._overrides:
            return kinds.by_name(*self._overrides[label])
        return self._template.resource(label, kinds) if self._template else None

    def _label(self, resource: Resource, kinds: Kinds, present: frozenset[str] = frozenset()) -> str | None:
        """Of several labels for one resource, one that the series has wins, then the first written."""
        overriding = [label for label, name in self._overrides.items() if kinds.by_name(*name) == resource]
        if overriding:
            return next((label for label in overriding if label in present), overriding[0])
        return self._template.label(resource) if self._template else None
