"""How a pod starts its program: the flags, and the ConfigMaps behind the files that they name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from trimtab.doctor.finding.lookups import Lookups
from trimtab_core.kube.objects import ConfigMap, Metadata, Slim
from trimtab_core.kube.pods import PodStatus
from trimtab_core.kube.resources import CONFIG_MAPS

Fields = Mapping[str, Any]

UNSEEN = "\0"
"""Stands for a value that comes from a Secret, or from anywhere else that is not read."""
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


class WholePod(Slim, frozen=True):
    metadata: Metadata
    spec: dict[str, Any] = {}
    status: PodStatus = PodStatus()


def command_line(container: Fields) -> list[str]:
    return [*container.get("command", ()), *container.get("args", ())]


def main_container(pod: WholePod) -> Fields:
    def likelihood(container: Fields) -> tuple[bool, bool]:
        flags = read_flags(command_line(container))
        return "prometheus-url" in flags, "secure-port" in flags

    main: Fields = max(pod.spec["containers"], key=likelihood)
    return main


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`$(NAME)` and `$$`, as the kubelet reads them."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], UNSEEN), text)


def read_flags(arguments: Sequence[str]) -> dict[str, list[str]]:
    """Of any version of any program, so no flag is unknown. One with no value is `true`."""
    flags: dict[str, list[str]] = {}
    for argument, following in zip(arguments, [*arguments[1:], "-"], strict=False):
        if argument.startswith("--"):
            name, has_value, value = argument[2:].partition("=")
            value = value if has_value else "true" if following.startswith("-") else following
            if value:
                flags.setdefault(name.replace("_", "-"), []).append(value)
    return flags


def mounted_keys(pod: WholePod, container: Fields, path: str) -> Iterator[tuple[str, str]]:
    """Each ConfigMap and key that may supply the file."""
    file = PurePosixPath(container.get("workingDir", "/"), path)
    mounts = [m for m in container.get("volumeMounts", ()) if file.is_relative_to(m["mountPath"])]
    if not mounts:
        return
    mount = max(mounts, key=lambda each: len(each["mountPath"]))
    inside = PurePosixPath(mount.get("subPath", ""), file.relative_to(mount["mountPath"]))
    volume: Fields = next((v for v in pod.spec.get("volumes", ()) if v["name"] == mount["name"]), {})
    for source in volume.get("projected", {}).get("sources", [volume]):
        if config_map := source.get("configMap"):
            items = config_map.get("items") or [{"key": str(inside), "path": str(inside)}]
            yield from ((config_map["name"], i["key"]) for i in items if PurePosixPath(i["path"]) == inside)


@dataclass(frozen=True, slots=True)
class Launch:
    lookups: Lookups
    pod: WholePod
    container: Fields
    flags: Mapping[str, list[str]] = field(repr=False)

    @classmethod
    async def of(cls, lookups: Lookups, pod: WholePod) -> "Launch":
        container = main_container(pod)
        variables = await _environment(lookups, pod, container)
        arguments = [expand(argument, variables) for argument in command_line(container)]
        return cls(lookups, pod, container, read_flags(arguments))

    def flag(self, name: str, default: str = "") -> str:
        return self.flags.get(name, [default])[-1]

    async def file(self, flag: str) -> tuple[str, str | None]:
        """Where the flag's file is kept and its text, or else why it cannot be read and None."""
        namespace = self.pod.metadata.namespace
        why = f"the file of --{flag} in pod {namespace}/{self.pod.metadata.name} comes from no ConfigMap"
        for name, key in mounted_keys(self.pod, self.container, self.flag(flag)):
            found = await self.lookups.get(CONFIG_MAPS, ConfigMap, namespace, name)
            place = f"ConfigMap {namespace}/{name}"
            if not isinstance(found, ConfigMap):
                why = found.why if found else f"{place} does not exist"
            elif key in found.data:
                return f"{place} ({key})", found.data[key]
            else:
                why = f"{place} has no key {key}"
        return why, None


async def _environment(lookups: Lookups, pod: WholePod, container: Fields) -> dict[str, str]:
    async def data(name: str) -> Mapping[str, str]:
        found = await lookups.get(CONFIG_MAPS, ConfigMap, pod.metadata.namespace, name)
        return found.data if isinstance(found, ConfigMap) else {}

    own = {"metadata.name": pod.metadata.name, "metadata.namespace": pod.metadata.namespace}
    variables: dict[str, str] = {}
    for source in container.get("envFrom", ()):
        if reference := source.get("configMapRef"):
            variables |= {source.get("prefix", "") + k: v for k, v in (await data(reference["name"])).items()}
    for variable in container.get("env", ()):
        if not (source := variable.get("valueFrom")):
            value = expand(variable.get("value", ""), variables)
        elif reference := source.get("configMapKeyRef"):
            value = (await data(reference["name"])).get(reference["key"], UNSEEN)
        else:
            value = own.get(source.get("fieldRef", {}).get("fieldPath"), UNSEEN)
        variables[variable["name"]] = value
    return variables
