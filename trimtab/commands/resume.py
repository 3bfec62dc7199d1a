import click

from trimtab.commands.parameters import Scope, autoscaler_name, cluster_flags, require_names_or_all


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, type=autoscaler_name)
@click.option(
    "--all", "everything", is_flag=True, help="Every Autoscaler in the namespace, or with -A, anywhere."
)
@cluster_flags
def resume(scope: Scope, names: tuple[str, ...], everything: bool) -> None:
    """End a pause."""
    require_names_or_all(names, everything)

    from trimtab.operating.pausing import end_pause
    from trimtab.operating.running import operate

    operate(scope, lambda autoscalers: end_pause(autoscalers, names))
