from typing import Any

import click

from trimtab.commands.history_flags import duration, prometheus_url_flag, settings_flag
from trimtab.commands.parameters import Scope, cluster_flags


def _target(text: str) -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if not kind or not name or "/" in name:
        raise ValueError(f"got {text!r}. Give KIND/NAME, such as deployment/web, and the namespace with -n")
    return kind, name


@click.command()
@click.argument("targets", metavar="[KIND/NAME]...", nargs=-1, type=_target)
@prometheus_url_flag(required=True)
@settings_flag
@click.option(
    "--match", metavar="MATCHERS", help='Picks one cluster from a Prometheus that has several: cluster="eu".'
)
@click.option("--since", **duration(86_400, 90 * 86_400), help="How much history: 8d.")
@click.option(
    "--qos",
    type=click.Choice(["Guaranteed", "Burstable"], case_sensitive=False),
    metavar="[Guaranteed|Burstable]",
    help="The class that pods should have. By default each keeps its own.",
)
@click.option("-l", "--selector", help="Only workloads with these labels, such as app=web.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "yaml", "csv", "patch"]),
    default="table",
    help="`patch` prints the kubectl commands that would apply it.",
)
@cluster_flags
def rightsize(scope: Scope, **flags: Any) -> None:
    """Recommend each container's CPU and memory requests from its history.

    It only reads, and needs nothing installed in the cluster:

        trimtab rightsize -A --prometheus-url http://localhost:9090
    """
    if flags["targets"] and flags["selector"] is not None:
        raise click.UsageError("Give names or -l, not both.")

    from trimtab.rightsizing.command import Options, rightsize_command

    rightsize_command(scope, Options(**flags))
