"""Finding cluster-proportional-autoscaler (CPA) in a Deployment, and reading its command line."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

import click

from trimtab.commands.proportional_flags import FLAGS, read_target
from trimtab.convert.draft import Fields
from trimtab.convert.metadata import namespace_name, object_name
from trimtab.goflags import Flag, commas, parse_flags
from trimtab_core.documents import Document, Excerpt, validate
from trimtab_core.selectors import Operator, SelectorError, parse_selector

_OPERATORS = {Operator.EQUALS: Operator.IN, Operator.NOT_EQUALS: Operator.NOT_IN}


def read_targets(text: str) -> tuple[Fields, ...]:
    return tuple(
        {"apiVersion": api_version, "kind": kind, "name": object_name(name)}
        for api_version, kind, name in dict.fromkeys(map(read_target, commas(text)))
    )


def _node_selector(text: str) -> Fields | None:
    try:
        requirements = parse_selector(text).requirements
    except SelectorError as error:
        raise ValueError(str(error)) from None
    selector: Fields = {}
    for each in requirements:
        if each.operator in (Operator.GREATER, Operator.LESS):
            raise ValueError("a nodeSelector has no < or >. List the values: key in (a,b)")
        if each.operator is Operator.EQUALS and each.key not in selector.get("matchLabels", ()):
            selector.setdefault("matchLabels", {})[each.key] = each.values[0]
        else:
            operator = _OPERATORS.get(each.operator, each.operator).value
            expression = {"key": each.key, "operator": operator, "values": each.values or None}
            selector.setdefault("matchExpressions", []).append(expression)
    return selector or None


_FLAGS = FLAGS | {
    "target": Flag(read_targets),
    "configmap": Flag(object_name),
    "namespace": Flag(namespace_name),
    "nodelabels": Flag(_node_selector),
}


class _Variable(Excerpt):
    name: str
    value: str = ""
    value_from: dict[str, Fields] = {}


class _Container(Excerpt):
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()


@dataclass(frozen=True, slots=True)
class Setup:
    targets: tuple[Fields, ...]
    namespace: str
    """Empty when the manifest leaves it to whoever applies it."""
    config_map: str
    default_params: Document | None = None
    node_selector: Fields | None = None


def cpa_containers(item: Document) -> Iterator[Document]:
    """Known by name or, since images get renamed, by the two flags that CPA requires."""
    if item.get("kind") != "Deployment":
        return
    for container in item.part("spec", "template", "spec", "containers").entries():
        words = f"{container.get('command')} {container.get('args')}"
        named = "cluster-proportional-autoscaler" in f"{container.get('image')} {words}"
        if named or all(re.search(rf"--{flag}[=' ]", words) for flag in ("target", "configmap")):
            yield container


def read_setup(container: Document, pod_namespace: str) -> Setup:
    given = validate(container, _Container)
    where = container.part("args" if given.args else "command")
    variables = {each.name: each.value for each in given.env if not each.value_from}
    for each in given.env:
        if each.value_from.get("fieldRef", {}).get("fieldPath") == "metadata.namespace":
            variables[each.name] = pod_namespace
    words = [
        re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], found[0]), word)
        for word in (*given.command, *given.args)
    ]
    try:
        if len(words) > 2 and words[0].endswith("sh") and words[1].endswith("c"):
            words = shlex.split(words[2].replace("\\\n", ""))
        flags = parse_flags(words, _FLAGS)
        namespace = flags.get("namespace") or namespace_name(variables.get("MY_POD_NAMESPACE", pod_namespace))
    except (click.UsageError, ValueError) as error:
        raise where.error(str(error)) from None
    for required in ("target", "configmap"):
        if not flags.get(required):
            raise where.error(f"cluster-proportional-autoscaler needs --{required}. Add it")
    defaults = replace(where, value=flags["default-params"]) if flags.get("default-params") else None
    return Setup(flags["target"], namespace, flags["configmap"], defaults, flags.get("nodelabels"))
