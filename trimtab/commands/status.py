import click

from trimtab.commands.parameters import Scope, autoscaler_name, cluster_flags, output_flag


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, type=autoscaler_name)
@click.option("-w", "--watch", is_flag=True, help="Keep running, and print a row for each change.")
@output_flag
@cluster_flags
def status(scope: Scope, names: tuple[str, ...], watch: bool, output: str | None) -> None:
    """List the autoscaled workloads, with their counts and state."""
    from trimtab.operating.listing import show_status, watch_status
    from trimtab.operating.running import operate

    operate(scope, lambda autoscalers: (watch_status if watch else show_status)(autoscalers, names, output))
