import click

from trimtab.commands.parameters import Scope, Target, cluster_flags, output_flag, scaler_target


@click.command()
@click.argument("targets", metavar="[[KIND/]NAME | sizers | nodegroups]...", nargs=-1, type=scaler_target)
@click.option("-w", "--watch", is_flag=True, help="Keep running, and print a row for each change.")
@output_flag
@cluster_flags
def status(scope: Scope, targets: tuple[Target, ...], watch: bool, output: str | None) -> None:
    """List the Autoscalers, Sizers and node groups, with their counts, requests and state.

    KIND is autoscaler, which is the default, sizer or nodegroup.
    """
    if watch and len({target.kind for target in targets}) > 1:
        raise click.UsageError("--watch takes one kind: Autoscalers, Sizers or node groups.")

    from trimtab.operating.listing import show_status, watch_status
    from trimtab.operating.running import operate

    operate(scope, lambda stores: (watch_status if watch else show_status)(stores, targets, output))
