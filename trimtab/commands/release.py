import click

from trimtab.commands.parameters import Scope, Target, cluster_flags, output_flag, scaler_target


@click.command()
@click.argument("targets", metavar="[NAME | sizer/NAME | nodegroup/NAME]...", nargs=-1, type=scaler_target)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="The whole cluster: Autoscalers, Sizers, node groups, the webhook and APIServices. With -n, only "
    "that namespace's Autoscalers and Sizers. `sizers --all` and `nodegroups --all` are all of one kind.",
)
@click.option("--dry-run", is_flag=True, help="Print what would be done, and change nothing.")
@output_flag
@cluster_flags
def release(
    scope: Scope, targets: tuple[Target, ...], everything: bool, dry_run: bool, output: str | None
) -> None:
    """Hand workloads and node groups back to other tools.

    trimtab stops acting on them, wakes what it put to sleep, and undoes its drains and taints. It names
    the workloads whose pods would lose their size when recreated. With --all, this also removes the webhook,
    and prints how to give each APIService back. It works whether or not the service is running, and is safe
    to repeat. `trimtab resume` undoes it.
    """
    if not (targets or everything) or any(bool(target.name) == everything for target in targets):
        raise click.UsageError("Give either a name or --all.")

    from trimtab.operating.releasing.release import release_targets
    from trimtab.operating.running import operate

    operate(scope, lambda stores: release_targets(stores, scope, targets, dry_run=dry_run, form=output))
