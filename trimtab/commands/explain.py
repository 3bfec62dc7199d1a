import click

from trimtab.commands.parameters import Scope, autoscaler_name, cluster_flags, output_flag


@click.command()
@click.argument("name", type=autoscaler_name)
@output_flag
@cluster_flags
def explain(scope: Scope, name: str, output: str | None) -> None:
    """Tell why a workload has the count that it has.

    It asks the leader for its latest decision. Failing that, it shows the stored status with its age.
    """
    from trimtab.operating.explaining import show_explanation
    from trimtab.operating.running import operate

    operate(scope, lambda autoscalers: show_explanation(autoscalers, name, output))
