"""Command lines as Go's pflag reads them, for the commands that stand in for Go programs."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import click


def boolean(text: str) -> bool:
    if text.lower() not in ("1", "t", "true", "0", "f", "false"):
        raise ValueError("use true or false")
    return text.lower() in ("1", "t", "true")


def commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def repeated(text: str) -> list[str]:
    return [text]


@dataclass(frozen=True, slots=True)
class Flag:
    read: Callable[[str], Any] = str
    default: Any = None
    help: str = ""
    """A flag with no help is accepted, and has no effect."""


def parse_flags(arguments: Sequence[str], flags: Mapping[str, Flag]) -> dict[str, Any]:
    """The flags that were given. A list grows when its flag is repeated; otherwise the last one wins."""
    given: dict[str, Any] = {}
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            break
        if not argument.startswith("-"):
            continue  # charts pass the program's own name
        name, has_value, text = argument.lstrip("-").partition("=")
        name = name.replace("_", "-")
        if not has_value and name[:1] == "v" and name[1:].isdigit():
            name, has_value, text = "v", "=", name[1:]
        if name not in flags:
            close = difflib.get_close_matches(name, flags, n=1)
            raise click.UsageError(
                f"unknown flag --{name}." + (f" Did you mean --{close[0]}?" if close else "")
            )
        flag = flags[name]
        written = text if has_value else "true" if flag.read is boolean else next(remaining, None)
        if written is None:
            raise click.UsageError(f"--{name} needs a value.")
        try:
            value = flag.read(written)
        except ValueError as error:
            raise click.UsageError(f"--{name}: {error}.") from None
        given[name] = given.get(name, []) + value if isinstance(value, list) else value
    return given


class GoCommand(click.Command):
    """Hands its callback `values`, which has every flag, and `ignored`, the given flags that have no
    effect."""

    def __init__(self, *arguments: Any, flags: Mapping[str, Flag], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._flags = flags

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if asks_for_help := [argument for argument in args if argument in ctx.help_option_names]:
            return super().parse_args(ctx, asks_for_help)
        # An empty value is Go's way of not setting a flag.
        given = {name: value for name, value in parse_flags(args, self._flags).items() if value != ""}
        ctx.params = {
            "values": {name: flag.default for name, flag in self._flags.items()} | given,
            "ignored": [name for name in given if not self._flags[name].help],
        }
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Options"):
            formatter.write_dl(
                [(f"--{name}", flag.help) for name, flag in self._flags.items() if flag.help], col_max=42
            )
