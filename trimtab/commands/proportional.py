from typing import Any

import click

from trimtab.commands.proportional_flags import FLAGS
from trimtab.goflags import GoCommand


@click.command(cls=GoCommand, flags=FLAGS)
def proportional(values: dict[str, Any], ignored: list[str]) -> None:
    """Scale workloads with the cluster's size, with cluster-proportional-autoscaler's flags.

    It needs no CRD and no Prometheus. The logging flags are accepted too, each with a warning that it has no
    effect.
    """
    from importlib.metadata import version

    import structlog

    from trimtab.commands.proportional_options import standalone_options
    from trimtab_core.logs import configure_logging
    from trimtab_core.tasks import run_until_signalled
    from trimtab_scaler.proportional.standalone import run_standalone

    if values["version"]:
        click.echo(f"trimtab, version {version('trimtab')}")
        return
    options = standalone_options(values)
    configure_logging()
    for name in ignored:
        structlog.get_logger().warning("this flag has no effect in trimtab", flag=f"--{name}")
    run_until_signalled(run_standalone(options))
