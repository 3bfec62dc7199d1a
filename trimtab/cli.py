"""The `trimtab` command."""

from typing import Any

import click

from trimtab.commands.adapter import adapter
from trimtab.commands.check import check
from trimtab.commands.convert import convert
from trimtab.commands.crds import crds
from trimtab.commands.demo import demo
from trimtab.commands.explain import explain
from trimtab.commands.pause import pause
from trimtab.commands.proportional import proportional
from trimtab.commands.resume import resume
from trimtab.commands.serve import serve
from trimtab.commands.status import status
from trimtab_core.errors import TrimtabError


class _Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # An image that replaces another program's gets only its arguments: flags, perhaps after its path.
        if args and args[0].startswith(("-", "/")) and args[0] not in (*ctx.help_option_names, "--version"):
            is_proportional = any(argument.partition("=")[0] == "--configmap" for argument in args)
            args = ["proportional" if is_proportional else "adapter", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TrimtabError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Program,
    commands=[adapter, check, convert, crds, demo, explain, pause, proportional, resume, serve, status],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trimtab")
def main() -> None:
    """A Prometheus-driven autoscaler for Kubernetes."""
