"""The `trimtab` command."""

from typing import Any

import click

from trimtab.commands.crds import crds
from trimtab.commands.demo import demo
from trimtab.commands.serve import serve
from trimtab_core.errors import TrimtabError


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TrimtabError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Program, commands=[crds, demo, serve], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="trimtab")
def main() -> None:
    """A Prometheus-driven autoscaler for Kubernetes."""
