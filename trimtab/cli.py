"""The `trimtab` command."""

import atexit
import gc
import io
import os
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from trimtab.completion.shells import register_shells
from trimtab_core.errors import TrimtabError

_COMMANDS = (
    "adapter check completion convert crds demo doctor explain pause proportional release replay resume "
    "rightsize serve status"
)
_CLUSTER_FLAGS = ("--kubeconfig", "--context", "-n", "--namespace")


class _Commands(UserDict[str, Any]):
    """Each is the function of that name, in the module of that name, which is imported on first use."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(self.data[name]), name)


def _after_cluster_flags(args: list[str]) -> int:
    at = 0
    while at < len(args) and args[at].partition("=")[0] in _CLUSTER_FLAGS:
        at += 1 if "=" in args[at] else 2
    return at


class _Program(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        """As the whole of a process. Searching its imports for garbage would take a quarter of its start."""
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # the locale may lack a character, or a name not be text
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().__call__(*args, **options)
        except Exception as error:
            from trimtab.failures import describe, wants_traceback

            if wants_traceback():
                raise
            click.ClickException(describe(error)).show()
            if isinstance(error, OSError):  # or output that could not be written is tried again on exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.exit(1)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = _after_cluster_flags(args)
        if at < len(args) and args[at] in self.commands:  # as with kubectl, they may come first
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif args and args[0].startswith(("-", "/")) and not self._is_own(ctx, args[0]):
            # An image that replaces another program's gets only its arguments: flags, perhaps after its path.
            is_proportional = any(argument.partition("=")[0] == "--configmap" for argument in args)
            args = ["proportional" if is_proportional else "adapter", *args]
        return super().parse_args(ctx, args)

    def _is_own(self, ctx: click.Context, flag: str) -> bool:
        is_completing = ctx.resilient_parsing
        return is_completing or flag in (*ctx.help_option_names, "--version")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TrimtabError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Program,
    commands=_Commands({name: f"trimtab.commands.{name}" for name in _COMMANDS.split()}),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trimtab")
def main() -> None:
    """A Prometheus-driven autoscaler for Kubernetes."""


register_shells()
