"""The `trimtab` command."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from trimtab_core.errors import TrimtabError

# Each is the function of that name, in the module of that name under commands/.
_COMMANDS = "adapter check convert crds demo doctor explain pause proportional release resume serve status"


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS.split() if find_spec(f"trimtab.commands.{name}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"trimtab.commands.{cmd_name}"), cmd_name)
        return command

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
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trimtab")
def main() -> None:
    """A Prometheus-driven autoscaler for Kubernetes."""
