"""The APIServices that trimtab can hold, and the marks that it leaves on them."""

from dataclasses import dataclass
from typing import Literal

from trimtab_adapter.api.groups import VERSIONS
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE

Api = Literal["custom", "external", "resource"]
GROUPS: dict[Api, str] = {"custom": CUSTOM, "external": EXTERNAL, "resource": RESOURCE}

NAME_LABEL = "app.kubernetes.io/name"
LABELS = {NAME_LABEL: "trimtab"}
PREVIOUS_SPEC = "trimtab.dev/previous-spec"
"""On an APIService that was taken over: the spec that it had, as JSON."""
RELEASED = "trimtab.dev/released"
"""On the owner: nothing more is created or taken over."""


@dataclass(frozen=True, slots=True)
class Version:
    group: str
    version: str
    priority: int

    @property
    def name(self) -> str:
        """The APIService's."""
        return f"{self.version}.{self.group}"

    @property
    def spec(self) -> dict[str, object]:
        """The APIService's, but for `service` and `caBundle`."""
        return {
            "group": self.group,
            "version": self.version,
            "groupPriorityMinimum": 100,
            "versionPriority": self.priority,
        }


def versions_of(api: Api) -> list[Version]:
    """The oldest first, and with the lowest priority."""
    group = GROUPS[api]
    return [Version(group, name, 100 * rank) for rank, name in enumerate(reversed(VERSIONS[group]), 1)]
