import click


@click.command()
@click.option("--keep", is_flag=True, help="Stay up afterwards, and print a kubeconfig for kubectl.")
def demo(keep: bool) -> None:
    """Start a sandbox cluster and show a traffic surge turning into pods and nodes, then a consolidation.

    It needs Linux, touches no other cluster, and leaves nothing running.
    """
    from trimtab.demo.scenario import Demo
    from trimtab_core.logs import configure_logging
    from trimtab_core.tasks import run_until_signalled

    configure_logging("error")
    show = Demo(keep=keep)
    if run_until_signalled(show.run()) and not show.finished:
        raise SystemExit(130)
