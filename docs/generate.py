"""Writes docs/reference.md from the models and the commands. Run it as `python -m docs.generate`."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from trimtab.checking import OWN_PROVIDERS, provider_settings
from trimtab.cli import main
from trimtab.settings import Settings
from trimtab_core.documents import Duration
from trimtab_core.times import format_duration
from trimtab_scaler.resources.autoscaler import AutoscalerSpec, AutoscalerStatus
from trimtab_scaler.resources.node_group import NodeGroupSpec, NodeGroupStatus
from trimtab_scaler.resources.sizer import SizerSpec, SizerStatus

PAGE = Path(__file__).with_name("reference.md")
Schema = dict[str, Any]

_INTRODUCTION = """\
# Reference

<!-- Made by `make generate` from the models and the commands. Edit those instead. -->

[Autoscaler](#autoscaler) · [NodeGroup](#nodegroup) · [Sizer](#sizer) · [Settings](#settings) ·
[Commands](#commands)

`[]` marks the entries of a list, and `NAME` a key of your choice. A field is required only if its parent
is there. A quantity is a number as Kubernetes writes it (`500m`, `64Mi`), and a duration has a unit (`90s`,
`1m30s`). `kubectl explain` shows the same text for each resource, and `trimtab crds` has every pattern and
length limit."""
_RESOURCES: dict[str, tuple[str, type[BaseModel], type[BaseModel]]] = {
    "Autoscaler": ("autoscalers.md", AutoscalerSpec, AutoscalerStatus),
    "NodeGroup": ("nodes.md", NodeGroupSpec, NodeGroupStatus),
    "Sizer": ("sizers.md", SizerSpec, SizerStatus),
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}
_BOUNDLESS = 10**9


class _AsWritten(GenerateJsonSchema):
    """Durations and quantities are held as numbers, but written as text."""

    def function_before_schema(self, schema: Any) -> Schema:
        held = super().function_before_schema(schema)
        if schema["function"]["function"] is get_args(Duration)[1].func:
            return {"type": "string", "format": "duration"}
        return {"type": "string", "format": "quantity"} if held.get("type") == "integer" else held


class _Fields:
    """A model's fields by path. A model that comes up again is referred to, not repeated."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._root = model.model_json_schema(schema_generator=_AsWritten)
        self._first_seen: dict[str, str] = {}

    def table(self) -> str:
        return _table(("Field", "Type", "Default", "Meaning"), self._rows(self._root, ""))

    def _rows(self, parent: Schema, prefix: str) -> Iterator[Sequence[str]]:
        for name, written in parent["properties"].items():
            path, field = prefix + name, self._resolved(written)
            step, inner = self._contents(field)
            has_fields = "properties" in inner
            first = self._first_seen.setdefault(inner["$ref"], path + step) if has_fields else path + step
            is_new = first == path + step
            yield (
                f"`{path}`",
                self._type(field) if is_new else f"as `{first}`",
                "required" if name in parent.get("required", ()) else _default(field),
                " ".join(filter(None, [field.get("description"), _choice_of(inner) if is_new else ""])),
            )
            if has_fields and is_new:
                yield from self._rows(inner, f"{path}{step}.")

    def _resolved(self, schema: Schema) -> Schema:
        if "anyOf" in schema:
            (only,) = (choice for choice in schema["anyOf"] if choice != {"type": "null"})
            schema = only | {key: value for key, value in schema.items() if key != "anyOf"}
        return self._root["$defs"][schema["$ref"].rpartition("/")[2]] | schema if "$ref" in schema else schema

    def _contents(self, field: Schema) -> tuple[str, Schema]:
        """The step into a list or a map, and what it holds."""
        if "items" in field:
            return "[]", self._resolved(field["items"])
        for values in (field.get("additionalProperties"), *field.get("patternProperties", {}).values()):
            if isinstance(values, dict):
                return ".NAME", self._resolved(values)
        return "", field

    def _type(self, field: Schema) -> str:
        step, inner = self._contents(field)
        if step:
            container = "list" if step == "[]" else "map"
            return container if inner.get("type") == "object" else f"{container} of {self._type(inner)}"
        if "enum" in field:
            return ", ".join(f"`{value}`" for value in field["enum"])
        if "type" not in field:
            return "integer or percentage" if "x-kubernetes-int-or-string" in field else "quantity"
        bounds = (
            f" {sign} {field[key]:g}"
            for key, sign in _BOUNDS.items()
            if field.get(key, _BOUNDLESS) < _BOUNDLESS
        )
        return str(field.get("format", field["type"])) + ",".join(bounds)


def _choice_of(model: Schema) -> str:
    """For the rule that the API server has in one of two forms."""
    names = [choice["required"][0] for choice in model.get("oneOf", ())]
    for rule in model.get("x-kubernetes-validations", ()):
        if "exists_one" in rule["rule"]:
            names = re.findall(r"has\(self\.(\w+)\)", rule["rule"])
    return f"Set exactly one of {', '.join(f'`{name}`' for name in names)}." if names else ""


def _default(field: Schema) -> str:
    value = field.get("default")
    if value in (None, "", [], {}) or "properties" in field:
        return ""
    if field.get("format") == "duration":
        value = format_duration(value)
    elif field.get("format") == "quantity":
        value = f"{value // 1000 >> 20}Mi" if value % (1000 << 20) == 0 else f"{value}m"
    return f"`{json.dumps(value)}`".replace('"', "")


class _Flags(click.HelpFormatter):
    """Keeps what `--help` would lay out, which also covers the commands that read Go's flags."""

    rows: Sequence[tuple[str, str]] = ()

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 0, col_spacing: int = 0) -> None:
        self.rows = [(f"`{flag}`", meaning) for flag, meaning in rows if not flag.endswith("--help")]


def _command(name: str, command: click.Command) -> Iterator[str]:
    ctx, flags = click.Context(command, **command.context_settings), _Flags()
    command.format_options(ctx, flags)
    yield f"### trimtab {name}"
    yield f"`{' '.join(['trimtab', name, *command.collect_usage_pieces(ctx)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_laid_out = paragraph.startswith("\b\n")
        yield f"```text\n{paragraph[2:]}\n```" if is_laid_out else _as_text(paragraph)
    if flags.rows:
        yield _table(("Flag", "Meaning"), flags.rows)


def _as_text(text: str) -> str:
    """Outside code, Markdown would read these as markup."""
    return re.sub(r"`[^`]*`|([<*$])", lambda found: f"\\{found[1]}" if found[1] else found[0], text)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        texts = (" ".join(_as_text(cell).split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def _blocks() -> Iterator[str]:
    yield _INTRODUCTION
    for kind, (page, spec, status) in _RESOURCES.items():
        yield from (f"## {kind}", f"{spec.__doc__} [Its page]({page}) has examples.")
        yield from (f"### {kind} spec", _Fields(spec).table())
        yield from (f"### {kind} status", _Fields(status).table())
    yield from ("## Settings", "The file behind `--settings`. See [Running the service](service.md).")
    yield _Fields(Settings).table()
    for name in OWN_PROVIDERS:
        yield from (f"### nodes.providers.{name}", f"See [its page](providers/{name}.md).")
        yield _Fields(provider_settings(name)).table()
    yield from ("## Commands", "Each takes `-h` or `--help`, and `trimtab --version` prints the version.")
    for name in sorted(main.commands):
        yield from _command(name, main.commands[name])


def reference() -> str:
    return "\n\n".join(_blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
