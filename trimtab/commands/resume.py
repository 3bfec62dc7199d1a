import click

from trimtab.commands.parameters import Scope, Target, cluster_flags, names_or_all


@click.command()
@names_or_all
@cluster_flags
def resume(scope: Scope, targets: tuple[Target, ...]) -> None:
    """End a pause or a release."""
    from trimtab.operating.pausing import end_pause
    from trimtab.operating.running import operate

    operate(scope, lambda stores: end_pause(stores, targets))
