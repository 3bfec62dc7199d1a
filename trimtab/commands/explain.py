import click

from trimtab.commands.parameters import Scope, Target, cluster_flags, one_target, output_flag


@click.command()
@click.argument("target", metavar="[KIND/]NAME", type=one_target)
@output_flag
@cluster_flags
def explain(scope: Scope, target: Target, output: str | None) -> None:
    """Tell why a workload has its count or its requests, a node stays or goes, or a pod waits.

    KIND is autoscaler, which is the default, sizer, nodegroup, node or pod.

    It asks the leader for its latest decision. Failing that, it shows the stored status with its age.
    """
    from trimtab.operating.explaining import show_explanation
    from trimtab.operating.running import operate

    operate(scope, lambda stores: show_explanation(stores, target, output))
